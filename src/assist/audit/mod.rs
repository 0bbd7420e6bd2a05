//! `rules audit`: which of the sentences in the instruction files do agents follow?
//!
//! A model only drafts checks and says whether their hits are true. Every verdict is counted from history, by the same
//! code that gives a rule its state. The questions depend only on the repository and on earlier replies, so a run is
//! resumed by running it again.

mod candidate;
mod confirm;
mod draft;
mod drafted_check;
mod known;
mod questions;
mod reply;
mod result;
mod statements;
mod steps;

use std::collections::BTreeSet;

use anyhow::Result;

use self::candidate::{Candidate, SAMPLE};
use self::confirm::Confirmer;
use self::draft::{Draft, Drafter};
pub use self::result::{Audit, AuditVerdict, AuditedStatement};
use self::statements::DatedStatement;
use self::steps::RulesToStage;
use super::session::{Interruption, ModelSession};
use crate::domain::Timestamp;
use crate::git::{Commit, FileEntry, Repo};
use crate::instructions::agent::Agent;
use crate::model::{Rejection, Request, Usage};
use crate::propose::{ProposalStep, Proposer};
use crate::rules::outcome::survey::{DatedCheck, Survey, Surveyor};
use crate::rules::{Checker, List};

pub struct Auditor<'a> {
    proposer: &'a Proposer<'a>,
    repo: &'a Repo,
    head: &'a Commit,
    surveyor: Surveyor<'a>,
    at_head: Vec<FileEntry>,
    /// Changes that were begun before this time are not counted, however old a statement is.
    earliest: Timestamp,
    statements: Vec<DatedStatement>,
    /// What is known so far of each statement.
    results: Vec<AuditedStatement>,
    gaps: Vec<String>,
}

impl<'a> Auditor<'a> {
    /// Reads and dates the statements of the files, or with none, of all instruction files.
    pub fn new(proposer: &'a Proposer<'a>, head: &'a Commit, files: &[String], earliest: Timestamp) -> Result<Self> {
        let repo = proposer.backtester.repo;
        let surveyor = Surveyor::new(repo, proposer.backtester.history);
        let mut gaps = Vec::new();
        let statements = statements::read(repo, head, files, &mut gaps)?;
        let agents = surveyor.recent_agents();
        let results = statements.iter().map(|statement| unjudged(statement, &agents)).collect();
        let at_head = repo.files(head.tree)?;
        Ok(Self { proposer, repo, head, surveyor, at_head, earliest, statements, results, gaps })
    }

    /// Judges the statements that have a rule or match a finding.
    pub fn run_without_model(mut self) -> Result<Audit> {
        self.judge_by_rules()?;
        let checks_of_findings = known::checks_of_findings(self.proposer);
        let mut matched = Vec::new();
        for index in self.without_a_check() {
            if let Some((finding, checker)) = known::matching_finding(&checks_of_findings, &self.statements[index]) {
                self.results[index].finding = Some(finding);
                matched.push((index, checker));
            }
        }
        let surveys = self.survey(&matched);
        for ((index, checker), survey) in matched.into_iter().zip(surveys) {
            self.judge_by_trusted_check(index, &checker, survey)?;
        }
        Ok(self.finish(None, Vec::new()))
    }

    /// The requests that a run with a model starts with. The later ones depend on the replies to these.
    pub fn first_requests(&self, packet_bytes: usize) -> Result<Vec<Request>> {
        Ok(self.drafter(packet_bytes)?.requests())
    }

    /// Returns the audit, and a commit for each check that was confirmed.
    pub fn run(
        mut self,
        session: &mut ModelSession<'_>,
        packet_bytes: usize,
    ) -> Result<(Audit, Vec<ProposalStep>), Interruption> {
        let drafts = self.drafter(packet_bytes)?.ask(session)?;
        let answered = BTreeSet::from_iter(drafts.answered);
        for index in self.without_a_check().into_iter().filter(|index| !answered.contains(index)) {
            self.results[index].reason = Some("it was not sent, or the model gave no usable reply".into());
        }
        let mut checks: Vec<(usize, Checker)> = Vec::new();
        let mut enforced = Vec::new();
        for (index, draft) in drafts.answers {
            match draft {
                Draft::Check(_) if checks.iter().any(|&(other, _)| other == index) => {}
                Draft::Check(checker) => checks.push((index, *checker)),
                Draft::TurnedDown(why) => self.results[index].reason = Some(format!("its check cannot be used: {why}")),
                Draft::Enforced(setting) => enforced.push((index, setting)),
            }
        }
        let mut candidates = Vec::new();
        let surveys = self.survey(&checks);
        for ((index, checker), survey) in checks.into_iter().zip(surveys) {
            candidates.push(Candidate::new(index, checker, survey));
        }
        let confirmer = Confirmer {
            repo: self.repo,
            history: self.proposer.backtester.history,
            surveyor: &self.surveyor,
            statements: &self.statements,
            at_head: &self.at_head,
            packet_bytes,
        };
        let mut rejected = Vec::new();
        for failure in drafts.failures.into_iter().chain(confirmer.run(session, &mut candidates)?) {
            // The next run would otherwise find the same unusable replies, and not ask again.
            session.forget_replies(&failure.step)?;
            rejected.push(failure.rejection);
        }

        self.judge_by_rules()?;
        let steps = self.judge_by_candidates(candidates, enforced)?;
        Ok((self.finish(Some(session.usage), rejected), steps))
    }

