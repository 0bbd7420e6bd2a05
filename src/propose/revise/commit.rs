//! Turning an accepted repair into a commit to stage.

use std::collections::BTreeMap;

use crate::domain::defect::Cause;
use crate::domain::words::shorten;
use crate::domain::{Finding, Subject, paths};
use crate::ledger::revision::{Attempt, RepairStrategy};
use crate::propose::ProposalStep;
use crate::propose::proposals::{ProposalItem, ProposalKind, Risk};

pub fn step(finding: &Finding, path: &str, content: Vec<u8>, attempt: &Attempt) -> ProposalStep {
    let name = paths::file_name(path);
    let rule = match &finding.subject {
        Subject::Rule { rule, .. } => Some(rule),
        _ => None,
    };
    let title = match finding.defect().map(|defect| (&defect.cause, shorten(&defect.text, 40))) {
        Some((Cause::Gone { renamed_to: Some(_), .. }, text)) => format!("Update the reference to {text} in {name}"),
        Some((Cause::Gone { .. }, text)) => format!("Stop referring to {text} in {name}"),
        Some((Cause::Repeated { .. }, _)) => format!("Remove a repeated instruction from {name}"),
        Some((Cause::Lint { .. }, _)) => format!("Fix {} in {name}", finding.title),
        _ => format!("Follow {} in {name}", rule.map_or("a rule", String::as_str)),
    };
    let rung = attempt.rung.unwrap_or(RepairStrategy::Mechanical);
    let risk = if rung == RepairStrategy::Mechanical { Risk::Low } else { Risk::Medium };
    let section = finding.section.as_ref().map(|section| format!(", in {section}")).unwrap_or_default();
    ProposalStep {
        body: vec![
            format!("Finding {} ({}) at {}{section}: {}", finding.id, finding.class, finding.support, finding.title),
            // The detail is indented, so that no quoted line can pass for a trailer.
            finding.detail.lines().map(|line| format!("    {line}\n")).collect(),
            format!("Repair ({rung}): {}. The finding is gone, and no new one appears.", attempt.reason),
        ],
        files: BTreeMap::from([(path.into(), Some(content))]),
        entry: ProposalItem {
            finding: Some(finding.id),
            rule: rule.and_then(|rule| rule.parse().ok()),
            ..ProposalItem::new(
                ProposalKind::Repair,
                title.replace(char::is_control, " "),
                finding.class,
                risk,
                path.into(),
            )
        },
    }
}
