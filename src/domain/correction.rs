//! An edit to an agent's work, and what it was judged to be.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::request::Request;
use super::{Change, EvidenceId, Oid, PrNumber, Timestamp, spelled_enum};

spelled_enum! {
    pub enum Verdict {
        /// A person fixed what the agent got wrong.
        Correction = "correction",
        /// The code moved on, and the agent's lines with it.
        Evolution = "evolution",
        /// Formatting, a move, a rename, a deleted file or a bulk commit.
        Mechanical = "mechanical",
        /// A person accepted a review bot's suggestion.
        Suggestion = "suggestion",
        /// An agent edited agent lines.
        SelfFix = "self_fix",
        /// There is no telling whether a person made the edit.
        Unknown = "unknown",
    }
}

spelled_enum! {
    pub enum EditType {
        /// A wrong value, name or condition was put right.
        FactualCorrection = "factual_correction",
        /// The same behaviour, written another way.
        StyleAdjustment = "style_adjustment",
        /// The agent did more or less than was wanted.
        ScopeChange = "scope_change",
        /// A vulnerability or a leaked secret was removed.
        SecurityFix = "security_fix",
        /// Code was reorganised.
        StructuralChange = "structural_change",
        /// Needless comments, debug output or filler were deleted.
        SlopRemoval = "slop_removal",
        /// The signals are too weak to say.
        Unclassified = "unclassified",
    }
}

spelled_enum! {
    /// Who was behind an edit that shows that an agent's lines were not right.
    pub enum FixKind {
        /// A person made the edit.
        ByHand = "by_hand",
        /// The agent made it, and a person is known to have asked.
        Requested = "requested",
        /// The agent made it before its change landed, and nothing shows who asked.
        Rework = "rework",
    }
}

/// One side of an edit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Party {
    pub name: String,
    /// Absent for work that was never committed.
    pub commit: Option<Oid>,
    pub subject: String,
    /// Why this side counts as an agent, a person or automation.
    pub reason: String,
}

/// One hunk that changed an agent's work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Correction {
    pub id: EvidenceId,
    /// The pull request that holds the edit.
    pub pr: Option<PrNumber>,
    /// The commit that brought the edit to the main line, where that is another commit.
    pub landed_in: Option<Oid>,
    /// The agent's change that was edited.
    pub change: Change,
    pub path: String,
    /// Where `after` starts in the edited file, from 1.
    pub line: u32,
    /// Where `before` starts, and the two versions of the file, which gc may since have removed.
    #[serde(default)]
    pub old_line: u32,
    pub old_blob: Option<Oid>,
    pub new_blob: Option<Oid>,
    pub agent: Party,
    /// Who made the edit. In rework and in a requested fix that is an agent; the field's name is part of the JSON.
    pub human: Party,
    pub before: String,
    pub after: String,
    pub diff: String,
    pub verdict: Verdict,
    pub reason: String,
    /// The agent redid its own work before the change landed. Such an edit never has the verdict `correction`.
    #[serde(default)]
    pub rework: bool,
    /// For a requested fix, the prompt or the review comment that asked for it.
    #[serde(default)]
    pub request: Option<Request>,
    pub edit_type: EditType,
    pub skill: Option<String>,
    pub phase: Option<String>,
    /// The author date of the agent's work.
    pub written_at: Option<Timestamp>,
    /// The author date of the edit.
    pub at: Timestamp,
}

impl Correction {
    /// The `reason` of an agent's side that only a transcript shows. Stored corrections are recognised by it.
    pub const SEEN_IN_TRANSCRIPT: &'static str = "its transcript has the edit";

    /// The reasons of requested fixes. Stored corrections are recognised by them, so they must never be reworded.
    pub const ASKED_IN_REVIEW: &'static str = "a reviewer asked for it";
    pub const ASKED_IN_PROMPT: &'static str = "a prompt asked for it";
    pub const SUGGESTION_APPLIED: &'static str = "a reviewer's suggestion was applied";

    /// `None` for an edit that is no fix, such as formatting or the code moving on.
    pub fn fix_kind(&self) -> Option<FixKind> {
        if self.verdict != Verdict::Correction {
            self.rework.then_some(FixKind::Rework)
        } else if [Self::ASKED_IN_REVIEW, Self::ASKED_IN_PROMPT, Self::SUGGESTION_APPLIED]
            .contains(&self.reason.as_str())
        {
            Some(FixKind::Requested)
        } else {
            Some(FixKind::ByHand)
        }
    }

    /// Says where the edit is. Evidence that stands for a whole commit has no line, and may have no file.
    pub fn location(&self) -> String {
        if self.line > 0 {
            format!("{}:{}", self.path, self.line)
        } else if self.path.is_empty() {
            "the whole commit".into()
        } else {
            self.path.clone()
        }
    }

    /// Whether the edit was made in a pull request, or to its work.
    pub fn concerns(&self, pr: PrNumber) -> bool {
        self.pr == Some(pr) || self.change == Change::Pr(pr)
    }

    /// False for evidence that stands for a whole commit.
    pub fn quotes_code(&self) -> bool {
        !self.before.is_empty() || !self.after.is_empty()
    }

    pub fn newest_first(&self, other: &Self) -> std::cmp::Ordering {
        (other.at, &self.path, self.line).cmp(&(self.at, &other.path, other.line))
    }

    /// The lines that were corrected. An insertion counts as one.
    pub fn line_count(&self) -> usize {
        self.before.lines().count().max(1)
    }

    /// Whether two are one fix, before and after its commit was rewritten.
    pub fn is_version_of(&self, other: &Self) -> bool {
        let end = |one: &Self| one.old_line.saturating_add(one.line_count() as u32);
        let has_same_subjects =
            (&self.agent.subject, &self.human.subject) == (&other.agent.subject, &other.human.subject);
        let has_same_origin =
            self.agent.commit.is_some() && (self.agent.commit == other.agent.commit || has_same_subjects);
        (self.old_blob, &self.path) == (other.old_blob, &other.path)
            && (self.at == other.at || has_same_origin)
            && (self.new_blob != other.new_blob || self.old_line == other.old_line)
            && (self.old_line < end(other) && other.old_line < end(self))
    }

    /// Where a reader would look for the edit: its pull request, or else its commit.
    pub fn place(&self) -> Change {
        self.pr.map(Change::Pr).or(self.human.commit.map(Change::Commit)).unwrap_or(self.change)
    }
}
