//! `rule-violation`: a check matches a line added after its rule. `rule-health`: a rule does not earn its place.
//!
//! Health findings only flag. Removing a rule is for a person, with `rules retire`.

use std::collections::BTreeMap;

use super::MIN_OCCASIONS;
use crate::domain::defect::{Cause, Defect, Spot};
use crate::domain::words::{count, list_some};
use crate::domain::{Class, DAY, Finding, FindingId, Severity, Subject, Timestamp};
use crate::rules::Level;
use crate::rules::check::run::Violation;
use crate::rules::outcome::effect::{Opportunity, Rate};
use crate::rules::outcome::status::RuleStatus;

const STALE_AFTER: i64 = 30 * DAY;
/// A rule is broken routinely if one opportunity in this many breaks it.
const ROUTINE: usize = 10;

/// `today` is the date of HEAD.
pub fn rule_findings(rules: &[RuleStatus], today: Timestamp) -> Vec<Finding> {
    rules.iter().flat_map(|rule| violations(&rule.violations).into_iter().chain(health(rule, today))).collect()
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

fn health(watched: &RuleStatus, today: Timestamp) -> Vec<Finding> {
    let retire = format!("If it no longer holds: git improve rules retire {}", watched.rule.id);
    let enforce = "Reword it, or set `level: error` and run `git improve check` in CI.";
    let mut findings = Vec::new();
    findings.extend(routinely_broken(watched, "ignored", &watched.by_agents, "agent change", enforce));
    findings.extend(routinely_broken(watched, "unsupported", &watched.by_people, "person's change", &retire));

    let recent = Rate::of(watched.by_agents.iter().filter(|change| today.seconds_after(change.at) <= STALE_AFTER));
    if watched.rule.check.is_some() && today.seconds_after(watched.arrived) > STALE_AFTER && recent.hits == 0 {
        let support =
            format!("no hit in 30 days, in {} that could have had one", count(recent.opportunities, "agent change"));
        let advice = format!("A rule that works is quiet too. {retire}");
        findings.push(Finding { severity: Severity::Low, ..health_finding(watched, "stale", support, &advice) });
    }
    if let Some(other) = &watched.contradicted_by {
        let support = format!("{}:{} says \"{}\"", other.path, other.line, other.text);
        findings.push(health_finding(watched, "contradicted", support, "Keep one of the two."));
    }
    if !watched.lost_from.is_empty() {
        let support = format!("{} no longer states it", list_some(&watched.lost_from, 3));
        findings.push(health_finding(watched, "lost", support, &format!("Agents are not told of it. {retire}")));
    }
    findings
}

/// `noun` is what to call one of the opportunities.
fn routinely_broken(
    watched: &RuleStatus,
    state: &str,
    opportunities: &[Opportunity],
    noun: &str,
    advice: &str,
) -> Option<Finding> {
    let rate = Rate::of(opportunities);
    if rate.hits < MIN_OCCASIONS || rate.hits * ROUTINE < rate.opportunities {
        return None;
    }
    let newest_hits = opportunities.iter().rev().filter(|opportunity| opportunity.is_hit).map(|hit| hit.change);
    let support = format!(
        "{} of {} since it arrived broke it ({})",
        rate.hits,
        count(rate.opportunities, noun),
        list_some(newest_hits, 3)
    );
    Some(Finding { occasions: rate.hits, ..health_finding(watched, state, support, advice) })
}

/// `state` is part of the finding's id, so its spelling must not change.
fn health_finding(watched: &RuleStatus, state: &str, support: String, advice: &str) -> Finding {
    let id = watched.rule.id.as_str();
    Finding {
        id: FindingId::of(&[Class::RuleHealth.as_str(), id, state]),
        class: Class::RuleHealth,
        severity: Severity::Medium,
        title: format!("{id} is {state}"),
        path: Some(watched.path.clone()),
        section: None,
        line: None,
        occasions: 1,
        evidence: Vec::new(),
        detail: format!("\"{}\": {support}. {advice}", watched.rule.text.trim()),
        support,
        example: None,
        against: None,
        subject: Subject::Rule { rule: id.into(), defect: None },
    }
}
