//! Testing each construct that people removed, to see whether it is removed more often than chance would have it.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::significance::{self, LineWeights, NullDistribution, ShiftBuffers};
use crate::detect::{MIN_OCCASIONS, too_few};
use crate::domain::{Construct, ConstructKind, DAY, Episode, Removal, Site};
use crate::syntax;

const MAX_FALSE_DISCOVERY_RATE: f64 = 0.05;
/// How much more often than the agent's other lines a habit's lines must be removed.
const MIN_LIFT: f64 = 1.5;
/// The weight of removals at which an episode counts as an occasion.
pub const HIT_WEIGHT: f32 = 0.5;
/// Occasions this close together may all be one clean-up or migration.
const BURST: i64 = 14 * DAY;
/// Room is made for up to this many constructs at once, since growing a table hashes them all again.
const USUAL_CONSTRUCTS: usize = 50_000;

/// For each construct, the indices of the episodes that have it, in order, each with the lines that have it. Most
/// constructs are in only one.
pub type Exposures<'a> = FxHashMap<&'a Construct, SmallVec<[(usize, &'a [Site]); 1]>>;

/// The index of an episode, and the position of a line in it.
pub type EpisodeLine = (usize, u32);

/// A removed line, with how much its removal was about one construct.
#[derive(Clone, Copy)]
pub struct WeightedRemoval<'a> {
    /// An index into the episodes.
    pub episode: usize,
    pub removal: &'a Removal,
    pub weight: f32,
}

/// One construct, or several that make one finding, with the removals that were about it.
pub struct HabitCandidate<'a> {
    pub constructs: Vec<&'a Construct>,
    /// The episodes that had the construct, in order.
    pub exposed: Vec<usize>,
    /// Sorted by episode.
    pub removals: Vec<WeightedRemoval<'a>>,
    /// The independent episodes in which it was removed, in order. These are its occasions.
    pub hits: Vec<usize>,
    pub p_value: f64,
    /// The p-value, adjusted for the number of constructs that were tested.
    q_value: f64,
    /// How much more often its lines were removed than the agent's other lines.
    lift: f64,
}

/// The groups within which p-values are adjusted. The few catalogued constructs would otherwise pay for the thousands of
/// names and phrases that are tested beside them.
#[derive(Clone, Copy, PartialEq)]
enum TestFamily {
    Catalogue,
    Phrases,
    Names,
}

impl TestFamily {
    fn of(construct: &Construct) -> Self {
        match construct.kind {
            ConstructKind::Catalogue => Self::Catalogue,
            ConstructKind::Phrase => Self::Phrases,
            _ => Self::Names,
        }
    }
}

pub fn exposures(episodes: &[Episode]) -> Exposures<'_> {
    let mut exposures = Exposures::default();
    exposures.reserve(episodes.iter().map(|episode| episode.exposures.len()).sum::<usize>().min(USUAL_CONSTRUCTS));
    for (index, episode) in episodes.iter().enumerate() {
        for exposure in &episode.exposures {
            exposures.entry(&exposure.construct).or_default().push((index, &exposure.sites));
        }
    }
    exposures
}

fn removals_by_construct(episodes: &[Episode]) -> Vec<(&Construct, Vec<WeightedRemoval<'_>>)> {
    let mut by_construct: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (index, episode) in episodes.iter().enumerate() {
        for removal in &episode.removals {
            for (construct, weight) in &removal.purged {
                by_construct.entry(construct).or_default().push(WeightedRemoval {
                    episode: index,
                    removal,
                    weight: *weight,
                });
            }
        }
    }
    by_construct.into_iter().collect()
}

/// Tests every construct that was removed. The result is sorted by p-value.
pub fn test_all<'a>(episodes: &'a [Episode], exposures: &Exposures<'a>) -> Vec<HabitCandidate<'a>> {
    let code_weights: Vec<LineWeights> = episodes.par_iter().map(LineWeights::of).collect();
    let comment_weights: Vec<LineWeights> = episodes.par_iter().map(LineWeights::for_comments).collect();
    let test = |buffers: &mut ShiftBuffers, (construct, removals): (&'a Construct, Vec<WeightedRemoval<'a>>)| {
        let exposed = exposures.get(construct)?;
        // A construct that only one change had can be no finding, and is a near miss only if it is catalogued.
        if exposed.len() == 1 && construct.kind != ConstructKind::Catalogue {
            return None;
        }
        let weights = if syntax::is_comment(construct) { &comment_weights } else { &code_weights };
        Some(HabitCandidate::test(construct, exposed, removals, weights, buffers))
    };
    let removed = removals_by_construct(episodes).into_par_iter().with_max_len(32);
    let mut candidates: Vec<HabitCandidate<'_>> =
        removed.map_init(ShiftBuffers::default, test).flatten_iter().collect();
    candidates.sort_by(|a, b| a.p_value.total_cmp(&b.p_value).then_with(|| a.constructs.cmp(&b.constructs)));
    for family in [TestFamily::Catalogue, TestFamily::Phrases, TestFamily::Names] {
        adjust_family(family, &mut candidates, exposures);
    }
    candidates
}

