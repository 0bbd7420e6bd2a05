//! Judging every reference in the instruction files, and keeping what a later run can reuse.

use std::collections::BTreeSet;
use std::mem::discriminant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::fate::{Fate, fate_of, find_unedited};
use super::origin::{OriginSearch, ReferenceOrigin};
use super::reference::Reference;
use super::removal::{RemovalKey, RemovalSearch, TargetRemoval, TargetRemovals};
use crate::domain::{Oid, paths};
use crate::git::entries::Difference;
use crate::git::{Commit, Repo};
use crate::instructions::loading::{Loaded, Loading};
use crate::instructions::markdown::Markdown;
use crate::instructions::names::mention::{Mention, mentions};
use crate::instructions::names::name::{NameKind, ReferenceName};
use crate::instructions::names::symbols::Symbols;
use crate::instructions::names::tasks;
use crate::instructions::names::tree::{Blobs, Presence, Tree};

/// Returns the names in a Markdown text that would lead nowhere in a tree, if the text stood in `file`.
pub fn unresolved(repo: &Repo, tree: Oid, file: &str, text: &str) -> Result<Vec<Mention>> {
    let blobs = Blobs::new(repo);
    let tree = Tree::read(repo, tree)?;
    let mut found = mentions(&Markdown::parse(text));
    found.retain(|mention| mention.is_expected);
    let mut symbols = Symbols::default();
    symbols.look_up(&blobs, &tree, &symbols_among(found.iter().map(|mention| &mention.name)));
    found.retain(|mention| presence_of(&blobs, &tree, &symbols, file, &mention.name) == Presence::Missing);
    Ok(found)
}

fn symbols_among<'a>(names: impl Iterator<Item = &'a ReferenceName>) -> BTreeSet<&'a str> {
    names.filter(|name| name.kind == NameKind::Symbol).map(|name| name.text.as_str()).collect()
}

fn presence_of(blobs: &Blobs<'_>, tree: &Tree, symbols: &Symbols, file: &str, name: &ReferenceName) -> Presence {
    match name.kind {
        NameKind::Symbol if symbols.is_absent(&name.text) => Presence::Missing,
        _ => tree.presence(blobs, file, name),
    }
}

pub enum ReferenceVerdict {
    Broken(Fate),
    /// Nothing had the name when this commit wrote it.
    NeverExisted(Oid),
    /// The name was written before the history of this shallow clone starts.
    Unknown,
}

/// What one run found. A run at a later commit stops walking back when it reaches `head`, and takes the rest from here.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TraceCache {
    head: Option<Oid>,
    symbols: Symbols,
    /// Sorted by reference.
    origins: Vec<(Reference, ReferenceOrigin)>,
    removals: Vec<(RemovalKey, TargetRemoval)>,
    /// A result may change when a file or folder with one of these names is added or removed.
    watched_names: BTreeSet<String>,
    /// A result may change when one of these files is edited.
    watched_files: BTreeSet<String>,
}

impl TraceCache {
    /// Takes in the changes of one commit or more, and returns whether every result still holds.
    pub fn survives(&mut self, blobs: &Blobs<'_>, changes: &[Difference]) -> bool {
        let forgot_symbols = self.symbols.forget(blobs, changes);
        !forgot_symbols && !changes.iter().any(|change| self.is_affected_by(change))
    }

    fn is_affected_by(&self, Difference { path, before, after }: &Difference) -> bool {
        let is_edit = before.zip(*after).is_some_and(|(before, after)| discriminant(&before) == discriminant(&after));
        (!is_edit && self.watched_names.contains(paths::file_name(path)))
            || self.watched_files.contains(path)
            || Loading::of(path).is_some()
            || tasks::defined_by(path).is_some()
            || paths::file_name(path) == ".gitignore"
    }

    /// Moves the cache to a later commit. It must have survived every change up to that one.
    pub fn advance_to(&mut self, head: Oid) {
        self.head = Some(head);
    }

