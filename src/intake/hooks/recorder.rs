//! Recording, in this clone, what a hook saw and history will not show: which lines of a commit the agent wrote and
//! which a person wrote, and which change the commit belongs to however often it is rewritten.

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
    /// These include all that has been recorded so far, whether or not it is saved.
    pub identities: Identities,
    unsaved: Vec<Record>,
}

impl<'r> HookRecorder<'r> {
    pub fn new(repo: &'r Repo, identities: Identities) -> Self {
        Self { repo, identities, unsaved: Vec::new() }
    }

    /// Records that a commit was made from an agent's shell.
    pub fn record_agent_shell(&mut self, commit: &Commit, agent: &str) -> Result<()> {
        let fingerprint = commit.fingerprint();
        self.identities.hook_records.shells.insert(fingerprint, agent.into());
        self.unsaved.push(Record::new(&Attribution { fingerprint, commit: commit.id, agent: agent.into() })?);
        Ok(())
    }

    /// Records who wrote each line of a commit that came about in these steps, each from a tree to a stage. `objects`
    /// is a repository that can read those trees.
    pub fn record_steps(&mut self, objects: &Repo, commit: &Commit, steps: &[(Oid, Stage)]) -> Result<()> {
        let hands = recent::hands(objects, &self.identities, commit, steps)?;
        self.update(commit, |attribution| attribution.hands = hands)
    }

    /// Copies what is known of a commit to its rewritten version, since a new subject or date changes the fingerprint.
    pub fn carry_over(&mut self, old: &Commit, new: &Commit) -> Result<()> {
        let records = &self.identities.hook_records;
        let agent = if records.shell_of(new).is_none() { records.shell_of(old).map(str::to_owned) } else { None };
        if !records.attributions.contains_key(&new.fingerprint())
            && let Some(earlier) = records.attributions.get(&old.fingerprint()).cloned()
        {
            self.update(new, |attribution| {
                attribution.first_id = earlier.first_id;
                attribution.hands = earlier.hands;
            })?;
        }
        if let Some(agent) = agent {
            self.record_agent_shell(new, &agent)?;
        }
        Ok(())
    }

    /// Makes a corrected commit go by the `id` that it had, unless it has an earlier one already.
    pub fn keep_id(&mut self, id: Oid, commit: &Commit) -> Result<()> {
        self.update(commit, |attribution| attribution.first_id = attribution.first_id.or(Some(id)))
    }

    /// Names the change of each correction, so that all those on the branch that ends at `tip` count as one change, and
    /// so do all those of one commit.
    pub fn assign_to_change(&mut self, mut captured: Captured, tip: &Commit) -> Result<Captured> {
        if captured.corrections.is_empty() {
            return Ok(captured);
        }
        let branch = self.repo.topic_commits(tip.id, MAX_BRANCH_COMMITS)?;
        if let Some(&first) = branch.last() {
            self.keep_id(first, &self.repo.commit(first)?)?;
        }
        for correction in &mut captured.corrections {
            correction.change = self.lasting_name(correction.change, &branch)?;
        }
        for episode in &mut captured.episodes {
            episode.change = self.lasting_name(episode.change, &branch)?;
        }
        Ok(captured)
    }

    /// Returns the name that a change keeps through amends and rebases. `branch` has its newest commit first.
    fn lasting_name(&self, change: Change, branch: &[Oid]) -> Result<Change> {
        let Change::Commit(id) = change else { return Ok(change) };
        let named_after = match branch.last() {
            Some(&first) if branch.contains(&id) => first,
            _ => id,
        };
        let fingerprint = self.repo.commit(named_after)?.fingerprint();
        let attribution = self.identities.hook_records.attributions.get(&fingerprint);
        Ok(Change::Commit(attribution.and_then(|attribution| attribution.first_id).unwrap_or(id)))
    }

    /// Edits a commit's attribution, and makes a new record of it if that changed anything.
    fn update(&mut self, commit: &Commit, edit: impl FnOnce(&mut CommitAttribution)) -> Result<()> {
        let fingerprint = commit.fingerprint();
        let attributions = &mut self.identities.hook_records.attributions;
        let earlier = attributions.get(&fingerprint).cloned().unwrap_or_else(|| CommitAttribution::new(fingerprint));
        let mut updated = earlier.clone();
        edit(&mut updated);
        if updated != earlier {
            updated.sequence = updated.sequence.saturating_add(1);
            self.unsaved.push(Record::new(&updated)?);
            attributions.insert(fingerprint, updated);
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
