//! Cases that are slices of transcripts. The slice shows that the detector still sees the failure; only a rule that
//! is in force, or runs that came later, can show that it was fixed.

use std::path::PathBuf;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::case::{Case, CaseStatus, Trace};
use super::result::CaseOutcome;
use crate::agenda::FindingStore;
use crate::agenda::inputs::transcripts::TranscriptScan;
use crate::detect::transcripts::TranscriptDetectors;
use crate::domain::incident::{Failure, Incident, ScannedFinding};
use crate::domain::words::count;
use crate::domain::{CaseId, Source, SourceState, Status, Timestamp};
use crate::git::Repo;
use crate::instructions::files::Instructions;
use crate::intake::transcripts::{self, ReadOptions, TranscriptStep};
use crate::rules::file::block;
use crate::rules::outcome::conflicts;
use crate::rules::{Rule, RuleSet};
use crate::settings;

impl Case {
    /// Makes a case of a failure that was seen in transcripts. `incidents` are the scanned finding's, newest first.
    pub fn from_scanned(scanned: &ScannedFinding, incidents: &[&Incident], owner: &str) -> Self {
        let lines: Vec<String> =
            incidents.iter().rev().flat_map(|incident| &incident.trace).map(|step| format!("{step}\n")).collect();
        Self {
            id: CaseId::of(&[]),
            status: CaseStatus::Candidate,
            finding: Some(scanned.id),
            detector: scanned.failure.detector().to_string(),
            rule: None,
            source: incidents
                .first()
                .map(|incident| format!("{}:{}", incident.file, incident.line))
                .unwrap_or_default(),
            skill: None,
            phase: None,
            input: scanned.title.clone(),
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
            trace: Some(Trace { failure: scanned.failure.clone(), until: scanned.last_seen() }),
        }
        .finalised()
    }
}

/// Judges a case from a transcript against today's rules and the runs that came after it.
pub struct TraceJudge<'a> {
    pub repo: &'a Repo,
    pub store: &'a FindingStore,
    pub rules: &'a RuleSet,
    pub settings: &'a settings::scan::Scan,
    /// Where to look for later runs. If this is empty, the repository's own transcripts are read.
    pub traces: &'a [PathBuf],
}

/// What the transcripts show of the time since a failure was fixed.
struct LaterRuns {
    /// The number of runs in which the failure had a chance to happen.
    runs: usize,
    occurrences: usize,
    unread: Option<Source>,
}

impl TraceJudge<'_> {
    pub fn judge(&self, case: &Case, trace: &Trace) -> (CaseOutcome, String) {
        if !self.is_detected_in_slice(case, trace) {
            return (
                CaseOutcome::Fail,
                format!("{} no longer finds the failure in the fixture", trace.failure.detector()),
            );
        }
        self.judge_today(case, trace).unwrap_or_else(|error| (CaseOutcome::Error, format!("{error:#}")))
    }

    fn is_detected_in_slice(&self, case: &Case, trace: &Trace) -> bool {
        let mut watch = TranscriptDetectors::new(&[trace.failure.detector()], self.settings.thresholds.once());
        transcripts::replay(&case.bad_output, &mut |step| watch.see(&step));
        watch.found().iter().any(|found| Some(found.scanned.id) == case.finding)
    }

    fn judge_today(&self, case: &Case, trace: &Trace) -> Result<(CaseOutcome, String)> {
        let since = self.first_second_after_fix(case, trace);
        let later = self.scan_later_runs(case, trace, since)?;
        let again = later.occurrences.max(self.store.failures_between(case.finding, since..));
        if again > 0 {
            return Ok((
                CaseOutcome::Fail,
                format!("it happened again, {} since {}", count(again, "time"), since.date()),
            ));
        }
        let rule = self.rules.checkers().map(|checker| &checker.rule).find(|rule| rule.finding == case.finding);
        if let Some(rule) = rule
            && self.is_stated(rule)
        {
            let reason = format!("the rule {} guards against it, and it has not been seen since", rule.id);
            return Ok((CaseOutcome::Pass, reason));
        }
        if let Some(unread) = later.unread {
            let reason = format!("no rule guards against it, and later runs are unread: {}", unread.note);
            return Ok((CaseOutcome::Error, reason));
        }
        let runs = count(later.runs, "later run");
        let needed = self.settings.clean_runs;
        if later.runs >= needed {
            return Ok((CaseOutcome::Pass, format!("{runs} went without it")));
        }
        Ok((
            CaseOutcome::Fail,
            format!("no rule tells the agent of it, and {runs} went without it; {needed} are needed"),
        ))
    }

    /// Returns the time from which a failure counts against the case. What happened before the fix says nothing against it.
    fn first_second_after_fix(&self, case: &Case, trace: &Trace) -> Timestamp {
        let mut fixed = trace.until;
        if let Some(triaged) = self.store.items.iter().find(|triaged| Some(triaged.finding.id) == case.finding) {
            if let Some(answer) = &triaged.answered_by {
                fixed = fixed.max(answer.at);
            }
            for triage in triaged.notes.iter().filter(|triage| triage.status == Some(Status::Resolved)) {
                fixed = fixed.max(triage.at);
            }
        }
        Timestamp::from_seconds(fixed.seconds() + 1)
    }

    fn scan_later_runs(&self, case: &Case, trace: &Trace, since: Timestamp) -> Result<LaterRuns> {
        let scan = TranscriptScan {
            paths: self.traces,
            options: ReadOptions { since, edits: false },
            detectors: &[trace.failure.detector()],
            thresholds: self.settings.thresholds.once(),
        };
        let mut runs = FxHashSet::default();
        let (found, coverage) = scan.run(self.repo, &(), |step| {
            if could_show(&trace.failure, step) {
                runs.insert(step.context.run);
            }
        })?;
        // A run that had the failure and then went on is no later run.
        if let Some(scanned) = case.finding.and_then(|id| self.store.scanned_findings.get(&id)) {
            for seen in &scanned.seen {
                runs.remove(&seen.run);
            }
        }
        let found_again = found.iter().find(|found| Some(found.scanned.id) == case.finding);
        // The first source sums up the scan, and those after it name what could not be read.
        let unread = coverage.sources().into_iter().skip(1).find(|source| source.state == SourceState::Failed);
        Ok(LaterRuns {
            runs: runs.len(),
            occurrences: found_again.map_or(0, |found| found.scanned.occurrences),
            unread,
        })
    }

    /// Whether an instruction file carries a rule to the agent. A rule guards nothing otherwise.
    fn is_stated(&self, rule: &Rule) -> bool {
        for path in rule.stated_in.0.iter().map(String::as_str).chain(Instructions::AT_ROOT) {
            match self.file_states(path, rule) {
                Ok(true) => return true,
                Ok(false) => {}
                // The case must then pass on later runs alone, so an unreadable file never makes it pass.
                Err(error) => log::debug!("could not look for the rule {} in {path}: {error:#}", rule.id),
            }
        }
        false
    }

    fn file_states(&self, path: &str, rule: &Rule) -> Result<bool> {
        let tree = self.repo.commit(self.store.head)?.tree;
        let Some(text) = self.repo.file_text(tree, path)? else { return Ok(false) };
        // A damaged block states no rule.
        let is_in_block = block::sentences(path, &text).is_ok_and(|sentences| sentences.contains_key(&rule.id));
        Ok(is_in_block || conflicts::as_written(&text, &rule.text).is_some())
    }
}

/// Whether a step gave the failure a chance to happen. A run that never used the tool proves nothing.
fn could_show(failure: &Failure, step: &TranscriptStep) -> bool {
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
