//! `refine`: a search for a better set of rules or notes over fixed sources, in which doing nothing may win.
//!
//! The rules or notes as they stand are the drafts, and the best set so far is the incumbent. In each round a critic
//! lists the incumbent's faults, a revision answers them, and a synthesis combines the two. Code checks both
//! challengers, and three judges rank the sets that pass. The last winner is promoted, which turns it into commits.

mod ballots;
mod bundle;
mod checks;
mod drafts;
mod promote;
mod prompts;
mod record;
mod set;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;

use self::ballots::CastBallot;
pub use self::bundle::{Bundle, SourceFile};
use self::checks::SetChecks;
pub use self::drafts::DraftSelector;
use self::prompts::{Ballot, Critique, Prompts};
use self::record::{RefineRound, SetAuthor};
pub use self::record::{Refinement, StopReason};
use self::set::ItemSet;
use super::session::{Interruption, ModelSession};
use crate::domain::Refusal;
use crate::model::{Fault, Rejection, Request, reply};
use crate::propose::{ProposalStep, Proposer};

/// A round calls a critic, a revision, a synthesis, and three judges who may each be asked twice.
pub const MOST_CALLS_PER_ROUND: usize = 9;
/// The search has converged once the incumbent wins this many rounds in a row.
const WINS_TO_CONVERGE: usize = 2;

struct SetSearch<'a, 's> {
    session: &'a mut ModelSession<'s>,
    prompts: Prompts<'a>,
    checks: SetChecks<'a>,
    bundle: &'a Bundle,
    rounds: Vec<RefineRound>,
    is_out_of_calls: bool,
}

/// Runs the search, or carries on with it, and returns the commits that promote its winner.
pub fn run(
    session: &mut ModelSession<'_>,
    proposer: &Proposer<'_>,
    bundle: &Bundle,
    most_rounds: usize,
) -> Result<(Refinement, Vec<ProposalStep>), Interruption> {
    start_or_resume(session, bundle)?;
    let checks = SetChecks::new(proposer, bundle)?;
    let mut search = SetSearch {
        session,
        prompts: Prompts::new(bundle),
        checks,
        bundle,
        rounds: Vec::new(),
        is_out_of_calls: false,
    };
    let original = ItemSet::original(bundle);
    let mut incumbent = original.clone();
    let stopped = loop {
        if let Some(reason) = search.reason_to_stop(most_rounds) {
            break reason;
        }
        incumbent = search.round(incumbent)?;
    };
    let steps = search.checks.pass(&incumbent)?.map_err(|why| {
        Refusal::new(
            format!("the winning set no longer passes its checks: {why}"),
            "nothing was staged; start again with --abandon",
        )
    })?;
    let refinement = Refinement {
        at: proposer.backtester.repo.now(),
        bundle: bundle.digest(),
        rounds: search.rounds,
        stopped,
        items_before: original.items.len(),
        items_after: incumbent.items.len(),
        bytes_before: original.bytes(),
        bytes_after: incumbent.bytes(),
        usage: search.session.usage,
    };
    Ok((refinement, steps))
}

/// Resumes the unfinished run if its sources and drafts are the same, and otherwise starts a new one.
fn start_or_resume(session: &mut ModelSession<'_>, bundle: &Bundle) -> Result<()> {
    let saved_input = session.saved_input::<String>()?;
    let digest = bundle.digest();
    if saved_input.as_ref() == Some(&digest) {
        return Ok(());
    }
    ensure!(
        saved_input.is_none() || !session.has_response(),
        Refusal::new(
            "the sources or drafts have changed since the request was written",
            "that starts a new run: write its first request with --request FILE"
        )
    );
    session.start(&digest)
}

impl SetSearch<'_, '_> {
    fn reason_to_stop(&self, most_rounds: usize) -> Option<StopReason> {
        let wins_in_a_row = self.rounds.iter().rev().take_while(|round| round.winner == SetAuthor::Incumbent).count();
        if self.is_out_of_calls {
            Some(StopReason::Calls)
        } else if wins_in_a_row >= WINS_TO_CONVERGE {
            Some(StopReason::Converged)
        } else if self.rounds.len() >= most_rounds {
            Some(StopReason::Rounds)
        } else {
            None
        }
    }

