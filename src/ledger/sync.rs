//! Sharing the ledger through an ordinary remote: fetch, withhold what must not go, merge by union, and push.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;

use super::boundary::{Boundary, Clearance};
use super::log::{Log, LogRef, PATIENCE};
use super::record::{Event, EventFile};
use super::tombstone::Tombstone;
use super::view::{Ledger, LedgerScope};
use super::withhold::Moves;
use super::{merge, migrate, notes};
use crate::domain::{Correction, Oid, Refusal};
use crate::git::{Remote, Repo, TreeEdit};

/// How many failures in a row end a sync, if no other writer explains them.
const MAX_FAILURES: u32 = 4;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Synced {
    pub received: usize,
    pub sent: usize,
    /// The events that stay in this clone, because the remote lacks the commits they come from.
    pub withheld: usize,
    pub tip: Option<Oid>,
    #[serde(skip)]
    pub sent_entries: Vec<EventFile>,
}

/// What an exchange may do to the remote.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Push {
    /// Nothing changes, there or here.
    DryRun,
    /// The remote's ref moves only to a commit that descends from it.
    FastForward,
    /// The remote's history may be replaced, but only the very commit that was just merged. Only a purge does this.
    Rewrite,
}

pub fn sync(repo: &Repo, remote: &Remote<'_>, dry_run: bool) -> Result<Synced> {
    if dry_run {
        return exchange(repo, remote, Push::DryRun);
    }
    let synced = exchange(repo, remote, Push::FastForward);
    // The merge may have brought a purge even if the push then failed.
    drop_purged_from_withheld(repo)?;
    notes::rebuild(repo)?;
    synced
}

/// Merges a remote's ledger, whose tip is `their_tip`, into this clone's, and returns how many events were new. It never
/// pushes, so it need not ask what may leave the clone.
pub fn receive(repo: &Repo, remote: &Remote<'_>, their_tip: Oid, dry_run: bool) -> Result<usize> {
    let our_tip = repo.reference(LogRef::Shared.name())?;
    if our_tip.is_some_and(|our_tip| our_tip == their_tip || repo.is_ancestor(their_tip, our_tip)) {
        return Ok(0);
    }
    remote.fetch_whole(their_tip)?;
    let theirs = Log::at(repo, Some(their_tip), &format!("the ledger on {}", remote.name))?;
    let mut received = 0;
    Log::advance(repo, LogRef::Shared, |shared| {
        let union = merge::union(shared, &theirs)?;
        received = union.received;
        Ok(if dry_run { shared.tip } else { union.commit })
    })?;
    if !dry_run {
        migrate::mark_as_done(repo);
        drop_purged_from_withheld(repo)?;
        notes::rebuild(repo)?;
    }
    Ok(received)
}

pub(super) fn exchange(repo: &Repo, remote: &Remote<'_>, push: Push) -> Result<Synced> {
    let started = Instant::now();
    let mut failures = 0;
    let mut synced = Synced::default();
    let mut listed = remote.list(&[])?;
    loop {
        let their_tip = ledger_tip(&listed);
        let error = match fetch_ledger(repo, remote, their_tip) {
            Err(error) => error,
            Ok(()) => {
                let lease = merge_theirs(repo, remote, &listed, push, &mut synced)?;
                let Some(tip) = synced.tip.filter(|_| push != Push::DryRun && synced.tip != their_tip) else {
                    return Ok(synced);
                };
                match remote.push(tip, LogRef::Shared.name(), lease) {
                    Ok(()) => return Ok(synced),
                    Err(error) => error,
                }
            }
        };
        // Whether to try again depends on the remote's ref, never on how git words a rejection.
        listed = remote.list(&[])?;
        failures = if ledger_tip(&listed) == their_tip { failures + 1 } else { 0 };
        if failures >= MAX_FAILURES || started.elapsed() > PATIENCE {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(50) * failures);
    }
}

fn ledger_tip(listed: &[(String, Oid)]) -> Option<Oid> {
    listed.iter().find(|(name, _)| name == LogRef::Shared.name()).map(|(_, id)| *id)
}

fn fetch_ledger(repo: &Repo, remote: &Remote<'_>, tip: Option<Oid>) -> Result<()> {
    match tip {
        Some(tip) if Some(tip) != repo.reference(LogRef::Shared.name())? => remote.fetch_whole(tip),
        _ => Ok(()),
    }
}

fn open_theirs<'r>(repo: &'r Repo, remote: &Remote<'_>, listed: &[(String, Oid)]) -> Result<Ledger<'r>> {
    let log = Log::at(repo, ledger_tip(listed), &format!("the ledger on {}", remote.name))?;
    Ok(Ledger::of_one_log(repo, log))
}

