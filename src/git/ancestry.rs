//! Where lines of commits meet.

use anyhow::Result;

use super::Repo;
use super::repo::{from_gix, to_gix};
use crate::domain::Oid;

impl Repo {
    pub fn is_ancestor(&self, ancestor: Oid, descendant: Oid) -> bool {
        self.has_object(ancestor) && self.merge_base(ancestor, descendant) == Some(ancestor)
    }

    pub fn merge_base(&self, a: Oid, b: Oid) -> Option<Oid> {
        if a == b {
            return Some(a);
        }
        self.gix().merge_bases_many(to_gix(a), &[to_gix(b)]).ok()?.first().map(|base| from_gix(base))
    }

    /// Where the current branch left the main line; HEAD itself if it has not.
    pub fn fork_point(&self, head: Oid) -> Result<Oid> {
        let current = self.current_branch();
        let names = [
            "remotes/origin/HEAD",
            "remotes/origin/main",
            "remotes/origin/master",
            "heads/main",
            "heads/master",
            "heads/trunk",
        ];
        let mut newest: Option<Oid> = None;
        for name in names.map(|name| format!("refs/{name}")).iter().filter(|&name| Some(name) != current.as_ref()) {
            if let Some(base) = self.reference(name)?.and_then(|tip| self.merge_base(head, tip)) {
                newest = newest.filter(|&newest| self.is_ancestor(base, newest)).or(Some(base));
            }
        }
        Ok(newest.unwrap_or(head))
    }
}
