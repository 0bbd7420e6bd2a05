//! Comparing trees. Only trees are read, so a missing blob never gets in the way.
//!
//! [`Repo::differing_entries`] compares one folder. [`Repo::changes`] and [`Repo::differences`] are two ways to descend
//! through it: the first is about regular files, and the second about every name.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use bytes::Bytes;
use gix::objs::TreeRefIter;
use gix::objs::tree::EntryRef;

use super::Repo;
use super::repo::from_gix;
use crate::domain::Oid;
use crate::domain::words::grouped;

/// Git's own limit on the depth of a tree is of this order. A crafted tree could otherwise exhaust the stack.
pub(super) const MAX_DEPTH: usize = 512;
/// A few crafted trees that name each other many times over can hold a billion files.
const MAX_ENTRIES: usize = 1_000_000;
/// A longer path counts as several entries towards [`MAX_ENTRIES`].
const USUAL_PATH_BYTES: usize = 256;

/// What a tree has under one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TreeEntry {
    File(Oid),
    Folder(Oid),
    /// A symbolic link or a submodule. What lies beneath it is not in this tree.
    LinkOrSubmodule(Oid),
}

impl TreeEntry {
    pub(super) fn of(entry: EntryRef<'_>) -> Self {
        let id = from_gix(entry.oid);
        if entry.mode.is_tree() {
            Self::Folder(id)
        } else if entry.mode.is_blob() {
            Self::File(id)
        } else {
            Self::LinkOrSubmodule(id)
        }
    }

    pub fn file(self) -> Option<Oid> {
        if let Self::File(blob) = self { Some(blob) } else { None }
    }

    pub(super) fn folder(self) -> Option<Oid> {
        if let Self::Folder(tree) = self { Some(tree) } else { None }
    }
}

/// A regular file that differs between a tree and each of the trees that it is compared with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: Arc<str>,
    pub after: Option<Oid>,
    /// The file's blob in each of the other trees.
    pub before: Vec<Option<Oid>>,
}

/// A name under which two trees have different things.
pub struct Difference {
    pub path: String,
    pub before: Option<TreeEntry>,
    pub after: Option<TreeEntry>,
}

/// One name in a folder, with what each of the compared trees has there.
struct ComparedName {
    name: String,
    entries: Vec<Option<TreeEntry>>,
}

/// The changes that have been found so far, and how many entries it took to find them.
#[derive(Default)]
struct ChangeList {
    changes: Vec<FileChange>,
    entries_visited: usize,
}

impl Repo {
    /// The regular files of `tree` that match none of `others`, in git's order. With one other tree this is an ordinary
    /// diff, and with more it is a combined diff. `None` is the empty tree.
    pub fn changes(&self, tree: Oid, others: &[Option<Oid>]) -> Result<Vec<FileChange>> {
        let trees: Vec<Option<Oid>> = std::iter::once(Some(tree)).chain(others.iter().copied()).collect();
        let mut list = ChangeList::default();
        self.add_changes(&trees, "", 0, &mut list)?;
        Ok(list.changes)
    }

    fn add_changes(&self, trees: &[Option<Oid>], prefix: &str, depth: usize, list: &mut ChangeList) -> Result<()> {
        for ComparedName { name, entries } in self.differing_entries(trees)? {
            let is_folder = entries.iter().flatten().any(|entry| entry.folder().is_some());
            let id_of = if is_folder { TreeEntry::folder } else { TreeEntry::file };
            let mut ids: Vec<Option<Oid>> = entries.into_iter().map(|entry| entry.and_then(id_of)).collect();
            // Links and submodules count as absent, which can make the sides equal after all.
            if ids[1..].contains(&ids[0]) {
                continue;
            }
            let path = [prefix, &name, if is_folder { "/" } else { "" }].concat();
            list.entries_visited += 1 + path.len() / USUAL_PATH_BYTES;
            ensure_within_limits(depth, list.entries_visited)?;
            if is_folder {
                self.add_changes(&ids, &path, depth + 1, list)?;
            } else {
                let after = ids.remove(0);
                list.changes.push(FileChange { path: path.into(), after, before: ids });
            }
        }
        Ok(())
    }

