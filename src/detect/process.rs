//! `process`: fixes keep restoring what the agent deleted, or adding a companion file that it forgot.
//!
//! A *companion* is a file that has to change whenever some folder, its *trigger*, does: a schema with its migrations,
//! say. Paths are followed through renames to what they are at HEAD, and are then named by their last two components,
//! so that a finding outlives a move of the folders above them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::generators::generator_of;
use super::input::DetectorInput;
use super::{Detected, MIN_OCCASIONS, independent, too_few};
use crate::domain::paths::{self, Area};
use crate::domain::words::{count, grouped};
use crate::domain::{Against, Change, Class, Count, Example, Finding, FindingId, GeneratedBy, Severity, Subject};
use crate::history::{CurrentPaths, PathFix, TouchedFiles};

/// Fewer occasions are enough when people made the fixes and something else speaks for a finding: shipped migrations
/// are known to be off limits, and a companion that changed with its trigger in [`ESTABLISHED`] changes belongs with it.
const MIN_SUPPORTED_OCCASIONS: usize = 2;
const ESTABLISHED: usize = 10;
/// At least one in this many of the agent's mistakes must have been fixed.
const RAREST_FIX: usize = 3;
/// The agent must have forgotten a companion in at least one in this many of its changes to the trigger.
const RAREST_OMISSION: usize = 10;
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
    judged.sort_by_key(|(finding, _)| Reverse(finding.occasions));
    let mut detected = Detected::default();
    for (finding, objection) in judged {
        detected.push(finding, objection);
    }
    detected.near_misses.truncate(MAX_NEAR_MISSES);
    detected
}

/// Whether a change by the agent, as it was merged, makes the mistake that a process finding is about. Many changes rightly
/// leave a companion alone, so only a fix shows that one was forgotten.
pub fn makes_process_mistake(subject: &Subject, change: &TouchedFiles, current: &CurrentPaths) -> bool {
    let Subject::Restored { directory } = subject else { return false };
    ShortNames(current).folders(&change.cut_by_agent).contains(directory.as_str())
}

/// Names files and folders by the last two components of their paths at HEAD.
#[derive(Clone, Copy)]
struct ShortNames<'a>(&'a CurrentPaths);

