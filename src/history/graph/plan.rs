//! The plan for a replay: which commits belong to which pull request, and in which order to replay them.
//!
//! A commit has *landed* if HEAD reaches it. The other commits of the graph exist only in pull requests and branches.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::commit_graph::Graph;
use super::node::NodeId;
use crate::domain::{Change, Oid, PrNumber, Source};
use crate::history::authorship::identities::Writer;
use crate::history::authorship::possible_marks::PossibleMark;

/// A longer branch is a line of development, and its commits are judged one by one.
pub const MAX_PULL_COMMITS: usize = 500;

/// An index into a plan's pull requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PullId(usize);

/// A merged pull request, or a merged topic branch.
pub struct Pull {
    pub number: Option<PrNumber>,
    /// The commit that landed it: a merge, a squash, or the last of its rebased commits. That is on the main line,
    /// unless it is on the branch of another pull request which was squashed.
    pub landing: NodeId,
    /// For a squash whose own commits are replayed, the last of them.
    pub squashed_head: Option<NodeId>,
    /// Its commits, oldest first. A squash stands in for its commits if they are unknown or hold no agent work.
    pub commits: Vec<NodeId>,
    /// For a squash, the commits of its head that belong to the pull requests inside it.
    pub carried: Vec<NodeId>,
    /// Whether its branch mostly carries other pull requests on, so that nothing said of it is about one piece of work.
    pub is_release: bool,
    pub branch: Option<String>,
    /// What looks like an agent's mark in its description on the forge.
    pub possible_marks: Vec<PossibleMark>,
    /// Whether it is a squash whose own commits this clone does not have.
    pub lacks_head: bool,
}

impl Pull {
    /// A pull request whose commits are on the main line themselves.
    pub fn new(number: Option<PrNumber>, landing: NodeId, commits: Vec<NodeId>) -> Self {
        Self {
            number,
            landing,
            squashed_head: None,
            commits,
            carried: Vec::new(),
            is_release: false,
            branch: None,
            possible_marks: Vec::new(),
            lacks_head: false,
        }
    }
}

/// A pull request, or a direct commit.
pub struct LandedChange {
    pub id: Change,
    pub landing: NodeId,
    pub first_commit: NodeId,
    /// Whether it has agent work.
    pub is_marked: bool,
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
    /// For each commit that a squash carried, that squash.
    carrier_of: FxHashMap<NodeId, NodeId>,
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
            carrier_of: FxHashMap::default(),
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
        for &commit in &pull.carried {
            self.carrier_of.insert(commit, pull.landing);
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

    /// The pull requests, and then the direct commits.
    pub fn changes(&self) -> impl Iterator<Item = LandedChange> {
        let change_of = |landing: NodeId, commits: &[NodeId]| {
            let &first_commit = commits.first()?;
            let is_marked = self.graph.any_agent_work(commits);
            Some(LandedChange { id: self.change(first_commit), landing, first_commit, is_marked })
        };
        let direct = self.landed().filter(|&id| self.is_direct(id) && !self.graph[id].is_merge());
        let of_pulls = self.pulls().filter_map(move |pull| change_of(pull.landing, &pull.commits));
        of_pulls.chain(direct.filter_map(move |id| change_of(id, &[id])))
    }

    /// Those of a remote's pull requests that may have been merged. A rebase, or a squash with only a title, names no
    /// number, and any of them may then be its source.
    pub fn possibly_merged(&self, offered: &BTreeSet<PrNumber>) -> BTreeSet<PrNumber> {
        let mut named = BTreeSet::new();
        for id in self.graph.ids().filter(|&id| self.is_landed(id) || !self.is_direct(id)) {
            let node = &self.graph[id];
            let is_work = !node.is_merge() && !node.parents.is_empty() && node.who.writer != Writer::Automation;
            let names_an_issue = node.may_name_an_issue() && node.pr.is_some_and(|number| !offered.contains(&number));
            if is_work && self.is_landed(id) && (self.is_direct(id) || names_an_issue) {
                return offered.clone();
            }
            named.extend(&node.message.numbers);
        }
        &named & offered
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

    /// Whether a commit is a squash whose own commits are replayed, and show that all but the agents' lines are people's.
    pub fn is_squash_of_known_writers(&self, id: NodeId) -> bool {
        let Some(pull) = self.pull(id).filter(|_| self.squashed_head(id).is_some()) else { return false };
        pull.commits.iter().all(|&commit| self.graph[commit].who.writer != Writer::Unknown)
    }

    /// The commit that put a commit's work on the main line. For a direct commit, that is the commit itself.
    pub fn landing(&self, id: NodeId) -> NodeId {
        let mut landing = self.own_landing(id);
        while let Some(&carrier) = self.carrier_of.get(&landing) {
            landing = carrier;
        }
        landing
    }

    /// The commit that landed a commit's own pull request, on whichever branch that was.
    fn own_landing(&self, id: NodeId) -> NodeId {
        self.pull(id).map_or(id, |pull| pull.landing)
    }

    /// The change that a commit is part of.
    pub fn change(&self, id: NodeId) -> Change {
        match self.pull(id).and_then(|pull| pull.number) {
            Some(number) => Change::Pr(number),
            None => Change::Commit(self.graph[self.own_landing(id)].id),
        }
    }

    /// The tree that a commit's change started from.
    pub fn base_tree(&self, id: NodeId) -> Option<Oid> {
        let first_of_pull = self.pull(id).and_then(|pull| pull.commits.first());
        self.graph.parent_tree(first_of_pull.copied().unwrap_or(id))
    }

    /// How many seconds the agent's work had been on the main line when it was edited, by author dates.
    pub fn delay(&self, agent: NodeId, editor: NodeId) -> i64 {
        let landed_at = self.graph[self.own_landing(agent)].time;
        self.graph[editor].time.seconds_after(landed_at).max(0)
    }

    pub fn agent_squashes(&self, is_wanted: impl Fn(&Pull) -> bool) -> AgentSquashes {
        let mut squashes = AgentSquashes::default();
        // A squash that was cherry-picked lands its number again.
        let mut seen = BTreeSet::new();
        for pull in &self.pulls {
            if !is_wanted(pull) || !self.graph.any_agent_work(&pull.commits) || !seen.insert(pull.number) {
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
            let is_before_agent_work = order.is_empty();
            self.push_with_squashed_commits(id, &mut order);
            if is_before_agent_work && !self.graph.any_agent_work(&order) {
                order.clear();
            }
        }
        order
    }

    fn push_with_squashed_commits(&self, id: NodeId, order: &mut Vec<NodeId>) {
        if let Some(pull) = self.pull(id).filter(|_| self.squashed_head(id).is_some()) {
            let mut commits = [&pull.commits[..], &pull.carried[..]].concat();
            commits.sort();
            for commit in commits {
                self.push_with_squashed_commits(commit, order);
            }
        }
        order.push(id);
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
