//! Weighing a removed line: was the edit about a construct on it, or did the line go for other reasons?
//!
//! A construct's weight, from 0 to 1, is the product of two things. One is how targeted the hunk was, since a line in a
//! large hunk may have gone with its neighbours. The other is how much of the construct the commit removed on balance,
//! since a person who writes it again elsewhere has nothing against it.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::exposed_lines::ExposedLine;
use super::parsed_lines::{ParsedLines, WantedLines};
use crate::domain::words::{is_word, mentions, shorten, tokens};
use crate::domain::{Construct, ConstructKind, Correction, Language, Oid, Removal, Text};
use crate::git::Repo;
use crate::history::diff::commit_diff::{CommitDiff, FileDiff, FileVersion};
use crate::history::diff::hunks::Hunk;
use crate::syntax::{self, catalogue};

/// In a hunk that removes no more lines than this, each line was looked at.
const TARGETED_LINES: f32 = 3.0;
const MAX_LINE_CHARS: usize = 200;
/// How many of the constructs that a hunk introduces are kept. Those of the line that replaced an old one come first.
const MAX_INTRODUCED: usize = 8;
/// How many of a hunk's new lines are tried as what an old one became.
const MAX_LINES_COMPARED: usize = 50;
const DOCSTRING_QUOTES: &str = "\"\"\"";

/// A commit's diff, with the indices of the files in which it corrects one change.
pub struct CorrectingCommit<'a> {
    pub diff: &'a CommitDiff,
    pub corrected_files: BTreeSet<usize>,
}

impl<'a> CorrectingCommit<'a> {
    /// Asks for the lines that [`ConstructBalance::of`] needs.
    pub fn add_lines_to(&self, wanted: &mut WantedLines<'a>) {
        for (version, lines) in self.deleted_lines().into_iter().chain(self.written_lines()) {
            wanted.add(version, lines);
        }
    }

    /// The lines that were deleted from the corrected files.
    fn deleted_lines(&self) -> Vec<(&'a FileVersion, Vec<u32>)> {
        let mut deleted = Vec::new();
        for &index in &self.corrected_files {
            let file = &self.diff.files[index];
            if let Some(version) = &file.before {
                deleted.push((version, file.hunks.iter().flat_map(Hunk::deleted).map(|(line, _)| line).collect()));
            }
        }
        deleted
    }

    /// The lines that were written in the corrected files, and in any other file of their languages.
    fn written_lines(&self) -> Vec<(&'a FileVersion, Vec<u32>)> {
        let old_versions = self.corrected_files.iter().filter_map(|&index| self.diff.files[index].before.as_ref());
        let languages: BTreeSet<Language> = old_versions.map(|version| Language::of(&version.path)).collect();
        let mut written = Vec::new();
        for (index, file) in self.diff.files.iter().enumerate() {
            if let Some(version) = &file.after
                && (self.corrected_files.contains(&index) || languages.contains(&Language::of(&version.path)))
            {
                written.push((version, file.hunks.iter().flat_map(Hunk::written).map(|(line, _)| line).collect()));
            }
        }
        written
    }
}

/// How often one commit removed each construct, and how often it wrote it.
pub struct ConstructBalance<'a> {
    removed: FxHashMap<&'a Construct, u32>,
    written: FxHashMap<&'a Construct, u32>,
}

impl<'a> ConstructBalance<'a> {
    pub fn of(commit: &CorrectingCommit<'_>, parsed: &'a ParsedLines) -> Self {
        let count = |lines_by_version: Vec<(&FileVersion, Vec<u32>)>| {
            let mut counts: FxHashMap<&Construct, u32> = FxHashMap::default();
            for (version, lines) in lines_by_version {
                for occurrence in lines.into_iter().flat_map(|line| parsed.on_line(version, line)) {
                    *counts.entry(&occurrence.construct).or_default() += 1;
                }
            }
            counts
        };
        Self { removed: count(commit.deleted_lines()), written: count(commit.written_lines()) }
    }

    /// The share of a construct's removals that the commit did not write back.
    fn net_share_removed(&self, construct: &Construct) -> f32 {
        let Some(&removed) = self.removed.get(construct) else { return 0.0 };
        let written = self.written.get(construct).copied().unwrap_or(0);
        (1.0 - written as f32 / removed as f32).max(0.0)
    }
}

