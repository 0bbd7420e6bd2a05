//! `git improve hooks`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::output::OutputFlags;
use super::ui::Ui;
use crate::intake::hooks::agents::AgentCli;
use crate::intake::hooks::install::{HookFolder, HookState, HookStatus};
use crate::intake::hooks::managers::HookManager;
use crate::intake::hooks::setup;
use crate::workspace;

/// Install, remove or inspect the hooks that capture corrections as they happen
///
/// Hooks only capture. They are silent, never fail a git command, and do nothing if git-improve is gone.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git improve hooks install --agent claude
  git improve hooks status
  git improve hooks uninstall")]
pub struct Args {
    #[command(subcommand)]
    action: HooksAction,
}

#[derive(clap::Subcommand)]
enum HooksAction {
    /// Add the post-commit, post-merge and post-rewrite hooks, keeping any that are there
    Install(InstallArgs),
    /// Remove what `install` added; with --agent, only that agent's hooks
    #[command(mut_arg("agent", |agent| agent.help("Remove only the hooks of this agent (repeatable)")))]
    Uninstall(InstallArgs),
    /// Say which hooks run, and what to add where a hook manager owns them
    Status {
        /// Give the lines for this hook manager, whether or not it is in use
        #[arg(long)]
        manager: Option<HookManager>,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
struct InstallArgs {
    /// Also take snapshots around this agent's turns, through its own hooks (repeatable)
    #[arg(long, value_delimiter = ',')]
    agent: Vec<AgentCli>,

    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct HooksReport {
    hooks: Vec<HookStatus>,
    agents: Vec<AgentCli>,
    manager: Option<HookManager>,
    /// What to add to each manager's own file.
    lines: serde_json::Map<String, serde_json::Value>,
}

pub fn run(ui: &mut Ui, args: &Args) -> Result<()> {
    let repo = workspace::open_repository()?;
    let (output, changed_files) = match &args.action {
        HooksAction::Status { json, .. } => (OutputFlags { json: *json, dry_run: false }, Vec::new()),
        HooksAction::Install(args) => (args.output, setup::install(&repo, &args.agent, args.output.dry_run)?),
        HooksAction::Uninstall(args) => (args.output, setup::uninstall(&repo, &args.agent, args.output.dry_run)?),
    };
    // Installing may have changed the repository's config, which is read once when it is opened.
    let repo = repo.reopen()?;
    let folder = HookFolder::of(&repo)?;
    let report = HooksReport {
        hooks: folder.statuses()?,
        agents: setup::installed_agents(&repo)?,
        manager: folder.manager(),
        lines: HookManager::ALL.iter().map(|manager| (manager.to_string(), manager.lines().into())).collect(),
    };
    let mut lines = Vec::new();
    if output.dry_run {
        lines.extend(changed_files.iter().map(|path| format!("Would change {}", path.display())));
    }
    lines.extend(describe(&report));
    if folder.has_renamed_hook() {
        lines.push("A hook of yours runs under another name. To give it its own: git improve hooks install".into());
    }
    lines.extend(advice(&report, &args.action));
    output.report(ui, &report, lines)
}

fn describe(report: &HooksReport) -> Vec<String> {
    let mut lines = Vec::new();
    for status in &report.hooks {
        lines.push(format!("{:<13} {:<10} {}", status.hook, status.state, status.path.display()));
    }
    for agent in &report.agents {
        lines.push(format!("{agent:<13} {:<10} snapshots around its turns", HookState::Installed));
    }
    if report.agents.contains(&AgentCli::Codex) {
        lines.push("Codex skips a hook until you have trusted it there.".into());
    }
    lines
}

/// Says what the user can do so that every hook runs, and keeps running.
fn advice(report: &HooksReport, action: &HooksAction) -> Vec<String> {
    let all_are = |state: HookState| report.hooks.iter().all(|status| status.state == state);
    match action {
        HooksAction::Status { manager: Some(manager), .. } => return manager_advice(*manager),
        HooksAction::Uninstall(_) => return Vec::new(),
        HooksAction::Status { .. } | HooksAction::Install(_) => {}
    }
    if all_are(HookState::Managed) {
        Vec::new()
    } else if let Some(manager) = report.manager {
        manager_advice(manager)
    } else if all_are(HookState::Installed) {
        Vec::new()
    } else {
        vec!["To install: git improve hooks install".into()]
    }
}

fn manager_advice(manager: HookManager) -> Vec<String> {
    let heading = format!("{manager} writes its hooks afresh, without ours. To keep capturing, add:");
    let mut lines = vec![String::new(), heading, String::new()];
    lines.extend(manager.lines().lines().map(str::to_owned));
    lines
}
