//! The lessons from several packets, as one packet for the model to merge.
//!
//! A merged rule cites lessons. Its evidence is all that those lessons cited, so every count is made again by code.

use std::collections::BTreeMap;

use anyhow::Result;

use super::background::Background;
use super::packet::{DETECTED, DistillInput, GUIDANCE, guidance, reserved_bytes};
use super::validate::{CitedEvidence, ReadLesson};
use crate::assist::entries;
use crate::domain::words::{one_line, shorten};
use crate::model::Rejection;
use crate::model::packet::{Citation, EntryId, Packet, PacketEntry};
use crate::propose::Proposer;
use crate::settings::ModelSettings;

const LESSON_CHARS: usize = 600;
const QUOTES_SHOWN: usize = 2;
const QUOTE_CHARS: usize = 100;

pub struct LessonsToMerge<'a> {
    pub packet: Packet,
    cited_by_lesson: BTreeMap<EntryId, Vec<CitedEvidence<'a>>>,
}

impl<'a> LessonsToMerge<'a> {
    /// Takes the lessons of each packet, the most valuable first. The packets take turns, in case not all lessons fit.
    pub fn new(
        proposer: &Proposer<'_>,
        input: &DistillInput,
        settings: &ModelSettings,
        by_packet: Vec<Vec<ReadLesson<'a>>>,
    ) -> Result<Self> {
        let mut cited_by_lesson = BTreeMap::new();
        let mut groups = Vec::new();
        for lessons in by_packet {
            let mut group = Vec::new();
            for lesson in lessons {
                let id = EntryId::of(format!("L{}", cited_by_lesson.len() + 1));
                group.push(entry(&id, &lesson));
                cited_by_lesson.insert(id, lesson.cited);
            }
            groups.push(group);
        }
        let mut packet = Packet::new(settings.packet_bytes);
        let handoffs = proposer.store.handoffs.iter().filter(|handoff| input.handoffs.contains(&handoff.id));
        packet.list(GUIDANCE, 10, handoffs.map(guidance));
        packet.list(DETECTED, 5, findings_sent(proposer, input));
        packet.deal("Lessons", packet.percent_of_room_above(reserved_bytes(settings)), groups);
        Background::read(proposer)?.add_to(&mut packet);
        Ok(Self { packet, cited_by_lesson })
    }

    /// Returns the evidence behind the lesson that a citation names.
    pub fn cited(&self, citation: &Citation) -> Result<Vec<CitedEvidence<'a>>, Rejection> {
        self.packet.cited(citation)?;
        // Every entry of the packet that can be cited is a lesson.
        Ok(self.cited_by_lesson.get(&citation.id).cloned().unwrap_or_default())
    }
}

/// Returns the headers of the findings that the first packet had. They count all of history, which no lesson does.
fn findings_sent(proposer: &Proposer<'_>, input: &DistillInput) -> Vec<PacketEntry> {
    let first = input.packets()[0];
    let headers = proposer.store.items.iter().map(|triaged| entries::finding_header(&triaged.finding));
    headers.filter(|header| first.entries().any(|entry| entry == header)).collect()
}

fn entry(id: &EntryId, lesson: &ReadLesson<'_>) -> PacketEntry {
    let suggested = &lesson.suggested;
    let mut lines = vec![shorten(&one_line(&suggested.rule), LESSON_CHARS)];
    if !suggested.applies_to.is_empty() {
        lines.push(format!("applies_to: {}", suggested.applies_to.join(", ")));
    }
    if let Some(check) = &suggested.check {
        lines.extend(check.regex.iter().map(|regex| format!("check: the regex {regex}")));
        lines.extend(check.pattern.iter().map(|pattern| format!("check: the pattern {pattern}")));
    }
    for word in &suggested.vocabulary {
        let instead = word.product.as_deref().unwrap_or("nothing");
        lines.push(format!("vocabulary: {instead} in place of {}", word.internal));
    }
    lines.extend(suggested.skill.iter().map(|skill| format!("skill: {skill}")));
    for cited in lesson.cited.iter().take(QUOTES_SHOWN) {
        lines.push(format!("| {}", shorten(&one_line(&cited.quote), QUOTE_CHARS)));
    }
    PacketEntry::new(id, &format!("{}; {}", suggested.classification, lesson.support), &lines.join("\n"))
}
