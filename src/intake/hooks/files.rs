//! Reading and replacing the files that hooks and skills are installed in.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// The file's content, or `None` if there is no such file.
pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Ok(content) => Ok(Some(content)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn file_contains(path: &Path, text: &str) -> Result<bool> {
    Ok(read_if_present(path)?.is_some_and(|content| bstr::ByteSlice::contains_str(&content[..], text)))
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove {}", path.display()))
        }
        _ => Ok(()),
    }
}

/// Replaces a file in one step, keeping its permissions and writing through a link to it.
pub fn replace_file(path: &Path, content: &[u8]) -> Result<()> {
    replace_with_mode(path, content, 0o644)
}

/// Like [`replace_file`], but a new file is executable.
pub fn replace_script(path: &Path, content: &[u8]) -> Result<()> {
    replace_with_mode(path, content, 0o755)
}

/// Like [`replace_file`], but only its owner can read a new file.
pub fn replace_private_file(path: &Path, content: &[u8]) -> Result<()> {
    replace_with_mode(path, content, 0o600)
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn replace_with_mode(path: &Path, content: &[u8], mode_if_new: u32) -> Result<()> {
    // A file that does not exist yet has no real path, and is written where it is named.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || -> Result<()> {
        let folder = path.parent().context("it has no folder")?;
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = path.metadata().map_or(mode_if_new, |existing| existing.permissions().mode());
            file.as_file().set_permissions(PermissionsExt::from_mode(mode))?;
        }
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    return path.metadata().is_ok_and(|file| std::os::unix::fs::PermissionsExt::mode(&file.permissions()) & 0o111 != 0);
    #[cfg(not(unix))]
    path.exists()
}
