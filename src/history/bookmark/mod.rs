//! What a reading of history leaves behind, so that commits on top of its HEAD can be read without the rest.
//!
//! It is stored in parts, since a commit asks about only a few files, changes and authors. A reading of such commits
//! can move it past them, with a layer of the parts that they change.

pub(super) mod write;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::doubt::Author;
use super::graph::{Fingerprint, NodeId};
use super::layout::{Layout, Scope};
use super::origin::Origin;
use super::owners::{LineSet, Owned, Sighting, Writers};
use super::plan::Plan;
use super::replay::Replay;
use super::squash::Diff;
use super::{Addition, Generated, Helpers, Inputs};
use crate::cache::{Key, Layers};
use crate::domain::{Change, Episode, EvidenceId, Oid, PrNumber};

#[derive(Serialize, Deserialize)]
pub(super) struct Outline {
    pub commit: Oid,
    pub tree: Oid,
    /// The key of the generated files.
    pub generated: u64,
    pub has_agent_work: bool,
    /// The key of the pull request heads.
    pub heads: Key,
    pub has_heads: bool,
    /// The branches that could be a pull request, or be an agent's by name.
    pub open_branches: Vec<(String, Oid)>,
    /// Where the others point, which spares a look-up for each.
    pub landed_tips: BTreeSet<Oid>,
    /// The first id that is free.
    pub next_node: NodeId,
}

impl Outline {
    /// For a reading of all history.
    pub fn of(inputs: &Inputs, replay: &Replay<'_>, generated: &Generated) -> Self {
        let plan = replay.plan;
        let is_landed = |tip: Oid| plan.graph.find(tip).is_some_and(|id| plan.is_landed(id));
        Self {
            commit: inputs.head,
            tree: inputs.tree,
            generated: generated.key,
            has_agent_work: !replay.steps.is_empty(),
            heads: inputs.heads.key(),
            has_heads: plan.has_heads,
            open_branches: inputs.open_branches(is_landed),
            landed_tips: inputs.heads.tips().filter(|&tip| is_landed(tip)).collect(),
            next_node: plan.graph.next_id(),
        }
    }

    /// For a reading of later commits, which left the same branches open.
    pub fn moved(self, inputs: &Inputs, plan: &Plan) -> Self {
        let open = self.open_tips();
        let landed_tips = inputs.heads.tips().filter(|tip| !open.contains(tip)).collect();
        let (heads, next_node) = (inputs.heads.key(), plan.graph.next_id());
        Self { commit: inputs.head, tree: inputs.tree, heads, landed_tips, next_node, ..self }
    }

    pub fn open_tips(&self) -> FxHashSet<Oid> {
        self.open_branches.iter().map(|&(_, tip)| tip).collect()
    }
}

/// The keys of the lines that each agent commit was the last to delete from one file.
pub(super) type Deleted = BTreeMap<NodeId, Vec<u64>>;

/// What a correction to a pull request, or to a commit outside any, has to revise.
#[derive(Serialize, Deserialize)]
pub(super) struct Past {
    pub scope: Scope,
    /// The first of its commits that anyone corrected, and that commit's agent.
    pub corrected: Option<(NodeId, String)>,
    pub accepted: Vec<Accepted>,
}

/// Lines that counted as accepted when a commit added them. Any that were rejected since count no more.
#[derive(Serialize, Deserialize)]
pub(super) struct Accepted {
    pub commit: NodeId,
    pub addition: Addition,
    pub lines: Owned,
}

