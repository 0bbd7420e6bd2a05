//! Each rule with how it has fared, for `rules list`, `rules show` and `rules test`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::agenda::FindingStore;
use crate::domain::{Class, Correction, Timestamp};
use crate::git::Commit;
use crate::rules::file::sentence::Link;
use crate::rules::outcome::backtest::{Backtest, Backtester};
use crate::rules::outcome::effect::Effect;
use crate::rules::outcome::past_hit::HitInContext;
use crate::rules::outcome::state::{RuleStanding, RuleState};
use crate::rules::outcome::survey::{Survey, Surveyor};
use crate::rules::outcome::trial::Trial;
use crate::rules::{Arrival, Checker, Rule, Timeline};

#[derive(Serialize, JsonSchema)]
pub struct RuleSummary<'a> {
    #[serde(flatten)]
    pub rule: &'a Rule,
    pub file: &'a str,
    pub checked: bool,
    /// Where its sentence stands, if people wrote that in an instruction file.
    pub link: Option<&'a Link>,
    /// Absent from `rules test`, whose rules need not be committed.
    pub state: Option<RuleState>,
    /// The state in a sentence, with what it rests on.
    pub state_detail: Option<String>,
    pub effect: Option<Effect>,
    /// Its latest trial.
    pub trial: Option<Trial>,
    pub backtest: Option<Backtest>,
    /// What its check finds in history. Only `rules test` gives this.
    pub history: Option<TestResult>,
    /// The title of its `rule-health` finding, if it has one.
    pub health: Vec<String>,
    pub audit: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct TestResult {
    #[serde(flatten)]
    pub survey: Survey,
    /// How many lines, files or messages were hits, in agents' work and in people's.
    pub hits: usize,
    pub sample: Vec<HitInContext>,
}

/// How much a summary says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SummaryDepth {
    /// The state and the effect.
    Brief,
    /// The backtest too.
    Full,
    /// The backtest, the rates, and a sample of this many hits.
    Test(usize),
}

pub struct Summariser<'a> {
    pub store: &'a FindingStore,
    pub head: &'a Commit,
    pub backtester: Backtester<'a>,
    /// The commit to measure each rule's effect from, in the place of the rule's own start.
    pub since: Option<Arrival>,
    pub depth: SummaryDepth,
}

impl Summariser<'_> {
    /// Takes each rule with the path of its file. What could not be looked up is added to `gaps`.
    pub fn summarise<'r>(
        &self,
        rules: &[&'r (String, Checker)],
        gaps: &mut Vec<String>,
    ) -> Result<Vec<RuleSummary<'r>>> {
        let Backtester { repo, history, .. } = self.backtester;
        let surveyor = Surveyor::new(repo, history);
        // A rule that is being tested may differ from the committed one, of which the analysis knows.
        let is_test = matches!(self.depth, SummaryDepth::Test(_));
        let starts = if is_test {
            Timeline::read(repo, self.head, self.head.committer.time)?.starts(repo, self.head, rules, gaps)
        } else {
            rules.iter().map(|(_, checker)| Some(self.store.standing(&checker.rule.id)?.start)).collect()
        };
        let mut summaries = Vec::new();
        for ((file, checker), start) in rules.iter().copied().zip(starts) {
            let since = self.since.or(start).map(|start| start.at);
            let standing = if is_test { None } else { self.store.standing(&checker.rule.id) };
            let test = match self.depth {
                SummaryDepth::Test(shown) if checker.is_checked() => {
                    Some(self.test(&surveyor, checker, since.unwrap_or_default(), shown)?)
                }
                _ => None,
            };
            summaries.push(RuleSummary {
                rule: &checker.rule,
                file,
                checked: checker.is_checked(),
                link: checker.link.as_ref(),
                state: standing.map(|standing| standing.state),
                state_detail: standing.map(RuleStanding::sentence),
                effect: since.filter(|_| checker.is_checked()).map(|since| Effect::of(&surveyor, checker, since)),
                trial: self.store.trial(&checker.rule).cloned(),
                backtest: (self.depth != SummaryDepth::Brief).then(|| self.backtest(checker)),
                history: test,
                health: self.health(file),
                audit: None,
            });
        }
        Ok(summaries)
    }

    fn test(&self, surveyor: &Surveyor<'_>, checker: &Checker, since: Timestamp, shown: usize) -> Result<TestResult> {
        let survey = surveyor.run(checker, since);
        let mut sample = Vec::new();
        for hit in survey.sample().into_iter().take(shown) {
            sample.push(hit.in_context(self.backtester.repo)?);
        }
        Ok(TestResult { hits: survey.hits.len(), sample, survey })
    }

    /// A rule that answers a finding is judged on that finding's evidence.
    fn backtest(&self, checker: &Checker) -> Backtest {
        let answered = self.store.items.iter().find(|item| Some(item.finding.id) == checker.rule.finding);
        let evidence: Vec<&Correction> =
            answered.map(|item| self.store.corrections_of(&item.finding)).unwrap_or_default();
        super::retest::backtest(&self.backtester, checker, answered.map(|item| &item.finding), &evidence)
    }

    fn health(&self, file: &str) -> Vec<String> {
        let findings = self.store.items.iter().map(|item| &item.finding);
        findings
            .filter(|finding| finding.class == Class::RuleHealth && finding.path.as_deref() == Some(file))
            .map(|finding| format!("{}: {}", finding.title, finding.support))
            .collect()
    }
}
