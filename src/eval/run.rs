//! Running today's rules against cases. What cannot be judged is never a pass.

use std::ops::Range;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::trace::Live;
use super::{Case, CaseStatus};
use crate::domain::{CaseId, EventKey, Oid, Text, Timestamp, spelled_enum};
use crate::exec;
use crate::ledger::Event;
use crate::rules::{Checker, File, RuleSet};

const JUDGE_TIMEOUT: Duration = Duration::from_secs(120);

spelled_enum! {
    pub enum Outcome {
        Pass = "pass",
        Fail = "fail",
        Error = "error",
        Unsupported = "unsupported",
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct CaseResult {
    pub case: CaseId,
    pub outcome: Outcome,
    pub reason: String,
    /// Only a case that a person accepted or merged can fail a run.
    pub blocking: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub head: Oid,
    pub at: Timestamp,
    pub results: Vec<CaseResult>,
}

impl Event for Run {
    const TYPE: &'static str = "eval";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&["eval", &self.head.to_string()])
    }
}

impl Run {
    pub fn is_blocked(&self) -> bool {
        self.results.iter().any(|result| result.blocking && matches!(result.outcome, Outcome::Fail | Outcome::Error))
    }
}

pub fn evaluate(case: &Case, rules: &RuleSet, judge: Option<&str>, live: Option<&Live<'_>>) -> CaseResult {
    let (outcome, reason) = match judge {
        _ if case.checksum != case.true_checksum() => {
            (Outcome::Error, "the fixture does not match its checksum".into())
        }
        _ if let Some((trace, live)) = case.trace.as_ref().zip(live) => live.judge(case, trace),
        _ if case.metric == Case::CHECK => by_checks(case, rules),
        Some(judge) => by_judge(case, rules, judge),
        None => (Outcome::Unsupported, format!("{} needs a judge: set improve.judge to a command", case.metric)),
    };
    CaseResult { case: case.id, outcome, reason, blocking: case.status == CaseStatus::Accepted }
}

/// Whether a check flags the bad side, and the corrected side.
pub fn flags(checker: &Checker, case: &Case) -> (bool, bool) {
    let flags = |source: &str, lines: &Range<u32>| {
        let text = Text::decode(source.into()).unwrap_or_default();
        checker.unwaived_hits(&File::new(&case.path, &text, std::slice::from_ref(lines), false)) > 0
    };
    (flags(&case.bad_output, &case.bad_lines), flags(&case.corrected_output, &case.corrected_lines))
}

fn by_checks(case: &Case, rules: &RuleSet) -> (Outcome, String) {
    let is_its_own = |checker: &&Checker| {
        Some(&checker.rule.id) == case.rule.as_ref() || (case.finding.is_some() && checker.rule.finding == case.finding)
    };
    let own: Vec<&Checker> = rules.checkers().filter(is_its_own).collect();
    if let Some(rule) = case.rule.as_ref().filter(|_| own.is_empty()) {
        return (Outcome::Fail, format!("its rule {rule} is gone, or cannot be read"));
    }
    let mut checkers =
        if own.is_empty() { rules.checkers().filter(|checker| checker.covers(&case.path)).collect() } else { own };
    checkers.retain(|checker| checker.is_checked() && !checker.is_about_paths() && !checker.is_about_new_files());
    let flagged: Vec<(&Checker, (bool, bool))> =
        checkers.iter().map(|&checker| (checker, flags(checker, case))).collect();
    let with = |wanted| flagged.iter().find(|(_, flags)| *flags == wanted).map(|(checker, _)| &checker.rule.id);
    match (with((true, false)), with((true, true)).or(with((false, true)))) {
        _ if flagged.is_empty() => (Outcome::Unsupported, "no rule has a check that can judge it".into()),
        (Some(rule), _) => (Outcome::Pass, format!("{rule} tells the two apart")),
        (None, Some(rule)) => (Outcome::Fail, format!("{rule} flags the corrected output")),
        (None, None) => (Outcome::Fail, "no check flags the bad output".into()),
    }
}

/// The judge scores each side from 0 to 1, and must put the threshold between them.
fn by_judge(case: &Case, rules: &RuleSet, judge: &str) -> (Outcome, String) {
    let score = |output: &str| -> anyhow::Result<f64> {
        let rules: Vec<&str> = rules.checkers().map(|checker| checker.rule.text.as_str()).collect();
        let request = json!({ "metric": case.metric, "input": case.input, "path": case.path, "output": output, "expected_quality": case.expected_quality, "rules": rules });
        let reply = exec::Job::shell(judge, JUDGE_TIMEOUT).input(request.to_string()).output()?;
        let value: serde_json::Value = serde_json::from_str(&reply).unwrap_or_default();
        value.as_f64().or(value["score"].as_f64()).ok_or_else(|| anyhow::anyhow!("it printed no score"))
    };
    match score(&case.bad_output).and_then(|bad| Ok((bad, score(&case.corrected_output)?))) {
        Ok((bad, corrected)) => {
            let outcome =
                if bad < case.threshold && corrected >= case.threshold { Outcome::Pass } else { Outcome::Fail };
            (
                outcome,
                format!(
                    "the judge gave the bad output {bad} and the corrected one {corrected}, against {}",
                    case.threshold
                ),
            )
        }
        Err(error) => (Outcome::Error, format!("the judge failed: {error:#}")),
    }
}
