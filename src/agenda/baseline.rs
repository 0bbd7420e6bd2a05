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
pub struct Saved {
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
        let (title, path, section) = (finding.title.clone(), finding.path.clone(), finding.section.clone());
        Self { id, class, title, path, section, line, occasions }
    }
}

impl Saved {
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

    /// Whether this agenda would list such an item if it were there. `other` is the one that does list it.
    fn could_see(&self, item: &Listed, other: &Self) -> bool {
        let names = detect::sources_of(item.class);
        let tally = |saved: &Self, states: &[SourceState]| {
            saved.sources.iter().filter(|one| names.contains(&&*one.name) && states.contains(&one.state)).count()
        };
        let (gaps, read) = ([SourceState::Partial, SourceState::Absent], [SourceState::Read, SourceState::Partial]);
        // Reports are named on the command line, so one side may simply not have been given them.
        let has_reports = item.class != Class::External || tally(self, &read) >= tally(other, &read).max(1);
        tally(self, &[SourceState::Failed, SourceState::Stale]) == 0
            && tally(self, &gaps) <= tally(other, &gaps)
            && has_reports
    }

    /// `hidden` are findings that exist now, although `now` leaves them out: a filter does not resolve anything.
    pub fn compare(&self, now: &Self, hidden: &BTreeSet<FindingId>) -> Comparison {
        let mut comparison = self.compare_alike(now.items.clone());
        let Comparison { resolved, new, unknown, .. } = &mut comparison;
        resolved.retain(|item| !hidden.contains(&item.id));
        unknown.extend(resolved.extract_if(.., |item| !now.could_see(item, self)));
        unknown.extend(new.extract_if(.., |item| !self.could_see(item, now)));
        comparison
    }

    /// For items that were looked for in the same sources, so that none is unknown.
    pub fn compare_alike(&self, now: Vec<Listed>) -> Comparison {
        let ids = |items: &[Listed]| -> BTreeSet<FindingId> { items.iter().map(|item| item.id).collect() };
        let (before, after) = (ids(&self.items), ids(&now));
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
            if let Ok(saved) = Saved::parse(mutated.as_bytes()) {
                prop_assert_eq!(saved.compare(&saved, &BTreeSet::new()).persisting.len(), saved.items.len());
            }
        }
    }
}
