//! Removing something from every place in which this tool keeps text.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Workspace;
use crate::assist::UnfinishedRun;
use crate::detect;
use crate::domain::EvidenceId;
use crate::domain::comment::Comment;
use crate::git::Remote;
use crate::history::Progress;
use crate::intake::snapshots;
use crate::ledger::{Purge, Purged, Target};

impl Workspace {
    /// Purges the ledger, and the remote's if one is given. It also deletes all else that may quote a target.
    pub fn purge(
        &self,
        targets: &[Target],
        remote: Option<&Remote<'_>>,
        dry_run: bool,
        progress: &dyn Progress,
    ) -> Result<Purged> {
        let derived = if targets.is_empty() { Vec::new() } else { self.every_edit(progress)? };
        let mut result = Purge { targets, derived: &derived, point_ids, dry_run }.run(&self.repo, remote)?;
        // A text that only a snapshot holds has matched too.
        snapshots::for_each_file(&self.repo, |text| {
            let text = text.as_str().to_lowercase();
            result.matched.extend((0..targets.len()).filter(|&position| targets[position].is_in_lower_case(&text)));
        })?;
        if !dry_run {
            self.delete_local_copies()?;
        }
        // The remote's failure is reported last, so that this clone is purged in any case.
        match result.remote_failure.take() {
            Some(error) if dry_run => Err(error),
            Some(error) => Err(error.context("this clone is purged, but the remote is not")),
            None => Ok(result),
        }
    }

    /// Deletes the cache, the snapshots and the unfinished runs.
    fn delete_local_copies(&self) -> Result<()> {
        crate::cache::forget_cache(&self.repo)?;
        snapshots::delete_all(&self.repo)?;
        UnfinishedRun::close_all(&self.repo)?;
        if let Some(private) = self.repo.private()? {
            private.prune_now()?;
        }
        Ok(())
    }
}

fn point_ids(comment: Comment) -> Vec<EvidenceId> {
    detect::points(comment, &BTreeMap::new()).iter().map(|point| point.id).collect()
}
