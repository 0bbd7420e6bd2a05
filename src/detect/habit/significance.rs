//! An exact test of whether a construct's lines are removed more than other lines.
//!
//! Removals come in runs, and so do constructs. Sliding the removals around the episode's lines keeps both
//! patterns and breaks only the link between them, which gives a null distribution with no randomness.

use std::cmp::Reverse;
use std::sync::LazyLock;

use fixedbitset::FixedBitSet;

use crate::domain::{Construct, Episode, Removal};
use crate::syntax;

/// Weights are whole thousandths, so that sums compare exactly.
const UNIT: f32 = 1000.0;
/// One episode can score at most this, however large it is: `4 × 5`.
const MAX_SCORE: usize = 20;
/// The exact sum grows with the square of the episodes. This is reached at some hundreds of them.
const MAX_EXACT_STEPS: usize = 1_000_000;

/// The purge weight of each removed line in an episode.
pub struct Weights {
    line_count: usize,
    removed: Vec<(usize, u32)>,
}

impl Weights {
    /// What any construct but a comment is compared with.
    pub fn of(episode: &Episode) -> Self {
        let mut has_construct = FixedBitSet::with_capacity(episode.line_count as usize);
        let lines = episode.exposures.iter().flat_map(|one| &one.sites).map(|site| site.line);
        has_construct.extend(lines.filter(|&line| line < episode.line_count).map(|line| line as usize));
        // Otherwise any line with a construct would look likelier to go than one without.
        Self::by(episode, |removal| {
            if has_construct.contains(removal.line as usize) { largest(removal, |_| true) } else { removal.weight }
        })
    }

    /// A comment counts only when its code stays, so it is compared with lines that went in the same way.
    pub fn for_comments(episode: &Episode) -> Self {
        Self::by(episode, |removal| if removal.alone { removal.weight } else { largest(removal, syntax::is_comment) })
    }

    fn by(episode: &Episode, weight: impl Fn(&Removal) -> f32) -> Self {
        let weighed = episode.removals.iter().map(|removal| (removal.line as usize, thousandths(weight(removal))));
        let mut removed = Vec::from_iter(weighed.filter(|&(_, weight)| weight > 0));
        removed.sort_unstable_by_key(|&(line, weight)| (line, Reverse(weight)));
        removed.dedup_by_key(|(line, _)| *line);
        Self { line_count: (episode.line_count as usize).max(1), removed }
    }

    /// The weight that falls on the lines at each shift of the removals, in ascending order and without the zeros.
    fn shifted_sums<'s>(&self, lines: impl Iterator<Item = u32>, scratch: &'s mut Scratch) -> &'s [u32] {
        let (n, Scratch { by_shift, met }, mut count) = (self.line_count, scratch, 0);
        by_shift.resize(n.max(by_shift.len()), 0);
        met.resize(by_shift.len() + 1, 0);
        for line in lines.map(|line| line as usize % n) {
            for &(removed, weight) in &self.removed {
                let shift = if removed < line { removed + n - line } else { removed - line };
                // Whether a shift is new is too random for a branch.
                met[count] = shift as u32;
                count += usize::from(by_shift[shift] == 0);
                by_shift[shift] = by_shift[shift].saturating_add(weight);
            }
        }
        let sums = &mut met[..count];
        sums.iter_mut().for_each(|shift| *shift = std::mem::take(&mut by_shift[*shift as usize]));
        sums.sort_unstable();
        sums
    }

    pub fn mean(&self) -> f64 {
        self.removed.iter().map(|&(_, weight)| f64::from(weight)).sum::<f64>()
            / f64::from(UNIT)
            / self.line_count as f64
    }
}

fn largest(removal: &Removal, counts: fn(&Construct) -> bool) -> f32 {
    removal.purged.iter().filter(|(construct, _)| counts(construct)).map(|(_, weight)| *weight).fold(0.0, f32::max)
}

fn thousandths(weight: f32) -> u32 {
    (weight.clamp(0.0, 1e6) * UNIT).round() as u32
}

#[derive(Default)]
pub struct Scratch {
    /// All 0 between uses. Most stay 0, so clearing them would be most of the work.
    by_shift: Vec<u32>,
    /// The shifts that are not 0, and then their sums.
    met: Vec<u32>,
}

/// How surprising a sum is that only this share of the shifts reach: `-4 ln(share)`, rounded.
fn score(share: f64) -> usize {
    static BOUNDS: LazyLock<[f64; MAX_SCORE]> =
        LazyLock::new(|| std::array::from_fn(|score| (-(score as f64 + 0.5) / 4.0).exp()));
    BOUNDS.partition_point(|&bound| share <= bound)
}

/// A score that an episode can give, and its chance.
type Outcome = (usize, f64);

/// The scores that each episode would give by chance, and the total that was observed.
#[derive(Default)]
pub struct Null {
    /// Each episode's few, in ascending order from a score of 0.
    outcomes: Vec<Outcome>,
    observed: usize,
}

impl Null {
    pub fn add(&mut self, weights: &Weights, lines: impl Iterator<Item = u32>, purged: f32, scratch: &mut Scratch) {
        let (n, sums) = (weights.line_count as f64, weights.shifted_sums(lines, scratch));
        let mut as_large = sums.len();
        self.outcomes.push((0, (n - sums.len() as f64) / n));
        for equal in sums.chunk_by(|a, b| a == b) {
            let (score, chance) = (score(as_large as f64 / n), equal.len() as f64 / n);
            match self.outcomes.last_mut() {
                Some(last) if last.0 == score => last.1 += chance,
                _ => self.outcomes.push((score, chance)),
            }
            as_large -= equal.len();
        }
        // Rounding must not lift the observed sum above the unshifted one.
        let observed = thousandths(purged).min(sums.last().copied().unwrap_or(0));
        let observed = observed.saturating_sub(weights.removed.len().min(10) as u32);
        if observed > 0 {
            self.observed += score((sums.len() - sums.partition_point(|&sum| sum < observed)) as f64 / n);
        }
    }

