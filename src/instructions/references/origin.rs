//! Finding when a reference was written, and what it referred to then.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::reference::{Reference, ReferenceTarget};
use crate::domain::{Language, Oid, Text};
use crate::git::Commit;
use crate::git::entries::{TreeEntry, WatchedPaths};
use crate::instructions::loading::Loading;
use crate::instructions::names::name::NameKind;
use crate::instructions::names::symbols;
use crate::instructions::names::tasks;
use crate::instructions::names::tree::{Blobs, Presence, tail};

/// The way from HEAD to a commit: each merge at which it leaves the first parent, with the parent that it takes.
pub(super) type MergeTurns = Vec<(Oid, Oid)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ReferenceOrigin {
    /// The commit since which the instructions have had the name without a break.
    pub written: Oid,
    /// The file that the name was written in.
    pub file: String,
    pub route: Route,
    /// This is `None` if nothing had that name.
    pub target: Option<ReferenceTarget>,
    /// Whether history ends at `written` only because the clone is shallow.
    pub is_cut_off: bool,
}

/// How the text got from where it was written to HEAD.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Route {
    pub turns: MergeTurns,
    /// The commit that last moved the text to another file.
    pub moved_in: Option<Oid>,
}

/// The indices of the references that a walk is still following, by the file that has them at its current commit.
type OpenReferences = BTreeMap<String, Vec<usize>>;
/// The walks that are yet to be made, by the commit that each starts at and the route to that commit.
type PendingWalks = BTreeMap<(Oid, Route), OpenReferences>;

/// A place that new text in a file may have come from: a merged branch, or another instruction file.
struct TextSource {
    /// Where a walk would go on to follow the text.
    walk: (Oid, Route),
    path: String,
    before: Text,
    /// What is left of the file. Text that is still in it was copied, not moved.
    after: Text,
}

/// The origins found so far, each with the index of its reference.
#[derive(Default)]
struct FoundOrigins {
    /// These do not have their targets yet.
    walked: Vec<(usize, ReferenceOrigin)>,
    cached: Vec<(usize, ReferenceOrigin)>,
}

pub(super) struct OriginSearch<'a> {
    pub blobs: &'a Blobs<'a>,
    pub head: &'a Commit,
    pub shallow: &'a [Oid],
    /// The commit at which an earlier run found the results in `cached`.
    pub cached_at: Option<Oid>,
    pub cached: &'a [(Reference, ReferenceOrigin)],
}

