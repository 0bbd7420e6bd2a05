//! Putting the git hooks in place beside whatever is there, and taking them out again.
//!
//! A shell script gets a marked block. Any other hook is set aside, and called from a new script.

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::files::{is_executable, read_if_present, remove_if_present, replace_script};
use super::managers::HookManager;
use super::set_aside::{self, SetAside, is_present};
use super::{Hook, opt_in, script};
use crate::domain::spelled_enum;
use crate::git::Repo;

spelled_enum! {
    pub enum HookState {
        Installed = "installed",
        /// A hook manager's own configuration runs it.
        Managed = "managed",
        Missing = "missing",
        NotExecutable = "not-executable",
    }
}

impl HookState {
    pub fn is_recording(self) -> bool {
        matches!(self, Self::Installed | Self::Managed)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct HookStatus {
    pub hook: Hook,
    pub state: HookState,
    pub path: PathBuf,
}

/// The folder from which git runs a repository's hooks.
pub struct HookFolder<'r> {
    repo: &'r Repo,
    pub path: PathBuf,
    /// The work tree, or the git directory of a bare repository.
    root: PathBuf,
    /// Other repositories may run these hooks too.
    is_shared: bool,
}

impl<'r> HookFolder<'r> {
    pub fn of(repo: &'r Repo) -> Result<Self> {
        let path = repo.hooks_folder()?;
        let root = repo.work_tree().unwrap_or_else(|| repo.common_dir());
        Ok(Self { repo, is_shared: !opt_in::is_own_folder(repo, &path), path, root })
    }

    pub(super) fn hook_path(&self, hook: Hook) -> PathBuf {
        self.path.join(hook.as_str())
    }

    pub(super) fn install(&self) -> Result<()> {
        for hook in Hook::ALL {
            // This also brings the hook of an earlier version up to date.
            self.remove_hook(hook)?;
            self.add_hook(hook)?;
        }
        if self.is_shared {
            opt_in::join(self.repo, &self.path)?;
        }
        Ok(())
    }

    /// Leaves every hook as it was before [`Self::install`], unless another repository still uses them.
    pub(super) fn uninstall(&self) -> Result<()> {
        let other_users = opt_in::leave(self.repo, &self.path)?;
        if other_users > 0 {
            log::debug!("kept the hooks in {}: {other_users} other repositories use them", self.path.display());
            return Ok(());
        }
        for hook in Hook::ALL {
            self.remove_hook(hook)?;
        }
        if self.path.is_dir() {
            self.set_aside()?.remove_if_unused()?;
        }
        Ok(())
    }

    fn set_aside(&self) -> Result<SetAside> {
        let set_aside = SetAside::beside(&self.path)?;
        self.repo.ensure_no_way_out(&set_aside.folder)?;
        Ok(set_aside)
    }

    fn add_hook(&self, hook: Hook) -> Result<()> {
        let path = self.hook_path(hook);
        let block = script::block(hook, self.binary().as_deref());
        if !is_present(&path) {
            return replace_script(&path, format!("{}{block}", script::SHEBANG).as_bytes());
        }
        // A link's target is not ours to edit, and a hook that is switched off must stay so.
        if !path.is_symlink()
            && is_executable(&path)
            && let Some(edited) = script::with_block(&read_hook(&path)?, &block)
        {
            return replace_script(&path, &edited);
        }
        self.set_aside()?.put(hook)?;
        replace_script(&path, script::wrapper(hook, &block).as_bytes())
    }

    /// This program's path, since desktop git clients often run hooks with a short PATH.
    fn binary(&self) -> Option<PathBuf> {
        // Hooks in a configured folder may be committed, so they must not name a path on this machine.
        if self.repo.config().get("core.hooksPath").is_some() {
            return None;
        }
        // Without the path, the hook still finds the program on the PATH.
        std::env::current_exe().ok()
    }

    fn remove_hook(&self, hook: Hook) -> Result<()> {
        let path = self.hook_path(hook);
        let Some(rest) = script::without_block(&read_hook(&path)?, hook) else { return Ok(()) };
        self.repo.ensure_no_way_out(&path)?;
        let original = if rest == script::wrapper(hook, "").as_bytes() {
            self.set_aside()?.path(hook)
        } else if rest == script::RENAMING_WRAPPER.as_bytes() {
            SetAside::renamed(&path)
        } else if rest == script::SHEBANG.as_bytes() {
            return remove_if_present(&path);
        } else {
            return replace_script(&path, &rest);
        };
        if is_present(&original) { set_aside::rename(&original, &path) } else { remove_if_present(&path) }
    }

    /// Whether version 0.1 set a hook aside under another name, which installing again mends.
    pub fn has_renamed_hook(&self) -> bool {
        Hook::ALL.into_iter().any(|hook| is_present(&SetAside::renamed(&self.hook_path(hook))))
    }

    pub fn statuses(&self) -> Result<Vec<HookStatus>> {
        let mut statuses = Vec::new();
        for hook in Hook::ALL {
            statuses.push(HookStatus { hook, state: self.state(hook)?, path: self.hook_path(hook) });
        }
        Ok(statuses)
    }

    fn state(&self, hook: Hook) -> Result<HookState> {
        let path = self.hook_path(hook);
        if !path.exists() {
            return Ok(HookState::Missing);
        }
        if !is_executable(&path) {
            return Ok(HookState::NotExecutable);
        }
        if let Some(manager) = self.manager()
            && manager.captures(&self.root, hook)?
        {
            return Ok(HookState::Managed);
        }
        let records_here = !self.is_shared || opt_in::is_set(&self.repo.local_config());
        Ok(if records_here && has_block(&path, hook)? { HookState::Installed } else { HookState::Missing })
    }

    pub fn manager(&self) -> Option<HookManager> {
        HookManager::in_use(&self.root, &self.path)
    }
}

pub(super) fn has_block(path: &Path, hook: Hook) -> Result<bool> {
    Ok(script::without_block(&read_hook(path)?, hook).is_some())
}

/// A hook that is absent, or is no file, reads as empty: it has no block, and takes none.
fn read_hook(path: &Path) -> Result<Vec<u8>> {
    if !path.is_file() {
        return Ok(Vec::new());
    }
    Ok(read_if_present(path)?.unwrap_or_default())
}
