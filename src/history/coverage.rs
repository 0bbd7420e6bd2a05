//! Saying what was read of the history, and what could not be.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::delta::Delta;
use super::excerpts::Described;
use super::graph::NodeId;
use super::marks::Marks;
use super::plan::Plan;
use super::work::Work;
use crate::domain::words::{count, list_some};
use crate::domain::{Change, Correction, PrNumber, Source, SourceState, Unreadable, Verdict};

const HISTORY: &str = "history";

/// How much agent work there was, and how much of it people corrected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub commits: usize,
    pub pull_requests: Corrected,
    pub direct_commits: Corrected,
    /// Agent pull requests whose own commits this clone lacks.
    pub pending: Vec<PrNumber>,
    /// Squashes with no mark, in a clone with no heads at all. Their commits may still have one.
    pub unmarked_squashes: usize,
    /// Pull requests whose head a ref names, and this clone lacks.
    pub unreadable_heads: Vec<PrNumber>,
    /// Corrections that only the ledger has, such as amends.
    pub recorded_only: usize,
    /// Merged branches are named like an agent's, such as `codex/`, but carry no mark.
    pub unmarked_branch_prefix: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Corrected {
    pub total: usize,
    pub corrected: usize,
    /// The corrected ones, by agent.
    pub by_agent: BTreeMap<String, usize>,
}

impl Corrected {
    /// One more of the total was corrected.
    pub(super) fn count(&mut self, agent: &str) {
        self.corrected += 1;
        *self.by_agent.entry(agent.into()).or_default() += 1;
    }

    fn add(&mut self, other: Self) {
        self.total += other.total;
        self.corrected += other.corrected;
        other.by_agent.into_iter().for_each(|(agent, count)| *self.by_agent.entry(agent).or_default() += count);
    }
}

