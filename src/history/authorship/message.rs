//! What a commit message says about its commit, apart from who wrote it.

use std::sync::LazyLock;

use regex::{Regex, bytes};

use super::marks::strip_prefix_in_any_case;

/// A message whose body has more words than this reads like a report.
const MAX_WORDS_BY_PEOPLE: usize = 30;

/// The value of a trailer, wherever in the message it stands.
pub fn trailer(message: &str, key: &str) -> Option<String> {
    let value = message.lines().find_map(|line| strip_prefix_in_any_case(line.trim(), key))?.trim();
    (!value.is_empty()).then(|| value.to_owned())
}

/// Whether the body is the long account of a change that agents write, and people correcting one do not.
pub fn reads_like_a_report(message: &str) -> bool {
    static TRAILER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\s*[A-Za-z]+(-[A-Za-z]+)+: ").expect("the pattern is valid"));
    let body = message.lines().skip(1).filter(|line| !TRAILER.is_match(line));
    body.flat_map(str::split_whitespace).nth(MAX_WORDS_BY_PEOPLE).is_some()
}

/// The model that an agent's mark names, as in "Claude Opus 4.5", "aider (gpt-5)" or "Assisted-by: tool:model".
pub fn model(message: &str) -> Option<String> {
    static NAMED: LazyLock<bytes::Regex> = LazyLock::new(|| {
        let co_author = r"co-authored-by:\s*(?:aider \((.+?)\)|(claude [^<(\n]*\d)[^<\n]*<no-?reply@anthropic)";
        let assisted = r"assisted-by:\s*(?:[\w-]+:(\w\S*)|(claude (?:opus|sonnet|haiku) [\d.]+|[\w-]+-\d\S*))";
        // Unicode classes would take longer to compile than a commit takes to read.
        bytes::Regex::new(&format!(r"(?im-u)^\s*(?:{co_author}|{assisted})")).expect("the pattern is valid")
    });
    let name = NAMED.captures(message.as_bytes())?.iter().skip(1).flatten().next()?;
    Some(String::from_utf8_lossy(name.as_bytes()).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_may_name_its_model() {
        for (line, named) in [
            ("Co-Authored-By: Claude Opus 4.5 (1M context) <noreply@anthropic.com>", Some("Claude Opus 4.5")),
            ("Co-authored-by: aider (gpt-5) <aider@aider.chat>", Some("gpt-5")),
            ("Assisted-by: Newcomer:model-1 sparse", Some("model-1")),
            ("Assisted-by: Claude Opus 4.6 <noreply@anthropic.com>", Some("Claude Opus 4.6")),
            ("Assisted-by: claude-sonnet-4.6 via OpenCode", Some("claude-sonnet-4.6")),
            ("Co-Authored-By: Claude <noreply@anthropic.com>", None),
            ("Co-authored-by: Claude Smith 2 <claude@example.com>", None),
        ] {
            assert_eq!(model(&format!("Fix\n\n{line}")).as_deref(), named, "{line}");
        }
    }
}
