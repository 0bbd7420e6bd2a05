//! Hooks: installing them, and what each captures. A hook never prints, fails or uses the network.

pub mod agents;
pub mod failures;
pub mod install;
mod run;
mod witness;

use std::path::Path;

use anyhow::{Context, Result};

pub use self::run::{catch_up, run};
use crate::domain::spelled_enum;

spelled_enum! {
    #[expect(clippy::enum_variant_names, reason = "these are git's names")]
    pub enum Hook {
        PostCommit = "post-commit",
        PostMerge = "post-merge",
        PostRewrite = "post-rewrite",
    }
}

impl Hook {
    pub const ALL: [Self; 3] = [Self::PostCommit, Self::PostMerge, Self::PostRewrite];
}

/// Replaces a file in one step, keeping its permissions and writing through a link to it. `executable` only adds.
pub(super) fn replace_file(path: &Path, content: &[u8], executable: bool) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || -> Result<()> {
        let folder = path.parent().context("it has no folder")?;
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        std::io::Write::write_all(&mut file, content)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = path.metadata().map_or(0o644, |existing| existing.permissions().mode());
            file.as_file().set_permissions(PermissionsExt::from_mode(if executable { mode | 0o111 } else { mode }))?;
        }
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
