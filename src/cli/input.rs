//! Files that the user names on the command line.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::domain::{Refusal, Text};

/// Reads the text of a file, or of stdin for `-`, in whatever encoding it was saved.
pub fn read(path: &Path, most_bytes: usize) -> Result<String> {
    let too_large = || {
        Refusal::new(
            format!("{} is larger than {} MiB", path.display(), most_bytes >> 20),
            "check that it is the right file, or split it",
        )
    };
    // This only refuses early. A file without metadata is reported when it is opened, and the read has its own limit.
    ensure!(path.metadata().map_or(0, |file| file.len()) <= most_bytes as u64, too_large());
    let mut bytes = Vec::new();
    let limit = most_bytes as u64 + 1;
    let read = match path.to_str() {
        Some("-") => std::io::stdin().take(limit).read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
    };
    read.map_err(|error| Refusal::new(format!("cannot read {}: {error}", path.display()), "check the file's name"))?;
    ensure!(bytes.len() <= most_bytes, too_large());
    Ok(Text::characters(bytes).0)
}
