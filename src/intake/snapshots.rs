//! Private records of the work tree around an agent's turns, so that the next commit can be compared with them.
//!
//! Each work tree has one chain of snapshots under a local ref. A snapshot holds the files that differ from HEAD,
//! with secrets removed, and says who changed them since the one before.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::work::Work;
use crate::domain::{DAY, EventKey, MAX_FILE_BYTES, Oid, Refusal, Text, Timestamp, redact};
use crate::git::{Commit, Repo, Signature, TreeEdit};
use crate::history::recent::Stage;
use crate::history::{Authorship, Writer};

const PREFIX: &str = "refs/improve/local/snapshots/";
const LIFETIME: i64 = 7 * DAY;
/// A longer chain starts afresh, so that a commit never has much to replay.
const MAX_SNAPSHOTS: usize = 200;

/// Who changed the files since the previous snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    Agent {
        name: String,
        skill: Option<String>,
        phase: Option<String>,
    },
    Person,
    /// An agent's turn began and never reported its end, or git changed files too.
    Unknown,
}

/// A snapshot commit's message.
#[derive(Serialize, Deserialize)]
struct Label {
    turn: Turn,
    head: Oid,
    /// An agent's turn starts here.
    opens_turn: bool,
    /// HEAD had moved, so this snapshot is no change to the one before.
    #[serde(default)]
    is_apart: bool,
    #[serde(default)]
    stash: Option<Oid>,
}

pub struct Chain<'r> {
    repo: &'r Repo,
    name: String,
    tip: Option<Oid>,
    /// Oldest first, and empty once expired.
    snapshots: Vec<(Commit, Label)>,
}

impl<'r> Chain<'r> {
    pub fn read(repo: &'r Repo) -> Result<Self> {
        let name = format!("{PREFIX}{}", EventKey::of(&[&repo.work_tree_name()]));
        let tip = repo.reference(&name)?;
        let read = |id: Oid| {
            repo.commit(id)
                .ok()
                .and_then(|commit| Some((serde_json::from_str(&commit.message).ok()?, commit)))
                .map(|(label, commit)| (commit, label))
        };
        let mut snapshots: Vec<(Commit, Label)> =
            std::iter::successors(tip.and_then(read), |(commit, _)| read(*commit.parents.first()?)).collect();
        if snapshots.len() > MAX_SNAPSHOTS || snapshots.first().is_some_and(|(newest, _)| is_expired(repo, newest)) {
            snapshots.clear();
        }
        snapshots.reverse();
        Ok(Self { repo, name, tip, snapshots })
    }

    /// The commit that the snapshots were taken on.
    pub fn head(&self) -> Option<Oid> {
        self.snapshots.last().map(|(_, label)| label.head)
    }

    /// When the newest snapshot was taken.
    pub fn time(&self) -> Option<Timestamp> {
        self.snapshots.last().map(|(snapshot, _)| snapshot.committer.time)
    }

    pub fn is_mid_turn(&self) -> bool {
        self.snapshots.last().is_some_and(|(_, label)| label.opens_turn)
    }

    /// Records the work tree at the end of an agent's turn, or with `None` at its start. Returns the changed paths.
    pub fn take(mut self, head: &Commit, agent: Option<Turn>, dry_run: bool) -> Result<Vec<String>> {
        let root = self
            .repo
            .work_tree()
            .ok_or_else(|| Refusal::new("a bare repository has nothing to snapshot", "run this in a work tree"))?;
        let dirty = self.repo.dirty_paths()?;
        if dry_run {
            return Ok(dirty);
        }
        let opens_turn = agent.is_none();
        let turn = agent.unwrap_or(if self.is_mid_turn() { Turn::Unknown } else { Turn::Person });
        // What a checkout, a pull or a stash changes is nobody's edit.
        let (is_apart, stash) = (self.head() != Some(head.id), self.repo.newest_stash()?);
        let was_stashed = self.snapshots.last().is_some_and(|(_, label)| label.stash != stash);
        let mut is_doubtful = is_apart && self.is_mid_turn();
        if is_apart && !self.is_uncommitted(&dirty)? {
            self.snapshots.clear();
        }
        is_doubtful |= was_stashed && !self.snapshots.is_empty();
        let mut edits: Vec<TreeEdit> = Vec::new();
        for path in &dirty {
            match std::fs::symlink_metadata(root.join(path)) {
                Ok(file) if file.is_file() && file.len() <= MAX_FILE_BYTES as u64 => {
                    let bytes = std::fs::read(root.join(path)).with_context(|| format!("cannot read {path}"))?;
                    edits.extend(self.store(path, bytes)?);
                }
                Ok(_) => {}
                Err(_) => edits.insert(0, (path.clone(), None)),
            }
        }
        let tree = self.repo.write_tree(Some(head.tree), &edits)?;
        let turn = if is_doubtful { Turn::Unknown } else { turn };
        self.push(tree, Label { turn, head: head.id, opens_turn, is_apart, stash })?;
        self.save()?;
        delete_expired(self.repo)?;
        Ok(dirty)
    }

