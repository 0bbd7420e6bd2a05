//! What an audit says of each statement.

use schemars::JsonSchema;
use serde::Serialize;

use super::candidate::Confirmation;
use crate::domain::words::count;
use crate::domain::{FindingId, Oid, Timestamp, spelled_enum};
use crate::model::{Rejection, Usage};
use crate::rules::outcome::past_hit::HitInContext;
use crate::rules::outcome::state::RuleState;
use crate::rules::outcome::survey::{RECENT_CHANGES, Survey};
use crate::rules::{Check, List, RuleId};

spelled_enum! {
    pub enum AuditVerdict {
        /// Agents broke it in 5 changes, 3 of them among their last 100.
        Ignored = "ignored",
        /// It is ignored, and people break it at least half as often.
        Contradicted = "contradicted",
        /// Agents broke it less often than that.
        Slips = "slips",
        /// A linter or a hook already does what it says.
        Enforced = "enforced",
        /// Agents did not break it in 30 opportunities.
        Followed = "followed",
        /// Agents did not break it, and had fewer opportunities.
        TooEarly = "too_early",
        /// It has no faithful check.
        Unchecked = "unchecked",
    }
}

impl AuditVerdict {
    pub(super) fn of_survey(survey: &Survey) -> Self {
        match RuleState::of_survey(survey) {
            RuleState::Ignored => Self::Ignored,
            RuleState::Contradicted => Self::Contradicted,
            RuleState::Slips => Self::Slips,
            RuleState::Followed => Self::Followed,
            RuleState::TooEarly => Self::TooEarly,
            RuleState::Lost | RuleState::Unsupported | RuleState::Stale | RuleState::Unchecked => Self::Unchecked,
        }
    }

    fn is_often_broken(self) -> bool {
        matches!(self, Self::Ignored | Self::Contradicted)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Audit {
    /// In the order of their files.
    pub statements: Vec<AuditedStatement>,
    /// How many statements have a verdict other than `too_early` and `unchecked`.
    pub judged: usize,
    /// Null if no model was used.
    pub usage: Option<Usage>,
    /// The reason for each request that got no usable reply.
    pub rejected: Vec<Rejection>,
    /// What could not be read or dated.
    pub gaps: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct AuditedStatement {
    pub path: String,
    /// Counted from 1.
    pub line: u32,
    pub text: String,
    /// The other instruction files that have the same words.
    pub also_in: Vec<String>,
    /// The commit in which its words first appeared. Null if the history of its file could not be read.
    pub since: Option<Oid>,
    pub written_at: Option<Timestamp>,
    pub verdict: AuditVerdict,
    /// Why it is `enforced`, or why it is `unchecked` although it may have a check.
    pub reason: Option<String>,
    pub next: Option<String>,
    /// The agents that made any of the last 100 agent changes, and load no file that holds it.
    pub not_loaded_by: Vec<String>,
    /// Its rule, whether that exists or was staged by this run.
    pub rule: Option<RuleId>,
    /// The finding whose check judged it.
    pub finding: Option<FindingId>,
    /// The check that judged it, with the files that the check covers and the lines that count as opportunities.
    pub check: Option<Check>,
    pub paths: List,
    pub when: Option<String>,
    /// Null unless a model drafted the check and judged its hits.
    pub confirmation: Option<Confirmation>,
    /// How often agents and people broke it.
    pub history: Option<Survey>,
    /// Up to five hits, the newest first. Of a model's check, only those that it confirmed are here.
    pub hits: Vec<HitInContext>,
}

impl AuditedStatement {
    /// Takes a setting that enforces the statement, unless history shows that it does not stop the agents.
    pub(super) fn mark_enforced(&mut self, setting: String) {
        if !self.verdict.is_often_broken() {
            self.verdict = AuditVerdict::Enforced;
            self.reason = Some(setting);
        }
    }

    pub(super) fn next_step(&self) -> Option<String> {
        let enforce = match (&self.rule, self.finding) {
            (Some(rule), _) => format!("run `git improve check` in CI with `level: error` in the rule {rule}"),
            (None, Some(finding)) => format!("stage a check with `git improve propose {finding:.6}`"),
            (None, None) => "run its check in CI".into(),
        };
        Some(match self.verdict {
            AuditVerdict::Ignored => format!("{enforce}, or turn on your linter's rule for it."),
            AuditVerdict::Contradicted => format!("delete the sentence, or hold everyone to it: {enforce}."),
            AuditVerdict::Slips => "look at these lines.".into(),
            AuditVerdict::Enforced => format!("the sentence can go, as {}.", self.reason.as_ref()?),
            AuditVerdict::Followed | AuditVerdict::TooEarly | AuditVerdict::Unchecked => return None,
        })
    }

    /// Says how often it was broken, if it has a check.
    pub fn figures(&self) -> Option<String> {
        let Survey { since, agents, people, recent, .. } = self.history.as_ref()?;
        let changes = count(agents.opportunities, "change");
        let date = since.date();
        let mut text = match agents.hits {
            0 if agents.opportunities == 0 => format!("No agent change since {date} could have broken it."),
            0 => format!("Agents kept to it in the {changes} since {date} that could have broken it."),
            hits => {
                let of_late = if recent.hits == 0 { "none".into() } else { recent.hits.to_string() };
                format!(
                    "Agents broke it in {hits} of the {changes} since {date} that could have, {of_late} of them among \
                     their last {RECENT_CHANGES} changes."
                )
            }
        };
        if agents.hits > 0 && people.opportunities > 0 {
            text += &format!(" People broke it in {} of {}.", people.hits, people.opportunities);
        }
        Some(text)
    }
}
