//! Finding the commit that answered a comment. What an agent changed because a person asked is a correction too.

use std::collections::BTreeMap;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::domain::comment::{Anchor, Comment};
use crate::domain::words::mentions;
use crate::domain::{Correction, Oid, Party, PrNumber, Text, Verdict, paths};
use crate::git::{Repo, diff_keys};

/// Every edit to an agent's work inside a merged pull request, oldest first.
pub struct Edits<'a> {
    repo: &'a Repo,
    by_pull: BTreeMap<PrNumber, Vec<&'a Correction>>,
}

pub fn awaits_answer(comment: &Comment) -> bool {
    comment.pr.is_some() && comment.answered_by.is_none() && !comment.is_reply
}

impl<'a> Edits<'a> {
    pub fn new(repo: &'a Repo, edits: &'a [Correction]) -> Self {
        let mut by_pull: BTreeMap<PrNumber, Vec<&Correction>> = BTreeMap::new();
        for (pr, edit) in edits.iter().filter_map(|edit| Some((edit.pr?, edit))) {
            by_pull.entry(pr).or_default().push(edit);
        }
        Self { repo, by_pull }
    }

    /// Notes the answering commit on the comment, and returns the edits that only the comment shows to be corrections.
    pub fn answer(&self, comment: &mut Comment) -> Vec<Correction> {
        let in_pull = comment.pr.and_then(|pr| self.by_pull.get(&pr)).into_iter().flatten().copied();
        let Some(anchor) = comment.anchor.as_ref().filter(|anchor| anchor.line.is_some()) else {
            // Which hunks of the commit it asked for cannot be told, so none becomes a correction.
            let is_named = |path: &str| match &comment.anchor {
                Some(anchor) => anchor.path == path,
                None => mentions(&comment.body, paths::file_name(path)),
            };
            let mut later = in_pull.filter(|edit| edit.at >= comment.at && is_named(&edit.path));
            comment.answered_by = later.next().and_then(|edit| edit.human.commit);
            return Vec::new();
        };
        let on_the_lines: Vec<&Correction> =
            in_pull.filter(|edit| edit.path == anchor.path && self.is_on(comment, anchor, edit)).collect();
        let is_real = |edit: &Correction| edit.verdict != Verdict::Mechanical || applies_suggestion(comment, edit);
        let first = on_the_lines.iter().find(|edit| is_real(edit)).or(on_the_lines.first());
        let commit = first.and_then(|edit| edit.human.commit);
        let asked_for = on_the_lines.into_iter().filter(|edit| edit.human.commit == commit && is_real(edit));
        let promoted =
            asked_for.filter(|edit| edit.verdict != Verdict::Correction).map(|edit| promoted(comment, edit)).collect();
        comment.answered_by = commit;
        promoted
    }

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

fn promoted(comment: &Comment, edit: &Correction) -> Correction {
    let reason = match applies_suggestion(comment, edit) {
        true => "a reviewer's suggestion was applied",
        false => "a reviewer asked for it",
    };
    let human = Party {
        name: comment.author.clone(),
        reason: format!("asked in {}", comment.source_ref()),
        ..edit.human.clone()
    };
    Correction { verdict: Verdict::Correction, reason: reason.into(), human, ..edit.clone() }
}
