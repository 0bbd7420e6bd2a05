//! The flags of every command that uses a model, and what to do when it has to wait for one.

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::input;
use super::output::OutputFlags;
use super::ui::Ui;
use crate::assist::{Interruption, ModelSession, ReplySource, UnfinishedRun};
use crate::domain::Refusal;
use crate::model::{Model, Request, reply};
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct ModelFlags {
    /// Write the prompt and the reply's schema to this file, and stop
    #[arg(long, value_name = "FILE")]
    pub request: Option<PathBuf>,

    /// Continue with the reply in this file; with --request too, write any further request there
    #[arg(long, value_name = "FILE")]
    pub response: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct WaitingReport<'a> {
    branch: (),
    waiting: bool,
    /// The file that was written, or in a dry run its text.
    request: &'a str,
}

impl ModelFlags {
    pub fn uses_files(&self) -> bool {
        self.request.is_some() || self.response.is_some()
    }

    /// Opens the exchange with the model for the run called `run_name`. A dry run calls nothing, so it needs no model.
    pub fn session<'a>(
        &self,
        workspace: &'a Workspace,
        command: &str,
        run_name: &str,
        output: OutputFlags,
    ) -> Result<ModelSession<'a>> {
        let replies = if self.uses_files() || output.dry_run {
            let response = self.response.as_ref().map(|file| input::read(file, reply::MAX_BYTES)).transpose()?;
            ReplySource::Files { response, may_ask: self.request.is_some() }
        } else {
            let hint = format!(
                "set one with `git config improve.model claude` (or codex, gemini, or any command); or run \
                 `git improve {command} --request FILE`, have a model answer that file, and continue with --response"
            );
            ReplySource::Model(
                Model::configured(&workspace.settings.model)
                    .ok_or_else(|| Refusal::new("no model is configured", hint))?,
            )
        };
        Ok(ModelSession::new(UnfinishedRun::open(&workspace.repo, run_name, output.dry_run)?, replies))
    }

    /// Reports an error, or hands over the request that the run waits on.
    pub fn report_interruption(&self, ui: &Ui, interruption: Interruption, output: OutputFlags) -> Result<()> {
        let request = match interruption {
            Interruption::Failed(error) => return Err(error),
            Interruption::Waiting(request) => request,
        };
        if output.dry_run {
            return print_requests(ui, &[request], output);
        }
        let no_file = || {
            Refusal::new(
                "the reply is kept, and the run has another request",
                "run this again with --request FILE in place of --response",
            )
        };
        let file = self.request.as_ref().ok_or_else(no_file)?;
        ui.write_file(file, &request.text())?;
        let next = format!(
            "Have a model answer {0}, and save its reply. Then run this again with --response REPLY --request {0}",
            file.display()
        );
        output.report(ui, &WaitingReport { branch: (), waiting: true, request: &file.to_string_lossy() }, [next])
    }
}

/// Prints the requests that a dry run would send, one after the other.
pub fn print_requests(ui: &Ui, requests: &[Request], output: OutputFlags) -> Result<()> {
    let text = requests.iter().map(Request::text).collect::<Vec<_>>().join("\n");
    let report = WaitingReport { branch: (), waiting: true, request: &text };
    output.report(ui, &report, text.lines().map(str::to_owned))
}
