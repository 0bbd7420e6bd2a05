use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::ask::Ask;
use super::propose::{Staged, proposer};
use super::{Output, Ui};
use crate::agenda::Filter;
use crate::assist::distill::{self, Distillation};
use crate::domain::{Correction, Since};
use crate::report;
use crate::workspace::Workspace;

/// Have a model word rules from the evidence, and stage those that hold up
///
/// Sends a redacted packet of corrections and comments to `improve.model`. Every citation and quotation in the reply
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
    ask: Ask,

    /// The branch to stage [default: a name under improve/]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    #[serde(flatten)]
    staged: &'a Staged,
    #[serde(flatten)]
    distillation: &'a Distillation,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let mut session = args.ask.session(workspace, "distill", "distill", args.output)?;
    let store = workspace.findings(ui)?;
    let named: Vec<_> = args.ids.iter().map(|id| store.item(id)).collect::<Result<_>>()?;
    let (history, corrections): (_, Vec<&Correction>) = (workspace.lines(ui)?, store.corrections().collect());
    let mut proposer = proposer(workspace, ui, &store, workspace.trial(&history, &corrections))?;
    ui.warn_of_gaps(&store.sources);
    let brief = match session.resumed()? {
        Some(brief) => brief,
        None => {
            let filter = Filter {
                since: args.since.unwrap_or(Since::All).cutoff(workspace.head.committer.time),
                ..Filter::default()
            };
            let brief =
                distill::brief(&proposer, workspace.head.tree, &named, &filter, workspace.settings.model.packet_bytes);
            session.pin(&brief)?;
            brief
        }
    };
    let finished = match distill::run(&mut session, &mut proposer, &workspace.head, &brief) {
        Ok(finished) => finished,
        Err(halt) => return args.ask.halt(ui, halt, args.output),
    };
    let staged = Staged::new(workspace, proposer.steps, Vec::new(), args.branch.as_deref(), args.output)?;
    if !args.output.dry_run {
        finished.record(&workspace.repo, &store.commits_shown_to_models(&workspace.repo)?)?;
    }
    session.workshop.close()?;
    let lines = [report::assist::distillation(&finished.distillation), staged.lines(args.output)].concat();
    args.output.report(ui, &Report { staged: &staged, distillation: &finished.distillation }, lines)
}
