use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Context, Output, Ui};
use crate::domain::Refusal;
use crate::intake::hooks::Hook;
use crate::intake::hooks::agents::Agent;
use crate::intake::hooks::install::{Hooks, Manager, State, Status};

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
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add the post-commit, post-merge and post-rewrite hooks, keeping any that are there
    Install(Change),
    /// Remove what `install` added; with --agent, only that agent's hooks
    #[command(mut_arg("agent", |agent| agent.help("Remove only the hooks of this agent (repeatable)")))]
    Uninstall(Change),
    /// Say which hooks run, and what to add where a hook manager owns them
    Status {
        /// Give the lines for this hook manager, whether or not it is in use
        #[arg(long)]
        manager: Option<Manager>,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
struct Change {
    /// Also take snapshots around this agent's turns, through its own hooks (repeatable)
    #[arg(long, value_delimiter = ',')]
    agent: Vec<Agent>,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    hooks: Vec<Status>,
    agents: Vec<Agent>,
    manager: Option<Manager>,
    /// What to add to each manager's own file.
    lines: serde_json::Map<String, serde_json::Value>,
}

pub fn run(ui: &mut Ui, args: &Args) -> Result<()> {
    let repo = Context::repository()?;
    let (hooks, root) = (Hooks::of(&repo)?, repo.work_tree());
    let installed_agents = || {
        Agent::ALL
            .into_iter()
            .filter(|agent| root.as_ref().is_some_and(|root| agent.is_installed(root)))
            .collect::<Vec<_>>()
    };
    let mut lines = Vec::new();
    let (output, asked) = match &args.action {
        Action::Status { manager, json } => (Output { json: *json, dry_run: false }, *manager),
        Action::Install(change) | Action::Uninstall(change) => {
            let (install, dry_run) = (matches!(args.action, Action::Install(_)), change.output.dry_run);
            let everything = !install && change.agent.is_empty();
            for agent in if everything { installed_agents() } else { change.agent.clone() } {
                let root = root
                    .as_ref()
                    .ok_or_else(|| Refusal::new("an agent's hooks need a work tree", "run this in one"))?;
                agent.set(&repo, root, install, dry_run)?;
                lines.extend(dry_run.then(|| format!("Would change {}", agent.path(root).display())));
            }
            if let Some((root, folder)) = root.as_ref().zip(repo.config().get("core.hooksPath")) {
                repo.ensure_no_way_out(&root.join(folder))?;
            }
            for hook in Hook::ALL.into_iter().filter(|_| install || everything) {
                match (dry_run, install) {
                    (true, _) => lines.push(format!("Would change {}", hooks.status(hook).path.display())),
                    (false, true) => hooks.install(hook)?,
                    (false, false) => hooks.uninstall(hook)?,
                }
            }
            (change.output, None)
        }
    };
    let (statuses, agents): (Vec<Status>, _) = (Hook::ALL.map(|hook| hooks.status(hook)).into(), installed_agents());
    lines.extend(
        statuses.iter().map(|status| format!("{:<13} {:<10} {}", status.hook, status.state, status.path.display())),
    );
    lines.extend(agents.iter().map(|agent| format!("{agent:<13} {:<10} snapshots around its turns", State::Installed)));
    if agents.contains(&Agent::Codex) {
        lines.push("Codex skips a hook until you have trusted it there.".into());
    }
    let unmanaged =
        statuses.iter().any(|status| status.state != State::Managed) && !matches!(args.action, Action::Uninstall(_));
    match asked.or(hooks.manager().filter(|_| unmanaged)) {
        Some(manager) => {
            lines.extend([
                String::new(),
                format!("{manager} writes its hooks afresh, without ours. To keep capturing, add:"),
                String::new(),
            ]);
            lines.extend(manager.lines().lines().map(str::to_owned));
        }
        None if unmanaged && statuses.iter().any(|status| status.state != State::Installed) => {
            lines.push("To install: git improve hooks install".into())
        }
        None => {}
    }
    let snippets: serde_json::Map<_, _> =
        Manager::ALL.iter().map(|manager| (manager.to_string(), manager.lines().into())).collect();
    output.report(ui, &Report { hooks: statuses, agents, manager: hooks.manager(), lines: snippets }, lines)
}
