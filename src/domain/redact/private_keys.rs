//! The base64 body of a private key in PEM or PGP armour, line by line.

use std::ops::Range;

use super::MARK;
use super::values::is_words;

/// PEM wraps at 64 characters, and OpenSSH at 70.
const MIN_FULL_LINE: usize = 60;
const MIN_FIRST_LINE: usize = 16;
/// What diffs, comments and string literals put around a line of a key.
const DECORATION: [char; 12] = ['-', '+', ' ', '\t', '\r', '"', '\'', '`', ',', ';', '#', '\\'];
const HEADER_ENDINGS: [&str; 2] = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"];
const ARMOUR_FIELDS: [&str; 4] = ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"];

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut position = Position::Outside;
    let mut start = 0;
    // A key in JSON or in an environment variable has its line breaks escaped.
    for whole_line in text.split('\n') {
        for line in whole_line.split("\\n") {
            let (secret, next) = read_line(line, position);
            if let Some(secret) = secret {
                secrets.push(start + secret.start..start + secret.end);
            }
            position = next;
            start += line.len() + "\\n".len();
        }
        // The last piece ended with a real line break, which is one byte shorter.
        start -= 1;
    }
    secrets
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Outside,
    AfterHeader,
    InBody,
}

/// Returns the part of the line that belongs to a key, and the position at the next line.
fn read_line(line: &str, mut position: Position) -> (Option<Range<usize>>, Position) {
    let mut start = 0;
    if let Some(end) = HEADER_ENDINGS.iter().find_map(|ending| Some(line.find(ending)? + ending.len()))
        && line[..end].contains("BEGIN ")
    {
        position = Position::AfterHeader;
        start = end;
    }
    let footer = line[start..].find("-----END").map(|at| start + at);
    let decorated = line[start..footer.unwrap_or(line.len())].trim_end_matches("\\r");
    let content = decorated.trim_matches(DECORATION);
    start += decorated.len() - decorated.trim_start_matches(DECORATION).len();

    // An excerpt may end in an ellipsis, and a key that was pasted on one line has spaces for line breaks.
    let content = content.trim_end_matches(['…', '.']);
    let is_base64 = content.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/= ".contains(&byte));
    let first_word = content.split(' ').next().unwrap_or_default();
    let is_secret = is_base64
        && match position {
            // The header may lie outside the excerpt. A line without capitals is a hash.
            Position::Outside => {
                first_word.len() >= MIN_FULL_LINE
                    && first_word == content
                    && content.contains(|c: char| c.is_ascii_uppercase())
                    && !is_words(content)
            }
            Position::AfterHeader => first_word.len() >= MIN_FIRST_LINE,
            Position::InBody => !content.is_empty() && (first_word == content || first_word.len() >= MIN_FIRST_LINE),
        };
    let is_filler = content.is_empty() || ARMOUR_FIELDS.iter().any(|field| content.starts_with(field));
    let next = if footer.is_some() || position == Position::Outside {
        Position::Outside
    } else if is_secret || content == MARK {
        Position::InBody
    } else if is_filler {
        position
    } else {
        Position::Outside
    };
    (is_secret.then(|| start..start + content.len()), next)
}
