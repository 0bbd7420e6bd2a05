//! `git improve sync`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::output::OutputFlags;
use super::ui::Ui;
use crate::domain::words::count;
use crate::ledger::{self, Damage, Ledger, LedgerScope, Synced};
use crate::report;
use crate::workspace::Workspace;

/// Share the ledger with a remote: fetch, merge, push
///
/// Evidence goes only if the remote already has the commits it comes from. The rest is kept back, and follows once
/// they are pushed. Sync never forces, and pushes nothing but refs/improve/log. With --dry-run it lists what would go.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve sync origin")]
pub struct Args {
    /// A remote or a URL [default: origin]
    remote: Option<String>,

    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct SyncReport<'a> {
    #[serde(flatten)]
    synced: &'a Synced,
    /// The path in the ledger of each event that was sent.
    sent_events: Vec<&'a str>,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let repo = &workspace.repo;
    let output = args.output;
    // A ledger that cannot be read is refused before the remote is asked anything.
    let ledger = Ledger::open(repo, LedgerScope::Shared)?;
    let remote = repo.remote(args.remote.as_deref(), false)?;
    let synced = ledger::sync(repo, &remote, output.dry_run)?;

    let received = count(synced.received, "event");
    let mut lines = vec![format!(
        "{} {received} and {} {}.",
        output.verb("Received", "Would receive"),
        output.verb("sent", "send"),
        synced.sent
    )];
    if output.dry_run {
        for entry in &synced.sent_entries {
            // A corrupt event is listed without its gist.
            let event = ledger.read::<Value>(std::slice::from_ref(entry), &mut Damage::new()).pop();
            let gist = event.as_ref().map(report::log::gist).unwrap_or_default();
            lines.push(format!("  {:.12}  {:<10}  {gist}", entry.digest(), entry.kind()));
        }
    }
    if synced.withheld > 0 {
        lines.push(format!(
            "{} {} from work that {} does not have. What comes from a commit follows once that commit is pushed.",
            output.verb("Kept back", "Would keep back"),
            count(synced.withheld, "event"),
            remote.name
        ));
    }
    let sent_events = synced.sent_entries.iter().map(|entry| entry.path.as_str()).collect();
    output.report(ui, &SyncReport { synced: &synced, sent_events }, lines)
}
