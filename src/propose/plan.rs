//! Choosing the remedy for a finding. `propose` stages the plan, and the agenda shows its summary.

use anyhow::Result;

use super::linters::Property;
use super::proposals::{ProposalState, TrackedProposal};
use super::proposer::{SimilarEdits, similar_edits};
use super::rule_plan::{Backing, RulePlan, RuleRequest};
use super::setting::{LinterPart, NoSetting, SettingPlan};
use super::{Proposer, RuleWording, draft, written};
use crate::agenda::TriagedFinding;
use crate::domain::words::count;
use crate::domain::{Correction, Remedy, RemedyKind, Status, Subject};
use crate::history::KnownCheck;
use crate::rules::outcome::backtest::FindingCounts;
use crate::rules::outcome::state::RuleState;
use crate::settings::Guardrails;

pub(super) enum Plan {
    Rule(Box<RulePlan>),
    Setting(SettingPlan),
    /// A page that describes a fix, for a person to make.
    Written,
    /// Nothing can be staged, and this is what a person can do.
    Manual(String),
    /// Nothing should be staged, and this is why.
    Refused(String),
}

impl From<NoSetting> for Plan {
    fn from(no_setting: NoSetting) -> Self {
        match no_setting {
            NoSetting::Answered(reason) => Self::Refused(reason),
            NoSetting::Manual(advice) => Self::Manual(advice),
        }
    }
}

impl Plan {
    pub fn remedy(&self, item: &TriagedFinding) -> Remedy {
        match self {
            Self::Rule(rule) => rule.remedy(),
            Self::Setting(setting) => setting.remedy.clone(),
            Self::Written => Remedy::new(RemedyKind::Manual, &written::summary(&item.finding)),
            Self::Manual(advice) => Remedy::new(RemedyKind::Manual, advice),
            Self::Refused(reason) => Remedy::none(reason),
        }
    }

    /// The files that the plan would write, apart from those in `.improve/`.
    pub fn paths(&self) -> Vec<String> {
        match self {
            Self::Rule(rule) => rule.files.keys().cloned().collect(),
            Self::Setting(setting) => vec![setting.path.clone()],
            Self::Written | Self::Manual(_) | Self::Refused(_) => Vec::new(),
        }
    }
}

impl Proposer<'_> {
    /// `is_named` says that a person gave the finding's id.
    pub(super) fn plan(&self, item: &TriagedFinding, wording: &RuleWording, is_named: bool) -> Result<Plan> {
        let evidence = self.store.corrections_of(&item.finding);
        if let Some(checker) = self.rules.checkers().find(|checker| checker.rule.finding == Some(item.finding.id))
            && item.status != Status::Dismissed
        {
            let answered = format!("the rule {} already answers it", checker.rule.id);
            let state = self.store.standing(&checker.rule.id).map(|standing| standing.state);
            let has_stopped = matches!(state, Some(RuleState::Stale | RuleState::Followed));
            if item.status == Status::Regressed && checker.is_checked() && !has_stopped {
                return Ok(Plan::Manual(format!("run `git improve check --strict` in CI, since {answered}")));
            }
            return Ok(Plan::Refused(answered));
        }
        if let Some(reason) = self.objection(item, &evidence, is_named) {
            return Ok(Plan::Refused(reason));
        }

        // A person who words a rule wants that rule, whatever the repository's tools could do.
        let mut linter = LinterPart::default();
        if !wording.is_given() {
            if let Some(plan) = self.plan_without_a_rule(&item.finding.subject, &evidence) {
                return Ok(plan);
            }
            if let Subject::Habit { constructs, .. } = &item.finding.subject {
                match self.linter_part(constructs, &evidence)? {
                    Ok(part) => linter = part,
                    Err(no_setting) => return Ok(no_setting.into()),
                }
            }
        }

        let finding = self.head_files.without_gone_helpers(&item.finding)?;
        let Some(mut rule) = draft::for_finding(&finding, &evidence, wording, self.head_files.paths()) else {
            return Ok(Plan::Written);
        };
        if wording.text.is_none()
            && let Some(gone) = self.head_files.gone_from_sentence(&finding.subject)?
        {
            return Ok(Plan::Refused(format!("its rule would name {gone}, which is gone; word it with --text")));
        }
        if wording.paths.is_empty()
            && let Some(globs) = self.head_files.prune_scope(&mut rule)
        {
            let reason = format!("its rule would cover only {globs}, where no file is left; give --paths");
            return Ok(Plan::Refused(reason));
        }
        let counts = if wording.changes_the_check() { None } else { FindingCounts::of(&finding) };
        let backing = if is_named { Backing::Named } else { Backing::Cycle };
        match self.plan_rule(rule, &RuleRequest { item: Some(item), evidence: &evidence, counts, backing })? {
            Ok(mut plan) => {
                // A rule to which a person gave paths is meant to cover less than the linter would.
                if wording.paths.is_empty() {
                    plan.notes.extend(linter.notes);
                    plan.files.extend(linter.files);
                    plan.linter_summary = linter.summary;
                }
                Ok(Plan::Rule(Box::new(plan)))
            }
            Err(reason) => Ok(Plan::Refused(reason)),
        }
    }

    /// The plan for a finding that a formatter's setting or a hook answers better than a sentence.
    fn plan_without_a_rule(&self, subject: &Subject, evidence: &[&Correction]) -> Option<Plan> {
        match subject {
            Subject::Habit { constructs, .. } if !evidence.is_empty() => {
                let property = Property::against(constructs.first()?)?;
                Some(self.plan_property(property, evidence).map_or_else(Plan::from, Plan::Setting))
            }
            Subject::FailingCheck(failing) => {
                let command = failing.command.as_ref()?;
                let plan = self.plan_hook(KnownCheck::with_id(&failing.check)?, command, &command.instruction()?);
                Some(plan.map_or_else(Plan::Manual, Plan::Setting))
            }
            _ => None,
        }
    }

    /// The first guardrail that stops a finding, of those that need no backtest.
    fn objection(&self, item: &TriagedFinding, evidence: &[&Correction], is_named: bool) -> Option<String> {
        let id = Some(item.finding.id);
        if item.status == Status::Dismissed {
            return Some("a person dismissed it".into());
        }
        // A person may ask again for a finding that was proposed before, unless that proposal has landed.
        let proposed =
            self.earlier.iter().flat_map(TrackedProposal::entries).filter(|(_, entry, _)| entry.finding == id);
        if let Some((earlier, _, is_accepted)) = proposed.max_by_key(|(.., is_accepted)| *is_accepted)
            && (!is_named || (is_accepted && earlier.state != ProposalState::Open))
        {
            return Some(format!("it was already proposed ({}, {})", earlier.proposal.branch, earlier.state));
        }
        if self.steps.iter().any(|step| step.entry.finding == id) {
            return Some("it is named twice".into());
        }
        if let Some(reason) = self.lack_of_room() {
            return Some(reason);
        }
        let Guardrails { min_edits, min_changes, .. } = self.guardrails;
        let SimilarEdits { edits, changes } = similar_edits(evidence);
        if !is_named && (edits < min_edits || changes < min_changes) {
            return Some(format!(
                "it has only {} in {}, and without an id a finding needs {} in {}",
                count(edits, "similar edit"),
                count(changes, "change"),
                count(min_edits, "edit"),
                count(min_changes, "change")
            ));
        }
        None
    }
}
