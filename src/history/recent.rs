//! Reading a little history quickly, for hooks: a few new commits, or work that history will never show.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::authorship::{Authorship, Identities, Writer};
use super::commits::Commits;
use super::delta::{Differ, FileDelta, Version};
use super::generated::Generated;
use super::graph::{Graph, Horizon, Node, NodeId};
use super::heads::Heads;
use super::lineage::Lineage;
use super::plan::{Plan, Pull};
use super::sightings::Sightings;
use super::{episodes, excerpts, hands, verdict};
use crate::cache::{Memo, Memos};
use crate::domain::handiwork::Hands;
use crate::domain::{Correction, Episode, Oid, PrNumber, Timestamp, Verdict};
use crate::git::{Commit, Repo, Signature};

/// How many commits before the new ones to look through for the agent's work. The agenda finds older work later.
const LOOK_BACK: usize = 32;
/// A larger pull is left to `git improve capture`, so that no git command is held up.
const MAX_NEW_COMMITS: usize = 200;

#[derive(Default)]
pub struct Captured {
    pub corrections: Vec<Correction>,
    pub episodes: Vec<Episode>,
    pub pulls_read: Vec<PrNumber>,
    pub pending: Vec<PrNumber>,
}

impl Captured {
    pub fn extend(&mut self, more: Self) {
        self.corrections.extend(more.corrections);
        self.episodes.extend(more.episodes);
        self.pulls_read.extend(more.pulls_read);
        self.pending.extend(more.pending);
    }
}

/// The corrections in one new commit.
pub fn in_commit(repo: &Repo, identities: &Identities, commit: &Commit) -> Result<Captured> {
    let horizon = Horizon::recent(repo, commit.author.time, verdict::SOON, LOOK_BACK)?;
    let mut graph = Graph::default();
    let head = graph.add(&Commits::new(&Memo::unused(repo), identities), commit.id, &horizon)?;
    // Most commits follow no agent, or touch nothing that it did.
    let paths = |id: NodeId| {
        repo.changes(graph[id].tree, &[graph.parent_tree(id)]).into_iter().flatten().map(|change| change.path)
    };
    let mut by_agent = graph.ids().rev().filter(|&id| id != head && graph[id].has_agent_work()).peekable();
    let touched: FxHashSet<_> = if by_agent.peek().is_some() { paths(head).collect() } else { FxHashSet::default() };
    if !by_agent.any(|id| paths(id).any(|path| touched.contains(&path))) {
        return Ok(Captured::default());
    }
    let (plain, generated) = (Plan::of_graph(graph, head), Generated::load(repo, commit.tree));
    let differ = Differ::new(repo, &generated);
    // Seeking squashed heads reads every branch, so it waits until there is something to doubt.
    if Lineage::of(&differ, &plain, |id| id == head).edits().1.is_empty() {
        return Ok(Captured::default());
    }
    let plan = with_squashed_heads(repo, identities, commit, &plain.graph)?.unwrap_or(plain);
    Ok(mine(&differ, &plan, |id| id == plan.head, |_| true))
}

/// A plan that sees inside recent squashes, if this clone has the head of any. Some of their lines may be people's.
fn with_squashed_heads(repo: &Repo, identities: &Identities, commit: &Commit, recent: &Graph) -> Result<Option<Plan>> {
    let mut heads = Heads::find(repo)?;
    heads.numbered.retain(|&number, _| recent.ids().any(|id| recent[id].pr == Some(number)));
    heads.branches.retain(|&(_, tip)| recent.ids().all(|id| recent[id].id != tip));
    if heads.numbered.is_empty() && heads.branches.is_empty() {
        return Ok(None);
    }
    let plan = plan_back_from(repo, identities, commit.id, &heads, (commit.author.time, 1))?;
    let has_one = plan.pulls().any(|(_, pull)| pull.squashed_head.is_some());
    Ok(has_one.then_some(plan))
}

/// `new` is the date of the oldest new commit, and how many there are.
fn plan_back_from(
    repo: &Repo,
    identities: &Identities,
    head: Oid,
    heads: &Heads,
    new: (Timestamp, usize),
) -> Result<Plan> {
    // A pull request can be weeks older than its squash.
    let horizon = Horizon::recent(repo, new.0, 8 * verdict::SOON, new.1 + 2 * LOOK_BACK)?;
    Plan::build(repo, head, heads, &horizon, identities, Memos::Unused)
}

/// The corrections in newly arrived commits, and in any copy of their pull requests that this clone has.
pub fn in_commits(repo: &Repo, identities: &Identities, head: Oid, old_head: Oid) -> Result<Captured> {
    let new: FxHashSet<Oid> =
        repo.revisions(&format!("{old_head}..{head}"), Some(MAX_NEW_COMMITS))?.into_iter().collect();
    let commits: Vec<Commit> = new.iter().map(|&id| repo.commit(id)).collect::<Result<_>>()?;
    let Some(oldest) = commits.iter().map(|commit| commit.author.time).min() else { return Ok(Captured::default()) };
    let mut heads = Heads::find(repo)?;
    let named: Vec<PrNumber> = commits.iter().filter_map(|commit| super::message::pr_number(&commit.message)).collect();
    heads.numbered.retain(|number, _| named.contains(number));
    let plan = plan_back_from(repo, identities, head, &heads, (oldest, new.len()))?;
    let is_new = |id: NodeId| new.contains(&plan.graph[plan.landing(id)].id);
    let generated = Generated::load(repo, plan.graph[plan.head].tree);
    let mut captured = mine(&Differ::new(repo, &generated), &plan, is_new, |_| true);
    (captured.pulls_read, captured.pending) = plan.agent_squashes(|pull| is_new(pull.landing));
    Ok(captured)
}

