//! Reading a little history quickly, for hooks: a few new commits, or work that history will never show.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::authorship::{Authorship, Identities};
use super::commits::Commits;
use super::delta::Differ;
use super::generated::Generated;
use super::graph::{Graph, Horizon, Node, NodeId};
use super::heads::Heads;
use super::plan::{Plan, Pull};
use super::replay::{Edit, Replay};
use super::{compare, episodes, excerpts, verdict};
use crate::cache::{Memo, Memos};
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
    Ok(mine(repo, &Plan::of_graph(graph, head), |replay, edit| replay.commit(edit) == head))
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
    // A pull request can be weeks older than its squash.
    let horizon = Horizon::recent(repo, oldest, 8 * verdict::SOON, new.len() + 2 * LOOK_BACK)?;
    let plan = Plan::build(repo, head, &heads, &horizon, identities, Memos::Unused)?;
    let is_new = |id: NodeId| new.contains(&plan.graph[plan.landing(id)].id);
    let mut captured = mine(repo, &plan, |replay, edit| is_new(replay.commit(edit)));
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
    pub time: Timestamp,
    pub message: String,
}

/// The corrections in a run of states that are all one piece of work: an amended commit, or a work tree.
pub fn in_stages(repo: &Repo, identities: &Identities, base: Oid, stages: &[Stage]) -> Captured {
    let mut graph = Graph::default();
    let mut push = |stage: Option<&Stage>, parent: Option<NodeId>| {
        let author = Signature { time: stage.map(|stage| stage.time).unwrap_or_default(), ..Signature::default() };
        let (tree, message) =
            (stage.map_or(base, |stage| stage.tree), stage.map(|stage| stage.message.clone()).unwrap_or_default());
        let id = stage.and_then(|stage| stage.commit).unwrap_or(tree);
        let commit = Commit { id, tree, parents: Vec::new(), committer: author.clone(), author, message };
        let mut node = Node::new(&commit, parent.into_iter().collect(), identities);
        if let Some(stage) = stage {
            (node.who, node.is_committed) = (stage.who.clone(), stage.commit.is_some());
        }
        graph.push(node)
    };
    let mut head = push(None, None);
    let commits: Vec<NodeId> = stages
        .iter()
        .map(|stage| {
            head = push(Some(stage), Some(head));
            head
        })
        .collect();
    let mut plan = Plan::of_graph(graph, head);
    plan.add_pull(Pull { number: None, landing: head, squashed_head: None, commits, branch: None, lacks_head: false });
    // A file that is back as it was may only have been stashed.
    mine(repo, &plan, |replay, edit| {
        replay
            .file(edit)
            .after
            .as_ref()
            .is_some_and(|after| repo.file(base, &after.path).ok().flatten() != Some(after.blob))
    })
}

fn mine(repo: &Repo, plan: &Plan, keep: impl Fn(&Replay<'_>, &Edit) -> bool) -> Captured {
    let generated = Generated::load(repo, plan.graph[plan.head].tree);
    let (steps, _) = compare(&Differ::new(repo, &generated), plan, &plan.steps(), &Memo::unused(repo), &());
    let mut replay = Replay::run(plan, &steps, false);
    let mut edits = std::mem::take(&mut replay.edits);
    edits.retain(|edit| keep(&replay, edit));
    let described = excerpts::describe(&Memo::unused(repo), &replay, &edits);
    let (episodes, _) = episodes::build(&Memo::unused(repo), &replay, &described, &generated);
    let episodes = episodes.into_iter().map(|(episode, _)| episodes::settled(episode)).collect();
    let corrections = described.into_iter().map(|one| one.correction);
    let corrections =
        corrections.filter(|one| one.verdict == Verdict::Correction || one.verdict == Verdict::Mechanical).collect();
    Captured { corrections, episodes, ..Captured::default() }
}
