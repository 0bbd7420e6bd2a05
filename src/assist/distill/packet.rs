//! What `distill` sends: a review's guidance, the detectors' findings, and then people's requests and the fixes, the
//! newest first, in as many packets as they need and the run can pay for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::background::{BACKGROUND_PERCENT, Background};
use super::select::{Scope, Selector};
use super::unread::already_read;
use crate::agenda::handoffs::{Handoff, HandoffState};
use crate::agenda::inputs::follow_ups::HandoffId;
use crate::agenda::{FindingStore, TriagedFinding};
use crate::assist::entries;
use crate::domain::prompt::Prompt;
use crate::domain::{Class, Correction, EventKey, Evidence, EvidenceId};
use crate::model::packet::{Backlog, EntryId, Packet, PacketEntry};
use crate::propose::Proposer;
use crate::settings::ModelSettings;

pub const GUIDANCE: &str = "Guidance from a review of progress";
pub const DETECTED: &str = "What detectors found in all of history";
const EXAMPLES_PER_FINDING: usize = 6;
/// A change is sure of this many entries. Its other fixes are sent only if the last packet has room for them.
const ENTRIES_PER_CHANGE: usize = 6;
/// A request takes a second call if its reply has to be sent back.
const CALLS_PER_REQUEST: usize = 2;

/// What a run sends. It is saved, so that a resumed run asks the same questions.
#[derive(Serialize, Deserialize)]
pub struct DistillInput {
    packet: Packet,
    #[serde(default)]
    further_packets: Vec<Packet>,
    /// The handoffs from reviews whose guidance is in the first packet.
    pub handoffs: Vec<HandoffId>,
    #[serde(default)]
    pub scope: Scope,
}

impl DistillInput {
    /// There is always at least one, which may be empty.
    pub fn packets(&self) -> Vec<&Packet> {
        std::iter::once(&self.packet).chain(&self.further_packets).collect()
    }
}

/// Builds the packets. The number after each title is the percentage of the remaining room that its section may take.
pub fn prepare(proposer: &Proposer<'_>, scope: Scope, settings: &ModelSettings) -> Result<DistillInput> {
    let store = proposer.store;
    let mut first = Packet::new(settings.packet_bytes);
    let mut evidence = select_evidence(store, &scope, &mut first);

    let ready = store.handoffs.iter().filter(|handoff| handoff.state == HandoffState::Ready);
    let sent_handoffs = add_guidance(&mut first, ready.filter(|_| scope.findings.is_empty()).collect());
    add_evidence_behind(&mut first, store, &sent_handoffs);
    let pending = store.handoffs.iter().filter(|handoff| handoff.state == HandoffState::Pending);
    first.leave_out("guidance whose task is still open", pending.count());
    drop_what_is_in(&first, &mut evidence);
    first.deal(DETECTED, 20, detected_patterns(store, &evidence));
    drop_what_is_in(&first, &mut evidence);

    let fixes = evidence.iter().filter_map(|piece| piece.correction()).filter(|edit| edit.fix_kind().is_some());
    let (rework, corrections): (Vec<&Correction>, Vec<&Correction>) = fixes.partition(|fix| fix.rework);
    let mut corrections = entries::corrections_by_change(&mut first, &corrections);
    let mut rework = entries::rework_by_change(&rework);
    let other_fixes = [split_off_long_changes(&mut corrections), split_off_long_changes(&mut rework)].concat();
    let read = already_read(proposer.backtester.repo)?;
    let backlogs = vec![
        Backlog::new("What maintainers said", comments_and_notes(&evidence, &read)),
        Backlog::new("What the user typed to the agent", prompts(&evidence, &read)),
        Backlog::new("Corrections", corrections),
        Backlog::new("Rework: what the agent had to redo", rework),
    ];
    let mut packets = fill_packets(first, backlogs, settings);
    if let Some(last) = packets.last_mut() {
        let percent = last.percent_of_room_above(reserved_bytes(settings));
        last.deal("More fixes to the same changes", percent, other_fixes);
    }
    let background = Background::read(proposer)?;
    for packet in &mut packets {
        background.add_to(packet);
    }
    let handoffs = sent_handoffs.iter().map(|handoff| handoff.id).collect();
    Ok(DistillInput { packet: packets.remove(0), further_packets: packets, handoffs, scope })
}

