//! `process`: people keep restoring what the agent deleted, or editing a companion file that it forgot.
//!
//! A *companion* is a file that has to change whenever some folder, its *trigger*, does: a schema with its migrations,
//! say. Files and folders are named by their last two path components, so that a finding outlives a move of the
//! folders above them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Detected, DetectorInput, MIN_OCCASIONS, independent, too_few};
use crate::domain::paths::{self, Area};
use crate::domain::words::{count, grouped};
use crate::domain::{Against, Class, Count, Example, Finding, FindingId, Severity, Subject};
use crate::history::{PathFix, TouchedFiles};

/// Fewer occasions are enough when something else speaks for a finding: shipped migrations are known to be off limits,
/// and a companion that changed with its trigger in [`ESTABLISHED`] changes is known to belong with it.
const MIN_SUPPORTED_OCCASIONS: usize = 2;
const ESTABLISHED: usize = 10;
/// People must have fixed at least one in this many of the agent's opportunities.
const RAREST_FIX: usize = 3;
/// A companion changes in at least this share of the changes to its trigger.
const MIN_CONFIDENCE: f64 = 0.6;
/// A companion changes this many times more often with its trigger than without it.
const MIN_LIFT: f64 = 4.0;
const MAX_NEAR_MISSES: usize = 5;

/// A finding, with the objection that makes it a near miss, if there is one.
type JudgedFinding = (Finding, Option<String>);

pub fn detect(input: &DetectorInput<'_>) -> Detected {
    let mut judged = restored_folders(input);
    judged.extend(forgotten_companions(input));
    judged.sort_by_key(|(finding, _)| std::cmp::Reverse(finding.occasions));
    let mut detected = Detected::default();
    for (finding, objection) in judged {
        detected.push(finding, objection);
    }
    detected.near_misses.truncate(MAX_NEAR_MISSES);
    detected
}

fn folder(path: &str) -> &str {
    paths::tail(paths::directory(path))
}

fn folders(files: &[Arc<str>]) -> BTreeSet<&str> {
    files.iter().map(|path| folder(path)).collect()
}

/// Groups fixes by their file or folder, and keeps the groups that have at least two occasions.
fn recurring(fixes: &[PathFix], place_of: fn(&str) -> &str) -> BTreeMap<&str, Vec<&PathFix>> {
    let mut groups: BTreeMap<&str, Vec<&PathFix>> = BTreeMap::new();
    for fix in fixes {
        groups.entry(place_of(&fix.path)).or_default().push(fix);
    }
    groups.retain(|_, fixes| occasions(fixes) >= 2);
    groups
}

fn occasions(fixes: &[&PathFix]) -> usize {
    independent(fixes.iter().map(|fix| (fix.change, fix.commit)))
}

fn restored_folders(input: &DetectorInput<'_>) -> Vec<JudgedFinding> {
    // For each folder, the number of changes that deleted lines in it.
    let mut cut_by_agents: BTreeMap<&str, usize> = BTreeMap::new();
    let mut cut_by_people: BTreeMap<&str, usize> = BTreeMap::new();
    for change in input.touched_files.values() {
        for directory in folders(&change.cut_by_agent) {
            *cut_by_agents.entry(directory).or_default() += 1;
        }
        for directory in folders(&change.cut_by_people) {
            *cut_by_people.entry(directory).or_default() += 1;
        }
    }
    let mut judged = Vec::new();
    for (directory, fixes) in recurring(&input.path_fixes.restored, folder) {
        if !directory.is_empty() {
            let opportunities = cut_by_agents.get(directory).copied().unwrap_or(0);
            let people = cut_by_people.get(directory).copied().unwrap_or(0);
            judged.push(judge_restored(directory, &fixes, opportunities, people));
        }
    }
    judged
}

