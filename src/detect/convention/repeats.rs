//! Grouping the points that ask for the same thing.

use std::collections::{BTreeMap, BTreeSet};

use super::classify::{is_chatter, prose};
use super::vocabulary;
use crate::detect::MIN_OCCASIONS;
use crate::domain::comment::{Classification, Point};
use crate::domain::orders::gives_orders;
use crate::domain::words::telling_words;

/// Two points that share this much of their words ask for the same thing.
const SAME_REQUEST: f32 = 0.5;

/// The groups worth listing, each oldest first, the most recently raised first. A request that looks like a one-off
/// is none once it has been made in enough pull requests.
pub fn groups(points: &[Point]) -> Vec<Vec<&Point>> {
    let mut points: Vec<&Point> = points.iter().filter(|point| is_lasting(point) || is_request(point)).collect();
    points.sort_by_key(|point| (point.comment.at, point.comment.id, point.number, point.id));
    let mut groups: Vec<(BTreeSet<String>, Vec<&Point>)> = Vec::new();
    let mut with_word: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for point in points {
        let words = words(point);
        let mut shared: BTreeMap<usize, usize> = BTreeMap::new();
        words
            .iter()
            .filter_map(|word| with_word.get(word))
            .flatten()
            .for_each(|&group| *shared.entry(group).or_default() += 1);
        let is_same = |&(group, shared): &(usize, usize)| {
            let (theirs, members) = &groups[group];
            shared as f32 >= SAME_REQUEST * (words.len() + theirs.len() - shared) as f32
                && (shared > 1 || words == *theirs)
                && members.iter().all(|member| member.comment.id != point.comment.id)
        };
        match shared.into_iter().find(is_same) {
            Some((group, _)) => groups[group].1.push(point),
            None => {
                words.iter().for_each(|word| with_word.entry(word.clone()).or_default().push(groups.len()));
                groups.push((words, vec![point]));
            }
        }
    }
    let mut groups: Vec<Vec<&Point>> = groups.into_iter().map(|(_, members)| members).collect();
    for group in groups.iter_mut().filter(|group| occasions(group) < MIN_OCCASIONS) {
        group.retain(|point| is_lasting(point));
    }
    groups.retain(|group| !group.is_empty());
    groups.sort_by_key(|group| std::cmp::Reverse(group.last().map(|point| point.comment.at)));
    groups
}

/// Pull requests, not comments: the same remark on five lines is one occasion.
pub fn occasions(group: &[&Point]) -> usize {
    group.iter().map(|point| point.comment.pr.ok_or(point.comment.id)).collect::<BTreeSet<_>>().len()
}

fn is_lasting(point: &Point) -> bool {
    point.classification != Classification::OneOff
}

/// Remarks on lines of code can add up to a rule. Talk about the pull request itself cannot.
fn is_request(point: &Point) -> bool {
    point.comment.anchor.is_some()
        && !point.comment.is_reply
        && !is_chatter(&point.text)
        && !gives_orders(&point.text)
        && telling_words(&prose(&point.text)).len() > 1
}

fn words(point: &Point) -> BTreeSet<String> {
    let terms = (point.classification == Classification::Vocabulary).then(|| vocabulary::terms(&point.text));
    match terms.filter(|terms| !terms.is_empty()) {
        Some(terms) => terms.into_keys().map(|term| format!("\"{term}\"")).collect(),
        None => telling_words(&prose(&point.text)),
    }
}
