//! Comments in the ledger.

use std::collections::BTreeMap;

use anyhow::Result;

use super::cursor::Cursor;
use crate::cache::{Cache, Key};
use crate::domain::comment::Comment;
use crate::domain::redact::redact;
use crate::domain::words::count;
use crate::domain::{EventKey, EvidenceId, Source, SourceName, SourceState};
use crate::ledger::{Damage, Event, Ledger};

impl Event for Comment {
    const TYPE: &'static str = "comment";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}

pub struct StoredComments {
    /// The latest version of each, bots' included.
    pub comments: BTreeMap<EvidenceId, Comment>,
    cursor: Option<Cursor>,
}

impl StoredComments {
    pub fn read(ledger: &Ledger<'_>, damage: &mut Damage) -> Result<Self> {
        let mut versions = read_versions(ledger, damage)?;
        versions.sort_by_key(|version| (version.updated_at, version.revision, version.answered_by));
        Ok(Self {
            comments: versions.into_iter().map(|version| (version.id, version)).collect(),
            cursor: ledger.all::<Cursor>(damage)?.into_iter().max_by_key(|cursor| cursor.sequence),
        })
    }

    pub fn by_people(&self) -> impl Iterator<Item = &Comment> {
        self.comments.values().filter(|comment| !comment.is_bot)
    }

    /// Takes in a comment as it was just read. False if that says nothing new.
    pub(super) fn update(&mut self, mut comment: Comment) -> bool {
        comment.body = redact(&comment.body).into_owned();
        match self.comments.get(&comment.id) {
            Some(known) if known.body == comment.body || known.updated_at > comment.updated_at => return false,
            Some(known) => {
                (comment.revision, comment.answered_by) = (known.revision.saturating_add(1), known.answered_by)
            }
            None => {}
        }
        self.comments.insert(comment.id, comment);
        true
    }

    /// `None` where there is nothing to miss.
    pub fn source(&self, has_pulls: bool) -> Option<Source> {
        let held = count(self.by_people().count(), "maintainer's comment").replace("'s comments", "s' comments");
        let (state, note) = match &self.cursor {
            Some(cursor) if !cursor.is_complete => (
                SourceState::Partial,
                "some review comments, since the last fetch ended early (run: git improve fetch)".into(),
            ),
            Some(cursor) if !cursor.pending.is_empty() => (SourceState::Partial, pending_note(cursor.pending.len())),
            Some(_) => (SourceState::Read, held),
            None if !self.comments.is_empty() => {
                (SourceState::Read, format!("{held}, from single pull requests or files"))
            }
            None if has_pulls => {
                (SourceState::Absent, "review comments (run: git improve fetch, with gh or glab installed)".into())
            }
            None => return None,
        };
        Some(Source::new(SourceName::Comments, state, note))
    }
}

/// Nearly every command needs all the comments, and a busy repository has tens of thousands, so they are cached.
fn read_versions(ledger: &Ledger<'_>, damage: &mut Damage) -> Result<Vec<Comment>> {
    let entries = ledger.entries::<Comment>()?;
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let cache = Cache::new(ledger.repo(), "stored-comments", &Key::of(&entries).to_string());
    let (versions, mut unreadable) = cache.get_or_compute(ledger.repo(), || {
        let mut unreadable = Damage::new();
        Ok((ledger.read(&entries, &mut unreadable), unreadable))
    })?;
    damage.append(&mut unreadable);
    Ok(versions)
}

pub(super) fn pending_note(pending: usize) -> String {
    format!("the reviews of {} (run again: git improve fetch)", count(pending, "older pull request"))
}
