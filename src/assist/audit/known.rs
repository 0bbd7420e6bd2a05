//! The checks that statements have without any model: that of a linked rule, or that of a finding about the same thing.

use anyhow::Result;

use super::statements::DatedStatement;
use crate::domain::{FindingId, Language, Oid, Status, Subject};
use crate::git::{FileEntry, Repo};
use crate::propose::{Proposer, linters};
use crate::rules::file::sentence::Words;
use crate::rules::outcome::conflicts;
use crate::rules::{Checker, Rule, RuleSet};
use crate::syntax;

/// The rule that is linked to a statement. Its text may be a part of the statement, or run on past it.
pub fn linked_rule<'r>(rules: &'r RuleSet, statement: &DatedStatement) -> Option<&'r Checker> {
    rules.checkers().find(|checker| {
        let Some(link) = &checker.link else { return false };
        if link.path != statement.path && !statement.also_in.contains(&link.path) {
            return false;
        }
        let own = Words::of_sentence(&statement.text);
        let starts_the_rule = Words::of_sentence(&checker.rule.text).as_str().starts_with(own.as_str());
        own.has(&checker.rule.text) || (starts_the_rule && link.line == statement.line)
    })
}

/// The check of each habit on the agenda. A habit of plain comments has none that could judge a statement, since no
/// check can tell a needless comment from a useful one.
pub fn checks_of_findings(proposer: &Proposer<'_>) -> Vec<(FindingId, Checker)> {
    let mut checks = Vec::new();
    for item in proposer.store.items.iter().filter(|item| item.status != Status::Dismissed) {
        if let Subject::Habit { constructs, .. } = &item.finding.subject
            && !constructs.iter().any(syntax::is_plain_comment)
            && let Some(checker) = proposer.checker_for(&item.finding, None).filter(Checker::is_checked)
        {
            checks.push((item.finding.id, checker));
        }
    }
    checks
}

/// The check of a finding whose habit the statement forbids, narrowed to the files to which the statement applies.
pub fn matching_finding(checks: &[(FindingId, Checker)], statement: &DatedStatement) -> Option<(FindingId, Checker)> {
    let (finding, checker) = checks.iter().find(|(_, checker)| conflicts::agrees(checker, &statement.text))?;
    let paths = statement.scoped(&checker.rule.paths);
    // Globs cannot be intersected, so a check with a scope of its own cannot take that of the statement too.
    if !statement.scope.is_empty() && paths == checker.rule.paths {
        return None;
    }
    let rule = Rule { check: checker.rule.check.clone(), paths, ..statement.as_rule(checker.rule.id.clone()) };
    Some((*finding, Checker::new(rule).ok()?))
}

/// Names the settings by which the repository's linters report all that a check of constructs would, if they do.
pub fn enforcing_settings(repo: &Repo, tree: Oid, at_head: &[FileEntry], checker: &Checker) -> Result<Option<String>> {
    let mut settings = Vec::new();
    for construct in checker.constructs().iter().filter(|construct| construct.language.is_code()) {
        let is_of_its_language = |file: &FileEntry| Language::of(&file.path) == construct.language;
        if !at_head.iter().any(|file| is_of_its_language(file) && checker.covers(&file.path)) {
            continue;
        }
        match linters::enforcement(repo, tree, construct)? {
            Some(setting) => settings.push(setting.to_string()),
            None => return Ok(None),
        }
    }
    Ok((!settings.is_empty()).then(|| format!("the linter has {}", settings.join(" and "))))
}
