//! Evidence that arrives from outside history: hooks, snapshots, review comments, transcripts and linters' reports.

pub mod comments;
mod commit_steps;
pub mod hooks;
pub mod sarif;
pub mod skills;
pub mod snapshots;
pub mod transcripts;

use anyhow::Result;

use crate::domain::Oid;
use crate::git::Repo;
use crate::history::recent::Captured;
use crate::history::{HookRecords, Identities};
use crate::ledger::{Attribution, Ledger, LedgerScope, Pending, PullRead, Record, all_cached, notes};
use crate::settings::Settings;

/// Loads who is an agent and who is a person, together with what hooks recorded of how commits were made.
pub fn identities(repo: &Repo, tree: Oid, settings: &Settings) -> Result<Identities> {
    let shell_records = all_cached::<Attribution>(repo, LedgerScope::Local)?;
    let agent_shells = shell_records.into_iter().map(|record| (record.fingerprint, record.agent)).collect();
    let hook_records = HookRecords::new(agent_shells, all_cached(repo, LedgerScope::Local)?);
    Identities::load(repo, tree, settings, hook_records)
}

/// Turns captured evidence into records for the ledger.
pub fn records(captured: &Captured) -> Result<Vec<Record>> {
    let mut records = Record::each(&captured.corrections)?;
    records.extend(Record::each(captured.episodes.iter().filter(|episode| !episode.removals.is_empty()))?);
    for &pr in &captured.pulls_read {
        records.push(Record::new(&PullRead { pr })?);
    }
    for &pr in &captured.pending {
        records.push(Record::new(&Pending { pr })?);
    }
    Ok(records)
}

/// Records the evidence and any `more` records, mirrors the corrections to notes, and returns those that were new.
pub fn record(
    repo: &Repo,
    captured: &Captured,
    more: Vec<Record>,
    message: &str,
    dry_run: bool,
) -> Result<Vec<Record>> {
    let mut records = records(captured)?;
    records.extend(more);
    if records.is_empty() {
        return Ok(records);
    }
    if dry_run {
        return Ledger::open(repo, LedgerScope::Shared)?.missing(records);
    }
    let added = Ledger::append(repo, LedgerScope::Shared, message, |_| Ok(records.clone()))?;
    notes::mirror(repo, &captured.corrections)?;
    Ok(added)
}