    fn episodes(&self) -> impl Iterator<Item = &[Outcome]> {
        self.outcomes.chunk_by(|_, next| next.0 > 0)
    }

    /// The chance of a total at least as high as the observed one.
    pub fn p_value(&self) -> f64 {
        if self.episodes().count() * self.observed > MAX_EXACT_STEPS { self.approximate() } else { self.exact() }
    }

    fn exact(&self) -> f64 {
        let mut totals = vec![0.0; self.observed + 1];
        totals[0] = 1.0;
        for outcomes in self.episodes() {
            let mut next = vec![0.0; totals.len()];
            for &(score, chance) in outcomes {
                let (below, enough) = totals.split_at(self.observed.saturating_sub(score));
                next.iter_mut().skip(score).zip(below).for_each(|(next, so_far)| *next += so_far * chance);
                enough.iter().for_each(|so_far| next[self.observed] += so_far * chance);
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
        let tilt = Some(self.tilt_to(target)).filter(|tilt| tilt.abs() >= 1e-4).unwrap_or(1e-4);
        let (cumulant, (mean, variance)) = (self.cumulant(tilt), self.moments(tilt));
        let w = (2.0 * (tilt * mean - cumulant)).max(0.0).sqrt().copysign(tilt);
        let u = 2.0 * (tilt / 2.0).sinh() * variance.sqrt();
        let p = normal_tail(w + (u / w).ln() / w);
        // Scores that cannot vary prove nothing.
        if p.is_nan() { 1.0 } else { p }
    }

    /// The tilt that moves the mean to a total, by Newton's method. A step that leaves the bracket halves it instead.
    fn tilt_to(&self, total: f64) -> f64 {
        let (mut low, mut high, mut tilt) = (-8.0, 8.0, 0.0);
        for _ in 0..64 {
            let (mean, variance) = self.moments(tilt);
            *(if mean < total { &mut low } else { &mut high }) = tilt;
            let step = (total - mean) / variance;
            if step.abs() < 1e-9 || high - low < 1e-9 {
                break;
            }
            tilt = Some(tilt + step).filter(|next| (low..high).contains(next)).unwrap_or(f64::midpoint(low, high));
        }
        tilt
    }

    /// The total's cumulant generating function.
    fn cumulant(&self, tilt: f64) -> f64 {
        self.tilted(tilt).map(|(mass, ..)| mass.ln()).sum()
    }

    /// Its first two derivatives, which are the tilted total's mean and variance.
    fn moments(&self, tilt: f64) -> (f64, f64) {
        self.tilted(tilt).fold((0.0, 0.0), |(mean, variance), (mass, first, second)| {
            let own_mean = first / mass;
            (mean + own_mean, variance + second / mass - own_mean * own_mean)
        })
    }

    /// For each episode, the sum of its tilted chances: alone, times the score, and times its square.
    fn tilted(&self, tilt: f64) -> impl Iterator<Item = (f64, f64, f64)> {
        let factors: [f64; MAX_SCORE + 1] = std::array::from_fn(|score| (tilt * score as f64).exp());
        self.episodes().map(move |outcomes| {
            outcomes.iter().fold((0.0, 0.0, 0.0), |(mass, first, second), &(score, chance)| {
                let (term, score) = (chance * factors[score], score as f64);
                (mass + term, first + term * score, second + term * (score * score))
            })
        })
    }
}

/// Börjesson and Sundberg's approximation, which is within 0.3%.
fn normal_tail(z: f64) -> f64 {
    let density = (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
    let tail = density / (0.661 * z.abs() + 0.339 * (z * z + 5.51).sqrt());
    if z < 0.0 { 1.0 - tail } else { tail }
}

/// Benjamini-Hochberg q-values for the smallest p-values, in ascending order, out of `tested`.
pub fn adjust(sorted: &[f64], tested: usize) -> Vec<f64> {
    let mut lowest = 1.0f64;
    let step_up = |(rank, p): (usize, &f64)| {
        lowest = lowest.min(p * tested as f64 / (rank + 1) as f64);
        lowest
    };
    let mut adjusted: Vec<f64> = sorted.iter().enumerate().rev().map(step_up).collect();
    adjusted.reverse();
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn p_value(episodes: usize, removed: &[usize], lines: &[u32], purged: f32) -> f64 {
        let weights = Weights { line_count: 10, removed: removed.iter().map(|&line| (line, 1000)).collect() };
        let mut null = Null::default();
        (0..episodes).for_each(|_| null.add(&weights, lines.iter().copied(), purged, &mut Scratch::default()));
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
            let mut null = Null::default();
            for episode in 0..600 {
                let weights = Weights { line_count: 5 + episode % 30, removed: vec![(1, 1000), (3, 400)] };
                null.add(
                    &weights,
                    [1].into_iter(),
                    if episode * hits % 600 < hits { 1.0 } else { 0.0 },
                    &mut Scratch::default(),
                );
            }
            let (exact, approximate) = (null.exact(), null.approximate());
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