impl<'a> ShortNames<'a> {
    fn file(self, path: &'a str) -> &'a str {
        paths::tail(self.0.of(path))
    }

    /// The name of the folder that holds a file.
    fn folder(self, path: &'a str) -> &'a str {
        paths::directory_tail(self.0.of(path))
    }

    fn folders(self, files: &'a [Arc<str>]) -> BTreeSet<&'a str> {
        files.iter().map(|path| self.folder(path)).collect()
    }

    /// Every file that a change touched or regenerated.
    fn files(self, change: &'a TouchedFiles) -> BTreeSet<&'a str> {
        change.touched.iter().chain(change.regenerated.iter()).map(|path| self.file(path)).collect()
    }

    /// The objection to a finding that names a folder or a file which is gone.
    fn objection_if_gone(self, directory: &str, file: Option<&str>) -> Option<String> {
        let gone = paths::first_missing(self.0.at_head(), directory, file)?;
        Some(format!("{gone} no longer exists"))
    }
}

/// Groups fixes by their file or folder, and keeps the groups that have at least two occasions.
fn recurring<'a>(fixes: &'a [PathFix], place_of: impl Fn(&'a str) -> &'a str) -> BTreeMap<&'a str, Vec<&'a PathFix>> {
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

/// The objection to fixes that are too few. `is_supported` says that something besides them speaks for the finding.
fn objection_if_few(fixes: &[&PathFix], is_supported: bool) -> Option<String> {
    let by_people: Vec<&PathFix> = fixes.iter().copied().filter(|fix| !fix.is_rework).collect();
    if is_supported && occasions(&by_people) >= MIN_SUPPORTED_OCCASIONS {
        return None;
    }
    too_few(occasions(fixes), MIN_OCCASIONS)
}

fn restored_folders(input: &DetectorInput<'_>) -> Vec<JudgedFinding> {
    let names = ShortNames(input.current_paths);
    // For each folder, the number of changes that deleted lines in it.
    let mut cut_by_agents: BTreeMap<&str, usize> = BTreeMap::new();
    let mut cut_by_people: BTreeMap<&str, usize> = BTreeMap::new();
    for change in input.touched_files.values() {
        for directory in names.folders(&change.cut_by_agent) {
            *cut_by_agents.entry(directory).or_default() += 1;
        }
        for directory in names.folders(&change.cut_by_people) {
            *cut_by_people.entry(directory).or_default() += 1;
        }
    }
    let mut judged = Vec::new();
    for (directory, fixes) in recurring(&input.path_fixes.restored, |path| names.folder(path)) {
        if !directory.is_empty() {
            let opportunities = cut_by_agents.get(directory).copied().unwrap_or(0);
            let people = cut_by_people.get(directory).copied().unwrap_or(0);
            judged.push(judge_restored(names, directory, &fixes, opportunities, people));
        }
    }
    judged
}

fn judge_restored(
    names: ShortNames<'_>,
    directory: &str,
    fixes: &[&PathFix],
    opportunities: usize,
    people: usize,
) -> JudgedFinding {
    let occasions = occasions(fixes);
    let merged = opportunities.saturating_sub(occasions);
    // The id has the folder's name at the first fix, so that a rename keeps it.
    let id = FindingId::of(&["process", "restored", paths::directory_tail(&fixes[0].path)]);
    let finding = Finding {
        title: format!("Deletes lines from existing files in {directory}/"),
        support: format!("restored in {} of {} that did it", grouped(occasions), count(opportunities, "agent change")),
        detail: format!(
            "The agent deleted lines from files that were already in {directory}/, and they were put back."
        ),
        against: Some(Against {
            merged: Count::exact(merged),
            people: Count::exact(people),
            summary: format!("{} merged with such deletions; people made {people}", count(merged, "agent change")),
        }),
        ..unworded_finding(names, id, Subject::Restored { directory: directory.into() }, fixes)
    };
    let is_migration = Area::of(&fixes[0].path) == Area::Migrations;
    let mostly_kept =
        (occasions * RAREST_FIX < opportunities).then(|| "most of the agent's deletions there were kept".into());
    let objection =
        objection_if_few(fixes, is_migration).or(mostly_kept).or_else(|| names.objection_if_gone(directory, None));
    (finding, objection)
}

/// The short names of what one change touched.
struct ChangeNames<'a> {
    files: BTreeSet<&'a str>,
    is_by_agent: bool,
}

/// How the changes to a possible companion follow the changes to a possible trigger.
#[derive(Default)]
struct Coupling<'a> {
    trigger: &'a str,
    /// The fixes that added the companion to an agent's change to the trigger.
    fixes: Vec<&'a PathFix>,
    /// The number of changes that touched both, and how many of those an agent took part in.
    together: usize,
    agent_together: usize,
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
    fn count(&mut self, companion: &str, change: &ChangeNames<'_>) {
        if change.files.contains(companion) {
            self.together += 1;
            self.agent_together += usize::from(change.is_by_agent);
        } else if change.is_by_agent {
            self.agent_without += 1;
        } else {
            self.people_without += 1;
        }
    }
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn forgotten_companions(input: &DetectorInput<'_>) -> Vec<JudgedFinding> {
    let names = ShortNames(input.current_paths);
    let companions = recurring(&input.path_fixes.companions, |path| names.file(path));
    if companions.is_empty() {
        return Vec::new();
    }
    let mut changes: BTreeMap<Change, ChangeNames<'_>> = BTreeMap::new();
    let mut changes_by_folder: BTreeMap<&str, Vec<Change>> = BTreeMap::new();
    let mut change_count_by_file: BTreeMap<&str, usize> = BTreeMap::new();
    for (&change, touched) in input.touched_files {
        for directory in names.folders(&touched.touched) {
            changes_by_folder.entry(directory).or_default().push(change);
        }
        let files = names.files(touched);
        for &file in &files {
            *change_count_by_file.entry(file).or_default() += 1;
        }
        changes.insert(change, ChangeNames { files, is_by_agent: !touched.by_agent.is_empty() });
    }
    let mut judged = Vec::new();
    for (companion, fixes) in companions {
        let mut couplings = possible_triggers(input, &fixes);
        for coupling in &mut couplings {
            for change in changes_by_folder.get(coupling.trigger).into_iter().flatten() {
                coupling.count(companion, &changes[change]);
            }
        }
        let companion_changes = change_count_by_file.get(companion).copied().unwrap_or(0);
        if let Some(best) = strongest(couplings, companion_changes, changes.len()) {
            judged.push(judge_companion(input, companion, &best));
        }
    }
    judged
}

/// The folders that the agent had been the first to change in at least two of the fixes to one file. Nothing is counted
/// for them yet.
fn possible_triggers<'a>(input: &DetectorInput<'a>, fixes: &[&'a PathFix]) -> Vec<Coupling<'a>> {
    let names = ShortNames(input.current_paths);
    let mut fixes_by_trigger: BTreeMap<&str, Vec<&PathFix>> = BTreeMap::new();
    for &fix in fixes {
        let Some(change) = input.touched_files.get(&fix.change) else { continue };
        // If a person changed the folder first, it was not the agent who forgot the companion.
        for &trigger in names.folders(&fix.drafted).difference(&names.folders(&change.by_people_first)) {
            fixes_by_trigger.entry(trigger).or_default().push(fix);
        }
    }
    // The files of one folder change together for no particular reason.
    for fix in fixes {
        fixes_by_trigger.remove(names.folder(&fix.path));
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

fn judge_companion(input: &DetectorInput<'_>, companion: &str, coupling: &Coupling<'_>) -> JudgedFinding {
    let names = ShortNames(input.current_paths);
    let Coupling { trigger, agent_without, people_without, ref fixes, .. } = *coupling;
    let occasions = occasions(fixes);
    let is_marked = fixes.iter().any(|fix| fix.is_generated);
    let generated = generator_of(input.current_paths.of(&fixes[0].path), is_marked, input.project_commands);
    let title = match &generated {
        Some(GeneratedBy { command: Some(command) }) => format!("Changes {trigger}/ without running `{command}`"),
        Some(GeneratedBy { command: None }) => format!("Changes {trigger}/ without regenerating {companion}"),
        None => format!("Changes {trigger}/ and forgets {companion}"),
    };
    let detail = format!(
        "{companion} changes along with {trigger}/ {:.0}% of the time, and had to be added to the agent's work.{}",
        coupling.confidence() * 100.0,
        if generated.is_some() { " It is generated, so it is not to be edited by hand." } else { "" }
    );
    // The id has the file's name at the first fix, so that a rename keeps it.
    let id = FindingId::of(&["process", "companion", paths::tail(&fixes[0].path)]);
    let subject = Subject::Companion { trigger: trigger.into(), companion: companion.into(), generated };
    let left_out = count(occasions + agent_without, "agent change");
    let merged = count(agent_without, "agent change");
    let finding = Finding {
        title,
        support: format!("{companion} had to be added to {} of {left_out} that left it out", grouped(occasions)),
        detail,
        against: Some(Against {
            merged: Count::exact(agent_without),
            people: Count::exact(people_without),
            summary: format!("{merged} merged without it; people left it out of {people_without}"),
        }),
        ..unworded_finding(names, id, subject, fixes)
    };
    let is_only_rework = fixes.iter().all(|fix| fix.is_rework);
    let objection = if let Some(objection) = objection_if_few(fixes, coupling.together >= ESTABLISHED) {
        Some(objection)
    } else if coupling.confidence() < MIN_CONFIDENCE {
        Some("the two often change apart".into())
    } else if occasions * RAREST_FIX < occasions + agent_without {
        Some("the agent's changes mostly merged without it".into())
    } else if is_only_rework && occasions * RAREST_OMISSION < coupling.agent_together {
        Some("the agent nearly always remembers it".into())
    } else {
        names.objection_if_gone(trigger, Some(companion))
    };
    (finding, objection)
}

/// The fields that both kinds of finding fill in the same way.
fn unworded_finding(names: ShortNames<'_>, id: FindingId, subject: Subject, fixes: &[&PathFix]) -> Finding {
    let with_text = fixes.iter().rfind(|fix| fix.before.is_some() || fix.after.is_some());
    Finding {
        id,
        class: Class::Process,
        severity: Severity::of_occasions(occasions(fixes)),
        title: String::new(),
        path: fixes.last().map(|newest| names.0.of(&newest.path).to_owned()),
        section: None,
        line: None,
        occasions: occasions(fixes),
        evidence: fixes.iter().rev().map(|fix| fix.evidence).collect(),
        support: String::new(),
        detail: String::new(),
        example: with_text.map(|fix| Example {
            change: fix.change,
            before: fix.before.clone(),
            after: fix.after.clone(),
        }),
        against: None,
        subject,
    }
}
