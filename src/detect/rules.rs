//! `rule-violation`: a check matches a line added after its rule. `rule-health`: a rule does not earn its place.
//!
//! Health findings only flag. Removing a rule is for a person, with `rules retire`.

use std::collections::BTreeMap;

use crate::domain::defect::{Cause, Defect, Spot};
use crate::domain::{Class, Finding, FindingId, Severity, Subject};
use crate::rules::Level;
use crate::rules::check::run::Violation;
use crate::rules::outcome::state::RuleState;
use crate::rules::outcome::status::RuleStatus;

pub fn rule_findings(rules: &[RuleStatus]) -> Vec<Finding> {
    rules.iter().flat_map(|rule| violations(&rule.violations).into_iter().chain(health(rule))).collect()
}

/// One finding for each set of identical lines in a section.
pub fn violations(all: &[Violation]) -> Vec<Finding> {
    let mut same: BTreeMap<_, Vec<&Violation>> = BTreeMap::new();
    for hit in all {
        same.entry((&hit.rule, &hit.path, &hit.section, &hit.text)).or_default().push(hit);
    }
    let mut groups: Vec<Vec<&Violation>> = same.into_values().collect();
    groups.sort_by_key(|group| (&group[0].path, group[0].line));
    groups.iter().map(|group| violation(group)).collect()
}

fn violation(group: &[&Violation]) -> Finding {
    let Violation { path, text, message, rule, level, section, matched, .. } = group[0];
    let spot = |hit: &&Violation| Spot {
        line: hit.line,
        bytes: hit.matched.as_ref().map_or(0..0, |found| found.bytes.clone()),
    };
    let class = Class::RuleViolation;
    let defect = Defect {
        fix: group.iter().filter_map(|hit| hit.matched.as_ref()).flat_map(|found| found.edits.clone()).collect(),
        manual: matched.is_none().then(|| "the rule is about the file or the change as a whole".into()),
        ..Defect::new(
            matched.as_ref().map_or(text, |found| &found.text),
            group.iter().map(spot).collect(),
            Cause::Rule,
            class.as_str(),
        )
    };
    let about: Vec<&str> = [class.as_str(), rule.as_str(), path, text].into_iter().chain(section.as_deref()).collect();
    Finding {
        id: FindingId::of(&about),
        severity: if *level == Level::Error { Severity::High } else { Severity::Medium },
        title: format!("Breaks {rule}"),
        detail: format!("{message}\n{text}"),
        subject: Subject::Rule { rule: rule.to_string(), defect: Some(defect.clone()) },
        ..Finding::of_defect(class, path, section.as_deref(), &[], defect)
    }
}

/// The finding for a rule whose state asks something of a person.
fn health(watched: &RuleStatus) -> Option<Finding> {
    let standing = &watched.standing;
    let id = watched.rule.id.as_str();
    let retire = format!("If it no longer holds: git improve rules retire {id}");
    let enforce = "set `level: error` and run `git improve check` in CI";
    let advice = match standing.state {
        RuleState::Lost => format!("Agents are not told of it. {retire}"),
        RuleState::Contradicted if standing.is_opposed => "Keep one of the two.".into(),
        RuleState::Contradicted => format!("To hold everyone to it, {enforce}. {retire}"),
        RuleState::Ignored => format!("Reword it, or {enforce}."),
        RuleState::Unsupported => retire,
        RuleState::Stale => format!("A rule that works is quiet too. {retire}"),
        RuleState::Slips | RuleState::Followed | RuleState::TooEarly | RuleState::Unchecked => return None,
    };
    // That people break a rule is one finding, whether or not the agent does too, so a decision on it holds for both.
    let is_broken_by_people = standing.state == RuleState::Contradicted && !standing.is_opposed;
    let state_in_id = if is_broken_by_people { RuleState::Unsupported } else { standing.state };
    Some(Finding {
        id: FindingId::of(&[Class::RuleHealth.as_str(), id, state_in_id.as_str()]),
        class: Class::RuleHealth,
        severity: if standing.state == RuleState::Stale { Severity::Low } else { Severity::Medium },
        title: format!("{id} is {}", standing.state),
        path: Some(watched.path.clone()),
        section: None,
        line: None,
        occasions: standing.occasions,
        evidence: Vec::new(),
        detail: format!("\"{}\": {}. {advice}", watched.rule.text.trim(), standing.reason),
        support: standing.reason.clone(),
        example: None,
        against: None,
        subject: Subject::Rule { rule: id.into(), defect: None },
    })
}
