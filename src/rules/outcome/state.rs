//! The one state that a rule is in. It is decided here, once for each analysis, and every view reads the result.

use serde::{Deserialize, Serialize};

use crate::domain::words::{count, list_some};
use crate::domain::{DAY, Timestamp, spelled_enum};
use crate::rules::check::checker::Checker;
use crate::rules::file::rule::RuleId;
use crate::rules::outcome::conflicts::Statement;
use crate::rules::outcome::rate::{Opportunity, Rate};
use crate::rules::outcome::survey::Survey;
use crate::rules::outcome::timeline::Arrival;

/// A rule is ignored once this many agent changes have broken it, if enough of them are recent.
const IGNORED_CHANGES: usize = 5;
const IGNORED_RECENT_CHANGES: usize = 3;
/// A rule is broken routinely if this many changes break it, and one opportunity in `ROUTINE_SHARE` does.
const ROUTINE_CHANGES: usize = 3;
const ROUTINE_SHARE: usize = 10;
/// With this many opportunities and no hit, a rule is followed.
const FOLLOWED_OPPORTUNITIES: usize = 30;
const STALE_AFTER_DAYS: i64 = 30;

spelled_enum! {
    pub enum RuleState {
        /// An instruction file that stated it no longer does.
        Lost = "lost",
        /// An instruction says the opposite, or the agent ignores it and people do much the same.
        Contradicted = "contradicted",
        /// The agent keeps breaking it.
        Ignored = "ignored",
        /// People keep breaking it, and the agent does not.
        Unsupported = "unsupported",
        /// It has had no hit for 30 days.
        Stale = "stale",
        /// The agent has broken it, but not often.
        Slips = "slips",
        /// The agent has not broken it in 30 opportunities.
        Followed = "followed",
        /// The agent has not broken it, and has had few opportunities.
        TooEarly = "too_early",
        /// It has no check.
        Unchecked = "unchecked",
    }
}

impl RuleState {
    /// What history alone says of a sentence that people wrote.
    pub fn of_survey(survey: &Survey) -> Self {
        if survey.agents.hits >= IGNORED_CHANGES && survey.recent.hits >= IGNORED_RECENT_CHANGES {
            Self::of_ignored(survey)
        } else if survey.agents.hits > 0 {
            Self::Slips
        } else if survey.agents.opportunities >= FOLLOWED_OPPORTUNITIES {
            Self::Followed
        } else {
            Self::TooEarly
        }
    }

    /// An ignored rule is contradicted if people break it at least half as often as the agent does.
    fn of_ignored(survey: &Survey) -> Self {
        let Survey { agents, people, .. } = survey;
        let is_half_as_often = 2 * people.hits * agents.opportunities >= agents.hits * people.opportunities;
        if people.hits >= ROUTINE_CHANGES && is_half_as_often { Self::Contradicted } else { Self::Ignored }
    }

    /// Whether the state asks something of a person, and so is a `rule-health` finding.
    pub fn needs_attention(self) -> bool {
        matches!(self, Self::Lost | Self::Contradicted | Self::Ignored | Self::Unsupported | Self::Stale)
    }

    pub fn in_words(self) -> String {
        self.as_str().replace('_', " ")
    }
}

/// A rule's state at HEAD, with what it rests on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleStanding {
    pub rule: RuleId,
    /// When it began to apply.
    pub start: Arrival,
    pub state: RuleState,
    /// A clause that says why, with the figures.
    pub reason: String,
    /// How many changes show the state.
    pub occasions: usize,
    /// Whether an instruction says the opposite of the rule.
    pub is_opposed: bool,
}

impl RuleStanding {
    /// Whether the agent keeps breaking the rule, whatever people do.
    pub fn is_ignored(&self) -> bool {
        self.state == RuleState::Ignored || (self.state == RuleState::Contradicted && !self.is_opposed)
    }

    /// The state and its reason, as every view words them.
    pub fn sentence(&self) -> String {
        format!("State: {}, as {}.", self.state.in_words(), self.reason)
    }
}

/// All that a state is decided from.
pub(super) struct RuleFacts<'a> {
    pub checker: &'a Checker,
    pub start: Arrival,
    /// The date of HEAD.
    pub today: Timestamp,
    /// The changes since `start`.
    pub survey: &'a Survey,
    pub contradicted_by: Option<&'a Statement>,
    pub lost_from: &'a [String],
}

