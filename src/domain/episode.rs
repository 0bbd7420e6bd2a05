//! What an agent wrote in one fixed change, and which of it the fixes removed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Change, Construct, EvidenceId, Oid, Timestamp};

const MAX_LINES: u32 = 1_000_000;

/// The agent's lines that were alive when they were fixed, numbered in file order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    pub change: Change,
    pub line_count: u32,
    pub exposures: Vec<Exposure>,
    pub removals: Vec<Removal>,
}

/// Every exposed line that has one construct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exposure {
    pub construct: Construct,
    pub sites: Vec<Site>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub line: u32,
    /// The enclosing syntax, in words: "in `foreach`".
    pub context: Option<String>,
}

/// An episode has thousands of sites, nearly all without context, so in JSON those are bare numbers.
impl Serialize for Site {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.context {
            None if serializer.is_human_readable() => self.line.serialize(serializer),
            context => (self.line, context).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Site {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum StoredEpisode {
            Bare(u32),
            InContext(u32, String),
        }
        if !deserializer.is_human_readable() {
            return Deserialize::deserialize(deserializer).map(|(line, context)| Self { line, context });
        }
        Ok(match StoredEpisode::deserialize(deserializer)? {
            StoredEpisode::Bare(line) => Self { line, context: None },
            StoredEpisode::InContext(line, context) => Self { line, context: Some(context) },
        })
    }
}

impl Episode {
    /// A recorded episode comes from outside, and the test allocates by its size.
    pub fn is_plausible(&self) -> bool {
        self.line_count <= MAX_LINES && self.removals.iter().all(|removal| removal.line < self.line_count)
    }

    /// Adds another round of corrections to the same change, with its lines after these. A line is removed only once.
    pub fn absorb(&mut self, mut other: Self) {
        let first = self.line_count;
        if first + other.line_count > MAX_LINES {
            return;
        }
        self.line_count += other.line_count;
        let known: BTreeSet<u32> = self.removals.iter().map(|removal| removal.fingerprint).collect();
        other.removals.retain(|removal| !known.contains(&removal.fingerprint));
        self.removals
            .extend(other.removals.into_iter().map(|removal| Removal { line: first + removal.line, ..removal }));
        for Exposure { construct, sites } in other.exposures {
            let sites = sites.into_iter().map(|site| Site { line: first.saturating_add(site.line), ..site });
            match self.exposures.binary_search_by_key(&&construct, |exposure| &exposure.construct) {
                Ok(at) => self.exposures[at].sites.extend(sites),
                Err(at) => self.exposures.insert(at, Exposure { construct, sites: sites.collect() }),
            }
        }
    }
}

/// An exposed line that a correction removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Removal {
    pub line: u32,
    pub evidence: EvidenceId,
    pub path: String,
    pub text: String,
    /// The line of the edit that is most like this one, if any is.
    pub became: Option<String>,
    /// The line among its neighbours, hashed: the same fix made twice is one occasion.
    pub fingerprint: u32,
    pub commit: Oid,
    pub at: Timestamp,
    /// How targeted the removal was, from 0 to 1. Low when the line died in a large hunk.
    pub weight: f32,
    /// Nothing took its place, and the code after it stayed.
    pub alone: bool,
    /// The constructs that the edit was about, each with how specifically it removed that one, from 0 to 1.
    #[serde(rename = "purged")]
    pub targeted: Vec<(Construct, f32)>,
    /// Constructs that the hunk put in their place.
    pub introduced: Vec<Construct>,
}
