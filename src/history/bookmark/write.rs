//! Leaving a bookmark, or moving one. Each part is written as soon as it is known, since memory peaks at the end.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::{Accepted, Claim, Deleted, Outline, Part, Past, bucket};
use crate::cache::LayerWriter;
use crate::domain::{Change, Episode, Oid, PrNumber, Verdict};
use crate::history::excerpts::{self, Described};
use crate::history::graph::NodeId;
use crate::history::heads::Heads;
use crate::history::layout::Layout;
use crate::history::origin::Origin;
use crate::history::owners::Owned;
use crate::history::plan::Plan;
use crate::history::replay::{Edit, Replay};
use crate::history::{Addition, Helpers, Inputs};

pub fn owners(layer: &LayerWriter<'_>, replay: &Replay<'_>) {
    layer.put(Part::Lines.key(), &(&replay.writers, &replay.rejected));
    append_to_buckets(layer, Part::Contents, replay.owners.contents().collect(), |content| *content.0);
    let is_new = |by: &NodeId| !replay.plan.earlier.contains_key(by);
    for (path, lines) in replay.deleted.iter().filter(|(_, lines)| lines.values().any(|(by, _)| is_new(by))) {
        let mut deleted = Deleted::new();
        lines.iter().for_each(|(&line, &(by, _))| deleted.entry(by).or_default().push(line));
        layer.put(Part::Deleted(path).key(), &deleted);
    }
}

fn append_to_buckets<T: Serialize>(
    layer: &LayerWriter<'_>,
    part: fn(u16) -> Part<'static>,
    mut all: Vec<T>,
    id: fn(&T) -> Oid,
) {
    all.sort_by_cached_key(|one| bucket(id(one)));
    for same in all.chunk_by(|a, b| bucket(id(a)) == bucket(id(b))) {
        layer.append(part(bucket(id(&same[0]))).key(), same);
    }
}

pub fn outline(layer: &LayerWriter<'_>, outline: &Outline, plan: &Plan) {
    append_to_buckets(layer, Part::Landed, plan.landed().map(|id| (&plan.graph[id].id, id)).collect(), |one| *one.0);
    plan.authors.iter().for_each(|(email, author)| layer.put(Part::Author(email).key(), author));
    layer.put(Part::Outline.key(), outline);
}

pub fn claims(layer: &LayerWriter<'_>, inputs: &Inputs, plan: &Plan, described: &[Described<'_>]) {
    let (graph, heads) = (&plan.graph, &inputs.heads);
    let (pulls, named) = (plan.pulls().map(|(_, pull)| pull.number), plan.landed().map(|id| graph[id].pr));
    let numbers = pulls.chain(named).flatten().map(Claim::Number);
    let read = heads.numbered.iter().filter(|(_, tip)| layer.is_base() || graph.find(**tip).is_some());
    let copy = |id| if plan.is_landed(id) { Claim::Landed } else { Claim::Unlanded }(graph[id].fingerprint());
    let commits = graph.ids().map(copy).chain(commits_of_one_head(plan, heads));
    let edits = described.iter().map(|one| Claim::Edit(one.correction.id));
    let claims = numbers.chain(read.map(|(&number, _)| Claim::Head(number))).chain(commits).chain(edits);
    let mut buckets: BTreeMap<u8, Vec<u64>> = BTreeMap::new();
    for (bucket, hash) in claims.map(|one| one.hashed()) {
        buckets.entry(bucket).or_default().push(hash);
    }
    buckets.iter().for_each(|(&bucket, hashes)| layer.append(Part::Claims(bucket).key(), hashes));
    let mut sought: BTreeMap<u64, Vec<_>> = BTreeMap::new();
    plan.sought_by_content.iter().for_each(|&(paths, diff)| sought.entry(paths).or_default().push(diff));
    sought.iter().for_each(|(&paths, diffs)| layer.append(Part::Sought(paths).key(), diffs));
}

