//! Turning the edits of a replay into corrections, which carry their own text and have a stable id.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::edit_type::{self, CommitKind, Extent};
use crate::cache::Memo;
use crate::domain::{Change, Correction, EditType, EvidenceId, FixKind, Text, paths};
use crate::git::Repo;
use crate::history::diff::commit_diff::{FileDiff, FileVersion};
use crate::history::graph::node::NodeId;
use crate::history::ownership::intent::Intent;
use crate::history::ownership::replay::{JudgedEdit, Replay};
use crate::history::ownership::verdict::EditAction;

const CONTEXT_LINES: u32 = 3;

pub struct DescribedEdit<'a> {
    pub edit: &'a JudgedEdit,
    pub correction: Correction,
}

impl DescribedEdit<'_> {
    /// Whether habits are learned from the edit.
    pub fn teaches(&self) -> bool {
        self.edit.judgement.teaches || self.is_requested()
    }

    /// Whether the edit changed the agent's own work, and does not only stand for a commit that added to it.
    pub fn touches_agents_work(&self) -> bool {
        self.edit.action != EditAction::Supplement
    }

    pub fn is_requested(&self) -> bool {
        self.correction.fix_kind() == Some(FixKind::Requested)
    }
}

/// Describes the edits in order. A cherry-picked or restacked fix has the id of its original, and is left out.
pub fn describe<'a>(memo: &Memo<'_>, replay: &Replay<'_>, edits: &'a [JudgedEdit]) -> Vec<DescribedEdit<'a>> {
    let changes = changes_of_direct_commits(replay, edits);
    let describe_commit = |edits: &'a [JudgedEdit]| {
        let extent = Extent::of(&replay.steps[edits[0].step].diff);
        let changes = &changes;
        let by_file = edits.par_chunk_by(|a, b| a.file == b.file);
        by_file.flat_map_iter(move |edits| describe_file(memo, replay, edits, extent, changes))
    };
    let mut described: Vec<DescribedEdit<'a>> =
        edits.par_chunk_by(|a, b| a.step == b.step).flat_map(describe_commit).collect();
    let mut seen = FxHashSet::default();
    described.retain(|edit| seen.insert((edit.correction.id, edit.correction.verdict, edit.correction.rework)));
    described
}

/// Outside pull requests, the agent commits that are first fixed by the same commit count as one change, which is named
/// for the oldest of them. People's fixes decide first, so that they are grouped as the hooks group them.
fn changes_of_direct_commits(replay: &Replay<'_>, edits: &[JudgedEdit]) -> FxHashMap<NodeId, Change> {
    let mut changes: FxHashMap<NodeId, Change> = FxHashMap::default();
    for rework in [false, true] {
        for edits_of_commit in edits.chunk_by(|a, b| a.step == b.step) {
            let mut newly_fixed = Vec::new();
            for edit in edits_of_commit {
                let counts = edit.judgement.is_fix() && edit.judgement.rework == rework;
                if counts && replay.plan.is_direct(edit.agent) && !changes.contains_key(&edit.agent) {
                    newly_fixed.push(edit.agent);
                }
            }
            if let Some(&oldest) = newly_fixed.iter().min() {
                let change = replay.plan.change(oldest);
                changes.extend(newly_fixed.into_iter().map(|agent| (agent, change)));
            }
        }
    }
    changes
}

/// All that an edit's excerpt depends on, apart from its file and its commit.
#[derive(Serialize)]
struct EditSpan {
    removed: Range<u32>,
    added: Range<u32>,
    action: EditAction,
    restores: bool,
}

impl EditSpan {
    fn of(replay: &Replay<'_>, edit: &JudgedEdit) -> Self {
        // An edit to a whole file is shown at its first line.
        let (removed, added) = match replay.hunk(edit) {
            Some(hunk) => (hunk.before.clone(), hunk.after.clone()),
            None if edit.action == EditAction::Discard => (0..1, 0..0),
            None => (0..1, 0..1),
        };
        Self { removed, added, action: edit.action, restores: edit.restores }
    }
}

/// What the two versions of its file say about an edit.
#[derive(Serialize, Deserialize)]
struct EditExcerpt {
    before: String,
    after: String,
    diff: String,
    edit_type: EditType,
}

