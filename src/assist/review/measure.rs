//! Measuring one period: what agents wrote in it, what was fixed of that, and what this tool did.

use std::collections::BTreeMap;
use std::ops::Bound;

use anyhow::Result;
use serde::Deserialize;

use super::period::{Figures, Period, RepairCounts};
use super::record::Review;
use crate::agenda::PathFilter;
use crate::assist::distill::Distillation;
use crate::assist::refine::Refinement;
use crate::domain::paths::{self, Area};
use crate::domain::{Change, Class, Correction, EditType, FixKind, Timestamp, Verdict};
use crate::git::Commit;
use crate::history::{AgentChange, FixKinds};
use crate::ledger::revision::{Attempt, AttemptOutcome};
use crate::ledger::{Damage, Event, Ledger, LedgerScope};
use crate::model::Usage;
use crate::propose::Proposer;
use crate::rules::outcome::effect::{Opportunity, Rate};

/// The types of event that record what their model calls cost.
const EVENTS_WITH_COST: [&str; 4] = [Attempt::TYPE, Distillation::TYPE, Review::TYPE, Refinement::TYPE];

/// A number of lines in one file of one change, which the agent wrote or a fix changed.
struct CountedLines<'a> {
    work: &'a AgentChange,
    path: &'a str,
    count: usize,
    /// This is `None` for the lines that the agent wrote.
    fix: Option<&'a Correction>,
}

/// Measures the changes that were written after `since`, up to and including `until`.
pub fn period(
    proposer: &Proposer<'_>,
    head: &Commit,
    paths: &PathFilter,
    since: Timestamp,
    until: Option<Timestamp>,
) -> Result<Period> {
    let repo = proposer.backtester.repo;
    let store = proposer.store;
    let is_within = |at: Timestamp| at > since && until.is_none_or(|until| at <= until);
    let changes: BTreeMap<Change, &AgentChange> =
        store.agent_changes.iter().filter(|work| is_within(work.at)).map(|work| (work.change, work)).collect();
    let mut lines = count_lines(proposer, &changes);
    lines.retain(|lines| lines.work.is_seen && paths.admits(lines.path));

    let (repairs, cost) = repairs_and_cost(&Ledger::open(repo, LedgerScope::Shared)?, since, until)?;
    let after_commit = repo.commit_at(head.id, since)?;
    let last_commit = match until {
        Some(until) => repo.commit_at(head.id, until)?,
        None => Some(head.id),
    };
    let bounds = (Bound::Excluded(since), until.map_or(Bound::Unbounded, Bound::Included));
    let transcript_failures =
        if store.scanned_findings.is_empty() { None } else { Some(store.failures_between(None, bounds)) };
    Ok(Period {
        since,
        until,
        after_commit,
        last_commit,
        all: figures(&lines),
        unseen_changes: changes.values().filter(|work| !work.is_seen).count(),
        by_agent: breakdown(&lines, |lines| lines.work.agent.clone()),
        by_model: breakdown(&lines, |lines| lines.work.model.clone().unwrap_or_else(|| "unnamed".into())),
        by_edit_type: breakdown_by_edit_type(&lines),
        by_area: breakdown(&lines, |lines| area(lines.path)),
        transcript_failures,
        repairs,
        cost,
    })
}

/// Counts the lines that agents wrote in `changes`, and those of them that were fixed.
fn count_lines<'a>(proposer: &'a Proposer<'_>, changes: &BTreeMap<Change, &'a AgentChange>) -> Vec<CountedLines<'a>> {
    let mut counted = Vec::new();
    for draft in &proposer.backtester.history.drafts {
        if let Some(change) = draft.change
            && let Some(&work) = changes.get(&change)
        {
            let count = draft.by_agent.iter().map(|lines| lines.len()).sum();
            counted.push(CountedLines { work, path: &draft.version.path, count, fix: None });
        }
    }
    let corrections = proposer.store.corrections().filter(|edit| edit.verdict == Verdict::Correction);
    for edit in corrections.chain(&proposer.backtester.history.rework) {
        let direct_commit = edit.agent.commit.and_then(|commit| changes.get(&Change::Commit(commit)));
        if let Some(&work) = direct_commit.or(changes.get(&edit.change)) {
            counted.push(CountedLines { work, path: &edit.path, count: edit.line_count(), fix: Some(edit) });
        }
    }
    counted
}

