//! What a snapshot says about itself, in its commit message.

use serde::{Deserialize, Serialize};

use crate::domain::Oid;
use crate::git::{Commit, Repo};

/// Who changed the files since the previous snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    Agent {
        name: String,
        skill: Option<String>,
        phase: Option<String>,
    },
    Person,
    /// An agent's turn began and never reported its end, or git changed files too.
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Label {
    pub turn: Turn,
    /// The commit that the snapshot was taken on.
    pub head: Oid,
    /// An agent's turn starts at this snapshot.
    pub opens_turn: bool,
    /// HEAD had moved since the previous snapshot, so this one is a change to HEAD and not to that one.
    #[serde(default, rename = "is_apart")]
    pub head_had_moved: bool,
    /// The newest stash at the time.
    #[serde(default)]
    pub stash: Option<Oid>,
}

impl Label {
    pub fn of(snapshot: &Commit) -> Option<Self> {
        serde_json::from_str(&snapshot.message).ok()
    }
}

/// The commit that a snapshot was taken on, unless it has been rewritten and pruned since.
pub(super) fn head_of(repo: &Repo, snapshot: &Commit) -> Option<Commit> {
    repo.commit(Label::of(snapshot)?.head).ok()
}
