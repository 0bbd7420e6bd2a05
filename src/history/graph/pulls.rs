//! Building a plan: reading the commits, and grouping them into pull requests however those were merged.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::commit_graph::Graph;
use super::commits::CommitReader;
use super::horizon::Horizon;
use super::node::NodeId;
use super::plan::{MAX_PULL_COMMITS, Plan, Pull};
use super::pull_heads::PullHeads;
use super::{line_notes, squash, unmarked_agents};
use crate::cache::{Memo, Memos};
use crate::domain::{Oid, PrNumber};
use crate::git::Repo;
use crate::history::authorship::identities::{Authorship, Identities, Writer};
use crate::history::authorship::message;

pub fn build_plan(
    repo: &Repo,
    head: Oid,
    heads: &PullHeads,
    horizon: &Horizon,
    identities: &Identities,
    memos: Memos,
) -> Result<Plan> {
    let memo = memos.open(repo, "commits");
    let reader = CommitReader::new(&memo, identities);
    if horizon.is_fixed() {
        let tips: Vec<Oid> = std::iter::once(head).chain(heads.tips()).collect();
        reader.prefetch(&tips, horizon);
    }
    let mut graph = Graph::default();
    let head = graph.add(&reader, head, horizon)?;
    let mut plan = Plan::of_graph(graph, head);

    let mut numbered = BTreeMap::new();
    for (&number, &tip) in &heads.numbered {
        match plan.graph.add(&reader, tip, horizon) {
            Ok(tip) => {
                numbered.insert(number, tip);
            }
            Err(error) => {
                log::debug!("cannot read the head of {number}: {error:#}");
                plan.unreadable_heads.push(number);
            }
        }
    }
    plan.has_heads = !numbered.is_empty();
    let mut branches = Vec::new();
    for (name, tip) in &heads.branches {
        match plan.graph.add(&reader, *tip, horizon) {
            Ok(tip) => branches.push((name.as_str(), tip)),
            // A branch only stands in for a head. Without it, its squash is reported as lacking one.
            Err(error) => log::debug!("skipped the branch {name}: {error:#}"),
        }
    }

    plan.notes_source = line_notes::attach(repo, &mut plan.graph, identities);
    group(&mut plan, &memos.open(repo, "squashes"), identities, &numbered, &branches);
    Ok(plan)
}

/// Finds the pull requests, and then settles who made each commit.
fn group(
    plan: &mut Plan,
    memo: &Memo<'_>,
    identities: &Identities,
    numbered: &BTreeMap<PrNumber, NodeId>,
    branches: &[(&str, NodeId)],
) {
    add_merged_pulls(plan, numbered);
    let copied = squash::match_heads(memo, identities, plan, numbered, branches);
    add_copied_pulls(plan, copied, numbered);
    credit_agent_branches(plan, branches, identities);
    collapse_squashes_without_agent_work(plan);
    unmarked_agents::mark_as_unknown(&mut plan.graph);
}

/// Adds the pull requests whose own commits are on the main line, under a merge commit.
fn add_merged_pulls(plan: &mut Plan, numbered: &BTreeMap<PrNumber, NodeId>) {
    let number_of_tip: FxHashMap<NodeId, PrNumber> = numbered.iter().map(|(&number, &tip)| (tip, number)).collect();
    for landing in plan.landed() {
        let merge = &plan.graph[landing];
        let [base, tip] = merge.parents[..] else { continue };
        let mut number = merge.pr;
        // "Merge branch 'a' into b" brings a head into another branch, and does not land it.
        if number.is_none() && !merge.subject.contains(" into ") {
            number = number_of_tip.get(&tip).copied();
        }
        let branch = message::merged_branch(&merge.subject).map(str::to_owned);
        if number.is_none() && branch.is_none() {
            continue;
        }
        let Some(mut commits) = plan.graph.range(base, tip, MAX_PULL_COMMITS) else {
            log::debug!("the merge {} has too many commits to be one change", merge.id.short());
            continue;
        };
        // GitLab puts a squash under its merge commit. The real commits are on the head, which is matched later.
        let head = number.and_then(|number| numbered.get(&number));
        if commits == [tip] && head.is_some_and(|&head| !plan.is_landed(head)) {
            plan.graph[tip].pr = number;
            continue;
        }
        // A commit that names another pull request is the squash of that one.
        commits.retain(|&commit| plan.graph[commit].pr.is_none() || plan.graph[commit].pr == number);
        plan.add_pull(Pull { branch, ..Pull::new(number, landing, commits) });
    }
}

/// Adds the pull requests that reached the main line as copies, by a squash or a rebase. `pulls` are those that were
/// matched to a head. Any other commit that names a pull request is a squash that stands in for its commits.
fn add_copied_pulls(plan: &mut Plan, mut pulls: Vec<Pull>, numbered: &BTreeMap<PrNumber, NodeId>) {
    let mut matched = FxHashSet::default();
    for pull in &pulls {
        matched.extend(pull.commits.iter().copied());
        matched.insert(pull.landing);
    }
    for landing in plan.landed() {
        let node = &plan.graph[landing];
        if let Some(number) = node.pr
            && !node.is_merge()
            && !matched.contains(&landing)
            && plan.is_direct(landing)
        {
            let lacks_head = !numbered.contains_key(&number);
            pulls.push(Pull { lacks_head, ..Pull::new(Some(number), landing, vec![landing]) });
        }
    }
    pulls.sort_by_key(|pull| pull.landing);
    for pull in pulls {
        plan.add_pull(pull);
    }
}

