//! The one place that decides whether an event may leave this clone.
//!
//! Code, commit messages and whatever is derived from them go only where the commits they come from already are.
//! [`provenance`] says which commits and other events each event comes from, and a [`Boundary`] compares those with
//! the commits that a destination has.

mod provenance;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;

use self::provenance::{Provenance, TextOrigin};
use super::record::{self, Event, EventFile, Record};
use super::view::Ledger;
use crate::domain::{Correction, Episode, EventKey, Finding, Oid, PrNumber};
use crate::git::{PULL_HEADS_REF, Remote, Repo, pull_number_in};
use crate::settings;

/// What is known of an event, from the least doubt to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clearance {
    /// The destination has every commit that the event comes from.
    Cleared,
    /// The event is not cleared, but nothing shows that its text is private.
    Unverified,
    /// Neither this clone nor the destination has a commit that the event comes from.
    CommitMissing,
    /// The event holds text that was never committed, or whose commit the destination lacks.
    Private,
}

pub struct Boundary<'r> {
    repo: &'r Repo,
    /// The destination has these commits and their ancestors.
    tips: Vec<Oid>,
    /// Heads of pull requests that the destination also has. There may be thousands, so they are walked only if needed.
    pull_tips: Vec<Oid>,
    pulls: Vec<PrNumber>,
    shares_uncommitted: bool,
}

impl<'r> Boundary<'r> {
    /// The boundary of a remote, by the refs that it has just listed.
    pub fn of_remote(repo: &'r Repo, listed: &[(String, Oid)]) -> Result<Self> {
        let mut boundary = Self::empty(repo)?;
        for (name, id) in listed {
            boundary.add(name, *id);
        }
        Ok(boundary)
    }

    /// The boundary of the remotes as they were last fetched, which needs no network. A repository without a remote is
    /// itself the place that others fetch from, so there its own branches count.
    pub fn of_known_remotes(repo: &'r Repo) -> Result<Self> {
        if repo.work_tree().is_none() || !repo.has_any_remote() {
            return Self::of_all_refs(repo);
        }
        let mut boundary =
            Self::of_remote(repo, &repo.references(&["refs/remotes/", "refs/pull/", "refs/merge-requests/"])?)?;
        boundary.pull_tips.extend(repo.reference(PULL_HEADS_REF)?);
        Ok(boundary)
    }

    /// The boundary of every commit that this clone still has on a branch, a tag or a pull request.
    pub fn of_all_refs(repo: &'r Repo) -> Result<Self> {
        let prefixes = ["refs/heads/", "refs/tags/", "refs/remotes/", "refs/pull/", "refs/merge-requests/"];
        let mut boundary = Self::of_remote(repo, &repo.references(&prefixes)?)?;
        boundary.tips.extend(repo.reference("HEAD")?);
        boundary.pull_tips.extend(repo.reference(PULL_HEADS_REF)?);
        Ok(boundary)
    }

    fn empty(repo: &'r Repo) -> Result<Self> {
        let shares_uncommitted = settings::shares_uncommitted(repo)?;
        Ok(Self { repo, tips: Vec::new(), pull_tips: Vec::new(), pulls: Vec::new(), shares_uncommitted })
    }

    fn add(&mut self, name: &str, id: Oid) {
        if let Some(number) = pull_number_in(name) {
            self.pulls.push(number);
            self.pull_tips.push(id);
        } else if !name.starts_with("refs/improve/") && !name.starts_with("refs/notes/") {
            self.tips.push(id);
        }
    }

    /// Fetches the commits of the remote's branches that have moved since this clone last saw them. Without them,
    /// there is no telling that an older commit is on the remote. Returns whether any was missing.
    pub fn fetch_moved_branches(&self, remote: &Remote<'_>, listed: &[(String, Oid)]) -> Result<bool> {
        let mut unknown = Vec::new();
        for (name, id) in listed {
            if name.starts_with("refs/heads/") && !self.repo.has_object(*id) {
                unknown.push(*id);
            }
        }
        if !unknown.is_empty() {
            remote.fetch(&unknown)?;
        }
        Ok(!unknown.is_empty())
    }

    /// Divides new records into those that may be shared and those that must be withheld.
    pub(super) fn divide(&self, ledger: &Ledger<'_>, records: Vec<Record>) -> Result<(Vec<Record>, Vec<Record>)> {
        let read = |record: &Record| (record.path.clone(), self.provenance(record.json.as_bytes()));
        let clearances = self.judge(ledger, records.iter().map(read).collect(), |entry| !entry.is_private)?;
        Ok(records.into_iter().partition(|record| clearances[&record.path] == Clearance::Cleared))
    }

