//! What was resolved, what persists and what is new, between two agendas.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::detect;
use crate::domain::{Class, Finding, FindingId, Oid, Refusal, Source, SourceState, Text};

const MAX_BYTES: u64 = 256 << 20;

/// As much of `agenda --json` as a comparison needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedAgenda {
    pub head: Option<Oid>,
    #[serde(default)]
    pub sources: Vec<Source>,
    pub items: Vec<Listed>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Listed {
    pub id: FindingId,
    pub class: Class,
    #[serde(default)]
    pub title: String,
    pub path: Option<String>,
    pub section: Option<String>,
    pub line: Option<u32>,
    #[serde(default)]
    pub occasions: usize,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Comparison {
    pub head: Option<Oid>,
    pub resolved: Vec<Listed>,
    pub persisting: Vec<Listed>,
    pub new: Vec<Listed>,
    /// On one side only, where their source was not read on the other.
    pub unknown: Vec<Listed>,
}

impl From<&Finding> for Listed {
    fn from(finding: &Finding) -> Self {
        let Finding { id, class, line, occasions, .. } = *finding;
        let title = finding.title.clone();
        Self { id, class, title, path: finding.path.clone(), section: finding.section.clone(), line, occasions }
    }
}

impl SavedAgenda {
    pub fn read(file: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let mut bytes = Vec::new();
            std::fs::File::open(file)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
            Self::parse(&bytes)
        };
        let hint = "make one with: git improve agenda --json > FILE";
        Ok(read()
            .map_err(|error| Refusal::new(format!("cannot use {} as a baseline: {error:#}", file.display()), hint))?)
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_str(&Text::characters(bytes.into()).0)?;
        ensure!(json["schema"] == 1, "it is not version 1 of the agenda's JSON");
        Ok(Self::deserialize(json)?)
    }

    pub fn of<'a>(head: Oid, sources: &[Source], findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        Self { head: Some(head), sources: sources.into(), items: findings.into_iter().map(Listed::from).collect() }
    }

    /// Whether this agenda would list a finding if it were there. `other` is the agenda that does list it.
    fn could_see(&self, finding: &Listed, other: &Self) -> bool {
        const FAILED: [SourceState; 2] = [SourceState::Failed, SourceState::Stale];
        const INCOMPLETE: [SourceState; 2] = [SourceState::Partial, SourceState::Absent];
        const READ: [SourceState; 2] = [SourceState::Read, SourceState::Partial];
        let class = finding.class;
        // Reports are named on the command line, so one side may simply not have been given them.
        if class == Class::External && self.count_sources(class, READ) < other.count_sources(class, READ).max(1) {
            return false;
        }
        self.count_sources(class, FAILED) == 0
            && self.count_sources(class, INCOMPLETE) <= other.count_sources(class, INCOMPLETE)
    }

    /// Counts the sources of a class that are in one of the states.
    fn count_sources(&self, class: Class, states: [SourceState; 2]) -> usize {
        let names = detect::sources_of(class);
        self.sources.iter().filter(|source| names.contains(&source.name) && states.contains(&source.state)).count()
    }

    /// Compares this agenda with a later one. `hidden` are findings that exist now, although `now` leaves them out: a
    /// filter does not resolve anything.
    pub fn compare(&self, now: &Self, hidden: &BTreeSet<FindingId>) -> Comparison {
        let mut comparison = self.compare_alike(now.items.clone());
        let Comparison { resolved, new, unknown, .. } = &mut comparison;
        resolved.retain(|item| !hidden.contains(&item.id));
        unknown.extend(resolved.extract_if(.., |item| !now.could_see(item, self)));
        unknown.extend(new.extract_if(.., |item| !self.could_see(item, now)));
        comparison
    }

    /// Compares with findings that were looked for in the same sources, so that none is unknown.
    pub fn compare_alike(&self, now: Vec<Listed>) -> Comparison {
        let ids = |items: &[Listed]| -> BTreeSet<FindingId> { items.iter().map(|item| item.id).collect() };
        let before = ids(&self.items);
        let after = ids(&now);
        let resolved = self.items.iter().filter(|item| !after.contains(&item.id)).cloned().collect();
        let (persisting, new) = now.into_iter().partition(|item| before.contains(&item.id));
        Comparison { head: self.head, resolved, persisting, new, unknown: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SAVED: &str = r#"{"schema":1,"items":[{"id":"0123456789ab","class":"external","line":3}],"sources":[]}"#;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn whatever_is_read_persists_against_itself(at in 0..SAVED.len(), cut in 0..3usize, insert in "\\PC{0,2}") {
            let mutated = [&SAVED[..at], &insert, &SAVED[(at + cut).min(SAVED.len())..]].concat();
            if let Ok(saved) = SavedAgenda::parse(mutated.as_bytes()) {
                prop_assert_eq!(saved.compare(&saved, &BTreeSet::new()).persisting.len(), saved.items.len());
            }
        }
    }
}
