//! Holding commit messages, and a pull request's title and body, to the product's vocabulary.

use anyhow::Result;

use super::run::{Outcome, violations};
use super::unread::Unread;
use super::{Checker, File};
use crate::domain::{Oid, Text};
use crate::git::Repo;
use crate::history::TOOL_TRAILER;

/// `git commit --verbose` puts the diff below this.
const SCISSORS: &str = "------------------------ >8 ------------------------";

/// Prose that goes with a change, and the name that stands where a file's path would.
pub struct Message {
    pub name: String,
    pub text: String,
}

impl Message {
    /// What git will keep of the file that it gives a `commit-msg` hook. Lines keep their numbers.
    pub fn being_edited(repo: &Repo, file: &str) -> Self {
        let config = repo.config();
        let marker = config.get("core.commentString").or(config.get("core.commentChar"));
        let marker = marker.filter(|marker| !["", "auto"].contains(marker)).unwrap_or("#");
        let written = file.lines().take_while(|line| !(line.starts_with(marker) && line.ends_with(SCISSORS)));
        let lines = Vec::from_iter(written.map(|line| if line.starts_with(marker) { "" } else { line }));
        Self { name: "commit message".into(), text: lines.join("\n") }
    }
}

/// Those of the commits after `base`, up to `tip`. This tool's own quote the words that they ban.
pub fn of_commits(repo: &Repo, base: Oid, tip: Oid) -> Result<Vec<Message>> {
    let commits = repo.revisions(&format!("{base}..{tip}"), None)?.into_iter().rev().map(|id| repo.commit(id));
    let commits: Vec<_> = commits.collect::<Result<_>>()?;
    let written =
        commits.into_iter().filter(|commit| commit.parents.len() < 2 && !commit.message.contains(TOOL_TRAILER));
    Ok(written.map(|commit| Message { name: format!("commit {}", commit.id.short()), text: commit.message }).collect())
}

pub fn is_vocabulary(checker: &Checker) -> bool {
    checker.rule.check.as_ref().is_some_and(|check| check.words.is_some())
}

/// A message has no path, so a rule's `paths` do not narrow this.
pub fn check(checkers: &[&Checker], messages: &[Message], outcome: &mut Outcome) {
    let everywhere =
        |checker: &&Checker| Checker::new(super::Rule { paths: Default::default(), ..checker.rule.clone() }).ok();
    let checkers: Vec<Checker> =
        checkers.iter().filter(|checker| is_vocabulary(checker)).filter_map(everywhere).collect();
    let checkers: Vec<&Checker> = checkers.iter().collect();
    for Message { name, text } in messages {
        let Ok(text) = Text::decode(text.clone().into()) else {
            outcome.skipped.push(Unread::Message { name: name.clone() });
            continue;
        };
        for found in violations(&checkers, &File::new(name, &text, &[super::backtest::ALL], false)) {
            outcome.add(found);
        }
    }
}
