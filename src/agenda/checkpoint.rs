//! All that one reading of history leaves in the cache, in parts that are read apart.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Json, Key, Shelf};
use crate::detect::Evidence;
use crate::domain::{Correction, EventKey, Oid, PrNumber, Source};
use crate::git::{Commit, Repo};
use crate::history::{Bookmark, Helpers, Inputs, Summary, Work};
use crate::ledger::Damage;
use crate::rules::watch::Followed;

/// The commits since a checkpoint are read again for each new one. Past this many, a new checkpoint is cheaper.
const MAX_LATER_COMMITS: usize = 32;

/// What later commits leave as it is, unless they correct something.
#[derive(Serialize, Deserialize)]
pub struct Settled {
    /// Tells readings of one commit apart.
    pub reading: Key,
    pub corrections: Vec<Correction>,
    pub pulls_read: Vec<PrNumber>,
    pub work: Vec<Work>,
    pub damage: Damage,
    pub episode_keys: Vec<EventKey>,
    /// The objects that the reading lacked.
    pub missing: BTreeSet<Oid>,
    /// Stands for the recorded episodes that history does not show.
    pub recorded_episodes: Key,
}

/// What later commits add to.
#[derive(Serialize, Deserialize)]
pub struct Counts {
    pub summary: Summary,
    pub sources: Vec<Source>,
    pub evidence: Evidence,
    /// Edits that are no corrections, and are shown only while a finding cites them.
    pub other_edits: Vec<Correction>,
    pub rules: Followed,
}

pub struct Checkpoint {
    pub commit: Oid,
    pub shelf: Shelf,
}

#[derive(Serialize)]
enum Part {
    Settled,
    Counts,
    Helpers,
}

impl Checkpoint {
    pub fn write(
        repo: &Repo,
        inputs: &Inputs,
        settled: &Settled,
        counts: &Counts,
        helpers: &Helpers,
        bookmark: &Bookmark,
    ) {
        entry(repo, inputs, inputs.head).fill(|shelf| {
            shelf.put(Key::of(&Part::Settled), &Json(settled));
            shelf.put(Key::of(&Part::Counts), &Json(counts));
            shelf.put(Key::of(&Part::Helpers), helpers);
            bookmark.put(shelf);
        });
    }

    pub fn open(repo: &Repo, inputs: &Inputs, commit: Oid) -> Option<Self> {
        entry(repo, inputs, commit).open().map(|shelf| Self { commit, shelf })
    }

    /// The checkpoint that HEAD follows in a short straight line, and the commits of that line, oldest first.
    pub fn nearest(repo: &Repo, inputs: &Inputs) -> Option<(Self, Vec<Commit>)> {
        let (mut id, mut later) = (inputs.head, Vec::new());
        while later.len() <= MAX_LATER_COMMITS {
            if let Some(checkpoint) = Self::open(repo, inputs, id) {
                later.reverse();
                return Some((checkpoint, later));
            }
            let commit = repo.commit(id).ok().filter(|_| !inputs.is_cut_at(id))?;
            [id] = commit.parents[..].try_into().ok()?;
            later.push(commit);
        }
        None
    }

    pub fn settled(&self) -> Option<Settled> {
        self.shelf.get(Key::of(&Part::Settled)).map(|Json(settled)| settled)
    }

    pub fn counts(&self) -> Option<Counts> {
        self.shelf.get(Key::of(&Part::Counts)).map(|Json(counts)| counts)
    }

    pub fn helpers(&self) -> Option<Helpers> {
        self.shelf.get(Key::of(&Part::Helpers))
    }
}

fn entry(repo: &Repo, inputs: &Inputs, commit: Oid) -> Cache {
    Cache::new(repo, "checkpoint", &format!("{} {commit}", inputs.setting()))
}
