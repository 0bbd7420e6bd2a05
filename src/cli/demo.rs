//! `git improve demo`.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::agenda;
use super::ui::Ui;
use crate::domain::Refusal;
use crate::history::demo;
use crate::workspace::Workspace;

/// Build a small sample history in a temporary folder, and show its agenda
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve demo --keep /tmp/sample")]
pub struct Args {
    /// Build it in this new or empty folder and leave it there, to try other commands on
    #[arg(long, value_name = "PATH")]
    keep: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(ui: &mut Ui, args: &Args) -> Result<()> {
    let temporary = tempfile::tempdir().context("cannot make a temporary folder")?;
    let folder = std::path::absolute(args.keep.as_deref().unwrap_or(temporary.path()))?;
    let in_use = Refusal::new(format!("{} is not empty", folder.display()), "name a new folder");
    // A folder that cannot be listed is usually not there yet. Any other cause is reported when it is written to.
    ensure!(!folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()), in_use);
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    demo::build(&folder)?;
    ui.status("A made-up web shop, with squash-merged pull requests by an agent. This is its real agenda.\n");
    let mut agenda = agenda::Args::default();
    agenda.json = args.json;
    let repo = crate::git::Repo::open(&folder)?;
    ui.configure(&repo.config());
    agenda::run(&Workspace::of(repo)?, ui, &agenda)?;
    ui.status(match args.keep {
        Some(_) => format!("\nThe sample is in {}; try the other commands there.", folder.display()),
        None => "\nTo explore this sample: git improve demo --keep PATH\nIn your own clone: git improve agenda --fetch"
            .into(),
    });
    Ok(())
}