pub fn reserved_bytes(settings: &ModelSettings) -> usize {
    settings.packet_bytes / 100 * BACKGROUND_PERCENT
}

/// Moves the backlogs into packets, starting with `first`.
///
/// A model sees best that something recurs if like is next to like. So the kinds of evidence take turns to fill a
/// packet, and share one only where a kind has run out or the run has fewer packets than kinds.
fn fill_packets(first: Packet, mut backlogs: Vec<Backlog>, settings: &ModelSettings) -> Vec<Packet> {
    // One of the requests merges the lessons of all the others.
    let most_packets = (settings.max_calls / CALLS_PER_REQUEST).saturating_sub(1).max(1);
    let reserved = reserved_bytes(settings);
    backlogs.retain(|backlog| !backlog.is_empty());
    let takes_turns = most_packets >= backlogs.len();
    let mut packets = Vec::new();
    let mut packet = first;
    while !backlogs.is_empty() {
        if takes_turns {
            packet.take_from(&mut backlogs[..1], reserved);
        }
        if !takes_turns || backlogs[0].is_empty() {
            packet.take_from(&mut backlogs, reserved);
        }
        backlogs.rotate_left(1);
        backlogs.retain(|backlog| !backlog.is_empty());
        if backlogs.is_empty() || packets.len() + 1 == most_packets {
            break;
        }
        packets.push(std::mem::replace(&mut packet, Packet::new(settings.packet_bytes)));
    }
    for backlog in backlogs {
        let what = format!("{}, past the limit of improve.maxCalls", backlog.title.to_lowercase());
        packet.leave_out(&what, backlog.citable_entries());
    }
    packets.push(packet);
    packets
}

/// Cuts each change down to its first entries, and returns the others under the same header.
fn split_off_long_changes(changes: &mut [Vec<PacketEntry>]) -> Vec<Vec<PacketEntry>> {
    let mut others = Vec::new();
    for change in changes {
        let headers = change.iter().take_while(|entry| entry.id.is_none()).count();
        if change.len() > headers + ENTRIES_PER_CHANGE {
            let rest = change.split_off(headers + ENTRIES_PER_CHANGE);
            others.push([&change[..headers], &rest].concat());
        }
    }
    others
}

fn drop_what_is_in(packet: &Packet, evidence: &mut Vec<&Evidence>) {
    let sent: BTreeSet<&EntryId> = packet.ids().collect();
    evidence.retain(|piece| !sent.contains(&EntryId::of(piece.id())));
}

pub fn guidance(handoff: &Handoff) -> PacketEntry {
    PacketEntry::background(&handoff.title, &handoff.detail)
}

/// Adds the guidance of handoffs, and returns those that fitted.
fn add_guidance<'a>(packet: &mut Packet, mut handoffs: Vec<&'a Handoff>) -> Vec<&'a Handoff> {
    packet.list(GUIDANCE, 10, handoffs.iter().copied().map(guidance));
    handoffs.retain(|handoff| packet.entries().any(|entry| *entry == guidance(handoff)));
    handoffs
}

/// Adds the shareable evidence that handoffs cite.
fn add_evidence_behind(packet: &mut Packet, store: &FindingStore, handoffs: &[&Handoff]) {
    let mut cited = BTreeMap::new();
    for handoff in handoffs {
        for piece in store.evidence(&handoff.evidence) {
            if !store.is_private(piece) {
                cited.insert(piece.id(), piece);
            }
        }
    }
    packet.list("Evidence behind that guidance", 15, cited.into_values().map(entries::of));
}

/// Returns the evidence that may be sent, and notes in the packet what is left out and why.
fn select_evidence<'a>(store: &'a FindingStore, scope: &Scope, packet: &mut Packet) -> Vec<&'a Evidence> {
    let selector = Selector::new(store, scope);
    let mut selected = Vec::new();
    for piece in store.evidence.values().filter(|piece| selector.is_relevant(piece)) {
        match selector.reason_to_leave_out(piece) {
            Some(reason) => packet.leave_out(reason, 1),
            None => selected.push(piece),
        }
    }
    selected
}

