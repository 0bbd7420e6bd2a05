//! A bundle is the input of a search: the drafts, which may change, and the sources, which may not.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::drafts::{self, DraftOrigin, DraftSelector, RefineTarget};
use crate::agenda::TriagedFinding;
use crate::assist::entries;
use crate::domain::words::{count, telling_words};
use crate::domain::{Class, Correction, Evidence, Refusal, Status, Text, Verdict};
use crate::model::packet::{EntryId, Packet, PacketEntry, digest};
use crate::propose::Proposer;
use crate::rules::outcome::conflicts::{self, Stance};

/// A source backs a draft if it has this percentage of the draft's words.
const BACKING_PERCENT: usize = 60;
/// Evidence is sent with every call, so it gets a small part of the packet.
const EVIDENCE_PERCENT: usize = 15;

/// One rule, block of Markdown or note, as it stands before the search.
pub struct DraftText {
    pub id: EntryId,
    pub text: String,
    pub origin: DraftOrigin,
    /// What, other than the draft itself, says that it is needed. No set may lose a draft that has support.
    pub support: Option<String>,
}

/// A file that was given with `--source`.
pub struct SourceFile {
    pub name: String,
    /// The path from the root, if the repository tracks the file.
    pub path: Option<String>,
    pub text: Text,
}

pub struct Bundle {
    pub target: RefineTarget,
    pub drafts: Vec<DraftText>,
    pub sources: Packet,
    /// The entries that came from tracked files, each with its file.
    pub source_paths: Vec<(EntryId, String)>,
}

impl Bundle {
    pub fn new(
        proposer: &Proposer<'_>,
        selectors: &[DraftSelector<'_>],
        files: &[SourceFile],
        most_bytes: usize,
    ) -> Result<Self> {
        let (target, texts) = drafts::read(proposer, selectors)?;
        let mut drafts = Vec::new();
        for (number, (text, origin)) in (1..).zip(texts) {
            drafts.push(DraftText { id: EntryId::of(format!("d{number}")), text, origin, support: None });
        }
        let mut bundle = Self { target, drafts, sources: Packet::new(most_bytes), source_paths: Vec::new() };
        if files.is_empty() {
            bundle.sources.list("The drafts as they stand", 100, bundle.drafts.iter().map(DraftText::entry));
        } else {
            bundle.add_files(files);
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
            bundle.add_evidence(proposer, selectors);
        }
        ensure!(
            !bundle.sources.included().is_empty(),
            Refusal::new(
                "there is nothing to refine",
                "name rules, a section such as AGENTS.md#testing, or notes; or give --source FILE"
            )
        );
        let support: Vec<Option<String>> = bundle.drafts.iter().map(|draft| bundle.support(proposer, draft)).collect();
        for (draft, support) in bundle.drafts.iter_mut().zip(support) {
            draft.support = support;
        }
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
                if let Some(path) = &file.path {
                    self.source_paths.push((id.clone(), path.clone()));
                }
                entries.push(PacketEntry::new(
                    id,
                    &format!("{}:{}", file.name, lines.start + 1),
                    &file.text.excerpt(lines),
                ));
            }
        }
        self.sources.list("Sources", 100, entries);
    }

    /// Adds the evidence of the findings that were named or that a draft answers. If there are no such findings, it
    /// adds a sample of all corrections.
    fn add_evidence(&mut self, proposer: &Proposer<'_>, selectors: &[DraftSelector<'_>]) {
        let store = proposer.store;
        let mut seen = BTreeSet::new();
        let mut by_finding: Vec<Vec<PacketEntry>> = Vec::new();
        for triaged in &store.items {
            let is_named = selectors.iter().any(
                |selector| matches!(selector, DraftSelector::Finding(named) if named.finding.id == triaged.finding.id),
            );
            if is_named || self.drafts.iter().any(|draft| draft.answers(proposer, triaged)) {
                let mut evidence = store.evidence(&triaged.finding.evidence);
                evidence.retain(|piece| !store.is_private(piece) && seen.insert(piece.id()));
                by_finding.push(evidence.into_iter().map(entries::of).collect());
            }
        }
        let concerns_no_finding = by_finding.is_empty();
        self.sources.deal("Evidence", EVIDENCE_PERCENT, by_finding);
        if concerns_no_finding && !self.drafts.is_empty() && !matches!(self.target, RefineTarget::Notes { .. }) {
            let shareable =
                store.evidence.values().filter(|piece| !store.is_private(piece)).filter_map(Evidence::correction);
            let corrections: Vec<&Correction> = shareable.filter(|edit| edit.verdict == Verdict::Correction).collect();
            entries::add_corrections(&mut self.sources, "Corrections", EVIDENCE_PERCENT, &corrections);
        }
    }

    /// Says which evidence or source shows that a draft is needed.
    fn support(&self, proposer: &Proposer<'_>, draft: &DraftText) -> Option<String> {
        // A note that only repeats its source is worth removing, so notes have no such protection.
        if matches!(draft.origin, DraftOrigin::Note(_)) {
            return None;
        }
        for triaged in &proposer.store.items {
            let evidence = &triaged.finding.evidence;
            if !evidence.is_empty() && draft.answers(proposer, triaged) {
                return Some(format!("{} of evidence behind it", count(evidence.len(), "piece")));
            }
        }
        let words = telling_words(&draft.text);
        let backs = |entry: &&PacketEntry| {
            let is_draft = self.drafts.iter().any(|draft| entry.id.as_ref() == Some(&draft.id));
            !is_draft
                && shared_percent(&words, &telling_words(&entry.text)) >= BACKING_PERCENT
                && conflicts::between(&draft.text, &entry.text) != Some(Stance::Contradicts)
        };
        let source = self.sources.entries().find(backs)?;
        Some(format!("the source {} behind it", source.id.as_ref()?))
    }
}

/// Returns the percentage of `words` that are among `others`.
pub fn shared_percent(words: &BTreeSet<String>, others: &BTreeSet<String>) -> usize {
    words.intersection(others).count() * 100 / words.len().max(1)
}

impl DraftText {
    pub fn entry(&self) -> PacketEntry {
        PacketEntry::new(&self.id, "", &self.text)
    }

    /// Whether this draft is the rule for a finding, or says what such a rule would say.
    fn answers(&self, proposer: &Proposer<'_>, triaged: &TriagedFinding) -> bool {
        let finding = &triaged.finding;
        if triaged.status == Status::Dismissed {
            return false;
        }
        match &self.origin {
            DraftOrigin::Rule { rule, .. } if rule.finding == Some(finding.id) => true,
            DraftOrigin::Note(_) => false,
            _ if finding.evidence.is_empty() => false,
            _ => {
                let sentence = (finding.class == Class::Habit).then_some(&*finding.title);
                proposer.checker_for(finding, sentence).is_some_and(|checker| conflicts::agrees(&checker, &self.text))
            }
        }
    }
}
