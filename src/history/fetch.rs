//! Bringing what a normal clone lacks: the heads of merged pull requests, and a partial clone's contents.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::commits::Commits;
use super::graph::{Graph, Horizon};
use super::heads::{self, Anchor, Heads};
use super::plan::Plan;
use super::{Inputs, Progress};
use crate::cache::Memo;
use crate::domain::{Oid, PrNumber};
use crate::git::{Remote, Repo};

/// Each batch is kept as it arrives, so an interrupted fetch resumes.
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
        listed.iter().filter_map(|(name, id)| Some((heads::number_in(name)?, *id))).collect();
    let plan = inputs.plan(repo)?;
    let graph = &plan.graph;
    let named: BTreeSet<PrNumber> = plan.landed().filter_map(|id| graph[id].pr).collect();
    // A rebased pull request, or a squash with its own title, names no number: any head may be the one.
    let has_unnamed_work = plan.landed().any(|id| graph[id].has_agent_work() && plan.pull(id).is_none());
    let merged = offered.iter().filter(|(number, _)| has_unnamed_work || named.contains(number));
    let is_present =
        |(number, id): &(PrNumber, Oid)| inputs.heads.numbered.get(number) == Some(id) && graph.find(*id).is_some();
    let (present, mut wanted): (Vec<(PrNumber, Oid)>, Vec<_>) = merged.partition(|head| is_present(head));
    wanted.sort_by_key(|&(number, _)| std::cmp::Reverse(number));
    let offered_numbers: BTreeSet<PrNumber> = offered.iter().map(|(number, _)| *number).collect();
    let (_, pending) = plan.agent_squashes(|_| true);
    let mut fetched = Fetched {
        offered: offered.len(),
        already_present: present.len(),
        unavailable: pending.into_iter().filter(|number| !offered_numbers.contains(number)).collect(),
        ..Fetched::default()
    };
    progress.finish();
    let mut anchor = Anchor::read(repo)?;
    for batch in wanted.chunks(HEADS_PER_FETCH) {
        let mut batch = batch.to_vec();
        if !dry_run {
            remote.fetch(&batch.iter().map(|(_, id)| *id).collect::<Vec<_>>())?;
            keep_whole_heads(repo, inputs, &plan, &mut batch);
            anchor.add(repo, &remote.name, &batch)?;
        }
        fetched.fetched.extend(batch.iter().map(|(number, _)| *number));
    }
    fetched.fetched.sort();
    if remote.is_promisor() {
        let absent = absent_blobs(repo, &inputs.plan_with(repo, &Heads::find(repo)?)?);
        if !dry_run && !absent.is_empty() {
            remote.fill(&absent)?;
        }
        fetched.blobs = absent.len();
    }
    Ok(fetched)
}

/// A shallow remote sends heads without their ancestors. Keeping one alive would make this repository corrupt.
fn keep_whole_heads(repo: &Repo, inputs: &Inputs, plan: &Plan, heads: &mut Vec<(PrNumber, Oid)>) {
    let cut = Horizon::at(plan.landed().map(|id| plan.graph[id].id));
    let memo = Memo::unused(repo);
    let (mut graph, commits) = (Graph::default(), Commits::new(&memo, &inputs.identities));
    heads.retain(|(_, id)| {
        let whole = graph.add(&commits, *id, &cut).is_ok() && graph.missing.is_empty();
        if !whole {
            graph = Graph::default();
        }
        whole
    });
}

/// The file versions that mining will read and this clone lacks.
fn absent_blobs(repo: &Repo, plan: &Plan) -> Vec<Oid> {
    let (graph, steps) = (&plan.graph, plan.steps());
    let base = steps.iter().find(|&&id| plan.is_landed(id)).and_then(|&id| graph.parent_tree(id));
    let whole_trees = base.into_iter().chain([graph[plan.head].tree]).map(|tree| (tree, None));
    let pairs: Vec<_> = steps.iter().map(|&id| (graph[id].tree, graph.parent_tree(id))).chain(whole_trees).collect();
    let changes = pairs.par_iter().flat_map_iter(|&(tree, parent)| repo.changes(tree, &[parent]).unwrap_or_default());
    let blobs: BTreeSet<Oid> =
        changes.flat_map_iter(|change| change.before.into_iter().chain([change.after]).flatten()).collect();
    blobs.into_iter().filter(|&blob| !repo.has_object(blob)).collect()
}
