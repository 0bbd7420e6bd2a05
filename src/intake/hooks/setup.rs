//! What `hooks install` and `hooks uninstall` do, to git's hooks and to agents' settings together.

use std::path::PathBuf;

use anyhow::Result;

use super::Hook;
use super::agents::{AgentCli, AgentSettings};
use super::install::HookFolder;
use crate::git::Repo;
use crate::intake::snapshots;

/// Installs git's hooks, and those of the agents. Returns the files that this changes, or would change.
pub fn install(repo: &Repo, agents: &[AgentCli], dry_run: bool) -> Result<Vec<PathBuf>> {
    let folder = checked_folder(repo)?;
    let mut files = Vec::new();
    for &agent in agents {
        let settings = AgentSettings::read(repo, agent)?;
        settings.install(dry_run)?;
        files.push(settings.path);
    }
    if !dry_run {
        folder.install()?;
    }
    files.extend(Hook::ALL.map(|hook| folder.hook_path(hook)));
    Ok(files)
}

/// Removes the hooks of the agents, or every hook if none is named. Returns the files as [`install`] does.
pub fn uninstall(repo: &Repo, agents: &[AgentCli], dry_run: bool) -> Result<Vec<PathBuf>> {
    let folder = checked_folder(repo)?;
    let removes_everything = agents.is_empty();
    let agents = if removes_everything { installed_agents(repo)? } else { agents.to_vec() };
    let mut files = Vec::new();
    for agent in agents {
        let settings = AgentSettings::read(repo, agent)?;
        settings.uninstall(dry_run)?;
        files.push(settings.path);
    }
    if removes_everything {
        if !dry_run {
            folder.uninstall()?;
            snapshots::delete_all(repo)?;
        }
        files.extend(Hook::ALL.map(|hook| folder.hook_path(hook)));
    }
    Ok(files)
}

/// The agents whose settings in the work tree take snapshots.
pub fn installed_agents(repo: &Repo) -> Result<Vec<AgentCli>> {
    let mut installed = Vec::new();
    if let Some(root) = repo.work_tree() {
        for agent in AgentCli::ALL {
            if agent.is_installed(&root)? {
                installed.push(agent);
            }
        }
    }
    Ok(installed)
}

/// The hooks folder, unless a cloned link leads from it out of the repository.
fn checked_folder(repo: &Repo) -> Result<HookFolder<'_>> {
    let folder = HookFolder::of(repo)?;
    // Git has already followed the links in the path that it reports, so the configured path is checked.
    if let Some(root) = repo.work_tree()
        && let Some(configured) = repo.config().get("core.hooksPath")
    {
        repo.ensure_no_way_out(&root.join(configured))?;
    }
    Ok(folder)
}
