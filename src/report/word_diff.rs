//! Which words of a hunk changed, for any view to mark in its own way.

use similar::{ChangeTag, TextDiff};

use crate::domain::words::is_word_char;

/// Comparing more words than this is slow, and shows nothing a reader can follow.
const MAX_COMPARED_WORDS: usize = 2_000;
/// With less in common, the two sides are different code, and marks would only be noise.
const MIN_LIKENESS: f32 = 0.4;

/// Text that either all changed or all stayed.
#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    pub text: String,
    pub is_changed: bool,
}

pub type Line = Vec<Run>;

/// The lines of the old side and of the new.
pub fn compare(before: &str, after: &str) -> [Vec<Line>; 2] {
    let (old, new) = (words(before), words(after));
    let comparable = old.len().max(new.len()) <= MAX_COMPARED_WORDS;
    let diff = comparable.then(|| TextDiff::configure().diff_slices(&old, &new));
    let diff = diff.filter(|diff| diff.ratio() >= MIN_LIKENESS);
    [(&old, ChangeTag::Delete), (&new, ChangeTag::Insert)].map(|(words, side)| {
        let tags = diff.iter().flat_map(|diff| diff.iter_all_changes()).map(|change| change.tag());
        let marks = tags.filter(|&tag| tag == side || tag == ChangeTag::Equal).map(|tag| tag == side);
        lines(&words.iter().copied().zip(marks.chain(std::iter::repeat(false))).collect::<Vec<_>>())
    })
}

fn lines(words: &[(&str, bool)]) -> Vec<Line> {
    words.split(|(word, _)| *word == "\n").filter(|_| !words.is_empty()).map(runs).collect()
}

/// Blanks belong to a change only between two changed words.
fn runs(line: &[(&str, bool)]) -> Line {
    let is_blank = |word: &str| word.trim().is_empty();
    let is_mark = |at: Option<usize>| at.and_then(|at| line.get(at)).is_some_and(|one| one.1 && !is_blank(one.0));
    let mut runs: Line = Vec::new();
    for (at, &(word, is_changed)) in line.iter().enumerate() {
        let is_changed = if is_blank(word) { is_mark(at.checked_sub(1)) && is_mark(Some(at + 1)) } else { is_changed };
        match runs.last_mut() {
            Some(run) if run.is_changed == is_changed => run.text += word,
            _ => runs.push(Run { text: word.into(), is_changed }),
        }
    }
    runs
}

/// Words, runs of blanks and single marks, which together are the whole text.
fn words(text: &str) -> Vec<&str> {
    let joins = |a: char, b: char| (is_word_char(a) && is_word_char(b)) || (a == ' ' && b == ' ');
    let mut starts: Vec<usize> = Vec::new();
    let mut previous = '\n';
    for (at, c) in text.char_indices() {
        starts.extend((!joins(previous, c)).then_some(at));
        previous = c;
    }
    starts.push(text.len());
    starts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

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

    fn spell(lines: &[Line], open: &str, close: &str) -> String {
        let run = |run: &Run| if run.is_changed { format!("{open}{}{close}", run.text) } else { run.text.clone() };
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
