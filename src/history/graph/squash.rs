//! Matching the head of a pull request to the commits that copied it onto the main line.
//!
//! There are three ways to match, tried in this order: every commit of the head has a rebased copy; a squash names the
//! head's number; or a squash makes the same edits as the head. A head that matches nothing was closed unmerged, or is
//! still open, and is left out.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::agent_pulls;
use super::node::NodeId;
use super::plan::{MAX_PULL_COMMITS, Plan, Pull};
use super::pull_heads::PullRequests;
use crate::cache::{Key, Memo};
use crate::domain::{EventKey, Oid, PrNumber, Text, paths};
use crate::git::{FileChange, Repo};
use crate::history::authorship::identities::Identities;
use crate::history::diff::hunks;

/// A pull request's head, or a branch, with commits that are not on the main line.
struct UnlandedHead<'a> {
    number: Option<PrNumber>,
    branch: Option<&'a str>,
    tip: NodeId,
    commits: Vec<NodeId>,
    /// The newest commit that it shares with the branch that it was to be merged into.
    base: Option<NodeId>,
    /// Only a head that may hold agent work is worth comparing trees for.
    may_have_agent_work: bool,
}

/// The two trees of a diff.
#[derive(Clone, Copy, Serialize)]
struct TreePair {
    before: Oid,
    after: Oid,
}

/// Returns the pull requests that were squashed or rebased from these heads. No two have the same landing commit.
pub fn match_heads(
    memo: &Memo<'_>,
    identities: &Identities,
    plan: &Plan,
    recorded: &PullRequests,
    numbered: &BTreeMap<PrNumber, NodeId>,
    branches: &[(&str, NodeId)],
) -> Vec<Pull> {
    let heads = unlanded_heads(identities, plan, recorded, numbered, branches);
    let mut unclaimed: Vec<NodeId> =
        plan.landed().filter(|&id| plan.is_direct(id) && !plan.graph[id].is_merge()).collect();
    let mut by_number: FxHashMap<PrNumber, Vec<NodeId>> = FxHashMap::default();
    let mut by_fingerprint: FxHashMap<EventKey, NodeId> = FxHashMap::default();
    for &id in &unclaimed {
        by_fingerprint.insert(plan.graph[id].fingerprint, id);
        if let Some(number) = plan.graph[id].pr {
            by_number.entry(number).or_default().push(id);
        }
    }
    let matches: Vec<Option<Pull>> = heads
        .par_iter()
        .map(|head| match_rebase(plan, head, &by_fingerprint).or_else(|| match_number(memo, plan, head, &by_number)))
        .collect();

    let mut pulls = Vec::new();
    let mut landings = FxHashSet::default();
    let mut unmatched = Vec::new();
    for (head, pull) in heads.iter().zip(matches) {
        match pull {
            Some(pull) if landings.insert(pull.landing) => pulls.push(pull),
            None if head.may_have_agent_work => unmatched.push(head),
            _ => {}
        }
    }
    unclaimed.retain(|id| !landings.contains(id));
    let by_content = match_content(memo, plan, &unmatched, &unclaimed);
    log::debug!(
        "of {} unlanded heads, {} matched by their commits or number, {} by content, and {} with agent work matched nothing",
        heads.len(),
        pulls.len(),
        by_content.len(),
        unmatched.len() - by_content.len()
    );
    pulls.extend(by_content.into_iter().filter(|pull| landings.insert(pull.landing)));
    pulls
}

fn unlanded_heads<'a>(
    identities: &Identities,
    plan: &Plan,
    recorded: &PullRequests,
    numbered: &BTreeMap<PrNumber, NodeId>,
    branches: &[(&'a str, NodeId)],
) -> Vec<UnlandedHead<'a>> {
    let branch_at: FxHashMap<NodeId, &str> = branches.iter().map(|&(name, tip)| (tip, name)).collect();
    let of_pulls = numbered.iter().map(|(&number, &tip)| (Some(number), branch_at.get(&tip).copied(), tip));
    let of_branches = branches.iter().map(|&(name, tip)| (None, Some(name), tip));
    let mut heads = Vec::new();
    for (number, branch, tip) in of_pulls.chain(of_branches) {
        let Some(commits) = plan.unlanded_commits(tip).filter(|commits| !commits.is_empty()) else { continue };
        let base = base_of(plan, &commits);
        let record = number.and_then(|number| recorded.get(&number));
        let mut names = branch.into_iter().chain(record.map(|record| record.branch.as_str()));
        let may_have_agent_work = plan.graph.any_agent_work(&commits)
            || record.is_some_and(|record| agent_pulls::mark_on_forge(record, identities).is_some())
            || names.any(|name| {
                identities.settings.agent_branches.matches(name) || identities.marks.agent_of_branch(name).is_some()
            });
        heads.push(UnlandedHead { number, branch, tip, commits, base, may_have_agent_work });
    }
    heads
}

