//! Building episodes. An episode is one corrected change: the constructs on the agent's lines that a person had before
//! them, and which of those the person removed.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::exposed_lines::{EditWithLines, ExposedLine, ExposedLines};
use super::new_calls::{self, CalledName, NewCall};
use super::parsed_lines::{ParsedLines, WantedLines};
use super::removal_weight::{ConstructBalance, CorrectedFile, CorrectingCommit};
use crate::cache::Memo;
use crate::domain::{Change, Construct, Episode, Exposure, Site};
use crate::git::Repo;
use crate::history::diff::generated::Generated;
use crate::history::fixes::describe::DescribedEdit;
use crate::history::ownership::replay::Replay;
use crate::syntax;

/// What parsing the files of one change gives.
#[derive(Serialize, Deserialize)]
struct ParsedChange {
    episode: Episode,
    /// For each of its corrections, the names that it starts to call.
    called: Vec<Vec<CalledName>>,
}

/// Returns an episode for each change that habits are learned from, and the calls that their corrections introduce.
pub fn build(
    memo: &Memo<'_>,
    replay: &Replay<'_>,
    described: &[DescribedEdit<'_>],
    generated: &Generated,
) -> (Vec<Episode>, Vec<NewCall>) {
    let build_one = |(change, edits): (Change, Vec<&DescribedEdit<'_>>)| {
        let lines = ExposedLines::of(memo, replay, &edits);
        let inputs = memo_inputs(replay, change, &lines, generated);
        let parsed = memo.get(&inputs, || parse_change(memo.repo, replay, change, &lines));
        let mut calls = Vec::new();
        for (edit, names) in edits.iter().zip(parsed.called) {
            calls.extend(names.into_iter().map(|name| NewCall::new(replay, edit, name)));
        }
        (parsed.episode, calls)
    };
    let (episodes, calls): (_, Vec<Vec<NewCall>>) =
        edits_by_change(described).into_par_iter().with_max_len(16).map(build_one).unzip();
    (episodes, calls.into_iter().flatten().collect())
}

/// The edits that habits are learned from, grouped by change. Changes are in the order of their first correction.
fn edits_by_change<'a>(described: &'a [DescribedEdit<'a>]) -> Vec<(Change, Vec<&'a DescribedEdit<'a>>)> {
    let mut by_change: BTreeMap<Change, Vec<&DescribedEdit<'_>>> = BTreeMap::new();
    for edit in described.iter().filter(|described| described.teaches()) {
        by_change.entry(edit.correction.change).or_default().push(edit);
    }
    let mut changes: Vec<_> = by_change.into_iter().collect();
    changes.sort_by_key(|(change, edits)| (edits[0].edit.step, *change));
    changes
}

/// All that [`parse_change`] depends on. A commit's id and the set of generated files stand for its hunks.
fn memo_inputs(replay: &Replay<'_>, change: Change, lines: &ExposedLines<'_>, generated: &Generated) -> impl Serialize {
    let mut edits = Vec::new();
    for EditWithLines { described: DescribedEdit { edit, correction }, removed } in &lines.edits {
        let commit = replay.plan.graph[replay.commit(edit)].id;
        edits.push((commit, edit.file, edit.hunk, edit.action, edit.restores, correction.id, removed));
    }
    (change, generated.key, &lines.by_version, edits)
}

fn parse_change(repo: &Repo, replay: &Replay<'_>, change: Change, lines: &ExposedLines<'_>) -> ParsedChange {
    let by_commit: Vec<&[EditWithLines<'_>]> =
        lines.edits.chunk_by(|a, b| a.described.edit.step == b.described.edit.step).collect();
    let correcting_commit = |edits: &[EditWithLines<'_>]| CorrectingCommit {
        diff: &replay.steps[edits[0].described.edit.step].diff,
        corrected_files: edits.iter().map(|edit| edit.described.edit.file).collect(),
    };
    let mut wanted = WantedLines::default();
    for (version, exposed) in &lines.by_version {
        wanted.add(version, exposed.iter().filter_map(|line| line.number));
    }
    for edits in &by_commit {
        correcting_commit(edits).add_lines_to(&mut wanted);
    }
    let parsed = wanted.parse(repo);

    let sites = sites_by_construct(repo, lines, &parsed);
    let mut removals = Vec::new();
    let mut called = Vec::new();
    for edits in by_commit {
        let commit = replay.plan.graph[replay.commit(edits[0].described.edit)].id;
        let balance = ConstructBalance::of(&correcting_commit(edits), &parsed);
        for edit in edits {
            let DescribedEdit { edit: judged, correction } = edit.described;
            called.push(new_calls::names_introduced(repo, replay, edit.described, &parsed));
            let Some(file) = CorrectedFile::read(repo, replay.file(judged), &parsed, &balance) else { continue };
            if let Some(hunk) = replay.hunk(judged) {
                removals.extend(file.removals(hunk, &edit.removed, correction, commit));
            } else if let Some(traits) = edit.removed.first() {
                removals.push(file.removal_of_traits(traits.position, correction, commit));
            }
        }
    }
    // A line can be reformatted between its first exposure and its removal. Only the constructs that it was exposed
    // with count as removed.
    for removal in &mut removals {
        let is_at_removal = |sites: &Vec<Site>| sites.iter().any(|site| site.line == removal.line);
        removal.purged.retain(|(construct, _)| sites.get(construct).is_some_and(is_at_removal));
    }
    let exposures = sites.into_iter().map(|(construct, sites)| Exposure { construct, sites }).collect();
    ParsedChange { episode: Episode { change, line_count: lines.line_count, exposures, removals }, called }
}

/// The exposed lines that have each construct.
fn sites_by_construct(
    repo: &Repo,
    lines: &ExposedLines<'_>,
    parsed: &ParsedLines<'_>,
) -> BTreeMap<Construct, Vec<Site>> {
    let mut by_construct: BTreeMap<Construct, Vec<Site>> = BTreeMap::new();
    let mut add = |construct: Construct, position: u32, context: Option<&str>| {
        let sites = by_construct.entry(construct).or_default();
        if sites.last().is_none_or(|site| site.line != position) {
            sites.push(Site { line: position, context: context.map(str::to_owned) });
        }
    };
    for (version, exposed) in &lines.by_version {
        for &ExposedLine { number, position } in exposed {
            if let Some(number) = number {
                for occurrence in parsed.on_line(version, number) {
                    add(occurrence.construct.clone(), position, occurrence.context);
                }
            } else if let Ok(text) = repo.text(version.blob) {
                for construct in syntax::file_traits(&version.path, &text) {
                    add(construct, position, None);
                }
            }
        }
    }
    by_construct
}
