//! Which of the mentioned symbols the code still has. Any use of the word outside prose will do.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{Blobs, Tree};
use crate::domain::words::{FEW_WORDS, is_word_char, mentions};
use crate::domain::{Language, Oid, paths};
use crate::git::entries::{Difference, Entry};
use crate::rules::sections::is_markdown;

/// A shorter word is not searched for, so it must not be taken for a symbol either.
pub(super) const MIN_SYMBOL_BYTES: usize = 4;
/// Files searched between two looks at whether anything is still wanted.
const BATCH: usize = 256;
/// Media, lock files and translations: large, and no home for a symbol.
const NEVER_SEARCHED: [&str; 16] = [
    "png", "jpg", "jpeg", "gif", "svg", "webp", "ico", "pdf", "woff", "woff2", "ttf", "mp3", "mp4", "lock", "xlf",
    "map",
];

/// Each symbol with a file that has it, if any does.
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
        let is_at_stake = |witness: &Option<String>| witness.as_deref().is_none_or(|path| changed.contains(path));
        let at_stake = self.0.iter().filter(|(_, witness)| is_at_stake(witness)).map(|(symbol, _)| &**symbol).collect();
        let sighted = |change: &&Difference| {
            let found = change.after.and_then(Entry::file).map(|blob| search(blobs, blob, &at_stake));
            let has_a_say = |symbol: &&str| self.0[*symbol].as_ref().is_none_or(|witness| *witness == change.path);
            Vec::from_iter(found.into_iter().flatten().filter(has_a_say).map(str::to_owned))
        };
        let (found, known): (BTreeSet<String>, _) = (changes.par_iter().flat_map_iter(sighted).collect(), self.0.len());
        self.0.retain(|symbol, witness| !is_at_stake(witness) || witness.is_some() == found.contains(symbol));
        self.0.len() < known
    }

    /// Searches the tree for those of the symbols that nothing is known of, and drops all others.
    pub fn look_up(&mut self, blobs: &Blobs<'_>, tree: &Tree, symbols: &BTreeSet<&str>) {
        self.0.retain(|symbol, _| symbols.contains(symbol.as_str()));
        let mut wanted: FxHashSet<&str> = symbols.iter().copied().filter(|one| !self.0.contains_key(*one)).collect();
        let files: Vec<(&str, Oid)> =
            tree.files().filter(|(path, _)| !wanted.is_empty() && is_searched(path)).collect();
        for batch in files.chunks(BATCH) {
            let found: Vec<Vec<&str>> = batch.par_iter().map(|&(_, blob)| search(blobs, blob, &wanted)).collect();
            for ((path, _), symbols) in batch.iter().zip(found) {
                let new = symbols.into_iter().filter(|symbol| wanted.remove(symbol));
                self.0.extend(new.map(|symbol| (symbol.into(), Some(path.to_string()))));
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

/// Those of the words that a file has.
pub(super) fn search<'w>(blobs: &Blobs<'_>, blob: Oid, words: &FxHashSet<&'w str>) -> Vec<&'w str> {
    let text = if words.is_empty() { None } else { blobs.text(blob).ok() }.unwrap_or_default();
    if words.len() <= FEW_WORDS {
        return Vec::from_iter(words.iter().copied().filter(|word| mentions(text.as_str(), word)));
    }
    let found = text.as_str().split(|c| !is_word_char(c)).filter(|word| word.len() >= MIN_SYMBOL_BYTES);
    Vec::from_iter(found.filter_map(|word| words.get(word).copied()).collect::<BTreeSet<_>>())
}
