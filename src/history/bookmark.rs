//! What a reading of history leaves behind, so that commits on top of its HEAD can be read without the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Inputs;
use super::delta::Version;
use super::doubt::Author;
use super::graph::{Node, NodeId};
use super::owners::Owned;
use super::replay::Replay;
use crate::cache::{Key, Shelf, ShelfWriter};
use crate::domain::{Oid, PrNumber, Timestamp};
use crate::git::{FileEntry, Repo};

/// It is stored in parts, since a commit asks about only a few files and one author.
#[derive(Default)]
pub struct Bookmark {
    /// Absent if the files at HEAD could not be listed.
    outline: Option<Outline>,
    files: BTreeMap<Arc<str>, FileState>,
    /// The hashes that a new commit must avoid, in buckets.
    claims: BTreeMap<u8, Vec<u64>>,
    authors: Vec<(String, Author)>,
}

#[derive(Serialize, Deserialize)]
pub struct Outline {
    pub tree: Oid,
    pub has_agent_work: bool,
    pub has_heads: bool,
    /// The branches that could be a pull request, or be an agent's by name.
    pub open_branches: Vec<(String, Oid)>,
    /// Where the others point.
    pub landed_tips: BTreeSet<Oid>,
}

/// All that a verdict needs to know of an earlier agent commit. It sorts as the commits do.
pub type Earlier = (NodeId, Timestamp);

/// What an agent did to the file at one path.
#[derive(Default, Serialize, Deserialize)]
pub struct FileState {
    /// Its version at HEAD, if an agent owns any of it.
    pub blob: Option<Oid>,
    pub creator: Option<Earlier>,
    /// Runs of lines with their writer, and whether they were rejected.
    pub lines: Vec<(Range<u32>, Earlier, bool)>,
    /// The keys of the lines that each agent commit was the last to delete.
    pub deleted: BTreeMap<Earlier, Vec<u64>>,
}

/// A way in which a new commit could be tied to a pull request that is already known.
#[derive(Serialize)]
pub enum Claim<'a> {
    Number(PrNumber),
    Copy((&'a str, Timestamp, &'a str)),
    Paths(u64),
}

#[derive(Serialize)]
enum Part<'a> {
    Outline,
    File(&'a str),
    Claims(u8),
    Author(&'a str),
}

impl Part<'_> {
    fn key(&self) -> Key {
        Key::of(&("bookmark", self))
    }
}

impl<'a> Claim<'a> {
    pub fn copy_of(node: &'a Node) -> Self {
        Self::Copy(node.fingerprint())
    }

    fn hashed(&self) -> (u8, u64) {
        let hash = Key::of(self).short();
        (hash as u8, hash)
    }
}

impl Bookmark {
    pub(super) fn after(repo: &Repo, inputs: &Inputs, replay: &Replay<'_>) -> Self {
        let (plan, graph) = (replay.plan, &replay.plan.graph);
        let Ok(at_head) = repo.files(inputs.tree) else { return Self::default() };
        let earlier = |id: NodeId| (id, plan.landed_at(id));
        let mut files: BTreeMap<Arc<str>, FileState> = BTreeMap::new();
        for FileEntry { path, blob } in at_head {
            let owned = replay.owners.before(replay.steps.len(), &Version { path: path.clone(), blob });
            if !owned.is_empty() {
                let (creator, lines) = (owned.creator.map(earlier), runs(replay, owned));
                files.insert(path, FileState { blob: Some(blob), creator, lines, deleted: BTreeMap::new() });
            }
        }
        for (path, deleted) in &replay.deleted {
            let state = files.entry(path.clone()).or_default();
            deleted.iter().for_each(|(&line, &(by, _))| state.deleted.entry(earlier(by)).or_default().push(line));
        }
        let numbers = inputs.heads.numbered.keys().copied().chain(plan.pulls().filter_map(|(_, pull)| pull.number));
        let copies = graph.ids().filter(|&id| !plan.is_landed(id)).map(|id| Claim::copy_of(&graph[id]));
        let paths = plan.sought_by_content.iter().copied().map(Claim::Paths);
        let mut claims: BTreeMap<u8, Vec<u64>> = BTreeMap::new();
        for (bucket, hash) in numbers.map(Claim::Number).chain(copies).chain(paths).map(|claim| claim.hashed()) {
            claims.entry(bucket).or_default().push(hash);
        }
        let is_landed = |tip: Oid| graph.find(tip).is_some_and(|id| plan.is_landed(id));
        let tips = inputs.heads.branches.iter().map(|&(_, tip)| tip).filter(|&tip| is_landed(tip));
        let outline = Outline {
            tree: inputs.tree,
            has_agent_work: !replay.steps.is_empty(),
            has_heads: plan.has_heads,
            open_branches: inputs.open_branches(is_landed),
            landed_tips: tips.chain([inputs.head]).collect(),
        };
        let authors = plan.authors.iter().map(|(email, author)| (email.clone(), author.clone())).collect();
        Self { outline: Some(outline), files, claims, authors }
    }

    pub fn put(&self, shelf: &ShelfWriter) {
        self.outline.iter().for_each(|outline| shelf.put(Part::Outline.key(), outline));
        self.files.iter().for_each(|(path, state)| shelf.put(Part::File(path).key(), state));
        self.claims.iter().for_each(|(&bucket, hashes)| shelf.put(Part::Claims(bucket).key(), hashes));
        self.authors.iter().for_each(|(email, author)| shelf.put(Part::Author(email).key(), author));
    }
}

fn runs(replay: &Replay<'_>, owned: &Owned) -> Vec<(Range<u32>, Earlier, bool)> {
    let mut runs: Vec<(Range<u32>, Earlier, bool)> = Vec::new();
    for (line, id) in owned.all() {
        let (writer, is_rejected) = (replay.owners.writer(id), replay.rejected.contains(&id));
        match runs.last_mut() {
            Some((lines, by, rejected)) if (lines.end, by.0, *rejected) == (line, writer, is_rejected) => {
                lines.end += 1
            }
            _ => runs.push((line..line + 1, (writer, replay.plan.landed_at(writer)), is_rejected)),
        }
    }
    runs
}

impl Inputs {
    /// The branches that have a say in the plan.
    pub(super) fn open_branches(&self, is_landed: impl Fn(Oid) -> bool) -> Vec<(String, Oid)> {
        let is_agents = |name: &str| self.identities.settings.agent_branches.matches(name);
        self.heads.branches.iter().filter(|(name, tip)| !is_landed(*tip) || is_agents(name)).cloned().collect()
    }
}

/// A bookmark in the cache. Each answer is `None` if its part is damaged.
pub struct Stored<'a>(pub &'a Shelf);

impl Stored<'_> {
    pub fn outline(&self) -> Option<Outline> {
        self.0.get(Part::Outline.key())
    }

    pub fn file(&self, path: &str) -> Option<FileState> {
        self.0.get_or_default(Part::File(path).key())
    }

    pub fn author(&self, email: &str) -> Option<Author> {
        self.0.get_or_default(Part::Author(email).key())
    }

    pub fn is_free(&self, claim: &Claim<'_>) -> bool {
        let (bucket, hash) = claim.hashed();
        self.0.get_or_default::<Vec<u64>>(Part::Claims(bucket).key()).is_some_and(|taken| !taken.contains(&hash))
    }
}
