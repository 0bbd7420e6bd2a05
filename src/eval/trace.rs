//! Cases that are slices of transcripts. The slice shows that the detector still sees the failure; only a rule that
//! is in force, or runs that came later, can show that it was fixed.

use std::path::PathBuf;

use anyhow::Result;
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::run::Outcome;
use super::{Case, CaseStatus};
use crate::agenda::FindingStore;
use crate::agenda::inputs::transcripts::TranscriptScan;
use crate::detect::transcripts::Watch;
use crate::domain::incident::{Card, Failure, Incident};
use crate::domain::words::count;
use crate::domain::{CaseId, SourceState, Status, Timestamp};
use crate::git::Repo;
use crate::instructions::files::Instructions;
use crate::intake::transcripts::{self, Options, Step};
use crate::rules::file::block;
use crate::rules::outcome::conflicts;
use crate::rules::{Rule, RuleSet};
use crate::settings;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    pub failure: Failure,
    /// The newest incident in the slice.
    pub until: Timestamp,
}

impl Case {
    /// `incidents` are the card's, newest first.
    pub fn from_card(card: &Card, incidents: &[&Incident], owner: &str) -> Self {
        let lines: Vec<String> =
            incidents.iter().rev().flat_map(|one| &one.trace).map(|step| format!("{step}\n")).collect();
        Self {
            id: CaseId::of(&[]),
            status: CaseStatus::Candidate,
            finding: Some(card.id),
            detector: card.failure.detector().to_string(),
            rule: None,
            source: incidents.first().map(|one| format!("{}:{}", one.file, one.line)).unwrap_or_default(),
            skill: None,
            phase: None,
            input: card.title.clone(),
            path: String::new(),
            bad_lines: 0..lines.len() as u32,
            bad_output: lines.concat(),
            corrected_output: String::new(),
            corrected_lines: 0..0,
            expected_quality: "A rule guards against it, or later runs are free of it".into(),
            metric: "trace".into(),
            threshold: 1.0,
            owner: owner.into(),
            checksum: String::new(),
            trace: Some(Trace { failure: card.failure.clone(), until: card.last_seen() }),
        }
        .sealed()
    }
}

/// The state of things today.
pub struct Live<'a> {
    pub repo: &'a Repo,
    pub store: &'a FindingStore,
    pub rules: &'a RuleSet,
    pub settings: &'a settings::scan::Scan,
    /// Empty for this repository's transcripts.
    pub traces: &'a [PathBuf],
}

impl Live<'_> {
    pub fn judge(&self, case: &Case, trace: &Trace) -> (Outcome, String) {
        if !self.replays(case, trace) {
            return (Outcome::Fail, format!("{} no longer finds the failure in the fixture", trace.failure.detector()));
        }
        self.judge_today(case, trace).unwrap_or_else(|error| (Outcome::Error, format!("{error:#}")))
    }

    fn replays(&self, case: &Case, trace: &Trace) -> bool {
        let mut watch = Watch::new(&[trace.failure.detector()], self.settings.thresholds.once());
        transcripts::replay(&case.bad_output, &mut |step| watch.see(&step));
        watch.found().iter().any(|found| Some(found.card.id) == case.finding)
    }

    fn judge_today(&self, case: &Case, trace: &Trace) -> Result<(Outcome, String)> {
        let rule = self.rules.checkers().map(|checker| &checker.rule).find(|rule| rule.finding == case.finding);
        let item = self.store.items.iter().find(|item| Some(item.finding.id) == case.finding);
        // What happened before the fix says nothing against it.
        let resolved =
            item.iter().flat_map(|item| &item.notes).filter(|triage| triage.status == Some(Status::Resolved));
        let fixed = item
            .and_then(|item| item.answered_by.as_ref())
            .map(|answer| answer.at)
            .into_iter()
            .chain(resolved.map(|triage| triage.at));
        let since = Timestamp::from_seconds(fixed.fold(trace.until, Timestamp::max).seconds() + 1);
        let (detectors, thresholds) = (&[trace.failure.detector()], self.settings.thresholds.once());
        let scan =
            TranscriptScan { paths: self.traces, options: Options { since, edits: false }, detectors, thresholds };
        let mut runs = FxHashSet::default();
        let (found, coverage) =
            scan.run(self.repo, &(), |step| runs.extend(could_show(&trace.failure, step).then_some(step.context.run)))?;
        // A run that had the failure and then went on is no later run.
        let card = case.finding.and_then(|id| self.store.cards.get(&id));
        card.iter().flat_map(|card| &card.seen).for_each(|one| _ = runs.remove(&one.run));
        let scanned =
            found.iter().find(|found| Some(found.card.id) == case.finding).map_or(0, |found| found.card.occurrences);
        let again = scanned.max(self.store.failures_between(case.finding, since..));
        let gap = coverage.sources().into_iter().skip(1).find(|source| source.state == SourceState::Failed);
        let (later, needed) = (count(runs.len(), "later run"), self.settings.clean_runs);
        Ok(match (rule.filter(|rule| self.is_stated(rule)), gap) {
            _ if again > 0 => {
                (Outcome::Fail, format!("it happened again, {} since {}", count(again, "time"), since.date()))
            }
            (Some(rule), _) => {
                (Outcome::Pass, format!("the rule {} guards against it, and it has not been seen since", rule.id))
            }
            (None, Some(gap)) => {
                (Outcome::Error, format!("no rule guards against it, and later runs are unread: {}", gap.note))
            }
            (None, None) if runs.len() >= needed => (Outcome::Pass, format!("{later} went without it")),
            (None, None) => (
                Outcome::Fail,
                format!("no rule tells the agent of it, and {later} went without it; {needed} are needed"),
            ),
        })
    }

    /// A rule guards nothing unless an instruction file carries it to the agent.
    fn is_stated(&self, rule: &Rule) -> bool {
        let states = |path: &str| {
            let tree = self.repo.commit(self.store.head).ok()?.tree;
            let text = self.repo.file_text(tree, path).ok()??;
            Some(
                conflicts::as_written(&text, &rule.text).is_some()
                    || block::sentences(path, &text).ok()?.contains_key(&rule.id),
            )
        };
        rule.stated_in.0.iter().map(String::as_str).chain(Instructions::AT_ROOT).any(|path| states(path) == Some(true))
    }
}

/// Whether a step gave the failure a chance to happen. A run that never used the tool proves nothing.
fn could_show(failure: &Failure, step: &Step) -> bool {
    let label = step.call().map(|call| call.label());
    match failure {
        Failure::RepeatedToolUse { tools } => tools.iter().any(|tool| Some(&**tool) == label),
        Failure::ToolFailureDensity { tool } => Some(&**tool) == label,
        Failure::FailedThenFixed { tool, fixed, .. } => {
            label.is_some_and(|label| label == tool || fixed.contains(label))
        }
        Failure::SubagentBlock { .. } | Failure::SubagentReadDenial { .. } => step.context.subagent.is_some(),
        Failure::ClosureAnomaly { .. } | Failure::UserCorrection { .. } => true,
    }
}