/// Tests the corrections alone too, since there is far more rework, which can drown them. To pass either test is enough.
pub fn retest_on_corrections(candidates: &mut [HabitCandidate<'_>], corrected: &[Episode]) {
    let mut passed = FxHashMap::default();
    for alone in test_all(corrected, &exposures(corrected)) {
        if alone.objection().is_none() {
            passed.insert(alone.construct(), alone);
        }
    }
    for candidate in candidates {
        if let Some(alone) = passed.get(candidate.construct()) {
            candidate.p_value = candidate.p_value.min(alone.p_value);
            candidate.q_value = candidate.q_value.min(alone.q_value);
            candidate.lift = candidate.lift.max(alone.lift);
        }
    }
}

/// Sets the q-values of one family. Every construct that enough changes had counts as tested, even if none removed it.
fn adjust_family(family: TestFamily, candidates: &mut [HabitCandidate<'_>], exposures: &Exposures<'_>) {
    let is_tested = |construct, episodes: usize| TestFamily::of(construct) == family && episodes >= MIN_OCCASIONS;
    let tested = exposures.iter().filter(|(construct, episodes)| is_tested(construct, episodes.len())).count();
    let members: Vec<_> =
        candidates.iter_mut().filter(|candidate| is_tested(candidate.construct(), candidate.exposed.len())).collect();
    let p_values: Vec<f64> = members.iter().map(|candidate| candidate.p_value).collect();
    for (candidate, q_value) in members.into_iter().zip(significance::adjust(&p_values, tested)) {
        candidate.q_value = q_value;
    }
}

impl<'a> HabitCandidate<'a> {
    fn test(
        construct: &'a Construct,
        exposed: &[(usize, &[Site])],
        removals: Vec<WeightedRemoval<'a>>,
        weights: &[LineWeights],
        buffers: &mut ShiftBuffers,
    ) -> Self {
        let mut null = NullDistribution::default();
        // Both are summed over the episodes: the share of the construct's lines that went, and that of all lines.
        let mut removed_share = 0.0;
        let mut usual_share = 0.0;
        for &(episode, sites) in exposed {
            let from_episode = &removals[removals.partition_point(|removal| removal.episode < episode)..];
            let in_episode = from_episode.iter().take_while(|removal| removal.episode == episode);
            let removed: f32 = in_episode.map(|removal| removal.weight).sum();
            null.add(&weights[episode], sites.iter().map(|site| site.line), removed, buffers);
            removed_share += f64::from(removed) / sites.len().max(1) as f64;
            usual_share += weights[episode].mean();
        }
        Self {
            constructs: vec![construct],
            exposed: exposed.iter().map(|&(episode, _)| episode).collect(),
            hits: independent_hits(&removals),
            removals,
            p_value: null.p_value(),
            q_value: 1.0,
            lift: removed_share / usual_share.max(f64::MIN_POSITIVE),
        }
    }

    /// The construct that names the finding.
    pub fn construct(&self) -> &'a Construct {
        self.constructs[0]
    }

    pub fn is_catalogued(&self) -> bool {
        self.construct().kind == ConstructKind::Catalogue
    }

    /// Why the candidate fails the test, if it does.
    pub fn objection(&self) -> Option<String> {
        if self.hits.len() < MIN_OCCASIONS {
            too_few(self.hits.len(), MIN_OCCASIONS)
        } else if self.lift < MIN_LIFT {
            Some("removed about as often as the agent's other lines".into())
        } else if self.q_value > MAX_FALSE_DISCOVERY_RATE {
            Some(format!("could be chance (q = {:.2})", self.q_value))
        } else {
            None
        }
    }

    /// The removals in the episodes that count as occasions.
    pub fn removals_in_hits(&self) -> impl Iterator<Item = &WeightedRemoval<'a>> {
        self.removals.iter().filter(|weighted| self.hits.binary_search(&weighted.episode).is_ok())
    }

    /// Whether all the occasions are within [`BURST`] of each other.
    pub fn is_burst(&self) -> bool {
        let times = || self.removals_in_hits().map(|weighted| weighted.removal.at);
        match (times().min(), times().max()) {
            (Some(first), Some(last)) => last.seconds_after(first) <= BURST,
            _ => false,
        }
    }

    pub fn removed_lines(&self) -> impl Iterator<Item = EpisodeLine> {
        self.removals.iter().map(|weighted| (weighted.episode, weighted.removal.line))
    }

    /// Joins another candidate that is the same finding, such as the same construct in another language.
    pub fn merge(&mut self, other: Self) {
        self.constructs.extend(other.constructs);
        self.exposed.extend(other.exposed);
        self.exposed.sort_unstable();
        self.exposed.dedup();
        self.removals.extend(other.removals);
        self.removals.sort_by_key(|weighted| weighted.episode);
        self.hits = independent_hits(&self.removals);
    }
}

/// The episodes whose removals have enough weight. A removal is not counted if an earlier hit had the same commit, or
/// removed the same line.
fn independent_hits(removals: &[WeightedRemoval<'_>]) -> Vec<usize> {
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
