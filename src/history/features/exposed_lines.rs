//! Choosing the lines that an episode is about, and numbering them.
//!
//! A line is *exposed* if the agent wrote it in the fixed change, and it was still there when a fix was made. The fix
//! could have removed any of these lines, so they are what the removed ones are compared with.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::cache::Memo;
use crate::domain::{Language, Oid};
use crate::history::diff::commit_diff::FileVersion;
use crate::history::fixes::describe::DescribedEdit;
use crate::history::graph::node::NodeId;
use crate::history::ownership::owners::LineId;
use crate::history::ownership::replay::{JudgedEdit, Replay};
use crate::history::ownership::steps::StepIndex;

/// If a change exposes more lines than this, only those in the files that were fixed count. Nobody weighed each of so
/// many lines, and parsing them would take most of an agenda's time and memory.
const MAX_LINES_IN_ALL_FILES: usize = 600;

/// An exposed line of one version of a file.
#[derive(Clone, Copy, Serialize)]
pub struct ExposedLine {
    /// Its number in that version. `None` stands for the traits of the whole file, which count as one more line.
    pub number: Option<u32>,
    /// Its number among all the exposed lines of the episode.
    pub position: u32,
}

/// A correction, with the exposed lines that it removed, in order.
pub struct EditWithLines<'a> {
    pub described: &'a DescribedEdit<'a>,
    pub removed: Vec<ExposedLine>,
}

/// An episode before anything is parsed.
pub struct ExposedLines<'a> {
    pub line_count: u32,
    /// Each exposed line, in the first version of its file that a person had before them.
    pub by_version: Vec<(FileVersion, Vec<ExposedLine>)>,
    pub edits: Vec<EditWithLines<'a>>,
}

/// Identifies something of the agent's that a person could change, across the versions of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ExposedId {
    Line(LineId),
    /// The traits of a new file, by the commit that created it and the index of its path.
    NewFile(NodeId, usize),
}

/// A line's number in one version, as in [`ExposedLine::number`], and its id.
type NumberedId = (Option<u32>, ExposedId);

impl<'a> ExposedLines<'a> {
    /// `edits` are the corrections of one change, in the order of replay.
    pub fn of(memo: &Memo<'_>, replay: &Replay<'_>, edits: &[&'a DescribedEdit<'a>]) -> Self {
        let commits = commits_of_change(replay, edits);
        let paths = paths_of_change(replay, &commits, edits);
        let mut first_seen = first_seen_lines(memo, replay, edits, &commits, &paths);
        if first_seen.iter().map(|(_, lines)| lines.len()).sum::<usize>() > MAX_LINES_IN_ALL_FILES {
            let fixed_versions = edits.iter().flat_map(|described| replay.file(described.edit).versions());
            let fixed_paths: BTreeSet<&Arc<str>> = fixed_versions.map(|version| &version.path).collect();
            first_seen.retain(|(version, _)| fixed_paths.contains(&version.path));
        }

        let mut positions: FxHashMap<ExposedId, u32> = FxHashMap::default();
        for (_, lines) in &first_seen {
            for &(_, id) in lines {
                let next = positions.len() as u32;
                positions.entry(id).or_insert(next);
            }
        }
        let with_positions = |lines: Vec<NumberedId>| -> Vec<ExposedLine> {
            let exposed = lines.into_iter().filter_map(|(number, id)| Some((number, *positions.get(&id)?)));
            exposed.map(|(number, position)| ExposedLine { number, position }).collect()
        };
        let with_lines = |&described: &&'a DescribedEdit<'a>| EditWithLines {
            described,
            removed: with_positions(removed_lines(replay, described.edit, &paths)),
        };
        Self {
            line_count: positions.len() as u32,
            by_version: first_seen.into_iter().map(|(version, lines)| (version, with_positions(lines))).collect(),
            edits: edits.iter().map(with_lines).collect(),
        }
    }
}

/// The commits of the corrected pull request, or else the corrected direct commits.
fn commits_of_change(replay: &Replay<'_>, edits: &[&DescribedEdit<'_>]) -> BTreeSet<NodeId> {
    match replay.plan.pull(edits[0].edit.agent) {
        Some(pull) => pull.commits.iter().copied().collect(),
        None => edits.iter().map(|described| described.edit.agent).collect(),
    }
}

