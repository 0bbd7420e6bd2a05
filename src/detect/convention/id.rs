//! The id of a convention, which is the same whether a note, a comment or a prompt asked for it.

use crate::domain::FindingId;
use crate::domain::words::{is_word, tokens};

/// The same words give the same id, however they are cased and punctuated.
pub fn convention_id(text: &str) -> FindingId {
    let text = text.to_lowercase();
    let words: Vec<&str> = tokens(&text).filter(|token| is_word(token)).collect();
    FindingId::of(&["convention", &words.join(" ")])
}
