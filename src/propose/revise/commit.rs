//! An accepted repair as a commit to stage.

use std::collections::BTreeMap;

use crate::domain::Finding;
use crate::domain::defect::Cause;
use crate::domain::words::shorten;
use crate::domain::{Subject, paths};
use crate::ledger::revision::{Attempt, Rung};
use crate::propose::Step;
use crate::propose::proposals::{Entry, Kind, Risk};

pub fn step(item: &Finding, path: &str, content: Vec<u8>, attempt: &Attempt) -> Step {
    let (name, rule) =
        (paths::file_name(path), if let Subject::Rule { rule, .. } = &item.subject { Some(rule) } else { None });
    let title = match item.defect().map(|defect| (&defect.cause, shorten(&defect.text, 40))) {
        Some((Cause::Gone { renamed_to: Some(_), .. }, text)) => format!("Update the reference to {text} in {name}"),
        Some((Cause::Gone { .. }, text)) => format!("Stop referring to {text} in {name}"),
        Some((Cause::Repeated { .. }, _)) => format!("Remove a repeated instruction from {name}"),
        Some((Cause::Lint { .. }, _)) => format!("Fix {} in {name}", item.title),
        _ => format!("Follow {} in {name}", rule.map_or("a rule", String::as_str)),
    };
    let rung = attempt.rung.unwrap_or(Rung::Mechanical);
    let risk = if rung == Rung::Mechanical { Risk::Low } else { Risk::Medium };
    let section = item.section.as_ref().map(|section| format!(", in {section}")).unwrap_or_default();
    Step {
        body: vec![
            format!("Finding {} ({}) at {}{section}: {}", item.id, item.class, item.support, item.title),
            // Indented, so that no quoted line can pass for a trailer.
            item.detail.lines().map(|line| format!("    {line}\n")).collect(),
            format!("Repair ({rung}): {}. The finding is gone, and no new one appears.", attempt.reason),
        ],
        files: BTreeMap::from([(path.into(), Some(content))]),
        entry: Entry {
            finding: Some(item.id),
            rule: rule.and_then(|rule| rule.parse().ok()),
            ..Entry::new(Kind::Repair, title.replace(char::is_control, " "), item.class, risk, path.into())
        },
    }
}
