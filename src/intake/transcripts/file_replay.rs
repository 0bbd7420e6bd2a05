//! Applying an agent's edits, one by one, to the version of a file that a commit started from.

use super::drafts::AgentEdit;
use super::rewrites::is_distinctive;
use super::step::FileEdit;
use crate::domain::request::line_key;
use crate::domain::{MAX_FILE_BYTES, Text};
use crate::git::diff_keys;

/// What one edit did. Lines are given by their keys.
pub struct ReplayedEdit<'a> {
    pub draft: &'a AgentEdit,
    pub removed: Vec<u64>,
    pub added: Vec<u64>,
    /// Those of the added lines that would not match another text by chance.
    pub distinctive: Vec<u64>,
}

pub fn line_keys(text: &str) -> Vec<u64> {
    text.lines().map(line_key).collect()
}

/// A file as the edits so far have left it.
pub struct DraftFile {
    /// The text, with Unix line endings.
    text: String,
    has_crlf: bool,
}

impl DraftFile {
    pub fn new(start: &Text) -> Self {
        Self { text: start.as_str().replace("\r\n", "\n"), has_crlf: start.form.crlf }
    }

    /// Applies an edit, and returns the text from before it. If the edit does not fit in exactly one way, or could make
    /// the file too large, this changes nothing and returns `None`.
    pub fn apply(&mut self, edit: &FileEdit) -> Option<String> {
        let edited = match &edit.old {
            None => edit.new.replace("\r\n", "\n"),
            Some(old) => {
                let start = edit.line.and_then(|line| self.start_of_match(old, line));
                let matches = if start.is_some() { 1 } else { self.text.matches(old).count() };
                let fits = !old.is_empty() && (matches == 1 || (matches > 1 && edit.all));
                if !fits || self.text.len() + matches.saturating_mul(edit.new.len()) > MAX_FILE_BYTES {
                    return None;
                }
                let (before, rest) = self.text.split_at(start.unwrap_or(0));
                before.to_owned() + &rest.replacen(old, &edit.new, matches)
            }
        };
        Some(std::mem::replace(&mut self.text, edited))
    }

    /// Returns the offset of a line, counted from 1, if the text goes on with `old` there.
    fn start_of_match(&self, old: &str, line: usize) -> Option<usize> {
        let start = self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        self.text[start..].starts_with(old).then_some(start)
    }

    /// The text, with the line endings that the file started with.
    pub fn contents(&self) -> String {
        if self.has_crlf { self.text.replace('\n', "\r\n") } else { self.text.clone() }
    }
}

/// Says what each edit did to a file. For an edit that does not fit, its own text is all there is to go by.
pub fn replay<'a>(start: &Text, drafts: &[&'a AgentEdit]) -> Vec<ReplayedEdit<'a>> {
    let mut file = DraftFile::new(start);
    let mut replayed = Vec::new();
    for &draft in drafts {
        let edit = draft.edit();
        // An edit may replace part of a line, so the whole file is compared wherever the edit fits.
        let previous = file.apply(edit);
        let (from, to) = match &previous {
            Some(previous) => (previous.as_str(), file.text.as_str()),
            None => (edit.old.as_deref().unwrap_or_default(), edit.new.as_str()),
        };
        let old_keys = line_keys(from);
        let new_keys = line_keys(to);
        let new_lines: Vec<&str> = to.lines().collect();
        let mut effect = ReplayedEdit { draft, removed: Vec::new(), added: Vec::new(), distinctive: Vec::new() };
        for (removed, added) in diff_keys(&old_keys, &new_keys) {
            effect.removed.extend(removed.map(|line| old_keys[line as usize]));
            for line in added.map(|line| line as usize) {
                effect.added.push(new_keys[line]);
                if is_distinctive(new_lines[line]) {
                    effect.distinctive.push(new_keys[line]);
                }
            }
        }
        replayed.push(effect);
    }
    replayed
}
