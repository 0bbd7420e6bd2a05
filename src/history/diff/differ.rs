//! Comparing a commit with its parents: pairing renamed files, comparing each file's lines, and finding moved ones.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use thread_local::ThreadLocal;

use super::commit_diff::{CommitDiff, FileDiff, FileVersion};
use super::generated::Generated;
use super::hunks::{self, Hunk, push_line};
use super::rename_similarity::{FileLines, RenameIndex};
use super::{moves, notebook};
use crate::domain::{Oid, Text, paths};
use crate::git::{FileChange, Repo, SizedCache};
use crate::syntax;

/// Beyond this many pairs of a deleted and an added file, only files of the same name are paired.
const MAX_RENAME_PAIRS: usize = 2_500;
/// When more generated files change at once, none of them is the companion of anything in particular.
const MAX_REGENERATED_FILES: usize = 20;
/// A commit that adds more files than this is searched for copies.
const MAX_NEW_FILES_WITHOUT_COPIES: usize = 50;
const RECENT_DIFF_BYTES: usize = 4 << 20;

/// The files that one thread compared last, by their old and new blobs. A squash repeats the diff of every file that
/// its pull request touched only once.
type RecentDiffs = SizedCache<(Option<Oid>, Option<Oid>), Arc<FileDiff>>;

pub struct Differ<'a> {
    pub repo: &'a Repo,
    pub generated: &'a Generated,
    recent: ThreadLocal<RefCell<RecentDiffs>>,
}

impl<'a> Differ<'a> {
    pub fn new(repo: &'a Repo, generated: &'a Generated) -> Self {
        Self { repo, generated, recent: ThreadLocal::new() }
    }

    /// Compares an ordinary commit's tree with that of its parent, if it has one.
    pub fn commit(&self, tree: Oid, parent: Option<Oid>) -> Result<CommitDiff> {
        let mut changes = self.repo.changes(tree, &[parent])?;
        let mut regenerated: Vec<FileChange> =
            changes.extract_if(.., |change| self.generated.covers(&change.path)).collect();
        let mut diff = CommitDiff { files: take_exact_renames(&mut changes), ..CommitDiff::default() };
        diff.files.extend(self.take_bulk_copies(&mut changes, parent)?);
        for change in changes {
            let unread_before = diff.unread.len();
            match self.compare(version(&change, change.before[0]), version(&change, change.after), &mut diff) {
                Some(file) => diff.files.push(file),
                None if diff.unread.len() == unread_before => regenerated.push(change),
                None => {}
            }
        }
        regenerated.retain(|change| {
            change.before[0].is_some() && change.after.is_some() && Generated::is_output(&change.path)
        });
        if regenerated.len() <= MAX_REGENERATED_FILES {
            diff.regenerated = regenerated.into_iter().map(|change| change.path).collect();
        }
        self.pair_similar_files(&mut diff);
        diff.moves = moves::mark(&mut diff.files);
        diff.files.shrink_to_fit();
        Ok(diff)
    }

    /// If a commit adds many files, takes out of `changes` those that only repeat another file: one that the parent has,
    /// or that comes earlier in the commit. Nobody wrote their lines here, so they are not read.
    fn take_bulk_copies(&self, changes: &mut Vec<FileChange>, parent: Option<Oid>) -> Result<Vec<FileDiff>> {
        let new_blob = |change: &FileChange| change.after.filter(|_| change.before[0].is_none());
        if changes.iter().filter_map(new_blob).count() <= MAX_NEW_FILES_WITHOUT_COPIES {
            return Ok(Vec::new());
        }
        let mut known = FxHashSet::default();
        if let Some(parent) = parent {
            known.extend(self.repo.files(parent)?.into_iter().map(|file| file.blob));
        }
        let mut copies = Vec::new();
        for copy in changes.extract_if(.., |change| new_blob(change).is_some_and(|blob| !known.insert(blob))) {
            copies.push(FileDiff {
                before: None,
                after: version(&copy, copy.after),
                hunks: Vec::new(),
                resaved: false,
            });
        }
        Ok(copies)
    }

