//! The finding for a group of remarks. Without a model, its rule is a person's own words and nothing more.

use std::collections::{BTreeMap, BTreeSet};

use super::groups::{Basis, Group};
use super::prose::{prose, sentences};
use super::remark::{Remark, occasions};
use super::similarity::terms;
use crate::detect::MIN_OCCASIONS;
use crate::domain::comment::{Candidate, Classification, Point};
use crate::domain::words::{count, list_some, mentions, shorten};
use crate::domain::{Class, Finding, FindingId, Language, Severity, Subject, paths};
use crate::rules::file::block::MAX_SENTENCE_CHARS;

const TITLE_CHARS: usize = 90;
const SAMPLE_FILES: usize = 5;
/// A question makes a poor rule, so it is chosen only if it is much more typical of the group than any statement.
const WEIGHT_OF_A_QUESTION: f32 = 0.7;
const LANGUAGE_NAMES: [(&str, &str); 7] = [
    ("Rust", "rs"),
    ("Python", "py"),
    ("Ruby", "rb"),
    ("Java", "java"),
    ("C#", "cs"),
    ("Golang", "go"),
    ("Kotlin", "kt"),
];

pub fn finding(group: &Group<'_, '_>) -> Finding {
    let members = &group.members;
    let points: Vec<&Point> = members.iter().filter_map(|member| member.point()).collect();
    // A note is given as its author last wrote it.
    let note = members.iter().rev().find_map(|member| member.note());
    let rule = match note {
        Some(note) => note.text.clone(),
        None => shorten(&wording(group), MAX_SENTENCE_CHARS),
    };
    let candidate = (note.is_none() && !points.is_empty()).then(|| candidate(&rule, &points));
    let occasions = occasions(members.iter().copied());
    Finding {
        id: own_ids(group)[0],
        class: Class::Convention,
        severity: Severity::of_occasions(occasions),
        title: shorten(rule.lines().next().unwrap_or_default(), TITLE_CHARS),
        path: candidate.as_ref().and_then(|candidate| candidate.sample_files.first().cloned()),
        section: None,
        line: None,
        occasions,
        evidence: members.iter().map(|member| member.id).collect(),
        support: support(members, &points),
        detail: rule.clone(),
        example: None,
        against: None,
        subject: candidate.map_or(Subject::Convention { text: rule }, Subject::Candidate),
    }
}

/// Returns the ids that the members would each give a finding, with the one that a new finding takes first. That is a
/// note's, or else the oldest member's, so that later remarks do not change it.
pub fn own_ids(group: &Group<'_, '_>) -> Vec<FindingId> {
    let mut members = group.members.clone();
    let comments = || members.iter().copied().filter(|member| member.point().is_some());
    // If the comments are a finding without this clone's prompts, it must have the id that the team sees.
    let is_known_to_team = comments().any(|member| member.rule.is_some()) || occasions(comments()) >= MIN_OCCASIONS;
    members.sort_by_key(|member| (member.note().is_none(), is_known_to_team && member.prompt().is_some()));
    members.iter().map(|member| member.finding_id()).collect()
}

/// Says why a group is only a near miss, if it is one.
pub fn objection(group: &Group<'_, '_>) -> Option<String> {
    let members = || group.members.iter().copied();
    if group.basis == Basis::Loose {
        return Some("the remarks share some words, but no three of them say much the same".into());
    }
    if members().any(|member| member.prompt().is_none() || member.rule.is_some()) {
        return None;
    }
    // Most prompts that recur are routine, such as "commit and push".
    let sessions = occasions(members());
    let rewritten = occasions(members().filter(|member| member.prompt().is_some_and(|prompt| prompt.led_to_rewrite)));
    (rewritten < MIN_OCCASIONS || rewritten * 2 <= sessions).then(|| {
        format!(
            "typed in {sessions} sessions, but the agent rewrote its work in {rewritten}, and no review asks for it"
        )
    })
}

