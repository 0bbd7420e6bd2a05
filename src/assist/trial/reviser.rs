//! Making a trial's runs with `improve.reviser`, one after the other.

use std::time::Duration;

use anyhow::{Result, bail};

use super::plan::TrialPlan;
use super::run::Outcome;
use super::score::score;
use super::start::Start;
use crate::agenda::inputs::objective::CHECKOUT_VARIABLE;
use crate::assist::UnfinishedRun;
use crate::domain::Refusal;
use crate::exec::RunFailure;
use crate::git::Repo;
use crate::model::{Driver, Usage};
use crate::propose::revise::Permit;

pub struct ReviserRuns<'a> {
    pub repo: &'a Repo,
    pub driver: &'a Driver,
    pub timeout: Duration,
    pub max_calls: usize,
    /// Is called after each run, with the run's index in the plan.
    pub announce: &'a dyn Fn(&TrialPlan, usize),
}

impl ReviserRuns<'_> {
    /// Makes the runs that are left, up to the limit on calls. The plan is saved before and after each.
    pub fn make(&self, _: &Permit, plan: &mut TrialPlan, unfinished: &mut UnfinishedRun<'_>) -> Result<()> {
        let checker = plan.checker()?;
        let left: Vec<usize> = (0..plan.runs.len()).filter(|&index| plan.runs[index].outcome.is_none()).collect();
        for index in left.into_iter().take(self.max_calls) {
            let start = Start::of(self.repo, &checker, &plan.runs[index])?;
            let folder = start.checkout.root();
            start.checkout.write_alone(start.commit.id, &folder)?;
            // This outcome stands if the trial is killed, so that no run is paid for twice.
            plan.runs[index].outcome = Some(Outcome::unknown("it was interrupted"));
            plan.save(unfinished)?;

            // In `revise`, the variable names the user's work tree. Here that would lead to the rule and to the fix.
            let job = self.driver.editor(&folder, self.timeout).env(CHECKOUT_VARIABLE, &folder);
            let printed = job.input(&*start.prompt).output();
            if let Err(failure @ RunFailure::NotStarted(_)) = &printed {
                plan.runs[index].outcome = None;
                plan.save(unfinished)?;
                let hint = "check improve.reviser, and run this again to go on";
                bail!(Refusal::new(format!("{}: {failure}", self.driver.name()), hint));
            }
            let reply = printed.as_deref().unwrap_or_default();
            plan.cost += self.driver.usage(reply).unwrap_or_else(|| Usage::estimate(&start.prompt, reply));
            plan.runs[index].outcome = Some(match printed {
                Ok(_) => score(&start, &checker, &folder)?,
                Err(failure) => Outcome::unknown(failure.to_string()),
            });
            plan.save(unfinished)?;
            (self.announce)(plan, index);
        }
        Ok(())
    }
}
