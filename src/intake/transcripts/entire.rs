//! The transcripts that the tool Entire commits to refs of its own. Each of its checkpoints has a copy.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::transcript::{LocatedTranscripts, Transcript, TranscriptLocation};
use crate::domain::{Oid, Timestamp, paths};
use crate::git::{Commit, Repo};

const BRANCHES: [&str; 2] = ["/entire/checkpoints/v1", "/entire/sessions"];

pub fn locate(repo: &Repo, since: Timestamp, located: &mut LocatedTranscripts) -> Result<()> {
    let mut refs = repo.references(&["refs/heads/entire/", "refs/remotes/", "refs/entire/"])?;
    refs.retain(|(name, _)| name.starts_with("refs/entire/") || BRANCHES.iter().any(|branch| name.ends_with(branch)));
    let mut seen = FxHashSet::default();
    for (name, tip) in refs {
        if let Err(error) = locate_in_ref(repo, &name, tip, since, &mut seen, located) {
            located.coverage.cannot_read(name, error);
        }
    }
    Ok(())
}

/// Returns the time of the newest checkpoint on the usual branches. It lists no refs, since a clone may have very many.
pub fn newest_checkpoint(repo: &Repo) -> Result<Option<Timestamp>> {
    let mut prefixes = vec!["refs/heads".to_owned()];
    prefixes.extend(repo.remote_names().iter().map(|remote| format!("refs/remotes/{remote}")));
    let mut newest = None;
    for prefix in prefixes {
        if let Some(tip) = repo.reference(&format!("{prefix}{}", BRANCHES[0]))? {
            newest = newest.max(Some(repo.commit(tip)?.committer.time));
        }
    }
    Ok(newest)
}

/// Adds the transcripts of one ref, apart from the blobs that were `seen` in another.
fn locate_in_ref(
    repo: &Repo,
    ref_name: &str,
    tip: Oid,
    since: Timestamp,
    seen: &mut FxHashSet<Oid>,
    located: &mut LocatedTranscripts,
) -> Result<()> {
    let tip = repo.commit(tip)?;
    let files = repo.files(tip.tree)?;
    let older = blobs_before(repo, &tip, since);
    for file in files {
        // A large transcript is split into `full.jsonl`, `full.jsonl.001` and so on.
        if !paths::file_name(&file.path).starts_with("full.jsonl") || !seen.insert(file.blob) {
            continue;
        }
        let name = format!("{}:{}", ref_name.trim_start_matches("refs/heads/"), file.path);
        if older.contains(&file.blob) {
            log::debug!("skipped the transcript {name}: it was committed before {since}");
            located.coverage.older += 1;
            continue;
        }
        let Some(size) = repo.blob_size(file.blob) else {
            located.coverage.cannot_read(name, "missing from this clone");
            continue;
        };
        located.transcripts.push(Transcript {
            name: name.into(),
            place: TranscriptLocation::Blob(file.blob),
            size,
            modified: tip.committer.time,
            is_ours: true,
            directory: None,
        });
    }
    Ok(())
}

/// Returns the blobs that the ref already had at a time, and which can therefore hold nothing later.
fn blobs_before(repo: &Repo, tip: &Commit, time: Timestamp) -> FxHashSet<Oid> {
    let Some(commit) = repo.first_parents(tip).find(|commit| commit.committer.time < time) else {
        return FxHashSet::default();
    };
    // If the old tree cannot be read, no transcript is skipped. Its steps are then left out by their own times.
    repo.files(commit.tree).unwrap_or_default().into_iter().map(|file| file.blob).collect()
}
