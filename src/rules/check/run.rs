//! Running rules on what was added since a commit.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::words::shorten;
use crate::domain::{Oid, Text, Unreadable};
use crate::git::{ChangedFile, DiffTarget, NewContent, Repo};
use crate::history::{self, Generated};
use crate::instructions::sections::Sections;
use crate::rules::check::checker::{Checker, File};
use crate::rules::check::moved_code::{Departure, drop_moved};
use crate::rules::check::renames;
use crate::rules::check::unread::{SkipReason, UnreadInput, lacks_parser};
use crate::rules::check::violation::Surroundings;
pub use crate::rules::check::violation::{EarlierFix, Matched, Violation};
use crate::rules::file::rule::RuleId;

/// How much of a line a violation quotes.
pub const MAX_QUOTED_CHARS: usize = 200;

#[derive(Default, Serialize, JsonSchema)]
pub struct CheckResult {
    /// The changed files, apart from those that are named in `skipped`.
    pub files: usize,
    pub violations: Vec<Violation>,
    pub waived: Vec<Violation>,
    /// Rules with no check that apply to the changed files. A person has to look.
    pub unchecked: Vec<UncheckedRule>,
    /// What a rule covers and was not read: files, messages or commits.
    pub skipped: Vec<UnreadInput>,
    /// Rules whose sentence is gone from an instruction file. Their checks still ran.
    pub lost: Vec<LostRule>,
}

#[derive(Serialize, JsonSchema)]
pub struct LostRule {
    pub rule: RuleId,
    /// The instruction files that no longer state it.
    pub files: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct UncheckedRule {
    pub rule: RuleId,
    pub text: String,
    /// What to look at, if the rule says.
    pub verify: Option<String>,
}

impl CheckResult {
    /// Files a hit under `violations`, or under `waived` if it has a waiver.
    pub(in crate::rules) fn add(&mut self, hit: Violation) {
        if hit.reason.is_some() {
            self.waived.push(hit);
        } else {
            self.violations.push(hit);
        }
    }

    /// Keeps only what `other`, a check of the same files from another base, found too.
    pub fn narrow_to(&mut self, other: &Self) {
        for (own, others) in [(&mut self.violations, &other.violations), (&mut self.waived, &other.waived)] {
            let places: BTreeSet<_> = others.iter().map(|hit| (&hit.rule, &hit.path, hit.line)).collect();
            own.retain(|hit| places.contains(&(&hit.rule, &hit.path, hit.line)));
        }
        self.unchecked.retain(|own| other.unchecked.iter().any(|same| same.rule == own.rule));
        self.skipped.retain(|unread| other.skipped.contains(unread));
    }
}

/// One changed file after checking.
struct CheckedFile<'f> {
    file: &'f ChangedFile,
    /// Its new content, if both versions could be read.
    text: Option<Text>,
    hits: Vec<Violation>,
    departures: Vec<Departure>,
    /// Why a rule that covers its lines did not read them.
    skipped: Option<SkipReason>,
}

/// Runs the rules on the lines that `side` adds to `base`. `tree` says which files are generated.
pub fn check(repo: &Repo, checkers: &[&Checker], tree: Oid, base: Oid, side: DiffTarget) -> Result<CheckResult> {
    let (files, generated) = rayon::join(|| repo.changed_files(base, side), || Generated::load(repo, tree));
    let (mut result, departures) = check_files(repo, checkers, &renames::follow(repo, files?), &generated);
    drop_moved(&mut result.violations, &departures);
    Ok(result)
}

/// Lines that moved between the files are still among the violations. The departures tell which those are.
pub(in crate::rules) fn check_files(
    repo: &Repo,
    checkers: &[&Checker],
    files: &[ChangedFile],
    generated: &Generated,
) -> (CheckResult, Vec<Departure>) {
    // A forbidden new file is found by its path, since it need not be text.
    let of_lines: Vec<&Checker> = checkers.iter().copied().filter(|checker| !checker.forbids_new_files()).collect();
    let checked: Vec<CheckedFile<'_>> =
        files.par_iter().filter_map(|file| check_file(repo, &of_lines, file, generated)).collect();
    let mut hits = path_violations(checkers, &checked);
    let mut result = CheckResult::default();
    for checker in checkers.iter().filter(|checker| !checker.is_checked()) {
        if checked.iter().any(|checked| checker.covers(&checked.file.path)) {
            let rule = &checker.rule;
            result.unchecked.push(UncheckedRule {
                rule: rule.id.clone(),
                text: rule.text.clone(),
                verify: rule.verify.clone(),
            });
        }
    }
    let mut departures = Vec::new();
    for checked in checked {
        hits.extend(checked.hits);
        departures.extend(checked.departures);
        match checked.skipped {
            Some(reason) => {
                log::debug!("skipped {}: {reason}", checked.file.path);
                result.skipped.push(UnreadInput::File { path: checked.file.path.clone(), reason });
            }
            None => result.files += 1,
        }
    }
    hits.sort_by(|a, b| (&a.path, a.line, &a.rule).cmp(&(&b.path, b.line, &b.rule)));
    for hit in hits {
        result.add(hit);
    }
    (result, departures)
}

