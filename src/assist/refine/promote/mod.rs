//! Turning a set into commits, one for each thing that was done. Only here do items get ids, paths and links.

mod pages;
mod rules;

use std::collections::BTreeMap;

use anyhow::Result;

use super::bundle::{Bundle, Draft, Origin, Target};
use super::set::{Group, Item};
use crate::domain::Class;
use crate::domain::words::{list_some, shorten};
use crate::eval::Case;
use crate::propose::proposals::{Kind, ProposalItem, Risk};
use crate::propose::{Proposer, Step};
use crate::rules::file::block::safe_sentence;
use crate::rules::{Rule, RuleId};

type Files = BTreeMap<String, Option<Vec<u8>>>;

/// The commits, and the state that they leave.
pub struct Promotion {
    pub steps: Vec<Step>,
    pub files: Files,
    pub rules: Vec<Rule>,
    pub cases: Vec<Case>,
    /// The rules that each step takes out, and those that it puts in.
    pub successions: Vec<(Vec<Rule>, Vec<Rule>)>,
}

/// What one group does to the files.
struct Edit {
    files: Files,
    /// The file that shows whether it was merged.
    marker: String,
    /// What the items are called now, where they have names.
    names: Vec<String>,
}

struct Promoter<'a> {
    known: &'a Proposer<'a>,
    bundle: &'a Bundle,
    done: Promotion,
}

pub fn promote(
    known: &Proposer<'_>,
    bundle: &Bundle,
    groups: &[Group<'_>],
    cases: &[Case],
) -> Result<Result<Promotion, String>> {
    let rules = known.rules.checkers().map(|checker| checker.rule.clone()).collect();
    let done =
        Promotion { steps: Vec::new(), files: Files::new(), rules, cases: cases.to_vec(), successions: Vec::new() };
    let mut promoter = Promoter { known, bundle, done };
    for (index, group) in groups.iter().enumerate() {
        let edit = match &bundle.target {
            Target::Rules => match promoter.rules(group)? {
                Ok(edit) => edit,
                Err(why) => return Ok(Err(why)),
            },
            Target::Section { path, lines } => promoter.section(path, lines, &groups[..=index])?,
            Target::Notes { folder } => promoter.notes(folder, group)?,
        };
        promoter.done.files.extend(edit.files.clone());
        promoter.done.steps.push(step(bundle, group, edit));
    }
    Ok(Ok(promoter.done))
}

impl Promoter<'_> {
    /// A file as the steps so far leave it.
    fn content(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.done.files.get(path).cloned().map_or_else(|| self.known.committed(path), Ok)
    }
}

/// The item's own name, or that with a number after it.
fn free_name(item: &Item, mut is_taken: impl FnMut(&RuleId) -> Result<bool>) -> Result<RuleId> {
    let name = RuleId::from_words(&item.name)
        .or_else(|| RuleId::from_words(&item.text))
        .map_or("item".into(), |id| id.to_string());
    let mut number = 1;
    loop {
        let id: RuleId =
            if number == 1 { name.clone() } else { format!("{name}-{number}") }.parse().map_err(anyhow::Error::msg)?;
        if !is_taken(&id)? {
            return Ok(id);
        }
        number += 1;
    }
}

fn step(bundle: &Bundle, group: &Group<'_>, Edit { files, marker, names }: Edit) -> Step {
    let name = |draft: &&Draft| match &draft.origin {
        Origin::Rule { rule, .. } => rule.id.to_string(),
        Origin::Lines(lines) => format!("line {}", lines.start + 1),
        Origin::Note(path) => path.clone(),
    };
    let (old, new) = (list_some(group.drafts.iter().map(name), 3), list_some(&names, 3));
    let (into, place) = match &bundle.target {
        Target::Section { path, .. } => (String::new(), format!(" in {path}")),
        _ => (format!(" into {new}"), String::new()),
    };
    let title = match group.kind {
        Kind::Split => format!("Split {old}{into}{place}"),
        Kind::Merged => format!("Merge {old}{into}{place}"),
        Kind::Killed => format!("Remove {old}{place}"),
        Kind::Added => format!("Add {}{place}", if new.is_empty() { "an instruction" } else { &new }),
        _ => format!("Reword {old}{place}"),
    };
    let quoted = |heading: &str, texts: Vec<&String>| {
        let lines: String = texts.iter().map(|text| format!("\n  {}", shorten(&safe_sentence(text), 200))).collect();
        if lines.is_empty() { lines } else { format!("{heading}:{lines}") }
    };
    let mut reasons: Vec<String> = group.why.iter().map(|why| shorten(&safe_sentence(why), 400)).collect();
    reasons.dedup();
    let notes = vec![format!("Why: {}", reasons.join(" "))];
    let was = quoted("It said", group.drafts.iter().map(|draft| &draft.text).collect());
    let body =
        [notes.clone(), vec![was, quoted("It now says", group.items.iter().map(|item| &item.text).collect())]].concat();
    let entry = ProposalItem { notes, ..ProposalItem::new(group.kind, title, Class::RuleHealth, Risk::Medium, marker) };
    Step { entry, body, files }
}
