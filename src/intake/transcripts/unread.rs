//! Remembering when this repository's transcripts were last recorded, and telling quickly whether there are newer ones.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;

use super::locate::{Search, modified};
use super::transcript::{LocatedTranscripts, TranscriptLocation};
use super::work_trees::WorkTreeRoots;
use super::{entire, read};
use crate::domain::{DAY, Timestamp};
use crate::git::Repo;

/// A scan reads this many seconds back unless it is told otherwise.
const USUAL_PERIOD: i64 = 7 * DAY;
/// At most this many files are opened to see whether they are this repository's.
const MAX_OPENED: usize = 24;

/// An empty file, whose time is the start of the last scan that recorded all recent transcripts.
fn marker(repo: &Repo) -> PathBuf {
    repo.common_dir().join("improve").join("last-scan")
}

fn last_scan(repo: &Repo) -> Option<Timestamp> {
    let marker = marker(repo);
    marker.exists().then(|| modified(&marker))
}

fn start_of_usual_period(repo: &Repo) -> Timestamp {
    Timestamp::from_seconds(repo.now().seconds() - USUAL_PERIOD)
}

/// Returns the time from which a scan must read in order to leave no gap after the last one. It is a week ago or more.
pub fn start_of_next_scan(repo: &Repo) -> Timestamp {
    let usual = start_of_usual_period(repo);
    last_scan(repo).map_or(usual, |last| last.min(usual))
}

/// Notes that a scan which began at `started` has recorded all that happened since a time.
pub fn mark_read(repo: &Repo, since: Timestamp, started: SystemTime) {
    // A scan of a short period leaves the rest unread.
    let unread_from = last_scan(repo).unwrap_or_default().max(start_of_usual_period(repo));
    if since.seconds_after(unread_from) > 0 {
        return;
    }
    let write = || {
        std::fs::create_dir_all(repo.common_dir().join("improve"))?;
        std::fs::File::create(marker(repo))?.set_modified(started)
    };
    // Without the marker, the agenda only goes on saying that there are transcripts to read.
    if let Err(error) = write() {
        log::debug!("cannot write {}: {error}", marker(repo).display());
    }
}

/// Whether a transcript of this repository was written in the last week, and after the last scan.
///
/// Every agenda asks this, so it lists few folders and reads only the start of a few files. It may therefore miss one.
pub fn any(repo: &Repo) -> Result<bool> {
    let since = last_scan(repo).unwrap_or_default().max(start_of_usual_period(repo));
    if entire::newest_checkpoint(repo)? > Some(since) {
        return Ok(true);
    }
    let mut located = LocatedTranscripts { roots: WorkTreeRoots(repo.work_trees()?), ..LocatedTranscripts::default() };
    located.standard_places(Search::Quick { since: start_of_usual_period(repo), until: repo.now() });
    let LocatedTranscripts { mut transcripts, roots, .. } = located;
    transcripts.retain(|transcript| transcript.modified > since);
    transcripts.sort_by_key(|transcript| Reverse(transcript.modified));
    let mut opened = 0;
    for transcript in transcripts {
        let is_ours = match &transcript.place {
            _ if transcript.is_ours => true,
            TranscriptLocation::Opencode(session) => roots.contain(&session.directory),
            TranscriptLocation::File(path) if opened < MAX_OPENED => {
                opened += 1;
                // A file that cannot be read is named by a scan. It is not known to be this repository's.
                read::starts_here(repo, &roots, path).unwrap_or(false)
            }
            TranscriptLocation::File(_) | TranscriptLocation::Blob(_) => false,
        };
        if is_ours {
            log::debug!("the transcript {} was written after {since}, and has not been read", transcript.name);
            return Ok(true);
        }
    }
    Ok(false)
}
