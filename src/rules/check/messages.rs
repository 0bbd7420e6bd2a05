//! Running rules on commit messages, and on a pull request's title and body.

use std::path::Path;

use anyhow::Result;

use regex::Regex;

use crate::domain::words::shorten;
use crate::domain::{Oid, Text};
use crate::git::{Commit, DiffTarget, Repo};
use crate::history::TOOL_TRAILER;
use crate::rules::check::checker::{ALL_LINES, Checker, File};
use crate::rules::check::compile::CompiledCheck;
use crate::rules::check::run::{CheckResult, MAX_QUOTED_CHARS, Violation, violation, violations};
use crate::rules::check::unread::UnreadInput;
use crate::rules::file::rule::{List, Rule};

/// `git commit --verbose` puts the diff below this line.
const SCISSORS: &str = "------------------------ >8 ------------------------";

/// Prose that goes with a change.
pub struct ChangeMessage {
    pub kind: MessageKind,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MessageKind {
    Commit(Oid),
    /// The message of a commit that is about to be made.
    NextCommit,
    NextMerge,
    PullRequestTitle,
    PullRequestBody,
}

impl ChangeMessage {
    /// A commit message, if the file is one that git gives to a `commit-msg` hook. Otherwise a pull request's body.
    pub fn from_file(repo: &Repo, file: &Path, text: String) -> Self {
        if !file.ends_with("COMMIT_EDITMSG") && !file.ends_with("MERGE_MSG") {
            return Self { kind: MessageKind::PullRequestBody, text };
        }
        let is_merge = file.ends_with("MERGE_MSG") || repo.merging().into_iter().next().is_some();
        let kind = if is_merge { MessageKind::NextMerge } else { MessageKind::NextCommit };
        Self { kind, text: without_git_comments(repo, &text) }
    }

    /// `None` for a merge, and for this tool's own commits, which quote the words that they ban.
    pub fn of_commit(commit: Commit) -> Option<Self> {
        if commit.parents.len() > 1 || commit.message.contains(TOOL_TRAILER) {
            log::debug!("skipped the message of {}: git or git-improve wrote it", commit.id.short());
            return None;
        }
        Some(Self { kind: MessageKind::Commit(commit.id), text: commit.message })
    }

    /// What a violation shows in the place of a file's path.
    fn name(&self) -> String {
        match self.kind {
            MessageKind::Commit(id) => format!("commit {}", id.short()),
            MessageKind::NextCommit | MessageKind::NextMerge => "commit message".into(),
            MessageKind::PullRequestTitle => "pull request title".into(),
            MessageKind::PullRequestBody => "pull request body".into(),
        }
    }

    /// Where a regex matches, as a line counted from 0. It is tried on the subject alone and on the whole message, so
    /// that `^fix: .+$` does not fail on a message with a body.
    fn line_matching(&self, regex: &Regex) -> Option<u32> {
        let message = self.text.trim();
        let subject = message.lines().next().unwrap_or_default().trim_end();
        let start = if regex.is_match(subject) { 0 } else { regex.find(message)?.start() };
        let blank_bytes = self.text.len() - self.text.trim_start().len();
        Some(self.text[..blank_bytes + start].matches('\n').count() as u32)
    }

    fn matches(&self, regex: &Regex) -> bool {
        self.line_matching(regex).is_some()
    }

    /// Whether `message` and `not_message` apply at all. Git words some subjects itself, and they are no one's mistake.
    pub(in crate::rules) fn is_authored(&self) -> bool {
        let by_git = ["fixup! ", "squash! ", "amend! ", "Revert \"", "Reapply \""];
        !matches!(self.kind, MessageKind::NextMerge | MessageKind::PullRequestBody)
            && !by_git.iter().any(|start| self.text.trim_start().starts_with(start))
    }

    /// Whether the rule's `when`, if it has one, matches.
    pub(in crate::rules) fn is_opportunity(&self, checker: &Checker) -> bool {
        checker.when.as_ref().is_none_or(|when| self.matches(when))
    }

