//! What hooks saw of how a commit was made, which its author and message do not say.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{EventKey, Oid};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitAttribution {
    /// A hash of what a rebase keeps of the commit.
    pub fingerprint: EventKey,
    /// This is one more than the sequence number of the record that this one replaces.
    pub sequence: u64,
    /// The commit's id when its work was first corrected. It names the change through amends and rebases.
    pub first_id: Option<Oid>,
    pub hands: LineAuthorship,
}

/// Who wrote which lines of a commit that is not all its author's work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineAuthorship {
    /// The agent, where the commit passes for a person's.
    pub agent: Option<String>,
    /// A file that is not listed is the work of whoever the commit names.
    pub files: BTreeMap<String, FileAuthorship>,
}

/// Who wrote the lines of one file. A line is known by a hash of its text, since a rebase changes its number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileAuthorship {
    pub written_by_people: BTreeSet<u64>,
    pub deleted_by_people: BTreeSet<u64>,
    /// Who wrote all the other lines.
    pub rest: Hand,
}

/// Who wrote some lines. If several of these worked on one file, the lines that nobody accounts for go to the one that
/// is listed last here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hand {
    #[default]
    Person,
    Agent,
    Unknown,
}

impl CommitAttribution {
    pub fn new(fingerprint: EventKey) -> Self {
        Self { fingerprint, sequence: 0, first_id: None, hands: LineAuthorship::default() }
    }
}
