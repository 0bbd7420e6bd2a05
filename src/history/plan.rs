//! Grouping commits into pull requests, however they were merged, and ordering them for replay.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::authorship::{Authorship, Identities, Writer};
use super::commits::Commits;
use super::doubt::{self, Authors};
use super::graph::{Graph, Horizon, NodeId};
use super::heads::Heads;
use super::origin::Origin;
use super::squash::{Diff, Matcher};
use super::{line_notes, message};
use crate::cache::Memos;
use crate::domain::{Oid, PrNumber, Source};
use crate::git::Repo;

/// A longer branch is a line of development, and its commits are judged one by one.
pub const MAX_PULL_COMMITS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PullId(usize);

/// A merged pull request, or a merged topic branch.
pub struct Pull {
    pub number: Option<PrNumber>,
    /// The commit that put it on the main line.
    pub landing: NodeId,
    /// For a squash whose commits are known, the last of them.
    pub squashed_head: Option<NodeId>,
    /// Its commits, oldest first. A squash stands in for commits that are unknown or hold no agent work.
    pub commits: Vec<NodeId>,
    pub branch: Option<String>,
    /// A squash whose own commits this clone does not have.
    pub lacks_head: bool,
}

impl Pull {
    /// A squash that stands in for its commits.
    fn of_squash(number: Option<PrNumber>, landing: NodeId, lacks_head: bool) -> Self {
        Self { number, landing, squashed_head: None, commits: vec![landing], branch: None, lacks_head }
    }
}

/// `numbered` is sorted by number.
fn head_of(numbered: &[(PrNumber, NodeId)], number: PrNumber) -> Option<NodeId> {
    numbered.binary_search_by_key(&number, |head| head.0).ok().map(|at| numbered[at].1)
}

/// The first tip that reaches a commit, in the order in which a plan of all history reads them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reach {
    MainLine,
    Head(PrNumber),
    Branch,
}

pub struct Plan {
    pub graph: Graph,
    /// Every commit up to this one is an ancestor of it; later ones exist only in pull requests.
    pub head: NodeId,
    /// The last commit that each pull request head added.
    head_ends: BTreeMap<NodeId, PrNumber>,
    pulls: Vec<Pull>,
    pull_of: FxHashMap<NodeId, PullId>,
    /// The clone has the head of some pull request.
    pub has_heads: bool,
    /// Pull request heads that a ref names and that cannot be read.
    pub unreadable_heads: Vec<PrNumber>,
    pub notes_source: Option<Source>,
    pub authors: Authors,
    /// The heads with agent work that no squash names, each by the key of the paths it changes.
    pub sought_by_content: Vec<(u64, Diff)>,
    /// Agent commits that are before a bookmark, and so not in the graph.
    pub earlier: FxHashMap<NodeId, Origin>,
}

impl Plan {
    /// A plan in which every commit stands alone.
    pub fn of_graph(graph: Graph, head: NodeId) -> Self {
        Self {
            graph,
            head,
            head_ends: BTreeMap::new(),
            pulls: vec![],
            pull_of: FxHashMap::default(),
            has_heads: false,
            unreadable_heads: vec![],
            notes_source: None,
            authors: Authors::default(),
            sought_by_content: vec![],
            earlier: FxHashMap::default(),
        }
    }

    pub fn build(
        repo: &Repo,
        head: Oid,
        heads: &Heads,
        horizon: &Horizon,
        identities: &Identities,
        memos: Memos,
    ) -> Result<Self> {
        let memo = memos.open(repo, "commits");
        let (mut graph, commits) = (Graph::default(), Commits::new(&memo, identities));
        if horizon.is_fixed() {
            let tips = heads.numbered.values().copied().chain(heads.tips());
            commits.read_ahead(&Vec::from_iter([head].into_iter().chain(tips)), horizon);
        }
        let head = graph.add(&commits, head, horizon)?;
        let mut plan = Self::of_graph(graph, head);
        let mut numbered = Vec::new();
        for (&number, &id) in &heads.numbered {
            match plan.add_head(&commits, number, id, horizon) {
                Ok(tip) => numbered.push((number, tip)),
                Err(_) => plan.unreadable_heads.push(number),
            }
        }
        plan.has_heads = !numbered.is_empty();
        let branches = heads.branches.iter();
        let branches: Vec<(&str, NodeId)> =
            branches.filter_map(|(name, id)| Some((&**name, plan.graph.add(&commits, *id, horizon).ok()?))).collect();
        plan.attach_line_notes(repo, identities);
        plan.group(&Matcher::new(&memos.open(repo, "squashes"), identities), &numbered, &branches);
        Ok(plan)
    }