/// Counts the repairs that this tool attempted in a period, and adds up what its model calls cost.
fn repairs_and_cost(
    ledger: &Ledger<'_>,
    since: Timestamp,
    until: Option<Timestamp>,
) -> Result<(BTreeMap<Class, RepairCounts>, Usage)> {
    #[derive(Deserialize)]
    struct EventCost {
        #[serde(alias = "cost")]
        usage: Usage,
    }
    let mut repairs = BTreeMap::<Class, RepairCounts>::new();
    let mut cost = Usage::default();
    let mut damage = Damage::new();
    // The ledger's commits come newest first.
    for run in ledger.runs() {
        let (commit, mut entries) = run?;
        let at = commit.committer.time;
        if at <= since {
            break;
        }
        if until.is_some_and(|until| at > until) {
            continue;
        }
        entries.retain(|entry| EVENTS_WITH_COST.contains(&entry.kind()));
        for event in ledger.read::<EventCost>(&entries, &mut damage) {
            cost += event.usage;
        }
        entries.retain(|entry| entry.kind() == Attempt::TYPE);
        for attempt in ledger.read::<Attempt>(&entries, &mut damage) {
            match attempt.outcome {
                AttemptOutcome::Accepted => repairs.entry(attempt.class).or_default().accepted += 1,
                AttemptOutcome::Refused | AttemptOutcome::Rejected | AttemptOutcome::Unverified => {
                    repairs.entry(attempt.class).or_default().reverted += 1
                }
                _ => {}
            }
        }
    }
    // An unreadable event lowers only these two totals. No figure about the agent rests on them.
    for record in damage {
        log::debug!("left out of the repairs and the cost: {record}");
    }
    Ok((repairs, cost))
}

fn breakdown(all: &[CountedLines<'_>], name: impl Fn(&CountedLines<'_>) -> String) -> BTreeMap<String, Figures> {
    let mut groups: BTreeMap<String, Vec<&CountedLines<'_>>> = BTreeMap::new();
    for lines in all {
        groups.entry(name(lines)).or_default().push(lines);
    }
    groups.into_iter().map(|(name, group)| (name, figures(group))).collect()
}

/// Sets the fixes of each type against all the lines that agents wrote.
fn breakdown_by_edit_type(all: &[CountedLines<'_>]) -> BTreeMap<EditType, Figures> {
    let mut by_type = BTreeMap::new();
    for edit_type in all.iter().filter_map(|lines| lines.fix).map(|fix| fix.edit_type) {
        let counted = all.iter().filter(|lines| lines.fix.is_none_or(|fix| fix.edit_type == edit_type));
        by_type.entry(edit_type).or_insert_with(|| figures(counted));
    }
    by_type
}

/// Names the area of a path. Tests and migrations are areas wherever they lie, and other files go by their top folder.
fn area(path: &str) -> String {
    match (Area::of(path), paths::directory(path).split('/').next()) {
        (Area::Source, Some("") | None) => "(root)".into(),
        (Area::Source, Some(folder)) => format!("{folder}/"),
        (area, _) => area.to_string(),
    }
}

fn figures<'a>(counted: impl IntoIterator<Item = &'a CountedLines<'a>>) -> Figures {
    let mut changes: BTreeMap<(Change, Timestamp), FixKinds> = BTreeMap::new();
    let mut agent_lines = 0;
    let mut corrected_lines = 0;
    for CountedLines { work, count, fix, .. } in counted {
        let kinds = changes.entry((work.change, work.at)).or_default();
        match fix.and_then(Correction::fix_kind) {
            None => agent_lines += count,
            Some(FixKind::Rework) => kinds.add(FixKind::Rework),
            Some(kind) => {
                kinds.add(kind);
                corrected_lines += count;
            }
        }
    }
    let rate = |is_hit: fn(FixKinds) -> bool| {
        let outcome = |(&(change, at), &kinds)| Opportunity { change, at, is_hit: is_hit(kinds) };
        Rate::of(&Vec::from_iter(changes.iter().map(outcome)))
    };
    let needed_fixing = rate(FixKinds::has_any);
    let Rate { hits, opportunities, interval } = rate(FixKinds::has_correction);
    // The share is rounded to three decimals, and the lines per thousand to one.
    let rounded = |part: usize, whole: usize, scale: f64| (part as f64 / whole.max(1) as f64 * scale).round();
    Figures {
        agent_changes: opportunities,
        needed_fixing: needed_fixing.hits,
        needed_fixing_interval: needed_fixing.interval,
        fixed_by_hand: changes.values().filter(|kinds| kinds.by_hand).count(),
        corrected_changes: hits,
        share_corrected: rounded(hits, opportunities, 1000.0) / 1000.0,
        interval,
        agent_lines,
        corrected_lines,
        corrected_per_thousand: rounded(corrected_lines, agent_lines, 10_000.0) / 10.0,
    }
}
