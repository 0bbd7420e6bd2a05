//! Running the rules about words on commit messages, and on a pull request's title and body.

use std::path::Path;

use anyhow::Result;

use crate::domain::{Oid, Text};
use crate::git::Repo;
use crate::history::TOOL_TRAILER;
use crate::rules::check::checker::ALL_LINES;
use crate::rules::check::checker::{Checker, File};
use crate::rules::check::run::{CheckResult, violations};
use crate::rules::check::unread::UnreadInput;
use crate::rules::file::rule::{List, Rule};

/// `git commit --verbose` puts the diff below this line.
const SCISSORS: &str = "------------------------ >8 ------------------------";

/// Prose that goes with a change.
pub struct ChangeMessage {
    /// What a violation shows in the place of a file's path.
    pub name: String,
    pub text: String,
}

impl ChangeMessage {
    pub fn pull_request_body(text: String) -> Self {
        Self { name: "pull request body".into(), text }
    }

    /// A commit message, if the file is one that git gives to a `commit-msg` hook. Otherwise a pull request's body.
    pub fn from_file(repo: &Repo, file: &Path, text: String) -> Self {
        if file.ends_with("COMMIT_EDITMSG") || file.ends_with("MERGE_MSG") {
            Self { name: "commit message".into(), text: without_git_comments(repo, &text) }
        } else {
            Self::pull_request_body(text)
        }
    }
}

/// What git will keep of a message that is being edited. Comments become empty lines, so that line numbers hold.
fn without_git_comments(repo: &Repo, text: &str) -> String {
    let config = repo.config();
    let configured = config.get("core.commentString").or(config.get("core.commentChar"));
    let marker = configured.filter(|marker| !["", "auto"].contains(marker)).unwrap_or("#");
    let mut lines = Vec::new();
    for line in text.lines() {
        let is_comment = line.starts_with(marker);
        if is_comment && line.ends_with(SCISSORS) {
            break;
        }
        lines.push(if is_comment { "" } else { line });
    }
    lines.join("\n")
}

/// The messages of the commits in `base..tip`, oldest first.
///
/// Merges are left out. So are this tool's own commits, which quote the words that they ban.
pub fn of_commits(repo: &Repo, base: Oid, tip: Oid) -> Result<Vec<ChangeMessage>> {
    let mut messages = Vec::new();
    for id in repo.revisions(&format!("{base}..{tip}"), None)?.into_iter().rev() {
        let commit = repo.commit(id)?;
        if commit.parents.len() > 1 || commit.message.contains(TOOL_TRAILER) {
            log::debug!("skipped the message of {}: git or git-improve wrote it", id.short());
            continue;
        }
        messages.push(ChangeMessage { name: format!("commit {}", id.short()), text: commit.message });
    }
    Ok(messages)
}

/// Whether a rule's check is a list of words.
pub fn is_vocabulary(checker: &Checker) -> bool {
    checker.rule.check.as_ref().is_some_and(|check| check.words.is_some())
}

/// Adds the messages' hits to `result`. A message has no path, so a rule's `paths` do not apply.
pub fn check(checkers: &[&Checker], messages: &[ChangeMessage], result: &mut CheckResult) {
    let mut unscoped = Vec::new();
    for checker in checkers.iter().filter(|checker| is_vocabulary(checker)) {
        // This cannot fail, since the same rule compiled with its paths.
        unscoped.extend(Checker::new(Rule { paths: List::default(), ..checker.rule.clone() }));
    }
    let checkers: Vec<&Checker> = unscoped.iter().collect();
    for ChangeMessage { name, text } in messages {
        let Ok(text) = Text::decode(text.clone().into()) else {
            result.skipped.push(UnreadInput::Message { name: name.clone() });
            continue;
        };
        for hit in violations(&checkers, &File::new(name, &text, &[ALL_LINES], false)) {
            result.add(hit);
        }
    }
}
