//! One work tree's snapshots: taking another, and ending the chain at a commit.

use std::collections::BTreeSet;

use anyhow::Result;

use super::files;
use super::label::{Label, LinkedStates, Turn};
use super::store::{self, CHAIN_REF};
use crate::domain::request::Request;
use crate::domain::{Oid, Timestamp};
use crate::git::{Commit, Repo, Signature, TreeEdit};
use crate::history::recent::Stage;
use crate::history::{Authorship, Writer};
use crate::intake::commit_steps::CommitSteps;

/// A longer chain starts afresh, so that a commit never has much to replay.
const MAX_SNAPSHOTS: usize = 200;

struct Snapshot {
    commit: Commit,
    label: Label,
    /// The tree of the commit that it was taken on.
    head_tree: Oid,
}

pub struct Chain<'r> {
    repo: &'r Repo,
    /// The repository that holds the snapshots. While the work tree has none, this is the user's, and is only read.
    store: &'r Repo,
    tip: Option<Oid>,
    /// The snapshots, oldest first. There are none once they have expired.
    snapshots: Vec<Snapshot>,
}

/// The turn that the two newest snapshots enclose.
pub(super) struct LastTurn<'c> {
    pub started: Timestamp,
    pub linked: &'c LinkedStates,
    pub changed_files: bool,
    pub changed_stash: bool,
}

/// Adds a snapshot to a work tree's chain, and returns its store. `agent` is `None` at the start of a turn.
///
/// `fill` puts the `dirty` files in the store. It returns the edits to HEAD's tree, and the other work trees' states.
pub(super) fn append(
    repo: &Repo,
    head: &Commit,
    agent: Option<Turn>,
    dirty: &[String],
    fill: impl FnOnce(&Repo) -> Result<(Vec<TreeEdit>, Option<LinkedStates>)>,
) -> Result<Repo> {
    let existing = store::open(repo)?;
    let mut earlier = Chain::read(repo, existing.as_ref())?;
    let label = earlier.next_label(head, agent, dirty)?;
    let Chain { tip, snapshots, .. } = earlier;
    let (store, tip) = match existing {
        Some(store) if !snapshots.is_empty() => (store, tip),
        // Nothing that the store holds is needed any more, and this keeps it small.
        _ => (store::create(repo)?, None),
    };
    let mut chain = Chain { repo, store: &store, tip, snapshots };
    let (edits, linked) = fill(&store)?;
    chain.push(store.write_tree(Some(head.tree), &edits)?, Label { linked, ..label }, head.tree)?;
    chain.save()?;
    Ok(store)
}

impl<'r> Chain<'r> {
    pub fn read(repo: &'r Repo, store: Option<&'r Repo>) -> Result<Self> {
        let Some(store) = store else { return Ok(Self { repo, store: repo, tip: None, snapshots: Vec::new() }) };
        let tip = store.reference(CHAIN_REF)?;
        let mut snapshots = Vec::new();
        let mut next = tip;
        while let Some(id) = next {
            // A snapshot borrows most files from its commit, so it is lost when the user's gc prunes that commit.
            let Ok(commit) = store.commit(id) else { break };
            let Some(label) = Label::of(&commit) else { break };
            let Ok(head) = repo.commit(label.head) else { break };
            next = commit.parents.first().copied();
            snapshots.push(Snapshot { commit, label, head_tree: head.tree });
        }
        let has_expired = snapshots.first().is_some_and(|newest| store::is_expired(repo, &newest.commit));
        if has_expired || snapshots.len() > MAX_SNAPSHOTS {
            snapshots.clear();
        }
        snapshots.reverse();
        Ok(Self { repo, store, tip, snapshots })
    }

    /// The commit that the newest snapshot was taken on.
    pub fn head(&self) -> Option<Oid> {
        self.snapshots.last().map(|newest| newest.label.head)
    }

    /// When the newest snapshot was taken.
    pub fn time(&self) -> Option<Timestamp> {
        self.snapshots.last().map(|newest| newest.commit.committer.time)
    }

    pub(super) fn newest_id(&self) -> Option<Oid> {
        self.snapshots.last().map(|newest| newest.commit.id)
    }