pub fn summary(plan: &Plan, described: &[Described<'_>], marks: &Marks) -> Summary {
    let graph = &plan.graph;
    let corrections = described.iter().filter(|one| one.correction.verdict == Verdict::Correction);
    let corrected: BTreeSet<NodeId> = corrections.map(|one| one.edit.agent).collect();
    let tally = |tally: &mut Corrected, commits: &[NodeId]| {
        tally.total += usize::from(graph.any_agent_work(commits));
        if let Some(&commit) = commits.iter().find(|commit| corrected.contains(commit)) {
            tally.count(&graph[commit].as_agent().name);
        }
    };
    let mut summary = Summary {
        commits: plan.landed().count(),
        pending: plan.agent_squashes(|_| true).1,
        unreadable_heads: plan.unreadable_heads.clone(),
        ..Summary::default()
    };
    for (_, pull) in plan.pulls() {
        tally(&mut summary.pull_requests, &pull.commits);
        if let Some(branch) = pull.branch.as_ref().filter(|_| !graph.any_agent_work(&pull.commits)) {
            let prefix = marks.agents.iter().find_map(|agent| agent.branch_prefix(branch));
            summary.unmarked_branch_prefix = summary.unmarked_branch_prefix.or(prefix.map(str::to_owned));
        }
    }
    if !plan.has_heads {
        summary.unmarked_squashes = plan.pulls().filter(|(_, pull)| pull.lacks_head).count() - summary.pending.len();
    }
    plan.landed().filter(|&id| plan.pull_id(id).is_none()).for_each(|id| tally(&mut summary.direct_commits, &[id]));
    summary
}

pub fn history_source(plan: &Plan, steps: &[(NodeId, Delta)], broken: &[(NodeId, String)], is_shallow: bool) -> Source {
    let graph = &plan.graph;
    let unread = |why: Unreadable| -> BTreeSet<&str> {
        // A large file that no agent touched hides nothing.
        let relevant = steps.iter().filter(|(id, _)| why == Unreadable::Missing || graph[*id].has_agent_work());
        relevant
            .flat_map(|(_, delta)| &delta.unread)
            .filter(|(_, found)| *found == why)
            .map(|(version, _)| &*version.path)
            .collect()
    };
    let name = |paths: &BTreeSet<&str>| format!("{} ({})", count(paths.len(), "file"), list_some(paths, 2));
    let (missing, large, binary) =
        (unread(Unreadable::Missing), unread(Unreadable::TooLarge), unread(Unreadable::Binary));
    let mut gaps = Vec::new();
    if is_shallow {
        gaps.push("this clone is shallow, so older commits are not read (run: git fetch --unshallow)".to_owned());
    } else if plan.landed().any(|id| graph[id].is_boundary) {
        gaps.push("some commits are missing from this clone (run: git fsck)".to_owned());
    }
    if let Some((id, error)) = broken.first() {
        let (commits, first) = (count(broken.len(), "commit"), graph[*id].id.short());
        gaps.push(format!("cannot compare {commits}, such as {first}: {error} (run: git fetch --refetch --no-filter)"));
    }
    if !missing.is_empty() {
        gaps.push(format!(
            "this clone lacks versions of {} (in a partial clone, run: git improve fetch)",
            name(&missing)
        ));
    }
    if !large.is_empty() {
        gaps.push(format!("skipped as over 1 MiB: {}", name(&large)));
    }
    let mut note = count(plan.landed().count(), "commit");
    if !binary.is_empty() {
        note += &format!("; skipped as binary: {}", name(&binary));
    }
    let state = if gaps.is_empty() { SourceState::Read } else { SourceState::Partial };
    Source::new(HISTORY, state, std::iter::once(note).chain(gaps).collect::<Vec<_>>().join("; "))
}

impl Summary {
    /// Counts later commits, here and in the history's source. `None` if it takes all of them to name the prefix.
    pub fn add_sequel(&mut self, later: Self, sources: &mut [Source]) -> Option<()> {
        if let Some(prefix) = later.unmarked_branch_prefix {
            (*self.unmarked_branch_prefix.get_or_insert_with(|| prefix.clone()) == prefix).then_some(())?;
        }
        let (before, after) = (count(self.commits, "commit"), count(self.commits + later.commits, "commit"));
        for source in sources.iter_mut().filter(|source| source.name == HISTORY) {
            source.note = source.note.replacen(&before, &after, 1);
        }
        self.commits += later.commits;
        self.pull_requests.add(later.pull_requests);
        self.direct_commits.add(later.direct_commits);
        self.pending.extend(later.pending);
        self.unmarked_squashes += later.unmarked_squashes;
        Some(())
    }

    /// Counts work that history shows nobody correcting.
    pub fn count_corrected(&mut self, work: &Work) {
        if work.is_direct { &mut self.direct_commits } else { &mut self.pull_requests }.count(&work.agent);
    }

    /// Counts the corrections that the ledger has and this clone's history does not show.
    pub fn add_recorded(&mut self, recorded: &[Correction], derived: &[Correction]) {
        let is_correction = |one: &&Correction| one.verdict == Verdict::Correction;
        let mut counted: BTreeSet<Change> = derived.iter().filter(is_correction).map(|one| one.change).collect();
        let pending: BTreeSet<Change> = self.pending.iter().copied().map(Change::Pr).collect();
        for one in recorded.iter().filter(is_correction) {
            if !pending.contains(&one.change) {
                self.recorded_only += 1;
            } else if counted.insert(one.change) {
                self.pull_requests.count(&one.agent.name);
            }
        }
    }

    pub fn pulls_source(&self) -> Source {
        let (total, pending) = (self.pull_requests.total, self.pending.len());
        let (state, note) = if pending > 0 {
            let state = if pending == total { SourceState::Absent } else { SourceState::Partial };
            let (squashed, numbers) =
                (count(pending, "squashed agent pull request"), list_some(self.pending.iter().rev(), 3));
            (state, format!("corrections made inside {squashed} ({numbers}) cannot be seen (run: git improve fetch)"))
        } else if total == 0 && self.unmarked_squashes > 0 {
            let squashed = count(self.unmarked_squashes, "squashed pull request");
            (
                SourceState::Absent,
                format!("the commits inside {squashed}, which may have an agent's mark (run: git improve fetch)"),
            )
        } else if !self.unreadable_heads.is_empty() {
            let numbers = list_some(&self.unreadable_heads, 3);
            (
                SourceState::Partial,
                format!("the heads of {numbers} are missing from this clone (run: git improve fetch)"),
            )
        } else {
            (SourceState::Read, format!("{} with agent work", count(total, "pull request")))
        };
        Source::new("pull-requests", state, note)
    }
}
