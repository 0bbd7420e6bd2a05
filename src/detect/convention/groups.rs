//! Grouping the remarks that ask for the same thing.
//!
//! A group is a leader and the remarks that are like it. Likeness does not chain: a remark that is only like another
//! member stays out.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::Regex;

use super::id::convention_id;
use super::remark::{Remark, occasions};
use super::similarity::{Neighbour, Similarity};
use crate::detect::MIN_OCCASIONS;
use crate::domain::FindingId;
use crate::domain::words::pattern;

/// Two stated rules that are less alike than this may be different rules on one subject, and neither may hide the other.
const MIN_COSINE_OF_ONE_RULE: f32 = 0.8;
/// Only this many of a leader's closest neighbours are compared with its other neighbours.
const MAX_NEIGHBOURS_COMPARED: usize = 50;

pub struct Group<'r, 'a> {
    pub leader: &'r Remark<'a>,
    /// The members include the leader, and the oldest is first.
    pub members: Vec<&'r Remark<'a>>,
    pub basis: Basis,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// The leader states a rule.
    Stated,
    /// Remarks from three occasions are all like each other.
    Repeated,
    /// The remarks are like the leader, but not like each other. Those mostly share a subject, and not a request.
    Loose,
}

/// Puts each remark in at most one group. `remarks` must have the oldest first.
pub fn groups<'r, 'a>(remarks: &'r [Remark<'a>]) -> Vec<Group<'r, 'a>> {
    let similarity = Similarity::of(remarks);
    let mut grouping = Grouping { remarks, similarity, is_taken: vec![false; remarks.len()], groups: Vec::new() };
    // A note always leads, so that it keeps its own words and the id that its author was given.
    grouping.group_stated_rules(|remark| remark.note().is_some());
    let mut loose_leaders = Vec::new();
    for leader in grouping.possible_leaders() {
        let neighbours = grouping.free_neighbours(leader);
        if grouping.has_three_alike(leader, &neighbours) {
            grouping.add(leader, &neighbours, Basis::Repeated);
        } else {
            loose_leaders.push(leader);
        }
    }
    grouping.group_stated_rules(|_| true);
    for leader in loose_leaders {
        let neighbours = grouping.free_neighbours(leader);
        if grouping.occasions(leader, &neighbours) >= MIN_OCCASIONS {
            grouping.add(leader, &neighbours, Basis::Loose);
        }
    }
    grouping.groups
}

struct Grouping<'r, 'a> {
    remarks: &'r [Remark<'a>],
    similarity: Similarity,
    is_taken: Vec<bool>,
    groups: Vec<Group<'r, 'a>>,
}

impl Grouping<'_, '_> {
    /// Makes a group for each stated rule that `may_lead`, unless it is in one already.
    fn group_stated_rules(&mut self, may_lead: impl Fn(&Remark<'_>) -> bool) {
        let remarks = self.remarks;
        // A rule such as "Never use tabs" has too few terms to be like anything, but its words can still be repeated.
        let mut by_words: BTreeMap<FindingId, Vec<usize>> = BTreeMap::new();
        let mut leaders = Vec::new();
        for (position, remark) in remarks.iter().enumerate() {
            if let Some(rule) = &remark.rule {
                let words = convention_id(rule);
                by_words.entry(words).or_default().push(position);
                leaders.push((position, rule, words));
            }
        }
        // What the team can read leads before a private prompt does.
        leaders.sort_by_key(|&(position, ..)| remarks[position].prompt().is_some());
        for (leader, rule, words) in leaders {
            if self.is_taken[leader] || !may_lead(&remarks[leader]) {
                continue;
            }
            let mut members = self.free_neighbours(leader);
            members.retain(|neighbour| can_join_rule(rule, &remarks[neighbour.position], neighbour.cosine));
            let same_words = by_words[&words].iter().filter(|&&position| !self.is_taken[position]);
            members.extend(same_words.map(|&position| Neighbour { position, cosine: 1.0 }));
            self.add(leader, &members, Basis::Stated);
        }
    }

    /// Returns the remarks whose neighbours span enough occasions. Those that span the most come first, and of those,
    /// the ones that their neighbours are closest to.
    fn possible_leaders(&self) -> Vec<usize> {
        let rate = |position: usize| {
            let neighbours = self.free_neighbours(position);
            let closeness: f32 = neighbours.iter().map(|neighbour| neighbour.cosine).sum();
            (self.occasions(position, &neighbours), closeness, position)
        };
        let mut rated: Vec<(usize, f32, usize)> = (0..self.remarks.len()).into_par_iter().map(rate).collect();
        rated.retain(|&(occasions, ..)| occasions >= MIN_OCCASIONS);
        rated.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        rated.into_iter().map(|(.., position)| position).collect()
    }

    /// Returns the neighbours that are in no group yet. A remark that is in a group itself has none.
    fn free_neighbours(&self, position: usize) -> Vec<Neighbour> {
        if self.is_taken[position] {
            return Vec::new();
        }
        let mut neighbours = self.similarity.neighbours(position);
        neighbours.retain(|neighbour| !self.is_taken[neighbour.position]);
        neighbours
    }

    fn occasions(&self, leader: usize, neighbours: &[Neighbour]) -> usize {
        let positions = neighbours.iter().map(|neighbour| neighbour.position).chain([leader]);
        occasions(positions.map(|position| &self.remarks[position]))
    }

    /// Whether two of the leader's neighbours are like each other, and the three are from different occasions.
    fn has_three_alike(&self, leader: usize, neighbours: &[Neighbour]) -> bool {
        let occasion = |position: usize| self.remarks[position].occasion;
        let mut closest = neighbours.to_vec();
        closest.retain(|neighbour| occasion(neighbour.position) != occasion(leader));
        closest.sort_by(|a, b| b.cosine.total_cmp(&a.cosine));
        for (index, first) in closest.iter().enumerate().take(MAX_NEIGHBOURS_COMPARED) {
            for second in &closest[index + 1..] {
                let is_other_occasion = occasion(first.position) != occasion(second.position);
                if is_other_occasion && self.similarity.are_alike(first.position, second.position) {
                    return true;
                }
            }
        }
        false
    }

    fn add(&mut self, leader: usize, neighbours: &[Neighbour], basis: Basis) {
        let remarks = self.remarks;
        let mut positions: Vec<usize> = neighbours.iter().map(|neighbour| neighbour.position).chain([leader]).collect();
        positions.sort_unstable();
        positions.dedup();
        for &position in &positions {
            self.is_taken[position] = true;
        }
        let members = positions.into_iter().map(|position| &remarks[position]).collect();
        self.groups.push(Group { leader: &remarks[leader], members, basis });
    }
}

/// Whether a remark that is like a stated rule may be counted as asking for it.
fn can_join_rule(rule: &str, remark: &Remark<'_>, cosine: f32) -> bool {
    static FORBIDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(never|avoid|no|not)\b|n't\b"));
    match &remark.rule {
        None => true,
        Some(_) if remark.note().is_some() => false,
        Some(other) => cosine >= MIN_COSINE_OF_ONE_RULE && FORBIDS.is_match(rule) == FORBIDS.is_match(other),
    }
}
