//! One entry of the agenda.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::comment::Candidate;
use super::defect::Defect;
use super::failing_check::FailingCheck;
use super::incident::Failure;
use super::paths::Area;
use super::{Change, Construct, EvidenceId, FindingId, Severity, Topic, spelled_enum, words};

spelled_enum! {
    /// In agenda order.
    pub enum Class {
        /// An instruction file names something that is gone.
        BrokenReference = "broken-reference",
        /// Instructions that load together repeat each other.
        DuplicateText = "duplicate-text",
        /// New code breaks a rule.
        RuleViolation = "rule-violation",
        /// A result from a linter.
        External = "external",
        /// A construct the agent writes and people keep removing.
        Habit = "habit",
        /// The agent keeps pushing work that fails the same check.
        FailingCheck = "failing-check",
        /// People replaced agent code with something the repository already had.
        MissedHelper = "missed-helper",
        /// People keep restoring what the agent deleted, or editing a file it forgot.
        Process = "process",
        /// Someone asked for a lasting rule.
        Convention = "convention",
        /// A failure that repeats in transcripts.
        AgentFailure = "agent-failure",
        /// A rule that does not earn its place.
        RuleHealth = "rule-health",
        /// A task or a question from a review.
        FollowUp = "follow-up",
    }
}

impl Class {
    /// Whether a yes-or-no re-check can tell that the finding is gone.
    pub fn is_objective(self) -> bool {
        matches!(self, Self::BrokenReference | Self::DuplicateText | Self::RuleViolation | Self::External)
    }
}

spelled_enum! {
    pub enum Status {
        Open = "open",
        /// Resolved, and then seen again.
        Regressed = "regressed",
        Deferred = "deferred",
        Dismissed = "dismissed",
        Resolved = "resolved",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: FindingId,
    pub class: Class,
    pub severity: Severity,
    pub title: String,
    pub path: Option<String>,
    pub section: Option<String>,
    pub line: Option<u32>,
    /// Independent changes that support the finding.
    pub occasions: usize,
    /// The clearest first.
    pub evidence: Vec<EvidenceId>,
    /// The support in a few words: "removed in 4 of 5 fixed changes that had it".
    pub support: String,
    pub detail: String,
    pub example: Option<Example>,
    pub against: Option<Against>,
    pub subject: Subject,
}

/// What a finding is about, in a form that a rule can be made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    Habit {
        constructs: Vec<Construct>,
        area: Option<Area>,
        /// How many lines with the habit the fixes removed. For a trait of new files, how many files.
        #[serde(default)]
        removed_lines: usize,
        /// How the code writes each construct that is not in the catalogue.
        #[serde(default)]
        written: Vec<String>,
        replacement: Option<String>,
        /// Putting the replacement in place of what is written is the whole fix.
        #[serde(default)]
        is_exact_swap: bool,
    },
    Helpers {
        helpers: Vec<Helper>,
    },
    Convention {
        text: String,
    },
    Rule {
        rule: String,
        #[serde(flatten)]
        defect: Option<Defect>,
    },
    Restored {
        directory: String,
    },
    Companion {
        trigger: String,
        companion: String,
        /// Present if a program writes the companion.
        #[serde(default)]
        generated: Option<GeneratedBy>,
    },
    FailingCheck(FailingCheck),
    Candidate(Candidate),
    FollowUp {
        topic: Topic,
    },
    Defect(Defect),
    Failure(Failure),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Helper {
    pub name: String,
    pub path: String,
    pub line: u32,
    pub occasions: usize,
    pub evidence: Vec<EvidenceId>,
    pub example: Example,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GeneratedBy {
    /// The command that writes the file, if it is known.
    pub command: Option<String>,
}

/// A few real lines that show the finding at a glance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    pub change: Change,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// The evidence that a finding is no mistake at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Against {
    /// Times the agent did it and the work was merged anyway.
    pub merged: Count,
    /// Times people did it themselves.
    pub people: Count,
    pub summary: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Count {
    pub count: usize,
    /// Scaled up from a sample.
    pub estimated: bool,
}

impl Count {
    /// Scales what was confirmed among `sampled` leads up to all of them, with no more precision than it has.
    pub fn scaled(confirmed: usize, sampled: usize, leads: usize) -> Self {
        if sampled == leads {
            return Self::exact(confirmed);
        }
        let estimate = confirmed * leads / sampled.max(1);
        let unit = 10usize.pow(estimate.checked_ilog10().unwrap_or(0).saturating_sub(1));
        Self { count: (estimate + unit / 2) / unit * unit, estimated: true }
    }

    pub fn exact(count: usize) -> Self {
        Self { count, estimated: false }
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.estimated { "about " } else { "" }, words::grouped(self.count))
    }
}

/// Something that recurred, but not convincingly enough to be a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NearMiss {
    pub id: FindingId,
    pub class: Class,
    pub title: String,
    pub occasions: usize,
    pub evidence: Vec<EvidenceId>,
    pub reason: String,
}
