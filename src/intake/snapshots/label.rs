//! What a snapshot says about itself, in its commit message.

use std::collections::BTreeMap;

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
    /// The other linked work trees, if a turn's first hook took this snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linked: Option<LinkedStates>,
}

/// The state of each linked work tree, by its name. One that will not be followed has none.
pub(super) type LinkedStates = BTreeMap<String, Option<WorkTreeState>>;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct WorkTreeState {
    pub head: Oid,
    /// Its files, which are in the store of the snapshot that has this state.
    pub tree: Oid,
    /// The newest snapshot in its own chain.
    pub newest_snapshot: Option<Oid>,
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
