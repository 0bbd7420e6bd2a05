//! The command line: one file per command, and the only code that prints.

mod agenda;
mod ask;
mod capture;
mod check;
mod check_args;
mod completions;
mod corrections;
mod debug;
mod demo;
mod distill;
mod doctor;
mod eval;
mod fetch;
mod flags;
mod help;
mod hooks;
mod input;
mod log;
mod man;
mod note;
mod output;
mod proposals;
mod propose;
mod purge;
mod reference;
mod refine;
mod review;
mod revise;
mod rules;
mod scan;
mod schemas;
mod show;
mod skill;
mod sync;
mod triage;
mod ui;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{Parser, Subcommand};

use self::output::Output;
use self::ui::{Colour, Ui, open_workspace};

/// Stop correcting your coding agent for the same thing twice
///
/// Finds where people corrected what an agent wrote, and ranks what keeps recurring.
#[derive(Parser)]
#[command(name = "git-improve", bin_name = "git improve", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Run as if started in this directory
    #[arg(short = 'C', value_name = "PATH", global = true, help_heading = "Global options")]
    directory: Option<PathBuf>,

    /// When to use colour [default: as color.improve or color.ui says]
    #[arg(long, value_name = "WHEN", global = true, help_heading = "Global options")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "always")]
    color: Option<Colour>,

    /// Do not use colour
    #[arg(long, global = true, help_heading = "Global options")]
    no_color: bool,

    /// Do not send output to a pager
    #[arg(long, global = true, help_heading = "Global options")]
    no_pager: bool,

    /// Show no progress and no hints
    #[arg(short, long, global = true, help_heading = "Global options")]
    quiet: bool,

    /// Say on stderr what was read, skipped and cached, why, and how long each stage took
    #[arg(long, global = true, help_heading = "Global options")]
    debug: bool,
}

#[derive(Subcommand)]
enum Command {
    Agenda(agenda::Args),
    Show(show::Args),
    Triage(triage::Args),
    Propose(propose::Args),
    Check(check::Args),
    Revise(revise::Args),
    Review(review::Args),
    Fetch(fetch::Args),
    Capture(capture::Args),
    Corrections(corrections::Args),
    Scan(scan::Args),
    Note(note::Args),
    Sync(sync::Args),
    Log(log::Args),
    Purge(purge::Args),
    Rules(rules::Args),
    Eval(eval::Args),
    Proposals(proposals::Args),
    Distill(distill::Args),
    Refine(refine::Args),
    Demo(demo::Args),
    Hooks(hooks::Args),
    Skill(skill::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let cli = help::parse();
    let mut ui = Ui::new(if cli.no_color { Some(Colour::Never) } else { cli.color }, !cli.no_pager, cli.quiet);
    if cli.debug {
        debug::start();
    }
    let exit_code = dispatch(cli, &mut ui).unwrap_or_else(|error| ui.fail(&error));
    ::log::debug!("finished");
    exit_code
}

fn dispatch(cli: Cli, ui: &mut Ui) -> Result<ExitCode> {
    if let Some(directory) = &cli.directory {
        std::env::set_current_dir(directory).with_context(|| format!("cannot change to {}", directory.display()))?;
    }
    match cli.command {
        Command::Agenda(args) => agenda::run(&open_workspace(ui)?, ui, &args)?,
        Command::Show(args) => show::run(&open_workspace(ui)?, ui, &args)?,
        Command::Fetch(args) => fetch::run(&open_workspace(ui)?, ui, &args)?,
        Command::Corrections(args) => corrections::run(&open_workspace(ui)?, ui, &args)?,
        Command::Triage(args) => triage::run(&open_workspace(ui)?, ui, &args)?,
        Command::Note(args) => note::run(&open_workspace(ui)?, ui, &args)?,
        Command::Sync(args) => sync::run(&open_workspace(ui)?, ui, &args)?,
        Command::Log(args) => log::run(&open_workspace(ui)?, ui, &args)?,
        Command::Purge(args) => purge::run(&open_workspace(ui)?, ui, &args)?,
        Command::Capture(args) => capture::run(ui, &args)?,
        Command::Hooks(args) => hooks::run(ui, &args)?,
        Command::Doctor(args) => doctor::run(ui, &args)?,
        Command::Propose(args) => propose::run(&open_workspace(ui)?, ui, &args)?,
        Command::Proposals(args) => proposals::run(&open_workspace(ui)?, ui, &args)?,
        Command::Rules(args) => rules::run(&open_workspace(ui)?, ui, &args)?,
        Command::Check(args) => return check::run(&open_workspace(ui)?, ui, &args),
        Command::Eval(args) => return eval::run(&open_workspace(ui)?, ui, &args),
        Command::Scan(args) => scan::run(&open_workspace(ui)?, ui, &args)?,
        Command::Revise(args) => revise::run(&open_workspace(ui)?, ui, &args)?,
        Command::Completions(args) => completions::run(ui, &args)?,
        Command::Man(args) => man::run(ui, &args)?,
        Command::Distill(args) => distill::run(&open_workspace(ui)?, ui, &args)?,
        Command::Skill(args) => skill::run(ui, &args)?,
        Command::Review(args) => review::run(&open_workspace(ui)?, ui, &args)?,
        Command::Refine(args) => refine::run(&open_workspace(ui)?, ui, &args)?,
        Command::Demo(args) => demo::run(ui, &args)?,
    }
    Ok(ExitCode::SUCCESS)
}
