//! Listing and comparing trees. Only trees are read, so a missing blob never gets in the way.

use std::cmp::Ordering;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use bstr::ByteSlice;
use bytes::Bytes;
use gix::objs::TreeRefIter;
use gix::objs::tree::EntryMode;

use super::Repo;
use super::repo::from_gix;
use crate::domain::words::grouped;
use crate::domain::{Oid, Text};

/// Git's own limit on the depth of a tree is of this order; a crafted one could exhaust the stack.
pub(super) const MAX_DEPTH: usize = 512;
/// A few crafted trees that name each other many times over hold a billion files.
const MAX_ENTRIES: usize = 1_000_000;
/// A longer path counts as several entries.
const USUAL_PATH_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEntry {
    pub path: Arc<str>,
    pub blob: Oid,
}

/// A regular file that differs between a tree and each of the trees it is compared with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: Arc<str>,
    pub after: Option<Oid>,
    /// The file in each of the other trees.
    pub before: Vec<Option<Oid>>,
}

impl Repo {
    /// Every regular file, in git's order.
    pub fn files(&self, tree: Oid) -> Result<Vec<FileEntry>> {
        let changes = self.changes(tree, &[None])?.into_iter();
        Ok(changes.filter_map(|change| Some(FileEntry { blob: change.after?, path: change.path })).collect())
    }

    /// The files of `tree` that match none of `others`: an ordinary diff for one, a combined diff for more.
    pub fn changes(&self, tree: Oid, others: &[Option<Oid>]) -> Result<Vec<FileChange>> {
        let sides: Vec<_> = std::iter::once(Some(tree)).chain(others.iter().copied()).collect();
        let mut changes = Vec::new();
        self.compare(&sides, "", 0, &mut 0, &mut changes)?;
        Ok(changes)
    }

    fn compare(
        &self,
        sides: &[Option<Oid>],
        prefix: &str,
        depth: usize,
        entries: &mut usize,
        changes: &mut Vec<FileChange>,
    ) -> Result<()> {
        let read = |side: &Option<Oid>| side.map_or(Ok(Bytes::new()), |tree| self.tree_bytes(tree));
        let data: Vec<Bytes> = sides.iter().map(read).collect::<Result<_>>()?;
        let mut rests: Vec<&[u8]> = data.iter().map(|data| &data[..]).collect();
        let hash = self.gix().object_hash();
        let (mut firsts, mut row) = (Vec::with_capacity(sides.len()), Vec::with_capacity(sides.len()));
        loop {
            skip_shared(&mut rests, hash);
            firsts.clear();
            for rest in &rests {
                firsts.push(TreeRefIter::from_bytes(rest, hash).next().transpose().context("a tree is malformed")?);
            }
            let Some(&next) = firsts.iter().flatten().min() else { break };
            row.clear();
            for (rest, first) in rests.iter_mut().zip(&firsts) {
                let here = first.filter(|entry| entry.cmp(&next) == Ordering::Equal);
                row.push(here.filter(|entry| entry.mode.is_tree() || entry.mode.is_blob()).map(|entry| entry.oid));
                if here.is_some() {
                    *rest = entry_length(rest, hash).and_then(|length| rest.get(length..)).unwrap_or_default();
                }
            }
            if row[1..].contains(&row[0]) {
                continue;
            }
            let ids: Vec<Option<Oid>> = row.iter().map(|id| id.map(from_gix)).collect();
            let path = [prefix, &next.filename.to_str_lossy(), if next.mode.is_tree() { "/" } else { "" }].concat();
            *entries += 1 + path.len() / USUAL_PATH_BYTES;
            ensure_within_limits(depth, *entries)?;
            if next.mode.is_tree() {
                self.compare(&ids, &path, depth + 1, entries, changes)?;
            } else {
                changes.push(FileChange { path: path.into(), after: ids[0], before: ids[1..].to_vec() });
            }
        }
        Ok(())
    }

    /// The blob of the regular file at `path`.
    pub fn file(&self, tree: Oid, path: &str) -> Result<Option<Oid>> {
        self.lookup(tree, path, EntryMode::is_blob)
    }

    /// The tree of the folder at `path`.
    pub fn folder(&self, tree: Oid, path: &str) -> Result<Option<Oid>> {
        self.lookup(tree, path, EntryMode::is_tree)
    }

    pub(super) fn lookup(&self, tree: Oid, path: &str, is_wanted: fn(&EntryMode) -> bool) -> Result<Option<Oid>> {
        let mut found = tree;
        let mut components = path.split('/').peekable();
        while let Some(name) = components.next() {
            let data = self.tree_bytes(found)?;
            let (last, is_lossy) = (components.peek().is_none(), name.contains(char::REPLACEMENT_CHARACTER));
            let entries = TreeRefIter::from_bytes(&data, self.gix().object_hash());
            let entry = entries
                .map_while(Result::ok)
                .find(|entry| entry.filename == name || (is_lossy && entry.filename.to_str_lossy() == name));
            match entry.filter(|entry| if last { is_wanted(&entry.mode) } else { entry.mode.is_tree() }) {
                Some(entry) => found = from_gix(entry.oid),
                None => return Ok(None),
            }
        }
        Ok(Some(found))
    }

    /// The text of the file at `path`, if there is such a file.
    pub fn file_text(&self, tree: Oid, path: &str) -> Result<Option<Text>> {
        self.file(tree, path)?.map(|blob| self.text(blob)).transpose().map_err(|why| anyhow!("{path} is {why}"))
    }

    /// Where a path leads once symbolic links are followed, whether or not anything is there. `None` if it leaves
    /// the repository.
    pub fn follow_links(&self, tree: Oid, path: &str) -> Option<String> {
        let mut rest: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let (mut real, mut hops): (Vec<String>, _) = (Vec::new(), 0);
        while let Some(part) = rest.pop() {
            match &*part {
                "" | "." => continue,
                ".." => drop(real.pop()?),
                name if name.eq_ignore_ascii_case(".git") || hops > 16 => return None,
                _ => real.push(part),
            }
            if let Some(link) = self.lookup(tree, &real.join("/"), EntryMode::is_link).ok()? {
                let target = String::from_utf8(self.blob(link).ok()?).ok().filter(|target| !target.starts_with('/'))?;
                rest.extend(target.rsplit('/').map(str::to_owned));
                real.pop();
                hops += 1;
            }
        }
        Some(real.join("/"))
    }
}

pub(super) fn ensure_within_limits(depth: usize, entries: usize) -> Result<()> {
    ensure!(depth < MAX_DEPTH, "folders nest more than {MAX_DEPTH} deep");
    ensure!(entries <= MAX_ENTRIES, "a tree has more than {} files and folders", grouped(MAX_ENTRIES));
    Ok(())
}

/// An entry is a mode and a name, a zero byte, and an id.
fn entry_length(entries: &[u8], hash: gix::hash::Kind) -> Option<usize> {
    memchr::memchr(0, entries).map(|end| end + 1 + hash.len_in_bytes())
}

/// Passes the entries that every side starts with. That is nearly all, and their bytes are enough to tell.
fn skip_shared(sides: &mut [&[u8]], hash: gix::hash::Kind) {
    let Some(common) = sides[1..].iter().map(|other| common_prefix(sides[0], other)).min() else { return };
    let mut shared = 0;
    while let Some(length) = entry_length(&sides[0][shared..common], hash).filter(|length| shared + length <= common) {
        shared += length;
    }
    sides.iter_mut().for_each(|side| *side = &side[shared..]);
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let whole = 16 * a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0).take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}
