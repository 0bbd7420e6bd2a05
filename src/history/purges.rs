//! Weighing a removed line: was the edit about a construct on it, or did the line die for other reasons?

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::delta::{Delta, FileDelta, Version};
use super::hunks::Hunk;
use super::parsed::{Parsed, Wanted};
use crate::domain::words::{is_word, shorten, tokens};
use crate::domain::{Construct, ConstructKind, Correction, Language, Oid, Removal, Text};
use crate::git::Repo;
use crate::syntax;

/// In a hunk that removes no more lines than this, each line was looked at.
const TARGETED_LINES: f32 = 3.0;
const MAX_LINE_CHARS: usize = 200;

/// How often one commit removed and added each construct.
pub struct Balance(FxHashMap<Construct, (u32, u32)>);

impl Balance {
    /// The lines deleted from the corrected files, and every line written in their languages.
    fn lines(delta: &Delta, corrected: impl Iterator<Item = usize>) -> Vec<(&Version, Vec<u32>, bool)> {
        let corrected: BTreeSet<usize> = corrected.collect();
        let versions = corrected.iter().filter_map(|&index| delta.files[index].before.as_ref());
        let languages: BTreeSet<Language> = versions.map(|version| Language::of(&version.path)).collect();
        let is_relevant =
            |index, file: &FileDelta| corrected.contains(&index) || languages.contains(&Language::of(file.path()));
        let mut lines = Vec::new();
        for (index, file) in delta.files.iter().enumerate().filter(|(index, file)| is_relevant(*index, file)) {
            let deleted = file.hunks.iter().flat_map(Hunk::deleted).map(|(line, _)| line);
            let written = file.hunks.iter().flat_map(Hunk::written).map(|(line, _)| line);
            lines.extend(
                file.before.as_ref().filter(|_| corrected.contains(&index)).map(|v| (v, deleted.collect(), false)),
            );
            lines.extend(file.after.as_ref().map(|version| (version, written.collect(), true)));
        }
        lines
    }

    pub fn want<'a>(delta: &'a Delta, corrected: impl Iterator<Item = usize>, wanted: &mut Wanted<'a>) {
        Self::lines(delta, corrected).into_iter().for_each(|(version, lines, _)| wanted.add(version, lines));
    }

    pub fn of(delta: &Delta, corrected: impl Iterator<Item = usize>, parsed: &Parsed<'_>) -> Self {
        let mut counts: FxHashMap<Construct, (u32, u32)> = FxHashMap::default();
        for (version, lines, is_added) in Self::lines(delta, corrected) {
            for found in lines.into_iter().flat_map(|line| parsed.on_line(version, line)) {
                let (removed, added) = counts.entry(found.construct.clone()).or_default();
                *(if is_added { added } else { removed }) += 1;
            }
        }
        Self(counts)
    }

    /// The share of the construct's removals that the commit did not write back.
    fn net_share(&self, construct: &Construct) -> f32 {
        self.0.get(construct).map_or(0.0, |&(removed, added)| (1.0 - added as f32 / removed.max(1) as f32).max(0.0))
    }
}

pub struct EditedFile<'a> {
    before: &'a Version,
    after: &'a Version,
    hunks: &'a [Hunk],
    old: Text,
    new: Text,
    parsed: &'a Parsed<'a>,
    balance: &'a Balance,
}

impl<'a> EditedFile<'a> {
    pub fn read(repo: &Repo, file: &'a FileDelta, parsed: &'a Parsed<'a>, balance: &'a Balance) -> Option<Self> {
        let (before, after) = (file.before.as_ref()?, file.after.as_ref()?);
        let (old, new) = (repo.text(before.blob).ok()?, repo.text(after.blob).ok()?);
        Some(Self { before, after, hunks: &file.hunks, old, new, parsed, balance })
    }

