//! Adding events. Each of the team's events goes to the shared ref or is withheld, as the sharing boundary decides.

use anyhow::Result;

use super::boundary::{self, Boundary};
use super::log::{Log, LogRef};
use super::migrate;
use super::record::{EventFile, Record};
use super::tombstone::Tombstone;
use super::view::{Ledger, LedgerScope};
use crate::git::Repo;

impl Ledger<'_> {
    /// Leaves out the records that are here already, or were purged.
    pub fn missing(&self, mut records: Vec<Record>) -> Result<Vec<Record>> {
        let tombstone = Tombstone::of(&[self])?;
        records.retain(|record| !tombstone.forbids(record));
        records.sort_by(|a, b| a.path.cmp(&b.path));
        records.dedup_by(|a, b| a.identity() == b.identity());
        let mut missing = Vec::new();
        for neighbours in records.chunk_by(|a, b| a.folder() == b.folder()) {
            let present = self.list(neighbours[0].folder())?;
            for record in neighbours {
                if !present.iter().any(|entry| self.makes_needless(entry, record)) {
                    missing.push(record.clone());
                }
            }
        }
        Ok(missing)
    }

    /// A rebase gives a fix new commits. Its withheld version names the old ones, which will never be pushed, so the
    /// new version is needed as well.
    fn makes_needless(&self, entry: &EventFile, record: &Record) -> bool {
        if !entry.path.starts_with(record.identity()) {
            return false;
        }
        if !entry.is_private || self.withheld.is_none() || entry.path == record.path {
            return true;
        }
        // A version that cannot be read is no substitute.
        entry.bytes(self.repo).is_ok_and(|json| !boundary::names_other_commits(record, &json))
    }

    /// Adds what `compose` returns, and returns the records that were new. If another writer gets there first,
    /// `compose` is asked again with the newer ledger.
    pub fn append(
        repo: &Repo,
        scope: LedgerScope,
        message: &str,
        mut compose: impl FnMut(&Ledger<'_>) -> Result<Vec<Record>>,
    ) -> Result<Vec<Record>> {
        // The private repository is not created until there is something to put in it.
        if scope == LedgerScope::Local && repo.private()?.is_none() && compose(&Ledger::open(repo, scope)?)?.is_empty()
        {
            return Ok(Vec::new());
        }
        let mut written = Vec::new();
        let mut withheld = Vec::new();
        Log::advance(repo, scope.log_ref(), |log| {
            let ledger = Ledger::around(repo, scope, *log)?;
            written = ledger.missing(compose(&ledger)?)?;
            if scope == LedgerScope::Shared && !written.is_empty() {
                let records = boundary::with_origin(repo, std::mem::take(&mut written))?;
                (written, withheld) = Boundary::of_known_remotes(repo)?.divide(&ledger, records)?;
            } else {
                withheld.clear();
            }
            if written.is_empty() {
                return Ok(log.tip);
            }
            let edits = written.iter().map(|record| record.write(log.store)).collect::<Result<_>>()?;
            log.commit(edits, log.tip.as_slice(), message).map(Some)
        })?;
        let files: Vec<(&str, &[u8])> = withheld.iter().map(Record::as_file).collect();
        Log::add_files(repo, LogRef::Withheld, &files, message)?;
        if !written.is_empty() {
            migrate::mark_as_done(repo);
        }
        log::debug!("ledger: {message}: wrote {} events and withheld {}", written.len(), withheld.len());
        written.extend(withheld);
        Ok(written)
    }
}
