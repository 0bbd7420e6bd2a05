//! Counting the occasions behind a rule. The counts come from the evidence that it cites, and never from the model.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agenda::Labels;
use crate::domain::comment::Classification;
use crate::domain::words::count;
use crate::domain::{Evidence, Timestamp};
use crate::model::{Fault, Rejection};

/// A rule that no maintainer asked for needs fixes in this many changes, or else prompts in this many sessions.
const MIN_CHANGES: usize = 2;
const MIN_SESSIONS: usize = 3;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Support {
    /// The changes in which it was fixed. One commit that fixes several changes counts once.
    pub changes: usize,
    /// The pull requests in which a maintainer asked for it.
    pub reviews: usize,
    /// The sessions in which the user asked for it.
    pub sessions: usize,
    pub notes: usize,
    pub last_seen: Timestamp,
}

impl Support {
    /// Counts distinct pieces of evidence. A comment that the model itself calls a one-off counts for nothing.
    pub fn of(evidence: &[&Evidence], labels: &Labels) -> Self {
        let mut support = Self::default();
        let mut changes = BTreeSet::new();
        let mut commits = BTreeSet::new();
        let mut reviews = BTreeSet::new();
        let mut sessions = BTreeSet::new();
        for piece in evidence {
            support.last_seen = support.last_seen.max(piece.at());
            match piece {
                Evidence::Correction(edit) => {
                    let is_new_change = changes.insert(edit.change);
                    let is_new_commit = edit.human.commit.is_none_or(|commit| commits.insert(commit));
                    if is_new_change && is_new_commit {
                        support.changes += 1;
                    }
                }
                Evidence::Comment(point) => {
                    if labels.classifications.get(&point.id) != Some(&Classification::OneOff) {
                        reviews.insert(point.comment.pr);
                    }
                }
                Evidence::Prompt(prompt) => {
                    sessions.insert(prompt.session_key());
                }
                Evidence::Note(_) => support.notes += 1,
                Evidence::Incident(_) => {}
            }
        }
        Self { reviews: reviews.len(), sessions: sessions.len(), ..support }
    }

    pub fn ensure_enough(&self) -> Result<(), Rejection> {
        if self.reviews + self.notes > 0 || self.changes >= MIN_CHANGES || self.sessions >= MIN_SESSIONS {
            return Ok(());
        }
        let mut cited = count(self.changes, "independent change");
        let mut needed = count(MIN_CHANGES, "change");
        if self.sessions > 0 {
            cited += &format!(" and {}", count(self.sessions, "session"));
            needed += &format!(", {}", count(MIN_SESSIONS, "session"));
        }
        let cause = format!("it cites {cited}; a rule needs {needed}, or a maintainer's comment or note");
        Err(Rejection::new(Fault::ThinSupport, cause))
    }
}

/// For example: "asked for in 4 sessions and 2 reviews; fixed in 3 changes; last seen on 2025-06-16".
impl fmt::Display for Support {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut places = Vec::new();
        for (number, noun) in [(self.sessions, "session"), (self.reviews, "review"), (self.notes, "note")] {
            if number > 0 {
                places.push(count(number, noun));
            }
        }
        if !places.is_empty() {
            write!(f, "asked for in {}; ", places.join(" and "))?;
        }
        if self.changes > 0 {
            write!(f, "fixed in {}; ", count(self.changes, "change"))?;
        }
        write!(f, "last seen on {}", self.last_seen.date())
    }
}
