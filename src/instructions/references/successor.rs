//! Finding what took a target's place in the commit that removed it. Where that is in doubt, it counts as removed.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::reference::ReferenceTarget;
use crate::domain::words::{is_word, mentions, tokens};
use crate::domain::{Oid, Text, paths};
use crate::git::entries::{Difference, TreeEntry};
use crate::instructions::names::name::NameKind;
use crate::instructions::names::tasks;
use crate::instructions::names::tree::Blobs;
use crate::instructions::sections::Sections;

/// Among more new files than this, only those with the old name are compared.
const MAX_COMPARED: usize = 400;
/// How many lines at the start of a definition are compared to tell whether it was renamed.
const LINES_COMPARED: u32 = 6;
/// The score of a file with the very same bytes, which beats one that differs only in white space.
const IDENTICAL: usize = 101;

pub(super) fn successor(
    blobs: &Blobs<'_>,
    target: &ReferenceTarget,
    changes: &[Difference],
) -> Option<ReferenceTarget> {
    let own = changes.iter().find(|change| change.path == target.path)?;
    let Some((kind, name)) = &target.inner else {
        let path = match own.before? {
            TreeEntry::File(blob) => moved_file(blobs, &target.path, blob, changes)?,
            _ => moved_folder(blobs, &target.path, changes)?,
        };
        return Some(ReferenceTarget { path, inner: None });
    };
    let may_hold = |path: &str| *kind == NameKind::Symbol || tasks::defined_by(path) == Some(*kind);
    for change in changes.iter().filter(|change| may_hold(&change.path)) {
        let moved = ReferenceTarget { path: change.path.clone(), ..target.clone() };
        if moved.is_in(blobs, change.after) {
            return Some(moved);
        }
    }
    // It did not move under its own name, so it may have a new name in the same file.
    let old_blob = own.before?.file()?;
    let path = if own.after.is_some() { own.path.clone() } else { moved_file(blobs, &own.path, old_blob, changes)? };
    let new_entry = changes.iter().find(|change| change.path == path)?.after;
    let old = blobs.text(old_blob).ok()?;
    let new = blobs.text(new_entry?.file()?).ok()?;
    let name = match kind {
        NameKind::Symbol => renamed_symbol(&target.path, name, &old, &new)?,
        NameKind::Anchor => renamed_heading(name, &old, &new)?,
        _ => {
            let old = tasks::parse(*kind, old.as_str())?;
            let new = tasks::parse(*kind, new.as_str())?;
            let body = old.get(name).filter(|body| !body.is_empty())?;
            only(new.iter().filter(|(name, new_body)| !old.contains_key(*name) && *new_body == body))?.0.clone()
        }
    };
    Some(ReferenceTarget { path, inner: Some((*kind, name)) }).filter(|renamed| renamed.is_in(blobs, new_entry))
}

/// Returns the item if there is exactly one.
fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

fn added(changes: &[Difference]) -> impl Iterator<Item = (&str, Oid)> {
    changes
        .iter()
        .filter(|change| change.before.is_none())
        .filter_map(|change| Some((change.path.as_str(), change.after?.file()?)))
}

fn removed(changes: &[Difference]) -> impl Iterator<Item = (&str, Oid)> {
    changes
        .iter()
        .filter(|change| change.after.is_none())
        .filter_map(|change| Some((change.path.as_str(), change.before?.file()?)))
}

/// Returns the new file that is most like the old one, unless it is more like another file that the commit removed.
fn moved_file(blobs: &Blobs<'_>, path: &str, blob: Oid, changes: &[Difference]) -> Option<String> {
    let candidates = alike_files(blobs, (path, blob), added(changes).collect());
    let best = candidates.iter().map(|(likeness, _)| *likeness).max()?;
    let (_, new_file) = only(candidates.into_iter().filter(|(likeness, _)| *likeness == best))?;
    let folder = paths::directory(new_file.0);
    let own_rank = (best.0, paths::directory(path) == folder, best.1);
    for ((percent, same_ending), (rival, _)) in alike_files(blobs, new_file, removed(changes).collect()) {
        if (percent, paths::directory(rival) == folder, same_ending) > own_rank {
            log::debug!("{} came from {rival}, and not from {path}", new_file.0);
            return None;
        }
    }
    Some(new_file.0.to_owned())
}

/// The percentage of text that two files share, and how many parts at the ends of their paths are the same.
type Likeness = (usize, usize);

