//! Counting the independent occasions among the removals of a construct.

use rustc_hash::FxHashSet;

use crate::domain::Removal;

/// The weight of removals at which an episode counts as an occasion.
pub const HIT_WEIGHT: f32 = 0.5;

/// A removed line, with how much its removal was about one construct.
#[derive(Clone, Copy)]
pub struct WeightedRemoval<'a> {
    /// An index into the episodes.
    pub episode: usize,
    pub removal: &'a Removal,
    pub weight: f32,
}

/// The episodes whose removals have enough weight. A removal is not counted if an earlier hit had the same commit, or
/// removed the same line.
pub fn independent_hits(removals: &[WeightedRemoval<'_>]) -> Vec<usize> {
    let mut commits = FxHashSet::default();
    let mut lines = FxHashSet::default();
    let mut hits = Vec::new();
    for in_episode in removals.chunk_by(|a, b| a.episode == b.episode) {
        let mut new_weight = 0.0;
        for WeightedRemoval { removal, weight, .. } in in_episode {
            if !commits.contains(&removal.commit) && !lines.contains(&removal.fingerprint) {
                new_weight += weight;
            }
        }
        if new_weight >= HIT_WEIGHT {
            hits.push(in_episode[0].episode);
            commits.extend(in_episode.iter().map(|weighted| weighted.removal.commit));
            lines.extend(in_episode.iter().map(|weighted| weighted.removal.fingerprint));
        }
    }
    hits
}
