//! What transcripts show. An incident is one place where something went wrong, and a [`ScannedFinding`] sums up all
//! the incidents of one failure, from which a finding is made.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EventKey, EvidenceId, FindingId, Oid, Severity, Timestamp, spelled_enum};

/// A scanned finding quotes at most this many incidents.
pub const MAX_INCIDENTS: usize = 12;
/// A scanned finding remembers this many occurrences, so that another scan does not count them again. Older ones are only counted.
pub const MAX_OCCURRENCES: usize = 1_000;

spelled_enum! {
    pub enum Detector {
        /// The same calls, over and over.
        RepeatedToolUse = "repeated-tool-use",
        /// Runs that were cut short.
        ClosureAnomaly = "closure-anomaly",
        /// A tool or command that often fails.
        ToolFailureDensity = "tool-failure-density",
        /// Subagents that were not allowed to start.
        SubagentBlock = "subagent-block",
        /// Subagents that were not allowed to read.
        SubagentReadDenial = "subagent-read-denial",
        /// A command that fails, and the variant that then works.
        FailedThenFixed = "failed-then-fixed",
        /// The user stopped the agent, and said what to do instead.
        UserCorrection = "user-correction",
    }
}

spelled_enum! {
    /// What cut a run short.
    pub enum Ending {
        Timeout = "timeout",
        Budget = "budget",
        TurnLimit = "turn-limit",
        Block = "block",
        Abort = "abort",
    }
}

/// What a scanned finding is about. It quotes no transcript beyond the names of tools and commands, or the rule that a user gave.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "detector", rename_all = "kebab-case")]
pub enum Failure {
    RepeatedToolUse { tools: Vec<String> },
    ClosureAnomaly { ending: Ending },
    ToolFailureDensity { tool: String },
    SubagentBlock { reason: EventKey },
    SubagentReadDenial { reason: EventKey },
    FailedThenFixed { tool: String, failed: String, fixed: String },
    UserCorrection { text: String },
}

impl Failure {
    pub fn detector(&self) -> Detector {
        match self {
            Self::RepeatedToolUse { .. } => Detector::RepeatedToolUse,
            Self::ClosureAnomaly { .. } => Detector::ClosureAnomaly,
            Self::ToolFailureDensity { .. } => Detector::ToolFailureDensity,
            Self::SubagentBlock { .. } => Detector::SubagentBlock,
            Self::SubagentReadDenial { .. } => Detector::SubagentReadDenial,
            Self::FailedThenFixed { .. } => Detector::FailedThenFixed,
            Self::UserCorrection { .. } => Detector::UserCorrection,
        }
    }
}

/// One place in a transcript where something went wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Incident {
    pub id: EvidenceId,
    pub detector: Detector,
    pub agent: String,
    pub session: String,
    pub subagent: Option<String>,
    /// A path, or `REF:PATH` for a transcript kept in git.
    pub file: String,
    /// From 1. In a database, the place of the row within its session.
    pub line: u64,
    pub at: Timestamp,
    pub excerpt: String,
    /// The few steps that show it, shortened and redacted, in the documented JSON Lines form.
    pub trace: Vec<serde_json::Value>,
}

/// The lines of an unmarked commit that a transcript shows an agent writing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub commit: Oid,
    pub agent: String,
    pub skill: Option<String>,
    /// The lines are counted from 1, in the commit's version of each file.
    pub files: BTreeMap<String, Vec<Range<u32>>>,
}

/// An incident without its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IncidentRef {
    pub at: Timestamp,
    pub id: EvidenceId,
    pub run: EventKey,
}

/// One way in which the agent fails, with every time that it was seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScannedFinding {
    pub id: FindingId,
    pub failure: Failure,
    pub severity: Severity,
    pub title: String,
    pub detail: String,
    pub occurrences: usize,
    pub runs: usize,
    /// The newest occurrences, oldest first.
    pub seen: Vec<IncidentRef>,
    /// The newest incidents, newest first, and then the first of all.
    pub evidence: Vec<IncidentRef>,
}

impl ScannedFinding {
    pub fn first_seen(&self) -> Timestamp {
        self.evidence.last().map(|occurrence| occurrence.at).unwrap_or_default()
    }

