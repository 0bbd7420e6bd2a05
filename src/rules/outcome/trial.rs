//! The result of a trial, in which an agent did the same tasks with and without a rule's sentence.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::words::count;
use crate::domain::{EventKey, Timestamp, spelled_enum};
use crate::ledger::Event;
use crate::rules::file::rule::{Rule, RuleId};
use crate::rules::outcome::rate::Rate;

/// The test is one-sided, so this is the usual two-sided level of 5%.
const SIGNIFICANCE: f64 = 0.025;
/// An arm with fewer scored runs says nothing.
const MIN_SCORED_RUNS: usize = 4;
/// With this many clean runs, the 95% interval of the mistake's rate ends at 30%.
pub const CLEAN_RUNS_FOR_NOT_NEEDED: usize = 9;

spelled_enum! {
    pub enum TrialVerdict {
        /// The agent made the mistake less often with the sentence, by more than chance explains.
        Helped = "helped",
        /// The agent made the mistake, and the two arms do not clearly differ.
        NoClearEffect = "no_clear_effect",
        /// The agent did not make the mistake, even without the sentence.
        NotNeeded = "not_needed",
        /// Too few runs could be scored.
        Inconclusive = "inconclusive",
    }
}

/// The runs with the sentence, or those without it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ArmResult {
    pub runs: usize,
    /// The runs whose diff breaks the rule.
    pub violations: usize,
    /// The runs that could not be scored. They count neither way.
    pub unknown: usize,
    /// The 95% Wilson interval of the share of violations among the scored runs.
    pub interval: [f64; 2],
}

impl ArmResult {
    pub fn new(runs: usize, violations: usize, unknown: usize) -> Self {
        Self { runs, violations, unknown, interval: Rate::from_counts(violations, runs - unknown).interval }
    }

    pub fn scored(&self) -> usize {
        self.runs.saturating_sub(self.unknown)
    }

    pub fn rate(&self) -> Rate {
        Rate { hits: self.violations, opportunities: self.scored(), interval: self.interval }
    }

    fn has_enough_scored(&self) -> bool {
        self.scored() >= MIN_SCORED_RUNS && self.scored() >= self.unknown
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub id: EventKey,
    pub rule: RuleId,
    /// A digest of the rule's sentence, paths and check. The result does not hold for a rule that has changed since.
    pub rule_version: EventKey,
    pub agent: String,
    pub at: Timestamp,
    pub verdict: TrialVerdict,
    pub with: ArmResult,
    pub without: ArmResult,
    /// The chance of so few violations with the sentence if it had no effect, by Fisher's exact test.
    pub p_value: f64,
}

impl Event for Trial {
    const TYPE: &'static str = "trial";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.id
    }
}

impl Trial {
    pub fn new(id: EventKey, rule: &Rule, agent: String, at: Timestamp, with: ArmResult, without: ArmResult) -> Self {
        let p_value = fisher_exact(with, without);
        let verdict = verdict(with, without, p_value);
        Self { id, rule: rule.id.clone(), rule_version: version_of(rule), agent, at, verdict, with, without, p_value }
    }

    pub fn is_of(&self, rule: &Rule) -> bool {
        self.rule == rule.id && self.rule_version == version_of(rule)
    }

    /// The result, as every view words it.
    pub fn sentence(&self) -> String {
        format!(
            "Trial with {} on {}: {}. It broke the rule in {} of {} without the sentence, and in {} of {} with it.",
            self.agent,
            self.at.date(),
            self.verdict.as_str().replace('_', " "),
            self.without.violations,
            count(self.without.scored(), "run"),
            self.with.violations,
            self.with.scored(),
        )
    }
}

pub fn version_of(rule: &Rule) -> EventKey {
    EventKey::of(&[rule.text.trim(), &serde_json::json!([rule.paths, rule.check]).to_string()])
}

fn verdict(with: ArmResult, without: ArmResult, p_value: f64) -> TrialVerdict {
    if !with.has_enough_scored() || !without.has_enough_scored() {
        TrialVerdict::Inconclusive
    } else if p_value <= SIGNIFICANCE {
        TrialVerdict::Helped
    } else if with.violations + without.violations > 0 {
        TrialVerdict::NoClearEffect
    } else if without.scored() >= CLEAN_RUNS_FOR_NOT_NEEDED {
        TrialVerdict::NotNeeded
    } else {
        TrialVerdict::Inconclusive
    }
}

/// The chance that at most this many of all the violations would fall in the arm with the sentence.
fn fisher_exact(with: ArmResult, without: ArmResult) -> f64 {
    let violations = with.violations + without.violations;
    let all_ways = ln_choose(with.scored() + without.scored(), violations);
    let mut chance = 0.0;
    for in_with in violations.saturating_sub(without.scored())..=with.violations {
        let ways = ln_choose(with.scored(), in_with) + ln_choose(without.scored(), violations - in_with);
        chance += (ways - all_ways).exp();
    }
    f64::min(chance, 1.0)
}

/// The logarithm of the number of ways to choose `k` of `n`.
fn ln_choose(n: usize, k: usize) -> f64 {
    (0..k).map(|taken| ((n - taken) as f64 / (taken + 1) as f64).ln()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_is_fishers() {
        // In the tea-tasting experiment, the chance of three or more right of four is 17 in 70.
        let p_value = fisher_exact(ArmResult::new(4, 1, 0), ArmResult::new(4, 3, 0));
        assert!((p_value - 17.0 / 70.0).abs() < 1e-9, "{p_value}");
        assert!((fisher_exact(ArmResult::new(9, 9, 0), ArmResult::new(9, 2, 0)) - 1.0).abs() < 1e-9);
    }

    #[test]
    fn unknown_runs_never_count_as_clean() {
        use TrialVerdict::*;
        for (with, without, expected) in [
            ((9, 1, 0), (9, 7, 0), Helped),
            ((9, 2, 0), (9, 6, 0), NoClearEffect),
            ((9, 1, 0), (9, 0, 0), NoClearEffect),
            ((9, 0, 0), (9, 0, 0), NotNeeded),
            ((9, 0, 0), (9, 0, 1), Inconclusive),
            ((9, 0, 5), (9, 9, 0), Inconclusive),
            ((3, 0, 0), (3, 3, 0), Inconclusive),
        ] {
            let [with, without] = [with, without].map(|(runs, broken, unknown)| ArmResult::new(runs, broken, unknown));
            assert_eq!(verdict(with, without, fisher_exact(with, without)), expected, "{with:?} {without:?}");
        }
    }
}
