//! What a model must know beside the evidence: what the agent is told already, what people have turned down, and what
//! the linters enforce.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::agenda::FindingStore;
use crate::assist::lint_files;
use crate::domain::words::{shorten, telling_words};
use crate::domain::{Evidence, Status, paths};
use crate::model::packet::{Packet, PacketEntry};
use crate::propose::Proposer;
use crate::rules::outcome::conflicts;

/// The share of a packet that is kept free for the background.
pub const BACKGROUND_PERCENT: usize = 15;
const INSTRUCTION_CHARS: usize = 200;
/// A shorter sentence in an instruction file is taken for a heading or a label.
const MIN_INSTRUCTION_WORDS: usize = 4;
/// A sentence bears on an entry if they share this many words, and at least this percentage of the sentence's words.
const MIN_SHARED_WORDS: usize = 2;
const MIN_SHARED_PERCENT: usize = 25;
const LINT_CHARS: usize = 700;

pub struct Background {
    rules: Vec<PacketEntry>,
    sentences: Vec<Sentence>,
    dismissed: Vec<PacketEntry>,
    lint_files: Vec<PacketEntry>,
}

struct Sentence {
    text: String,
    words: BTreeSet<String>,
}

impl Background {
    pub fn read(proposer: &Proposer<'_>) -> Result<Self> {
        let rules = proposer.rules.checkers().map(|checker| instruction(&checker.rule.text)).collect();
        let mut seen: BTreeSet<String> = proposer.rules.checkers().map(|checker| checker.rule.text.clone()).collect();
        let mut sentences = Vec::new();
        for statement in conflicts::statements(&proposer.instructions, &Default::default()) {
            if statement.text.split_whitespace().count() >= MIN_INSTRUCTION_WORDS
                && paths::file_name(&statement.path) != "SKILL.md"
                && seen.insert(statement.text.clone())
            {
                sentences.push(Sentence { words: telling_words(&statement.text), text: statement.text });
            }
        }
        let lint_files = lint_files::read(proposer.backtester.repo, proposer.backtester.head_tree)?;
        Ok(Self {
            rules,
            sentences,
            dismissed: dismissed_findings(proposer.store),
            lint_files: lint_files.iter().map(|file| file.entry(LINT_CHARS)).collect(),
        })
    }

    /// Adds the background to a packet that has its evidence. The number after each title is the percentage of the
    /// remaining room that its section may take.
    pub fn add_to(&self, packet: &mut Packet) {
        let sentences = self.sentences_that_bear_on(packet);
        packet.leave_out("instructions that are about something else", self.sentences.len() - sentences.len());
        packet.list("Dismissed by a person", 25, self.dismissed.clone());
        packet.list("Instructions that exist already", 80, [self.rules.clone(), sentences].concat());
        packet.list("Lint configuration", 100, self.lint_files.clone());
    }

    /// Returns the sentences that share their words with some entry of the packet, the closest first.
    fn sentences_that_bear_on(&self, packet: &Packet) -> Vec<PacketEntry> {
        let mut entries_with_word: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, entry) in packet.entries().enumerate() {
            for word in telling_words(&format!("{} {}", entry.heading, entry.text)) {
                entries_with_word.entry(word).or_default().push(index);
            }
        }
        let mut ranked = Vec::new();
        for sentence in &self.sentences {
            let mut shared_by_entry: BTreeMap<usize, usize> = BTreeMap::new();
            for &index in sentence.words.iter().filter_map(|word| entries_with_word.get(word)).flatten() {
                *shared_by_entry.entry(index).or_default() += 1;
            }
            let shared = shared_by_entry.into_values().max().unwrap_or(0);
            let percent = shared * 100 / sentence.words.len().max(1);
            if shared >= MIN_SHARED_WORDS && percent >= MIN_SHARED_PERCENT {
                ranked.push((Reverse(shared * percent), &sentence.text));
            }
        }
        ranked.sort_by_key(|&(closeness, _)| closeness);
        ranked.into_iter().map(|(_, text)| instruction(text)).collect()
    }
}

fn instruction(text: &str) -> PacketEntry {
    PacketEntry::background(&shorten(text, INSTRUCTION_CHARS), "")
}

/// Lists the titles of dismissed findings, apart from those that may quote a transcript or uncommitted work.
fn dismissed_findings(store: &FindingStore) -> Vec<PacketEntry> {
    let mut entries = Vec::new();
    for triaged in store.items.iter().filter(|triaged| triaged.status == Status::Dismissed) {
        let evidence = store.evidence(&triaged.finding.evidence);
        let is_from_transcripts = evidence.iter().any(|piece| matches!(piece, Evidence::Incident(_)));
        if !is_from_transcripts && !store.rests_on_private_evidence(triaged) {
            entries.push(PacketEntry::background(&triaged.finding.title, ""));
        }
    }
    entries
}
