//! Testing each construct that fixes removed, to see whether it is removed more often than chance would have it.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::lesson::Lesson;
use super::occasions::{WeightedRemoval, independent_hits};
use super::significance::{self, LineWeights, NullDistribution, ShiftBuffers};
use crate::detect::{MIN_OCCASIONS, too_few};
use crate::domain::{Construct, ConstructKind, DAY, Episode, EvidenceId, Removal, Site, Timestamp};
use crate::syntax::{self, catalogue};

const MAX_FALSE_DISCOVERY_RATE: f64 = 0.05;
/// The test with rework is a second chance for every construct, and rework is the weaker evidence.
const MAX_FALSE_DISCOVERY_RATE_WITH_REWORK: f64 = 0.02;
/// How much more often than the agent's other lines a habit's lines must be removed.
const MIN_LIFT: f64 = 1.5;
/// Occasions this close together may all be one clean-up or migration.
const BURST: i64 = 14 * DAY;
/// Room is made for up to this many constructs at once, since growing a table hashes them all again.
const USUAL_CONSTRUCTS: usize = 50_000;

/// For each construct, the indices of the episodes that have it, in order, each with the lines that have it. Most
/// constructs are in only one.
pub type Exposures<'a> = FxHashMap<&'a Construct, SmallVec<[(usize, &'a [Site]); 1]>>;

/// The index of an episode, and the position of a line in it.
pub type EpisodeLine = (usize, u32);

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
    /// Whether it also passes the test on corrections alone, without any rework.
    pub stands_on_corrections: bool,
    /// What its fixes agree on. A catalogued construct has none, since the catalogue gives its advice.
    pub lesson: Option<Lesson>,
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
            for (construct, weight) in &removal.targeted {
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
        // A construct that only one change removed can be no finding, and is a near miss only if it is catalogued.
        let is_removed_once = removals.iter().all(|weighted| weighted.episode == removals[0].episode);
        if is_removed_once && construct.kind != ConstructKind::Catalogue {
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

/// What the corrections show on their own. There is far more rework, which could otherwise drown them.
pub struct Corrections<'a> {
    ids: FxHashSet<EvidenceId>,
    /// The constructs that pass the test, with their p-values.
    passed: FxHashMap<&'a Construct, f64>,
}

impl<'a> Corrections<'a> {
    pub fn test(episodes: &'a [Episode]) -> Self {
        let mut passed = FxHashMap::default();
        for candidate in test_all(episodes, &exposures(episodes)) {
            if candidate.hits.len() >= MIN_OCCASIONS && candidate.doubt(MAX_FALSE_DISCOVERY_RATE).is_none() {
                passed.insert(candidate.construct(), candidate.p_value);
            }
        }
        let removals = episodes.iter().flat_map(|episode| &episode.removals);
        Self { ids: removals.map(|removal| removal.evidence).collect(), passed }
    }

    /// Whether a person made a removal, or asked for it.
    pub fn include(&self, removal: &Removal) -> bool {
        self.ids.contains(&removal.evidence)
    }
}

/// Takes away the lesson of a swap that is undone at least half as often as it is made. Each form then has its place.
pub fn drop_two_way_swaps(candidates: &mut [HabitCandidate<'_>]) {
    let mut occasions: FxHashMap<(Construct, Construct), usize> = FxHashMap::default();
    for candidate in candidates.iter() {
        if let Some(Lesson::Replace(new)) = &candidate.lesson {
            occasions.insert((candidate.construct().clone(), new.clone()), candidate.hits.len());
        }
    }
    for candidate in candidates {
        if let Some(Lesson::Replace(new)) = &candidate.lesson
            && let Some(undone) = occasions.get(&(new.clone(), candidate.construct().clone()))
            && undone * 2 >= candidate.hits.len()
        {
            candidate.lesson = None;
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
            stands_on_corrections: false,
            lesson: None,
        }
    }

    /// The construct that names the finding.
    pub fn construct(&self) -> &'a Construct {
        self.constructs[0]
    }

    pub fn is_catalogued(&self) -> bool {
        self.construct().kind == ConstructKind::Catalogue
    }

    pub fn has_lesson(&self) -> bool {
        self.is_catalogued() || self.lesson.is_some()
    }

    /// Whether a formatter or a linter would stop it, with no judgement needed.
    pub fn is_for_a_formatter(&self) -> bool {
        match catalogue::entry(self.construct()) {
            Some(entry) => entry.formatter,
            None => self.construct().kind == ConstructKind::Import && self.lesson == Some(Lesson::LeaveOut),
        }
    }

    /// Takes in what the corrections show alone, and looks for a lesson. If there is one, only the removals that show it
    /// are kept.
    pub fn learn_lesson(&mut self, corrections: &Corrections<'_>) {
        if let Some(&p_value) = corrections.passed.get(self.construct()) {
            self.stands_on_corrections = true;
            self.p_value = self.p_value.min(p_value);
        }
        if self.is_catalogued() || self.hits.len() < 2 {
            return;
        }
        let mut agreed = Lesson::agreed(self.construct(), &self.removals);
        if agreed.is_none() && self.stands_on_corrections {
            let mut by_people = self.removals.clone();
            by_people.retain(|weighted| corrections.include(weighted.removal));
            agreed = Lesson::agreed(self.construct(), &by_people);
        }
        if let Some((lesson, removals)) = agreed {
            self.lesson = Some(lesson);
            self.hits = independent_hits(&removals);
            self.removals = removals;
        }
    }

    /// Why the candidate is no habit, if it is none.
    pub fn objection(&self) -> Option<String> {
        if self.hits.len() < MIN_OCCASIONS {
            too_few(self.hits.len(), MIN_OCCASIONS)
        } else if !self.stands_on_corrections
            && let Some(doubt) = self.doubt(MAX_FALSE_DISCOVERY_RATE_WITH_REWORK)
        {
            Some(doubt)
        } else if !self.has_lesson() {
            Some("the fixes do not agree on what to write instead".into())
        } else if !self.stands_on_corrections && self.is_for_a_formatter() {
            Some("the agent mends it itself, as a formatter or a linter would".into())
        } else {
            None
        }
    }

    /// Why its removals could be chance, if they could.
    fn doubt(&self, max_q_value: f64) -> Option<String> {
        if self.lift < MIN_LIFT {
            Some("removed about as often as the agent's other lines".into())
        } else if self.q_value > max_q_value {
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

    /// When it had been removed on enough occasions to be a finding.
    pub fn established_at(&self) -> Option<Timestamp> {
        let mut times: Vec<(Timestamp, usize)> =
            self.removals_in_hits().map(|weighted| (weighted.removal.at, weighted.episode)).collect();
        times.sort_unstable();
        let mut episodes = FxHashSet::default();
        times.retain(|&(_, episode)| episodes.insert(episode));
        times.get(MIN_OCCASIONS - 1).map(|&(time, _)| time)
    }

    pub fn removed_lines(&self) -> impl Iterator<Item = EpisodeLine> {
        self.removals.iter().map(|weighted| (weighted.episode, weighted.removal.line))
    }

    /// Joins another candidate that is the same finding, such as the same construct in another language.
    pub fn merge(&mut self, other: Self) {
        self.p_value = self.p_value.min(other.p_value);
        self.stands_on_corrections |= other.stands_on_corrections;
        self.constructs.extend(other.constructs);
        self.exposed.extend(other.exposed);
        self.exposed.sort_unstable();
        self.exposed.dedup();
        self.removals.extend(other.removals);
        self.removals.sort_by_key(|weighted| weighted.episode);
        self.hits = independent_hits(&self.removals);
    }
}
