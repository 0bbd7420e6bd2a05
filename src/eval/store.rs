//! All known cases: merged into the repository, recorded in the ledger, or waiting in the evidence.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::case::{Case, CaseStatus};
use super::result::EvalRun;
use crate::agenda::FindingStore;
use crate::domain::{CaseId, EditType, EventKey, Oid, Refusal, Timestamp, Verdict, by_prefix};
use crate::git::Repo;
use crate::ledger::{Damage, Event, Ledger, LedgerScope, Record};

pub const CASES_FOLDER: &str = ".improve/cases";

pub fn case_path(id: CaseId) -> String {
    format!("{CASES_FOLDER}/{id}.json")
}

/// A person's decision to accept or reject a case. The one with the highest sequence number holds.
#[derive(Serialize, Deserialize)]
struct CaseRuling {
    case: CaseId,
    sequence: u64,
    status: CaseStatus,
    author: String,
    at: Timestamp,
}

impl Event for CaseRuling {
    const TYPE: &'static str = "ruling";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.case.into()
    }
}

pub struct Cases {
    pub all: BTreeMap<CaseId, Case>,
    /// Case files and records that could not be read.
    pub damage: Damage,
    /// The cases that come from transcripts, and so stay in this clone.
    private: BTreeSet<CaseId>,
}

impl Cases {
    /// Reads the cases in both ledgers and those that are tracked in `tree`, and applies people's rulings to them.
    pub fn load(repo: &Repo, tree: Oid) -> Result<Self> {
        let shared = Ledger::open(repo, LedgerScope::Shared)?;
        let local = shared.local()?;
        let mut cases = Self { all: BTreeMap::new(), damage: Damage::new(), private: BTreeSet::new() };
        for case in shared.all::<Case>(&mut cases.damage)? {
            cases.all.insert(case.id, Case { status: CaseStatus::Candidate, ..case });
        }
        let mut private: Vec<Case> = local.all(&mut cases.damage)?;
        private.retain(|case| !cases.all.contains_key(&case.id));
        for case in private {
            cases.private.insert(case.id);
            cases.all.insert(case.id, Case { status: CaseStatus::Candidate, ..case });
        }
        cases.read_tracked(repo, tree)?;

        let mut rulings: Vec<CaseRuling> = shared.all(&mut cases.damage)?;
        rulings.extend(local.all(&mut cases.damage)?);
        rulings.sort_by_key(|ruling| (ruling.sequence, ruling.at, ruling.status));
        for ruling in rulings {
            if let Some(case) = cases.all.get_mut(&ruling.case) {
                case.status = ruling.status;
            }
        }
        cases.supersede();
        Ok(cases)
    }

    fn read_tracked(&mut self, repo: &Repo, tree: Oid) -> Result<()> {
        let Some(folder) = repo.folder(tree, CASES_FOLDER)? else { return Ok(()) };
        for file in repo.files(folder)?.iter().filter(|file| file.path.ends_with(".json")) {
            let text = repo.text(file.blob).map_err(|why| why.to_string());
            match text.and_then(|text| serde_json::from_str::<Case>(text.as_str()).map_err(|error| error.to_string())) {
                Ok(mut case) => {
                    // Merging a case accepts it, unless its file says otherwise.
                    if case.status == CaseStatus::Candidate {
                        case.status = CaseStatus::Accepted;
                    }
                    self.all.insert(case.id, case);
                }
                Err(error) => self.damage.push(format!("{CASES_FOLDER}/{}: {error}", file.path)),
            }
        }
        Ok(())
    }

    /// Adds a candidate for every removal of slop, whether or not it is recorded.
    pub fn add_slop(&mut self, repo: &Repo, store: &FindingStore) {
        for edit in store.corrections() {
            if edit.verdict == Verdict::Correction && edit.edit_type == EditType::SlopRemoval {
                self.add(Case::from_correction(repo, edit, None), store.scope_for(&[edit.id]));
            }
        }
        self.supersede();
    }

    /// Adds a case, unless there is one with its id.
    pub(super) fn add(&mut self, case: Case, scope: LedgerScope) {
        if let Entry::Vacant(place) = self.all.entry(case.id) {
            if scope == LedgerScope::Local {
                self.private.insert(case.id);
            }
            place.insert(case);
        }
    }

    /// The cases that the team has, without those that stay in this clone.
    pub(super) fn shared(&self) -> impl Iterator<Item = &Case> {
        self.all.values().filter(|case| !self.private.contains(&case.id))
    }

    /// Returns the ledger in which a case is recorded, with its rulings and results.
    fn scope(&self, case: CaseId) -> LedgerScope {
        if self.private.contains(&case) { LedgerScope::Local } else { LedgerScope::Shared }
    }

    /// Supersedes each candidate for whose failure another case is accepted. One source may report several failures, so
    /// the bad output must match too.
    fn supersede(&mut self) {
        let failure = |case: &Case| (case.source.clone(), case.bad_output.clone());
        let accepted: BTreeSet<_> =
            self.all.values().filter(|case| case.status == CaseStatus::Accepted).map(failure).collect();
        for case in self.all.values_mut() {
            if case.status == CaseStatus::Candidate && accepted.contains(&failure(case)) {
                case.status = CaseStatus::Superseded;
            }
        }
    }

    pub fn find(&self, prefix: &str) -> Result<&Case> {
        let unknown =
            || Refusal::new(format!("no case has the id {prefix:?}"), "list them with: git improve eval list");
        Ok(by_prefix(prefix, self.all.values(), |case| case.id.to_string())?.ok_or_else(unknown)?)
    }

    pub fn record(&self, repo: &Repo, cases: &[Case]) -> Result<()> {
        for scope in [LedgerScope::Shared, LedgerScope::Local] {
            Ledger::append(repo, scope, "Generate cases", |_| {
                Record::each(cases.iter().filter(|case| self.scope(case.id) == scope))
            })?;
        }
        Ok(())
    }

    pub fn record_run(&self, repo: &Repo, run: &EvalRun) -> Result<()> {
        for scope in [LedgerScope::Shared, LedgerScope::Local] {
            let results: Vec<_> =
                run.results.iter().filter(|result| self.scope(result.case) == scope).cloned().collect();
            let run = (!results.is_empty()).then_some(EvalRun { results, ..*run });
            Ledger::append(repo, scope, "Run cases", |_| Record::each(&run))?;
        }
        Ok(())
    }

    /// Records a person's decision on a case, and the case with it.
    pub fn record_ruling(&self, repo: &Repo, case: &Case, status: CaseStatus) -> Result<()> {
        Ledger::append(repo, self.scope(case.id), &format!("Case {} {status}", case.id), |ledger| {
            // A ruling that cannot be read was reported by `load`. It has no effect, so this one need not outrank it.
            let earlier: Vec<CaseRuling> = ledger.about(case.id.into(), &mut Damage::new())?;
            let sequence = earlier.iter().map(|ruling| ruling.sequence).max().unwrap_or(0).saturating_add(1);
            Ok(vec![
                Record::new(case)?,
                Record::new(&CaseRuling { case: case.id, sequence, status, author: repo.user_name(), at: repo.now() })?,
            ])
        })?;
        Ok(())
    }
}