    /// Judges stored events, and returns the clearance of each by its path. A cited event that `is_cleared` accepts
    /// is not judged again.
    pub(super) fn judge_entries(
        &self,
        ledger: &Ledger<'_>,
        entries: &[EventFile],
        is_cleared: impl Fn(&EventFile) -> bool,
    ) -> Result<BTreeMap<String, Clearance>> {
        let events = entries.par_iter().map(|entry| (entry.path.clone(), self.provenance_of(entry))).collect();
        self.judge(ledger, events, is_cleared)
    }

    fn provenance(&self, json: &[u8]) -> Provenance {
        Provenance::of(self.repo, json, &self.pulls)
    }

    fn provenance_of(&self, entry: &EventFile) -> Provenance {
        // An event that cannot be read might hold anything.
        entry.bytes(self.repo).map_or_else(|_| Provenance::unrecorded(), |json| self.provenance(&json))
    }

    fn judge(
        &self,
        ledger: &Ledger<'_>,
        events: BTreeMap<String, Provenance>,
        is_cleared: impl Fn(&EventFile) -> bool,
    ) -> Result<BTreeMap<String, Clearance>> {
        let asked: Vec<String> = events.keys().cloned().collect();
        let mut graph = CitationGraph { events, ..CitationGraph::default() };
        graph.add_cited_events(self, ledger, is_cleared)?;
        graph.unreachable = self.unreachable(&graph)?;
        let mut clearances = BTreeMap::new();
        for path in asked {
            let clearance = graph.clearance(self, &path, 0);
            if clearance != Clearance::Cleared {
                log::debug!("ledger: {path} may not leave: {clearance:?}");
            }
            clearances.insert(path, clearance);
        }
        Ok(clearances)
    }

    fn unreachable(&self, graph: &CitationGraph) -> Result<BTreeSet<Oid>> {
        let mut commits = BTreeSet::new();
        for (path, provenance) in &graph.events {
            if !graph.cleared.contains(path) {
                commits.extend(&provenance.commits);
            }
        }
        let unreachable = self.repo.unreachable_from(&self.tips, &commits)?;
        if self.pull_tips.is_empty() {
            return Ok(unreachable);
        }
        self.repo.unreachable_from(&self.pull_tips, &unreachable)
    }
}

/// The events to judge, with every event that they cite.
#[derive(Default)]
struct CitationGraph {
    /// Each event by its path.
    events: BTreeMap<String, Provenance>,
    /// The paths of the versions of each event, by its type and key.
    versions: BTreeMap<(String, EventKey), Vec<String>>,
    /// The paths of the cited events that need no judging.
    cleared: BTreeSet<String>,
    unreachable: BTreeSet<Oid>,
}

/// No type of event cites its own type, so a longer chain of citations is a forgery.
const MAX_CITATION_DEPTH: usize = 4;

impl CitationGraph {
    fn add_cited_events(
        &mut self,
        boundary: &Boundary<'_>,
        ledger: &Ledger<'_>,
        is_cleared: impl Fn(&EventFile) -> bool,
    ) -> Result<()> {
        let mut unvisited: Vec<String> = self.events.keys().cloned().collect();
        for path in &unvisited {
            if let Some(key) = record::key_in(path) {
                self.versions.entry((record::kind_in(path).to_owned(), key)).or_default().push(path.clone());
            }
        }
        let mut looked_up = BTreeSet::new();
        while let Some(path) = unvisited.pop() {
            let cited: Vec<_> = self.events[&path].citations.iter().map(|cited| (cited.kind, cited.key)).collect();
            for (kind, key) in cited {
                if !looked_up.insert((kind, key)) {
                    continue;
                }
                for entry in ledger.versions(kind, key)? {
                    if self.events.contains_key(&entry.path) {
                        continue;
                    }
                    self.versions.entry((kind.to_owned(), key)).or_default().push(entry.path.clone());
                    let provenance = boundary.provenance_of(&entry);
                    // An earlier release may have published private text, and nothing more may be made from it.
                    let needs_no_judging = is_cleared(&entry) && provenance.source == TextOrigin::Accounted;
                    self.events.insert(entry.path.clone(), provenance);
                    if needs_no_judging {
                        self.cleared.insert(entry.path);
                    } else {
                        unvisited.push(entry.path);
                    }
                }
            }
        }
        Ok(())
    }

