//! Everything that is known: what history shows today, merged with what the ledger remembers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::follow_ups::{FollowUps, Handoff};
use super::said::Said;
use super::triage::{Item, Scanned};
use super::{Analysis, objective, rewritten, transcripts};
use crate::domain::by_prefix;
use crate::domain::incident::Card;
use crate::domain::words::{count, list_some};
use crate::domain::{
    Correction, EventKey, Evidence, EvidenceId, Finding, FindingId, NearMiss, Oid, Refusal, Source, SourceState,
    Status, Subject,
};
use crate::git::Repo;
use crate::history::{AgentChange, Summary};
use crate::ledger::{self, Book, Damage, Entry, Ledger, PullRead, Triage};

pub struct Board {
    pub head: Oid,
    pub summary: Summary,
    pub sources: Vec<Source>,
    pub evidence: BTreeMap<EvidenceId, Evidence>,
    /// In agenda order, whatever their status.
    pub items: Vec<Item>,
    pub near_misses: Vec<NearMiss>,
    /// Every agent change, oldest first.
    pub work: Vec<AgentChange>,
    pub handoffs: Vec<Handoff>,
    /// What scans of transcripts have recorded.
    pub cards: BTreeMap<FindingId, Card>,
    /// The evidence that only this clone's transcripts show.
    private: BTreeSet<EvidenceId>,
    /// The corrections whose text was never committed, or was amended away.
    uncommitted: BTreeSet<EventKey>,
    /// How many such corrections the ledger's view left out.
    pub uncommitted_left_out: usize,
}

