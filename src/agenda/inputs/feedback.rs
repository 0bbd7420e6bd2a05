//! What people said, in notes and review comments, and what a model made of the evidence. All of it is in the ledger.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::source::{Collected, EvidenceSource};
use crate::cache::{Cache, Key};
use crate::detect;
use crate::domain::comment::{Classification, Comment, Point};
use crate::domain::{EditType, EventKey, Evidence, EvidenceId, Finding, Note, Timestamp};
use crate::intake::comments::StoredComments;
use crate::ledger::{Damage, Event, Ledger};

/// The labels in one reply of a model. A later reply wins.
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

pub struct Feedback {
    notes: Vec<Note>,
    comments: StoredComments,
    points: Vec<Point>,
    edit_types: BTreeMap<EvidenceId, EditType>,
    pub findings: Vec<Finding>,
    damage: Damage,
}

/// Classifying and grouping comments takes far longer than reading them, so its result is cached.
#[derive(Serialize, Deserialize)]
struct Conventions {
    classifications: BTreeMap<EvidenceId, Classification>,
    findings: Vec<Finding>,
}

impl Feedback {
    pub fn read(ledger: &Ledger<'_>) -> Result<Self> {
        let mut damage = Damage::new();
        let mut labels: Vec<Labels> = ledger.all(&mut damage)?;
        labels.sort_by_key(|labels| labels.at);
        let notes: Vec<Note> = ledger.all(&mut damage)?;
        let comments = StoredComments::read(ledger, &mut damage)?;

        let key = Key::of(&(ledger.entries::<Comment>()?, damage.len(), &labels, &notes));
        let cache = (!comments.comments.is_empty()).then(|| Cache::new(ledger.repo(), "comments", &key.to_string()));
        let (points, findings) = match cache.as_ref().and_then(Cache::read::<Conventions>) {
            Some(cached) => (points_of(&comments, &cached.classifications), cached.findings),
            None => {
                let by_model = labels.iter().flat_map(|labels| labels.classifications.clone()).collect();
                let points = points_of(&comments, &by_model);
                let conventions = Conventions {
                    classifications: points.iter().map(|point| (point.id, point.classification)).collect(),
                    findings: detect::conventions(&notes, &points),
                };
                if let Some(cache) = &cache {
                    cache.write(&conventions);
                }
                (points, conventions.findings)
            }
        };
        let edit_types = labels.into_iter().flat_map(|labels| labels.edit_types).collect();
        Ok(Self { notes, comments, points, edit_types, findings, damage })
    }
}

/// Splits comments into points, and classifies those whose classification is not `known`.
fn points_of(stored: &StoredComments, known: &BTreeMap<EvidenceId, Classification>) -> Vec<Point> {
    let comments: Vec<&Comment> = stored.by_people().collect();
    comments.into_par_iter().flat_map_iter(|comment| detect::points(comment.clone(), known)).collect()
}

impl EvidenceSource for Feedback {
    fn add_to(&self, collected: &mut Collected) -> Result<()> {
        for (id, &edit_type) in &self.edit_types {
            // A model's edit type stands only where the heuristics had none.
            if let Some(Evidence::Correction(correction)) = collected.evidence.get_mut(id)
                && correction.edit_type == EditType::Unclassified
            {
                correction.edit_type = edit_type;
            }
        }
        collected.add_evidence(self.notes.iter().cloned().map(Evidence::Note));
        collected.add_evidence(self.points.iter().map(|point| Evidence::Comment(Box::new(point.clone()))));
        collected.findings.extend(self.findings.iter().cloned());
        collected.sources.extend(self.comments.source(collected.summary.pull_requests.total > 0));
        collected.damage.extend(self.damage.iter().cloned());
        Ok(())
    }
}
