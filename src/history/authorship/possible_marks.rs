//! The footers, trailers, accounts and branch prefixes that look like an agent's, and that nobody listed.
//!
//! These are guesses. They are only ever shown to the user, and never decide who wrote a commit.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::credit::{self, Credit};
use super::identities::{GITHUB_COMMITTER, Identities, Writer, parse_co_author};
use super::marks::Marks;
use crate::domain::pull_request::PullRequest;
use crate::git::{Commit, Signature};

/// A name with one of these words in it says that it is an agent's.
const AGENT_WORDS: [&str; 5] = ["agent", "agents", "ai", "assistant", "llm"];
/// Agents name their trailers with these words too.
const SESSION_WORDS: [&str; 5] = ["conversation", "model", "prompt", "session", "thread"];
/// A trailer with one of these words in its key is about something other than who wrote the work.
const OTHER_TRAILER_WORDS: [&str; 6] = ["approved", "dependency", "review", "reviewed", "tested", "user"];
/// A footer is among this many last lines, and a name has at most this many words.
const FOOTER_LINES: usize = 3;
const MAX_NAME_WORDS: usize = 4;
const MAX_TEXT_CHARS: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MarkKind {
    Footer,
    Trailer,
    BranchPrefix,
    Account,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PossibleMark {
    pub kind: MarkKind,
    /// The start of the line or of the branch's name, or the address. It has nothing that a shell or a glob expands.
    pub text: String,
    /// Whether its own words say that it is an agent's. Any other mark may as well be a script's.
    pub says_agent: bool,
}

impl PossibleMark {
    fn new(kind: MarkKind, text: &str, says_agent: bool) -> Option<Self> {
        // The user pastes this text into a shell, and anyone can write a commit message.
        let is_safe = text.chars().all(|c| c.is_ascii_alphanumeric() || " .:/@+-_[]—".contains(c));
        let is_usable = is_safe && text.len() <= MAX_TEXT_CHARS && text.starts_with(char::is_alphanumeric);
        is_usable.then(|| Self { kind, text: text.to_owned(), says_agent })
    }

    /// The possible marks of a commit that has no known one.
    pub fn of_commit(commit: &Commit, identities: &Identities) -> Vec<Self> {
        if identities.marks.automation.has_email(&commit.author.email) {
            return Vec::new();
        }
        let mut found = Vec::from_iter(Self::of_author(&commit.author, identities));
        let lines = credit::body_lines(&commit.message);
        for (index, line) in lines.iter().enumerate() {
            let is_in_footer = index + FOOTER_LINES >= lines.len();
            found.extend(match parse_co_author(line) {
                Some(who) => Self::of_co_author(&who, identities),
                None => Self::of_line(line, is_in_footer, &identities.marks),
            });
        }
        found
    }

    /// The possible marks in a pull request's account and description.
    pub fn of_pull_request(record: &PullRequest, identities: &Identities) -> Vec<Self> {
        let mut found = Vec::new();
        if let Some(account) = &record.author {
            let author = Signature { name: account.login.clone(), email: account.email(), ..Signature::default() };
            if identities.marks.automation.has_email(&author.email) {
                return found;
            }
            found.extend(Self::of_author(&author, identities));
        }
        found.extend(record.mark_lines.iter().filter_map(|line| Self::of_line(line, true, &identities.marks)));
        found
    }

    fn of_line(line: &str, is_in_footer: bool, marks: &Marks) -> Option<Self> {
        let text = credit::undecorated(line)?;
        if marks.doubtful.starts_line(text) {
            return None;
        }
        if let Some(credit) = Credit::parse(line) {
            let name = credit.name();
            let says_agent = line.contains('🤖') || has_word(text, &AGENT_WORDS) || credit::names_a_model(marks, text);
            // A name in a sentence is a product's only if it is capitalised or marked up.
            let is_name =
                credit.is_trailer() || says_agent || !text[credit.opening.len()..].starts_with(char::is_lowercase);
            let is_a_persons = credit.address().is_some() && !says_agent;
            // Review bots add their summaries to a description, and sign them in a quotation.
            let is_a_reviewers = marks.reviewers.is_called(&name) || (line.starts_with('>') && !says_agent);
            if name.is_empty() || is_a_reviewers || name.split(' ').count() > MAX_NAME_WORDS || !is_name || is_a_persons
            {
                return None;
            }
            let kind = if credit.is_trailer() { MarkKind::Trailer } else { MarkKind::Footer };
            return Self::new(kind, &format!("{}{name}", credit.opening), says_agent);
        }
        if !is_in_footer {
            return None;
        }
        if line.starts_with('🤖') {
            let plain = credit::plain_text(text);
            let words = plain.split(|c: char| !c.is_alphabetic() && c != ' ').next()?;
            let opening: Vec<&str> = words.split_whitespace().take(MAX_NAME_WORDS).collect();
            return Self::new(MarkKind::Footer, &opening.join(" "), false);
        }
        Self::of_trailer(line, marks)
    }

    fn of_trailer(line: &str, marks: &Marks) -> Option<Self> {
        let (key, value) = line.split_once(": ")?;
        let first_word = value.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next()?;
        let is_key = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if !is_key || has_word(key, &OTHER_TRAILER_WORDS) || has_word(first_word, &["false", "n", "no", "none"]) {
            return None;
        }
        let key_names_an_agent = key.split('-').any(|word| marks.agent_called(word).is_some());
        if has_word(key, &AGENT_WORDS) || has_word(key, &SESSION_WORDS) || key_names_an_agent {
            // The same key may also be written with "no".
            let answer = if has_word(first_word, &["true", "yes"]) { format!(" {first_word}") } else { String::new() };
            return Self::new(MarkKind::Trailer, &format!("{key}:{answer}"), true);
        }
        let value_names_an_agent = marks.agent_called(value).is_some() || credit::names_a_model(marks, first_word);
        if !value_names_an_agent || value.contains('@') {
            return None;
        }
        Self::new(MarkKind::Trailer, &format!("{key}: {first_word}"), true)
    }

    fn of_author(who: &Signature, identities: &Identities) -> Option<Self> {
        if identities.is_unlisted_bot(who) {
            return Self::new(MarkKind::Account, &who.email, false);
        }
        Self::of_co_author(who, identities)
    }

    /// A bot is a co-author wherever it formatted or suggested one line, so here only a name or an address tells.
    fn of_co_author(who: &Signature, identities: &Identities) -> Option<Self> {
        let mailbox = who.email.split('@').next()?;
        let says_agent = has_word(&who.name, &["agent"])
            || has_word(mailbox, &["agent"])
            || who.name.ends_with(" AI")
            || mailbox.ends_with("+ai")
            || matches!(mailbox, "noreply" | "no-reply");
        if !says_agent || who.email == GITHUB_COMMITTER || identities.is_listed_person(who) {
            return None;
        }
        let is_unlisted = identities.identify(who).writer == Writer::Human || identities.is_unlisted_bot(who);
        // The machines that run builds are called agents too, so what the account commits has to bear the name out.
        if is_unlisted { Self::new(MarkKind::Account, &who.email, false) } else { None }
    }

    pub fn of_branch(branch: &str, marks: &Marks) -> Option<Self> {
        let (first_part, _) = branch.split_once('/')?;
        let looks_like_agents = has_word(first_part, &AGENT_WORDS)
            || has_word(first_part, &["bot"])
            || marks.doubtful.branch_prefix(branch).is_some()
            || marks.agent_called(first_part).is_some_and(|agent| agent.branch_prefix(branch).is_none());
        if looks_like_agents { Self::new(MarkKind::BranchPrefix, &format!("{first_part}/"), false) } else { None }
    }
}

fn has_word(text: &str, words: &[&str]) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).any(|word| words.iter().any(|known| known.eq_ignore_ascii_case(word)))
}
