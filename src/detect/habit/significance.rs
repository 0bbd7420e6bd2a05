//! An exact test of whether a construct's lines are removed more than other lines.
//!
//! Removals come in runs, and so do constructs. Sliding the removals around the episode's lines keeps both
//! patterns and breaks only the link between them, which gives a null distribution with no randomness.
//!
//! Each episode gets a score for how few of its shifts put as much weight on the construct's lines as was observed. The
//! p-value is the chance that random shifts of all the episodes would score as much in total.

use std::cmp::Reverse;
use std::sync::LazyLock;

use fixedbitset::FixedBitSet;

use crate::domain::{Construct, Episode, Removal};
use crate::syntax;

/// Weights are whole thousandths, so that sums compare exactly.
const UNIT: f32 = 1000.0;
/// One episode can score at most this, however large it is. It stands for a chance of about 1 in 150.
const MAX_SCORE: usize = 20;
/// The cost of the exact p-value grows with the square of the episodes, and reaches this at some hundreds of them.
const MAX_EXACT_STEPS: usize = 1_000_000;
const MIN_TILT: f64 = 1e-4;

/// The weight of each removed line in an episode.
pub struct LineWeights {
    line_count: usize,
    /// The position of each removed line, and its weight in thousandths.
    removed: Vec<(usize, u32)>,
}

impl LineWeights {
    /// The weights that any construct other than a comment is compared with.
    pub fn of(episode: &Episode) -> Self {
        let mut has_construct = FixedBitSet::with_capacity(episode.line_count as usize);
        for site in episode.exposures.iter().flat_map(|exposure| &exposure.sites) {
            if site.line < episode.line_count {
                has_construct.insert(site.line as usize);
            }
        }
        // A line that has constructs weighs only as much as they do. Otherwise no construct could reach its line's weight.
        Self::by(episode, |removal| {
            if has_construct.contains(removal.line as usize) { largest(removal, |_| true) } else { removal.weight }
        })
    }

    /// A comment counts only when its code stays, so it is compared with lines that went in the same way.
    pub fn for_comments(episode: &Episode) -> Self {
        Self::by(episode, |removal| if removal.alone { removal.weight } else { largest(removal, syntax::is_comment) })
    }

    fn by(episode: &Episode, weight: impl Fn(&Removal) -> f32) -> Self {
        let mut removed = Vec::new();
        for removal in &episode.removals {
            let weight = thousandths(weight(removal));
            if weight > 0 {
                removed.push((removal.line as usize, weight));
            }
        }
        removed.sort_unstable_by_key(|&(line, weight)| (line, Reverse(weight)));
        removed.dedup_by_key(|(line, _)| *line);
        Self { line_count: (episode.line_count as usize).max(1), removed }
    }

    /// The weight that falls on the lines at each shift of the removals, in ascending order and without the zeros.
    fn shifted_sums<'s>(&self, lines: impl Iterator<Item = u32>, buffers: &'s mut ShiftBuffers) -> &'s [u32] {
        let n = self.line_count;
        let ShiftBuffers { by_shift, nonzero } = buffers;
        by_shift.resize(n.max(by_shift.len()), 0);
        nonzero.resize(by_shift.len() + 1, 0);
        let mut count = 0;
        for line in lines.map(|line| line as usize % n) {
            for &(removed, weight) in &self.removed {
                let shift = if removed < line { removed + n - line } else { removed - line };
                // The shift is always written, and is kept only if it is new. A branch here would be mispredicted often.
                nonzero[count] = shift as u32;
                count += usize::from(by_shift[shift] == 0);
                by_shift[shift] = by_shift[shift].saturating_add(weight);
            }
        }
        // Replace each shift by its sum, which also sets that sum back to 0 for the next use.
        let sums = &mut nonzero[..count];
        for entry in sums.iter_mut() {
            *entry = std::mem::take(&mut by_shift[*entry as usize]);
        }
        sums.sort_unstable();
        sums
    }

    /// The average weight of a line, counting those that were not removed as 0.
    pub fn mean(&self) -> f64 {
        let total: f64 = self.removed.iter().map(|&(_, weight)| f64::from(weight)).sum();
        total / f64::from(UNIT) / self.line_count as f64
    }
}

/// The greatest weight among those of a line's removed constructs that count.
fn largest(removal: &Removal, counts: fn(&Construct) -> bool) -> f32 {
    removal.targeted.iter().filter(|(construct, _)| counts(construct)).map(|(_, weight)| *weight).fold(0.0, f32::max)
}

fn thousandths(weight: f32) -> u32 {
    (weight.clamp(0.0, 1e6) * UNIT).round() as u32
}

