//! Turning a set into commits, one for each thing that was done. Only here do items get ids, paths and links.

mod pages;
mod promoter;
mod rules;

use anyhow::Result;

pub use self::promoter::Promotion;
use self::promoter::{FileContents, GroupEdit, Promoter};
use super::bundle::{Bundle, DraftText};
use super::drafts::{DraftOrigin, RefineTarget};
use super::set::ChangeGroup;
use crate::domain::Class;
use crate::domain::words::{list_some, shorten};
use crate::eval::Case;
use crate::propose::proposals::{ProposalItem, ProposalKind, Risk};
use crate::propose::{ProposalStep, Proposer};
use crate::rules::file::block::safe_sentence;

const NAMES_IN_TITLE: usize = 3;
const QUOTE_CHARS: usize = 200;
const REASON_CHARS: usize = 400;

/// Makes one commit for each group. The inner error says why the set cannot be promoted.
pub fn promote(
    proposer: &Proposer<'_>,
    bundle: &Bundle,
    groups: &[ChangeGroup<'_>],
    cases: &[Case],
) -> Result<Result<Promotion, String>> {
    let rules = proposer.rules.checkers().map(|checker| checker.rule.clone()).collect();
    let done = Promotion {
        steps: Vec::new(),
        files: FileContents::new(),
        rules,
        cases: cases.to_vec(),
        replacements: Vec::new(),
    };
    let mut promoter = Promoter { proposer, bundle, done };
    for (index, group) in groups.iter().enumerate() {
        let edit = match &bundle.target {
            RefineTarget::Rules => match promoter.edit_rules(group)? {
                Ok(edit) => edit,
                Err(why) => return Ok(Err(why)),
            },
            RefineTarget::Section { path, lines } => promoter.edit_section(path, lines, &groups[..=index])?,
            RefineTarget::Notes { folder } => promoter.edit_notes(folder, group)?,
        };
        promoter.done.files.extend(edit.files.clone());
        promoter.done.steps.push(step(bundle, group, edit));
    }
    Ok(Ok(promoter.done))
}

fn step(bundle: &Bundle, group: &ChangeGroup<'_>, edit: GroupEdit) -> ProposalStep {
    let mut reasons: Vec<String> = group.why.iter().map(|why| shorten(&safe_sentence(why), REASON_CHARS)).collect();
    reasons.dedup();
    let why = format!("Why: {}", reasons.join(" "));
    let body = vec![
        why.clone(),
        quoted("It said", group.drafts.iter().map(|draft| &draft.text)),
        quoted("It now says", group.items.iter().map(|item| &item.text)),
    ];
    let title = title(bundle, group, &edit.names);
    let item = ProposalItem::new(group.kind, title, Class::RuleHealth, Risk::Medium, edit.marker);
    ProposalStep { entry: ProposalItem { notes: vec![why], ..item }, body, files: edit.files }
}

fn title(bundle: &Bundle, group: &ChangeGroup<'_>, new_names: &[String]) -> String {
    let name = |draft: &&DraftText| match &draft.origin {
        DraftOrigin::Rule { rule, .. } => rule.id.to_string(),
        DraftOrigin::Lines(lines) => format!("line {}", lines.start + 1),
        DraftOrigin::Note(path) => path.clone(),
    };
    let old = list_some(group.drafts.iter().map(name), NAMES_IN_TITLE);
    let new = list_some(new_names, NAMES_IN_TITLE);
    let (into, place) = match &bundle.target {
        RefineTarget::Section { path, .. } => (String::new(), format!(" in {path}")),
        _ => (format!(" into {new}"), String::new()),
    };
    match group.kind {
        ProposalKind::Split => format!("Split {old}{into}{place}"),
        ProposalKind::Merged => format!("Merge {old}{into}{place}"),
        ProposalKind::Killed => format!("Remove {old}{place}"),
        ProposalKind::Added => format!("Add {}{place}", if new.is_empty() { "an instruction" } else { &new }),
        _ => format!("Reword {old}{place}"),
    }
}

/// Quotes texts under a heading, for a commit message. With no texts there is no heading either.
fn quoted<'a>(heading: &str, texts: impl Iterator<Item = &'a String>) -> String {
    let lines: String = texts.map(|text| format!("\n  {}", shorten(&safe_sentence(text), QUOTE_CHARS))).collect();
    if lines.is_empty() { lines } else { format!("{heading}:{lines}") }
}
