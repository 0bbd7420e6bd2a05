//! Repairing the findings that have a yes-or-no check. One pass makes one commit for each verified repair, and logs
//! every attempt.
//!
//! `select` chooses the findings. For each, `pass` gets a draft from `mechanical` or `strategies`. `guard` refuses a
//! draft that does what no repair may, and `verify` runs the detectors and the gate on the rest.

mod commit;
mod deletion;
pub mod diff;
mod event;
mod failure;
mod guard;
mod job;
mod mechanical;
mod pass;
mod permit;
mod select;
mod site;
mod strategies;
mod verify;

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::event::Revision;
use self::job::RepairJob;
use self::pass::RepairPass;
pub use self::permit::Permit;
pub use self::select::{Selection, SelectionFilter, select};
use self::site::RepairSite;
use self::verify::Verifier;
use super::proposals::Proposal;
use super::stage::{ensure_free, stage};
use crate::agenda::FindingStore;
use crate::agenda::baseline::{Comparison, Listed, SavedAgenda};
use crate::domain::{Finding, FindingId, RevisionId};
use crate::git::{Commit, Repo};
use crate::ledger::revision::{Attempt, RepairStrategy, Staged};
use crate::ledger::{Ledger, LedgerScope, Record, notes};
use crate::model::{Driver, Model};
use crate::rules::RuleSet;
use crate::settings::{ModelSettings, Settings};

/// Plans or runs one pass over the selected findings.
pub struct Repairer<'a> {
    pub repo: &'a Repo,
    pub head: &'a Commit,
    pub settings: &'a Settings,
    pub rules: &'a RuleSet,
    pub store: &'a FindingStore,
    pub jobs: &'a [RepairJob],
}

#[derive(Default)]
pub struct Revised {
    pub id: Option<RevisionId>,
    pub proposal: Option<Proposal>,
    pub attempts: Vec<Attempt>,
    /// How the findings on the branch compare with the agenda that was saved at the start.
    pub comparison: Comparison,
}

/// What a pass would do first for a finding.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Plan")]
pub struct RepairPlan {
    pub rung: Option<RepairStrategy>,
    pub reason: String,
    pub diff: String,
}

impl Repairer<'_> {
    /// The same findings always give the same name, so that a second pass replaces the first.
    pub fn default_branch(&self) -> String {
        let ids: BTreeSet<String> = self.jobs.iter().map(|job| job.finding.id.to_string()).collect();
        format!("improve/revise-{:.6}", FindingId::of(&Vec::from_iter(ids.iter().map(String::as_str))))
    }

    fn model(&self) -> ModelSettings {
        let command = self.settings.revise.model.clone().or_else(|| self.settings.model.command.clone());
        ModelSettings { command, ..self.settings.model.clone() }
    }

    /// Runs no model, reviser or gate, and writes nothing.
    pub fn plan(&self, branch: &str) -> Result<Vec<RepairPlan>> {
        ensure_free(self.repo, branch)?;
        let handed_back = |reason| RepairPlan { rung: None, reason, diff: String::new() };
        Ok(self.jobs.iter().map(|job| self.plan_for(job).unwrap_or_else(handed_back)).collect())
    }

    /// What a pass would do first for one finding, whether or not it is among the jobs.
    pub(super) fn plan_alone(&self, finding: &Finding) -> Result<RepairPlan, String> {
        self.plan_for(&RepairJob::new(finding.clone()))
    }

    /// The error says why the finding would be handed back.
    fn plan_for(&self, job: &RepairJob) -> Result<RepairPlan, String> {
        if let Some(reason) = job.finding.defect().and_then(|defect| defect.manual.clone()) {
            return Err(reason);
        }
        let site = RepairSite::of(self.repo, self.head.tree, &job.finding)?;
        let others = self.jobs.iter().map(|other| &other.finding);
        if let Some(draft) = mechanical::fix(&site, &job.finding, others).or_else(|| mechanical::delete(&site)) {
            let diff = diff::unified(site.text.as_str(), &draft.text);
            return Ok(RepairPlan { rung: Some(RepairStrategy::Mechanical), reason: draft.summary, diff });
        }
        let rung = if self.model().command.is_some() {
            RepairStrategy::Model
        } else if self.settings.revise.reviser.is_some() {
            RepairStrategy::Reviser
        } else {
            return Err(pass::NO_MECHANICAL_FIX.into());
        };
        Ok(RepairPlan { rung: Some(rung), reason: "it has no mechanical fix".into(), diff: String::new() })
    }

    pub fn run(&self, _: &Permit, branch: &str, announce: &dyn Fn(&Finding, RepairStrategy)) -> Result<Revised> {
        let Self { repo, head, .. } = *self;
        let settings = &self.settings.revise;
        // A branch that is taken should fail before any model call is paid for.
        ensure_free(repo, branch)?;
        let pending = self.store.items.iter().filter(|item| select::is_pending(item)).map(|item| &item.finding);
        let mut seen = BTreeSet::new();
        let listed = pending.chain(self.jobs.iter().map(|job| &job.finding)).filter(|finding| seen.insert(finding.id));
        let agenda = SavedAgenda::of(head.id, &[], listed);
        if self.jobs.is_empty() {
            return Ok(Revised { comparison: agenda.compare_alike(agenda.items.clone()), ..Revised::default() });
        }
        let at = repo.now();
        let ledger = Ledger::open(repo, LedgerScope::Shared)?.tip;
        let id = RevisionId::of(&[&format!("{} {ledger:?} {at} {branch}", head.id)]);
        let revision = Revision { id, at, author: repo.user_name(), agenda };
        Ledger::append(repo, LedgerScope::Shared, &format!("Start revision {id}"), |_| {
            Ok(vec![Record::new(&revision)?])
        })?;

        let verifier = Verifier::new(repo, head, self.rules, settings)?;
        let model = self.model();
        let files = self.jobs.iter().filter_map(|job| job.finding.path.as_deref()).collect();
        let before = Rc::new(verifier.findings_at(head, &files)?);
        let mut pass = RepairPass {
            id,
            verifier: &verifier,
            model: Model::configured(&model),
            reviser: settings.reviser.as_deref().map(Driver::parse),
            calls_left: model.max_calls,
            current: Rc::clone(&before),
            steps: Vec::new(),
            log: Vec::new(),
            recorded: 0,
            announce,
        };
        pass.run(self.jobs)?;
        let RepairPass { current: after, steps, log: attempts, .. } = pass;
        let proposal = (!steps.is_empty()).then(|| stage(repo, head, branch, steps, false)).transpose()?;
        if let Some(proposal) = &proposal {
            let commits = proposal.items.iter().filter_map(|entry| entry.finding.zip(entry.commit)).collect();
            let staged = Staged { revision: id, proposal: proposal.id, branch: branch.into(), commits };
            Ledger::append(repo, LedgerScope::Shared, &format!("End revision {id}"), |_| {
                Ok(vec![Record::new(&staged)?])
            })?;
            notes::mirror_revision(repo, &staged, &attempts)?;
        }
        // A finding that the detectors did not see at the start either, such as one from a saved report, still stands.
        let persists = |listed: &&Listed| before.find(listed.id).is_none() || after.find(listed.id).is_some();
        let mut now: Vec<Listed> = revision.agenda.items.iter().filter(persists).cloned().collect();
        now.extend(after.new_since(&before).map(Listed::from));
        let comparison = revision.agenda.compare_alike(now);
        Ok(Revised { id: Some(id), proposal, attempts, comparison })
    }
}
