//! The heads of the pull requests that the commits after a bookmark say they landed.
//!
//! Such a head came after the bookmark too, or was open then. Either way its commits can be read now, as long as
//! nothing before the bookmark has a claim on them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Sequel, require};
use crate::domain::{Oid, PrNumber};
use crate::history::bookmark::{Claim, Outline};
use crate::history::commits::Commits;
use crate::history::graph::Horizon;
use crate::history::plan::{Plan, Reach};

pub type Named = BTreeMap<PrNumber, Oid>;

impl Sequel<'_> {
    /// Adds the heads to the plan, and returns those that the bookmark lacked. `None` if any other head has changed.
    pub(super) fn add_heads(
        &self,
        plan: &mut Plan,
        commits: &Commits<'_>,
        named: &Named,
        outline: &Outline,
    ) -> Option<BTreeSet<PrNumber>> {
        let mut arrived = BTreeSet::new();
        for (&number, &tip) in named {
            require(self.bookmark.is_free(&Claim::Number(number)) && self.bookmark.landed_as(tip)?.is_none())?;
            plan.add_head(commits, number, tip, &Horizon::default()).ok()?;
            arrived.extend((!self.bookmark.is_claimed(&Claim::Head(number))?).then_some(number));
        }
        // The first head changes what is said of every squash.
        require(self.inputs.heads.key_without(&arrived) == outline.heads && (outline.has_heads || named.is_empty()))?;
        Some(arrived)
    }

    /// Each commit of the heads must be new, or have been its head's alone, and have no copy on the main line before.
    /// Their authors forget the known ones, which the plan counts again.
    pub(super) fn require_own_commits(&self, plan: &mut Plan, arrived: &BTreeSet<PrNumber>) -> Option<()> {
        for id in plan.graph.ids() {
            let (Reach::Head(number), node) = (plan.reach(id), &plan.graph[id]) else { continue };
            require(self.bookmark.is_free(&Claim::Landed(node.fingerprint())))?;
            if arrived.contains(&number) {
                require(self.bookmark.is_free(&Claim::Unlanded(node.fingerprint())))?;
            } else {
                require(self.bookmark.is_claimed(&Claim::OnlyIn(number, node.id))?)?;
                plan.authors.get_mut(&node.email)?.forget(node);
            }
        }
        Some(())
    }
}
