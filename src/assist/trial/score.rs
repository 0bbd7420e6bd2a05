//! Scoring the files that an agent leaves, with the rule's check.

use std::path::Path;

use anyhow::Result;

use super::run::Outcome;
use super::start::Start;
use crate::git::DiffTarget;
use crate::rules::Checker;
use crate::rules::check::run::check;
use crate::rules::check::unread::{SkipReason, UnreadInput};

/// Compares the files in `folder` with those that the run began with, whether or not the agent committed them.
pub(super) fn score(start: &Start, checker: &Checker, folder: &Path) -> Result<Outcome> {
    if !folder.is_dir() {
        return Ok(Outcome::unknown("its checkout is gone"));
    }
    let left = match start.checkout.tree_of_folder(start.commit.id, folder) {
        Ok(tree) => DiffTarget::Commit(tree),
        Err(error) => return Ok(Outcome::unknown(format!("its files cannot be read: {error:#}"))),
    };
    let changed = start.objects.changed_files(start.commit.id, left)?;
    if changed.is_empty() {
        return Ok(Outcome::unknown("it changed nothing"));
    }
    // Work that stayed away from the rule's files had no chance to break it.
    if checker.is_about_lines() && !changed.iter().any(|file| file.after.is_some() && checker.covers(&file.path)) {
        return Ok(Outcome::unknown("it wrote in no file that the rule covers"));
    }
    let result = check(&start.objects, &[checker], start.commit.tree, start.commit.id, left)?;
    // An agent that excuses itself with a waiver has still made the mistake.
    if let Some(hit) = result.violations.into_iter().chain(result.waived).next() {
        return Ok(Outcome::Violation { path: hit.path, line: hit.line, text: hit.text });
    }
    for unread in result.skipped {
        if let UnreadInput::File { path, reason } = unread
            && reason != SkipReason::Generated
        {
            return Ok(Outcome::unknown(format!("{path} could not be checked")));
        }
    }
    Ok(Outcome::Clean)
}
