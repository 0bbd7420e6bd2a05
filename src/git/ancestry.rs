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

    /// `None` if the commits share no history in this clone. That includes a commit that the clone lacks.
    pub fn merge_base(&self, a: Oid, b: Oid) -> Option<Oid> {
        if a == b {
            return Some(a);
        }
        match self.gix().merge_bases_many(to_gix(a), &[to_gix(b)]) {
            Ok(bases) => bases.first().map(|base| from_gix(base)),
            Err(error) => {
                log::debug!("found no merge base of {a} and {b}: {error}");
                None
            }
        }
    }

    /// The tree of a commit's first parent, or an empty one.
    pub fn tree_before(&self, commit: &Commit) -> Result<Oid> {
        match commit.parents.first() {
            Some(&parent) => Ok(self.commit(parent)?.tree),
            None => self.write_tree(None, &[]),
        }
    }

    /// `tip`, then each first parent in turn, as far as this clone has them.
    pub fn first_parents(&self, tip: &Commit) -> impl Iterator<Item = Commit> {
        std::iter::successors(Some(tip.clone()), |commit| self.commit(*commit.parents.first()?).ok())
    }

    /// The commits of a topic branch up to `tip`, newest first. Empty on a main line, or if there are more than `most`.
    pub fn topic_commits(&self, tip: Oid, most: usize) -> Result<Vec<Oid>> {
        let is_main_line = |name: String| branch_of(&name).is_some_and(|name| MAIN_LINES.contains(&name));
        if self.current_branch().is_some_and(is_main_line) {
            return Ok(Vec::new());
        }
        let fork = self.fork_point(tip)?;
        if fork == tip {
            return Ok(Vec::new());
        }
        let commits = self.revisions(&format!("{fork}..{tip}"), Some(most + 1))?;
        Ok(if commits.len() > most { Vec::new() } else { commits })
    }

    /// Where the current branch left the main line. That is `head` if it has not left, or if nothing shows where.
    pub fn fork_point(&self, head: Oid) -> Result<Oid> {
        Ok(self.known_fork_point(head)?.unwrap_or(head))
    }

    /// Where the current branch left the nearest main line. `None` if it shares no history with any, as in a shallow
    /// checkout of a pull request.
    pub fn known_fork_point(&self, head: Oid) -> Result<Option<Oid>> {
        let current = self.current_branch();
        let current = current.as_deref().and_then(branch_of);
        let is_shallow = !self.shallow_commits()?.is_empty();
        let mut nearest: Option<Oid> = None;
        for tip in self.main_line_tips(head, current, is_shallow)? {
            if let Some(base) = self.merge_base(head, tip)
                && nearest.is_none_or(|nearest| !self.is_ancestor(base, nearest))
            {
                nearest = Some(base);
            }
        }
        let Some(main_line) = current.filter(|name| nearest.is_none() && MAIN_LINES.contains(name)) else {
            return Ok(nearest);
        };
        // A main line has no commits of its own to check, unless it has parted from its remote below a shallow cut.
        let has_parted = is_shallow && self.reference(&format!("refs/remotes/origin/{main_line}"))?.is_some();
        Ok(if has_parted { None } else { Some(head) })
    }

    /// The tips of the main lines that the `current` branch may have left.
    fn main_line_tips(&self, head: Oid, current: Option<&str>, is_shallow: bool) -> Result<Vec<Oid>> {
        let is_on_main_line = current.is_some_and(|name| MAIN_LINES.contains(&name));
        let mut names = Vec::new();
        for name in MAIN_LINES {
            // `develop` branches from the other main lines, and never they from it.
            if current != Some(name) && !(name == "develop" && is_on_main_line) {
                names.push(format!("refs/heads/{name}"));
            }
        }
        for remote in ["origin", "upstream"] {
            names.extend(MAIN_LINES.map(|name| format!("refs/remotes/{remote}/{name}")));
            // In a shallow clone of one branch, the remote's HEAD can be that very branch, which then proves nothing.
            let default_branch = format!("refs/remotes/{remote}/HEAD");
            if !is_shallow || self.reference(&default_branch)? != Some(head) {
                names.push(default_branch);
            }
        }
        let mut tips = self.targets(&names)?;
        if tips.is_empty() && !is_on_main_line {
            for (name, tip) in self.references(&["refs/remotes/"])? {
                if branch_of(&name).is_some_and(|branch| MAIN_LINES.contains(&branch)) {
                    tips.push(tip);
                }
            }
        }
        tips.dedup();
        Ok(tips)
    }
}
