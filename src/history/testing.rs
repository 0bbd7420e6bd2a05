//! Commit graphs for unit tests, built in memory.

use super::authorship::identities::Identities;
use super::graph::commit_graph::Graph;
use super::graph::node::{Node, NodeId};
use crate::cache::Key;
use crate::domain::{Oid, Timestamp};
use crate::git::{Commit, Signature};

pub const AGENT: &str = "noreply@anthropic.com";
pub const PERSON: &str = "dev@example.com";
pub const BOT: &str = "lint[bot]@example.com";

/// An object id that is the same for the same content.
pub fn id_of(content: &str) -> Oid {
    Oid::from_bytes(&[&Key::of(&content).short().to_be_bytes()[..], &[0; 12]].concat()).unwrap()
}

/// Builds a graph from rows of an author's address, a subject, and the row numbers of the parents. The commits are one
/// minute apart.
pub fn graph_of(rows: &[(&str, &str, &[usize])]) -> (Graph, Vec<NodeId>) {
    let identities = Identities::built_in();
    let mut graph = Graph::default();
    let mut ids: Vec<NodeId> = Vec::new();
    for (row, &(email, subject, parents)) in rows.iter().enumerate() {
        let author =
            Signature { name: "Name".into(), email: email.into(), time: Timestamp::from_seconds(60 * row as i64) };
        let commit = Commit {
            id: id_of(&format!("commit {row}")),
            tree: id_of(&format!("tree {row}")),
            parents: Vec::new(),
            committer: author.clone(),
            author,
            message: subject.into(),
        };
        let parents = parents.iter().map(|&parent| ids[parent]).collect();
        ids.push(graph.push(Node::new(&commit, parents, &identities)));
    }
    (graph, ids)
}
