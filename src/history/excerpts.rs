//! Turning edits into corrections that carry their own text.

use std::fmt::Write;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::delta::{FileDelta, Version};
use super::edit_type;
use super::graph::NodeId;
use super::hunks::LinePair;
use super::message::Intent;
use super::replay::{Edit, Replay};
use super::verdict::Action;
use crate::cache::Memo;
use crate::domain::{Change, Correction, EditType, EvidenceId, Text, Verdict};
use crate::git::Repo;

const CONTEXT_LINES: u32 = 3;

/// An edit with its text.
pub struct Described<'a> {
    pub edit: &'a Edit,
    pub correction: Correction,
}

/// Describes the edits in order, each once: a cherry-picked or restacked fix has the id of its original.
pub fn describe<'a>(memo: &Memo<'_>, replay: &Replay<'_>, edits: &'a [Edit]) -> Vec<Described<'a>> {
    let changes = changes_of_direct_commits(replay, edits);
    let by_file = edits.par_chunk_by(|a, b| (a.step, a.file) == (b.step, b.file));
    let mut described: Vec<Described<'a>> =
        by_file.flat_map_iter(|edits| describe_file(memo, replay, edits, &changes)).collect();
    let mut seen = FxHashSet::default();
    described.retain(|one| seen.insert((one.correction.id, one.correction.verdict)));
    described
}

/// Outside pull requests, the agent commits that share a first correction are one change.
pub fn changes_of_direct_commits(replay: &Replay<'_>, edits: &[Edit]) -> FxHashMap<NodeId, Change> {
    let earlier = replay.plan.earlier.iter().filter_map(|(&agent, origin)| Some((agent, origin.filed?)));
    let mut changes: FxHashMap<NodeId, Change> = earlier.collect();
    for edits in edits.chunk_by(|a, b| a.step == b.step) {
        let corrected =
            edits.iter().filter(|edit| edit.judgement.teaches || edit.judgement.verdict == Verdict::Correction);
        let direct = corrected.map(|edit| edit.agent).filter(|&agent| replay.plan.is_direct(agent));
        let new: Vec<_> = direct.filter(|agent| !changes.contains_key(agent)).collect();
        if let Some(&first) = new.iter().min() {
            changes.extend(new.iter().map(|&agent| (agent, replay.plan.change(first))));
        }
    }
    changes
}

/// What an edit's two versions of its file say about it.
#[derive(Serialize, Deserialize)]
struct Excerpt {
    before: String,
    after: String,
    diff: String,
    edit_type: EditType,
}

fn lines(replay: &Replay<'_>, edit: &Edit) -> LinePair {
    replay.hunk(edit).map_or((0..1, 0..1), |hunk| (hunk.before.clone(), hunk.after.clone()))
}

fn excerpts(repo: &Repo, file: &FileDelta, subject: &str, edits: &[(LinePair, Action, bool)]) -> Vec<Excerpt> {
    let read = |version: &Option<Version>| {
        version.as_ref().and_then(|version| repo.text(version.blob).ok()).unwrap_or_default()
    };
    let (old, new, path, intent) = (read(&file.before), read(&file.after), file.path(), Intent::of(subject));
    let old_path = file.before.as_ref().map_or(path, |version| &version.path);
    let excerpt = |((removed, added), action, restores): (LinePair, Action, bool)| {
        let (before, after) = match action {
            Action::Resave => (describe_form(path, &old, &new), describe_form(path, &new, &old)),
            _ => (old.excerpt(removed.clone()), new.excerpt(added.clone())),
        };
        let edit_type = match action {
            Action::Rewrite | Action::Extend => edit_type::classify(path, &before, &after, intent, restores),
            Action::Resave | Action::Reformat | Action::Rename => EditType::StyleAdjustment,
            Action::Move => EditType::StructuralChange,
            Action::DeleteFile | Action::Accompany => EditType::ScopeChange,
        };
        let diff = format!("--- a/{old_path}\n+++ b/{path}\n{}", unified_hunk(&old, &new, removed, added));
        Excerpt { before, after, diff, edit_type }
    };
    edits.iter().cloned().map(excerpt).collect()
}

