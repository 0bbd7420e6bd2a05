//! `process`: people keep restoring what the agent deleted, or editing a companion file that it forgot.
//!
//! Places are named by their last two path components, so that a finding outlives a move of the folders above.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Detected, Evidence, MIN_OCCASIONS, independent, too_few};
use crate::domain::paths::{self, Area};
use crate::domain::words::{count, grouped};
use crate::domain::{Against, Change, Class, Count, EvidenceId, Example, Finding, FindingId, Severity, Subject};
use crate::history::{Footprint, Repair};

/// Enough when something else speaks for a finding: shipped migrations are known to be off limits, and a
/// companion that changed with its trigger in [`ESTABLISHED`] changes is known to belong there.
const MIN_SUPPORTED_OCCASIONS: usize = 2;
const ESTABLISHED: usize = 10;
/// People must have repaired at least one in this many of the agent's opportunities.
const RAREST_REPAIR: usize = 3;
/// A companion changes in at least this share of the changes to its trigger…
const MIN_CONFIDENCE: f64 = 0.6;
/// …and this many times more often there than elsewhere.
const MIN_LIFT: f64 = 4.0;

const MAX_NEAR_MISSES: usize = 5;

type Footprints = BTreeMap<Change, Footprint>;
type Repairs = Vec<(Change, Repair)>;

/// The places that people repaired more than once, with counts over all changes.
#[derive(Serialize, Deserialize)]
pub struct Routines {
    restored: BTreeMap<String, Restored>,
    companions: BTreeMap<String, Companion>,
    /// The companions that each folder may call for.
    by_trigger: BTreeMap<String, Vec<(String, Coupling)>>,
    changes: usize,
}

#[derive(Serialize, Deserialize)]
struct Restored {
    repairs: Repairs,
    /// The changes in which an agent, and people, deleted lines there.
    opportunities: usize,
    people: usize,
}

#[derive(Serialize, Deserialize)]
struct Companion {
    repairs: Repairs,
    changes: usize,
}

/// How a file's changes follow a folder's.
#[derive(Default, Serialize, Deserialize)]
struct Coupling {
    /// Which of the companion's repairs followed an agent's change to the folder.
    repairs: Vec<usize>,
    together: usize,
    /// Agent changes, and people's, that touched the trigger and never the companion.
    agent_without: usize,
    people_without: usize,
}

impl Routines {
    /// With every count at 0.
    pub fn of(footprints: &Footprints) -> Self {
        let restored = recurring(footprints, |footprint| &footprint.restored, folder)
            .filter(|(directory, _)| !directory.is_empty())
            .map(|(directory, repairs)| (directory, Restored { repairs, opportunities: 0, people: 0 }));
        let (companions, by_trigger) = Default::default();
        let mut routines = Self { restored: restored.collect(), companions, by_trigger, changes: 0 };
        for (file, repairs) in recurring(footprints, |footprint| &footprint.accompanied, paths::tail) {
            let mut triggers: BTreeMap<&str, Coupling> = BTreeMap::new();
            for (index, (change, _)) in repairs.iter().enumerate() {
                folders(&footprints[change].by_agent)
                    .for_each(|by| triggers.entry(by).or_default().repairs.push(index));
            }
            // Files of one folder change together for no particular reason.
            repairs.iter().for_each(|(_, repair)| drop(triggers.remove(folder(&repair.path))));
            triggers.retain(|trigger, coupling| !trigger.is_empty() && coupling.repairs.len() >= 2);
            if !triggers.is_empty() {
                routines.companions.insert(file.clone(), Companion { repairs, changes: 0 });
            }
            for (trigger, coupling) in triggers {
                routines.by_trigger.entry(trigger.into()).or_default().push((file.clone(), coupling));
            }
        }
        routines
    }

    pub fn count(&mut self, change: &Footprint) {
        self.changes += 1;
        for directory in folders(&change.cut_by_agent) {
            self.restored.get_mut(directory).into_iter().for_each(|one| one.opportunities += 1);
        }
        for directory in folders(&change.cut_by_people) {
            self.restored.get_mut(directory).into_iter().for_each(|one| one.people += 1);
        }
        let files: BTreeSet<&str> = change.touched.iter().map(|path| paths::tail(path)).collect();
        for file in &files {
            self.companions.get_mut(*file).into_iter().for_each(|one| one.changes += 1);
        }
        for trigger in folders(&change.touched) {
            for (file, coupling) in self.by_trigger.get_mut(trigger).into_iter().flatten() {
                let is_other = |path: &Arc<str>| folder(path) == trigger && paths::tail(path) != file;
                match () {
                    () if files.contains(&**file) => {
                        coupling.together += usize::from(change.touched.iter().any(is_other))
                    }
                    () if change.by_agent.is_empty() => coupling.people_without += 1,
                    () => coupling.agent_without += 1,
                }
            }
        }
    }

    pub fn evidence(&self) -> impl Iterator<Item = EvidenceId> {
        let repairs =
            self.restored.values().map(|one| &one.repairs).chain(self.companions.values().map(|one| &one.repairs));
        repairs.flatten().map(|(_, repair)| repair.evidence)
    }
}

pub fn detect(evidence: &Evidence) -> Detected {
    let routines = &evidence.routines;
    let mut couplings: BTreeMap<&str, Vec<(&str, &Coupling)>> = BTreeMap::new();
    for (trigger, of_trigger) in &routines.by_trigger {
        of_trigger.iter().for_each(|(file, coupling)| couplings.entry(file).or_default().push((trigger, coupling)));
    }
    let mut found: Vec<_> = routines.restored.iter().map(|(directory, one)| restored(directory, one)).collect();
    found.extend(couplings.into_iter().filter_map(|(file, couplings)| companion(routines, file, couplings)));
    found.sort_by_key(|(finding, _)| std::cmp::Reverse(finding.occasions));
    let mut detected = Detected::default();
    found.into_iter().for_each(|(finding, objection)| detected.push(finding, objection));
    detected.near_misses.truncate(MAX_NEAR_MISSES);
    detected
}