/// Returns those of `others` that share at least half their text with a file, as git requires of a rename.
fn alike_files<'a>(
    blobs: &Blobs<'_>,
    (path, blob): (&str, Oid),
    others: Vec<(&'a str, Oid)>,
) -> Vec<(Likeness, (&'a str, Oid))> {
    let text = blobs.text(blob).unwrap_or_default();
    let are_few = others.len() <= MAX_COMPARED;
    let mut alike = Vec::new();
    for (other, other_blob) in others {
        let is_namesake = paths::file_name(other) == paths::file_name(path);
        let percent = if other_blob == blob {
            // All empty files are alike, so only the name can tie two of them together.
            let is_empty = blobs.repo.blob_size(blob) == Some(0);
            if is_empty && !is_namesake { 0 } else { IDENTICAL }
        } else if are_few || is_namesake {
            blobs.text(other_blob).map_or(0, |other_text| percent_shared(&text, &other_text))
        } else {
            0
        };
        if percent >= 50 {
            let same_ending = path.rsplit('/').zip(other.rsplit('/')).take_while(|(a, b)| a == b).count();
            alike.push(((percent, same_ending), (other, other_blob)));
        }
    }
    alike
}

fn percent_shared(old: &Text, new: &Text) -> usize {
    shared_bytes(&mut line_counts(old), new) * 100 / size(old).max(size(new)).max(1)
}

/// The bytes in a text's lines, without the white space at their ends.
fn size(text: &Text) -> usize {
    text.as_str().lines().map(|line| line.trim().len()).sum()
}

fn line_counts(text: &Text) -> FxHashMap<&str, usize> {
    let mut counts = FxHashMap::default();
    for line in text.as_str().lines() {
        *counts.entry(line.trim()).or_default() += 1;
    }
    counts
}

/// Takes the lines of `new` out of `unmatched`, and returns the size of those that it had.
fn shared_bytes(unmatched: &mut FxHashMap<&str, usize>, new: &Text) -> usize {
    let mut shared = 0;
    for line in new.as_str().lines().map(str::trim) {
        if let Some(left @ 1..) = unmatched.get_mut(line) {
            *left -= 1;
            shared += line.len();
        }
    }
    shared
}

/// Returns the new files among which a removed file's text was divided, or none if it was not. Each is mostly made of
/// that text, and together they have at least half of it.
pub(super) fn parts_of(blobs: &Blobs<'_>, target: &ReferenceTarget, changes: &[Difference]) -> Vec<String> {
    let old_blob = removed(changes).find(|&(path, _)| path == target.path).map(|(_, blob)| blob);
    let Some(old_blob) = old_blob.filter(|_| target.inner.is_none()) else { return Vec::new() };
    let old = blobs.text(old_blob).unwrap_or_default();
    let all_lines = line_counts(&old);
    let mut unmatched = all_lines.clone();
    let mut kept_bytes = 0;
    let mut parts = Vec::new();
    let is_same_kind = |path: &str| paths::extension(path) == paths::extension(&target.path);
    for (path, blob) in added(changes).filter(|(path, _)| is_same_kind(path)).take(MAX_COMPARED) {
        let new = blobs.text(blob).unwrap_or_default();
        if shared_bytes(&mut all_lines.clone(), &new) * 2 > size(&new) {
            kept_bytes += shared_bytes(&mut unmatched, &new);
            parts.push(path.to_owned());
        }
    }
    if parts.len() > 1 && kept_bytes * 2 >= size(&old) { parts } else { Vec::new() }
}

/// Returns the folder in which most of the old one's files turn up under the same names. Names such as `index.md` are
/// in every folder, so those files must also have kept some of their text, and twice as much as in any other folder.
fn moved_folder(blobs: &Blobs<'_>, folder: &str, changes: &[Difference]) -> Option<String> {
    let mut by_name: FxHashMap<&str, Vec<(&str, Oid)>> = FxHashMap::default();
    for (path, blob) in added(changes) {
        by_name.entry(paths::file_name(path)).or_default().push((path, blob));
    }
    let mut file_count = 0;
    // For each folder that got a file of the same name, the old and the new blob of each such file.
    let mut namesakes: BTreeMap<&str, Vec<(Oid, Oid)>> = BTreeMap::new();
    for (old_path, old_blob) in removed(changes) {
        let Some(rest) = old_path.strip_prefix(folder).filter(|rest| rest.starts_with('/')) else { continue };
        file_count += 1;
        for &(path, blob) in by_name.get(paths::file_name(rest)).into_iter().flatten() {
            if let Some(new_folder) = path.strip_suffix(rest) {
                namesakes.entry(new_folder).or_default().push((old_blob, blob));
            }
        }
    }
    let text = |blob| blobs.text(blob).unwrap_or_default();
    let mut candidates = Vec::new();
    for (new_folder, pairs) in namesakes.into_iter().filter(|(_, pairs)| pairs.len() * 2 > file_count) {
        let percent = |&(old, new): &(Oid, Oid)| if old == new { 100 } else { percent_shared(&text(old), &text(new)) };
        let likeness: usize = pairs.iter().take(MAX_COMPARED).map(percent).filter(|&percent| percent >= 50).sum();
        candidates.push((likeness, new_folder));
    }
    // Sibling folders with the same layout are often renamed together, and then each shares a little with the others.
    let best = candidates.iter().map(|(likeness, _)| *likeness).max()?;
    let (_, new_folder) = only(candidates.into_iter().filter(|(likeness, _)| likeness * 2 > best))?;
    Some(new_folder.to_owned())
}

/// Returns the one new word that, in place of the old name, makes the start of the definition read as it does now.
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

/// Returns the anchor of the one new heading over the same text.
fn renamed_heading(anchor: &str, old: &Text, new: &Text) -> Option<String> {
    let before = Sections::of("any.md", old);
    let after = Sections::of("any.md", new);
    let lines = &before.find(anchor)?.lines;
    let body = Some(old.span(lines.start + 1..lines.end).trim()).filter(|body| !body.is_empty())?;
    let added = after.all.iter().filter(|section| before.find(&section.anchor).is_none());
    only(added.filter(|section| new.span(section.lines.start + 1..section.lines.end).trim() == body))
        .map(|section| section.anchor.clone())
}
