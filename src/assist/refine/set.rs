//! A candidate set of items, each tied to the drafts that it came from.
//!
//! The comments on the fields of the reply's types are the model's instructions.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bundle::{Bundle, DraftText};
use super::drafts::{RefineTarget, is_list_item};
use crate::domain::words::is_deceptive;
use crate::model::packet::{Citation, EntryId};
use crate::model::{Fault, Rejection};
use crate::propose::proposals::ProposalKind;
use crate::rules::file::block::safe_sentence;

const MAX_ITEMS: usize = 500;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ItemSet {
    /// The whole set, unchanged items included. It may be empty.
    pub items: Vec<SetItem>,
    /// Every draft that no item comes from.
    #[serde(default)]
    pub killed: Vec<KilledDraft>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SetItem {
    /// The ids of the drafts that it comes from: several for a merge, none for something new.
    #[serde(default)]
    pub from: Vec<EntryId>,
    /// Empty to keep its one draft word for word; the fields below may then be empty too.
    #[serde(default)]
    pub text: String,
    /// Two to five words joined by hyphens.
    #[serde(default)]
    pub name: String,
    /// The sources that support what it says.
    #[serde(default)]
    pub cites: Vec<Citation>,
    /// Why it differs from its drafts, in a sentence.
    #[serde(default)]
    pub why: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct KilledDraft {
    pub draft: EntryId,
    pub why: String,
}

/// Drafts and items that are tied to each other, and so stand or fall together.
pub struct ChangeGroup<'a> {
    pub kind: ProposalKind,
    pub drafts: Vec<&'a DraftText>,
    pub items: Vec<&'a SetItem>,
    pub why: Vec<&'a str>,
}

impl ItemSet {
    /// Returns the set that keeps every draft as it is.
    pub fn original(bundle: &Bundle) -> Self {
        let item = |draft: &DraftText| SetItem {
            from: vec![draft.id.clone()],
            text: draft.text.clone(),
            name: String::new(),
            cites: Vec::new(),
            why: String::new(),
        };
        Self { items: bundle.drafts.iter().map(item).collect(), killed: Vec::new() }
    }

    /// Fills in kept texts, makes the rest plain, and puts the items in the order of their drafts.
    pub fn completed(mut self, bundle: &Bundle) -> Result<Self, Rejection> {
        if self.items.len() > MAX_ITEMS {
            return Err(Rejection::new(Fault::Schema, format!("it has more than {MAX_ITEMS} items")));
        }
        let position = |id: &EntryId| bundle.drafts.iter().position(|draft| draft.id == *id);
        for item in &mut self.items {
            if let Some(id) = item.from.iter().find(|id| position(id).is_none()) {
                return Err(Rejection::new(Fault::UnknownId, format!("there is no draft {id}")));
            }
            item.from.sort_by_key(position);
            item.from.dedup();
            item.text = item.final_text(bundle)?;
        }
        self.items.sort_by_key(|item| item.from.first().and_then(position).unwrap_or(usize::MAX));
        Ok(self)
    }

    pub fn bytes(&self) -> usize {
        self.items.iter().map(|item| item.text.len() + 1).sum()
    }

    /// Returns what a reader would get, with no trace of where it came from.
    pub fn as_read(&self) -> Vec<&str> {
        self.items.iter().map(|item| item.text.as_str()).collect()
    }

    /// Lists what the set changes, in the order of the drafts. New items come last.
    pub fn groups<'a>(&'a self, bundle: &'a Bundle) -> Vec<ChangeGroup<'a>> {
        let mut groups = Vec::new();
        let mut grouped = BTreeSet::new();
        for first in &bundle.drafts {
            if grouped.contains(&first.id) {
                continue;
            }
            let ids = self.drafts_tied_to(&first.id);
            let items: Vec<&SetItem> = self.items.iter().filter(|item| item.comes_from_any(&ids)).collect();
            let drafts: Vec<&DraftText> = bundle.drafts.iter().filter(|draft| ids.contains(&draft.id)).collect();
            grouped.extend(ids);
            let kind = match (&drafts[..], &items[..]) {
                ([draft], [item]) if draft.text == item.text => continue,
                (_, []) => ProposalKind::Killed,
                ([_], [_]) => ProposalKind::Reworded,
                _ if items.len() > drafts.len() => ProposalKind::Split,
                _ => ProposalKind::Merged,
            };
            let mut why: Vec<&str> = if items.is_empty() {
                self.killed.iter().filter(|killed| killed.draft == first.id).map(|killed| killed.why.trim()).collect()
            } else {
                items.iter().map(|item| item.why.trim()).collect()
            };
            why.retain(|why| !why.is_empty());
            groups.push(ChangeGroup { kind, drafts, items, why });
        }
        for item in self.items.iter().filter(|item| item.from.is_empty()) {
            groups.push(ChangeGroup {
                kind: ProposalKind::Added,
                drafts: Vec::new(),
                items: vec![item],
                why: vec![&item.why],
            });
        }
        groups
    }

    /// Returns a draft and all that share an item with it, directly or through other drafts.
    fn drafts_tied_to<'a>(&'a self, draft: &'a EntryId) -> BTreeSet<&'a EntryId> {
        let mut ids = BTreeSet::from([draft]);
        loop {
            let before = ids.len();
            for item in &self.items {
                if item.comes_from_any(&ids) {
                    ids.extend(&item.from);
                }
            }
            if ids.len() == before {
                return ids;
            }
        }
    }
}

impl SetItem {
    fn comes_from_any(&self, drafts: &BTreeSet<&EntryId>) -> bool {
        self.from.iter().any(|id| drafts.contains(id))
    }

    /// Returns the text of a draft that is kept, or else the model's text in the form that the target needs.
    fn final_text(&self, bundle: &Bundle) -> Result<String, Rejection> {
        let drafts: Vec<&DraftText> = self.drafts(bundle).collect();
        let written = self.text.replace("\r\n", "\n").replace(|c| c != '\t' && is_deceptive(c), " ").trim().to_owned();
        if let [only] = drafts[..]
            && (written.is_empty() || only.text == self.text.trim())
        {
            return Ok(only.text.clone());
        }
        if written.is_empty() {
            return Err(Rejection::new(Fault::Schema, "a merged or new item has no text"));
        }
        let was_list_item = drafts.first().is_some_and(|first| is_list_item(&first.text));
        Ok(match bundle.target {
            RefineTarget::Rules => safe_sentence(&written),
            RefineTarget::Section { .. } if was_list_item && !is_list_item(&written) => format!("- {written}"),
            _ => written,
        })
    }

    pub fn drafts<'a>(&'a self, bundle: &'a Bundle) -> impl Iterator<Item = &'a DraftText> {
        bundle.drafts.iter().filter(|draft| self.from.contains(&draft.id))
    }
}
