//! Notes, review comments and prompts in one form, so that they can be grouped together.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::chatter::is_chatter;
use super::id::convention_id;
use super::prose::prose;
use super::stated::{stated_rule, stated_rule_in_prompt};
use crate::detect::MIN_OCCASIONS;
use crate::domain::comment::{Classification, Comment, Point};
use crate::domain::injection::gives_orders;
use crate::domain::prompt::Prompt;
use crate::domain::{EventKey, EvidenceId, FindingId, Note, Timestamp};

const MIN_SIGNATURE_WORDS: usize = 3;

/// Something that a person said, and that may ask for a rule.
pub struct Remark<'a> {
    pub origin: Origin<'a>,
    pub id: EvidenceId,
    pub at: Timestamp,
    pub text: &'a str,
    /// Names the pull request, the session or the note. The same remark on five lines is one occasion.
    pub occasion: EventKey,
    /// The words of the rule, if this remark is enough for a finding by itself.
    pub rule: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Note(&'a Note),
    Comment(&'a Point),
    Prompt(&'a Prompt),
}

/// Returns the remarks that could be part of a finding, oldest first.
pub fn remarks<'a>(notes: &'a [Note], points: &'a [Point], prompts: &[&'a Prompt]) -> Vec<Remark<'a>> {
    let signatures = signatures(points);
    let by_people = points.par_iter().filter(|point| !signatures.contains(last_line(&point.comment)));
    let mut remarks: Vec<Remark<'a>> = by_people.filter_map(Remark::of_point).collect();
    remarks.par_extend(prompts.par_iter().filter_map(|prompt| Remark::of_prompt(prompt)));
    remarks.extend(notes.iter().map(Remark::of_note));
    remarks.sort_by_key(|remark| (remark.at, remark.id));
    remarks
}

impl<'a> Remark<'a> {
    fn of_note(note: &'a Note) -> Self {
        let Note { id, at, ref text, .. } = *note;
        Self { origin: Origin::Note(note), id, at, text, occasion: id.into(), rule: Some(text.clone()) }
    }

    fn of_point(point: &'a Point) -> Option<Self> {
        let Point { id, ref text, ref comment, .. } = *point;
        // A model may see a lasting rule in a point that states none.
        let is_lasting = point.classification != Classification::OneOff;
        // Remarks on lines of code can add up to a rule. Talk about the pull request itself cannot.
        let can_add_up = comment.anchor.is_some() && !comment.is_reply && !is_chatter(text);
        if !(is_lasting || can_add_up) || gives_orders(text) {
            return None;
        }
        Some(Self {
            origin: Origin::Comment(point),
            id,
            at: comment.at,
            text,
            occasion: comment.pr.map_or(comment.id.into(), EventKey::from),
            rule: is_lasting.then(|| stated_rule(text).unwrap_or_else(|| prose(text))),
        })
    }

    fn of_prompt(prompt: &'a Prompt) -> Option<Self> {
        let Prompt { id, at, ref text, .. } = *prompt;
        if gives_orders(text) {
            return None;
        }
        let rule = stated_rule_in_prompt(text);
        Some(Self { origin: Origin::Prompt(prompt), id, at, text, occasion: prompt.session_key(), rule })
    }

    pub fn note(&self) -> Option<&'a Note> {
        if let Origin::Note(note) = self.origin { Some(note) } else { None }
    }

    pub fn point(&self) -> Option<&'a Point> {
        if let Origin::Comment(point) = self.origin { Some(point) } else { None }
    }

    pub fn prompt(&self) -> Option<&'a Prompt> {
        if let Origin::Prompt(prompt) = self.origin { Some(prompt) } else { None }
    }

    /// The id of a finding that this remark began. A prompt's words are private, so its id is not made from them.
    pub fn finding_id(&self) -> FindingId {
        match self.origin {
            Origin::Note(note) => convention_id(&note.text),
            Origin::Comment(point) => convention_id(&prose(&point.text)),
            Origin::Prompt(prompt) => FindingId::of(&["convention", "prompt", &prompt.id.to_string()]),
        }
    }
}

pub fn occasions<'r, 'a: 'r>(remarks: impl IntoIterator<Item = &'r Remark<'a>>) -> usize {
    remarks.into_iter().map(|remark| remark.occasion).collect::<BTreeSet<_>>().len()
}

/// Finds the lines with which programs sign what they post under people's logins. Such a line is set off by a mark,
/// such as a dash or italics, and ends comments in several pull requests.
fn signatures(points: &[Point]) -> BTreeSet<&str> {
    let mut pulls_by_line: BTreeMap<&str, BTreeSet<_>> = BTreeMap::new();
    for Point { comment, .. } in points {
        let line = last_line(comment);
        let is_set_off = line.starts_with(|c: char| !c.is_alphanumeric() && !"`\"'(@".contains(c));
        let is_list_item = line.starts_with("- ") || line.starts_with("* ");
        let follows_text = line.len() < comment.body.trim().len();
        if is_set_off && !is_list_item && follows_text && line.split_whitespace().count() >= MIN_SIGNATURE_WORDS {
            pulls_by_line.entry(line).or_default().insert(comment.pr);
        }
    }
    pulls_by_line.retain(|_, pulls| pulls.len() >= MIN_OCCASIONS);
    pulls_by_line.into_keys().collect()
}

fn last_line(comment: &Comment) -> &str {
    comment.body.trim_end().lines().next_back().unwrap_or_default().trim()
}
