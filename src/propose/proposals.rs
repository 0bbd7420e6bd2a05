//! What was proposed, and what people did with it.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{Class, EventKey, FindingId, Oid, ProposalId, Timestamp, spelled_enum};
use crate::git::{Commit, Repo, branch_of};
use crate::ledger::{Book, Damage, Event, Ledger, Record};
use crate::rules::backtest::Backtest;
use crate::rules::{RuleId, Timeline};

spelled_enum! {
    pub enum Kind {
        Rule = "rule",
        /// A check for a sentence that a person had already written.
        Check = "check",
        /// A written proposal, for a finding that needs no rule.
        Written = "proposal",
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
    pub enum State {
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
    pub items: Vec<Entry>,
}

/// One commit of a proposal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub kind: Kind,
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

impl Entry {
    /// Staging fills in its files and its commit.
    pub fn new(kind: Kind, title: String, class: Class, risk: Risk, marker: String) -> Self {
        let (finding, rule, files, commit, backtest, notes) = Default::default();
        Self { kind, title, finding, class, rule, risk, marker, files, commit, backtest, notes }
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
struct Dropped {
    proposal: ProposalId,
}

impl Event for Dropped {
    const TYPE: &'static str = "drop";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.proposal.into()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Tracked {
    #[serde(flatten)]
    pub proposal: Proposal,
    pub state: State,
    /// Whether each item was accepted: a branch can be merged in part.
    pub accepted: Vec<bool>,
}

impl Tracked {
    /// Each item with its proposal, and whether it was accepted.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (&Self, &Entry, bool)> {
        self.proposal.items.iter().zip(&self.accepted).map(move |(entry, &accepted)| (self, entry, accepted))
    }
}

/// Every proposal with its fate, newest first. One that was staged again counts once.
pub fn track(repo: &Repo, head: &Commit, damage: &mut Damage) -> Result<Vec<Tracked>> {
    let ledger = Ledger::open(repo, Book::Shared)?;
    let (mut proposals, dropped): (Vec<Proposal>, _) = (ledger.all(damage)?, ledger.keys::<Dropped>()?);
    let branches = repo.references(&["refs/heads/", "refs/remotes/"])?;
    proposals.sort_by_key(|one| std::cmp::Reverse((one.at, branches.iter().any(|(_, tip)| *tip == one.tip), one.id)));
    let timeline = Timeline::read(repo, head, proposals.last().map_or(head.committer.time, |oldest| oldest.at))?;
    let (mut tracked, mut next_bases) = (Vec::new(), BTreeMap::new());
    for proposal in proposals {
        let has_arrived = |entry: &Entry, by: &Commit| match entry.kind {
            Kind::Retirement => repo.file(by.tree, &entry.marker).is_ok_and(|file| file.is_none()),
            Kind::Repair | Kind::Reworded | Kind::Split | Kind::Merged | Kind::Killed | Kind::Added => {
                has_lines(repo, by, entry).unwrap_or(false)
            }
            Kind::Rule | Kind::Check | Kind::Written => timeline.arrival(&entry.marker).is_some_and(|arrival| {
                !repo.is_ancestor(arrival.commit, proposal.base)
                    && (by.id == head.id || repo.is_ancestor(arrival.commit, by.id))
            }),
        };
        let is_merged = repo.is_ancestor(proposal.tip, head.id);
        let accepted: Vec<bool> = proposal.items.iter().map(|entry| is_merged || has_arrived(entry, head)).collect();
        let state = match () {
            () if is_merged => State::Merged,
            () if dropped.contains(&proposal.id.into()) => State::Dropped,
            () if accepted.contains(&true) => State::Squashed,
            () if branches.iter().any(|(name, _)| branch_of(name) == Some(&proposal.branch)) => State::Open,
            () => State::Deleted,
        };
        // What arrived only after the branch was staged again came from the newer proposal.
        let had_landed =
            |base| repo.commit(base).is_ok_and(|base| proposal.items.iter().any(|entry| has_arrived(entry, &base)));
        let stands = next_bases.insert(proposal.branch.clone(), proposal.base).is_none_or(|next_base| match state {
            State::Merged | State::Dropped => true,
            State::Squashed => had_landed(next_base),
            State::Open | State::Deleted => false,
        });
        if stands {
            tracked.push(Tracked {
                accepted: accepted.into_iter().map(|accepted| accepted && state != State::Dropped).collect(),
                proposal,
                state,
            });
        }
    }
    Ok(tracked)
}

/// Whether a commit's lines are in HEAD, however they got there: each has become rarer or commoner as it made them.
fn has_lines(repo: &Repo, head: &Commit, entry: &Entry) -> Option<bool> {
    let commit = repo.commit(entry.commit?).ok()?;
    let parent = repo.commit(*commit.parents.first()?).ok()?;
    let texts = [parent.tree, commit.tree, head.tree]
        .map(|tree| repo.file_text(tree, &entry.marker).ok().map(Option::unwrap_or_default));
    let mut counts: BTreeMap<&str, [usize; 3]> = BTreeMap::new();
    for (version, text) in texts.iter().enumerate() {
        let lines = text.as_ref()?.as_str().lines().filter(|line| !line.trim().is_empty());
        lines.for_each(|line| counts.entry(line).or_default()[version] += 1);
    }
    let mut changed = counts.values().filter(|[before, after, _]| before != after).peekable();
    let has_lines =
        changed.peek().is_some() && changed.all(|[before, after, now]| now.cmp(before) == after.cmp(before));
    Some(has_lines || repo.is_ancestor(commit.id, head.id))
}

/// Deletes a proposal's branch, and remembers that it was not wanted.
pub fn drop_proposal(repo: &Repo, proposal: &Proposal, dry_run: bool) -> Result<()> {
    let tip = repo.reference(&format!("refs/heads/{}", proposal.branch))?;
    super::stage::ensure_untouched(repo, &proposal.branch, tip, tip == Some(proposal.tip))?;
    if !dry_run {
        // The branch goes first: a drop that was not recorded can be repeated, and a record cannot be taken back.
        tip.map(|tip| super::stage::move_branch(repo, &proposal.branch, Some(tip), None)).transpose()?;
        Ledger::append(repo, Book::Shared, &format!("Drop {}", proposal.branch), |_| {
            Ok(vec![Record::new(&Dropped { proposal: proposal.id })?])
        })?;
    }
    Ok(())
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Acceptance {
    pub accepted: usize,
    pub declined: usize,
    pub open: usize,
}

pub fn acceptance<K: Ord>(tracked: &[&Tracked], by: impl Fn(&Entry) -> K) -> BTreeMap<K, Acceptance> {
    let mut tallies: BTreeMap<K, Acceptance> = BTreeMap::new();
    for (one, entry, accepted) in tracked.iter().flat_map(|one| one.entries()) {
        let tally = tallies.entry(by(entry)).or_default();
        match one.state {
            _ if accepted => tally.accepted += 1,
            State::Open => tally.open += 1,
            _ => tally.declined += 1,
        }
    }
    tallies
}
