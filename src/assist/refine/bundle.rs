//! What a search is over: the drafts that may change, and the sources that may not.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, ensure};

use super::drafts;
use crate::agenda::TriagedFinding;
use crate::assist::entries;
use crate::domain::words::{count, telling_words};
use crate::domain::{Class, Correction, Evidence, Refusal, Status, Text, Verdict};
use crate::model::packet::{EntryId, Packet, PacketEntry, digest};
use crate::propose::Proposer;
use crate::rules::outcome::conflicts::{self, Stance};
use crate::rules::{Checker, Rule};

/// A source backs a draft if it has this many of each hundred of the draft's words.
const BACKING_PERCENT: usize = 60;
/// Evidence is sent with every call, so it gets a small part of the packet.
const EVIDENCE_PERCENT: usize = 15;

/// Where the set goes.
#[derive(Debug, PartialEq)]
pub enum Target {
    Rules,
    Section { path: String, lines: Range<u32> },
    Notes { folder: String },
}

#[derive(Debug)]
pub enum Origin {
    Rule { path: String, rule: Box<Rule> },
    Lines(Range<u32>),
    Note(String),
}

pub struct Draft {
    pub id: EntryId,
    pub text: String,
    pub origin: Origin,
    /// What, other than the draft itself, says that it is needed. No set may then lose it.
    pub support: Option<String>,
}

