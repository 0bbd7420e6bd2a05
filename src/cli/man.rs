//! `git improve man`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::install::{install, print, users_folder};
use super::output::OutputFlags;
use super::reference;
use super::ui::Ui;
use crate::exec::Job;

const PAGE: &str = "man1/git-improve.1";
const MAN_TIMEOUT: Duration = Duration::from_secs(10);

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
    output: OutputFlags,
}

pub fn run(ui: &Ui, args: &Args, root: &clap::Command) -> Result<()> {
    if args.markdown {
        return ui.print(&reference::markdown(root));
    }
    if args.schemas {
        return ui.print(&format!("{:#}\n", super::schemas::document()));
    }
    let page = reference::man_page(root)?;
    let Some(asked) = &args.install else { return print(ui, &page, "git improve man --install", args.output) };
    let folder = match (asked, beside_the_program()) {
        (Some(folder), _) => std::path::absolute(folder)?,
        (None, Some(folder)) => folder,
        (None, None) => users_folder("XDG_DATA_HOME", ".local/share")?.join("man"),
    };
    install(ui, &folder.join(PAGE), &page, args.output)?;
    if !args.output.dry_run {
        match Job::program("man", ["-w", "git-improve"], MAN_TIMEOUT).output() {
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

/// Returns the `share/man` folder beside the `bin` folder that holds git-improve, if it can be written to. For each
/// `bin` on the PATH, man searches that folder, on Linux and on macOS alike.
fn beside_the_program() -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let bin =
        std::env::split_paths(&path).find(|folder| folder.is_absolute() && folder.join("git-improve").is_file())?;
    let folder = bin.parent().filter(|_| bin.ends_with("bin"))?.join("share/man");
    let target = folder.join(PAGE);
    let is_writable = tempfile::tempfile_in(target.ancestors().find(|above| above.is_dir())?).is_ok();
    is_writable.then_some(folder)
}
