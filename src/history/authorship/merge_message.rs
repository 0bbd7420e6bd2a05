//! What the message of a merge or a squash says of the work that it lands, in the words of each forge and merge bot.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::domain::PrNumber;

/// The subjects that name one pull request. The first that matches is used. Where a subject has no `title`, the first
/// line of the body is the title.
const SUBJECTS: [&str; 10] = [
    // GitHub, with or without its merge queue.
    r"^Merge pull request #(?<number>[0-9]+) from [^/ ]+/(?<branch>[^ ]+)$",
    // Bitbucket Server before version 7.
    r"^Merge pull request #(?<number>[0-9]+) in [^ ]+ from (?:[^ :]+:)?(?<branch>[^ ]+) to ",
    // Azure DevOps, when a pull request completes by itself.
    r"^Merge pull request (?<number>[0-9]+) from (?<branch>[^ ]+) into ",
    // Gitea and Forgejo.
    r"^Merge pull request '(?<title>.*)' \([#!](?<number>[0-9]+)\) from (?:[^ :]+:)?(?<branch>[^ ]+) into ",
    // Bitbucket Server, Azure DevOps, and scripts that merge for a maintainer.
    r"^(?:Pull request #|Merged PR |Merge (?:PR )?#)(?<number>[0-9]+): *(?<title>.*)",
    r"^(?:Merge pull request #|Merged PR |Merge PR #)(?<number>[0-9]+)",
    // Bitbucket Cloud.
    r"^Merged in (?<branch>[^ ]+) \(pull request #(?<number>[0-9]+)\)$",
    r"^(?<title>.*) \(pull request #(?<number>[0-9]+)\)$",
    // Homu, and its rollups.
    r"^(?:Auto|Rollup) merge of #(?<number>[0-9]+) - (?:[^ :]+:)?(?<branch>[^ ,]+)",
    // The queue of Mergify.
    r"^Merge of #(?<number>[0-9]+)$",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeMessage {
    /// The pull requests that it lands. Only a batch has several.
    pub numbers: Vec<PrNumber>,
    /// The branch that the work was done on.
    pub branch: Option<String>,
    pub title: Title,
    /// Whether the number is written as `(#12)`, which is also how people refer to an issue.
    pub may_name_an_issue: bool,
}

/// Where a message has the title of its pull request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Title {
    #[default]
    Missing,
    InSubject,
    /// The subject is the forge's own sentence, and this was inside it or below it.
    Wrapped(String),
}

impl MergeMessage {
    /// Returns `None` if the message names neither a pull request nor a topic branch.
    pub fn parse(message: &str) -> Option<Self> {
        let (subject, body) = message.trim_start().split_once('\n').unwrap_or((message.trim_start(), ""));
        let subject = subject.trim_end();
        if let Some(parsed) = Self::of_forge_sentence(subject, body).or_else(|| Self::of_batch(subject, body)) {
            return Some(parsed);
        }
        let branch = merged_branch(subject).map(str::to_owned);
        if let Some(number) = number_in_body(body) {
            let title = if subject.starts_with("Merge branch ") { title_in_body(body) } else { Title::InSubject };
            return Some(Self { numbers: vec![number], branch, title, may_name_an_issue: false });
        }
        // The squashes of GitHub, Gitea and GitLab.
        for opening in ["(#", "(!"] {
            if let Some((_, digits)) = subject.strip_suffix(')').and_then(|subject| subject.rsplit_once(opening))
                && let Some(number) = parse_number(digits)
            {
                let may_name_an_issue = opening == "(#";
                return Some(Self { numbers: vec![number], branch, title: Title::InSubject, may_name_an_issue });
            }
        }
        branch.is_some().then(|| Self { branch, ..Self::default() })
    }

    fn of_forge_sentence(subject: &str, body: &str) -> Option<Self> {
        static PATTERNS: LazyLock<[Regex; SUBJECTS.len()]> =
            LazyLock::new(|| SUBJECTS.map(|pattern| Regex::new(pattern).expect("the patterns are valid")));
        // A hook reads few commits, and most of them are spared the compiling of the patterns.
        if !["Merge", " merge of #", "ull request #"].iter().any(|words| subject.contains(words)) {
            return None;
        }
        let found = PATTERNS.iter().find_map(|pattern| pattern.captures(subject))?;
        let branch = found.name("branch").map(|branch| branch.as_str()).or_else(|| branch_in_body(body));
        Some(Self {
            numbers: vec![parse_number(&found["number"])?],
            branch: branch.map(str::to_owned),
            title: match found.name("title") {
                Some(title) if !title.is_empty() => Title::Wrapped(title.as_str().to_owned()),
                _ => title_in_body(body),
            },
            may_name_an_issue: false,
        })
    }

    /// Reads the `Merge #7 #8` of bors. Its body has a line such as `7: Title r=reviewer a=author` for each.
    fn of_batch(subject: &str, body: &str) -> Option<Self> {
        let mut numbers = Vec::new();
        for word in subject.strip_prefix("Merge ")?.split(' ') {
            numbers.push(parse_number(word.strip_prefix('#')?)?);
        }
        let mut title = Title::Missing;
        if let [number] = numbers[..]
            && let Some(line) = body.trim_start().lines().next()
            && let Some(rest) = line.strip_prefix(&format!("{}: ", number.0))
        {
            title = Title::Wrapped(rest.rsplit_once(" r=").map_or(rest, |(title, _)| title).to_owned());
        }
        Some(Self { numbers, title, ..Self::default() })
    }
}

