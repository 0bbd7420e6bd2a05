//! How many of an agent's changes needed fixing, and how many people fixed by hand: in all, by period and by agent.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveTime};
use maud::{Markup, html};

use super::content::HtmlReport;
use super::markup::{Plain, bar, percent, share};
use crate::domain::words::{count, grouped};
use crate::domain::{Change, DAY, Timestamp};
use crate::history::{AgentChange, FixKinds};
use crate::rules::outcome::effect::{Opportunity, Rate};

/// More periods than this would not fit on a phone.
const MAX_PERIODS: usize = 30;
/// A rate from fewer changes says little.
pub const FEW_CHANGES: usize = 5;
/// Commits can claim any date, and one from 1970 must not flatten the chart.
const MAX_AGE: i64 = 7 * 365 * DAY;
const AGENTS_SHOWN: usize = 8;
/// A chart with fewer periods than this shows no curve.
const MIN_PERIODS: usize = 4;

/// Which fixes a rate counts.
#[derive(Clone, Copy)]
pub enum CountedFixes {
    All,
    ByHand,
}

impl CountedFixes {
    fn outcome(self, work: &AgentChange, fixes: FixKinds) -> Opportunity {
        let is_hit = match self {
            Self::All => fixes.has_any(),
            Self::ByHand => fixes.by_hand,
        };
        Opportunity { change: work.change, at: work.at, is_hit }
    }

    fn rate(self, changes: &[(&AgentChange, FixKinds)]) -> Rate {
        let outcomes: Vec<Opportunity> = changes.iter().map(|&(work, fixes)| self.outcome(work, fixes)).collect();
        Rate::of(&outcomes)
    }
}

/// The agent changes of which it is known whether they were fixed.
pub struct ChangeOutcomes<'a> {
    seen: Vec<(&'a AgentChange, FixKinds)>,
    /// The number of squashed changes whose commits no clone has read. Counting them would understate the rate.
    pub unseen: usize,
}

impl<'a> ChangeOutcomes<'a> {
    pub fn of(report: &HtmlReport<'a>) -> Self {
        let store = report.store;
        let mut recorded: BTreeMap<Change, FixKinds> = BTreeMap::new();
        for edit in store.corrections() {
            if let Some(kind) = edit.fix_kind() {
                recorded.entry(edit.change).or_default().add(kind);
            }
        }
        let pending: BTreeSet<Change> = store.summary.pending.iter().copied().map(Change::Pr).collect();
        let mut outcomes = Self { seen: Vec::new(), unseen: 0 };
        for work in store.agent_changes.iter().filter(|work| work.at >= report.filter.since) {
            if pending.contains(&work.change) {
                outcomes.unseen += 1;
            } else if work.is_seen {
                outcomes.seen.push((work, work.fixes));
            } else {
                // Where this clone lacks the commits, the ledger says what another clone found in them.
                outcomes.seen.push((work, recorded.get(&work.change).copied().unwrap_or(work.fixes)));
            }
        }
        outcomes
    }

    pub fn rate(&self, counted: CountedFixes) -> Rate {
        counted.rate(&self.seen)
    }

    /// Returns every period from the first change to the last change or `mark`, whichever is later. Times after `head`
    /// count as `head`.
    pub fn series(&self, counted: CountedFixes, head: Timestamp, mark: Option<Timestamp>) -> Option<Series> {
        let recent = self.seen.iter().filter(|(work, _)| head.seconds_after(work.at) < MAX_AGE);
        let days: Vec<_> =
            recent.map(|&(work, fixes)| (day(work.at.min(head)), counted.outcome(work, fixes))).collect();
        Series::of(&days, mark.map(|mark| day(mark.min(head))))
    }
}

fn day(at: Timestamp) -> NaiveDate {
    // A time that the calendar cannot hold is charted as 1970.
    DateTime::from_timestamp(at.seconds(), 0).unwrap_or_default().date_naive()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeriodUnit {
    Day,
    Week,
    Month,
    Quarter,
}

impl PeriodUnit {
    /// Chooses the shortest period that fits and holds enough changes, unless a longer one would leave no curve.
    fn best_for(first: NaiveDate, last: NaiveDate, changes: usize) -> Self {
        for (unit, longer) in [(Self::Day, Self::Week), (Self::Week, Self::Month), (Self::Month, Self::Quarter)] {
            let periods = unit.starts(first, last).count();
            let has_enough_changes = changes >= periods * 2 * FEW_CHANGES;
            if periods <= MAX_PERIODS && (has_enough_changes || longer.starts(first, last).count() < MIN_PERIODS) {
                return unit;
            }
        }
        Self::Quarter
    }

    /// Returns the first day of each period, from the one that holds `first` to the one that holds `last`.
    fn starts(self, first: NaiveDate, last: NaiveDate) -> impl Iterator<Item = NaiveDate> {
        let starts = std::iter::successors(Some(self.start(first)), move |&start| Some(self.next(start)));
        starts.take_while(move |&start| start <= last)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Quarter => "quarter",
        }
    }

    pub fn label(self, start: NaiveDate) -> String {
        match self {
            Self::Day | Self::Week => start.format("%-d %b").to_string(),
            Self::Month => start.format("%b %Y").to_string(),
            Self::Quarter => format!("Q{} {}", start.quarter(), start.year()),
        }
    }

    fn start(self, day: NaiveDate) -> NaiveDate {
        match self {
            Self::Day => day,
            Self::Week => day - Days::new(day.weekday().num_days_from_monday().into()),
            Self::Month => day - Days::new(day.day0().into()),
            Self::Quarter => Self::Month.start(day) - Months::new(day.month0() % 3),
        }
    }

    fn next(self, start: NaiveDate) -> NaiveDate {
        match self {
            Self::Day => start + Days::new(1),
            Self::Week => start + Days::new(7),
            Self::Month => start + Months::new(1),
            Self::Quarter => start + Months::new(3),
        }
    }
}

