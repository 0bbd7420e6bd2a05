//! The plan for a replay: which commits belong to which pull request, and in which order to replay them.
//!
//! A commit has *landed* if HEAD reaches it. The other commits of the graph exist only in pull requests and branches.

use rustc_hash::{FxHashMap, FxHashSet};

use super::commit_graph::Graph;
use super::node::NodeId;
use crate::domain::{Change, Oid, PrNumber, Source};

/// A longer branch is a line of development, and its commits are judged one by one.
pub const MAX_PULL_COMMITS: usize = 500;

/// An index into a plan's pull requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PullId(usize);

/// A merged pull request, or a merged topic branch.
pub struct Pull {
    pub number: Option<PrNumber>,
    /// The commit that put it on the main line: a merge, a squash, or the last of its rebased commits.
    pub landing: NodeId,
    /// For a squash whose own commits are replayed, the last of them.
    pub squashed_head: Option<NodeId>,
    /// Its commits, oldest first. A squash stands in for its commits if they are unknown or hold no agent work.
    pub commits: Vec<NodeId>,
    pub branch: Option<String>,
    /// Whether it is a squash whose own commits this clone does not have.
    pub lacks_head: bool,
}

impl Pull {
    /// A pull request whose commits are on the main line themselves.
    pub fn new(number: Option<PrNumber>, landing: NodeId, commits: Vec<NodeId>) -> Self {
        Self { number, landing, squashed_head: None, commits, branch: None, lacks_head: false }
    }
}

/// The numbers of the squashed pull requests that have agent work.
#[derive(Default)]
pub struct AgentSquashes {
    /// Those whose own commits were read.
    pub read: Vec<PrNumber>,
    /// Those whose own commits this clone lacks.
    pub pending: Vec<PrNumber>,
}

pub struct Plan {
    pub graph: Graph,
    /// HEAD was added to the graph first, so the commits up to this one are exactly those that have landed.
    pub head: NodeId,
    pub(super) pulls: Vec<Pull>,
    pull_of: FxHashMap<NodeId, PullId>,
    /// Whether this clone has the head of any pull request.
    pub has_heads: bool,
    /// The pull requests whose head a ref names, and that cannot be read.
    pub unreadable_heads: Vec<PrNumber>,
    /// How reading the line-level notes went, if there are any.
    pub notes_source: Option<Source>,
}

impl Plan {
    /// A plan with no pull requests yet.
    pub fn of_graph(graph: Graph, head: NodeId) -> Self {
        Self {
            graph,
            head,
            pulls: Vec::new(),
            pull_of: FxHashMap::default(),
            has_heads: false,
            unreadable_heads: Vec::new(),
            notes_source: None,
        }
    }

    /// Records a pull request. A commit that stacked pull requests share stays with the first one to be added.
    pub fn add_pull(&mut self, mut pull: Pull) {
        let id = PullId(self.pulls.len());
        pull.commits.retain(|commit| !self.pull_of.contains_key(commit));
        for &commit in &pull.commits {
            self.pull_of.insert(commit, id);
        }
        self.pull_of.insert(pull.landing, id);
        self.pulls.push(pull);
    }

    pub fn is_landed(&self, id: NodeId) -> bool {
        id <= self.head
    }

    /// The commits that have landed, oldest first.
    pub fn landed(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..=self.head.0).map(NodeId)
    }

    pub fn pulls(&self) -> impl Iterator<Item = &Pull> {
        self.pulls.iter()
    }

    pub fn pull_id(&self, id: NodeId) -> Option<PullId> {
        self.pull_of.get(&id).copied()
    }

    /// The pull request that a commit belongs to, or landed.
    pub fn pull(&self, id: NodeId) -> Option<&Pull> {
        self.pull_id(id).map(|pull| &self.pulls[pull.0])
    }

    /// Whether a commit is outside any pull request.
    pub fn is_direct(&self, id: NodeId) -> bool {
        self.pull_id(id).is_none()
    }

    pub fn in_same_pull(&self, a: NodeId, b: NodeId) -> bool {
        self.pull_id(a).is_some() && self.pull_id(a) == self.pull_id(b)
    }

    /// Whether a commit is the squash of a later pull request, which was merged into the branch of its own.
    pub fn lands_another_pull(&self, id: NodeId) -> bool {
        match (self.graph[id].pr, self.pull(id).and_then(|pull| pull.number)) {
            (Some(named), Some(own)) => named > own,
            _ => false,
        }
    }

    /// If a commit is a squash whose own commits are replayed, the last of them.
    pub fn squashed_head(&self, id: NodeId) -> Option<NodeId> {
        self.pull(id).filter(|pull| pull.landing == id)?.squashed_head
    }

    /// The commit that put a commit's work on the main line. For a direct commit, that is the commit itself.
    pub fn landing(&self, id: NodeId) -> NodeId {
        self.pull(id).map_or(id, |pull| pull.landing)
    }

    /// The change that a commit is part of.
    pub fn change(&self, id: NodeId) -> Change {
        match self.pull(id).and_then(|pull| pull.number) {
            Some(number) => Change::Pr(number),
            None => Change::Commit(self.graph[self.landing(id)].id),
        }
    }

    /// The tree that a commit's change started from.
    pub fn base_tree(&self, id: NodeId) -> Option<Oid> {
        let first_of_pull = self.pull(id).and_then(|pull| pull.commits.first());
        self.graph.parent_tree(first_of_pull.copied().unwrap_or(id))
    }

    /// How many seconds the agent's work had been on the main line when it was edited, by author dates.
    pub fn delay(&self, agent: NodeId, editor: NodeId) -> i64 {
        let landed_at = self.graph[self.landing(agent)].time;
        self.graph[editor].time.seconds_after(landed_at).max(0)
    }

    pub fn agent_squashes(&self, is_wanted: impl Fn(&Pull) -> bool) -> AgentSquashes {
        let mut squashes = AgentSquashes::default();
        for pull in &self.pulls {
            if !is_wanted(pull) || !self.graph.any_agent_work(&pull.commits) {
                continue;
            }
            if pull.squashed_head.is_some() {
                squashes.read.extend(pull.number);
            }
            if pull.lacks_head {
                squashes.pending.extend(pull.number);
            }
        }
        squashes
    }

    /// The commits to replay, in order. The commits of a squashed pull request come just before its squash. History
    /// before the first agent work is left out, since nothing in it can be a correction.
    pub fn replay_order(&self) -> Vec<NodeId> {
        let mut order = Vec::new();
        for id in self.landed() {
            let squashed_commits: &[NodeId] = match self.pull(id) {
                Some(pull) if self.squashed_head(id).is_some() => &pull.commits,
                _ => &[],
            };
            if !order.is_empty() || self.graph[id].has_agent_work() || self.graph.any_agent_work(squashed_commits) {
                order.extend(squashed_commits);
                order.push(id);
            }
        }
        order
    }

    /// The commits that `tip` reaches and that have not landed, oldest first. `None` if there are too many for a pull
    /// request.
    pub fn unlanded_commits(&self, tip: NodeId) -> Option<Vec<NodeId>> {
        let mut found = FxHashSet::default();
        let mut stack = vec![tip];
        while let Some(id) = stack.pop() {
            if !self.is_landed(id) && found.insert(id) {
                stack.extend(&self.graph[id].parents);
            }
            if found.len() > MAX_PULL_COMMITS {
                return None;
            }
        }
        let mut commits: Vec<NodeId> = found.into_iter().collect();
        commits.sort();
        Some(commits)
    }
}
