//! Printing or installing a file that is meant for another program, such as the man page or a completion script.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::output::OutputFlags;
use super::ui::Ui;
use crate::domain::Refusal;

/// Returns a base folder of the XDG specification, which says to ignore a value that is not absolute.
pub fn users_folder(variable: &str, under_home: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(under_home)));
    Ok(folder.ok_or_else(|| Refusal::new("there is no home folder", format!("set HOME or {variable}")))?)
}

/// Prints a file's content. On a terminal it also names `installer`, the command that would install the file.
pub fn print(ui: &Ui, content: &str, installer: &str, output: OutputFlags) -> Result<()> {
    if output.json {
        return ui.json(&json!({ "content": content }));
    }
    ui.print(content)?;
    if std::io::stdout().is_terminal() {
        ui.status(format!("\nTo put this where it is found: {installer}"));
    }
    Ok(())
}

pub fn install(ui: &Ui, file: &Path, content: &str, output: OutputFlags) -> Result<()> {
    if !output.dry_run {
        let written =
            file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(file, content));
        let hint = "leave out --install to print it, and save it where you can";
        written.map_err(|error| Refusal::new(format!("cannot write {}: {error}", file.display()), hint))?;
    }
    let line = format!("{} {}", output.verb("Wrote", "Would write"), file.display());
    output.report(ui, &json!({ "path": file.to_string_lossy() }), [line])
}
