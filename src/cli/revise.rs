//! `git improve revise`.

use anyhow::Result;
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Serialize;

use super::flags::SarifFlags;
use super::output::OutputFlags;
use super::ui::Ui;
use crate::agenda::inputs::objective::Linting;
use crate::detect;
use crate::domain::{Class, Finding, FindingId, Source, SourceName};
use crate::ledger::revision::RepairStrategy;
use crate::propose::revise::{self, Permit, RepairPlan, Repairer, SelectionFilter};
use crate::report::revise::{ReviseResults, render, render_plans};
use crate::rules::RuleSet;
use crate::workspace::Workspace;

/// Repair broken references and rule violations, and stage each verified repair as a commit
///
/// It tries a mechanical fix, then improve.model, then improve.reviser, as far as they are configured. What cannot be
/// repaired is handed back with the reason. Your work tree, index and HEAD are not touched.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve revise --class broken-reference")]
pub struct Args {
    /// Only these findings [default: every open one that a check can confirm]
    #[arg(value_name = "ID")]
    ids: Vec<String>,

    /// Only findings of this class (repeatable)
    #[arg(long, value_delimiter = ',')]
    class: Vec<Class>,

    /// Only this rule's violations, with up to improve.maxOlder (20) from before it arrived
    #[arg(long, value_name = "RULE")]
    rule: Option<String>,

    #[command(flatten)]
    reports: SarifFlags,

    /// The branch to stage [default: improve/revise- and a hash of the findings]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,

    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct ReviseReport<T> {
    #[serde(flatten)]
    outcome: T,
    older: OlderViolations,
    sources: Vec<Source>,
}

#[derive(Serialize, JsonSchema)]
pub struct OlderViolations {
    taken: usize,
    left: usize,
    cap: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct RepairPlans<'a> {
    branch: (),
    items: Vec<PlannedRepair<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub struct PlannedRepair<'a> {
    id: FindingId,
    class: Class,
    title: &'a str,
    path: &'a Option<String>,
    section: &'a Option<String>,
    plan: &'a RepairPlan,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let Workspace { repo, head, settings } = workspace;
    let permit = Permit::obtain(repo, "revise")?;
    let store = workspace.findings_with(ui, Linting { afresh: true, ..args.reports.linting() })?;
    let rules = RuleSet::committed(repo, head.tree)?;
    let max_older = settings.revise.max_older;
    let filter = SelectionFilter { ids: &args.ids, classes: &args.class, rule: args.rule.as_deref(), max_older };
    let selection = revise::select(repo, head.tree, &store, &rules, &filter)?;
    // Only a gap in the sources of objective findings bears on a repair.
    let objective = Class::value_variants().iter().filter(|class| class.is_objective());
    let names: Vec<SourceName> = objective.flat_map(|&class| detect::sources_of(class)).copied().collect();
    let sources = Vec::from_iter(store.sources.iter().filter(|source| names.contains(&source.name)).cloned());
    ui.warn_of_gaps(&sources);

    let repairer = Repairer { repo, head, settings, rules: &rules, store: &store, jobs: &selection.jobs };
    let branch = args.branch.clone().unwrap_or_else(|| repairer.default_branch());
    let older = OlderViolations { taken: selection.older, left: selection.older_left, cap: max_older };
    let mut page = ui.page();
    if args.output.dry_run {
        let plans = repairer.plan(&branch)?;
        render_plans(&mut page, &selection, &plans, max_older);
        let planned = selection.jobs.iter().zip(&plans).map(|(job, plan)| {
            let Finding { id, class, title, path, section, .. } = &job.finding;
            PlannedRepair { id: *id, class: *class, title, path, section, plan }
        });
        // A dry run stages nothing, so its `branch` is always null.
        let json = ReviseReport { outcome: RepairPlans { branch: (), items: planned.collect() }, older, sources };
        return if args.output.json { args.output.report(ui, &json, []) } else { ui.print(page.as_str()) };
    }
    let announce = |finding: &Finding, strategy: RepairStrategy| {
        ui.status(format!("Asking the {strategy} about {:.6} ({})", finding.id, finding.support))
    };
    let revised = repairer.run(&permit, &branch, &announce)?;
    let results = ReviseResults::new(&selection, &revised);
    render(&mut page, &results, &selection, max_older);
    let json = ReviseReport { outcome: results, older, sources };
    if args.output.json { args.output.report(ui, &json, []) } else { ui.print(page.as_str()) }
}
