//! An event as bytes at a path. Every event is made here, so this is where secrets are removed.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::domain::{EventKey, Oid, paths, redact};
use crate::git::{Repo, TreeEdit};

/// No event that this tool writes comes near it; a crafted one could exhaust memory.
const MAX_EVENT_BYTES: u64 = 32 << 20;

pub trait Event: Serialize + DeserializeOwned + Send {
    const TYPE: &'static str;
    /// One event per key says it all, so a second is never added.
    const ONCE: bool;

    /// What the event is about.
    fn key(&self) -> EventKey;
}

/// An event ready to be written.
#[derive(Clone, Debug)]
pub struct Record {
    pub kind: &'static str,
    pub(super) path: String,
    pub(super) json: String,
    once: bool,
}

impl Record {
    pub fn new<T: Event>(event: &T) -> Result<Self> {
        #[derive(Serialize)]
        struct Typed<'a, T> {
            r#type: &'static str,
            #[serde(flatten)]
            event: &'a T,
        }
        let mut value = serde_json::to_value(Typed { r#type: T::TYPE, event })?;
        redact::redact_strings(&mut value);
        let (json, key) = (format!("{value}\n"), event.key());
        let path = format!("events/{}/{key}-{}.json", folder(T::TYPE, key), digest(json.as_bytes()));
        Ok(Self { kind: T::TYPE, path, json, once: T::ONCE })
    }

    pub fn each<'a, T: Event + 'a>(events: impl IntoIterator<Item = &'a T>) -> Result<Vec<Self>> {
        events.into_iter().map(Self::new).collect()
    }

    /// The start of the path of any event that makes this one needless.
    pub(super) fn identity(&self) -> &str {
        self.path.rsplit_once('-').filter(|_| self.once).map_or(&self.path, |(start, _)| start)
    }

    pub(super) fn folder(&self) -> &str {
        paths::tail(paths::directory(&self.path))
    }

    pub(super) fn write(&self, repo: &Repo) -> Result<TreeEdit> {
        Ok((self.path.clone(), Some(repo.write_blob(&self.json)?)))
    }
}

pub(super) fn folder(kind: &str, key: EventKey) -> String {
    format!("{kind}/{key:.2}")
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}

/// An event that is in a ledger, at `events/TYPE/KE/KEY-DIGEST.json`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Entry {
    pub path: String,
    pub(super) blob: Oid,
}

impl Entry {
    pub fn kind(&self) -> &str {
        self.path.split('/').nth(1).unwrap_or_default()
    }

    pub fn key(&self) -> Option<EventKey> {
        paths::file_name(&self.path).split_once('-')?.0.parse().ok()
    }

    /// The hash of the content, which is the event's own id.
    pub fn digest(&self) -> &str {
        self.path.trim_end_matches(".json").rsplit('-').next().unwrap_or_default()
    }

    /// Whether `prefix` starts the event's own id, or the id of what it is about.
    pub fn is_named_by(&self, prefix: &str) -> bool {
        let prefix = prefix.to_lowercase();
        self.digest().starts_with(&prefix) || self.key().is_some_and(|key| key.to_string().starts_with(&prefix))
    }

    pub(super) fn bytes(&self, repo: &Repo) -> Result<Vec<u8>> {
        ensure!(repo.blob_size(self.blob).is_none_or(|size| size <= MAX_EVENT_BYTES), "it is larger than 32 MiB");
        repo.blob(self.blob)
    }

    pub(super) fn is_intact(&self, repo: &Repo) -> bool {
        self.bytes(repo).is_ok_and(|bytes| digest(&bytes) == self.digest())
    }

    pub fn read<T: DeserializeOwned>(&self, repo: &Repo) -> Result<T> {
        let bytes = self.bytes(repo)?;
        ensure!(digest(&bytes) == self.digest(), "its content does not match its name");
        Ok(serde_json::from_slice(&bytes)?)
    }
}
