//! `missed-helper`: people replaced agent code with something that the repository already had.
//!
//! One helper is rarely missed three times, so occasions are counted over all of them, in one finding.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Detected, DetectorInput, MIN_OCCASIONS, too_few};
use crate::domain::words::{count, list_some};
use crate::domain::{Against, Class, Count, Example, Finding, FindingId, Helper, Severity, Subject};
use crate::history::HelperUse;

/// Misses of different helpers are a finding if they touch one in this many corrected changes.
const RAREST: usize = 50;
const ORDINARY_LINE_BYTES: usize = 50;

pub fn detect(input: &DetectorInput<'_>) -> Detected {
    let mut by_helper: BTreeMap<(&str, &str), Vec<&HelperUse>> = BTreeMap::new();
    for used in input.helper_uses {
        by_helper.entry((&used.name, &used.path)).or_default().push(used);
    }
    let mut helpers: Vec<Vec<&HelperUse>> = by_helper.into_values().collect();
    helpers.sort_by_cached_key(|uses| Reverse((occasions(uses.iter().copied()), uses.len(), uses[0].users)));
    let helpers: Vec<Helper> = helpers.iter().map(|uses| helper(uses)).collect();
    let occasions = occasions(input.helper_uses.iter());
    let agent_changes = input.touched_files.values().filter(|files| !files.by_agent.is_empty()).count();
    let merged = Count::exact(agent_changes.saturating_sub(occasions));
    let summary = format!("{} needed no such fix", count(merged.count, "other agent change"));
    let is_scattered =
        helpers.iter().all(|helper| helper.occasions == 1) && occasions * RAREST < input.habits.corrected_changes;
    let objection =
        too_few(occasions, MIN_OCCASIONS).or(is_scattered.then(|| "rare, and no helper was missed twice".into()));
    let mut detected = Detected::default();
    if let Some(finding) = finding(helpers, occasions, Some(Against { merged, people: Count::default(), summary })) {
        detected.push(finding, objection);
    }
    detected
}

/// What is left of a finding once some of its helpers are dismissed.
pub fn without_helpers(whole: &Finding, dismissed: &[&str]) -> Option<Finding> {
    let Subject::Helpers { helpers } = &whole.subject else { return None };
    let rest: Vec<Helper> = helpers.iter().filter(|helper| !dismissed.contains(&&*helper.name)).cloned().collect();
    let occasions = rest.iter().map(|helper| helper.occasions).sum::<usize>().min(whole.occasions);
    finding(rest, occasions, whole.against.clone())
}

fn finding(helpers: Vec<Helper>, occasions: usize, against: Option<Against>) -> Option<Finding> {
    let first = helpers.first()?;
    let mut seen = BTreeSet::new();
    let names = helpers.iter().map(|helper| format!("{} ({})", helper.name, helper.occasions));
    Some(Finding {
        id: FindingId::of(&["missed-helper"]),
        class: Class::MissedHelper,
        severity: if first.occasions > 1 { Severity::of_occasions(occasions) } else { Severity::Low },
        title: "Rebuilds what the repository already has".into(),
        path: None,
        section: None,
        line: None,
        occasions,
        evidence: helpers.iter().flat_map(|helper| &helper.evidence).copied().filter(|id| seen.insert(*id)).collect(),
        support: format!("in {}", count(occasions, "change")),
        detail: format!("People replaced the agent's code with {}.", list_some(names, 8)),
        example: Some(first.example.clone()),
        against,
        subject: Subject::Helpers { helpers },
    })
}

/// Sums up the uses of one helper.
fn helper(uses: &[&HelperUse]) -> Helper {
    // The clearest example is the one whose lines are nearest to an ordinary length.
    let awkwardness = |used: &&&HelperUse| {
        used.before.len().abs_diff(ORDINARY_LINE_BYTES) + used.after.len().abs_diff(ORDINARY_LINE_BYTES)
    };
    let clearest = uses.iter().min_by_key(awkwardness).unwrap_or(&uses[0]);
    Helper {
        name: clearest.name.clone(),
        path: clearest.path.clone(),
        line: clearest.line,
        occasions: occasions(uses.iter().copied()),
        evidence: uses.iter().map(|used| used.evidence).collect(),
        example: Example {
            change: clearest.change,
            before: Some(clearest.before.clone()),
            after: Some(clearest.after.clone()),
        },
    }
}

fn occasions<'a>(uses: impl Iterator<Item = &'a HelperUse>) -> usize {
    super::independent(uses.map(|used| (used.change, used.commit)))
}
