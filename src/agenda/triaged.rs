//! A finding together with people's decisions on it, and the status that follows from them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::requests::AskedCounts;
use crate::detect;
use crate::domain::incident::{Detector, ScannedFinding};
use crate::domain::{Change, Class, Evidence, EvidenceId, Finding, FixKind, Remedy, RemedyKind, Status, Timestamp};
use crate::ledger::Triage;
use crate::rules::RuleId;

#[derive(Clone, Serialize, JsonSchema)]
pub struct TriagedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    pub status: Status,
    /// Whether `revise` may act on it without a person.
    pub unattended: bool,
    /// It appeared, or regressed, since the last capture.
    pub new: bool,
    /// False once the finding has lapsed: its mistake was neither made nor fixed in the latest quarter of the agent's
    /// changes, nor in the 90 days before HEAD.
    pub current: bool,
    pub fixes: FixCounts,
    pub asked: AskedCounts,
    /// Its rank across all classes, by the fixes that it would spare and the strength of its evidence. 1 is first.
    pub priority: usize,
    /// Whether it may be listed under "Do next".
    #[serde(skip)]
    pub is_recommended: bool,
    /// What would stop it.
    pub remedy: Option<Remedy>,
    pub first_seen: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
    /// For a finding from transcripts, its detector and how often it was seen.
    #[serde(flatten)]
    pub scanned: Option<Scanned>,
    /// The merged rule that answers it.
    pub answered_by: Option<Answer>,
    /// Every decision and note, oldest first.
    pub notes: Vec<Triage>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Scanned {
    pub detector: Detector,
    pub occurrences: usize,
}

/// In how many changes a finding's mistake was fixed in each way. A change counts once, in the first of these.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct FixCounts {
    pub by_hand: usize,
    pub requested: usize,
    pub rework: usize,
}

impl FixCounts {
    fn of(evidence: &[&Evidence]) -> Self {
        let mut kinds: BTreeMap<Change, FixKind> = BTreeMap::new();
        for edit in evidence.iter().filter_map(|evidence| evidence.correction()) {
            // A person's edit to a file that the agent left out corrects no line, and is a fix by hand all the same.
            let kind = edit.fix_kind().unwrap_or(FixKind::ByHand);
            let known = kinds.entry(edit.change).or_insert(kind);
            *known = kind.min(*known);
        }
        let count = |wanted: FixKind| kinds.values().filter(|&&kind| kind == wanted).count();
        Self { by_hand: count(FixKind::ByHand), requested: count(FixKind::Requested), rework: count(FixKind::Rework) }
    }
}

/// The rule that answers a finding, and when it was merged.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub rule: RuleId,
    pub at: Timestamp,
}

/// What has happened to one finding so far.
pub(super) struct FindingRecord<'a> {
    pub triages: Vec<Triage>,
    pub answer: Option<Answer>,
    /// The versions of the finding that are in the ledger.
    pub versions: Vec<Finding>,
    pub scanned: Option<&'a ScannedFinding>,
    /// When an objective finding last arose. Such a finding has no evidence to date it by.
    pub arose_at: Option<Timestamp>,
    /// The finding has lapsed if all its evidence is older than this. `None` if the agent still makes the mistake.
    pub lapses_before: Option<Timestamp>,
}

impl TriagedFinding {
    pub fn needs_attention(&self) -> bool {
        matches!(self.status, Status::Open | Status::Regressed)
    }

    pub(super) fn has_remedy(&self) -> bool {
        self.remedy.as_ref().is_some_and(|remedy| remedy.kind != RemedyKind::None)
    }

    pub(super) fn new(
        mut finding: Finding,
        record: FindingRecord<'_>,
        evidence: &BTreeMap<EvidenceId, Evidence>,
    ) -> Self {
        let FindingRecord { mut triages, answer, versions, scanned, arose_at, lapses_before } = record;
        triages.sort_by(|a, b| (a.sequence, a.at, a.status, &a.note).cmp(&(b.sequence, b.at, b.status, &b.note)));
        let decision = triages.iter().rfind(|triage| triage.status.is_some());
        let mut status = decision.and_then(|decision| decision.status).unwrap_or(Status::Open);

        // A dismissal covers only the helpers that were listed at the time.
        if status == Status::Dismissed
            && let Some(others) = detect::without_helpers(&finding, &dismissed_helpers(&triages))
        {
            finding = others;
            status = Status::Open;
        }
        let evidence: Vec<&Evidence> = finding.evidence.iter().filter_map(|id| evidence.get(id)).collect();
        let dates: Vec<Timestamp> = evidence.iter().map(|evidence| evidence.at()).collect();
        let last_seen = dates.iter().copied().max();
        if let Some(decision) = decision
            && status == Status::Resolved
            && last_seen.max(arose_at) > Some(decision.at.max(decision.evidence_until))
        {
            status = Status::Regressed;
        }
        // Merging a rule resolves its finding, unless a person has decided otherwise since.
        if let Some(answer) = &answer
            && status != Status::Dismissed
            && decision.is_none_or(|decision| decision.at < answer.at)
        {
            status = if last_seen > Some(answer.at) { Status::Regressed } else { Status::Resolved };
        }
        let has_regressed = status == Status::Regressed;
        let new = if scanned.is_some() {
            // No capture records a finding from transcripts, so it is new until someone decides on it.
            triages.is_empty() || has_regressed
        } else {
            versions.is_empty() || (has_regressed && !is_recorded(&finding, &versions))
        };
        // A note and a task stand until someone answers them, and a finding without evidence is about HEAD.
        let can_lapse = !evidence.is_empty()
            && finding.class != Class::FollowUp
            && !evidence.iter().any(|evidence| matches!(evidence, Evidence::Note(_)));
        Self {
            current: !can_lapse || last_seen >= lapses_before,
            fixes: FixCounts::of(&evidence),
            asked: AskedCounts::of(&evidence),
            priority: 0,
            is_recommended: false,
            remedy: None,
            scanned: scanned
                .map(|scanned| Scanned { detector: scanned.failure.detector(), occurrences: scanned.occurrences }),
            answered_by: answer,
            new,
            unattended: finding.is_unattended(),
            first_seen: dates.iter().copied().min(),
            last_seen,
            finding,
            status,
            notes: triages,
        }
    }
}

/// The helpers that were listed in the dismissals since any other decision.
fn dismissed_helpers(triages: &[Triage]) -> Vec<&str> {
    let mut helpers = Vec::new();
    for triage in triages.iter().rev() {
        if triage.status.is_some_and(|status| status != Status::Dismissed) {
            break;
        }
        helpers.extend(triage.helpers.iter().map(String::as_str));
    }
    helpers
}

/// Whether one of the ledger's versions of a finding has all of its evidence.
pub(super) fn is_recorded(finding: &Finding, versions: &[Finding]) -> bool {
    versions.iter().any(|version| finding.evidence.iter().all(|id| version.evidence.contains(id)))
}
