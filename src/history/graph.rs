//! The commit graph, with each commit reduced to what mining needs.

use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::authorship::{Authorship, Identities, Writer};
use super::line_notes::LineAuthors;
use super::message;
use crate::domain::{DAY, Oid, Party, PrNumber, Timestamp};
use crate::git::{Commit, Repo};

/// A commit's place in the graph. Parents always come before their children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

pub struct Node {
    pub id: Oid,
    pub tree: Oid,
    pub parents: Vec<NodeId>,
    /// The commit has parents that this clone lacks, so nothing is known of what it changed.
    pub is_boundary: bool,
    /// False for a state of the work tree.
    pub is_committed: bool,
    pub who: Authorship,
    pub lines: Option<Box<LineAuthors>>,
    /// The person or bot in the author field, after the mailmap.
    pub author: String,
    pub email: String,
    /// The author date, which a rebase keeps.
    pub time: Timestamp,
    pub subject: String,
    pub pr: Option<PrNumber>,
    pub skill: Option<String>,
    pub phase: Option<String>,
    pub model: Option<String>,
    reads_like_a_report: bool,
}

impl Node {
    pub fn new(commit: &Commit, parents: Vec<NodeId>, identities: &Identities) -> Self {
        let author = identities.canonical(&commit.author);
        let is_boundary = parents.len() < commit.parents.len();
        let who = identities.classify(commit);
        let trailer = |key| message::trailer(&commit.message, key);
        Self {
            id: commit.id,
            tree: commit.tree,
            parents,
            is_boundary,
            is_committed: true,
            lines: None,
            time: author.time,
            author: author.name,
            email: author.email.to_lowercase(),
            subject: commit.subject().to_owned(),
            pr: message::pr_number(&commit.message),
            skill: trailer("Improve-Skill:"),
            phase: trailer("Improve-Phase:"),
            model: (who.writer == Writer::Agent).then(|| message::model(&commit.message)).flatten(),
            reads_like_a_report: who.writer == Writer::Human && message::reads_like_a_report(&commit.message),
            who,
        }
    }

    pub fn is_merge(&self) -> bool {
        self.parents.len() > 1
    }

    /// Whether an agent wrote any of what this commit adds.
    pub fn has_agent_work(&self) -> bool {
        !self.is_boundary && !self.is_merge() && (self.who.writer == Writer::Agent || self.noted_agent().is_some())
    }

    fn noted_agent(&self) -> Option<&str> {
        self.lines.as_ref()?.agent.as_deref()
    }

    /// Who wrote one line that this commit adds.
    pub fn writer_of(&self, path: &str, line: u32) -> Writer {
        match self.lines.as_ref().and_then(|lines| lines.by_agent(path, line)) {
            Some(true) => Writer::Agent,
            Some(false) => Writer::Human,
            None if self.noted_agent().is_some() => Writer::Unknown,
            None => self.who.writer,
        }
    }

    /// This commit as the side that wrote the lines.
    pub fn as_agent(&self) -> Party {
        match self.noted_agent() {
            Some(agent) => self.party(agent, "line-level attribution names the agent"),
            None => self.party(&self.who.name, &self.who.reason),
        }
    }

    /// This commit as the side that edited them.
    pub fn as_editor(&self, writer: Writer) -> Party {
        match writer {
            Writer::Agent => self.as_agent(),
            _ if writer == self.who.writer => self.party(&self.who.name, &self.who.reason),
            Writer::Human => self.party(&self.author, "line-level attribution names a person"),
            _ => self.party(&self.author, "line-level attribution does not cover these lines"),
        }
    }

    fn party(&self, name: &str, reason: &str) -> Party {
        Party {
            name: name.into(),
            commit: self.is_committed.then_some(self.id),
            subject: self.subject.clone(),
            reason: reason.into(),
        }
    }
}

/// Where a walk stops. The parents of a commit on the horizon are not read.
#[derive(Default)]
pub struct Horizon {
    cut: FxHashSet<Oid>,
    since: Timestamp,
    /// How many commits one walk may read.
    budget: Option<usize>,
}

