//! `rule-violation`: a check matches a line added after its rule. `rule-health`: a rule does not earn its place.
//!
//! Health findings only flag. Removing a rule is for a person, with `rules retire`.

use std::collections::BTreeMap;

use super::MIN_OCCASIONS;
use crate::domain::defect::{Cause, Defect, Spot};
use crate::domain::words::{count, list_some};
use crate::domain::{Class, DAY, Finding, FindingId, Severity, Subject, Timestamp};
use crate::rules::Level;
use crate::rules::effect::{Opportunity, Rate};
use crate::rules::run::Violation;
use crate::rules::watch::Watched;

const STALE_AFTER: i64 = 30 * DAY;
/// A rule is broken routinely if one opportunity in this many breaks it.
const ROUTINE: usize = 10;

/// `today` is the date of HEAD.
pub fn rule_findings(rules: &[Watched], today: Timestamp) -> Vec<Finding> {
    rules.iter().flat_map(|rule| violations(&rule.violations).into_iter().chain(health(rule, today))).collect()
}

fn finding(watched: &Watched, state: &str, support: String, detail: String) -> Finding {
    let (id, class) = (watched.rule.id.as_str(), Class::RuleHealth);
    Finding {
        id: FindingId::of(&[class.as_str(), id, state]),
        class,
        severity: Severity::Medium,
        title: format!("{id} is {state}"),
        path: Some(watched.path.clone()),
        section: None,
        line: None,
        occasions: 1,
        evidence: Vec::new(),
        support,
        detail,
        example: None,
        against: None,
        subject: Subject::Rule { rule: id.into(), defect: None },
    }
}

/// Identical lines in one section are one item.
pub fn violations(all: &[Violation]) -> Vec<Finding> {
    let mut same: BTreeMap<_, Vec<&Violation>> = BTreeMap::new();
    all.iter().for_each(|one| same.entry((&one.rule, &one.path, &one.section, &one.text)).or_default().push(one));
    let mut groups: Vec<Vec<&Violation>> = same.into_values().collect();
    groups.sort_by_key(|group| (&group[0].path, group[0].line));
    groups.iter().map(|group| violation(group)).collect()
}

fn violation(group: &[&Violation]) -> Finding {
    let Violation { path, text, message, rule, level, section, matched, .. } = group[0];
    let spot = |one: &&Violation| Spot {
        line: one.line,
        bytes: one.matched.as_ref().map_or(0..0, |found| found.bytes.clone()),
    };
    let class = Class::RuleViolation;
    let defect = Defect {
        fix: group.iter().filter_map(|one| one.matched.as_ref()).flat_map(|found| found.edits.clone()).collect(),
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

fn health(watched: &Watched, today: Timestamp) -> Vec<Finding> {
    let id = &watched.rule.id;
    let flag = |state: &str, support: String, advice: &str| {
        let detail = format!("\"{}\": {support}. {advice}", watched.rule.text.trim());
        finding(watched, state, support, detail)
    };
    let routine = |state, opportunities: &[Opportunity], whose: &str, advice| {
        let (rate, hits) =
            (Rate::of(opportunities), opportunities.iter().rev().filter(|one| one.is_hit).map(|one| one.change));
        let support = format!(
            "{} of {} since it arrived broke it ({})",
            rate.hits,
            count(rate.opportunities, whose),
            list_some(hits, 3)
        );
        (rate.hits >= MIN_OCCASIONS && rate.hits * ROUTINE >= rate.opportunities)
            .then(|| Finding { occasions: rate.hits, ..flag(state, support, advice) })
    };
    let retire = format!("If it no longer holds: git improve rules retire {id}");
    let mut findings = Vec::new();
    findings.extend(routine(
        "ignored",
        &watched.by_agents,
        "agent change",
        "Reword it, or set `level: error` and run `git improve check` in CI.",
    ));
    findings.extend(routine("unsupported", &watched.by_people, "person's change", &retire));
    let recent = Rate::of(watched.by_agents.iter().filter(|one| today.seconds_after(one.at) <= STALE_AFTER));
    if watched.rule.check.is_some() && today.seconds_after(watched.arrived) > STALE_AFTER && recent.hits == 0 {
        let support =
            format!("no hit in 30 days, in {} that could have had one", count(recent.opportunities, "agent change"));
        findings.push(Finding {
            severity: Severity::Low,
            ..flag("stale", support, &format!("A rule that works is quiet too. {retire}"))
        });
    }
    if let Some(other) = &watched.contradicted_by {
        findings.push(flag(
            "contradicted",
            format!("{}:{} says \"{}\"", other.path, other.line, other.text),
            "Keep one of the two.",
        ));
    }
    if !watched.lost_from.is_empty() {
        findings.push(flag(
            "lost",
            format!("{} no longer states it", list_some(&watched.lost_from, 3)),
            &format!("Agents are not told of it. {retire}"),
        ));
    }
    findings
}