    /// The exposed lines that a hunk removed. `position` gives a line's place in the episode.
    pub fn removals(
        &self,
        hunk: &Hunk,
        cause: &Correction,
        commit: Oid,
        position: impl Fn(u32) -> Option<u32>,
    ) -> Vec<Removal> {
        let constructs = |version, line| self.parsed.on_line(version, line).iter().map(|found| &found.construct);
        let written: BTreeSet<&Construct> = hunk.written().flat_map(|(line, _)| constructs(self.after, line)).collect();
        let deleted: FxHashSet<&Construct> =
            hunk.deleted().flat_map(|(line, _)| constructs(self.before, line)).collect();
        let weight = (TARGETED_LINES / hunk.deleted().filter(|(_, line)| line.letters > 0).count() as f32).min(1.0);
        let introduced = written.iter().filter(|new| !deleted.contains(*new) && new.kind != ConstructKind::Phrase);
        let introduced: Vec<Construct> = introduced.take(8).map(|&construct| construct.clone()).collect();
        let removal = |(line, _)| {
            let purged = constructs(self.before, line)
                .filter(|&construct| !written.contains(construct))
                .filter(|&construct| !syntax::is_comment(construct) || self.code_survives(hunk, line))
                .map(|construct| (construct.clone(), weight * self.balance.net_share(construct)));
            let around = self.old.span(line.saturating_sub(1)..line + 2);
            Some(Removal {
                line: position(line)?,
                text: shorten(self.old.line(line).trim(), MAX_LINE_CHARS),
                became: self.most_alike(hunk, self.old.line(line)).map(|line| shorten(line.trim(), MAX_LINE_CHARS)),
                fingerprint: xxh3_64_with_seed(around.as_bytes(), xxh3_64(cause.path.as_bytes())) as u32,
                weight,
                alone: hunk.written().next().is_none() && !self.is_deleted(line + 1),
                purged: purged.filter(|(_, weight)| *weight > 0.0).collect(),
                introduced: introduced.clone(),
                ..whole_file(cause, commit)
            })
        };
        hunk.deleted().filter_map(removal).collect()
    }

    pub fn flipped_traits(&self, position: u32, cause: &Correction, commit: Oid) -> Removal {
        let kept = syntax::file_traits(&self.after.path, &self.new);
        let lost = syntax::file_traits(&self.before.path, &self.old).into_iter().filter(|old| !kept.contains(old));
        Removal {
            line: position,
            purged: lost.map(|construct| (construct, 1.0)).collect(),
            ..whole_file(cause, commit)
        }
    }

    fn is_deleted(&self, line: u32) -> bool {
        let hunk = self.hunks.get(self.hunks.partition_point(|hunk| hunk.before.end <= line));
        hunk.is_some_and(|hunk| hunk.deleted().any(|(deleted, _)| deleted == line))
    }

    /// A comment that went with its code says nothing about comments.
    fn code_survives(&self, hunk: &Hunk, comment: u32) -> bool {
        let path = &*self.before.path;
        let is_code = |&line: &u32| {
            let text = self.old.line(line).trim_start();
            !text.is_empty() && !syntax::is_comment_line(path, text) && !text.starts_with("\"\"\"")
        };
        // A docstring follows its code, where other comments precede theirs.
        let code = match self.old.line(comment).trim_start().starts_with("\"\"\"") {
            true => comment.checked_sub(1),
            false => (comment..self.old.line_count()).find(is_code),
        };
        let Some(code) = code else { return true };

        let bare = syntax::without_trailing_comment(path, self.old.line(code)).trim();
        let rewritten_bare = || hunk.after.clone().any(|line| self.new.line(line).trim() == bare);
        // A block's closing bracket outlives any code in it.
        let says_something =
            code == comment || tokens(bare).any(is_word) || hunk.deleted().all(|(line, _)| !is_code(&line));
        (!self.is_deleted(code) || rewritten_bare()) && says_something
    }

    /// What a line turned into: the written line that shares most of its words, or the only one.
    fn most_alike(&self, hunk: &Hunk, old: &str) -> Option<&str> {
        let words: FxHashSet<&str> = tokens(old).filter(|token| is_word(token)).collect();
        let written =
            || hunk.written().filter(|(_, line)| line.letters > 0).take(50).map(|(line, _)| self.new.line(line));
        let shared = |new: &str| tokens(new).filter(|token| words.contains(token)).collect::<FxHashSet<_>>().len();
        let is_comment = |line: &str| syntax::is_comment_line(&self.before.path, line);
        let best = written()
            .filter(|new| is_comment(new) == is_comment(old))
            .min_by_key(|new| std::cmp::Reverse(shared(new)))?;
        let one_for_one = written().count() == 1 && hunk.deleted().filter(|(_, line)| line.letters > 0).count() == 1;
        (one_for_one || shared(best) * 2 >= words.len().max(1)).then_some(best)
    }
}

fn whole_file(cause: &Correction, commit: Oid) -> Removal {
    Removal {
        line: 0,
        evidence: cause.id,
        path: cause.path.clone(),
        text: shorten(&cause.before, MAX_LINE_CHARS),
        became: Some(shorten(&cause.after, MAX_LINE_CHARS)),
        fingerprint: xxh3_64(cause.path.as_bytes()) as u32,
        commit,
        at: cause.at,
        weight: 1.0,
        alone: false,
        purged: Vec::new(),
        introduced: Vec::new(),
    }
}