    pub fn last_seen(&self) -> Timestamp {
        self.evidence.first().map(|occurrence| occurrence.at).unwrap_or_default()
    }

    /// Joins two scans that may overlap, counting nothing twice. The one that saw more recent events has the wording.
    pub fn merged(self, other: Self) -> Self {
        let rank = |scanned: &Self| (scanned.last_seen(), scanned.occurrences);
        let (older, newer) = if rank(&self) <= rank(&other) { (self, other) } else { (other, self) };
        let mut seen: Vec<IncidentRef> = older.seen.iter().chain(&newer.seen).copied().collect();
        seen.sort();
        seen.dedup_by_key(|occurrence| occurrence.id);
        let (older_occurrences, older_runs) = older.counts_including(&seen);
        let (newer_occurrences, newer_runs) = newer.counts_including(&seen);
        seen.drain(..seen.len().saturating_sub(MAX_OCCURRENCES));
        let mut evidence = [older.evidence, newer.evidence].concat();
        evidence.sort_by_key(|&occurrence| Reverse(occurrence));
        evidence.dedup_by_key(|occurrence| occurrence.id);
        keep_ends(&mut evidence);
        Self {
            severity: older.severity.min(newer.severity),
            occurrences: older_occurrences.max(newer_occurrences),
            runs: older_runs.max(newer_runs),
            seen,
            evidence,
            ..newer
        }
    }

    /// Returns the numbers of occurrences and of runs, after adding those of `all` that this scanned finding has certainly not
    /// counted.
    fn counts_including(&self, all: &[IncidentRef]) -> (usize, usize) {
        // If the scanned finding has forgotten some occurrences, it may have counted any that is older than those it remembers.
        let has_forgotten = self.occurrences > self.seen.len();
        let oldest_remembered = if has_forgotten { self.seen.first() } else { None };
        let known_ids: BTreeSet<EvidenceId> = self.seen.iter().map(|occurrence| occurrence.id).collect();
        let mut known_runs: BTreeSet<EventKey> = self.seen.iter().map(|occurrence| occurrence.run).collect();
        let mut occurrences = self.occurrences;
        let mut runs = self.runs;
        for occurrence in all {
            if oldest_remembered.is_some_and(|oldest| occurrence <= oldest) || known_ids.contains(&occurrence.id) {
                continue;
            }
            occurrences += 1;
            if known_runs.insert(occurrence.run) {
                runs += 1;
            }
        }
        (occurrences, runs)
    }
}

/// Of incidents sorted newest first, keeps the newest few and the very first.
pub fn keep_ends<T>(incidents: &mut Vec<T>) {
    if incidents.len() > MAX_INCIDENTS {
        incidents.drain(MAX_INCIDENTS - 1..incidents.len() - 1);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn scanned(times: std::ops::Range<i64>) -> ScannedFinding {
        let occurrence = |at: i64| IncidentRef {
            at: Timestamp::from_seconds(at),
            id: EvidenceId::of(&[&at.to_string()]),
            run: EventKey::of(&[]),
        };
        let all: Vec<IncidentRef> = times.map(occurrence).collect();
        let mut evidence = all.iter().rev().copied().collect();
        keep_ends(&mut evidence);
        ScannedFinding {
            id: FindingId::of(&[]),
            failure: Failure::ClosureAnomaly { ending: Ending::Abort },
            severity: Severity::Low,
            title: String::new(),
            detail: String::new(),
            occurrences: all.len(),
            runs: 1,
            seen: all[all.len().saturating_sub(MAX_OCCURRENCES)..].to_vec(),
            evidence,
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(24))]

        #[test]
        fn a_window_that_slides_counts_as_one_scan_of_it_all(end in 1..1500i64, back in 0..1500i64, more in 1..900i64) {
            let (first, second) = (scanned(0..end), scanned((end - back).max(0)..end + more));
            let merged = first.clone().merged(second.clone());
            prop_assert_eq!(&merged, &scanned(0..end + more));
            prop_assert_eq!(&merged, &second.clone().merged(first));
            prop_assert_eq!(&merged, &merged.clone().merged(second));
        }
    }
}
