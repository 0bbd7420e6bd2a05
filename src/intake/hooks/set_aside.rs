//! Keeping a hook that cannot take the marked block: a link, a program, or a script that is not shell.
//!
//! Such a hook may look at its own name, and for files near it. So it moves from `hooks/` to `hooks.before-improve/`,
//! where it has the same name and the same parent folder. `hooks/call-set-aside` links its siblings into that folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Hook;
use super::files::remove_if_present;
use crate::domain::Refusal;

const SUFFIX: &str = "before-improve";

pub struct SetAside {
    hooks_folder: PathBuf,
    pub folder: PathBuf,
}

impl SetAside {
    pub fn beside(hooks_folder: &Path) -> Result<Self> {
        let hooks_folder =
            hooks_folder.canonicalize().with_context(|| format!("cannot find {}", hooks_folder.display()))?;
        Ok(Self { folder: hooks_folder.with_added_extension(SUFFIX), hooks_folder })
    }

    /// Where version 0.1 kept the hook at this path.
    pub fn renamed(path: &Path) -> PathBuf {
        path.with_extension(SUFFIX)
    }

    pub fn path(&self, hook: Hook) -> PathBuf {
        self.folder.join(hook.as_str())
    }

    pub fn put(&self, hook: Hook) -> Result<()> {
        let target = self.path(hook);
        if self.is_sibling_link(&target) {
            remove_if_present(&target)?;
        }
        ensure!(
            !is_present(&target),
            Refusal::new(format!("{} is in the way", target.display()), "move it, and install again")
        );
        std::fs::create_dir_all(&self.folder).with_context(|| format!("cannot create {}", self.folder.display()))?;
        rename(&self.hooks_folder.join(hook.as_str()), &target)
    }

    /// Removes the folder once it holds no hook. A file that a hook wrote beside itself moves to the hooks folder.
    pub fn remove_if_unused(&self) -> Result<()> {
        let holds = |hook: Hook| is_present(&self.path(hook)) && !self.is_sibling_link(&self.path(hook));
        if !self.folder.is_dir() || Hook::ALL.into_iter().any(holds) {
            return Ok(());
        }
        let mut is_empty = true;
        for entry in self.folder.read_dir().with_context(|| format!("cannot read {}", self.folder.display()))? {
            let entry = entry?;
            let home = self.hooks_folder.join(entry.file_name());
            if self.is_sibling_link(&entry.path()) {
                remove_if_present(&entry.path())?;
            } else if is_present(&home) {
                log::debug!("kept {}: the hooks folder has a file of that name", entry.path().display());
                is_empty = false;
            } else {
                rename(&entry.path(), &home)?;
            }
        }
        if is_empty {
            std::fs::remove_dir(&self.folder).with_context(|| format!("cannot remove {}", self.folder.display()))?;
        }
        Ok(())
    }

    /// Whether the wrapper made this entry: it is a link to a sibling, or the copy of a sibling that is a link.
    fn is_sibling_link(&self, entry: &Path) -> bool {
        let (Ok(target), Some(name), Some(folder_name)) =
            (entry.read_link(), entry.file_name(), self.hooks_folder.file_name())
        else {
            return false;
        };
        target == Path::new("..").join(folder_name).join(name)
            || self.hooks_folder.join(name).read_link().is_ok_and(|original| original == target)
    }
}

/// Unlike `Path::exists`, this is true of a link that leads nowhere.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    log::debug!("moving {} to {}", from.display(), to.display());
    std::fs::rename(from, to).with_context(|| format!("cannot move {}", from.display()))
}
