//! Dividing the agents' changes into periods, for the charts.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveTime};

use crate::agenda::rates::CountedFixes;
use crate::domain::{DAY, Timestamp};
use crate::history::AgentChange;
use crate::rules::outcome::effect::{Opportunity, Rate};

/// More periods than this would not fit on a phone.
const MAX_PERIODS: usize = 30;
/// A rate from fewer changes says little.
pub const FEW_CHANGES: usize = 5;
/// Commits can claim any date, and one from 1970 must not flatten the chart.
const MAX_AGE: i64 = 7 * 365 * DAY;
/// A chart with fewer periods than this shows no curve.
const MIN_PERIODS: usize = 4;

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
    /// Returns every period from the first change to the last change or `mark`, whichever is later. Times after `head`
    /// count as `head`.
    pub fn of_changes(
        changes: &[&AgentChange],
        counted: CountedFixes,
        head: Timestamp,
        mark: Option<Timestamp>,
    ) -> Option<Self> {
        let recent = changes.iter().filter(|work| head.seconds_after(work.at) < MAX_AGE);
        let days: Vec<_> = recent.map(|work| (day(work.at.min(head)), counted.outcome(work))).collect();
        Self::of(&days, mark.map(|mark| day(mark.min(head))))
    }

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

    /// Returns the index of the period that holds a time.
    pub fn index_of(&self, at: Timestamp) -> Option<usize> {
        self.periods.iter().position(|period| period.0 == self.unit.start(day(at)))
    }

    /// Returns where a time falls, from 0 at the start of the first period to 1 at the end of the last.
    pub fn position(&self, at: Timestamp) -> Option<f64> {
        let index = self.index_of(at)?;
        let start = self.periods[index].0;
        let [from, to] = [start, self.unit.next(start)].map(|day| day.and_time(NaiveTime::MIN).and_utc().timestamp());
        Some((index as f64 + (at.seconds() - from) as f64 / (to - from) as f64) / self.periods.len() as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Change, PrNumber};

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
