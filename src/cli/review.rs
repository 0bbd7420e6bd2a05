use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::ask::Ask;
use super::propose::proposer;
use super::{Output, Ui};
use crate::agenda::handoffs::Handoff;
use crate::agenda::{FindingStore, PathFilter};
use crate::assist::Session;
use crate::assist::review::{self, Brief, Cause, Plan, Review};
use crate::domain::{Since, Source};
use crate::report;
use crate::workspace::Workspace;

/// Say whether the agent is getting better, and whether what was tried worked
///
/// Compares a window with the baseline before it, and follows each rule and proposal to its outcome. That needs no
/// model. With --judge, --auto or --request, a model also gives a verdict, and may raise tasks and questions.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve review --since 90d")]
pub struct Args {
    /// The window: since a date, or an age counted back from HEAD's commit date. The baseline is as long
    #[arg(long, value_name = "WHEN", default_value = "30d")]
    since: Since,

    /// Only the work in these files, folders or globs
    #[arg(value_name = "PATH")]
    paths: Vec<String>,

    /// Also ask `improve.model` for a verdict
    #[arg(long)]
    judge: bool,

    /// For a scheduled job: run only on new outcomes, and ask the model if one is configured
    #[arg(long)]
    auto: bool,

    #[command(flatten)]
    ask: Ask,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    /// False if there was nothing new, or another run published first.
    published: bool,
    #[serde(flatten)]
    review: &'a Review,
    handoffs: &'a [Handoff],
    sources: &'a [Source],
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let has_model = workspace.settings.model.command.is_some();
    let workshop = if args.auto { "review-auto" } else { "review" };
    let is_judged = args.judge || args.ask.uses_files() || (args.auto && has_model);
    let mut session = is_judged.then(|| args.ask.session(workspace, "review", workshop, args.output)).transpose()?;
    let mut store = workspace.findings(ui)?;
    let resumed: Option<Brief> = session.as_ref().map(Session::resumed).transpose()?.flatten();
    let is_new = resumed.is_none();
    let mut brief = resumed.map_or_else(|| brief(workspace, ui, &store, args), Ok)?;
    let is_due = !args.auto || brief.review.trigger.new_outcomes > 0;
    if let Some(session) = session.as_mut().filter(|_| is_due) {
        if is_new {
            session.pin(&brief)?;
        }
        if let Err(halt) = review::judge(session, &store, &mut brief) {
            return args.ask.halt(ui, halt, args.output);
        }
    }
    let published = is_due && !args.output.dry_run && brief.publish(&workspace.repo, &store)?;
    if let Some(session) = session.as_mut().filter(|_| is_due) {
        session.workshop.close()?;
        store = workspace.findings(ui)?;
    }
    let review = &brief.review;
    review.rejection.iter().for_each(|rejection| ui.warn(format!("the model's reply was rejected: {rejection}")));
    let report = Report { published, review, handoffs: &store.handoffs, sources: &store.sources };
    match () {
        () if args.output.json => args.output.report(ui, &report, []),
        () if !is_due => ui.print("No new outcomes since the last automatic review.\n"),
        () if !published && !args.output.dry_run => ui.print("Another run has reviewed these outcomes.\n"),
        () => {
            let mut page = ui.page();
            report::review::render(&mut page, review, &store);
            ui.show(&page)?;
            if has_model && !is_judged {
                ui.status("For the model's verdict, add --judge.");
            }
            Ok(())
        }
    }
}

fn brief(workspace: &Workspace, ui: &Ui, store: &FindingStore, args: &Args) -> Result<Brief> {
    let (history, paths) = (workspace.lines(ui)?, workspace.paths(&args.paths)?);
    let plan = Plan {
        cause: if args.auto { Cause::Auto } else { Cause::Explicit },
        since: args.since.cutoff(workspace.head.committer.time),
        filter: &PathFilter::new(paths.clone())?,
        paths,
        packet_bytes: workspace.settings.model.packet_bytes,
    };
    Brief::new(&proposer(workspace, ui, store, workspace.trial(&history, &[]))?, &workspace.head, plan)
}
