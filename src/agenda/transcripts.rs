//! Scanning transcripts, and keeping the cards that come of it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;
use std::path::PathBuf;

use anyhow::Result;

use super::Board;
use crate::detect::transcripts::{Found, Watch, finding};
use crate::domain::incident::{Card, Detector, Failure, Incident, Written};
use crate::domain::{Correction, EventKey, Evidence, EvidenceId, Finding, FindingId, Timestamp};
use crate::git::Repo;
use crate::history::Progress;
use crate::intake;
use crate::intake::transcripts::attribution::Matched;
use crate::intake::transcripts::{self, Coverage, Options, Step};
use crate::ledger::{Book, Damage, Ledger, Record};
use crate::settings::scan::Thresholds;

pub struct Scan<'a> {
    /// Empty for this repository's transcripts.
    pub paths: &'a [PathBuf],
    pub options: Options,
    pub detectors: &'a [Detector],
    pub thresholds: Thresholds,
}

impl Scan<'_> {
    /// `also` sees every step that the detectors do.
    pub fn run(
        &self,
        repo: &Repo,
        progress: &dyn Progress,
        mut also: impl FnMut(&Step) + Send,
    ) -> Result<(Vec<Found>, Coverage)> {
        let located = transcripts::locate(repo, self.paths, self.options.since)?;
        let mut watch = Watch::new(self.detectors, self.thresholds);
        let coverage = transcripts::read(repo, located, self.options, progress, &mut |step| {
            watch.see(&step);
            also(&step);
        });
        Ok((watch.found(), coverage))
    }
}

/// Each card as all the scans in some ledgers leave it.
pub(super) fn cards(ledgers: &[&Ledger<'_>], damage: &mut Damage) -> Result<BTreeMap<FindingId, Card>> {
    let mut scanned: Vec<Card> = Vec::new();
    for ledger in ledgers {
        scanned.extend(ledger.all(damage)?);
    }
    scanned.sort_by_key(|card| (card.last_seen(), card.occurrences));
    let mut cards: BTreeMap<FindingId, Card> = BTreeMap::new();
    for card in scanned {
        let merged = match cards.remove(&card.id) {
            Some(earlier) => earlier.merged(card),
            None => card,
        };
        cards.insert(merged.id, merged);
    }
    Ok(cards)
}

/// Adds the cards to the findings. What a user told an agent may already be there, from a note with the same words.
pub(super) fn join(cards: &BTreeMap<FindingId, Card>, findings: &mut Vec<Finding>) {
    let mut cards: Vec<&Card> = cards.values().collect();
    cards.sort_by_key(|card| Reverse((card.runs, card.occurrences, card.last_seen())));
    for new in cards.into_iter().map(finding) {
        match findings.iter_mut().find(|known| known.id == new.id) {
            Some(known) => {
                known.evidence.extend(new.evidence);
                known.occasions += new.occasions;
                known.support = format!("{}; {}", known.support, new.support);
            }
            None => findings.push(new),
        }
    }
}

/// The incidents that cards still quote.
pub(super) fn incidents(
    cards: &BTreeMap<FindingId, Card>,
    ledgers: &[&Ledger<'_>],
    damage: &mut Damage,
) -> Result<Vec<Evidence>> {
    let quoted: BTreeSet<EventKey> = cards.values().flat_map(|card| &card.evidence).map(|one| one.id.into()).collect();
    let mut incidents = Vec::new();
    for ledger in ledgers {
        let mut entries = ledger.entries::<Incident>()?;
        entries.retain(|entry| entry.key().is_none_or(|key| quoted.contains(&key)));
        incidents.extend(ledger.read(&entries, damage).into_iter().map(Evidence::Incident));
    }
    Ok(incidents)
}

/// The evidence that would be unknown without the local ledger.
pub(super) fn private(
    evidence: &BTreeMap<EvidenceId, Evidence>,
    shared: &Ledger<'_>,
    local: &Ledger<'_>,
) -> Result<BTreeSet<EvidenceId>> {
    let keys = |ledger: &Ledger<'_>| -> Result<BTreeSet<EventKey>> {
        Ok([ledger.keys::<Incident>()?, ledger.keys::<Correction>()?, ledger.keys::<Written>()?]
            .into_iter()
            .flatten()
            .collect())
    };
    let local = keys(local)?;
    if local.is_empty() {
        return Ok(BTreeSet::new());
    }
    let shared = keys(shared)?;
    let is_private = |one: &&Evidence| {
        let written = one.correction().and_then(|edit| edit.agent.commit).map(Written::key_of);
        let keys = || written.into_iter().chain([one.id().into()]);
        keys().any(|key| local.contains(&key)) && !keys().any(|key| shared.contains(&key))
    };
    Ok(evidence.values().filter(is_private).map(Evidence::id).collect())
}

/// Records what a scan adds to a ledger, and returns the new records.
pub fn record(repo: &Repo, book: Book, found: &[Found], matched: &Matched) -> Result<Vec<Record>> {
    let compose = |ledger: &Ledger<'_>| {
        let known = cards(&[ledger], &mut Damage::new())?;
        let is_news = |card: &Card| {
            known.get(&card.id).is_none_or(|known| known.clone().merged(card.clone()).occurrences > known.occurrences)
        };
        let mut records = Record::each(&matched.commits)?;
        for Found { card, incidents, .. } in found.iter().filter(|one| is_news(&one.card)) {
            records.push(Record::new(card)?);
            records.extend(Record::each(incidents)?);
        }
        for captured in &matched.captured {
            records.extend(intake::records(captured)?);
        }
        Ok(records)
    };
    Ledger::append(repo, book, "Scan", compose)
}

impl Board {
    /// How many recorded failures fall within a time: of one card, or of all. Users' corrections are no failures.
    pub fn failures_between(&self, card: Option<FindingId>, time: impl RangeBounds<Timestamp>) -> usize {
        let is_wanted =
            |one: &&Card| card.map_or(!matches!(one.failure, Failure::UserCorrection { .. }), |id| id == one.id);
        self.cards.values().filter(is_wanted).flat_map(|card| &card.seen).filter(|one| time.contains(&one.at)).count()
    }
}
