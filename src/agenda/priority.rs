//! Ranking findings across classes, by the fixes that each would spare and by the strength of its evidence.

use std::collections::{BTreeMap, BTreeSet};

use super::triaged::TriagedFinding;
use crate::detect;
use crate::domain::defect::{Cause, Defect};
use crate::domain::{Change, Class, Evidence, EvidenceId, Finding, FixKind, Severity, Subject, Timestamp, paths};
use crate::syntax::catalogue;

/// A fix that took a person's time counts twice as much as one that the agent made alone.
const COST_TO_A_PERSON: f64 = 2.0;
/// What happened before the current period says little about the next one.
const WEIGHT_OF_THE_PAST: f64 = 0.1;
/// With this many occasions, the evidence has half its full strength.
const OCCASIONS_FOR_HALF_STRENGTH: f64 = 2.0;
/// CI already stops a failing check, so a remedy saves only the wait.
const WEIGHT_OF_A_FAILING_CHECK: f64 = 0.5;
/// Each further finding of a class keeps this share of its worth, so that no one class fills the screen.
const WEIGHT_OF_THE_NEXT_IN_CLASS: f64 = 0.8;
/// A finding that was inferred from edits is recommended only if it is worth this many fixes.
const MIN_WORTH_IF_INFERRED: f64 = 0.75;
/// In a history of more agent changes than this, a habit with the fewest occasions that count is a rarity.
const MAX_CHANGES_OF_A_SHORT_HISTORY: usize = 100;
const FEWEST_OCCASIONS: usize = 3;

/// What ranking needs to know beside the findings.
pub struct Background<'a> {
    pub evidence: &'a BTreeMap<EvidenceId, Evidence>,
    /// What happened before this time is no longer current.
    pub current_since: Timestamp,
    pub agent_changes: usize,
}

/// Gives each finding its priority, and says whether it is recommended. The order of `findings` does not change.
pub fn assign(findings: &mut [TriagedFinding], background: &Background<'_>) {
    let mut ranked: Vec<(f64, &mut TriagedFinding)> = Vec::new();
    let mut lines_to_repair = BTreeSet::new();
    for triaged in findings {
        let worth = worth(&triaged.finding, background.evidence, background.current_since);
        triaged.is_recommended = is_recommended(triaged, worth) && !is_rarity(triaged, background.agent_changes);
        // One edit mends all the dead names on a line, so one of them is enough.
        if triaged.is_recommended && triaged.finding.class == Class::BrokenReference {
            triaged.is_recommended = lines_to_repair.insert((triaged.finding.path.clone(), triaged.finding.line));
        }
        ranked.push((worth, triaged));
    }
    sort(&mut ranked);
    let mut weights: BTreeMap<Class, f64> = BTreeMap::new();
    for (worth, triaged) in &mut ranked {
        let weight = weights.entry(triaged.finding.class).or_insert(1.0);
        *worth *= *weight;
        *weight *= WEIGHT_OF_THE_NEXT_IN_CLASS;
    }
    sort(&mut ranked);
    for (index, (_, triaged)) in ranked.into_iter().enumerate() {
        triaged.priority = index + 1;
    }
}

/// Puts what is recommended first, and then what is open and current. The sort is stable, so ties keep agenda order.
fn sort(ranked: &mut [(f64, &mut TriagedFinding)]) {
    let standing = |triaged: &TriagedFinding| (triaged.is_recommended, triaged.needs_attention(), triaged.current);
    ranked.sort_by(|(a_worth, a), (b_worth, b)| standing(b).cmp(&standing(a)).then(b_worth.total_cmp(a_worth)));
}

fn is_recommended(triaged: &TriagedFinding, worth: f64) -> bool {
    if !triaged.needs_attention() || !triaged.current || !triaged.has_remedy() {
        return false;
    }
    match triaged.finding.class {
        // A repeated passage costs tokens, and causes no mistake.
        Class::DuplicateText => false,
        Class::BrokenReference => !triaged.finding.defect().is_some_and(is_still_found_by_name),
        // A failing check has a low severity once it has become rare, and a rule if it is merely never broken.
        Class::FailingCheck | Class::RuleHealth => triaged.finding.severity != Severity::Low,
        // Helpers that were each missed once or twice give no rule to write.
        Class::MissedHelper if triaged.finding.id == detect::helper_list_id() => false,
        Class::Habit if is_formatting_that_people_share(&triaged.finding) => false,
        Class::Habit | Class::MissedHelper | Class::Process => worth >= MIN_WORTH_IF_INFERRED,
        _ => true,
    }
}

