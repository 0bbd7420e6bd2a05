//! The command line as it is parsed and described.

use std::fmt::Write;

use clap::{Command, CommandFactory, FromArgMatches};

use super::Cli;

const GROUPS: [(&str, &[&str]); 4] = [
    ("Every week", &["agenda", "show", "triage", "propose", "check", "revise", "review"]),
    ("Evidence", &["fetch", "capture", "corrections", "scan", "note", "sync", "log", "purge"]),
    ("Rules", &["rules", "eval", "proposals", "distill", "refine"]),
    ("Set-up", &["demo", "hooks", "skill", "doctor", "completions", "man"]),
];

/// Git never passes `git improve --help` on: it looks for a man page, which `cargo install` does not bring.
const POINTERS: &str = "\
New here? Try `git improve demo`, then `git improve agenda --fetch` in your own clone.
`git improve help COMMAND` describes a command, with an example.
`git improve --help` needs the man page: `git improve man --install`.";

pub(super) fn parse() -> Cli {
    let mut command = command();
    Cli::from_arg_matches_mut(&mut command.get_matches_mut()).unwrap_or_else(|error| error.format(&mut command).exit())
}

pub fn command() -> Command {
    let command = Cli::command().mut_subcommands(share_examples);
    let (heading, name) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, members) in groups(&command) {
        let _ = writeln!(template, "\n{heading}{title}:{heading:#}");
        for member in members {
            let about = member.get_about().cloned().unwrap_or_default();
            let _ = writeln!(template, "  {name}{:<12}{name:#} {about}", member.get_name());
        }
    }
    let _ = write!(template, "\n{heading}Options:{heading:#}\n{{options}}\n\n{POINTERS}");
    command.help_template(template)
}

pub fn groups(root: &Command) -> Vec<(&'static str, Vec<&Command>)> {
    let members = |names: &[&str]| names.iter().filter_map(|name| root.find_subcommand(name)).collect();
    GROUPS.iter().map(|(title, names)| (*title, members(names))).collect()
}

/// The command lines in a command's closing help.
pub fn examples(command: &Command) -> Vec<String> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    text.lines()
        .filter_map(|line| line.strip_prefix("  "))
        .filter(|line| line.contains("git improve "))
        .map(Into::into)
        .collect()
}

/// Gives each action of a command those of the command's examples that invoke it.
fn share_examples(command: Command) -> Command {
    let (name, examples) = (command.get_name().to_owned(), examples(&command));
    command.mut_subcommands(|action| {
        let invocation = format!("git improve {name} {}", action.get_name());
        match examples.iter().find(|example| example.contains(&invocation)) {
            Some(example) if action.get_after_help().is_none() => action.after_help(format!("Example:\n  {example}")),
            _ => action,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::reference::entries;

    #[test]
    fn every_command_is_in_one_group() {
        for name in command().get_subcommands().filter(|one| !one.is_hide_set()).map(Command::get_name) {
            assert_eq!(GROUPS.iter().filter(|group| group.1.contains(&name)).count(), 1, "{name}");
        }
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        let root = command();
        for entry in
            groups(&root).into_iter().flat_map(|group| group.1).filter(|one| !one.is_hide_set()).flat_map(entries)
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
