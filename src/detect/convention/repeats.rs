//! Grouping the points that ask for the same thing.

use std::collections::{BTreeMap, BTreeSet};

use super::classify::is_chatter;
use super::prose::prose;
use super::vocabulary;
use crate::detect::MIN_OCCASIONS;
use crate::domain::comment::{Classification, Point};
use crate::domain::injection::gives_orders;
use crate::domain::words::{are_alike, telling_words};

/// Two points that share this much of their words ask for the same thing.
const SAME_REQUEST: f32 = 0.5;

/// The groups worth listing, with the most recently raised first. Within a group, the oldest point is first.
///
/// A request that looks like a one-off is kept only if it was made in enough pull requests.
pub fn groups(points: &[Point]) -> Vec<Vec<&Point>> {
    let mut points: Vec<&Point> = points.iter().filter(|point| is_lasting(point) || is_request(point)).collect();
    points.sort_by_key(|point| (point.comment.at, point.comment.id, point.number, point.id));
    let mut groups = group_by_words(points);
    for group in groups.iter_mut().filter(|group| occasions(group) < MIN_OCCASIONS) {
        group.retain(|point| is_lasting(point));
    }
    groups.retain(|group| !group.is_empty());
    groups.sort_by_key(|group| std::cmp::Reverse(group.last().map(|point| point.comment.at)));
    groups
}

/// Puts each point in the first group whose first point has much the same words, or else in a new group.
fn group_by_words(points: Vec<&Point>) -> Vec<Vec<&Point>> {
    let mut groups: Vec<(BTreeSet<String>, Vec<&Point>)> = Vec::new();
    let mut groups_with_word: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for point in points {
        let words = words(point);
        let mut shared_words: BTreeMap<usize, usize> = BTreeMap::new();
        for &group in words.iter().filter_map(|word| groups_with_word.get(word)).flatten() {
            *shared_words.entry(group).or_default() += 1;
        }
        let same_request = shared_words.into_iter().find(|&(group, shared)| {
            let (group_words, members) = &groups[group];
            // One shared word is chance, unless it is all that both points say.
            (shared > 1 || words == *group_words)
                && are_alike(&words, group_words, SAME_REQUEST)
                && members.iter().all(|member| member.comment.id != point.comment.id)
        });
        if let Some((group, _)) = same_request {
            groups[group].1.push(point);
            continue;
        }
        for word in &words {
            groups_with_word.entry(word.clone()).or_default().push(groups.len());
        }
        groups.push((words, vec![point]));
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

/// Counts pull requests, not comments: the same remark on five lines is one occasion.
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

/// What to compare a point by. For a request about vocabulary, that is the terms that it names.
fn words(point: &Point) -> BTreeSet<String> {
    if point.classification == Classification::Vocabulary {
        let terms = vocabulary::terms(&point.text);
        if !terms.is_empty() {
            return terms.into_keys().map(|term| format!("\"{term}\"")).collect();
        }
    }
    telling_words(&prose(&point.text))
}
