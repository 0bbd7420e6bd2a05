//! Writing a trial's checkouts and tasks to a folder, for any agent to do, and scoring them afterwards.
//!
//! The plan stays in the private repository, so nothing in the folder tells of the rule or of a run's arm.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::plan::TrialPlan;
use super::score::score;
use super::start::Start;
use crate::assist::UnfinishedRun;
use crate::domain::{EventKey, Refusal};
use crate::git::Repo;
use crate::rules::RuleId;

/// The file that holds the trial's id.
const ID_FILE: &str = "trial-id";

/// Where one run's files are.
#[derive(Serialize, JsonSchema)]
pub struct PreparedRun {
    pub checkout: PathBuf,
    /// The file with all that the agent is to be told.
    pub task: PathBuf,
}

impl PreparedRun {
    pub fn new(folder: &Path, index: usize) -> Self {
        let run = folder.join(format!("run-{:02}", index + 1));
        Self { checkout: run.join("checkout"), task: run.join("task.md") }
    }
}

fn unfinished_run(repo: &Repo, id: EventKey) -> Result<UnfinishedRun<'_>> {
    UnfinishedRun::open(repo, &format!("prepared-trial-{id}"), false)
}

/// Refuses a folder that has anything in it, or from which an agent would find the user's own files above it.
pub fn ensure_usable(repo: &Repo, folder: &Path) -> Result<()> {
    let is_empty = !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    let in_use = || Refusal::new(format!("{} is not an empty folder", folder.display()), "name a new folder");
    ensure!(is_empty, in_use());
    let absolute = std::path::absolute(folder)?;
    let nearest = absolute.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()).unwrap_or_default();
    let own = repo.work_tree().unwrap_or(repo.common_dir()).canonicalize()?;
    let cause =
        format!("{} is inside this repository, where an agent would load today's instructions", folder.display());
    ensure!(!nearest.starts_with(own), Refusal::new(cause, "name a folder outside it"));
    Ok(())
}

pub fn prepare(repo: &Repo, plan: &TrialPlan, folder: &Path) -> Result<()> {
    let checker = plan.checker()?;
    for (index, run) in plan.runs.iter().enumerate() {
        let start = Start::of(repo, &checker, run)?;
        let prepared = PreparedRun::new(folder, index);
        start.checkout.write_alone(start.commit.id, &prepared.checkout)?;
        write(&prepared.task, &start.prompt)?;
    }
    plan.save(&mut unfinished_run(repo, plan.id)?)?;
    write(&folder.join(ID_FILE), &format!("{}\n", plan.id))
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}

/// Returns the plan with every run scored. The stored plan stays as it is, so a folder can be collected again.
pub fn collect(repo: &Repo, rule: &RuleId, folder: &Path) -> Result<TrialPlan> {
    let hint = format!("prepare one with: git improve rules trial {rule} --prepare DIR");
    let refusal = |what: &str| Refusal::new(format!("{} {what}", folder.display()), &hint);
    let id = fs::read_to_string(folder.join(ID_FILE)).ok().and_then(|id| id.trim().parse().ok());
    let id = id.ok_or_else(|| refusal("holds no prepared trial"))?;
    let plan = TrialPlan::load(&unfinished_run(repo, id)?)?;
    let mut plan = plan.ok_or_else(|| refusal("was not prepared in this clone, or a purge has removed its plan"))?;
    ensure!(plan.rule.id == *rule, refusal(&format!("was prepared for {}", plan.rule.id)));

    let checker = plan.checker()?;
    for (index, run) in plan.runs.iter_mut().enumerate() {
        let start = Start::of(repo, &checker, run)?;
        run.outcome = Some(score(&start, &checker, &PreparedRun::new(folder, index).checkout)?);
    }
    Ok(plan)
}
