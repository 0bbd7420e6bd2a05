//! Finding the edits that answered a review comment. What an agent changed because a person asked is a correction too.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::describe::DescribedEdit;
use crate::cache::Memo;
use crate::domain::comment::{Anchor, Comment};
use crate::domain::request::Request;
use crate::domain::words::mentions;
use crate::domain::{Correction, EvidenceId, FixKind, Oid, Party, PrNumber, Text, Verdict, paths};
use crate::git::{Repo, diff_keys};
use crate::history::authorship::review_requests::ReviewRequests;

/// The edits to an agent's work inside each merged pull request, oldest first.
pub struct EditsInPulls<'a> {
    repo: &'a Repo,
    by_pull: BTreeMap<PrNumber, Vec<&'a Correction>>,
}

/// What came of one comment.
#[derive(Default, Serialize, Deserialize)]
pub struct CommentAnswer {
    /// The first later commit that changed what the comment is on.
    pub commit: Option<Oid>,
    /// That commit's edits to the commented lines, as corrections. Those that a person made by hand are left out.
    pub requested: Vec<Correction>,
}

/// Turns the edits that a review comment asked for into corrections. Of several comments, the first one counts.
pub fn mark_requested(memo: &Memo<'_>, requests: &ReviewRequests, described: &mut [DescribedEdit<'_>]) {
    if requests.comments().is_empty() {
        return;
    }
    let to_agents_work = described.iter().filter(|edit| edit.touches_agents_work());
    let edits = EditsInPulls::new(memo.repo, to_agents_work.map(|edit| &edit.correction));
    let answer = |comment: &Comment| {
        let on_the_file = edits.on_file_of(comment);
        if on_the_file.is_empty() {
            return Vec::new();
        }
        memo.get(&(comment, on_the_file), || edits.answer(comment)).requested
    };
    let answers: Vec<Correction> = requests.comments().par_iter().flat_map_iter(answer).collect();
    let mut requested: FxHashMap<EvidenceId, Correction> = FxHashMap::default();
    for correction in answers {
        requested.entry(correction.id).or_insert(correction);
    }
    for edit in described {
        let editing_commit = edit.correction.human.commit;
        if let Some(correction) = requested.get(&edit.correction.id)
            && correction.human.commit == editing_commit
        {
            edit.correction = correction.clone();
        }
    }
}

impl<'a> EditsInPulls<'a> {
    pub fn new(repo: &'a Repo, edits: impl IntoIterator<Item = &'a Correction>) -> Self {
        let mut by_pull: BTreeMap<PrNumber, Vec<&Correction>> = BTreeMap::new();
        for edit in edits {
            if let Some(pr) = edit.pr {
                by_pull.entry(pr).or_default().push(edit);
            }
        }
        Self { repo, by_pull }
    }

    pub fn answer(&self, comment: &Comment) -> CommentAnswer {
        let mut edits = self.on_file_of(comment);
        let Some(anchor) = comment.anchor.as_ref().filter(|anchor| anchor.line.is_some()) else {
            // Which hunks of the commit it asked for cannot be told, so none becomes a correction.
            let next_edit = edits.into_iter().find(|edit| edit.at >= comment.at);
            return CommentAnswer { commit: next_edit.and_then(|edit| edit.human.commit), requested: Vec::new() };
        };
        edits.retain(|edit| self.is_on(comment, anchor, edit));
        let is_real = |edit: &Correction| edit.verdict != Verdict::Mechanical || applies_suggestion(comment, edit);
        let first = edits.iter().find(|edit| is_real(edit)).or(edits.first());
        let mut answer = CommentAnswer { commit: first.and_then(|edit| edit.human.commit), requested: Vec::new() };
        for edit in edits {
            if edit.human.commit != answer.commit || !is_real(edit) {
                continue;
            }
            match edit.fix_kind() {
                Some(FixKind::ByHand) => {}
                Some(FixKind::Requested) => answer.requested.push(edit.clone()),
                Some(FixKind::Rework) | None => answer.requested.push(as_requested(comment, edit)),
            }
        }
        answer
    }

