//! What `distill` sends: people's words first, then what the agent is told already, then as many edits as fit.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::agenda::handoffs::{Handoff, HandoffState};
use crate::agenda::inputs::follow_ups::HandoffId;
use crate::agenda::{Filter, TriagedFinding};
use crate::assist::entries;
use crate::detect::is_chatter;
use crate::domain::comment::Classification;
use crate::domain::words::shorten;
use crate::domain::{Class, Correction, Evidence, EvidenceId, Oid, Status, Verdict, paths};
use crate::model::packet::{EntryId, Packet, PacketEntry};
use crate::propose::Proposer;
use crate::rules::outcome::conflicts;

const LINT_FILES: [&str; 12] = [
    ".editorconfig",
    "eslint.config",
    ".eslintrc",
    "biome.json",
    ".prettierrc",
    "ruff.toml",
    ".ruff.toml",
    ".flake8",
    ".rubocop.yml",
    ".golangci",
    "clippy.toml",
    ".pre-commit-config",
];
const EXAMPLES: usize = 6;
const LINT_CHARS: usize = 700;

#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub packet: Packet,
    /// Those whose guidance is in the packet.
    pub handoffs: Vec<HandoffId>,
}

/// With findings named, only their evidence is sent.
pub fn brief(
    proposer: &Proposer<'_>,
    tree: Oid,
    named: &[&TriagedFinding],
    filter: &Filter,
    most_bytes: usize,
) -> Brief {
    let (store, mut packet) = (proposer.store, Packet::new(most_bytes));
    let evidence = select(proposer, named, filter, &mut packet);
    let ready = store.handoffs.iter().filter(|handoff| handoff.state == HandoffState::Ready && named.is_empty());
    let guidance = |handoff: &Handoff| PacketEntry::background(&handoff.title, &handoff.detail);
    packet.list("Guidance from a review of progress", 10, ready.clone().map(guidance));
    let is_sent = |handoff: &&Handoff| packet.entries().any(|entry| *entry == guidance(handoff));
    let sent: Vec<&Handoff> = ready.filter(is_sent).collect();
    let handed = sent.iter().flat_map(|handoff| store.evidence(&handoff.evidence)).filter(|one| !store.is_local(one));
    let handed: BTreeMap<EvidenceId, &Evidence> = handed.map(|one| (one.id(), one)).collect();
    packet.list("Evidence behind that guidance", 15, handed.values().map(|one| entries::of(one)));
    let pending = store.handoffs.iter().filter(|handoff| handoff.state == HandoffState::Pending);
    packet.leave_out("guidance whose task is still open", pending.count());
    let evidence: Vec<&Evidence> = evidence.into_iter().filter(|one| !handed.contains_key(&one.id())).collect();
    let mut corrections: Vec<&Correction> = evidence.iter().filter_map(|one| one.correction()).collect();
    packet.deal("What maintainers said", if corrections.is_empty() { 80 } else { 40 }, said(&evidence));
    packet.list("Instructions that exist already", 18, instructions(proposer));
    let dismissed =
        store.items.iter().filter(|item| item.status == Status::Dismissed && !store.rests_on_private_evidence(item));
    packet.list("Dismissed by a person", 5, dismissed.map(|item| PacketEntry::background(&item.finding.title, "")));
    packet.list("Lint configuration", 4, lint_files(proposer, tree));
    let is_statistic =
        |item: &&TriagedFinding| matches!(item.finding.class, Class::Habit | Class::MissedHelper | Class::Process);
    let found = store.items.iter().filter(is_statistic).filter(|item| item.needs_attention());
    packet.deal(
        "What detectors found in all of history",
        20,
        found.map(|item| with_examples(item, &corrections)).collect(),
    );
    corrections.retain(|one| packet.entry(&EntryId::of(one.id)).is_err() && one.verdict == Verdict::Correction);
    entries::deal_corrections(&mut packet, "Corrections", 100, &corrections);
    Brief { packet, handoffs: sent.iter().map(|handoff| handoff.id).collect() }
}

