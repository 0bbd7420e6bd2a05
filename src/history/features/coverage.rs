//! Saying how much of history was read, and what could not be.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agent_changes::AgentChange;
use super::marked_share::{self, MarkedShareFall};
use super::unlisted_marks::{self, UnlistedMark};
use crate::domain::words::{count, list_some};
use crate::domain::{Change, Correction, FixKind, HeadsRemedy, PrNumber, Source, SourceName, SourceState, Unreadable};
use crate::git::Repo;
use crate::history::authorship::marks::Marks;
use crate::history::authorship::possible_marks::MarkKind;
use crate::history::graph::plan::Plan;
use crate::history::ownership::steps::{FailedDiff, ReplayStep};

/// How much agent work there was, and how much of it needed fixing.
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
    /// Merged branches are named like an agent's, such as `agent/`, but carry no mark.
    pub unmarked_branch_prefix: Option<String>,
    /// What recurs on unmarked changes and looks like an agent's mark. Those that would add the most come first.
    pub unlisted_marks: Vec<UnlistedMark>,
    /// Set if far fewer changes are marked than used to be.
    pub marked_share_fall: Option<MarkedShareFall>,
    /// Whether this clone lacks trees or files of the commits that were read, so that there may be more fixes.
    pub lacks_content: bool,
    /// Whether some fixes to pull requests may not have been seen, so that their counts are the least there can be.
    pub may_miss_fixes_in_pulls: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Corrected {
    pub total: usize,
    /// Those with a fix of any kind.
    pub needed_fixing: usize,
    /// Those with a fix that a person made or asked for.
    pub corrected: usize,
    pub fixed_by_hand: usize,
    /// Those in which the agent redid its own work. They may have been corrected too.
    pub reworked: usize,
    /// The corrected ones, by agent.
    pub by_agent: BTreeMap<String, usize>,
}

impl Corrected {
    fn of<'a>(changes: impl Iterator<Item = &'a AgentChange>) -> Self {
        let mut counts = Self::default();
        for change in changes {
            counts.total += 1;
            counts.needed_fixing += usize::from(change.fixes.has_any());
            counts.fixed_by_hand += usize::from(change.fixes.by_hand);
            counts.reworked += usize::from(change.fixes.rework);
            if change.fixes.has_correction() {
                counts.corrected += 1;
                *counts.by_agent.entry(change.agent.clone()).or_default() += 1;
            }
        }
        counts
    }
}

pub fn summary(
    repo: &Repo,
    plan: &Plan,
    steps: &[ReplayStep],
    unread: &Unread,
    agent_changes: &[AgentChange],
    marks: &Marks,
) -> Summary {
    let unlisted_marks = unlisted_marks::find(repo, plan, marks);
    let branch_prefix = unlisted_marks.iter().find(|mark| mark.kind == MarkKind::BranchPrefix);
    let lacks_a_file = steps.iter().flat_map(|step| &step.diff.unread).any(|(_, why)| *why == Unreadable::Missing);
    let mut summary = Summary {
        commits: plan.landed().count(),
        pending: plan.agent_squashes(|_| true).pending,
        unreadable_heads: plan.unreadable_heads.clone(),
        unmarked_branch_prefix: branch_prefix.map(|mark| mark.text.clone()),
        unlisted_marks,
        marked_share_fall: marked_share::find_fall(plan),
        lacks_content: lacks_a_file || !unread.failed_diffs.is_empty(),
        ..Summary::default()
    };
    summary.count_changes(agent_changes);
    if !plan.has_heads {
        summary.unmarked_squashes =
            plan.pulls().filter(|pull| pull.lacks_head && !plan.graph.any_agent_work(&pull.commits)).count();
    }
    summary
}

impl Summary {
    /// Takes the counts from the records that `review` and the report count too. Call it again once the ledger has added
    /// its fixes to them.
    pub fn count_changes(&mut self, agent_changes: &[AgentChange]) {
        self.pull_requests = Corrected::of(agent_changes.iter().filter(|change| !change.is_direct));
        self.direct_commits = Corrected::of(agent_changes.iter().filter(|change| change.is_direct));
        self.may_miss_fixes_in_pulls =
            self.lacks_content || !self.pending.is_empty() || !self.unreadable_heads.is_empty();
    }