    /// Heads come in the order of their numbers, and before any branch.
    pub fn add_head(&mut self, commits: &Commits<'_>, number: PrNumber, tip: Oid, horizon: &Horizon) -> Result<NodeId> {
        let first = self.graph.next_id();
        let tip = self.graph.add(commits, tip, horizon)?;
        self.head_ends.extend((tip >= first).then_some((tip, number)));
        Ok(tip)
    }

    pub fn reach(&self, id: NodeId) -> Reach {
        let head = || self.head_ends.range(id..).next().map_or(Reach::Branch, |(_, &number)| Reach::Head(number));
        if self.is_landed(id) { Reach::MainLine } else { head() }
    }

    /// Finds the pull requests, and then settles who wrote each commit.
    pub fn group(&mut self, matcher: &Matcher<'_>, numbered: &[(PrNumber, NodeId)], branches: &[(&str, NodeId)]) {
        self.group_merges(numbered);
        self.group_copies(matcher, numbered, branches);
        self.credit_agent_branches(branches, matcher.identities);
        self.collapse_squashes_without_agent_work();
        doubt::apply(&mut self.graph, &mut self.authors);
    }

    pub fn is_landed(&self, id: NodeId) -> bool {
        id <= self.head
    }

    pub fn landed(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        let head = self.head;
        self.graph.ids().filter(move |&id| id <= head)
    }

    pub fn pulls(&self) -> impl Iterator<Item = (PullId, &Pull)> {
        self.pulls.iter().enumerate().map(|(index, pull)| (PullId(index), pull))
    }

    pub fn pull_id(&self, id: NodeId) -> Option<PullId> {
        self.pull_of.get(&id).copied()
    }

    pub fn pull(&self, id: NodeId) -> Option<&Pull> {
        self.pull_id(id).map(|pull| &self.pulls[pull.0])
    }

    pub fn in_same_pull(&self, a: NodeId, b: NodeId) -> bool {
        self.pull_id(a).is_some() && self.pull_id(a) == self.pull_id(b)
    }

    /// Whether a commit is the squash of a pull request that was merged into this one's branch.
    pub fn lands_another_pull(&self, id: NodeId) -> bool {
        self.graph[id].pr.zip(self.pull(id).and_then(|pull| pull.number)).is_some_and(|(named, own)| named > own)
    }

    /// The head that a squash commit stands for, when its lines are credited commit by commit.
    pub fn squashed_head(&self, id: NodeId) -> Option<NodeId> {
        self.pull(id).filter(|pull| pull.landing == id)?.squashed_head
    }

    /// The numbers of the squashed agent pull requests whose own commits were read, and of those still pending.
    pub fn agent_squashes(&self, keep: impl Fn(&Pull) -> bool) -> (Vec<PrNumber>, Vec<PrNumber>) {
        let numbers = |wanted: fn(&Pull) -> bool| {
            let has_agent_work = |pull: &&Pull| self.graph.any_agent_work(&pull.commits);
            self.pulls
                .iter()
                .filter(|pull| wanted(pull) && keep(pull))
                .filter(has_agent_work)
                .filter_map(|pull| pull.number)
                .collect()
        };
        (numbers(|pull| pull.squashed_head.is_some()), numbers(|pull| pull.lacks_head))
    }

    /// The commits to replay, in order: each pull request just before its squash, from the first agent work on.
    pub fn steps(&self) -> Vec<NodeId> {
        let landed = self.landed().skip_while(|&id| !self.steps_of(id).any(|step| self.graph[step].has_agent_work()));
        landed.flat_map(|id| self.steps_of(id)).collect()
    }

    /// A commit of the main line, after any that it is the squash of.
    pub fn steps_of(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let pull = self.pull(id).filter(|_| self.squashed_head(id).is_some());
        pull.into_iter().flat_map(|pull| pull.commits.iter().copied()).chain([id])
    }

    /// Records a pull request. A commit that stacked pull requests share stays with the first to be added.
    pub fn add_pull(&mut self, mut pull: Pull) {
        let id = PullId(self.pulls.len());
        pull.commits.retain(|commit| !self.pull_of.contains_key(commit));
        self.pull_of.extend(pull.commits.iter().chain([&pull.landing]).map(|&commit| (commit, id)));
        self.pulls.push(pull);
    }

    /// The commits behind `tip` that are not on the main line, oldest first.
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

