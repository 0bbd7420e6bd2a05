//! Which commit took a target away, and what it is called today.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::origin::{Origin, Turns};
use super::successor::successor;
use super::{Kind, Name, Reference, Standing, Target, Tracer, Tree};
use crate::domain::words::shorten;
use crate::domain::{Oid, paths};
use crate::git::Commit;
use crate::git::entries::Watch;

/// Something that was renamed more often than this counts as removed.
const MAX_RENAMES: usize = 8;
/// How far into a merged branch to look for the very commit.
const MAX_BRANCH_COMMITS: usize = 500;

/// The last time that a target left its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Departure {
    commit: Oid,
    pub successor: Option<Target>,
}

pub(super) type Departures = BTreeMap<(Turns, Target), Departure>;

#[derive(Clone, Debug)]
pub struct Fate {
    pub written: Oid,
    pub commit: Oid,
    pub subject: String,
    /// What to write instead.
    pub renamed_to: Option<String>,
}

impl Tracer<'_> {
    /// Follows every target from one name to the next.
    pub(super) fn departures(&self, tree: &Tree, origins: &[Origin]) -> Result<Departures> {
        let mut wave: BTreeSet<(Turns, Target)> =
            origins.iter().filter_map(|origin| Some((origin.route.turns.clone(), origin.target.clone()?))).collect();
        let mut departures = Departures::new();
        for _ in 0..MAX_RENAMES {
            wave.retain(|key| !departures.contains_key(key) && !self.is_here(tree, &key.1));
            let keys = Vec::from_iter(std::mem::take(&mut wave));
            for same in keys.chunk_by(|a, b| a.0 == b.0) {
                let turns = &same[0].0;
                for (target, departure) in self.walk(turns, same.iter().map(|(_, target)| target).collect())? {
                    wave.extend(departure.successor.clone().map(|next| (turns.clone(), next)));
                    departures.insert((turns.clone(), target.clone()), departure);
                }
            }
        }
        Ok(departures)
    }

    fn is_here(&self, tree: &Tree, target: &Target) -> bool {
        target.is_in(self.blobs, self.blobs.repo.entry(tree.id, &target.path).ok().flatten())
    }

    /// Goes back from HEAD until each target is there.
    fn walk<'t>(&self, mut turns: &[(Oid, Oid)], mut open: Vec<&'t Target>) -> Result<Vec<(&'t Target, Departure)>> {
        let (repo, mut commit, mut found) = (self.blobs.repo, self.head.clone(), Vec::new());
        let mut watch = Watch::new(open.iter().map(|target| target.path.as_str()));
        watch.move_to(repo, commit.tree)?;
        loop {
            if Some(commit.id) == self.memory.head {
                open.retain(|&target| {
                    let known = self.memory.departure(turns, target);
                    found.extend(known.map(|departure| (target, departure.clone())));
                    known.is_none()
                });
            }
            let turn = turns.first().filter(|(merge, _)| *merge == commit.id).map(|(_, side)| side);
            turns = &turns[usize::from(turn.is_some())..];
            let parent =
                turn.or(commit.parents.first()).filter(|_| !open.is_empty() && !self.shallow.contains(&commit.id));
            let Some(&parent) = parent else { return Ok(found) };
            let parent = repo.commit(parent)?;
            let mut left: Vec<&Target> = Vec::new();
            for (path, entry) in watch.move_to(repo, parent.tree)? {
                left.extend(open.extract_if(.., |target| target.path == path && target.is_in(self.blobs, entry)));
            }
            let changes = if left.is_empty() { Vec::new() } else { repo.differences(Some(parent.tree), commit.tree)? };
            for target in left {
                let successor = successor(self.blobs, target, &changes);
                found.push((target, Departure { commit: self.culprit(&commit, target), successor }));
            }
            commit = parent;
        }
    }

    /// Where a merge brought the removal, the commit on the merged side that made it.
    fn culprit(&self, commit: &Commit, target: &Target) -> Oid {
        let repo = self.blobs.repo;
        let has = |commit: &Commit| target.is_in(self.blobs, repo.entry(commit.tree, &target.path).ok().flatten());
        let parents =
            |commit: &Commit| commit.parents.iter().filter_map(|&id| repo.commit(id).ok()).collect::<Vec<_>>();
        let mut lacking = commit.clone();
        for _ in 0..MAX_BRANCH_COMMITS {
            let parents = parents(&lacking);
            match parents.iter().find(|parent| !has(parent)) {
                Some(parent) => lacking = parent.clone(),
                None if parents.is_empty() => break,
                None => return lacking.id,
            }
        }
        commit.id
    }

    /// `None` if the reference is not broken after all.
    pub(super) fn fate(&self, tree: &Tree, reference: &Reference, origin: &Origin, known: &Departures) -> Option<Fate> {
        let (name, first) = (&reference.name, origin.target.as_ref()?);
        let (mut target, mut broken_by) = (Some(first), None);
        for _ in 0..MAX_RENAMES {
            let departure = target.and_then(|target| known.get(&(origin.route.turns.clone(), target.clone())));
            let Some(departure) = departure else { break };
            target = departure.successor.as_ref();
            let still_fits = |next: &Target| match &next.inner {
                Some(_) => next.inner == first.inner,
                None => {
                    reference.standing == Standing::Missing
                        && format!("/{}", next.path).ends_with(&super::tree::tail(name))
                }
            };
            broken_by = broken_by.or((!target.is_some_and(still_fits)).then_some(departure.commit));
        }
        let today = target.filter(|target| self.is_here(tree, target));
        // A name that a reader can still find is broken only if it is plain which file it meant.
        let is_findable = reference.standing == Standing::Elsewhere && (today.is_none() || tree.endings(name) > 1);
        let is_bare = !name.path().trim_end_matches('/').contains('/');
        // A file that is now ignored is each person's own, even where the tracked one lives on as a template.
        if (is_findable && is_bare) || (name.kind.is_path() && self.blobs.repo.ignores(tree.id, &first.path)) {
            return None;
        }
        // Where the target stayed, it was the instructions that moved.
        let commit = broken_by.or(origin.route.moved_in.filter(|_| name.kind != Kind::Path))?;
        Some(Fate {
            written: origin.written,
            commit,
            subject: shorten(self.blobs.repo.commit(commit).ok()?.subject(), 72),
            renamed_to: today.map(|today| respelled(reference, first, today)).filter(|text| *text != name.text),
        })
    }
}

