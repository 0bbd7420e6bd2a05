//! `git improve check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::input;
use super::ui::Ui;
use crate::domain::{MAX_FILE_BYTES, Oid};
use crate::eval::add_earlier_fixes;
use crate::report::{self, Page};
use crate::rules::RuleProblem;
use crate::rules::check::messages::{ChangeMessage, MessageKind};
use crate::rules::check::run;
use crate::rules::gate::{ChangeToCheck, Gate};
use crate::workspace::Workspace;

/// Run the rules on added lines: by default, those of this branch and of uncommitted work
///
/// The commit messages are checked too, by the rules about words and about messages. Exits 1 if a rule with `level: error` is broken, and 2 if a rule cannot be read or the branch's base cannot be found.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve check origin/main..HEAD --format github")]
pub struct Args {
    /// Check what these commits add: A..B, or A for A..HEAD
    range: Option<String>,

    /// Check what is staged
    #[arg(long, conflicts_with = "range")]
    staged: bool,

    /// Also check this pull request title, with the rules about words and about messages
    #[arg(long, visible_alias = "title", value_name = "TEXT", allow_hyphen_values = true)]
    pr_title: Option<String>,

    /// Also check this pull request body, with the rules about words
    #[arg(long, visible_alias = "body", value_name = "TEXT", allow_hyphen_values = true)]
    pr_body: Option<String>,

    /// Read the body, or a commit message, from a file, or - for stdin
    #[arg(long, visible_alias = "body-file", value_name = "FILE", conflicts_with = "pr_body")]
    pr_body_file: Option<PathBuf>,

    /// Exit 1 for any violation
    #[arg(long)]
    strict: bool,

    #[arg(long, value_enum, default_value_t, help = "The form of the output")]
    format: CheckFormat,

    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum CheckFormat {
    #[default]
    Text,
    Json,
    Sarif,
    Github,
}

#[derive(Serialize, JsonSchema)]
pub struct CheckReport<'a> {
    #[serde(flatten)]
    result: &'a run::CheckResult,
    base: Oid,
    problems: &'a [RuleProblem],
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<ExitCode> {
    let change = match &args.range {
        Some(range) => ChangeToCheck::Range(range),
        None if args.staged => ChangeToCheck::Staged,
        None => ChangeToCheck::Branch,
    };
    let gate = Gate::new(&workspace.repo, &workspace.head, change)?;
    let messages = if gate.reads_messages() { given_messages(workspace, args)? } else { Vec::new() };
    let mut result = gate.run(messages)?;
    // An example only helps, so the check's result stands without it.
    if let Err(error) = add_earlier_fixes(&workspace.repo, workspace.head.tree, &gate.rules, &mut result.violations) {
        ui.warn(format!("cannot show how these were fixed before: {error:#}"));
    }

    let format = if args.json { CheckFormat::Json } else { args.format };
    match format {
        CheckFormat::Text => {
            let mut page = ui.page();
            report::check::text(&mut page, &result, &gate.rules);
            ui.print(page.as_str())?;
        }
        CheckFormat::Github => {
            let mut page = Page::new(false);
            report::check::github(&mut page, &result);
            ui.print(page.as_str())?;
        }
        CheckFormat::Sarif => ui.print(&format!("{:#}\n", report::check::sarif(&result, &gate.rules)))?,
        CheckFormat::Json => {
            ui.json(&CheckReport { result: &result, base: gate.base(), problems: &gate.rules.problems })?
        }
    }
    Ok(if gate.passes(&result, args.strict)? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn given_messages(workspace: &Workspace, args: &Args) -> Result<Vec<ChangeMessage>> {
    let mut given = Vec::new();
    if let Some(title) = &args.pr_title {
        given.push(ChangeMessage { kind: MessageKind::PullRequestTitle, text: title.clone() });
    }
    if let Some(body) = &args.pr_body {
        given.push(ChangeMessage { kind: MessageKind::PullRequestBody, text: body.clone() });
    }
    if let Some(file) = &args.pr_body_file {
        given.push(ChangeMessage::from_file(&workspace.repo, file, input::read(file, MAX_FILE_BYTES)?));
    }
    Ok(given)
}
