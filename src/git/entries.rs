//! Trees seen as names. Unlike in [`Repo::changes`], folders, links and submodules count.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use gix::objs::{Kind, TreeRefIter};

use super::Repo;
use super::repo::from_gix;
use super::trees::{MAX_DEPTH, ensure_within_limits};
use crate::domain::Oid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    File(Oid),
    Folder(Oid),
    /// A symbolic link or a submodule: what lies beneath it is not in this tree.
    Portal(Oid),
}

impl Entry {
    pub fn file(self) -> Option<Oid> {
        if let Self::File(blob) = self { Some(blob) } else { None }
    }

    fn folder(self) -> Option<Oid> {
        if let Self::Folder(tree) = self { Some(tree) } else { None }
    }
}

pub struct Difference {
    pub path: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Repo {
    fn each_entry(&self, tree: Option<Oid>, mut visit: impl FnMut(&str, Entry)) -> Result<()> {
        let Some(tree) = tree else { return Ok(()) };
        let data = self.object(tree, Kind::Tree)?;
        for entry in TreeRefIter::from_bytes(&data, self.gix().object_hash()) {
            let entry = entry.context("a tree is malformed")?;
            let kind = match entry.mode {
                mode if mode.is_tree() => Entry::Folder,
                mode if mode.is_blob() => Entry::File,
                _ => Entry::Portal,
            };
            visit(&entry.filename.to_str_lossy(), kind(from_gix(entry.oid)));
        }
        Ok(())
    }

    pub fn entry(&self, tree: Oid, path: &str) -> Result<Option<Entry>> {
        let mut watch = Watch::new([path]);
        Ok(watch.move_to(self, tree)?.pop().and_then(|(_, entry)| entry))
    }

    /// Every name that differs between two trees, each folder before what it holds. From `None`, that is every name.
    pub fn differences(&self, before: Option<Oid>, after: Oid) -> Result<Vec<Difference>> {
        let (mut found, mut folders) = (Vec::new(), vec![(String::new(), 0, [before, Some(after)])]);
        while let Some((prefix, depth, trees)) = folders.pop() {
            ensure_within_limits(depth, found.len())?;
            let mut names: BTreeMap<String, [Option<Entry>; 2]> = BTreeMap::new();
            for (side, tree) in trees.into_iter().enumerate() {
                self.each_entry(tree, |name, entry| {
                    names.entry([&prefix, name].concat()).or_default()[side] = Some(entry);
                })?;
            }
            for (path, [before, after]) in names.into_iter().filter(|(_, [before, after])| before != after) {
                let trees = [before, after].map(|entry| entry.and_then(Entry::folder));
                folders.extend((trees != [None, None]).then(|| (format!("{path}/"), depth + 1, trees)));
                found.push(Difference { path, before, after });
            }
        }
        Ok(found)
    }

    /// Whether the `.gitignore` files committed in a tree would ignore a path, as a file or as a folder.
    pub fn ignores(&self, tree: Oid, path: &str) -> bool {
        let mut search = gix::ignore::Search::default();
        let ends = || path.match_indices('/').map(|(at, _)| at);
        for folder in std::iter::once("").chain(ends().map(|end| &path[..=end])) {
            let source = format!("{folder}.gitignore");
            if let Ok(Some(text)) = self.file_text(tree, &source) {
                let _ = search.add_patterns_buffer(text.as_str().as_bytes(), source, Some("".as_ref()), <_>::default());
            }
        }
        ends().chain([path.len()]).any(|end| {
            let case = gix::glob::pattern::Case::Sensitive;
            let found = search.pattern_matching_relative_path(path[..end].into(), Some(true), case);
            found.is_some_and(|found| !found.pattern.is_negative())
        })
    }
}

/// A few paths, followed from tree to tree. Only the folders above them that changed are read.
#[derive(Default)]
pub struct Watch {
    /// Set if this very name is watched.
    path: Option<String>,
    entry: Option<Entry>,
    below: BTreeMap<String, Watch>,
}

impl Watch {
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let mut root = Self::default();
        for path in paths.into_iter().filter(|path| path.matches('/').count() < MAX_DEPTH) {
            let last = path.split('/').fold(&mut root, |folder, name| folder.below.entry(name.into()).or_default());
            last.path = Some(path.into());
        }
        root
    }

    /// The paths that differ from the tree before this one, with what is there now.
    pub fn move_to(&mut self, repo: &Repo, tree: Oid) -> Result<Vec<(String, Option<Entry>)>> {
        let mut changed = Vec::new();
        self.update(repo, Some(Entry::Folder(tree)), &mut changed)?;
        Ok(changed)
    }

    fn update(&mut self, repo: &Repo, entry: Option<Entry>, changed: &mut Vec<(String, Option<Entry>)>) -> Result<()> {
        if std::mem::replace(&mut self.entry, entry) == entry {
            return Ok(());
        }
        changed.extend(self.path.clone().map(|path| (path, entry)));
        let mut found: BTreeMap<String, Entry> = BTreeMap::new();
        repo.each_entry(entry.and_then(Entry::folder).filter(|_| !self.below.is_empty()), |name, entry| {
            found.extend(self.below.contains_key(name).then(|| (name.into(), entry)));
        })?;
        self.below.iter_mut().try_for_each(|(name, below)| below.update(repo, found.get(name).copied(), changed))
    }
}
