//! What a commit message says about its commit, apart from who wrote it.

use std::sync::LazyLock;

use regex::{Regex, bytes};

use super::marks::strip_prefix_in_any_case;
use crate::domain::PrNumber;

/// A message whose body has more words than this reads like a report.
const MAX_WORDS_BY_PEOPLE: usize = 30;

/// The pull request that a squash or merge commit lands, in the words of the common forges.
pub fn pr_number(message: &str) -> Option<PrNumber> {
    let subject = message.trim_start().lines().next()?.trim_end();
    // GitHub's merges, and Azure DevOps.
    for opening in ["Merge pull request #", "Merged PR "] {
        if let Some(number) = subject.strip_prefix(opening).and_then(leading_number) {
            return Some(number);
        }
    }
    // The squashes of GitHub and GitLab, and Bitbucket.
    for opening in ["(#", "(!", "(pull request #"] {
        if let Some((_, digits)) = subject.strip_suffix(')').and_then(|subject| subject.rsplit_once(opening))
            && let Ok(number) = digits.parse()
        {
            return Some(PrNumber(number));
        }
    }
    // GitLab's merges.
    let reference = message.lines().rev().find_map(|line| line.strip_prefix("See merge request "))?;
    let (_project, number) = reference.rsplit_once('!')?;
    leading_number(number)
}

fn leading_number(text: &str) -> Option<PrNumber> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().map(PrNumber)
}

/// The topic branch that a merge commit brought in. A `git pull`, or a merge of the main line, gives none.
pub fn merged_branch(subject: &str) -> Option<&str> {
    if let Some(rest) = subject.strip_prefix("Merge pull request #") {
        let (_number, source) = rest.split_once(" from ")?;
        let (_owner, branch) = source.split_once('/')?;
        return Some(branch);
    }
    let from_branch_name = match subject.strip_prefix("Merge remote-tracking branch '") {
        Some(from_remote_name) => from_remote_name.split_once('/')?.1,
        None => subject.strip_prefix("Merge branch '")?,
    };
    let (branch, rest) = from_branch_name.split_once('\'')?;
    let is_main_line = matches!(branch, "main" | "master" | "trunk" | "develop" | "dev");
    let is_pull = rest.starts_with(" of ");
    if is_main_line || is_pull { None } else { Some(branch) }
}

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
        // Unicode classes would take longer to compile than a commit takes to read.
        bytes::Regex::new(&format!(r"(?im-u)^\s*(?:{co_author}|assisted-by:\s*[\w-]+:(\w\S*))"))
            .expect("the pattern is valid")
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
            ("Co-Authored-By: Claude <noreply@anthropic.com>", None),
            ("Co-authored-by: Claude Smith 2 <claude@example.com>", None),
        ] {
            assert_eq!(model(&format!("Fix\n\n{line}")).as_deref(), named, "{line}");
        }
    }

    #[test]
    fn pull_request_numbers() {
        for (message, number) in [
            ("Fix (#12) (#15)\n\nSee #3", Some(15)),
            ("Merge pull request #7 from team/topic", Some(7)),
            ("Merge branch 'a' into 'main'\n\nTitle\n\nSee merge request group/app!42", Some(42)),
            ("Merged PR 9: Title", Some(9)),
            ("Merged in topic (pull request #3)", Some(3)),
            ("Fixes #12", None),
            ("Huge (#99999999999)", None),
        ] {
            assert_eq!(pr_number(message), number.map(PrNumber), "{message}");
        }
    }

    #[test]
    fn topic_branches() {
        assert_eq!(merged_branch("Merge pull request #7 from team/codex/login"), Some("codex/login"));
        assert_eq!(merged_branch("Merge branch 'topic' into 'main'"), Some("topic"));
        assert_eq!(merged_branch("Merge remote-tracking branch 'origin/main' into topic"), None);
        assert_eq!(merged_branch("Merge branch 'topic' of example.com:app"), None);
    }
}
