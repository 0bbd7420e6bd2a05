//! Building episodes. An episode is one fixed change: the constructs on the agent's lines that were there to be fixed,
//! and which of those the fixes removed.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::exposed_lines::{EditWithLines, ExposedLine, ExposedLines};
use super::new_calls::{self, CalledName, NewCall};
use super::parsed_lines::{ParsedLines, WantedLines};
use super::removal_weight::{ConstructBalance, CorrectedFile, CorrectingCommit, removal_of_traits};
use crate::cache::Memo;
use crate::domain::{Change, Construct, Episode, Exposure, Site};
use crate::git::Repo;
use crate::history::diff::generated::Generated;
use crate::history::fixes::describe::DescribedEdit;
use crate::history::ownership::replay::Replay;
use crate::syntax;

/// An agent that rewrites more lines than this at once is redoing a design. That teaches no habit, so it is not parsed.
const MAX_REWORKED_LINES: usize = 12;

/// What parsing the files of one change gives.
#[derive(Serialize, Deserialize)]
struct ParsedChange {
    episode: Episode,
    /// For each of its corrections, the names that it starts to call.
    called: Vec<Vec<CalledName>>,
}

/// The episodes of the changes that habits are learned from, in the order of their first fix.
#[derive(Default)]
pub struct Episodes {
    /// Of the fixes that people made or asked for. Only these are recorded.
    pub corrected: Vec<Episode>,
    /// Of all fixes, rework included.
    pub with_rework: Vec<Episode>,
}

/// Returns the episodes, and the calls that the fixes introduce.
pub fn build(
    memo: &Memo<'_>,
    replay: &Replay<'_>,
    described: &[DescribedEdit<'_>],
    generated: &Generated,
) -> (Episodes, Vec<NewCall>) {
    let build_one = |(change, edits): (Change, Vec<&DescribedEdit<'_>>)| {
        let corrections: Vec<_> = edits.iter().copied().filter(|edit| !edit.correction.rework).collect();
        let (ParsedChange { episode, called }, without_rework) =
            parse_unless_known(memo, replay, generated, change, &edits, &corrections);
        let mut calls = Vec::new();
        for (edit, names) in edits.iter().zip(called) {
            calls.extend(names.into_iter().map(|name| NewCall::new(replay, edit, name)));
        }
        let corrected =
            corrections.first().map(|first| (first.edit.step, without_rework.unwrap_or_else(|| episode.clone())));
        (episode, corrected, calls)
    };
    let built: Vec<_> = edits_by_change(replay, described).into_par_iter().with_max_len(16).map(build_one).collect();

    let mut episodes = Episodes::default();
    let mut corrected = Vec::new();
    let mut calls = Vec::new();
    for (with_rework, corrected_alone, new_calls) in built {
        episodes.with_rework.push(with_rework);
        corrected.extend(corrected_alone);
        calls.extend(new_calls);
    }
    corrected.sort_by_key(|(first_step, episode)| (*first_step, episode.change));
    episodes.corrected = corrected.into_iter().map(|(_, episode)| episode).collect();
    (episodes, calls)
}

/// The edits that habits are learned from, grouped by change. Changes are in the order of their first fix.
fn edits_by_change<'a>(
    replay: &Replay<'_>,
    described: &'a [DescribedEdit<'a>],
) -> Vec<(Change, Vec<&'a DescribedEdit<'a>>)> {
    let mut by_change: BTreeMap<Change, Vec<&DescribedEdit<'_>>> = BTreeMap::new();
    for edit in described {
        if edit.teaches() && (!edit.correction.rework || is_targeted(replay, edit)) {
            by_change.entry(edit.correction.change).or_default().push(edit);
        }
    }
    let mut changes: Vec<_> = by_change.into_iter().collect();
    changes.sort_by_key(|(change, edits)| (edits[0].edit.step, *change));
    changes
}

/// Whether an edit removes few enough lines to have been about any one of them.
fn is_targeted(replay: &Replay<'_>, described: &DescribedEdit<'_>) -> bool {
    replay.hunk(described.edit).is_none_or(|hunk| (1..=MAX_REWORKED_LINES).contains(&hunk.deleted().count()))
}

/// Parses a change for all its `edits`. If some but not all of them are `corrections`, it also returns the episode of
/// those alone, which needs mostly the same lines.
fn parse_unless_known(
    memo: &Memo<'_>,
    replay: &Replay<'_>,
    generated: &Generated,
    change: Change,
    edits: &[&DescribedEdit<'_>],
    corrections: &[&DescribedEdit<'_>],
) -> (ParsedChange, Option<Episode>) {
    let all_lines = ExposedLines::of(memo, replay, edits);
    let is_mixed = !corrections.is_empty() && corrections.len() < edits.len();
    let corrected_lines = is_mixed.then(|| ExposedLines::of(memo, replay, corrections));
    let inputs_of = |lines| memo_inputs(replay, change, lines, generated);
    memo.get(&(inputs_of(&all_lines), corrected_lines.as_ref().map(inputs_of)), || {
        let mut parsed = ParsedLines::default();
        let mut parse = |lines| parse_change(memo.repo, replay, change, lines, &mut parsed);
        (parse(&all_lines), corrected_lines.as_ref().map(|lines| parse(lines).episode))
    })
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

fn parse_change(
    repo: &Repo,
    replay: &Replay<'_>,
    change: Change,
    lines: &ExposedLines<'_>,
    parsed: &mut ParsedLines,
) -> ParsedChange {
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
    parsed.add(repo, wanted);

    let sites = sites_by_construct(repo, lines, parsed);
    let mut removals = Vec::new();
    let mut called = Vec::new();
    for edits in by_commit {
        let commit = replay.plan.graph[replay.commit(edits[0].described.edit)].id;
        let balance = ConstructBalance::of(&correcting_commit(edits), parsed);
        for edit in edits {
            let DescribedEdit { edit: judged, correction } = edit.described;
            called.push(new_calls::names_introduced(repo, replay, edit.described, parsed));
            let file = CorrectedFile::read(repo, replay.file(judged), parsed, &balance);
            if let Some(hunk) = replay.hunk(judged) {
                removals.extend(file.iter().flat_map(|file| file.removals(hunk, &edit.removed, correction, commit)));
            } else if let Some(traits) = edit.removed.first() {
                let lost = match file {
                    Some(resaved) => resaved.lost_traits(),
                    None => Vec::from_iter(syntax::scratch_trait(&correction.path)),
                };
                removals.push(removal_of_traits(lost, traits.position, correction, commit));
            }
        }
    }
    // A line can be reformatted between its first exposure and its removal. Only the constructs that it was exposed
    // with count as removed.
    for removal in &mut removals {
        let is_at_removal = |sites: &Vec<Site>| sites.iter().any(|site| site.line == removal.line);
        removal.targeted.retain(|(construct, _)| sites.get(construct).is_some_and(is_at_removal));
    }
    let exposures = sites.into_iter().map(|(construct, sites)| Exposure { construct, sites }).collect();
    ParsedChange { episode: Episode { change, line_count: lines.line_count, exposures, removals }, called }
}

/// The exposed lines that have each construct.
fn sites_by_construct(repo: &Repo, lines: &ExposedLines<'_>, parsed: &ParsedLines) -> BTreeMap<Construct, Vec<Site>> {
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
