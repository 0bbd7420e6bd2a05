//! The reference to every command, made from what parses them: a man page, or Markdown.

use anyhow::Result;
use clap::{Arg, Command};
use clap_mangen::Man;
use roff::{Roff, bold, roman};

use super::help::{self, examples};

const EXIT_CODES: [(&str, &str); 3] = [
    ("0", "Done, whatever was found"),
    ("1", "`check` or `eval run` found a failure"),
    ("2", "Wrong usage, a refusal or an error, with the cause and a hint"),
];

/// A command that does something itself, as opposed to one that only has subcommands.
pub struct ReferenceEntry {
    /// The name as it is typed, such as `git improve rules list`.
    pub name: String,
    pub command: Command,
}

/// Returns an entry for each of a command's actions, or for the command itself if it has none.
pub fn entries(command: &Command) -> Vec<ReferenceEntry> {
    let name = format!("git improve {}", command.get_name());
    if !command.has_subcommands() {
        return vec![ReferenceEntry { name, command: command.clone() }];
    }
    let entry =
        |action: &Command| ReferenceEntry { name: format!("{name} {}", action.get_name()), command: action.clone() };
    command.get_subcommands().filter(|action| !action.is_hide_set()).map(entry).collect()
}

impl ReferenceEntry {
    fn usage(&self) -> String {
        self.command.clone().bin_name(&self.name).render_usage().to_string().replace("Usage: ", "")
    }

    fn paragraphs(&self) -> Vec<String> {
        let about = self.command.get_long_about().or(self.command.get_about()).cloned().unwrap_or_default();
        about.to_string().split("\n\n").map(|text| format!("{}.", text.trim_end_matches('.'))).collect()
    }
}

pub fn man_page(root: &Command) -> Result<String> {
    let man = Man::new(root.clone()).manual("Git Manual").title("GIT-IMPROVE");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    let mut roff = Roff::new();
    roff.control("SH", ["SYNOPSIS"]).text([bold("git improve"), roman(" [OPTIONS] <COMMAND>")]).to_writer(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    for (title, members) in help::groups(root) {
        Roff::new().control("SH", [&*format!("COMMANDS: {}", title.to_uppercase())]).to_writer(&mut page)?;
        for entry in members.into_iter().flat_map(entries) {
            page.extend(man_entry(&entry)?.bytes());
        }
    }
    let mut roff = Roff::new();
    roff.control("SH", ["EXIT STATUS"]);
    for (code, meaning) in EXIT_CODES {
        roff.control("TP", []).text([bold(code)]).text([roman(meaning)]);
    }
    roff.to_writer(&mut page)?;
    // Each part comes with the same preamble, which one page needs once.
    let preamble = Roff::new().render();
    Ok(preamble.clone() + &String::from_utf8(page)?.replace(&preamble, ""))
}

fn man_entry(entry: &ReferenceEntry) -> Result<String> {
    let mut start = Roff::new();
    start.control("SS", [&*entry.usage()]);
    for paragraph in entry.paragraphs() {
        start.control("PP", []).text([roman(paragraph)]);
    }
    let mut options = Vec::new();
    Man::new(entry.command.clone().disable_help_flag(true)).render_options_section(&mut options)?;
    // The options belong to this entry's subsection, so their own section heading is dropped.
    let options: String =
        String::from_utf8(options)?.split_inclusive('\n').filter(|line| !line.starts_with(".SH")).collect();
    let mut end = Roff::new();
    for example in examples(&entry.command) {
        end.control("PP", []).text([roman("Example: "), bold(example)]);
    }
    Ok(start.render() + &options + &end.render())
}

pub fn markdown(root: &Command) -> String {
    let codes: String = EXIT_CODES.iter().map(|(code, meaning)| format!("| {code} | {meaning} |\n")).collect();
    let mut blocks = vec![
        "# Commands".into(),
        "This page is the output of `git improve man --markdown`. Every command takes these options:".into(),
        table(root),
        format!("| Exit code | Meaning |\n| --- | --- |\n{codes}"),
    ];
    for (title, members) in help::groups(root) {
        blocks.push(format!("## {title}"));
        for entry in members.into_iter().flat_map(entries) {
            blocks
                .push(format!("### `{}`", entry.usage().trim_start_matches("git improve ").replace(" [OPTIONS]", "")));
            blocks.push(entry.paragraphs().join(" "));
            blocks.push(examples(&entry.command).iter().map(|example| format!("    {example}\n")).collect());
            blocks.push(table(&entry.command));
        }
    }
    blocks.iter().filter(|block| !block.is_empty()).map(|block| block.trim_end()).collect::<Vec<_>>().join("\n\n")
        + "\n"
}

fn table(command: &Command) -> String {
    // Only a built command knows how its arguments are written.
    let mut command = command.clone().disable_help_flag(true).disable_version_flag(true);
    command.build();
    let rows: String = command.get_arguments().filter(|argument| !argument.is_hide_set()).map(row).collect();
    if rows.is_empty() { rows } else { format!("| Argument | Meaning |\n| --- | --- |\n{rows}") }
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().filter(|_| argument.get_long().is_some()).map(|short| format!("-{short}, "));
    let mut meaning = argument.get_help().cloned().unwrap_or_default().to_string();
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values().into_iter().filter(|value| !value.is_hide_set());
        let values: Vec<String> = values.map(|value| format!("`{}`", value.get_name())).collect();
        if !values.is_empty() {
            meaning += &format!(": {}", values.join(", "));
        }
        for default in argument.get_default_values() {
            meaning += &format!(" [default: {}]", default.display());
        }
    }
    format!("| `{}{argument}` | {} |\n", short.unwrap_or_default(), meaning.replace('|', "\\|"))
}
