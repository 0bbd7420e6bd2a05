//! Ordering a habit's removals by how well each one shows it.

use std::cmp::Reverse;

use super::candidate::{Corrections, HabitCandidate};
use super::occasions::{HIT_WEIGHT, WeightedRemoval};
use crate::domain::Removal;
use crate::domain::words::{is_word, mentions, tokens};
use crate::syntax;

const MAX_SHOWN_CHARS: usize = 80;
/// A longer comment usually explains something.
const MAX_NARRATING_WORDS: usize = 8;
/// Words with which a comment gives a reason or a warning. They only choose the example.
const EXPLAINING_WORDS: [&str; 17] = [
    "because",
    "since",
    "so",
    "otherwise",
    "avoid",
    "prevent",
    "ensure",
    "must",
    "note",
    "workaround",
    "but",
    "not",
    "may",
    "can",
    "why",
    "only",
    "should",
];

/// Targeted removals come first, and among those, one from each episode comes before a second from any. `is_typical`
/// says whether a removal has the habit's usual spelling and replacement.
pub fn clearest_first<'a>(
    habit: &HabitCandidate<'a>,
    corrections: &Corrections<'_>,
    is_typical: impl Fn(&Removal) -> bool,
) -> Vec<WeightedRemoval<'a>> {
    let is_comment = syntax::is_plain_comment(habit.construct());
    let mut ranked = Vec::new();
    for in_episode in habit.removals.chunk_by(|a, b| a.episode == b.episode) {
        let mut by_clarity = Vec::new();
        for (index, &weighted) in in_episode.iter().enumerate() {
            let removal = weighted.removal;
            let typical = if is_comment {
                narrates(&removal.text) && !is_in_a_run(in_episode, index)
            } else {
                is_typical(removal)
            };
            let fits_a_line = removal.text.len().max(removal.became.as_ref().map_or(0, String::len)) <= MAX_SHOWN_CHARS
                && !removal.text.ends_with('(');
            // Code is shown best with its replacement, and a comment by simply going away.
            let shows_the_fix = if is_comment { removal.became.is_none() } else { shows_a_changed_line(removal) };
            let weight_in_quarters = (weighted.weight * 4.0) as u32;
            let simply_goes = removal.became.is_none();
            let by_people = corrections.include(removal);
            let clarity = (typical, weight_in_quarters, fits_a_line, shows_the_fix, by_people, simply_goes, removal.at);
            by_clarity.push((Reverse(clarity), weighted));
        }
        by_clarity.sort_by_key(|(clarity, weighted)| (weighted.weight < HIT_WEIGHT, *clarity));
        ranked.extend(by_clarity.into_iter().enumerate());
    }
    ranked.sort_by_key(|(rank, (clarity, weighted))| (weighted.weight < HIT_WEIGHT, *rank, *clarity));
    ranked.into_iter().map(|(_, (_, weighted))| weighted).collect()
}

/// Whether what a line became has half of its words, and is not some other line that took its place.
fn shows_a_changed_line(removal: &Removal) -> bool {
    let Some(became) = &removal.became else { return false };
    let words: Vec<&str> = tokens(&removal.text).filter(|token| is_word(token)).collect();
    words.len() > 1 && words.iter().filter(|word| mentions(became, word)).count() * 2 >= words.len()
}

/// Whether a neighbouring line went too, so that this one may be only a piece of a longer comment.
fn is_in_a_run(removals: &[WeightedRemoval<'_>], index: usize) -> bool {
    let line = removals[index].removal.line;
    let neighbours = &removals[index.saturating_sub(1)..removals.len().min(index + 2)];
    neighbours.iter().any(|other| other.removal.line.abs_diff(line) == 1)
}

/// Whether a comment is a few plain words. A link, a row of dashes or a reason is no example of narration.
fn narrates(line: &str) -> bool {
    let line = line.to_lowercase();
    let words = line.split_whitespace().filter(|word| word.starts_with(char::is_alphabetic)).count();
    (2..=MAX_NARRATING_WORDS).contains(&words)
        && !line.contains([':', '(', ';', '=', '—'])
        && !line.ends_with('.')
        && !EXPLAINING_WORDS.iter().any(|word| mentions(&line, word))
}
