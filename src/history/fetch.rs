//! Fetching what an ordinary clone lacks: the heads of merged pull requests, the notes on who wrote each line, and the
//! contents of a partial clone.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::graph::NOTES_REF;
use super::graph::commit_graph::Graph;
use super::graph::commits::CommitReader;
use super::graph::horizon::Horizon;
use super::graph::plan::Plan;
use super::graph::pull_heads::{FetchedHeads, PullHeads};
use super::inputs::Inputs;
use super::progress::Progress;
use crate::cache::Memo;
use crate::domain::{Oid, PrNumber};
use crate::git::{Remote, Repo, pull_number_in};

/// Each batch is kept as it arrives, so that an interrupted fetch can be resumed.
const HEADS_PER_FETCH: usize = 1_000;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Fetched {
    /// Pull request heads that the remote offers.
    pub offered: usize,
    pub fetched: Vec<PrNumber>,
    pub already_present: usize,
    /// Merged agent pull requests that the remote has no head for.
    pub unavailable: Vec<PrNumber>,
    /// File contents brought into a partial clone.
    pub blobs: usize,
}

impl Fetched {
    /// Adds what a second fetch from the same remote brought.
    pub fn add(&mut self, later: Self) {
        self.fetched.extend(later.fetched);
        self.fetched.sort();
        self.fetched.dedup();
        self.unavailable = later.unavailable;
        self.blobs += later.blobs;
    }
}

pub enum NotesFetched {
    NothingNew,
    Updated,
    /// The remote and this clone each have notes that the other lacks. This is the remote's tip.
    Diverged(Oid),
}

/// Brings the notes in which git-ai records who wrote each line. The ref is that tool's, so it only ever moves forward.
pub fn fetch_line_notes(repo: &Repo, remote: &Remote<'_>, theirs: Oid, dry_run: bool) -> Result<NotesFetched> {
    let ours = repo.reference(NOTES_REF)?;
    if ours == Some(theirs) {
        return Ok(NotesFetched::NothingNew);
    }
    remote.fetch_whole(theirs)?;
    if let Some(ours) = ours {
        if repo.is_ancestor(theirs, ours) {
            return Ok(NotesFetched::NothingNew);
        }
        if !repo.is_ancestor(ours, theirs) {
            return Ok(NotesFetched::Diverged(theirs));
        }
    }
    if !dry_run {
        ensure!(repo.swap_ref(NOTES_REF, ours, Some(theirs))?, "another program changed {NOTES_REF} meanwhile");
    }
    Ok(NotesFetched::Updated)
}

pub fn fetch(
    repo: &Repo,
    inputs: &Inputs,
    remote: &Remote<'_>,
    dry_run: bool,
    progress: &dyn Progress,
) -> Result<Fetched> {
    progress.stage("Listing pull requests", 0);
    let listed = remote.list(&["refs/pull/*/head", "refs/merge-requests/*/head"])?;
    let offered: Vec<(PrNumber, Oid)> =
        listed.iter().filter_map(|(name, id)| Some((pull_number_in(name)?, *id))).collect();
    let mut plan = inputs.plan(repo, &inputs.heads)?;
    let mut result = Fetched { offered: offered.len(), ..Fetched::default() };

    let offered_numbers: BTreeSet<PrNumber> = offered.iter().map(|&(number, _)| number).collect();
    progress.finish();

    // The head of a release names the pull requests that were squashed into it, so one round can call for another.
    let mut considered = BTreeSet::new();
    loop {
        let possibly_merged = plan.possibly_merged(&offered_numbers);
        let mut wanted = Vec::new();
        for &(number, id) in &offered {
            if !possibly_merged.contains(&number) || !considered.insert(number) {
                continue;
            }
            if inputs.heads.numbered.get(&number) == Some(&id) && plan.graph.find(id).is_some() {
                result.already_present += 1;
            } else {
                wanted.push((number, id));
            }
        }
        if dry_run || wanted.is_empty() {
            result.fetched.extend(wanted.iter().map(|&(number, _)| number));
            break;
        }
        result.fetched.extend(fetch_heads(repo, inputs, remote, &plan, wanted)?);
        plan = inputs.plan(repo, &PullHeads::find(repo)?)?;
    }
    result.fetched.sort();
    result.unavailable = plan.agent_squashes(|_| true).pending;
    result.unavailable.retain(|number| !offered_numbers.contains(number));

    if remote.is_promisor() {
        let absent = absent_blobs(repo, &plan);
        if !dry_run && !absent.is_empty() {
            remote.fill(&absent)?;
        }
        result.blobs = absent.len();
    }
    Ok(result)
}

