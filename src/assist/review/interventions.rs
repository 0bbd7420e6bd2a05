//! Following everything that was tried, from proposal to merge to what happened next.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agenda::TriagedFinding;
use crate::domain::words::{count, one_line, shorten};
use crate::domain::{Class, EventKey, FindingId, Oid, Status, Timestamp, spelled_enum};
use crate::git::Commit;
use crate::propose::Proposer;
use crate::propose::proposals::{Kind, ProposalItem, ProposalState, TrackedProposal};
use crate::rules::outcome::conflicts::{self, Statement};
use crate::rules::outcome::effect::{Effect, Trend};
use crate::rules::{Arrival, Checker, RuleId, Timeline};

/// Each takes a search of history.
const STATEMENTS_DATED: usize = 3;

spelled_enum! {
    /// What disproves an intervention comes first.
    pub enum Outcome {
        Worse = "worse",
        DidNotHelp = "did_not_help",
        /// People corrected it again, or the repaired finding is back.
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
    pub outcome: Outcome,
    pub detail: String,
}

pub fn follow(known: &Proposer<'_>, head: &Commit) -> Result<Vec<Intervention>> {
    let timeline = Timeline::read(known.trial.repo, head, head.committer.time)?;
    let entries = || known.earlier.iter().flat_map(TrackedProposal::entries);
    let is_in_force = |entry: &ProposalItem| {
        matches!(entry.kind, Kind::Rule | Kind::Check)
            && known.rules.checkers().any(|checker| Some(&checker.rule.id) == entry.rule.as_ref())
    };
    let mut all = Vec::new();
    for (path, checker) in &known.rules.rules {
        let rule = &checker.rule;
        // A check that was added for a person's sentence is judged from when they wrote the sentence.
        let older = match rule.stated_in.0.first() {
            Some(file) if checker.is_checked() && rule.since.is_none() => first_written(known, head, file, &rule.text)?,
            _ => None,
        };
        let Some(start) =
            older.into_iter().chain(timeline.start(known.trial.repo, path, rule)).min_by_key(|start| start.at)
        else {
            continue;
        };
        let proposed = entries().rfind(|(_, entry, accepted)| *accepted && entry.rule.as_ref() == Some(&rule.id));
        all.push(Intervention {
            rule: Some(rule.id.clone()),
            proposed: proposed.map(|(one, ..)| one.proposal.at),
            ..in_force(known, checker, path, start)
        });
    }
    for item in &known.store.items {
        all.extend(instruction(known, head, item)?);
    }
    all.extend(
        entries()
            .filter(|(_, entry, _)| !is_in_force(entry))
            .map(|(one, entry, accepted)| proposal(known, one, entry, accepted)),
    );
    let mut seen = BTreeSet::new();
    all.retain(|one| seen.insert(one.id));
    all.sort_by_key(|one| (one.outcome, std::cmp::Reverse(one.merged.or(one.proposed))));
    Ok(all)
}

/// A sentence that people wrote themselves against a habit, measured with the check that the habit gives.
fn instruction(known: &Proposer<'_>, head: &Commit, item: &TriagedFinding) -> Result<Option<Intervention>> {
    let finding = &item.finding;
    if finding.class != Class::Habit || item.answered_by.is_some() {
        return Ok(None);
    }
    let Some(mut checker) = known.checker_for(finding, Some(&finding.title)).filter(Checker::is_checked) else {
        return Ok(None);
    };
    let agrees = |one: &Statement| conflicts::agrees(&checker, &one.text);
    let mut statements: Vec<Statement> =
        conflicts::statements(&known.instructions, &Default::default()).into_iter().filter(agrees).collect();
    statements.sort_by_key(|one| one.path.matches('/').count());
    let mut dated = Vec::new();
    for statement in statements.iter().take(STATEMENTS_DATED) {
        dated.extend(first_written(known, head, &statement.path, &statement.text)?.map(|start| (start, statement)));
    }
    let Some((start, statement)) = dated.into_iter().min_by_key(|(start, _)| start.at) else { return Ok(None) };
    checker.rule.text.clone_from(&statement.text);
    Ok(Some(in_force(known, &checker, &format!("{}:{}", statement.path, statement.line), start)))
}

fn first_written(known: &Proposer<'_>, head: &Commit, file: &str, sentence: &str) -> Result<Option<Arrival>> {
    let (repo, text) = (known.trial.repo, known.instructions.text(file).unwrap_or_default());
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

fn in_force(known: &Proposer<'_>, checker: &Checker, place: &str, start: Arrival) -> Intervention {
    let (rule, trial) = (&checker.rule, &known.trial);
    let effect = checker.is_checked().then(|| Effect::measure(trial.repo, trial.history, checker, start.at));
    let item = known.store.items.iter().find(|item| Some(item.finding.id) == rule.finding);
    let evidence = item.map(|item| known.store.evidence(&item.finding.evidence)).unwrap_or_default();
    let later = evidence.into_iter().filter(|one| one.at() > start.at);
    let later =
        later.map(|one| one.correction().map(|edit| edit.change).ok_or(one.id())).collect::<BTreeSet<_>>().len();
    let outcome = match effect.as_ref().map(|effect| effect.verdict) {
        Some(Trend::Helped) => Outcome::Helped,
        Some(Trend::Worse) => Outcome::Worse,
        Some(Trend::NoChange) => Outcome::DidNotHelp,
        _ if later > 0 => Outcome::Recurred,
        Some(Trend::TooEarly) => Outcome::TooEarly,
        None => Outcome::Quiet,
    };
    let measured = effect.as_ref().map_or("It has no check, so no rate can be measured.".into(), ToString::to_string);
    let again =
        if later > 0 { format!(" People raised it again in {}.", count(later, "change")) } else { String::new() };
    Intervention {
        id: EventKey::of(&["rule", rule.id.as_str()]),
        title: shorten(&one_line(&rule.text), 160),
        place: place.into(),
        rule: None,
        finding: rule.finding,
        proposed: None,
        merged: Some(start.at),
        commit: Some(start.commit),
        effect,
        outcome,
        detail: measured + &again,
    }
}

fn proposal(known: &Proposer<'_>, tracked: &TrackedProposal, entry: &ProposalItem, accepted: bool) -> Intervention {
    let item = known.store.items.iter().find(|item| Some(item.finding.id) == entry.finding);
    let is_back = item
        .is_some_and(|item| item.status == Status::Regressed || (entry.class.is_objective() && item.needs_attention()));
    let (outcome, detail) = match entry.kind {
        _ if !accepted && tracked.state == ProposalState::Open => (Outcome::Open, "It waits for a person."),
        _ if !accepted => (Outcome::Declined, "It was not merged."),
        Kind::Rule | Kind::Check => (Outcome::Retired, "It was merged, and has been removed since."),
        _ if is_back => (Outcome::Recurred, "It was merged, and its finding is back on the agenda."),
        _ => (Outcome::Quiet, "It was merged."),
    };
    Intervention {
        id: EventKey::of(&["proposal", &tracked.proposal.branch, &entry.title, &entry.marker]),
        title: entry.title.clone(),
        place: tracked.proposal.branch.clone(),
        rule: entry.rule.clone(),
        finding: entry.finding,
        proposed: Some(tracked.proposal.at),
        merged: None,
        commit: entry.commit,
        effect: None,
        outcome,
        detail: detail.into(),
    }
}

impl Intervention {
    /// Where it stands, and since when.
    pub fn trail(&self) -> String {
        let proposed = self.proposed.map(|at| format!("proposed {}", at.date()));
        let merged = self
            .merged
            .zip(self.commit)
            .map(|(at, commit)| format!("in force since {} ({})", at.date(), commit.short()));
        [self.place.clone()].into_iter().chain(proposed).chain(merged).collect::<Vec<_>>().join(", ")
    }
}

impl Outcome {
    pub fn in_words(self) -> String {
        self.as_str().replace('_', " ")
    }
}
