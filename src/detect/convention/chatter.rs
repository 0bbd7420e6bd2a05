//! Telling the comments that ask for nothing.

use std::sync::LazyLock;

use regex::Regex;

use super::prose::prose;
use crate::domain::words::pattern;

/// A longer text that ends in a colon does more than introduce a list.
const MAX_INTRODUCTION_WORDS: usize = 14;
/// A longer text that opens with thanks or approval may go on to ask for something.
const MAX_CHATTER_WORDS: usize = 8;

/// Whether a text is only thanks, an approval or a report of progress. Those ask for nothing, however often said.
pub fn is_chatter(text: &str) -> bool {
    static ASKS_NOTHING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"\A[^\w]*(lgtm|thanks?|thx|ty|nice|great|cool|ok(ay)?|yes|yep|no(pe)?[.!,]|sure|agreed?|done|fixed|addressed|resolved|updated|",
            r"good (catch|point|call)|looks good|makes sense|ship it|approv\w+|merg(ed|ing)|clos(ed|ing)|superseded|ping|bump|ptal|same|ditto|see above|",
            r"(please |can you |could you )?(rebase|review|re-?run|retry|continue|try again|take a(nother)? look|address|(fix|resolve) (the )?(ci|build|lint|(failing )?tests?|(merge )?conflicts?)))\b"
        ))
    });
    let said = prose(text);
    let length = said.split_whitespace().count();
    let only_introduces = length <= MAX_INTRODUCTION_WORDS && text.trim_end_matches(['*', ' ']).ends_with(':');
    let is_bot_command = said.starts_with('/') && !said.starts_with("//");
    length < 2 || only_introduces || is_bot_command || (length <= MAX_CHATTER_WORDS && ASKS_NOTHING.is_match(&said))
}
