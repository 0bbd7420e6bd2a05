//! Telling a violation that moved here from another file from one that is new.
//!
//! A line has moved if it left one file together with the line before or after it, and has the same neighbour here.
//! The lines that left a file depend only on that file, so each file can be checked apart from the others.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::domain::Text;
use crate::rules::check::checker::{Checker, File};
use crate::rules::check::violation::{Surroundings, Violation};
use crate::rules::file::rule::RuleId;

/// A deleted line that a rule may have matched.
#[derive(Clone, Serialize, Deserialize)]
pub struct Departure {
    rule: RuleId,
    pub path: String,
    surroundings: Surroundings,
}

impl Departure {
    /// Finds the departures among the deleted lines of a file's old version. The ranges must be sorted.
    pub fn each(checkers: &[&Checker], path: &str, old: &Text, deleted: &[Range<u32>]) -> Vec<Self> {
        if deleted.is_empty() {
            return Vec::new();
        }
        let is_deleted = |line| {
            let next = deleted.partition_point(|lines| lines.end <= line);
            deleted.get(next).is_some_and(|lines| lines.start <= line)
        };
        let file = File::new(path, old, deleted, false);
        let mut departures = Vec::new();
        for checker in checkers.iter().filter(|checker| checker.covers(path)) {
            for line in checker.lead_lines(&file) {
                let surroundings = Surroundings::of(old, line, is_deleted);
                if surroundings.hashes().next().is_some() {
                    departures.push(Self { rule: checker.rule.id.clone(), path: path.into(), surroundings });
                }
            }
        }
        departures
    }
}

/// Removes the violations that only moved. Each departure accounts for one violation at most, so a copy is new.
pub fn drop_moved(violations: &mut Vec<Violation>, departures: &[Departure]) {
    let mut by_hash: BTreeMap<(RuleId, u64), Vec<usize>> = BTreeMap::new();
    for (index, departure) in departures.iter().enumerate() {
        for hash in departure.surroundings.hashes() {
            by_hash.entry((departure.rule.clone(), hash)).or_default().push(index);
        }
    }
    let mut is_used = vec![false; departures.len()];
    violations.retain(|violation| {
        let Some(matched) = &violation.matched else { return true };
        for hash in matched.surroundings.hashes() {
            let Some(candidates) = by_hash.get_mut(&(violation.rule.clone(), hash)) else { continue };
            while let Some(index) = candidates.pop() {
                if !is_used[index] {
                    is_used[index] = true;
                    return false;
                }
            }
        }
        true
    });
}