/// A way in which something new could be tied to what is already known.
#[derive(Serialize)]
pub(super) enum Claim<'a> {
    /// A pull request has this number, or a commit of the main line names it.
    Number(PrNumber),
    Head(PrNumber),
    /// This commit is in no pull request yet, and no other head or branch has it.
    OnlyIn(PrNumber, Oid),
    /// A commit of the main line has this fingerprint.
    Landed(Fingerprint<'a>),
    /// A commit of a head or an open branch has this fingerprint.
    Unlanded(Fingerprint<'a>),
    Edit(EvidenceId),
}

#[derive(Serialize)]
enum Part<'a> {
    Outline,
    /// The commits of the main line, by [`bucket`].
    Landed(u16),
    /// Who wrote each line, and which were rejected.
    Lines,
    /// The owners of every version of every file, by the [`bucket`] of its content.
    Contents(u16),
    Deleted(&'a str),
    Claims(u8),
    /// The heads that were sought by their content, and change these paths.
    Sought(u64),
    Author(&'a str),
    Origin(NodeId),
    Past(NodeId),
    Helpers,
    /// The changes that have an episode, in order.
    Corrected,
    Episode(Change),
    Layout(Change),
}

impl Part<'_> {
    fn key(&self) -> Key {
        Key::of(&("bookmark", self))
    }
}

/// Spreads objects over few enough parts to keep the shelf's index small.
fn bucket(id: Oid) -> u16 {
    u16::from_le_bytes([id.as_bytes()[0], id.as_bytes()[1] % 8])
}

impl Claim<'_> {
    fn hashed(&self) -> (u8, u64) {
        let hash = Key::of(self).short();
        (hash as u8, hash)
    }
}

/// Each answer is `None` if its part is damaged.
#[derive(Clone, Copy)]
pub struct Bookmark<'a>(pub &'a Layers);

impl Bookmark<'_> {
    fn get<T: DeserializeOwned>(self, part: Part<'_>) -> Option<T> {
        self.0.get(part.key())
    }

    fn list<T: DeserializeOwned>(self, part: Part<'_>) -> Option<Vec<T>> {
        self.0.list(part.key())
    }

    pub(super) fn outline(self) -> Option<Outline> {
        self.get(Part::Outline)
    }

    /// The inner `None` is for a commit that was not on the main line.
    pub(super) fn landed_as(self, commit: Oid) -> Option<Option<NodeId>> {
        let landed: Vec<(Oid, NodeId)> = self.list(Part::Landed(bucket(commit)))?;
        Some(landed.into_iter().find(|one| one.0 == commit).map(|one| one.1))
    }

    pub(super) fn lines(self) -> Option<(Writers, LineSet)> {
        self.get(Part::Lines)
    }

    pub(super) fn sightings(self, blob: Oid) -> Option<Vec<Sighting>> {
        let contents: Vec<(Oid, Vec<Sighting>)> = self.list(Part::Contents(bucket(blob)))?;
        Some(contents.into_iter().filter(|content| content.0 == blob).flat_map(|content| content.1).collect())
    }

    pub(super) fn deleted(self, path: &str) -> Option<Deleted> {
        self.0.get_or_default(Part::Deleted(path).key())
    }

    pub(super) fn author(self, email: &str) -> Option<Author> {
        self.0.get_or_default(Part::Author(email).key())
    }

    pub(super) fn is_claimed(self, claim: &Claim<'_>) -> Option<bool> {
        let (bucket, hash) = claim.hashed();
        Some(self.list::<u64>(Part::Claims(bucket))?.contains(&hash))
    }

    pub(super) fn is_free(self, claim: &Claim<'_>) -> bool {
        self.is_claimed(claim) == Some(false)
    }

    pub(super) fn sought(self, paths: u64) -> Option<Vec<Diff>> {
        self.list(Part::Sought(paths))
    }

    pub(super) fn origin(self, agent: NodeId) -> Option<Origin> {
        self.get(Part::Origin(agent))
    }

    pub(super) fn past(self, landing: NodeId) -> Option<Past> {
        self.get(Part::Past(landing))
    }

    pub(super) fn helpers(self) -> Option<Helpers> {
        self.get(Part::Helpers)
    }

    /// The inner `None` is for a change that has no episode.
    pub(super) fn episode(self, change: Change) -> Option<Option<(Episode, Layout)>> {
        match self.0.has(Part::Layout(change).key()) {
            true => self.get(Part::Episode(change)).zip(self.get(Part::Layout(change))).map(Some),
            false => Some(None),
        }
    }

    /// Every episode in order, with later ones in place of what they grew from.
    pub fn episodes(self, later: &[Episode]) -> Option<Vec<Episode>> {
        let changes: Vec<Change> = self.list(Part::Corrected)?;
        let current = |&change: &Change| {
            later.iter().find(|one| one.change == change).cloned().or_else(|| self.get(Part::Episode(change)))
        };
        let mut episodes: Vec<Episode> = changes.par_iter().map(current).collect::<Option<_>>()?;
        episodes.extend(later.iter().filter(|one| !changes.contains(&one.change)).cloned());
        Some(episodes)
    }
}