fn select<'b>(
    proposer: &Proposer<'b>,
    named: &[&TriagedFinding],
    filter: &Filter,
    packet: &mut Packet,
) -> Vec<&'b Evidence> {
    let store = proposer.store;
    let of = |is_wanted: &dyn Fn(&TriagedFinding) -> bool| -> BTreeSet<EvidenceId> {
        store
            .items
            .iter()
            .filter(|item| is_wanted(item))
            .flat_map(|item| item.finding.evidence.iter().copied())
            .collect()
    };
    let asked_for = of(&|item| named.iter().any(|one| one.finding.id == item.finding.id));
    let dismissed = of(&|item| item.status == Status::Dismissed);
    let answered = of(&|item| item.status == Status::Resolved && item.finding.class == Class::Convention);
    let cited = of(&|_| true);
    let mut keep = |one: &&Evidence| {
        let why = match one {
            _ if !named.is_empty() && !asked_for.contains(&one.id()) => return false,
            Evidence::Correction(edit) if edit.verdict != Verdict::Correction && !cited.contains(&edit.id) => {
                return false;
            }
            _ if !filter.admits(Class::Convention, None, &[one]) => "evidence from before --since",
            _ if store.is_local(one) => "evidence from transcripts or uncommitted work, which stays on this machine",
            _ if dismissed.contains(&one.id()) => "evidence of dismissed findings",
            _ if named.is_empty() && answered.contains(&one.id()) => "requests that are resolved",
            Evidence::Comment(point) if is_chatter(&point.text) => "comments that ask for nothing",
            _ => return true,
        };
        packet.leave_out(why, 1);
        false
    };
    store.evidence.values().filter(&mut keep).collect()
}

/// A finding, and one correction from each of a few changes. Nothing, if none of its evidence is to be sent.
fn with_examples(item: &TriagedFinding, corrections: &[&Correction]) -> Vec<PacketEntry> {
    let mut changes = BTreeSet::new();
    let own = item.finding.evidence.iter().filter_map(|id| corrections.iter().find(|one| one.id == *id));
    let examples: Vec<PacketEntry> =
        own.filter(|one| changes.insert(one.change)).take(EXAMPLES).map(|one| entries::placed(one)).collect();
    let header =
        (!examples.is_empty()).then(|| PacketEntry::background(&item.finding.title, &entries::summary(&item.finding)));
    header.into_iter().chain(examples).collect()
}

/// By pull request, the newest first, and in each what looks like a rule before what does not.
fn said(evidence: &[&Evidence]) -> Vec<Vec<PacketEntry>> {
    let mut pulls: BTreeMap<_, Vec<(bool, &Evidence)>> = BTreeMap::new();
    for &one in evidence {
        match one {
            Evidence::Comment(point) => {
                pulls
                    .entry(point.comment.pr.ok_or(point.comment.id))
                    .or_default()
                    .push((point.classification == Classification::OneOff, one));
            }
            Evidence::Note(note) => pulls.entry(Err(note.id)).or_default().push((false, one)),
            _ => {}
        }
    }
    let number = |one: &Evidence| if let Evidence::Comment(point) = one { point.number } else { None };
    let mut pulls: Vec<_> = pulls.into_values().collect();
    pulls.iter_mut().for_each(|pull| pull.sort_by_key(|(is_one_off, one)| (*is_one_off, one.at(), number(one))));
    pulls.sort_by_key(|pull| (pull[0].0, std::cmp::Reverse(pull[0].1.at())));
    pulls.into_iter().map(|pull| pull.into_iter().map(|(_, one)| entries::of(one)).collect()).collect()
}

/// The rules, then the sentences of the files at the root, then those further down.
fn instructions(proposer: &Proposer<'_>) -> Vec<PacketEntry> {
    let mut statements = conflicts::statements(&proposer.instructions, &Default::default());
    statements.retain(|one| one.text.split_whitespace().count() > 3 && paths::file_name(&one.path) != "SKILL.md");
    statements.sort_by_key(|one| one.path.matches('/').count());
    let rules = proposer.rules.checkers().map(|checker| checker.rule.text.clone());
    let mut seen = BTreeSet::new();
    let sentences = rules.chain(statements.into_iter().map(|one| one.text)).filter(|text| seen.insert(text.clone()));
    sentences.map(|text| PacketEntry::background(&shorten(&text, 200), "")).collect()
}

fn lint_files(proposer: &Proposer<'_>, tree: Oid) -> Vec<PacketEntry> {
    let repo = proposer.trial.repo;
    let mut files = repo.files(tree).unwrap_or_default();
    files.retain(|file| LINT_FILES.iter().any(|name| paths::file_name(&file.path).starts_with(name)));
    files.sort_by_key(|file| file.path.matches('/').count());
    let entry = |file: crate::git::FileEntry| {
        let text = repo.text(file.blob).ok()?;
        let settings =
            text.as_str().lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '/']));
        Some(PacketEntry::background(&file.path, &shorten(&settings.collect::<Vec<_>>().join(" "), LINT_CHARS)))
    };
    files.into_iter().filter_map(entry).collect()
}
