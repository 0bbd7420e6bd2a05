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
mod install;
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
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::ui::{Colour, Ui, open_workspace};

/// Stop correcting your coding agent for the same thing twice
///
/// Finds where an agent's work had to be fixed, by people or by the agent itself, and ranks what keeps recurring.
#[derive(Parser)]
#[command(name = "git-improve", bin_name = "git improve", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,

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
enum CliCommand {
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
    let cli = parse_arguments();
    let mut ui = Ui::new(if cli.no_color { Some(Colour::Never) } else { cli.color }, !cli.no_pager, cli.quiet);
    if cli.debug {
        debug::start();
    }
    let exit_code = dispatch(cli, &mut ui).unwrap_or_else(|error| ui.fail(&error));
    ::log::debug!("finished");
    exit_code
}

/// Builds the whole command line, with its help. The man page and the completions are made from it too.
fn command() -> clap::Command {
    help::decorate(Cli::command())
}

/// Parses the process's arguments. On wrong usage, or a request for help, it prints and exits.
fn parse_arguments() -> Cli {
    let mut command = command();
    let mut matches = command.get_matches_mut();
    Cli::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.format(&mut command).exit())
}

fn dispatch(cli: Cli, ui: &mut Ui) -> Result<ExitCode> {
    if let Some(directory) = &cli.directory {
        std::env::set_current_dir(directory).with_context(|| format!("cannot change to {}", directory.display()))?;
    }
    let Some(chosen) = cli.command else { return run_without_a_command(ui) };
    match chosen {
        CliCommand::Agenda(args) => agenda::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Show(args) => show::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Fetch(args) => fetch::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Corrections(args) => corrections::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Triage(args) => triage::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Note(args) => note::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Sync(args) => sync::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Log(args) => log::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Purge(args) => purge::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Capture(args) => capture::run(ui, &args)?,
        CliCommand::Hooks(args) => hooks::run(ui, &args)?,
        CliCommand::Doctor(args) => doctor::run(ui, &args)?,
        CliCommand::Propose(args) => propose::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Proposals(args) => proposals::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Rules(args) => rules::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Check(args) => return check::run(&open_workspace(ui)?, ui, &args),
        CliCommand::Eval(args) => return eval::run(&open_workspace(ui)?, ui, &args),
        CliCommand::Scan(args) => scan::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Revise(args) => revise::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Completions(args) => completions::run(ui, &args, command())?,
        CliCommand::Man(args) => man::run(ui, &args, &command())?,
        CliCommand::Distill(args) => distill::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Skill(args) => skill::run(ui, &args)?,
        CliCommand::Review(args) => review::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Refine(args) => refine::run(&open_workspace(ui)?, ui, &args)?,
        CliCommand::Demo(args) => demo::run(ui, &args)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Shows the agenda. Where there is none to show, the help comes before the reason.
fn run_without_a_command(ui: &mut Ui) -> Result<ExitCode> {
    match open_workspace(ui) {
        Ok(workspace) => agenda::run(&workspace, ui, &agenda::Args::default()).map(|()| ExitCode::SUCCESS),
        Err(error) => {
            ui.status(command().render_help().to_string());
            Err(error)
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Command;

    use super::command;
    use super::help::{GROUPS, examples, groups};
    use super::reference::entries;

    #[test]
    fn every_command_is_in_one_group() {
        for name in command().get_subcommands().filter(|command| !command.is_hide_set()).map(Command::get_name) {
            assert_eq!(GROUPS.iter().filter(|group| group.1.contains(&name)).count(), 1, "{name}");
        }
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        let root = command();
        for entry in groups(&root)
            .into_iter()
            .flat_map(|group| group.1)
            .filter(|command| !command.is_hide_set())
            .flat_map(entries)
        {
            let examples = examples(&entry.command);
            assert!(examples.iter().any(|example| example.contains(&entry.name)), "{} has no example", entry.name);
            for example in examples {
                let words = shlex::split(example.split_once("git improve ").unwrap().1).unwrap();
                let words = words.into_iter().take_while(|word| !["<", ">", "|", "&&"].contains(&word.as_str()));
                let parsed = command().try_get_matches_from(["git-improve".into()].into_iter().chain(words));
                assert!(parsed.is_ok(), "{example}\n{}", parsed.unwrap_err());
            }
            for argument in entry.command.get_arguments().filter(|argument| !argument.is_hide_set()) {
                assert!(argument.get_help().is_some(), "{} does not describe {}", entry.name, argument.get_id());
            }
        }
    }
}
