//! Evidence from commits: who wrote which lines, and where people corrected an agent.
//!
//! [`plan`] orders the commits, [`delta`] compares each with its parent, and [`replay`] carries line ownership
//! through them, noting edits. The rest turns those edits into what detectors read.

mod authorship;
mod bookmark;
mod calls;
mod commits;
mod coverage;
mod delta;
pub mod demo;
mod doubt;
mod edit_type;
mod episodes;
mod excerpts;
mod fetch;
mod footprints;
mod generated;
mod graph;
mod hands;
mod heads;
mod helpers;
mod hunks;
mod landed;
mod layout;
mod likeness;
mod line_notes;
mod lineage;
mod marks;
mod message;
mod moves;
mod origin;
mod owners;
mod parsed;
mod plan;
mod purges;
mod query;
pub mod recent;
mod replay;
mod sequel;
mod sightings;
mod squash;
mod tally;
mod verdict;
mod work;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use thread_local::ThreadLocal;

pub use self::authorship::{Authorship, Identities, TOOL_TRAILER, Writer};
pub use self::bookmark::Bookmark;
pub use self::coverage::{Corrected, Summary};
pub use self::fetch::{Fetched, fetch};
pub use self::footprints::{Footprint, Repair};
pub use self::generated::Generated;
pub use self::heads::remote_of_heads;
pub use self::helpers::HelperUse;
pub use self::landed::{Addition, edited_lines};
pub use self::likeness::{Contents, Likeness};
pub use self::query::Query;
pub use self::sequel::{Later, MAX_LATER_COMMITS, Sequel};
pub use self::sightings::Sightings;
pub use self::tally::{Opened, Probe, Sight, Tally, Usage, Whose};
pub use self::work::Work;

use self::bookmark::Outline;
use self::delta::{Delta, Differ};
use self::excerpts::Described;
use self::graph::{Horizon, NodeId};
use self::heads::Heads;
use self::helpers::Helpers;
use self::plan::Plan;
use self::replay::Replay;
use self::sightings::Digest;
use crate::cache::{Key, LayerWriter, Memo, Memos};
use crate::domain::{Change, Correction, Episode, Oid, PrNumber, Source};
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

/// A commit, and what hooks had seen when it was HEAD.
pub type Place = (Oid, Digest);

/// All that a reading of history depends on, gathered without reading any.
pub struct Inputs {
    pub head: Oid,
    tree: Oid,
    heads: Heads,
    identities: Identities,
    shallow: Vec<Oid>,
    setting: Key,
    seen: Digest,
}

impl Inputs {
    pub fn gather(repo: &Repo, head: &Commit, identities: Identities) -> Result<Self> {
        let (head, tree) = (head.id, head.tree);
        let (heads, shallow) = (Heads::find(repo)?, repo.shallow_commits()?);
        let setting = Key::of(&(&shallow, repo.reference(line_notes::NOTES_REF)?, identities.fingerprint()));
        Ok(Self { head, tree, heads, seen: identities.seen.digest(), identities, shallow, setting })
    }

    /// Whether they draw on this clone's transcripts, so that the result is for this clone alone.
    pub fn are_local(&self) -> bool {
        self.identities.is_local
    }

    /// Stands for all of the inputs but those that a new commit changes: HEAD, the heads and what hooks saw.
    pub fn setting(&self) -> Key {
        self.setting
    }

    pub fn place(&self) -> Place {
        (self.head, self.seen)
    }

    /// HEAD and its first parents.
    pub fn earlier<'a>(&'a self, repo: &'a Repo) -> impl Iterator<Item = Place> + 'a {
        let step_back = |(commit, seen): &(Commit, Digest)| {
            let parent = repo.commit(*commit.parents.first()?).ok()?;
            // Otherwise an earlier commit could have the same fingerprint.
            let is_new = commit.author.time > parent.committer.time;
            Some((parent, if is_new { self.identities.seen.before(commit, *seen) } else { *seen }))
        };
        let head = repo.commit(self.head).ok().map(|head| (head, self.seen));
        std::iter::successors(head, step_back).map(|(commit, seen)| (commit.id, seen))
    }

