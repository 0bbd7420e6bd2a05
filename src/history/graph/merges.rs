//! The pull requests and topic branches that were merged with a merge commit.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::node::NodeId;
use super::numbers;
use super::plan::{MAX_PULL_COMMITS, Plan, Pull};
use crate::domain::PrNumber;

pub struct Merges<'a> {
    numbered: &'a BTreeMap<PrNumber, NodeId>,
    number_of_tip: FxHashMap<NodeId, PrNumber>,
}

impl<'a> Merges<'a> {
    pub fn new(numbered: &'a BTreeMap<PrNumber, NodeId>) -> Self {
        Self { numbered, number_of_tip: numbered.iter().map(|(&number, &tip)| (tip, number)).collect() }
    }

    /// Adds the pull requests whose own commits are on the main line.
    pub fn add_landed(&self, plan: &mut Plan) {
        let mut last_pull_of_branch: FxHashMap<String, NodeId> = FxHashMap::default();
        for id in plan.landed() {
            let node = &plan.graph[id];
            if let (Some(_), Some(branch)) = (node.pr, &node.message.branch) {
                last_pull_of_branch.insert(branch.clone(), id);
            }
        }
        for landing in plan.landed() {
            for pull in self.pulls_of(plan, landing) {
                // A branch that is merged into another on its way is still one piece of work, with its own number.
                let lands_later = pull.number.is_none()
                    && plan.graph[landing].subject.contains(" into ")
                    && pull.branch.as_ref().and_then(|branch| last_pull_of_branch.get(branch)) > Some(&landing);
                // GitLab puts a squash under its merge commit. The real commits are on the head, which is matched later.
                let head = pull.number.and_then(|number| self.numbered.get(&number));
                if let [squash] = pull.commits[..]
                    && plan.graph[landing].parents[1..] == [squash]
                    && head.is_some_and(|&head| !plan.is_landed(head))
                {
                    let message = plan.graph[landing].message.clone();
                    plan.graph[squash].pr = pull.number;
                    plan.graph[squash].message = message;
                } else if !lands_later {
                    plan.add_pull(pull);
                }
            }
        }
    }

    /// What a commit lands, if it is a merge: one pull request for each parent after the first.
    pub fn pulls_of(&self, plan: &Plan, landing: NodeId) -> Vec<Pull> {
        let merge = &plan.graph[landing];
        let Some((&base, tips)) = merge.parents.split_first() else { return Vec::new() };
        let named = &merge.message.numbers;
        let mut pulls = Vec::new();
        for (index, &tip) in tips.iter().enumerate() {
            let number_of_head = self.number_of_tip.get(&tip).copied();
            let number = if named.is_empty() {
                // "Merge branch 'a' into b" brings a head into another branch, and does not land it.
                number_of_head.filter(|_| !merge.subject.contains(" into "))
            } else if let Some(number) = number_of_head.filter(|number| named.contains(number)) {
                Some(number)
            } else if named.len() == tips.len() {
                // A batch names its pull requests in the order of its parents.
                Some(named[index])
            } else {
                None
            };
            let branch = merge.message.branch.clone().filter(|_| tips.len() == 1);
            if number.is_none() && branch.is_none() {
                continue;
            }
            let Some(mut commits) = plan.graph.range(base, tip, MAX_PULL_COMMITS) else {
                log::debug!("the merge {} has too many commits to be one change", merge.id.short());
                continue;
            };
            let is_release = numbers::is_release(plan, branch.as_deref(), &commits);
            commits.retain(|&commit| {
                let has_head = plan.graph[commit].pr.is_some_and(|named| self.numbered.contains_key(&named));
                !numbers::is_inner_squash(plan, commit, number, is_release, has_head)
            });
            pulls.push(Pull { branch, is_release, ..Pull::new(number, landing, commits) });
        }
        pulls
    }
}
