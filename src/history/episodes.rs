//! Building episodes: the agent's lines that a person had before them, and the constructs they took out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::calls::{self, Call, Called};
use super::delta::Version;
use super::excerpts::Described;
use super::generated::Generated;
use super::graph::NodeId;
use super::owners::{LineId, Step};
use super::parsed::{Parsed, Wanted};
use super::purges::{self, Balance};
use super::replay::Replay;
use super::verdict::Action;
use crate::cache::{Memo, Memos};
use crate::domain::{Change, Construct, Episode, Exposure, Oid, Removal, Site};
use crate::git::Repo;
use crate::syntax;

/// Something of the agent's that a person could have changed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Exposed<'a> {
    Line(LineId),
    /// A new file as a whole.
    File(NodeId, &'a str),
}

/// A place among an episode's exposed lines.
type Position = u32;

/// Lines of one version, where `None` stands for the file's traits.
type Lines<T> = Vec<(Option<u32>, T)>;

/// An episode before parsing.
struct Outline<'a> {
    change: Change,
    line_count: u32,
    /// Each exposed line, in the first version that a person saw it in.
    shown: Vec<(Version, Lines<Position>)>,
    /// Each edit, with the exposed lines that it removed.
    edits: Vec<(&'a Described<'a>, Lines<Position>)>,
}

/// An episode, and what each of its edits starts calling.
type Filled = (Episode, Vec<Vec<Called>>);

pub fn build(
    repo: &Repo,
    replay: &Replay<'_>,
    described: &[Described<'_>],
    generated: &Generated,
    memos: Memos,
) -> (Vec<Episode>, Vec<Call>) {
    let mut by_change: BTreeMap<Change, Vec<&Described<'_>>> = BTreeMap::new();
    for one in described.iter().filter(|one| one.edit.judgement.teaches) {
        by_change.entry(one.correction.change).or_default().push(one);
    }
    let memo = memos.open(repo, "episodes");
    let step_of: FxHashMap<NodeId, Step> = replay.steps.iter().enumerate().map(|(step, (id, _))| (*id, step)).collect();
    let build_one = |(change, edits)| {
        let outline = outline(&memo, replay, &step_of, change, edits);
        let (episode, called): Filled = memo.get(&outline.inputs(replay, generated), || fill(repo, replay, &outline));
        let calls = outline.edits.iter().zip(called).flat_map(|((one, _), called)| Call::each(replay, one, called));
        (episode, calls.collect::<Vec<_>>())
    };
    let mut changes = Vec::from_iter(by_change);
    changes.sort_by_key(|(change, edits)| (edits[0].edit.step, *change));
    let (episodes, calls): (Vec<Episode>, Vec<Vec<Call>>) =
        changes.into_par_iter().with_max_len(16).map(build_one).unzip();
    (episodes, calls.into_iter().flatten().collect())
}

fn outline<'a>(
    memo: &Memo<'_>,
    replay: &Replay<'_>,
    step_of: &FxHashMap<NodeId, Step>,
    change: Change,
    edits: Vec<&'a Described<'a>>,
) -> Outline<'a> {
    let plan = replay.plan;
    let commits: FxHashSet<NodeId> = match plan.pull(edits[0].edit.agent) {
        Some(pull) => pull.commits.iter().copied().collect(),
        None => edits.iter().map(|one| one.edit.agent).collect(),
    };
    let deltas = commits.iter().filter_map(|commit| Some(&replay.steps[*step_of.get(commit)?].1));
    let files = deltas.flat_map(|delta| &delta.files).chain(edits.iter().map(|one| replay.file(one.edit)));
    let paths: BTreeSet<&Arc<str>> =
        files.flat_map(|file| file.before.iter().chain(&file.after)).map(|v| &v.path).collect();
    let (mut seen, mut shown) = (FxHashSet::default(), Vec::new());
    for step in edits.chunk_by(|a, b| a.edit.step == b.edit.step).map(|edits| edits[0].edit.step) {
        let Some(tree) = plan.graph.parent_tree(replay.steps[step].0) else { continue };
        let look_up = || paths.iter().map(|path| memo.repo.file(tree, path).ok().flatten()).collect();
        let blobs: Vec<Option<Oid>> = memo.get(&("files", tree, &paths), look_up);
        for (&path, blob) in paths.iter().zip(blobs).filter_map(|(path, blob)| Some((path, blob?))) {
            let version = Version { path: path.clone(), blob };
            let owned = replay.owners.before(step, &version);
            let as_file = owned.creator.filter(|id| commits.contains(id)).map(|id| (None, Exposed::File(id, path)));
            let own = replay.owners.written_by(owned, |writer| commits.contains(&writer)).into_iter();
            let exposed = as_file.into_iter().chain(own.map(|(line, id)| (Some(line), Exposed::Line(id))));
            // A formatter can split one line into several, which then share its id.
            let fresh: Lines<Exposed<'_>> = exposed.filter(|(_, exposed)| !seen.contains(exposed)).collect();
            seen.extend(fresh.iter().map(|(_, exposed)| *exposed));
            shown.extend((!fresh.is_empty()).then_some((version, fresh)));
        }
    }
    shown.sort_by(|a, b| a.0.path.cmp(&b.0.path));
    let mut positions: FxHashMap<Exposed<'_>, Position> = FxHashMap::default();
    for &(_, exposed) in shown.iter().flat_map(|(_, lines)| lines) {
        let next = positions.len() as Position;
        positions.entry(exposed).or_insert(next);
    }
    let place = |lines: Lines<Exposed<'_>>| -> Lines<Position> {
        lines.into_iter().filter_map(|(line, exposed)| Some((line, *positions.get(&exposed)?))).collect()
    };
    Outline {
        change,
        line_count: positions.len() as u32,
        shown: shown.into_iter().map(|(version, lines)| (version, place(lines))).collect(),
        edits: edits.into_iter().map(|one| (one, place(removed_by(replay, one)))).collect(),
    }
}

