//! A trial as text: what it is about to do, how each run went, and its verdict.

use std::collections::BTreeSet;

use super::page::{Page, Tone};
use crate::assist::trial::plan::TrialPlan;
use crate::assist::trial::run::{Outcome, Run};
use crate::domain::words::{count, list_some};
use crate::rules::outcome::trial::{ArmResult, CLEAN_RUNS_FOR_NOT_NEEDED, Trial, TrialVerdict};

const CHANGES_NAMED: usize = 12;

/// Says how many runs the trial has, and where their tasks come from.
pub fn outline(plan: &TrialPlan) -> Vec<String> {
    let changes: BTreeSet<_> = plan.runs.iter().map(|run| run.task.change).collect();
    let mut lines = vec![
        format!(
            "The trial of {} has {}: {} without its sentence and {} with it.",
            plan.rule.id,
            count(plan.runs.len(), "run"),
            plan.runs_per_arm(),
            plan.runs_per_arm()
        ),
        format!(
            "The tasks are {} that broke it: {}.",
            count(changes.len(), "past change"),
            list_some(changes, CHANGES_NAMED)
        ),
    ];
    if !plan.would_leak.is_empty() {
        let changes = list_some(&plan.would_leak, CHANGES_NAMED);
        lines.push(format!("Left out, because the title or message would give the answer away: {changes}."));
    }
    lines
}

pub fn run_line(index: usize, run: &Run) -> String {
    let outcome = run.outcome.as_ref().map_or_else(|| "not made yet".into(), Outcome::to_string);
    format!("Run {}, {} {} the sentence: {outcome}", index + 1, run.task.change, run.arm)
}

pub fn render(page: &mut Page, plan: &TrialPlan, trial: &Trial) {
    page.put(Tone::Id, &trial.rule).text("  ").wrapped(Tone::Plain, "  ", plan.rule.text.trim());
    page.gap();
    for (index, run) in plan.runs.iter().enumerate() {
        let tone = match run.outcome {
            Some(Outcome::Violation { .. }) => Tone::Removed,
            Some(Outcome::Clean) => Tone::Plain,
            _ => Tone::Dim,
        };
        page.text("  ").cut(tone, &run_line(index, run));
    }
    page.heading(format!("Runs in which {} broke the rule, with 95% intervals", trial.agent));
    render_arm(page, "Without the sentence", trial.without);
    render_arm(page, "With the sentence", trial.with);
    page.gap();
    page.wrapped(Tone::Plain, "", &verdict(plan, trial));
    if plan.cost.calls > 0 {
        page.put(Tone::Dim, format!("Cost: {}.", plan.cost)).end();
    }
}

fn render_arm(page: &mut Page, label: &str, arm: ArmResult) {
    let unknown = if arm.unknown > 0 { format!(", and {} unknown", arm.unknown) } else { String::new() };
    page.line(format!("  {label:22}{}{unknown}", arm.rate()));
}

fn verdict(plan: &TrialPlan, trial: &Trial) -> String {
    let id = &trial.rule;
    let test = if trial.p_value < 0.001 { "p < 0.001".into() } else { format!("p = {:.3}", trial.p_value) };
    match trial.verdict {
        TrialVerdict::Helped => format!("The sentence helped ({test}, Fisher's exact test, one-sided)."),
        TrialVerdict::NoClearEffect => format!(
            "The sentence had no clear effect ({test}, Fisher's exact test, one-sided). A small effect would take more \
             runs to show."
        ),
        TrialVerdict::NotNeeded => format!(
            "The sentence was not needed: the agent did not make the mistake without it. To remove the rule: git \
             improve rules retire {id}"
        ),
        TrialVerdict::Inconclusive => format!(
            "The trial is inconclusive, since too few runs could be scored. Try it with more: git improve rules trial \
             {id} --runs {}",
            CLEAN_RUNS_FOR_NOT_NEEDED.max(2 * plan.runs_per_arm())
        ),
    }
}
