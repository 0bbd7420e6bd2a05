//! What was proposed, and what people did with it.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{Class, EventKey, FindingId, Oid, ProposalId, Refusal, Timestamp, by_prefix, spelled_enum};
use crate::git::{Commit, Repo, branch_of};
use crate::ledger::{Damage, Event, Ledger, LedgerScope};
use crate::rules::outcome::backtest::Backtest;
use crate::rules::{RuleId, Timeline};

spelled_enum! {
    pub enum ProposalKind {
        Rule = "rule",
        /// A check for a sentence that a person had already written.
        Check = "check",
        /// A written proposal, for a finding that needs no rule.
        Written = "proposal",
        /// An edit to the settings of a formatter or a hook manager.
        Setting = "setting",
        Retirement = "retirement",
        /// A verified change by `revise`.
        Repair = "repair",
        /// What `refine` made of one or more drafts.
        Reworded = "reworded",
        Split = "split",
        Merged = "merged",
        Killed = "killed",
        Added = "added",
    }
}

impl ProposalKind {
    /// Whether `refine` makes commits of this kind.
    pub fn is_refinement(self) -> bool {
        matches!(self, Self::Reworded | Self::Split | Self::Merged | Self::Killed | Self::Added)
    }
}

spelled_enum! {
    pub enum Risk {
        /// A validated check, or no change to what agents are told.
        Low = "low",
        /// An instruction that history could not confirm.
        Medium = "medium",
        /// A check that mostly flags accepted code.
        High = "high",
    }
}

spelled_enum! {
    pub enum ProposalState {
        Open = "open",
        Merged = "merged",
        /// Its files reached this branch in other commits.
        Squashed = "squashed",
        Deleted = "deleted",
        Dropped = "dropped",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub id: ProposalId,
    pub branch: String,
    pub base: Oid,
    pub tip: Oid,
    pub at: Timestamp,
    pub items: Vec<ProposalItem>,
}

/// One commit of a proposal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProposalItem {
    pub kind: ProposalKind,
    pub title: String,
    pub finding: Option<FindingId>,
    pub class: Class,
    pub rule: Option<RuleId>,
    pub risk: Risk,
    /// The file whose arrival, or for a retirement whose removal, shows that this was accepted.
    pub marker: String,
    pub files: Vec<String>,
    pub commit: Option<Oid>,
    pub backtest: Option<Backtest>,
    pub notes: Vec<String>,
}

impl ProposalItem {
    /// Staging fills in its files and its commit.
    pub fn new(kind: ProposalKind, title: String, class: Class, risk: Risk, marker: String) -> Self {
        Self {
            kind,
            title,
            finding: None,
            class,
            rule: None,
            risk,
            marker,
            files: Vec::new(),
            commit: None,
            backtest: None,
            notes: Vec::new(),
        }
    }
}

impl Event for Proposal {
    const TYPE: &'static str = "proposal";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct DropEvent {
    pub proposal: ProposalId,
}

impl Event for DropEvent {
    const TYPE: &'static str = "drop";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.proposal.into()
    }
}

/// A proposal with what has become of it.
#[derive(Serialize, JsonSchema)]
pub struct TrackedProposal {
    #[serde(flatten)]
    pub proposal: Proposal,
    pub state: ProposalState,
    /// Whether each item was accepted: a branch can be merged in part.
    pub accepted: Vec<bool>,
}

impl TrackedProposal {
    /// Each item with its proposal, and whether it was accepted.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (&Self, &ProposalItem, bool)> {
        self.proposal.items.iter().zip(&self.accepted).map(move |(entry, &accepted)| (self, entry, accepted))
    }
}