/// The newest parent of some sorted commits that is not one of them.
fn base_of(plan: &Plan, commits: &[NodeId]) -> Option<NodeId> {
    let parents = commits.iter().flat_map(|&commit| &plan.graph[commit].parents);
    parents.copied().filter(|parent| commits.binary_search(parent).is_err()).max()
}

/// Matches a head to its squash on the branch of another pull request.
pub fn match_inner_head(memo: &Memo<'_>, plan: &Plan, number: PrNumber, tip: NodeId, squash: NodeId) -> Option<Pull> {
    let mut commits = plan.graph.range(*plan.graph[squash].parents.first()?, tip, MAX_PULL_COMMITS)?;
    commits.retain(|&commit| !plan.is_landed(commit));
    if commits.contains(&squash) {
        return None;
    }
    let base = base_of(plan, &commits);
    let head = UnlandedHead { number: Some(number), branch: None, tip, commits, base, may_have_agent_work: true };
    shares_an_edit(memo, head.trees(plan), trees_of_commit(plan, squash)).then(|| head.squashed_as(plan, squash))
}

impl UnlandedHead<'_> {
    /// The diff of all its commits together.
    fn trees(&self, plan: &Plan) -> Option<TreePair> {
        Some(TreePair { before: plan.graph[self.base?].tree, after: plan.graph[self.tip].tree })
    }

    fn squashed_as(&self, plan: &Plan, landing: NodeId) -> Pull {
        Pull {
            squashed_head: Some(self.tip),
            branch: plan.graph[landing].message.branch.clone().or(self.branch.map(str::to_owned)),
            ..Pull::new(self.number.or(plan.graph[landing].pr), landing, self.commits.clone())
        }
    }
}

fn trees_of_commit(plan: &Plan, id: NodeId) -> Option<TreePair> {
    Some(TreePair { before: plan.graph.parent_tree(id)?, after: plan.graph[id].tree })
}

fn match_rebase(plan: &Plan, head: &UnlandedHead<'_>, by_fingerprint: &FxHashMap<EventKey, NodeId>) -> Option<Pull> {
    let mut copies = Vec::new();
    // A rebase drops merges and empty commits.
    for &id in head.commits.iter().filter(|&&id| plan.graph.is_work(id)) {
        copies.push(*by_fingerprint.get(&plan.graph[id].fingerprint)?);
    }
    copies.sort();
    copies.dedup();
    let landing = *copies.last()?;
    Some(Pull { branch: head.branch.map(str::to_owned), ..Pull::new(head.number, landing, copies) })
}

fn match_number(
    memo: &Memo<'_>,
    plan: &Plan,
    head: &UnlandedHead<'_>,
    by_number: &FxHashMap<PrNumber, Vec<NodeId>>,
) -> Option<Pull> {
    for &landing in by_number.get(&head.number?)? {
        // "(#12)" may be an issue, or another repository's pull request, so the edits must agree too.
        let node = &plan.graph[landing];
        let is_worth_checking = head.may_have_agent_work || node.has_agent_work() || node.may_name_an_issue();
        if !is_worth_checking || shares_an_edit(memo, head.trees(plan), trees_of_commit(plan, landing)) {
            return Some(head.squashed_as(plan, landing));
        }
    }
    None
}

/// Whether two diffs do much the same to any one file. A head may be older than its squash, and files may have moved.
fn shares_an_edit(memo: &Memo<'_>, ours: Option<TreePair>, theirs: Option<TreePair>) -> bool {
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return false };
    let shares = memo.try_get(&("shares an edit", ours, theirs), || -> Result<bool> {
        let our_changes = ours.changes(memo.repo)?;
        let their_changes = theirs.changes(memo.repo)?;
        let by_path: FxHashMap<&str, &FileChange> = our_changes.iter().map(|change| (&*change.path, change)).collect();
        let by_name: FxHashMap<&str, &FileChange> =
            our_changes.iter().map(|change| (paths::file_name(&change.path), change)).collect();
        let mut pairs = Vec::new();
        for their_change in &their_changes {
            let our_change = by_path.get(&*their_change.path).or(by_name.get(paths::file_name(&their_change.path)));
            pairs.extend(our_change.map(|&our_change| (our_change, their_change)));
        }
        // The ids of blobs settle nearly every case, and need no file to be read.
        Ok(pairs.iter().any(|(ours, theirs)| ours.after == theirs.after)
            || pairs.iter().any(|(ours, theirs)| changes_same_lines(memo.repo, ours, theirs)))
    });
    // If a tree cannot be read, the number decides. The replay then fails on the same tree, and reports it.
    shares.unwrap_or(true)
}