fn judge_restored(directory: &str, fixes: &[&PathFix], opportunities: usize, people: usize) -> JudgedFinding {
    let occasions = occasions(fixes);
    let merged = opportunities.saturating_sub(occasions);
    let id = FindingId::of(&["process", "restored", directory]);
    let finding = Finding {
        title: format!("Deletes lines from existing files in {directory}/"),
        support: format!("restored in {} of {} that did it", grouped(occasions), count(opportunities, "agent change")),
        detail: format!(
            "The agent deleted lines from files that were already in {directory}/, and people put them back."
        ),
        against: Some(Against {
            merged: Count::exact(merged),
            people: Count::exact(people),
            summary: format!("{} merged with such deletions; people made {people}", count(merged, "agent change")),
        }),
        ..unworded_finding(id, Subject::Restored { directory: directory.into() }, fixes)
    };
    let is_migration = Area::of(&fixes[0].path) == Area::Migrations;
    let needed = if is_migration { MIN_SUPPORTED_OCCASIONS } else { MIN_OCCASIONS };
    let objection = if occasions < needed {
        too_few(occasions, needed)
    } else if occasions * RAREST_FIX < opportunities {
        Some("most of the agent's deletions there were kept".into())
    } else {
        None
    };
    (finding, objection)
}

/// How the changes to a possible companion follow the changes to a possible trigger.
#[derive(Default)]
struct Coupling<'a> {
    trigger: &'a str,
    /// The fixes in which a person added the companion to an agent's change to the trigger.
    fixes: Vec<&'a PathFix>,
    /// The number of changes that touched both.
    together: usize,
    /// The number of agent changes that touched the trigger and not the companion.
    agent_without: usize,
    /// The same for people's changes.
    people_without: usize,
}

impl Coupling<'_> {
    fn trigger_changes(&self) -> usize {
        self.together + self.agent_without + self.people_without
    }

    fn confidence(&self) -> f64 {
        share(self.together, self.trigger_changes())
    }

    /// Counts one change that touched the trigger.
    fn count(&mut self, companion: &str, change: &TouchedFiles) {
        if change.touched.iter().any(|path| paths::tail(path) == companion) {
            let is_other_trigger_file =
                |path: &Arc<str>| folder(path) == self.trigger && paths::tail(path) != companion;
            if change.touched.iter().any(is_other_trigger_file) {
                self.together += 1;
            }
        } else if change.by_agent.is_empty() {
            self.people_without += 1;
        } else {
            self.agent_without += 1;
        }
    }
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn forgotten_companions(input: &DetectorInput<'_>) -> Vec<JudgedFinding> {
    let companions = recurring(&input.path_fixes.companions, paths::tail);
    if companions.is_empty() {
        return Vec::new();
    }
    let mut changes_by_folder: BTreeMap<&str, Vec<&TouchedFiles>> = BTreeMap::new();
    let mut change_count_by_file: BTreeMap<&str, usize> = BTreeMap::new();
    for change in input.touched_files.values() {
        for directory in folders(&change.touched) {
            changes_by_folder.entry(directory).or_default().push(change);
        }
        for file in change.touched.iter().map(|path| paths::tail(path)).collect::<BTreeSet<_>>() {
            *change_count_by_file.entry(file).or_default() += 1;
        }
    }
    let mut judged = Vec::new();
    for (companion, fixes) in companions {
        let mut couplings = possible_triggers(input, &fixes);
        for coupling in &mut couplings {
            for change in changes_by_folder.get(coupling.trigger).into_iter().flatten() {
                coupling.count(companion, change);
            }
        }
        let companion_changes = change_count_by_file.get(companion).copied().unwrap_or(0);
        if let Some(best) = strongest(couplings, companion_changes, input.touched_files.len()) {
            judged.push(judge_companion(companion, &best));
        }
    }
    judged
}

