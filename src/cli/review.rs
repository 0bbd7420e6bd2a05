//! `git improve review`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::ask::ModelFlags;
use super::output::OutputFlags;
use super::propose::proposer;
use super::ui::Ui;
use crate::agenda::handoffs::Handoff;
use crate::agenda::rates::Writers;
use crate::agenda::{FindingStore, PathFilter};
use crate::assist::review::{self, PreparedReview, Review, ReviewOptions, TriggerKind};
use crate::domain::{Since, Source, Timestamp};
use crate::history::History;
use crate::report;
use crate::workspace::Workspace;

/// See whether your agents are getting better, which needs least rework, and which rules worked
///
/// It compares the latest period with the one before it, compares the agents and models, and follows each rule and
/// proposal to its outcome. That needs no model, and records nothing. With --judge, --auto or --request, a model also
/// gives a verdict and may raise tasks and questions, and the review is recorded in the ledger.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve review --since 90d")]
pub struct Args {
    /// When the latest period starts: a date, or an age counted back from HEAD's commit date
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
    ask: ModelFlags,

    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct ReviewReport<'a> {
    /// Whether it was recorded in the ledger. Only a judged or automatic review is, and only if no other run came first.
    published: bool,
    #[serde(flatten)]
    review: &'a Review,
    /// Every agent and model over all of history, whatever the period and the paths.
    all_time: Writers,
    handoffs: &'a [Handoff],
    sources: &'a [Source],
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let has_model = workspace.settings.model.command.is_some();
    let run_name = if args.auto { "review-auto" } else { "review" };
    let is_judged = args.judge || args.ask.uses_files() || (args.auto && has_model);
    let mut session = None;
    if is_judged {
        session = Some(args.ask.session(workspace, "review", run_name, args.output)?);
    }
    let mut store = workspace.findings(ui)?;
    let history = workspace.history(ui)?;
    store.add_recent_rework(&history);
    let resumed: Option<PreparedReview> = match &session {
        Some(session) => session.input_to_resume()?,
        None => None,
    };
    let is_new = resumed.is_none();
    let mut prepared = match resumed {
        Some(prepared) => prepared,
        None => prepare(workspace, ui, &store, &history, args)?,
    };

    let is_due = !args.auto || prepared.review.trigger.new_outcomes > 0;
    if is_due && let Some(session) = &mut session {
        if is_new {
            session.start(&prepared)?;
        }
        if let Err(interruption) = review::judge(session, &store, &mut prepared) {
            return args.ask.report_interruption(ui, interruption, args.output);
        }
    }
    let is_to_publish = is_due && (is_judged || args.auto) && !args.output.dry_run;
    let published = is_to_publish && prepared.publish(&workspace.repo, &store)?;
    if is_due && let Some(session) = &mut session {
        session.unfinished.close()?;
        // The model's actions are now in the ledger, so the findings and handoffs are read again.
        store = workspace.findings(ui)?;
    }

    let review = &prepared.review;
    if let Some(rejection) = &review.rejection {
        ui.warn(format!("the model's reply was rejected: {rejection}"));
    }
    let all_time = Writers::of(&store.seen_changes(Timestamp::default()));
    if args.output.json {
        let report = ReviewReport { published, review, all_time, handoffs: &store.handoffs, sources: &store.sources };
        return args.output.report(ui, &report, []);
    }
    if !is_due {
        return ui.print("No new outcomes since the last automatic review.\n");
    }
    if is_to_publish && !published {
        return ui.print("Another run has reviewed these outcomes.\n");
    }
    let mut page = ui.page();
    report::review::render(&mut page, review, &all_time, &store);
    ui.show(&page)?;
    if has_model && !is_judged {
        ui.status("For the model's verdict, add --judge.");
    }
    Ok(())
}

fn prepare(
    workspace: &Workspace,
    ui: &Ui,
    store: &FindingStore,
    history: &History,
    args: &Args,
) -> Result<PreparedReview> {
    let paths = workspace.paths(&args.paths)?;
    let options = ReviewOptions {
        trigger: if args.auto { TriggerKind::Auto } else { TriggerKind::Explicit },
        since: args.since.cutoff(workspace.head.committer.time),
        filter: &PathFilter::new(paths.clone())?,
        paths,
        packet_bytes: workspace.settings.model.packet_bytes,
    };
    PreparedReview::new(&proposer(workspace, ui, store, workspace.backtester(history, &[]))?, &workspace.head, options)
}
