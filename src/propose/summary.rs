//! Each rule with how it has fared, for `rules list`, `rules show` and `rules test`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::agenda::FindingStore;
use crate::domain::{Class, Correction};
use crate::git::Commit;
use crate::rules::outcome::backtest::{Backtest, Backtester};
use crate::rules::outcome::effect::Effect;
use crate::rules::{Arrival, Checker, Rule, Timeline};

#[derive(Serialize, JsonSchema)]
pub struct RuleSummary<'a> {
    #[serde(flatten)]
    pub rule: &'a Rule,
    pub file: &'a str,
    pub checked: bool,
    pub effect: Option<Effect>,
    pub backtest: Option<Backtest>,
    /// The titles of its `rule-health` findings.
    pub health: Vec<String>,
    pub audit: Option<String>,
}

pub struct Summariser<'a> {
    pub store: &'a FindingStore,
    pub head: &'a Commit,
    pub backtester: Backtester<'a>,
    /// The commit to measure each rule's effect from, in the place of the rule's own start.
    pub since: Option<Arrival>,
    pub with_backtest: bool,
}

impl Summariser<'_> {
    /// Takes each rule with the path of its file.
    pub fn summarise<'r>(&self, rules: &[&'r (String, Checker)]) -> Result<Vec<RuleSummary<'r>>> {
        let Backtester { repo, history, .. } = self.backtester;
        let timeline = Timeline::read(repo, self.head, self.head.committer.time)?;
        let mut summaries = Vec::new();
        for (file, checker) in rules.iter().copied() {
            let start = self.since.or_else(|| timeline.start(repo, file, &checker.rule));
            let effect = match start {
                Some(start) if checker.is_checked() => Some(Effect::measure(repo, history, checker, start.at)),
                _ => None,
            };
            summaries.push(RuleSummary {
                rule: &checker.rule,
                file,
                checked: checker.is_checked(),
                effect,
                backtest: self.with_backtest.then(|| self.backtest(checker)),
                health: self.health(file),
                audit: None,
            });
        }
        Ok(summaries)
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
