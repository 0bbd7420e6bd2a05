//! An event as bytes at a path. Every event is made here, so this is where secrets are removed.

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::domain::{EventKey, Oid, paths, redact};
use crate::git::{Repo, TreeEdit};

/// No event that this tool writes comes near it; a crafted one could exhaust memory.
const MAX_EVENT_BYTES: u64 = 32 << 20;

pub trait Event: Serialize + DeserializeOwned + Send {
    const TYPE: &'static str;
    /// Whether a key has only one event of this type, so that a second is never added.
    const ONCE: bool;

    /// What the event is about.
    fn key(&self) -> EventKey;
}

/// An event ready to be written.
#[derive(Clone, Debug)]
pub struct Record {
    pub kind: &'static str,
    key: EventKey,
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
        Ok(Self::of_json(T::TYPE, event.key(), T::ONCE, &value))
    }

    fn of_json(kind: &'static str, key: EventKey, once: bool, value: &Value) -> Self {
        let json = format!("{value}\n");
        let path = format!("{}-{}.json", path_prefix(kind, key), digest(json.as_bytes()));
        Self { kind, key, path, json, once }
    }

    /// The same event, with the commits that its text comes from. It is withheld until a remote has them.
    pub fn derived_from(&self, commits: &[Oid]) -> Result<Self> {
        let mut value: Value = serde_json::from_str(&self.json)?;
        value["derived_from"] = serde_json::to_value(std::collections::BTreeSet::from_iter(commits))?;
        Ok(Self::of_json(self.kind, self.key, self.once, &value))
    }

    /// The event as it would be stored, without its secrets.
    pub fn event<T: Event>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.json)?)
    }

    pub fn each<'a, T: Event + 'a>(events: impl IntoIterator<Item = &'a T>) -> Result<Vec<Self>> {
        events.into_iter().map(Self::new).collect()
    }

    /// The start of the path of any event that makes this one needless.
    pub(super) fn identity(&self) -> &str {
        match self.path.rsplit_once('-') {
            Some((without_digest, _)) if self.once => without_digest,
            _ => &self.path,
        }
    }

    pub(super) fn folder(&self) -> &str {
        paths::directory_tail(&self.path)
    }

    pub(super) fn as_file(&self) -> (&str, &[u8]) {
        (&self.path, self.json.as_bytes())
    }

    pub(super) fn write(&self, repo: &Repo) -> Result<TreeEdit> {
        Ok((self.path.clone(), Some(repo.write_blob(&self.json)?)))
    }
}

pub(super) fn folder(kind: &str, key: EventKey) -> String {
    format!("{kind}/{key:.2}")
}

/// The start of the path of every event of one type about one thing.
pub(super) fn path_prefix(kind: &str, key: EventKey) -> String {
    format!("events/{}/{key}", folder(kind, key))
}

pub(super) fn kind_in(path: &str) -> &str {
    path.split('/').nth(1).unwrap_or_default()
}

pub(super) fn key_in(path: &str) -> Option<EventKey> {
    paths::file_name(path).split_once('-')?.0.parse().ok()
}

/// Names what the event at a path says. All versions of a correction or an episode say the same, so one is enough.
pub(super) fn subject_of(path: &str) -> String {
    match path.rsplit_once('-') {
        Some((without_digest, _)) if ["correction", "episode"].contains(&kind_in(path)) => without_digest.to_owned(),
        _ => path.to_owned(),
    }
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}

/// An event that is in a ledger, at `events/TYPE/KE/KEY-DIGEST.json`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct EventFile {
    pub path: String,
    pub(super) blob: Oid,
    /// The blob is in the private repository, not in the user's.
    pub(super) is_private: bool,
}

impl EventFile {
    pub fn kind(&self) -> &str {
        kind_in(&self.path)
    }

    pub fn key(&self) -> Option<EventKey> {
        key_in(&self.path)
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
        let store = if self.is_private { repo.private()?.context("the private repository is gone")? } else { repo };
        ensure!(store.blob_size(self.blob).is_none_or(|size| size <= MAX_EVENT_BYTES), "it is larger than 32 MiB");
        store.blob(self.blob)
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
