//! Telling a violation that moved here from another file from one that is new.
//!
//! A line has moved if it left one file together with the line before or after it, and has the same neighbour here.
//! That takes nothing but the two files, so each can be checked apart from the other.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::run::Violation;
use super::{Checker, File, RuleId};
use crate::cache::Key;
use crate::domain::Text;

/// How far to look for a neighbour that is more than brackets.
const REACH: u32 = 3;

/// Hashes of a line with its neighbour above, and with the one below.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Surroundings([Option<u64>; 2]);

/// A deleted line that a rule may have matched.
#[derive(Clone, Serialize, Deserialize)]
pub struct Departure {
    rule: RuleId,
    pub path: String,
    surroundings: Surroundings,
}

impl Surroundings {
    /// Only a neighbour that `counts` is taken.
    pub fn of(text: &Text, line: u32, counts: impl Fn(u32) -> bool) -> Self {
        let is_worded = |&other: &u32| text.line(other).contains(char::is_alphanumeric);
        let above = (line.saturating_sub(REACH)..line).rfind(is_worded);
        let pair = |(side, other): (usize, Option<u32>)| {
            let other = other.filter(|&other| counts(other))?;
            Some(Key::of(&(side, text.line(line).trim(), text.line(other).trim())).short())
        };
        Self([(0, above), (1, (line + 1..=line + REACH).find(is_worded))].map(pair))
    }

    fn pairs(self) -> impl Iterator<Item = u64> {
        self.0.into_iter().flatten()
    }
}

impl Departure {
    /// Among the deleted lines of a file's old version, which must be sorted.
    pub fn each(checkers: &[&Checker], path: &str, old: &Text, deleted: &[Range<u32>]) -> Vec<Self> {
        let is_deleted = |line| {
            deleted.get(deleted.partition_point(|lines| lines.end <= line)).is_some_and(|lines| lines.start <= line)
        };
        let (file, mut all) = (File::new(path, old, deleted, false), Vec::new());
        for checker in checkers.iter().filter(|checker| !deleted.is_empty() && checker.covers(path)) {
            let leads = checker.lead_lines(&file).into_iter().map(|line| Surroundings::of(old, line, is_deleted));
            let departure = |surroundings| Self { rule: checker.rule.id.clone(), path: path.into(), surroundings };
            all.extend(leads.filter(|surroundings| surroundings.pairs().next().is_some()).map(departure));
        }
        all
    }
}

/// Each departure accounts for one violation at most, so a copy is new.
pub fn drop_moved(violations: &mut Vec<Violation>, departures: &[Departure]) {
    let (mut by_pair, mut is_taken) = (BTreeMap::<_, Vec<usize>>::new(), vec![false; departures.len()]);
    for (index, one) in departures.iter().enumerate() {
        one.surroundings.pairs().for_each(|pair| by_pair.entry((one.rule.clone(), pair)).or_default().push(index));
    }
    violations.retain(|one| {
        let mut take = |pair| {
            let sources = by_pair.get_mut(&(one.rule.clone(), pair));
            sources.is_some_and(|sources| {
                std::iter::from_fn(|| sources.pop()).any(|at| !std::mem::replace(&mut is_taken[at], true))
            })
        };
        !one.matched.iter().flat_map(|found| found.surroundings.pairs()).any(&mut take)
    });
}
