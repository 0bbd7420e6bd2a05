//! What people said, in notes and review comments, and what a model made of the evidence. All of it is in the ledger.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Key};
use crate::detect;
use crate::domain::comment::{Classification, Comment, Point};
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
    pub findings: Vec<Finding>,
    pub source: Option<Source>,
}

/// Classifying and grouping take far longer than reading, so their result is cached.
type Judged = (BTreeMap<EvidenceId, Classification>, Vec<Finding>);

impl Said {
    pub fn read(ledger: &Ledger<'_>, has_pulls: bool, damage: &mut Damage) -> Result<Self> {
        let (mut labels, notes): (Vec<Labels>, Vec<Note>) = (ledger.all(damage)?, ledger.all(damage)?);
        labels.sort_by_key(|labels| labels.at);
        let stored = Stored::read(ledger, damage)?;
        let source = stored.source(has_pulls);
        let key = Key::of(&(ledger.entries::<Comment>()?, damage.len(), &labels, &notes));
        let cache = (!stored.comments.is_empty()).then(|| Cache::new(ledger.repo(), "comments", &key.to_string()));
        let (classes, known) = cache.as_ref().and_then(Cache::read::<Judged>).unzip();
        let classes = classes.unwrap_or_else(|| labels.iter().flat_map(|one| one.classifications.clone()).collect());
        let points: Vec<Point> =
            stored.comments.into_par_iter().flat_map_iter(|(_, one)| detect::points(one, &classes)).collect();
        let findings = known.unwrap_or_else(|| {
            let judged: Judged =
                (points.iter().map(|one| (one.id, one.classification)).collect(), detect::conventions(&notes, &points));
            cache.iter().for_each(|cache| cache.write(&judged));
            judged.1
        });
        Ok(Self {
            notes,
            points,
            edit_types: labels.into_iter().flat_map(|one| one.edit_types).collect(),
            findings,
            source,
        })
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
