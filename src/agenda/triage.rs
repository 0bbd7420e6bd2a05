//! People's decisions on findings: folding them into a status, and recording new ones.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::Board;
use super::analysis::Answer;
use crate::detect;
use crate::domain::incident::Detector;
use crate::domain::{Evidence, EvidenceId, Finding, Refusal, Status, Subject, Timestamp};
use crate::git::Repo;
use crate::ledger::{Book, Damage, Ledger, Record, Triage};

/// A finding with what people made of it.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Item {
    #[serde(flatten)]
    pub finding: Finding,
    pub status: Status,
    /// Whether `revise` may act on it without a person.
    pub unattended: bool,
    /// It appeared, or regressed, since the last capture.
    pub new: bool,
    pub first_seen: Option<Timestamp>,
    pub last_seen: Option<Timestamp>,
    /// For a card from transcripts, its detector and how often it was seen.
    #[serde(flatten)]
    pub scanned: Option<Scanned>,
    /// The merged rule that answers it.
    pub answered_by: Option<Answer>,
    /// Every decision and note, oldest first.
    pub notes: Vec<Triage>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Scanned {
    pub detector: Detector,
    pub occurrences: usize,
}

impl Item {
    pub fn needs_attention(&self) -> bool {
        matches!(self.status, Status::Open | Status::Regressed)
    }

    /// `recorded` holds the versions of the finding that are in the ledger. `arose` dates one that has no evidence.
    pub fn new(
        mut finding: Finding,
        mut notes: Vec<Triage>,
        answer: Option<Answer>,
        recorded: &[Finding],
        evidence: &BTreeMap<EvidenceId, Evidence>,
        arose: Option<Timestamp>,
    ) -> Self {
        notes.sort_by(|a, b| (a.sequence, a.at, a.status, &a.note).cmp(&(b.sequence, b.at, b.status, &b.note)));
        let decision = notes.iter().rfind(|triage| triage.status.is_some());
        let mut status = decision.and_then(|decision| decision.status).unwrap_or(Status::Open);
        if status == Status::Dismissed {
            let standing =
                notes.iter().rev().take_while(|triage| triage.status.is_none_or(|status| status == Status::Dismissed));
            let dismissed: Vec<&str> = standing.flat_map(|triage| &triage.helpers).map(String::as_str).collect();
            if let Some(rest) = detect::without_helpers(&finding, &dismissed) {
                (finding, status) = (rest, Status::Open);
            }
        }
        let dates = || finding.evidence.iter().filter_map(|id| Some(evidence.get(id)?.at()));
        let is_later = |decision: &Triage| dates().chain(arose).any(|at| at > decision.at.max(decision.evidence_until));
        if status == Status::Resolved && decision.is_some_and(is_later) {
            status = Status::Regressed;
        }
        // Merging a rule resolves its finding, unless a person has decided otherwise since.
        if let Some(answer) = answer
            .as_ref()
            .filter(|answer| status != Status::Dismissed && decision.is_none_or(|decision| decision.at < answer.at))
        {
            status = if dates().any(|at| at > answer.at) { Status::Regressed } else { Status::Resolved };
        }
        Self {
            scanned: None,
            answered_by: answer,
            new: recorded.is_empty() || (status == Status::Regressed && !is_recorded(&finding, recorded)),
            unattended: finding.is_unattended(),
            first_seen: dates().min(),
            last_seen: dates().max(),
            finding,
            status,
            notes,
        }
    }
}

/// Whether the ledger has a version of the finding with all of this one's evidence.
pub fn is_recorded(finding: &Finding, recorded: &[Finding]) -> bool {
    recorded.iter().any(|version| finding.evidence.iter().all(|id| version.evidence.contains(id)))
}

pub struct Decision {
    pub status: Option<Status>,
    pub note: Option<String>,
    /// The agent whose shell the command was run from.
    pub agent: Option<String>,
}

impl Board {
    /// Records a decision, with the finding and its evidence so that neither can vanish from under it.
    pub fn triage(&self, repo: &Repo, item: &Item, decision: Decision, dry_run: bool) -> Result<Triage> {
        let Decision { status, note, agent } = decision;
        let (finding, note) = (&item.finding, note.filter(|note| !note.trim().is_empty()));
        ensure!(
            status.is_some() || note.is_some(),
            Refusal::new("there is nothing to record", "give --status, --note or both")
        );
        if status == Some(Status::Dismissed) {
            ensure!(
                note.is_some(),
                Refusal::new("a dismissal needs a reason", "add --note \"why this is no mistake\"")
            );
            if let Some(agent) = &agent {
                let hint = "run this in your own terminal; an agent may defer a finding, or add a note";
                return Err(Refusal::new(
                    format!("only a person may dismiss a finding, and this shell is {agent}'s"),
                    hint,
                )
                .into());
            }
        }
        let mut triage = Triage {
            finding: finding.id,
            sequence: 0,
            status,
            note,
            helpers: match &finding.subject {
                Subject::Helpers { helpers } if status == Some(Status::Dismissed) => {
                    helpers.iter().map(|one| one.name.clone()).collect()
                }
                _ => Vec::new(),
            },
            evidence_until: item.last_seen.unwrap_or_default(),
            author: agent.unwrap_or_else(|| repo.user_name()),
            at: repo.now(),
        };
        let is_local = |id: EvidenceId| self.book_for(&[id]) == Book::Local;
        let (private, shared): (Vec<_>, Vec<_>) =
            self.corrections_of(finding).into_iter().partition(|one| is_local(one.id));
        // The team hears of a decision if it can see any of the evidence, and of the finding only if it can see all.
        let is_unknown_to_team = self.is_local_item(item) && finding.evidence.iter().all(|&id| is_local(id));
        let (decided_in, found_in) =
            (if is_unknown_to_team { Book::Local } else { Book::Shared }, self.book_for(&finding.evidence));
        let seen = item.notes.iter().map(|triage| triage.sequence).max();
        for (book, evidence) in [(Book::Local, private), (Book::Shared, shared)] {
            Ledger::append(repo, book, &format!("Triage {}", finding.id), |ledger| {
                let mut records = Record::each(evidence.iter().copied())?;
                if book == decided_in {
                    let earlier: Vec<Triage> = ledger.about(finding.id.into(), &mut Damage::new())?;
                    triage.sequence =
                        earlier.iter().map(|triage| triage.sequence).chain(seen).max().unwrap_or(0).saturating_add(1);
                    records.push(Record::new(&triage)?);
                }
                // A card is its own record.
                let is_card = matches!(finding.subject, Subject::Failure(_));
                if book == found_in
                    && !is_card
                    && !is_recorded(finding, &ledger.about(finding.id.into(), &mut Damage::new())?)
                {
                    records.push(Record::new(finding)?);
                }
                Ok(if dry_run { Vec::new() } else { records })
            })?;
        }
        Ok(triage)
    }
}