impl Horizon {
    pub fn at(commits: impl IntoIterator<Item = Oid>) -> Self {
        Self { cut: commits.into_iter().collect(), ..Self::default() }
    }

    /// At most `budget` commits, from the `seconds` before `time`.
    pub fn recent(repo: &Repo, time: Timestamp, seconds: i64, budget: usize) -> Result<Self> {
        Ok(Self {
            since: Timestamp::from_seconds(time.seconds() - seconds),
            budget: Some(budget),
            ..Self::at(repo.shallow_commits()?)
        })
    }
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    by_id: FxHashMap<Oid, NodeId>,
    /// Commits that a child names and this clone lacks.
    pub missing: FxHashSet<Oid>,
}

impl Graph {
    /// Adds a commit and its ancestors.
    pub fn add(&mut self, repo: &Repo, tip: Oid, horizon: &Horizon, identities: &Identities) -> Result<NodeId> {
        if let Some(known) = self.find(tip) {
            return Ok(known);
        }
        let mut read = 0;
        let mut visit = |commit: Commit| {
            read += 1;
            let stops = horizon.cut.contains(&commit.id)
                || commit.committer.time < horizon.since
                || horizon.budget.is_some_and(|most| read > most);
            (commit, 0, stops)
        };
        let mut stack = vec![visit(repo.commit(tip)?)];
        while let Some((commit, next_parent, stops)) = stack.last_mut() {
            let parents = if *stops { &[][..] } else { &commit.parents };
            if let Some(&parent) = parents.get(*next_parent) {
                *next_parent += 1;
                if !self.by_id.contains_key(&parent) {
                    match repo.commit(parent) {
                        Ok(parent) => stack.push(visit(parent)),
                        Err(_) => drop(self.missing.insert(parent)),
                    }
                }
                continue;
            }
            let node = Node::new(commit, parents.iter().filter_map(|&parent| self.find(parent)).collect(), identities);
            self.push(node);
            stack.pop();
        }
        Ok(NodeId(self.nodes.len() as u32 - 1))
    }

    pub fn push(&mut self, node: Node) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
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

    /// The commits that `tip` reaches and `base` does not, oldest first. `None` if there are over `most`.
    pub fn range(&self, base: NodeId, tip: NodeId, most: usize) -> Option<Vec<NodeId>> {
        let mut queue = BinaryHeap::from([(base, true), (tip, false)]);
        let mut pending = 1;
        let mut found = Vec::new();
        let mut last = None;
        while pending > 0 {
            let (id, from_base) = queue.pop()?;
            pending -= usize::from(!from_base);
            // Of a commit's entries, one from the base sorts first.
            if last.replace(id) == Some(id) {
                continue;
            }
            queue.extend(self[id].parents.iter().map(|&parent| (parent, from_base)));
            if !from_base {
                pending += self[id].parents.len();
                found.push(id);
            }
            if found.len() > most {
                return None;
            }
        }
        found.reverse();
        Some(found)
    }

    /// Marks can be switched off. An unmarked commit that reads like an agent's, from someone who commits an
    /// agent's work under their own name around that time, is nobody's correction.
    pub fn doubt_unmarked_commits(&mut self) {
        const WINDOW: i64 = 90 * DAY;
        let mut marked: FxHashMap<String, Vec<Timestamp>> = FxHashMap::default();
        for node in self.nodes.iter().filter(|node| node.has_agent_work()) {
            marked.entry(node.email.clone()).or_default().push(node.time);
        }
        marked.values_mut().for_each(|times| times.sort());
        for node in self.nodes.iter_mut().filter(|node| node.reads_like_a_report && node.who.writer == Writer::Human) {
            let Some(times) = marked.get(&node.email) else { continue };
            let before = |offset| times.partition_point(|time| time.seconds_after(node.time) < offset);
            if before(WINDOW) - before(-WINDOW) >= 3 {
                node.who.writer = Writer::Unknown;
                node.who.reason = "its message reads like an agent's, and its author commits agents' work".into();
            }
        }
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
