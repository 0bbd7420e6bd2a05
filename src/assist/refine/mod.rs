//! `refine`: a search for a better set of rules or notes over fixed sources, in which doing nothing may win.

mod ballots;
mod bundle;
mod checks;
mod drafts;
mod promote;
mod prompts;
mod set;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::bundle::{Bundle, Named, SourceFile};
use self::checks::Checks;
use self::prompts::{Ballot, Critique, Prompts};
use self::set::Set;
use super::{Halt, Session};
use crate::domain::{EventKey, Refusal, Timestamp, spelled_enum};
use crate::ledger::Event;
use crate::model::{Fault, Rejection, Request, Usage, reply};
use crate::propose::{Proposer, Step};

/// A critic, a revision, a synthesis, and three judges who may each be asked twice.
pub const MOST_CALLS_PER_ROUND: usize = 9;
const SURVIVALS: usize = 2;

spelled_enum! {
    pub enum Author {
        Incumbent = "incumbent",
        Revision = "revision",
        Synthesis = "synthesis",
    }
}

spelled_enum! {
    pub enum Stop {
        /// The incumbent survived enough rounds in a row.
        Converged = "converged",
        Rounds = "rounds",
        Calls = "calls",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    pub winner: Author,
    /// The Borda count of each set that reached the judges.
    pub points: Vec<(Author, usize)>,
    /// The sets that failed a check, and the ballots that did not count.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Refinement {
    pub at: Timestamp,
    /// The digest of the sources and drafts.
    pub bundle: String,
    pub rounds: Vec<Round>,
    pub stopped: Stop,
    pub items_before: usize,
    pub items_after: usize,
    pub bytes_before: usize,
    pub bytes_after: usize,
    pub usage: Usage,
}

impl Event for Refinement {
    const TYPE: &'static str = "refine";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&["refine", &self.bundle])
    }
}

struct Search<'a, 's> {
    session: &'a mut Session<'s>,
    prompts: Prompts<'a>,
    checks: Checks<'a>,
    bundle: &'a Bundle,
    rounds: Vec<Round>,
    is_out_of_calls: bool,
}

