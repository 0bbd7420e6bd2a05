//! Evidence from commits: who wrote which lines, and where people corrected an agent.
//!
//! [`plan`] orders the commits, [`delta`] compares each with its parent, and [`replay`] carries line ownership
//! through them, noting edits. The rest turns those edits into what detectors read.

mod authorship;
mod coverage;
mod delta;
mod edit_type;
mod episodes;
mod excerpts;
mod fetch;
mod footprints;
mod generated;
mod graph;
mod heads;
mod helpers;
mod hunks;
mod landed;
mod line_notes;
mod marks;
mod message;
mod moves;
mod owners;
mod parsed;
mod plan;
mod purges;
pub mod recent;
mod replay;
pub mod sample;
mod squash;
mod verdict;
mod work;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;

pub use self::authorship::{Authorship, Identities, TOOL_TRAILER, Writer};
pub use self::coverage::{Corrected, Summary};
pub use self::fetch::{Fetched, fetch};
pub use self::footprints::{Footprint, Repair};
pub use self::helpers::HelperUse;
pub use self::landed::{Addition, Query, Usage, usage, written_lines};
pub use self::work::Work;

use self::delta::{Delta, Differ};
pub use self::generated::Generated;
use self::graph::{Horizon, NodeId};
use self::heads::Heads;
use self::plan::Plan;
use self::replay::Replay;
use crate::domain::{Change, Correction, Episode, Oid, PrNumber, Source, Unreadable};
use crate::git::{Commit, Repo};

/// Told of long work as it goes.
pub trait Progress: Sync {
    /// Starts a stage of `total` units, or of unknown length for 0.
    fn stage(&self, _name: &'static str, _total: usize) {}
    fn advance(&self) {}
    fn finish(&self) {}
}

/// Reports nothing.
impl Progress for () {}

/// All that a reading of history depends on, gathered without reading any.
pub struct Inputs {
    pub head: Oid,
    tree: Oid,
    heads: Heads,
    identities: Identities,
    shallow: Vec<Oid>,
}

impl Inputs {
    pub fn gather(repo: &Repo, head: &Commit, identities: Identities) -> Result<Self> {
        let (head, tree) = (head.id, head.tree);
        Ok(Self { head, tree, heads: Heads::find(repo)?, identities, shallow: repo.shallow_commits()? })
    }

    /// Equal for two runs only if they would read the same history the same way.
    pub fn fingerprint(&self, repo: &Repo) -> Result<String> {
        let (notes, identities) = (repo.reference(line_notes::NOTES_REF)?, self.identities.fingerprint());
        Ok(format!("{} {:?} {:?} {notes:?} {identities}", self.head, self.heads, self.shallow))
    }

    fn plan(&self, repo: &Repo) -> Result<Plan> {
        self.plan_with(repo, &self.heads)
    }

    fn plan_with(&self, repo: &Repo, heads: &Heads) -> Result<Plan> {
        Plan::build(repo, self.head, heads, &Horizon::at(self.shallow.iter().copied()), &self.identities)
    }
}

/// How much of history to describe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Corrections, and all that detectors need.
    Findings,
    /// What was written, and by whom: all that backtests need.
    Lines,
    /// Every edit to an agent's work, whatever its verdict, and nothing else.
    EveryEdit,
}

#[derive(Default)]
pub struct History {
    pub summary: Summary,
    pub sources: Vec<Source>,
    /// The objects that this clone lacks; once one arrives, the same commits say more. `None` if they are unknown.
    pub missing: Option<Vec<Oid>>,
    /// Oldest first. Holds edits of other verdicts too, where a finding could cite them.
    pub corrections: Vec<Correction>,
    pub pulls_read: Vec<PrNumber>,
    pub episodes: Vec<Episode>,
    pub helper_uses: Vec<HelperUse>,
    pub footprints: BTreeMap<Change, Footprint>,
    pub additions: Vec<Addition>,
    pub drafts: Vec<Addition>,
    pub work: Vec<Work>,
}