/// Whether a habit or a missed helper came up only three times in a long history, and mostly cost no person any time.
fn is_rarity(triaged: &TriagedFinding, agent_changes: usize) -> bool {
    matches!(triaged.finding.class, Class::Habit | Class::MissedHelper)
        && agent_changes > MAX_CHANGES_OF_A_SHORT_HISTORY
        && triaged.finding.occasions <= FEWEST_OCCASIONS
        && triaged.fixes.rework > triaged.fixes.by_hand + triaged.fixes.requested
}

/// Whether a habit is a formatter's business, and people have done it at least half as often as the agent.
fn is_formatting_that_people_share(finding: &Finding) -> bool {
    let (Subject::Habit { constructs, .. }, Some(against)) = (&finding.subject, &finding.against) else { return false };
    let is_formatting = constructs.iter().filter_map(catalogue::entry).any(|entry| entry.formatter);
    is_formatting && 2 * against.people.count >= against.merged.count + finding.evidence.len()
}

/// Whether an instruction gives only a file's name, and the file has moved without changing that. It misleads nobody.
fn is_still_found_by_name(defect: &Defect) -> bool {
    matches!(&defect.cause, Cause::Gone { renamed_to: Some(new), .. } if paths::file_name(new) == defect.text)
}

/// Estimates how many fixes a remedy would spare, and discounts that by the doubt in the evidence.
fn worth(finding: &Finding, evidence: &BTreeMap<EvidenceId, Evidence>, current_since: Timestamp) -> f64 {
    let cited: Vec<&Evidence> = finding.evidence.iter().filter_map(|id| evidence.get(id)).collect();
    if finding.class == Class::DuplicateText {
        return 0.0;
    }
    // A finding about HEAD has no fixes to count, and no doubt either.
    if cited.is_empty() || matches!(finding.class, Class::RuleHealth | Class::FollowUp) {
        return match finding.severity {
            Severity::High => 2.0 * COST_TO_A_PERSON,
            Severity::Medium => COST_TO_A_PERSON,
            _ => 1.0,
        };
    }
    finding.occasions as f64 * mean_cost(&cited, current_since) * strength(finding)
}

/// What one occasion cost on average. The edits of one change are one occasion, and cost as much as the dearest.
fn mean_cost(cited: &[&Evidence], current_since: Timestamp) -> f64 {
    let mut by_change: BTreeMap<Change, f64> = BTreeMap::new();
    let mut costs = Vec::new();
    for &evidence in cited {
        let took_a_person = match evidence {
            Evidence::Correction(edit) => edit.fix_kind() != Some(FixKind::Rework),
            Evidence::Incident(_) => false,
            _ => true,
        };
        let mut cost = if took_a_person { COST_TO_A_PERSON } else { 1.0 };
        if evidence.at() < current_since {
            cost *= WEIGHT_OF_THE_PAST;
        }
        match evidence.correction() {
            Some(edit) => {
                let dearest = by_change.entry(edit.change).or_default();
                *dearest = cost.max(*dearest);
            }
            None => costs.push(cost),
        }
    }
    costs.extend(by_change.into_values());
    costs.iter().sum::<f64>() / costs.len() as f64
}

/// From 0 to 1. It grows with the occasions, and falls as the same code is merged or written by people.
fn strength(finding: &Finding) -> f64 {
    let occasions = finding.occasions as f64;
    let by_occasions = occasions / (occasions + OCCASIONS_FOR_HALF_STRENGTH);
    match (finding.class, &finding.against) {
        (Class::Habit, Some(against)) => {
            let fixes = finding.evidence.len() as f64;
            let accepted = (against.merged.count + against.people.count) as f64;
            // The root keeps a common construct, which is often accepted and often fixed, from vanishing.
            by_occasions * (fixes / (fixes + accepted)).sqrt()
        }
        (Class::FailingCheck, _) => by_occasions * WEIGHT_OF_A_FAILING_CHECK,
        _ => by_occasions,
    }
}
