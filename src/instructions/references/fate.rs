//! Deciding whether a reference is broken, and how it would be written today.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::context::{SentencesByName, sentences_with};
use super::origin::ReferenceOrigin;
use super::reference::{Reference, ReferenceTarget};
use super::removal::{MAX_RENAMES, TargetRemovals};
use crate::domain::words::shorten;
use crate::domain::{Oid, paths};
use crate::instructions::loading::{Loaded, is_foreign};
use crate::instructions::names::name::{NameKind, ReferenceName};
use crate::instructions::names::tree::{Blobs, Presence, Tree, tail};

/// What became of the target of a broken reference.
#[derive(Clone, Debug)]
pub struct Fate {
    /// The commit that wrote the reference.
    pub written: Oid,
    /// The commit that broke it, and that commit's subject.
    pub commit: Oid,
    pub subject: String,
    /// What to write instead.
    pub renamed_to: Option<String>,
    /// The files that the target was split into, of those that are still there.
    pub split_into: Vec<String>,
    /// The paths that the target has had, and that HEAD does not track.
    pub former_paths: Vec<String>,
    /// The offsets of the mentions whose sentence has not been edited since before the reference broke.
    pub unedited: BTreeSet<usize>,
    /// The instruction file just before the reference broke, under each of the names that it has had.
    pub earlier_versions: Vec<Oid>,
}

/// Returns `None` if the reference is not broken after all.
pub(super) fn fate_of(
    blobs: &Blobs<'_>,
    tree: &Tree,
    file: &Loaded,
    reference: &Reference,
    origin: &ReferenceOrigin,
    removals: &TargetRemovals,
) -> Result<Option<Fate>> {
    let repo = blobs.repo;
    let name = &reference.name;
    let Some(first) = &origin.target else { return Ok(None) };
    if !name.candidates(&origin.file).contains(&first.path) && !is_related(tree, file, name, &first.path) {
        log::debug!("{}: `{}` only resembles the unrelated {}", file.path, name.text, first.path);
        return Ok(None);
    }
    let still_fits = |next: &ReferenceTarget| match &next.inner {
        Some(_) => next.inner == first.inner,
        None => reference.presence == Presence::Missing && format!("/{}", next.path).ends_with(&tail(name)),
    };
    let mut target = Some(first);
    let mut broken_by = None;
    let mut former_paths = Vec::new();
    let mut split_into = Vec::new();
    for _ in 0..MAX_RENAMES {
        let Some(current) = target else { break };
        let Some(removal) = removals.get(&(origin.route.turns.clone(), current.clone())) else { break };
        if !tree.has(&current.path) {
            former_paths.push(current.path.clone());
        }
        target = removal.successor.as_ref();
        split_into.extend(removal.parts.iter().filter(|part| tree.has(part)).cloned());
        if broken_by.is_none() && !target.is_some_and(still_fits) {
            broken_by = Some(removal);
        }
    }
    let today = target.filter(|target| target.is_in(blobs, tree.entry(&target.path)));
    // A bare file name that a reader can still find is broken only if it is plain which file it meant.
    let is_findable = reference.presence == Presence::Elsewhere && (today.is_none() || tree.endings(name) > 1);
    let is_bare = !name.path().trim_end_matches('/').contains('/');
    if is_findable && is_bare {
        log::debug!("{}: `{}` may mean another file of that name", file.path, name.text);
        return Ok(None);
    }
    // A file that is now ignored is each person's own, even where the tracked one lives on as a template.
    if let Some(path) = former_paths.iter().find(|path| repo.ignores(tree.id, path)) {
        log::debug!("{}: `{}` is not broken, since {path} is now ignored", file.path, name.text);
        return Ok(None);
    }
    let (commit, last_seen) = match (broken_by, origin.route.moved_in) {
        (Some(removal), _) => (repo.commit(removal.commit)?, Some(removal.last_seen)),
        // The target stayed where it was, and the link broke because the instructions moved.
        (None, Some(moved_in)) if name.kind != NameKind::Path => {
            let commit = repo.commit(moved_in)?;
            let parent = commit.parents.first().copied();
            (commit, parent)
        }
        _ => return Ok(None),
    };
    let mut earlier_versions = Vec::new();
    if let Some(last_seen) = last_seen {
        let tree_then = repo.commit(last_seen)?.tree;
        for path in BTreeSet::from([&reference.file, &origin.file]) {
            earlier_versions.extend(repo.file(tree_then, path)?);
        }
    }
    Ok(Some(Fate {
        written: origin.written,
        commit: commit.id,
        subject: shorten(commit.subject(), 72),
        renamed_to: today.map(|today| respelled(reference, first, today)).filter(|text| *text != name.text),
        split_into,
        former_paths,
        unedited: BTreeSet::new(),
        earlier_versions,
    }))
}