/// Chooses the sentence that stands for a group. A prompt's words are private, so they are the last resort.
fn wording(group: &Group<'_, '_>) -> String {
    let mut quotable = group.members.clone();
    if quotable.iter().any(|member| member.prompt().is_none()) {
        quotable.retain(|member| member.prompt().is_none());
    }
    quotable.sort_by_key(|member| member.id != group.leader.id);
    if let Some(rule) = quotable.iter().find_map(|member| member.rule.clone()) {
        return rule;
    }
    let mut members_with_term: BTreeMap<String, usize> = BTreeMap::new();
    for term in group.members.iter().flat_map(|member| terms(member.text)) {
        *members_with_term.entry(term).or_default() += 1;
    }
    let mut best = (0.0, prose(quotable[0].text));
    for sentence in quotable.iter().flat_map(|member| sentences(member.text)) {
        let score = typicality(&sentence, &members_with_term);
        if score > best.0 {
            best = (score, sentence);
        }
    }
    best.1
}

/// Scores a sentence by how much of it the group's other members say too.
fn typicality(sentence: &str, members_with_term: &BTreeMap<String, usize>) -> f32 {
    let terms = terms(sentence);
    let shared: usize = terms.iter().filter_map(|term| members_with_term.get(term)).map(|members| members - 1).sum();
    let weight = if sentence.ends_with(['?', ':']) { WEIGHT_OF_A_QUESTION } else { 1.0 };
    weight * shared as f32 / (terms.len().max(1) as f32).sqrt()
}

fn support(members: &[&Remark<'_>], points: &[&Point]) -> String {
    let mut parts = Vec::new();
    let noted_by: BTreeSet<&str> = members.iter().filter_map(|member| Some(member.note()?.author.as_str())).collect();
    if !noted_by.is_empty() {
        parts.push(format!("noted by {}", list_some(noted_by, 3)));
    }
    if !points.is_empty() {
        let authors: BTreeSet<&str> = points.iter().map(|point| point.comment.author.as_str()).collect();
        let pulls: BTreeSet<_> = points.iter().filter_map(|point| point.comment.pr).collect();
        let place = match pulls.len() {
            0 => String::new(),
            1 | 2 => format!(" in {}", list_some(pulls, 2)),
            many => format!(" in {}", count(many, "pull request")),
        };
        parts.push(format!("asked by {}{place}", list_some(authors, 2)));
    }
    let sessions = occasions(members.iter().copied().filter(|member| member.prompt().is_some()));
    if sessions > 0 {
        parts.push(format!("typed in {}", count(sessions, "session")));
    }
    parts.join("; ")
}

fn candidate(rule: &str, points: &[&Point]) -> Candidate {
    let mut classifications = points.iter().map(|point| point.classification);
    let classification =
        classifications.find(|&class| class != Classification::OneOff).unwrap_or(Classification::RepoConvention);
    let sample_files: Vec<String> =
        distinct(points.iter().flat_map(|point| point.files())).take(SAMPLE_FILES).collect();
    let applies_to =
        if classification == Classification::RepoConvention { scope(&sample_files, rule) } else { Vec::new() };
    let verification_predicate = if classification == Classification::SkillRule {
        format!("Read the pull request's commits and description, and confirm that this needs no saying: {rule}")
    } else {
        let files = if applies_to.is_empty() { String::new() } else { format!(" ({})", applies_to.join(", ")) };
        format!("Read each added or changed file{files}, and confirm that this could not be said of it: {rule}")
    };
    Candidate {
        classification,
        rule: rule.into(),
        source_ref: distinct(points.iter().map(|point| point.comment.source_ref())).collect(),
        verification_predicate,
        applies_to,
        sample_files,
        vocabulary: BTreeMap::new(),
    }
}

/// Returns globs for the kinds of file that a rule was asked for on, and for the languages that it names.
fn scope(files: &[String], rule: &str) -> Vec<String> {
    let seen = files.iter().filter(|file| Language::of(file) != Language::Other).map(|file| paths::extension(file));
    let named = LANGUAGE_NAMES.iter().filter(|(name, _)| mentions(rule, name)).map(|(_, extension)| *extension);
    distinct(seen.chain(named).map(|extension| format!("*.{extension}"))).collect()
}

fn distinct(items: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let mut seen = BTreeSet::new();
    items.filter(move |item| seen.insert(item.clone()))
}
