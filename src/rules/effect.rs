//! Did a rule work? How often the agent did it per opportunity, before and after the rule arrived.

use std::collections::BTreeMap;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Checker;
use super::backtest::breaks;
use crate::cache::Memo;
use crate::domain::{Change, Timestamp, spelled_enum};
use crate::git::Repo;
pub use crate::history::Whose;
use crate::history::{Addition, History, Opened, Probe};

/// With fewer opportunities on either side, no difference means anything.
const MIN_OPPORTUNITIES: usize = 10;
/// With this many, seeing no difference means something too.
const ENOUGH_OPPORTUNITIES: usize = 30;

/// A change that touched what a rule covers.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Opportunity {
    pub change: Change,
    pub at: Timestamp,
    pub is_hit: bool,
}

/// The opportunities from a time on, oldest first. An agent's work counts whether or not it was then corrected.
pub fn opportunities(
    memo: &Memo<'_>,
    history: &History,
    checker: &Checker,
    whose: Whose,
    since: Timestamp,
) -> Vec<Opportunity> {
    let by_agent = whose == Whose::Agents;
    let mut found: Vec<Opportunity> = if checker.is_about_paths() {
        let changes = history.footprints.iter().filter(|(_, one)| one.by_agent.is_empty() != by_agent);
        let opportunity = |(&change, one): (&Change, &crate::history::Footprint)| {
            let (touched, cut) =
                if by_agent { (&one.by_agent, &one.cut_by_agent) } else { (&one.touched, &one.cut_by_people) };
            (one.at >= since && touched.iter().any(|path| checker.covers(path))).then(|| Opportunity {
                change,
                at: one.at,
                is_hit: breaks(checker, touched, cut),
            })
        };
        changes.filter_map(opportunity).collect()
    } else {
        let mut by_change: BTreeMap<Change, Vec<&Addition>> = BTreeMap::new();
        for one in if by_agent { &history.drafts } else { &history.additions } {
            let is_covered = one.at >= since && !one.lines(whose).is_empty() && Probe::covers(checker, one);
            if let Some(change) = one.change.filter(|_| is_covered) {
                by_change.entry(change).or_default().push(one);
            }
        }
        let key = checker.key();
        let is_hit = |one: &&Addition| {
            let file = Opened::new(memo.repo, one);
            memo.get(&(key, whose, file.inputs()), || file.sight(whose).is_some_and(|it| Probe::hits(checker, &it) > 0))
        };
        let opportunity = |(change, additions): (Change, Vec<&Addition>)| Opportunity {
            change,
            at: additions.iter().map(|one| one.at).min().unwrap_or_default(),
            is_hit: additions.iter().any(is_hit),
        };
        by_change.into_par_iter().map(opportunity).collect()
    };
    found.sort_by_key(|one| (one.at, one.change));
    found
}

#[derive(Clone, Copy, Debug, Serialize, serde::Deserialize, JsonSchema)]
pub struct Rate {
    pub hits: usize,
    pub opportunities: usize,
    /// The 95% Wilson interval of the share.
    pub interval: [f64; 2],
}

impl Rate {
    pub fn of<'a>(opportunities: impl IntoIterator<Item = &'a Opportunity>) -> Self {
        const Z: f64 = 1.96;
        let (hits, opportunities) =
            opportunities.into_iter().fold((0, 0), |(hits, all), one| (hits + usize::from(one.is_hit), all + 1));
        let (k, n) = (hits as f64, opportunities as f64);
        let spread = Z * (k * (n - k) / n.max(1.0) + Z * Z / 4.0).sqrt();
        let bound = |offset: f64| ((k + Z * Z / 2.0 + offset) / (n + Z * Z) * 1000.0).round().abs() / 1000.0;
        Self { hits, opportunities, interval: [bound(-spread), bound(spread)] }
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.opportunities == 0 {
            return f.write_str("0 of 0");
        }
        let [low, high] = self.interval.map(|bound| bound * 100.0);
        write!(f, "{} of {} ({low:.0}–{high:.0}%)", self.hits, self.opportunities)
    }
}

spelled_enum! {
    pub enum Trend {
        Helped = "helped",
        NoChange = "no_change",
        Worse = "worse",
        TooEarly = "too_early",
    }
}

#[derive(Clone, Debug, Serialize, serde::Deserialize, JsonSchema)]
pub struct Effect {
    pub since: Timestamp,
    pub before: Rate,
    pub after: Rate,
    pub verdict: Trend,
}

impl Effect {
    pub fn measure(repo: &Repo, history: &History, checker: &Checker, since: Timestamp) -> Self {
        let all = opportunities(&Memo::unused(repo), history, checker, Whose::Agents, Timestamp::default());
        let (before, after) =
            (Rate::of(all.iter().filter(|one| one.at <= since)), Rate::of(all.iter().filter(|one| one.at > since)));
        let verdict = match before.opportunities.min(after.opportunities) {
            fewest
                if fewest > 0 && after.opportunities >= MIN_OPPORTUNITIES && after.interval[1] < before.interval[0] =>
            {
                Trend::Helped
            }
            fewest if fewest < MIN_OPPORTUNITIES => Trend::TooEarly,
            _ if after.interval[0] > before.interval[1] => Trend::Worse,
            _ if after.opportunities >= ENOUGH_OPPORTUNITIES => Trend::NoChange,
            _ => Trend::TooEarly,
        };
        Self { since, before, after, verdict }
    }
}

impl std::fmt::Display for Effect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verdict = match self.verdict {
            Trend::Helped => "it helped",
            Trend::NoChange => "no clear change",
            Trend::Worse => "it got worse",
            Trend::TooEarly => "too early to tell",
        };
        write!(
            f,
            "Agent changes that did it: {} before {}, {} after: {verdict}.",
            self.before,
            self.since.date(),
            self.after
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_wilsons() {
        let one =
            |is_hit| Opportunity { change: Change::Pr(crate::domain::PrNumber(1)), at: Timestamp::default(), is_hit };
        assert_eq!(Rate::of(&[vec![one(true); 16], vec![one(false); 23]].concat()).interval, [0.271, 0.566]);
        assert_eq!(Rate::of(&[]).interval, [0.0, 1.0]);
    }
}