fn describe_file<'a>(
    memo: &Memo<'_>,
    replay: &Replay<'_>,
    edits: &'a [Edit],
    changes: &FxHashMap<NodeId, Change>,
) -> Vec<Described<'a>> {
    let (plan, file, commit) = (replay.plan, replay.file(&edits[0]), replay.commit(&edits[0]));
    let (path, node) = (file.path(), &plan.graph[commit]);
    let asked: Vec<_> = edits.iter().map(|edit| (lines(replay, edit), edit.action, edit.restores)).collect();
    let inputs = (&file.before, &file.after, &node.subject, &asked);
    let excerpts = memo.get(&inputs, || excerpts(memo.repo, file, &node.subject, &asked));
    let mut repeats: FxHashMap<(String, String), usize> = FxHashMap::default();
    let describe_one = |(edit, Excerpt { before, after, diff, edit_type }): (&'a Edit, Excerpt)| {
        let (origin, (removed, added)) = (plan.origin(edit.agent), lines(replay, edit));
        let repeat = repeats.entry((before.clone(), after.clone())).and_modify(|count| *count += 1).or_default();
        let id =
            EvidenceId::of(&["correction", path, &origin.written_at.to_string(), &before, &after, &repeat.to_string()]);
        let correction = Correction {
            id,
            pr: plan.pull(commit).and_then(|pull| pull.number),
            landed_in: plan
                .pull(commit)
                .filter(|pull| pull.landing != commit && !plan.is_landed(commit))
                .map(|pull| plan.graph[pull.landing].id),
            change: changes.get(&edit.agent).copied().unwrap_or(origin.change),
            path: path.to_string(),
            line: added.start + 1,
            old_line: removed.start + 1,
            old_blob: file.before.as_ref().map(|version| version.blob),
            new_blob: file.after.as_ref().map(|version| version.blob),
            agent: origin.agent,
            human: node.as_editor(edit.editor),
            diff,
            verdict: edit.judgement.verdict,
            reason: edit.judgement.reason.into(),
            edit_type,
            before,
            after,
            skill: origin.skill,
            phase: origin.phase,
            written_at: Some(origin.written_at),
            at: node.time,
        };
        Described { edit, correction }
    };
    edits.iter().zip(excerpts).map(describe_one).collect()
}

/// What sets a version apart from the other, in words, since the difference is invisible.
fn describe_form(path: &str, text: &Text, other: &Text) -> String {
    let (form, theirs) = (text.form, other.form);
    let traits = [
        (form.bom != theirs.bom, if form.bom { "a byte order mark" } else { "no byte order mark" }),
        (form.crlf != theirs.crlf, if form.crlf { "CRLF line endings" } else { "LF line endings" }),
        (
            form.final_newline != theirs.final_newline,
            if form.final_newline { "a final newline" } else { "no final newline" },
        ),
    ];
    let differing: Vec<&str> = traits.iter().filter(|(differs, _)| *differs).map(|(_, words)| *words).collect();
    match differing[..] {
        [] => text.line(0).to_owned(),
        _ => format!("({} with {})", crate::domain::paths::file_name(path), differing.join(" and ")),
    }
}

/// The hunk as a patch to the old version, with context from that version.
fn unified_hunk(old: &Text, new: &Text, removed: Range<u32>, added: Range<u32>) -> String {
    let leading = removed.start.saturating_sub(CONTEXT_LINES)..removed.start;
    let trailing = removed.end..(removed.end + CONTEXT_LINES).min(old.line_count());
    let context = leading.len() + trailing.len();
    let position = |length: usize| format!("{},{length}", leading.start + u32::from(length > 0));
    let mut diff = format!("@@ -{} +{} @@\n", position(context + removed.len()), position(context + added.len()));
    for (sign, text, lines) in [(' ', old, leading), ('-', old, removed), ('+', new, added), (' ', old, trailing)] {
        for line in lines {
            let _ = writeln!(diff, "{sign}{}", text.line(line));
        }
    }
    diff
}
