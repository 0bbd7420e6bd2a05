//! What `distill` sends: a review's guidance, people's words, what the agent is told already, the detectors'
//! findings, and then as many fixes as fit.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::agenda::handoffs::{Handoff, HandoffState};
use crate::agenda::inputs::follow_ups::HandoffId;
use crate::agenda::{Filter, FindingStore, TriagedFinding};
use crate::assist::entries;
use crate::detect::is_chatter;
use crate::domain::comment::Classification;
use crate::domain::words::shorten;
use crate::domain::{Class, Correction, Evidence, EvidenceId, Oid, PrNumber, Status, paths};
use crate::git::Repo;
use crate::model::packet::{EntryId, Packet, PacketEntry};
use crate::propose::Proposer;
use crate::rules::outcome::conflicts;

/// The name of a linter's or a formatter's configuration file starts with one of these.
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
const EXAMPLES_PER_FINDING: usize = 6;
const INSTRUCTION_CHARS: usize = 200;
/// A shorter sentence in an instruction file is taken for a heading or a label.
const MIN_INSTRUCTION_WORDS: usize = 4;
const LINT_CHARS: usize = 700;

/// What a run sends. It is saved, so that a resumed run asks the same question.
#[derive(Serialize, Deserialize)]
pub struct DistillInput {
    pub packet: Packet,
    /// The handoffs from reviews whose guidance is in the packet.
    pub handoffs: Vec<HandoffId>,
}

/// Builds the packet. If findings are named, only their evidence is sent.
///
/// The number after each title is the percentage of the remaining room that its section may take.
pub fn prepare(
    proposer: &Proposer<'_>,
    tree: Oid,
    named: &[&TriagedFinding],
    filter: &Filter,
    most_bytes: usize,
) -> DistillInput {
    let store = proposer.store;
    let mut packet = Packet::new(most_bytes);
    let mut evidence = select_evidence(store, named, filter, &mut packet);

    let ready = store.handoffs.iter().filter(|handoff| handoff.state == HandoffState::Ready && named.is_empty());
    let sent_handoffs = add_guidance(&mut packet, ready.collect());
    let behind_guidance = add_evidence_behind(&mut packet, store, &sent_handoffs);
    evidence.retain(|piece| !behind_guidance.contains(&piece.id()));
    let pending = store.handoffs.iter().filter(|handoff| handoff.state == HandoffState::Pending);
    packet.leave_out("guidance whose task is still open", pending.count());

    let mut corrections: Vec<&Correction> = evidence.iter().filter_map(|piece| piece.correction()).collect();
    packet.deal("What maintainers said", if corrections.is_empty() { 80 } else { 40 }, comments_and_notes(&evidence));
    packet.list("Instructions that exist already", 18, instructions(proposer));
    packet.list("Dismissed by a person", 5, dismissed_findings(store));
    packet.list("Lint configuration", 4, lint_files(proposer.backtester.repo, tree));
    packet.deal("What detectors found in all of history", 20, detected_patterns(store, &corrections));

    let is_in_packet = |edit: &Correction| packet.entry(&EntryId::of(edit.id)).is_ok();
    corrections.retain(|edit| edit.fix_kind().is_some() && !is_in_packet(edit));
    entries::add_fixes(&mut packet, "Corrections", "Rework: what the agent had to redo", &corrections);
    DistillInput { packet, handoffs: sent_handoffs.iter().map(|handoff| handoff.id).collect() }
}

/// Adds the guidance of handoffs, and returns those that fitted.
fn add_guidance<'a>(packet: &mut Packet, mut handoffs: Vec<&'a Handoff>) -> Vec<&'a Handoff> {
    let guidance = |handoff: &Handoff| PacketEntry::background(&handoff.title, &handoff.detail);
    packet.list("Guidance from a review of progress", 10, handoffs.iter().copied().map(guidance));
    handoffs.retain(|handoff| packet.entries().any(|entry| *entry == guidance(handoff)));
    handoffs
}

/// Adds the shareable evidence that handoffs cite, and returns its ids.
fn add_evidence_behind(packet: &mut Packet, store: &FindingStore, handoffs: &[&Handoff]) -> BTreeSet<EvidenceId> {
    let mut cited = BTreeMap::new();
    for handoff in handoffs {
        for piece in store.evidence(&handoff.evidence) {
            if !store.is_private(piece) {
                cited.insert(piece.id(), piece);
            }
        }
    }
    packet.list("Evidence behind that guidance", 15, cited.values().copied().map(entries::of));
    cited.into_keys().collect()
}

/// Returns the evidence that may be sent, and notes in the packet what is left out and why.
fn select_evidence<'a>(
    store: &'a FindingStore,
    named: &[&TriagedFinding],
    filter: &Filter,
    packet: &mut Packet,
) -> Vec<&'a Evidence> {
    let asked_for = evidence_of(store, |triaged| named.iter().any(|named| named.finding.id == triaged.finding.id));
    let dismissed = evidence_of(store, |triaged| triaged.status == Status::Dismissed);
    let answered =
        evidence_of(store, |triaged| triaged.status == Status::Resolved && triaged.finding.class == Class::Convention);
    let cited = evidence_of(store, |_| true);
    let mut selected = Vec::new();
    for piece in store.evidence.values() {
        let id = piece.id();
        if !named.is_empty() && !asked_for.contains(&id) {
            continue;
        }
        // An edit that is no fix is evidence only if a finding cites it.
        if piece.correction().is_some_and(|edit| edit.fix_kind().is_none()) && !cited.contains(&id) {
            continue;
        }
        if !filter.admits_evidence(piece) {
            packet.leave_out("evidence from before --since", 1);
        } else if store.is_private(piece) {
            packet.leave_out("evidence from transcripts or uncommitted work, which stays on this machine", 1);
        } else if dismissed.contains(&id) {
            packet.leave_out("evidence of dismissed findings", 1);
        } else if named.is_empty() && answered.contains(&id) {
            packet.leave_out("requests that are resolved", 1);
        } else if matches!(piece, Evidence::Comment(point) if is_chatter(&point.text)) {
            packet.leave_out("comments that ask for nothing", 1);
        } else {
            selected.push(piece);
        }
    }
    selected
}

