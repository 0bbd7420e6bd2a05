//! Taking out something that should never have been recorded. Nothing else rewrites a ledger.

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::Serialize;

use super::events::Tombstone;
use super::{Book, Damage, Entry, Event, Ledger, Record, Triage, notes, sync};
use crate::domain::comment::Comment;
use crate::domain::incident::Incident;
use crate::domain::{Correction, Episode, EventKey, EvidenceId, Note, Refusal, redact};
use crate::git::{Remote, Repo, TreeEdit};

/// A shorter text or id would match by chance.
const MIN_TARGET_CHARS: usize = 6;

pub enum Target {
    /// The start of an event's own id, or of the id of what it is about.
    Id(String),
    Text(String),
}

/// The ids by which findings cite the points of a comment.
type PointIds = fn(Comment) -> Vec<EvidenceId>;

#[derive(Serialize, JsonSchema)]
pub struct Purged {
    /// The paths of the events that were removed.
    pub purged: Vec<String>,
    pub pushed: bool,
    /// Why the remote was not purged. This clone is, all the same.
    #[serde(skip)]
    pub remote_failure: Option<anyhow::Error>,
}

pub fn purge(
    repo: &Repo,
    targets: &[Target],
    points: PointIds,
    remote: Option<&Remote<'_>>,
    dry_run: bool,
) -> Result<Purged> {
    for Target::Id(text) | Target::Text(text) in targets {
        let hint = format!("give at least {MIN_TARGET_CHARS} characters");
        ensure!(text.len() >= MIN_TARGET_CHARS, Refusal::new("that is too short to purge safely", hint));
    }
    let purge_here = || -> Result<Vec<String>> {
        let purge = |book| purge_book(repo, book, targets, points, dry_run);
        Ok([purge(Book::Shared)?, purge(Book::Local)?].concat())
    };
    let exchange = || remote.and_then(|remote| sync::exchange(repo, remote, dry_run, true).err());
    let mut purged = purge_here()?;
    let mut remote_failure = exchange();
    // The exchange may have brought other events that hold the same text.
    if remote.is_some() && !dry_run {
        purged.extend(purge_here()?);
        remote_failure = remote_failure.or_else(exchange);
    }
    if !dry_run {
        notes::rebuild(repo, &Ledger::open(repo, Book::Shared)?)?;
        repo.forget_old_values(&[Book::Shared.reference(), Book::Local.reference()]);
    }
    Ok(Purged { purged, pushed: remote.is_some() && !dry_run && remote_failure.is_none(), remote_failure })
}

fn purge_book(repo: &Repo, book: Book, targets: &[Target], points: PointIds, dry_run: bool) -> Result<Vec<String>> {
    let mut purged = Vec::new();
    Ledger::advance(repo, book, |ledger| {
        let (doomed, tombstone) = select(ledger, targets, points)?;
        purged = doomed.iter().map(|entry| entry.path.clone()).collect();
        if doomed.is_empty() || dry_run {
            return Ok(ledger.tip);
        }
        // A decision outlives the purge of its note.
        let triages: Vec<Entry> = doomed.iter().filter(|entry| entry.kind() == Triage::TYPE).cloned().collect();
        let decisions =
            ledger.read::<Triage>(&triages, &mut Damage::new()).into_iter().filter(|triage| triage.status.is_some());
        let kept: Vec<Triage> = decisions.map(|triage| Triage { note: Some(redact::MARK.into()), ..triage }).collect();
        let mut edits: Vec<TreeEdit> = purged.iter().map(|path| (path.clone(), None)).collect();
        for record in Record::each(&kept)?
            .into_iter()
            .filter(|record| !tombstone.forbids(record))
            .chain([Record::new(&tombstone)?])
        {
            edits.push(record.write(repo)?);
        }
        ledger.commit(edits, &[], "Purge").map(Some)
    })?;
    Ok(purged)
}

fn select(ledger: &Ledger<'_>, targets: &[Target], points: PointIds) -> Result<(Vec<Entry>, Tombstone)> {
    let mut entries = ledger.everything()?;
    entries.retain(|entry| entry.kind() != Tombstone::TYPE);
    let content = |entry: &Entry| entry.bytes(ledger.repo).unwrap_or_default();
    let is_target = |entry: &&Entry| {
        targets.iter().any(|target| match target {
            Target::Id(id) => entry.is_named_by(id),
            Target::Text(text) => {
                let escaped = serde_json::Value::from(text.as_str()).to_string();
                content(entry).contains_str(&escaped[1..escaped.len() - 1])
            }
        })
    };
    let mut tombstone = Tombstone::default();
    for entry in entries.iter().filter(is_target) {
        // Evidence is purged by key, since history would give it again with other bytes.
        let is_evidence = [Correction::TYPE, Comment::TYPE, Note::TYPE, Incident::TYPE].contains(&entry.kind());
        let by_key = entry.path.rsplit_once('-').filter(|_| is_evidence || entry.kind() == Episode::TYPE);
        tombstone.paths.push(by_key.map_or(&*entry.path, |(start, _)| start).to_owned());
        tombstone.evidence.extend(entry.key().filter(|_| is_evidence));
    }
    let is_purged_comment = |entry: &&Entry| entry.kind() == Comment::TYPE && tombstone.covers(ledger.repo, entry);
    let comments: Vec<Entry> = entries.iter().filter(is_purged_comment).cloned().collect();
    let comments: Vec<Comment> = ledger.read(&comments, &mut Damage::new());
    tombstone.evidence.extend(comments.into_iter().flat_map(points).map(EventKey::from));
    entries.retain(|entry| tombstone.covers(ledger.repo, entry));
    let is_listed = |entry: &Entry| tombstone.paths.iter().any(|start| entry.path.starts_with(start));
    let quoting: Vec<String> =
        entries.iter().filter(|entry| !is_listed(entry)).map(|entry| entry.path.clone()).collect();
    tombstone.paths.extend(quoting);
    Ok((entries, tombstone))
}