/// The reference as it would be written today, in the style that it has.
fn respelled(Reference { file, name, .. }: &Reference, old: &Target, new: &Target) -> String {
    let Name { kind, text } = name;
    if let Some((_, inner)) = &new.inner {
        let lead = &text[..text.len() - name.inner().len()];
        return format!("{lead}{}{inner}", if lead == "npm " { "run " } else { "" });
    }
    let written = name.path();
    let bare = written.trim_start_matches("./").trim_matches('/');
    let base = old.path.strip_suffix(bare).filter(|base| base.is_empty() || base.ends_with('/'));
    let is_relative =
        (*kind != Kind::Path && !written.starts_with('/') && base != Some("")) || written.starts_with("../");
    let path = match base.and_then(|base| new.path.strip_prefix(base)) {
        _ if is_relative => relative(paths::directory(file), &new.path),
        Some(rest) => rest.to_owned(),
        None => new.path.clone(),
    };
    let lead = ["./", "/"].into_iter().find(|lead| written.starts_with(lead) && !path.starts_with("../"));
    let path = format!("{}{path}{}", lead.unwrap_or_default(), if written.ends_with('/') { "/" } else { "" });
    match kind {
        Kind::Link => path.replace('%', "%25").replace(' ', "%20").replace('(', "%28").replace(')', "%29"),
        _ if text.contains('\\') => path.replace('/', "\\"),
        _ => path,
    }
}

fn relative(folder: &str, path: &str) -> String {
    let (from, to): (Vec<&str>, Vec<&str>) = (folder.split_terminator('/').collect(), path.split('/').collect());
    let shared = from.iter().zip(&to[..to.len() - 1]).take_while(|(a, b)| a == b).count();
    "../".repeat(from.len() - shared) + &to[shared..].join("/")
}
