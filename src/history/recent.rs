//! Reading a little history quickly, for hooks: a few new commits, or work that history will never show.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::authorship::identities::{Authorship, Identities, Writer};
use super::authorship::merge_message;
use super::diff::commit_diff::FileDiff;
use super::diff::differ::Differ;
use super::diff::generated::Generated;
use super::features::episodes;
use super::fixes::describe::describe;
use super::graph::commit_graph::Graph;
use super::graph::commits::CommitReader;
use super::graph::horizon::Horizon;
use super::graph::node::{Node, NodeId};
use super::graph::plan::{Plan, Pull};
use super::graph::pull_heads::{PullHeads, PullRequests};
use super::graph::pulls::build_plan;
use super::ownership::partial_replay::PartialReplay;
use super::ownership::{mixed_commit, verdict};
use super::staged;
use crate::cache::{Memo, Memos};
use crate::domain::attribution::LineAuthorship;
use crate::domain::request::Request;
use crate::domain::{Correction, Episode, Oid, PrNumber, Timestamp, Verdict};
use crate::git::{Commit, Repo, Signature};

/// How many commits before the new ones are searched for the agent's work. The agenda finds older work later.
const LOOK_BACK: usize = 32;
/// A larger pull is left to `git improve capture`, so that no git command is held up.
const MAX_NEW_COMMITS: usize = 200;

/// What is to be recorded in the ledger.
#[derive(Default)]
pub struct Captured {
    pub corrections: Vec<Correction>,
    pub episodes: Vec<Episode>,
    /// The squashed agent pull requests whose own commits were read.
    pub pulls_read: Vec<PrNumber>,
    /// The squashed agent pull requests whose own commits this clone lacks.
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
    let head = graph.add(&CommitReader::new(&Memo::unused(repo), identities), commit.id, &horizon)?;
    // Most commits follow no agent, or touch nothing that it did.
    if !touches_an_agents_file(repo, &graph, head) {
        return Ok(Captured::default());
    }
    let without_pulls = Plan::of_graph(graph, head);
    let generated = Generated::load(repo, commit.tree);
    let differ = Differ::new(repo, &generated);
    // Looking for the heads of squashes reads every branch, so it waits until there seems to be a correction.
    if PartialReplay::new(&differ, &without_pulls, |id| id == head).run().edits.is_empty() {
        return Ok(Captured::default());
    }
    let plan = plan_with_squashed_heads(repo, identities, commit, &without_pulls.graph)?.unwrap_or(without_pulls);
    Ok(find_corrections(&differ, &plan, |id| id == plan.head))
}

/// Whether `head` changes any file that an earlier agent commit in the graph changed.
fn touches_an_agents_file(repo: &Repo, graph: &Graph, head: NodeId) -> bool {
    let by_agent: Vec<NodeId> = graph.ids().rev().filter(|&id| id != head && graph[id].has_agent_work()).collect();
    if by_agent.is_empty() {
        return false;
    }
    let changed_paths = |id: NodeId| {
        // A commit that cannot be compared shows no correction here. The agenda reports it.
        let changes = repo.changes(graph[id].tree, &[graph.parent_tree(id)]).unwrap_or_default();
        changes.into_iter().map(|change| change.path)
    };
    let touched: FxHashSet<Arc<str>> = changed_paths(head).collect();
    by_agent.into_iter().flat_map(changed_paths).any(|path| touched.contains(&path))
}

/// A plan that sees inside recent squashes, if this clone has the head of any. Some of their lines may be people's.
fn plan_with_squashed_heads(
    repo: &Repo,
    identities: &Identities,
    commit: &Commit,
    recent: &Graph,
) -> Result<Option<Plan>> {
    let mut heads = PullHeads::find(repo)?;
    heads.numbered.retain(|&number, _| recent.ids().any(|id| recent[id].pr == Some(number)));
    heads.branches.retain(|&(_, tip)| recent.find(tip).is_none());
    if heads.numbered.is_empty() && heads.branches.is_empty() {
        return Ok(None);
    }
    let horizon = horizon_with_pulls(repo, commit.author.time, 1)?;
    let plan = build_plan(repo, commit.id, &heads, &PullRequests::new(), &horizon, identities, Memos::Unused)?;
    let has_squashed_head = plan.pulls().any(|pull| pull.squashed_head.is_some());
    Ok(has_squashed_head.then_some(plan))
}