/// Moves the shared ref to the union of the remote's events and those of ours that may go there. Returns the remote's
/// tip if the union replaces its history.
fn merge_theirs(
    repo: &Repo,
    remote: &Remote<'_>,
    listed: &[(String, Oid)],
    push: Push,
    synced: &mut Synced,
) -> Result<Option<Oid>> {
    let theirs = open_theirs(repo, remote, listed)?;
    let boundary = Boundary::of_remote(repo, listed)?;
    let mut received = 0;
    let mut drops_theirs = false;
    let mut has_withheld_more = false;
    synced.tip = Log::advance(repo, LogRef::Shared, |shared| {
        let ours = Ledger::around(repo, LedgerScope::Shared, *shared)?;
        let mut moves = Moves::before_sending(&ours, &theirs, &boundary)?;
        if moves.withheld_count > 0 && boundary.fetch_moved_branches(remote, listed)? {
            moves = Moves::before_sending(&ours, &theirs, &boundary)?;
        }
        let cleared = Log::at(repo, moves.commit(repo, shared)?, LogRef::Shared.name())?;
        let union = merge::union(&cleared, &theirs.log)?;
        received = union.received;
        drops_theirs = union.drops_theirs;
        synced.sent = union.sent.len();
        synced.sent_entries = union.sent;
        synced.withheld = moves.withheld_count;
        if push == Push::DryRun {
            return Ok(shared.tip);
        }
        moves.save_withheld(repo)?;
        has_withheld_more = !moves.to_withhold.is_empty();
        Ok(union.commit)
    })?;
    synced.received += received;
    if push != Push::DryRun {
        migrate::mark_as_done(repo);
    }
    if has_withheld_more {
        repo.forget_old_values(&[LogRef::Shared.name()]);
    }
    if drops_theirs && push != Push::Rewrite {
        let cause = format!("{} still holds events that were purged here, and sync never forces a push", remote.name);
        bail!(Refusal::new(cause, format!("remove them there too: git improve purge --push={}", remote.name)));
    }
    Ok(theirs.tip.filter(|_| drops_theirs))
}

/// Applies the team's purges to the withheld events, which no merge reaches.
pub(super) fn drop_purged_from_withheld(repo: &Repo) -> Result<()> {
    let ledger = Ledger::open(repo, LedgerScope::Shared)?;
    let tombstone = Tombstone::of(&[&ledger])?;
    if ledger.withheld.is_none() || tombstone.paths.is_empty() {
        return Ok(());
    }
    let mut has_dropped = false;
    Log::advance(repo, LogRef::Withheld, |withheld| {
        let mut edits: Vec<TreeEdit> = Vec::new();
        for entry in withheld.everything()? {
            if tombstone.covers(repo, &entry) {
                edits.push((entry.path, None));
            }
        }
        has_dropped = !edits.is_empty();
        if has_dropped { withheld.commit(edits, &[], "Purge").map(Some) } else { Ok(withheld.tip) }
    })?;
    if has_dropped {
        repo.private_for_writing()?.prune_now()?;
    }
    Ok(())
}

/// Lists the evidence in a remote's ledger that holds text which no commit on that remote holds. Purging these also
/// purges whatever quotes them, so that is not listed.
pub fn published_in_breach(repo: &Repo, remote: &Remote<'_>) -> Result<Vec<EventFile>> {
    let listed = remote.list(&[])?;
    fetch_ledger(repo, remote, ledger_tip(&listed))?;
    let theirs = open_theirs(repo, remote, &listed)?;
    let entries = theirs.everything()?;
    if entries.is_empty() {
        return Ok(entries);
    }
    let boundary = Boundary::of_remote(repo, &listed)?;
    boundary.fetch_moved_branches(remote, &listed)?;
    let clearances = boundary.judge_entries(&theirs, &entries, |_| false)?;
    // A shallow clone cannot see which older commits the remote has.
    let least = if repo.shallow_commits()?.is_empty() { Clearance::CommitMissing } else { Clearance::Private };
    let (corrections, others): (Vec<EventFile>, Vec<EventFile>) = entries
        .into_iter()
        .filter(|entry| clearances[&entry.path] >= least)
        .partition(|entry| entry.kind() == Correction::TYPE);
    let keys: BTreeSet<_> = corrections.iter().filter_map(EventFile::key).collect();
    let implied = Tombstone { paths: Vec::new(), evidence: keys.into_iter().collect() };
    let others = others.into_iter().filter(|entry| !implied.covers(repo, entry));
    Ok(corrections.into_iter().chain(others).collect())
}
