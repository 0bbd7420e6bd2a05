//! Whether a hook that has just fired was installed for the repository that it fired in.

use anyhow::Result;
use clap::ValueEnum;

use super::agents::AgentCli;
use super::install::{HookFolder, has_block};
use super::managers::HookManager;
use super::{Hook, opt_in};
use crate::git::Repo;

/// The marked block sets this variable. A line that a person gave to a hook manager does not.
const BLOCK_VARIABLE: &str = "GIT_IMPROVE_HOOK";

/// This runs on every commit, so it starts git only for a `core.hooksPath` that git must expand.
pub fn git_hook_may_record(repo: &Repo, hook: Hook) -> Result<bool> {
    if std::env::var_os(BLOCK_VARIABLE).is_none() || opt_in::is_set(&repo.local_config()) {
        return Ok(true);
    }
    let root = repo.work_tree().unwrap_or_else(|| repo.common_dir());
    let default_folder = repo.common_dir().join("hooks");
    let folder = match repo.config().get("core.hooksPath") {
        None => default_folder.clone(),
        Some(configured) if configured.starts_with(['~', '%']) => repo.hooks_folder()?,
        Some(configured) => root.join(configured),
    };
    if opt_in::is_own_folder(repo, &folder) {
        return Ok(true);
    }
    // A shared hook often goes on to run the repository's own hook, or its hook manager.
    if opt_in::is_own_folder(repo, &default_folder) && has_block(&default_folder.join(hook.as_str()), hook)? {
        return Ok(true);
    }
    for manager in HookManager::ALL {
        if manager.captures(&root, hook)? {
            return Ok(true);
        }
    }
    log::debug!("skipped {hook}: the hooks in {} were not installed for this repository", folder.display());
    Ok(false)
}

/// An agent runs the hooks in its user-level settings in every repository. They record only where hooks are installed.
pub fn agent_hook_may_record(repo: &Repo, agent_name: &str) -> Result<bool> {
    // This tool installs nothing for an agent that it does not know, so a person wrote that command.
    let Ok(agent) = AgentCli::from_str(agent_name, true) else { return Ok(true) };
    if !agent.is_installed_for_user()? {
        return Ok(true);
    }
    if let Some(root) = repo.work_tree()
        && agent.is_installed(&root)?
    {
        return Ok(true);
    }
    let has_git_hooks = HookFolder::of(repo)?.statuses()?.iter().any(|status| status.state.is_recording());
    if !has_git_hooks {
        log::debug!("skipped the snapshot: no hooks were installed for this repository");
    }
    Ok(has_git_hooks)
}
