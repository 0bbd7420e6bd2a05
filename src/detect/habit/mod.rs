//! `habit`: a construct that the agent writes and people keep removing.
//!
//! People rewrite plenty of agent lines, so being removed proves little. A construct is a habit only if its lines
//! are removed more than chance would have it, on purpose, and in several independent changes.

mod describe;
#[cfg(test)]
#[path = "../../../tests/bench/shuffle.rs"]
mod shuffle;
mod significance;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::significance::{Null, Scratch, Weights};
use super::{Detected, DetectorInput, MIN_OCCASIONS, commonest, too_few};
use crate::domain::words::mentions;
use crate::domain::{Construct, ConstructKind, DAY, Episode, Finding, FindingId, NearMiss, Removal, Site};
use crate::history::{ConstructProbe, Probe};
use crate::syntax;

const MAX_FALSE_DISCOVERY_RATE: f64 = 0.05;
/// How much more often than the agent's other lines a habit's lines must be removed.
const MIN_LIFT: f64 = 1.5;
/// The purge weight at which an episode counts as an occasion.
const HIT_WEIGHT: f32 = 0.5;
/// Hits this close together may all be one clean-up or migration.
const BURST: i64 = 14 * DAY;
const MAX_NEAR_MISSES: usize = 20;
/// Room is made for up to this many at once, since growing a table hashes them all again.
const USUAL_CONSTRUCTS: usize = 50_000;

/// An episode, and a position in it.
type Line = (usize, u32);
/// The episodes that have each construct, in order, and where they have it. Most constructs are in only one.
type Exposures<'a> = FxHashMap<&'a Construct, SmallVec<[(usize, &'a [Site]); 1]>>;

/// One construct, or several folded into one, with the removals that were about it.
struct Candidate<'a> {
    constructs: Vec<&'a Construct>,
    /// The episodes that had the construct.
    exposed: Vec<usize>,
    /// Each removal with its episode and purge weight.
    purges: Vec<(usize, &'a Removal, f32)>,
    /// The independent episodes in which it was purged.
    hits: Vec<usize>,
    p: f64,
    q: f64,
    lift: f64,
}

/// The constructs that passed the test, and those that came near.
pub struct Habits {
    suspects: Vec<Suspect>,
    near_misses: Vec<NearMiss>,
    /// How many episodes they were tested in.
    pub(super) corrected_changes: usize,
}

/// A habit, but for the evidence against it.
struct Suspect {
    finding: Finding,
    probe: ConstructProbe,
    purges: usize,
    is_burst: bool,
}

impl Habits {
    pub fn of(episodes: &[Episode]) -> Self {
        let (exposures, candidates) = candidates(episodes);
        let (passed, mut near): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|one| one.objection().is_none());
        let passed = fold(passed, &[]);
        near.retain(|one| one.hits.len() >= 2 || (one.is_catalogued() && !one.hits.is_empty()));
        let rejected = || {
            let (near, mut rejected) = (fold(near, &passed), Detected::default());
            let describe = |one| (describe::finding(one, episodes, &exposures), one.objection());
            let described: Vec<_> = near.par_iter().take(MAX_NEAR_MISSES).map(describe).collect();
            described.into_iter().for_each(|(finding, objection)| rejected.push(finding, objection));
            rejected.near_misses
        };
        let suspect = |one: &Candidate<'_>| Suspect {
            finding: describe::finding(one, episodes, &exposures),
            probe: ConstructProbe::new(one.constructs.iter().copied().cloned().collect(), describe::area(one)),
            purges: one.purges.len(),
            is_burst: one.is_burst(),
        };
        let (near_misses, suspects) = rayon::join(rejected, || passed.par_iter().map(suspect).collect());
        Self { suspects, near_misses, corrected_changes: episodes.len() }
    }

    pub fn probes(&self) -> Vec<&dyn Probe> {
        self.suspects.iter().map(|suspect| &suspect.probe as &dyn Probe).collect()
    }
}

pub fn detect(input: &DetectorInput<'_>) -> Detected {
    let mut detected = Detected::default();
    for (one, &usage) in input.habits.suspects.iter().zip(input.habit_usage) {
        let people_avoid_it = usage.people.count <= 2.max((one.purges + usage.merged.count) / 10);
        let objection = (one.is_burst && !people_avoid_it)
            .then(|| "all within 14 days, and people write it too: it may be one clean-up".into());
        detected.push(Finding { against: Some(describe::against(usage)), ..one.finding.clone() }, objection);
    }
    detected.near_misses.extend(input.habits.near_misses.iter().cloned());
    detected
}

