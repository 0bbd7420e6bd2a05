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

use super::node::NodeId;
use super::plan::{Plan, Pull};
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
    /// The newest commit of the main line that it contains.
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
    numbered: &BTreeMap<PrNumber, NodeId>,
    branches: &[(&str, NodeId)],
) -> Vec<Pull> {
    let heads = unlanded_heads(identities, plan, numbered, branches);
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
    numbered: &BTreeMap<PrNumber, NodeId>,
    branches: &[(&'a str, NodeId)],
) -> Vec<UnlandedHead<'a>> {
    let branch_at: FxHashMap<NodeId, &str> = branches.iter().map(|&(name, tip)| (tip, name)).collect();
    let of_pulls = numbered.iter().map(|(&number, &tip)| (Some(number), branch_at.get(&tip).copied(), tip));
    let of_branches = branches.iter().map(|&(name, tip)| (None, Some(name), tip));
    let mut heads = Vec::new();
    for (number, branch, tip) in of_pulls.chain(of_branches) {
        let Some(commits) = plan.unlanded_commits(tip).filter(|commits| !commits.is_empty()) else { continue };
        let parents = commits.iter().flat_map(|&commit| &plan.graph[commit].parents);
        let base = parents.copied().filter(|&parent| plan.is_landed(parent)).max();
        let may_have_agent_work = plan.graph.any_agent_work(&commits)
            || branch.is_some_and(|branch| identities.settings.agent_branches.matches(branch));
        heads.push(UnlandedHead { number, branch, tip, commits, base, may_have_agent_work });
    }
    heads
}

impl UnlandedHead<'_> {
    /// The diff of all its commits together.
    fn trees(&self, plan: &Plan) -> Option<TreePair> {
        Some(TreePair { before: plan.graph[self.base?].tree, after: plan.graph[self.tip].tree })
    }

    fn squashed_as(&self, plan: &Plan, landing: NodeId) -> Pull {
        Pull {
            squashed_head: Some(self.tip),
            branch: self.branch.map(str::to_owned),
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
        // "(#12)" may be an issue, or another repository's pull request, so the files must agree too.
        if !head.may_have_agent_work || shares_a_file_name(memo, head.trees(plan), trees_of_commit(plan, landing)) {
            return Some(head.squashed_as(plan, landing));
        }
    }
    None
}

fn shares_a_file_name(memo: &Memo<'_>, ours: Option<TreePair>, theirs: Option<TreePair>) -> bool {
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return false };
    let shares = memo.try_get(&("shares a file", ours, theirs), || -> Result<bool> {
        let our_changes = ours.changes(memo.repo)?;
        let names: FxHashSet<&str> = our_changes.iter().map(|change| paths::file_name(&change.path)).collect();
        Ok(theirs.changes(memo.repo)?.iter().any(|change| names.contains(paths::file_name(&change.path))))
    });
    // If a tree cannot be read, the number decides. The replay then fails on the same tree, and reports it.
    shares.unwrap_or(true)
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
            let names_another_pull = head.number.is_some() && plan.graph[landing].pr.is_some();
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
