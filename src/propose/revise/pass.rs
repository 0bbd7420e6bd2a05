//! The loop: each rung in turn over every item that is left, keeping only what passes.

use std::rc::Rc;

use anyhow::Result;

use super::bench::{Bench, Setback, Survey};
use super::guard::{Guard, still_parses};
use super::mechanical::{self, Draft};
use super::rungs::{Errand, ask_model, ask_reviser};
use super::site::Site;
use super::{Job, commit, diff};
use crate::domain::RevisionId;
use crate::domain::{Finding, Text};
use crate::ledger::revision::{Attempt, Outcome, Rung};
use crate::ledger::{Book, Ledger, Record};
use crate::model::{Driver, Model, Usage};
use crate::propose::Step;

const MAX_ATTEMPTS: usize = 2;

pub struct Pass<'a> {
    pub id: RevisionId,
    pub bench: &'a Bench<'a>,
    pub model: Option<Model<'a>>,
    pub reviser: Option<Driver>,
    /// How many more times the model or the reviser may be run.
    pub calls_left: usize,
    /// Of the last accepted repair. An attempt that fails never becomes part of it, so there is nothing to revert.
    pub survey: Rc<Survey>,
    pub steps: Vec<Step>,
    pub log: Vec<Attempt>,
    /// How much of the log is in the ledger.
    pub recorded: usize,
    pub announce: &'a dyn Fn(&Finding, Rung),
}

/// A draft on its way to a verdict.
struct Candidate {
    draft: Result<Draft, Setback>,
    is_known_fix: bool,
    log: Attempt,
}

