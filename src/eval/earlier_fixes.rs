//! How the team fixed a rule's hit before, to show beside a new one.
//!
//! The examples are cases and recorded corrections. History is not read, since `check` has to be quick.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;

use super::case::{Case, CaseStatus};
use super::run::flags;
use super::store::Cases;
use crate::domain::redact::redact;
use crate::domain::words::tokens;
use crate::domain::{Correction, Oid, Text};
use crate::git::Repo;
use crate::ledger::{Damage, Ledger, LedgerScope};
use crate::rules::check::run::{EarlierFix, Violation};
use crate::rules::{ALL_LINES, Checker, File, RuleId, RuleSet};

/// A longer edit was about more than the hit, and is no example of how to fix one.
const MAX_LINES: usize = 6;

/// Gives each violation the earlier fix whose code is most like its own, if its rule has any.
pub fn add_earlier_fixes(repo: &Repo, tree: Oid, rules: &RuleSet, violations: &mut [Violation]) -> Result<()> {
    let is_broken = |checker: &&Checker| violations.iter().any(|violation| violation.rule == checker.rule.id);
    let broken: Vec<&Checker> = rules.checkers().filter(|checker| checker.is_about_lines()).filter(is_broken).collect();
    if broken.is_empty() {
        return Ok(());
    }
    let cases = Cases::load(repo, tree)?;
    let mut by_rule: BTreeMap<&RuleId, Vec<EarlierFix>> = BTreeMap::new();
    let mut without_case = Vec::new();
    for checker in broken {
        // The output of `check` may be uploaded, so a case that only this clone has is never quoted.
        let fixes: Vec<EarlierFix> = cases.shared().filter_map(|case| from_case(checker, case)).collect();
        if fixes.is_empty() {
            without_case.push(checker);
        }
        by_rule.insert(&checker.rule.id, fixes);
    }
    if !without_case.is_empty() {
        // A record that cannot be read is one example fewer. The agenda names it.
        let ledger = Ledger::open(repo, LedgerScope::Shared)?.committed_only()?;
        let recorded: Vec<Correction> = ledger.all(&mut Damage::new())?;
        for checker in without_case {
            by_rule
                .insert(&checker.rule.id, recorded.iter().filter_map(|edit| from_correction(checker, edit)).collect());
        }
    }
    for violation in violations {
        let Some(fixes) = by_rule.get(&violation.rule) else { continue };
        let own: BTreeSet<&str> = tokens(&violation.text).collect();
        let likeness = |fix: &&EarlierFix| {
            let other: BTreeSet<&str> = tokens(&fix.before).collect();
            100 * own.intersection(&other).count() / own.union(&other).count().max(1)
        };
        violation.fixed_before = fixes.iter().max_by_key(likeness).cloned();
    }
    Ok(())
}

fn from_case(checker: &Checker, case: &Case) -> Option<EarlierFix> {
    let is_usable = case.status != CaseStatus::Rejected && case.trace.is_none() && checker.covers(&case.path);
    if !is_usable || flags(checker, case) != (true, false) {
        return None;
    }
    let lines_of = |text: &str, lines: &Range<u32>| {
        text.lines().skip(lines.start as usize).take(lines.len()).collect::<Vec<_>>().join("\n")
    };
    let before = lines_of(&case.bad_output, &case.bad_lines);
    let after = lines_of(&case.corrected_output, &case.corrected_lines);
    short_fix(case.source.clone(), &case.path, &before, &after)
}

fn from_correction(checker: &Checker, edit: &Correction) -> Option<EarlierFix> {
    if edit.fix_kind().is_none() || !checker.covers(&edit.path) {
        return None;
    }
    let has_hit = |excerpt: &str| {
        let text = Text::decode(excerpt.into()).unwrap_or_default();
        !checker.hits(&File::new(&edit.path, &text, &[ALL_LINES], false)).is_empty()
    };
    if !has_hit(&edit.before) || has_hit(&edit.after) {
        return None;
    }
    short_fix(format!("{} in {}", edit.id, edit.place()), &edit.path, &edit.before, &edit.after)
}

fn short_fix(source: String, path: &str, before: &str, after: &str) -> Option<EarlierFix> {
    if before.lines().count() > MAX_LINES || after.lines().count() > MAX_LINES {
        return None;
    }
    Some(EarlierFix { source, path: path.into(), before: redact(before).into(), after: redact(after).into() })
}
