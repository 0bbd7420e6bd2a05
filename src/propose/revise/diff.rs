//! The diff of a repair, as it is logged and shown.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use crate::domain::redact::redact;
use crate::domain::words::shorten;

const MAX_DIFF_CHARS: usize = 4000;
const MAX_LOGGED_LINE_CHARS: usize = 1000;
/// After this long, a coarser diff will do.
const COMPARISON_TIME: Duration = Duration::from_secs(1);

pub fn words_changed(old: &str, new: &str) -> usize {
    let diff = TextDiff::configure().timeout(COMPARISON_TIME).diff_words(old, new);
    diff.iter_all_changes()
        .filter(|change| change.tag() != ChangeTag::Equal && !change.value().trim().is_empty())
        .count()
}

/// Returns a unified diff without context, with secrets redacted, and short enough for the log.
pub fn unified(old: &str, new: &str) -> String {
    let diff = TextDiff::configure().timeout(COMPARISON_TIME).diff_lines(old, new);
    let whole = diff.unified_diff().context_radius(0).to_string();
    shorten(&around_changes(&redact(&whole), MAX_LOGGED_LINE_CHARS), MAX_DIFF_CHARS)
}

/// Cuts each line of a unified diff down to `width` characters around the place where it changes.
pub fn around_changes(diff: &str, width: usize) -> String {
    let lines: Vec<&str> = diff.split_terminator('\n').collect();
    let mut shortened = String::new();
    for hunk in lines.chunk_by(|_, next| !next.starts_with("@@")) {
        let removed: Vec<&str> = hunk.iter().filter_map(|line| line.strip_prefix('-')).collect();
        let added: Vec<&str> = hunk.iter().filter_map(|line| line.strip_prefix('+')).collect();
        for line in hunk {
            if let Some(text) = line.strip_prefix('-') {
                shortened += &format!("-{}\n", excerpt(text, &added, width));
            } else if let Some(text) = line.strip_prefix('+') {
                shortened += &format!("+{}\n", excerpt(text, &removed, width));
            } else {
                shortened += &format!("{line}\n");
            }
        }
    }
    shortened
}

/// Cuts a line around the first character in which it differs from the most similar line on the other side.
fn excerpt(line: &str, other_side: &[&str], width: usize) -> String {
    let shared_start = |other: &&str| line.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    if line.chars().count() <= width {
        return line.to_owned();
    }
    let change = other_side.iter().map(shared_start).max().unwrap_or(0);
    if change <= width / 2 {
        return shorten(line, width);
    }
    let rest: String = line.chars().skip(change - width / 3).collect();
    shorten(&format!("…{rest}"), width)
}
