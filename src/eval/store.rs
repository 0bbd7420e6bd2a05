//! All known cases: merged into the repository, recorded in the ledger, or waiting in the evidence.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::run::Run;
use super::{Case, CaseStatus};
use crate::agenda::FindingStore;
use crate::domain::{CaseId, EditType, EventKey, Oid, Refusal, Timestamp, Verdict, by_prefix};
use crate::git::Repo;
use crate::ledger::{Damage, Event, Ledger, LedgerScope, Record};

const CASES_FOLDER: &str = ".improve/cases";

pub fn case_path(id: CaseId) -> String {
    format!("{CASES_FOLDER}/{id}.json")
}

#[derive(Serialize, Deserialize)]
struct Ruling {
    case: CaseId,
    sequence: u64,
    status: CaseStatus,
    author: String,
    at: Timestamp,
}

impl Event for Ruling {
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
    /// Those that come from transcripts, and stay in this clone.
    private: BTreeSet<CaseId>,
}

impl Cases {
    pub fn load(repo: &Repo, tree: Oid) -> Result<Self> {
        let (ledger, mut damage) = (Ledger::open(repo, LedgerScope::Shared)?, Damage::new());
        let candidate = |case: Case| (case.id, Case { status: CaseStatus::Candidate, ..case });
        let mut all: BTreeMap<CaseId, Case> = ledger.all(&mut damage)?.into_iter().map(candidate).collect();
        let local = ledger.local()?;
        let private: Vec<Case> = local.all(&mut damage)?;
        let private: Vec<Case> = private.into_iter().filter(|case| !all.contains_key(&case.id)).collect();
        all.extend(private.iter().cloned().map(candidate));
        let files = repo.folder(tree, CASES_FOLDER)?.map(|folder| repo.files(folder)).transpose()?.unwrap_or_default();
        for file in files.iter().filter(|file| file.path.ends_with(".json")) {
            let text = repo.text(file.blob).map_err(|why| why.to_string());
            match text.and_then(|text| serde_json::from_str::<Case>(text.as_str()).map_err(|error| error.to_string())) {
                // Merging a case accepts it, unless its file says otherwise.
                Ok(case) if case.status == CaseStatus::Candidate => {
                    drop(all.insert(case.id, Case { status: CaseStatus::Accepted, ..case }))
                }
                Ok(case) => drop(all.insert(case.id, case)),
                Err(error) => damage.push(format!("{CASES_FOLDER}/{}: {error}", file.path)),
            }
        }
        let mut rulings: Vec<Ruling> = ledger.all(&mut damage)?;
        rulings.extend(local.all(&mut damage)?);
        rulings.sort_by_key(|ruling| (ruling.sequence, ruling.at, ruling.status));
        rulings
            .iter()
            .for_each(|ruling| all.get_mut(&ruling.case).into_iter().for_each(|case| case.status = ruling.status));
        let mut cases = Self { all, damage, private: private.iter().map(|case| case.id).collect() };
        cases.supersede();
        Ok(cases)
    }

    /// Every removal of slop is a candidate, recorded or not.
    pub fn add_slop(&mut self, repo: &Repo, store: &FindingStore) {
        for edit in store
            .corrections()
            .filter(|one| one.verdict == Verdict::Correction && one.edit_type == EditType::SlopRemoval)
        {
            let case = Case::from_correction(repo, edit, None);
            self.add(case, store.scope_for(&[edit.id]));
        }
        self.supersede();
    }

    /// Takes in a case, unless it is known.
    pub(super) fn add(&mut self, case: Case, scope: LedgerScope) {
        if let Entry::Vacant(place) = self.all.entry(case.id) {
            self.private.extend((scope == LedgerScope::Local).then_some(case.id));
            place.insert(case);
        }
    }

    /// Where a case is recorded, with its rulings and results.
    fn scope(&self, case: CaseId) -> LedgerScope {
        if self.private.contains(&case) { LedgerScope::Local } else { LedgerScope::Shared }
    }

    /// A candidate has no more to say once a case for the same failure is accepted. One source may report several.
    fn supersede(&mut self) {
        let failure = |case: &Case| (case.source.clone(), case.bad_output.clone());
        let accepted: BTreeSet<_> =
            self.all.values().filter(|case| case.status == CaseStatus::Accepted).map(failure).collect();
        let candidates = self.all.values_mut().filter(|case| case.status == CaseStatus::Candidate);
        candidates
            .filter(|case| accepted.contains(&failure(case)))
            .for_each(|case| case.status = CaseStatus::Superseded);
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

    pub fn record_run(&self, repo: &Repo, run: &Run) -> Result<()> {
        for scope in [LedgerScope::Shared, LedgerScope::Local] {
            let results: Vec<_> =
                run.results.iter().filter(|result| self.scope(result.case) == scope).cloned().collect();
            let run = (!results.is_empty()).then_some(Run { results, ..*run });
            Ledger::append(repo, scope, "Run cases", |_| Record::each(&run))?;
        }
        Ok(())
    }

    /// Records a person's decision on a case, and the case with it.
    pub fn rule(&self, repo: &Repo, case: &Case, status: CaseStatus) -> Result<()> {
        Ledger::append(repo, self.scope(case.id), &format!("Case {} {status}", case.id), |ledger| {
            let earlier: Vec<Ruling> = ledger.about(case.id.into(), &mut Damage::new())?;
            let sequence = earlier.iter().map(|ruling| ruling.sequence).max().unwrap_or(0).saturating_add(1);
            Ok(vec![
                Record::new(case)?,
                Record::new(&Ruling { case: case.id, sequence, status, author: repo.user_name(), at: repo.now() })?,
            ])
        })?;
        Ok(())
    }
}
