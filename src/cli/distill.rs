//! `git improve distill`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::ask::ModelFlags;
use super::output::OutputFlags;
use super::propose::{StagedBranch, proposer};
use super::ui::Ui;
use crate::agenda::Filter;
use crate::assist::distill::{self, Distillation};
use crate::domain::{Correction, Since};
use crate::report;
use crate::workspace::Workspace;

/// Have a model word rules from the evidence, and stage those that hold up
///
/// Sends a redacted packet of fixes and comments to `improve.model`. Every citation and quotation in the reply
/// is verified, and every check is backtested. With --dry-run, prints exactly what would be sent.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve distill --request request.md")]
pub struct Args {
    /// Send only the evidence of these findings
    #[arg(value_name = "ID")]
    ids: Vec<String>,

    /// Only evidence since a date, or within an age (24h, 30d) counted back from HEAD's commit date
    #[arg(long, value_name = "WHEN")]
    since: Option<Since>,

    #[command(flatten)]
    ask: ModelFlags,

    /// The branch to stage [default: a name under improve/]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,

    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct DistillReport<'a> {
    #[serde(flatten)]
    staged: &'a StagedBranch,
    #[serde(flatten)]
    distillation: &'a Distillation,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let mut session = args.ask.session(workspace, "distill", "distill", args.output)?;
    let mut store = workspace.findings(ui)?;
    let history = workspace.history(ui)?;
    store.add_recent_rework(&history);
    let named: Vec<_> = args.ids.iter().map(|id| store.item(id)).collect::<Result<_>>()?;
    let corrections: Vec<&Correction> = store.corrections().collect();
    let mut proposer = proposer(workspace, ui, &store, workspace.backtester(&history, &corrections))?;
    ui.warn_of_gaps(&store.sources);
    let input = match session.input_to_resume()? {
        Some(input) => input,
        None => {
            let filter = Filter {
                since: args.since.unwrap_or(Since::All).cutoff(workspace.head.committer.time),
                ..Filter::default()
            };
            let input = distill::prepare(
                &proposer,
                workspace.head.tree,
                &named,
                &filter,
                workspace.settings.model.packet_bytes,
            );
            session.start(&input)?;
            input
        }
    };
    let finished = match distill::run(&mut session, &mut proposer, &workspace.head, &input) {
        Ok(finished) => finished,
        Err(interruption) => return args.ask.report_interruption(ui, interruption, args.output),
    };
    let staged = StagedBranch::new(workspace, proposer.steps, Vec::new(), args.branch.as_deref(), args.output)?;
    if !args.output.dry_run {
        finished.record(&workspace.repo, &store.commits_shown_to_models(&workspace.repo)?)?;
    }
    session.unfinished.close()?;
    let lines = [report::assist::distillation(&finished.distillation), staged.lines(args.output)].concat();
    args.output.report(ui, &DistillReport { staged: &staged, distillation: &finished.distillation }, lines)
}