    /// Moves the cache to the commit of `later`, a run over only `files`. The other files' results must still hold there.
    pub fn merge(&mut self, later: Self, files: &BTreeSet<String>) {
        self.head = later.head;
        self.origins.retain(|(reference, _)| !files.contains(&reference.file));
        self.origins.extend(later.origins);
        self.origins.sort_by(|(a, _), (b, _)| a.cmp(b));
        let removals: TargetRemovals = self.removals.drain(..).chain(later.removals).collect();
        self.removals = removals.into_iter().collect();
        self.watched_names.extend(later.watched_names);
        self.watched_files.extend(later.watched_files);
    }

    fn watch(
        &mut self,
        names: &BTreeSet<(&String, &ReferenceName)>,
        origins: &[ReferenceOrigin],
        removals: &TargetRemovals,
    ) {
        let mut watched_paths = Vec::new();
        for (file, name) in names {
            if name.kind != NameKind::Symbol {
                watched_paths.push(name.path());
            }
            if matches!(name.kind, NameKind::Anchor | NameKind::Import) {
                self.watched_files.extend(name.candidates(file));
            }
        }
        let successors = removals.values().filter_map(|removal| removal.successor.as_ref());
        for target in origins.iter().filter_map(|origin| origin.target.as_ref()).chain(successors) {
            watched_paths.push(target.path.clone());
            if target.inner.is_some() {
                self.watched_files.insert(target.path.clone());
            }
        }
        watched_paths.extend(removals.values().flat_map(|removal| removal.parts.clone()));
        self.watched_names.extend(watched_paths.iter().flat_map(|path| path.split(['/', ' '])).map(str::to_owned));
    }
}

pub struct Tracer<'a> {
    pub blobs: &'a Blobs<'a>,
    pub head: &'a Commit,
    pub shallow: &'a [Oid],
    /// It must have taken in every change since its own commit.
    pub cache: &'a TraceCache,
}

impl Tracer<'_> {
    /// Judges each name in the files that is not in the tree.
    pub fn judge(&self, tree: &Tree, files: &[Loaded]) -> Result<(Vec<(Reference, ReferenceVerdict)>, TraceCache)> {
        let Self { blobs, head, shallow, cache } = *self;
        let mut names: BTreeSet<(&String, &ReferenceName)> = BTreeSet::new();
        for file in files {
            for mention in file.mentions.iter().filter(|mention| mention.is_expected) {
                names.insert((&file.path, &mention.name));
            }
        }
        let mut symbols = cache.symbols.clone();
        symbols.look_up(blobs, tree, &symbols_among(names.iter().map(|(_, name)| *name)));
        let mut references = Vec::new();
        for &(file, name) in &names {
            let presence = presence_of(blobs, tree, &symbols, file, name);
            if presence != Presence::Present {
                references.push(Reference { file: file.clone(), name: name.clone(), presence });
            }
        }
        let origins =
            OriginSearch { blobs, head, shallow, cached_at: cache.head, cached: &cache.origins }.run(&references)?;
        let removals = RemovalSearch { blobs, head, shallow, cached_at: cache.head, cached: &cache.removals }
            .run(tree, &origins)?;

        let mut verdicts = Vec::new();
        for file in files {
            let mut fates = Vec::new();
            for (reference, origin) in references.iter().zip(&origins).filter(|(other, _)| other.file == file.path) {
                if origin.target.is_some() {
                    let fate = fate_of(blobs, tree, file, reference, origin, &removals)?;
                    fates.extend(fate.map(|fate| (reference, fate)));
                } else if origin.is_cut_off {
                    verdicts.push((reference.clone(), ReferenceVerdict::Unknown));
                } else {
                    log::debug!("{}: nothing was called `{}` when that was written", file.path, reference.name.text);
                    verdicts.push((reference.clone(), ReferenceVerdict::NeverExisted(origin.written)));
                }
            }
            find_unedited(blobs, file, &mut fates);
            for (reference, fate) in fates {
                verdicts.push((reference.clone(), ReferenceVerdict::Broken(fate)));
            }
        }

        let mut cache = TraceCache { head: Some(head.id), symbols, ..TraceCache::default() };
        cache.watched_files.extend(files.iter().map(|file| file.path.clone()));
        cache.watch(&names, &origins, &removals);
        cache.origins = references.into_iter().zip(origins).collect();
        cache.removals = removals.into_iter().collect();
        Ok((verdicts, cache))
    }
}
