use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Output, Ui, reference};
use crate::domain::Refusal;
use crate::exec::Job;

const PAGE: &str = "man1/git-improve.1";

/// Print or install the man page, which `git improve --help` opens
///
/// Git handles `git improve --help` itself, by running `man git-improve`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve man --install")]
pub struct Args {
    /// Write it under this folder of man pages [default: share/man beside the bin folder of git-improve]
    #[arg(long, value_name = "FOLDER")]
    install: Option<Option<PathBuf>>,

    /// Print the same reference as Markdown
    #[arg(long, conflicts_with_all = ["install", "json"])]
    markdown: bool,

    /// Print the JSON Schema of what the commands print with --json
    #[arg(long, conflicts_with_all = ["install", "json", "markdown"])]
    schemas: bool,

    #[command(flatten)]
    output: Output,
}

pub fn run(ui: &Ui, args: &Args) -> Result<()> {
    if args.markdown {
        return ui.print(&reference::markdown());
    }
    if args.schemas {
        return ui.print(&format!("{:#}\n", super::schemas::document()));
    }
    let page = reference::man_page()?;
    let Some(asked) = &args.install else { return print(ui, &page, "git improve man --install", args.output) };
    let folder = match (asked, beside_the_program()) {
        (Some(folder), _) => std::path::absolute(folder)?,
        (None, Some(folder)) => folder,
        (None, None) => users_folder("XDG_DATA_HOME", ".local/share")?.join("man"),
    };
    install(ui, &folder.join(PAGE), &page, args.output)?;
    if !args.output.dry_run {
        match Job::program("man", ["-w", "git-improve"], Duration::from_secs(10)).output() {
            Ok(found) if found.contains("git-improve.1") => ui.status("Now try: git improve --help"),
            _ => ui.status(format!(
                "man does not find it. Where man is installed, add this to your shell's profile:\n  \
                 export MANPATH=\"{}:$MANPATH\"\nWithout man, use: git improve help",
                folder.display()
            )),
        }
    }
    Ok(())
}

/// For each `bin` on the PATH, man searches the `share/man` beside it, on Linux and on macOS alike.
fn beside_the_program() -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let bin =
        std::env::split_paths(&path).find(|folder| folder.is_absolute() && folder.join("git-improve").is_file())?;
    let folder = bin.parent().filter(|_| bin.ends_with("bin"))?.join("share/man");
    let target = folder.join(PAGE);
    let is_writable = tempfile::tempfile_in(target.ancestors().find(|above| above.is_dir())?).is_ok();
    is_writable.then_some(folder)
}

/// A base folder of the XDG specification, which ignores a value that is not absolute.
pub fn users_folder(variable: &str, under_home: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(under_home)));
    Ok(folder.ok_or_else(|| Refusal::new("there is no home folder", format!("set HOME or {variable}")))?)
}

/// Prints a file that is meant for another program.
pub fn print(ui: &Ui, content: &str, installer: &str, output: Output) -> Result<()> {
    if output.json {
        return ui.json(&json!({ "content": content }));
    }
    ui.print(content)?;
    if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        ui.status(format!("\nTo put this where it is found: {installer}"));
    }
    Ok(())
}

pub fn install(ui: &Ui, file: &Path, content: &str, output: Output) -> Result<()> {
    if !output.dry_run {
        let written =
            file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(file, content));
        let hint = "leave out --install to print it, and save it where you can";
        written.map_err(|error| Refusal::new(format!("cannot write {}: {error}", file.display()), hint))?;
    }
    let line = format!("{} {}", output.verb("Wrote", "Would write"), file.display());
    output.report(ui, &json!({ "path": file.to_string_lossy() }), [line])
}
