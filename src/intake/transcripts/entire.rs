//! The transcripts that Entire commits to refs of its own, a copy for each checkpoint.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::locate::{Located, Place, Transcript};
use crate::domain::{Timestamp, paths};
use crate::git::{Commit, Repo};

const BRANCHES: [&str; 2] = ["/entire/checkpoints/v1", "/entire/sessions"];

pub fn locate(repo: &Repo, since: Timestamp, located: &mut Located) -> Result<()> {
    let mut refs = repo.references(&["refs/heads/entire/", "refs/remotes/", "refs/entire/"])?;
    refs.retain(|(name, _)| name.starts_with("refs/entire/") || BRANCHES.iter().any(|branch| name.ends_with(branch)));
    let mut seen = FxHashSet::default();
    for (name, tip) in refs {
        let listed = repo.commit(tip).and_then(|tip| Ok((repo.files(tip.tree)?, files_before(repo, &tip, since), tip)));
        let (files, older, tip) = match listed {
            Ok(listed) => listed,
            Err(error) => {
                located.coverage.cannot_read(name, error);
                continue;
            }
        };
        // A large transcript is split into `full.jsonl`, `full.jsonl.001` and so on.
        let transcripts = files.into_iter().filter(|file| paths::file_name(&file.path).starts_with("full.jsonl"));
        for file in transcripts.filter(|file| seen.insert(file.blob)) {
            let name = format!("{}:{}", name.trim_start_matches("refs/heads/"), file.path);
            match repo.blob_size(file.blob) {
                _ if older.contains(&file.blob) => located.coverage.older += 1,
                None => located.coverage.cannot_read(name, "missing from this clone"),
                Some(size) => located.transcripts.push(Transcript {
                    name: name.into(),
                    place: Place::Blob(file.blob),
                    size,
                    modified: tip.committer.time,
                    is_ours: true,
                }),
            }
        }
    }
    Ok(())
}

/// The files that the ref already had at a time, and which can hold nothing later.
fn files_before(repo: &Repo, tip: &Commit, time: Timestamp) -> FxHashSet<crate::domain::Oid> {
    let mut commits = repo.first_parents(tip);
    let files = commits.find(|commit| commit.committer.time < time).and_then(|commit| repo.files(commit.tree).ok());
    files.into_iter().flatten().map(|file| file.blob).collect()
}