fn exposures(episodes: &[Episode]) -> Exposures<'_> {
    let mut exposures = Exposures::default();
    exposures.reserve(episodes.iter().map(|episode| episode.exposures.len()).sum::<usize>().min(USUAL_CONSTRUCTS));
    for (index, episode) in episodes.iter().enumerate() {
        for one in &episode.exposures {
            exposures.entry(&one.construct).or_default().push((index, &one.sites));
        }
    }
    exposures
}

/// The removals that were about each construct, in order.
fn purges(episodes: &[Episode]) -> FxHashMap<&Construct, Vec<(usize, &Removal, f32)>> {
    let mut purges: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for (index, episode) in episodes.iter().enumerate() {
        for removal in &episode.removals {
            for (construct, weight) in &removal.purged {
                purges.entry(construct).or_default().push((index, removal, *weight));
            }
        }
    }
    purges
}

/// Tests every construct, and adjusts for the number tested in each family.
fn candidates<'a>(episodes: &'a [Episode]) -> (Exposures<'a>, Vec<Candidate<'a>>) {
    let weigh = || episodes.par_iter().map(|episode| (Weights::of(episode), Weights::for_comments(episode))).unzip();
    let (exposures, (purges, (weights, comment_weights))): (_, (_, (Vec<_>, Vec<_>))) =
        rayon::join(|| exposures(episodes), || (purges(episodes), weigh()));
    let test = |scratch: &mut Scratch, (construct, purges): (&'a Construct, _)| {
        let weights = if syntax::is_comment(construct) { &comment_weights } else { &weights };
        // What one change had can be no finding, and only as a catalogue entry a near miss.
        let is_of_interest = |seen: &&SmallVec<_>| seen.len() > 1 || construct.kind == ConstructKind::Catalogue;
        Some(Candidate::test(construct, exposures.get(construct).filter(is_of_interest)?, purges, weights, scratch))
    };
    let mut candidates: Vec<Candidate<'_>> = Vec::from_iter(purges)
        .into_par_iter()
        .with_max_len(32)
        .map_init(Scratch::default, test)
        .flatten_iter()
        .collect();
    candidates.sort_by(|a, b| a.p.total_cmp(&b.p).then_with(|| a.constructs.cmp(&b.constructs)));
    let family =
        |construct: &Construct| (construct.kind == ConstructKind::Catalogue, construct.kind == ConstructKind::Phrase);
    for wanted in [(true, false), (false, true), (false, false)] {
        let tested = exposures
            .iter()
            .filter(|(construct, seen)| family(construct) == wanted && seen.len() >= MIN_OCCASIONS)
            .count();
        let is_member =
            |one: &&mut Candidate<'_>| family(one.constructs[0]) == wanted && one.exposed.len() >= MIN_OCCASIONS;
        let members: Vec<&mut Candidate<'_>> = candidates.iter_mut().filter(is_member).collect();
        let adjusted = significance::adjust(&members.iter().map(|one| one.p).collect::<Vec<_>>(), tested);
        members.into_iter().zip(adjusted).for_each(|(one, q)| one.q = q);
    }
    (exposures, candidates)
}

