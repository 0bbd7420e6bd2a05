//! Reading commits and blobs.

use std::collections::BTreeSet;
use std::sync::{MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use bytes::Bytes;
use gix::objs::{CommitRef, Find, Kind};

use super::Repo;
use super::packs::RawObject;
use super::repo::{from_gix, to_gix};
use crate::domain::{EventKey, MAX_FILE_BYTES, Oid, Text, Timestamp, Unreadable};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub name: String,
    pub email: String,
    pub time: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: Oid,
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub author: Signature,
    pub committer: Signature,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.trim_start().lines().next().unwrap_or_default().trim_end()
    }

    /// Identifies the commit by what a rebase keeps of it: its author's address, its author date and its subject. The
    /// ledger stores these, so the recipe must not change.
    pub fn fingerprint(&self) -> EventKey {
        EventKey::of(&[&self.author.email, &self.author.time.to_string(), self.subject()])
    }
}

impl Repo {
    /// How many times an object could not be read. If this stays the same during some work, that work lacked nothing.
    pub fn failed_reads(&self) -> usize {
        self.failures().len()
    }

    /// The objects that could not be read since [`Self::failed_reads`] gave `count`.
    pub fn unread_since(&self, count: usize) -> BTreeSet<Oid> {
        self.failures()[count..].iter().copied().collect()
    }

    /// Counts objects as failed reads, on behalf of a cached result that lacked them.
    pub fn record_failed_reads(&self, objects: &BTreeSet<Oid>) {
        if !objects.is_empty() {
            self.failures().extend(objects);
        }
    }

    fn failures(&self) -> MutexGuard<'_, Vec<Oid>> {
        self.failed_reads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn object(&self, id: Oid, expected: Kind) -> Result<Bytes> {
        let read = || {
            let (kind, bytes) = self.packed(id).map_or_else(|| self.find(id), Ok)?;
            ensure!(kind == expected, "object {id} is a {kind}, not a {expected}");
            Ok(bytes)
        };
        read().inspect_err(|_| self.failures().push(id))
    }

    pub(super) fn tree_bytes(&self, id: Oid) -> Result<Bytes> {
        let trees = &mut self.recent.get_or_default().borrow_mut().trees;
        if let Some(known) = trees.get(id) {
            return Ok(known);
        }
        let bytes = self.object(id, Kind::Tree)?;
        trees.insert(id, bytes.clone(), bytes.len());
        Ok(bytes)
    }

    /// Reads an object by the fast path, which leaves anything unusual to [`Self::find`].
    fn packed(&self, id: Oid) -> Option<RawObject> {
        if self.has_own_hash(id) { self.packs().read(&to_gix(id)) } else { None }
    }

    fn find(&self, id: Oid) -> Result<RawObject> {
        ensure!(self.has_own_hash(id), "object {id} belongs to a repository with another hash");
        let mut buffer = Vec::new();
        let found = self.gix().objects.try_find(&to_gix(id), &mut buffer);
        let found = found.with_context(|| format!("object {id} is corrupt"))?;
        let data = found.with_context(|| format!("object {id} is missing"))?;
        let kind = data.kind;
        let length = data.data.len();
        buffer.truncate(length);
        // The buffer had room for the bases of a delta, which may be far larger than the object that is kept.
        buffer.shrink_to_fit();
        Ok((kind, buffer.into()))
    }

    /// Whether an id is of this repository's hash function. One from the ledger may not be.
    fn has_own_hash(&self, id: Oid) -> bool {
        id.as_bytes().len() == self.gix().object_hash().len_in_bytes()
    }

    pub fn has_object(&self, id: Oid) -> bool {
        self.has_own_hash(id) && self.gix().has_object(to_gix(id))
    }

    pub fn commit(&self, id: Oid) -> Result<Commit> {
        let data = self.object(id, Kind::Commit)?;
        let commit = CommitRef::from_bytes(&data, self.gix().object_hash())
            .with_context(|| format!("commit {id} is malformed"))?;
        Ok(Commit {
            id,
            tree: from_gix(&commit.tree()),
            parents: commit.parents().map(|parent| from_gix(&parent)).collect(),
            // Git tolerates a malformed signature. Here it is empty, which makes the commit's writer unknown.
            author: commit.author().map(signature).unwrap_or_default(),
            committer: commit.committer().map(signature).unwrap_or_default(),
            message: commit.message.to_str_lossy().into_owned(),
        })
    }

    pub fn blob(&self, id: Oid) -> Result<Vec<u8>> {
        self.object(id, Kind::Blob).map(Vec::from)
    }

    /// A blob as text. A large one is refused from its header, before it takes any memory.
    pub fn text(&self, id: Oid) -> Result<Text, Unreadable> {
        let texts = &mut self.recent.get_or_default().borrow_mut().texts;
        if let Some(known) = texts.get(id) {
            return Ok(known);
        }
        let bytes = match self.packed(id) {
            Some((Kind::Blob, bytes)) => bytes,
            _ if self.blob_size(id).is_some_and(|size| size > MAX_FILE_BYTES as u64) => {
                return Err(Unreadable::TooLarge);
            }
            _ => self.object(id, Kind::Blob).map_err(|_| Unreadable::Missing)?,
        };
        let text = Text::sharing(bytes)?;
        texts.insert(id, text.clone(), text.as_str().len());
        Ok(text)
    }

    /// `None` if the blob cannot be read, which reading its content then reports.
    pub fn blob_size(&self, id: Oid) -> Option<u64> {
        self.header(id).map(|header| header.size())
    }

    pub fn is_commit(&self, id: Oid) -> bool {
        self.header(id).is_some_and(|header| header.kind() == Kind::Commit)
    }

    fn header(&self, id: Oid) -> Option<gix::odb::find::Header> {
        if !self.has_own_hash(id) {
            return None;
        }
        self.gix().try_find_header(to_gix(id)).ok()?
    }
}

fn signature(raw: gix::actor::SignatureRef<'_>) -> Signature {
    Signature {
        name: raw.name.to_str_lossy().trim().to_owned(),
        email: raw.email.to_str_lossy().trim().to_owned(),
        time: Timestamp::from_seconds(raw.seconds()),
    }
}

/// Canonical names and addresses, as in `.mailmap`.
#[derive(Default)]
pub struct Mailmap(gix::mailmap::Snapshot);

impl Mailmap {
    pub fn parse(text: &str) -> Self {
        Self(gix::mailmap::Snapshot::from_bytes(text.as_bytes()))
    }

    pub fn resolve(&self, who: &Signature) -> Signature {
        let raw =
            gix::actor::SignatureRef { name: who.name.as_str().into(), email: who.email.as_str().into(), time: "" };
        let Some(resolved) = self.0.try_resolve_ref(raw) else { return who.clone() };
        Signature {
            name: resolved.name.map_or_else(|| who.name.clone(), ToString::to_string),
            email: resolved.email.map_or_else(|| who.email.clone(), ToString::to_string),
            time: who.time,
        }
    }
}