    /// Whether a file that the snapshots changed is among the `dirty` ones, or in the stash.
    fn is_uncommitted(&self, dirty: &[String]) -> Result<bool> {
        let Some((first, _)) = self.snapshots.first() else { return Ok(false) };
        let stashed = self.repo.stashed_since(first.committer.time)?;
        let waiting: BTreeSet<&str> = dirty.iter().chain(&stashed).map(String::as_str).collect();
        for (snapshot, label) in self.snapshots.iter().filter(|_| !waiting.is_empty()) {
            let changes = self.repo.changes(snapshot.tree, &[self.tree_of(label.head)])?;
            if changes.iter().any(|change| waiting.contains(&*change.path)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A commit that was rewritten may be gone.
    fn tree_of(&self, head: Oid) -> Option<Oid> {
        self.repo.commit(head).ok().map(|head| head.tree)
    }

    /// Each snapshot as a step from the tree before it.
    fn steps(&self, committed: &Stage) -> Vec<(Oid, Stage)> {
        let previous = std::iter::once(None).chain(self.snapshots.iter().map(|(snapshot, _)| Some(snapshot.tree)));
        let step = |(previous, (snapshot, label)): (Option<Oid>, &(Commit, Label))| {
            let before = previous.filter(|_| !label.is_apart).or_else(|| self.tree_of(label.head));
            (before.unwrap_or(snapshot.tree), stage(snapshot, &label.turn, committed))
        };
        previous.zip(&self.snapshots).map(step).collect()
    }

    /// Stores a text file without its secrets.
    fn store(&self, path: &str, bytes: Vec<u8>) -> Result<Option<TreeEdit>> {
        let Ok(text) = Text::decode(bytes.clone()) else { return Ok(None) };
        let blob = match redact::redact(text.as_str()) {
            std::borrow::Cow::Borrowed(_) => self.repo.write_blob(bytes)?,
            std::borrow::Cow::Owned(redacted) => self.repo.write_blob(redacted)?,
        };
        Ok(Some((path.to_owned(), Some(blob))))
    }

    fn push(&mut self, tree: Oid, label: Label) -> Result<()> {
        let parent = self.snapshots.last().map(|(commit, _)| commit.id);
        let id = self.repo.write_commit(
            tree,
            parent.as_slice(),
            &Signature::tool(self.repo.now()),
            &serde_json::to_string(&label)?,
        )?;
        self.snapshots.push((self.repo.commit(id)?, label));
        Ok(())
    }

    fn save(&self) -> Result<()> {
        let new = self.snapshots.last().map(|(commit, _)| commit.id);
        // Losing a race loses one snapshot, and the winner's shows the same files.
        (new != self.tip).then(|| self.repo.swap_ref(&self.name, self.tip, new)).transpose().map(drop)
    }

    /// Ends the chain at a new commit that was made on `start`, and puts its snapshots before the commit's `work`.
    /// What the commit left out stays in the chain for the next one.
    pub fn settle(mut self, start: Oid, commit: &Commit, mut work: Work) -> Result<Work> {
        let repo = self.repo;
        let (Some((newest, label)), Some(last)) = (self.snapshots.last(), work.stages.last().cloned()) else {
            return Ok(work);
        };
        let (dirty, mid_turn, mut steps) = (repo.dirty_paths()?, label.opens_turn, self.steps(&last));
        if label.head != start {
            work.base = repo.graft(work.base, self.tree_of(label.head).unwrap_or(newest.tree), newest.tree)?;
            work.earlier.extend(steps);
            if !mid_turn && !self.is_uncommitted(&dirty)? {
                self.snapshots.clear();
            }
            return self.save().map(|()| work);
        }
        let run = steps.split_off(self.snapshots.iter().rposition(|(_, label)| label.is_apart).unwrap_or(0));
        let dirty: BTreeSet<String> = dirty.into_iter().collect();
        let tree = repo.write_tree(Some(newest.tree), &self.committed_files(start, commit, &dirty)?)?;
        let is_unfinished =
            repo.changes(tree, &[Some(commit.tree)])?.iter().any(|change| dirty.contains(&*change.path));
        if !is_unfinished && (mid_turn || !self.is_uncommitted(&[])?) {
            self.snapshots.clear();
        }
        if is_unfinished || mid_turn {
            // Whatever this commit corrected is recorded now, and must not be counted again.
            let (turn, stash) = (Turn::Unknown, repo.newest_stash()?);
            let label = Label { turn, head: commit.id, opens_turn: mid_turn, is_apart: false, stash };
            self.push(if is_unfinished { tree } else { commit.tree }, label)?;
        }
        self.save()?;
        work.earlier.extend(steps);
        work.base = run.first().map_or(work.base, |(before, _)| *before);
        work.stages = run.into_iter().map(|(_, stage)| stage).chain([Stage { tree, ..last }]).collect();
        Ok(work)
    }

    /// A commit's changes, but for `dirty` files: lines that are merely not staged yet were not removed.
    fn committed_files(&self, start: Oid, commit: &Commit, dirty: &BTreeSet<String>) -> Result<Vec<TreeEdit>> {
        let (repo, mut edits) = (self.repo, Vec::new());
        for change in repo.changes(commit.tree, &[Some(repo.commit(start)?.tree)])? {
            match change.after {
                _ if dirty.contains(&*change.path) => {}
                None => edits.insert(0, (change.path.to_string(), None)),
                Some(blob) if repo.text(blob).is_ok() => edits.extend(self.store(&change.path, repo.blob(blob)?)?),
                Some(_) => {}
            }
        }
        Ok(edits)
    }
}

fn stage(snapshot: &Commit, turn: &Turn, committed: &Stage) -> Stage {
    let uncommitted = |who, message| Stage {
        tree: snapshot.tree,
        commit: None,
        who,
        hands: None,
        time: snapshot.author.time,
        message,
    };
    match turn {
        Turn::Agent { name, skill, phase } => {
            let trailer = |key: &str, value: &Option<String>| {
                value.as_ref().map(|value| format!("\n{key}: {value}")).unwrap_or_default()
            };
            let message =
                format!("Work in progress\n{}{}", trailer("Improve-Skill", skill), trailer("Improve-Phase", phase));
            uncommitted(Authorship::new(Writer::Agent, name, "a snapshot was taken at the end of its turn"), message)
        }
        Turn::Person => {
            let name = if committed.who.writer == Writer::Agent { "the user" } else { &committed.who.name };
            let who = Authorship::new(Writer::Human, name, "it was made between an agent's turns");
            Stage { commit: committed.commit, ..uncommitted(who, committed.message.clone()) }
        }
        Turn::Unknown => uncommitted(
            Authorship::new(Writer::Unknown, "", "an agent's turn did not end, or git changed the files"),
            String::new(),
        ),
    }
}

fn is_expired(repo: &Repo, snapshot: &Commit) -> bool {
    repo.now().seconds_after(snapshot.committer.time) > LIFETIME
}

/// Deletes old snapshots of every work tree, those that are gone included.
pub fn delete_expired(repo: &Repo) -> Result<()> {
    for (name, tip) in repo.references(&[PREFIX])? {
        if repo.commit(tip).is_ok_and(|snapshot| is_expired(repo, &snapshot)) {
            repo.swap_ref(&name, Some(tip), None)?;
        }
    }
    Ok(())
}
