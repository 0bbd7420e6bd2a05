//! Following everything that was tried, from proposal to merge to what happened next.
//!
//! An intervention is one thing that was tried: a rule, a sentence that people wrote, or one commit of a proposal.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agenda::TriagedFinding;
use crate::domain::words::{count, one_line, shorten};
use crate::domain::{Class, EventKey, FindingId, Oid, Status, Timestamp, spelled_enum};
use crate::git::Commit;
use crate::propose::Proposer;
use crate::propose::proposals::{ProposalItem, ProposalKind, ProposalState, TrackedProposal};
use crate::rules::outcome::conflicts::{self, Statement};
use crate::rules::outcome::effect::{Effect, Trend};
use crate::rules::{Arrival, Checker, RuleId, Timeline};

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
    pub outcome: InterventionOutcome,
    pub detail: String,
}

/// Lists every intervention with its outcome: the worst outcomes first, and among equal ones the newest.
pub fn follow(proposer: &Proposer<'_>, head: &Commit) -> Result<Vec<Intervention>> {
    let mut all = from_rules(proposer, head)?;
    for triaged in &proposer.store.items {
        all.extend(from_instruction(proposer, head, triaged)?);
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

/// Follows each rule at HEAD from the commit in which it arrived.
fn from_rules(proposer: &Proposer<'_>, head: &Commit) -> Result<Vec<Intervention>> {
    let repo = proposer.backtester.repo;
    let timeline = Timeline::read(repo, head, head.committer.time)?;
    let mut interventions = Vec::new();
    for (path, checker) in &proposer.rules.rules {
        let rule = &checker.rule;
        let mut arrivals = Vec::new();
        // A check that was added for a person's sentence is judged from when they wrote the sentence.
        if let Some(file) = rule.stated_in.0.first()
            && checker.is_checked()
            && rule.since.is_none()
        {
            arrivals.extend(first_written(proposer, head, file, &rule.text)?);
        }
        arrivals.extend(timeline.start(repo, path, rule));
        let Some(start) = arrivals.into_iter().min_by_key(|arrival| arrival.at) else {
            log::debug!("skipped the rule {}, since history does not show when it arrived", rule.id);
            continue;
        };
        let mut proposed_items = proposer.earlier.iter().flat_map(TrackedProposal::entries);
        let proposed = proposed_items.rfind(|(_, item, accepted)| *accepted && item.rule.as_ref() == Some(&rule.id));
        interventions.push(Intervention {
            rule: Some(rule.id.clone()),
            proposed: proposed.map(|(tracked, ..)| tracked.proposal.at),
            ..in_force(proposer, checker, path, start)
        });
    }
    Ok(interventions)
}

/// Follows a sentence that people wrote themselves against a habit. It is measured with the check that the habit gives.
fn from_instruction(proposer: &Proposer<'_>, head: &Commit, triaged: &TriagedFinding) -> Result<Option<Intervention>> {
    let finding = &triaged.finding;
    if finding.class != Class::Habit || triaged.answered_by.is_some() {
        return Ok(None);
    }
    let Some(mut checker) = proposer.checker_for(finding, Some(&finding.title)).filter(Checker::is_checked) else {
        return Ok(None);
    };
    let agrees = |statement: &Statement| conflicts::agrees(&checker, &statement.text);
    let mut statements: Vec<Statement> =
        conflicts::statements(&proposer.instructions, &Default::default()).into_iter().filter(agrees).collect();
    // The files nearest to the root come first.
    statements.sort_by_key(|statement| statement.path.matches('/').count());
    let mut dated = Vec::new();
    for statement in statements.iter().take(STATEMENTS_DATED) {
        if let Some(start) = first_written(proposer, head, &statement.path, &statement.text)? {
            dated.push((start, statement));
        }
    }
    let Some((start, statement)) = dated.into_iter().min_by_key(|(start, _)| start.at) else { return Ok(None) };
    checker.rule.text.clone_from(&statement.text);
    Ok(Some(in_force(proposer, &checker, &format!("{}:{}", statement.path, statement.line), start)))
}

/// Finds the first commit that has a sentence of an instruction file.
fn first_written(proposer: &Proposer<'_>, head: &Commit, file: &str, sentence: &str) -> Result<Option<Arrival>> {
    let repo = proposer.backtester.repo;
    // Without the file's text, the search is for the sentence as the rule spells it.
    let text = proposer.instructions.text(file).unwrap_or_default();
    // Git searches for exact bytes, and the file may have been wrapped or converted since.
    let written = conflicts::as_written(&text, sentence).unwrap_or(sentence.trim());
    let forms = BTreeSet::from([written.to_owned(), written.replace("\r\n", "\n"), sentence.trim().to_owned()]);
    let mut arrivals = Vec::new();
    for form in &forms {
        if let Some(commit) = repo.first_with(head.id, form)? {
            arrivals.push(Arrival::of(repo, &commit.to_string())?);
        }
    }
    Ok(arrivals.into_iter().min_by_key(|start| start.at))
}

/// Measures what has happened since a rule or a sentence came into force at `start`.
fn in_force(proposer: &Proposer<'_>, checker: &Checker, place: &str, start: Arrival) -> Intervention {
    let rule = &checker.rule;
    let backtester = &proposer.backtester;
    let effect = checker.is_checked().then(|| Effect::measure(backtester.repo, backtester.history, checker, start.at));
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