    /// Compares a squash with its parent, and also with `head`, the tree of the pull request that its lines came from.
    pub fn squash(&self, tree: Oid, parent: Option<Oid>, head: Oid) -> Result<CommitDiff> {
        let mut diff = self.commit(tree, parent)?;
        for change in self.changes(tree, &[parent, Some(head)])? {
            self.compare_with_sides(&change, &change.before[1..], &mut diff);
        }
        Ok(diff)
    }

    /// Compares a merge with its parents. Only a file that differs from every parent is a new version.
    pub fn merge(&self, tree: Oid, parents: &[Option<Oid>]) -> Result<CommitDiff> {
        let mut diff = CommitDiff::default();
        for change in self.changes(tree, parents)? {
            self.compare_with_sides(&change, &change.before, &mut diff);
        }
        Ok(diff)
    }

    /// Like [`Repo::changes`], without generated files.
    pub fn changes(&self, tree: Oid, others: &[Option<Oid>]) -> Result<Vec<FileChange>> {
        let mut changes = self.repo.changes(tree, others)?;
        changes.retain(|change| !self.generated.covers(&change.path));
        Ok(changes)
    }

    /// Adds to [`CommitDiff::merged`] a comparison of the file's new version with each side that has the file.
    fn compare_with_sides(&self, change: &FileChange, sides: &[Option<Oid>], diff: &mut CommitDiff) {
        if change.after.is_none() {
            return;
        }
        for &side in sides.iter().filter(|side| side.is_some()) {
            if let Some(mut file) = self.compare(version(change, side), version(change, change.after), diff) {
                for hunk in &mut file.hunks {
                    hunk.removed = Box::default();
                    hunk.added = Box::default();
                }
                diff.merged.push(file);
            }
        }
    }

    /// Returns `None` for a file that says it is generated, and for one that cannot be read, which `diff` then lists.
    fn compare(
        &self,
        before: Option<FileVersion>,
        after: Option<FileVersion>,
        diff: &mut CommitDiff,
    ) -> Option<FileDiff> {
        let mut recent = self.recent.get_or(|| RefCell::new(SizedCache::new(RECENT_DIFF_BYTES))).borrow_mut();
        let blobs = (before.as_ref().map(|version| version.blob), after.as_ref().map(|version| version.blob));
        if let Some(known) = recent.get(blobs)
            && known.before == before
            && known.after == after
        {
            return Some(FileDiff::clone(&known));
        }
        let new = self.read(after.as_ref(), diff)?;
        let old = self.read(before.as_ref(), diff)?;
        if Generated::declares_itself(&new) {
            return None;
        }
        let mut file = FileDiff { hunks: Vec::new(), before, after, resaved: false };
        file.hunks = hunks_between(file.path(), &old, &new);
        file.resaved = is_resaved(&file, &old, &new);
        let size_of_hunk = |hunk: &Hunk| size_of::<Hunk>() + size_of_val(&*hunk.removed) + size_of_val(&*hunk.added);
        recent.insert(blobs, Arc::new(file.clone()), file.hunks.iter().map(size_of_hunk).sum());
        Some(file)
    }

    /// A file that does not exist reads as empty. One that cannot be read is listed in `diff`.
    fn read(&self, version: Option<&FileVersion>, diff: &mut CommitDiff) -> Option<Text> {
        let Some(version) = version else { return Some(Text::default()) };
        match self.repo.text(version.blob) {
            Ok(text) => Some(text),
            Err(why) => {
                log::debug!("skipped {} at blob {}, which is {why}", version.path, version.blob.short());
                diff.unread.push((version.clone(), why));
                None
            }
        }
    }

    /// Turns each deleted file and an added one that is similar enough into one renamed file.
    fn pair_similar_files(&self, diff: &mut CommitDiff) {
        let mut paired_deleted = FxHashSet::default();
        let mut paired_added = FxHashSet::default();
        for (deleted, added) in similar_pairs(&diff.files) {
            if paired_deleted.contains(&deleted) || paired_added.contains(&added) {
                continue;
            }
            let before = diff.files[deleted].before.clone();
            let after = diff.files[added].after.clone();
            if let Some(renamed) = self.compare(before, after, diff) {
                diff.files[added] = renamed;
                paired_added.insert(added);
                paired_deleted.insert(deleted);
            }
        }
        if !paired_deleted.is_empty() {
            let files = std::mem::take(&mut diff.files).into_iter().enumerate();
            diff.files = files.filter(|(index, _)| !paired_deleted.contains(index)).map(|(_, file)| file).collect();
        }
    }
}