impl Pass<'_> {
    pub fn run(&mut self, jobs: &[Job]) -> Result<()> {
        let mut left: Vec<&Job> = jobs.iter().collect();
        let mut rungs = vec![Rung::Mechanical];
        rungs.extend(self.model.is_some().then_some(Rung::Model));
        rungs.extend(self.reviser.iter().map(|_| Rung::Reviser));
        for rung in rungs {
            for job in std::mem::take(&mut left) {
                let mut is_settled = self.take_on(job, rung);
                // The reviser is told why its first attempt failed.
                if rung == Rung::Reviser && !is_settled {
                    is_settled = self.take_on(job, rung);
                }
                left.extend((!is_settled).then_some(job));
                // What was paid for is on record even if the run is killed.
                if rung != Rung::Mechanical {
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
                None => "it has no mechanical fix; set improve.model or improve.reviser".into(),
            };
            self.conclude(self.entry(job, None), Outcome::Escalated, reason);
        }
        self.record()
    }

    fn attempts(&self, job: &Job) -> Vec<&Attempt> {
        self.log.iter().filter(|attempt| attempt.finding == job.item.id).collect()
    }

    /// Returns whether the item has had its last word.
    fn take_on(&mut self, job: &Job, rung: Rung) -> bool {
        let before = Rc::clone(&self.survey);
        let site = match job.locate(self.bench.repo, &before) {
            Ok(site) => site,
            Err(Setback(outcome, reason)) => {
                self.conclude(self.entry(job, None), outcome, reason);
                return true;
            }
        };
        let mut candidates = self.candidates(job, &site, rung);
        let size = |draft: &Draft| diff::words_changed(site.text.as_str(), &draft.text);
        candidates.sort_by_cached_key(|candidate| candidate.draft.as_ref().map_or(0, size));
        let mut is_repaired = false;
        for Candidate { draft, is_known_fix, mut log } in candidates {
            log.diff = draft.as_ref().map(|draft| diff::unified(site.text.as_str(), &draft.text)).unwrap_or_default();
            let result = draft.and_then(|draft| match is_repaired {
                true => Err(Setback(Outcome::Superseded, "a smaller repair passed".into())),
                false => self.try_draft(job, &site, draft, is_known_fix, &mut log),
            });
            is_repaired |= result.is_ok();
            let Setback(outcome, reason) =
                result.map_or_else(|setback| setback, |()| Setback(Outcome::Accepted, log.reason.clone()));
            self.conclude(log, outcome, reason);
        }
        is_repaired
    }

    /// A known fix is made at once. A deletion waits for the first rewrite, if one can be had, so that the smaller wins.
    fn candidates(&mut self, job: &Job, site: &Site<'_>, rung: Rung) -> Vec<Candidate> {
        let used = self.attempts(job).len();
        let mechanical = |draft, is_known_fix| Candidate {
            draft: Ok(draft),
            is_known_fix,
            log: self.entry(job, Some(Rung::Mechanical)),
        };
        let removals = if used == 0 { mechanical::delete(site) } else { None };
        if rung == Rung::Mechanical {
            if let Some(fix) = mechanical::fix(site, &job.item, self.survey.findings()) {
                return vec![mechanical(fix, true)];
            }
            let can_rewrite = self.model.is_some() || self.reviser.is_some();
            return removals.into_iter().filter(|_| !can_rewrite).map(|draft| mechanical(draft, false)).collect();
        }
        if used >= MAX_ATTEMPTS {
            return Vec::new();
        }
        let mut candidates: Vec<Candidate> = removals.into_iter().map(|draft| mechanical(draft, false)).collect();
        let Some(calls_left) = self.calls_left.checked_sub(1) else { return candidates };
        self.calls_left = calls_left;
        (self.announce)(&job.item, rung);
        let mut log = self.entry(job, Some(rung));
        let draft = match (rung, &mut self.model, &self.reviser) {
            (Rung::Model, Some(model), _) => ask_model(model, site, &mut log),
            (_, _, Some(driver)) => {
                let errand =
                    Errand { site, item: &job.item, earlier: &self.attempts(job), base: self.survey.commit.id };
                ask_reviser(self.bench, driver, &errand, &mut log)
            }
            _ => return candidates,
        };
        candidates.push(Candidate { draft, is_known_fix: false, log });
        candidates
    }

    fn try_draft(
        &mut self,
        job: &Job,
        site: &Site<'_>,
        draft: Draft,
        is_known_fix: bool,
        log: &mut Attempt,
    ) -> Result<(), Setback> {
        if draft.text == site.text.as_str() {
            return Err(Setback(Outcome::Unchanged, "it changed nothing".into()));
        }
        let unsaveable = || Setback(Outcome::Refused, format!("the result cannot be saved as {} is", site.path));
        let content = site.encode(&draft.text).ok_or_else(unsaveable)?;
        let new = Text::decode(content.clone()).map_err(|_| unsaveable())?;
        let guard = Guard { repo: self.bench.repo, tree: self.survey.commit.tree, rules: self.bench.rules, site };
        guard.admits(&new, is_known_fix).map_err(|reason| Setback(Outcome::Refused, reason))?;
        if !still_parses(site, &new) {
            return Err(Setback(Outcome::Rejected, format!("{} no longer parses", site.path)));
        }
        let ids = [&[site.finding.id], &job.absorbed[..]].concat();
        self.survey = self.bench.verify(&self.survey, (site.path, &content), &ids, &mut log.commands)?.into();
        log.reason = draft.summary;
        self.steps.push(commit::step(&job.item, site.path, content, log));
        Ok(())
    }

    fn entry(&self, job: &Job, rung: Option<Rung>) -> Attempt {
        Attempt {
            revision: self.id,
            sequence: 0,
            finding: job.item.id,
            class: job.item.class,
            title: job.item.title.clone(),
            path: job.item.path.clone(),
            rung,
            outcome: Outcome::Escalated,
            reason: String::new(),
            commands: Vec::new(),
            cost: Usage::default(),
            diff: String::new(),
        }
    }

    fn conclude(&mut self, entry: Attempt, outcome: Outcome, reason: String) {
        self.log.push(Attempt { sequence: self.log.len() + 1, outcome, reason, ..entry });
    }

    fn record(&mut self) -> Result<()> {
        let new = &self.log[std::mem::replace(&mut self.recorded, self.log.len())..];
        if new.is_empty() {
            return Ok(());
        }
        Ledger::append(self.bench.repo, Book::Shared, &format!("Revise {}", self.id), |_| Record::each(new)).map(drop)
    }
}
