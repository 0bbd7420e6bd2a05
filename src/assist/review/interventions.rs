//! Following everything that was tried, from proposal to merge to what happened next.
//!
//! An intervention is one thing that was tried: a rule, a sentence that people wrote, or one commit of a proposal.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agenda::TriagedFinding;
use crate::cache::{Memo, Memos};
use crate::domain::words::{count, one_line, shorten};
use crate::domain::{Class, EventKey, FindingId, Oid, Status, Timestamp, spelled_enum};
use crate::git::Commit;
use crate::propose::Proposer;
use crate::propose::proposals::{ProposalItem, ProposalKind, ProposalState, TrackedProposal};
use crate::rules::outcome::conflicts::{self, Statement};
use crate::rules::outcome::effect::{Effect, Trend};
use crate::rules::outcome::state::RuleState;
use crate::rules::outcome::survey::Surveyor;
use crate::rules::outcome::trial::Trial;
use crate::rules::{Arrival, Checker, RuleId};

/// At most this many sentences are dated for each habit, since each takes a search of history.
const STATEMENTS_DATED: usize = 3;
const TITLE_CHARS: usize = 160;

spelled_enum! {
    /// What disproves an intervention comes first.
    pub enum InterventionOutcome {
        Worse = "worse",
        DidNotHelp = "did_not_help",
        /// It was fixed again, or the repaired finding is back.
        Recurred = "recurred",
        Helped = "helped",
        /// It was merged, and has not been seen again. With no check, that is all that can be said.
        Quiet = "quiet",
        TooEarly = "too_early",
        Retired = "retired",
        Declined = "declined",
        Open = "open",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Intervention {
    pub id: EventKey,
    pub title: String,
    /// The file, or the branch, in which it stands.
    pub place: String,
    pub rule: Option<RuleId>,
    pub finding: Option<FindingId>,
    pub proposed: Option<Timestamp>,
    pub merged: Option<Timestamp>,
    pub commit: Option<Oid>,
    pub effect: Option<Effect>,
    /// For a rule in force, the state that `rules list` shows.
    #[serde(default)]
    pub state: Option<RuleState>,
    /// For a rule in force, its latest trial.
    #[serde(default)]
    pub trial: Option<Trial>,
    pub outcome: InterventionOutcome,
    pub detail: String,
}

/// Lists every intervention with its outcome: the worst outcomes first, and among equal ones the newest.
pub fn follow(proposer: &Proposer<'_>, head: &Commit) -> Result<Vec<Intervention>> {
    let surveyor = Surveyor::new(proposer.backtester.repo, proposer.backtester.history);
    let mut all = from_rules(proposer, &surveyor);
    let dates = Memos::Kept.open(proposer.backtester.repo, "sentence-dates");
    let statements = conflicts::statements(&proposer.instructions, &Default::default());
    for triaged in &proposer.store.items {
        all.extend(from_instruction(proposer, &surveyor, (&dates, head), &statements, triaged)?);
    }
    for (tracked, item, accepted) in proposer.earlier.iter().flat_map(TrackedProposal::entries) {
        if !is_rule_in_force(proposer, item) {
            all.push(from_proposal(proposer, tracked, item, accepted));
        }
    }
    let mut seen = BTreeSet::new();
    all.retain(|intervention| seen.insert(intervention.id));
    all.sort_by_key(|intervention| {
        (intervention.outcome, std::cmp::Reverse(intervention.merged.or(intervention.proposed)))
    });
    Ok(all)
}

fn is_rule_in_force(proposer: &Proposer<'_>, item: &ProposalItem) -> bool {
    matches!(item.kind, ProposalKind::Rule | ProposalKind::Check)
        && proposer.rules.checkers().any(|checker| Some(&checker.rule.id) == item.rule.as_ref())
}

/// Follows each rule at HEAD from when it began to apply.
fn from_rules(proposer: &Proposer<'_>, surveyor: &Surveyor<'_>) -> Vec<Intervention> {
    let mut interventions = Vec::new();
    for (path, checker) in &proposer.rules.rules {
        let rule = &checker.rule;
        let Some(standing) = proposer.store.standing(&rule.id) else {
            log::debug!("skipped the rule {}, since history does not show when it arrived", rule.id);
            continue;
        };
        let mut proposed_items = proposer.earlier.iter().flat_map(TrackedProposal::entries);
        let proposed = proposed_items.rfind(|(_, item, accepted)| *accepted && item.rule.as_ref() == Some(&rule.id));
        let mut intervention = Intervention {
            rule: Some(rule.id.clone()),
            proposed: proposed.map(|(tracked, ..)| tracked.proposal.at),
            state: Some(standing.state),
            trial: proposer.store.trial(rule).cloned(),
            ..in_force(proposer, surveyor, checker, path, standing.start)
        };
        // It may be too early to compare two rates, and yet not too early to see that the agent keeps doing it.
        if intervention.outcome == InterventionOutcome::TooEarly && standing.is_ignored() {
            intervention.outcome = InterventionOutcome::Recurred;
        }
        if standing.state != RuleState::Unchecked {
            intervention.detail = format!("{} {}", standing.sentence(), intervention.detail);
        }
        interventions.push(intervention);
    }
    interventions
}

/// Follows a sentence that people wrote themselves against a habit. It is measured with the check that the habit gives.
fn from_instruction(
    proposer: &Proposer<'_>,
    surveyor: &Surveyor<'_>,
    (dates, head): (&Memo<'_>, &Commit),
    statements: &[Statement],
    triaged: &TriagedFinding,
) -> Result<Option<Intervention>> {
    let finding = &triaged.finding;
    if finding.class != Class::Habit || triaged.answered_by.is_some() {
        return Ok(None);
    }
    let Some(mut checker) = proposer.checker_for(finding, Some(&finding.title)).filter(Checker::is_checked) else {
        return Ok(None);
    };
    let mut statements: Vec<&Statement> =
        statements.iter().filter(|statement| conflicts::agrees(&checker, &statement.text)).collect();
    // The files nearest to the root come first.
    statements.sort_by_key(|statement| statement.path.matches('/').count());
    let mut dated = Vec::new();
    for statement in statements.iter().take(STATEMENTS_DATED) {
        let written = Arrival::of_sentences_in(dates, head, &statement.path, &[&statement.text])?;
        if let [Some(start)] = written[..] {
            dated.push((start, statement));
        }
    }
    let Some((start, statement)) = dated.into_iter().min_by_key(|(start, _)| start.at) else { return Ok(None) };
    checker.rule.text.clone_from(&statement.text);
    Ok(Some(in_force(proposer, surveyor, &checker, &format!("{}:{}", statement.path, statement.line), start)))
}

/// Measures what has happened since a rule or a sentence came into force at `start`.
fn in_force(
    proposer: &Proposer<'_>,
    surveyor: &Surveyor<'_>,
    checker: &Checker,
    place: &str,
    start: Arrival,
) -> Intervention {
    let rule = &checker.rule;
    let effect = checker.is_checked().then(|| Effect::of(surveyor, checker, start.at));
    let triaged = proposer.store.items.iter().find(|triaged| Some(triaged.finding.id) == rule.finding);
    let later = triaged.map_or(0, |triaged| changes_since(proposer, triaged, start.at));
    let outcome = match effect.as_ref().map(|effect| effect.verdict) {
        Some(Trend::Helped) => InterventionOutcome::Helped,
        Some(Trend::Worse) => InterventionOutcome::Worse,
        Some(Trend::NoChange) => InterventionOutcome::DidNotHelp,
        _ if later > 0 => InterventionOutcome::Recurred,
        Some(Trend::TooEarly) => InterventionOutcome::TooEarly,
        None => InterventionOutcome::Quiet,
    };
    let mut detail = match &effect {
        Some(effect) => effect.to_string(),
        None => "It has no check, so no rate can be measured.".into(),
    };
    if later > 0 {
        detail += &format!(" It came up again in {}.", count(later, "change"));
    }
    Intervention {
        id: EventKey::of(&["rule", rule.id.as_str()]),
        title: shorten(&one_line(&rule.text), TITLE_CHARS),
        place: place.into(),
        rule: None,
        finding: rule.finding,
        proposed: None,
        merged: Some(start.at),
        commit: Some(start.commit),
        effect,
        state: None,
        trial: None,
        outcome,
        detail,
    }
}

/// Counts the changes in which a finding was seen after `since`. Evidence that is no correction counts once for each piece.
fn changes_since(proposer: &Proposer<'_>, triaged: &TriagedFinding, since: Timestamp) -> usize {
    let mut changes = BTreeSet::new();
    let mut other_evidence = BTreeSet::new();
    for evidence in proposer.store.evidence(&triaged.finding.evidence) {
        if evidence.at() <= since {
            continue;
        }
        match evidence.correction() {
            Some(edit) => changes.insert(edit.change),
            None => other_evidence.insert(evidence.id()),
        };
    }
    changes.len() + other_evidence.len()
}

fn from_proposal(
    proposer: &Proposer<'_>,
    tracked: &TrackedProposal,
    item: &ProposalItem,
    accepted: bool,
) -> Intervention {
    let triaged = proposer.store.items.iter().find(|triaged| Some(triaged.finding.id) == item.finding);
    let is_back = triaged.is_some_and(|triaged| {
        triaged.status == Status::Regressed || (item.class.is_objective() && triaged.needs_attention())
    });
    let (outcome, detail) = match item.kind {
        _ if !accepted && tracked.state == ProposalState::Open => (InterventionOutcome::Open, "It waits for a person."),
        _ if !accepted => (InterventionOutcome::Declined, "It was not merged."),
        ProposalKind::Rule | ProposalKind::Check => {
            (InterventionOutcome::Retired, "It was merged, and has been removed since.")
        }
        _ if is_back => (InterventionOutcome::Recurred, "It was merged, and its finding is back on the agenda."),
        _ => (InterventionOutcome::Quiet, "It was merged."),
    };
    Intervention {
        id: EventKey::of(&["proposal", &tracked.proposal.branch, &item.title, &item.marker]),
        title: item.title.clone(),
        place: tracked.proposal.branch.clone(),
        rule: item.rule.clone(),
        finding: item.finding,
        proposed: Some(tracked.proposal.at),
        merged: None,
        commit: item.commit,
        effect: None,
        state: None,
        trial: None,
        outcome,
        detail: detail.into(),
    }
}

impl Intervention {
    /// Says where the intervention stands, and since when.
    pub fn trail(&self) -> String {
        let mut trail = self.place.clone();
        if let Some(at) = self.proposed {
            trail += &format!(", proposed {}", at.date());
        }
        if let Some(at) = self.merged
            && let Some(commit) = self.commit
        {
            trail += &format!(", in force since {} ({})", at.date(), commit.short());
        }
        trail
    }
}

impl InterventionOutcome {
    pub fn in_words(self) -> String {
        self.as_str().replace('_', " ")
    }
}