/// The paths that the change or its fixes touched, sorted.
fn paths_of_change(replay: &Replay<'_>, commits: &BTreeSet<NodeId>, edits: &[&DescribedEdit<'_>]) -> Vec<Arc<str>> {
    let in_change = commits.iter().filter_map(|&commit| replay.diff_of(commit)).flat_map(|diff| &diff.files);
    let corrected = edits.iter().map(|described| replay.file(described.edit));
    let versions = in_change.chain(corrected).flat_map(|file| file.versions());
    let mut paths: BTreeSet<&Arc<str>> = versions.map(|version| &version.path).collect();
    // There is much rework, and most of it is to one language of several. Lines in the others need not be parsed.
    let has_rework = edits.iter().any(|described| described.correction.rework);
    let are_all_to_lines = edits.iter().all(|described| described.edit.hunk.is_some());
    if has_rework && are_all_to_lines {
        let fixed_versions = edits.iter().flat_map(|described| replay.file(described.edit).versions());
        let languages: BTreeSet<Language> = fixed_versions.map(|version| Language::of(&version.path)).collect();
        paths.retain(|path| languages.contains(&Language::of(path)));
    }
    paths.into_iter().cloned().collect()
}

/// The exposed lines, each in the version in which a correcting commit first found it. They are ordered by path, and
/// then by commit.
fn first_seen_lines(
    memo: &Memo<'_>,
    replay: &Replay<'_>,
    edits: &[&DescribedEdit<'_>],
    commits: &BTreeSet<NodeId>,
    paths: &[Arc<str>],
) -> Vec<(FileVersion, Vec<NumberedId>)> {
    let mut steps: Vec<StepIndex> = edits.iter().map(|described| described.edit.step).collect();
    steps.dedup();
    let mut seen: FxHashSet<ExposedId> = FxHashSet::default();
    let mut first_seen = Vec::new();
    for step in steps {
        for (path_index, blob) in blobs_before(memo, replay, step, paths).into_iter().enumerate() {
            let Some(blob) = blob else { continue };
            let version = FileVersion { path: paths[path_index].clone(), blob };
            let owned = replay.owners.before(step, &version);
            let mut lines: Vec<NumberedId> = Vec::new();
            if let Some(creator) = owned.creator.filter(|creator| commits.contains(creator)) {
                lines.push((None, ExposedId::NewFile(creator, path_index)));
            }
            for (run, writer) in replay.writers.runs_by_writer(owned) {
                if commits.contains(&writer) {
                    lines.extend(run.lines().map(|(number, id)| (Some(number), ExposedId::Line(id))));
                }
            }
            // A formatter can split a line into several that share its id. All of them are kept, so `seen` grows only
            // after the whole version has been filtered.
            lines.retain(|(_, id)| !seen.contains(id));
            seen.extend(lines.iter().map(|&(_, id)| id));
            if !lines.is_empty() {
                first_seen.push((version, lines));
            }
        }
    }
    first_seen.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
    first_seen
}

/// The blob at each path in the parent of a step's commit.
fn blobs_before(memo: &Memo<'_>, replay: &Replay<'_>, step: StepIndex, paths: &[Arc<str>]) -> Vec<Option<Oid>> {
    let Some(tree) = replay.plan.graph.parent_tree(replay.steps[step].commit) else { return Vec::new() };
    // A tree on one of these paths that cannot be read has failed the diff of the commit that wrote it, which is reported.
    let look_up = || paths.iter().map(|path| memo.repo.file(tree, path).ok().flatten()).collect();
    memo.get(&("files", tree, paths), look_up)
}

/// The agents' lines that an edit removed.
fn removed_lines(replay: &Replay<'_>, edit: &JudgedEdit, paths: &[Arc<str>]) -> Vec<NumberedId> {
    let Some(old_version) = &replay.file(edit).before else { return Vec::new() };
    let Some(hunk) = replay.hunk(edit) else {
        let path_index = paths.partition_point(|path| *path < old_version.path);
        return vec![(None, ExposedId::NewFile(edit.agent, path_index))];
    };
    let owned = replay.owners.before(edit.step, old_version);
    hunk.deleted().filter_map(|(number, _)| Some((Some(number), ExposedId::Line(owned.at(number)?)))).collect()
}
