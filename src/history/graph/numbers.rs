//! Settling which commit landed which pull request, where a message is silent or could mean an issue.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::node::NodeId;
use super::plan::{Plan, Pull};
use super::pull_heads::PullRequests;
use crate::domain::PrNumber;
use crate::domain::pull_request::PullRequest;
use crate::history::authorship::merge_message::{self, Title};

/// Gives a merge or a squash its number and its title, where only the forge knows them.
pub fn add_from_forge(plan: &mut Plan, recorded: &PullRequests, numbered: &BTreeMap<PrNumber, NodeId>) {
    for record in recorded.values() {
        let Some(landing) = landing_of(plan, record) else { continue };
        let node = &plan.graph[landing];
        // After a rebase, the forge names the copy of the last commit, which stands for no other.
        let is_squash = numbered.get(&record.number).is_some_and(|&head| {
            head != landing && plan.graph[head].fingerprint != node.fingerprint && !plan.graph[head].is_merge()
        });
        let has_no_number = node.pr.is_none() || node.message.may_name_an_issue;
        if has_no_number && (node.is_merge() || is_squash || node.subject == record.title) {
            let node = &mut plan.graph[landing];
            node.pr = Some(record.number);
            node.message.numbers = vec![record.number];
            node.message.may_name_an_issue = false;
        }
    }
}

fn landing_of(plan: &Plan, record: &PullRequest) -> Option<NodeId> {
    plan.graph.find(record.landed_as?).filter(|&landing| plan.is_landed(landing))
}

/// What the forge says of a pull request, unless that is about another one with the same number, as in a fork.
pub fn record_of<'a>(plan: &Plan, recorded: &'a PullRequests, pull: &Pull) -> Option<&'a PullRequest> {
    let record = recorded.get(&pull.number?)?;
    let landing = &plan.graph[pull.landing];
    let head = record.head.and_then(|head| plan.graph.find(head));
    let is_confirmed = record.landed_as == Some(landing.id)
        || head.is_some_and(|head| pull.commits.contains(&head) || landing.parents[..].ends_with(&[head]))
        || (!record.title.is_empty() && landing.subject.starts_with(&record.title));
    // A record that names no commit of this history can only be taken at its number, if the number is surely one.
    let is_contradicted = record.landed_as.is_some() || (pull.lacks_head && landing.may_name_an_issue());
    (is_confirmed || !is_contradicted).then_some(record)
}

/// Gives each pull request the branch and the title that the forge has, where its landing commit has none.
pub fn add_branches_and_titles(plan: &mut Plan, recorded: &PullRequests) {
    for index in 0..plan.pulls.len() {
        let Some(record) = record_of(plan, recorded, &plan.pulls[index]) else { continue };
        let pull = &mut plan.pulls[index];
        if !record.branch.is_empty() {
            pull.branch = Some(record.branch.clone());
        }
        let landing = &mut plan.graph[pull.landing];
        if landing.message.numbers == [record.number] && landing.message.title == Title::Missing {
            let is_only_a_sentence = landing.is_merge() || landing.message.branch.is_some();
            if is_only_a_sentence && !record.title.is_empty() {
                landing.subject.clone_from(&record.title);
            }
        }
    }
}

/// Takes the number off each commit whose `(#12)` cannot be the pull request that it landed.
///
/// A commit whose number has an unlanded head is left alone, since its content decides later.
pub fn remove_issue_numbers(plan: &mut Plan, numbered: &BTreeMap<PrNumber, NodeId>) {
    let mut naming: FxHashMap<PrNumber, Vec<NodeId>> = FxHashMap::default();
    let mut by_forge_with_head = Vec::new();
    for id in plan.landed() {
        let node = &plan.graph[id];
        for &number in &node.message.numbers {
            naming.entry(number).or_default().push(id);
            if node.is_by_forge && numbered.contains_key(&number) {
                by_forge_with_head.push(id);
            }
        }
    }
    for (number, commits) in naming {
        for &id in &commits {
            let node = &plan.graph[id];
            if !node.may_name_an_issue() {
                continue;
            }
            let mut others = commits.iter().filter(|&&other| other != id).map(|&other| &plan.graph[other]);
            let is_issue = match numbered.get(&number) {
                Some(&head) => plan.is_landed(head) && head != id,
                // A pull request lands once. And GitHub keeps the head of every one, so a gap among them is none.
                None => {
                    others.any(|other| other.subject != node.subject)
                        || (by_forge_with_head.first() < Some(&id) && by_forge_with_head.last() > Some(&id))
                }
            };
            if is_issue {
                plan.graph[id].pr = None;
            }
        }
    }
}

/// Whether a branch only carries other pull requests on, as a release does, and is not a piece of work itself.
pub fn is_release(plan: &Plan, branch: Option<&str>, commits: &[NodeId]) -> bool {
    let mut carried: Vec<PrNumber> = commits.iter().filter_map(|&commit| plan.graph[commit].pr).collect();
    carried.sort();
    carried.dedup();
    let is_mostly_carried = carried.len() > 1 && carried.len() * 2 >= commits.len();
    let merges_many =
        commits.iter().filter(|&&id| plan.graph[id].is_merge() && plan.graph[id].pr.is_some()).count() > 2;
    let is_named_so = branch.is_some_and(|name| merge_message::is_main_line(name) || name.starts_with("release"));
    is_mostly_carried || merges_many || (is_named_so && !carried.is_empty())
}

/// Whether a commit on the branch of the pull request `own` is the squash of another one.
pub fn is_inner_squash(plan: &Plan, id: NodeId, own: Option<PrNumber>, is_release: bool, has_head: bool) -> bool {
    let node = &plan.graph[id];
    if node.pr.is_none() || node.pr == own {
        return false;
    }
    // An issue is opened before the pull request that mends it, and a stacked pull request after its base.
    !node.may_name_an_issue() || is_release || has_head || node.pr > own
}
