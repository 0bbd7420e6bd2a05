//! What the files of earlier commits are called at HEAD.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::domain::{Change, paths};
use crate::git::FileEntry;
use crate::history::ownership::replay::Replay;

/// A file may be renamed back and forth, so a longer chain is taken for a circle.
const MAX_RENAMES: usize = 32;

pub struct CurrentPaths {
    at_head: FxHashSet<Arc<str>>,
    /// The last name that each path was renamed to on the main line.
    renamed_to: FxHashMap<Arc<str>, Arc<str>>,
}

/// The files of one name that one change added and deleted.
#[derive(Default)]
struct AddedAndDeleted<'a> {
    added: Vec<&'a Arc<str>>,
    deleted: Vec<&'a Arc<str>>,
}

impl CurrentPaths {
    pub fn collect(replay: &Replay<'_>, files_at_head: &[FileEntry]) -> Self {
        let mut renamed_to = FxHashMap::default();
        let mut by_name: BTreeMap<(Change, &str), AddedAndDeleted<'_>> = BTreeMap::new();
        for step in replay.steps.iter().filter(|step| replay.plan.is_landed(step.commit)) {
            for file in &step.diff.files {
                let key = (replay.plan.change(step.commit), paths::file_name(file.path()));
                match (&file.before, &file.after) {
                    (Some(before), Some(after)) if before.path != after.path => {
                        renamed_to.insert(before.path.clone(), after.path.clone());
                    }
                    (None, Some(after)) => by_name.entry(key).or_default().added.push(&after.path),
                    (Some(before), None) => by_name.entry(key).or_default().deleted.push(&before.path),
                    _ => {}
                }
            }
        }
        // A pull request may move a file in two commits, by adding a copy and then deleting the original.
        for AddedAndDeleted { added, deleted } in by_name.values() {
            if let (&[new_path], &[old_path]) = (&added[..], &deleted[..])
                && new_path != old_path
            {
                renamed_to.entry(old_path.clone()).or_insert_with(|| new_path.clone());
            }
        }
        Self { at_head: files_at_head.iter().map(|file| file.path.clone()).collect(), renamed_to }
    }

    /// Follows a path through renames, to its name at HEAD or to the last name that it had.
    pub fn of<'a>(&'a self, mut path: &'a str) -> &'a str {
        for _ in 0..MAX_RENAMES {
            match self.renamed_to.get(path) {
                Some(new_path) if !self.at_head.contains(path) => path = new_path,
                _ => break,
            }
        }
        path
    }

    /// The earlier names of a file at HEAD, in order of name.
    pub fn former_names(&self, path: &str) -> Vec<&str> {
        let mut names: Vec<&str> = self.renamed_to.keys().map(|old| &**old).collect();
        names.retain(|&old| old != path && self.of(old) == path);
        names.sort_unstable();
        names
    }

    pub fn at_head(&self) -> impl Iterator<Item = &str> {
        self.at_head.iter().map(|path| &**path)
    }
}
