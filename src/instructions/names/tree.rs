//! Looking names up in one tree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::name::{NameKind, ReferenceName};
use super::tasks;
use crate::domain::{Oid, Text, Unreadable, paths};
use crate::git::Repo;
use crate::git::entries::TreeEntry;
use crate::instructions::sections::Sections;

/// Reads files, and records those that it could not, so that callers may skip them and the gap is still reported.
pub struct Blobs<'r> {
    pub repo: &'r Repo,
    gaps: Mutex<Gaps>,
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Gaps {
    /// The blobs that are absent from a partial clone.
    pub missing: BTreeSet<Oid>,
    /// A message for each instruction file that could not be read.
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
        let text = self.repo.text(blob);
        if matches!(text, Err(Unreadable::Missing)) {
            self.gaps().missing.insert(blob);
        }
        text
    }

    /// Reads an instruction file. Any reason why it cannot be read is a gap.
    pub fn instructions(&self, path: &str, blob: Oid) -> Option<Text> {
        match self.text(blob) {
            Ok(text) => Some(text),
            Err(why) => {
                self.gaps().unread.insert(format!("{path} is {why}"));
                None
            }
        }
    }

    /// Whether a file has a heading or a task. Returns `None` if that cannot be told.
    pub(in crate::instructions) fn has_inner(&self, kind: NameKind, inner: &str, blob: Oid) -> Option<bool> {
        let text = self.text(blob).ok()?;
        Some(match kind {
            NameKind::Anchor => {
                let inner = percent_encoding::percent_decode_str(inner).decode_utf8_lossy();
                Sections::of("any.md", &text).find(&inner).is_some() || text.as_str().contains(&format!("=\"{inner}\""))
            }
            _ => tasks::parse(kind, text.as_str())?.keys().any(|task| tasks::takes(task, inner)),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Presence {
    Present,
    /// A path that is not where it says, although a longer one ends with it.
    Elsewhere,
    Missing,
}

pub struct Tree {
    pub id: Oid,
    entries: Vec<(String, TreeEntry)>,
    by_file_name: FxHashMap<String, Vec<usize>>,
    /// The names of the tasks of each kind, or `None` where any name may be one.
    tasks: OnceLock<BTreeMap<NameKind, Option<BTreeSet<String>>>>,
}

impl Tree {
    pub fn read(repo: &Repo, id: Oid) -> Result<Self> {
        let entries: Vec<(String, TreeEntry)> =
            repo.differences(None, id)?.into_iter().filter_map(|added| Some((added.path, added.after?))).collect();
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

    fn namesakes(&self, path: &str) -> impl Iterator<Item = &(String, TreeEntry)> {
        self.by_file_name.get(paths::file_name(path)).into_iter().flatten().map(|&index| &self.entries[index])
    }

    pub(in crate::instructions) fn entry(&self, path: &str) -> Option<TreeEntry> {
        self.namesakes(path).find(|(other, _)| other == path).map(|(_, entry)| *entry)
    }

    pub fn file(&self, path: &str) -> Option<Oid> {
        self.entry(path)?.file()
    }

    /// Whether a path exists. One that leads through a symbolic link or into a submodule is taken to.
    pub fn has(&self, path: &str) -> bool {
        self.entry(path).is_some()
            || path
                .match_indices('/')
                .any(|(end, _)| matches!(self.entry(&path[..end]), Some(TreeEntry::LinkOrSubmodule(_))))
    }

    /// Returns how many paths end with the name.
    pub fn endings(&self, name: &ReferenceName) -> usize {
        let tail = tail(name);
        self.namesakes(&tail).filter(|(path, _)| path.ends_with(&tail)).count()
    }

    /// Looks up a name that stands in `file`. A symbol always counts as present here, since it takes a search of the code.
    pub fn presence(&self, blobs: &Blobs<'_>, file: &str, name: &ReferenceName) -> Presence {
        let candidates = name.candidates(file);
        let is_present = match name.kind {
            NameKind::Symbol => true,
            // A missing file is the link's fault, and is reported once.
            NameKind::Anchor => (candidates.iter().find_map(|path| self.file(path)))
                .is_none_or(|blob| blobs.has_inner(NameKind::Anchor, name.inner(), blob) != Some(false)),
            NameKind::Script | NameKind::Make | NameKind::Just => {
                let known = self.tasks.get_or_init(|| self.read_tasks(blobs)).get(&name.kind);
                let takes_it = |known: &BTreeSet<String>| known.iter().any(|task| tasks::takes(task, name.inner()));
                known.is_some_and(|known| known.as_ref().is_none_or(takes_it))
                    || (name.kind == NameKind::Make && self.has(name.inner()))
            }
            _ => candidates.is_empty() || candidates.iter().any(|path| self.has(path)),
        };
        if is_present {
            Presence::Present
        } else if name.kind == NameKind::Path && self.endings(name) > 0 {
            Presence::Elsewhere
        } else {
            Presence::Missing
        }
    }

    /// A task counts wherever it is defined, since the reader may be in any folder.
    fn read_tasks(&self, blobs: &Blobs<'_>) -> BTreeMap<NameKind, Option<BTreeSet<String>>> {
        let mut all: BTreeMap<NameKind, Option<BTreeSet<String>>> = BTreeMap::new();
        for (path, blob) in self.files() {
            let Some(kind) = tasks::defined_by(path) else { continue };
            let known = all.entry(kind).or_insert(Some(BTreeSet::new()));
            match blobs.text(blob).ok().and_then(|text| tasks::parse(kind, text.as_str())) {
                Some(tasks) => {
                    if let Some(known) = known {
                        known.extend(tasks.into_keys());
                    }
                }
                // If the manifest at the root does not tell its tasks, no task of that kind counts as missing.
                None if !path.contains('/') => *known = None,
                None => log::debug!("the tasks in {path} could not be listed"),
            }
        }
        all
    }
}

/// Returns the name with a slash in front, which is how a longer path would end if it were the one meant.
pub(in crate::instructions) fn tail(name: &ReferenceName) -> String {
    format!("/{}", name.path().trim_start_matches("./").trim_end_matches('/'))
}
