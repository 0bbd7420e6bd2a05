//! Removing keys, tokens and passwords from text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex, RegexSet};
use serde_json::Value;

pub const MARK: &str = "[redacted]";

/// The group `s` is the secret. Lengths are lower than the real ones, since an excerpt may be cut short.
const PATTERNS: &[&str] = &[
    r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----(?<s>(?su:.)*?)(-----END|\z)",
    // The body of a key whose first line is outside the excerpt.
    r#"(?m)^[-+ \t"']*(?<s>[A-Za-z0-9+/]{60,}={0,2})(\\n)?["',+ \r]*$"#,
    r"\b(?<s>(AKIA|ASIA)[A-Z0-9]{12,})",
    r"\b(?<s>(gh[pousr]_|npm_|hf_)[A-Za-z0-9]{20,}|(github_pat_|glpat-|xox[abeprs]-|xapp-|[sr]k_(live|test)_|whsec_|pypi-AgE|AIza|ya29\.)[\w-]{10,})",
    r"\b(?<s>sk-[\w-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,})",
    r"\b(?<s>eyJ[\w-]{8,}\.[\w-]{8,}(\.[\w-]*)?)",
    r"hooks\.slack\.com/services/(?<s>[\w/]{10,})",
    r"://(?<s>[\w.%+~-]*:(?u:[^\s/@])+(@(?u:[^\s/@])+)*|[\w-]{20,})@[\w\[]",
    r"(?i)\b(bearer|authorization[[:punct:] ]{1,5}(basic|token)) +(?<s>[\w.~+/=-]*\d[\w.~+/=-]{8,}|[\w.~+/=-]{20,})",
    r#"(?i)(secret|token|passw(or)?d|passphrase|(api|access|private|secret|account)[_-]?key)\w*["']?(: ?\w+)?\s*(:=|=>|[:=])\s*["'](?<s>(?u:[^\s"'$<{])(?u:[^\s"']){7,})"#,
    r"(?i)(secret|token|passw(or)?d|(api|access|private|secret|account)[_-]?key)\w*(=|: | = )(?<s>[A-Za-z0-9+/=_-]{12,})($|[\s&;])",
];

pub fn redact(text: &str) -> Cow<'_, str> {
    static ANY: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(PATTERNS.iter().map(ascii)).expect("the patterns are valid"));
    static EACH: [std::sync::OnceLock<Regex>; PATTERNS.len()] = [const { std::sync::OnceLock::new() }; PATTERNS.len()];
    let mut text = Cow::Borrowed(text);
    if !may_hold_a_secret(&text) {
        return text;
    }
    for index in ANY.matches(&text) {
        let pattern = EACH[index].get_or_init(|| Regex::new(&ascii(&PATTERNS[index])).expect("the patterns are valid"));
        let replace = |found: &Captures<'_>| {
            let (whole, secret) = (found.get_match(), found.name("s").unwrap_or(found.get_match()));
            let (before, after) =
                (&whole.as_str()[..secret.start() - whole.start()], &whole.as_str()[secret.end() - whole.start()..]);
            // Without quotes around it, a run of letters is a name in the code, and a run of hex digits is a hash.
            let is_name = index == PATTERNS.len() - 1 && !secret.as_str().contains(|c: char| c.is_ascii_digit());
            let is_hash = index == 1 && !secret.as_str().contains(|c: char| c.is_ascii_uppercase());
            if is_name || is_hash { whole.as_str().to_owned() } else { format!("{before}{MARK}{after}") }
        };
        let replaced = pattern.replace_all(&text, replace).into_owned();
        if replaced != text {
            text = Cow::Owned(replaced);
        }
    }
    text
}

pub fn redact_strings(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(redacted) = redact(text) {
                *text = redacted;
            }
        }
        Value::Array(values) => values.iter_mut().for_each(redact_strings),
        Value::Object(fields) => fields.values_mut().for_each(redact_strings),
        _ => {}
    }
}

pub fn has_secret(text: &str) -> bool {
    matches!(redact(text), Cow::Owned(_))
}

fn ascii(pattern: &&str) -> String {
    format!("(?-u){pattern}")
}

/// Compiling the patterns takes longer than a commit does, and most text plainly needs none of them.
fn may_hold_a_secret(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let words = ["secret", "token", "passw", "passphrase", "key", "://", "bearer", "authorization", "slack"];
    let is_long = |word: &str| word.len() >= 14 && word.contains(|c: char| c.is_ascii_alphabetic());
    words.iter().any(|word| lower.contains(word))
        || (text.contains("eyJ") || text.contains("ya29."))
        || text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-+/".contains(c)).any(is_long)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_their_surroundings_stay() {
        let random = "q7Zx".repeat(9);
        for (template, expected) in [
            ("gh = 'ghp_$'", "gh = '[redacted]'"),
            ("use sk-ant-$ here", "use [redacted] here"),
            ("https://ci:$@example.com/a.git", "https://[redacted]@example.com/a.git"),
            ("postgres://app:p@ss@db/x", "postgres://[redacted]@db/x"),
            ("Authorization: Bearer $", "Authorization: Bearer [redacted]"),
            ("db_password: str = \"$\"", "db_password: str = \"[redacted]\""),
            ("export API_KEY=$\nnext", "export API_KEY=[redacted]\nnext"),
            ("+-----BEGIN RSA PRIVATE KEY-----\n+$\n", "+-----BEGIN RSA PRIVATE KEY-----[redacted]"),
            ("-$$\n x", "-[redacted]\n x"),
        ] {
            let redacted = redact(&template.replace('$', &random)).into_owned();
            assert_eq!(redacted, expected);
            assert!(!has_secret(&redacted), "{redacted}");
        }
        assert_eq!(redact(&format!("AKIA{}", "A1".repeat(8))), MARK);
    }

    #[test]
    fn ordinary_code_is_left_alone() {
        let hash = "ab12".repeat(16);
        for code in [
            "token = next_token_from_stream",
            "password = os.environ['DB_PASSWORD']",
            "ssh://git@example.com/a",
            "token: \"${TOKEN_VALUE}\"",
            &hash,
        ] {
            assert_eq!(redact(code), code);
        }
    }
}
