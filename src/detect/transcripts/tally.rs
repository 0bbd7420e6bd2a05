//! Counting every occurrence of a failure while keeping only a few, and making a card of them.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use crate::detect::convention_id;
use crate::domain::incident::{
    Card, Detector, Failure, Incident, MAX_INCIDENTS, MAX_OCCURRENCES, Occurrence, keep_ends,
};
use crate::domain::words::count;
use crate::domain::{Class, EventKey, EvidenceId, Finding, FindingId, Severity, Subject};
use crate::intake::transcripts::{Step, StepAction, excerpt};

/// An incident's excerpt describes at most this many steps.
const MAX_STEPS_DESCRIBED: usize = 3;

/// One failure that a detector found, with its evidence.
pub struct Found {
    pub card: Card,
    /// The incidents are in the order of the card's evidence.
    pub incidents: Vec<Incident>,
    /// Why the failure stays off the agenda, if it does.
    pub objection: Option<String>,
}

#[derive(Default)]
pub struct FailureTally {
    pub count: usize,
    pub runs: FxHashSet<EventKey>,
    /// The newest occurrences, which let a later scan avoid counting any twice.
    seen: Vec<Occurrence>,
    /// The few occurrences whose steps are kept as evidence.
    quoted: Vec<(Occurrence, Vec<Step>)>,
}

impl FailureTally {
    /// Adds one occurrence, which is the first of the steps that show it.
    pub fn add(&mut self, detector: Detector, steps: Vec<Step>) {
        let Some(first) = steps.first() else { return };
        let id = EvidenceId::of(&["incident", detector.as_str(), &first.id.to_string()]);
        let occurrence = Occurrence { at: first.at, id, run: first.context.run };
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

    pub fn into_card(mut self, failure: Failure, severity: Severity, title: String, detail: String) -> Found {
        self.trim_quoted();
        self.trim_seen();
        let incident = |(occurrence, steps): &(Occurrence, Vec<Step>)| Incident {
            id: occurrence.id,
            detector: failure.detector(),
            agent: steps[0].context.agent.clone(),
            session: steps[0].context.session.clone(),
            subagent: steps[0].context.subagent.clone(),
            file: steps[0].file.to_string(),
            line: steps[0].line,
            at: occurrence.at,
            excerpt: describe(steps),
            trace: steps.iter().map(Step::to_trace).collect(),
        };
        Found {
            incidents: self.quoted.iter().map(incident).collect(),
            objection: None,
            card: Card {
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
fn describe(steps: &[Step]) -> String {
    let line = |step: &Step| match &step.action {
        StepAction::Call(call) if call.message.is_empty() => excerpt(&call.spelling()),
        StepAction::Call(call) => format!("{} → {}", excerpt(&call.spelling()), excerpt(&call.message)),
        StepAction::Prompt(text) => format!("The user: {}", excerpt(text)),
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

/// Turns a card into the finding that the agenda lists.
pub fn finding(card: &Card) -> Finding {
    let (class, subject) = match &card.failure {
        Failure::UserCorrection { text } => (Class::Convention, Subject::Convention { text: text.clone() }),
        failure => (Class::AgentFailure, Subject::Failure(failure.clone())),
    };
    let noun = match card.failure.detector() {
        Detector::RepeatedToolUse => "loop",
        Detector::ToolFailureDensity => "failure",
        Detector::UserCorrection => "correction",
        _ => "time",
    };
    Finding {
        id: card.id,
        class,
        severity: card.severity,
        title: card.title.clone(),
        path: None,
        section: None,
        line: None,
        occasions: card.runs,
        evidence: card.evidence.iter().map(|occurrence| occurrence.id).collect(),
        support: format!("{} in {}", count(card.occurrences, noun), count(card.runs, "run")),
        detail: card.detail.clone(),
        example: None,
        against: None,
        subject,
    }
}
