//! Where each rule's check matches at HEAD, brought forward from the last tree that was looked at.
//!
//! A rule may be a year old. Checking all that changed since would be most of the cost of each new commit.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::run::{self, Matched, Violation};
use super::{Checker, Timeline};
use crate::cache::{Cache, Key, Memo, Memos};
use crate::domain::{Count, Oid};
use crate::git::{ChangedFile, Commit, Content, FileChange, FileEntry, Repo, Side};
use crate::history::{Addition, Generated, Probe, Tally};

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// The commit that it is about, and its tree.
    at: Option<(Oid, Oid)>,
    timeline: Timeline,
    /// The objects that were lacking.
    missing: BTreeSet<Oid>,
    /// By each rule's key.
    hits: Vec<(Key, Tally)>,
    /// By the key of each rule with its base.
    breaches: Vec<(Key, Breaches)>,
}

/// One rule's violations on the lines that were added since a base.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Breaches {
    violations: Vec<(Violation, Option<Matched>)>,
    /// What each renamed file was in the base.
    renamed: BTreeMap<String, Oid>,
    /// A file of the base is gone, so any new one may be its new name.
    has_losses: bool,
}

/// Files that differ from a base, with no violations yet.
type Listing = (Breaches, Vec<ChangedFile>);

pub struct Standing<'r> {
    repo: &'r Repo,
    head: &'r Commit,
    generated: Generated,
    cache: Cache,
    failed_reads: usize,
    earlier: Stored,
    /// Since the earlier tree.
    changes: Vec<FileChange>,
    pub timeline: Timeline,
}

/// What one rule's check finds.
pub struct Found {
    /// In the whole tree.
    pub hits: Count,
    pub violations: Result<Vec<Violation>>,
}

impl<'r> Standing<'r> {
    pub fn recall(repo: &'r Repo, head: &'r Commit) -> Result<Self> {
        let (generated, failed_reads) = (Generated::load(repo, head.tree), repo.failed_reads());
        let cache = Cache::new(repo, "standing", &format!("{} {:?}", generated.key, repo.shallow_commits()?));
        let with_changes = |stored: Stored| {
            let (_, tree) = stored.at.filter(|(_, tree)| repo.has_object(*tree))?;
            let changes = repo.still_lacks(&stored.missing).then(|| repo.changes(head.tree, &[Some(tree)]).ok())??;
            Some((stored, changes))
        };
        let (earlier, changes) = cache.read().and_then(with_changes).unwrap_or_default();
        let timeline = Timeline::read_after(repo, head, earlier.at.map(|(commit, _)| (commit, &earlier.timeline)))?;
        Ok(Self { repo, head, generated, cache, failed_reads, earlier, changes, timeline })
    }

    /// Checks each rule from its base on, and keeps the results for the next commit.
    pub fn check(self, rules: &[(&Checker, Oid)]) -> Vec<Found> {
        let probes: Vec<&dyn Probe> = rules.iter().map(|(checker, _)| *checker as _).collect();
        let (tallies, breaches) = rayon::join(|| self.tallies(&probes), || self.breaches(rules));
        self.cache.write(&Stored {
            at: Some((self.head.id, self.head.tree)),
            missing: self.repo.unread_since(self.failed_reads),
            timeline: self.timeline,
            hits: probes.iter().map(|probe| probe.key()).zip(tallies.iter().cloned()).collect(),
            breaches: breaches.iter().filter_map(|(key, found)| Some((*key, found.as_ref().ok()?.clone()))).collect(),
        });
        let found = |(tally, (_, breaches)): (Tally, (Key, Result<Breaches>))| Found {
            hits: tally.usage().people,
            violations: breaches.map(|breaches| {
                breaches.violations.into_iter().map(|(violation, matched)| Violation { matched, ..violation }).collect()
            }),
        };
        tallies.into_iter().zip(breaches).map(found).collect()
    }

    fn tallies(&self, probes: &[&dyn Probe]) -> Vec<Tally> {
        let side = |blob: fn(&FileChange) -> Option<Oid>| {
            let file = |change: &FileChange| Some(FileEntry { path: change.path.clone(), blob: blob(change)? });
            Addition::whole_files(self.changes.iter().filter_map(file), &self.generated)
        };
        let updated = || {
            let known = |probe: &&dyn Probe| {
                let key = probe.key();
                self.earlier.hits.iter().find(|known| known.0 == key).map(|known| known.1.clone())
            };
            let (mut tallies, memo) = (probes.iter().map(known).collect::<Option<Vec<_>>>()?, Memo::unused(self.repo));
            Tally::retract(&mut tallies, &memo, &side(|change| change.before[0]), probes)?;
            // An old version may have been pruned, and then its hits are still counted.
            self.repo.unread_since(self.failed_reads).is_subset(&self.earlier.missing).then_some(())?;
            Tally::add(&mut tallies, &memo, &side(|change| change.after), probes);
            Some(tallies)
        };
        updated().unwrap_or_else(|| {
            let files = Addition::whole_tree(self.repo, self.head.tree, &self.generated);
            Tally::of(&Memos::Kept.open(self.repo, "hits"), &files, probes)
        })
    }

