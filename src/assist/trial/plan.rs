//! The runs of a trial, in order, and what has come of each so far.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::run::{Arm, Outcome, Run};
use super::tasks::FoundTasks;
use crate::assist::UnfinishedRun;
use crate::domain::words::count;
use crate::domain::{Change, EventKey, Oid, Refusal};
use crate::git::Repo;
use crate::ledger::{Ledger, LedgerScope, Record};
use crate::model::Usage;
use crate::rules::outcome::trial::{ArmResult, Trial, version_of};
use crate::rules::{Checker, Rule};

/// The name of the plan among the files of an unfinished run.
const PLAN: &str = "plan";

#[derive(Serialize, Deserialize)]
pub struct TrialPlan {
    pub id: EventKey,
    /// The rule as it stood when the trial began.
    pub rule: Rule,
    /// The commit that has the rule.
    head: Oid,
    /// Each task is done without the sentence and then with it, so that a change in the agent affects both arms alike.
    pub runs: Vec<Run>,
    pub would_leak: Vec<Change>,
    pub cost: Usage,
}

impl TrialPlan {
    /// Refuses a rule whose effect on a diff cannot be scored.
    pub fn ensure_possible(checker: &Checker) -> Result<()> {
        let id = &checker.rule.id;
        let no_check =
            || Refusal::new(format!("{id} has no check to score a run with"), "add one to its file, and commit");
        ensure!(checker.is_checked(), no_check());
        let hint = format!("see how often it is broken with: git improve rules test {id}");
        ensure!(
            !checker.is_about_messages(),
            Refusal::new(format!("{id} is about commit messages, and a trial scores only diffs"), hint)
        );
        Ok(())
    }

    /// With fewer tasks than runs in an arm, the tasks are taken again in turn.
    pub fn new(repo: &Repo, head: Oid, rule: &Rule, found: FoundTasks, runs_per_arm: usize) -> Result<Self> {
        ensure!(!found.tasks.is_empty(), no_tasks(rule, &found));
        let mut runs = Vec::new();
        for task in found.tasks.iter().cycle().take(runs_per_arm) {
            runs.extend([Arm::Without, Arm::With].map(|arm| Run { arm, task: task.clone(), outcome: None }));
        }
        let id = EventKey::of(&["trial", rule.id.as_str(), &head.to_string(), &repo.now().seconds().to_string()]);
        Ok(Self { id, rule: rule.clone(), head, runs, would_leak: found.would_leak, cost: Usage::default() })
    }

    pub fn load(unfinished: &UnfinishedRun<'_>) -> Result<Option<Self>> {
        unfinished.get(PLAN)
    }

    pub fn save(&self, unfinished: &mut UnfinishedRun<'_>) -> Result<()> {
        unfinished.put(PLAN, self)
    }

    pub fn is_for(&self, rule: &Rule) -> bool {
        self.rule.id == rule.id && version_of(&self.rule) == version_of(rule)
    }

    pub fn runs_per_arm(&self) -> usize {
        self.runs.len() / 2
    }

    pub fn runs_left(&self) -> usize {
        self.runs.iter().filter(|run| run.outcome.is_none()).count()
    }

    pub fn checker(&self) -> Result<Checker> {
        Checker::new(self.rule.clone()).map_err(|flaw| anyhow::anyhow!("{}", flaw.cause))
    }

    /// Judges the runs, and records the result in the ledger.
    pub fn conclude(&self, repo: &Repo, agent: String, dry_run: bool) -> Result<Trial> {
        let trial = Trial::new(self.id, &self.rule, agent, repo.now(), self.arm(Arm::With), self.arm(Arm::Without));
        if !dry_run {
            let record = Record::new(&trial)?.derived_from(&[self.head])?;
            Ledger::append(repo, LedgerScope::Shared, "Trial", |_| Ok(vec![record.clone()]))?;
        }
        Ok(trial)
    }

    fn arm(&self, arm: Arm) -> ArmResult {
        let mut violations = 0;
        let mut unknown = 0;
        for run in self.runs.iter().filter(|run| run.arm == arm) {
            match run.outcome {
                Some(Outcome::Violation { .. }) => violations += 1,
                Some(Outcome::Clean) => {}
                Some(Outcome::Unknown { .. }) | None => unknown += 1,
            }
        }
        ArmResult::new(self.runs_per_arm(), violations, unknown)
    }
}

fn no_tasks(rule: &Rule, found: &FoundTasks) -> Refusal {
    let cause = match found.would_leak.len() {
        0 => format!("no agent's change in history breaks {}, so there is no task to do again", rule.id),
        changes => format!(
            "{} is broken only in {} whose title or message would give the answer away",
            rule.id,
            count(changes, "change")
        ),
    };
    Refusal::new(cause, format!("see its hits with: git improve rules test {}", rule.id))
}
