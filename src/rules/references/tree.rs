//! What one tree has, for names to be looked up in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{Kind, Name, tasks};
use crate::domain::{Oid, Text, Unreadable, paths};
use crate::git::Repo;
use crate::git::entries::Entry;
use crate::rules::sections::Sections;

/// Reads files, and remembers those that it could not.
pub struct Blobs<'r> {
    pub repo: &'r Repo,
    gaps: Mutex<Gaps>,
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Gaps {
    /// Absent from a partial clone.
    pub missing: BTreeSet<Oid>,
    /// Instruction files, each with the reason.
    pub unread: BTreeSet<String>,
}

impl<'r> Blobs<'r> {
    pub fn new(repo: &'r Repo) -> Self {
        Self { repo, gaps: Mutex::default() }
    }

    pub fn gaps(&self) -> std::sync::MutexGuard<'_, Gaps> {
        self.gaps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn text(&self, blob: Oid) -> Result<Text, Unreadable> {
        self.repo
            .text(blob)
            .inspect_err(|why| self.gaps().missing.extend((*why == Unreadable::Missing).then_some(blob)))
    }

    pub fn instructions(&self, path: &str, blob: Oid) -> Option<Text> {
        self.text(blob).map_err(|why| self.gaps().unread.insert(format!("{path} is {why}"))).ok()
    }

    /// Whether a file has a heading or a task. `None` if that cannot be told.
    pub(super) fn has_inner(&self, kind: Kind, inner: &str, blob: Oid) -> Option<bool> {
        let text = self.text(blob).ok()?;
        Some(match kind {
            Kind::Anchor => {
                let inner = percent_encoding::percent_decode_str(inner).decode_utf8_lossy();
                Sections::of("any.md", &text).find(&inner).is_some() || text.as_str().contains(&format!("=\"{inner}\""))
            }
            _ => tasks::parse(kind, text.as_str())?.keys().any(|task| tasks::takes(task, inner)),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Standing {
    Present,
    /// A path that is not where it says, although a longer one ends with it.
    Elsewhere,
    Missing,
}

pub struct Tree {
    pub id: Oid,
    entries: Vec<(String, Entry)>,
    by_file_name: FxHashMap<String, Vec<usize>>,
    tasks: OnceLock<BTreeMap<Kind, Option<BTreeSet<String>>>>,
}

impl Tree {
    pub fn read(repo: &Repo, id: Oid) -> Result<Self> {
        let entries: Vec<(String, Entry)> =
            repo.differences(None, id)?.into_iter().filter_map(|one| Some((one.path, one.after?))).collect();
        let mut by_file_name: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for (index, (path, _)) in entries.iter().enumerate() {
            by_file_name.entry(paths::file_name(path).into()).or_default().push(index);
        }
        Ok(Self { id, entries, by_file_name, tasks: OnceLock::new() })
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|(path, _)| path.as_str())
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, Oid)> {
        self.entries.iter().filter_map(|(path, entry)| Some((path.as_str(), entry.file()?)))
    }

    fn namesakes(&self, path: &str) -> impl Iterator<Item = &(String, Entry)> {
        self.by_file_name.get(paths::file_name(path)).into_iter().flatten().map(|&index| &self.entries[index])
    }

    fn entry(&self, path: &str) -> Option<Entry> {
        self.namesakes(path).find(|(other, _)| other == path).map(|(_, entry)| *entry)
    }

    pub fn file(&self, path: &str) -> Option<Oid> {
        self.entry(path)?.file()
    }

    /// What lies beyond a link or in a submodule gets the benefit of the doubt.
    pub fn has(&self, path: &str) -> bool {
        self.entry(path).is_some()
            || path.match_indices('/').any(|(end, _)| matches!(self.entry(&path[..end]), Some(Entry::Portal(_))))
    }

    /// How many paths end with this one.
    pub fn endings(&self, name: &Name) -> usize {
        let tail = tail(name);
        self.namesakes(&tail).filter(|(path, _)| path.ends_with(&tail)).count()
    }

    /// Of a name in `file`. A symbol takes a search, which is for [`super::Symbols`].
    pub fn standing(&self, blobs: &Blobs<'_>, file: &str, name: &Name) -> Standing {
        let candidates = name.candidates(file);
        let is_present = match name.kind {
            Kind::Symbol => true,
            // A missing file is the link's fault, and is reported once.
            Kind::Anchor => (candidates.iter().find_map(|path| self.file(path)))
                .is_none_or(|blob| blobs.has_inner(Kind::Anchor, name.inner(), blob) != Some(false)),
            Kind::Script | Kind::Make | Kind::Just => {
                let known = self.tasks.get_or_init(|| self.read_tasks(blobs)).get(&name.kind);
                let takes_it = |known: &BTreeSet<String>| known.iter().any(|task| tasks::takes(task, name.inner()));
                known.is_some_and(|known| known.as_ref().is_none_or(takes_it))
                    || (name.kind == Kind::Make && self.has(name.inner()))
            }
            _ => candidates.is_empty() || candidates.iter().any(|path| self.has(path)),
        };
        match is_present {
            true => Standing::Present,
            false if name.kind == Kind::Path && self.endings(name) > 0 => Standing::Elsewhere,
            false => Standing::Missing,
        }
    }

    /// A task counts wherever it is defined, since the reader may be in any folder.
    fn read_tasks(&self, blobs: &Blobs<'_>) -> BTreeMap<Kind, Option<BTreeSet<String>>> {
        let mut all: BTreeMap<Kind, Option<BTreeSet<String>>> = BTreeMap::new();
        for (path, blob) in self.files() {
            let Some(kind) = tasks::defined_by(path) else { continue };
            let known = all.entry(kind).or_insert(Some(BTreeSet::new()));
            match blobs.text(blob).ok().and_then(|text| tasks::parse(kind, text.as_str())) {
                Some(tasks) => known.iter_mut().for_each(|known| known.extend(tasks.keys().cloned())),
                None if !path.contains('/') => *known = None,
                None => {}
            }
        }
        all
    }
}

/// How a longer path would end if it were the one meant.
pub(super) fn tail(name: &Name) -> String {
    format!("/{}", name.path().trim_start_matches("./").trim_end_matches('/'))
}
