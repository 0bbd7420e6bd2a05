//! Where each rule's check matches at HEAD, brought forward from the last tree that was looked at.
//!
//! A rule may be a year old. Checking all that changed since would be most of the cost of each new commit.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::departures::{Departure, drop_moved};
use super::renames::Lost;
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
    /// By each group's key.
    breaches: Vec<(Key, Breaches)>,
}

/// Rules that are checked from one base, and so read the same files.
struct Group<'c> {
    base: Oid,
    checkers: Vec<&'c Checker>,
}

/// A group's violations on the lines that were added since its base.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Breaches {
    violations: Vec<(Violation, Option<Matched>)>,
    /// From the files that are in the base, at their path there.
    departures: Vec<Departure>,
    /// The new files whose violations depend on which of the base's files are gone.
    newcomers: BTreeSet<String>,
    /// A tree that lacks the same files of the base, if any are gone.
    losses: Option<Oid>,
}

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
        let group_of = |&(checker, base): &(&Checker, Oid)| (base, checker.is_about_paths());
        let mut groups: BTreeMap<_, Group<'_>> = BTreeMap::new();
        for rule @ &(checker, base) in rules.iter().filter(|rule| rule.0.is_checked() && rule.1 != self.head.id) {
            groups.entry(group_of(rule)).or_insert(Group { base, checkers: Vec::new() }).checkers.push(checker);
        }
        let memo = Memos::Kept.open(self.repo, "losses");
        let follow = || groups.par_iter().map(|(&id, group)| (id, self.breaches(&memo, group))).collect();
        let (tallies, breaches): (_, BTreeMap<_, Result<Breaches>>) = rayon::join(|| self.tallies(&probes), follow);
        let checked = breaches.iter().filter_map(|(id, found)| Some((groups[id].key(), found.as_ref().ok()?.clone())));
        self.cache.write(&Stored {
            at: Some((self.head.id, self.head.tree)),
            missing: self.repo.unread_since(self.failed_reads),
            timeline: self.timeline,
            hits: probes.iter().map(|probe| probe.key()).zip(tallies.iter().cloned()).collect(),
            breaches: checked.collect(),
        });
        let found = |(rule, tally): (&(&Checker, Oid), Tally)| Found {
            hits: tally.usage().people,
            violations: match breaches.get(&group_of(rule)) {
                Some(Ok(breaches)) => Ok(breaches.of(rule.0)),
                Some(Err(error)) => Err(anyhow!("{error:#}")),
                None => Ok(Vec::new()),
            },
        };
        rules.iter().zip(tallies).map(found).collect()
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

    /// Checks the files of which nothing is known that still holds.
    fn breaches(&self, memo: &Memo<'_>, group: &Group<'_>) -> Result<Breaches> {
        let (repo, head, Group { base, checkers }) = (self.repo, self.head, group);
        // A path check is about all the files together.
        if checkers.iter().any(|checker| checker.is_about_paths()) {
            let outcome = run::check(repo, checkers, head.tree, *base, Side::Commit(head.id))?;
            return Ok(Breaches::default().with(outcome.violations));
        }
        let (base, key) = (repo.commit(*base)?.tree, group.key());
        let since_base = || repo.changes(head.tree, &[Some(base)]);
        let (mut now, changes) = match self.earlier.breaches.iter().find(|known| known.0 == key) {
            Some((_, earlier)) => (earlier.clone(), self.changes.clone()),
            None => (Breaches::default(), since_base()?),
        };
        let mut stale: BTreeSet<String> = changes.iter().map(|change| change.path.to_string()).collect();
        for change in changes.iter().filter(|change| change.before[0].is_none() || change.after.is_none()) {
            if repo.file(base, &change.path)?.is_some() {
                now.losses = Some(head.tree);
                stale.append(&mut now.newcomers);
                break;
            }
        }
        now.violations.retain(|(violation, _)| !stale.contains(&violation.path));
        now.departures.retain(|departure| !stale.contains(&departure.path));
        now.newcomers.retain(|path| !stale.contains(path));

        let mut files = Vec::new();
        for path in stale.into_iter().filter(|path| checkers.iter().any(|checker| checker.covers(path))) {
            let (before, after) = (repo.file(base, &path)?, repo.file(head.tree, &path)?);
            files.extend((before != after).then(|| ChangedFile { before, after: after.map(Content::Blob), path }));
        }
        let (mut new, old): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.before.is_none());
        if now.losses.is_some() && !new.is_empty() {
            let gone = |change: FileChange| change.before[0].filter(|_| change.after.is_none());
            let read = || since_base().map(|all| Lost::of(repo, all.into_iter().filter_map(gone).collect()));
            let lost = memo.try_get(&(base, now.losses), read)?;
            new.par_iter_mut().for_each(|file| file.before = lost.source(repo, file));
        }
        let check = |files: &[ChangedFile]| run::check_files(repo, checkers, files, &self.generated);
        let ((in_new, _), (in_old, departures)) = rayon::join(|| check(&new), || check(&old));
        now.departures.extend(departures);
        now.departures.sort_by(|a, b| a.path.cmp(&b.path));
        // A file that is clean when all of it counts as added is clean whatever it was before.
        let renamed = new.iter().filter(|file| file.before.is_some()).map(|file| &file.path);
        now.newcomers.extend(renamed.chain(in_new.violations.iter().map(|violation| &violation.path)).cloned());
        Ok(now.with(in_new.violations.into_iter().chain(in_old.violations)))
    }
}

impl Group<'_> {
    fn key(&self) -> Key {
        Key::of(&(self.base, Vec::from_iter(self.checkers.iter().map(|checker| checker.key()))))
    }
}

impl Breaches {
    fn with(mut self, found: impl IntoIterator<Item = Violation>) -> Self {
        self.violations.extend(found.into_iter().map(|mut violation| {
            let matched = violation.matched.take();
            (violation, matched)
        }));
        self.violations.sort_by(|(a, _), (b, _)| (&a.path, a.line).cmp(&(&b.path, b.line)));
        self
    }

    fn of(&self, checker: &Checker) -> Vec<Violation> {
        let own = self.violations.iter().filter(|(violation, _)| violation.rule == checker.rule.id);
        let mut own = own.cloned().map(|(violation, matched)| Violation { matched, ..violation }).collect();
        drop_moved(&mut own, &self.departures);
        own
    }
}
