//! Which requests a model has read. A request is a review comment, a note or a prompt.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::select::{Scope, Selector};
use crate::agenda::{FindingStore, UnreadRequests};
use crate::domain::{EventKey, Evidence, EvidenceId};
use crate::git::Repo;
use crate::ledger::{Damage, Event, Ledger, LedgerScope};

/// The requests that one run of `distill` was the first to go through.
#[derive(Serialize, Deserialize)]
pub struct RequestsRead {
    /// The digest of what the run sent.
    pub packet: String,
    pub requests: Vec<EvidenceId>,
}

impl Event for RequestsRead {
    const TYPE: &'static str = "read";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&["read", &self.packet])
    }
}

/// Counts the requests that `distill` would send and that no model has read.
pub fn count_unread(repo: &Repo, store: &FindingStore) -> Result<UnreadRequests> {
    let mut unread = UnreadRequests::default();
    let requests: Vec<&Evidence> = store.evidence.values().filter(|piece| is_request(piece)).collect();
    if requests.is_empty() {
        return Ok(unread);
    }
    let read = already_read(repo)?;
    let scope = Scope { with_prompts: true, ..Scope::default() };
    let selector = Selector::new(store, &scope);
    for request in requests {
        if read.contains(&request.id()) || selector.reason_to_leave_out(request).is_some() {
            continue;
        }
        match request {
            Evidence::Prompt(_) => unread.prompts += 1,
            Evidence::Note(_) => unread.notes += 1,
            _ => unread.comments += 1,
        }
    }
    Ok(unread)
}

pub fn is_request(piece: &Evidence) -> bool {
    matches!(piece, Evidence::Comment(_) | Evidence::Note(_) | Evidence::Prompt(_))
}

/// Returns the requests that earlier runs went through, here or in any clone that shares the ledger.
pub fn already_read(repo: &Repo) -> Result<BTreeSet<EvidenceId>> {
    let shared = Ledger::open(repo, LedgerScope::Shared)?;
    let mut read = BTreeSet::new();
    for ledger in [&shared, &shared.local()?] {
        // A corrupt record only means that its requests are read again.
        for run in ledger.all::<RequestsRead>(&mut Damage::new())? {
            read.extend(run.requests);
        }
    }
    Ok(read)
}