    /// Counts the corrections that only the ledger has. Those inside a squash belong to its pull request instead.
    pub fn add_recorded(&mut self, recorded: &[Correction]) {
        let pending: BTreeSet<Change> = self.pending.iter().copied().map(Change::Pr).collect();
        for edit in recorded {
            if edit.fix_kind().is_some_and(|kind| kind != FixKind::Rework) && !pending.contains(&edit.change) {
                self.recorded_only += 1;
            }
        }
    }

    /// The source that says whether the commits inside squashed pull requests could be read.
    pub fn pulls_source(&self, remedy: HeadsRemedy) -> Source {
        let total = self.pull_requests.total;
        let pending = self.pending.len();
        let (state, note) = if pending > 0 {
            let state = if pending == total { SourceState::Absent } else { SourceState::Partial };
            let squashed = count(pending, "squashed agent pull request");
            let numbers = list_some(self.pending.iter().rev(), 3);
            (state, format!("corrections made inside {squashed} ({numbers}) cannot be seen ({remedy})"))
        } else if total == 0 && self.unmarked_squashes > 0 {
            let squashed = count(self.unmarked_squashes, "squashed pull request");
            let note = format!("the commits inside {squashed}, which may have an agent's mark ({remedy})");
            (SourceState::Absent, note)
        } else if !self.unreadable_heads.is_empty() {
            let numbers = list_some(&self.unreadable_heads, 3);
            let note = format!("the heads of {numbers} are missing from this clone ({remedy})");
            (SourceState::Partial, note)
        } else {
            (SourceState::Read, format!("{} with agent work", count(total, "pull request")))
        };
        Source::new(SourceName::PullRequests, state, note)
    }
}

/// What the stages could not read, apart from the files that the diffs themselves list.
#[derive(Default)]
pub struct Unread {
    pub failed_diffs: Vec<FailedDiff>,
    /// The files at HEAD whose contents this clone lacks.
    pub missing_files: Vec<Arc<str>>,
    pub errors: Vec<String>,
}

impl Unread {
    pub fn add_error(&mut self, error: String) {
        log::debug!("{error}");
        self.errors.push(error);
    }
}

/// The source that says how many commits were read, and names all that was left out.
pub fn history_source(plan: &Plan, steps: &[ReplayStep], unread: &Unread, is_shallow: bool) -> Source {
    let mut missing: BTreeSet<&str> = unread.missing_files.iter().map(|path| &**path).collect();
    let mut large: BTreeSet<&str> = BTreeSet::new();
    let mut binary: BTreeSet<&str> = BTreeSet::new();
    for step in steps {
        for (version, why) in &step.diff.unread {
            let paths = match why {
                Unreadable::Missing => &mut missing,
                // A large or binary file that no agent touched hides nothing.
                _ if !plan.graph[step.commit].has_agent_work() => continue,
                Unreadable::TooLarge => &mut large,
                Unreadable::Binary => &mut binary,
            };
            paths.insert(&version.path);
        }
    }
    let files = |paths: &BTreeSet<&str>| format!("{} ({})", count(paths.len(), "file"), list_some(paths, 2));

    let mut gaps = Vec::new();
    if is_shallow {
        gaps.push("this clone is shallow, so older commits are not read (run: git fetch --unshallow)".to_owned());
    } else if plan.landed().any(|id| plan.graph[id].is_boundary) {
        gaps.push("some commits are missing from this clone (run: git fsck)".to_owned());
    }
    if let Some(FailedDiff { commit, error }) = unread.failed_diffs.first() {
        let commits = count(unread.failed_diffs.len(), "commit");
        let first = plan.graph[*commit].id.short();
        gaps.push(format!(
            "cannot compare {commits}, such as {first}: {error:#} (run: git fetch --refetch --no-filter)"
        ));
    }
    gaps.extend(unread.errors.iter().cloned());
    if !missing.is_empty() {
        let missing = files(&missing);
        gaps.push(format!("this clone lacks versions of {missing} (in a partial clone, run: git improve fetch)"));
    }
    if !large.is_empty() {
        gaps.push(format!("skipped as over 1 MiB: {}", files(&large)));
    }

    let state = if gaps.is_empty() { SourceState::Read } else { SourceState::Partial };
    let mut notes = vec![count(plan.landed().count(), "commit")];
    notes.extend(gaps);
    if !binary.is_empty() {
        notes.push(format!("skipped as binary: {}", files(&binary)));
    }
    Source::new(SourceName::History, state, notes.join("; "))
}