/// Every proposal with its fate, newest first. A proposal that was staged again counts once.
pub fn track(repo: &Repo, head: &Commit, damage: &mut Damage) -> Result<Vec<TrackedProposal>> {
    let ledger = Ledger::open(repo, LedgerScope::Shared)?;
    let mut proposals: Vec<Proposal> = ledger.all(damage)?;
    let dropped = ledger.keys::<DropEvent>()?;
    let branches = repo.references(&["refs/heads/", "refs/remotes/"])?;
    proposals.sort_by_key(|proposal| {
        // Of two proposals from the same second, the one that a branch points to is the newer.
        let is_on_a_branch = branches.iter().any(|(_, tip)| *tip == proposal.tip);
        std::cmp::Reverse((proposal.at, is_on_a_branch, proposal.id))
    });
    let oldest = proposals.last().map_or(head.committer.time, |oldest| oldest.at);
    let landings = Landings { repo, head, timeline: Timeline::read(repo, head, oldest)? };

    let mut tracked = Vec::new();
    // For each branch name, the base of the next newer proposal that used it.
    let mut next_bases = BTreeMap::new();
    for proposal in proposals {
        let mut accepted = landings.landed_items(&proposal, head);
        let state = if repo.is_ancestor(proposal.tip, head.id) {
            ProposalState::Merged
        } else if dropped.contains(&proposal.id.into()) {
            accepted.fill(false);
            ProposalState::Dropped
        } else if accepted.contains(&true) {
            ProposalState::Squashed
        } else if branches.iter().any(|(name, _)| branch_of(name) == Some(&proposal.branch)) {
            ProposalState::Open
        } else {
            ProposalState::Deleted
        };
        let was_replaced = match (next_bases.insert(proposal.branch.clone(), proposal.base), state) {
            (None, _) | (_, ProposalState::Merged | ProposalState::Dropped) => false,
            // What landed only after the branch was staged again came from the newer proposal.
            (Some(next_base), ProposalState::Squashed) => !landings.had_any_landed(&proposal, next_base),
            (Some(_), ProposalState::Open | ProposalState::Deleted) => true,
        };
        if !was_replaced {
            tracked.push(TrackedProposal { proposal, state, accepted });
        }
    }
    Ok(tracked)
}

/// Whether each item of a proposal has reached HEAD, by a merge or in any other way.
pub(super) fn accepted_items(repo: &Repo, head: &Commit, proposal: &Proposal) -> Result<Vec<bool>> {
    let timeline = Timeline::read(repo, head, proposal.at)?;
    Ok(Landings { repo, head, timeline }.landed_items(proposal, head))
}

/// Tells which items have landed on the current branch.
///
/// The ledger is shared, so a proposal may name commits that this clone never had. What cannot be read counts as not
/// landed, which is the safe side: such a proposal is never replaced.
struct Landings<'a> {
    repo: &'a Repo,
    head: &'a Commit,
    timeline: Timeline,
}