/// What an id on the command line names.
pub enum Named<'a> {
    Item(&'a Item),
    NearMiss(&'a NearMiss),
    Evidence(&'a Evidence),
}

impl Board {
    pub fn merge(analysis: Analysis, ledger: &Ledger<'_>) -> Result<Self> {
        let Analysis {
            head,
            mut summary,
            mut sources,
            corrections,
            mut findings,
            near_misses,
            mut damage,
            mut answered,
            mut work,
            ..
        } = analysis;
        let derived: BTreeSet<EventKey> = corrections.iter().map(|one| one.id.into()).collect();
        let local = ledger.local()?;
        let mut entries = [ledger.entries::<Correction>()?, local.entries::<Correction>()?].concat();
        let mut listed = derived.clone();
        entries.retain(|entry| entry.key().is_none_or(|key| listed.insert(key)));
        let uncommitted = ledger.uncommitted_among(&entries)?.into_iter().filter_map(Entry::key).collect();
        let uncommitted_left_out = ledger.hidden_keys::<Correction>()?.difference(&listed).count();
        let mut recorded: Vec<Correction> = ledger.read(&entries, &mut damage);
        rewritten::drop_earlier_versions(&mut recorded, &corrections);
        rewritten::credit(&mut recorded, &mut work, &mut summary);
        let said = Said::read(ledger, summary.pull_requests.total > 0, &mut damage)?;
        let follow_ups = FollowUps::read(ledger, &mut damage)?;
        findings.extend(said.findings.iter().cloned().chain(follow_ups.findings()));
        let cards = transcripts::cards(&[ledger, &local], &mut damage)?;
        transcripts::join(&cards, &mut findings);
        let incidents = transcripts::incidents(&cards, &[ledger, &local], &mut damage)?;
        summary.add_recorded(&recorded, &corrections);
        let read_elsewhere = ledger.keys::<PullRead>()?;
        summary.pending.retain(|&pr| !read_elsewhere.contains(&pr.into()));
        sources.insert(1, summary.pulls_source());
        sources.extend(said.source.clone());
        let corrections =
            recorded.into_iter().chain(corrections).map(|one| Evidence::Correction(Box::new(said.label(one))));
        let evidence: BTreeMap<EvidenceId, Evidence> =
            corrections.chain(said.evidence()).chain(incidents).map(|one| (one.id(), one)).collect();
        let private = transcripts::private(&evidence, ledger, &local)?;

        let mut triages: BTreeMap<FindingId, Vec<Triage>> = BTreeMap::new();
        let mut remembered: BTreeMap<FindingId, Vec<Finding>> = BTreeMap::new();
        for book in [ledger, &local] {
            for triage in book.all::<Triage>(&mut damage)? {
                triages.entry(triage.finding).or_default().push(triage);
            }
            for finding in book.all::<Finding>(&mut damage)? {
                remembered.entry(finding.id).or_default().push(finding);
            }
        }
        let current: BTreeSet<FindingId> = findings.iter().map(|finding| finding.id).collect();
        for versions in remembered.values().filter(|versions| !current.contains(&versions[0].id)) {
            let fullest = versions.iter().max_by_key(|finding| (finding.occasions, finding.evidence.len()));
            // With all its evidence in view and nobody's decision on it, today's detectors have the last word.
            let stands = |finding: &&Finding| {
                (triages.contains_key(&finding.id) && !finding.evidence.is_empty())
                    || finding.evidence.iter().any(|&id| !derived.contains(&id.into()))
            };
            // All the evidence for these is in the ledger, so what was not derived from it no longer holds.
            let is_outlived =
                |finding: &&Finding| matches!(finding.subject, Subject::Candidate(_) | Subject::FollowUp { .. });
            findings.extend(fullest.filter(|finding| stands(finding) && !is_outlived(finding)).cloned());
        }
        findings.sort_by_key(|finding| (finding.class, finding.severity));
        let mut undated = None;
        let item = |finding: Finding| {
            let (triages, remembered) =
                (triages.remove(&finding.id).unwrap_or_default(), remembered.remove(&finding.id).unwrap_or_default());
            let answer = answered.remove(&finding.id);
            let scanned = cards
                .get(&finding.id)
                .map(|card| Scanned { detector: card.failure.detector(), occurrences: card.occurrences });
            let is_untouched = triages.is_empty();
            let arose = if is_untouched { Ok(None) } else { objective::last_arose(ledger.repo(), head, &finding) };
            let arose = arose.unwrap_or_else(|error| {
                undated = Some(objective::undated(&error));
                None
            });
            let item = Item::new(finding, triages, answer, &remembered, &evidence, arose);
            // No capture records a card, so it is new until someone decides on it.
            let new = if scanned.is_some() { is_untouched || item.status == Status::Regressed } else { item.new };
            Item { scanned, new, ..item }
        };
        let mut items: Vec<Item> = findings.into_iter().map(item).collect();
        sources.extend(undated);
        let handoffs = follow_ups.settle(&mut items);
        let near_misses =
            near_misses.into_iter().filter(|miss| items.iter().all(|item| item.finding.id != miss.id)).collect();
        sources.extend(ledger_source(ledger, damage));
        Ok(Self {
            head,
            summary,
            sources,
            evidence,
            items,
            near_misses,
            work,
            handoffs,
            cards,
            private,
            uncommitted,
            uncommitted_left_out,
        })
    }

    /// Whether a piece of evidence must stay out of branches and packets.
    pub fn is_local(&self, evidence: &Evidence) -> bool {
        !self.may_quote(evidence.id())
    }

    /// Whether the text of a piece of evidence may be put in a branch or a packet. It may not if only this clone's
    /// transcripts show it, or if no commit holds it.
    pub fn may_quote(&self, id: EvidenceId) -> bool {
        !self.private.contains(&id) && !self.uncommitted.contains(&id.into())
    }

    /// The commits that a model may quote once it has seen this board's evidence.
    pub fn commits_shown_to_models(&self, repo: &Repo) -> Result<Vec<Oid>> {
        ledger::commits_behind(repo, self.head, self.corrections().filter(|shown| self.may_quote(shown.id)))
    }

    /// Whether a finding rests on such evidence, which its title, detail and example may quote.
    pub fn is_local_item(&self, item: &Item) -> bool {
        !item.finding.evidence.iter().all(|&id| self.may_quote(id))
    }

    /// Where anything that is made from this evidence is recorded.
    pub fn book_for(&self, evidence: &[EvidenceId]) -> Book {
        if evidence.iter().any(|id| self.private.contains(id)) { Book::Local } else { Book::Shared }
    }

    /// The evidence behind ids, in the order given.
    pub fn evidence(&self, ids: &[EvidenceId]) -> Vec<&Evidence> {
        ids.iter().filter_map(|id| self.evidence.get(id)).collect()
    }

    /// The corrections among a finding's evidence, in its order.
    pub fn corrections_of(&self, finding: &Finding) -> Vec<&Correction> {
        self.evidence(&finding.evidence).into_iter().filter_map(Evidence::correction).collect()
    }

    pub fn corrections(&self) -> impl Iterator<Item = &Correction> {
        self.evidence.values().filter_map(Evidence::correction)
    }

    /// The finding with an id, or with a unique prefix of one.
    pub fn item(&self, prefix: &str) -> Result<&Item> {
        match self.resolve(prefix)? {
            Named::Item(item) => Ok(item),
            _ => Err(Refusal::new(
                format!("{prefix} is not a finding on the agenda"),
                "list the findings with: git improve agenda --all",
            )
            .into()),
        }
    }

    /// Findings come before near misses, and those before evidence.
    pub fn resolve(&self, prefix: &str) -> Result<Named<'_>> {
        if let Some(item) = by_prefix(prefix, &self.items, |item| item.finding.id.to_string())? {
            return Ok(Named::Item(item));
        }
        if let Some(miss) = by_prefix(prefix, &self.near_misses, |miss| miss.id.to_string())? {
            return Ok(Named::NearMiss(miss));
        }
        let unknown =
            || Refusal::new(format!("nothing has the id {prefix:?}"), "list the ids with: git improve agenda --all");
        Ok(Named::Evidence(by_prefix(prefix, self.evidence.values(), |one| one.id().to_string())?.ok_or_else(unknown)?))
    }
}

fn ledger_source(ledger: &Ledger<'_>, damage: Damage) -> Option<Source> {
    if !ledger.exists() && damage.is_empty() {
        return None;
    }
    Some(match damage.len() {
        0 => Source::new("ledger", SourceState::Read, format!("the ledger at {}", Book::Shared.reference())),
        damaged => {
            let note = format!(
                "the ledger has {} ({}; run: git improve doctor)",
                count(damaged, "corrupt record"),
                list_some(damage, 2)
            );
            Source::new("ledger", SourceState::Partial, note)
        }
    })
}