pub struct Series {
    pub unit: PeriodUnit,
    /// The first day and the rate of each period. There is at least one period.
    pub periods: Vec<(NaiveDate, Rate)>,
}

impl Series {
    fn of(days: &[(NaiveDate, Opportunity)], mark: Option<NaiveDate>) -> Option<Self> {
        let first = days.iter().map(|(day, _)| *day).min()?;
        let last = days.iter().map(|(day, _)| *day).chain(mark).max()?;
        let unit = PeriodUnit::best_for(first, last, days.len());
        let mut periods = Vec::new();
        for start in unit.starts(first, last) {
            let within = days.iter().filter(|(day, _)| unit.start(*day) == start);
            periods.push((start, Rate::of(within.map(|(_, outcome)| outcome))));
        }
        Some(Self { unit, periods })
    }

    /// Returns where a time falls, from 0 at the start of the first period to 1 at the end of the last.
    pub fn position(&self, at: Timestamp) -> Option<f64> {
        let index = self.periods.iter().position(|period| period.0 == self.unit.start(day(at)))?;
        let start = self.periods[index].0;
        let [from, to] = [start, self.unit.next(start)].map(|day| day.and_time(NaiveTime::MIN).and_utc().timestamp());
        Some((index as f64 + (at.seconds() - from) as f64 / (to - from) as f64) / self.periods.len() as f64)
    }
}

pub fn by_agent(changes: &ChangeOutcomes<'_>) -> Markup {
    let mut changes_by_agent: BTreeMap<_, Vec<(&AgentChange, FixKinds)>> = BTreeMap::new();
    for &(work, fixes) in &changes.seen {
        changes_by_agent.entry((&work.agent, &work.model)).or_default().push((work, fixes));
    }
    let mut agents = Vec::new();
    for (agent, changes) in changes_by_agent {
        agents.push((agent, CountedFixes::All.rate(&changes), CountedFixes::ByHand.rate(&changes)));
    }
    agents.sort_by_key(|(_, rate, _)| std::cmp::Reverse(rate.opportunities));
    html! {
        section #agents {
            h2 { "By agent" }
            p.quiet { "Changes that needed fixing. Agents get different work, so this is no ranking." }
            ul.card.rows {
                @for ((agent, model), rate, by_hand) in agents.iter().take(AGENTS_SHOWN) {
                    li {
                        span { (Plain(agent)) @if let Some(model) = model { " " small { (Plain(model)) } } }
                        span.value { b { (percent(rate)) } " of " (grouped(rate.opportunities)) ", " (percent(by_hand)) " by hand" }
                        (bar(share(rate), Some(rate.interval)))
                    }
                }
                @if agents.is_empty() { li.quiet { "No agent's work could be read." } }
                @if agents.len() > AGENTS_SHOWN { li.quiet { "And " (count(agents.len() - AGENTS_SHOWN, "other")) "." } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::PrNumber;

    /// Changes spread evenly over some days from 1 January 2025, every fourth of them corrected.
    fn series(changes: u64, days: u64) -> Series {
        let first = NaiveDate::from_ymd_opt(2025, 1, 1).unwrap();
        let outcome = |is_hit| Opportunity { change: Change::Pr(PrNumber(1)), at: Timestamp::default(), is_hit };
        let days: Vec<_> = (0..changes).map(|n| (first + Days::new(n * days / changes), outcome(n % 4 == 0))).collect();
        Series::of(&days, None).unwrap()
    }

    #[test]
    fn the_period_suits_the_span_and_the_number_of_changes() {
        for (changes, days, unit) in [
            (1, 1, PeriodUnit::Day),
            (7, 42, PeriodUnit::Week),
            (400, 180, PeriodUnit::Week),
            (80, 180, PeriodUnit::Month),
            (4000, 400, PeriodUnit::Month),
            (4000, 2500, PeriodUnit::Quarter),
        ] {
            let series = series(changes, days);
            assert_eq!(series.unit, unit, "{changes} in {days}");
            assert!(series.periods.len() <= MAX_PERIODS);
            assert_eq!(series.periods.iter().map(|(_, rate)| rate.opportunities as u64).sum::<u64>(), changes);
            assert_eq!(series.periods.iter().map(|(_, rate)| rate.hits as u64).sum::<u64>(), changes.div_ceil(4));
        }
    }

    #[test]
    fn a_time_falls_within_its_own_period() {
        let position = |time: &str| series(80, 120).position(time.parse().unwrap());
        assert_eq!(position("2025-02-15T00:00:00Z"), Some(1.5 / 4.0));
        assert_eq!(position("2024-12-31T00:00:00Z"), None);
    }
}