fn folder(path: &str) -> &str {
    paths::tail(paths::directory(path))
}

fn folders(files: &[Arc<str>]) -> impl Iterator<Item = &str> {
    files.iter().map(|path| folder(path)).collect::<BTreeSet<_>>().into_iter()
}

/// The repairs of one kind at each place that had them on two occasions.
fn recurring(
    footprints: &Footprints,
    repairs: fn(&Footprint) -> &Vec<Repair>,
    place: fn(&str) -> &str,
) -> impl Iterator<Item = (String, Repairs)> {
    let mut groups: BTreeMap<String, Repairs> = BTreeMap::new();
    for (&change, footprint) in footprints {
        for repair in repairs(footprint) {
            groups.entry(place(&repair.path).into()).or_default().push((change, repair.clone()));
        }
    }
    groups.into_iter().filter(|(_, repairs)| occasions(repairs) >= 2)
}

fn occasions(repairs: &Repairs) -> usize {
    independent(repairs.iter().map(|(change, repair)| (*change, repair.commit)))
}

fn restored(directory: &str, &Restored { ref repairs, opportunities, people }: &Restored) -> (Finding, Option<String>) {
    let occasions = occasions(repairs);
    let merged = opportunities.saturating_sub(occasions);
    let is_migration = Area::of(&repairs[0].1.path) == Area::Migrations;
    let support = format!("restored in {} of {} that did it", grouped(occasions), count(opportunities, "agent change"));
    let finding = Finding {
        title: format!("Deletes lines from existing files in {directory}/"),
        detail: format!(
            "The agent deleted lines from files that were already in {directory}/, and people put them back."
        ),
        against: Some(Against {
            merged: Count::exact(merged),
            people: Count::exact(people),
            summary: format!("{} merged with such deletions; people made {people}", count(merged, "agent change")),
        }),
        ..finding(&["restored", directory], Subject::Restored { directory: directory.into() }, repairs, support)
    };
    let objection =
        too_few(occasions, if is_migration { MIN_SUPPORTED_OCCASIONS } else { MIN_OCCASIONS }).or_else(|| {
            (occasions * RAREST_REPAIR < opportunities).then(|| "most of the agent's deletions there were kept".into())
        });
    (finding, objection)
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Coupling {
    fn triggered(&self) -> usize {
        self.together + self.agent_without + self.people_without
    }

    fn confidence(&self) -> f64 {
        share(self.together, self.triggered())
    }
}

fn companion(routines: &Routines, file: &str, couplings: Vec<(&str, &Coupling)>) -> Option<(Finding, Option<String>)> {
    let Companion { repairs, changes } = routines.companions.get(file)?;
    let lift = |one: &Coupling| {
        one.confidence() / share(changes - one.together, routines.changes - one.triggered()).max(0.001)
    };
    // Of the changes to either, the share that changed both.
    let overlap = |one: &Coupling| share(one.together, changes + one.triggered() - one.together);
    let (trigger, best) = (couplings.into_iter())
        .filter(|(_, one)| lift(one) >= MIN_LIFT && one.confidence() >= MIN_CONFIDENCE / 2.0)
        .max_by(|a, b| overlap(a.1).total_cmp(&overlap(b.1)))?;
    let Coupling { agent_without, people_without, .. } = *best;
    let repairs: Repairs = best.repairs.iter().map(|&index| repairs[index].clone()).collect();
    let occasions = occasions(&repairs);
    let support = format!(
        "people added it to {} of {} that left it out",
        grouped(occasions),
        count(occasions + agent_without, "agent change")
    );
    let finding = Finding {
        title: format!("Changes {trigger}/ and forgets {file}"),
        detail: format!(
            "{file} changes along with {trigger}/ {:.0}% of the time, and people had to add it to the agent's work.",
            best.confidence() * 100.0
        ),
        against: Some(Against {
            merged: Count::exact(agent_without),
            people: Count::exact(people_without),
            summary: format!(
                "{} merged without it; people left it out of {people_without}",
                count(agent_without, "agent change")
            ),
        }),
        ..finding(
            &["companion", file],
            Subject::Companion { trigger: trigger.into(), companion: file.into() },
            &repairs,
            support,
        )
    };
    let needed = if best.together >= ESTABLISHED { MIN_SUPPORTED_OCCASIONS } else { MIN_OCCASIONS };
    let objection = too_few(occasions, needed).or_else(|| match () {
        () if best.confidence() < MIN_CONFIDENCE => Some("the two often change apart".into()),
        () if occasions * RAREST_REPAIR < occasions + agent_without => {
            Some("the agent's changes mostly merged without it".into())
        }
        () => None,
    });
    Some((finding, objection))
}

fn finding(about: &[&str; 2], subject: Subject, repairs: &Repairs, support: String) -> Finding {
    let newest = repairs.last();
    Finding {
        id: FindingId::of(&["process", about[0], about[1]]),
        class: Class::Process,
        severity: Severity::of_occasions(occasions(repairs)),
        title: String::new(),
        path: newest.map(|(_, repair)| repair.path.to_string()),
        section: None,
        line: None,
        occasions: occasions(repairs),
        evidence: repairs.iter().rev().map(|(_, repair)| repair.evidence).collect(),
        support,
        detail: String::new(),
        example: newest.map(|(change, repair)| Example {
            change: *change,
            before: repair.before.clone(),
            after: repair.after.clone(),
        }),
        against: None,
        subject,
    }
}