/// The hits of the checks that are about which files changed. A waiver for one may be on any line of its file.
fn path_violations(checkers: &[&Checker], files: &[CheckedFile<'_>]) -> Vec<Violation> {
    let touched: Vec<&str> = files.iter().map(|checked| &*checked.file.path).collect();
    let existing: Vec<&str> =
        files.iter().filter(|checked| checked.file.before.is_some()).map(|checked| &*checked.file.path).collect();
    let created: Vec<&str> =
        files.iter().filter(|checked| checked.file.before.is_none()).map(|checked| &*checked.file.path).collect();
    let mut found = Vec::new();
    for checker in checkers {
        let mut paths = checker.path_hits(&touched, &existing);
        if checker.forbids_new_files() {
            paths.extend(created.iter().filter(|path| checker.covers(path)));
        }
        for path in paths {
            let text = files.iter().find(|checked| checked.file.path == path).and_then(|checked| checked.text.as_ref());
            let reason = text.and_then(|text| checker.waiver_anywhere(text.as_str()));
            found.push(Violation { reason, ..violation(checker, path) });
        }
    }
    found
}

/// `None` if the file's lines have not changed: git also lists a change of name, mode or timestamp.
fn check_file<'f>(
    repo: &Repo,
    checkers: &[&Checker],
    file: &'f ChangedFile,
    generated: &Generated,
) -> Option<CheckedFile<'f>> {
    let path = file.path.as_str();
    let new = file.after.map_or(Ok(Text::default()), |content| repo.content(path, content));
    let old = file.before.map_or(Ok(Text::default()), |blob| repo.text(blob));
    let is_generated = generated.covers(path) || new.as_ref().is_ok_and(Generated::declares_itself);
    let mut checked = CheckedFile { file, text: None, hits: Vec::new(), departures: Vec::new(), skipped: None };

    let obstacle = match (&old, &new) {
        _ if is_generated => Some(SkipReason::Generated),
        (_, Err(Unreadable::Missing)) if matches!(file.after, Some(NewContent::OnDisk)) => Some(SkipReason::CannotOpen),
        (_, Err(why)) => Some(SkipReason::Unreadable(*why)),
        (Err(why), _) => Some(SkipReason::EarlierVersion(*why)),
        (Ok(_), Ok(_)) => None,
    };
    // A deleted file adds no lines, so nothing in it goes unread.
    if file.after.is_some() {
        checked.skipped = skip_reason(checkers, path, obstacle);
    }
    let (Ok(old), Ok(new)) = (old, new) else {
        return if repo.is_unchanged(file) { None } else { Some(checked) };
    };
    if file.before.is_some() && file.after.is_some() && old.as_str().lines().eq(new.as_str().lines()) {
        return None;
    }
    let (deleted, added) = history::edited_lines(path, &old, &new);
    if !is_generated {
        checked.hits = violations(checkers, &File::new(path, &new, &added, file.before.is_none()));
    }
    checked.departures = Departure::each(checkers, path, &old, &deleted);
    checked.text = Some(new);
    Some(checked)
}

/// Why a file counts as skipped, given what stands in the way of reading it. It does only if some rule wants its lines.
fn skip_reason(checkers: &[&Checker], path: &str, obstacle: Option<SkipReason>) -> Option<SkipReason> {
    let without_parser: Vec<RuleId> =
        checkers.iter().filter(|checker| lacks_parser(checker, path)).map(|checker| checker.rule.id.clone()).collect();
    if !without_parser.is_empty() {
        return obstacle.or(Some(SkipReason::NoParser(without_parser)));
    }
    let wants_lines = |checker: &&Checker| checker.is_checked() && !checker.is_about_paths() && checker.covers(path);
    if checkers.iter().any(wants_lines) { obstacle } else { None }
}

/// Every hit in a file, whether it is waived or not.
pub fn violations(checkers: &[&Checker], file: &File<'_>) -> Vec<Violation> {
    let text = file.text;
    let mut hits = Vec::new();
    for checker in checkers {
        hits.extend(checker.hits(file).into_iter().map(|hit| (checker, hit)));
    }
    let lines: Vec<u32> = hits.iter().map(|(_, hit)| hit.line).collect();
    let sections = Sections::anchors_at(file.path, text, &lines);
    let mut violations = Vec::new();
    for ((checker, hit), section) in hits.into_iter().zip(sections) {
        let matched = (!checker.is_about_new_files()).then(|| Matched {
            text: shorten(text.as_str().get(hit.bytes.clone()).unwrap_or_default().trim(), MAX_QUOTED_CHARS),
            bytes: hit.bytes,
            edits: hit.edits,
            surroundings: Surroundings::of(text, hit.line, |_| true),
        });
        violations.push(Violation {
            line: hit.line + 1,
            text: shorten(text.line(hit.line).trim(), MAX_QUOTED_CHARS),
            replacement: hit.replacement,
            reason: hit.waived,
            section,
            matched,
            ..violation(checker, file.path)
        });
    }
    violations
}

/// A violation by a file as a whole.
pub(in crate::rules) fn violation(checker: &Checker, path: &str) -> Violation {
    let rule = &checker.rule;
    Violation {
        rule: rule.id.clone(),
        level: rule.level,
        path: path.into(),
        line: 1,
        message: rule.text.trim().into(),
        text: String::new(),
        replacement: None,
        reason: None,
        section: None,
        fixed_before: None,
        matched: None,
    }
}
