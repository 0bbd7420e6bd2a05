//! Detectors: evidence in, findings out. None does any I/O.

pub mod broken_reference;
mod check_commands;
mod convention;
pub mod duplicate_text;
pub mod external;
mod failing_check;
mod generators;
mod habit;
mod input;
mod missed_helper;
mod process;
mod rules;
pub mod transcripts;

use std::collections::BTreeSet;
use std::hash::Hash;

use rustc_hash::FxHashMap;

pub use self::convention::{
    Convention, EarlierFindings, convention_id, conventions, is_chatter, points, take_restated,
};
pub use self::habit::Habits;
pub use self::input::DetectorInput;
pub use self::missed_helper::{helper_list_id, without_helpers};
pub use self::process::makes_process_mistake;
pub use self::rules::{rule_findings, violations};
use crate::domain::{Change, Class, Finding, NearMiss, Oid, SourceName};

/// Fewer independent changes than this are a coincidence.
const MIN_OCCASIONS: usize = 3;

#[derive(Default)]
pub struct Detected {
    /// The strongest first.
    pub findings: Vec<Finding>,
    pub near_misses: Vec<NearMiss>,
}

impl Detected {
    /// Keeps a finding. If there is an objection to it, it is kept as a near miss.
    pub fn push(&mut self, finding: Finding, objection: Option<String>) {
        let Some(reason) = objection else {
            self.findings.push(finding);
            return;
        };
        let Finding { id, class, title, occasions, evidence, .. } = finding;
        self.near_misses.push(NearMiss { id, class, title, occasions, evidence, reason });
    }
}

/// The detectors that read history.
pub const DETECTORS: &[fn(&DetectorInput<'_>) -> Detected] = &[
    |input| habit::detect(input.habits, input.habit_usage),
    failing_check::detect,
    missed_helper::detect,
    process::detect,
];

/// The sources that a class is found in. While one of them is unread, a finding's absence means nothing.
pub fn sources_of(class: Class) -> &'static [SourceName] {
    match class {
        Class::BrokenReference | Class::DuplicateText => &[SourceName::Instructions],
        Class::RuleViolation | Class::RuleHealth => &[SourceName::Rules],
        Class::External => &[SourceName::Sarif],
        Class::Habit | Class::FailingCheck | Class::MissedHelper | Class::Process => {
            &[SourceName::History, SourceName::PullRequests]
        }
        Class::Convention => &[SourceName::Ledger, SourceName::Comments],
        Class::AgentFailure | Class::FollowUp => &[SourceName::Ledger],
    }
}

/// The objection to a finding that has too few occasions.
fn too_few(occasions: usize, needed: usize) -> Option<String> {
    let seen = crate::domain::words::count(occasions, "independent change");
    (occasions < needed).then(|| format!("seen in {seen}; {needed} are needed"))
}

/// The value that occurs most often, with its count. The smallest wins a tie.
fn commonest<T: Ord + Hash>(values: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = FxHashMap::default();
    for value in values {
        *counts.entry(value).or_insert(0) += 1;
    }
    counts.into_iter().max_by(|a, b| a.1.cmp(&b.1).then_with(|| b.0.cmp(&a.0)))
}

/// Counts changes, where one commit that fixes several of them is one occasion.
fn independent(fixes: impl Iterator<Item = (Change, Oid)>) -> usize {
    let mut changes = BTreeSet::new();
    let mut commits = BTreeSet::new();
    let mut occasions = 0;
    for (change, commit) in fixes {
        let is_new_change = changes.insert(change);
        let is_new_commit = commits.insert(commit);
        if is_new_change && is_new_commit {
            occasions += 1;
        }
    }
    occasions
}