impl Landings<'_> {
    fn had_any_landed(&self, proposal: &Proposal, by: Oid) -> bool {
        self.repo.commit(by).is_ok_and(|by| self.landed_items(proposal, &by).contains(&true))
    }

    fn landed_items(&self, proposal: &Proposal, by: &Commit) -> Vec<bool> {
        // Each item's commit is the parent of the next one's, so those that were merged come first.
        let is_merged = |item: &ProposalItem| self.repo.is_ancestor(item.commit.unwrap_or(proposal.tip), by.id);
        let merged = proposal.items.partition_point(is_merged);
        let items = proposal.items.iter().enumerate();
        items.map(|(index, item)| index < merged || self.has_landed(proposal, item, by)).collect()
    }

    fn has_landed(&self, proposal: &Proposal, item: &ProposalItem, by: &Commit) -> bool {
        let repo = self.repo;
        match item.kind {
            ProposalKind::Retirement => repo.file(by.tree, &item.marker).is_ok_and(|file| file.is_none()),
            ProposalKind::Repair
            | ProposalKind::Setting
            | ProposalKind::Reworded
            | ProposalKind::Split
            | ProposalKind::Merged
            | ProposalKind::Killed
            | ProposalKind::Added => self.has_edit(item, by).unwrap_or(false),
            ProposalKind::Rule | ProposalKind::Check | ProposalKind::Written => {
                let Some(arrival) = self.timeline.arrival(&item.marker) else { return false };
                let arrived_after_staging = !repo.is_ancestor(arrival.commit, proposal.base);
                arrived_after_staging && (by.id == self.head.id || repo.is_ancestor(arrival.commit, by.id))
            }
        }
    }

    /// Whether an item's edit is in a commit, however it got there: each line that the item made rarer or commoner in
    /// its file is rarer or commoner there too. `None` if a commit or a file cannot be read.
    fn has_edit(&self, item: &ProposalItem, by: &Commit) -> Option<bool> {
        let repo = self.repo;
        let commit = repo.commit(item.commit?).ok()?;
        let parent = repo.commit(*commit.parents.first()?).ok()?;
        let mut counts: BTreeMap<String, [usize; 3]> = BTreeMap::new();
        for (version, tree) in [parent.tree, commit.tree, by.tree].into_iter().enumerate() {
            let text = repo.file_text(tree, &item.marker).ok()?.unwrap_or_default();
            for line in text.as_str().lines().filter(|line| !line.trim().is_empty()) {
                counts.entry(line.into()).or_default()[version] += 1;
            }
        }
        counts.retain(|_, [before, after, _]| before != after);
        Some(!counts.is_empty() && counts.values().all(|[before, after, now]| now.cmp(before) == after.cmp(before)))
    }
}

/// The proposal on a branch, whose name may lack `improve/`, or else the one whose id starts with `name`.
pub fn find<'a>(all: &'a [TrackedProposal], name: &str) -> Result<&'a TrackedProposal, Refusal> {
    let branches = [name.to_owned(), format!("improve/{name}")];
    if let Some(found) = all.iter().find(|tracked| branches.contains(&tracked.proposal.branch)) {
        return Ok(found);
    }
    by_prefix(name, all, |tracked| tracked.proposal.id.to_string())?.ok_or_else(|| {
        Refusal::new(format!("no proposal is named {name:?}"), "list them with: git improve proposals list")
    })
}

/// The proposals with an item that is for a finding, given by a prefix of its id, and that has a risk.
pub fn matching<'a>(
    all: &'a [TrackedProposal],
    finding: Option<&str>,
    risk: Option<Risk>,
) -> Result<Vec<&'a TrackedProposal>> {
    let mut wanted_finding = None;
    if let Some(prefix) = finding {
        let proposed = all.iter().flat_map(|tracked| &tracked.proposal.items).flat_map(|item| &item.finding);
        let Some(&id) = by_prefix(prefix, proposed, FindingId::to_string)? else { return Ok(Vec::new()) };
        wanted_finding = Some(id);
    }
    let is_wanted = |item: &ProposalItem| {
        risk.is_none_or(|risk| item.risk == risk) && wanted_finding.is_none_or(|id| item.finding == Some(id))
    };
    Ok(all.iter().filter(|tracked| tracked.proposal.items.iter().any(is_wanted)).collect())
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Acceptance {
    pub accepted: usize,
    pub declined: usize,
    pub open: usize,
}

/// Counts the fates of the proposals' items, in groups by a key.
pub fn acceptance<K: Ord>(all: &[&TrackedProposal], key: impl Fn(&ProposalItem) -> K) -> BTreeMap<K, Acceptance> {
    let mut tallies: BTreeMap<K, Acceptance> = BTreeMap::new();
    for (tracked, item, is_accepted) in all.iter().flat_map(|tracked| tracked.entries()) {
        let tally = tallies.entry(key(item)).or_default();
        if is_accepted {
            tally.accepted += 1;
        } else if tracked.state == ProposalState::Open {
            tally.open += 1;
        } else {
            tally.declined += 1;
        }
    }
    tallies
}
