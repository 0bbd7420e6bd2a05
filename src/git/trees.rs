//! Listing a tree, and looking up paths in it.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use bstr::ByteSlice;
use gix::objs::TreeRefIter;
use gix::objs::tree::EntryMode;

use super::Repo;
use super::repo::from_gix;
use crate::domain::{Oid, Text};

/// A path that needs more symbolic links than this to be followed is taken for a loop.
const MAX_LINKS_FOLLOWED: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEntry {
    pub path: Arc<str>,
    pub blob: Oid,
}

impl Repo {
    /// Every regular file, in git's order.
    pub fn files(&self, tree: Oid) -> Result<Vec<FileEntry>> {
        let added = self.changes(tree, &[None])?.into_iter();
        Ok(added.filter_map(|change| Some(FileEntry { blob: change.after?, path: change.path })).collect())
    }

    /// The blob of the regular file at `path`.
    pub fn file(&self, tree: Oid, path: &str) -> Result<Option<Oid>> {
        self.lookup(tree, path, EntryMode::is_blob)
    }

    /// The tree of the folder at `path`.
    pub fn folder(&self, tree: Oid, path: &str) -> Result<Option<Oid>> {
        self.lookup(tree, path, EntryMode::is_tree)
    }

    /// The id of the entry at `path`, if it has the wanted mode.
    pub(super) fn lookup(&self, tree: Oid, path: &str, is_wanted: fn(&EntryMode) -> bool) -> Result<Option<Oid>> {
        let mut current = tree;
        let mut components = path.split('/').peekable();
        while let Some(name) = components.next() {
            let Some((mode, id)) = self.child(current, name)? else { return Ok(None) };
            let has_right_mode = if components.peek().is_none() { is_wanted(&mode) } else { mode.is_tree() };
            if !has_right_mode {
                return Ok(None);
            }
            current = id;
        }
        Ok(Some(current))
    }

    fn child(&self, tree: Oid, name: &str) -> Result<Option<(EntryMode, Oid)>> {
        // A name that is not UTF-8 was listed with replacement characters, and must be found again by that spelling.
        let is_lossy = name.contains(char::REPLACEMENT_CHARACTER);
        let bytes = self.tree_bytes(tree)?;
        for entry in TreeRefIter::from_bytes(&bytes, self.gix().object_hash()) {
            let entry = entry.context("a tree is malformed")?;
            if entry.filename == name || (is_lossy && entry.filename.to_str_lossy() == name) {
                return Ok(Some((entry.mode, from_gix(entry.oid))));
            }
        }
        Ok(None)
    }

    /// The text of the file at `path`, if there is such a file.
    pub fn file_text(&self, tree: Oid, path: &str) -> Result<Option<Text>> {
        let Some(blob) = self.file(tree, path)? else { return Ok(None) };
        self.text(blob).map(Some).map_err(|why| anyhow!("{path} is {why}"))
    }

    /// Where a path leads once symbolic links are followed, whether or not anything is there. `None` if it leaves the
    /// repository, or if an object on the way cannot be read, since it then cannot be shown to stay inside.
    pub fn follow_links(&self, tree: Oid, path: &str) -> Option<String> {
        // The components that are still to be resolved, with the next one last.
        let mut remaining: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let mut resolved: Vec<String> = Vec::new();
        let mut links_followed = 0;
        while let Some(component) = remaining.pop() {
            match &*component {
                "" | "." => continue,
                ".." => {
                    resolved.pop()?;
                }
                name if name.eq_ignore_ascii_case(".git") || links_followed > MAX_LINKS_FOLLOWED => return None,
                _ => resolved.push(component),
            }
            if let Some(link) = self.lookup(tree, &resolved.join("/"), EntryMode::is_link).ok()? {
                let target = String::from_utf8(self.blob(link).ok()?).ok()?;
                if target.starts_with('/') {
                    return None;
                }
                remaining.extend(target.rsplit('/').map(str::to_owned));
                resolved.pop();
                links_followed += 1;
            }
        }
        Some(resolved.join("/"))
    }
}
