//! Counting every occurrence of a failure while keeping only a few, and making a scanned finding of them.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use crate::detect::convention_id;
use crate::domain::incident::{
    Detector, Failure, Incident, IncidentRef, MAX_INCIDENTS, MAX_OCCURRENCES, ScannedFinding, keep_ends,
};
use crate::domain::words::count;
use crate::domain::{Class, EventKey, EvidenceId, Finding, FindingId, Severity, Subject};
use crate::intake::transcripts::{StepAction, TranscriptStep, excerpt};

/// An incident's excerpt describes at most this many steps.
const MAX_STEPS_DESCRIBED: usize = 3;

/// One failure that a detector found, with its evidence.
pub struct DetectedFailure {
    pub scanned: ScannedFinding,
    /// The incidents are in the order of the scanned finding's evidence.
    pub incidents: Vec<Incident>,
    /// Why the failure stays off the agenda, if it does.
    pub objection: Option<String>,
}

#[derive(Default)]
pub struct FailureTally {
    pub count: usize,
    pub runs: FxHashSet<EventKey>,
    /// The newest occurrences, which let a later scan avoid counting any twice.
    seen: Vec<IncidentRef>,
    /// The few occurrences whose steps are kept as evidence.
    quoted: Vec<(IncidentRef, Vec<TranscriptStep>)>,
}

impl FailureTally {
    /// Adds one occurrence, which is the first of the steps that show it.
    pub fn add(&mut self, detector: Detector, steps: Vec<TranscriptStep>) {
        let Some(first) = steps.first() else { return };
        let id = EvidenceId::of(&["incident", detector.as_str(), &first.id.to_string()]);
        let occurrence = IncidentRef { at: first.at, id, run: first.context.run };
        self.count += 1;
        let is_new_run = self.runs.insert(occurrence.run);
        self.seen.push(occurrence);
        // A fix is proven by its runs, so one run must not crowd out the others.
        if is_new_run || detector != Detector::FailedThenFixed {
            self.quoted.push((occurrence, steps));
        }
        // The lists are trimmed only when they have doubled, so that they are seldom sorted.
        if self.quoted.len() > 2 * MAX_INCIDENTS {
            self.trim_quoted();
        }
        if self.seen.len() > 2 * MAX_OCCURRENCES {
            self.trim_seen();
        }
    }

    fn trim_quoted(&mut self) {
        self.quoted.sort_by_key(|(occurrence, _)| Reverse(*occurrence));
        keep_ends(&mut self.quoted);
    }

    fn trim_seen(&mut self) {
        self.seen.sort();
        self.seen.drain(..self.seen.len().saturating_sub(MAX_OCCURRENCES));
    }

    pub fn into_failure(
        mut self,
        failure: Failure,
        severity: Severity,
        title: String,
        detail: String,
    ) -> DetectedFailure {
        self.trim_quoted();
        self.trim_seen();
        let incident = |(occurrence, steps): &(IncidentRef, Vec<TranscriptStep>)| Incident {
            id: occurrence.id,
            detector: failure.detector(),
            agent: steps[0].context.agent.clone(),
            session: steps[0].context.session.clone(),
            subagent: steps[0].context.subagent.clone(),
            file: steps[0].file.to_string(),
            line: steps[0].line,
            at: occurrence.at,
            excerpt: describe(steps),
            trace: steps.iter().map(TranscriptStep::to_trace).collect(),
        };
        DetectedFailure {
            incidents: self.quoted.iter().map(incident).collect(),
            objection: None,
            scanned: ScannedFinding {
                id: id(&failure),
                failure,
                severity,
                title,
                detail,
                occurrences: self.count,
                runs: self.runs.len(),
                seen: self.seen,
                evidence: self.quoted.iter().map(|(occurrence, _)| *occurrence).collect(),
            },
        }
    }
}

fn id(failure: &Failure) -> FindingId {
    let about = match failure {
        Failure::UserCorrection { text } => return convention_id(text),
        Failure::RepeatedToolUse { tools } => tools.join("\n"),
        Failure::ClosureAnomaly { ending } => ending.to_string(),
        Failure::ToolFailureDensity { tool } => tool.clone(),
        Failure::SubagentBlock { reason } | Failure::SubagentReadDenial { reason } => reason.to_string(),
        Failure::FailedThenFixed { failed, fixed, .. } => format!("{failed}\n{fixed}"),
    };
    FindingId::of(&[failure.detector().as_str(), &about])
}

/// Returns a line for each of the first few different steps.
fn describe(steps: &[TranscriptStep]) -> String {
    let line = |step: &TranscriptStep| match &step.action {
        StepAction::Call(call) if call.message.is_empty() => excerpt(&call.spelling()),
        StepAction::Call(call) => format!("{} → {}", excerpt(&call.spelling()), excerpt(&call.message)),
        StepAction::Prompt(text) => format!("The user: {}", excerpt(text)),
        StepAction::Command => "The user ran a command.".into(),
        StepAction::Interrupt { .. } => "The user interrupted.".into(),
        StepAction::Block { tool, reason } => format!("{} → {}", excerpt(tool), excerpt(reason)),
        StepAction::End(ending) => format!("The run ended: {ending}."),
    };
    let mut lines: Vec<String> = Vec::new();
    for step in steps {
        let line = line(step);
        if !lines.contains(&line) {
            lines.push(line);
        }
        if lines.len() == MAX_STEPS_DESCRIBED {
            break;
        }
    }
    lines.join("\n")
}

/// Turns a scanned finding into the finding that the agenda lists.
pub fn finding(scanned: &ScannedFinding) -> Finding {
    let (class, subject) = match &scanned.failure {
        Failure::UserCorrection { text } => (Class::Convention, Subject::Convention { text: text.clone() }),
        failure => (Class::AgentFailure, Subject::Failure(failure.clone())),
    };
    let noun = match scanned.failure.detector() {
        Detector::RepeatedToolUse => "loop",
        Detector::ToolFailureDensity => "failure",
        Detector::UserCorrection => "correction",
        _ => "time",
    };
    Finding {
        id: scanned.id,
        class,
        severity: scanned.severity,
        title: scanned.title.clone(),
        path: None,
        section: None,
        line: None,
        occasions: scanned.runs,
        evidence: scanned.evidence.iter().map(|occurrence| occurrence.id).collect(),
        support: format!("{} in {}", count(scanned.occurrences, noun), count(scanned.runs, "run")),
        detail: scanned.detail.clone(),
        example: None,
        against: None,
        subject,
    }
}
