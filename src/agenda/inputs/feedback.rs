//! What people said, in notes and review comments, and what a model made of the evidence. All of it is in the ledger.

use std::collections::BTreeMap;
use std::mem;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::source::{Collected, EvidenceSource};
use crate::cache::{Cache, Key};
use crate::detect::{self, Convention, Detected, EarlierFindings};
use crate::domain::comment::{Classification, Comment, Point};
use crate::domain::prompt::Prompt;
use crate::domain::{Class, EditType, EventKey, Evidence, EvidenceId, Finding, FindingId, Note, Timestamp};
use crate::git::Repo;
use crate::intake::comments::StoredComments;
use crate::ledger::{Damage, Event, Ledger, Triage};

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

pub struct Feedback<'r> {
    repo: &'r Repo,
    notes: Vec<Note>,
    comments: StoredComments,
    labels: Vec<Labels>,
    /// The fingerprint of the notes, the comments and the labels.
    key: Key,
    earlier: EarlierFindings,
    /// Whether this clone's private prompts are grouped with what the team said.
    with_prompts: bool,
    damage: Damage,
}

/// Classifying and grouping takes far longer than reading, so its result is cached.
#[derive(Serialize, Deserialize)]
struct Grouped {
    classifications: BTreeMap<EvidenceId, Classification>,
    conventions: Vec<Convention>,
}

impl<'r> Feedback<'r> {
    /// Reads what the team said. With the `local` ledger, this clone's prompts and private decisions count too.
    /// `answered` are the findings that merged rules answer.
    pub fn read(
        shared: &Ledger<'r>,
        local: Option<&Ledger<'r>>,
        answered: impl Iterator<Item = FindingId>,
    ) -> Result<Self> {
        let mut damage = Damage::new();
        let mut labels: Vec<Labels> = shared.all(&mut damage)?;
        labels.sort_by_key(|labels| labels.at);
        let notes: Vec<Note> = shared.all(&mut damage)?;
        let comments = StoredComments::read(shared, &mut damage)?;
        let key = Key::of(&(shared.entries::<Comment>()?, damage.len(), &labels, &notes));

        let mut earlier = EarlierFindings { decided: answered.collect(), ..EarlierFindings::default() };
        for ledger in local.into_iter().chain([shared]) {
            // The store reads these events too, and names those that are corrupt.
            let named_elsewhere = &mut Damage::new();
            earlier.decided.extend(ledger.all::<Triage>(named_elsewhere)?.iter().map(|triage| triage.finding));
            for finding in ledger.all::<Finding>(named_elsewhere)? {
                if finding.class == Class::Convention {
                    earlier.evidence.entry(finding.id).or_default().extend(finding.evidence);
                }
            }
        }
        Ok(Self { repo: shared.repo(), notes, comments, labels, key, earlier, with_prompts: local.is_some(), damage })
    }

    /// The conventions that the team's notes and comments make by themselves.
    pub fn team_findings(&self) -> Vec<Finding> {
        self.detect(&[]).1.findings
    }

    /// Makes near misses of the conventions that other findings restate. It needs the findings of every source.
    pub fn set_aside_restated(&self, collected: &mut Collected) {
        let findings = mem::take(&mut collected.findings);
        let detected = detect::take_restated(findings, &collected.evidence, &self.earlier.decided);
        collected.findings = detected.findings;
        collected.near_misses.extend(detected.near_misses);
    }

    fn detect(&self, prompts: &[&Prompt]) -> (Vec<Point>, Detected) {
        let is_worth_caching = !self.comments.comments.is_empty() || !prompts.is_empty();
        let cache =
            is_worth_caching.then(|| Cache::new(self.repo, "comments", &format!("{} {}", self.key, Key::of(&prompts))));
        let (points, mut conventions) = match cache.as_ref().and_then(Cache::read::<Grouped>) {
            Some(cached) => (points_of(&self.comments, &cached.classifications), cached.conventions),
            None => {
                let by_model = self.labels.iter().flat_map(|labels| labels.classifications.clone()).collect();
                let points = points_of(&self.comments, &by_model);
                let grouped = Grouped {
                    classifications: points.iter().map(|point| (point.id, point.classification)).collect(),
                    conventions: detect::conventions(&self.notes, &points, prompts),
                };
                if let Some(cache) = &cache {
                    cache.write(&grouped);
                }
                (points, grouped.conventions)
            }
        };
        self.earlier.keep_ids(&mut conventions);
        let mut detected = Detected::default();
        for convention in conventions {
            detected.push(convention.finding, convention.objection);
        }
        (points, detected)
    }
}

/// Splits comments into points, and classifies those whose classification is not `known`.
fn points_of(stored: &StoredComments, known: &BTreeMap<EvidenceId, Classification>) -> Vec<Point> {
    let comments: Vec<&Comment> = stored.by_people().collect();
    comments.into_par_iter().flat_map_iter(|comment| detect::points(comment.clone(), known)).collect()
}

impl EvidenceSource for Feedback<'_> {
    fn add_to(&self, collected: &mut Collected) -> Result<()> {
        let edit_types: BTreeMap<_, _> = self.labels.iter().flat_map(|labels| &labels.edit_types).collect();
        for (id, &edit_type) in edit_types {
            // A model's edit type stands only where the heuristics had none.
            if let Some(Evidence::Correction(correction)) = collected.evidence.get_mut(id)
                && correction.edit_type == EditType::Unclassified
            {
                correction.edit_type = edit_type;
            }
        }
        let mut prompts = Vec::new();
        for piece in collected.evidence.values() {
            if let Evidence::Prompt(prompt) = piece
                && self.with_prompts
            {
                prompts.push(&**prompt);
            }
        }
        let (points, detected) = self.detect(&prompts);
        collected.add_evidence(self.notes.iter().cloned().map(Evidence::Note));
        collected.add_evidence(points.into_iter().map(|point| Evidence::Comment(Box::new(point))));
        collected.findings.extend(detected.findings);
        collected.near_misses.extend(detected.near_misses);
        collected.sources.extend(self.comments.source(collected.summary.pull_requests.total > 0));
        collected.damage.extend(self.damage.iter().cloned());
        Ok(())
    }
}