/// Fetches heads and stores them. Returns the numbers of those that came whole.
fn fetch_heads(
    repo: &Repo,
    inputs: &Inputs,
    remote: &Remote<'_>,
    plan: &Plan,
    mut wanted: Vec<(PrNumber, Oid)>,
) -> Result<Vec<PrNumber>> {
    // The newest matter most, should the fetch be interrupted.
    wanted.sort_by_key(|&(number, _)| std::cmp::Reverse(number));
    let mut stored = FetchedHeads::read(repo)?;
    let mut fetched = Vec::new();
    for batch in wanted.chunks(HEADS_PER_FETCH) {
        remote.fetch(&batch.iter().map(|&(_, id)| id).collect::<Vec<_>>())?;
        let complete = complete_heads(repo, inputs, plan, batch.to_vec());
        stored.add(repo, &remote.name, &complete)?;
        fetched.extend(complete.iter().map(|&(number, _)| number));
    }
    Ok(fetched)
}

/// The heads that came with all their ancestors. A shallow remote sends heads without them, and a ref that kept such a
/// head alive would make this repository corrupt.
fn complete_heads(repo: &Repo, inputs: &Inputs, plan: &Plan, heads: Vec<(PrNumber, Oid)>) -> Vec<(PrNumber, Oid)> {
    let main_line = Horizon::at(plan.landed().map(|id| plan.graph[id].id));
    let memo = Memo::unused(repo);
    let reader = CommitReader::new(&memo, &inputs.identities);
    let mut graph = Graph::default();
    let mut complete = Vec::new();
    for (number, id) in heads {
        if graph.add(&reader, id, &main_line).is_ok() && graph.missing.is_empty() {
            complete.push((number, id));
        } else {
            log::debug!("left out the head of {number}, which came without some of its commits");
            // Another head may share the incomplete commits, and has to find that out for itself.
            graph = Graph::default();
        }
    }
    complete
}

/// The versions of files that the analysis will read and this clone lacks.
fn absent_blobs(repo: &Repo, plan: &Plan) -> Vec<Oid> {
    let graph = &plan.graph;
    let commits = plan.replay_order();
    let mut tree_pairs: Vec<(Oid, Option<Oid>)> =
        commits.iter().map(|&id| (graph[id].tree, graph.parent_tree(id))).collect();
    // Two trees are read whole: the one before the first agent work, and HEAD's.
    let first_landed = commits.iter().find(|&&id| plan.is_landed(id));
    if let Some(tree) = first_landed.and_then(|&id| graph.parent_tree(id)) {
        tree_pairs.push((tree, None));
    }
    tree_pairs.push((graph[plan.head].tree, None));
    // A tree that this clone lacks names no blobs to ask for. The agenda reports it, and says how to fetch it.
    let changes =
        tree_pairs.par_iter().flat_map_iter(|&(tree, parent)| repo.changes(tree, &[parent]).unwrap_or_default());
    let blobs: BTreeSet<Oid> =
        changes.flat_map_iter(|change| change.before.into_iter().chain([change.after]).flatten()).collect();
    blobs.into_iter().filter(|&blob| !repo.has_object(blob)).collect()
}
