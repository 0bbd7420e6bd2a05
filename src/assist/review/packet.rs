//! What the judge of a review is sent: the comparison first, then all that is open or decided, then samples.

use super::interventions::Intervention;
use super::options::ReviewOptions;
use super::period::{Figures, Period};
use crate::agenda::{FindingStore, TriagedFinding};
use crate::assist::entries;
use crate::domain::words::shorten;
use crate::domain::{Class, Correction, Subject};
use crate::model::packet::{Packet, PacketEntry};

const ROWS_PER_BREAKDOWN: usize = 8;
const TRIAGE_NOTES_SENT: usize = 3;
const TRIAGE_NOTE_CHARS: usize = 300;
const FOLLOW_UP_CHARS: usize = 400;

/// Builds the packet. `periods` are the baseline and the window. The number after each title is the percentage of the
/// remaining room that its section may take.
pub fn build(
    store: &FindingStore,
    options: &ReviewOptions<'_>,
    periods: [&Period; 2],
    interventions: &[Intervention],
) -> Packet {
    // Figures say more for their size than code does, so this packet is smaller than that of `distill`.
    let mut packet = Packet::new(options.packet_bytes / 2);
    packet.list("Comparison", 40, comparison(periods));
    packet.list("What was tried", 35, interventions.iter().map(intervention_entry));
    add_findings(&mut packet, store);
    entries::add_fixes(
        &mut packet,
        "Corrections in the window",
        "Rework in the window",
        &fixes_in_window(store, options),
    );
    packet
}

fn intervention_entry(intervention: &Intervention) -> PacketEntry {
    let heading = format!("{}: {}", intervention.outcome.in_words(), intervention.title);
    PacketEntry::new(intervention.id, &heading, &format!("{}\n{}", intervention.trail(), intervention.detail))
}

fn add_findings(packet: &mut Packet, store: &FindingStore) {
    let mut private = 0;
    let mut follow_ups = Vec::new();
    let mut decided = Vec::new();
    let mut open = Vec::new();
    for triaged in &store.items {
        if store.rests_on_private_evidence(triaged) {
            private += 1;
        } else if triaged.finding.class == Class::FollowUp {
            follow_ups.push(finding_entry(triaged));
        } else if !triaged.notes.is_empty() {
            decided.push(finding_entry(triaged));
        } else if triaged.needs_attention() {
            open.push(triaged);
        }
    }
    packet.leave_out("findings from transcripts, which stay on this machine", private);
    packet.list("Tasks and questions", 35, follow_ups);
    packet.list("Decisions by the owner", 35, decided);
    let by_class = open.chunk_by(|a, b| a.finding.class == b.finding.class);
    packet.deal(
        "Open findings",
        60,
        by_class.map(|class| class.iter().copied().map(finding_entry).collect()).collect(),
    );
}

fn fixes_in_window<'a>(store: &'a FindingStore, options: &ReviewOptions<'_>) -> Vec<&'a Correction> {
    let shareable = store.evidence.values().filter(|evidence| !store.is_private(evidence));
    let mut corrections: Vec<&Correction> = shareable.filter_map(|evidence| evidence.correction()).collect();
    corrections
        .retain(|edit| edit.fix_kind().is_some() && edit.at > options.since && options.filter.admits(&edit.path));
    corrections
}

fn comparison([baseline, window]: [&Period; 2]) -> Vec<PacketEntry> {
    let both = |describe: &dyn Fn(&Period) -> String| {
        format!("baseline: {}\nwindow: {}", describe(baseline), describe(window))
    };
    let heading = format!(
        "from {} on, against the baseline from {}: {}",
        window.since.date(),
        baseline.since.date(),
        window.trend_from(baseline)
    );
    let unseen =
        |period: &Period| format!("{}; {} more could not be seen", period.all.in_full(), period.unseen_changes);
    let mut entries = vec![PacketEntry::new("overall", &heading, &both(&unseen))];
    for (dimension, rows) in window.breakdowns_against(baseline).into_iter().filter(|(_, rows)| !rows.is_empty()) {
        let describe = |figures: Option<&Figures>| figures.map_or("none".into(), Figures::in_full);
        let rows = rows.into_iter().take(ROWS_PER_BREAKDOWN);
        let rows = rows
            .map(|(name, [old, new])| format!("{name}\n  baseline: {}\n  window: {}", describe(old), describe(new)));
        let id = format!("by-{}", dimension.replace(' ', "-"));
        entries.push(PacketEntry::new(id, &format!("by {dimension}"), &rows.collect::<Vec<_>>().join("\n")));
    }
    let failures =
        |period: &Period| period.transcript_failures.map_or("not scanned".into(), |failures| failures.to_string());
    entries.push(PacketEntry::new("failures", "failures in transcripts", &both(&failures)));
    entries.push(PacketEntry::new("repairs", "attempted repairs", &both(&describe_repairs)));
    entries.push(PacketEntry::new(
        "cost",
        "what this tool's own model calls cost",
        &both(&|period| period.cost.to_string()),
    ));
    entries
}

fn describe_repairs(period: &Period) -> String {
    let mut classes = Vec::new();
    for (class, repairs) in &period.repairs {
        classes.push(format!("{class} {} accepted, {} reverted", repairs.accepted, repairs.reverted));
    }
    if classes.is_empty() { "none".into() } else { classes.join("; ") }
}

fn finding_entry(triaged: &TriagedFinding) -> PacketEntry {
    let finding = &triaged.finding;
    let (kind, mut text) = match &finding.subject {
        Subject::FollowUp { topic } => (format!("topic {}", topic.as_str()), shorten(&finding.detail, FOLLOW_UP_CHARS)),
        _ => (finding.class.to_string(), entries::summary(finding)),
    };
    let older_notes = triaged.notes.len().saturating_sub(TRIAGE_NOTES_SENT);
    for triage in &triaged.notes[older_notes..] {
        let status = triage.status.map_or("noted", |status| status.as_str());
        let note = shorten(triage.note.as_deref().unwrap_or_default(), TRIAGE_NOTE_CHARS);
        text += &format!("\n{} {status}: {note}", triage.at.date());
    }
    PacketEntry::new(finding.id, &format!("{kind}, {}: {}", triaged.status, finding.title), &text)
}
