//! Opening the pull requests inside a squashed one, as when `develop` is squashed into `main`.
//!
//! Their merges and squashes never reach the main line, but they are among the commits of the outer head.

use std::collections::{BTreeMap, BTreeSet};

use super::merges::Merges;
use super::node::NodeId;
use super::plan::{Plan, Pull};
use super::{numbers, squash};
use crate::cache::Memo;
use crate::domain::PrNumber;

pub struct Releases<'a> {
    memo: &'a Memo<'a>,
    numbered: &'a BTreeMap<PrNumber, NodeId>,
    merges: Merges<'a>,
    /// The numbers that have a landing commit. Any other commit that names one is only a copy.
    taken: BTreeSet<PrNumber>,
}

impl<'a> Releases<'a> {
    pub fn new(memo: &'a Memo<'a>, numbered: &'a BTreeMap<PrNumber, NodeId>, taken: BTreeSet<PrNumber>) -> Self {
        Self { memo, numbered, merges: Merges::new(numbered), taken }
    }

    /// Adds the pull requests inside this one to the plan, and then the pull request itself.
    pub fn add(&mut self, plan: &mut Plan, mut pull: Pull) {
        if pull.squashed_head.is_some() {
            pull.commits.retain(|&commit| plan.is_direct(commit));
            pull.is_release = numbers::is_release(plan, pull.branch.as_deref(), &pull.commits);
            for &commit in &pull.commits {
                for inner in self.landed_by(plan, &pull, commit) {
                    self.taken.extend(inner.number);
                    self.add(plan, inner);
                }
            }
            pull.carried = pull.commits.iter().copied().filter(|&commit| !plan.is_direct(commit)).collect();
        }
        plan.add_pull(pull);
    }

    /// The pull requests that one commit of `outer` lands on its branch.
    fn landed_by(&self, plan: &Plan, outer: &Pull, commit: NodeId) -> Vec<Pull> {
        let Some(number) = plan.graph[commit].pr.filter(|number| !self.taken.contains(number)) else {
            return Vec::new();
        };
        if plan.graph[commit].is_merge() {
            let mut pulls = self.merges.pulls_of(plan, commit);
            for pull in &mut pulls {
                pull.commits.retain(|commit| outer.commits.binary_search(commit).is_ok());
            }
            return pulls;
        }
        match self.numbered.get(&number) {
            Some(&tip) => Vec::from_iter(squash::match_inner_head(self.memo, plan, number, tip, commit)),
            None if numbers::is_inner_squash(plan, commit, outer.number, outer.is_release, false) => {
                vec![Pull { lacks_head: true, ..Pull::new(Some(number), commit, vec![commit]) }]
            }
            None => Vec::new(),
        }
    }
}
