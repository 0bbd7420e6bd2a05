//! Private records of the work tree around an agent's turns, so that the next commit can be compared with them.
//!
//! Each work tree has one chain of snapshots under a local ref. A snapshot holds the files that differ from HEAD,
//! with secrets removed, and says who changed them since the one before.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::domain::{DAY, EventKey, MAX_FILE_BYTES, Oid, Refusal, Text, redact};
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
    /// An agent's turn began and never reported its end.
    Unknown,
}

/// A snapshot commit's message.
#[derive(Serialize, Deserialize)]
struct Label {
    turn: Turn,
    head: Oid,
    /// An agent's turn starts here.
    opens_turn: bool,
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
        // After a checkout or a pull, differences from the last snapshot are nobody's edits.
        let moved_mid_turn = self.head() != Some(head.id) && self.is_mid_turn();
        if self.head() != Some(head.id) {
            self.snapshots.clear();
        }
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
        self.push(tree, Label { turn: if moved_mid_turn { Turn::Unknown } else { turn }, head: head.id, opens_turn })?;
        self.save()?;
        delete_expired(self.repo)?;
        Ok(dirty)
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

    /// Ends the chain at a new commit by `last`, and returns the tree it started from with every stage since.
    /// What the commit left out stays in the chain for the next one.
    pub fn settle(mut self, commit: &Commit, last: Stage) -> Result<(Oid, Vec<Stage>)> {
        let repo = self.repo;
        let ((_, first), (newest, label)) =
            self.snapshots.first().zip(self.snapshots.last()).context("there is no snapshot")?;
        let (base, mid_turn) = (repo.commit(first.head)?.tree, label.opens_turn);
        let dirty: BTreeSet<String> = repo.dirty_paths()?.into_iter().collect();
        // Lines that are merely not staged yet were not removed.
        let committed = repo
            .changes(commit.tree, &[Some(repo.commit(label.head)?.tree)])?
            .into_iter()
            .filter(|change| !dirty.contains(&*change.path));
        let mut edits: Vec<TreeEdit> = Vec::new();
        for change in committed {
            match change.after {
                None => edits.insert(0, (change.path.to_string(), None)),
                Some(blob) if repo.text(blob).is_ok() => edits.extend(self.store(&change.path, repo.blob(blob)?)?),
                Some(_) => {}
            }
        }
        let tree = repo.write_tree(Some(newest.tree), &edits)?;
        let mut stages: Vec<Stage> =
            self.snapshots.iter().map(|(snapshot, label)| stage(snapshot, &label.turn, &last)).collect();
        let is_unfinished =
            repo.changes(tree, &[Some(commit.tree)])?.iter().any(|change| dirty.contains(&*change.path));
        if !is_unfinished {
            self.snapshots.clear();
        }
        if is_unfinished || mid_turn {
            // Whatever this commit corrected is recorded now, and must not be counted again.
            self.push(
                if is_unfinished { tree } else { commit.tree },
                Label { turn: Turn::Unknown, head: commit.id, opens_turn: mid_turn },
            )?;
        }
        self.save()?;
        stages.push(Stage { tree, ..last });
        Ok((base, stages))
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
        Turn::Unknown => {
            uncommitted(Authorship::new(Writer::Unknown, "", "an agent's turn did not end"), String::new())
        }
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