/// A notebook is compared by the source of its cells, and any other file by all of its lines.
fn hunks_between(path: &str, before: &Text, after: &Text) -> Vec<Hunk> {
    if paths::extension(path) == "ipynb"
        && let Some(hunks) = notebook::compare(before, after)
    {
        return hunks;
    }
    hunks::compare(before, after)
}

fn version(change: &FileChange, blob: Option<Oid>) -> Option<FileVersion> {
    blob.map(|blob| FileVersion { path: change.path.clone(), blob })
}

fn is_resaved(file: &FileDiff, old: &Text, new: &Text) -> bool {
    // The only trait that is not part of a file's form is its licence header, which is at the top.
    let edits_the_top = file.hunks.first().is_some_and(|hunk| hunk.after.start == 0);
    file.before.is_some()
        && file.after.is_some()
        && (old.form != new.form || edits_the_top)
        && syntax::file_traits(file.path(), old) != syntax::file_traits(file.path(), new)
}

/// The index of each deleted file with that of each added file that it may have become, the most similar first.
fn similar_pairs(files: &[FileDiff]) -> Vec<(usize, usize)> {
    let deleted: Vec<usize> = (0..files.len()).filter(|&index| files[index].after.is_none()).collect();
    let added: Vec<usize> = (0..files.len()).filter(|&index| files[index].before.is_none()).collect();
    if deleted.is_empty() || added.is_empty() {
        return Vec::new();
    }
    let deleted_lines: Vec<FileLines> = deleted.iter().map(|&index| FileLines::of_hunks(&files[index].hunks)).collect();
    let index = RenameIndex::of(&deleted_lines);
    let may_change_name = deleted.len() * added.len() <= MAX_RENAME_PAIRS;
    let mut pairs = Vec::new();
    for new in added {
        for (similarity, source) in index.sources(&FileLines::of_hunks(&files[new].hunks)) {
            let old = deleted[source];
            if may_change_name || paths::file_name(files[old].path()) == paths::file_name(files[new].path()) {
                pairs.push((similarity, old, new));
            }
        }
    }
    pairs.sort();
    pairs.into_iter().map(|(_, old, new)| (old, new)).collect()
}

/// Takes the files that moved unchanged out of `changes`. They need not be read at all.
fn take_exact_renames(changes: &mut Vec<FileChange>) -> Vec<FileDiff> {
    let mut deleted_paths: FxHashMap<Oid, Vec<Arc<str>>> = FxHashMap::default();
    for change in changes.iter() {
        if let (Some(blob), None) = (change.before[0], change.after) {
            deleted_paths.entry(blob).or_default().push(change.path.clone());
        }
    }
    let mut renames = Vec::new();
    let mut paired = FxHashSet::default();
    for change in changes.iter() {
        if let (None, Some(blob)) = (change.before[0], change.after)
            && let Some(old_path) = deleted_paths.get_mut(&blob).and_then(Vec::pop)
        {
            paired.extend([old_path.clone(), change.path.clone()]);
            renames.push(FileDiff {
                before: Some(FileVersion { path: old_path, blob }),
                after: version(change, change.after),
                hunks: Vec::new(),
                resaved: false,
            });
        }
    }
    changes.retain(|change| !paired.contains(&change.path));
    renames
}

/// Returns the lines that are gone from `before`, and those that are new in `after`. Lines that only moved or were
/// reformatted are in neither.
pub fn edited_lines(path: &str, before: &Text, after: &Text) -> (Vec<Range<u32>>, Vec<Range<u32>>) {
    let mut files = [FileDiff { before: None, after: None, hunks: hunks_between(path, before, after), resaved: false }];
    moves::mark(&mut files);
    let mut deleted = Vec::new();
    let mut written = Vec::new();
    for hunk in &files[0].hunks {
        for (line, _) in hunk.deleted() {
            push_line(&mut deleted, line);
        }
        for (line, _) in hunk.written() {
            push_line(&mut written, line);
        }
    }
    (deleted, written)
}
