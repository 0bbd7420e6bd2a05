//! Preparing a review from history, and publishing it to the ledger.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::options::ReviewOptions;
use super::outcomes::{self, Watermark};
use super::record::{Review, ReviewScope, ReviewTrigger, TriggerKind};
use super::{interventions, measure, packet};
use crate::agenda::FindingStore;
use crate::domain::{EventKey, Oid, SourceState, Timestamp};
use crate::git::{Commit, Repo};
use crate::ledger::{Damage, Ledger, LedgerScope, Record};
use crate::model::packet::{Packet, digest};
use crate::model::{Rejection, Usage};
use crate::propose::Proposer;
use crate::propose::proposals::Proposal;

/// A review before any judgement, with all that is needed to finish it later.
#[derive(Serialize, Deserialize)]
pub struct PreparedReview {
    pub review: Review,
    pub(super) packet: Packet,
    /// The outcomes that no automatic review had consumed when this one was prepared.
    new_outcomes: BTreeSet<EventKey>,
}

impl PreparedReview {
    pub fn new(proposer: &Proposer<'_>, head: &Commit, options: ReviewOptions<'_>) -> Result<Self> {
        let repo = proposer.backtester.repo;
        let store = proposer.store;
        let ledger = Ledger::open(repo, LedgerScope::Shared)?;
        let length = head.committer.time.seconds_after(options.since).max(0);
        let baseline_start = Timestamp::from_seconds(options.since.seconds() - length);
        let baseline = measure::period(proposer, head, options.filter, baseline_start, Some(options.since))?;
        let window = measure::period(proposer, head, options.filter, options.since, None)?;
        let interventions = interventions::follow(proposer, head)?;
        let outcomes = outcomes::all(proposer, options.filter, &interventions);
        let new_outcomes = &outcomes - &Watermark::consumed(&ledger, &options.paths)?;
        let mut packet = packet::build(store, &options, [&baseline, &window], &interventions);
        for source in store.sources.iter().filter(|source| source.state != SourceState::Read) {
            packet.leave_out(&format!("not read: {}", source.note), 1);
        }
        let at = repo.now();
        let review = Review {
            id: EventKey::of(&["review", options.trigger.as_str(), &packet.digest(), &at.to_string()]),
            at,
            scope: ReviewScope { paths: options.paths, head: head.id, ledger: ledger.tip },
            trigger: ReviewTrigger {
                kind: options.trigger,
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

    /// Records the review, its actions and the watermark in one compare-and-swap. Returns false if another run consumed
    /// the same outcomes first, in which case nothing is recorded.
    pub fn publish(&self, repo: &Repo, store: &FindingStore) -> Result<bool> {
        let records = self.shared_records(repo, store)?;
        let review = &self.review;
        // A command that gave no reply has judged nothing, so the next run asks again.
        let got_no_reply = review.rejection.as_ref().is_some_and(Rejection::is_silence);
        let consumes_outcomes = review.trigger.kind == TriggerKind::Auto && !got_no_reply;
        let mut is_first = true;
        Ledger::append(repo, LedgerScope::Shared, "Review", |ledger| {
            let mut records = records.clone();
            if consumes_outcomes {
                let outcomes = &self.new_outcomes - &Watermark::consumed(ledger, &review.scope.paths)?;
                is_first = !outcomes.is_empty();
                if !is_first {
                    return Ok(Vec::new());
                }
                records.push(Record::new(&Watermark {
                    paths: review.scope.paths.clone(),
                    review: review.id,
                    outcomes,
                })?);
            }
            Ok(records)
        })?;
        Ok(is_first)
    }

    /// Makes the records of the review and of its actions, without what must stay in this clone.
    fn shared_records(&self, repo: &Repo, store: &FindingStore) -> Result<Vec<Record>> {
        let mut stored = self.review.clone();
        stored.window.transcript_failures = None;
        stored.baseline.transcript_failures = None;
        let mut commits = store.commits_shown_to_models(repo)?;
        commits.push(stored.scope.head);
        commits.extend(hide_unpushed_proposals(repo, &mut stored)?);
        let mut records = vec![Record::new(&stored)?.derived_from(&commits)?];
        for action in &stored.actions {
            records.push(Record::new(action)?.derived_from(&commits)?);
        }
        Ok(records)
    }
}

/// Takes the proposals that were never pushed out of a review, so that they do not reach the team through it.
///
/// Returns the tips of those that the model has named. The review is not shared until they are pushed.
fn hide_unpushed_proposals(repo: &Repo, review: &mut Review) -> Result<Vec<Oid>> {
    // A proposal that cannot be read was reported when proposals were tracked, and is not in the review.
    let unpushed = Ledger::open(repo, LedgerScope::Shared)?.withheld::<Proposal>(&mut Damage::new())?;
    let reply = serde_json::to_string(&(&review.summary, &review.actions, &review.repeats))?;
    let mut named_tips = Vec::new();
    for proposal in unpushed {
        review.interventions.retain(|listed| listed.merged.is_some() || listed.place != proposal.branch);
        let mut rules = proposal.items.iter().filter_map(|item| item.rule.as_ref());
        if reply.contains(&proposal.branch) || rules.any(|rule| reply.contains(&rule.to_string())) {
            named_tips.push(proposal.tip);
        }
    }
    Ok(named_tips)
}