/// The folders that the agent had changed in at least two of the fixes to one file, with nothing counted yet.
fn possible_triggers<'a>(input: &DetectorInput<'a>, fixes: &[&'a PathFix]) -> Vec<Coupling<'a>> {
    let mut fixes_by_trigger: BTreeMap<&str, Vec<&PathFix>> = BTreeMap::new();
    for &fix in fixes {
        let Some(change) = input.touched_files.get(&fix.change) else { continue };
        for trigger in folders(&change.by_agent) {
            fixes_by_trigger.entry(trigger).or_default().push(fix);
        }
    }
    // The files of one folder change together for no particular reason.
    for fix in fixes {
        fixes_by_trigger.remove(folder(&fix.path));
    }
    fixes_by_trigger.retain(|trigger, fixes| !trigger.is_empty() && fixes.len() >= 2);
    fixes_by_trigger.into_iter().map(|(trigger, fixes)| Coupling { trigger, fixes, ..Coupling::default() }).collect()
}

/// The trigger whose changes overlap most with the companion's, among those that predict it at all.
fn strongest(couplings: Vec<Coupling<'_>>, companion_changes: usize, all_changes: usize) -> Option<Coupling<'_>> {
    let lift = |coupling: &Coupling<'_>| {
        let elsewhere = share(companion_changes - coupling.together, all_changes - coupling.trigger_changes());
        coupling.confidence() / elsewhere.max(0.001)
    };
    // Of the changes that touched either one, the share that touched both.
    let overlap = |coupling: &Coupling<'_>| {
        share(coupling.together, companion_changes + coupling.trigger_changes() - coupling.together)
    };
    couplings
        .into_iter()
        .filter(|coupling| lift(coupling) >= MIN_LIFT && coupling.confidence() >= MIN_CONFIDENCE / 2.0)
        .max_by(|a, b| overlap(a).total_cmp(&overlap(b)))
}

fn judge_companion(companion: &str, coupling: &Coupling<'_>) -> JudgedFinding {
    let Coupling { trigger, agent_without, people_without, .. } = *coupling;
    let occasions = occasions(&coupling.fixes);
    let id = FindingId::of(&["process", "companion", companion]);
    let subject = Subject::Companion { trigger: trigger.into(), companion: companion.into() };
    let finding = Finding {
        title: format!("Changes {trigger}/ and forgets {companion}"),
        support: format!(
            "people added it to {} of {} that left it out",
            grouped(occasions),
            count(occasions + agent_without, "agent change")
        ),
        detail: format!(
            "{companion} changes along with {trigger}/ {:.0}% of the time, and people had to add it to the agent's work.",
            coupling.confidence() * 100.0
        ),
        against: Some(Against {
            merged: Count::exact(agent_without),
            people: Count::exact(people_without),
            summary: format!(
                "{} merged without it; people left it out of {people_without}",
                count(agent_without, "agent change")
            ),
        }),
        ..unworded_finding(id, subject, &coupling.fixes)
    };
    let needed = if coupling.together >= ESTABLISHED { MIN_SUPPORTED_OCCASIONS } else { MIN_OCCASIONS };
    let objection = if occasions < needed {
        too_few(occasions, needed)
    } else if coupling.confidence() < MIN_CONFIDENCE {
        Some("the two often change apart".into())
    } else if occasions * RAREST_FIX < occasions + agent_without {
        Some("the agent's changes mostly merged without it".into())
    } else {
        None
    };
    (finding, objection)
}

/// The fields that both kinds of finding fill in the same way.
fn unworded_finding(id: FindingId, subject: Subject, fixes: &[&PathFix]) -> Finding {
    let newest = fixes.last();
    Finding {
        id,
        class: Class::Process,
        severity: Severity::of_occasions(occasions(fixes)),
        title: String::new(),
        path: newest.map(|fix| fix.path.to_string()),
        section: None,
        line: None,
        occasions: occasions(fixes),
        evidence: fixes.iter().rev().map(|fix| fix.evidence).collect(),
        support: String::new(),
        detail: String::new(),
        example: newest.map(|fix| Example { change: fix.change, before: fix.before.clone(), after: fix.after.clone() }),
        against: None,
        subject,
    }
}
