//! Leaving a bookmark. Each part is written as soon as it is known, since memory is at its peak by the end.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::{Claim, Deleted, Outline, Part, Past, bucket};
use crate::cache::ShelfWriter;
use crate::domain::{Change, Episode, Oid, Verdict};
use crate::history::excerpts::{self, Described};
use crate::history::graph::NodeId;
use crate::history::layout::Layout;
use crate::history::origin::Origin;
use crate::history::owners::Owned;
use crate::history::replay::Replay;
use crate::history::{Addition, Generated, Helpers, Inputs};

pub fn owners(shelf: &ShelfWriter, replay: &Replay<'_>) {
    shelf.put(Part::Lines.key(), &(&replay.writers, &replay.rejected));
    put_in_buckets(shelf, Part::Contents, replay.owners.contents().collect(), |content| *content.0);
    for (path, lines) in &replay.deleted {
        let mut deleted = Deleted::new();
        lines.iter().for_each(|(&line, &(by, _))| deleted.entry(by).or_default().push(line));
        shelf.put(Part::Deleted(path).key(), &deleted);
    }
}

fn put_in_buckets<T: Serialize>(
    shelf: &ShelfWriter,
    part: fn(u16) -> Part<'static>,
    mut all: Vec<T>,
    id: fn(&T) -> Oid,
) {
    all.sort_by_cached_key(|one| bucket(id(one)));
    for same in all.chunk_by(|a, b| bucket(id(a)) == bucket(id(b))) {
        shelf.put(part(bucket(id(&same[0]))).key(), &same);
    }
}

pub fn outline(shelf: &ShelfWriter, inputs: &Inputs, replay: &Replay<'_>, generated: &Generated) {
    let (plan, graph) = (replay.plan, &replay.plan.graph);
    put_in_buckets(shelf, Part::Landed, plan.landed().map(|id| &graph[id].id).collect(), |id| **id);
    plan.authors.iter().for_each(|(email, author)| shelf.put(Part::Author(email).key(), author));
    let is_landed = |tip: Oid| graph.find(tip).is_some_and(|id| plan.is_landed(id));
    let tips = inputs.heads.branches.iter().map(|&(_, tip)| tip).filter(|&tip| is_landed(tip));
    let outline = Outline {
        commit: inputs.head,
        tree: inputs.tree,
        generated: generated.key,
        has_agent_work: !replay.steps.is_empty(),
        has_heads: plan.has_heads,
        open_branches: inputs.open_branches(is_landed),
        landed_tips: tips.collect(),
        next_node: graph.next_id(),
    };
    shelf.put(Part::Outline.key(), &outline);
}

pub fn claims(shelf: &ShelfWriter, inputs: &Inputs, replay: &Replay<'_>, described: &[Described<'_>]) {
    let (plan, graph) = (replay.plan, &replay.plan.graph);
    let numbers = inputs.heads.numbered.keys().copied().chain(plan.pulls().filter_map(|(_, pull)| pull.number));
    let copies = graph.ids().filter(|&id| !plan.is_landed(id)).map(|id| Claim::copy_of(&graph[id]));
    let edits = described.iter().map(|one| Claim::Edit(one.correction.id));
    let mut buckets: BTreeMap<u8, Vec<u64>> = BTreeMap::new();
    for (bucket, hash) in numbers.map(Claim::Number).chain(copies).chain(edits).map(|one| one.hashed()) {
        buckets.entry(bucket).or_default().push(hash);
    }
    buckets.iter().for_each(|(&bucket, hashes)| shelf.put(Part::Claims(bucket).key(), hashes));
    let mut sought: BTreeMap<u64, Vec<_>> = BTreeMap::new();
    plan.sought_by_content.iter().for_each(|&(paths, diff)| sought.entry(paths).or_default().push(diff));
    sought.iter().for_each(|(&paths, diffs)| shelf.put(Part::Sought(paths).key(), diffs));
}

pub fn episodes(shelf: &ShelfWriter, episodes: &[Episode], layouts: Vec<Layout>) {
    shelf.put(Part::Corrected.key(), &episodes.iter().map(|one| one.change).collect::<Vec<Change>>());
    for (episode, layout) in episodes.iter().zip(layouts) {
        shelf.put(Part::Episode(episode.change).key(), episode);
        shelf.put(Part::Layout(episode.change).key(), &layout);
    }
}

pub fn helpers(shelf: &ShelfWriter, helpers: &Helpers) {
    shelf.put(Part::Helpers.key(), helpers);
}

/// The origin of each agent commit, and the past of each piece of work that it is in.
pub fn agent_work(shelf: &ShelfWriter, replay: &Replay<'_>, described: &[Described<'_>], additions: &[Addition]) {
    #[derive(Default)]
    struct Piece<'a> {
        agents: Vec<NodeId>,
        corrected: Option<NodeId>,
        additions: Vec<&'a Addition>,
    }
    let (plan, owners) = (replay.plan, &replay.owners);
    let mut pieces: BTreeMap<NodeId, Piece<'_>> = BTreeMap::new();
    for (_, &(id, _)) in replay.agent_steps() {
        pieces.entry(plan.landing(id)).or_default().agents.push(id);
    }
    for one in described.iter().filter(|one| one.correction.verdict == Verdict::Correction) {
        let (agent, piece) = (one.edit.agent, pieces.entry(plan.landing(one.edit.agent)).or_default());
        piece.corrected = Some(piece.corrected.map_or(agent, |first| first.min(agent)));
    }
    let accepted = |addition: &Addition| {
        let owned = owners.before(addition.step + 1, &addition.version);
        Owned::new(addition.by_agent.iter().flat_map(|lines| owned.runs_within(lines.clone())).collect(), None)
    };
    for addition in additions.iter().filter(|addition| !addition.by_agent.is_empty()) {
        for (_, writer) in replay.writers.runs(&accepted(addition)) {
            let known = &mut pieces.entry(plan.landing(writer)).or_default().additions;
            known.extend(known.last().is_none_or(|&last| !std::ptr::eq(last, addition)).then_some(addition));
        }
    }
    let filed = excerpts::changes_of_direct_commits(replay, &replay.edits);
    pieces.into_par_iter().for_each(|(landing, Piece { agents, corrected, additions })| {
        for &agent in &agents {
            shelf.put(Part::Origin(agent).key(), &Origin { filed: filed.get(&agent).copied(), ..plan.origin(agent) });
        }
        let past = Past {
            scope: replay.scope_of(landing),
            corrected: corrected.map(|agent| (agent, plan.graph[agent].as_agent().name)),
            accepted: additions.into_iter().map(|addition| (addition.clone(), accepted(addition))).collect(),
        };
        shelf.put(Part::Past(landing).key(), &past);
    });
}
