//! Did a rule work? How often the agent did it per opportunity, before and after the rule arrived.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{Timestamp, spelled_enum};
use crate::rules::check::checker::Checker;
pub use crate::rules::outcome::rate::{Opportunity, Rate};
use crate::rules::outcome::survey::{DatedCheck, Surveyor};

/// With fewer opportunities on either side, no difference means anything.
const MIN_OPPORTUNITIES: usize = 10;
/// With this many opportunities after a rule arrived, seeing no difference is a result too.
const ENOUGH_OPPORTUNITIES: usize = 30;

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
    pub fn of(surveyor: &Surveyor<'_>, checker: &Checker, since: Timestamp) -> Self {
        Self::of_each(surveyor, &[(checker, since)]).remove(0)
    }

    /// Returns the effect of each check around its own date.
    pub fn of_each(surveyor: &Surveyor<'_>, checks: &[DatedCheck<'_>]) -> Vec<Self> {
        let checkers: Vec<&Checker> = checks.iter().map(|&(checker, _)| checker).collect();
        let opportunities = surveyor.agent_opportunities(&checkers);
        opportunities.iter().zip(checks).map(|(all, &(_, since))| Self::around(since, all)).collect()
    }

    fn around(since: Timestamp, all: &[Opportunity]) -> Self {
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
        let date = self.since.date();
        f.write_str("Agent changes that did it: ")?;
        match (self.before.opportunities, self.after.opportunities) {
            (0, 0) => write!(f, "none could have, before {date} or after")?,
            (0, _) => write!(f, "none could have before {date}, {} after", self.after)?,
            (_, 0) => write!(f, "{} before {date}, and none could have since", self.before)?,
            _ => write!(f, "{} before {date}, {} after", self.before, self.after)?,
        }
        write!(f, ": {verdict}.")
    }
}