    /// Equal for two runs only if they would read the same history the same way.
    pub fn fingerprint(&self) -> Key {
        Key::of(&(self.setting, self.seen, self.head, &self.heads.numbered, &self.heads.branches))
    }

    /// Whether a shallow clone's history ends at a commit.
    pub fn is_cut_at(&self, commit: Oid) -> bool {
        self.shallow.contains(&commit)
    }

    /// The branches that have a say in the plan.
    fn open_branches(&self, is_landed: impl Fn(Oid) -> bool) -> Vec<(String, Oid)> {
        let is_agents = |name: &str| self.identities.settings.agent_branches.matches(name);
        self.heads.branches.iter().filter(|(name, tip)| !is_landed(*tip) || is_agents(name)).cloned().collect()
    }

    fn plan(&self, repo: &Repo) -> Result<Plan> {
        self.plan_with(repo, &self.heads)
    }

    fn plan_with(&self, repo: &Repo, heads: &Heads) -> Result<Plan> {
        Plan::build(repo, self.head, heads, &Horizon::at(self.shallow.iter().copied()), &self.identities, Memos::Kept)
    }
}

/// How much of history to describe.
#[derive(Clone, Copy)]
pub enum Depth<'a> {
    /// Corrections, and all that detectors need. It leaves a [`Bookmark`] in the layer.
    Findings(&'a LayerWriter<'a>),
    /// What was written, and by whom: all that backtests need.
    Lines,
    /// Every edit to an agent's work, whatever its verdict, and nothing else.
    EveryEdit,
}

