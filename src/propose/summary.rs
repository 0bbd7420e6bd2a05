//! Each rule with how it has fared, for `rules list`, `rules show` and `rules test`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agenda::FindingStore;
use crate::cache::{Cache, Json, Key};
use crate::domain::{Class, Correction, EvidenceId, Finding, Timestamp};
use crate::git::{Commit, Repo};
use crate::history::{self, History, Inputs, Probe, Progress};
use crate::rules::file::sentence::Link;
use crate::rules::outcome::backtest::{Backtest, Backtester};
use crate::rules::outcome::effect::Effect;
use crate::rules::outcome::past_hit::HitInContext;
use crate::rules::outcome::state::{RuleStanding, RuleState};
use crate::rules::outcome::survey::{DatedCheck, Survey, Surveyor};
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

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    #[serde(flatten)]
    pub survey: Survey,
    /// How many lines, files or messages were hits, in agents' work and in people's.
    pub hits: usize,
    pub sample: Vec<HitInContext>,
}

/// How much a summary says.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub enum SummaryDepth {
    /// The state and the effect.
    Brief,
    /// The backtest too.
    Full,
    /// The backtest, the rates, and a sample of this many hits.
    Test(usize),
}

/// The parts of a summary that take reading history, and so are cached.
#[derive(Default, Serialize, Deserialize)]
struct Measurements {
    effect: Option<Effect>,
    backtest: Option<Backtest>,
    test: Option<TestResult>,
}

/// A rule's check, and the time from which the rule applied, if any commit has it.
type StartedCheck<'c> = (&'c Checker, Option<Timestamp>);

pub struct Summariser<'a> {
    pub repo: &'a Repo,
    pub store: &'a FindingStore,
    pub head: &'a Commit,
    pub inputs: &'a Inputs,
    pub progress: &'a dyn Progress,
    pub min_catch_percent: usize,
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
        // A rule that is being tested may differ from the committed one, of which the analysis knows.
        let is_test = matches!(self.depth, SummaryDepth::Test(_));
        let starts = if is_test {
            Timeline::read(self.repo, self.head, self.head.committer.time)?.starts(self.repo, self.head, rules, gaps)
        } else {
            rules.iter().map(|(_, checker)| Some(self.store.standing(&checker.rule.id)?.start)).collect()
        };
        let mut checks: Vec<StartedCheck<'_>> = Vec::new();
        for ((_, checker), start) in rules.iter().copied().zip(starts) {
            checks.push((checker, self.since.or(start).map(|start| start.at)));
        }
        let mut summaries = Vec::new();
        for ((file, checker), measurements) in rules.iter().copied().zip(self.cached_measurements(&checks)?) {
            let standing = if is_test { None } else { self.store.standing(&checker.rule.id) };
            summaries.push(RuleSummary {
                rule: &checker.rule,
                file,
                checked: checker.is_checked(),
                link: checker.link.as_ref(),
                state: standing.map(|standing| standing.state),
                state_detail: standing.map(RuleStanding::sentence),
                effect: measurements.effect,
                trial: self.store.trial(&checker.rule).cloned(),
                backtest: measurements.backtest,
                history: measurements.test,
                health: self.health(file),
                audit: None,
            });
        }
        Ok(summaries)
    }

    fn cached_measurements(&self, checks: &[StartedCheck<'_>]) -> Result<Vec<Measurements>> {
        if !checks.iter().any(|(checker, _)| checker.is_checked()) {
            return self.measure(checks, &History::default());
        }
        let cache = Cache::new(self.repo, "rules", &self.fingerprint(checks));
        let measure = || self.measure(checks, &history::read_lines(self.repo, self.inputs, self.progress)?).map(Json);
        Ok(cache.get_or_compute(self.repo, measure)?.0)
    }

    /// Covers all that [`Self::measure`] reads. The ledger adds corrections and findings to those of history.
    fn fingerprint(&self, checks: &[StartedCheck<'_>]) -> String {
        let mut rules = Vec::new();
        for &(checker, since) in checks {
            rules.push((checker.key(), since, format!("{:?}", self.answered_finding(checker))));
        }
        let corrections: Vec<EvidenceId> = self.store.corrections().map(|edit| edit.id).collect();
        let key = Key::of(&(rules, corrections, self.depth, self.min_catch_percent));
        format!("{} {key}", self.inputs.fingerprint())
    }

    fn measure(&self, checks: &[StartedCheck<'_>], history: &History) -> Result<Vec<Measurements>> {
        let mut all: Vec<Measurements> = checks.iter().map(|_| Measurements::default()).collect();
        let mut checked = Vec::new();
        let mut dated: Vec<DatedCheck<'_>> = Vec::new();
        for (index, &(checker, since)) in checks.iter().enumerate().filter(|(_, (checker, _))| checker.is_checked()) {
            checked.push(index);
            dated.push((checker, since.unwrap_or_default()));
        }
        // A surveyor saves its memo when it is dropped, so the second one below finds the agents' lines done.
        let effects = Effect::of_each(&Surveyor::new(self.repo, history), &dated);
        for (&index, effect) in checked.iter().zip(effects) {
            all[index].effect = checks[index].1.map(|_| effect);
        }
        if let SummaryDepth::Test(shown) = self.depth {
            for (&index, survey) in checked.iter().zip(Surveyor::new(self.repo, history).run_each(&dated)) {
                all[index].test = Some(self.test_result(survey, shown)?);
            }
        }
        if self.depth != SummaryDepth::Brief {
            for (measurements, (checker, _)) in all.iter_mut().zip(checks) {
                measurements.backtest = Some(self.backtest(checker, history));
            }
        }
        Ok(all)
    }

    fn test_result(&self, survey: Survey, shown: usize) -> Result<TestResult> {
        let mut sample = Vec::new();
        for hit in survey.sample().into_iter().take(shown) {
            sample.push(hit.in_context(self.repo)?);
        }
        Ok(TestResult { hits: survey.hits.len(), sample, survey })
    }

    fn answered_finding(&self, checker: &Checker) -> Option<&Finding> {
        self.store.items.iter().map(|item| &item.finding).find(|finding| Some(finding.id) == checker.rule.finding)
    }

    /// A rule that answers a finding is judged on that finding's evidence.
    fn backtest(&self, checker: &Checker, history: &History) -> Backtest {
        let corrections: Vec<&Correction> = self.store.corrections().collect();
        let backtester = Backtester {
            repo: self.repo,
            history,
            head_tree: self.head.tree,
            corrections: &corrections,
            min_catch_percent: self.min_catch_percent,
        };
        let finding = self.answered_finding(checker);
        let evidence = finding.map(|finding| self.store.corrections_of(finding)).unwrap_or_default();
        super::retest::backtest(&backtester, checker, finding, &evidence)
    }

    fn health(&self, file: &str) -> Vec<String> {
        let findings = self.store.items.iter().map(|item| &item.finding);
        findings
            .filter(|finding| finding.class == Class::RuleHealth && finding.path.as_deref() == Some(file))
            .map(|finding| format!("{}: {}", finding.title, finding.support))
            .collect()
    }
}