    /// Returns the commits that have a note, readable or not.
    pub fn attach_line_notes(&mut self, repo: &Repo, identities: &Identities) -> Vec<NodeId> {
        line_notes::attach_transcripts(&mut self.graph, identities);
        let (notes, source) = line_notes::read(repo, &self.graph);
        self.notes_source = source;
        let noted = notes.iter().map(|(id, _)| *id).collect();
        for (id, mut lines) in notes.into_iter().filter_map(|(id, lines)| Some((id, lines?))) {
            lines.agent = lines.agent.map(|tool| identities.marks.agent_name(&tool));
            self.graph[id].lines = Some(Box::new(lines));
        }
        noted
    }

    /// Pull requests whose own commits are on the main line, under a merge commit.
    fn group_merges(&mut self, numbered: &[(PrNumber, NodeId)]) {
        let number_of_tip: FxHashMap<NodeId, PrNumber> = numbered.iter().map(|&(number, tip)| (tip, number)).collect();
        for landing in self.landed() {
            let node = &self.graph[landing];
            let [base, tip] = node.parents[..] else { continue };
            let number =
                node.pr.or_else(|| number_of_tip.get(&tip).copied().filter(|_| !node.subject.contains(" into ")));
            let branch = message::merged_branch(&node.subject).map(str::to_owned);
            if number.is_none() && branch.is_none() {
                continue;
            }
            let Some(mut commits) = self.graph.range(base, tip, MAX_PULL_COMMITS) else { continue };
            // GitLab puts a squash under its merge commit; the real commits are on the head.
            let has_own_head =
                number.and_then(|number| head_of(numbered, number)).is_some_and(|own| !self.is_landed(own));
            if commits == [tip] && has_own_head {
                self.graph[tip].pr = number;
                continue;
            }
            commits.retain(|&commit| self.graph[commit].pr.is_none_or(|own| Some(own) == number));
            self.add_pull(Pull { number, landing, squashed_head: None, commits, branch, lacks_head: false });
        }
    }

    /// Pull requests that reached the main line as copies: squashed, or rebased.
    fn group_copies(&mut self, matcher: &Matcher<'_>, numbered: &[(PrNumber, NodeId)], branches: &[(&str, NodeId)]) {
        let (mut pulls, sought) = matcher.match_heads(self, numbered, branches);
        self.sought_by_content = sought;
        let matched: FxHashSet<NodeId> =
            pulls.iter().flat_map(|pull| pull.commits.iter().chain([&pull.landing])).copied().collect();
        for landing in self.landed().filter(|id| !matched.contains(id) && self.pull_id(*id).is_none()) {
            let node = &self.graph[landing];
            if node.pr.is_some() && !node.is_merge() {
                let lacks_head = node.pr.is_some_and(|own| head_of(numbered, own).is_none());
                pulls.push(Pull::of_squash(node.pr, landing, lacks_head));
            }
        }
        pulls.sort_by_key(|pull| pull.landing);
        pulls.into_iter().for_each(|pull| self.add_pull(pull));
    }

    /// Applies `improve.agentBranch`. Git keeps no record of pushes, so the first commit stands for the first push.
    fn credit_agent_branches(&mut self, branches: &[(&str, NodeId)], identities: &Identities) {
        let is_agent_branch = |name: &&str| identities.settings.agent_branches.matches(name);
        let by_tip: FxHashMap<NodeId, &str> =
            branches.iter().filter(|(name, _)| is_agent_branch(name)).map(|&(name, tip)| (tip, name)).collect();
        for pull in &self.pulls {
            let at_tip = || by_tip.get(pull.commits.last()?).copied();
            let Some(branch) = pull.branch.as_deref().filter(is_agent_branch).or_else(at_tip) else { continue };
            let Some(&first) = pull.commits.iter().find(|&&id| self.graph.is_work(id)) else { continue };
            if !self.graph[first].has_agent_work() {
                let name = identities.marks.agent_name(branch.split('/').next().unwrap_or(branch));
                let reason = format!("it opens the branch {branch}, which improve.agentBranch names");
                self.graph[first].who = Authorship::new(Writer::Agent, &name, reason);
            }
        }
    }

    /// Reading a pull request commit by commit only pays when an agent made one of them.
    fn collapse_squashes_without_agent_work(&mut self) {
        for pull in self.pulls.iter_mut().filter(|pull| pull.squashed_head.is_some()) {
            if !self.graph.any_agent_work(&pull.commits) {
                pull.squashed_head = None;
                pull.commits = vec![pull.landing];
            }
        }
    }
}