/// A horizon that is far enough behind the new commits for their pull requests, which can be weeks older.
fn horizon_with_pulls(repo: &Repo, oldest_new_commit: Timestamp, new_commits: usize) -> Result<Horizon> {
    Horizon::recent(repo, oldest_new_commit, 8 * verdict::SOON, new_commits + 2 * LOOK_BACK)
}

/// The corrections in newly arrived commits, and in any copy of their pull requests that this clone has.
pub fn in_commits(repo: &Repo, identities: &Identities, head: Oid, old_head: Oid) -> Result<Captured> {
    let new: FxHashSet<Oid> =
        repo.revisions(&format!("{old_head}..{head}"), Some(MAX_NEW_COMMITS))?.into_iter().collect();
    let commits: Vec<Commit> = new.iter().map(|&id| repo.commit(id)).collect::<Result<_>>()?;
    let Some(oldest) = commits.iter().map(|commit| commit.author.time).min() else { return Ok(Captured::default()) };
    let named: Vec<PrNumber> = commits.iter().flat_map(|commit| merge_message::pr_numbers(&commit.message)).collect();
    let mut heads = PullHeads::find(repo)?;
    heads.numbered.retain(|number, _| named.contains(number));
    let horizon = horizon_with_pulls(repo, oldest, new.len())?;
    let plan = build_plan(repo, head, &heads, &PullRequests::new(), &horizon, identities, Memos::Unused)?;

    let is_new = |id: NodeId| new.contains(&plan.graph[plan.landing(id)].id);
    let generated = Generated::load(repo, plan.graph[plan.head].tree);
    let captured = find_corrections(&Differ::new(repo, &generated), &plan, is_new);
    let squashes = plan.agent_squashes(|pull| is_new(pull.landing));
    Ok(Captured { pulls_read: squashes.read, pending: squashes.pending, ..captured })
}

/// One state of the files, and who brought it about.
#[derive(Clone)]
pub struct Stage {
    pub tree: Oid,
    /// `None` for a state that was never committed.
    pub commit: Option<Oid>,
    pub who: Authorship,
    /// Who wrote which lines, if they are not all the work of `who`.
    pub hands: Option<LineAuthorship>,
    /// The prompt that an agent was answering.
    pub request: Option<Request>,
    pub time: Timestamp,
    pub message: String,
}

impl Stage {
    pub fn of(commit: &Commit, identities: &Identities) -> Self {
        Self {
            tree: commit.tree,
            commit: Some(commit.id),
            who: identities.classify(commit),
            hands: identities.hook_records.line_authorship(commit.fingerprint()).cloned(),
            request: None,
            time: commit.author.time,
            message: commit.message.clone(),
        }
    }

    /// The uncommitted files as an agent's turn left them.
    pub fn of_turn(tree: Oid, who: Authorship, time: Timestamp, skill: Option<&str>, phase: Option<&str>) -> Self {
        let mut message = String::from("Work in progress\n");
        for (key, value) in [("Improve-Skill", skill), ("Improve-Phase", phase)] {
            if let Some(value) = value {
                message.push_str(&format!("\n{key}: {value}"));
            }
        }
        Self { tree, commit: None, who, hands: None, request: None, time, message }
    }

    pub fn has_agent_work(&self) -> bool {
        self.who.writer == Writer::Agent || self.hands.as_ref().is_some_and(|lines| lines.agent.is_some())
    }

    /// The stage as a commit for a graph. One that was never committed goes by the id of its tree.
    fn node(&self, parent: Option<NodeId>, identities: &Identities) -> Node {
        let author = Signature { time: self.time, ..Signature::default() };
        let commit = Commit {
            id: self.commit.unwrap_or(self.tree),
            tree: self.tree,
            parents: Vec::new(),
            committer: author.clone(),
            author,
            message: self.message.clone(),
        };
        Node {
            who: self.who.clone(),
            hook_record: self.hands.clone().map(Box::new),
            is_committed: self.commit.is_some(),
            ..Node::new(&commit, parent.into_iter().collect(), identities)
        }
    }
}

