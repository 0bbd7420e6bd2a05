//! Identifiers: git's own, and the content-derived ones this tool makes.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Refusal, serde_as_string};

const SHA1_BYTES: u8 = 20;
const SHA256_BYTES: u8 = 32;
const SHORT_ID_BYTES: usize = 5;
const MAX_TOPIC_CHARS: usize = 80;

/// A git object id, SHA-1 or SHA-256.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Oid {
    bytes: [u8; 32],
    len: u8,
}

impl Oid {
    pub fn from_bytes(raw: &[u8]) -> Option<Self> {
        let len = [SHA1_BYTES, SHA256_BYTES].into_iter().find(|&len| usize::from(len) == raw.len())?;
        let mut bytes = [0; 32];
        bytes[..raw.len()].copy_from_slice(raw);
        Some(Self { bytes, len })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }

    /// An abbreviation long enough to stay unique in a large repository.
    pub fn short(&self) -> String {
        hex::encode(&self.bytes[..SHORT_ID_BYTES])
    }
}

impl Hash for Oid {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // An id is a hash already, so its first bytes are enough.
        state.write(&self.bytes[..8]);
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Oid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let raw = hex::decode(text).ok();
        raw.and_then(|raw| Self::from_bytes(&raw)).ok_or_else(|| format!("{text:?} is not an object id"))
    }
}

super::string_in_json!(Oid);

/// An id is written as hex in JSON, and as bytes in the cache.
impl Serialize for Oid {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_bytes(self.as_bytes())
        }
    }
}

impl<'de> Deserialize<'de> for Oid {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom);
        }
        Self::from_bytes(<&[u8]>::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("not an object id"))
    }
}

macro_rules! content_id {
    ($(#[$meta:meta])* $name:ident, $bytes:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name([u8; $bytes]);

        impl $name {
            /// Hashes the parts. Stored ledgers hold these ids, so the recipe must never change.
            pub fn of(parts: &[&str]) -> Self {
                let mut hasher = Sha256::new();
                for part in parts {
                    hasher.update(part);
                    hasher.update([0]);
                }
                let mut id = [0; $bytes];
                id.copy_from_slice(&hasher.finalize()[..$bytes]);
                Self(id)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&hex::encode(self.0))
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let mut id = [0; $bytes];
                hex::decode_to_slice(text, &mut id)
                    .map_err(|_| format!("{text:?} is not an id of {} hex digits", $bytes * 2))?;
                Ok(Self(id))
            }
        }
        serde_as_string!($name);
    };
}

content_id!(
    /// Names what a finding is about, so it survives rebases and new evidence.
    FindingId, 6
);
content_id!(
    /// Names one observed fact. It holds no commit id, so a rebase or cherry-pick keeps it.
    EvidenceId, 6
);

content_id!(
    /// What an event in the ledger is about.
    EventKey, 6
);

content_id!(CaseId, 6);
content_id!(ProposalId, 6);
content_id!(RevisionId, 6);

/// Lets each of these ids be the key of an event in the ledger.
macro_rules! into_event_key {
    ($($name:ident),*) => {$(
        impl From<$name> for EventKey {
            fn from(id: $name) -> Self {
                Self(id.0)
            }
        }
    )*};
}
into_event_key!(FindingId, EvidenceId, CaseId, ProposalId, RevisionId);

impl From<PrNumber> for EventKey {
    fn from(number: PrNumber) -> Self {
        Self::of(&["pull", &number.0.to_string()])
    }
}

/// What a follow-up is about, in lower-case words joined by hyphens, so that spelling does not make two of one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub struct Topic(String);

impl Topic {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Topic {
    fn from(written: String) -> Self {
        let words = written.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Self(words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(MAX_TOPIC_CHARS).collect())
    }
}

/// The number of a pull or merge request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct PrNumber(pub u32);

impl fmt::Display for PrNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// One occasion of work. Support for a finding is counted in these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Pr(PrNumber),
    /// Work outside a numbered pull request, named by one of its commits.
    Commit(Oid),
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pr(number) => number.fmt(f),
            Self::Commit(id) => f.write_str(&id.short()),
        }
    }
}

/// Returns the item whose id starts with `prefix`, and refuses a prefix that several ids start with.
pub fn by_prefix<'a, T>(
    prefix: &str,
    all: impl IntoIterator<Item = &'a T>,
    id: impl Fn(&T) -> String,
) -> Result<Option<&'a T>, Refusal> {
    let wanted = prefix.to_lowercase();
    if wanted.is_empty() {
        return Ok(None);
    }
    let mut found: BTreeMap<String, &T> = BTreeMap::new();
    for item in all {
        let id = id(item);
        if id.starts_with(&wanted) {
            found.insert(id, item);
        }
    }
    if found.len() > 1 {
        let ids = super::words::list_some(found.keys(), 5);
        return Err(Refusal::new(format!("{prefix:?} starts more than one id: {ids}"), "give more of the id"));
    }
    Ok(found.into_values().next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_recipe_is_pinned() {
        // printf 'a\0b\0' | sha256sum
        assert_eq!(FindingId::of(&["a", "b"]).to_string(), "8fb20ef63ced");
        assert_ne!(FindingId::of(&["a", "b"]), FindingId::of(&["ab"]));
    }

    #[test]
    fn object_ids_round_trip_under_either_hash() {
        for text in ["ab".repeat(20), "cd".repeat(32)] {
            assert_eq!(text.parse::<Oid>().map(|id| id.to_string()), Ok(text));
        }
        assert!("abcd".parse::<Oid>().is_err());
    }
}