    /// Returns the turn that the newest snapshot ends, unless a commit here has taken the snapshot at its start.
    pub(super) fn last_turn(&self) -> Option<LastTurn<'_>> {
        let [.., start, end] = &self.snapshots[..] else { return None };
        Some(LastTurn {
            started: start.commit.committer.time,
            linked: start.label.linked.as_ref()?,
            changed_files: start.commit.tree != end.commit.tree,
            changed_stash: start.label.stash != end.label.stash,
        })
    }

    pub fn is_mid_turn(&self) -> bool {
        self.snapshots.last().is_some_and(|newest| newest.label.opens_turn)
    }

    /// Says who made the changes since the newest snapshot, and forgets the snapshots that no longer matter.
    fn next_label(&mut self, head: &Commit, agent: Option<Turn>, dirty: &[String]) -> Result<Label> {
        let opens_turn = agent.is_none();
        let was_mid_turn = self.is_mid_turn();
        let head_had_moved = self.head() != Some(head.id);
        let stash = self.repo.newest_stash()?;
        if head_had_moved && !self.has_uncommitted_work(dirty)? {
            self.snapshots.clear();
        }
        // What a checkout, a pull or a stash changes is nobody's edit.
        let stash_has_changed = self.snapshots.last().is_some_and(|newest| newest.label.stash != stash);
        let turn = if stash_has_changed || (was_mid_turn && (head_had_moved || opens_turn)) {
            Turn::Unknown
        } else {
            agent.unwrap_or(Turn::Person)
        };
        Ok(Label { turn, head: head.id, opens_turn, head_had_moved, stash, linked: None })
    }

    /// Whether a file that the snapshots changed is among the `dirty` ones, or in the stash.
    fn has_uncommitted_work(&self, dirty: &[String]) -> Result<bool> {
        let Some(oldest) = self.snapshots.first() else { return Ok(false) };
        let stashed = self.repo.stashed_since(oldest.commit.committer.time)?;
        let waiting: BTreeSet<&str> = dirty.iter().chain(&stashed).map(String::as_str).collect();
        if waiting.is_empty() {
            return Ok(false);
        }
        for snapshot in &self.snapshots {
            let changes = self.store.changes(snapshot.commit.tree, &[Some(snapshot.head_tree)])?;
            if changes.iter().any(|change| waiting.contains(&*change.path)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn push(&mut self, tree: Oid, label: Label, head_tree: Oid) -> Result<()> {
        let parent = self.snapshots.last().map(|newest| newest.commit.id);
        let author = Signature::tool(self.repo.now());
        let id = self.store.write_commit(tree, parent.as_slice(), &author, &serde_json::to_string(&label)?)?;
        self.snapshots.push(Snapshot { commit: self.store.commit(id)?, label, head_tree });
        Ok(())
    }

    fn save(&self) -> Result<()> {
        let new_tip = self.newest_id();
        if new_tip != self.tip {
            // Losing a race loses one snapshot, and the winner's shows the same files.
            self.store.swap_ref(CHAIN_REF, self.tip, new_tip)?;
        }
        Ok(())
    }

    /// Each snapshot as a step from the tree before it.
    fn steps(&self, committed: &Stage) -> Vec<(Oid, Stage)> {
        let mut steps = Vec::new();
        let mut previous: Option<&Snapshot> = None;
        for snapshot in &self.snapshots {
            let continued = previous.filter(|_| !snapshot.label.head_had_moved);
            let before = continued.map_or(snapshot.head_tree, |previous| previous.commit.tree);
            let mut stage = stage_of(snapshot, committed);
            // The hook that opens a turn runs when the user submits a prompt.
            if stage.who.writer == Writer::Agent && continued.is_some_and(|previous| previous.label.opens_turn) {
                stage.request = Some(Request::SEEN_BY_HOOKS);
            }
            steps.push((before, stage));
            previous = Some(snapshot);
        }
        steps
    }

    /// Ends the chain at a new commit that was made on `start`, and puts its snapshots before the commit's `work`.
    /// What the commit left out stays in the chain for the next one.
    pub fn end_at(mut self, start: Oid, commit: &Commit, mut work: CommitSteps) -> Result<CommitSteps> {
        let (Some(newest), Some(committed)) = (self.snapshots.last(), work.stages.last().cloned()) else {
            return Ok(work);
        };
        let newest_tree = newest.commit.tree;
        let is_mid_turn = newest.label.opens_turn;
        let dirty = self.repo.dirty_paths()?;
        let mut steps = self.steps(&committed);

        if newest.label.head != start {
            // HEAD has moved since, so the snapshots can only tell who wrote a line.
            work.base = self.store.graft(work.base, newest.head_tree, newest_tree)?;
            work.earlier.extend(steps);
            if !is_mid_turn && !self.has_uncommitted_work(&dirty)? {
                self.snapshots.clear();
            }
            self.save()?;
            return Ok(work);
        }

        let first_on_start = self.snapshots.iter().rposition(|snapshot| snapshot.label.head_had_moved).unwrap_or(0);
        let steps_on_start = steps.split_off(first_on_start);
        let dirty: BTreeSet<String> = dirty.into_iter().collect();
        let tree = self.store.write_tree(Some(newest_tree), &self.committed_files(start, commit, &dirty)?)?;
        let left_out = self.store.changes(tree, &[Some(commit.tree)])?;
        let is_unfinished = left_out.iter().any(|change| dirty.contains(&*change.path));
        if !is_unfinished && (is_mid_turn || !self.has_uncommitted_work(&[])?) {
            self.snapshots.clear();
        }
        if is_unfinished || is_mid_turn {
            // Whatever this commit corrected is recorded now, and must not be counted again.
            let stash = self.repo.newest_stash()?;
            let label = Label {
                turn: Turn::Unknown,
                head: commit.id,
                opens_turn: is_mid_turn,
                head_had_moved: false,
                stash,
                linked: None,
            };
            self.push(if is_unfinished { tree } else { commit.tree }, label, commit.tree)?;
        }
        self.save()?;

        work.earlier.extend(steps);
        work.base = steps_on_start.first().map_or(work.base, |(before, _)| *before);
        work.stages = steps_on_start.into_iter().map(|(_, stage)| stage).collect();
        // An agent that commits in the middle of a turn is answering that turn's prompt.
        let request = (is_mid_turn && committed.who.writer == Writer::Agent).then_some(Request::SEEN_BY_HOOKS);
        work.stages.push(Stage { tree, request, ..committed });
        Ok(work)
    }

    /// The edits that a commit makes, apart from those to `dirty` files: lines that are merely not staged yet were
    /// not removed.
    fn committed_files(&self, start: Oid, commit: &Commit, dirty: &BTreeSet<String>) -> Result<Vec<TreeEdit>> {
        let mut edits = Vec::new();
        for change in self.repo.changes(commit.tree, &[Some(self.repo.commit(start)?.tree)])? {
            match change.after {
                _ if dirty.contains(&*change.path) => {}
                None => edits.insert(0, (change.path.to_string(), None)),
                Some(blob) if self.repo.text(blob).is_ok() => {
                    edits.extend(files::store_text(self.store, &change.path, self.repo.blob(blob)?)?);
                }
                Some(_) => {}
            }
        }
        Ok(edits)
    }
}

fn stage_of(snapshot: &Snapshot, committed: &Stage) -> Stage {
    let uncommitted = |who, message| Stage {
        tree: snapshot.commit.tree,
        commit: None,
        who,
        hands: None,
        request: None,
        time: snapshot.commit.author.time,
        message,
    };
    match &snapshot.label.turn {
        Turn::Agent { name, skill, phase } => {
            let who = Authorship::new(Writer::Agent, name, "a snapshot was taken at the end of its turn");
            Stage::of_turn(snapshot.commit.tree, who, snapshot.commit.author.time, skill.as_deref(), phase.as_deref())
        }
        Turn::Person => {
            let name = if committed.who.writer == Writer::Agent { "the user" } else { &committed.who.name };
            let who = Authorship::new(Writer::Human, name, "it was made between an agent's turns");
            Stage { commit: committed.commit, ..uncommitted(who, committed.message.clone()) }
        }
        Turn::Unknown => {
            let reason = "an agent's turn did not end, or git changed the files";
            uncommitted(Authorship::new(Writer::Unknown, "", reason), String::new())
        }
    }
}
