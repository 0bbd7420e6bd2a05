//! Removing keys, tokens and passwords from text.
//!
//! Each submodule finds one kind of secret and returns its byte ranges. Hooks redact on every commit, so a regex is
//! compiled only once a text holds a keyword that calls for it.
//!
//! The rules are this project's own. Secret scanners' rule sets are made to raise few alarms on whole files, so they
//! ask for a key's full length and for high entropy. The text here is an excerpt that may be cut short, and a weak
//! password matters as much as a strong one.

mod assignments;
mod names;
mod patterns;
mod private_keys;
mod values;
mod vendors;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

/// What stands in the place of a secret.
pub const MARK: &str = "[redacted]";

/// Replaces each secret with [`MARK`]. The result has as many lines as the text, and redacting it changes nothing.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    // A mark changes how the text beside it reads. The loop ends because no round touches an earlier mark.
    loop {
        let secrets = find_secrets(&text);
        if secrets.is_empty() {
            return text;
        }
        text = Cow::Owned(replace_with_marks(&text, secrets));
    }
}

/// Redacts every string in a JSON value, apart from the names of fields.
pub fn redact_strings(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(redacted) = redact(text) {
                *text = redacted;
            }
        }
        Value::Array(values) => {
            for value in values {
                redact_strings(value);
            }
        }
        Value::Object(fields) => {
            for value in fields.values_mut() {
                redact_strings(value);
            }
        }
        _ => {}
    }
}

pub fn has_secret(text: &str) -> bool {
    !find_secrets(text).is_empty()
}

/// The ranges may overlap each other. None holds a line break, or overlaps a mark.
fn find_secrets(text: &str) -> Vec<Range<usize>> {
    let lowercase = text.to_ascii_lowercase();
    let mut secrets = vendors::find(text);
    secrets.extend(private_keys::find(text));
    secrets.extend(patterns::find(text, &lowercase));
    secrets.extend(assignments::find(text, &lowercase));
    if secrets.is_empty() {
        return secrets;
    }
    let marks: Vec<usize> = text.match_indices(MARK).map(|(start, _)| start).collect();
    secrets.retain(|secret| {
        let next_mark = marks.partition_point(|mark| mark + MARK.len() <= secret.start);
        !secret.is_empty() && marks.get(next_mark).is_none_or(|&mark| mark >= secret.end)
    });
    secrets
}

fn replace_with_marks(text: &str, mut secrets: Vec<Range<usize>>) -> String {
    secrets.sort_by_key(|secret| secret.start);
    let mut redacted = String::with_capacity(text.len());
    let mut done = 0;
    for secret in secrets {
        if secret.start >= done {
            redacted.push_str(&text[done..secret.start]);
            redacted.push_str(MARK);
        }
        done = done.max(secret.end);
    }
    redacted.push_str(&text[done..]);
    redacted
}

/// The first `bytes` bytes of a text, or as many of them as make whole characters.
fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

#[cfg(test)]
mod tests;
