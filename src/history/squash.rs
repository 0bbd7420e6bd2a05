//! Matching a pull request's head to the commits that copied it onto the main line.
//!
//! A head that matches nothing was closed unmerged, or is still open, and is left out.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::authorship::Identities;
use super::graph::{Fingerprint, NodeId};
use super::hunks;
use super::plan::{Plan, Pull};
use crate::cache::{Key, Memo};
use crate::domain::{Oid, PrNumber, Text, paths};
use crate::git::{FileChange, Repo};

struct Candidate<'a> {
    number: Option<PrNumber>,
    branch: Option<&'a str>,
    tip: NodeId,
    commits: Vec<NodeId>,
}

/// A tree, and the tree that it is compared with.
pub type Diff = (Oid, Oid);

pub struct Matcher<'a> {
    pub identities: &'a Identities,
    memo: &'a Memo<'a>,
}

impl<'a> Matcher<'a> {
    pub fn new(memo: &'a Memo<'a>, identities: &'a Identities) -> Self {
        Self { identities, memo }
    }

    /// The pull requests found, and each head that had to be sought by its content, with its [`Self::paths`].
    pub fn match_heads(
        &self,
        plan: &Plan,
        numbered: &[(PrNumber, NodeId)],
        branches: &[(&str, NodeId)],
    ) -> (Vec<Pull>, Vec<(u64, Diff)>) {
        let graph = &plan.graph;
        let free: Vec<NodeId> =
            plan.landed().filter(|&id| plan.pull_id(id).is_none() && !graph[id].is_merge()).collect();
        let mut by_number: FxHashMap<PrNumber, Vec<NodeId>> = FxHashMap::default();
        for &id in &free {
            graph[id].pr.into_iter().for_each(|number| by_number.entry(number).or_default().push(id));
        }
        let by_fingerprint: FxHashMap<_, NodeId> = free.iter().map(|&id| (graph[id].fingerprint(), id)).collect();
        let branch_at: FxHashMap<NodeId, &str> = branches.iter().map(|&(name, tip)| (tip, name)).collect();
        let heads = numbered.iter().map(|&(number, tip)| (Some(number), branch_at.get(&tip).copied(), tip));
        let candidates: Vec<Candidate<'_>> = heads
            .chain(branches.iter().map(|&(name, tip)| (None, Some(name), tip)))
            .filter_map(|(number, branch, tip)| {
                Some(Candidate { number, branch, tip, commits: plan.unlanded_commits(tip)? })
            })
            .filter(|candidate| !candidate.commits.is_empty())
            .collect();
        let has_agent_work = |candidate: &Candidate<'_>| {
            graph.any_agent_work(&candidate.commits)
                || candidate.branch.is_some_and(|branch| self.identities.settings.agent_branches.matches(branch))
        };
        let by_name_or_commits = |candidate: &Candidate<'_>| {
            let named = candidate.number.and_then(|number| by_number.get(&number)).map_or(&[][..], Vec::as_slice);
            // "(#12)" may be an issue, or another repository's pull request, so the files must agree too.
            let agrees =
                |&&landing: &&NodeId| !has_agent_work(candidate) || self.shares_a_file(plan, candidate, landing);
            let rebased = rebased(plan, candidate, &by_fingerprint);
            rebased.or_else(|| named.iter().find(agrees).map(|&landing| squashed(plan, candidate, landing)))
        };
        let found: Vec<Option<Pull>> = candidates.par_iter().map(by_name_or_commits).collect();
        let unmatched =
            candidates.iter().zip(&found).filter(|(candidate, pull)| pull.is_none() && has_agent_work(candidate));
        let unmatched: Vec<&Candidate<'_>> = unmatched.map(|(candidate, _)| candidate).collect();
        let mut taken = FxHashSet::default();
        let mut pulls: Vec<Pull> = found.into_iter().flatten().filter(|pull| taken.insert(pull.landing)).collect();
        let open: Vec<NodeId> = free.into_iter().filter(|id| !taken.contains(id)).collect();
        let sought: Vec<(&Candidate<'_>, u64)> =
            unmatched.par_iter().filter_map(|&one| Some((one, self.paths(net_diff(plan, one)?)?))).collect();
        pulls.extend(self.by_content(plan, &sought, &open).into_iter().filter(|pull| taken.insert(pull.landing)));
        (pulls, sought.into_iter().filter_map(|(one, paths)| Some((paths, net_diff(plan, one)?))).collect())
    }

    fn changes(&self, (tree, base): Diff) -> Vec<FileChange> {
        self.memo.repo.changes(tree, &[Some(base)]).unwrap_or_default()
    }

    /// Equal for two diffs of the same files, and `None` for one of no files.
    pub fn paths(&self, diff: Diff) -> Option<u64> {
        self.memo.get(&("paths", diff), || {
            let paths = Vec::from_iter(self.changes(diff).into_iter().map(|change| change.path));
            (!paths.is_empty()).then(|| Key::of(&paths).short())
        })
    }

    fn shares_a_file(&self, plan: &Plan, candidate: &Candidate<'_>, landing: NodeId) -> bool {
        let Some((ours, theirs)) = net_diff(plan, candidate).zip(own_diff(plan, landing)) else { return false };
        self.memo.get(&("shares a file", ours, theirs), || {
            let ours = self.changes(ours);
            let names: FxHashSet<&str> = ours.iter().map(|change| paths::file_name(&change.path)).collect();
            self.changes(theirs).iter().any(|change| names.contains(paths::file_name(&change.path)))
        })
    }

    /// Finds squashes that name no pull request, or whose head is only a branch, by what they changed.
    fn by_content(&self, plan: &Plan, sought: &[(&Candidate<'_>, u64)], open: &[NodeId]) -> Vec<Pull> {
        let Some(earliest) = sought.iter().filter_map(|(candidate, _)| base(plan, candidate)).min() else {
            return vec![];
        };
        let later = open.par_iter().filter(|&&id| id > earliest);
        let mut by_paths: Vec<(u64, NodeId)> =
            later.filter_map(|&id| Some((self.paths(own_diff(plan, id)?)?, id))).collect();
        by_paths.sort_unstable();
        let find = |&(candidate, paths): &(&Candidate<'_>, u64)| {
            let (ours, base) = (net_diff(plan, candidate)?, base(plan, candidate)?);
            let after_base = &by_paths[by_paths.partition_point(|&entry| entry <= (paths, base))..];
            // A squash that names another pull request landed that one, even with the same content.
            let unclaimed = |landing: &NodeId| candidate.number.is_none() || plan.graph[*landing].pr.is_none();
            let mut landings =
                after_base.iter().take_while(|entry| entry.0 == paths).map(|entry| entry.1).filter(unclaimed);
            let landing =
                landings.find(|&landing| own_diff(plan, landing).is_some_and(|theirs| self.is_same(ours, theirs)))?;
            Some(squashed(plan, candidate, landing))
        };
        sought.par_iter().filter_map(find).collect()
    }

    pub fn is_same(&self, ours: Diff, theirs: Diff) -> bool {
        self.memo.get(&("same", ours, theirs), || {
            let (ours, theirs) = (self.changes(ours), self.changes(theirs));
            ours.len() == theirs.len() && ours.iter().zip(&theirs).all(|(a, b)| same_edit(self.memo.repo, a, b))
        })
    }
}

fn rebased(plan: &Plan, candidate: &Candidate<'_>, landed: &FxHashMap<Fingerprint<'_>, NodeId>) -> Option<Pull> {
    let graph = &plan.graph;
    let copy = |&id: &NodeId| landed.get(&graph[id].fingerprint()).copied();
    let mut commits: Vec<NodeId> =
        candidate.commits.iter().filter(|&&id| graph.is_work(id)).map(copy).collect::<Option<_>>()?;
    commits.sort();
    commits.dedup();
    let branch = candidate.branch.map(str::to_owned);
    Some(Pull {
        number: candidate.number,
        landing: *commits.last()?,
        squashed_head: None,
        commits,
        branch,
        lacks_head: false,
    })
}

fn squashed(plan: &Plan, candidate: &Candidate<'_>, landing: NodeId) -> Pull {
    Pull {
        number: candidate.number.or(plan.graph[landing].pr),
        landing,
        squashed_head: Some(candidate.tip),
        commits: candidate.commits.clone(),
        branch: candidate.branch.map(str::to_owned),
        lacks_head: false,
    }
}

/// The newest commit of the main line that the candidate holds.
fn base(plan: &Plan, candidate: &Candidate<'_>) -> Option<NodeId> {
    let parents = candidate.commits.iter().flat_map(|&commit| &plan.graph[commit].parents);
    parents.copied().filter(|&parent| plan.is_landed(parent)).max()
}

fn net_diff(plan: &Plan, candidate: &Candidate<'_>) -> Option<Diff> {
    Some((plan.graph[candidate.tip].tree, plan.graph[base(plan, candidate)?].tree))
}

pub fn own_diff(plan: &Plan, id: NodeId) -> Option<Diff> {
    Some((plan.graph[id].tree, plan.graph.parent_tree(id)?))
}

fn same_edit(repo: &Repo, a: &FileChange, b: &FileChange) -> bool {
    let patch = |change: &FileChange| {
        let read = |blob: Option<_>| blob.map_or(Ok(Text::default()), |blob| repo.text(blob)).ok();
        let (before, after) = (read(change.before[0])?, read(change.after)?);
        let ranges = hunks::differing_lines(&before, &after).into_iter();
        Some(ranges.map(|(old, new)| (before.excerpt(old), after.excerpt(new))).collect::<Vec<_>>())
    };
    a.after == b.after || patch(a).is_some_and(|ours| Some(ours) == patch(b))
}
