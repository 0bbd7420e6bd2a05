//! Following names from tree to tree. Unlike in [`Repo::changes`], folders, links and submodules count.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use gix::objs::TreeRefIter;

use super::Repo;
use super::tree_diff::MAX_DEPTH;
pub use super::tree_diff::{Difference, TreeEntry};
use crate::domain::Oid;

impl Repo {
    /// What a tree has at a path.
    pub fn entry(&self, tree: Oid, path: &str) -> Result<Option<TreeEntry>> {
        let changed = WatchedPaths::new([path]).move_to(self, tree)?;
        Ok(changed.into_iter().next().and_then(|(_, entry)| entry))
    }

    /// Whether the `.gitignore` files that are committed in a tree would ignore a path, as a file or as a folder.
    pub fn ignores(&self, tree: Oid, path: &str) -> bool {
        let slashes: Vec<usize> = path.match_indices('/').map(|(slash, _)| slash).collect();
        let mut search = gix::ignore::Search::default();
        for folder in std::iter::once("").chain(slashes.iter().map(|&slash| &path[..=slash])) {
            let source = format!("{folder}.gitignore");
            let added = self.file_text(tree, &source).and_then(|text| {
                if let Some(text) = text {
                    search.add_patterns_buffer(
                        text.as_str().as_bytes(),
                        &source,
                        Some(Path::new("")),
                        <_>::default(),
                    )?;
                }
                Ok(())
            });
            // Git too goes on without a file that it cannot read.
            if let Err(error) = added {
                log::debug!("skipped {source}: {error:#}");
            }
        }
        // A path is also ignored if any folder above it is.
        slashes.into_iter().chain([path.len()]).any(|end| {
            let case = gix::glob::pattern::Case::Sensitive;
            let found = search.pattern_matching_relative_path(path[..end].into(), Some(true), case);
            found.is_some_and(|found| !found.pattern.is_negative())
        })
    }
}

/// A few paths that are followed from tree to tree, stored as a trie of their components. Only the folders above them
/// that have changed are read.
#[derive(Default)]
pub struct WatchedPaths {
    /// The whole path, if this component is the last of one that is followed.
    path: Option<String>,
    /// What the last tree had here.
    entry: Option<TreeEntry>,
    children: BTreeMap<String, WatchedPaths>,
}

impl WatchedPaths {
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let mut root = Self::default();
        for path in paths.into_iter().filter(|path| path.matches('/').count() < MAX_DEPTH) {
            let mut node = &mut root;
            for name in path.split('/') {
                node = node.children.entry(name.into()).or_default();
            }
            node.path = Some(path.into());
        }
        root
    }

    /// Returns the paths at which this tree differs from the last one, each with what is there now.
    pub fn move_to(&mut self, repo: &Repo, tree: Oid) -> Result<Vec<(String, Option<TreeEntry>)>> {
        let mut changed = Vec::new();
        self.update(repo, Some(TreeEntry::Folder(tree)), &mut changed)?;
        Ok(changed)
    }

    fn update(
        &mut self,
        repo: &Repo,
        entry: Option<TreeEntry>,
        changed: &mut Vec<(String, Option<TreeEntry>)>,
    ) -> Result<()> {
        if self.entry == entry {
            return Ok(());
        }
        self.entry = entry;
        if let Some(path) = &self.path {
            changed.push((path.clone(), entry));
        }
        let mut found: BTreeMap<String, TreeEntry> = BTreeMap::new();
        if let Some(TreeEntry::Folder(tree)) = entry
            && !self.children.is_empty()
        {
            let bytes = repo.tree_bytes(tree)?;
            for child in TreeRefIter::from_bytes(&bytes, repo.gix().object_hash()) {
                let child = child.context("a tree is malformed")?;
                let name = child.filename.to_str_lossy();
                if self.children.contains_key(&*name) {
                    found.insert(name.into_owned(), TreeEntry::of(child));
                }
            }
        }
        for (name, child) in &mut self.children {
            child.update(repo, found.get(name).copied(), changed)?;
        }
        Ok(())
    }
}
