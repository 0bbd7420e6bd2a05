//! Repairing what has a yes-or-no check: one pass, one commit for each repair that is verified, and a log of all.

mod bench;
mod commit;
mod deletion;
pub mod diff;
mod guard;
mod mechanical;
mod pass;
mod rungs;
mod select;
mod site;

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::bench::{Bench, Setback, Survey};
use self::pass::Pass;
pub use self::select::{Selection, Wanted, select};
use self::site::Site;
use super::proposals::Proposal;
use super::stage::{ensure_free, stage};
use crate::agenda::Board;
use crate::agenda::baseline::{Comparison, Listed, Saved};
use crate::agenda::objective::CHECKOUT_VARIABLE;
use crate::domain::{EventKey, Finding, FindingId, Refusal, RevisionId, Timestamp};
use crate::git::checkout::Checkout;
use crate::git::{Commit, Repo};
use crate::ledger::revision::{Attempt, Outcome, Rung, Staged};
use crate::ledger::{Book, Event, Ledger, Record, notes};
use crate::model::{Driver, Model};
use crate::rules::RuleSet;
use crate::settings::{ModelSettings, Settings};

/// Set by this tool's hooks, and by git for the hooks of a commit or a merge.
const HOOK_VARIABLES: [&str; 3] = ["GIT_IMPROVE_HOOK", "GIT_INDEX_FILE", "GIT_REFLOG_ACTION"];

/// The start of a pass, with the objective items as they stood.
#[derive(Serialize, Deserialize)]
pub struct Revision {
    pub id: RevisionId,
    pub at: Timestamp,
    pub author: String,
    pub agenda: Saved,
}

impl Event for Revision {
    const TYPE: &'static str = "revision";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}

/// One item to repair.
pub struct Job {
    pub item: Finding,
    /// What other sources call it. These have to go too.
    absorbed: Vec<FindingId>,
}

impl Job {
    fn new(item: Finding) -> Self {
        Self { item, absorbed: Vec::new() }
    }

    /// By its id alone, which hashes its text: an item is never looked for near where it was.
    fn current<'s>(&self, survey: &'s Survey) -> Option<&'s Finding> {
        survey.find(self.item.id)
    }

    fn locate<'s>(&self, repo: &Repo, survey: &'s Survey) -> Result<Site<'s>, Setback> {
        if let Some(defect) = self.item.defect().filter(|defect| defect.stale || defect.manual.is_some()) {
            return Err(match &defect.manual {
                Some(reason) if !defect.stale => Setback(Outcome::Escalated, reason.clone()),
                _ => Setback(Outcome::Stale, "its report is older than the file".into()),
            });
        }
        if let Some(failure) = survey.failures.first() {
            return Err(Setback(
                Outcome::Unverified,
                format!("no repair could be checked, since a detector failed: {failure}"),
            ));
        }
        let stale = || Setback(Outcome::Stale, "its text has changed since it was listed".into());
        Site::of(repo, survey.commit.tree, self.current(survey).ok_or_else(stale)?)
            .map_err(|why| Setback(Outcome::Escalated, why))
    }
}

/// Held for as long as a pass runs.
pub struct Permit {
    _lock: Option<File>,
}

impl Permit {
    /// Only a person starts a pass: not a hook, and not a command that a pass is running.
    pub fn obtain(repo: &Repo) -> Result<Self> {
        let is_set = |name: &str| std::env::var_os(name).is_some();
        let nested =
            || Refusal::new("revise cannot run inside or beside another revise", "wait for that one to finish");
        ensure!(!is_set(CHECKOUT_VARIABLE), nested());
        if let Some(name) = HOOK_VARIABLES.into_iter().find(|name| is_set(name)) {
            bail!(Refusal::new(
                format!("revise does not run under a hook, and {name} is set"),
                "run it yourself, in a terminal"
            ));
        }
        let folder = repo.common_dir().join("improve");
        let lock = std::fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("revising"))).ok();
        ensure!(!lock.as_ref().is_some_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock))), nested());
        Checkout::sweep();
        Ok(Self { _lock: lock })
    }
}

pub struct Reviser<'a> {
    pub repo: &'a Repo,
    pub head: &'a Commit,
    pub settings: &'a Settings,
    pub rules: &'a RuleSet,
    pub board: &'a Board,
    pub jobs: &'a [Job],
}

#[derive(Default)]
pub struct Revised {
    pub id: Option<RevisionId>,
    pub proposal: Option<Proposal>,
    pub attempts: Vec<Attempt>,
    /// The branch against the agenda that was saved at the start.
    pub comparison: Comparison,
}

/// What a pass would do first for an item.
#[derive(Serialize, JsonSchema)]
pub struct Plan {
    pub rung: Option<Rung>,
    pub reason: String,
    pub diff: String,
}

