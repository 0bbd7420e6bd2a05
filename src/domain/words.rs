//! Small pieces of English and of lexing that many messages and heuristics share.

use std::collections::BTreeSet;

/// Writes a number with its noun, as in "1 file" and "1,024 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A number with thousands separators.
pub fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Returns the text between each pair of backticks in a line.
pub fn code_spans(line: &str) -> impl Iterator<Item = &str> {
    line.split('`').skip(1).step_by(2)
}

/// Lists the first few items, and then says how many were left off.
pub fn list_some<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {} more", shown.join(", "), grouped(rest)),
    }
}

/// At most `most` characters, with an ellipsis where the text was cut.
pub fn shorten(text: &str, most: usize) -> String {
    if text.len() <= most || text.chars().nth(most).is_none() {
        return text.to_owned();
    }
    text.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether a character drives a terminal, reorders what is shown, or hides text from people and not from models.
pub fn is_deceptive(c: char) -> bool {
    (c.is_control() && c != '\t' && c != '\n')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

/// Asking whether a text [`mentions`] each of this many words is quicker than splitting it.
pub const FEW_WORDS: usize = 32;

#[inline]
pub fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Splits code into words and single marks, dropping white space.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let end =
            if is_word_char(first) { rest.find(|c| !is_word_char(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        let (token, tail) = rest.split_at(end);
        rest = tail;
        Some(token)
    })
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(is_word_char)
}

/// Whether `word` occurs in `text` other than as part of a longer word.
pub fn mentions(text: &str, word: &str) -> bool {
    let is_whole = |at: usize| {
        text.split_at_checked(at)
            .is_some_and(|(lead, rest)| !lead.ends_with(is_word_char) && !rest[word.len()..].starts_with(is_word_char))
    };
    memchr::memmem::find_iter(text.as_bytes(), word).any(is_whole)
}

/// Compiles a pattern of our own for English, ignoring case. Its classes are ASCII, which compiles far faster.
pub fn pattern(source: &str) -> regex::Regex {
    let classes = [(r"\b", r"(?-u:\b)"), (r"\w", "[0-9a-z_]"), (r"\W", "[^0-9a-z]"), (r"\d", "[0-9]")];
    let mut source = source.to_owned();
    for (class, ascii) in classes {
        source = source.replace(class, ascii);
    }
    regex::Regex::new(&format!("(?im){source}")).expect("the pattern is valid")
}

/// Returns the stems of a sentence's words in lower case, without the stop words. They say what it is about.
pub fn telling_words(text: &str) -> BTreeSet<String> {
    const COMMON: &str = "the and for this that these those with from into are was were has have had you your our its \
        they them their there here please pls can could would should must will just also all any but don not never \
        always use using when what which why how nit too again need needs let lets";
    let text = text.to_lowercase();
    let telling = tokens(&text).filter(|word| word.len() > 2 && is_word(word) && !mentions(COMMON, word));
    let stem = |word: &str| {
        let stem = ["ing", "ed", "es", "s", "e"].iter().find_map(|ending| word.strip_suffix(ending));
        stem.filter(|stem| stem.len() > 2).unwrap_or(word).to_owned()
    };
    telling.map(stem).collect()
}

/// Whether two sentences have at least `share` of all their words in common. This is the Jaccard index of the two sets.
pub fn are_alike(a: &BTreeSet<String>, b: &BTreeSet<String>, share: f32) -> bool {
    let shared = a.intersection(b).count();
    shared > 0 && shared as f32 >= share * (a.len() + b.len() - shared) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phrases() {
        assert_eq!(count(1, "file"), "1 file");
        assert_eq!(count(1_002_030, "file"), "1,002,030 files");
        assert_eq!(list_some(["a", "b", "c"], 2), "a, b and 1 more");
        assert_eq!(shorten("日本語です", 3), "日本…");
    }

    #[test]
    fn lexing() {
        assert_eq!(tokens(" a_b.c( é1 )").collect::<Vec<_>>(), ["a_b", ".", "c", "(", "é1", ")"]);
        assert!(mentions("x = Box(1)", "Box"));
        assert!(!mentions("ComboBox BoxED", "Box"));
    }
}
