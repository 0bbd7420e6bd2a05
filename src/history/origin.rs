//! Where an agent commit's work came from and went, whether the commit is in the graph or before a bookmark.

use serde::{Deserialize, Serialize};

use super::graph::NodeId;
use super::plan::{Plan, Pull, Reach};
use crate::domain::{Change, Oid, Party, Timestamp};

/// All that a correction needs to know of the commit that it corrects.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub agent: Party,
    pub written_at: Timestamp,
    pub skill: Option<String>,
    pub phase: Option<String>,
    pub change: Change,
    /// For a commit outside pull requests, the change that its corrections before a bookmark were filed under.
    pub filed: Option<Change>,
    /// The tree that its change started from.
    pub base: Option<Oid>,
    pub landing: NodeId,
    pub(super) landed_at: Timestamp,
    pub(super) reach: Reach,
    pub(super) is_direct: bool,
}

impl Plan {
    pub fn origin(&self, id: NodeId) -> Origin {
        self.earlier.get(&id).cloned().unwrap_or_else(|| {
            let (node, first) = (&self.graph[id], self.pull(id).and_then(|pull| pull.commits.first()));
            Origin {
                agent: node.as_agent(),
                written_at: node.time,
                skill: node.skill.clone(),
                phase: node.phase.clone(),
                change: self.change(id),
                filed: None,
                base: self.graph.parent_tree(*first.unwrap_or(&id)),
                landing: self.landing(id),
                landed_at: self.landed_at(id),
                reach: self.reach(id),
                is_direct: self.is_direct(id),
            }
        })
    }

    /// The commit that put a commit's work on the main line.
    pub fn landing(&self, id: NodeId) -> NodeId {
        self.earlier.get(&id).map_or_else(|| self.pull(id).map_or(id, |pull| pull.landing), |origin| origin.landing)
    }

    /// When that was, by author dates.
    pub fn landed_at(&self, id: NodeId) -> Timestamp {
        self.earlier.get(&id).map_or_else(|| self.graph[self.landing(id)].time, |origin| origin.landed_at)
    }

    /// Whether a commit is outside any pull request.
    pub fn is_direct(&self, id: NodeId) -> bool {
        self.earlier.get(&id).map_or_else(|| self.pull_id(id).is_none(), |origin| origin.is_direct)
    }

    pub fn change(&self, id: NodeId) -> Change {
        match (self.earlier.get(&id), self.pull(id)) {
            (Some(origin), _) => origin.change,
            (_, Some(Pull { number: Some(number), .. })) => Change::Pr(*number),
            _ => Change::Commit(self.graph[self.landing(id)].id),
        }
    }

    /// Sorts commits as a graph of all history does: the main line, then what is only in pull requests.
    pub fn rank(&self, id: NodeId) -> (Reach, NodeId) {
        (self.earlier.get(&id).map_or_else(|| self.reach(id), |origin| origin.reach), id)
    }
}
