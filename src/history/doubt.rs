//! Marks can be switched off. An unmarked commit that reads like an agent's, from someone who commits an agent's
//! work under their own name around that time, is nobody's correction.

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::authorship::Writer;
use super::graph::{Graph, Node};
use crate::domain::{DAY, Timestamp};

const WINDOW: i64 = 90 * DAY;
const MIN_MARKED: usize = 3;

/// When one address made commits of the two kinds.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Author {
    /// Commits with an agent's work, in order.
    marked: Vec<Timestamp>,
    /// Commits that read like an agent's, and still count as the person's.
    trusted: Vec<Timestamp>,
}

pub type Authors = FxHashMap<String, Author>;

impl Author {
    fn is_doubted_at(&self, time: Timestamp) -> bool {
        let before = |offset| self.marked.partition_point(|marked| marked.seconds_after(time) < offset);
        before(WINDOW) - before(-WINDOW) >= MIN_MARKED
    }

    /// Takes back the mark of a commit that is about to be added again.
    pub fn forget(&mut self, commit: &Node) {
        if let Some(at) = self.marked.binary_search(&commit.time).ok().filter(|_| commit.has_agent_work()) {
            self.marked.remove(at);
        }
    }

    /// Whether marks that were added later put a commit in doubt that had been trusted.
    pub fn was_misjudged(&self) -> bool {
        self.trusted.iter().any(|&time| self.is_doubted_at(time))
    }
}

/// Adds the graph's commits to what is known of their authors, and takes the doubtful ones away from people.
pub fn apply(graph: &mut Graph, authors: &mut Authors) {
    for node in graph.ids().map(|id| &graph[id]).filter(|node| node.has_agent_work()) {
        authors.entry(node.email.clone()).or_default().marked.push(node.time);
    }
    authors.values_mut().for_each(|author| author.marked.sort());
    for id in graph.ids() {
        let node = &mut graph[id];
        if !node.is_open_to_doubt() {
            continue;
        }
        let author = authors.entry(node.email.clone()).or_default();
        if author.is_doubted_at(node.time) {
            node.who.writer = Writer::Unknown;
            node.who.reason = "its message reads like an agent's, and its author commits agents' work".into();
        } else {
            author.trusted.push(node.time);
        }
    }
}
