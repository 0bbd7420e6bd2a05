//! Where lines of commits meet.

use anyhow::Result;

use super::repo::{from_gix, to_gix};
use super::{Commit, Repo, branch_of};
use crate::domain::Oid;

const MAIN_LINES: [&str; 4] = ["main", "master", "trunk", "develop"];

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

    /// The tree of a commit's first parent, or an empty one.
    pub fn tree_before(&self, commit: &Commit) -> Result<Oid> {
        commit.parents.first().map_or_else(|| self.write_tree(None, &[]), |&parent| Ok(self.commit(parent)?.tree))
    }

    /// `tip`, then each first parent in turn, as far as this clone has them.
    pub fn first_parents(&self, tip: &Commit) -> impl Iterator<Item = Commit> {
        std::iter::successors(Some(tip.clone()), |commit| self.commit(*commit.parents.first()?).ok())
    }

    /// The commits of a topic branch up to `tip`, newest first. None on a main line, or if there are over `most`.
    pub fn topic_commits(&self, tip: Oid, most: usize) -> Result<Vec<Oid>> {
        let is_main_line = |name: String| branch_of(&name).is_some_and(|name| MAIN_LINES.contains(&name));
        let fork = if self.current_branch().is_some_and(is_main_line) { tip } else { self.fork_point(tip)? };
        let commits = if fork == tip { Vec::new() } else { self.revisions(&format!("{fork}..{tip}"), Some(most + 1))? };
        Ok(if commits.len() > most { Vec::new() } else { commits })
    }

    /// Where the current branch left the main line; HEAD itself if it has not, or there is no telling.
    pub fn fork_point(&self, head: Oid) -> Result<Oid> {
        Ok(self.known_fork_point(head)?.unwrap_or(head))
    }

    /// `None` on a branch that shares no history with any main line, as in a shallow checkout.
    pub fn known_fork_point(&self, head: Oid) -> Result<Option<Oid>> {
        let current = self.current_branch();
        let is_on = |name: &str| current.as_deref().and_then(|branch| branch.strip_prefix("refs/heads/")) == Some(name);
        let is_on_release_line = MAIN_LINES.iter().any(|&name| name != "develop" && is_on(name));
        let local = MAIN_LINES.iter().filter(|&&name| !(is_on(name) || (name == "develop" && is_on_release_line)));
        let mut names = Vec::from_iter(local.map(|name| format!("refs/heads/{name}")));
        for remote in ["origin", "upstream"] {
            names.extend(MAIN_LINES.iter().chain(&["HEAD"]).map(|name| format!("refs/remotes/{remote}/{name}")));
        }
        let (mut tips, mut newest) = (self.targets(&names)?, None);
        tips.dedup();
        for base in tips.into_iter().filter_map(|tip| self.merge_base(head, tip)) {
            newest = newest.filter(|&newest| self.is_ancestor(base, newest)).or(Some(base));
        }
        Ok(newest.or(MAIN_LINES.iter().any(|name| is_on(name)).then_some(head)))
    }
}
