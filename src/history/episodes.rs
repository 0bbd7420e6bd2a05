//! Building episodes: the agent's lines that a person had before them, and the constructs they took out.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::calls::{self, Call, Called};
use super::delta::Version;
use super::excerpts::Described;
use super::generated::Generated;
use super::layout::{Exposed, Layout, PathIndex, Scope};
use super::owners::Step;
use super::parsed::{Parsed, Wanted};
use super::purges::{self, Balance};
use super::replay::Replay;
use super::verdict::Action;
use crate::cache::Memo;
use crate::domain::{Change, Construct, Episode, Exposure, Oid, Removal, Site};
use crate::git::Repo;
use crate::syntax;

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

/// The edits that habits are learned from, in the order of each change's first.
pub fn by_change<'a>(described: &'a [Described<'a>]) -> Vec<(Change, Vec<&'a Described<'a>>)> {
    let mut by_change: BTreeMap<Change, Vec<&Described<'_>>> = BTreeMap::new();
    for one in described.iter().filter(|one| one.edit.judgement.teaches) {
        by_change.entry(one.correction.change).or_default().push(one);
    }
    let mut changes = Vec::from_iter(by_change);
    changes.sort_by_key(|(change, edits)| (edits[0].edit.step, *change));
    changes
}

/// Each episode is yet to be [`settled`].
pub fn build(
    memo: &Memo<'_>,
    replay: &Replay<'_>,
    described: &[Described<'_>],
    generated: &Generated,
) -> (Vec<(Episode, Layout)>, Vec<Call>) {
    let build_one = |(change, edits)| {
        let (outline, layout) = outline(memo, replay, change, edits);
        let inputs = outline.inputs(replay, generated);
        let (episode, called): Filled = memo.get(&inputs, || fill(memo.repo, replay, &outline));
        let calls = outline.edits.iter().zip(called).flat_map(|((one, _), called)| Call::each(replay, one, called));
        ((episode, layout), calls.collect::<Vec<_>>())
    };
    let (episodes, calls): (_, Vec<Vec<Call>>) =
        by_change(described).into_par_iter().with_max_len(16).map(build_one).unzip();
    (episodes, calls.into_iter().flatten().collect())
}

/// A line can be reformatted between its first showing and its removal. Only what it was shown with is purged.
pub fn settled(mut episode: Episode) -> Episode {
    for removal in &mut episode.removals {
        removal.purged.retain(|(construct, _)| {
            let found = episode.exposures.binary_search_by_key(&construct, |exposure| &exposure.construct);
            found.is_ok_and(|at| episode.exposures[at].sites.iter().any(|site| site.line == removal.line))
        });
    }
    episode
}

/// The files of a scope, as each commit with one of these edits found them.
pub fn files_before(
    memo: &Memo<'_>,
    replay: &Replay<'_>,
    edits: &[&Described<'_>],
    Scope { paths, .. }: &Scope,
) -> Vec<(Step, PathIndex, Oid)> {
    let mut files = Vec::new();
    for step in edits.chunk_by(|a, b| a.edit.step == b.edit.step).map(|edits| edits[0].edit.step) {
        let Some(tree) = replay.plan.graph.parent_tree(replay.steps[step].0) else { continue };
        let look_up = || paths.iter().map(|path| memo.repo.file(tree, path).ok().flatten()).collect();
        let blobs: Vec<Option<Oid>> = memo.get(&("files", tree, paths), look_up);
        files.extend((0..).zip(blobs).filter_map(|(index, blob)| Some((step, index, blob?))));
    }
    files
}

fn outline<'a>(
    memo: &Memo<'_>,
    replay: &Replay<'_>,
    change: Change,
    edits: Vec<&'a Described<'a>>,
) -> (Outline<'a>, Layout) {
    let scope = replay.scope(&edits);
    let (commits, paths) = (&scope.commits, Vec::from_iter(&scope.paths));
    let (mut seen, mut shown) = (FxHashSet::default(), Vec::new());
    for (step, index, blob) in files_before(memo, replay, &edits, &scope) {
        let version = Version { path: paths[index as usize].clone(), blob };
        let owned = replay.owners.before(step, &version);
        let as_file = owned.creator.filter(|id| commits.contains(id)).map(|id| (None, Exposed::File(id, index)));
        let own = replay.writers.runs(owned).filter(|(_, writer)| commits.contains(writer));
        let own = own.flat_map(|(run, _)| run.lines()).map(|(line, id)| (Some(line), Exposed::Line(id)));
        // A formatter can split one line into several, which then share its id.
        let fresh: Lines<Exposed> = as_file.into_iter().chain(own).filter(|line| !seen.contains(&line.1)).collect();
        seen.extend(fresh.iter().map(|(_, exposed)| *exposed));
        shown.extend((!fresh.is_empty()).then_some((index, version, fresh)));
    }
    shown.sort_by_key(|(index, ..)| *index);
    let (mut positions, mut lines) = (FxHashMap::<Exposed, Position>::default(), Vec::new());
    for (index, exposed) in shown.iter().flat_map(|(index, _, fresh)| fresh.iter().map(|line| (*index, line.1))) {
        positions.entry(exposed).or_insert_with(|| {
            lines.push((index, exposed));
            lines.len() as Position - 1
        });
    }
    let place = |lines: Lines<Exposed>| -> Lines<Position> {
        lines.into_iter().filter_map(|(line, exposed)| Some((line, *positions.get(&exposed)?))).collect()
    };
    let outline = Outline {
        change,
        line_count: positions.len() as u32,
        shown: shown.into_iter().map(|(_, version, lines)| (version, place(lines))).collect(),
        edits: edits.into_iter().map(|one| (one, place(removed_by(replay, one, &paths)))).collect(),
    };
    (outline, Layout { scope, lines })
}

fn removed_by(replay: &Replay<'_>, Described { edit, .. }: &Described<'_>, paths: &[&Arc<str>]) -> Lines<Exposed> {
    let Some(before) = &replay.file(edit).before else { return Vec::new() };
    let owned = replay.owners.before(edit.step, before);
    match replay.hunk(edit).filter(|_| edit.action != Action::Resave) {
        Some(hunk) => {
            hunk.deleted().filter_map(|(line, _)| Some((Some(line), Exposed::Line(owned.at(line)?)))).collect()
        }
        None => {
            vec![(None, Exposed::File(edit.agent, paths.partition_point(|&path| *path < before.path) as PathIndex))]
        }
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
    let exposures = sites.into_iter().map(|(construct, sites)| Exposure { construct, sites }).collect();
    (Episode { change: outline.change, line_count: outline.line_count, exposures, removals }, called)
}
