//! All that one reading of history leaves in the cache, in parts that are read apart.
//!
//! A reading of all history leaves a base. Readings of later commits leave a layer over it, each in place of the last.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::lessons::{self, Episodes};
use crate::cache::{Cache, Json, Key, LayerWriter, Layers, Shelf};
use crate::detect::Evidence;
use crate::domain::{Change, Correction, EventKey, Oid, PrNumber, Source};
use crate::git::Repo;
use crate::history::{Bookmark, Inputs, MAX_LATER_COMMITS, Place, Summary, Work};
use crate::rules::watch::Followed;

/// What later commits only append to.
#[derive(Default, Serialize, Deserialize)]
pub struct Settled {
    pub corrections: Vec<Correction>,
    pub pulls_read: Vec<PrNumber>,
    pub work: Vec<Work>,
    /// What `work` does not count yet.
    pub corrected_lines: Vec<(Change, usize)>,
    /// The objects that the reading lacked.
    pub missing: BTreeSet<Oid>,
}

impl Settled {
    pub fn followed_by(mut self, later: Self) -> Self {
        self.corrections.extend(later.corrections);
        self.pulls_read.extend(later.pulls_read);
        self.work.extend(later.work);
        self.corrected_lines.extend(later.corrected_lines);
        self.missing.extend(later.missing);
        self
    }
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

pub struct Checkpoint {
    pub place: Place,
    /// Tells readings of one commit apart.
    pub reading: Key,
    /// The place and reading of its base, which may be its own.
    base: (Place, Key),
    layers: Layers,
}

#[derive(Serialize)]
enum Part {
    Reading,
    Base,
    Settled,
    /// The keys of the settled corrections, which are far quicker to read alone.
    Keys,
    Counts,
}

/// Kinds of cache entry. They are apart so that new layers never push out the base that they rest on.
const BASE: &str = "checkpoint";
const LAYER: &str = "layer";

/// Adds what a reading found to the bookmark that it left.
pub fn store(layer: &LayerWriter<'_>, settled: &Settled, counts: &Counts) {
    layer.append(Key::of(&Part::Keys), &Vec::from_iter(lessons::keys(&settled.corrections)));
    layer.append(Key::of(&Part::Settled), &[Json(settled)]);
    layer.put(Key::of(&Part::Counts), &Json(counts));
}

impl Checkpoint {
    /// For a reading of all history.
    pub fn begin(repo: &Repo, inputs: &Inputs) -> LayerWriter<'static> {
        LayerWriter::new(entry(repo, inputs, BASE, inputs.place()).begin(), None)
    }

    /// Returns the key of the reading.
    pub fn finish(repo: &Repo, inputs: &Inputs, base: LayerWriter<'_>, missing: &BTreeSet<Oid>) -> Key {
        let reading = Key::of(&(inputs.fingerprint(), missing));
        base.put(Key::of(&Part::Reading), &reading);
        entry(repo, inputs, BASE, inputs.place()).finish(base.into_shelf());
        reading
    }

    /// For a reading of the commits since this checkpoint.
    pub fn begin_next(&self, repo: &Repo, inputs: &Inputs) -> LayerWriter<'_> {
        LayerWriter::new(entry(repo, inputs, LAYER, inputs.place()).begin(), Some(&self.layers))
    }

    pub fn finish_next(&self, repo: &Repo, inputs: &Inputs, layer: LayerWriter<'_>) {
        layer.put(Key::of(&Part::Reading), &Key::of(&(inputs.fingerprint(), self.reading)));
        layer.put(Key::of(&Part::Base), &self.base);
        entry(repo, inputs, LAYER, inputs.place()).finish(layer.into_shelf());
    }

    pub fn open(repo: &Repo, inputs: &Inputs, place: Place) -> Option<Self> {
        let open = |kind, place| -> Option<(Key, Shelf)> {
            let shelf = entry(repo, inputs, kind, place).open()?;
            Some((shelf.get(Key::of(&Part::Reading))?, shelf))
        };
        if let Some((reading, base)) = open(BASE, place) {
            return Some(Self { place, reading, base: (place, reading), layers: Layers { base, top: None } });
        }
        let (reading, top) = open(LAYER, place)?;
        let wanted: (Place, Key) = top.get(Key::of(&Part::Base))?;
        let (_, base) = open(BASE, wanted.0).filter(|(reading, _)| *reading == wanted.1)?;
        Some(Self { place, reading, base: wanted, layers: Layers { base, top: Some(top) } })
    }

    /// The last checkpoint among HEAD's recent first parents.
    pub fn nearest(repo: &Repo, inputs: &Inputs) -> Option<Self> {
        inputs.earlier(repo).take(MAX_LATER_COMMITS + 1).find_map(|place| Self::open(repo, inputs, place))
    }

    /// `None` too once an object that the reading lacked has arrived.
    pub fn settled(&self, repo: &Repo) -> Option<Settled> {
        let parts: Vec<Json<Settled>> = self.layers.list(Key::of(&Part::Settled))?;
        let settled = parts.into_iter().map(|Json(part)| part).reduce(Settled::followed_by)?;
        (!settled.missing.iter().any(|&id| repo.has_object(id))).then_some(settled)
    }

    /// The keys of the settled corrections, and of these later ones.
    pub fn keys_with(&self, later: &[Correction]) -> Option<BTreeSet<EventKey>> {
        let settled: Vec<EventKey> = self.layers.list(Key::of(&Part::Keys))?;
        Some(settled.into_iter().chain(lessons::keys(later)).collect())
    }

    pub fn counts(&self) -> Option<Counts> {
        self.layers.get(Key::of(&Part::Counts)).map(|Json(counts)| counts)
    }

    pub fn bookmark(&self) -> Bookmark<'_> {
        Bookmark(&self.layers)
    }
}

fn entry(repo: &Repo, inputs: &Inputs, kind: &'static str, (commit, seen): Place) -> Cache {
    Cache::new(repo, kind, &format!("{} {commit} {seen:?}", inputs.setting()))
}
