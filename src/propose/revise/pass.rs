//! One pass over the findings. It tries each strategy in turn (mechanical, model, reviser) on every finding that is
//! left, and keeps only the drafts that pass. The log calls a strategy a rung.

use std::rc::Rc;

use anyhow::Result;

use super::failure::AttemptFailure;
use super::guard::{Guard, still_parses};
use super::job::RepairJob;
use super::mechanical::{self, RepairDraft};
use super::site::RepairSite;
use super::strategies::{ReviserTask, ask_model, ask_reviser};
use super::verify::{FindingsAt, Verifier};
use super::{commit, diff};
use crate::domain::{Finding, RevisionId, Text};
use crate::ledger::revision::{Attempt, AttemptOutcome, RepairStrategy};
use crate::ledger::{Ledger, LedgerScope, Record};
use crate::model::{Driver, Model, Usage};
use crate::propose::ProposalStep;

pub const NO_MECHANICAL_FIX: &str = "it has no mechanical fix; set improve.model or improve.reviser";
const MAX_ATTEMPTS: usize = 2;

pub struct RepairPass<'a> {
    pub id: RevisionId,
    pub verifier: &'a Verifier<'a>,
    pub model: Option<Model<'a>>,
    pub reviser: Option<Driver>,
    /// How many more times the model or the reviser may be run.
    pub calls_left: usize,
    /// The findings after the last accepted repair. A failed attempt never changes them, so nothing is ever reverted.
    pub current: Rc<FindingsAt>,
    pub steps: Vec<ProposalStep>,
    pub log: Vec<Attempt>,
    /// How many entries of the log are already in the ledger.
    pub recorded: usize,
    pub announce: &'a dyn Fn(&Finding, RepairStrategy),
}

/// A draft that is yet to be checked, or the reason why there is none, with its entry for the log.
struct PendingAttempt {
    draft: Result<RepairDraft, AttemptFailure>,
    is_known_fix: bool,
    log: Attempt,
}