/// One state of the files, and who brought it about.
#[derive(Clone)]
pub struct Stage {
    pub tree: Oid,
    /// Absent for a state that was never committed.
    pub commit: Option<Oid>,
    pub who: Authorship,
    pub hands: Option<Hands>,
    pub time: Timestamp,
    pub message: String,
}

impl Stage {
    pub fn of(commit: &Commit, identities: &Identities) -> Self {
        Self {
            tree: commit.tree,
            commit: Some(commit.id),
            who: identities.classify(commit),
            hands: identities.seen.hands(Sightings::fingerprint_of(commit)).cloned(),
            time: commit.author.time,
            message: commit.message.clone(),
        }
    }

    pub fn has_agent_work(&self) -> bool {
        self.who.writer == Writer::Agent || self.hands.as_ref().is_some_and(|hands| hands.agent.is_some())
    }

    fn node(&self, parent: Option<NodeId>, identities: &Identities) -> Node {
        let author = Signature { time: self.time, ..Signature::default() };
        let (id, tree, message) = (self.commit.unwrap_or(self.tree), self.tree, self.message.clone());
        let commit = Commit { id, tree, parents: Vec::new(), committer: author.clone(), author, message };
        let mut node = Node::new(&commit, Vec::from_iter(parent), identities);
        (node.who, node.hands) = (self.who.clone(), self.hands.clone().map(Box::new));
        node.is_committed = self.commit.is_some();
        node
    }
}

/// The corrections in a run of states that are all one piece of work: an amended commit, or a work tree.
/// What is gone from a `waiting` file may only have been put aside.
pub fn in_stages(repo: &Repo, identities: &Identities, base: Oid, stages: &[Stage], waiting: &[String]) -> Captured {
    let (mut graph, who) = (Graph::default(), Authorship::new(Writer::Unknown, "", ""));
    let start =
        Stage { tree: base, commit: None, who, hands: None, time: Timestamp::default(), message: String::new() };
    let mut head = graph.push(start.node(None, identities));
    let push = |stage: &Stage| {
        head = graph.push(stage.node(Some(head), identities));
        head
    };
    let commits: Vec<NodeId> = stages.iter().map(push).collect();
    let mut plan = Plan::of_graph(graph, head);
    plan.add_pull(Pull { number: None, landing: head, squashed_head: None, commits, branch: None, lacks_head: false });
    // So may a whole edit, if its file is back as it was.
    let was_edited = |after: &Version| {
        !waiting.iter().any(|path| *path == *after.path)
            && repo.file(base, &after.path).ok().flatten() != Some(after.blob)
    };
    let generated = Generated::load(repo, plan.graph[head].tree);
    mine(&Differ::new(repo, &generated), &plan, |_| true, |file| file.after.as_ref().is_some_and(was_edited))
}

/// Who did what in a commit that came about in these steps, each from a tree to a stage.
pub fn hands(repo: &Repo, identities: &Identities, commit: &Commit, steps: &[(Oid, Stage)]) -> Result<Hands> {
    let writer = identities.classify(commit).writer;
    let is_as_named = |(_, stage): &(Oid, Stage)| stage.who.writer == writer && stage.hands.is_none();
    if !matches!(writer, Writer::Agent | Writer::Human) || steps.iter().all(is_as_named) {
        return Ok(Hands::default());
    }
    let generated = Generated::load(repo, commit.tree);
    let differ = Differ::new(repo, &generated);
    let compare =
        |(before, stage): &(Oid, Stage)| Ok((stage.node(None, identities), differ.commit(stage.tree, Some(*before))?));
    let steps: Vec<_> = steps.iter().map(compare).collect::<Result<_>>()?;
    Ok(hands::share_out(&steps, &differ.commit(commit.tree, Some(repo.tree_before(commit)?))?, writer))
}

/// The corrections that the new commits make in the files that count.
fn mine(
    differ: &Differ<'_>,
    plan: &Plan,
    is_new: impl Fn(NodeId) -> bool,
    counts: impl Fn(&FileDelta) -> bool,
) -> Captured {
    let (mut lineage, memo) = (Lineage::of(differ, plan, is_new), Memo::unused(differ.repo));
    // An episode is about every file of the change that was corrected.
    let corrected: FxHashSet<NodeId> = lineage.edits().1.iter().map(|edit| plan.landing(edit.agent)).collect();
    lineage.follow(|id| corrected.contains(&plan.landing(id)));
    let (replay, mut edits) = lineage.edits();
    edits.retain(|edit| counts(replay.file(edit)));
    let described = excerpts::describe(&memo, &replay, &edits);
    let (episodes, _) = episodes::build(&memo, &replay, &described, differ.generated);
    let episodes = episodes.into_iter().map(|(episode, _)| episodes::settled(episode)).collect();
    let corrections = described.into_iter().map(|one| one.correction);
    let corrections =
        corrections.filter(|one| one.verdict == Verdict::Correction || one.verdict == Verdict::Mechanical).collect();
    Captured { corrections, episodes, ..Captured::default() }
}