/// Returns a group of entries for each open, current finding that was found by counting edits.
fn detected_patterns(store: &FindingStore, evidence: &[&Evidence]) -> Vec<Vec<PacketEntry>> {
    let edits = evidence.iter().filter_map(|piece| piece.correction());
    let edits: BTreeMap<EvidenceId, &Correction> = edits.map(|edit| (edit.id, edit)).collect();
    let mut groups = Vec::new();
    for triaged in &store.items {
        let is_pattern =
            matches!(triaged.finding.class, Class::Habit | Class::FailingCheck | Class::MissedHelper | Class::Process);
        if is_pattern && triaged.current && triaged.needs_attention() {
            groups.push(with_examples(triaged, &edits));
        }
    }
    groups
}

/// Lists a finding, and one correction from each of a few changes. If none of its evidence is among `edits`, the
/// finding is not sent either.
fn with_examples(triaged: &TriagedFinding, edits: &BTreeMap<EvidenceId, &Correction>) -> Vec<PacketEntry> {
    let finding = &triaged.finding;
    let mut changes = BTreeSet::new();
    let mut group = Vec::new();
    for edit in finding.evidence.iter().filter_map(|id| edits.get(id)) {
        if group.len() < EXAMPLES_PER_FINDING && changes.insert(edit.change) {
            group.push(entries::with_change(edit));
        }
    }
    if !group.is_empty() {
        group.insert(0, entries::finding_header(finding));
    }
    group
}

/// Groups requests by occasion, each in the order in which it was said. What no model has read comes first, so that a
/// run which cannot send everything still makes progress. Apart from that, the newest group comes first.
fn by_occasion<'a>(requests: Vec<(EventKey, &'a Evidence)>, read: &BTreeSet<EvidenceId>) -> Vec<Vec<&'a Evidence>> {
    let mut occasions: BTreeMap<(EventKey, bool), Vec<&Evidence>> = BTreeMap::new();
    for (occasion, request) in requests {
        occasions.entry((occasion, read.contains(&request.id()))).or_default().push(request);
    }
    let point_number = |piece: &Evidence| if let Evidence::Comment(point) = piece { point.number } else { None };
    let mut groups: Vec<Vec<&Evidence>> = occasions.into_values().collect();
    for group in &mut groups {
        group.sort_by_key(|piece| (piece.at(), point_number(piece)));
    }
    groups.sort_by_key(|group| (read.contains(&group[0].id()), Reverse(group.last().map(|piece| piece.at()))));
    groups
}

/// Lists the comments of each pull request together, and each note by itself.
fn comments_and_notes(evidence: &[&Evidence], read: &BTreeSet<EvidenceId>) -> Vec<Vec<PacketEntry>> {
    let mut requests = Vec::new();
    for &piece in evidence {
        match piece {
            Evidence::Comment(point) => {
                requests.push((point.comment.pr.map_or(point.comment.id.into(), EventKey::from), piece));
            }
            Evidence::Note(note) => requests.push((note.id.into(), piece)),
            _ => {}
        }
    }
    by_occasion(requests, read).into_iter().map(|group| group.into_iter().map(entries::of).collect()).collect()
}

/// Lists the prompts of each session under a header. No other code puts the words of a prompt into a packet.
fn prompts(evidence: &[&Evidence], read: &BTreeSet<EvidenceId>) -> Vec<Vec<PacketEntry>> {
    let requests = evidence.iter().filter_map(|&piece| Some((as_prompt(piece)?.session_key(), piece))).collect();
    let mut groups = Vec::new();
    for session in by_occasion(requests, read) {
        let mut group = Vec::new();
        for prompt in session.into_iter().filter_map(as_prompt) {
            if group.is_empty() {
                let header = format!("Session {:.6}, {}", prompt.session_key(), prompt.at.date());
                group.push(PacketEntry::background(&header, ""));
            }
            let heading = if prompt.led_to_rewrite { "(the agent then rewrote its own lines)" } else { "" };
            group.push(PacketEntry::new(prompt.id, heading, &prompt.text));
        }
        groups.push(group);
    }
    groups
}

fn as_prompt(piece: &Evidence) -> Option<&Prompt> {
    if let Evidence::Prompt(prompt) = piece { Some(prompt) } else { None }
}