/// The corrections in a run of stages that are all one piece of work, such as an amended commit or a work tree.
///
/// `base` is the tree before the first stage. A `waiting` file has changes that are not in the last stage, so what is
/// gone from it may only have been put aside.
pub fn in_stages(repo: &Repo, identities: &Identities, base: Oid, stages: &[Stage], waiting: &[String]) -> Captured {
    let start = Stage {
        tree: base,
        commit: None,
        who: Authorship::new(Writer::Unknown, "", ""),
        hands: None,
        request: None,
        time: Timestamp::default(),
        message: String::new(),
    };
    let mut graph = Graph::default();
    let mut head = graph.push(start.node(None, identities));
    let mut commits = Vec::new();
    let mut requests = FxHashMap::default();
    for stage in stages {
        head = graph.push(stage.node(Some(head), identities));
        commits.push(head);
        requests.extend(stage.request.map(|request| (head, request)));
    }
    let mut plan = Plan::of_graph(graph, head);
    plan.add_pull(Pull::new(None, head, commits));

    let counts = |file: &FileDiff| {
        let Some(after) = &file.after else { return false };
        // If the file is back as it was, the agent's whole edit may only have been put aside too.
        let is_as_in_base = repo.file(base, &after.path).is_ok_and(|blob| blob == Some(after.blob));
        !is_as_in_base && !waiting.iter().any(|path| *path == *after.path)
    };
    let generated = Generated::load(repo, plan.graph[head].tree);
    let (corrections, episodes) = staged::fixes(&Differ::new(repo, &generated), &plan, &requests, counts);
    Captured { corrections, episodes, ..Captured::default() }
}

/// Who wrote which lines of a commit that came about in these steps. Each step leads from a tree to a stage.
pub fn hands(repo: &Repo, identities: &Identities, commit: &Commit, steps: &[(Oid, Stage)]) -> Result<LineAuthorship> {
    let named_writer = identities.classify(commit).writer;
    let is_all_by_named_writer =
        steps.iter().all(|(_, stage)| stage.who.writer == named_writer && stage.hands.is_none());
    if is_all_by_named_writer || !matches!(named_writer, Writer::Agent | Writer::Human) {
        return Ok(LineAuthorship::default());
    }
    let generated = Generated::load(repo, commit.tree);
    let differ = Differ::new(repo, &generated);
    let mut compared = Vec::new();
    for (before, stage) in steps {
        compared.push((stage.node(None, identities), differ.commit(stage.tree, Some(*before))?));
    }
    let commit_diff = differ.commit(commit.tree, Some(repo.tree_before(commit)?))?;
    Ok(mixed_commit::attribute_lines(&compared, &commit_diff, named_writer))
}

/// The corrections that the new commits make, with their episodes.
fn find_corrections(differ: &Differ<'_>, plan: &Plan, is_new: impl Fn(NodeId) -> bool) -> Captured {
    let mut partial = PartialReplay::new(differ, plan, is_new);
    // An episode is about every file of the change that was corrected, so those are followed too.
    let corrected: FxHashSet<NodeId> = partial.run().edits.iter().map(|edit| plan.landing(edit.agent)).collect();
    partial.follow_files_of(|id| corrected.contains(&plan.landing(id)));
    let mut replay = partial.run();
    let edits = std::mem::take(&mut replay.edits);

    let memo = Memo::unused(differ.repo);
    let described = describe(&memo, &replay, &edits);
    let (episodes, _) = episodes::build(&memo, &replay, &described, differ.generated);
    let mut corrections: Vec<Correction> = described.into_iter().map(|edit| edit.correction).collect();
    corrections.retain(|edit| matches!(edit.verdict, Verdict::Correction | Verdict::Mechanical));
    Captured { corrections, episodes: episodes.corrected, ..Captured::default() }
}