#[derive(Default)]
pub struct History {
    pub summary: Summary,
    pub sources: Vec<Source>,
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

pub fn read(repo: &Repo, inputs: &Inputs, depth: Depth<'_>, progress: &dyn Progress) -> Result<History> {
    progress.stage("Reading commits", 0);
    // The stages that read most objects each have the repository to themselves, so that what they mapped is let go.
    let plan = inputs.plan(&repo.reopen()?)?;
    let generated = Generated::load(repo, inputs.tree);
    let (steps, broken) = {
        let repo = &repo.reopen()?;
        compare(&Differ::new(repo, &generated), &plan, &plan.steps(), &Memos::Kept.open(repo, "deltas"), progress)
    };
    progress.stage("Following lines", 0);
    let every_edit = matches!(depth, Depth::EveryEdit);
    let mut replay = Replay::run(&plan, &steps, every_edit);
    let kind = if every_edit { "edits" } else { "corrections" };
    let layer = if let Depth::Findings(layer) = depth { Some(layer) } else { None };
    let (mut described, _) = {
        let (repo, edits) = (&repo.reopen()?, &replay.edits);
        rayon::join(
            || excerpts::describe(&Memos::Kept.open(repo, kind), &replay, edits),
            || layer.map(|layer| bookmark::write::owners(layer, &replay)),
        )
    };
    // Memory is near its peak from here on, and nothing has a use for these.
    replay.deleted = Default::default();
    let summary = coverage::summary(&plan, &described, &inputs.identities.marks);
    let mut sources = vec![coverage::history_source(&plan, &steps, &broken, !inputs.shallow.is_empty())];
    sources.extend(plan.notes_source.clone());
    let mut history = History { summary, sources, ..History::default() };
    history.pulls_read = plan.agent_squashes(|_| true).0;
    history.work = Work::complete(work::collect(&replay), work::corrected_lines(&plan, &described));
    let companions = footprints::companion_edits(&replay);
    if let Some(layer) = layer {
        progress.stage("Parsing corrected files", 0);
        (history.episodes, history.helper_uses) = parse(repo, inputs, &replay, &described, &generated, layer)?;
    }
    if !every_edit {
        let companions = excerpts::describe(&Memos::Kept.open(&repo.reopen()?, "companions"), &replay, &companions);
        let accept = || {
            let additions = landed::additions(repo, &replay, &generated);
            if let Some(layer) = layer {
                bookmark::write::origins(layer, &replay, &replay.edits);
                bookmark::write::pasts(layer, &replay, &described, &additions);
            }
            additions
        };
        let follow = || (footprints::collect(&replay, described.iter().chain(&companions)), landed::drafts(&replay));
        (history.additions, (history.footprints, history.drafts)) = rayon::join(accept, follow);
        described.extend(companions);
    }
    history.corrections = described.into_iter().map(|one| one.correction).collect();
    Ok(history)
}

/// What the corrections removed, and the helpers that they started to call.
fn parse(
    repo: &Repo,
    inputs: &Inputs,
    replay: &Replay<'_>,
    described: &[Described<'_>],
    generated: &Generated,
    layer: &LayerWriter<'_>,
) -> Result<(Vec<Episode>, Vec<HelperUse>)> {
    let (built, calls) = episodes::build(&Memos::Kept.open(&repo.reopen()?, "episodes"), replay, described, generated);
    let (episodes, layouts): (Vec<_>, _) =
        built.into_par_iter().map(|(one, layout)| (episodes::settled(one), layout)).unzip();
    let leave_bookmark = || {
        bookmark::write::outline(layer, &Outline::of(inputs, replay, generated), replay.plan);
        bookmark::write::episodes(layer, &episodes, layouts);
        bookmark::write::claims(layer, inputs, replay.plan, described);
    };
    let repo = &repo.reopen()?;
    let find_helpers = || Helpers::find(&Memos::Kept.open(repo, "helpers"), calls, inputs.tree, generated);
    let (helpers, ()) = rayon::join(find_helpers, leave_bookmark);
    bookmark::write::helpers(layer, &helpers);
    Ok((episodes, helpers.uses()))
}

/// The pull requests that these commits say they landed.
pub fn pull_numbers(repo: &Repo, commits: &BTreeSet<Oid>) -> BTreeSet<PrNumber> {
    commits.iter().filter_map(|&id| message::pr_number(&repo.commit(id).ok()?.message)).collect()
}

type Broken = Vec<(NodeId, String)>;

/// Compares every step with its parents. A commit that cannot be compared changes nothing, and is returned apart.
fn compare(
    differ: &Differ<'_>,
    plan: &Plan,
    steps: &[NodeId],
    memo: &Memo<'_>,
    progress: &dyn Progress,
) -> (Vec<(NodeId, Delta)>, Broken) {
    let graph = &plan.graph;
    progress.stage("Comparing commits", steps.len());
    let compare_one = |&id: &NodeId| {
        progress.advance();
        let (node, head) = (&graph[id], plan.squashed_head(id).map(|head| graph[head].tree));
        let parents: Vec<Option<Oid>> = node.parents.iter().map(|&parent| Some(graph[parent].tree)).collect();
        if node.is_boundary {
            return Ok(Delta::default());
        }
        memo.try_get(&(node.tree, &parents, head, differ.generated.key), || match head {
            _ if node.is_merge() => differ.merge(node.tree, &parents),
            Some(head) => differ.squash(node.tree, graph.parent_tree(id), head),
            None => differ.commit(node.tree, graph.parent_tree(id)),
        })
    };
    let known_paths = ThreadLocal::<RefCell<_>>::new();
    let compact = |mut delta: Delta| {
        delta.share_paths(&mut known_paths.get_or_default().borrow_mut());
        delta
    };
    // Packs store old versions as deltas from new ones, so newest first keeps the bases in the cache.
    let deltas: Vec<Result<Delta>> =
        steps.par_iter().rev().with_max_len(256).map(|id| compare_one(id).map(compact)).collect();
    let mut broken = Vec::new();
    let mut settle = |id: NodeId, delta: Result<Delta>| {
        delta.map_err(|error| broken.push((id, format!("{error:#}")))).unwrap_or_default()
    };
    let steps = steps.iter().zip(deltas.into_iter().rev()).map(|(&id, delta)| (id, settle(id, delta))).collect();
    (steps, broken)
}
