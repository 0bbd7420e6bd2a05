//! Asking which of many commits a set of refs reaches.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Context, Result};

use super::Repo;
use crate::domain::Oid;

impl Repo {
    /// Those of `commits` that none of `tips` reaches. Ids of objects that this clone lacks are ignored in both.
    pub fn unreachable_from(&self, tips: &[Oid], commits: &BTreeSet<Oid>) -> Result<BTreeSet<Oid>> {
        let tips = BTreeSet::from_iter(tips.iter().copied());
        let mut revisions = String::new();
        for &commit in commits.difference(&tips) {
            if self.is_commit(commit) {
                writeln!(revisions, "{commit}")?;
            }
        }
        if revisions.is_empty() {
            return Ok(BTreeSet::new());
        }
        for tip in tips {
            if self.has_object(tip) {
                writeln!(revisions, "^{tip}")?;
            }
        }
        let rev_list = self.git().args(["--no-replace-objects", "rev-list", "--stdin"]);
        let listing = rev_list.input(revisions).run().context("cannot tell which commits were pushed")?;
        let mut unreachable = BTreeSet::new();
        for line in listing.lines() {
            let commit: Oid = line.parse().map_err(anyhow::Error::msg)?;
            if commits.contains(&commit) {
                unreachable.insert(commit);
            }
        }
        Ok(unreachable)
    }
}
