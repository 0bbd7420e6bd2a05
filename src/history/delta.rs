//! What one commit changed: its files, with renames paired, compared line by line.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use thread_local::ThreadLocal;

use super::generated::Generated;
use super::hunks::{self, Hunk, Shape};
use super::likeness::{Contents, Likeness};
use super::moves::{self, Move};
use crate::domain::{Oid, Text, Unreadable, paths};
use crate::git::{FileChange, Generations, Repo};
use crate::syntax;

/// Beyond this many pairs of a deleted and an added file, only files of the same name are paired.
const MAX_RENAME_PAIRS: usize = 2_500;
const RECENT_BYTES: usize = 4 << 20;

/// One version of one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub path: Arc<str>,
    pub blob: Oid,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FileDelta {
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub hunks: Vec<Hunk>,
    /// A trait of the whole file changed, such as its byte order mark.
    pub resaved: bool,
}

impl FileDelta {
    pub fn path(&self) -> &Arc<str> {
        &self.after.as_ref().or(self.before.as_ref()).expect("a changed file has a version").path
    }

    fn without_lines(mut self) -> Self {
        self.hunks.iter_mut().for_each(|hunk| (hunk.removed, hunk.added) = Default::default());
        self
    }

    /// Lines written or deleted, leaving out moves and formatting.
    pub fn edited_lines(&self) -> usize {
        self.hunks.iter().map(|hunk| hunk.deleted().count() + hunk.written().count()).sum()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Delta {
    pub files: Vec<FileDelta>,
    pub moves: Vec<Move>,
    /// Other versions that a file of a merge or squash takes lines from, each compared with that file. Their
    /// hunks only say where they are.
    pub merged: Vec<FileDelta>,
    pub unread: Vec<(Version, Unreadable)>,
}

/// What one thread compared last. A squash repeats the edit of every file that its pull request touched once.
type Compared = Generations<[Option<Oid>; 2], Arc<FileDelta>>;

pub struct Differ<'a> {
    pub repo: &'a Repo,
    pub generated: &'a Generated,
    recent: ThreadLocal<RefCell<Compared>>,
}

impl<'a> Differ<'a> {
    pub fn new(repo: &'a Repo, generated: &'a Generated) -> Self {
        Self { repo, generated, recent: ThreadLocal::new() }
    }

    /// An ordinary commit.
    pub fn commit(&self, tree: Oid, parent: Option<Oid>) -> Result<Delta> {
        let mut delta = Delta::default();
        let mut changes = self.changes(tree, &[parent])?;
        delta.files = take_exact_renames(&mut changes);
        for change in &changes {
            let compared = self.compare(version(change, change.before[0]), version(change, change.after), &mut delta);
            delta.files.extend(compared);
        }
        self.pair_similar_files(&mut delta);
        delta.moves = moves::mark(&mut delta.files);
        delta.files.shrink_to_fit();
        Ok(delta)
    }

    /// A squash, whose lines came from the pull request's `head`.
    pub fn squash(&self, tree: Oid, parent: Option<Oid>, head: Oid) -> Result<Delta> {
        let mut delta = self.commit(tree, parent)?;
        for change in self.changes(tree, &[parent, Some(head)])? {
            self.compare_sides(&change, &change.before[1..], &mut delta);
        }
        Ok(delta)
    }

    /// A merge. Only files that differ from every parent are new versions.
    pub fn merge(&self, tree: Oid, parents: &[Option<Oid>]) -> Result<Delta> {
        let mut delta = Delta::default();
        for change in self.changes(tree, parents)? {
            self.compare_sides(&change, &change.before, &mut delta);
        }
        Ok(delta)
    }

    /// Those of a commit's changes that are compared.
    pub fn changes(&self, tree: Oid, others: &[Option<Oid>]) -> Result<Vec<FileChange>> {
        let mut changes = self.repo.changes(tree, others)?;
        changes.retain(|change| !self.generated.covers(&change.path));
        Ok(changes)
    }

    fn compare_sides(&self, change: &FileChange, sides: &[Option<Oid>], delta: &mut Delta) {
        for &side in sides.iter().filter(|side| side.is_some() && change.after.is_some()) {
            let compared = self.compare(version(change, side), version(change, change.after), delta);
            delta.merged.extend(compared.map(FileDelta::without_lines));
        }
    }

    fn compare(&self, before: Option<Version>, after: Option<Version>, delta: &mut Delta) -> Option<FileDelta> {
        let recent = &mut self.recent.get_or(|| Generations::new(RECENT_BYTES).into()).borrow_mut();
        let blobs = [&before, &after].map(|version| version.as_ref().map(|version| version.blob));
        if let Some(known) = recent.get(blobs).filter(|known| (&known.before, &known.after) == (&before, &after)) {
            return Some(FileDelta::clone(&known));
        }
        let file = self.compare_texts(before, after, delta)?;
        let bytes =
            file.hunks.iter().map(|hunk| size_of::<Hunk>() + size_of_val(&*hunk.removed) + size_of_val(&*hunk.added));
        recent.keep(blobs, Arc::new(file.clone()), bytes.sum());
        Some(file)
    }

