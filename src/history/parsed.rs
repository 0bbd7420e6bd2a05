//! Parsing the lines that one episode is about, each version of a file only once.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::delta::Version;
use super::landed::extend;
use crate::git::Repo;
use crate::syntax::{Document, Occurrence};

/// The lines whose constructs are wanted.
#[derive(Default)]
pub struct Wanted<'a>(BTreeMap<&'a Version, BTreeSet<u32>>);

/// The constructs of the wanted lines, sorted by line.
pub struct Parsed<'a>(FxHashMap<&'a Version, Vec<Occurrence>>);

impl<'a> Wanted<'a> {
    pub fn add(&mut self, version: &'a Version, lines: impl IntoIterator<Item = u32>) {
        self.0.entry(version).or_default().extend(lines);
    }

    pub fn parse(self, repo: &Repo) -> Parsed<'a> {
        let parse = |(version, lines): (&'a Version, BTreeSet<u32>)| {
            let (text, mut ranges) = (repo.text(version.blob).unwrap_or_default(), Vec::<Range<u32>>::new());
            lines.into_iter().for_each(|line| extend(&mut ranges, line));
            (version, Document::around(&version.path, &text, &ranges).constructs(&ranges))
        };
        Parsed(self.0.into_par_iter().filter(|(_, lines)| !lines.is_empty()).map(parse).collect())
    }
}

impl Parsed<'_> {
    pub fn on_line(&self, version: &Version, line: u32) -> &[Occurrence] {
        let all = self.0.get(version).map_or(&[][..], Vec::as_slice);
        &all[all.partition_point(|found| found.line < line)..all.partition_point(|found| found.line <= line)]
    }
}
