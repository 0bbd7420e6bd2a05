//! When a reference was written, and what it meant then.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::tree::tail;
use super::{Blobs, Kind, Reference, Standing, Tracer, symbols, tasks};
use crate::domain::{Language, Oid};
use crate::git::Commit;
use crate::git::entries::{Entry, Watch};
use crate::rules::loading::Loading;
use crate::syntax::outline::Outline;

/// The way from HEAD to a commit: each merge at which it leaves the first parent, and the parent it takes.
pub(super) type Turns = Vec<(Oid, Oid)>;

/// A file or folder, or a task, heading or symbol in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    pub path: String,
    pub inner: Option<(Kind, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Origin {
    /// The commit since which the instructions have had the name without a break.
    pub written: Oid,
    /// The file that it was written in.
    pub file: String,
    pub route: Route,
    /// `None` if nothing had that name.
    pub target: Option<Target>,
    /// History ends here only because the clone is shallow.
    pub is_cut_off: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Route {
    pub turns: Turns,
    /// The commit that last moved the text to another file.
    pub moved_in: Option<Oid>,
}

/// The references to follow back from each commit, by the file that has them there.
type Legs = BTreeMap<(Oid, Route), BTreeMap<String, Vec<usize>>>;

impl Target {
    /// Whether it is there, given what is at its path.
    pub(super) fn is_in(&self, blobs: &Blobs<'_>, entry: Option<Entry>) -> bool {
        match (&self.inner, entry.and_then(Entry::file)) {
            (None, _) => entry.is_some(),
            (Some(_), None) => false,
            (Some((Kind::Symbol, name)), Some(blob)) => blobs.text(blob).is_ok_and(|text| {
                crate::domain::words::mentions(text.as_str(), name)
                    && Outline::parse(&self.path, &text).is_some_and(|outline| outline.declaration_line(name).is_some())
            }),
            (Some((kind, name)), Some(blob)) => blobs.has_inner(*kind, name, blob) == Some(true),
        }
    }
}

impl Tracer<'_> {
    pub(super) fn origins(&self, references: &[Reference]) -> Result<Vec<Origin>> {
        let mut legs = Legs::new();
        for (index, reference) in references.iter().enumerate() {
            legs.entry((self.head.id, Route::default()))
                .or_default()
                .entry(reference.file.clone())
                .or_default()
                .push(index);
        }
        let (mut recalled, mut found) = (Vec::new(), Vec::new());
        while let Some(((start, route), mut open)) = legs.pop_first() {
            let mut commit = self.blobs.repo.commit(start)?;
            let mut watch = Watch::new(open.keys().map(String::as_str));
            watch.move_to(self.blobs.repo, commit.tree)?;
            loop {
                if Some(commit.id) == self.memory.head {
                    self.recall(references, &route, &mut open, &mut recalled);
                }
                open.retain(|_, indices| !indices.is_empty());
                let origin = |file: &str, is_cut_off| Origin {
                    written: commit.id,
                    file: file.into(),
                    route: route.clone(),
                    target: None,
                    is_cut_off,
                };
                let Some(parent) =
                    commit.parents.first().filter(|_| !open.is_empty() && !self.shallow.contains(&commit.id))
                else {
                    let rest = open.iter().flat_map(|(file, indices)| indices.iter().map(move |&index| (index, file)));
                    found.extend(rest.map(|(index, file)| (index, origin(file, !commit.parents.is_empty()))));
                    break;
                };
                let parent = self.blobs.repo.commit(*parent)?;
                for (file, entry) in watch.move_to(self.blobs.repo, parent.tree)? {
                    let Some(indices) = open.get_mut(&file) else { continue };
                    // Over a version that cannot be read, the name is taken to have stayed.
                    let Ok(text) = entry.and_then(Entry::file).map_or(Ok(<_>::default()), |blob| self.blobs.text(blob))
                    else {
                        continue;
                    };
                    let mut new: Vec<usize> =
                        indices.extract_if(.., |index| !references[*index].name.occurs_in(text.as_str())).collect();
                    let sources =
                        if new.is_empty() { Vec::new() } else { self.sources(&commit, &parent, &file, &route)? };
                    for (leg, path, before, after) in sources {
                        let read =
                            |blob: Option<Oid>| blob.and_then(|blob| self.blobs.text(blob).ok()).unwrap_or_default();
                        let (before, after) = (read(before), read(after));
                        let came_from_here = |index: &mut usize| {
                            let name = &references[*index].name;
                            name.occurs_in(before.as_str()) && !name.occurs_in(after.as_str())
                        };
                        for index in new.extract_if(.., came_from_here) {
                            legs.entry(leg.clone()).or_default().entry(path.clone()).or_default().push(index);
                        }
                    }
                    found.extend(new.into_iter().map(|index| (index, origin(&file, false))));
                }
                commit = parent;
            }
        }
        self.find_targets(references, &mut found)?;
        found.extend(recalled);
        found.sort_by_key(|(index, _)| *index);
        Ok(found.into_iter().map(|(_, origin)| origin).collect())
    }

    /// Takes over what an earlier run found from this commit on.
    fn recall(
        &self,
        references: &[Reference],
        route: &Route,
        open: &mut BTreeMap<String, Vec<usize>>,
        recalled: &mut Vec<(usize, Origin)>,
    ) {
        for (file, indices) in open {
            indices.retain(|&index| {
                let known = self.memory.origin(&Reference { file: file.clone(), ..references[index].clone() });
                let Some(mut origin) = known.cloned() else { return true };
                origin.route.turns.splice(..0, route.turns.iter().copied());
                origin.route.moved_in = route.moved_in.or(origin.route.moved_in);
                recalled.push((index, origin));
                false
            });
        }
    }

    /// Where text that is new in a file may have come from: a merged branch, or another instruction file. Each is the
    /// leg that would follow it, and a file with its version there and what is left of it.
    #[expect(clippy::type_complexity, reason = "used once, and taken apart at once")]
    fn sources(
        &self,
        commit: &Commit,
        parent: &Commit,
        file: &str,
        route: &Route,
    ) -> Result<Vec<((Oid, Route), String, Option<Oid>, Option<Oid>)>> {
        let (repo, mut sources) = (self.blobs.repo, Vec::new());
        for &side in &commit.parents[1..] {
            let route = Route { turns: [&route.turns[..], &[(commit.id, side)]].concat(), ..route.clone() };
            sources.push(((side, route), file.into(), repo.file(repo.commit(side)?.tree, file)?, None));
        }
        for change in repo.differences(Some(parent.tree), commit.tree)? {
            if change.path != file && Loading::of(&change.path).is_some() {
                let route = Route { moved_in: route.moved_in.or(Some(commit.id)), ..route.clone() };
                let [before, after] = [change.before, change.after].map(|entry| entry.and_then(Entry::file));
                sources.push(((parent.id, route), change.path, before, after));
            }
        }
        Ok(sources)
    }

    fn find_targets(&self, references: &[Reference], origins: &mut [(usize, Origin)]) -> Result<()> {
        origins.sort_by_key(|(_, origin)| origin.written);
        let thens: Vec<Then> = (origins.par_chunk_by(|a, b| a.1.written == b.1.written))
            .map(|same| self.then(same[0].1.written, same.iter().map(|(index, _)| &references[*index])))
            .collect::<Result<_>>()?;
        // Many commits share a version of a file, so each version is searched once, for all symbols.
        let names = origins.iter().map(|(index, _)| &references[*index].name).filter(|name| name.kind == Kind::Symbol);
        let wanted: FxHashSet<&str> = names.map(|name| name.text.as_str()).collect();
        let code: BTreeSet<Oid> = thens.iter().filter(|then| then.has_symbols).flat_map(Then::code).collect();
        let words: FxHashMap<Oid, Vec<&str>> =
            code.into_par_iter().map(|blob| (blob, symbols::search(self.blobs, blob, &wanted))).collect();
        let by_commit: Vec<_> = origins.chunk_by_mut(|a, b| a.1.written == b.1.written).zip(&thens).collect();
        by_commit.into_par_iter().for_each(|(same, then)| {
            for (index, origin) in same {
                origin.target = self.target(&references[*index], &origin.file, then, &words);
            }
        });
        Ok(())
    }

    fn then<'a>(&self, commit: Oid, references: impl Iterator<Item = &'a Reference> + Clone) -> Result<Then> {
        let tree = self.blobs.repo.commit(commit)?.tree;
        let needs_search =
            references.clone().any(|one| one.standing == Standing::Missing && !one.name.kind.is_explicit());
        let changes = if needs_search { self.blobs.repo.differences(Some(tree), self.head.tree)? } else { Vec::new() };
        let lost = changes.into_iter().filter_map(|change| Some((change.path, change.before?))).collect();
        Ok(Then { tree, lost, has_symbols: references.into_iter().any(|one| one.name.kind == Kind::Symbol) })
    }

    fn target(
        &self,
        reference: &Reference,
        file: &str,
        then: &Then,
        words: &FxHashMap<Oid, Vec<&str>>,
    ) -> Option<Target> {
        let name = &reference.name;
        let inner = (!name.kind.is_path()).then(|| (name.kind, name.inner().to_owned()));
        let held = |path: &str, entry| {
            Some(Target { path: path.into(), inner: inner.clone() }).filter(|target| target.is_in(self.blobs, entry))
        };
        let exact = |path: &String| held(path, self.blobs.repo.entry(then.tree, path).ok()?);
        if let Some(target) = name.candidates(file).iter().find_map(exact) {
            return Some(target);
        }
        let tail = tail(name);
        let may_hold = |(path, entry): &&(String, Entry)| match name.kind {
            Kind::Path => reference.standing == Standing::Missing && path.ends_with(&tail),
            Kind::Symbol => {
                entry.file().and_then(|blob| words.get(&blob)).is_some_and(|has| has.contains(&&*name.text))
            }
            kind => tasks::defined_by(path) == Some(kind),
        };
        let holders = then.lost.iter().filter(may_hold).filter_map(|(path, entry)| held(path, Some(*entry)));
        holders.min_by_key(|target| (target.path.matches('/').count(), target.path.clone()))
    }
}

/// The tree in which some references were written.
struct Then {
    tree: Oid,
    /// What it had that HEAD does not have just so. Whatever is gone today is among these.
    lost: Vec<(String, Entry)>,
    has_symbols: bool,
}

impl Then {
    fn code(&self) -> impl Iterator<Item = Oid> {
        self.lost.iter().filter(|(path, _)| Language::of(path).is_code()).filter_map(|(_, entry)| entry.file())
    }
}