    fn clearance(&self, boundary: &Boundary<'_>, path: &str, depth: usize) -> Clearance {
        if self.cleared.contains(path) {
            return Clearance::Cleared;
        }
        if depth > MAX_CITATION_DEPTH {
            return Clearance::Unverified;
        }
        let provenance = &self.events[path];
        let mut clearance = self.own_clearance(boundary, provenance);
        // An episode holds words from every file of a change. After an amend or a snapshot, those can be words that
        // its corrections do not show and that no commit holds.
        let needs_whole_commits = record::kind_in(path) == Episode::TYPE && !boundary.shares_uncommitted;
        for citation in &provenance.citations {
            let mut best = None;
            for version in self.versions.get(&(citation.kind.to_owned(), citation.key)).into_iter().flatten() {
                let is_uncommitted = matches!(self.events[version].source, TextOrigin::Amend | TextOrigin::WorkTree);
                let cited = if needs_whole_commits && is_uncommitted {
                    Clearance::Private
                } else {
                    self.clearance(boundary, version, depth + 1)
                };
                best = Some(best.map_or(cited, |best| cited.min(best)));
            }
            let if_absent = if citation.is_required { Clearance::Unverified } else { Clearance::Cleared };
            clearance = clearance.max(best.unwrap_or(if_absent));
        }
        clearance
    }

    /// The clearance of an event apart from what it cites.
    fn own_clearance(&self, boundary: &Boundary<'_>, provenance: &Provenance) -> Clearance {
        let mut commits = provenance.commits.as_slice();
        match provenance.source {
            TextOrigin::UntrackedFile => return Clearance::Private,
            TextOrigin::Unrecorded => return Clearance::Unverified,
            TextOrigin::WorkTree if !boundary.shares_uncommitted => return Clearance::Private,
            // The user shares the drafts that lead to a commit, so only that commit has to be there.
            TextOrigin::WorkTree | TextOrigin::Amend if boundary.shares_uncommitted => {
                commits = &commits[commits.len().saturating_sub(1)..];
            }
            _ => {}
        }
        let mut clearance = Clearance::Cleared;
        for commit in commits {
            if self.unreachable.contains(commit) {
                clearance = Clearance::Private;
            } else if !boundary.repo.is_commit(*commit) {
                clearance = clearance.max(Clearance::CommitMissing);
            }
        }
        if provenance.may_have_been_published { clearance.min(Clearance::Unverified) } else { clearance }
    }
}

impl<'r> Ledger<'r> {
    /// This ledger without the evidence that was never committed or was amended away, and without what was made from
    /// it. Reports and packets are made to be sent, so they are made from this view.
    pub fn committed_only(mut self) -> Result<Self> {
        let mut entries = Vec::new();
        for kind in [Correction::TYPE, Episode::TYPE, Finding::TYPE] {
            entries.extend(self.list(kind)?);
        }
        for entry in self.uncommitted_among(&entries)? {
            self.hidden.insert(entry.path.clone());
        }
        Ok(self)
    }

    /// Picks out the events that hold text which was never committed, or was amended away.
    pub fn uncommitted_among<'e>(&self, entries: &'e [EventFile]) -> Result<Vec<&'e EventFile>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        // Teammates' evidence may name thousands of commits that this clone lacks.
        let repo = self.repo.with_present_packs()?;
        let boundary = Boundary { shares_uncommitted: false, ..Boundary::of_all_refs(&repo)? };
        let clearances = boundary.judge_entries(self, entries, |_| false)?;
        // A teammate's evidence, which is in the shared ref, may come from commits that this clone does not have.
        let is_uncommitted = |entry: &&EventFile| match clearances[&entry.path] {
            Clearance::Private => true,
            Clearance::CommitMissing => entry.is_private,
            Clearance::Cleared | Clearance::Unverified => false,
        };
        Ok(entries.iter().filter(is_uncommitted).collect())
    }
}

/// Notes HEAD in each finding that quotes files as they are there.
pub(super) fn with_origin(repo: &Repo, mut records: Vec<Record>) -> Result<Vec<Record>> {
    for record in &mut records {
        if record.kind == Finding::TYPE && provenance::quotes_head(record.json.as_bytes()) {
            *record = record.derived_from(&[repo.head()?])?;
        }
    }
    Ok(records)
}

/// Whether a record names other commits than a stored version of the same event does.
pub(super) fn names_other_commits(record: &Record, stored: &[u8]) -> bool {
    provenance::named_commits(record.json.as_bytes()) != provenance::named_commits(stored)
}

/// The commits that a model's reply may quote, given HEAD and the corrections that it was shown. Ancestors of HEAD and
/// commits that a remote is known to have are left out.
pub fn commits_behind<'a>(
    repo: &Repo,
    head: Oid,
    corrections: impl IntoIterator<Item = &'a Correction>,
) -> Result<Vec<Oid>> {
    let boundary = Boundary::of_known_remotes(repo)?;
    let tips = [boundary.tips, boundary.pull_tips, vec![head]].concat();
    let commits = corrections.into_iter().filter_map(|correction| correction.human.commit).collect();
    Ok(std::iter::once(head).chain(repo.unreachable_from(&tips, &commits)?).collect())
}
