//! `git improve doctor`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::ui::Ui;
use crate::report::Tone;
use crate::workspace;
use crate::workspace::doctor::{self, Diagnosis, Health};

/// Check the ledger, the hooks, the pull request heads and the settings
///
/// If there is a ledger and a remote, it also reads the remote's ledger, to find evidence that should not be there.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve doctor")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct DoctorReport {
    healthy: bool,
    checks: Vec<Diagnosis>,
}

pub fn run(ui: &mut Ui, args: &Args) -> Result<()> {
    let repo = workspace::open_repository()?;
    ui.configure(&repo.config());
    let checks = doctor::diagnose(&repo, ui);
    if args.json {
        return ui.json(&DoctorReport { healthy: checks.iter().all(|check| check.state != Health::Problem), checks });
    }
    let mut page = ui.page();
    for check in checks {
        let tone = match check.state {
            Health::Ok => Tone::Added,
            Health::Warning => Tone::Warning,
            Health::Problem => Tone::Removed,
        };
        page.put(tone, format!("{:<8}", check.state)).line(format!(" {:<9} {}", check.name, check.note));
    }
    ui.show(&page)
}
