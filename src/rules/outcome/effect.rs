//! Did a rule work? How often the agent did it per opportunity, before and after the rule arrived.

use std::collections::BTreeMap;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cache::Memo;
use crate::domain::{Change, Timestamp, spelled_enum};
use crate::git::Repo;
pub use crate::history::Whose;
use crate::history::{Addition, History, LazyAddition, Probe};
use crate::rules::check::checker::Checker;
use crate::rules::outcome::backtest::breaks;

/// With fewer opportunities on either side, no difference means anything.
const MIN_OPPORTUNITIES: usize = 10;
/// With this many opportunities after a rule arrived, seeing no difference is a result too.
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
    let mut found = if checker.is_about_paths() {
        path_opportunities(history, checker, whose, since)
    } else {
        line_opportunities(memo, history, checker, whose, since)
    };
    found.sort_by_key(|opportunity| (opportunity.at, opportunity.change));
    found
}

fn path_opportunities(history: &History, checker: &Checker, whose: Whose, since: Timestamp) -> Vec<Opportunity> {
    let mut found = Vec::new();
    for (&change, files) in &history.touched_files {
        let is_by_agent = !files.by_agent.is_empty();
        if files.at < since || is_by_agent != (whose == Whose::Agents) {
            continue;
        }
        let touched = if is_by_agent { &files.by_agent } else { &files.touched };
        let existing = if is_by_agent { &files.cut_by_agent } else { &files.cut_by_people };
        if touched.iter().any(|path| checker.covers(path)) {
            found.push(Opportunity { change, at: files.at, is_hit: breaks(checker, touched, existing) });
        }
    }
    found
}

fn line_opportunities(
    memo: &Memo<'_>,
    history: &History,
    checker: &Checker,
    whose: Whose,
    since: Timestamp,
) -> Vec<Opportunity> {
    let additions = if whose == Whose::Agents { &history.drafts } else { &history.additions };
    let mut by_change: BTreeMap<Change, Vec<&Addition>> = BTreeMap::new();
    for addition in additions {
        let is_covered = addition.at >= since && !addition.lines(whose).is_empty() && Probe::covers(checker, addition);
        if is_covered && let Some(change) = addition.change {
            by_change.entry(change).or_default().push(addition);
        }
    }
    let key = checker.key();
    let is_hit = |addition: &&Addition| {
        let file = LazyAddition::new(memo.repo, addition);
        let has_hit = || file.added_lines(whose).is_some_and(|lines| Probe::hits(checker, &lines) > 0);
        memo.get(&(key, whose, file.inputs()), has_hit)
    };
    let opportunity = |(change, additions): (Change, Vec<&Addition>)| Opportunity {
        change,
        at: additions.iter().map(|addition| addition.at).min().unwrap_or_default(),
        is_hit: additions.iter().any(is_hit),
    };
    by_change.into_par_iter().map(opportunity).collect()
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rate {
    pub hits: usize,
    pub opportunities: usize,
    /// The 95% Wilson interval of the share.
    pub interval: [f64; 2],
}

impl Rate {
    pub fn of<'a>(all: impl IntoIterator<Item = &'a Opportunity>) -> Self {
        const Z: f64 = 1.96;
        let mut hits = 0;
        let mut opportunities = 0;
        for opportunity in all {
            hits += usize::from(opportunity.is_hit);
            opportunities += 1;
        }
        let k = hits as f64;
        let n = opportunities as f64;
        let spread = Z * (k * (n - k) / n.max(1.0) + Z * Z / 4.0).sqrt();
        // Each bound is rounded to three places, and `abs` keeps a zero from printing as -0.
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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    pub since: Timestamp,
    pub before: Rate,
    pub after: Rate,
    pub verdict: Trend,
}

impl Effect {
    pub fn measure(repo: &Repo, history: &History, checker: &Checker, since: Timestamp) -> Self {
        let all = opportunities(&Memo::unused(repo), history, checker, Whose::Agents, Timestamp::default());
        let before = Rate::of(all.iter().filter(|opportunity| opportunity.at <= since));
        let after = Rate::of(all.iter().filter(|opportunity| opportunity.at > since));
        let [lowest_before, highest_before] = before.interval;
        let [lowest_after, highest_after] = after.interval;
        let verdict = if after.opportunities < MIN_OPPORTUNITIES {
            Trend::TooEarly
        } else if before.opportunities > 0 && highest_after < lowest_before {
            Trend::Helped
        } else if before.opportunities < MIN_OPPORTUNITIES {
            Trend::TooEarly
        } else if lowest_after > highest_before {
            Trend::Worse
        } else if after.opportunities >= ENOUGH_OPPORTUNITIES {
            Trend::NoChange
        } else {
            Trend::TooEarly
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