    /// The edits of a comment's pull request to the file that it is on, or else to the files that it names.
    fn on_file_of(&self, comment: &Comment) -> Vec<&'a Correction> {
        let Some(in_pull) = comment.pr.and_then(|pr| self.by_pull.get(&pr)) else { return Vec::new() };
        let is_meant = |edit: &&Correction| match &comment.anchor {
            Some(anchor) => anchor.path == edit.path,
            None => mentions(&comment.body, paths::file_name(&edit.path)),
        };
        in_pull.iter().copied().filter(is_meant).collect()
    }

    /// Whether an edit came after a comment, and changed the lines that it is on.
    fn is_on(&self, comment: &Comment, anchor: &Anchor, edit: &Correction) -> bool {
        let Some((seen, lines)) = anchor.commit.and_then(|commit| self.commented_lines(commit, anchor)) else {
            // The commented commit is gone after a forced push, and its text is all there is to go by.
            let is_commented =
                |line: &str| line.len() > 3 && anchor.excerpt.lines().any(|theirs| theirs.trim() == line);
            return edit.at >= comment.at && edit.before.lines().map(str::trim).any(is_commented);
        };
        let Some(old) = edit.old_blob.and_then(|blob| self.repo.text(blob).ok()) else { return false };
        let start = edit.old_line.saturating_sub(1);
        let removed = start..start.saturating_add(edit.before.lines().count() as u32);
        let touches =
            |line: u32| removed.contains(&line) || (removed.is_empty() && (line == start || line + 1 == start));
        let is_later = || match anchor.commit.zip(edit.human.commit) {
            Some((seen, commit)) if self.repo.is_ancestor(commit, seen) => false,
            Some((seen, commit)) if self.repo.is_ancestor(seen, commit) => true,
            _ => edit.at >= comment.at,
        };
        surviving(&seen, lines, &old).any(touches) && is_later()
    }

    fn commented_lines(&self, commit: Oid, anchor: &Anchor) -> Option<(Text, Range<u32>)> {
        let text = self.repo.file_text(self.repo.commit(commit).ok()?.tree, &anchor.path).ok()??;
        let lines = anchor.start_line?.saturating_sub(1)..anchor.line?.min(text.line_count());
        Some((text, lines))
    }
}

/// Where some lines of one version are in a later one.
fn surviving(seen: &Text, lines: Range<u32>, later: &Text) -> impl Iterator<Item = u32> {
    let keys =
        |text: &Text| (0..text.line_count()).map(|line| xxh3_64(text.line(line).trim().as_bytes())).collect::<Vec<_>>();
    let hunks = diff_keys(&keys(seen), &keys(later));
    lines.filter_map(move |line| match hunks.iter().rfind(|(old, _)| old.start <= line) {
        Some((old, _)) if old.contains(&line) => None,
        Some((old, new)) => Some(line - old.end + new.end),
        None => Some(line),
    })
}

fn applies_suggestion(comment: &Comment, edit: &Correction) -> bool {
    let Some((_, rest)) = comment.body.split_once("```suggestion") else { return false };
    let suggested: Vec<&str> =
        rest.lines().skip(1).map(str::trim).take_while(|line| !line.starts_with("```")).collect();
    edit.after.lines().all(|line| suggested.contains(&line.trim()))
}

/// The edit as a correction in the reviewer's name.
fn as_requested(comment: &Comment, edit: &Correction) -> Correction {
    let reason =
        if applies_suggestion(comment, edit) { Correction::SUGGESTION_APPLIED } else { Correction::ASKED_IN_REVIEW };
    let human = Party {
        name: comment.author.clone(),
        reason: format!("asked in {}", comment.source_ref()),
        ..edit.human.clone()
    };
    let request = Some(Request::in_review(comment.id));
    Correction { verdict: Verdict::Correction, reason: reason.into(), rework: false, request, human, ..edit.clone() }
}
