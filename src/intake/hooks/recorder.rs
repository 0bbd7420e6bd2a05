//! Remembering, in this clone, what a hook saw and history will not show: whose hands were in a commit, and which
//! change it belongs to however often it is rewritten.

use anyhow::Result;

use crate::domain::attribution::CommitAttribution;
use crate::domain::{Change, Oid};
use crate::git::{Commit, Repo};
use crate::history::Identities;
use crate::history::recent::{self, Captured, Stage};
use crate::ledger::{Attribution, Ledger, LedgerScope, Record};

/// A longer branch is a line of development, and its commits are changes of their own.
const MAX_BRANCH_COMMITS: usize = 200;

pub struct HookRecorder<'r> {
    repo: &'r Repo,
    /// With all that was seen so far.
    pub identities: Identities,
    unsaved: Vec<Record>,
}

impl<'r> HookRecorder<'r> {
    pub fn new(repo: &'r Repo, identities: Identities) -> Self {
        Self { repo, identities, unsaved: Vec::new() }
    }

    pub fn saw_shell(&mut self, commit: &Commit, agent: &str) -> Result<()> {
        let fingerprint = commit.fingerprint();
        self.identities.hook_records.shells.insert(fingerprint, agent.into());
        self.unsaved.push(Record::new(&Attribution { fingerprint, commit: commit.id, agent: agent.into() })?);
        Ok(())
    }

    /// A commit came about in these steps, each from a tree to a stage. `objects` can read those trees.
    pub fn saw_steps(&mut self, objects: &Repo, commit: &Commit, steps: &[(Oid, Stage)]) -> Result<()> {
        let hands = recent::hands(objects, &self.identities, commit, steps)?;
        self.update(commit, |known| known.hands = hands)
    }

    /// A new subject or date gives a commit a new fingerprint.
    pub fn carry(&mut self, old: &Commit, new: &Commit) -> Result<()> {
        let (seen, [from, to]) = (&self.identities.hook_records, [old, new].map(Commit::fingerprint));
        let shell = seen.shell_of(old).filter(|_| seen.shell_of(new).is_none()).map(str::to_owned);
        if let Some(earlier) = seen.attributions.get(&from).filter(|_| !seen.attributions.contains_key(&to)).cloned() {
            self.update(new, |known| (known.first_id, known.hands) = (earlier.first_id, earlier.hands))?;
        }
        shell.map_or(Ok(()), |agent| self.saw_shell(new, &agent))
    }

    /// A corrected commit goes by the id that it had, unless it has an earlier one already.
    pub fn keep_id(&mut self, id: Oid, commit: &Commit) -> Result<()> {
        self.update(commit, |known| known.first_id = known.first_id.or(Some(id)))
    }

    /// Files corrections so that all those on the branch that ends at `tip`, or of one commit, are one change.
    pub fn file(&mut self, mut captured: Captured, tip: &Commit) -> Result<Captured> {
        if captured.corrections.is_empty() {
            return Ok(captured);
        }
        let branch = self.repo.topic_commits(tip.id, MAX_BRANCH_COMMITS)?;
        if let Some(&first) = branch.last() {
            self.keep_id(first, &self.repo.commit(first)?)?;
        }
        let changes = captured.corrections.iter_mut().map(|one| &mut one.change);
        for change in changes.chain(captured.episodes.iter_mut().map(|one| &mut one.change)) {
            let Change::Commit(id) = change else { continue };
            let commit = self.repo.commit(*branch.last().filter(|_| branch.contains(id)).unwrap_or(id))?;
            let known = self.identities.hook_records.attributions.get(&commit.fingerprint());
            *id = known.and_then(|known| known.first_id).unwrap_or(*id);
        }
        Ok(captured)
    }

    fn update(&mut self, commit: &Commit, change: impl FnOnce(&mut CommitAttribution)) -> Result<()> {
        let (all, fingerprint) = (&mut self.identities.hook_records.attributions, commit.fingerprint());
        let earlier = all.get(&fingerprint).cloned().unwrap_or_else(|| CommitAttribution::new(fingerprint));
        let mut known = earlier.clone();
        change(&mut known);
        if known != earlier {
            known.sequence = known.sequence.saturating_add(1);
            self.unsaved.push(Record::new(&known)?);
            all.insert(fingerprint, known);
        }
        Ok(())
    }

    pub fn save(self) -> Result<()> {
        if !self.unsaved.is_empty() {
            Ledger::append(self.repo, LedgerScope::Local, "Attribute", |_| Ok(self.unsaved.clone()))?;
        }
        Ok(())
    }
}
