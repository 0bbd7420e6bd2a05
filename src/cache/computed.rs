//! The rule that keeps a missing object out of every cache.
//!
//! An object id stands for its content, so a result that is keyed by ids never goes stale. The exception is an object
//! that could not be read, as in a partial clone: it may be fetched later. So a result is stored with the objects that
//! it lacked, and is used only while all of them are still absent.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::domain::Oid;
use crate::git::Repo;

/// A result, with the objects that could not be read while it was computed.
#[derive(Serialize, Deserialize)]
pub struct Computed<T> {
    pub value: T,
    missing: BTreeSet<Oid>,
}

impl<T> Computed<T> {
    /// Runs `compute`. What other threads fail to read meanwhile is listed too, which at worst causes a needless miss.
    pub fn by<E>(repo: &Repo, compute: impl FnOnce() -> Result<T, E>) -> Result<Self, E> {
        let failed_before = repo.failed_reads();
        let value = compute()?;
        Ok(Self { value, missing: repo.unread_since(failed_before) })
    }

    /// The result, unless an object that it lacked has arrived.
    pub fn if_current(self, repo: &Repo) -> Option<T> {
        if let Some(arrived) = self.missing.iter().find(|&&id| repo.has_object(id)) {
            log::debug!("cache: a result is out of date, because it lacked {arrived}, which is here now");
            return None;
        }
        // Any result that is built from this one lacks the same objects.
        repo.record_failed_reads(&self.missing);
        Some(self.value)
    }
}
