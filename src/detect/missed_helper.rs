//! `missed-helper`: fixes replaced the agent's code with something that the repository already had.
//!
//! A helper that was missed in several changes is a finding of its own. The others that people had to put in are listed
//! together, in one weak finding.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Detected, DetectorInput, MIN_OCCASIONS, too_few};
use crate::domain::words::{count, list_some};
use crate::domain::{Against, Class, Count, Example, Finding, FindingId, Helper, Language, Severity, Subject};
use crate::history::HelperUse;

/// Misses of different helpers are a finding if they touch one in this many corrected changes.
const RAREST: usize = 50;
const ORDINARY_LINE_BYTES: usize = 50;

pub fn detect(input: &DetectorInput<'_>) -> Detected {
    let mut by_helper: BTreeMap<(&str, &str), Vec<&HelperUse>> = BTreeMap::new();
    for used in input.helper_uses {
        by_helper.entry((&used.name, &used.path)).or_default().push(used);
    }
    let mut uses_by_helper: Vec<Vec<&HelperUse>> = by_helper.into_values().collect();
    uses_by_helper.sort_by_cached_key(|uses| Reverse((occasions(uses.iter().copied()), uses.len(), uses[0].users)));
    let against = |occasions: usize| {
        let merged = Count::exact(input.agent_changes.len().saturating_sub(occasions));
        let summary = format!("{} needed no such fix", count(merged.count, "other agent change"));
        Some(Against { merged, people: Count::default(), summary })
    };

    let mut detected = Detected::default();
    let mut rarely_missed = Vec::new();
    for mut uses in uses_by_helper {
        let missed = helper(&uses);
        if missed.occasions >= MIN_OCCASIONS {
            let against = against(missed.occasions);
            detected.push(own_finding(missed, against), None);
            continue;
        }
        // Rework starts to call many things, so once or twice proves nothing.
        uses.retain(|used| !used.is_rework);
        if !uses.is_empty() {
            rarely_missed.push(uses);
        }
    }
    rarely_missed.sort_by_cached_key(|uses| Reverse(occasions(uses.iter().copied())));
    let occasions = occasions(rarely_missed.iter().flatten().copied());
    let helpers: Vec<Helper> = rarely_missed.iter().map(|uses| helper(uses)).collect();
    let is_scattered =
        helpers.iter().all(|helper| helper.occasions == 1) && occasions * RAREST < input.habits.corrected_changes;
    let objection =
        too_few(occasions, MIN_OCCASIONS).or(is_scattered.then(|| "rare, and no helper was missed twice".into()));
    if let Some(finding) = list_finding(helpers, occasions, against(occasions)) {
        detected.push(finding, objection);
    }
    detected
}

/// The id of the finding that lists the helpers which were missed only now and then.
pub fn helper_list_id() -> FindingId {
    FindingId::of(&["missed-helper"])
}

/// What is left of the list once some of its helpers are dismissed. A helper's own finding is dismissed as a whole.
pub fn without_helpers(whole: &Finding, dismissed: &[&str]) -> Option<Finding> {
    let Subject::Helpers { helpers } = &whole.subject else { return None };
    if whole.id != helper_list_id() {
        return None;
    }
    let rest: Vec<Helper> = helpers.iter().filter(|helper| !dismissed.contains(&&*helper.name)).cloned().collect();
    let occasions = rest.iter().map(|helper| helper.occasions).sum::<usize>().min(whole.occasions);
    list_finding(rest, occasions, whole.against.clone())
}

fn own_finding(helper: Helper, against: Option<Against>) -> Finding {
    let Helper { name, path, line, occasions, .. } = &helper;
    Finding {
        // The path is left out of the id, so that the finding outlives a move.
        id: FindingId::of(&["missed-helper", name, Language::of(path).as_str()]),
        class: Class::MissedHelper,
        severity: Severity::of_occasions(*occasions),
        title: format!("Writes its own code instead of using `{name}`"),
        path: Some(path.clone()),
        section: None,
        line: Some(*line),
        occasions: *occasions,
        evidence: helper.evidence.clone(),
        support: format!("replaced by it in {}", count(*occasions, "change")),
        detail: format!("`{name}` is defined at {path}:{line}, and was in use before each of these changes began."),
        example: Some(helper.example.clone()),
        against,
        subject: Subject::Helpers { helpers: vec![helper] },
    }
}

fn list_finding(helpers: Vec<Helper>, occasions: usize, against: Option<Against>) -> Option<Finding> {
    let first = helpers.first()?;
    let mut seen = BTreeSet::new();
    let names = helpers.iter().map(|helper| format!("{} ({})", helper.name, helper.occasions));
    Some(Finding {
        id: helper_list_id(),
        class: Class::MissedHelper,
        severity: Severity::Low,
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
