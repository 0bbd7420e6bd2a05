//! Choosing which of a repository's commands runs a check that keeps failing.

use std::collections::BTreeSet;

use super::commonest;
use crate::domain::CheckCommand;
use crate::domain::words::{code_spans, mentions};
use crate::history::{CheckRepair, KnownCheck};
use crate::instructions::commands::{ProjectCommand, ProjectCommands, has_program};

/// Finds the repository's own command for a check.
pub(super) fn command_for(
    project: &ProjectCommands,
    check: &KnownCheck,
    repairs: &[&CheckRepair],
) -> Option<CheckCommand> {
    let runs_check = |candidate: &&ProjectCommand| check.program_in(&candidate.body).is_some();
    let by_name = || {
        let named = |task: &String| project.commands.iter().find(|candidate| candidate.name.as_ref() == Some(task));
        check.tasks.iter().find_map(named).filter(|task| !(check.one_of_many && has_rival(project, check, task)))
    };
    // A repository may have several linters. If most repairs name one, the command has to run that one.
    let main_tool = commonest(repairs.iter().filter_map(|repair| repair.tool.as_deref()))
        .filter(|&(_, named)| named * 2 > repairs.len())
        .map(|(tool, _)| tool);
    let runs_main_tool = |candidate: &&ProjectCommand| main_tool.is_some_and(|tool| mentions(&candidate.body, tool));
    let defined = match by_name() {
        // A task that runs no known program itself hands on to others, which may run the tool.
        Some(task) if runs_main_tool(&task) || !runs_check(&task) => Some(task),
        task => {
            let mut running = project.commands.iter().filter(runs_check);
            running.clone().find(runs_main_tool).or(task).or_else(|| running.next())
        }
    };
    let given;
    let chosen = match defined {
        Some(command) => command,
        // For the other checks, the instructions tend to give an example that is about one test or one file.
        None if check.family() == "lint" => {
            given = project.given_by_instructions(|code| check.program_in(code).is_some())?;
            &given
        }
        None => return None,
    };
    let (stated_at, stated_as) = match instruction_to_run(project, check, chosen) {
        Some((place, other_command)) => (Some(place), other_command),
        None => (None, None),
    };
    Some(CheckCommand { command: chosen.command.clone(), defined_in: chosen.defined_in.clone(), stated_at, stated_as })
}

/// Finds where the instructions already give a command that does what `chosen` does. If that is another command, it
/// is returned too.
fn instruction_to_run(
    project: &ProjectCommands,
    check: &KnownCheck,
    chosen: &ProjectCommand,
) -> Option<(String, Option<String>)> {
    let program = check.program_in(&chosen.body);
    let does_the_same = |other: &&ProjectCommand| {
        (other.name.is_some() && other.name == chosen.name)
            || program.is_some_and(|program| other.runs_program(program))
    };
    // A line that spells the command out is more likely an order than one that only mentions its program.
    let place_of = |command: &ProjectCommand| {
        let in_full = project.stated_at(|line| line.contains(&command.command) && command.is_named_in(line));
        in_full.or_else(|| project.stated_at(|line| command.is_run_by(line)))
    };
    if let Some(place) = place_of(chosen).or_else(|| project.stated_at(|line| chosen.is_named_in(line))) {
        return Some((place, None));
    }
    let mut tried = BTreeSet::from([&chosen.command]);
    for alike in std::iter::once(chosen).chain(project.commands.iter().filter(does_the_same)) {
        for command in std::iter::once(alike).chain(project.callers_of(alike)) {
            if tried.insert(&command.command)
                && let Some(place) = place_of(command)
            {
                return Some((place, Some(command.short_form().to_owned())));
            }
        }
    }
    let program = program?;
    let place = project.stated_at(|line| gives_as_command(line, program))?;
    // A step of a hook or of CI has options that nobody would write down, so its program alone counts as naming it.
    Some((place, chosen.name.is_some().then(|| program.to_owned())))
}

/// Whether another task, apart from the subtasks of `task`, has one of a check's usual names as a word of its own name.
fn has_rival(project: &ProjectCommands, check: &KnownCheck, task: &ProjectCommand) -> bool {
    let own_name = task.name.as_deref().unwrap_or_default();
    let is_usual = |word: &str| check.tasks.iter().any(|usual| usual == word);
    let mut names = project.commands.iter().filter_map(|other| other.name.as_deref());
    names.any(|name| name.split(':').next() != Some(own_name) && name.split([':', '-', '_']).any(is_usual))
}

/// Whether a line of instructions has a program in a code span, or starts with it as a line of a shell block does.
fn gives_as_command(line: &str, program: &str) -> bool {
    let runs_it = |code: &str| has_program(code, program);
    code_spans(line).any(runs_it) || (line.trim_start().starts_with(program) && runs_it(line))
}

/// Whether the command for one check runs another too. A task that runs no known program itself hands on to other tasks,
/// and is taken to run them all.
pub(super) fn also_runs(
    project: &ProjectCommands,
    command: &CheckCommand,
    own: &KnownCheck,
    other: &KnownCheck,
) -> bool {
    let Some(defined) = project.commands.iter().find(|defined| defined.command == command.command) else {
        return false;
    };
    own.program_in(&defined.body).is_none() || other.program_in(&defined.body).is_some()
}
