//! What took a target's place in the commit that removed it. A doubtful rename is no rename.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Blobs, Kind, Target, tasks};
use crate::domain::words::{is_word, mentions, tokens};
use crate::domain::{Oid, Text, paths};
use crate::git::entries::{Difference, Entry};
use crate::rules::sections::Sections;

/// Among more new files than this, only those with the old name are compared.
const MAX_COMPARED: usize = 400;
/// How much of a definition has to read the same under its new name.
const LINES_COMPARED: u32 = 6;

pub(super) fn successor(blobs: &Blobs<'_>, target: &Target, changes: &[Difference]) -> Option<Target> {
    let own = changes.iter().find(|change| change.path == target.path)?;
    let Some((kind, name)) = &target.inner else {
        let path = match own.before? {
            Entry::File(blob) => moved_file(blobs, &target.path, blob, changes)?,
            _ => moved_folder(&target.path, changes)?,
        };
        return Some(Target { path, inner: None });
    };
    let may_hold = |path: &str| *kind == Kind::Symbol || tasks::defined_by(path) == Some(*kind);
    let mut elsewhere = changes.iter().filter(|change| may_hold(&change.path));
    if let Some(moved) = elsewhere.find_map(|change| {
        Some(Target { path: change.path.clone(), ..target.clone() }).filter(|moved| moved.is_in(blobs, change.after))
    }) {
        return Some(moved);
    }
    let old_blob = own.before?.file()?;
    let path = if own.after.is_some() { own.path.clone() } else { moved_file(blobs, &own.path, old_blob, changes)? };
    let new_entry = changes.iter().find(|change| change.path == path)?.after;
    let (old, new) = (blobs.text(old_blob).ok()?, blobs.text(new_entry?.file()?).ok()?);
    let name = match kind {
        Kind::Symbol => renamed_symbol(&target.path, name, &old, &new)?,
        Kind::Anchor => renamed_heading(name, &old, &new)?,
        _ => {
            let (old, new) = (tasks::parse(*kind, old.as_str())?, tasks::parse(*kind, new.as_str())?);
            let body = old.get(name).filter(|body| !body.is_empty())?;
            only(new.iter().filter(|(name, new_body)| !old.contains_key(*name) && *new_body == body))?.0.clone()
        }
    };
    Some(Target { path, inner: Some((*kind, name)) }).filter(|renamed| renamed.is_in(blobs, new_entry))
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn added(changes: &[Difference]) -> impl Iterator<Item = (&str, Oid)> {
    changes.iter().filter(|one| one.before.is_none()).filter_map(|one| Some((one.path.as_str(), one.after?.file()?)))
}

/// The new file that is most like the old one, if they share half their text, as for git.
fn moved_file(blobs: &Blobs<'_>, path: &str, blob: Oid, changes: &[Difference]) -> Option<String> {
    let old = blobs.text(blob).unwrap_or_default();
    let is_namesake = |other: &str| paths::file_name(other) == paths::file_name(path);
    let are_few = added(changes).count() <= MAX_COMPARED;
    let likeness = |(other, new): (&str, Oid)| {
        let percent = match new == blob {
            // All empty files are alike.
            true if blobs.repo.blob_size(blob) == Some(0) && !is_namesake(other) => 0,
            true => 101,
            false if are_few || is_namesake(other) => percent_shared(&old, &blobs.text(new).ok()?),
            false => 0,
        };
        let same_ending = path.rsplit('/').zip(other.rsplit('/')).take_while(|(a, b)| a == b).count();
        (percent >= 50).then(|| ((percent, same_ending), other.to_owned()))
    };
    let alike: Vec<_> = added(changes).filter_map(likeness).collect();
    let best = alike.iter().map(|(rank, _)| *rank).max()?;
    only(alike.into_iter().filter(|(rank, _)| *rank == best)).map(|(_, path)| path)
}

fn percent_shared(old: &Text, new: &Text) -> usize {
    let mut unmatched: FxHashMap<&str, usize> = FxHashMap::default();
    old.as_str().lines().for_each(|line| *unmatched.entry(line.trim()).or_default() += 1);
    let mut shared = 0;
    for line in new.as_str().lines().map(str::trim) {
        if let Some(left @ 1..) = unmatched.get_mut(line) {
            *left -= 1;
            shared += line.len();
        }
    }
    let size = |text: &Text| text.as_str().lines().map(|line| line.trim().len()).sum::<usize>();
    shared * 100 / size(old).max(size(new)).max(1)
}

/// The folder in which most of the old one's files turn up under the same names.
fn moved_folder(folder: &str, changes: &[Difference]) -> Option<String> {
    let mut by_name: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    added(changes).for_each(|(path, _)| by_name.entry(paths::file_name(path)).or_default().push(path));
    let inside = changes.iter().filter(|change| change.before.and_then(Entry::file).is_some());
    let inside: Vec<&str> =
        inside.filter_map(|change| change.path.strip_prefix(folder)).filter(|rest| rest.starts_with('/')).collect();
    let mut votes: BTreeMap<&str, usize> = BTreeMap::new();
    for rest in &inside {
        let folders =
            by_name.get(paths::file_name(rest)).into_iter().flatten().filter_map(|path| path.strip_suffix(rest));
        folders.for_each(|folder| *votes.entry(folder).or_default() += 1);
    }
    only(votes.into_iter().filter(|(_, votes)| votes * 2 > inside.len())).map(|(folder, _)| folder.into())
}

/// The one new word that, put for the old name, makes the start of the definition read as it does now.
fn renamed_symbol(path: &str, name: &str, old: &Text, new: &Text) -> Option<String> {
    let line = crate::syntax::outline::Outline::parse(path, old)?.declaration_line(name)?;
    let position = tokens(old.line(line)).position(|token| token == name)?;
    let renames = (0..new.line_count()).filter_map(|at| {
        let word = tokens(new.line(at)).nth(position).filter(|word| is_word(word))?;
        let reads_the_same = |offset: u32| {
            let renamed = tokens(old.line(line + offset)).map(|token| if token == name { word } else { token });
            renamed.eq(tokens(new.line(at + offset)))
        };
        let body: Vec<u32> =
            (1..LINES_COMPARED).filter(|offset| tokens(old.line(line + offset)).any(is_word)).collect();
        let is_alike = || body.iter().filter(|&&offset| reads_the_same(offset)).count() * 2 >= body.len();
        (reads_the_same(0) && is_alike() && !mentions(old.as_str(), word)).then_some(word)
    });
    only(renames.collect::<std::collections::BTreeSet<_>>().into_iter()).map(str::to_owned)
}

/// The one new heading over the same text.
fn renamed_heading(anchor: &str, old: &Text, new: &Text) -> Option<String> {
    let (before, after) = (Sections::of("any.md", old), Sections::of("any.md", new));
    let lines = &before.find(anchor)?.lines;
    let body = Some(old.span(lines.start + 1..lines.end).trim()).filter(|body| !body.is_empty())?;
    let added = after.all.iter().filter(|section| before.find(&section.anchor).is_none());
    only(added.filter(|one| new.span(one.lines.start + 1..one.lines.end).trim() == body)).map(|one| one.anchor.clone())
}
