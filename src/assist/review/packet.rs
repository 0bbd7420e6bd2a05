//! What the judge of a review is sent: the comparison first, then all that is open or decided, then samples.

use super::Plan;
use super::interventions::Intervention;
use super::period::{Figures, Period};
use crate::agenda::{FindingStore, TriagedFinding};
use crate::assist::entries;
use crate::domain::words::shorten;
use crate::domain::{Class, Correction, Subject, Verdict};
use crate::model::packet::{Packet, PacketEntry};

const ROWS_PER_BREAKDOWN: usize = 8;

pub fn build(store: &FindingStore, plan: &Plan<'_>, periods: [&Period; 2], interventions: &[Intervention]) -> Packet {
    // Figures say more for their size than code does, so this packet is smaller than that of `distill`.
    let mut packet = Packet::new(plan.packet_bytes / 2);
    packet.list("Comparison", 40, comparison(periods));
    let tried = interventions.iter().map(|one| {
        PacketEntry::new(
            one.id,
            &format!("{}: {}", one.outcome.in_words(), one.title),
            &format!("{}\n{}", one.trail(), one.detail),
        )
    });
    packet.list("What was tried", 35, tried);
    let (private, shared): (Vec<&TriagedFinding>, Vec<&TriagedFinding>) =
        store.items.iter().partition(|item| store.rests_on_private_evidence(item));
    packet.leave_out("findings from transcripts, which stay on this machine", private.len());
    let (follow_ups, findings): (Vec<&TriagedFinding>, Vec<&TriagedFinding>) =
        shared.into_iter().partition(|item| item.finding.class == Class::FollowUp);
    packet.list("Tasks and questions", 35, follow_ups.into_iter().map(item));
    let (decided, undecided): (Vec<&TriagedFinding>, Vec<&TriagedFinding>) =
        findings.into_iter().partition(|item| !item.notes.is_empty());
    packet.list("Decisions by the owner", 35, decided.into_iter().map(item));
    let open: Vec<&TriagedFinding> = undecided.into_iter().filter(|item| item.needs_attention()).collect();
    let by_class = open.chunk_by(|a, b| a.finding.class == b.finding.class);
    packet.deal("Open findings", 60, by_class.map(|class| class.iter().copied().map(item).collect()).collect());
    let is_sample =
        |one: &&Correction| one.verdict == Verdict::Correction && one.at > plan.since && plan.filter.admits(&one.path);
    let shareable = store.evidence.values().filter(|one| !store.is_local(one)).filter_map(|one| one.correction());
    entries::deal_corrections(
        &mut packet,
        "Corrections in the window",
        100,
        &shareable.filter(is_sample).collect::<Vec<_>>(),
    );
    packet
}

fn comparison([baseline, window]: [&Period; 2]) -> Vec<PacketEntry> {
    let both = |say: &dyn Fn(&Period) -> String| format!("baseline: {}\nwindow: {}", say(baseline), say(window));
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
        let say = |figures: Option<&Figures>| figures.map_or("none".into(), Figures::in_full);
        let rows = rows.into_iter().take(ROWS_PER_BREAKDOWN);
        let rows = rows.map(|(name, [old, new])| format!("{name}\n  baseline: {}\n  window: {}", say(old), say(new)));
        let id = format!("by-{}", dimension.replace(' ', "-"));
        entries.push(PacketEntry::new(id, &format!("by {dimension}"), &rows.collect::<Vec<_>>().join("\n")));
    }
    let failures =
        |period: &Period| period.transcript_failures.map_or("not scanned".into(), |failures| failures.to_string());
    let repairs = |period: &Period| {
        let classes = period
            .repairs
            .iter()
            .map(|(class, one)| format!("{class} {} accepted, {} reverted", one.accepted, one.reverted));
        Some(classes.collect::<Vec<_>>().join("; ")).filter(|list| !list.is_empty()).unwrap_or_else(|| "none".into())
    };
    entries.push(PacketEntry::new("failures", "failures in transcripts", &both(&failures)));
    entries.push(PacketEntry::new("repairs", "attempted repairs", &both(&repairs)));
    entries.push(PacketEntry::new(
        "cost",
        "what this tool's own model calls cost",
        &both(&|period| period.cost.to_string()),
    ));
    entries
}

fn item(item: &TriagedFinding) -> PacketEntry {
    let finding = &item.finding;
    let (kind, mut text) = match &finding.subject {
        Subject::FollowUp { topic } => (format!("topic {}", topic.as_str()), shorten(&finding.detail, 400)),
        _ => (finding.class.to_string(), entries::summary(finding)),
    };
    for triage in item.notes.iter().rev().take(3).rev() {
        let status = triage.status.map_or("noted", |status| status.as_str());
        text +=
            &format!("\n{} {status}: {}", triage.at.date(), shorten(triage.note.as_deref().unwrap_or_default(), 300));
    }
    PacketEntry::new(finding.id, &format!("{kind}, {}: {}", item.status, finding.title), &text)
}
