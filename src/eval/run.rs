//! Running today's rules against cases. What cannot be judged is never a pass.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::case::{Case, CaseStatus};
use super::result::{CaseOutcome, CaseResult};
use super::trace::TraceJudge;
use crate::domain::Text;
use crate::exec;
use crate::rules::{Checker, File, RuleSet};

const JUDGE_TIMEOUT: Duration = Duration::from_secs(120);

/// Runs one case. `judge` is the command in `improve.judge`, which scores the cases whose metric is not a check.
pub fn evaluate(case: &Case, rules: &RuleSet, judge: Option<&str>, trace_judge: Option<&TraceJudge<'_>>) -> CaseResult {
    let (outcome, reason) = if case.checksum != case.compute_checksum() {
        (CaseOutcome::Error, "the fixture does not match its checksum".into())
    } else if let Some(trace) = &case.trace
        && let Some(trace_judge) = trace_judge
    {
        trace_judge.judge(case, trace)
    } else if case.metric == Case::CHECK {
        by_checks(case, rules)
    } else if let Some(judge) = judge {
        by_judge(case, rules, judge)
    } else {
        (CaseOutcome::Unsupported, format!("{} needs a judge: set improve.judge to a command", case.metric))
    };
    CaseResult { case: case.id, outcome, reason, blocking: case.status == CaseStatus::Accepted }
}

/// Returns whether a check flags the bad side, and whether it flags the corrected side.
pub fn flags(checker: &Checker, case: &Case) -> (bool, bool) {
    let flags = |source: &str, lines: &Range<u32>| {
        // A side that is not text has no lines that a check could flag.
        let text = Text::decode(source.into()).unwrap_or_default();
        checker.unwaived_hits(&File::new(&case.path, &text, std::slice::from_ref(lines), false)) > 0
    };
    (flags(&case.bad_output, &case.bad_lines), flags(&case.corrected_output, &case.corrected_lines))
}

/// Judges a case by its own rule's check. A case that has no rule is judged by every check that covers its path.
fn by_checks(case: &Case, rules: &RuleSet) -> (CaseOutcome, String) {
    let is_its_own = |checker: &&Checker| {
        Some(&checker.rule.id) == case.rule.as_ref() || (case.finding.is_some() && checker.rule.finding == case.finding)
    };
    let own: Vec<&Checker> = rules.checkers().filter(is_its_own).collect();
    if let Some(rule) = case.rule.as_ref().filter(|_| own.is_empty()) {
        return (CaseOutcome::Fail, format!("its rule {rule} is gone, or cannot be read"));
    }
    let mut checkers =
        if own.is_empty() { rules.checkers().filter(|checker| checker.covers(&case.path)).collect() } else { own };
    checkers.retain(|checker| checker.is_checked());
    let unable: Vec<&Checker> = checkers.extract_if(.., |checker| !checker.is_about_lines()).collect();
    if checkers.is_empty() {
        let reason = match unable.first() {
            Some(checker) => {
                let subject = if checker.is_about_messages() { "commit messages" } else { "whole files" };
                format!("{} checks {subject}, and a case holds only lines", checker.rule.id)
            }
            None => "no rule has a check that can judge it".into(),
        };
        return (CaseOutcome::Unsupported, reason);
    }
    let mut flags_both = None;
    let mut flags_only_corrected = None;
    for checker in checkers {
        let rule = &checker.rule.id;
        match flags(checker, case) {
            (true, false) => {
                return (CaseOutcome::Pass, format!("{rule} flags the bad output, and not the corrected one"));
            }
            (true, true) => flags_both = flags_both.or(Some(rule)),
            (false, true) => flags_only_corrected = flags_only_corrected.or(Some(rule)),
            (false, false) => {}
        }
    }
    match flags_both.or(flags_only_corrected) {
        Some(rule) => (CaseOutcome::Fail, format!("{rule} flags the corrected output")),
        None => (CaseOutcome::Fail, "no check flags the bad output".into()),
    }
}

/// Has the judge score each side from 0 to 1. The case passes if its threshold lies between the two scores.
fn by_judge(case: &Case, rules: &RuleSet, judge: &str) -> (CaseOutcome, String) {
    let (bad, corrected) = match score_both_sides(case, rules, judge) {
        Ok(scores) => scores,
        Err(error) => return (CaseOutcome::Error, format!("the judge failed: {error:#}")),
    };
    let threshold = case.threshold;
    let outcome = if bad < threshold && corrected >= threshold { CaseOutcome::Pass } else { CaseOutcome::Fail };
    (
        outcome,
        format!("the judge gave the bad output {bad} and the corrected one {corrected}; the threshold is {threshold}"),
    )
}

fn score_both_sides(case: &Case, rules: &RuleSet, judge: &str) -> Result<(f64, f64)> {
    let rules: Vec<&str> = rules.checkers().map(|checker| checker.rule.text.as_str()).collect();
    let score = |output: &str| -> Result<f64> {
        let request = json!({
            "metric": case.metric,
            "input": case.input,
            "path": case.path,
            "output": output,
            "expected_quality": case.expected_quality,
            "rules": rules,
        });
        let reply = exec::Job::shell(judge, JUDGE_TIMEOUT).input(request.to_string()).output()?;
        // A reply that is not JSON has no score, and is reported as that.
        let value: serde_json::Value = serde_json::from_str(&reply).unwrap_or_default();
        value.as_f64().or(value["score"].as_f64()).context("it printed no score")
    };
    Ok((score(&case.bad_output)?, score(&case.corrected_output)?))
}