/// Fills in [`Fate::unedited`] for the broken references of one file.
pub(super) fn find_unedited(blobs: &Blobs<'_>, file: &Loaded, fates: &mut [(&Reference, Fate)]) {
    if fates.is_empty() {
        return;
    }
    let names: BTreeSet<&str> = fates.iter().map(|(reference, _)| reference.name.text.as_str()).collect();
    let today = sentences_with(&file.text, &names);
    let mut versions: BTreeMap<Oid, SentencesByName> = BTreeMap::new();
    for (reference, fate) in fates.iter_mut() {
        let name = &reference.name.text;
        for &blob in &fate.earlier_versions {
            // A version that cannot be read vouches for no sentence, so none is repaired mechanically.
            let read = || sentences_with(&blobs.text(blob).unwrap_or_default(), &names);
            let Some(earlier) = versions.entry(blob).or_insert_with(read).get(name) else { continue };
            for (offset, sentence) in today.get(name).into_iter().flatten() {
                if earlier.iter().any(|(_, old)| old == sentence) {
                    fate.unedited.insert(*offset);
                }
            }
        }
    }
}

/// Whether a name that led nowhere from its file's own folders can be taken to have meant `path`, or something in it.
///
/// `origin/main` is the end of a fixture's path by chance. `api/client.ts` is short for `web/api/client.ts` only if
/// something shows that the instructions speak of `web/`.
fn is_related(tree: &Tree, file: &Loaded, name: &ReferenceName, path: &str) -> bool {
    if name.kind != NameKind::Path {
        return !is_foreign(path);
    }
    let Some(folder) = path.strip_suffix(&tail(name)) else { return false };
    let relative = folder.strip_prefix(paths::directory(&file.path)).unwrap_or(folder).trim_start_matches('/');
    let text = file.text.as_str();
    let is_named = text.match_indices(relative).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + relative.len()..]);
        let continues = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        let is_path = relative.contains('/') || after.starts_with(['/', '`']) || before.ends_with("cd ");
        is_path && !before.ends_with(continues) && !after.starts_with(continues)
    });
    // Two parts without an extension or a final slash may as well be a branch, a media type or a pair of words.
    let is_file_or_folder = |name: &ReferenceName| {
        name.text.ends_with('/')
            || name.text.matches('/').count() >= 2
            || paths::extension(&name.path()).starts_with(|c: char| c.is_ascii_alphabetic())
    };
    let starts_there_too = |other: &ReferenceName| {
        other.kind == NameKind::Path
            && is_file_or_folder(other)
            && tree.endings(other) == 1
            && tree.has(&format!("{folder}{}", tail(other)))
            && !other.candidates(&file.path).iter().any(|candidate| tree.has(candidate))
    };
    is_file_or_folder(name)
        && !is_foreign(path)
        && (is_named || relative == "src" || file.mentions.iter().any(|other| starts_there_too(&other.name)))
}

/// Returns the reference as it would be written today, in the style that it has.
fn respelled(Reference { file, name, .. }: &Reference, old: &ReferenceTarget, new: &ReferenceTarget) -> String {
    let ReferenceName { kind, text } = name;
    if let Some((_, inner)) = &new.inner {
        let lead = &text[..text.len() - name.inner().len()];
        return format!("{lead}{}{inner}", if lead == "npm " { "run " } else { "" });
    }
    let written = name.path();
    let bare = written.trim_start_matches("./").trim_matches('/');
    // The folder that the name was written from.
    let base = old.path.strip_suffix(bare).filter(|base| base.is_empty() || base.ends_with('/'));
    let is_relative =
        (*kind != NameKind::Path && !written.starts_with('/') && base != Some("")) || written.starts_with("../");
    let path = match base.and_then(|base| new.path.strip_prefix(base)) {
        _ if is_relative => relative(paths::directory(file), &new.path),
        Some(rest) => rest.to_owned(),
        None => new.path.clone(),
    };
    let lead = ["./", "/"].into_iter().find(|lead| written.starts_with(lead) && !path.starts_with("../"));
    let path = format!("{}{path}{}", lead.unwrap_or_default(), if written.ends_with('/') { "/" } else { "" });
    match kind {
        NameKind::Link => path.replace('%', "%25").replace(' ', "%20").replace('(', "%28").replace(')', "%29"),
        _ if text.contains('\\') => path.replace('/', "\\"),
        _ => path,
    }
}

fn relative(folder: &str, path: &str) -> String {
    let from: Vec<&str> = folder.split_terminator('/').collect();
    let to: Vec<&str> = path.split('/').collect();
    let shared = from.iter().zip(&to[..to.len() - 1]).take_while(|(a, b)| a == b).count();
    "../".repeat(from.len() - shared) + &to[shared..].join("/")
}
