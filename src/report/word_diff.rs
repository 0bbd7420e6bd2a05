//! Which words of a hunk changed, for any view to mark in its own way.

use similar::{ChangeTag, TextDiff};

use crate::domain::words::is_word_char;

/// Comparing more words than this is slow, and shows nothing a reader can follow.
const MAX_COMPARED_WORDS: usize = 2_000;
/// With less in common, the two sides are different code, and marks would only be noise.
const MIN_LIKENESS: f32 = 0.4;

/// Text that either all changed or all stayed.
#[derive(Debug, PartialEq, Eq)]
pub struct WordRun {
    pub text: String,
    pub is_changed: bool,
}

pub type MarkedLine = Vec<WordRun>;

/// Returns the lines of the old side and of the new, with the changed words marked.
pub fn compare(before: &str, after: &str) -> [Vec<MarkedLine>; 2] {
    let old = words(before);
    let new = words(after);
    let comparable = old.len().max(new.len()) <= MAX_COMPARED_WORDS;
    let diff = comparable.then(|| TextDiff::configure().diff_slices(&old, &new));
    let diff = diff.filter(|diff| diff.ratio() >= MIN_LIKENESS);
    [(&old, ChangeTag::Delete), (&new, ChangeTag::Insert)].map(|(words, side)| {
        let tags = diff.iter().flat_map(|diff| diff.iter_all_changes()).map(|change| change.tag());
        let marks = tags.filter(|&tag| tag == side || tag == ChangeTag::Equal).map(|tag| tag == side);
        lines(&words.iter().copied().zip(marks.chain(std::iter::repeat(false))).collect::<Vec<_>>())
    })
}

fn lines(words: &[(&str, bool)]) -> Vec<MarkedLine> {
    words.split(|(word, _)| *word == "\n").filter(|_| !words.is_empty()).map(runs).collect()
}

/// Joins the words of a line into runs. Blanks count as changed only between two changed words.
fn runs(line: &[(&str, bool)]) -> MarkedLine {
    let is_blank = |word: &str| word.trim().is_empty();
    let is_mark = |at: Option<usize>| {
        at.and_then(|at| line.get(at)).is_some_and(|&(word, is_changed)| is_changed && !is_blank(word))
    };
    let mut runs: MarkedLine = Vec::new();
    for (at, &(word, is_changed)) in line.iter().enumerate() {
        let is_changed = if is_blank(word) { is_mark(at.checked_sub(1)) && is_mark(Some(at + 1)) } else { is_changed };
        match runs.last_mut() {
            Some(run) if run.is_changed == is_changed => run.text += word,
            _ => runs.push(WordRun { text: word.into(), is_changed }),
        }
    }
    runs
}

/// Splits a text into words, runs of blanks and single marks, and drops nothing.
fn words(text: &str) -> Vec<&str> {
    let joins = |a: char, b: char| (is_word_char(a) && is_word_char(b)) || (a == ' ' && b == ' ');
    let mut starts: Vec<usize> = Vec::new();
    let mut previous = '\n';
    for (at, c) in text.char_indices() {
        if !joins(previous, c) {
            starts.push(at);
        }
        previous = c;
    }
    starts.push(text.len());
    starts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

/// Removes the indentation that every line of all the texts has.
pub fn without_shared_indent<const N: usize>(texts: [&str; N]) -> [String; N] {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let lines = texts.iter().flat_map(|text| text.lines());
    let shared = lines.filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    texts.map(|text| text.split('\n').map(|line| line.get(shared..).unwrap_or_default()).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn spell(lines: &[MarkedLine], open: &str, close: &str) -> String {
        let run = |run: &WordRun| if run.is_changed { format!("{open}{}{close}", run.text) } else { run.text.clone() };
        lines.iter().map(|line| line.iter().map(run).collect::<String>()).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn neighbouring_words_make_one_mark() {
        let [old, new] = compare("  let total = old cost;\n  end", "  let total = new price;\n  end");
        assert_eq!(spell(&old, "[", "]"), "  let total = [old cost];\n  end");
        assert_eq!(spell(&new, "[", "]"), "  let total = [new price];\n  end");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]
        #[test]
        fn no_text_is_lost(before in "[ab \t\né(]{0,30}", after in "[ab \t\né(]{0,30}") {
            let [old, new] = compare(&before, &after);
            prop_assert_eq!((spell(&old, "", ""), spell(&new, "", "")), (before, after));
        }
    }
}
