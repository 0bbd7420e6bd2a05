//! The figures for one stretch of time. A change belongs to the period in which the agent wrote it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Bound;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Review;
use crate::agenda::PathFilter;
use crate::assist::distill::Distillation;
use crate::assist::refine::Refinement;
use crate::domain::paths::{self, Area};
use crate::domain::words::{count, grouped};
use crate::domain::{Change, Class, Correction, EditType, Oid, Timestamp, Verdict};
use crate::git::Commit;
use crate::history::AgentChange;
use crate::ledger::revision::{Attempt, AttemptOutcome};
use crate::ledger::{Damage, Event, Ledger, LedgerScope};
use crate::model::Usage;
use crate::propose::Proposer;
use crate::rules::outcome::effect::{Opportunity, Rate};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Period {
    pub since: Timestamp,
    /// Absent for the window, which runs to the time of the review.
    pub until: Option<Timestamp>,
    /// The main line's commits at its two ends.
    pub after_commit: Option<Oid>,
    pub last_commit: Option<Oid>,
    #[serde(flatten)]
    pub all: Figures,
    /// Squashed changes whose own commits this clone lacks. They are in no figure.
    pub unseen_changes: usize,
    pub by_agent: BTreeMap<String, Figures>,
    pub by_model: BTreeMap<String, Figures>,
    pub by_edit_type: BTreeMap<EditType, Figures>,
    pub by_area: BTreeMap<String, Figures>,
    /// Absent if no transcripts were scanned, and in the shared ledger.
    pub transcript_failures: Option<usize>,
    pub repairs: BTreeMap<Class, Repairs>,
    pub cost: Usage,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Figures {
    pub agent_changes: usize,
    pub corrected_changes: usize,
    pub share_corrected: f64,
    /// The 95% interval of that share.
    pub interval: [f64; 2],
    pub agent_lines: usize,
    pub corrected_lines: usize,
    pub corrected_per_thousand: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Repairs {
    pub accepted: usize,
    pub reverted: usize,
}

/// One name in a breakdown, with its figures in the baseline and in the window.
pub type Row<'a> = (String, [Option<&'a Figures>; 2]);

/// Some lines of one change: written by the agent, or corrected by a person.
struct Lines<'a> {
    work: &'a AgentChange,
    path: &'a str,
    count: usize,
    corrected_as: Option<EditType>,
}

impl Period {
    pub fn measure(
        known: &Proposer<'_>,
        head: &Commit,
        paths: &PathFilter,
        since: Timestamp,
        until: Option<Timestamp>,
    ) -> Result<Self> {
        let (repo, store) = (known.trial.repo, known.store);
        let is_within = |at: Timestamp| at > since && until.is_none_or(|until| at <= until);
        let work: BTreeMap<Change, &AgentChange> =
            store.work.iter().filter(|one| is_within(one.at)).map(|one| (one.change, one)).collect();
        let written = known.trial.history.drafts.iter().filter_map(|draft| {
            let count = draft.by_agent.iter().map(|lines| lines.len()).sum();
            Some(Lines { work: work.get(&draft.change?)?, path: &draft.version.path, count, corrected_as: None })
        });
        let corrected =
            store.corrections().filter(|edit| edit.verdict == Verdict::Correction).filter_map(|edit: &Correction| {
                let own = edit.agent.commit.and_then(|commit| work.get(&Change::Commit(commit)));
                let count = edit.line_count();
                Some(Lines {
                    work: own.or(work.get(&edit.change))?,
                    path: &edit.path,
                    count,
                    corrected_as: Some(edit.edit_type),
                })
            });
        let lines: Vec<Lines<'_>> =
            written.chain(corrected).filter(|one| one.work.is_seen && paths.admits(one.path)).collect();
        let of_type = |kind| Figures::of(lines.iter().filter(|one| one.corrected_as.is_none_or(|own| own == kind)));
        let (repairs, cost) = own_work(&Ledger::open(repo, LedgerScope::Shared)?, since, until)?;
        Ok(Self {
            since,
            until,
            after_commit: repo.commit_at(head.id, since)?,
            last_commit: until.map_or(Ok(Some(head.id)), |until| repo.commit_at(head.id, until))?,
            all: Figures::of(&lines),
            unseen_changes: work.values().filter(|one| !one.is_seen).count(),
            by_agent: by(&lines, |one| one.work.agent.clone()),
            by_model: by(&lines, |one| one.work.model.clone().unwrap_or_else(|| "unnamed".into())),
            by_edit_type: by(lines.iter().filter(|one| one.corrected_as.is_some()), |one| one.corrected_as)
                .into_keys()
                .flatten()
                .map(|kind| (kind, of_type(kind)))
                .collect(),
            by_area: by(&lines, |one| area(one.path)),
            transcript_failures: (!store.cards.is_empty()).then(|| {
                store.failures_between(None, (Bound::Excluded(since), until.map_or(Bound::Unbounded, Bound::Included)))
            }),
            repairs,
            cost,
        })
    }

