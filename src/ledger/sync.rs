//! Sharing the ledger through an ordinary remote: fetch, union, push.

use std::time::Instant;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Book, Ledger, PATIENCE, merge, notes};
use crate::domain::{Oid, Refusal};
use crate::git::{Remote, Repo};

/// Failures in a row that no other writer explains.
const MAX_FAILURES: u32 = 4;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Synced {
    pub received: usize,
    pub sent: usize,
    pub tip: Option<Oid>,
}

pub fn sync(repo: &Repo, remote: &Remote<'_>, dry_run: bool) -> Result<Synced> {
    let synced = exchange(repo, remote, dry_run, false);
    // The merge may have dropped purged events even if the push then failed.
    if !dry_run {
        notes::rebuild(repo, &Ledger::open(repo, Book::Shared)?)?;
    }
    synced
}

/// Only a purge may replace the remote's history, and only the very commit that it has just merged.
pub(super) fn exchange(repo: &Repo, remote: &Remote<'_>, dry_run: bool, may_rewrite: bool) -> Result<Synced> {
    let name = Book::Shared.reference();
    let look =
        || Ok::<_, anyhow::Error>(remote.list(&[name])?.into_iter().find(|(found, _)| found == name).map(|(_, id)| id));
    let (started, mut failures, mut synced) = (Instant::now(), 0, Synced::default());
    let mut their_tip = look()?;
    loop {
        let mut attempt = || -> Result<Result<()>> {
            if let Err(error) = their_tip.map_or(Ok(()), |tip| remote.fetch_whole(tip)) {
                return Ok(Err(error));
            }
            let theirs = Ledger::at(repo, their_tip, &format!("the ledger on {}", remote.name))?;
            let (mut received, mut drops_theirs) = (0, false);
            synced.tip = Ledger::advance(repo, Book::Shared, |ours| {
                let union = merge::union(ours, &theirs)?;
                (received, synced.sent, drops_theirs) = (union.received, union.sent, union.drops_theirs);
                Ok(if dry_run { ours.tip } else { union.commit })
            })?;
            synced.received += received;
            if drops_theirs && !may_rewrite {
                let cause =
                    format!("{} still holds events that were purged here, and sync never forces a push", remote.name);
                bail!(Refusal::new(cause, format!("remove them there too: git improve purge --push={}", remote.name)));
            }
            let Some(tip) = synced.tip.filter(|_| !dry_run && synced.tip != their_tip) else { return Ok(Ok(())) };
            Ok(remote.push(tip, name, their_tip.filter(|_| drops_theirs)))
        };
        let Err(error) = attempt()? else { return Ok(synced) };
        // Whether to try again depends on the remote's ref, never on how git words a rejection.
        let now = look()?;
        failures = if now == their_tip { failures + 1 } else { 0 };
        if failures >= MAX_FAILURES || started.elapsed() > PATIENCE {
            return Err(error);
        }
        std::thread::sleep(std::time::Duration::from_millis(50) * failures);
        their_tip = now;
    }
}
