//! Reading error messages: which are alike, and which say that a command was called wrongly.

use std::sync::LazyLock;

use regex::Regex;

/// Two messages are compared by this many of their first words.
const WORDS_COMPARED: usize = 24;

/// Whether an error says that the command never got to its work, so that no change to the code would have helped.
pub fn is_misuse(error: &str) -> bool {
    static MISUSE: LazyLock<Regex> = LazyLock::new(|| {
        let phrases = [
            r"command not found|: not found$|is not recognized as|permission denied|^usage:",
            r"(unknown|unrecognized|unexpected|invalid|illegal|no such) (flag|option|argument|(sub)?command|task)",
            r"no module named|missing script|no rule to make target|no task \w+ found|could not find `?cargo\.toml",
        ];
        Regex::new(&format!("(?i-u){}", phrases.join("|"))).expect("the pattern is valid")
    });
    MISUSE.is_match(error)
}

/// Returns a message without the paths and numbers that differ each time, so that like errors have the same text.
pub fn cluster(message: &str) -> String {
    let varies = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit() || "/\\".contains(c)) || word.trim_end_matches('.').contains('.')
    };
    let mut words: Vec<&str> =
        message.split_whitespace().take(WORDS_COMPARED).map(|word| if varies(word) { "…" } else { word }).collect();
    words.dedup();
    words.join(" ")
}
