//! A small chart of when one finding was seen.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::content::HtmlReport;
use super::markup::coordinate;
use super::periods::Series;
use crate::agenda::rates::CountedFixes;
use crate::domain::Finding;
use crate::domain::words::{count, grouped};
use crate::history::AgentChange;

/// A column fills this share of its period.
const COLUMN_FILL: f64 = 0.75;

/// The periods that every finding's chart shares, so that the charts can be compared.
pub struct Timeline(Series);

impl Timeline {
    /// It runs from the agents' first change to HEAD. There is none without agent work.
    pub fn of(report: &HtmlReport<'_>, changes: &[&AgentChange]) -> Option<Self> {
        Series::of_changes(changes, CountedFixes::All, report.at, Some(report.at)).map(Self)
    }

    /// Draws how often a finding was seen in each period. A finding without evidence in them has no chart.
    pub fn chart(&self, report: &HtmlReport<'_>, finding: &Finding) -> Markup {
        let Series { unit, periods } = &self.0;
        let occasions = self.occasions_by_period(report, finding);
        let most = occasions.iter().copied().max().unwrap_or(0);
        if most == 0 {
            return html! {};
        }
        let width = 1.0 / periods.len() as f64;
        let label = |index: usize| unit.label(periods[index].0);
        let caption = format!("Times seen each {}, up to {}", unit.name(), grouped(most));
        html! {
            div.history {
                p.axis { (caption) }
                svg role="img" aria-label=(caption) {
                    @for (index, &seen) in occasions.iter().enumerate().filter(|&(_, &seen)| seen > 0) {
                        @let height = seen as f64 / most as f64;
                        @let x = (index as f64 + (1.0 - COLUMN_FILL) / 2.0) * width;
                        rect.fill x=(coordinate(x)) width=(coordinate(width * COLUMN_FILL))
                            y=(coordinate(1.0 - height)) height=(coordinate(height)) {
                            title { (label(index)) ": " (count(seen, "time")) }
                        }
                    }
                }
                p.axis.ends { span { (label(0)) } span { (label(periods.len() - 1)) } }
            }
        }
    }

    /// The edits of one change count once.
    fn occasions_by_period(&self, report: &HtmlReport<'_>, finding: &Finding) -> Vec<usize> {
        let mut occasions = vec![0; self.0.periods.len()];
        let mut counted = BTreeSet::new();
        for evidence in report.store.evidence(&finding.evidence) {
            let is_new = evidence.correction().is_none_or(|edit| counted.insert(edit.change));
            if is_new && let Some(index) = self.0.index_of(evidence.at().min(report.at)) {
                occasions[index] += 1;
            }
        }
        occasions
    }
}
