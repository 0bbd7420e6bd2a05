//! How alike two remarks are: the cosine of their sets of stemmed words, where a rare word weighs more (TF-IDF).

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::{FxHashMap, FxHashSet};

use super::prose::prose;
use super::remark::Remark;
use crate::domain::words::{is_word, pattern, tokens};

/// Two comments that share three or more terms are alike at this cosine.
const MIN_COSINE: f32 = 0.3;
/// This cosine is needed where only two terms are shared, and for prompts, which repeat many words by habit.
const MIN_COSINE_IF_WEAK: f32 = 0.5;
/// Among a few remarks, a repeated word would seem common just because it was repeated. So words are weighed as if
/// there were at least this many remarks.
const MIN_REMARKS_FOR_WEIGHTS: usize = 100;

/// Returns the stems of a text's words, without links, images, mentions, numbers and the words that any review uses.
pub fn terms(text: &str) -> BTreeSet<String> {
    static FILLER: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| include_str!("filler_words.txt").split_whitespace().collect());
    // Every screenshot has the same markup, which would make unrelated comments alike.
    static NOT_WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"</?(img|video|a|br|details|summary|sub|sup)\b[^>]*>|!\[[^\]]*\]|https?://\S+|(^| )@\S+")
    });
    let stemmer = Stemmer::create(Algorithm::English);
    let text = prose(text).to_lowercase();
    let mut terms = BTreeSet::new();
    for word in tokens(&NOT_WORDS.replace_all(&text, " ")) {
        if word.len() > 1 && is_word(word) && word.contains(char::is_alphabetic) && !FILLER.contains(word) {
            terms.insert(stemmer.stem(word).into_owned());
        }
    }
    terms
}

/// An index of remarks by their terms. A remark is named by its position in the list that the index was made from.
pub struct Similarity {
    terms: Vec<Term>,
    remarks: Vec<IndexedRemark>,
}

#[derive(Default)]
struct Term {
    squared_weight: f32,
    remarks: Vec<usize>,
}

struct IndexedRemark {
    /// Positions in [`Similarity::terms`].
    terms: Vec<usize>,
    length: f32,
    is_prompt: bool,
}

#[derive(Clone, Copy)]
pub struct Neighbour {
    pub position: usize,
    pub cosine: f32,
}

impl Similarity {
    pub fn of(remarks: &[Remark<'_>]) -> Self {
        // A remark that states a rule is compared by that sentence alone.
        let stems: Vec<BTreeSet<String>> =
            remarks.par_iter().map(|remark| terms(remark.rule.as_deref().unwrap_or(remark.text))).collect();
        let mut index = Self { terms: Vec::new(), remarks: Vec::new() };
        let mut position_of_term: FxHashMap<&str, usize> = FxHashMap::default();
        for (position, (remark, stems)) in remarks.iter().zip(&stems).enumerate() {
            let mut terms = Vec::new();
            for stem in stems {
                let term = *position_of_term.entry(stem).or_insert(index.terms.len());
                if term == index.terms.len() {
                    index.terms.push(Term::default());
                }
                index.terms[term].remarks.push(position);
                terms.push(term);
            }
            index.remarks.push(IndexedRemark { terms, length: 0.0, is_prompt: remark.prompt().is_some() });
        }
        let total = remarks.len().max(MIN_REMARKS_FOR_WEIGHTS);
        for term in &mut index.terms {
            let weight = ((1 + total) as f32 / (1 + term.remarks.len()) as f32).ln() + 1.0;
            term.squared_weight = weight * weight;
        }
        for remark in &mut index.remarks {
            remark.length = remark.terms.iter().map(|&term| index.terms[term].squared_weight).sum::<f32>().sqrt();
        }
        index
    }

    /// Returns the other remarks that are like this one, in the order of their positions.
    pub fn neighbours(&self, position: usize) -> Vec<Neighbour> {
        let mut overlaps: FxHashMap<usize, Overlap> = FxHashMap::default();
        for &term in &self.remarks[position].terms {
            let term = &self.terms[term];
            for &other in &term.remarks {
                overlaps.entry(other).or_default().add(term);
            }
        }
        overlaps.remove(&position);
        let mut neighbours = Vec::new();
        for (other, overlap) in overlaps {
            if let Some(cosine) = self.cosine_if_alike(position, other, overlap) {
                neighbours.push(Neighbour { position: other, cosine });
            }
        }
        neighbours.sort_by_key(|neighbour| neighbour.position);
        neighbours
    }

    pub fn are_alike(&self, first: usize, second: usize) -> bool {
        let mut overlap = Overlap::default();
        for term in &self.remarks[first].terms {
            if self.remarks[second].terms.contains(term) {
                overlap.add(&self.terms[*term]);
            }
        }
        self.cosine_if_alike(first, second, overlap).is_some()
    }

    fn cosine_if_alike(&self, first: usize, second: usize, overlap: Overlap) -> Option<f32> {
        // One shared word is chance.
        if overlap.terms < 2 {
            return None;
        }
        let (first, second) = (&self.remarks[first], &self.remarks[second]);
        let is_weak = overlap.terms == 2 || first.is_prompt || second.is_prompt;
        let cosine = overlap.product / (first.length * second.length);
        (cosine >= if is_weak { MIN_COSINE_IF_WEAK } else { MIN_COSINE }).then_some(cosine)
    }
}

/// The number of terms that two remarks share, and the dot product of their weights.
#[derive(Clone, Copy, Default)]
struct Overlap {
    terms: usize,
    product: f32,
}

impl Overlap {
    fn add(&mut self, term: &Term) {
        self.terms += 1;
        self.product += term.squared_weight;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_say_something_are_terms() {
        let text =
            r#"@robin nit: maybe sort these 2 imports <img width="9" src="a.png" /> ![Screen](https://a.test/b)"#;
        assert_eq!(Vec::from_iter(terms(text)), ["import", "sort"]);
    }
}
