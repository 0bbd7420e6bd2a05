//! The commit graph, with each commit reduced to what mining needs.

use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::authorship::{Authorship, Identities, Writer};
use super::commits::{Commits, Read};
use super::hunks::{Hunk, Line};
use super::line_notes::LineAuthors;
use super::message;
use crate::domain::handiwork::{Hands, Shares};
use crate::domain::{Oid, Party, PrNumber, Timestamp};
use crate::git::{Commit, Repo};

/// A commit's place in the graph. Parents always come before their children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(u32);

/// What a rebase keeps of a commit: its author's address, its date and its subject.
pub type Fingerprint<'a> = (&'a str, Timestamp, &'a str);

#[derive(Serialize, Deserialize)]
pub struct Node {
    pub id: Oid,
    pub tree: Oid,
    pub parents: Vec<NodeId>,
    /// The commit has parents that this clone lacks, so nothing is known of what it changed.
    pub is_boundary: bool,
    /// False for a state of the work tree.
    pub is_committed: bool,
    pub who: Authorship,
    #[serde(skip)]
    pub lines: Option<Box<LineAuthors>>,
    /// What hooks saw. It counts only where there are no `lines`.
    #[serde(skip)]
    pub hands: Option<Box<Hands>>,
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
            hands: None,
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

    /// Stands for a commit that was read before, and so says nothing but which files it has.
    pub fn of_settled(commit: Commit, ancestors: Vec<NodeId>, identities: &Identities) -> Self {
        let (author, committer, message) = Default::default();
        Self { is_boundary: true, ..Self::new(&Commit { author, committer, message, ..commit }, ancestors, identities) }
    }

    pub fn fingerprint(&self) -> Fingerprint<'_> {
        (&self.email, self.time, &self.subject)
    }

    /// Whether it passes for a person's unless its author turns out to commit agents' work.
    pub fn is_open_to_doubt(&self) -> bool {
        self.reads_like_a_report && self.who.writer == Writer::Human
    }

    pub fn is_merge(&self) -> bool {
        self.parents.len() > 1
    }

    /// Whether an agent wrote any of what this commit adds.
    pub fn has_agent_work(&self) -> bool {
        !self.is_boundary && !self.is_merge() && (self.who.writer == Writer::Agent || self.noted_agent().is_some())
    }

    fn noted_agent(&self) -> Option<&str> {
        self.lines.as_ref().map_or_else(|| self.hands.as_ref()?.agent.as_deref(), |lines| lines.agent.as_deref())
    }

    pub fn shares(&self, path: &str) -> Option<&Shares> {
        self.hands.as_ref().filter(|_| self.lines.is_none())?.files.get(path)
    }

    /// Who wrote one line that this commit adds.
    pub fn writer_of(&self, path: &str, number: u32, line: &Line) -> Writer {
        match (self.shares(path), self.lines.as_ref().and_then(|lines| lines.by_agent(path, number))) {
            (Some(shares), _) => shares.writer_of(line).into(),
            (_, Some(true)) => Writer::Agent,
            (_, Some(false)) => Writer::Human,
            _ => self.writer_of_the_rest(),
        }
    }

    /// Who made one of this commit's edits.
    pub fn editor_of(&self, path: &str, hunk: &Hunk) -> Writer {
        if self.lines.is_none() {
            return self.shares(path).map_or(self.who.writer, |shares| shares.editor_of(hunk).into());
        }
        let wrote = |writer| hunk.written().any(|(number, line)| self.writer_of(path, number, line) == writer);
        [Writer::Agent, Writer::Human].into_iter().find(|&writer| wrote(writer)).unwrap_or(self.writer_of_the_rest())
    }

    fn writer_of_the_rest(&self) -> Writer {
        if self.lines.as_ref().is_some_and(|lines| lines.agent.is_some()) { Writer::Unknown } else { self.who.writer }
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

    /// Whether only a shallow clone's cut stops the walk, so that the order of reading does not matter.
    pub fn is_fixed(&self) -> bool {
        self.budget.is_none()
    }

    pub fn cuts(&self, commit: Oid) -> bool {
        self.cut.contains(&commit)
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
    /// Any commit before this one is behind a bookmark.
    first: NodeId,
    nodes: Vec<Node>,
    by_id: FxHashMap<Oid, NodeId>,
    /// Commits that a child names and this clone lacks.
    pub missing: FxHashSet<Oid>,
}

impl Graph {
    pub fn from_id(first: NodeId) -> Self {
        Self { first, ..Self::default() }
    }

    pub fn next_id(&self) -> NodeId {
        NodeId(self.first.0 + self.nodes.len() as u32)
    }

    /// Adds a commit and its ancestors.
    pub fn add(&mut self, commits: &Commits<'_>, tip: Oid, horizon: &Horizon) -> Result<NodeId> {
        if let Some(known) = self.find(tip) {
            return Ok(known);
        }
        let mut read = 0;
        let mut visit = |commit: Box<Read>| {
            read += 1;
            let stops = horizon.cuts(commit.node.id)
                || commit.committed < horizon.since
                || horizon.budget.is_some_and(|most| read > most);
            let parents = if stops { 0 } else { commit.parents.len() };
            (commit, 0..parents)
        };
        let mut stack = vec![visit(commits.take(tip)?)];
        while let Some((mut commit, mut unvisited)) = stack.pop() {
            let Some(parent) = unvisited.next().map(|index| commit.parents[index]) else {
                commit.node.parents = commit.parents[..unvisited.end].iter().filter_map(|&id| self.find(id)).collect();
                commit.node.is_boundary = commit.node.parents.len() < commit.parents.len();
                self.push(commit.node);
                continue;
            };
            stack.push((commit, unvisited));
            if !self.by_id.contains_key(&parent) {
                match commits.take(parent) {
                    Ok(parent) => stack.push(visit(parent)),
                    Err(_) => drop(self.missing.insert(parent)),
                }
            }
        }
        Ok(NodeId(self.next_id().0 - 1))
    }

    pub fn push(&mut self, node: Node) -> NodeId {
        let id = self.next_id();
        self.by_id.insert(node.id, id);
        self.nodes.push(node);
        id
    }

    pub fn find(&self, id: Oid) -> Option<NodeId> {
        self.by_id.get(&id).copied()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (self.first.0..self.next_id().0).map(NodeId)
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
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[(id.0 - self.first.0) as usize]
    }
}

impl IndexMut<NodeId> for Graph {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[(id.0 - self.first.0) as usize]
    }
}