/// Hands each tip's name down to its ancestors, children first.
fn commits_of_one_head(plan: &Plan, heads: &Heads) -> Vec<Claim<'static>> {
    // `None` stands for a branch, or for several heads.
    let hold = |holders: &mut BTreeMap<NodeId, Option<PrNumber>>, id: NodeId, by: Option<_>| {
        if !plan.is_landed(id) {
            holders.entry(id).and_modify(|holder| *holder = by.filter(|_| *holder == by)).or_insert(by);
        }
    };
    let (mut holders, mut claims) = (BTreeMap::new(), Vec::new());
    let numbered = heads.numbered.iter().map(|(&number, &tip)| (tip, Some(number)));
    for (tip, by) in numbered.chain(heads.tips().map(|tip| (tip, None))) {
        plan.graph.find(tip).into_iter().for_each(|id| hold(&mut holders, id, by));
    }
    while let Some((id, by)) = holders.pop_last() {
        plan.graph[id].parents.iter().for_each(|&parent| hold(&mut holders, parent, by));
        claims.extend(by.filter(|_| plan.pull_id(id).is_none()).map(|number| Claim::OnlyIn(number, plan.graph[id].id)));
    }
    claims
}

pub fn episodes(layer: &LayerWriter<'_>, episodes: &[Episode], layouts: Vec<Layout>) {
    let is_new = |change: &Change| !layer.had(Part::Layout(*change).key());
    layer.append(Part::Corrected.key(), &Vec::from_iter(episodes.iter().map(|one| one.change).filter(is_new)));
    for (episode, layout) in episodes.iter().zip(layouts) {
        layer.put(Part::Episode(episode.change).key(), episode);
        layer.put(Part::Layout(episode.change).key(), &layout);
    }
}

pub fn helpers(layer: &LayerWriter<'_>, helpers: &Helpers) {
    layer.put(Part::Helpers.key(), helpers);
}

/// Of each agent commit that is new, or whose first correction is.
pub fn origins(layer: &LayerWriter<'_>, replay: &Replay<'_>, edits: &[Edit]) {
    let (plan, filed) = (replay.plan, excerpts::changes_of_direct_commits(replay, edits));
    let newly_filed = plan.earlier.iter().filter(|(agent, origin)| origin.filed.as_ref() != filed.get(agent));
    let agents = replay.agent_steps().map(|(_, (id, _))| id).chain(newly_filed.map(|(agent, _)| agent));
    Vec::from_iter(agents).into_par_iter().for_each(|&agent| {
        layer.put(Part::Origin(agent).key(), &Origin { filed: filed.get(&agent).copied(), ..plan.origin(agent) });
    });
}

/// Of each piece of agent work that is new, was corrected, or has lines in these additions.
pub fn pasts(layer: &LayerWriter<'_>, replay: &Replay<'_>, described: &[Described<'_>], additions: &[Addition]) {
    #[derive(Default)]
    struct Piece<'a> {
        corrected: Option<NodeId>,
        additions: Vec<&'a Addition>,
    }
    let (plan, owners) = (replay.plan, &replay.owners);
    let mut pieces: BTreeMap<NodeId, Piece<'_>> = BTreeMap::new();
    for (_, &(id, _)) in replay.agent_steps() {
        pieces.entry(plan.landing(id)).or_default();
    }
    for one in described.iter().filter(|one| one.correction.verdict == Verdict::Correction) {
        let (agent, piece) = (one.edit.agent, pieces.entry(plan.landing(one.edit.agent)).or_default());
        piece.corrected = Some(piece.corrected.map_or(agent, |first| first.min(agent)));
    }
    let lines = |addition: &Addition| {
        let owned = owners.before(addition.step + 1, &addition.version);
        Owned::new(addition.by_agent.iter().flat_map(|lines| owned.runs_within(lines.clone())).collect(), None)
    };
    for addition in additions.iter().filter(|addition| !addition.by_agent.is_empty()) {
        for (_, writer) in replay.writers.runs(&lines(addition)) {
            let known = &mut pieces.entry(plan.landing(writer)).or_default().additions;
            known.extend(known.last().is_none_or(|&last| !std::ptr::eq(last, addition)).then_some(addition));
        }
    }
    let accepted =
        |one: &Addition| Accepted { commit: replay.steps[one.step].0, addition: one.clone(), lines: lines(one) };
    pieces.into_par_iter().for_each(|(landing, Piece { corrected, additions })| {
        let blank = || Past { scope: replay.scope_of(landing), corrected: None, accepted: Vec::new() };
        let mut past = layer.earlier(Part::Past(landing).key()).unwrap_or_else(blank);
        let corrected = corrected.map(|agent| (agent, plan.origin(agent).agent.name));
        past.corrected = past.corrected.into_iter().chain(corrected).min();
        past.accepted.extend(additions.into_iter().map(accepted));
        layer.put(Part::Past(landing).key(), &past);
    });
}
