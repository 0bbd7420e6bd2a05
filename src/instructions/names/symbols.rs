//! Which of the mentioned symbols the code still has. Any use of the word outside prose counts.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::tree::{Blobs, Tree};
use crate::domain::words::{FEW_WORDS, is_word_char, mentions};
use crate::domain::{Language, Oid, paths};
use crate::git::entries::{Difference, TreeEntry};
use crate::instructions::sections::is_markdown;

/// A shorter word is not searched for, so it must not be taken for a symbol either.
pub(in crate::instructions) const MIN_SYMBOL_BYTES: usize = 4;
/// How many files are searched in parallel before the symbols that were found are dropped from the search.
const BATCH: usize = 256;
/// Media, lock files and translations are large, and define no symbols.
const NEVER_SEARCHED: [&str; 16] = [
    "png", "jpg", "jpeg", "gif", "svg", "webp", "ico", "pdf", "woff", "woff2", "ttf", "mp3", "mp4", "lock", "xlf",
    "map",
];

/// Each symbol with its witness, which is one file that has it. A symbol that no file has, has no witness.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Symbols(BTreeMap<String, Option<String>>);

impl Symbols {
    pub fn is_absent(&self, symbol: &str) -> bool {
        self.0.get(symbol) == Some(&None)
    }

    /// Forgets what these changes may have made untrue. Returns whether that was anything.
    pub fn forget(&mut self, blobs: &Blobs<'_>, changes: &[Difference]) -> bool {
        let changes = Vec::from_iter(changes.iter().filter(|change| is_searched(&change.path)));
        let changed: FxHashSet<&str> = changes.iter().map(|change| &*change.path).collect();
        // A symbol is in doubt if its witness changed, or if it had none and so may have been added.
        let is_in_doubt = |witness: &Option<String>| witness.as_deref().is_none_or(|path| changed.contains(path));
        let in_doubt: FxHashSet<&str> =
            self.0.iter().filter(|(_, witness)| is_in_doubt(witness)).map(|(symbol, _)| symbol.as_str()).collect();
        let found_in = |change: &&Difference| {
            let Some(blob) = change.after.and_then(TreeEntry::file) else { return Vec::new() };
            let mut symbols = search(blobs, blob, &in_doubt);
            symbols.retain(|&symbol| self.0[symbol].as_ref().is_none_or(|witness| *witness == change.path));
            symbols
        };
        let found: BTreeSet<String> = changes.par_iter().flat_map_iter(found_in).map(str::to_owned).collect();
        let known = self.0.len();
        self.0.retain(|symbol, witness| !is_in_doubt(witness) || witness.is_some() == found.contains(symbol));
        self.0.len() < known
    }

    /// Forgets every symbol but these, and searches the tree for those that are not known yet.
    pub fn look_up(&mut self, blobs: &Blobs<'_>, tree: &Tree, symbols: &BTreeSet<&str>) {
        self.0.retain(|symbol, _| symbols.contains(symbol.as_str()));
        let mut wanted: FxHashSet<&str> =
            symbols.iter().copied().filter(|&symbol| !self.0.contains_key(symbol)).collect();
        if wanted.is_empty() {
            return;
        }
        let files: Vec<(&str, Oid)> = tree.files().filter(|(path, _)| is_searched(path)).collect();
        for batch in files.chunks(BATCH) {
            let found: Vec<Vec<&str>> = batch.par_iter().map(|&(_, blob)| search(blobs, blob, &wanted)).collect();
            for ((path, _), symbols) in batch.iter().zip(found) {
                for symbol in symbols {
                    if wanted.remove(symbol) {
                        self.0.insert(symbol.into(), Some(path.to_string()));
                    }
                }
            }
        }
        self.0.extend(wanted.into_iter().map(|symbol| (symbol.into(), None)));
    }
}

fn is_searched(path: &str) -> bool {
    Language::of(path) != Language::Prose
        && !is_markdown(path)
        && !path.starts_with(".improve/")
        && !NEVER_SEARCHED.contains(&paths::extension(path))
}

/// Returns those of the words that a file has.
pub(in crate::instructions) fn search<'w>(blobs: &Blobs<'_>, blob: Oid, words: &FxHashSet<&'w str>) -> Vec<&'w str> {
    if words.is_empty() {
        return Vec::new();
    }
    // A binary or very large file is not searched. `Blobs` reports one that is missing from the clone.
    let Ok(text) = blobs.text(blob) else { return Vec::new() };
    if words.len() <= FEW_WORDS {
        return Vec::from_iter(words.iter().copied().filter(|word| mentions(text.as_str(), word)));
    }
    let found = text.as_str().split(|c| !is_word_char(c)).filter(|word| word.len() >= MIN_SYMBOL_BYTES);
    Vec::from_iter(found.filter_map(|word| words.get(word).copied()).collect::<BTreeSet<_>>())
}
