//! Parsing the lines that one episode is about, so that each version of a file is parsed only once.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::git::Repo;
use crate::history::diff::commit_diff::FileVersion;
use crate::history::diff::hunks::push_line;
use crate::syntax::{Document, Occurrence};

/// The lines whose constructs are needed.
#[derive(Default)]
pub struct WantedLines<'a>(BTreeMap<&'a FileVersion, BTreeSet<u32>>);

/// The constructs on the wanted lines of each version, sorted by line.
pub struct ParsedLines<'a>(FxHashMap<&'a FileVersion, Vec<Occurrence>>);

impl<'a> WantedLines<'a> {
    pub fn add(&mut self, version: &'a FileVersion, lines: impl IntoIterator<Item = u32>) {
        self.0.entry(version).or_default().extend(lines);
    }

    pub fn parse(self, repo: &Repo) -> ParsedLines<'a> {
        let wanted = self.0.into_par_iter().filter(|(_, lines)| !lines.is_empty());
        ParsedLines(wanted.map(|(version, lines)| (version, constructs_on(repo, version, lines))).collect())
    }
}

fn constructs_on(repo: &Repo, version: &FileVersion, lines: BTreeSet<u32>) -> Vec<Occurrence> {
    // Lines are wanted only from versions that were read as text, when their commits were compared.
    let text = repo.text(version.blob).unwrap_or_default();
    let mut ranges = Vec::new();
    for line in lines {
        push_line(&mut ranges, line);
    }
    Document::around(&version.path, &text, &ranges).constructs(&ranges)
}

impl ParsedLines<'_> {
    pub fn on_line(&self, version: &FileVersion, line: u32) -> &[Occurrence] {
        let Some(all) = self.0.get(version) else { return &[] };
        let start = all.partition_point(|occurrence| occurrence.line < line);
        let end = all.partition_point(|occurrence| occurrence.line <= line);
        &all[start..end]
    }
}