pub fn read(repo: &Repo, inputs: &Inputs, depth: Depth, progress: &dyn Progress) -> Result<History> {
    progress.stage("Reading commits", 0);
    let plan = inputs.plan(repo)?;
    let generated = Generated::load(repo, inputs.tree);
    let (steps, broken) = compare(&Differ { repo, generated: &generated }, &plan, progress);
    progress.stage("Following lines", 0);
    let replay = Replay::run(&plan, &steps, depth == Depth::EveryEdit);
    let mut described = excerpts::describe(repo, &replay, &replay.edits);
    let summary = coverage::summary(&plan, &described, &inputs.identities.marks);
    let mut sources = vec![coverage::history_source(&plan, &steps, &broken, !inputs.shallow.is_empty())];
    sources.extend(plan.notes_source.clone());
    let unread = steps.iter().flat_map(|(_, delta)| &delta.unread).filter(|(_, why)| *why == Unreadable::Missing);
    let heads = plan.unreadable_heads.iter().map(|number| inputs.heads.numbered[number]);
    let missing = unread.map(|(version, _)| version.blob).chain(plan.graph.missing.iter().copied()).chain(heads);
    let mut history =
        History { summary, sources, missing: broken.is_empty().then(|| missing.collect()), ..History::default() };
    history.pulls_read = plan.agent_squashes(|_| true).0;
    history.work = work::collect(&replay, &described);
    let companions = footprints::companion_edits(&replay);
    if depth == Depth::Findings {
        progress.stage("Parsing corrected files", 0);
        let (episodes, parsed) = episodes::build(repo, &replay, &described);
        history.episodes = episodes;
        history.helper_uses = helpers::find(repo, &replay, &described, &parsed, &generated);
    }
    if depth != Depth::EveryEdit {
        (history.additions, history.drafts) =
            rayon::join(|| landed::additions(repo, &replay, &generated), || landed::drafts(&replay));
        described.extend(excerpts::describe(repo, &replay, &companions));
        history.footprints = footprints::collect(&replay, described.iter());
    }
    history.corrections = described.into_iter().map(|one| one.correction).collect();
    Ok(history)
}

/// The pull requests that these commits say they landed.
pub fn pull_numbers(repo: &Repo, commits: &BTreeSet<Oid>) -> BTreeSet<PrNumber> {
    commits.iter().filter_map(|&id| message::pr_number(&repo.commit(id).ok()?.message)).collect()
}

type Broken = Vec<(NodeId, String)>;

/// Compares every step with its parents. A commit that cannot be compared changes nothing, and is returned apart.
fn compare(differ: &Differ<'_>, plan: &Plan, progress: &dyn Progress) -> (Vec<(NodeId, Delta)>, Broken) {
    let (graph, steps) = (&plan.graph, plan.steps());
    progress.stage("Comparing commits", steps.len());
    let compare_one = |&id: &NodeId| {
        let (node, parent) = (&graph[id], graph.parent_tree(id));
        progress.advance();
        match plan.squashed_head(id) {
            _ if node.is_boundary => Ok(Delta::default()),
            _ if node.is_merge() => {
                differ.merge(node.tree, &node.parents.iter().map(|&p| Some(graph[p].tree)).collect::<Vec<_>>())
            }
            Some(head) => differ.squash(node.tree, parent, graph[head].tree),
            None => differ.commit(node.tree, parent),
        }
    };
    // Packs store old versions as deltas from new ones, so newest first keeps the bases in the cache.
    let deltas: Vec<Result<Delta>> = steps.par_iter().rev().with_max_len(256).map(compare_one).collect();
    let mut broken = Vec::new();
    let mut settle = |id: NodeId, delta: Result<Delta>| {
        delta.map_err(|error| broken.push((id, format!("{error:#}")))).unwrap_or_default()
    };
    let steps = steps.iter().zip(deltas.into_iter().rev()).map(|(&id, delta)| (id, settle(id, delta))).collect();
    (steps, broken)
}