    /// Plays one round, and returns its winner.
    fn round(&mut self, incumbent: ItemSet) -> Result<ItemSet, Interruption> {
        let mut sets = vec![(SetAuthor::Incumbent, incumbent)];
        let mut notes = Vec::new();
        self.add_challengers(&mut sets, &mut notes)?;
        let mut points = Vec::new();
        let mut winner = ballots::INCUMBENT;
        if sets.len() > 1 {
            let cast = self.judge(&sets, &mut notes)?;
            let sizes: Vec<usize> = sets.iter().map(|(_, set)| set.bytes()).collect();
            let count = ballots::count(&cast, &sizes);
            points = sets.iter().map(|(author, _)| *author).zip(count.points).collect();
            if let Some(why) = count.void {
                notes.push(why.to_owned());
            }
            winner = count.winner;
        }
        let (author, set) = sets.swap_remove(winner);
        self.rounds.push(RefineRound { winner: author, points, notes });
        self.session.unfinished.put(&format!("rounds/{}", self.rounds.len()), &(self.rounds.last(), &set))?;
        Ok(set)
    }

    /// Adds the revision and the synthesis, if they differ from the sets that are there and pass the checks.
    fn add_challengers(
        &mut self,
        sets: &mut Vec<(SetAuthor, ItemSet)>,
        notes: &mut Vec<String>,
    ) -> Result<(), Interruption> {
        let incumbent = sets[ballots::INCUMBENT].1.clone();
        let earlier_notes = self.rounds.last().map(|round| round.notes.clone()).unwrap_or_default();
        let critique = match self.ask::<Critique>("critic", &self.prompts.critic(&incumbent))? {
            Ok(critique) => critique,
            Err(rejection) => {
                notes.push(format!("the critique is unusable: {rejection}"));
                return Ok(());
            }
        };
        if critique.problems.is_empty() {
            notes.push("the critic found nothing to change".into());
            return Ok(());
        }
        let revision =
            self.ask::<ItemSet>("revision", &self.prompts.revision(&incumbent, &critique, &earlier_notes))?;
        let Some(revision) = self.admit(SetAuthor::Revision, revision, sets, notes)? else { return Ok(()) };
        let synthesis = self.ask::<ItemSet>("synthesis", &self.prompts.synthesis([&incumbent, &revision], notes))?;
        self.admit(SetAuthor::Synthesis, synthesis, sets, notes)?;
        Ok(())
    }

    /// Adds a challenger to `sets` if it is new and passes the checks. It is returned even if it failed a check, since
    /// a synthesis may mend it.
    fn admit(
        &self,
        author: SetAuthor,
        reply: Result<ItemSet, Rejection>,
        sets: &mut Vec<(SetAuthor, ItemSet)>,
        notes: &mut Vec<String>,
    ) -> Result<Option<ItemSet>, Interruption> {
        let set = match reply.and_then(|set| set.completed(self.bundle)) {
            Ok(set) => set,
            Err(rejection) => {
                notes.push(format!("the {author} is unusable: {rejection}"));
                return Ok(None);
            }
        };
        if sets.iter().all(|(_, other)| other.as_read() != set.as_read()) {
            match self.checks.pass(&set)? {
                Ok(_) => sets.push((author, set.clone())),
                Err(why) => notes.push(format!("the {author} failed a check: {why}")),
            }
        }
        Ok(Some(set))
    }

    /// Asks one judge for each criterion, and returns the valid ballots. An invalid ballot is sent back once.
    fn judge(
        &mut self,
        sets: &[(SetAuthor, ItemSet)],
        notes: &mut Vec<String>,
    ) -> Result<Vec<CastBallot>, Interruption> {
        let mut cast = Vec::new();
        for (judge, (name, criterion)) in prompts::CRITERIA.into_iter().enumerate() {
            let order = ballots::order(judge, sets.len());
            let request = self.prompts.judge(criterion, order.iter().map(|&index| &sets[index].1));
            let read = |ballot: Result<Ballot, Rejection>| ballot?.places(sets.len());
            let mut places = read(self.ask(name, &request)?);
            if let Err(rejection) = &places {
                places = read(self.ask(&format!("{name}-again"), &request.sent_back("", &[rejection.to_string()]))?);
            }
            match places {
                Ok(places) => cast.push(CastBallot { order, places }),
                Err(rejection) => notes.push(format!("the ballot on {name} does not count: {rejection}")),
            }
        }
        Ok(cast)
    }

    /// Asks one question of this round. If the model's command gives no reply, the run ends, and can then be resumed.
    fn ask<T: DeserializeOwned>(
        &mut self,
        step: &str,
        request: &Request,
    ) -> Result<Result<T, Rejection>, Interruption> {
        match self.session.ask(&format!("{}-{step}", self.rounds.len() + 1), request)? {
            Ok(text) => Ok(reply::parse(&text)),
            Err(no_reply) if no_reply.kind == Fault::Budget => {
                self.is_out_of_calls = true;
                Ok(Err(no_reply))
            }
            Err(no_reply) => Err(Refusal::new(
                no_reply.to_string(),
                "nothing was staged or lost; run the same command to go on from here",
            ))?,
        }
    }
}
