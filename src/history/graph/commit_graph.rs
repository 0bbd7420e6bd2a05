//! The commit graph, stored in topological order.

use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::commits::{CommitReader, UnlinkedCommit};
use super::horizon::Horizon;
use super::node::{Node, NodeId};
use crate::domain::Oid;

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    by_id: FxHashMap<Oid, NodeId>,
    /// The commits that a child names as a parent, and that this clone lacks.
    pub missing: FxHashSet<Oid>,
}

/// A commit on the stack of the depth-first walk.
struct Visit {
    commit: Box<UnlinkedCommit>,
    /// How many of its parents the walk follows: all of them, or none if the commit is on the horizon.
    followed_parents: usize,
    next_parent: usize,
}

impl Graph {
    /// Adds a commit after all of its ancestors. It is an error if the commit itself cannot be read. An ancestor that
    /// cannot be read goes into [`Self::missing`], and makes its child a boundary.
    pub fn add(&mut self, reader: &CommitReader<'_>, tip: Oid, horizon: &Horizon) -> Result<NodeId> {
        if let Some(known) = self.find(tip) {
            return Ok(known);
        }
        let mut commits_read = 0;
        let mut start_visit = |commit: Box<UnlinkedCommit>| {
            commits_read += 1;
            let stops = horizon.stops_at(commit.node.id, commit.committed, commits_read);
            Visit { followed_parents: if stops { 0 } else { commit.parents.len() }, next_parent: 0, commit }
        };
        let mut stack = vec![start_visit(reader.take(tip)?)];
        let mut last_added = NodeId::default();
        while let Some(mut visit) = stack.pop() {
            if visit.next_parent == visit.followed_parents {
                last_added = self.link(visit);
                continue;
            }
            let parent = visit.commit.parents[visit.next_parent];
            visit.next_parent += 1;
            stack.push(visit);
            if self.by_id.contains_key(&parent) {
                continue;
            }
            match reader.take(parent) {
                Ok(commit) => stack.push(start_visit(commit)),
                Err(error) => {
                    log::debug!("history ends early at {}: {error:#}", parent.short());
                    self.missing.insert(parent);
                }
            }
        }
        Ok(last_added)
    }

    /// Adds a commit whose parents have all been visited.
    fn link(&mut self, visit: Visit) -> NodeId {
        let UnlinkedCommit { mut node, parents, .. } = *visit.commit;
        node.parents = parents[..visit.followed_parents].iter().filter_map(|&parent| self.find(parent)).collect();
        node.is_boundary = node.parents.len() < parents.len();
        self.push(node)
    }

    /// Adds a node whose parents are in the graph already.
    pub fn push(&mut self, node: Node) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        debug_assert!(node.parents.iter().all(|&parent| parent < id), "parents come before their children");
        self.by_id.insert(node.id, id);
        self.nodes.push(node);
        id
    }

    pub fn find(&self, id: Oid) -> Option<NodeId> {
        self.by_id.get(&id).copied()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    /// The tree of a commit's first parent.
    pub fn parent_tree(&self, id: NodeId) -> Option<Oid> {
        self[id].parents.first().map(|&parent| self[parent].tree)
    }

    pub fn any_agent_work(&self, commits: &[NodeId]) -> bool {
        commits.iter().any(|&commit| self[commit].has_agent_work())
    }

    /// Whether a commit changes something of its own: it is neither a merge nor empty.
    pub fn is_work(&self, id: NodeId) -> bool {
        !self[id].is_merge() && self.parent_tree(id) != Some(self[id].tree)
    }

    /// The commits in `base..tip`, oldest first. `None` if there are more than `most`.
    pub fn range(&self, base: NodeId, tip: NodeId, most: usize) -> Option<Vec<NodeId>> {
        // The queue holds each commit with whether it was reached from the base. It yields children before parents, and
        // of two entries for one commit it yields the one from the base first.
        let mut queue = BinaryHeap::from([(base, true), (tip, false)]);
        let mut queued_from_tip = 1;
        let mut found = Vec::new();
        let mut previous = None;
        while queued_from_tip > 0 {
            let (id, is_from_base) = queue.pop()?;
            if !is_from_base {
                queued_from_tip -= 1;
            }
            if previous == Some(id) {
                continue;
            }
            previous = Some(id);
            queue.extend(self[id].parents.iter().map(|&parent| (parent, is_from_base)));
            if !is_from_base {
                queued_from_tip += self[id].parents.len();
                found.push(id);
            }
            if found.len() > most {
                return None;
            }
        }
        found.reverse();
        Some(found)
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl IndexMut<NodeId> for Graph {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0 as usize]
    }
}
