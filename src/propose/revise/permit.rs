//! Only a person starts a pass of `revise` or a trial, and only one of them runs at a time.

use std::fs::{File, TryLockError};

use anyhow::{Result, bail, ensure};

use crate::agenda::inputs::objective::CHECKOUT_VARIABLE;
use crate::domain::Refusal;
use crate::git::Repo;
use crate::git::checkout::Checkout;

/// This tool's hooks set the first. Git sets the others for the hooks of a commit or a merge.
const HOOK_VARIABLES: [&str; 3] = ["GIT_IMPROVE_HOOK", "GIT_INDEX_FILE", "GIT_REFLOG_ACTION"];

/// The right to run a pass. It is held for as long as the pass runs.
pub struct Permit {
    _lock: Option<File>,
}

impl Permit {
    /// Refuses under a hook, under a command that a pass is running, and beside another pass. `work` names what
    /// is about to run.
    pub fn obtain(repo: &Repo, work: &str) -> Result<Self> {
        let is_set = |name: &str| std::env::var_os(name).is_some();
        let nested = || {
            Refusal::new(
                format!("{work} cannot run inside or beside another revise or trial"),
                "wait for that one to finish",
            )
        };
        ensure!(!is_set(CHECKOUT_VARIABLE), nested());
        if let Some(name) = HOOK_VARIABLES.into_iter().find(|name| is_set(name)) {
            bail!(Refusal::new(
                format!("{work} does not run under a hook, and {name} is set"),
                "run it yourself, in a terminal"
            ));
        }
        let folder = repo.common_dir().join("improve");
        let lock = match std::fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("revising"))) {
            Ok(file) => {
                ensure!(!matches!(file.try_lock(), Err(TryLockError::WouldBlock)), nested());
                Some(file)
            }
            // A dry run works in a read-only repository, and a real pass fails there at its first write.
            Err(error) => {
                log::debug!("{work} runs without a lock: {error}");
                None
            }
        };
        Checkout::sweep();
        Ok(Self { _lock: lock })
    }
}