fn removed_by<'a>(replay: &Replay<'a>, Described { edit, .. }: &Described<'_>) -> Lines<Exposed<'a>> {
    let Some(before) = &replay.file(edit).before else { return Vec::new() };
    let owned = replay.owners.before(edit.step, before);
    match replay.hunk(edit).filter(|_| edit.action != Action::Resave) {
        Some(hunk) => {
            hunk.deleted().filter_map(|(line, _)| Some((Some(line), Exposed::Line(owned.at(line)?)))).collect()
        }
        None => vec![(None, Exposed::File(edit.agent, &before.path))],
    }
}

impl Outline<'_> {
    /// A commit's id and the set of generated files decide its hunks.
    fn inputs(&self, replay: &Replay<'_>, generated: &Generated) -> impl Serialize {
        let edits = self.edits.iter().map(|(Described { edit, correction }, removed)| {
            let commit = replay.plan.graph[replay.commit(edit)].id;
            (commit, edit.file, edit.hunk, edit.action, edit.restores, correction.id, removed)
        });
        (self.change, generated.key, &self.shown, edits.collect::<Vec<_>>())
    }

    fn wanted<'a>(&'a self, replay: &Replay<'a>) -> Wanted<'a> {
        let mut wanted = Wanted::default();
        self.shown.iter().for_each(|(version, lines)| wanted.add(version, lines.iter().filter_map(|line| line.0)));
        for edits in self.edits.chunk_by(|a, b| a.0.edit.step == b.0.edit.step) {
            Balance::want(&replay.steps[edits[0].0.edit.step].1, edits.iter().map(|one| one.0.edit.file), &mut wanted);
        }
        wanted
    }

    fn sites(&self, repo: &Repo, parsed: &Parsed<'_>) -> BTreeMap<Construct, Vec<Site>> {
        let mut sites: BTreeMap<Construct, Vec<Site>> = BTreeMap::new();
        let mut add = |construct: Construct, line: Position, context: Option<&str>| {
            let sites = sites.entry(construct).or_default();
            if sites.last().is_none_or(|site| site.line != line) {
                sites.push(Site { line, context: context.map(str::to_owned) });
            }
        };
        for (version, lines) in &self.shown {
            for &(line, position) in lines {
                if let Some(line) = line {
                    let found = parsed.on_line(version, line).iter();
                    found.for_each(|found| add(found.construct.clone(), position, found.context));
                } else if let Ok(text) = repo.text(version.blob) {
                    syntax::file_traits(&version.path, &text).into_iter().for_each(|found| add(found, position, None));
                }
            }
        }
        sites
    }
}

fn fill(repo: &Repo, replay: &Replay<'_>, outline: &Outline<'_>) -> Filled {
    let parsed = &outline.wanted(replay).parse(repo);
    let sites = outline.sites(repo, parsed);
    let (mut removals, mut called): (Vec<Removal>, Vec<Vec<Called>>) = Default::default();
    for edits in outline.edits.chunk_by(|a, b| a.0.edit.step == b.0.edit.step) {
        let (id, delta) = &replay.steps[edits[0].0.edit.step];
        let (commit, balance) =
            (replay.plan.graph[*id].id, Balance::of(delta, edits.iter().map(|one| one.0.edit.file), parsed));
        for edits in edits.chunk_by(|a, b| a.0.edit.file == b.0.edit.file) {
            let file = replay.file(edits[0].0.edit);
            called.extend(calls::started(repo, replay, edits.iter().map(|one| one.0), parsed));
            let Some(edited) = purges::EditedFile::read(repo, file, parsed, &balance) else { continue };
            for (one, removed) in edits {
                let position = |line| removed.binary_search_by_key(&line, |found| found.0).ok().map(|at| removed[at].1);
                match replay.hunk(one.edit).filter(|_| one.edit.action != Action::Resave) {
                    Some(hunk) => {
                        removals.extend(edited.removals(hunk, &one.correction, commit, |line| position(Some(line))))
                    }
                    None => {
                        removals.extend(position(None).map(|line| edited.flipped_traits(line, &one.correction, commit)))
                    }
                }
            }
        }
    }
    // A line can be reformatted between its first showing and its removal.
    for removal in &mut removals {
        let is_exposed =
            |construct: &Construct| sites.get(construct).is_some_and(|s| s.iter().any(|s| s.line == removal.line));
        removal.purged.retain(|(construct, _)| is_exposed(construct));
    }
    let exposures = sites.into_iter().map(|(construct, sites)| Exposure { construct, sites }).collect();
    (Episode { change: outline.change, line_count: outline.line_count, exposures, removals }, called)
}
