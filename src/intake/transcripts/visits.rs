//! Finding out from one transcript where on disk an agent has been working.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::locate::locate;
use super::read::{ReadOptions, read};
use crate::domain::Timestamp;
use crate::git::Repo;

/// Returns the files that an agent and its subagents have edited since a time, the folders that they ran commands in,
/// and the paths that those commands may have changed.
///
/// Returns `None` if the transcript shows no call in that time, as when it has not been written yet.
pub fn since(repo: &Repo, transcript: &Path, since: Timestamp) -> Result<Option<BTreeSet<PathBuf>>> {
    let mut paths = vec![transcript.to_owned()];
    // Claude Code and Cursor keep the transcripts of subagents in these two places.
    for subagents in [transcript.with_extension("").join("subagents"), transcript.with_file_name("subagents")] {
        if subagents.is_dir() {
            paths.push(subagents);
        }
    }
    let mut places = BTreeSet::new();
    let coverage = read(repo, locate(repo, &paths, since)?, ReadOptions { since, edits: true }, &(), &mut |step| {
        let Some(call) = step.call() else { return };
        let directory = Path::new(step.directory.as_deref().unwrap_or_default());
        for edit in &call.edits {
            places.insert(directory.join(&edit.path));
        }
        let Some(command) = &call.command else { return };
        places.insert(directory.to_owned());
        for statement in command.statements.iter().filter(|statement| !statement.is_read_only()) {
            for word in statement.words.iter().skip(1) {
                if statement.label == "cd" || word.contains('/') {
                    places.insert(directory.join(word));
                }
            }
        }
    });
    let real = places.into_iter().map(|place| place.canonicalize().unwrap_or(place));
    Ok((coverage.calls > 0).then(|| real.collect()))
}
