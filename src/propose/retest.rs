//! Backtesting a rule that was merged, so that its figures are those of the agenda and of its proposal.

use super::gone::HeadFiles;
use super::{RuleWording, draft};
use crate::domain::{Correction, Finding};
use crate::rules::outcome::backtest::{Backtest, Backtester, FindingCounts};
use crate::rules::{Checker, Rule};

/// While a rule's check is still the one that is derived from its finding, it is judged on that finding's own counts.
pub(super) fn backtest(
    backtester: &Backtester<'_>,
    checker: &Checker,
    finding: Option<&Finding>,
    evidence: &[&Correction],
) -> Backtest {
    let derived_from = finding.filter(|finding| is_derived(backtester, &checker.rule, finding, evidence));
    backtester.run_for(checker, evidence, derived_from.and_then(FindingCounts::of))
}

fn is_derived(backtester: &Backtester<'_>, rule: &Rule, finding: &Finding, evidence: &[&Correction]) -> bool {
    // Without the files at HEAD the rule is counted afresh, which gives true figures too.
    let Ok(head_files) = HeadFiles::read(backtester.repo, backtester.head_tree) else { return false };
    let Some(mut derived) = draft::for_finding(finding, evidence, &RuleWording::default(), head_files.paths()) else {
        return false;
    };
    head_files.prune_scope(&mut derived);
    derived.check == rule.check && derived.paths == rule.paths
}
