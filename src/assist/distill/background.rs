//! What a model must know beside the evidence: what the agent is told already, what people have turned down, and what
//! the linters enforce.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::agenda::FindingStore;
use crate::assist::lint_files;
use crate::domain::words::{one_line, shorten, telling_words};
use crate::domain::{Evidence, Status, paths};
use crate::instructions::files::Instructions;
use crate::instructions::loading::is_foreign;
use crate::instructions::markdown::{BlockKind, Markdown};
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
/// A longer code block is an example, and no instruction.
const MAX_CODE_LINES: usize = 4;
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
        for text in instruction_texts(&proposer.instructions) {
            if text.split_whitespace().count() >= MIN_INSTRUCTION_WORDS && seen.insert(text.clone()) {
                sentences.push(Sentence { words: telling_words(&text), text });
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

    /// Returns the sentences that share their words with some entry of the packet. Those that do so with many entries
    /// come first, since the model may make a rule of those entries.
    fn sentences_that_bear_on(&self, packet: &Packet) -> Vec<PacketEntry> {
        let mut entries_with_word: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, entry) in packet.entries().enumerate() {
            for word in telling_words(&format!("{} {}", entry.heading, entry.text)) {
                entries_with_word.entry(word).or_default().push(index);
            }
        }
        let mut sentences_with_word: BTreeMap<&String, usize> = BTreeMap::new();
        for word in self.sentences.iter().flat_map(|sentence| &sentence.words) {
            *sentences_with_word.entry(word).or_default() += 1;
        }
        let mut ranked = Vec::new();
        for sentence in &self.sentences {
            let mut shared_by_entry: BTreeMap<usize, Vec<&String>> = BTreeMap::new();
            for word in &sentence.words {
                for &index in entries_with_word.get(word).into_iter().flatten() {
                    shared_by_entry.entry(index).or_default().push(word);
                }
            }
            let needed = MIN_SHARED_WORDS.max((sentence.words.len() * MIN_SHARED_PERCENT).div_ceil(100));
            let mut weight = 0.0;
            for &word in shared_by_entry.values().filter(|shared| shared.len() >= needed).flatten() {
                // A word that is all over the instructions only names what the project is about, and counts for little.
                weight += 1.0 / sentences_with_word[word] as f64;
            }
            if weight > 0.0 {
                ranked.push((weight, &sentence.text));
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, text)| instruction(text)).collect()
    }
}

/// Returns the sentences and the short code blocks of the instruction files. A skill is left out, since it is loaded only
/// for its own task.
fn instruction_texts(instructions: &Instructions<'_>) -> Vec<String> {
    let mut texts = Vec::new();
    for file in &instructions.files {
        if is_foreign(&file.path) || paths::file_name(&file.path) == "SKILL.md" {
            continue;
        }
        let text = instructions.text(&file.path).unwrap_or_default();
        texts.extend(conflicts::in_file(&file.path, &text).into_iter().map(|statement| statement.text));
        texts.extend(short_code_blocks(text.as_str()));
    }
    texts
}

/// Returns each short code block on one line, after its heading. Commands to run are usually given in this way.
fn short_code_blocks(markdown: &str) -> Vec<String> {
    let mut heading = String::new();
    let mut found = Vec::new();
    for block in Markdown::parse(markdown).blocks {
        let code = &markdown[block.bytes];
        match block.kind {
            BlockKind::Heading(_, text) => heading = text + ": ",
            BlockKind::Code(_) if code.lines().count() <= MAX_CODE_LINES => {
                found.push(format!("{heading}{}", code.lines().map(one_line).collect::<Vec<_>>().join("; ")));
            }
            _ => {}
        }
    }
    found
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