impl OriginSearch<'_> {
    /// Returns the origin of each reference, in the same order.
    pub fn run(&self, references: &[Reference]) -> Result<Vec<ReferenceOrigin>> {
        let mut open = OpenReferences::new();
        for (index, reference) in references.iter().enumerate() {
            open.entry(reference.file.clone()).or_default().push(index);
        }
        let mut pending = PendingWalks::from([((self.head.id, Route::default()), open)]);
        let mut found = FoundOrigins::default();
        while let Some((start, open)) = pending.pop_first() {
            self.walk(references, start, open, &mut pending, &mut found)?;
        }
        self.find_targets(references, &mut found.walked)?;
        let mut all = [found.walked, found.cached].concat();
        all.sort_by_key(|(index, _)| *index);
        Ok(all.into_iter().map(|(_, origin)| origin).collect())
    }

    /// Walks back along first parents until each reference is no longer in its file. A reference that came from
    /// elsewhere is left to another walk.
    fn walk(
        &self,
        references: &[Reference],
        (start, route): (Oid, Route),
        mut open: OpenReferences,
        pending: &mut PendingWalks,
        found: &mut FoundOrigins,
    ) -> Result<()> {
        let repo = self.blobs.repo;
        let mut commit = repo.commit(start)?;
        let mut watch = WatchedPaths::new(open.keys().map(String::as_str));
        watch.move_to(repo, commit.tree)?;
        loop {
            if Some(commit.id) == self.cached_at {
                self.take_cached(references, &route, &mut open, &mut found.cached);
            }
            open.retain(|_, indices| !indices.is_empty());
            let written_here = |file: &str, is_cut_off| ReferenceOrigin {
                written: commit.id,
                file: file.into(),
                route: route.clone(),
                target: None,
                is_cut_off,
            };
            if open.is_empty() || commit.parents.is_empty() || self.shallow.contains(&commit.id) {
                for (file, indices) in &open {
                    for &index in indices {
                        found.walked.push((index, written_here(file, !commit.parents.is_empty())));
                    }
                }
                return Ok(());
            }
            let parent = repo.commit(commit.parents[0])?;
            for (file, entry) in watch.move_to(repo, parent.tree)? {
                let Some(indices) = open.get_mut(&file) else { continue };
                let text = match entry.and_then(TreeEntry::file).map(|blob| self.blobs.text(blob)) {
                    None => Text::default(),
                    Some(Ok(text)) => text,
                    Some(Err(why)) => {
                        log::debug!("{file} is {why} at {}, and is taken to have had the same names", parent.id);
                        continue;
                    }
                };
                let mut new: Vec<usize> =
                    indices.extract_if(.., |index| !references[*index].name.occurs_in(text.as_str())).collect();
                if new.is_empty() {
                    continue;
                }
                for source in self.sources(&commit, &parent, &file, &route)? {
                    let came_from_there = |index: &mut usize| {
                        let name = &references[*index].name;
                        name.occurs_in(source.before.as_str()) && !name.occurs_in(source.after.as_str())
                    };
                    for index in new.extract_if(.., came_from_there) {
                        let walk = pending.entry(source.walk.clone()).or_default();
                        walk.entry(source.path.clone()).or_default().push(index);
                    }
                }
                found.walked.extend(new.into_iter().map(|index| (index, written_here(&file, false))));
            }
            commit = parent;
        }
    }

    /// Closes the open references whose origin an earlier run found from this commit.
    fn take_cached(
        &self,
        references: &[Reference],
        route: &Route,
        open: &mut OpenReferences,
        found: &mut Vec<(usize, ReferenceOrigin)>,
    ) {
        for (file, indices) in open {
            for index in std::mem::take(indices) {
                let reference = Reference { file: file.clone(), ..references[index].clone() };
                let Ok(position) = self.cached.binary_search_by(|(known, _)| known.cmp(&reference)) else {
                    indices.push(index);
                    continue;
                };
                let mut origin = self.cached[position].1.clone();
                origin.route.turns.splice(..0, route.turns.iter().copied());
                origin.route.moved_in = route.moved_in.or(origin.route.moved_in);
                found.push((index, origin));
            }
        }
    }

    fn sources(&self, commit: &Commit, parent: &Commit, file: &str, route: &Route) -> Result<Vec<TextSource>> {
        let repo = self.blobs.repo;
        // A version that is missing from the clone reads as empty here, and `Blobs` reports the gap.
        let read = |blob: Option<Oid>| blob.and_then(|blob| self.blobs.text(blob).ok()).unwrap_or_default();
        let mut sources = Vec::new();
        for &side in &commit.parents[1..] {
            let mut route = route.clone();
            route.turns.push((commit.id, side));
            let before = read(repo.file(repo.commit(side)?.tree, file)?);
            sources.push(TextSource { walk: (side, route), path: file.into(), before, after: Text::default() });
        }
        for change in repo.differences(Some(parent.tree), commit.tree)? {
            if change.path != file && Loading::of(&change.path).is_some() {
                let route = Route { moved_in: route.moved_in.or(Some(commit.id)), ..route.clone() };
                let before = read(change.before.and_then(TreeEntry::file));
                let after = read(change.after.and_then(TreeEntry::file));
                sources.push(TextSource { walk: (parent.id, route), path: change.path, before, after });
            }
        }
        Ok(sources)
    }

    /// Looks each reference up in the commit that wrote it.
    fn find_targets(&self, references: &[Reference], origins: &mut [(usize, ReferenceOrigin)]) -> Result<()> {
        origins.sort_by_key(|(_, origin)| origin.written);
        let old_trees: Vec<TreeAtWriting> = origins
            .par_chunk_by(|a, b| a.1.written == b.1.written)
            .map(|group| {
                let written: Vec<&Reference> = group.iter().map(|(index, _)| &references[*index]).collect();
                self.tree_at_writing(group[0].1.written, &written)
            })
            .collect::<Result<_>>()?;
        // Many commits share a version of a file, so each version is searched once, for all symbols.
        let names =
            origins.iter().map(|(index, _)| &references[*index].name).filter(|name| name.kind == NameKind::Symbol);
        let wanted: FxHashSet<&str> = names.map(|name| name.text.as_str()).collect();
        let code: BTreeSet<Oid> =
            old_trees.iter().filter(|old| old.has_symbols).flat_map(TreeAtWriting::code).collect();
        let symbols_by_blob: FxHashMap<Oid, Vec<&str>> =
            code.into_par_iter().map(|blob| (blob, symbols::search(self.blobs, blob, &wanted))).collect();
        let groups: Vec<_> = origins.chunk_by_mut(|a, b| a.1.written == b.1.written).zip(&old_trees).collect();
        groups.into_par_iter().try_for_each(|(group, old)| {
            for (index, origin) in group {
                origin.target = self.target(&references[*index], &origin.file, old, &symbols_by_blob)?;
            }
            Ok(())
        })
    }

    fn tree_at_writing(&self, commit: Oid, references: &[&Reference]) -> Result<TreeAtWriting> {
        let repo = self.blobs.repo;
        let tree = repo.commit(commit)?.tree;
        let needs_search = references
            .iter()
            .any(|reference| reference.presence == Presence::Missing && !reference.name.kind.is_explicit());
        let changes = if needs_search { repo.differences(Some(tree), self.head.tree)? } else { Vec::new() };
        Ok(TreeAtWriting {
            tree,
            changed_since: changes.into_iter().filter_map(|change| Some((change.path, change.before?))).collect(),
            has_symbols: references.iter().any(|reference| reference.name.kind == NameKind::Symbol),
        })
    }

    /// Tries the paths that the name spells out, and then searches the rest of the tree, nearest to the root first.
    fn target(
        &self,
        reference: &Reference,
        file: &str,
        old: &TreeAtWriting,
        symbols_by_blob: &FxHashMap<Oid, Vec<&str>>,
    ) -> Result<Option<ReferenceTarget>> {
        let name = &reference.name;
        let inner = (!name.kind.is_path()).then(|| (name.kind, name.inner().to_owned()));
        let target_at = |path: &str, entry| {
            let target = ReferenceTarget { path: path.into(), inner: inner.clone() };
            target.is_in(self.blobs, entry).then_some(target)
        };
        for path in name.candidates(file) {
            if let Some(target) = target_at(&path, self.blobs.repo.entry(old.tree, &path)?) {
                return Ok(Some(target));
            }
        }
        let tail = tail(name);
        let mut targets = Vec::new();
        for (path, entry) in &old.changed_since {
            let may_hold_it = match name.kind {
                NameKind::Path => reference.presence == Presence::Missing && path.ends_with(&tail),
                NameKind::Symbol => {
                    let symbols = entry.file().and_then(|blob| symbols_by_blob.get(&blob));
                    symbols.is_some_and(|symbols| symbols.contains(&name.text.as_str()))
                }
                kind => tasks::defined_by(path) == Some(kind),
            };
            if may_hold_it {
                targets.extend(target_at(path, Some(*entry)));
            }
        }
        Ok(targets.into_iter().min_by_key(|target| (target.path.matches('/').count(), target.path.clone())))
    }
}

/// The tree of a commit that wrote some references.
struct TreeAtWriting {
    tree: Oid,
    /// Its entries that differ at HEAD. Whatever is gone today is among these.
    changed_since: Vec<(String, TreeEntry)>,
    /// Whether any of the references is a symbol.
    has_symbols: bool,
}

impl TreeAtWriting {
    fn code(&self) -> impl Iterator<Item = Oid> {
        self.changed_since.iter().filter(|(path, _)| Language::of(path).is_code()).filter_map(|(_, entry)| entry.file())
    }
}
