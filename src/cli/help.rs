//! The help: how commands are grouped, and their examples.

use clap::Command;

pub const GROUPS: [(&str, &[&str]); 5] = [
    ("Every week", &["agenda", "show", "propose", "triage", "review"]),
    ("Rules and repairs", &["check", "revise", "rules", "proposals", "eval"]),
    ("With a model", &["distill", "refine"]),
    ("Evidence", &["fetch", "scan", "corrections", "note", "capture", "sync", "log", "purge"]),
    ("Set-up", &["demo", "hooks", "skill", "doctor", "completions", "man"]),
];

/// Git never passes `git improve --help` on: it looks for a man page, which `cargo install` does not bring.
const POINTERS: &str = "\
New here? Try `git improve demo`, then `git improve agenda --fetch` in your own clone.
Three names are alike: `review` only measures, `revise` repairs files, and `refine` shortens rules.
`git improve help COMMAND` describes a command, with an example.
`git improve --help` needs the man page: `git improve man --install`.";

/// Gives the root command a help that lists the commands in groups, and gives each action its example.
pub fn decorate(root: Command) -> Command {
    let root = root.mut_subcommands(share_examples);
    let heading = *root.get_styles().get_header();
    let literal = *root.get_styles().get_literal();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, members) in groups(&root) {
        template += &format!("\n{heading}{title}:{heading:#}\n");
        for member in members {
            let about = member.get_about().cloned().unwrap_or_default();
            template += &format!("  {literal}{:<12}{literal:#} {about}\n", member.get_name());
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}\n\n{POINTERS}");
    root.help_template(template)
}

pub fn groups(root: &Command) -> Vec<(&'static str, Vec<&Command>)> {
    let members = |names: &[&str]| names.iter().filter_map(|name| root.find_subcommand(name)).collect();
    GROUPS.iter().map(|(title, names)| (*title, members(names))).collect()
}

/// Returns the command lines in a command's closing help.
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
    let name = command.get_name().to_owned();
    let examples = examples(&command);
    command.mut_subcommands(|action| {
        let invocation = format!("git improve {name} {}", action.get_name());
        match examples.iter().find(|example| example.contains(&invocation)) {
            Some(example) if action.get_after_help().is_none() => action.after_help(format!("Example:\n  {example}")),
            _ => action,
        }
    })
}
