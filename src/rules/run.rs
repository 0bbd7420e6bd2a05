//! Running rules on what was added since a commit.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checker::Hit;
use super::departures::{Departure, Surroundings, drop_moved};
use super::sections::Sections;
use super::{Checker, File, Level, RuleId, renames};
use crate::domain::defect::Edit;
use crate::domain::words::shorten;
use crate::domain::{Oid, Text, Unreadable};
use crate::git::{ChangedFile, Repo, Side};
use crate::history::{self, Generated};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub rule: RuleId,
    pub level: Level,
    pub path: String,
    /// Counted from 1.
    pub line: u32,
    pub message: String,
    /// The offending line; empty for a path check.
    pub text: String,
    pub replacement: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub section: Option<String>,
    /// What `revise` needs. `None` where the file or the change as a whole is at fault.
    #[serde(skip)]
    pub matched: Option<Matched>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matched {
    pub text: String,
    pub bytes: Range<usize>,
    pub edits: Vec<Edit>,
    pub(super) surroundings: Surroundings,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Outcome {
    pub files: usize,
    pub violations: Vec<Violation>,
    pub waived: Vec<Violation>,
    /// Rules with no check that apply to the changed files. A person has to look.
    pub unchecked: Vec<Unchecked>,
    /// What a rule covers and could not be read: files, messages or commits.
    pub skipped: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Unchecked {
    pub rule: RuleId,
    pub text: String,
    /// What to look at, if the rule says.
    pub verify: Option<String>,
}

impl Outcome {
    /// Keeps what a check of the same files from another base found too.
    pub fn narrow_to(&mut self, other: &Self) {
        for (own, others) in [(&mut self.violations, &other.violations), (&mut self.waived, &other.waived)] {
            let places = BTreeSet::from_iter(others.iter().map(|one| (&one.rule, &one.path, one.line)));
            own.retain(|one| places.contains(&(&one.rule, &one.path, one.line)));
        }
        self.unchecked.retain(|one| other.unchecked.iter().any(|same| same.rule == one.rule));
        self.skipped.retain(|one| other.skipped.contains(one));
    }
}

/// One changed file after checking.
struct Checked<'f> {
    file: &'f ChangedFile,
    found: Vec<Violation>,
    departures: Vec<Departure>,
    differs: bool,
    text: Result<Text, Unreadable>,
}

pub fn check(repo: &Repo, checkers: &[&Checker], tree: Oid, base: Oid, side: Side) -> Result<Outcome> {
    let (files, generated) = rayon::join(|| repo.changed_files(base, side), || Generated::load(repo, tree));
    let (mut outcome, departures) = check_files(repo, checkers, &renames::follow(repo, files?), &generated);
    drop_moved(&mut outcome.violations, &departures);
    Ok(outcome)
}

/// Lines that moved between the files are still among the violations.
pub(super) fn check_files(
    repo: &Repo,
    checkers: &[&Checker],
    files: &[ChangedFile],
    generated: &Generated,
) -> (Outcome, Vec<Departure>) {
    let checked: Vec<Checked<'_>> =
        files.par_iter().map(|file| check_file(repo, checkers, file, generated)).filter(|one| one.differs).collect();
    let touched: Vec<&str> = checked.iter().map(|one| &*one.file.path).collect();
    let existing: Vec<&str> =
        checked.iter().filter(|one| one.file.before.is_some()).map(|one| &*one.file.path).collect();
    let mut found: Vec<Violation> = checked.iter().flat_map(|one| one.found.clone()).collect();
    for checker in checkers {
        for path in checker.path_hits(&touched, &existing) {
            let text = checked.iter().find(|one| one.file.path == path).and_then(|one| one.text.as_ref().ok());
            let reason = text.and_then(|text| (0..text.line_count()).find_map(|line| checker.waiver(text, line)));
            found.push(Violation { reason, ..violation(checker, path) });
        }
    }
    found.sort_by(|a, b| (&a.path, a.line, &a.rule).cmp(&(&b.path, b.line, &b.rule)));
    let (waived, violations) = found.into_iter().partition(|violation| violation.reason.is_some());
    let unchecked =
        checkers.iter().filter(|checker| !checker.is_checked() && touched.iter().any(|path| checker.covers(path)));
    let is_covered = |path: &str| {
        !generated.covers(path) && checkers.iter().any(|checker| checker.is_checked() && checker.covers(path))
    };
    let skip = |one: &Checked<'_>| {
        let why = one.text.as_ref().err().filter(|why| **why != Unreadable::Binary && is_covered(&one.file.path))?;
        Some(format!("{} ({why})", one.file.path))
    };
    let outcome = Outcome {
        files: checked.len(),
        violations,
        waived,
        unchecked: unchecked
            .map(|checker| Unchecked {
                rule: checker.rule.id.clone(),
                text: checker.rule.text.clone(),
                verify: checker.rule.verify.clone(),
            })
            .collect(),
        skipped: checked.iter().filter_map(skip).collect(),
    };
    (outcome, checked.into_iter().flat_map(|one| one.departures).collect())
}

fn check_file<'f>(repo: &Repo, checkers: &[&Checker], file: &'f ChangedFile, generated: &Generated) -> Checked<'f> {
    let new = file.after.map_or(Ok(Text::default()), |content| repo.content(&file.path, content));
    let old = file.before.map_or(Ok(Text::default()), |blob| repo.text(blob));
    let (Ok(old), Ok(text)) = (&old, &new) else {
        return Checked {
            file,
            found: Vec::new(),
            departures: Vec::new(),
            differs: !repo.is_unchanged(file),
            text: old.and(new),
        };
    };
    let (deleted, lines) = history::edited_lines(old, text);
    let mut found = violations(checkers, &File::new(&file.path, text, &lines, file.before.is_none()));
    if !found.is_empty() && (generated.covers(&file.path) || Generated::declares_itself(text)) {
        found.clear();
    }
    let is_unchanged = file.before.is_some() && file.after.is_some() && old.as_str().lines().eq(text.as_str().lines());
    Checked {
        file,
        found,
        departures: Departure::each(checkers, &file.path, old, &deleted),
        differs: !is_unchanged,
        text: new,
    }
}

/// Waived or not.
pub fn violations(checkers: &[&Checker], file: &File<'_>) -> Vec<Violation> {
    let hits = checkers.iter().flat_map(|checker| checker.hits(file).into_iter().map(move |hit| (checker, hit)));
    let (text, hits) = (file.text, Vec::from_iter(hits));
    let sections = Sections::anchors_at(file.path, text, &Vec::from_iter(hits.iter().map(|(_, hit)| hit.line)));
    let describe = |((checker, hit), section): ((&&Checker, Hit), _)| Violation {
        line: hit.line + 1,
        text: shorten(text.line(hit.line).trim(), 200),
        replacement: hit.replacement,
        reason: hit.waived,
        section,
        matched: (!checker.is_about_new_files()).then(|| Matched {
            text: shorten(text.as_str().get(hit.bytes.clone()).unwrap_or_default().trim(), 200),
            bytes: hit.bytes,
            edits: hit.edits,
            surroundings: Surroundings::of(text, hit.line, |_| true),
        }),
        ..violation(checker, file.path)
    };
    hits.into_iter().zip(sections).map(describe).collect()
}

fn violation(checker: &Checker, path: &str) -> Violation {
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
        matched: None,
    }
}