impl RuleFacts<'_> {
    pub fn standing(&self) -> RuleStanding {
        let state = self.state();
        let occasions = match state {
            RuleState::Contradicted if self.contradicted_by.is_some() => 1,
            RuleState::Contradicted | RuleState::Ignored | RuleState::Slips => self.survey.agents.hits,
            RuleState::Unsupported => self.survey.people.hits,
            _ => 1,
        };
        RuleStanding {
            rule: self.checker.rule.id.clone(),
            start: self.start,
            state,
            reason: self.reason(state),
            occasions,
            is_opposed: self.contradicted_by.is_some(),
        }
    }

    fn state(&self) -> RuleState {
        if self.contradicted_by.is_some() {
            return RuleState::Contradicted;
        }
        if !self.lost_from.is_empty() {
            return RuleState::Lost;
        }
        if !self.checker.is_checked() {
            return RuleState::Unchecked;
        }
        let by_history = RuleState::of_survey(self.survey);
        // A sentence that people wrote is theirs to keep. That nobody breaks it may be its doing.
        if self.checker.link.is_some() || by_history.needs_attention() {
            return by_history;
        }
        // A rule that was added for a known mistake is questioned sooner, both when it fails and when it is quiet.
        let has_late_hit = self.last_month().hits > 0;
        if has_late_hit && is_routine(self.survey.agents) {
            RuleState::of_ignored(self.survey)
        } else if is_routine(self.survey.people) {
            RuleState::Unsupported
        } else if !has_late_hit && self.today.seconds_after(self.start.at) > STALE_AFTER_DAYS * DAY {
            RuleState::Stale
        } else {
            by_history
        }
    }

    fn last_month(&self) -> Rate {
        let is_late = |change: &&Opportunity| self.today.seconds_after(change.at) <= STALE_AFTER_DAYS * DAY;
        Rate::of(self.survey.by_agents.iter().filter(is_late))
    }

    fn reason(&self, state: RuleState) -> String {
        let survey = self.survey;
        let date = self.start.at.date();
        let by_agents = format!("the agent broke it in {}", hits_among(&survey.by_agents, &date));
        let by_people = format!("people broke it in {}", hits_among(&survey.by_people, &date));
        let opportunities = count(survey.agents.opportunities, "agent change");
        match state {
            RuleState::Lost => format!("{} no longer states it", list_some(self.lost_from, 3)),
            RuleState::Contradicted => match self.contradicted_by {
                Some(other) => format!("{}:{} says \"{}\"", other.path, other.line, other.text),
                None => format!("{by_agents}, and people in {} of {}", survey.people.hits, survey.people.opportunities),
            },
            RuleState::Ignored | RuleState::Slips => by_agents,
            RuleState::Unsupported => by_people,
            RuleState::Stale => match self.last_month().opportunities {
                0 => format!("no agent change in {STALE_AFTER_DAYS} days could have broken it"),
                number => {
                    let changes = count(number, "agent change");
                    format!("it was not broken in {STALE_AFTER_DAYS} days, although {changes} could have done so")
                }
            },
            RuleState::TooEarly if survey.agents.opportunities == 0 => {
                format!("no agent change since {date} could have broken it")
            }
            RuleState::TooEarly => {
                format!("it was not broken, but only {opportunities} since {date} could have done so")
            }
            RuleState::Followed => format!("none of the {opportunities} since {date} broke it"),
            RuleState::Unchecked => "it has no check, so history cannot say whether it is followed".into(),
        }
    }
}

fn is_routine(rate: Rate) -> bool {
    rate.hits >= ROUTINE_CHANGES && rate.hits * ROUTINE_SHARE >= rate.opportunities
}

/// Writes "4 of 9 changes since DATE", and names the newest of those that were hits.
fn hits_among(opportunities: &[Opportunity], date: &str) -> String {
    let rate = Rate::of(opportunities);
    let newest = opportunities.iter().rev().filter(|opportunity| opportunity.is_hit).map(|hit| hit.change);
    format!("{} of {} since {date} ({})", rate.hits, count(rate.opportunities, "change"), list_some(newest, 3))
}