fn evidence_of(store: &FindingStore, is_wanted: impl Fn(&TriagedFinding) -> bool) -> BTreeSet<EvidenceId> {
    let wanted = store.items.iter().filter(|triaged| is_wanted(triaged));
    wanted.flat_map(|triaged| triaged.finding.evidence.iter().copied()).collect()
}

fn dismissed_findings(store: &FindingStore) -> Vec<PacketEntry> {
    let mut entries = Vec::new();
    for triaged in &store.items {
        if triaged.status == Status::Dismissed && !store.rests_on_private_evidence(triaged) {
            entries.push(PacketEntry::background(&triaged.finding.title, ""));
        }
    }
    entries
}

/// Returns a group of entries for each open, current finding that was found by counting edits.
fn detected_patterns(store: &FindingStore, corrections: &[&Correction]) -> Vec<Vec<PacketEntry>> {
    let mut groups = Vec::new();
    for triaged in &store.items {
        let is_pattern =
            matches!(triaged.finding.class, Class::Habit | Class::FailingCheck | Class::MissedHelper | Class::Process);
        if is_pattern && triaged.current && triaged.needs_attention() {
            groups.push(with_examples(triaged, corrections));
        }
    }
    groups
}

/// Lists a finding, and one correction from each of a few changes. If none of its evidence is among `corrections`, the
/// finding is not sent either.
fn with_examples(triaged: &TriagedFinding, corrections: &[&Correction]) -> Vec<PacketEntry> {
    let finding = &triaged.finding;
    let mut changes = BTreeSet::new();
    let mut group = Vec::new();
    for id in &finding.evidence {
        if group.len() == EXAMPLES_PER_FINDING {
            break;
        }
        if let Some(correction) = corrections.iter().find(|correction| correction.id == *id)
            && changes.insert(correction.change)
        {
            group.push(entries::with_change(correction));
        }
    }
    if !group.is_empty() {
        group.insert(0, PacketEntry::background(&finding.title, &entries::summary(finding)));
    }
    group
}

/// Groups comments by pull request, the newest first. What looks like a rule comes before what looks like a one-off,
/// both among the groups and within each.
fn comments_and_notes(evidence: &[&Evidence]) -> Vec<Vec<PacketEntry>> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Group {
        Pull(PrNumber),
        Single(EvidenceId),
    }
    let mut by_pull: BTreeMap<Group, Vec<&Evidence>> = BTreeMap::new();
    for &piece in evidence {
        let key = match piece {
            Evidence::Comment(point) => point.comment.pr.map_or(Group::Single(point.comment.id), Group::Pull),
            Evidence::Note(note) => Group::Single(note.id),
            _ => continue,
        };
        by_pull.entry(key).or_default().push(piece);
    }
    let is_one_off =
        |piece: &Evidence| matches!(piece, Evidence::Comment(point) if point.classification == Classification::OneOff);
    let point_number = |piece: &Evidence| if let Evidence::Comment(point) = piece { point.number } else { None };
    let mut groups: Vec<_> = by_pull.into_values().collect();
    for group in &mut groups {
        group.sort_by_key(|piece| (is_one_off(piece), piece.at(), point_number(piece)));
    }
    groups.sort_by_key(|group| (is_one_off(group[0]), std::cmp::Reverse(group[0].at())));
    groups.into_iter().map(|group| group.into_iter().map(entries::of).collect()).collect()
}

/// Lists the rules, then the sentences of the instruction files at the root, and then those further down.
fn instructions(proposer: &Proposer<'_>) -> Vec<PacketEntry> {
    let mut statements = conflicts::statements(&proposer.instructions, &Default::default());
    statements.retain(|statement| {
        statement.text.split_whitespace().count() >= MIN_INSTRUCTION_WORDS
            && paths::file_name(&statement.path) != "SKILL.md"
    });
    statements.sort_by_key(|statement| statement.path.matches('/').count());
    let rules = proposer.rules.checkers().map(|checker| checker.rule.text.clone());
    let mut seen = BTreeSet::new();
    let sentences =
        rules.chain(statements.into_iter().map(|statement| statement.text)).filter(|text| seen.insert(text.clone()));
    sentences.map(|text| PacketEntry::background(&shorten(&text, INSTRUCTION_CHARS), "")).collect()
}

/// Lists the settings of linters and formatters, without their comments.
///
/// These only tell the model what is enforced already, so a file that cannot be read is left out.
fn lint_files(repo: &Repo, tree: Oid) -> Vec<PacketEntry> {
    let mut files = match repo.files(tree) {
        Ok(files) => files,
        Err(error) => {
            log::debug!("skipped the lint configuration: {error:#}");
            return Vec::new();
        }
    };
    files.retain(|file| LINT_FILES.iter().any(|name| paths::file_name(&file.path).starts_with(name)));
    files.sort_by_key(|file| file.path.matches('/').count());
    let mut entries = Vec::new();
    for file in files {
        match repo.text(file.blob) {
            Ok(text) => {
                let lines = text.as_str().lines().map(str::trim);
                let settings: Vec<&str> =
                    lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '/'])).collect();
                entries.push(PacketEntry::background(&file.path, &shorten(&settings.join(" "), LINT_CHARS)));
            }
            Err(why) => log::debug!("skipped {}: {why}", file.path),
        }
    }
    entries
}
