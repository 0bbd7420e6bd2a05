//! Measuring one period: what agents wrote in it, what was fixed of that, and what this tool did.

use std::collections::BTreeMap;
use std::ops::Bound;

use anyhow::Result;
use serde::Deserialize;

use super::period::{Figures, Period, RepairCounts};
use super::record::Review;
use crate::agenda::PathFilter;
use crate::agenda::rates::CountedFixes;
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
use crate::rules::outcome::effect::Rate;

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
    // Only lines say where a fix was and of what type. Otherwise each change counts whole, as it does in the headline.
    let mut whole_changes = Vec::new();
    if paths.admits_everything() {
        whole_changes.extend(changes.values().copied().filter(|work| work.is_seen));
    }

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
        all: figures(&lines, &whole_changes),
        unseen_changes: changes.values().filter(|work| !work.is_seen).count(),
        by_agent: breakdown_by_writer(&lines, &whole_changes, |work| work.agent.clone()),
        by_model: breakdown_by_writer(&lines, &whole_changes, |work| work.model.clone().unwrap_or("unnamed".into())),
        by_edit_type: breakdown_by_edit_type(&lines, &whole_changes),
        by_area: breakdown_by_area(&lines),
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

fn breakdown_by_writer(
    all: &[CountedLines<'_>],
    whole_changes: &[&AgentChange],
    name_of: fn(&AgentChange) -> String,
) -> BTreeMap<String, Figures> {
    let mut groups: BTreeMap<String, (Vec<&CountedLines<'_>>, Vec<&AgentChange>)> = BTreeMap::new();
    for lines in all {
        groups.entry(name_of(lines.work)).or_default().0.push(lines);
    }
    for &work in whole_changes {
        groups.entry(name_of(work)).or_default().1.push(work);
    }
    groups.into_iter().map(|(name, (lines, changes))| (name, figures(lines, &changes))).collect()
}

fn breakdown_by_area(all: &[CountedLines<'_>]) -> BTreeMap<String, Figures> {
    let mut groups: BTreeMap<String, Vec<&CountedLines<'_>>> = BTreeMap::new();
    for lines in all {
        groups.entry(area(lines.path)).or_default().push(lines);
    }
    groups.into_iter().map(|(name, lines)| (name, figures(lines, &[]))).collect()
}

/// Sets the fixes of each type against all the lines that agents wrote.
/// Each type is counted among all the changes, those in which the agent only deleted lines included.
fn breakdown_by_edit_type(all: &[CountedLines<'_>], whole_changes: &[&AgentChange]) -> BTreeMap<EditType, Figures> {
    let no_lines: Vec<CountedLines<'_>> =
        whole_changes.iter().map(|&work| CountedLines { work, path: "", count: 0, fix: None }).collect();
    let mut by_type = BTreeMap::new();
    for edit_type in all.iter().filter_map(|lines| lines.fix).map(|fix| fix.edit_type) {
        let counted = all.iter().filter(|lines| lines.fix.is_none_or(|fix| fix.edit_type == edit_type));
        by_type.entry(edit_type).or_insert_with(|| figures(counted.chain(&no_lines), &[]));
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

/// Adds up lines, and counts the changes that hold them. A change counts with the fixes to those lines, unless it is
/// among `whole_changes`.
fn figures<'a>(counted: impl IntoIterator<Item = &'a CountedLines<'a>>, whole_changes: &[&AgentChange]) -> Figures {
    let mut changes: BTreeMap<Change, AgentChange> = BTreeMap::new();
    let mut agent_lines = 0;
    let mut corrected_lines = 0;
    for &CountedLines { work, count, fix, .. } in counted {
        let unfixed = || AgentChange { fixes: FixKinds::default(), ..work.clone() };
        let change = changes.entry(work.change).or_insert_with(unfixed);
        let Some(kind) = fix.and_then(Correction::fix_kind) else {
            agent_lines += count;
            continue;
        };
        change.fixes.add(kind);
        if kind != FixKind::Rework {
            corrected_lines += count;
        }
    }
    changes.extend(whole_changes.iter().map(|&work| (work.change, work.clone())));
    let changes: Vec<&AgentChange> = changes.values().collect();
    let needed_fixing = CountedFixes::All.rate(&changes);
    let Rate { hits, opportunities, interval } = CountedFixes::Corrections.rate(&changes);
    // The share is rounded to three decimals, and the lines per thousand to one.
    let rounded = |part: usize, whole: usize, scale: f64| (part as f64 / whole.max(1) as f64 * scale).round();
    Figures {
        agent_changes: opportunities,
        needed_fixing: needed_fixing.hits,
        needed_fixing_interval: needed_fixing.interval,
        fixed_by_hand: CountedFixes::ByHand.rate(&changes).hits,
        corrected_changes: hits,
        share_corrected: rounded(hits, opportunities, 1000.0) / 1000.0,
        interval,
        agent_lines,
        corrected_lines,
        corrected_per_thousand: rounded(corrected_lines, agent_lines, 10_000.0) / 10.0,
    }
}