impl RepairPass<'_> {
    pub fn run(&mut self, jobs: &[RepairJob]) -> Result<()> {
        let mut left: Vec<&RepairJob> = jobs.iter().collect();
        let mut rungs = vec![RepairStrategy::Mechanical];
        if self.model.is_some() {
            rungs.push(RepairStrategy::Model);
        }
        if self.reviser.is_some() {
            rungs.push(RepairStrategy::Reviser);
        }
        for rung in rungs {
            for job in std::mem::take(&mut left) {
                let mut is_settled = self.try_strategy(job, rung);
                // The reviser gets a second attempt, in which it is told why the first failed.
                if rung == RepairStrategy::Reviser && !is_settled {
                    is_settled = self.try_strategy(job, rung);
                }
                if !is_settled {
                    left.push(job);
                }
                // What was paid for is on record even if the run is killed.
                if rung != RepairStrategy::Mechanical {
                    self.record()?;
                }
            }
        }
        for job in left {
            let reason = match self.attempts(job).last() {
                Some(last) if self.attempts(job).len() >= MAX_ATTEMPTS => {
                    format!("two attempts failed; the last: {}", last.reason)
                }
                _ if self.calls_left == 0 => "the calls of one run are used up (improve.maxCalls)".into(),
                Some(last) => format!("{}; for another attempt, set improve.reviser", last.reason),
                None => NO_MECHANICAL_FIX.into(),
            };
            self.conclude(self.entry(job, None), AttemptOutcome::Escalated, reason);
        }
        self.record()
    }

    fn attempts(&self, job: &RepairJob) -> Vec<&Attempt> {
        self.log.iter().filter(|attempt| attempt.finding == job.finding.id).collect()
    }

    /// Tries one strategy on a finding. Returns whether it is settled: repaired, or beyond any strategy.
    fn try_strategy(&mut self, job: &RepairJob, rung: RepairStrategy) -> bool {
        let before = Rc::clone(&self.current);
        let site = match job.locate(self.verifier.repo, &before) {
            Ok(site) => site,
            Err(AttemptFailure { outcome, reason }) => {
                self.conclude(self.entry(job, None), outcome, reason);
                return true;
            }
        };
        let mut candidates = self.candidates(job, &site, rung);
        let size = |draft: &RepairDraft| diff::words_changed(site.text.as_str(), &draft.text);
        candidates.sort_by_cached_key(|candidate| candidate.draft.as_ref().map_or(0, size));
        let mut is_repaired = false;
        for PendingAttempt { draft, is_known_fix, mut log } in candidates {
            log.diff = draft.as_ref().map(|draft| diff::unified(site.text.as_str(), &draft.text)).unwrap_or_default();
            let result = match draft {
                Ok(_) if is_repaired => {
                    Err(AttemptFailure::new(AttemptOutcome::Superseded, "a smaller repair passed".into()))
                }
                Ok(draft) => self.try_draft(job, &site, draft, is_known_fix, &mut log),
                Err(failure) => Err(failure),
            };
            match result {
                Ok(()) => {
                    is_repaired = true;
                    let summary = log.reason.clone();
                    self.conclude(log, AttemptOutcome::Accepted, summary);
                }
                Err(failure) => self.conclude(log, failure.outcome, failure.reason),
            }
        }
        is_repaired
    }

    /// A known fix is made at once. A deletion waits for the first rewrite, if one can be had, so that the smaller wins.
    fn candidates(&mut self, job: &RepairJob, site: &RepairSite<'_>, rung: RepairStrategy) -> Vec<PendingAttempt> {
        let used = self.attempts(job).len();
        let mechanical = |draft, is_known_fix| PendingAttempt {
            draft: Ok(draft),
            is_known_fix,
            log: self.entry(job, Some(RepairStrategy::Mechanical)),
        };
        let deletion = if used == 0 { mechanical::delete(site) } else { None };
        if rung == RepairStrategy::Mechanical {
            if let Some(fix) = mechanical::fix(site, &job.finding, self.current.findings()) {
                return vec![mechanical(fix, true)];
            }
            let can_rewrite = self.model.is_some() || self.reviser.is_some();
            return deletion.into_iter().filter(|_| !can_rewrite).map(|draft| mechanical(draft, false)).collect();
        }
        if used >= MAX_ATTEMPTS {
            return Vec::new();
        }
        let mut candidates: Vec<PendingAttempt> = deletion.into_iter().map(|draft| mechanical(draft, false)).collect();
        let Some(calls_left) = self.calls_left.checked_sub(1) else { return candidates };
        self.calls_left = calls_left;
        (self.announce)(&job.finding, rung);
        let mut log = self.entry(job, Some(rung));
        let draft = match (rung, &mut self.model, &self.reviser) {
            (RepairStrategy::Model, Some(model), _) => ask_model(model, site, &mut log),
            (_, _, Some(driver)) => {
                let task = ReviserTask {
                    site,
                    listed: &job.finding,
                    earlier: &self.attempts(job),
                    base: self.current.commit.id,
                };
                ask_reviser(self.verifier, driver, &task, &mut log)
            }
            _ => return candidates,
        };
        candidates.push(PendingAttempt { draft, is_known_fix: false, log });
        candidates
    }

    fn try_draft(
        &mut self,
        job: &RepairJob,
        site: &RepairSite<'_>,
        draft: RepairDraft,
        is_known_fix: bool,
        log: &mut Attempt,
    ) -> Result<(), AttemptFailure> {
        if draft.text == site.text.as_str() {
            return Err(AttemptFailure::new(AttemptOutcome::Unchanged, "it changed nothing".into()));
        }
        let unsaveable =
            || AttemptFailure::new(AttemptOutcome::Refused, format!("the result cannot be saved as {} is", site.path));
        let content = site.encode(&draft.text).ok_or_else(unsaveable)?;
        let new = Text::decode(content.clone()).map_err(|_| unsaveable())?;
        let guard =
            Guard { repo: self.verifier.repo, tree: self.current.commit.tree, rules: self.verifier.rules, site };
        guard.admits(&new, is_known_fix).map_err(|reason| AttemptFailure::new(AttemptOutcome::Refused, reason))?;
        if !still_parses(site, &new) {
            return Err(AttemptFailure::new(AttemptOutcome::Rejected, format!("{} no longer parses", site.path)));
        }
        let ids = [&[site.finding.id], &job.absorbed[..]].concat();
        self.current = self.verifier.verify(&self.current, (site.path, &content), &ids, &mut log.commands)?.into();
        log.reason = draft.summary;
        self.steps.push(commit::step(&job.finding, site.path, content, log));
        Ok(())
    }

    fn entry(&self, job: &RepairJob, rung: Option<RepairStrategy>) -> Attempt {
        Attempt {
            revision: self.id,
            sequence: 0,
            finding: job.finding.id,
            class: job.finding.class,
            title: job.finding.title.clone(),
            path: job.finding.path.clone(),
            rung,
            outcome: AttemptOutcome::Escalated,
            reason: String::new(),
            commands: Vec::new(),
            cost: Usage::default(),
            diff: String::new(),
        }
    }

    fn conclude(&mut self, entry: Attempt, outcome: AttemptOutcome, reason: String) {
        log::debug!("{:.6}: {outcome}: {reason}", entry.finding);
        self.log.push(Attempt { sequence: self.log.len() + 1, outcome, reason, ..entry });
    }

    /// Appends the new entries of the log to the ledger.
    fn record(&mut self) -> Result<()> {
        let new = &self.log[self.recorded..];
        self.recorded = self.log.len();
        if new.is_empty() {
            return Ok(());
        }
        Ledger::append(self.verifier.repo, LedgerScope::Shared, &format!("Revise {}", self.id), |_| Record::each(new))
            .map(drop)
    }
}