/// Whether most of the lines that the smaller of two changes writes or deletes are in the other too.
fn changes_same_lines(repo: &Repo, ours: &FileChange, theirs: &FileChange) -> bool {
    // If a version is not readable text, the file's name is all that can agree.
    let (Some(ours), Some(theirs)) = (replacements(repo, ours), replacements(repo, theirs)) else { return true };
    let our_lines = changed_lines(&ours);
    let their_lines = changed_lines(&theirs);
    our_lines.intersection(&their_lines).count() * 2 > our_lines.len().min(their_lines.len())
}

fn changed_lines(replacements: &[(String, String)]) -> FxHashSet<&str> {
    let lines = replacements.iter().flat_map(|(old, new)| old.lines().chain(new.lines()));
    lines.map(str::trim).filter(|line| line.contains(char::is_alphanumeric)).collect()
}

/// Finds the squashes that name no pull request, or whose head is only a branch, by the edits that they make.
fn match_content(memo: &Memo<'_>, plan: &Plan, heads: &[&UnlandedHead<'_>], unclaimed: &[NodeId]) -> Vec<Pull> {
    let heads_with_paths: Vec<(&UnlandedHead<'_>, u64)> =
        heads.par_iter().filter_map(|&head| Some((head, paths_key(memo, head.trees(plan)?)?))).collect();
    let Some(earliest_base) = heads_with_paths.iter().filter_map(|(head, _)| head.base).min() else {
        return Vec::new();
    };
    let mut by_paths: Vec<(u64, NodeId)> = unclaimed
        .par_iter()
        .filter(|&&id| id > earliest_base)
        .filter_map(|&id| Some((paths_key(memo, trees_of_commit(plan, id)?)?, id)))
        .collect();
    by_paths.sort_unstable();

    let find_squash = |&(head, paths): &(&UnlandedHead<'_>, u64)| {
        let base = head.base?;
        let after_base = &by_paths[by_paths.partition_point(|&entry| entry <= (paths, base))..];
        for &(_, landing) in after_base.iter().take_while(|&&(other_paths, _)| other_paths == paths) {
            // A squash that names another pull request landed that one, even if it has the same content.
            let node = &plan.graph[landing];
            let names_another_pull = head.number.is_some() && node.pr.is_some() && !node.may_name_an_issue();
            if !names_another_pull && makes_same_edits(memo, head.trees(plan)?, trees_of_commit(plan, landing)?) {
                return Some(head.squashed_as(plan, landing));
            }
        }
        None
    };
    heads_with_paths.par_iter().filter_map(find_squash).collect()
}

/// A hash of the paths that a diff changes. `None` if it changes none, or cannot be read: either way, nothing can show
/// that it is a copy of another diff.
fn paths_key(memo: &Memo<'_>, trees: TreePair) -> Option<u64> {
    let key = memo.try_get(&("paths", trees), || -> Result<Option<u64>> {
        let paths: Vec<_> = trees.changes(memo.repo)?.into_iter().map(|change| change.path).collect();
        Ok((!paths.is_empty()).then(|| Key::of(&paths).short()))
    });
    key.inspect_err(|error| log::debug!("cannot match the tree {} by content: {error:#}", trees.after.short())).ok()?
}

/// The two diffs must have the same [`paths_key`], which also means that their trees can be read.
fn makes_same_edits(memo: &Memo<'_>, ours: TreePair, theirs: TreePair) -> bool {
    let repo = memo.repo;
    let is_same = memo.try_get(&("same", ours, theirs), || -> Result<bool> {
        let our_changes = ours.changes(repo)?;
        let their_changes = theirs.changes(repo)?;
        Ok(our_changes.len() == their_changes.len()
            && our_changes.iter().zip(&their_changes).all(|(ours, theirs)| is_same_edit(repo, ours, theirs)))
    });
    is_same.unwrap_or(false)
}

/// Whether two changes give the same file, or else make the same replacements in different versions of it.
fn is_same_edit(repo: &Repo, ours: &FileChange, theirs: &FileChange) -> bool {
    if ours.after == theirs.after {
        return true;
    }
    let our_replacements = replacements(repo, ours);
    our_replacements.is_some() && our_replacements == replacements(repo, theirs)
}

/// The old and new text of each hunk. `None` if a version is not readable text, which is then no proof of a match.
fn replacements(repo: &Repo, change: &FileChange) -> Option<Vec<(String, String)>> {
    let read = |blob: Option<Oid>| blob.map_or(Ok(Text::default()), |blob| repo.text(blob)).ok();
    let before = read(change.before[0])?;
    let after = read(change.after)?;
    let hunks = hunks::differing_lines(&before, &after);
    Some(hunks.into_iter().map(|(old, new)| (before.excerpt(old), after.excerpt(new))).collect())
}

impl TreePair {
    fn changes(self, repo: &Repo) -> Result<Vec<FileChange>> {
        repo.changes(self.after, &[Some(self.before)])
    }
}
