//! Parsing the lines that one change's episodes are about, so that each version of a file is parsed only once.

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

/// The constructs on the lines that have been wanted so far.
#[derive(Default)]
pub struct ParsedLines(FxHashMap<FileVersion, ParsedVersion>);

#[derive(Default)]
struct ParsedVersion {
    lines: BTreeSet<u32>,
    /// Sorted by line.
    occurrences: Vec<Occurrence>,
}

impl<'a> WantedLines<'a> {
    pub fn add(&mut self, version: &'a FileVersion, lines: impl IntoIterator<Item = u32>) {
        self.0.entry(version).or_default().extend(lines);
    }
}

impl ParsedLines {
    /// Parses those of the wanted lines that were not parsed before.
    pub fn add(&mut self, repo: &Repo, mut wanted: WantedLines<'_>) {
        wanted.0.retain(|&version, lines| {
            if let Some(known) = self.0.get(version) {
                lines.retain(|line| !known.lines.contains(line));
            }
            !lines.is_empty()
        });
        let parse = |(version, lines)| (version, constructs_on(repo, version, &lines), lines);
        for (version, occurrences, mut lines) in wanted.0.into_par_iter().map(parse).collect::<Vec<_>>() {
            let known = self.0.entry(version.clone()).or_default();
            known.lines.append(&mut lines);
            known.occurrences.extend(occurrences);
            known.occurrences.sort_by_key(|occurrence| occurrence.line);
        }
    }

    pub fn on_line(&self, version: &FileVersion, line: u32) -> &[Occurrence] {
        let Some(ParsedVersion { occurrences, .. }) = self.0.get(version) else { return &[] };
        let start = occurrences.partition_point(|occurrence| occurrence.line < line);
        let end = occurrences.partition_point(|occurrence| occurrence.line <= line);
        &occurrences[start..end]
    }
}

fn constructs_on(repo: &Repo, version: &FileVersion, lines: &BTreeSet<u32>) -> Vec<Occurrence> {
    // Lines are wanted only from versions that were read as text, when their commits were compared.
    let text = repo.text(version.blob).unwrap_or_default();
    let mut ranges = Vec::new();
    for &line in lines {
        push_line(&mut ranges, line);
    }
    Document::around(&version.path, &text, &ranges).constructs(&ranges)
}
