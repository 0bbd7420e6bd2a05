//! Building a plan: reading the commits, and grouping them into pull requests however those were merged.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::commit_graph::Graph;
use super::commits::CommitReader;
use super::horizon::Horizon;
use super::merges::Merges;
use super::node::NodeId;
use super::plan::{Plan, Pull};
use super::pull_heads::{PullHeads, PullRequests};
use super::releases::Releases;
use super::{agent_pulls, line_notes, numbers, squash, unmarked_agents};
use crate::cache::{Memo, Memos};
use crate::domain::{Oid, PrNumber};
use crate::git::Repo;
use crate::history::authorship::identities::Identities;
use crate::history::authorship::possible_marks::PossibleMark;

pub fn build_plan(
    repo: &Repo,
    head: Oid,
    heads: &PullHeads,
    recorded: &PullRequests,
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
    group(&mut plan, &memos.open(repo, "squashes"), identities, recorded, &numbered, &branches);
    Ok(plan)
}

/// Finds the pull requests, and then settles who made each commit.
fn group(
    plan: &mut Plan,
    memo: &Memo<'_>,
    identities: &Identities,
    recorded: &PullRequests,
    numbered: &BTreeMap<PrNumber, NodeId>,
    branches: &[(&str, NodeId)],
) {
    numbers::add_from_forge(plan, recorded, numbered);
    numbers::remove_issue_numbers(plan, numbered);
    Merges::new(numbered).add_landed(plan);

    let matched = squash::match_heads(memo, identities, plan, recorded, numbered, branches);
    let copied = copied_pulls(plan, matched, numbered);
    let taken = plan.pulls().chain(&copied).filter_map(|pull| pull.number).collect();
    let mut releases = Releases::new(memo, numbered, taken);
    for pull in copied {
        releases.add(plan, pull);
    }

    numbers::add_branches_and_titles(plan, recorded);
    agent_pulls::credit(memo.repo, plan, identities, recorded, branches);
    add_possible_marks(plan, identities, recorded);
    collapse_squashes_without_agent_work(plan);
    unmarked_agents::mark_as_unknown(&mut plan.graph);
}

/// The pull requests that reached the main line as copies, by a squash or a rebase, oldest first. `pulls` are those that
/// were matched to a head. Any other commit that names a pull request is a squash that stands in for its commits.
fn copied_pulls(plan: &Plan, mut pulls: Vec<Pull>, numbered: &BTreeMap<PrNumber, NodeId>) -> Vec<Pull> {
    let mut matched = FxHashSet::default();
    for pull in &pulls {
        matched.extend(pull.commits.iter().copied());
        matched.insert(pull.landing);
    }
    let matched_copies: FxHashSet<_> = pulls.iter().map(|pull| plan.graph[pull.landing].fingerprint).collect();
    for landing in plan.landed() {
        let node = &plan.graph[landing];
        let Some(number) = node.pr else { continue };
        if node.is_merge() || matched.contains(&landing) || !plan.is_direct(landing) {
            continue;
        }
        let head = numbered.get(&number);
        // The head of that number was compared with this commit, and is other work.
        let names_an_issue = node.may_name_an_issue()
            && head.is_some_and(|&head| head != landing)
            && !matched_copies.contains(&node.fingerprint);
        if !names_an_issue {
            let branch = node.message.branch.clone();
            pulls.push(Pull { lacks_head: head.is_none(), branch, ..Pull::new(Some(number), landing, vec![landing]) });
        }
    }
    pulls.sort_by_key(|pull| pull.landing);
    pulls
}

fn add_possible_marks(plan: &mut Plan, identities: &Identities, recorded: &PullRequests) {
    for index in 0..plan.pulls.len() {
        if let Some(record) = numbers::record_of(plan, recorded, &plan.pulls[index]) {
            plan.pulls[index].possible_marks = PossibleMark::of_pull_request(record, identities);
        }
    }
}

/// Reading a pull request commit by commit only pays when an agent made one of them. Those inside another come first.
fn collapse_squashes_without_agent_work(plan: &mut Plan) {
    for index in 0..plan.pulls.len() {
        let pull = &plan.pulls[index];
        let carries_agent_work =
            pull.carried.iter().any(|&id| plan.graph[id].has_agent_work() || plan.squashed_head(id).is_some());
        if pull.squashed_head.is_some() && !carries_agent_work && !plan.graph.any_agent_work(&pull.commits) {
            let pull = &mut plan.pulls[index];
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
        let no_heads = BTreeMap::new();
        numbers::remove_issue_numbers(&mut plan, &no_heads);
        Merges::new(&no_heads).add_landed(&mut plan);
        for pull in copied_pulls(&plan, Vec::new(), &no_heads) {
            plan.add_pull(pull);
        }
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
    fn a_commit_that_names_an_issue_stays_in_its_pull_request() {
        let pulls = pulls_of(&[
            (PERSON, "Start", &[]),
            (AGENT, "Mend the cart (#3)", &[0]),
            (PERSON, "Fix", &[1]),
            (PERSON, "Merge pull request #9 from team/cart", &[0, 2]),
        ]);
        assert_eq!(pulls, [(Some(9), 3, vec![1, 2])]);
    }

    #[test]
    fn a_number_that_different_commits_name_is_an_issues() {
        let pulls =
            pulls_of(&[(PERSON, "Start", &[]), (AGENT, "Mend the cart (#3)", &[0]), (AGENT, "Test it (#3)", &[1])]);
        assert_eq!(pulls, []);
    }

    #[test]
    fn a_branch_that_is_merged_into_another_on_its_way_is_one_pull_request() {
        let pulls = pulls_of(&[
            (PERSON, "Start", &[]),
            (AGENT, "Draft", &[0]),
            (PERSON, "Stacked", &[0]),
            (PERSON, "Merge branch 'cart' into stacked", &[2, 1]),
            (AGENT, "More", &[1]),
            (PERSON, "Merge pull request #1 from team/cart", &[0, 4]),
            (PERSON, "Merge pull request #2 from team/stacked", &[5, 3]),
        ]);
        assert_eq!(pulls, [(Some(1), 5, vec![1, 4]), (Some(2), 6, vec![2, 3])]);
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
            plan.add_pull(squash);
            collapse_squashes_without_agent_work(&mut plan);
            let order: Vec<usize> = plan.replay_order().into_iter().map(row).collect();
            assert_eq!(order, expected, "{in_head}, {squasher}, {last}");
        }
    }
}