    /// Every breakdown beside the baseline's, by the name of its dimension. The most corrected rows come first.
    pub fn breakdowns_against<'a>(&'a self, baseline: &'a Self) -> [(&'static str, Vec<Row<'a>>); 4] {
        [
            ("agent", rows([&baseline.by_agent, &self.by_agent])),
            ("model", rows([&baseline.by_model, &self.by_model])),
            ("edit type", rows([&baseline.by_edit_type, &self.by_edit_type])),
            ("area", rows([&baseline.by_area, &self.by_area])),
        ]
    }

    /// Whether the share of corrected changes differs by more than chance.
    pub fn trend_from(&self, baseline: &Self) -> &'static str {
        let ([low, high], [old_low, old_high]) = (self.all.interval, baseline.all.interval);
        match self.all.agent_changes.min(baseline.all.agent_changes) {
            0 => "there is nothing to compare",
            _ if high < old_low => "fewer changes are corrected",
            _ if low > old_high => "more changes are corrected",
            _ => "no difference beyond chance",
        }
    }
}

fn rows<K: ToString>(sides: [&BTreeMap<K, Figures>; 2]) -> Vec<Row<'_>> {
    let mut rows: BTreeMap<String, [Option<&Figures>; 2]> = BTreeMap::new();
    for (side, figures) in sides.into_iter().enumerate() {
        figures.iter().for_each(|(name, one)| rows.entry(name.to_string()).or_default()[side] = Some(one));
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, sides)| Reverse(sides.iter().flatten().map(|one| one.corrected_changes).sum::<usize>()));
    rows
}

/// The repairs that this tool attempted in a period, and what its model calls cost.
fn own_work(
    ledger: &Ledger<'_>,
    since: Timestamp,
    until: Option<Timestamp>,
) -> Result<(BTreeMap<Class, Repairs>, Usage)> {
    #[derive(Deserialize)]
    struct Paid {
        #[serde(alias = "cost")]
        usage: Usage,
    }
    let (mut repairs, mut cost, mut damage) = (BTreeMap::<Class, Repairs>::new(), Usage::default(), Damage::new());
    for run in ledger.runs() {
        let (commit, mut entries) = run?;
        match commit.committer.time {
            at if at <= since => break,
            at if until.is_some_and(|until| at > until) => continue,
            _ => entries.retain(|entry| {
                [Attempt::TYPE, Distillation::TYPE, Review::TYPE, Refinement::TYPE].contains(&entry.kind())
            }),
        }
        ledger.read::<Paid>(&entries, &mut damage).into_iter().for_each(|paid| cost += paid.usage);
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
    Ok((repairs, cost))
}

fn by<'a, K: Ord>(
    lines: impl IntoIterator<Item = &'a Lines<'a>>,
    key: impl Fn(&Lines<'_>) -> K,
) -> BTreeMap<K, Figures> {
    let mut groups: BTreeMap<K, Vec<&Lines<'_>>> = BTreeMap::new();
    lines.into_iter().for_each(|one| groups.entry(key(one)).or_default().push(one));
    groups.into_iter().map(|(key, group)| (key, Figures::of(group))).collect()
}

/// Tests and migrations wherever they lie, and otherwise the folder at the top.
fn area(path: &str) -> String {
    match (Area::of(path), paths::directory(path).split('/').next()) {
        (Area::Source, Some("") | None) => "(root)".into(),
        (Area::Source, Some(folder)) => format!("{folder}/"),
        (area, _) => area.to_string(),
    }
}

impl Figures {
    fn of<'a>(lines: impl IntoIterator<Item = &'a Lines<'a>>) -> Self {
        let (mut changes, mut agent_lines, mut corrected_lines) = (BTreeMap::new(), 0, 0);
        for Lines { work, count, corrected_as, .. } in lines {
            let fresh = Opportunity { change: work.change, at: work.at, is_hit: false };
            changes.entry(work.change).or_insert(fresh).is_hit |= corrected_as.is_some();
            *if corrected_as.is_some() { &mut corrected_lines } else { &mut agent_lines } += count;
        }
        let Rate { hits, opportunities, interval } = Rate::of(changes.values());
        let ratio = |part: usize, whole: usize, steps: f64| (part as f64 / whole.max(1) as f64 * steps).round();
        Self {
            agent_changes: opportunities,
            corrected_changes: hits,
            share_corrected: ratio(hits, opportunities, 1000.0) / 1000.0,
            interval,
            agent_lines,
            corrected_lines,
            corrected_per_thousand: ratio(corrected_lines, agent_lines, 10_000.0) / 10.0,
        }
    }

    pub fn in_full(&self) -> String {
        let [low, high] = self.interval.map(|bound| bound * 100.0);
        format!(
            "{} of {} corrected ({:.0}%, 95% interval {low:.0}–{high:.0}%); {} of {} lines ({:.1} per thousand)",
            grouped(self.corrected_changes),
            count(self.agent_changes, "agent change"),
            self.share_corrected * 100.0,
            grouped(self.corrected_lines),
            grouped(self.agent_lines),
            self.corrected_per_thousand,
        )
    }
}