    /// Every name that differs between two trees, including folders, links and submodules. A folder comes before what it
    /// holds. If `before` is `None`, every name differs.
    pub fn differences(&self, before: Option<Oid>, after: Oid) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        let mut folders = vec![(String::new(), 0, [Some(after), before])];
        while let Some((prefix, depth, trees)) = folders.pop() {
            ensure_within_limits(depth, differences.len())?;
            // Git sorts a file and a folder of the same name apart. Here they are one difference.
            let mut by_name: BTreeMap<String, Difference> = BTreeMap::new();
            for ComparedName { name, entries } in self.differing_entries(&trees)? {
                let path = [&*prefix, &name].concat();
                let difference = by_name.entry(name).or_insert(Difference { path, before: None, after: None });
                difference.after = difference.after.or(entries[0]);
                difference.before = difference.before.or(entries[1]);
            }
            for difference in by_name.into_values() {
                let subtrees = [difference.after, difference.before].map(|entry| entry.and_then(TreeEntry::folder));
                if subtrees != [None, None] {
                    folders.push((format!("{}/", difference.path), depth + 1, subtrees));
                }
                differences.push(difference);
            }
        }
        Ok(differences)
    }

    /// The names directly in these trees under which the first tree matches none of the others, in git's order.
    fn differing_entries(&self, trees: &[Option<Oid>]) -> Result<Vec<ComparedName>> {
        let hash = self.gix().object_hash();
        let read = |tree: &Option<Oid>| tree.map_or(Ok(Bytes::new()), |tree| self.tree_bytes(tree));
        let contents: Vec<Bytes> = trees.iter().map(read).collect::<Result<_>>()?;
        // Entries are sorted, so this is a merge. Each side is the bytes of the entries that it has left.
        let mut sides: Vec<&[u8]> = contents.iter().map(|bytes| &bytes[..]).collect();
        let mut first_entries = Vec::with_capacity(sides.len());
        let mut differing = Vec::new();
        loop {
            skip_shared_entries(&mut sides, hash);
            first_entries.clear();
            for side in &sides {
                let first = TreeRefIter::from_bytes(side, hash).next().transpose();
                first_entries.push(first.context("a tree is malformed")?);
            }
            let Some(&least) = first_entries.iter().flatten().min() else { return Ok(differing) };
            let mut entries = Vec::with_capacity(sides.len());
            for (side, first) in sides.iter_mut().zip(&first_entries) {
                let entry = first.filter(|entry| entry.cmp(&least) == Ordering::Equal);
                if entry.is_some() {
                    *side = entry_length(side, hash).and_then(|length| side.get(length..)).unwrap_or_default();
                }
                entries.push(entry.map(TreeEntry::of));
            }
            if !entries[1..].contains(&entries[0]) {
                differing.push(ComparedName { name: least.filename.to_str_lossy().into_owned(), entries });
            }
        }
    }
}

fn ensure_within_limits(depth: usize, entries: usize) -> Result<()> {
    ensure!(depth < MAX_DEPTH, "folders nest more than {MAX_DEPTH} deep");
    ensure!(entries <= MAX_ENTRIES, "a tree has more than {} files and folders", grouped(MAX_ENTRIES));
    Ok(())
}

/// The length of the first entry, which is a mode and a name, a zero byte, and an id.
fn entry_length(entries: &[u8], hash: gix::hash::Kind) -> Option<usize> {
    memchr::memchr(0, entries).map(|end| end + 1 + hash.len_in_bytes())
}

/// Skips the entries that every side starts with. That is nearly all of them, and their bytes are enough to tell.
fn skip_shared_entries(sides: &mut [&[u8]], hash: gix::hash::Kind) {
    let Some(common) = sides[1..].iter().map(|other| common_prefix_length(sides[0], other)).min() else { return };
    let mut shared = 0;
    while let Some(length) = entry_length(&sides[0][shared..common], hash)
        && shared + length <= common
    {
        shared += length;
    }
    for side in sides {
        *side = &side[shared..];
    }
}

/// Compares 16 bytes at a time, and then the rest one by one.
fn common_prefix_length(a: &[u8], b: &[u8]) -> usize {
    let chunks = a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0);
    let whole = 16 * chunks.take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}