/// One argument of the command.
pub enum Named<'a> {
    Rule(&'a (String, Checker)),
    Finding(&'a TriagedFinding),
    /// A file or folder at HEAD, and in a file a heading or a range of lines.
    Path {
        path: String,
        part: Option<String>,
    },
}

pub struct SourceFile {
    pub name: String,
    /// From the root, if the repository tracks it.
    pub path: Option<String>,
    pub text: Text,
}

pub struct Bundle {
    pub target: Target,
    pub drafts: Vec<Draft>,
    pub sources: Packet,
    /// The entries that came from tracked files, each with its file.
    pub source_paths: Vec<(EntryId, String)>,
}

impl Bundle {
    pub fn new(known: &Proposer<'_>, named: &[Named<'_>], files: &[SourceFile], most_bytes: usize) -> Result<Self> {
        let (target, texts) = drafts::read(known, named)?;
        let draft =
            |((text, origin), number)| Draft { id: EntryId::of(format!("d{number}")), text, origin, support: None };
        let drafts: Vec<Draft> = texts.into_iter().zip(1..).map(draft).collect();
        let mut bundle = Self { target, drafts, sources: Packet::new(most_bytes), source_paths: Vec::new() };
        match files {
            [] => bundle.sources.list("The drafts as they stand", 100, bundle.drafts.iter().map(Draft::entry)),
            _ => bundle.add_files(files),
        }
        let too_large = || {
            Refusal::new(
                format!("the sources and drafts pass {most_bytes} bytes"),
                "name fewer, or raise improve.packetBytes",
            )
        };
        let size: usize = bundle.drafts.iter().map(|draft| draft.text.len()).sum();
        ensure!(size <= most_bytes && !bundle.sources.ran_out_of_room(), too_large());
        if files.is_empty() {
            bundle.add_evidence(known, named);
        }
        ensure!(
            !bundle.sources.included().is_empty(),
            Refusal::new(
                "there is nothing to refine",
                "name rules, a section such as AGENTS.md#testing, or notes; or give --source FILE"
            )
        );
        let support: Vec<Option<String>> = bundle.drafts.iter().map(|draft| bundle.support(known, draft)).collect();
        bundle.drafts.iter_mut().zip(support).for_each(|(draft, support)| draft.support = support);
        Ok(bundle)
    }

    pub fn digest(&self) -> String {
        let drafts: Vec<_> = self.drafts.iter().map(|draft| (&draft.text, &draft.support)).collect();
        digest(&format!("{} {drafts:?}", self.sources.digest()))
    }

    fn add_files(&mut self, files: &[SourceFile]) {
        let mut entries = Vec::new();
        for file in files {
            for lines in drafts::blocks(&file.text, 0..file.text.line_count()) {
                let id = EntryId::of(format!("s{}", entries.len() + 1));
                self.source_paths.extend(file.path.clone().map(|path| (id.clone(), path)));
                entries.push(PacketEntry::new(
                    id,
                    &format!("{}:{}", file.name, lines.start + 1),
                    &file.text.excerpt(lines),
                ));
            }
        }
        self.sources.list("Sources", 100, entries);
    }

    /// That of the findings concerned, or if there are none, a sample of all.
    fn add_evidence(&mut self, known: &Proposer<'_>, named: &[Named<'_>]) {
        let store = known.store;
        let is_named = |item: &TriagedFinding| {
            named.iter().any(|one| matches!(one, Named::Finding(own) if own.finding.id == item.finding.id))
        };
        let concerned = store
            .items
            .iter()
            .filter(|item| is_named(item) || self.drafts.iter().any(|draft| draft.answers(known, item)));
        let concerned: Vec<Vec<&Evidence>> = concerned.map(|item| store.evidence(&item.finding.evidence)).collect();
        let (mut seen, is_general) = (BTreeSet::new(), concerned.is_empty());
        let mut entries_of = |evidence: Vec<&Evidence>| -> Vec<PacketEntry> {
            evidence.into_iter().filter(|one| !store.is_local(one) && seen.insert(one.id())).map(entries::of).collect()
        };
        self.sources.deal("Evidence", EVIDENCE_PERCENT, concerned.into_iter().map(&mut entries_of).collect());
        if is_general && !self.drafts.is_empty() && !matches!(self.target, Target::Notes { .. }) {
            let shareable = store.evidence.values().filter(|one| !store.is_local(one)).filter_map(Evidence::correction);
            let corrections: Vec<&Correction> = shareable.filter(|one| one.verdict == Verdict::Correction).collect();
            entries::deal_corrections(&mut self.sources, "Corrections", EVIDENCE_PERCENT, &corrections);
        }
    }

    /// A note that only repeats its source is worth killing, so notes have no such protection.
    fn support(&self, known: &Proposer<'_>, draft: &Draft) -> Option<String> {
        if matches!(draft.origin, Origin::Note(_)) {
            return None;
        }
        let finding =
            known.store.items.iter().find(|item| draft.answers(known, item) && !item.finding.evidence.is_empty());
        let by_evidence =
            finding.map(|item| format!("{} of evidence behind it", count(item.finding.evidence.len(), "piece")));
        let words = telling_words(&draft.text);
        let backs = |entry: &&PacketEntry| {
            let is_draft = self.drafts.iter().any(|draft| entry.id.as_ref() == Some(&draft.id));
            !is_draft
                && share(&words, &telling_words(&entry.text)) >= BACKING_PERCENT
                && conflicts::between(&draft.text, &entry.text) != Some(Stance::Contradicts)
        };
        by_evidence
            .or_else(|| Some(format!("the source {} behind it", self.sources.entries().find(backs)?.id.as_ref()?)))
    }
}

/// How many of each hundred of some words are among others.
pub fn share(words: &BTreeSet<String>, others: &BTreeSet<String>) -> usize {
    words.intersection(others).count() * 100 / words.len().max(1)
}

impl Draft {
    pub fn entry(&self) -> PacketEntry {
        PacketEntry::new(&self.id, "", &self.text)
    }

    fn answers(&self, known: &Proposer<'_>, item: &TriagedFinding) -> bool {
        let finding = &item.finding;
        let agrees = || {
            let checker = known.checker_for(finding, (finding.class == Class::Habit).then_some(&*finding.title))?;
            Some(conflicts::agrees(&checker, &self.text))
        };
        item.status != Status::Dismissed
            && match &self.origin {
                Origin::Rule { rule, .. } if rule.finding == Some(finding.id) => true,
                Origin::Note(_) => false,
                _ => !finding.evidence.is_empty() && agrees() == Some(true),
            }
    }
}
