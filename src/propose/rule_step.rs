//! Turning a rule that has passed into a commit: its file, its cases, and a message with the evidence on both sides.

use anyhow::Result;

use super::draft::lowercase_first;
use super::files::rule_path;
use super::proposals::{ProposalItem, ProposalKind, Risk};
use super::rule_plan::{RulePlan, RuleRequest};
use super::{ProposalStep, Proposer};
use crate::agenda::TriagedFinding;
use crate::domain::words::shorten;
use crate::domain::{Class, Correction, Subject};
use crate::eval::{Case, case_path, run::flags};
use crate::ledger::LedgerScope;
use crate::rules::outcome::backtest::BacktestVerdict;
use crate::rules::{Checker, Rule};

const CASES_PER_RULE: usize = 3;
/// How many corrections are tried as cases.
const MAX_CASE_CANDIDATES: usize = 40;
/// How many pieces of evidence a commit message cites.
const MAX_CITED: usize = 5;

/// A step, or the reason that there is none.
pub(super) type StepOrReason = Result<ProposalStep, String>;

impl Proposer<'_> {
    /// Plans a rule and, if it passes, makes its commit.
    pub(super) fn rule_step(
        &self,
        rule: Rule,
        request: &RuleRequest<'_>,
        why: Option<&[String]>,
    ) -> Result<StepOrReason> {
        match self.plan_rule(rule, request)? {
            Ok(plan) => Ok(Ok(self.commit_rule(plan, request.item, request.evidence, why)?)),
            Err(reason) => Ok(Err(reason)),
        }
    }

    /// `why` is the paragraphs of the commit message that give the reason, if they are not to come from the finding.
    pub(super) fn commit_rule(
        &self,
        plan: RulePlan,
        item: Option<&TriagedFinding>,
        evidence: &[&Correction],
        why: Option<&[String]>,
    ) -> Result<ProposalStep> {
        let RulePlan { checker, already_stated, backtest, counts, mut files, notes, .. } = plan;
        let backtest = backtest.unwrap_or_else(|| self.backtester.run_for(&checker, evidence, counts));
        let path = rule_path(&checker.rule.id);
        files.insert(path.clone(), Some(serde_saphyr::to_string(&checker.rule)?.into_bytes()));
        for case in self.cases(&checker, item, evidence) {
            files.insert(case_path(case.id), Some(case.to_file()?));
        }

        let mut body = vec![checker.rule.text.clone()];
        if let Some(why) = why {
            body.extend_from_slice(why);
        } else if let Some(item) = item {
            body.extend(self.why(item, evidence));
        }
        if backtest.verdict != BacktestVerdict::Unchecked {
            body.push(backtest.lines().join("\n"));
        } else if notes.is_empty()
            && let Some(against) = item.and_then(|item| item.finding.against.as_ref())
        {
            body.push(format!("Against: {}.", against.summary));
        }
        body.extend(notes.clone());
        let risk = match backtest.verdict {
            BacktestVerdict::Validated => Risk::Low,
            BacktestVerdict::Noisy if checker.is_checked() => Risk::High,
            _ => Risk::Medium,
        };
        let kind = if already_stated.is_some() { ProposalKind::Check } else { ProposalKind::Rule };
        let title = format!("Add {kind} {}", checker.rule.id);
        let class = item.map_or(Class::Convention, |item| item.finding.class);
        let entry = ProposalItem {
            finding: item.map(|item| item.finding.id),
            rule: Some(checker.rule.id),
            backtest: Some(backtest),
            notes,
            ..ProposalItem::new(kind, title, class, risk, path)
        };
        Ok(ProposalStep { entry, body, files })
    }

    /// The first corrections that may be shared and that the check tells apart: it flags the draft, and not the fix.
    fn cases(&self, checker: &Checker, item: Option<&TriagedFinding>, evidence: &[&Correction]) -> Vec<Case> {
        let mut cases = Vec::new();
        if checker.rule.check.is_none() {
            return cases;
        }
        let shared = evidence.iter().filter(|edit| self.store.may_quote(edit.id));
        for edit in shared.take(MAX_CASE_CANDIDATES) {
            let case = Case::from_correction(self.backtester.repo, edit, item.map(|item| &item.finding));
            if flags(checker, &case) == (true, false) {
                cases.push(Case { rule: Some(checker.rule.id.clone()), ..case });
            }
            if cases.len() == CASES_PER_RULE {
                break;
            }
        }
        cases
    }

    /// The paragraphs of a commit message that give the reason and the evidence.
    pub(super) fn why(&self, item: &TriagedFinding, evidence: &[&Correction]) -> Vec<String> {
        let finding = &item.finding;
        let reason = if self.store.scope_for(&finding.evidence) == LedgerScope::Local {
            "Transcripts show the need".into()
        } else if self.store.rests_on_private_evidence(item) {
            "Fixes made before a commit show the need".into()
        } else if matches!(finding.class, Class::Habit | Class::MissedHelper | Class::FailingCheck | Class::Process) {
            // The titles of these classes say what the agent does, without naming it.
            format!("The agent {}", lowercase_first(&finding.title))
        } else {
            finding.title.clone()
        };
        let mut paragraphs =
            vec![format!("Why: {}; {} (finding {}).", reason.trim_end_matches('.'), finding.support, finding.id)];
        let citations: Vec<String> = match &finding.subject {
            Subject::Candidate(candidate) => {
                candidate.source_ref.iter().take(MAX_CITED).map(|url| format!("  {url}")).collect()
            }
            _ => evidence.iter().take(MAX_CITED).map(|edit| citation(edit)).collect(),
        };
        if !citations.is_empty() {
            paragraphs.push(format!("Evidence:\n{}", citations.join("\n")));
        }
        paragraphs
    }
}

fn citation(edit: &Correction) -> String {
    let commit = edit.human.commit.map(|commit| format!(" ({})", commit.short())).unwrap_or_default();
    if edit.path.is_empty() {
        return format!("  {}{commit}", edit.place());
    }
    format!("  {} {}{commit}", edit.place(), shorten(&edit.location(), 300))
}
