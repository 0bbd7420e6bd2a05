//! A sentence that people wrote in an instruction file: where it stands, and since when.
//!
//! Only its words count, so it is the same sentence after a formatter has wrapped it or someone has made it bold.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::{Oid, Text, Unreadable};
use crate::git::entries::{TreeEntry, WatchedPaths};
use crate::git::{Commit, Repo};
use crate::instructions::block_markers;
use crate::instructions::files::Instructions;
use crate::instructions::loading::Loading;
use crate::rules::file::rule::Rule;

/// Where the sentence of a linked rule stands, outside this tool's block.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Link {
    pub path: String,
    /// Counted from 1.
    pub line: u32,
}

impl Link {
    /// Looks in the files that the rule names, and then in those at the root, to which the sentence may have moved.
    pub fn find(rule: &Rule, read: impl Fn(&str) -> Option<Text>) -> Option<Self> {
        if rule.stated_in.is_empty() {
            return None;
        }
        for path in rule.instruction_files().chain(Instructions::AT_ROOT) {
            let Some(text) = read(path) else { continue };
            let block = block_markers::lines_of(&text);
            let mut places = Words::of(&text).places_of(&rule.text).into_iter();
            if let Some(lines) = places.find(|lines| !block.contains(&lines.start)) {
                return Some(Self { path: path.into(), line: lines.start + 1 });
            }
        }
        None
    }
}

/// The words of a text in lower case, without its punctuation and markup.
#[derive(Default)]
pub struct Words {
    /// The words, with a space before the first and after each.
    joined: String,
    /// For each word, the offset of the space before it, and its line.
    starts: Vec<(usize, u32)>,
}

impl Words {
    pub fn of(text: &Text) -> Self {
        Self::of_lines((0..text.line_count()).map(|line| text.line(line)))
    }

    pub fn of_sentence(sentence: &str) -> Self {
        Self::of_lines(sentence.lines())
    }

    fn of_lines<'t>(lines: impl Iterator<Item = &'t str>) -> Self {
        let mut words = Self { joined: " ".into(), starts: Vec::new() };
        for (number, line) in (0..).zip(lines) {
            for word in words_in(line) {
                words.starts.push((words.joined.len() - 1, number));
                words.joined.extend([word.as_str(), " "]);
            }
        }
        words
    }

    /// Two texts have the same words if these strings are equal.
    pub fn as_str(&self) -> &str {
        &self.joined
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    /// The lines of each place that has a sentence.
    pub(in crate::rules) fn places_of(&self, sentence: &str) -> Vec<Range<u32>> {
        let wanted = Self::of_sentence(sentence);
        let mut places = Vec::new();
        for (index, &(offset, line)) in self.starts.iter().enumerate() {
            if wanted.count() > 0 && self.joined[offset..].starts_with(&wanted.joined) {
                places.push(line..self.starts[index + wanted.count() - 1].1 + 1);
            }
        }
        places
    }

    pub fn has(&self, sentence: &str) -> bool {
        self.has_words(&Self::of_sentence(sentence))
    }

    fn has_words(&self, wanted: &Self) -> bool {
        wanted.count() > 0 && memchr::memmem::find(self.joined.as_bytes(), wanted.joined.as_bytes()).is_some()
    }
}

fn words_in(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// For each sentence of a file at `head`, the first-parent commit since which the instructions have had its words.
/// A sentence is followed when it moves from one instruction file to another. In a shallow clone, history ends at the cut.
pub fn first_written(repo: &Repo, head: &Commit, path: &str, sentences: &[&str]) -> Result<Vec<Commit>> {
    let sentences: Vec<Words> = sentences.iter().map(|sentence| Words::of_sentence(sentence)).collect();
    let mut written = vec![head.clone(); sentences.len()];
    // The indices of the sentences that are still being followed, by the file that has them at `commit`.
    let mut open = BTreeMap::from([(path.to_owned(), Vec::from_iter(0..sentences.len()))]);
    let mut commit = head.clone();
    let mut watched = watch(repo, &open, commit.tree)?;
    while !open.is_empty() {
        // A parent that cannot be read is beyond the cut of a shallow clone.
        let Some(parent) = commit.parents.first().and_then(|&parent| repo.commit(parent).ok()) else { break };
        let mut missing = Vec::new();
        for (file, entry) in watched.move_to(repo, parent.tree)? {
            let Some(indices) = open.get_mut(&file) else { continue };
            let words = read(repo, &file, entry.and_then(TreeEntry::file))?;
            missing.extend(indices.extract_if(.., |index| !words.has_words(&sentences[*index])));
        }
        if !missing.is_empty() {
            let others = possible_sources(repo, &parent, &commit)?;
            for index in missing {
                match others.iter().find(|(_, words)| words.has_words(&sentences[index])) {
                    Some((file, _)) => open.entry(file.clone()).or_default().push(index),
                    None => written[index] = commit.clone(),
                }
            }
            open.retain(|_, indices| !indices.is_empty());
            watched = watch(repo, &open, parent.tree)?;
        }
        commit = parent;
    }
    for index in open.into_values().flatten() {
        written[index] = commit.clone();
    }
    Ok(written)
}

fn watch(repo: &Repo, open: &BTreeMap<String, Vec<usize>>, tree: Oid) -> Result<WatchedPaths> {
    let mut watched = WatchedPaths::new(open.keys().map(String::as_str));
    watched.move_to(repo, tree)?;
    Ok(watched)
}

/// The instruction files from which a commit may have taken a sentence: those that it changed, and those at the root.
fn possible_sources(repo: &Repo, parent: &Commit, commit: &Commit) -> Result<Vec<(String, Words)>> {
    let mut blobs = BTreeMap::new();
    for path in Instructions::AT_ROOT {
        blobs.insert(path.to_owned(), repo.file(parent.tree, path)?);
    }
    for change in repo.differences(Some(parent.tree), commit.tree)? {
        if Loading::of(&change.path).is_some() {
            blobs.insert(change.path, change.before.and_then(TreeEntry::file));
        }
    }
    let mut sources = Vec::new();
    for (path, blob) in blobs {
        let words = read(repo, &path, blob)?;
        sources.push((path, words));
    }
    Ok(sources)
}

fn read(repo: &Repo, path: &str, blob: Option<Oid>) -> Result<Words> {
    match blob.map(|blob| repo.text(blob)) {
        Some(Ok(text)) => Ok(Words::of(&text)),
        Some(Err(Unreadable::Missing)) => {
            anyhow::bail!("an earlier version of {path} is missing from this clone")
        }
        // A version that is not text, or is too large for an agent to load, told it nothing.
        Some(Err(_)) | None => Ok(Words::default()),
    }
}
