//! All that one reading of history leaves in the cache, in parts that are read apart.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::lessons::{self, Episodes};
use crate::cache::{Cache, Json, Key, Shelf, ShelfWriter};
use crate::detect::Evidence;
use crate::domain::{Correction, EventKey, Oid, PrNumber, Source};
use crate::git::Repo;
use crate::history::{Bookmark, Digest, Inputs, MAX_LATER_COMMITS, Summary, Work};
use crate::rules::watch::Followed;

/// What later commits only append to.
#[derive(Serialize, Deserialize)]
pub struct Settled {
    pub corrections: Vec<Correction>,
    pub pulls_read: Vec<PrNumber>,
    pub work: Vec<Work>,
    /// The objects that the reading lacked.
    pub missing: BTreeSet<Oid>,
}

/// What later commits add to.
#[derive(Serialize, Deserialize)]
pub struct Counts {
    pub summary: Summary,
    pub sources: Vec<Source>,
    pub evidence: Evidence,
    pub episodes: Episodes,
    /// Edits that are no corrections, and are shown only while a finding cites them.
    pub other_edits: Vec<Correction>,
    pub rules: Followed,
}

/// A commit, and what hooks had seen by then.
pub type Place = (Oid, Digest);

pub struct Checkpoint {
    pub place: Place,
    /// Tells readings of one commit apart.
    pub reading: Key,
    shelf: Shelf,
}

#[derive(Serialize)]
enum Part {
    Reading,
    Settled,
    /// The keys of the settled corrections, which are far quicker to read alone.
    Keys,
    Counts,
}

impl Checkpoint {
    /// For the reading to leave its bookmark on.
    pub fn begin(repo: &Repo, inputs: &Inputs) -> ShelfWriter {
        entry(repo, inputs, (inputs.head, inputs.seen)).begin()
    }

    /// Returns the key of the reading.
    pub fn finish(repo: &Repo, inputs: &Inputs, shelf: ShelfWriter, settled: &Settled, counts: &Counts) -> Key {
        let reading = Key::of(&(inputs.fingerprint(), &settled.missing));
        shelf.put(Key::of(&Part::Reading), &reading);
        shelf.put(Key::of(&Part::Keys), &Vec::from_iter(lessons::keys(&settled.corrections)));
        shelf.put(Key::of(&Part::Settled), &Json(settled));
        shelf.put(Key::of(&Part::Counts), &Json(counts));
        entry(repo, inputs, (inputs.head, inputs.seen)).finish(shelf);
        reading
    }

    pub fn open(repo: &Repo, inputs: &Inputs, place: Place) -> Option<Self> {
        let shelf = entry(repo, inputs, place).open()?;
        Some(Self { place, reading: shelf.get(Key::of(&Part::Reading))?, shelf })
    }

    /// The last checkpoint among HEAD's recent first parents.
    pub fn nearest(repo: &Repo, inputs: &Inputs) -> Option<Self> {
        inputs.earlier(repo).take(MAX_LATER_COMMITS + 1).find_map(|place| Self::open(repo, inputs, place))
    }

    /// `None` too once an object that the reading lacked has arrived.
    pub fn settled(&self, repo: &Repo) -> Option<Settled> {
        let Json::<Settled>(settled) = self.shelf.get(Key::of(&Part::Settled))?;
        (!settled.missing.iter().any(|&id| repo.has_object(id))).then_some(settled)
    }

    /// The keys of the settled corrections, and of these later ones.
    pub fn keys_with(&self, later: &[Correction]) -> Option<BTreeSet<EventKey>> {
        let settled: Vec<EventKey> = self.shelf.get(Key::of(&Part::Keys))?;
        Some(settled.into_iter().chain(lessons::keys(later)).collect())
    }

    pub fn counts(&self) -> Option<Counts> {
        self.shelf.get(Key::of(&Part::Counts)).map(|Json(counts)| counts)
    }

    pub fn bookmark(&self) -> Bookmark<'_> {
        Bookmark(&self.shelf)
    }
}

fn entry(repo: &Repo, inputs: &Inputs, (commit, seen): Place) -> Cache {
    Cache::new(repo, "checkpoint", &format!("{} {commit} {seen:?}", inputs.setting()))
}
