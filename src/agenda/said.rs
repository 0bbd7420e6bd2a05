//! What people said, in notes and review comments, and what a model made of the evidence. All of it is in the ledger.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::detect;
use crate::domain::comment::{Classification, Point};
use crate::domain::{Correction, EditType, EventKey, Evidence, EvidenceId, Finding, Note, Source, Timestamp};
use crate::intake::comments::Stored;
use crate::ledger::{Damage, Event, Ledger};

/// One reply's labels. A later one wins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Labels {
    pub at: Timestamp,
    pub classifications: BTreeMap<EvidenceId, Classification>,
    pub edit_types: BTreeMap<EvidenceId, EditType>,
}

impl Event for Labels {
    const TYPE: &'static str = "labels";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&["labels", &self.at.to_string()])
    }
}

pub struct Said {
    notes: Vec<Note>,
    points: Vec<Point>,
    edit_types: BTreeMap<EvidenceId, EditType>,
    pub source: Option<Source>,
}

impl Said {
    pub fn read(ledger: &Ledger<'_>, has_pulls: bool, damage: &mut Damage) -> Result<Self> {
        let mut labels: Vec<Labels> = ledger.all(damage)?;
        labels.sort_by_key(|labels| labels.at);
        let classifications = labels.iter().flat_map(|labels| labels.classifications.clone()).collect();
        let stored = Stored::read(ledger, damage)?;
        Ok(Self {
            notes: ledger.all(damage)?,
            source: stored.source(has_pulls),
            points: stored
                .comments
                .into_par_iter()
                .flat_map_iter(|(_, one)| detect::points(one, &classifications))
                .collect(),
            edit_types: labels.into_iter().flat_map(|labels| labels.edit_types).collect(),
        })
    }

    pub fn findings(&self) -> Vec<Finding> {
        detect::conventions(&self.notes, &self.points)
    }

    /// A model's edit type stands only where the heuristics had none.
    pub fn label(&self, mut correction: Correction) -> Correction {
        if correction.edit_type == EditType::Unclassified {
            correction.edit_type = self.edit_types.get(&correction.id).copied().unwrap_or(correction.edit_type);
        }
        correction
    }

    pub fn evidence(&self) -> impl Iterator<Item = Evidence> {
        let points = self.points.iter().map(|point| Evidence::Comment(Box::new(point.clone())));
        self.notes.iter().cloned().map(Evidence::Note).chain(points)
    }
}
