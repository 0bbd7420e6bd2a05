//! The conversion that `git add` applies to a file, such as changing CRLF line endings to LF.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use super::Repo;

impl Repo {
    /// Replaces the content of each work tree file with what git would store for it.
    pub fn convert_as_git_add_would(&self, files: &mut [(String, Vec<u8>)]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        // With `core.safecrlf`, git refuses to add some files. Here they are only read.
        let mut handle = self.gix().clone();
        handle.config_snapshot_mut().set_raw_value("core.safecrlf", "false")?;
        let (mut pipeline, index) = handle.filter_pipeline(None).context("cannot read the index")?;
        for (path, content) in files {
            let mut converted = Vec::new();
            pipeline
                .convert_to_git(content.as_slice(), Path::new(path), &index)
                .with_context(|| format!("cannot convert {path} as git would"))?
                .read_to_end(&mut converted)?;
            *content = converted;
        }
        Ok(())
    }
}
