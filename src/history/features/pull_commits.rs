//! The commits of one pull request, for a person to read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{Oid, PrNumber, Timestamp};
use crate::history::graph::node::Node;
use crate::history::graph::plan::Plan;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PullCommits {
    pub number: PrNumber,
    /// The commit that put it on the main line.
    pub landed_in: PullCommit,
    /// Its own commits, oldest first, without merges. A squash stands in for them where they were not read.
    pub commits: Vec<PullCommit>,
    /// It was squashed, and this clone lacks its own commits.
    pub lacks_commits: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PullCommit {
    pub id: Oid,
    pub at: Timestamp,
    /// The agent's name, or else the author's.
    pub author: String,
    pub by_agent: bool,
    pub subject: String,
}

impl PullCommits {
    pub(in crate::history) fn all(plan: &Plan) -> BTreeMap<PrNumber, Self> {
        let mut all = BTreeMap::new();
        for pull in plan.pulls() {
            let Some(number) = pull.number else { continue };
            let nodes = pull.commits.iter().map(|&id| &plan.graph[id]);
            // A squash that was cherry-picked lands its number again.
            all.entry(number).or_insert_with(|| Self {
                number,
                landed_in: PullCommit::of(&plan.graph[pull.landing]),
                commits: nodes.filter(|node| !node.is_merge()).map(PullCommit::of).collect(),
                lacks_commits: pull.lacks_head,
            });
        }
        all
    }
}

impl PullCommit {
    fn of(node: &Node) -> Self {
        let by_agent = node.has_agent_work();
        let author = if by_agent { node.as_agent().name } else { node.author.clone() };
        Self { id: node.id, at: node.time, author, by_agent, subject: node.subject.clone() }
    }
}