/// Space that one thread reuses from one episode to the next.
#[derive(Default)]
pub struct ShiftBuffers {
    /// The sum at each shift. All are 0 between uses. Most stay 0, so clearing them all would be most of the work.
    by_shift: Vec<u32>,
    /// The shifts that are not 0, and then their sums.
    nonzero: Vec<u32>,
}

/// How surprising a sum is that only this share of the shifts reach: `-4 ln(share)`, rounded.
fn score(share: f64) -> usize {
    static BOUNDS: LazyLock<[f64; MAX_SCORE]> =
        LazyLock::new(|| std::array::from_fn(|score| (-(score as f64 + 0.5) / 4.0).exp()));
    BOUNDS.partition_point(|&bound| share <= bound)
}

/// A score that an episode can give, and its chance.
type ScoreChance = (usize, f64);

/// The scores that each episode would give by chance, and the total that was observed.
#[derive(Default)]
pub struct NullDistribution {
    /// The possible scores of one episode after another. Each episode's are in ascending order, and start with 0.
    outcomes: Vec<ScoreChance>,
    observed: usize,
}

impl NullDistribution {
    /// Adds an episode in which the construct is on `lines`, and was removed with a total of `removed_weight`.
    pub fn add(
        &mut self,
        weights: &LineWeights,
        lines: impl Iterator<Item = u32>,
        removed_weight: f32,
        buffers: &mut ShiftBuffers,
    ) {
        let n = weights.line_count as f64;
        let sums = weights.shifted_sums(lines, buffers);
        let mut as_large = sums.len();
        self.outcomes.push((0, (n - sums.len() as f64) / n));
        for equal in sums.chunk_by(|a, b| a == b) {
            let score = score(as_large as f64 / n);
            let chance = equal.len() as f64 / n;
            match self.outcomes.last_mut() {
                Some(last) if last.0 == score => last.1 += chance,
                _ => self.outcomes.push((score, chance)),
            }
            as_large -= equal.len();
        }
        // Rounding must not lift the observed sum above the unshifted one.
        let observed = thousandths(removed_weight).min(sums.last().copied().unwrap_or(0));
        let observed = observed.saturating_sub(weights.removed.len().min(10) as u32);
        if observed > 0 {
            self.observed += score((sums.len() - sums.partition_point(|&sum| sum < observed)) as f64 / n);
        }
    }

    fn episodes(&self) -> impl Iterator<Item = &[ScoreChance]> {
        self.outcomes.chunk_by(|_, next| next.0 > 0)
    }

    /// The chance of a total at least as high as the observed one.
    pub fn p_value(&self) -> f64 {
        if self.episodes().count() * self.observed > MAX_EXACT_STEPS { self.approximate() } else { self.exact() }
    }

    /// Convolves the episodes' distributions. The last of the totals stands for every total that is at least as high.
    fn exact(&self) -> f64 {
        let mut totals = vec![0.0; self.observed + 1];
        totals[0] = 1.0;
        for outcomes in self.episodes() {
            let mut next = vec![0.0; totals.len()];
            for &(score, chance) in outcomes {
                let (below, enough) = totals.split_at(self.observed.saturating_sub(score));
                for (next, so_far) in next.iter_mut().skip(score).zip(below) {
                    *next += so_far * chance;
                }
                for so_far in enough {
                    next[self.observed] += so_far * chance;
                }
            }
            totals = next;
        }
        totals[self.observed].min(1.0)
    }

    /// The saddlepoint approximation, in Barndorff-Nielsen's form with a correction for whole scores. Unlike the
    /// normal one, it keeps its relative accuracy far into the tail.
    fn approximate(&self) -> f64 {
        let target = self.observed as f64 - 0.5;
        // At the mean itself the formula is 0 / 0.
        let mut tilt = self.tilt_to(target);
        if tilt.abs() < MIN_TILT {
            tilt = MIN_TILT;
        }
        let cumulant = self.cumulant(tilt);
        let (mean, variance) = self.moments(tilt);
        let w = (2.0 * (tilt * mean - cumulant)).max(0.0).sqrt().copysign(tilt);
        let u = 2.0 * (tilt / 2.0).sinh() * variance.sqrt();
        let p = normal_tail(w + (u / w).ln() / w);
        // Scores that cannot vary prove nothing.
        if p.is_nan() { 1.0 } else { p }
    }

    /// The tilt that moves the mean to a total, by Newton's method. A step that leaves the bracket halves it instead.
    fn tilt_to(&self, total: f64) -> f64 {
        let mut low = -8.0;
        let mut high = 8.0;
        let mut tilt = 0.0;
        for _ in 0..64 {
            let (mean, variance) = self.moments(tilt);
            if mean < total {
                low = tilt;
            } else {
                high = tilt;
            }
            let step = (total - mean) / variance;
            if step.abs() < 1e-9 || high - low < 1e-9 {
                break;
            }
            tilt += step;
            if !(low..high).contains(&tilt) {
                tilt = f64::midpoint(low, high);
            }
        }
        tilt
    }

