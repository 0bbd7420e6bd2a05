//! The agenda as it is shown: the findings that pass the filters, for the clone's owner or for the team.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use super::filter::Filter;
use super::store::FindingStore;
use super::triaged::TriagedFinding;
use crate::domain::{Correction, EvidenceId, NearMiss, Oid, Source, SourceState, Verdict};
use crate::history::Summary;
use crate::ledger::LedgerScope;

const MAX_DO_NEXT: usize = 5;
const LATEST_CORRECTIONS: usize = 5;
const MOST_CORRECTED_PATHS: usize = 5;

/// The agenda as it is shown. The same inputs give the same value, on any clone.
#[derive(Serialize, JsonSchema)]
pub struct Agenda<'a> {
    pub head: Oid,
    pub objective_count: usize,
    pub summary: &'a Summary,
    pub sources: &'a [Source],
    pub items: Vec<&'a TriagedFinding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<Vec<&'a NearMiss>>,
    /// How many findings the filters and triage hide.
    pub filtered_out: usize,
    pub latest_corrections: Vec<&'a Correction>,
    pub most_corrected: Vec<CorrectedPath<'a>>,
    /// Only the clone's owner is told, since the count of prompts is private.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_by_model: Option<UnreadRequests>,
    /// The corrections that pass the filters, newest first.
    #[serde(skip)]
    pub corrections: Vec<&'a Correction>,
    #[serde(skip)]
    pub private: PrivateCounts,
    /// Whether a fetch ran just before, so that the agenda must not advise one.
    #[serde(skip)]
    pub is_just_fetched: bool,
    #[serde(skip)]
    order: Order,
    /// Whether classes or statuses were asked for by name. The answer is then a list, and no advice.
    #[serde(skip)]
    pub is_a_selection: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    /// By priority. JSON goes by class, then severity, then strength
    #[default]
    Rank,
    /// The most recently seen first
    Recent,
}

/// Who will read an agenda.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recipient {
    Owner,
    /// The team is not shown what comes from this clone's transcripts, or from text that no commit holds.
    Team,
}

/// How much was kept from the team.
pub struct PrivateCounts {
    pub findings: usize,
    pub near_misses: usize,
    pub corrections: usize,
    /// The corrections that were left out because no commit holds their text.
    pub uncommitted: usize,
}

/// How many requests `distill` would send that no model has read.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct UnreadRequests {
    /// Review comments. Each item of a numbered list counts as one.
    pub comments: usize,
    pub notes: usize,
    /// The user's own prompts, which only `distill --transcripts` sends.
    pub prompts: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct CorrectedPath<'a> {
    pub path: &'a str,
    pub changes: usize,
}

impl FindingStore {
    pub fn is_kept_from(&self, recipient: Recipient, evidence: &[EvidenceId]) -> bool {
        recipient == Recipient::Team && self.scope_for(evidence) == LedgerScope::Local
    }

    pub fn agenda(&self, filter: &Filter, with_rejected: bool, recipient: Recipient) -> Agenda<'_> {
        let mut items: Vec<&TriagedFinding> = self.items.iter().collect();
        items.retain(|item| filter.admits_finding(item, &self.evidence(&item.finding.evidence)));
        let mut rejected: Vec<&NearMiss> = self.near_misses.iter().collect();
        rejected.retain(|miss| with_rejected && filter.admits(miss.class, None, &self.evidence(&miss.evidence)));
        let mut corrections: Vec<&Correction> = self.corrections().collect();
        corrections.retain(|edit| edit.verdict == Verdict::Correction && filter.admits_correction(edit));

        let private = PrivateCounts {
            findings: items.extract_if(.., |item| self.is_kept_from(recipient, &item.finding.evidence)).count(),
            near_misses: rejected.extract_if(.., |miss| self.is_kept_from(recipient, &miss.evidence)).count(),
            corrections: corrections.extract_if(.., |edit| self.is_kept_from(recipient, &[edit.id])).count(),
            uncommitted: self.uncommitted_left_out,
        };
        corrections.sort_by(|a, b| a.newest_first(b));
        let by_place = corrections.chunk_by(|a, b| a.place() == b.place());
        Agenda {
            head: self.head,
            objective_count: items.iter().filter(|item| item.finding.class.is_objective()).count(),
            summary: &self.summary,
            sources: &self.sources,
            filtered_out: self.items.len() - items.len() - private.findings,
            items,
            rejected: with_rejected.then_some(rejected),
            latest_corrections: by_place.map(|in_one_place| in_one_place[0]).take(LATEST_CORRECTIONS).collect(),
            most_corrected: most_corrected(&corrections),
            unread_by_model: None,
            corrections,
            private,
            is_just_fetched: false,
            order: Order::Rank,
            is_a_selection: !filter.classes.is_empty() || !filter.statuses.is_empty(),
        }
    }
}

impl<'a> Agenda<'a> {
    pub fn sort(&mut self, order: Order) {
        self.order = order;
        if order == Order::Recent {
            self.items.sort_by_key(|triaged| Reverse(triaged.last_seen));
            self.is_a_selection = true;
        }
    }

    /// The findings in the order in which a person is shown them.
    pub fn in_reading_order(&self) -> Vec<&'a TriagedFinding> {
        let mut findings = self.items.clone();
        if self.order == Order::Rank {
            findings.sort_by_key(|triaged| triaged.priority);
        }
        findings
    }

    /// The few findings that are most worth acting on.
    pub fn do_next(&self) -> Vec<&'a TriagedFinding> {
        let mut findings = self.in_reading_order();
        findings.retain(|triaged| triaged.is_recommended && !self.is_a_selection);
        findings.truncate(MAX_DO_NEXT);
        findings
    }

    /// The sources that are not stale.
    pub fn current_sources(&self) -> Vec<Source> {
        self.sources.iter().filter(|source| source.state != SourceState::Stale).cloned().collect()
    }

    pub fn has_findings(&self) -> bool {
        self.items.len() + self.private.findings > 0
    }
}

/// The paths that were corrected in the most changes.
fn most_corrected<'a>(corrections: &[&'a Correction]) -> Vec<CorrectedPath<'a>> {
    let mut pairs: Vec<_> =
        corrections.iter().map(|correction| (correction.path.as_str(), correction.change)).collect();
    pairs.sort();
    pairs.dedup();
    let mut paths = Vec::new();
    for changes_of_path in pairs.chunk_by(|a, b| a.0 == b.0) {
        paths.push(CorrectedPath { path: changes_of_path[0].0, changes: changes_of_path.len() });
    }
    paths.sort_by_key(|path| Reverse(path.changes));
    paths.truncate(MOST_CORRECTED_PATHS);
    paths
}
