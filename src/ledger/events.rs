//! The types of event, and what each is keyed by.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::Event;
use crate::domain::attribution::CommitAttribution;
use crate::domain::incident::{Incident, ScannedFinding, Written};
use crate::domain::prompt::Prompt;
use crate::domain::pull_request::PullRequest;
use crate::domain::request::PromptedCommit;
use crate::domain::{Correction, Episode, EventKey, Finding, FindingId, Note, Oid, PrNumber, Status, Timestamp};

impl Event for Correction {
    const TYPE: &'static str = "correction";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}

impl Event for Note {
    const TYPE: &'static str = "note";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}

impl Event for Episode {
    const TYPE: &'static str = "episode";
    const ONCE: bool = true;

    /// The last piece of evidence, so that an episode which grows is recorded again.
    fn key(&self) -> EventKey {
        self.removals.last().map_or_else(|| EventKey::of(&[]), |removal| removal.evidence.into())
    }
}

impl Event for Finding {
    const TYPE: &'static str = "finding";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}

impl Event for Incident {
    const TYPE: &'static str = "incident";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}

impl Event for Prompt {
    const TYPE: &'static str = "prompt";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}

impl Event for PromptedCommit {
    const TYPE: &'static str = "prompted";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        Self::key_of(self.commit)
    }
}

impl Event for ScannedFinding {
    const TYPE: &'static str = "card";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}

impl Event for PullRequest {
    const TYPE: &'static str = "pull_request";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&["pull_request", &self.project, &self.number.0.to_string()])
    }
}

impl Event for Written {
    const TYPE: &'static str = "written";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        Self::key_of(self.commit)
    }
}

impl Written {
    pub fn key_of(commit: Oid) -> EventKey {
        EventKey::of(&["written", &commit.to_string()])
    }
}

/// A decision on a finding, a note on it, or both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Triage {
    pub finding: FindingId,
    /// One more than that of any triage of this finding that the writer had seen. Clocks only break ties.
    pub sequence: u64,
    pub status: Option<Status>,
    pub note: Option<String>,
    /// The helpers that the finding listed, which are all that a dismissal covers.
    #[serde(default)]
    pub helpers: Vec<String>,
    /// The date of the newest evidence that the writer had seen.
    pub evidence_until: Timestamp,
    pub author: String,
    pub at: Timestamp,
}

impl Event for Triage {
    const TYPE: &'static str = "triage";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.finding.into()
    }
}

/// A squashed agent pull request whose own commits were nowhere to be found.
#[derive(Serialize, Deserialize)]
pub struct Pending {
    pub pr: PrNumber,
}

impl Event for Pending {
    const TYPE: &'static str = "pending";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.pr.into()
    }
}

/// An agent pull request whose own commits were read, so that its corrections are all here.
#[derive(Serialize, Deserialize)]
pub struct PullRead {
    pub pr: PrNumber,
}

impl Event for PullRead {
    const TYPE: &'static str = "pull";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.pr.into()
    }
}

/// A commit with no mark that an agent was seen making.
#[derive(Serialize, Deserialize)]
pub struct Attribution {
    /// A hash of what a rebase keeps of the commit.
    pub fingerprint: EventKey,
    pub commit: Oid,
    pub agent: String,
}

impl Event for Attribution {
    const TYPE: &'static str = "attribution";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.fingerprint
    }
}

impl Event for CommitAttribution {
    const TYPE: &'static str = "handiwork";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.fingerprint
    }
}