    /// The total's cumulant generating function.
    fn cumulant(&self, tilt: f64) -> f64 {
        self.tilted(tilt).map(|sums| sums.mass.ln()).sum()
    }

    /// Its first two derivatives, which are the tilted total's mean and variance.
    fn moments(&self, tilt: f64) -> (f64, f64) {
        let mut mean = 0.0;
        let mut variance = 0.0;
        for sums in self.tilted(tilt) {
            let own_mean = sums.of_scores / sums.mass;
            mean += own_mean;
            variance += sums.of_squares / sums.mass - own_mean * own_mean;
        }
        (mean, variance)
    }

    fn tilted(&self, tilt: f64) -> impl Iterator<Item = TiltedSums> {
        let factors: [f64; MAX_SCORE + 1] = std::array::from_fn(|score| (tilt * score as f64).exp());
        self.episodes().map(move |outcomes| {
            let mut sums = TiltedSums::default();
            for &(score, chance) in outcomes {
                let tilted_chance = chance * factors[score];
                sums.mass += tilted_chance;
                sums.of_scores += tilted_chance * score as f64;
                sums.of_squares += tilted_chance * (score * score) as f64;
            }
            sums
        })
    }
}

/// The sum of one episode's tilted chances: alone, times their scores, and times the squares of those.
#[derive(Default)]
struct TiltedSums {
    mass: f64,
    of_scores: f64,
    of_squares: f64,
}

/// The upper tail of the normal distribution, by Börjesson and Sundberg's approximation, which is within 0.3%.
fn normal_tail(z: f64) -> f64 {
    let density = (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
    let tail = density / (0.661 * z.abs() + 0.339 * (z * z + 5.51).sqrt());
    if z < 0.0 { 1.0 - tail } else { tail }
}

/// Benjamini-Hochberg q-values for the smallest p-values, in ascending order, out of `tested`.
pub fn adjust(sorted: &[f64], tested: usize) -> Vec<f64> {
    let mut lowest = 1.0f64;
    let mut adjusted = vec![1.0; sorted.len()];
    for (rank, p) in sorted.iter().enumerate().rev() {
        lowest = lowest.min(p * tested as f64 / (rank + 1) as f64);
        adjusted[rank] = lowest;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn p_value(episodes: usize, removed: &[usize], lines: &[u32], removed_weight: f32) -> f64 {
        let weights = LineWeights { line_count: 10, removed: removed.iter().map(|&line| (line, 1000)).collect() };
        let mut null = NullDistribution::default();
        for _ in 0..episodes {
            null.add(&weights, lines.iter().copied(), removed_weight, &mut ShiftBuffers::default());
        }
        null.p_value()
    }

    #[test]
    fn the_p_value_is_the_chance_of_the_coincidence() {
        assert!((p_value(3, &[4], &[4], 1.0) - 0.001).abs() < 1e-12);
        assert!((p_value(2, &[0, 1, 2, 3, 4], &[4], 1.0) - 0.25).abs() < 1e-12);
        assert!((p_value(3, &[4], &[7], 0.0) - 1.0).abs() < 1e-12);
    }

    #[test]
    fn a_run_removed_together_is_one_coincidence() {
        assert!((p_value(1, &[2, 3, 4], &[2, 3, 4], 3.0) - 0.1).abs() < 1e-12);
    }

    #[test]
    fn many_episodes_are_approximated_closely() {
        for hits in [20, 55, 60, 65, 90, 150, 300] {
            let mut null = NullDistribution::default();
            for episode in 0..600 {
                let weights = LineWeights { line_count: 5 + episode % 30, removed: vec![(1, 1000), (3, 400)] };
                null.add(
                    &weights,
                    [1].into_iter(),
                    if episode * hits % 600 < hits { 1.0 } else { 0.0 },
                    &mut ShiftBuffers::default(),
                );
            }
            let exact = null.exact();
            let approximate = null.approximate();
            assert!((approximate / exact - 1.0).abs() < 0.02, "{hits}: {exact:e}, {approximate:e}");
        }
    }

    #[test]
    fn a_score_is_four_times_the_surprise_up_to_a_cap() {
        assert_eq!([1.0, 0.89, 0.88, 0.5, 0.1, 0.01, 0.001].map(score), [0, 0, 1, 3, 9, 18, MAX_SCORE]);
    }

    #[test]
    fn q_values_step_up() {
        assert_eq!(adjust(&[0.001, 0.25, 0.25], 6), [0.006, 0.5, 0.5]);
    }
}