    /// The line, counted from 0, at which the message breaks a check of messages.
    pub(in crate::rules) fn hit(&self, checker: &Checker) -> Option<u32> {
        let CompiledCheck::Message { banned, required } = &checker.compiled else { return None };
        if !self.is_authored() || checker.unless.as_ref().is_some_and(|unless| self.matches(unless)) {
            return None;
        }
        if let Some(required) = required {
            // A title becomes a subject. What a message must have elsewhere, such as a trailer, is not asked of it.
            let is_about_subject = required.as_str().trim_start_matches("(?i)").starts_with('^');
            if self.matches(required) || (self.kind == MessageKind::PullRequestTitle && !is_about_subject) {
                return None;
            }
        }
        match banned {
            Some(banned) => self.line_matching(banned),
            None => Some(self.text.lines().take_while(|line| line.trim().is_empty()).count() as u32),
        }
    }
}

/// Whether a commit with this message would break a check of messages.
pub fn is_broken_by(checker: &Checker, message: &str) -> bool {
    ChangeMessage { kind: MessageKind::NextCommit, text: message.into() }.hit(checker).is_some()
}

/// Whether a check of messages applies to a change. With `paths`, it does only if a file in them differs from `base`.
fn applies_to_change(repo: &Repo, checker: &Checker, base: Oid, side: DiffTarget) -> Result<bool> {
    if checker.rule.paths.is_empty() {
        return Ok(true);
    }
    Ok(repo.changed_files(base, side)?.iter().any(|file| checker.is_in_scope(&file.path)))
}

/// Whether a check of messages applies to a commit, by the files that the commit changes.
pub(in crate::rules) fn applies_to_commit(repo: &Repo, checker: &Checker, commit: &Commit) -> Result<bool> {
    match commit.parents.first() {
        Some(&parent) => applies_to_change(repo, checker, parent, DiffTarget::Commit(commit.id)),
        None if checker.rule.paths.is_empty() => Ok(true),
        None => Ok(repo.files(commit.tree)?.iter().any(|file| checker.is_in_scope(&file.path))),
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
pub fn of_commits(repo: &Repo, base: Oid, tip: Oid) -> Result<Vec<ChangeMessage>> {
    let mut messages = Vec::new();
    for id in repo.revisions(&format!("{base}..{tip}"), None)?.into_iter().rev() {
        messages.extend(ChangeMessage::of_commit(repo.commit(id)?));
    }
    Ok(messages)
}

/// Adds the hits of `message` and `not_message` to `result`. A message that has no commit yet stands for the change
/// from `base` to `side`.
pub fn check_messages(
    repo: &Repo,
    checkers: &[&Checker],
    messages: &[ChangeMessage],
    (base, side): (Oid, DiffTarget),
    result: &mut CheckResult,
) -> Result<()> {
    for message in messages {
        for checker in checkers {
            let Some(line) = message.hit(checker) else { continue };
            let applies = match message.kind {
                MessageKind::Commit(id) => applies_to_commit(repo, checker, &repo.commit(id)?)?,
                _ => applies_to_change(repo, checker, base, side)?,
            };
            if applies {
                let text = message.text.lines().nth(line as usize).unwrap_or_default();
                result.add(Violation {
                    line: line + 1,
                    text: shorten(text.trim(), MAX_QUOTED_CHARS),
                    reason: checker.waiver_anywhere(&message.text),
                    ..violation(checker, &message.name())
                });
            }
        }
    }
    Ok(())
}

/// Whether a rule's check is a list of words.
pub fn is_vocabulary(checker: &Checker) -> bool {
    checker.rule.check.as_ref().is_some_and(|check| check.words.is_some())
}

/// Adds the hits of the rules about words to `result`. A message has no path, so a rule's `paths` do not apply.
pub fn check_words(checkers: &[&Checker], messages: &[ChangeMessage], result: &mut CheckResult) {
    let mut unscoped = Vec::new();
    for checker in checkers.iter().filter(|checker| is_vocabulary(checker)) {
        // This cannot fail, since the same rule compiled with its paths.
        unscoped.extend(Checker::new(Rule { paths: List::default(), ..checker.rule.clone() }));
    }
    let checkers: Vec<&Checker> = unscoped.iter().collect();
    if checkers.is_empty() {
        return;
    }
    for message in messages {
        let name = message.name();
        let Ok(text) = Text::decode(message.text.clone().into()) else {
            result.skipped.push(UnreadInput::Message { name });
            continue;
        };
        for hit in violations(&checkers, &File::new(&name, &text, &[ALL_LINES], false)) {
            result.add(hit);
        }
    }
}