/// Runs the search, or carries on with it, and returns the commits that promote its winner.
pub fn run(
    session: &mut Session<'_>,
    known: &Proposer<'_>,
    bundle: &Bundle,
    most_rounds: usize,
) -> Result<(Refinement, Vec<Step>), Halt> {
    pin(session, bundle)?;
    let checks = Checks::new(known, bundle)?;
    let mut search =
        Search { session, prompts: Prompts::new(bundle), checks, bundle, rounds: Vec::new(), is_out_of_calls: false };
    let (original, mut incumbent) = (Set::original(bundle), Set::original(bundle));
    let stopped = loop {
        let survived = search.rounds.iter().rev().take_while(|round| round.winner == Author::Incumbent).count();
        match () {
            () if search.is_out_of_calls => break Stop::Calls,
            () if survived >= SURVIVALS => break Stop::Converged,
            () if search.rounds.len() >= most_rounds => break Stop::Rounds,
            () => incumbent = search.round(incumbent)?,
        }
    };
    let steps = search.checks.pass(&incumbent)?.map_err(|why| {
        Refusal::new(
            format!("the winning set no longer passes its checks: {why}"),
            "nothing was staged; start again with --abandon",
        )
    })?;
    let refinement = Refinement {
        at: known.trial.repo.now(),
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

fn pin(session: &mut Session<'_>, bundle: &Bundle) -> Result<()> {
    let (pinned, digest) = (session.pinned::<String>()?, bundle.digest());
    if pinned.as_ref() == Some(&digest) {
        return Ok(());
    }
    ensure!(
        pinned.is_none() || !session.has_response(),
        Refusal::new(
            "the sources or drafts have changed since the request was written",
            "that starts a new run: write its first request with --request FILE"
        )
    );
    session.pin(&digest)
}

impl Search<'_, '_> {
    fn round(&mut self, incumbent: Set) -> Result<Set, Halt> {
        let mut round = Round { winner: Author::Incumbent, points: Vec::new(), notes: Vec::new() };
        let mut sets = vec![(Author::Incumbent, incumbent)];
        self.challenge(&mut sets, &mut round.notes)?;
        let mut winner = 0;
        if sets.len() > 1 {
            let count = ballots::count(
                &self.judge(&sets, &mut round.notes)?,
                &sets.iter().map(|(_, set)| set.bytes()).collect::<Vec<_>>(),
            );
            round.points = sets.iter().map(|(author, _)| *author).zip(count.points).collect();
            round.notes.extend(count.void.map(str::to_owned));
            winner = count.winner;
        }
        let (author, set) = sets.swap_remove(winner);
        self.rounds.push(Round { winner: author, ..round });
        self.session.workshop.put(&format!("rounds/{}", self.rounds.len()), &(self.rounds.last(), &set))?;
        Ok(set)
    }

    /// Adds the revision and the synthesis, if they differ from the sets that are there and pass the checks.
    fn challenge(&mut self, sets: &mut Vec<(Author, Set)>, notes: &mut Vec<String>) -> Result<(), Halt> {
        let (incumbent, lessons) =
            (sets[0].1.clone(), self.rounds.last().map(|round| round.notes.clone()).unwrap_or_default());
        let critique = match self.ask::<Critique>("critic", &self.prompts.critic(&incumbent))? {
            Ok(critique) if critique.problems.is_empty() => Err("the critic found nothing to change".into()),
            critique => critique.map_err(|rejection| format!("the critique is unusable: {rejection}")),
        };
        let Ok(critique) = critique.map_err(|note| notes.push(note)) else { return Ok(()) };
        let revision = self.ask::<Set>("revision", &self.prompts.revision(&incumbent, &critique, &lessons))?;
        let Some(revision) = self.admit(Author::Revision, revision, sets, notes)? else { return Ok(()) };
        let synthesis = self.ask::<Set>("synthesis", &self.prompts.synthesis([&incumbent, &revision], notes))?;
        self.admit(Author::Synthesis, synthesis, sets, notes).map(drop)
    }

    /// Returns the set, even if it failed a check, since a synthesis may mend it.
    fn admit(
        &self,
        author: Author,
        reply: Result<Set, Rejection>,
        sets: &mut Vec<(Author, Set)>,
        notes: &mut Vec<String>,
    ) -> Result<Option<Set>, Halt> {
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

    fn judge(&mut self, sets: &[(Author, Set)], notes: &mut Vec<String>) -> Result<Vec<ballots::Cast>, Halt> {
        let mut cast = Vec::new();
        for (seat, (name, criterion)) in prompts::CRITERIA.into_iter().enumerate() {
            let order = ballots::order(seat, sets.len());
            let request = self.prompts.judge(criterion, order.iter().map(|&index| &sets[index].1));
            let read = |ballot: Result<Ballot, Rejection>| ballot?.places(sets.len());
            let mut places = read(self.ask(name, &request)?);
            if let Err(rejection) = &places {
                places = read(self.ask(&format!("{name}-again"), &request.sent_back("", &[rejection.to_string()]))?);
            }
            match places {
                Ok(places) => cast.push(ballots::Cast { order, places }),
                Err(rejection) => notes.push(format!("the ballot on {name} does not count: {rejection}")),
            }
        }
        Ok(cast)
    }

    /// A command that gives no reply ends the run, which can then be resumed.
    fn ask<T: serde::de::DeserializeOwned>(
        &mut self,
        step: &str,
        request: &Request,
    ) -> Result<Result<T, Rejection>, Halt> {
        match self.session.ask(&format!("{}-{step}", self.rounds.len() + 1), request)? {
            Ok(text) => Ok(reply::parse(&text)),
            Err(silence) if silence.kind == Fault::Budget => {
                self.is_out_of_calls = true;
                Ok(Err(silence))
            }
            Err(silence) => Err(Refusal::new(
                silence.to_string(),
                "nothing was staged or lost; run the same command to go on from here",
            ))?,
        }
    }
}
