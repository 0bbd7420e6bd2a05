//! The flags that every command that writes has in common.

use anyhow::Result;
use serde::Serialize;

use super::ui::Ui;

#[derive(clap::Args, Clone, Copy)]
pub struct OutputFlags {
    /// Say what would be done, and change nothing
    #[arg(long)]
    pub dry_run: bool,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl OutputFlags {
    /// Chooses between the wording for something that was done and that for a dry run.
    pub fn verb(self, done: &'static str, would_do: &'static str) -> &'static str {
        if self.dry_run { would_do } else { done }
    }

    /// Prints the result as JSON, or as a few lines.
    pub fn report(self, ui: &Ui, result: &impl Serialize, lines: impl IntoIterator<Item = String>) -> Result<()> {
        #[derive(Serialize)]
        struct WithDryRun<T> {
            dry_run: bool,
            #[serde(flatten)]
            result: T,
        }
        if self.json {
            return ui.json(&WithDryRun { dry_run: self.dry_run, result });
        }
        let mut page = ui.page();
        for line in lines {
            page.line(line);
        }
        ui.print(page.as_str())
    }
}