/// Applies `improve.agentBranch`, which says that an agent makes the first push to some branches. Git keeps no record
/// of pushes, so the first commit stands for the first push.
fn credit_agent_branches(plan: &mut Plan, branches: &[(&str, NodeId)], identities: &Identities) {
    let is_agent_branch = |name: &str| identities.settings.agent_branches.matches(name);
    let agent_branch_at: FxHashMap<NodeId, &str> =
        branches.iter().filter(|(name, _)| is_agent_branch(name)).map(|&(name, tip)| (tip, name)).collect();
    for pull in &plan.pulls {
        let own_branch = pull.branch.as_deref().filter(|name| is_agent_branch(name));
        let branch_at_tip = pull.commits.last().and_then(|tip| agent_branch_at.get(tip)).copied();
        let Some(branch) = own_branch.or(branch_at_tip) else { continue };
        let Some(&first) = pull.commits.iter().find(|&&id| plan.graph.is_work(id)) else { continue };
        if !plan.graph[first].has_agent_work() {
            let name = identities.marks.agent_name(branch.split('/').next().unwrap_or(branch));
            let reason = format!("it opens the branch {branch}, which improve.agentBranch names");
            plan.graph[first].who = Authorship::new(Writer::Agent, &name, reason);
        }
    }
}

/// Reading a pull request commit by commit only pays when an agent made one of them.
fn collapse_squashes_without_agent_work(plan: &mut Plan) {
    for pull in &mut plan.pulls {
        if pull.squashed_head.is_some() && !plan.graph.any_agent_work(&pull.commits) {
            pull.squashed_head = None;
            pull.commits = vec![pull.landing];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::testing::{AGENT, PERSON, graph_of};

    /// A pull request's number, and the rows of its landing commit and of its own commits.
    type PullRows = (Option<u32>, usize, Vec<usize>);

    fn row(id: NodeId) -> usize {
        id.0 as usize
    }

    /// The pull requests of a history whose last row is HEAD, in a clone that has no heads.
    fn pulls_of(rows: &[(&str, &str, &[usize])]) -> Vec<PullRows> {
        let (graph, ids) = graph_of(rows);
        let mut plan = Plan::of_graph(graph, ids[ids.len() - 1]);
        add_merged_pulls(&mut plan, &BTreeMap::new());
        add_copied_pulls(&mut plan, Vec::new(), &BTreeMap::new());
        let describe = |pull: &Pull| {
            (pull.number.map(|number| number.0), row(pull.landing), pull.commits.iter().copied().map(row).collect())
        };
        plan.pulls().map(describe).collect()
    }

    #[test]
    fn a_merge_is_a_pull_request_if_its_subject_names_one_or_a_topic_branch() {
        for (subject, expected) in [
            ("Merge pull request #7 from team/cart", vec![(Some(7), 4, vec![2, 3])]),
            ("Merge branch 'cart'", vec![(None, 4, vec![2, 3])]),
            ("Merge branch 'main'", vec![]),
            ("Merge branch 'cart' of example.com:shop", vec![]),
            ("Join", vec![]),
        ] {
            let pulls = pulls_of(&[
                (PERSON, "Start", &[]),
                (PERSON, "Meanwhile", &[0]),
                (AGENT, "Draft", &[0]),
                (PERSON, "Fix", &[2]),
                (PERSON, subject, &[1, 3]),
            ]);
            assert_eq!(pulls, expected, "{subject}");
        }
    }

    #[test]
    fn a_commit_belongs_to_the_innermost_pull_request() {
        let pulls = pulls_of(&[
            (PERSON, "Start", &[]),
            (AGENT, "Draft", &[0]),
            (AGENT, "Stacked", &[1]),
            (PERSON, "Merge pull request #2 from team/stacked", &[1, 2]),
            (AGENT, "Squashed into the branch (#3)", &[3]),
            (PERSON, "Merge pull request #1 from team/cart", &[0, 4]),
        ]);
        assert_eq!(pulls, [(Some(2), 3, vec![2]), (Some(1), 5, vec![1]), (Some(3), 4, vec![4])]);
    }

    #[test]
    fn the_replay_starts_at_the_first_agent_work_and_reads_a_head_just_before_its_squash() {
        for (in_head, squasher, last, expected) in [
            (AGENT, PERSON, PERSON, vec![4, 5, 2, 3]),
            (AGENT, AGENT, PERSON, vec![4, 5, 2, 3]),
            (PERSON, AGENT, PERSON, vec![2, 3]),
            (PERSON, PERSON, AGENT, vec![3]),
            (PERSON, PERSON, PERSON, vec![]),
        ] {
            let (graph, ids) = graph_of(&[
                (PERSON, "Start", &[]),
                (PERSON, "Meanwhile", &[0]),
                (squasher, "Cart (#7)", &[1]),
                (last, "Later", &[2]),
                (in_head, "Draft", &[0]),
                (PERSON, "Fix", &[4]),
            ]);
            let mut plan = Plan::of_graph(graph, ids[3]);
            let commits = plan.unlanded_commits(ids[5]).unwrap();
            let squash = Pull { squashed_head: Some(ids[5]), ..Pull::new(Some(PrNumber(7)), ids[2], commits) };
            add_copied_pulls(&mut plan, vec![squash], &BTreeMap::from([(PrNumber(7), ids[5])]));
            collapse_squashes_without_agent_work(&mut plan);
            let order: Vec<usize> = plan.replay_order().into_iter().map(row).collect();
            assert_eq!(order, expected, "{in_head}, {squasher}, {last}");
        }
    }
}