/// The two versions of a file that was fixed.
pub struct CorrectedFile<'a> {
    before: &'a FileVersion,
    after: &'a FileVersion,
    hunks: &'a [Hunk],
    old: Text,
    new: Text,
    parsed: &'a ParsedLines,
    balance: &'a ConstructBalance<'a>,
}

impl<'a> CorrectedFile<'a> {
    /// `None` for a file that was added or deleted. Both versions of any other were read when its commit was compared.
    pub fn read(
        repo: &Repo,
        file: &'a FileDiff,
        parsed: &'a ParsedLines,
        balance: &'a ConstructBalance<'a>,
    ) -> Option<Self> {
        let before = file.before.as_ref()?;
        let after = file.after.as_ref()?;
        let old = repo.text(before.blob).ok()?;
        let new = repo.text(after.blob).ok()?;
        Some(Self { before, after, hunks: &file.hunks, old, new, parsed, balance })
    }

    /// Weighs each of the exposed lines that a hunk removed.
    pub fn removals(&self, hunk: &Hunk, removed: &[ExposedLine], cause: &Correction, commit: Oid) -> Vec<Removal> {
        let constructs_on = |version, line| self.parsed.on_line(version, line).iter().map(|found| &found.construct);
        let written: BTreeSet<&Construct> =
            hunk.written().flat_map(|(line, _)| constructs_on(self.after, line)).collect();
        let deleted: FxHashSet<&Construct> =
            hunk.deleted().flat_map(|(line, _)| constructs_on(self.before, line)).collect();
        let hunk_weight = (TARGETED_LINES / deleted_lines_with_letters(hunk) as f32).min(1.0);

        let mut removals = Vec::new();
        for exposed in removed {
            let Some(line) = exposed.number else { continue };
            let replacing_line = self.replacement_of(hunk, self.old.line(line));
            let left_with_its_code = self.imports_deleted_code(line);
            let mut targeted = Vec::new();
            for construct in constructs_on(self.before, line) {
                let weight = hunk_weight * self.balance.net_share_removed(construct);
                // A comment that went together with its code says nothing about comments.
                if weight > 0.0
                    && !written.contains(construct)
                    && catalogue::may_be_fixed_by(construct, self.new.span(hunk.after.clone()))
                    && !(construct.kind == ConstructKind::Import && left_with_its_code)
                    && (!syntax::is_comment(construct) || self.code_of_comment_survives(hunk, line))
                {
                    targeted.push((construct.clone(), weight));
                }
            }
            let mut introduced: Vec<Construct> = Vec::new();
            let on_replacing_line = replacing_line.into_iter().flat_map(|new| constructs_on(self.after, new));
            for construct in on_replacing_line.chain(written.iter().copied()) {
                if introduced.len() == MAX_INTRODUCED {
                    break;
                }
                if !deleted.contains(construct)
                    && construct.kind != ConstructKind::Phrase
                    && !introduced.contains(construct)
                {
                    introduced.push(construct.clone());
                }
            }
            let with_neighbours = self.old.span(line.saturating_sub(1)..line + 2);
            removals.push(Removal {
                line: exposed.position,
                evidence: cause.id,
                path: cause.path.clone(),
                text: shorten(self.old.line(line).trim(), MAX_LINE_CHARS),
                became: replacing_line.map(|new| shorten(self.new.line(new).trim(), MAX_LINE_CHARS)),
                fingerprint: xxh3_64_with_seed(with_neighbours.as_bytes(), xxh3_64(cause.path.as_bytes())) as u32,
                commit,
                at: cause.at,
                weight: hunk_weight,
                alone: hunk.written().next().is_none() && !self.is_deleted(line + 1),
                targeted,
                introduced,
            });
        }
        removals
    }

    /// The traits that the file lost when it was resaved.
    pub fn lost_traits(&self) -> Vec<Construct> {
        let kept = syntax::file_traits(&self.after.path, &self.new);
        syntax::file_traits(&self.before.path, &self.old).into_iter().filter(|old| !kept.contains(old)).collect()
    }

