//! Running the detectors, and turning their findings into one ranked list.

mod analysis;
pub mod baseline;
mod board;
mod capture;
mod episodes;
mod filter;
pub mod follow_ups;
pub mod objective;
mod rewritten;
mod said;
pub mod transcripts;
mod triage;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::analysis::Analysis;
pub use self::board::{Board, Named};
pub use self::capture::capture;
pub use self::filter::{Filter, PathFilter};
pub use self::said::Labels;
pub use self::triage::{Decision, Item};
use crate::domain::{Correction, EvidenceId, NearMiss, Oid, Source, Verdict};
use crate::history::Summary;
use crate::ledger::Book;

const LATEST_CORRECTIONS: usize = 5;
const MOST_CORRECTED_PATHS: usize = 5;

/// The agenda as it is shown. The same inputs give the same value, on any clone.
#[derive(Serialize, JsonSchema)]
pub struct Agenda<'a> {
    pub head: Oid,
    pub objective_count: usize,
    pub summary: &'a Summary,
    pub sources: &'a [Source],
    pub items: Vec<&'a Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<Vec<&'a NearMiss>>,
    /// How many findings the filters and triage hide.
    pub filtered_out: usize,
    pub latest_corrections: Vec<&'a Correction>,
    pub most_corrected: Vec<CorrectedPath<'a>>,
    /// Newest first.
    #[serde(skip)]
    pub corrections: Vec<&'a Correction>,
    #[serde(skip)]
    pub private: Private,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    Owner,
    /// They are not shown what was learned from conversations that only this clone has.
    Team,
}

/// How much was kept from the team.
pub struct Private {
    pub findings: usize,
    pub near_misses: usize,
    pub corrections: usize,
    /// The corrections that were left out because no commit holds their text.
    pub uncommitted: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct CorrectedPath<'a> {
    pub path: &'a str,
    pub changes: usize,
}

impl Board {
    pub fn is_kept_from(&self, readers: Readers, evidence: &[EvidenceId]) -> bool {
        readers == Readers::Team && self.book_for(evidence) == Book::Local
    }

    pub fn agenda(&self, filter: &Filter, with_rejected: bool, readers: Readers) -> Agenda<'_> {
        let mut items: Vec<&Item> =
            self.items.iter().filter(|item| filter.admits_item(item, &self.evidence(&item.finding.evidence))).collect();
        let is_wanted =
            |miss: &&NearMiss| with_rejected && filter.admits(miss.class, None, &self.evidence(&miss.evidence));
        let mut rejected: Vec<&NearMiss> = self.near_misses.iter().filter(is_wanted).collect();
        let mut corrections: Vec<&Correction> = self
            .corrections()
            .filter(|one| one.verdict == Verdict::Correction && filter.admits_correction(one))
            .collect();
        let private = Private {
            uncommitted: self.uncommitted_left_out,
            findings: items.extract_if(.., |item| self.is_kept_from(readers, &item.finding.evidence)).count(),
            near_misses: rejected.extract_if(.., |miss| self.is_kept_from(readers, &miss.evidence)).count(),
            corrections: corrections.extract_if(.., |one| self.is_kept_from(readers, &[one.id])).count(),
        };
        corrections.sort_by(|a, b| a.newest_first(b));
        let places = corrections.chunk_by(|a, b| a.place() == b.place());
        Agenda {
            head: self.head,
            objective_count: items.iter().filter(|item| item.finding.class.is_objective()).count(),
            summary: &self.summary,
            sources: &self.sources,
            filtered_out: self.items.len() - items.len() - private.findings,
            items,
            rejected: with_rejected.then_some(rejected),
            latest_corrections: places.map(|same| same[0]).take(LATEST_CORRECTIONS).collect(),
            most_corrected: most_corrected(&corrections),
            corrections,
            private,
        }
    }
}

impl Agenda<'_> {
    pub fn has_findings(&self) -> bool {
        self.items.len() + self.private.findings > 0
    }
}

fn most_corrected<'a>(corrections: &[&'a Correction]) -> Vec<CorrectedPath<'a>> {
    let mut pairs: Vec<_> = corrections.iter().map(|one| (one.path.as_str(), one.change)).collect();
    pairs.sort();
    pairs.dedup();
    let mut paths: Vec<CorrectedPath<'_>> =
        pairs.chunk_by(|a, b| a.0 == b.0).map(|same| CorrectedPath { path: same[0].0, changes: same.len() }).collect();
    paths.sort_by_key(|path| std::cmp::Reverse(path.changes));
    paths.truncate(MOST_CORRECTED_PATHS);
    paths
}
