//! Doubting that an unmarked commit is a person's.
//!
//! An agent's mark can be switched off. So if an unmarked commit reads like an agent's, and its author commits an
//! agent's work under their own name around that time, its writer is unknown, and it is nobody's correction.

use rustc_hash::FxHashMap;

use super::commit_graph::Graph;
use crate::domain::{DAY, Timestamp};
use crate::history::authorship::identities::Writer;

/// An author is doubted who has [`MIN_MARKED_COMMITS`] within this time before and after a commit.
const WINDOW: i64 = 90 * DAY;
const MIN_MARKED_COMMITS: usize = 3;

pub fn mark_as_unknown(graph: &mut Graph) {
    let mut marked_by_email: FxHashMap<String, Vec<Timestamp>> = FxHashMap::default();
    for id in graph.ids() {
        let node = &graph[id];
        if node.has_agent_work() {
            marked_by_email.entry(node.email.clone()).or_default().push(node.time);
        }
    }
    for times in marked_by_email.values_mut() {
        times.sort();
    }
    for id in graph.ids() {
        let node = &mut graph[id];
        if node.reads_like_a_report
            && node.who.writer == Writer::Human
            && let Some(marked) = marked_by_email.get(&node.email)
            && count_around(marked, node.time) >= MIN_MARKED_COMMITS
        {
            node.who.writer = Writer::Unknown;
            node.who.reason = "its message reads like an agent's, and its author commits agents' work".into();
        }
    }
}

/// How many of the sorted times are within [`WINDOW`] of `time`.
fn count_around(sorted: &[Timestamp], time: Timestamp) -> usize {
    let start = sorted.partition_point(|other| other.seconds_after(time) < -WINDOW);
    let end = sorted.partition_point(|other| other.seconds_after(time) < WINDOW);
    end - start
}
