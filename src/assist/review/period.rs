//! The figures for one stretch of time. A change belongs to the period in which the agent wrote it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::words::{count, grouped};
use crate::domain::{Class, EditType, Oid, Timestamp};
use crate::model::Usage;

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
    pub repairs: BTreeMap<Class, RepairCounts>,
    pub cost: Usage,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Figures {
    pub agent_changes: usize,
    /// The changes with a fix of any kind: by hand, requested or rework.
    #[serde(default)]
    pub needed_fixing: usize,
    /// The 95% interval of their share.
    #[serde(default)]
    pub needed_fixing_interval: [f64; 2],
    #[serde(default)]
    pub fixed_by_hand: usize,
    /// The changes with a fix that a person made or asked for.
    pub corrected_changes: usize,
    pub share_corrected: f64,
    /// The 95% interval of that share.
    pub interval: [f64; 2],
    pub agent_lines: usize,
    pub corrected_lines: usize,
    pub corrected_per_thousand: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RepairCounts {
    pub accepted: usize,
    pub reverted: usize,
}

/// One name in a breakdown, with its figures in the baseline and in the window.
pub type BreakdownRow<'a> = (String, [Option<&'a Figures>; 2]);

impl Period {
    /// Sets every breakdown beside the baseline's, under the name of its dimension. The most fixed rows come first.
    pub fn breakdowns_against<'a>(&'a self, baseline: &'a Self) -> [(&'static str, Vec<BreakdownRow<'a>>); 4] {
        [
            ("agent", rows([&baseline.by_agent, &self.by_agent])),
            ("model", rows([&baseline.by_model, &self.by_model])),
            ("edit type", rows([&baseline.by_edit_type, &self.by_edit_type])),
            ("area", rows([&baseline.by_area, &self.by_area])),
        ]
    }

    /// Says whether the share of changes that needed fixing differs from the baseline's by more than chance.
    pub fn trend_from(&self, baseline: &Self) -> &'static str {
        let [low, high] = self.all.needed_fixing_interval;
        let [baseline_low, baseline_high] = baseline.all.needed_fixing_interval;
        if self.all.agent_changes == 0 || baseline.all.agent_changes == 0 {
            "one of the two has no agent work, so there is nothing to compare"
        } else if high < baseline_low {
            "fewer changes need fixing"
        } else if low > baseline_high {
            "more changes need fixing"
        } else {
            "the difference could be chance"
        }
    }
}

fn rows<K: ToString>(sides: [&BTreeMap<K, Figures>; 2]) -> Vec<BreakdownRow<'_>> {
    let mut rows: BTreeMap<String, [Option<&Figures>; 2]> = BTreeMap::new();
    for (side, breakdown) in sides.into_iter().enumerate() {
        for (name, figures) in breakdown {
            rows.entry(name.to_string()).or_default()[side] = Some(figures);
        }
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, sides)| Reverse(sides.iter().flatten().map(|figures| figures.needed_fixing).sum::<usize>()));
    rows
}

impl Figures {
    /// A number of changes as a percentage of all the agent's.
    pub fn percent(&self, changes: usize) -> f64 {
        changes as f64 * 100.0 / self.agent_changes.max(1) as f64
    }

    /// Spells the figures out for a model.
    pub fn in_full(&self) -> String {
        let [low, high] = self.needed_fixing_interval.map(|bound| bound * 100.0);
        format!(
            "{} of {} needed fixing ({:.0}%, 95% interval {low:.0}–{high:.0}%), {} by hand; people corrected {} of {} \
             lines ({:.1} per thousand)",
            grouped(self.needed_fixing),
            count(self.agent_changes, "agent change"),
            self.percent(self.needed_fixing),
            grouped(self.fixed_by_hand),
            grouped(self.corrected_lines),
            grouped(self.agent_lines),
            self.corrected_per_thousand,
        )
    }
}
