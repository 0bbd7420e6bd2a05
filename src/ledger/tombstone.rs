//! The record of a purge, which keeps what was purged from coming back.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::record::{Event, EventFile, Record};
use super::view::{Damage, Ledger};
use crate::domain::incident::ScannedFinding;
use crate::domain::{Episode, EventKey, Finding, paths};
use crate::git::Repo;

/// The types of event that hold excerpts of the evidence they cite. The last is defined above this module, in `eval`.
const QUOTING_TYPES: [&str; 4] = [Finding::TYPE, Episode::TYPE, ScannedFinding::TYPE, "case"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tombstone {
    /// Any event whose path starts with one of these is purged.
    pub paths: Vec<String>,
    /// No event may quote this evidence any more.
    pub evidence: Vec<EventKey>,
}

impl Event for Tombstone {
    const TYPE: &'static str = "purge";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&self.paths.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

impl Tombstone {
    /// Combines all that these ledgers have purged.
    pub fn of(ledgers: &[&Ledger<'_>]) -> Result<Self> {
        let mut all = Self::default();
        for ledger in ledgers {
            // A corrupt tombstone is named by `doctor`, as every corrupt event is.
            for tombstone in ledger.all::<Self>(&mut Damage::new())? {
                all.paths.extend(tombstone.paths);
                all.evidence.extend(tombstone.evidence);
            }
        }
        Ok(all)
    }

    fn covers_path(&self, path: &str) -> bool {
        if path.starts_with("events/purge/") {
            return false;
        }
        self.paths.iter().any(|prefix| path.starts_with(prefix) && names_one_key(prefix))
    }

    fn may_be_quoted_by(&self, kind: &str) -> bool {
        !self.evidence.is_empty() && QUOTING_TYPES.contains(&kind)
    }

    fn is_cited_in(&self, json: &[u8]) -> bool {
        self.evidence.iter().any(|id| json.contains_str(id.to_string()))
    }

    pub fn covers(&self, repo: &Repo, entry: &EventFile) -> bool {
        if self.covers_path(&entry.path) {
            return true;
        }
        // An event that cannot be read quotes nothing that anyone can see.
        self.may_be_quoted_by(entry.kind()) && entry.bytes(repo).is_ok_and(|json| self.is_cited_in(&json))
    }

    pub fn forbids(&self, record: &Record) -> bool {
        self.covers_path(&record.path)
            || (self.may_be_quoted_by(record.kind) && self.is_cited_in(record.json.as_bytes()))
    }
}

/// A shorter prefix would let one crafted tombstone empty the ledger.
fn names_one_key(prefix: &str) -> bool {
    paths::file_name(prefix).len() >= 12 && prefix.matches('/').count() == 3
}

impl Ledger<'_> {
    /// The ids of the evidence that was purged. History may still show it, and it must not be derived again.
    pub fn purged_evidence(&self) -> Result<BTreeSet<EventKey>> {
        Ok(BTreeSet::from_iter(Tombstone::of(&[self])?.evidence))
    }
}
