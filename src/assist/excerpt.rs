//! Cutting code down to the lines, and the parts of lines, that a model needs to see.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::domain::redact::redact;
use crate::domain::words::{count, shorten};

const LINES_PER_SIDE: usize = 5;
pub const LINE_CHARS: usize = 130;
/// A long line is shown from this many characters before the place where it was changed.
const LEAD_CHARS: usize = 40;

/// Shows the start of some code, with `|` before each line.
pub fn quoted(code: &str) -> Vec<String> {
    signed('|', &filled_lines(&redact(code)), &[])
}

/// Shows the lines that an edit changed, with `-` before the old ones and `+` before the new ones.
pub fn edit(before: &str, after: &str) -> Vec<String> {
    // Secrets go first, since one that has been cut may no longer be recognised.
    let before = redact(before);
    let after = redact(after);
    let old = filled_lines(&before);
    let new = filled_lines(&after);
    let mut removed = Vec::new();
    let mut added = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
        if operation.tag() != DiffTag::Equal || old == new {
            removed.extend_from_slice(&old[operation.old_range()]);
            added.extend_from_slice(&new[operation.new_range()]);
        }
    }
    [signed('-', &removed, &added), signed('+', &added, &removed)].concat()
}

/// Whether an edit changes nothing but white space, commas, semicolons or the style of quotes.
pub fn is_formatting(before: &str, after: &str) -> bool {
    fn essence(code: &str) -> impl Iterator<Item = char> {
        let kept = code.chars().filter(|c| !c.is_whitespace() && !",;".contains(*c));
        kept.map(|c| if c == '\'' { '"' } else { c })
    }
    essence(before).eq(essence(after))
}

fn filled_lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}

/// Returns the first few lines, each after `sign`, and says how many more there are.
fn signed(sign: char, lines: &[&str], other_side: &[&str]) -> Vec<String> {
    let mut shown = Vec::new();
    for line in lines.iter().take(LINES_PER_SIDE) {
        shown.push(format!("{sign} {}", cut_round_change(line, other_side)));
    }
    if lines.len() > LINES_PER_SIDE {
        shown.push(format!("{sign} ({})", count(lines.len() - LINES_PER_SIDE, "more line")));
    }
    shown
}

/// Shortens a line so that it still shows where it parts from the most similar line on the other side of the edit.
fn cut_round_change(line: &str, other_side: &[&str]) -> String {
    let shared_start = |other: &&str| line.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    let change_at = other_side.iter().map(shared_start).max().unwrap_or(0);
    if change_at + LEAD_CHARS <= LINE_CHARS || line.chars().count() <= LINE_CHARS {
        return shorten(line, LINE_CHARS);
    }
    let rest: String = line.chars().skip(change_at - LEAD_CHARS).collect();
    format!("…{}", shorten(&rest, LINE_CHARS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_far_into_a_line_or_a_block_is_shown() {
        let start = "é ".repeat(200);
        let shown = edit(&format!("{start}old{start}"), &format!("{start}new{start}"));
        assert!(shown[0].contains("é old") && shown[1].contains("é new"), "{shown:?}");
        assert!(shown.iter().all(|line| line.chars().count() < LINE_CHARS + 5));
        let block = "a\nb\nc\nd\ne\nf\n";
        assert_eq!(edit(&format!("{block}old"), &format!("{}new", block.replace('\n', "\n  "))), ["- old", "+ new"]);
    }

    #[test]
    fn formatting_is_told_from_a_change_of_meaning() {
        assert!(is_formatting("f('a', b)", "f(\n  \"a\",\n  b,\n);"));
        assert!(!is_formatting("a == b", "a != b"));
    }
}
