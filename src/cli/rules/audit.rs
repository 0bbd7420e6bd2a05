//! `git improve rules audit`.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::assist::ModelSession;
use crate::assist::audit::{Audit, Auditor};
use crate::cli::ask::{ModelFlags, print_requests};
use crate::cli::output::OutputFlags;
use crate::cli::propose::{StagedBranch, proposer};
use crate::cli::ui::Ui;
use crate::domain::{Correction, Oid, Refusal, Since, Source, Timestamp};
use crate::propose::ProposalStep;
use crate::report;
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct AuditArgs {
    /// The files to audit [default: every instruction file but the skills]
    #[arg(value_name = "FILE")]
    files: Vec<String>,

    /// Use no model: list the statements with their dates, and judge those that have a rule or match a finding
    #[arg(long, conflicts_with_all = ["request", "response", "branch"])]
    no_model: bool,

    /// Count only changes since a date, or within an age (24h, 30d) counted back from HEAD's commit date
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
pub struct AuditReport<'a> {
    #[serde(flatten)]
    staged: &'a StagedBranch,
    #[serde(flatten)]
    audit: &'a Audit,
    sources: &'a [Source],
}

/// What a run was started with. A reply in a file answers a request that was made of these.
#[derive(PartialEq, Serialize, Deserialize)]
struct AuditInput {
    head: Oid,
    files: Vec<String>,
    since: Timestamp,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &AuditArgs) -> Result<()> {
    let input = AuditInput {
        head: workspace.head.id,
        files: workspace.paths(&args.files)?,
        since: args.since.unwrap_or(Since::All).cutoff(workspace.head.committer.time),
    };
    let session = if args.no_model { None } else { Some(open_session(workspace, args, &input)?) };
    let store = workspace.findings(ui)?;
    let history = workspace.history(ui)?;
    let corrections: Vec<&Correction> = store.corrections().collect();
    let proposer = proposer(workspace, ui, &store, workspace.backtester(&history, &corrections))?;
    let auditor = Auditor::new(&proposer, &workspace.head, &input.files, input.since)?;
    let Some(session) = session else {
        return stage_and_report(workspace, ui, args, &auditor.run_without_model()?, Vec::new(), &store.sources);
    };

    let mut session = session.announcing_with(|step| ui.status(step));
    let packet_bytes = workspace.settings.model.packet_bytes;
    if args.output.dry_run && !session.has_response() {
        let requests = auditor.first_requests(packet_bytes)?;
        if !requests.is_empty() {
            ui.status(
                "After these, further requests would send up to ten hits of each check, with the lines around them.",
            );
            return print_requests(ui, &requests, args.output);
        }
    }
    session.start_with_saved_replies(&input)?;
    let (audit, steps) = match auditor.run(&mut session, packet_bytes) {
        Ok(finished) => finished,
        Err(interruption) => return args.ask.report_interruption(ui, interruption, args.output),
    };
    stage_and_report(workspace, ui, args, &audit, steps, &store.sources)?;
    // After a failed request the replies are kept, so that the next run pays only for what is missing.
    if audit.rejected.is_empty() { session.unfinished.close() } else { Ok(()) }
}

fn open_session<'a>(workspace: &'a Workspace, args: &AuditArgs, input: &AuditInput) -> Result<ModelSession<'a>> {
    let session = args.ask.session(workspace, "rules audit", "audit", args.output).map_err(|mut error| {
        if let Some(refusal) = error.downcast_mut::<Refusal>().filter(|_| !args.ask.uses_files()) {
            refusal.hint += "; or add --no-model";
        }
        error
    })?;
    if session.has_response() {
        ensure!(
            session.saved_input::<AuditInput>()?.is_none_or(|saved| saved == *input),
            Refusal::new(
                "this reply is to an audit of another commit, other files or another --since",
                "give the same arguments as before, or write a new request with --request FILE"
            )
        );
    }
    Ok(session)
}

fn stage_and_report(
    workspace: &Workspace,
    ui: &Ui,
    args: &AuditArgs,
    audit: &Audit,
    steps: Vec<ProposalStep>,
    sources: &[Source],
) -> Result<()> {
    let staged = StagedBranch::new(workspace, steps, Vec::new(), args.branch.as_deref(), args.output)?;
    if args.output.json {
        return args.output.report(ui, &AuditReport { staged: &staged, audit, sources }, []);
    }
    let mut page = ui.page();
    report::audit::render(&mut page, audit);
    report::sources::render_briefly(&mut page, sources);
    if !args.no_model {
        page.gap();
        // The audit has named each rule, so only the lines about the branch are wanted, which come after a blank one.
        let lines = staged.lines(args.output);
        for line in lines.rsplit(String::is_empty).next().unwrap_or_default() {
            page.line(line);
        }
    }
    ui.show(&page)
}
