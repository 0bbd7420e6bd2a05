//! The violations that a commit has on lines added since a base, with a memo for each rule and file.
//!
//! A rule may be a year old. Checking every file that has changed since would be most of the cost of each new commit.

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cache::{Json, Memo};
use crate::domain::Oid;
use crate::git::{ChangedFile, Commit, DiffTarget};
use crate::history::{Generated, Probe};
use crate::rules::check::checker::Checker;
use crate::rules::check::moved_code::{Departure, drop_moved};
use crate::rules::check::renames;
use crate::rules::check::run::{self, Matched, Violation};

/// What one rule finds in one changed file.
#[derive(Serialize, Deserialize)]
struct FileResult {
    /// A violation's JSON leaves out what it matched, so that is stored beside it.
    violations: Vec<(Violation, Option<Matched>)>,
    departures: Vec<Departure>,
}

/// Gives what [`run::check`] does, as one list for each of the rules.
pub fn since(
    memo: &Memo<'_>,
    checkers: &[&Checker],
    base: Oid,
    head: &Commit,
    generated: &Generated,
) -> Result<Vec<Vec<Violation>>> {
    let repo = memo.repo;
    let files = renames::follow(repo, repo.changed_files(base, DiffTarget::Commit(head.id))?);
    let mut by_rule = Vec::new();
    for checker in checkers {
        if checker.is_about_paths() {
            // A check of paths is about all the files together.
            by_rule.push(run::check_files(repo, &[checker], &files, generated).0.violations);
        } else {
            by_rule.push(check_each_file(memo, checker, &files, generated));
        }
    }
    Ok(by_rule)
}

fn check_each_file(memo: &Memo<'_>, checker: &Checker, files: &[ChangedFile], generated: &Generated) -> Vec<Violation> {
    let rule_key = Probe::key(checker);
    let check_memoized = |file: &ChangedFile| {
        let inputs = (rule_key, &checker.rule.id, file, generated.key);
        memo.get(&inputs, || Json(check_file(memo, checker, file, generated))).0
    };
    let results: Vec<FileResult> =
        files.par_iter().filter(|file| checker.covers(&file.path)).map(check_memoized).collect();
    let mut violations = Vec::new();
    let mut departures = Vec::new();
    for result in results {
        violations.extend(result.violations.into_iter().map(|(violation, matched)| Violation { matched, ..violation }));
        departures.extend(result.departures);
    }
    drop_moved(&mut violations, &departures);
    violations
}

fn check_file(memo: &Memo<'_>, checker: &Checker, file: &ChangedFile, generated: &Generated) -> FileResult {
    let (outcome, departures) = run::check_files(memo.repo, &[checker], std::slice::from_ref(file), generated);
    let mut violations = Vec::new();
    for mut violation in outcome.violations {
        let matched = violation.matched.take();
        violations.push((violation, matched));
    }
    FileResult { violations, departures }
}