impl<'a> Candidate<'a> {
    fn test(
        construct: &'a Construct,
        exposures: &[(usize, &[Site])],
        purges: Vec<(usize, &'a Removal, f32)>,
        weights: &[Weights],
        scratch: &mut Scratch,
    ) -> Self {
        let (mut null, mut purged_share, mut usual_share) = (Null::default(), 0.0, 0.0);
        // The sites lie all over memory. Read in one go, the waits for them overlap.
        let lines = Vec::from_iter(exposures.iter().flat_map(|(_, sites)| *sites).map(|site| site.line));
        let (mut lines, mut from_here) = (lines.into_iter(), &purges[..]);
        for &(episode, sites) in exposures {
            from_here = &from_here[from_here.iter().take_while(|purge| purge.0 < episode).count()..];
            let purged: f32 = from_here.iter().take_while(|purge| purge.0 == episode).map(|purge| purge.2).sum();
            null.add(&weights[episode], lines.by_ref().take(sites.len()), purged, scratch);
            purged_share += f64::from(purged) / sites.len().max(1) as f64;
            usual_share += weights[episode].mean();
        }
        let exposed = exposures.iter().map(|&(episode, _)| episode).collect();
        let (hits, lift) = (independent_hits(&purges), purged_share / usual_share.max(f64::MIN_POSITIVE));
        Self { constructs: vec![construct], exposed, hits, purges, p: null.p_value(), q: 1.0, lift }
    }

    fn is_catalogued(&self) -> bool {
        self.constructs[0].kind == ConstructKind::Catalogue
    }

    fn objection(&self) -> Option<String> {
        too_few(self.hits.len(), MIN_OCCASIONS).or_else(|| match () {
            () if self.lift < MIN_LIFT => Some("removed about as often as the agent's other lines".into()),
            () if self.q > MAX_FALSE_DISCOVERY_RATE => Some(format!("could be chance (q = {:.2})", self.q)),
            () => None,
        })
    }

    fn is_hit(&self, episode: usize) -> bool {
        self.hits.binary_search(&episode).is_ok()
    }

    fn is_burst(&self) -> bool {
        let times = || self.purges.iter().filter(|purge| self.is_hit(purge.0)).map(|purge| purge.1.at);
        times().max().zip(times().min()).is_some_and(|(last, first)| last.seconds_after(first) <= BURST)
    }

    fn lines(&self) -> impl Iterator<Item = Line> {
        self.purges.iter().map(|&(episode, removal, _)| (episode, removal.line))
    }

    /// Importing a name is part of the habit of using it.
    fn needs_import(&self, other: &Self) -> bool {
        let names_it = |purge: &&(usize, &Removal, f32)| mentions(&purge.1.text, &other.constructs[0].name);
        other.constructs[0].kind == ConstructKind::Import
            && self.purges.iter().filter(names_it).count() * 2 >= self.purges.len()
    }

    fn absorb(&mut self, other: Self) {
        self.constructs.extend(other.constructs);
        self.exposed.extend(other.exposed);
        self.exposed.sort_unstable();
        self.exposed.dedup();
        self.purges.extend(other.purges);
        self.purges.sort_by_key(|purge| purge.0);
        self.hits = independent_hits(&self.purges);
    }
}

/// The episodes with enough weight that no earlier hit's commit or line accounts for.
fn independent_hits(purges: &[(usize, &Removal, f32)]) -> Vec<usize> {
    let (mut commits, mut lines, mut hits) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
    for purges in purges.chunk_by(|a, b| a.0 == b.0) {
        let fresh = purges
            .iter()
            .filter(|(_, removal, _)| !commits.contains(&removal.commit) && !lines.contains(&removal.fingerprint));
        if fresh.map(|purge| purge.2).sum::<f32>() >= HIT_WEIGHT {
            hits.push(purges[0].0);
            commits.extend(purges.iter().map(|purge| purge.1.commit));
            lines.extend(purges.iter().map(|purge| purge.1.fingerprint));
        }
    }
    hits
}

/// The findings so far, by the removed lines that each is about.
#[derive(Default)]
struct Shown {
    ids: FxHashSet<FindingId>,
    by_line: FxHashMap<Line, Vec<FindingId>>,
}

impl Shown {
    fn add(&mut self, id: FindingId, candidate: &Candidate<'_>) {
        self.ids.insert(id);
        for line in candidate.lines() {
            let ids = self.by_line.entry(line).or_default();
            ids.extend((!ids.contains(&id)).then_some(id));
        }
    }

    /// Whether any one finding is about half of a candidate's lines.
    fn covers(&self, candidate: &Candidate<'_>) -> bool {
        let ids = candidate.lines().filter_map(|line| self.by_line.get(&line)).flatten();
        commonest(ids).is_some_and(|(_, shared)| shared * 2 >= candidate.purges.len())
    }
}

/// Drops a candidate that a better one mostly covers, and joins those that are one finding.
fn fold<'a>(mut candidates: Vec<Candidate<'a>>, already_shown: &[Candidate<'a>]) -> Vec<Candidate<'a>> {
    // Only the construct's kind decides between near equals, so that an id does not flip with new evidence.
    candidates
        .sort_by_key(|one| (one.constructs[0].kind, std::cmp::Reverse(one.hits.len()), one.constructs[0].name.len()));
    let (mut kept, mut shown) = (Vec::<Candidate<'a>>::new(), Shown::default());
    already_shown.iter().for_each(|one| shown.add(describe::id(one.constructs[0]), one));
    let mut places: FxHashMap<FindingId, usize> = FxHashMap::default();
    for one in candidates {
        let id = describe::id(one.constructs[0]);
        let is_covered = || {
            shown.covers(&one)
                || (one.constructs[0].kind == ConstructKind::Import
                    && kept.iter().chain(already_shown).any(|better| better.needs_import(&one)))
        };
        match places.get(&id) {
            Some(&same) if one.objection().is_none() => {
                shown.add(id, &one);
                kept[same].absorb(one);
            }
            _ if shown.ids.contains(&id) || (!one.is_catalogued() && is_covered()) => {}
            _ => {
                shown.add(id, &one);
                places.insert(id, kept.len());
                kept.push(one);
            }
        }
    }
    kept.sort_by(|a, b| a.p.total_cmp(&b.p));
    kept
}
