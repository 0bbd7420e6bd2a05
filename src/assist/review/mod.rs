//! `review`: is the agent getting better, and did what we tried work? The figures need no model; one may judge them.

pub mod interventions;
mod judgement;
mod outcomes;
mod packet;
pub mod period;

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::interventions::Intervention;
pub use self::judgement::{Verdict, judge};
use self::outcomes::Watermark;
use self::period::Period;
use crate::agenda::FindingStore;
use crate::agenda::PathFilter;
use crate::agenda::inputs::follow_ups::Action;
use crate::domain::{EventKey, Oid, SourceState, Timestamp, spelled_enum};
use crate::git::{Commit, Repo};
use crate::ledger::{Damage, Event, Ledger, LedgerScope, Record};
use crate::model::packet::{EntryCount, Packet, digest};
use crate::model::{Rejection, Usage};
use crate::propose::Proposer;
use crate::propose::proposals::Proposal;

spelled_enum! {
    pub enum Cause {
        Explicit = "explicit",
        Auto = "auto",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Trigger {
    pub kind: Cause,
    /// Those that no automatic review had consumed.
    pub new_outcomes: usize,
    /// Names the whole set of outcomes that was seen.
    pub revision: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    /// None for the whole repository.
    pub paths: Vec<String>,
    pub head: Oid,
    pub ledger: Option<Oid>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub id: EventKey,
    pub at: Timestamp,
    pub scope: Scope,
    pub trigger: Trigger,
    pub window: Period,
    pub baseline: Period,
    pub interventions: Vec<Intervention>,
    pub included: Vec<EntryCount>,
    pub excluded: Vec<EntryCount>,
    pub packet: String,
    /// Absent unless a model judged.
    pub verdict: Option<Verdict>,
    pub summary: Option<String>,
    pub actions: Vec<Action>,
    /// What the model raised that had been raised, or settled, before.
    pub repeats: Vec<String>,
    pub rejection: Option<Rejection>,
    pub usage: Usage,
}

impl Event for Review {
    const TYPE: &'static str = "review";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.id
    }
}

/// A review before any judgement, with all that is needed to finish it later.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub review: Review,
    packet: Packet,
    new_outcomes: BTreeSet<EventKey>,
}

pub struct Plan<'a> {
    pub cause: Cause,
    pub since: Timestamp,
    pub paths: Vec<String>,
    pub filter: &'a PathFilter,
    pub packet_bytes: usize,
}

impl Brief {
    pub fn new(known: &Proposer<'_>, head: &Commit, plan: Plan<'_>) -> Result<Self> {
        let (repo, store) = (known.trial.repo, known.store);
        let ledger = Ledger::open(repo, LedgerScope::Shared)?;
        let length = head.committer.time.seconds_after(plan.since).max(0);
        let start = Timestamp::from_seconds(plan.since.seconds() - length);
        let baseline = Period::measure(known, head, plan.filter, start, Some(plan.since))?;
        let window = Period::measure(known, head, plan.filter, plan.since, None)?;
        let interventions = interventions::follow(known, head)?;
        let outcomes = outcomes::all(known, plan.filter, &interventions);
        let new_outcomes = &outcomes - &Watermark::consumed(&ledger, &plan.paths)?;
        let mut packet = packet::build(store, &plan, [&baseline, &window], &interventions);
        for source in store.sources.iter().filter(|source| source.state != SourceState::Read) {
            packet.leave_out(&format!("not read: {}", source.note), 1);
        }
        let at = repo.now();
        let review = Review {
            id: EventKey::of(&["review", plan.cause.as_str(), &packet.digest(), &at.to_string()]),
            at,
            scope: Scope { paths: plan.paths, head: head.id, ledger: ledger.tip },
            trigger: Trigger {
                kind: plan.cause,
                new_outcomes: new_outcomes.len(),
                revision: digest(&format!("{outcomes:?}")),
            },
            window,
            baseline,
            interventions,
            included: packet.included(),
            excluded: packet.left_out.clone(),
            packet: packet.digest(),
            verdict: None,
            summary: None,
            actions: Vec::new(),
            repeats: Vec::new(),
            rejection: None,
            usage: Usage::default(),
        };
        Ok(Self { review, packet, new_outcomes })
    }

    /// Records the review, its actions and the watermark in one compare-and-swap. False if another run consumed the
    /// same outcomes first, in which case nothing is recorded.
    pub fn publish(&self, repo: &Repo, store: &FindingStore) -> Result<bool> {
        let mut stored = self.review.clone();
        (stored.window.transcript_failures, stored.baseline.transcript_failures) = (None, None);
        let mut commits = store.commits_shown_to_models(repo)?;
        commits.push(stored.scope.head);
        // A proposal that was never pushed must not reach the team through a review. It is left out of the stored
        // copy, and if the model has named it, the review waits for its branch.
        for proposal in Ledger::open(repo, LedgerScope::Shared)?.withheld::<Proposal>(&mut Damage::new())? {
            stored.interventions.retain(|listed| listed.merged.is_some() || listed.place != proposal.branch);
            let reply = serde_json::to_string(&(&stored.summary, &stored.actions, &stored.repeats))?;
            let rules = proposal.items.iter().filter_map(|item| item.rule.as_ref()).map(ToString::to_string);
            if rules.chain([proposal.branch.clone()]).any(|name| reply.contains(&name)) {
                commits.push(proposal.tip);
            }
        }
        let mut records = vec![Record::new(&stored)?.derived_from(&commits)?];
        for action in &stored.actions {
            records.push(Record::new(action)?.derived_from(&commits)?);
        }
        // A command that gave no reply has judged nothing, so the next run asks again.
        let consumes =
            stored.trigger.kind == Cause::Auto && !stored.rejection.as_ref().is_some_and(Rejection::is_silence);
        let mut is_first = true;
        Ledger::append(repo, LedgerScope::Shared, "Review", |ledger| {
            if !consumes {
                return Ok(records.clone());
            }
            let outcomes = &self.new_outcomes - &Watermark::consumed(ledger, &stored.scope.paths)?;
            is_first = !outcomes.is_empty();
            let watermark = Record::new(&Watermark { paths: stored.scope.paths.clone(), review: stored.id, outcomes })?;
            Ok(if is_first { [records.clone(), vec![watermark]].concat() } else { Vec::new() })
        })?;
        Ok(is_first)
    }
}