    fn compare_texts(&self, before: Option<Version>, after: Option<Version>, delta: &mut Delta) -> Option<FileDelta> {
        let mut read = |version: &Option<Version>| match version {
            None => Some(Text::default()),
            Some(version) => self.repo.text(version.blob).map_err(|why| delta.unread.push((version.clone(), why))).ok(),
        };
        let (new, old) = (read(&after)?, read(&before)?);
        if Generated::declares_itself(&new) {
            return None;
        }
        let mut file = FileDelta { hunks: hunks::compare(&old, &new), before, after, resaved: false };
        let near_top = file.hunks.first().is_some_and(|hunk| hunk.after.start == 0);
        file.resaved = file.before.is_some()
            && file.after.is_some()
            && (old.form != new.form || near_top)
            && syntax::file_traits(file.path(), &old) != syntax::file_traits(file.path(), &new);
        Some(file)
    }

    /// Joins a deleted and an added file that share half their lines.
    fn pair_similar_files(&self, delta: &mut Delta) {
        let files = |keep: fn(&FileDelta) -> bool| -> Vec<usize> {
            (0..delta.files.len()).filter(|&index| keep(&delta.files[index])).collect()
        };
        let (deleted, added) = (files(|file| file.after.is_none()), files(|file| file.before.is_none()));
        if deleted.is_empty() || added.is_empty() {
            return;
        }
        let contents = |&index: &usize| Contents::of_hunks(&delta.files[index].hunks);
        let likeness = Likeness::of(&Vec::from_iter(deleted.iter().map(contents)));
        let any_name = deleted.len() * added.len() <= MAX_RENAME_PAIRS;
        let name = |index: usize| paths::file_name(delta.files[index].path());
        let mut pairs = Vec::new();
        for &new in &added {
            let lines = contents(&new);
            let sources = likeness.sources(&lines).map(|(share, source)| (share, deleted[source], new));
            pairs.extend(sources.filter(|&(_, old, _)| any_name || name(old) == name(new)));
        }
        pairs.sort();
        let (mut replaced, mut gone) = (FxHashSet::default(), FxHashSet::default());
        for (_, old, new) in pairs {
            if !gone.contains(&old) && !replaced.contains(&new) {
                let (before, after) = (delta.files[old].before.clone(), delta.files[new].after.clone());
                if let Some(renamed) = self.compare(before, after, delta) {
                    delta.files[new] = renamed;
                    replaced.insert(new);
                    gone.insert(old);
                }
            }
        }
        let mut indices = 0..;
        delta.files.retain(|_| indices.next().is_some_and(|index| !gone.contains(&index)));
    }
}

fn version(change: &FileChange, blob: Option<Oid>) -> Option<Version> {
    blob.map(|blob| Version { path: change.path.clone(), blob })
}

/// Takes out files that moved unchanged, which need not be read at all.
fn take_exact_renames(changes: &mut Vec<FileChange>) -> Vec<FileDelta> {
    let mut deleted: FxHashMap<Oid, Vec<Arc<str>>> = FxHashMap::default();
    for change in changes.iter().filter(|change| change.after.is_none()) {
        change.before[0].into_iter().for_each(|blob| deleted.entry(blob).or_default().push(change.path.clone()));
    }
    let mut renames = Vec::new();
    let mut paired = FxHashSet::default();
    for change in changes.iter().filter(|change| change.before[0].is_none()) {
        let Some((blob, path)) = change.after.and_then(|blob| Some((blob, deleted.get_mut(&blob)?.pop()?))) else {
            continue;
        };
        paired.extend([path.clone(), change.path.clone()]);
        let (before, after) = (Some(Version { path, blob }), version(change, change.after));
        renames.push(FileDelta { before, after, hunks: Vec::new(), resaved: false });
    }
    changes.retain(|change| !paired.contains(&change.path));
    renames
}

impl Delta {
    /// All of history's deltas are in memory at once, and name the same few paths over and over.
    pub fn share_paths(&mut self, known: &mut FxHashSet<Arc<str>>) {
        let files = self.files.iter_mut().chain(&mut self.merged);
        for Version { path, .. } in files.flat_map(|file| file.before.iter_mut().chain(&mut file.after)) {
            match known.get(path) {
                Some(shared) => *path = shared.clone(),
                None => drop(known.insert(path.clone())),
            }
        }
    }

    pub fn swaps(&self) -> impl Iterator<Item = (usize, &Hunk, u64)> {
        let hunks =
            self.files.iter().enumerate().flat_map(|(index, file)| file.hunks.iter().map(move |hunk| (index, hunk)));
        hunks.filter_map(
            |(index, hunk)| if let Shape::Swap(pair) = hunk.shape { Some((index, hunk, pair)) } else { None },
        )
    }
}