    /// Whether a line imports a name that the file's other deleted lines used. The import then went only because they did.
    fn imports_deleted_code(&self, line: u32) -> bool {
        let imports_on = |line| {
            let constructs = self.parsed.on_line(self.before, line).iter().map(|found| &found.construct);
            constructs.filter(|construct| construct.kind == ConstructKind::Import)
        };
        let new_text = self.new.as_str();
        imports_on(line).any(|import| {
            let name = tokens(&import.name).filter(|token| is_word(token)).last().unwrap_or_default();
            let mut deleted = self.hunks.iter().flat_map(Hunk::deleted).map(|(number, _)| number);
            !mentions(new_text, name)
                && deleted.any(|other| imports_on(other).next().is_none() && mentions(self.old.line(other), name))
        })
    }

    /// Whether any hunk of the file deleted a line of the old version.
    fn is_deleted(&self, line: u32) -> bool {
        let hunk = self.hunks.get(self.hunks.partition_point(|hunk| hunk.before.end <= line));
        hunk.is_some_and(|hunk| hunk.deleted_at(line).is_some())
    }

    fn is_code(&self, line: u32) -> bool {
        let text = self.old.line(line).trim_start();
        !text.is_empty() && !syntax::is_comment_line(&self.before.path, text) && !text.starts_with(DOCSTRING_QUOTES)
    }

    /// Whether the code that a removed comment was about is still there.
    fn code_of_comment_survives(&self, hunk: &Hunk, comment: u32) -> bool {
        // A docstring follows its code. Any other comment comes before its code, or on the same line.
        let code = if self.old.line(comment).trim_start().starts_with(DOCSTRING_QUOTES) {
            comment.checked_sub(1)
        } else {
            (comment..self.old.line_count()).find(|&line| self.is_code(line))
        };
        let Some(code) = code else { return true };
        let bare_code = syntax::without_trailing_comment(&self.before.path, self.old.line(code)).trim();
        if self.is_deleted(code) && !hunk.after.clone().any(|line| self.new.line(line).trim() == bare_code) {
            return false;
        }
        // A closing bracket outlives the code in its block, so it proves nothing if the hunk deleted any code.
        let is_only_punctuation = code != comment && !tokens(bare_code).any(is_word);
        !(is_only_punctuation && hunk.deleted().any(|(line, _)| self.is_code(line)))
    }

    /// What a line turned into: the new line that has at least half of its words, or the only one that replaced it.
    fn replacement_of(&self, hunk: &Hunk, old: &str) -> Option<u32> {
        let old_words: FxHashSet<&str> = tokens(old).filter(|token| is_word(token)).collect();
        let shared_words = |new: u32| {
            tokens(self.new.line(new)).filter(|token| old_words.contains(token)).collect::<FxHashSet<_>>().len()
        };
        let is_comment = |line: &str| syntax::is_comment_line(&self.before.path, line);
        let with_letters = hunk.written().filter(|(_, line)| line.letters > 0).take(MAX_LINES_COMPARED);
        let new_lines: Vec<u32> = with_letters.map(|(number, _)| number).collect();
        let best = new_lines
            .iter()
            .copied()
            .filter(|&new| is_comment(self.new.line(new)) == is_comment(old))
            .min_by_key(|&new| std::cmp::Reverse(shared_words(new)))?;
        let is_one_for_one = new_lines.len() == 1 && deleted_lines_with_letters(hunk) == 1;
        (is_one_for_one || shared_words(best) * 2 >= old_words.len().max(1)).then_some(best)
    }
}

/// The loss of some of a new file's traits, as the removal of the exposed line that stands for them.
pub fn removal_of_traits(lost: Vec<Construct>, position: u32, cause: &Correction, commit: Oid) -> Removal {
    Removal {
        line: position,
        evidence: cause.id,
        path: cause.path.clone(),
        text: shorten(&cause.before, MAX_LINE_CHARS),
        became: cause.new_blob.map(|_| shorten(&cause.after, MAX_LINE_CHARS)),
        fingerprint: xxh3_64(cause.path.as_bytes()) as u32,
        commit,
        at: cause.at,
        weight: 1.0,
        alone: false,
        targeted: lost.into_iter().map(|construct| (construct, 1.0)).collect(),
        introduced: Vec::new(),
    }
}

fn deleted_lines_with_letters(hunk: &Hunk) -> usize {
    hunk.deleted().filter(|(_, line)| line.letters > 0).count()
}