    /// The indices of the statements that have a date, and no rule with a check.
    fn without_a_check(&self) -> Vec<usize> {
        let mut indices = Vec::new();
        for (index, statement) in self.statements.iter().enumerate() {
            let has_check = known::linked_rule(&self.proposer.rules, statement).is_some_and(Checker::is_checked);
            if statement.since.is_some() && !has_check {
                indices.push(index);
            }
        }
        indices
    }

    fn drafter(&self, packet_bytes: usize) -> Result<Drafter<'_>> {
        Drafter::new(self.repo, self.head, &self.statements, &self.without_a_check(), &self.at_head, packet_bytes)
    }

    /// Runs each check on the changes since its statement was written.
    fn survey(&self, checks: &[(usize, Checker)]) -> Vec<Survey> {
        let mut dated: Vec<DatedCheck<'_>> = Vec::new();
        for (index, checker) in checks {
            dated.push((checker, self.results[*index].written_at.unwrap_or_default().max(self.earliest)));
        }
        self.surveyor.run_each(&dated)
    }

    /// A rule counts from its own start, so that its figures are those of `rules list`.
    fn judge_by_rules(&mut self) -> Result<()> {
        let proposer = self.proposer;
        let mut indices = Vec::new();
        let mut dated: Vec<DatedCheck<'_>> = Vec::new();
        for (index, statement) in self.statements.iter().enumerate() {
            let Some(checker) = known::linked_rule(&proposer.rules, statement) else { continue };
            self.results[index].rule = Some(checker.rule.id.clone());
            if let Some(standing) = proposer.store.standing(&checker.rule.id).filter(|_| checker.is_checked()) {
                indices.push(index);
                dated.push((checker, standing.start.at.max(self.earliest)));
            }
        }
        let surveys = self.surveyor.run_each(&dated);
        for ((index, (checker, _)), survey) in indices.into_iter().zip(dated).zip(surveys) {
            self.judge_by_trusted_check(index, checker, survey)?;
        }
        Ok(())
    }

    /// For a check that a person merged or a detector derived, whose hits no model has to confirm.
    fn judge_by_trusted_check(&mut self, index: usize, checker: &Checker, survey: Survey) -> Result<()> {
        for hit in survey.sample().into_iter().take(SAMPLE) {
            self.results[index].hits.push(hit.in_context(self.repo)?);
        }
        self.judge(index, checker, survey)
    }

    fn judge(&mut self, index: usize, checker: &Checker, survey: Survey) -> Result<()> {
        let result = &mut self.results[index];
        result.verdict = AuditVerdict::of_survey(&survey);
        result.reason = None;
        result.check.clone_from(&checker.rule.check);
        result.paths.clone_from(&checker.rule.paths);
        result.when.clone_from(&checker.rule.when);
        result.history = Some(survey);
        if let Some(settings) = known::enforcing_settings(self.repo, self.head.tree, &self.at_head, checker)? {
            result.mark_enforced(settings);
        }
        Ok(())
    }

    /// `enforced` has the statements that the model found a setting for. Returns the commits to stage.
    fn judge_by_candidates(
        &mut self,
        candidates: Vec<Candidate>,
        enforced: Vec<(usize, String)>,
    ) -> Result<Vec<ProposalStep>> {
        let mut confirmed = Vec::new();
        for candidate in candidates {
            let index = candidate.statement;
            match candidate.confirmation() {
                Ok(confirmation) => {
                    self.results[index].confirmation = confirmation;
                    self.results[index].hits = candidate.confirmed_hits();
                    self.judge(index, &candidate.checker, candidate.survey)?;
                    confirmed.extend(confirmation.map(|_| (index, candidate.checker.rule)));
                }
                Err(why) => self.results[index].reason = Some(format!("its check is withheld, as {why}")),
            }
        }
        for (index, setting) in enforced {
            self.results[index].mark_enforced(setting);
        }
        confirmed.sort_by_key(|&(index, _)| (self.results[index].verdict, index));
        let mut to_stage = RulesToStage::new(&self.proposer.rules);
        for (index, rule) in confirmed {
            let result = &mut self.results[index];
            // A rule without a check is a file that a person wrote, and is theirs to add the check to.
            if result.verdict != AuditVerdict::Enforced && result.rule.is_none() {
                result.rule = Some(to_stage.add(&rule, result)?);
            }
        }
        Ok(to_stage.steps)
    }

    fn finish(mut self, usage: Option<Usage>, rejected: Vec<Rejection>) -> Audit {
        for result in &mut self.results {
            result.next = result.next_step();
        }
        let judged = self.results.iter().filter(|result| result.verdict < AuditVerdict::TooEarly).count();
        Audit { statements: self.results, judged, usage, rejected, gaps: self.gaps }
    }
}

/// The result for a statement before any check has run. `agents` are the names of those that work here.
fn unjudged(statement: &DatedStatement, agents: &BTreeSet<&str>) -> AuditedStatement {
    let mut not_loaded_by = Vec::new();
    for &name in agents {
        // Nothing is known of what an agent loads, unless it is one of those that are listed.
        let agent = Agent::named(name);
        if agent != Agent::Other && !statement.loaded_by.contains(&agent) {
            not_loaded_by.push(name.to_owned());
        }
    }
    AuditedStatement {
        path: statement.path.clone(),
        line: statement.line,
        text: statement.text.clone(),
        also_in: statement.also_in.clone(),
        since: statement.since.map(|since| since.commit),
        written_at: statement.since.map(|since| since.at),
        verdict: AuditVerdict::Unchecked,
        reason: None,
        next: None,
        not_loaded_by,
        rule: None,
        finding: None,
        check: None,
        paths: List::default(),
        when: None,
        confirmation: None,
        history: None,
        hits: Vec::new(),
    }
}
