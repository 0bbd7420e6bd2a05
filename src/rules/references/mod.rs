//! What instructions refer to, whether it is there, and if not, what history says became of it.
//!
//! [`unresolved`] answers the first two for any text. A [`Tracer`] answers the third, and only for what is missing.

mod context;
mod fate;
mod mention;
mod origin;
mod successor;
mod symbols;
mod tasks;
mod tree;
mod wording;

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::context::paragraph_names;
use self::fate::Departure;
pub use self::fate::Fate;
pub use self::mention::{Kind, Mention, Name, mentions};
use self::origin::{Origin, Target, Turns};
pub use self::symbols::Symbols;
pub use self::tree::{Blobs, Gaps, Standing, Tree};
use super::loading::{Loaded, Loading};
use super::markdown::Markdown;
use crate::domain::{Oid, paths};
use crate::git::entries::Difference;
use crate::git::{Commit, Repo};

/// The names in a Markdown text that nothing in a tree answers to, were the text in `file`.
pub fn unresolved(repo: &Repo, tree: Oid, file: &str, text: &str) -> Result<Vec<Mention>> {
    let (blobs, tree, mut symbols) = (Blobs::new(repo), Tree::read(repo, tree)?, Symbols::default());
    let mut found = mentions(&Markdown::parse(text));
    found.retain(|mention| mention.is_expected);
    symbols.look_up(&blobs, &tree, &symbols_among(&found));
    found.retain(|mention| standing(&blobs, &tree, &symbols, file, &mention.name) == Standing::Missing);
    Ok(found)
}

fn symbols_among<'a>(mentions: impl IntoIterator<Item = &'a Mention>) -> BTreeSet<&'a str> {
    let symbols = mentions.into_iter().filter(|mention| mention.name.kind == Kind::Symbol);
    symbols.map(|mention| mention.name.text.as_str()).collect()
}

fn standing(blobs: &Blobs<'_>, tree: &Tree, symbols: &Symbols, file: &str, name: &Name) -> Standing {
    match name.kind {
        Kind::Symbol if symbols.is_absent(&name.text) => Standing::Missing,
        _ => tree.standing(blobs, file, name),
    }
}

/// A name in a file that is not where it says.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference {
    pub file: String,
    pub name: Name,
    standing: Standing,
}

pub enum Verdict {
    Broken(Fate),
    /// Nothing had the name when it was written, in this commit.
    NeverExisted(Oid),
    /// It was written before a shallow clone's history starts.
    Unknown,
}

/// What one run learned. A run at a later commit takes it over on reaching this one, and finds just what it would have.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    head: Option<Oid>,
    symbols: Symbols,
    /// Both sorted.
    origins: Vec<(Reference, Origin)>,
    departures: Vec<((Turns, Target), Departure)>,
    /// The names of files and folders whose coming or going matters.
    names: BTreeSet<String>,
    /// The files whose content matters.
    files: BTreeSet<String>,
}

impl Memory {
    fn origin(&self, reference: &Reference) -> Option<&Origin> {
        self.origins.binary_search_by(|(known, _)| known.cmp(reference)).ok().map(|index| &self.origins[index].1)
    }

    fn departure(&self, turns: &[(Oid, Oid)], target: &Target) -> Option<&Departure> {
        self.departures.iter().find(|(key, _)| key.0 == turns && key.1 == *target).map(|(_, departure)| departure)
    }

    /// Takes in the changes of one commit or more, and says whether every result still holds.
    pub fn outlasts(&mut self, blobs: &Blobs<'_>, changes: &[Difference]) -> bool {
        let matters = |Difference { path, before, after }: &Difference| {
            let is_edit =
                before.zip(*after).is_some_and(|(a, b)| std::mem::discriminant(&a) == std::mem::discriminant(&b));
            (!is_edit && self.names.contains(paths::file_name(path)))
                || self.files.contains(path)
                || Loading::of(path).is_some()
                || tasks::defined_by(path).is_some()
                || paths::file_name(path) == ".gitignore"
        };
        !(changes.iter().any(matters) | self.symbols.forget(blobs, changes))
    }

    /// For when every commit up to this one was outlasted.
    pub fn advance_to(&mut self, head: Oid) {
        self.head = Some(head);
    }
}

pub struct Tracer<'a> {
    pub blobs: &'a Blobs<'a>,
    pub head: &'a Commit,
    pub shallow: &'a [Oid],
    /// Must have taken in every change since its commit.
    pub memory: &'a Memory,
}

impl Tracer<'_> {
    /// Judges each name in the files that is not in the tree.
    pub fn judge(&self, tree: &Tree, files: &[Loaded]) -> Result<(Vec<(Reference, Verdict)>, Memory)> {
        let expected = || {
            let all = files.iter().flat_map(|file| file.mentions.iter().map(move |mention| (&file.path, mention)));
            all.filter(|(_, mention)| mention.is_expected)
        };
        let mut symbols = self.memory.symbols.clone();
        symbols.look_up(self.blobs, tree, &symbols_among(expected().map(|(_, mention)| mention)));
        let distinct: BTreeSet<(&String, &Name)> = expected().map(|(file, mention)| (file, &mention.name)).collect();
        let absent = |&(file, name): &(&String, &Name)| {
            let standing = standing(self.blobs, tree, &symbols, file, name);
            (standing != Standing::Present).then(|| Reference { file: file.clone(), name: name.clone(), standing })
        };
        let references: Vec<Reference> = distinct.iter().filter_map(absent).collect();
        let origins = self.origins(&references)?;
        let departures = self.departures(tree, &origins)?;
        let mut verdicts = Vec::new();
        for file in files {
            let mut fates = Vec::new();
            for (reference, origin) in references.iter().zip(&origins).filter(|(other, _)| other.file == file.path) {
                if origin.target.is_some() {
                    let fate = self.fate(tree, file, reference, origin, &departures)?;
                    fates.extend(fate.map(|fate| (reference, fate)));
                } else if origin.is_cut_off {
                    verdicts.push((reference.clone(), Verdict::Unknown));
                } else {
                    verdicts.push((reference.clone(), Verdict::NeverExisted(origin.written)));
                }
            }
            self.find_unedited(file, &mut fates);
            verdicts.extend(fates.into_iter().map(|(reference, fate)| (reference.clone(), Verdict::Broken(fate))));
        }

        let successors = departures.values().filter_map(|departure| departure.successor.as_ref());
        let targets: Vec<&Target> =
            origins.iter().filter_map(|origin| origin.target.as_ref()).chain(successors).collect();
        let named = distinct.iter().filter(|(_, name)| name.kind != Kind::Symbol).map(|(_, name)| name.path());
        let named: Vec<String> = named.chain(targets.iter().map(|target| target.path.clone())).collect();
        let linked = distinct.iter().filter(|(_, name)| matches!(name.kind, Kind::Anchor | Kind::Import));
        let memory = Memory {
            head: Some(self.head.id),
            symbols,
            names: named.iter().flat_map(|path| path.split(['/', ' '])).map(str::to_owned).collect(),
            files: (files.iter().map(|file| file.path.clone()))
                .chain(linked.flat_map(|(file, name)| name.candidates(file)))
                .chain(targets.iter().filter(|target| target.inner.is_some()).map(|target| target.path.clone()))
                .collect(),
            departures: departures.iter().map(|(key, departure)| (key.clone(), departure.clone())).collect(),
            origins: references.into_iter().zip(origins).collect(),
        };
        Ok((verdicts, memory))
    }
}
