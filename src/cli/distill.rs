//! `git improve distill`.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::ask::{ModelFlags, print_requests};
use super::output::OutputFlags;
use super::propose::{StagedBranch, proposer};
use super::ui::Ui;
use crate::assist::ModelSession;
use crate::assist::distill::{self, DistillInput, Distillation, Scope};
use crate::domain::{Correction, Refusal, Since};
use crate::report;
use crate::workspace::Workspace;

/// Have a model read the fixes and review comments, and stage the rules that it finds
///
/// Sends the evidence to `improve.model` without its secrets, the newest first, in as many packets as
/// `improve.maxCalls` allows. Code verifies every quotation and count in the replies, and tries every check on your
/// history. With --dry-run, prints the packets that would be sent.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve distill --request request.md")]
pub struct Args {
    /// Send only the evidence of these findings
    #[arg(value_name = "ID")]
    ids: Vec<String>,

    /// Only evidence since a date, or within an age (24h, 30d) counted back from HEAD's commit date
    #[arg(long, value_name = "WHEN")]
    since: Option<Since>,

    /// Also send what you typed to your agents in this repository; without this, no prompt is sent
    #[arg(long)]
    transcripts: bool,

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
    let session = args.ask.session(workspace, "distill", "distill", args.output)?;
    let mut session = session.announcing_with(|step| ui.status(step));
    let mut store = workspace.findings(ui)?;
    let history = workspace.history(ui)?;
    store.add_rework(history.rework.iter().cloned());
    let scope = Scope {
        findings: args.ids.iter().map(|id| Ok(store.item(id)?.finding.id)).collect::<Result<_>>()?,
        since: args.since.unwrap_or(Since::All).cutoff(workspace.head.committer.time),
        with_prompts: args.transcripts,
    };
    if args.transcripts && !session.has_response() {
        workspace.add_new_prompts(&mut store, scope.since, args.output.dry_run, ui)?;
    }
    let corrections: Vec<&Correction> = store.corrections().collect();
    let mut proposer = proposer(workspace, ui, &store, workspace.backtester(&history, &corrections))?;
    ui.warn_of_gaps(&store.sources);
    let settings = &workspace.settings.model;
    let input = match input_to_resume(&session, &scope)? {
        Some(input) => input,
        None => {
            let input = distill::prepare(&proposer, scope, settings)?;
            session.start_with_saved_replies(&input)?;
            input
        }
    };
    if args.output.dry_run && !session.has_response() && input.packets().len() > 1 {
        ui.status("After these packets, one more request would send the model's own lessons back to be merged.");
        return print_requests(ui, &distill::requests::for_packets(&input, proposer.guardrails.max_rules), args.output);
    }
    let finished = match distill::run(&mut session, &mut proposer, &workspace.head, &input, settings) {
        Ok(finished) => finished,
        Err(interruption) => return args.ask.report_interruption(ui, interruption, args.output),
    };
    let staged = StagedBranch::new(workspace, proposer.steps, Vec::new(), args.branch.as_deref(), args.output)?;
    if !args.output.dry_run {
        finished.record(&workspace.repo, &store)?;
    }
    session.unfinished.close()?;
    let lines = [report::assist::distillation(&finished.distillation), staged.lines(args.output)].concat();
    args.output.report(ui, &DistillReport { staged: &staged, distillation: &finished.distillation }, lines)
}

/// Returns the input of the unfinished run, if this command carries it on.
fn input_to_resume(session: &ModelSession<'_>, scope: &Scope) -> Result<Option<DistillInput>> {
    let Some(input) = session.input_to_resume::<DistillInput>()? else { return Ok(None) };
    if !session.has_response() {
        return Ok(Some(input).filter(|input| input.scope == *scope));
    }
    // A run that has one packet writes it again if the reply is sent back, so the flag is needed even then.
    ensure!(
        scope.with_prompts || !input.scope.with_prompts,
        Refusal::new("this reply is to a run that sends your prompts", "add --transcripts to go on with it")
    );
    Ok(Some(input))
}