/// `edits` are those of one commit to one file.
fn describe_file<'a>(
    memo: &Memo<'_>,
    replay: &Replay<'_>,
    edits: &'a [JudgedEdit],
    extent: Extent,
    changes: &FxHashMap<NodeId, Change>,
) -> Vec<DescribedEdit<'a>> {
    let plan = replay.plan;
    let file = replay.file(&edits[0]);
    let path = file.path();
    let commit = replay.commit(&edits[0]);
    let editor = &plan.graph[commit];
    let pull = plan.pull(commit);
    let landed_in = pull.filter(|_| !plan.is_landed(commit)).map(|_| plan.graph[plan.landing(commit)].id);
    let spans: Vec<EditSpan> = edits.iter().map(|edit| EditSpan::of(replay, edit)).collect();
    let inputs = (&file.before, &file.after, &editor.subject, extent, &spans);
    let excerpts = memo.get(&inputs, || {
        read_excerpts(memo.repo, file, CommitKind { intent: Intent::of(&editor.subject), extent }, &spans)
    });

    // The same replacement can be made several times in one file, and each needs an id of its own.
    let mut times_seen: FxHashMap<(String, String), usize> = FxHashMap::default();
    let mut described = Vec::new();
    for ((edit, span), EditExcerpt { before, after, diff, edit_type }) in edits.iter().zip(&spans).zip(excerpts) {
        let agent = &plan.graph[edit.agent];
        let repeat = times_seen.entry((before.clone(), after.clone())).or_default();
        // The id leaves out commit ids and line numbers, so that it outlives a rebase.
        let id = EvidenceId::of(&["correction", path, &agent.time.to_string(), &before, &after, &repeat.to_string()]);
        *repeat += 1;
        let correction = Correction {
            id,
            pr: pull.and_then(|pull| pull.number),
            landed_in,
            change: changes.get(&edit.agent).copied().unwrap_or_else(|| plan.change(edit.agent)),
            path: path.to_string(),
            line: span.added.start + 1,
            old_line: span.removed.start + 1,
            old_blob: file.before.as_ref().map(|version| version.blob),
            new_blob: file.after.as_ref().map(|version| version.blob),
            agent: agent.as_agent(),
            human: editor.as_editor(edit.editor),
            diff,
            verdict: edit.judgement.verdict,
            reason: edit.judgement.reason.into(),
            rework: edit.judgement.rework,
            request: None,
            edit_type,
            before,
            after,
            skill: agent.skill.clone(),
            phase: agent.phase.clone(),
            written_at: Some(agent.time),
            at: editor.time,
        };
        described.push(DescribedEdit { edit, correction });
    }
    described
}

fn read_excerpts(repo: &Repo, file: &FileDiff, commit: CommitKind, spans: &[EditSpan]) -> Vec<EditExcerpt> {
    // A file has edits only if both of its versions were read as text, when its commit was compared.
    let read = |version: &Option<FileVersion>| match version {
        Some(version) => repo.text(version.blob).unwrap_or_default(),
        None => Text::default(),
    };
    let old = read(&file.before);
    let new = read(&file.after);
    let path = file.path();
    let old_path = file.before.as_ref().map_or(path, |version| &version.path);
    let mut excerpts = Vec::new();
    for span in spans {
        let (before, after) = if span.action == EditAction::Resave {
            (describe_form(path, &old, &new), describe_form(path, &new, &old))
        } else if span.action == EditAction::Discard {
            (format!("(the new file {path})"), String::new())
        } else {
            (old.excerpt(span.removed.clone()), new.excerpt(span.added.clone()))
        };
        let edit_type = match span.action {
            EditAction::Rewrite | EditAction::Extend => {
                edit_type::classify(path, &before, &after, commit, span.restores)
            }
            EditAction::Resave | EditAction::Reformat | EditAction::Rename => EditType::StyleAdjustment,
            EditAction::Discard => EditType::SlopRemoval,
            EditAction::Move => EditType::StructuralChange,
            EditAction::DeleteFile | EditAction::Accompany => EditType::ScopeChange,
            // The hunk only stands for its commit.
            EditAction::Supplement => EditType::Unclassified,
        };
        let diff = format!("--- a/{old_path}\n+++ b/{path}\n{}", unified_hunk(&old, &new, span));
        excerpts.push(EditExcerpt { before, after, diff, edit_type });
    }
    excerpts
}

/// Says in words how a version was saved differently from the other one, since no excerpt would show it. If both were
/// saved alike, the difference is a licence header, and the first line shows that.
fn describe_form(path: &str, text: &Text, other: &Text) -> String {
    let form = text.form;
    let mut differences = Vec::new();
    if form.bom != other.form.bom {
        differences.push(if form.bom { "a byte order mark" } else { "no byte order mark" });
    }
    if form.crlf != other.form.crlf {
        differences.push(if form.crlf { "CRLF line endings" } else { "LF line endings" });
    }
    if form.final_newline != other.form.final_newline {
        differences.push(if form.final_newline { "a final newline" } else { "no final newline" });
    }
    if differences.is_empty() {
        return text.line(0).to_owned();
    }
    format!("({} with {})", paths::file_name(path), differences.join(" and "))
}

/// The edit as a patch to the old version, with context from that version.
fn unified_hunk(old: &Text, new: &Text, span: &EditSpan) -> String {
    let EditSpan { removed, added, .. } = span;
    let leading = removed.start.saturating_sub(CONTEXT_LINES)..removed.start;
    let trailing = removed.end..(removed.end + CONTEXT_LINES).min(old.line_count());
    let context = leading.len() + trailing.len();
    // Lines count from 1, but an empty side names the line before it.
    let position = |length: usize| format!("{},{length}", leading.start + u32::from(length > 0));
    let mut diff = format!("@@ -{} +{} @@\n", position(context + removed.len()), position(context + added.len()));
    let parts = [(' ', old, leading), ('-', old, removed.clone()), ('+', new, added.clone()), (' ', old, trailing)];
    for (sign, text, lines) in parts {
        for line in lines {
            diff.push(sign);
            diff.push_str(text.line(line));
            diff.push('\n');
        }
    }
    diff
}