    /// One for each rule, with its key. Rules that arrived together share one search for renames.
    fn breaches(&self, rules: &[(&Checker, Oid)]) -> Vec<(Key, Result<Breaches>)> {
        let recall = |&(checker, base): &(&Checker, Oid)| {
            let key = Key::of(&(checker.key(), base));
            if !checker.is_checked() || base == self.head.id {
                return (key, None, Some(Listing::default()));
            }
            // A path check is about all the files together.
            let known = self.earlier.breaches.iter().find(|known| known.0 == key && !checker.is_about_paths());
            let earlier = known.map(|(_, earlier)| earlier);
            (key, earlier, earlier.and_then(|earlier| self.edited(base, earlier)))
        };
        let recalled: Vec<_> = rules.iter().map(recall).collect();
        let unlisted = rules.iter().zip(&recalled).filter(|(_, (.., listing))| listing.is_none());
        let bases: BTreeSet<Oid> = unlisted.map(|(&(_, base), _)| base).collect();
        let listed: BTreeMap<Oid, _> = bases.into_par_iter().map(|base| (base, self.listed(base))).collect();
        let check = |(&(checker, base), (key, earlier, listing)): (&(&Checker, Oid), (Key, _, Option<Listing>))| {
            let whole = || listed[&base].as_ref().cloned().map_err(|error| anyhow!("{error:#}"));
            (key, listing.map_or_else(whole, Ok).map(|listing| self.checked(checker, listing, earlier)))
        };
        rules.par_iter().zip(recalled).map(check).collect()
    }

    /// Checks the listed files of which nothing is known that still holds.
    fn checked(&self, checker: &Checker, (mut now, mut files): Listing, earlier: Option<&Breaches>) -> Breaches {
        if let Some(earlier) = earlier {
            let changed: BTreeSet<&str> = self.changes.iter().map(|change| &*change.path).collect();
            let is_stale = |path: &str| changed.contains(path) || earlier.renamed.get(path) != now.renamed.get(path);
            files.retain(|file| is_stale(&file.path));
            now.violations = earlier.violations.iter().filter(|(one, _)| !is_stale(&one.path)).cloned().collect();
        }
        files.retain(|file| checker.is_about_paths() || checker.covers(&file.path));
        let found = run::check_files(self.repo, &[checker], &files, &self.generated).violations;
        now.violations.extend(found.into_iter().map(|mut violation| {
            let matched = violation.matched.take();
            (violation, matched)
        }));
        now.violations.sort_by(|(a, _), (b, _)| (&a.path, a.line).cmp(&(&b.path, b.line)));
        now
    }

    /// Every file that differs from the base.
    fn listed(&self, base: Oid) -> Result<Listing> {
        let files = self.repo.changed_files(base, Side::Commit(self.head.id))?;
        let renamed =
            files.iter().filter(|file| file.is_renamed).filter_map(|file| Some((file.path.clone(), file.before?)));
        let has_losses = files.iter().any(|file| file.is_renamed || file.after.is_none());
        Ok((Breaches { violations: Vec::new(), renamed: renamed.collect(), has_losses }, files))
    }

    /// The same for only the files that changed since the earlier tree. `None` if git could pair any of them anew.
    fn edited(&self, base: Oid, earlier: &Breaches) -> Option<Listing> {
        let (tree, mut files) = (self.repo.commit(base).ok()?.tree, Vec::new());
        for change in &self.changes {
            let (before, after) = (self.repo.file(tree, &change.path).ok()?, change.after.map(Content::Blob));
            let comes_or_goes = change.before[0].is_none() || after.is_none();
            if (before.is_some() && comes_or_goes) || (before.is_none() && earlier.has_losses) {
                return None;
            }
            files.push(ChangedFile { path: change.path.to_string(), before, after, is_renamed: false });
        }
        let Breaches { renamed, has_losses, .. } = earlier;
        Some((Breaches { violations: Vec::new(), renamed: renamed.clone(), has_losses: *has_losses }, files))
    }
}