/// The pull requests that a message says it lands.
pub fn pr_numbers(message: &str) -> Vec<PrNumber> {
    MergeMessage::parse(message).map(|parsed| parsed.numbers).unwrap_or_default()
}

/// Whether a branch is one that work is merged into, and not one that it is done on.
pub fn is_main_line(branch: &str) -> bool {
    matches!(branch, "main" | "master" | "trunk" | "develop" | "dev")
}

fn parse_number(digits: &str) -> Option<PrNumber> {
    digits.parse().ok().map(PrNumber)
}

/// Reads GitLab's `See merge request group/app!42`, which may also be a link.
fn number_in_body(body: &str) -> Option<PrNumber> {
    let reference = body.lines().rev().find_map(|line| line.strip_prefix("See merge request "))?;
    let (_project, rest) = reference.rsplit_once('!').or_else(|| reference.rsplit_once("/merge_requests/"))?;
    parse_number(rest.split(|c: char| !c.is_ascii_digit()).next()?)
}

/// Reads Bitbucket Server's `Merge in SHOP/app from topic to main`.
fn branch_in_body(body: &str) -> Option<&str> {
    let line = body.lines().find_map(|line| line.strip_prefix("Merge in "))?;
    let (source, _target) = line.split_once(" from ")?.1.split_once(" to ")?;
    source.rsplit(':').next()
}

fn title_in_body(body: &str) -> Title {
    let line = body.trim_start().lines().next().unwrap_or_default().trim_end();
    let is_bookkeeping = ["* ", "See merge request ", "Merge in ", "Approved-by: ", "# Conflicts"]
        .iter()
        .any(|opening| line.starts_with(opening));
    if line.is_empty() || is_bookkeeping { Title::Missing } else { Title::Wrapped(line.to_owned()) }
}

/// The topic branch in git's own subject for a merge. A `git pull`, or a merge of the main line, gives none.
fn merged_branch(subject: &str) -> Option<&str> {
    let from_branch_name = match subject.strip_prefix("Merge remote-tracking branch '") {
        Some(from_remote_name) => from_remote_name.split_once('/')?.1,
        None => subject.strip_prefix("Merge branch '")?,
    };
    let (branch, rest) = from_branch_name.split_once('\'')?;
    let is_pull = rest.starts_with(" of ") || rest.strip_prefix(" into ") == Some(branch);
    if is_main_line(branch) || is_pull { None } else { Some(branch) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_forge_gives_its_number_its_branch_and_its_title() {
        let (topic, title) = (Some("a/topic"), Title::Wrapped("Add carts".into()));
        for (message, branch, title) in [
            ("Merge pull request #7 from team/a/topic\n\nAdd carts", topic, &title),
            ("Merge pull request #7 from team/a/topic", topic, &Title::Missing),
            ("Merge pull request #7 in SHOP/app from a/topic to main\n\n* commit 'abc':", topic, &Title::Missing),
            ("Pull request #7: Add carts\n\nMerge in SHOP/app from ~ROBIN/app:a/topic to main", topic, &title),
            ("Merged in a/topic (pull request #7)\r\n\r\nAdd carts\r\n\r\nApproved-by: Robin", topic, &title),
            ("Merge pull request 'Add carts' (#7) from robin/app:a/topic into main", topic, &title),
            ("Merge pull request 7 from a/topic into main", topic, &Title::Missing),
            ("Merged PR 7: Add carts", None, &title),
            ("Merge branch 'a/topic' into 'main'\n\nAdd carts\n\nSee merge request group/app!7", topic, &title),
            ("Add carts (#3)\n\nSee merge request https://example.com/a/-/merge_requests/7", None, &Title::InSubject),
            ("Auto merge of #7 - robin:a/topic, r=kim\n\nAdd carts", topic, &title),
            ("Merge #7\n\n7: Add carts r=kim a=robin", None, &title),
            ("Fix (#12) (#7)\n\nSee #3", None, &Title::InSubject),
            ("Add carts (!7)", None, &Title::InSubject),
        ] {
            let parsed = MergeMessage::parse(message).unwrap();
            assert_eq!(parsed.numbers, [PrNumber(7)], "{message}");
            assert_eq!((parsed.branch.as_deref(), &parsed.title), (branch, title), "{message}");
        }
        assert_eq!(pr_numbers("Merge #7 #8"), [PrNumber(7), PrNumber(8)]);
    }

    #[test]
    fn other_messages_land_nothing() {
        for message in [
            "Fixes #12",
            "Huge (#99999999999)",
            "Merge #12 with the cart",
            "Revert \"Merge pull request #7 from team/topic\"",
            "Merge remote-tracking branch 'origin/main' into topic",
            "Merge remote-tracking branch 'origin/topic' into topic",
            "Merge branch 'topic' of example.com:app",
            "",
        ] {
            assert_eq!(MergeMessage::parse(message), None, "{message}");
        }
    }
}
