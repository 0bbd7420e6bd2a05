//! A candidate: items, each tied to the drafts that it came from. The comments on fields are the model's instructions.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bundle::{Bundle, Draft, Target};
use super::drafts::is_list_item;
use crate::domain::words::is_deceptive;
use crate::model::packet::{Citation, EntryId};
use crate::model::{Fault, Rejection};
use crate::propose::proposals::Kind;
use crate::rules::file::block::safe_sentence;

const MAX_ITEMS: usize = 500;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Set {
    /// The whole set, unchanged items included. It may be empty.
    pub items: Vec<Item>,
    /// Every draft that no item comes from.
    #[serde(default)]
    pub killed: Vec<Killed>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Item {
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
pub struct Killed {
    pub draft: EntryId,
    pub why: String,
}

/// Drafts and items that are tied to each other, and so stand or fall together.
pub struct Group<'a> {
    pub kind: Kind,
    pub drafts: Vec<&'a Draft>,
    pub items: Vec<&'a Item>,
    pub why: Vec<&'a str>,
}

impl Set {
    pub fn original(bundle: &Bundle) -> Self {
        let item = |draft: &Draft| Item {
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
        let place = |id: &EntryId| bundle.drafts.iter().position(|draft| draft.id == *id);
        for item in &mut self.items {
            if let Some(id) = item.from.iter().find(|id| place(id).is_none()) {
                return Err(Rejection::new(Fault::UnknownId, format!("there is no draft {id}")));
            }
            item.from.sort_by_key(place);
            item.from.dedup();
            let drafts: Vec<&Draft> = item.drafts(bundle).collect();
            let written =
                item.text.replace("\r\n", "\n").replace(|c| c != '\t' && is_deceptive(c), " ").trim().to_owned();
            item.text = match (&bundle.target, &drafts[..]) {
                (_, [only]) if written.is_empty() || only.text == item.text.trim() => only.text.clone(),
                _ if written.is_empty() => {
                    return Err(Rejection::new(Fault::Schema, "a merged or new item has no text"));
                }
                (Target::Rules, _) => safe_sentence(&written),
                (Target::Section { .. }, [first, ..]) if is_list_item(&first.text) && !is_list_item(&written) => {
                    format!("- {written}")
                }
                _ => written,
            };
        }
        self.items.sort_by_key(|item| item.from.first().and_then(place).unwrap_or(usize::MAX));
        Ok(self)
    }

    pub fn bytes(&self) -> usize {
        self.items.iter().map(|item| item.text.len() + 1).sum()
    }

    /// What a reader would get, with no trace of where it came from.
    pub fn as_read(&self) -> Vec<&str> {
        self.items.iter().map(|item| item.text.as_str()).collect()
    }

    /// What changed, in the order of the drafts.
    pub fn groups<'a>(&'a self, bundle: &'a Bundle) -> Vec<Group<'a>> {
        let (mut groups, mut placed) = (Vec::new(), BTreeSet::new());
        for first in &bundle.drafts {
            let mut ids = BTreeSet::from([&first.id]);
            let is_tied = |item: &Item, ids: &BTreeSet<&EntryId>| item.from.iter().any(|id| ids.contains(id));
            while let Some(item) =
                self.items.iter().find(|item| is_tied(item, &ids) && item.from.iter().any(|id| !ids.contains(id)))
            {
                ids.extend(&item.from);
            }
            let items: Vec<&Item> = self.items.iter().filter(|item| is_tied(item, &ids)).collect();
            let drafts: Vec<&Draft> = bundle.drafts.iter().filter(|draft| ids.contains(&draft.id)).collect();
            let kind = match (&drafts[..], &items[..]) {
                _ if !placed.insert(&drafts[0].id) => continue,
                ([draft], [item]) if draft.text == item.text => continue,
                (_, []) => Kind::Killed,
                ([_], [_]) => Kind::Reworded,
                _ if items.len() > drafts.len() => Kind::Split,
                _ => Kind::Merged,
            };
            let killed = self
                .killed
                .iter()
                .filter(|killed| items.is_empty() && killed.draft == first.id)
                .map(|killed| &killed.why);
            let why = items
                .iter()
                .map(|item| &item.why)
                .chain(killed)
                .map(|why| why.trim())
                .filter(|why| !why.is_empty())
                .collect();
            groups.push(Group { kind, drafts, items, why });
        }
        let added = self.items.iter().filter(|item| item.from.is_empty());
        groups.extend(added.map(|item| Group {
            kind: Kind::Added,
            drafts: Vec::new(),
            items: vec![item],
            why: vec![&item.why],
        }));
        groups
    }
}

impl Item {
    pub fn drafts<'a>(&'a self, bundle: &'a Bundle) -> impl Iterator<Item = &'a Draft> {
        bundle.drafts.iter().filter(|draft| self.from.contains(&draft.id))
    }
}