impl Reviser<'_> {
    /// The same items always give the same name, so that a second pass replaces the first.
    pub fn default_branch(&self) -> String {
        let ids: BTreeSet<String> = self.jobs.iter().map(|job| job.item.id.to_string()).collect();
        format!("improve/revise-{:.6}", FindingId::of(&Vec::from_iter(ids.iter().map(String::as_str))))
    }

    fn model(&self) -> ModelSettings {
        let command = self.settings.revise.model.clone().or_else(|| self.settings.model.command.clone());
        ModelSettings { command, ..self.settings.model.clone() }
    }

    /// Runs no model, reviser or gate, and writes nothing.
    pub fn plan(&self, branch: &str) -> Result<Vec<Plan>> {
        ensure_free(self.repo, branch)?;
        let paid =
            self.model().command.map(|_| Rung::Model).or(self.settings.revise.reviser.as_ref().map(|_| Rung::Reviser));
        let plan = |job: &Job| -> Result<Plan, String> {
            job.item.defect().and_then(|defect| defect.manual.clone()).map_or(Ok(()), Err)?;
            let site = Site::of(self.repo, self.head.tree, &job.item)?;
            let draft = mechanical::fix(&site, &job.item, self.jobs.iter().map(|job| &job.item));
            Ok(match draft.or_else(|| mechanical::delete(&site)) {
                Some(draft) => Plan {
                    rung: Some(Rung::Mechanical),
                    diff: diff::unified(site.text.as_str(), &draft.text),
                    reason: draft.summary,
                },
                None if paid.is_some() => {
                    Plan { rung: paid, reason: "it has no mechanical fix".into(), diff: String::new() }
                }
                None => Err("it has no mechanical fix; set improve.model or improve.reviser")?,
            })
        };
        let handed_back = |reason| Plan { rung: None, reason, diff: String::new() };
        Ok(self.jobs.iter().map(|job| plan(job).unwrap_or_else(handed_back)).collect())
    }

    pub fn run(&self, _: &Permit, branch: &str, announce: &dyn Fn(&Finding, Rung)) -> Result<Revised> {
        let (repo, head, settings) = (self.repo, self.head, &self.settings.revise);
        // Before anything is paid for.
        ensure_free(repo, branch)?;
        let pending = self.board.items.iter().filter(|item| select::is_pending(item)).map(|item| &item.finding);
        let mut seen = BTreeSet::new();
        let listed = pending.chain(self.jobs.iter().map(|job| &job.item)).filter(|one| seen.insert(one.id));
        let agenda = Saved::of(head.id, &[], listed);
        if self.jobs.is_empty() {
            return Ok(Revised { comparison: agenda.compare_alike(agenda.items.clone()), ..Revised::default() });
        }
        let (at, ledger) = (repo.now(), Ledger::open(repo, Book::Shared)?.tip);
        let id = RevisionId::of(&[&format!("{} {ledger:?} {at} {branch}", head.id)]);
        let revision = Revision { id, at, author: repo.user_name(), agenda };
        Ledger::append(repo, Book::Shared, &format!("Start revision {id}"), |_| Ok(vec![Record::new(&revision)?]))?;

        let (bench, model) = (Bench::new(repo, head, self.rules, settings)?, self.model());
        let files = self.jobs.iter().filter_map(|job| job.item.path.as_deref()).collect();
        let before = Rc::new(bench.survey(head, &files)?);
        let mut pass = Pass {
            id,
            bench: &bench,
            model: Model::configured(&model),
            reviser: settings.reviser.as_deref().map(Driver::parse),
            calls_left: model.max_calls,
            survey: Rc::clone(&before),
            steps: Vec::new(),
            log: Vec::new(),
            recorded: 0,
            announce,
        };
        pass.run(self.jobs)?;
        let Pass { survey: after, steps, log: attempts, .. } = pass;
        let proposal = (!steps.is_empty()).then(|| stage(repo, head, branch, steps, false)).transpose()?;
        if let Some(proposal) = &proposal {
            let commits = proposal.items.iter().filter_map(|entry| entry.finding.zip(entry.commit)).collect();
            let staged = Staged { revision: id, proposal: proposal.id, branch: branch.into(), commits };
            Ledger::append(repo, Book::Shared, &format!("End revision {id}"), |_| Ok(vec![Record::new(&staged)?]))?;
            notes::mirror_revision(repo, &staged, &attempts)?;
        }
        let is_there = |survey: &Survey, id| survey.findings().any(|one| one.id == id);
        // What the first survey did not see either, such as an item from a report, was not repaired.
        let left = revision.agenda.items.iter().filter(|one| !is_there(&before, one.id) || is_there(&after, one.id));
        let now = left.cloned().chain(after.new_since(&before).map(Listed::from)).collect();
        let comparison = revision.agenda.compare_alike(now);
        Ok(Revised { id: Some(id), proposal, attempts, comparison })
    }
}
