//! Taking out something that should never have been recorded, from every ledger and from their history.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::events::Triage;
use super::log::{Log, LogRef};
use super::notes;
use super::record::{self, Event, EventFile, Record};
use super::sync::{self, Push};
use super::tombstone::Tombstone;
use super::view::{Damage, Ledger, LedgerScope};
use crate::domain::comment::Comment;
use crate::domain::incident::Incident;
use crate::domain::prompt::Prompt;
use crate::domain::pull_request::PullRequest;
use crate::domain::{Correction, Episode, EventKey, EvidenceId, Note, Refusal, redact};
use crate::git::{Remote, Repo, TreeEdit};

/// A shorter text or id would match by chance.
const MIN_TARGET_CHARS: usize = 6;

pub enum Target {
    /// The start of an event's own id, or of the id of what it is about.
    Id(String),
    /// A text, in any letter case.
    Text(String),
}

impl Target {
    /// Whether this is a text that occurs in `content`, which is in lower case.
    pub fn is_in_lower_case(&self, content: &str) -> bool {
        match self {
            Self::Id(_) => false,
            Self::Text(text) => content.contains(&text.to_lowercase()),
        }
    }

    fn matches(&self, entry: &EventFile, lower_case_json: &str) -> bool {
        match self {
            Self::Id(id) => entry.is_named_by(id),
            Self::Text(text) => {
                let quoted = serde_json::Value::from(text.to_lowercase()).to_string();
                lower_case_json.contains(&quoted[1..quoted.len() - 1])
            }
        }
    }

    fn matches_correction(&self, correction: &Correction) -> bool {
        if let Self::Id(id) = self {
            return correction.id.to_string().starts_with(&id.to_lowercase());
        }
        let texts = [&correction.diff, &correction.agent.subject, &correction.human.subject];
        texts.into_iter().any(|text| self.is_in_lower_case(&text.to_lowercase()))
    }
}

pub struct Purge<'a> {
    pub targets: &'a [Target],
    /// The edits that history shows. Those that match are purged although they were never recorded, since reports
    /// and packets would otherwise derive them again.
    pub derived: &'a [Correction],
    /// Gives the ids by which findings cite the points of a comment.
    pub point_ids: fn(Comment) -> Vec<EvidenceId>,
    pub dry_run: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Purged {
    /// The paths of the events that were removed.
    pub purged: Vec<String>,
    /// The ids of the evidence that is no longer derived from history.
    pub evidence: BTreeSet<EventKey>,
    pub pushed: bool,
    /// The positions of the targets that matched something.
    #[serde(skip)]
    pub matched: BTreeSet<usize>,
    /// Why the remote was not purged. This clone is, all the same.
    #[serde(skip)]
    pub remote_failure: Option<anyhow::Error>,
}

impl Purge<'_> {
    pub fn run(&self, repo: &Repo, remote: Option<&Remote<'_>>) -> Result<Purged> {
        for Target::Id(text) | Target::Text(text) in self.targets {
            let hint = format!("give at least {MIN_TARGET_CHARS} characters; nothing was purged");
            ensure!(text.len() >= MIN_TARGET_CHARS, Refusal::new("that is too short to purge safely", hint));
        }
        let mut result = Purged::default();
        self.purge_this_clone(repo, &mut result)?;
        if let Some(remote) = remote {
            if self.dry_run {
                result.remote_failure = sync::exchange(repo, remote, Push::DryRun).err();
            } else {
                result.remote_failure = sync::exchange(repo, remote, Push::Rewrite).err();
                // The exchange may have brought other events that hold the same text.
                self.purge_this_clone(repo, &mut result)?;
                if result.remote_failure.is_none() {
                    result.remote_failure = sync::exchange(repo, remote, Push::Rewrite).err();
                }
                result.pushed = result.remote_failure.is_none();
            }
        }
        if !self.dry_run {
            sync::drop_purged_from_withheld(repo)?;
            notes::rebuild(repo)?;
            repo.forget_old_values(&[LogRef::Shared.name()]);
        }
        Ok(result)
    }

    fn purge_this_clone(&self, repo: &Repo, result: &mut Purged) -> Result<()> {
        self.purge_ledger(repo, LedgerScope::Shared, result)?;
        if !self.dry_run {
            sync::drop_purged_from_withheld(repo)?;
        }
        if repo.private()?.is_some() {
            self.purge_ledger(repo, LedgerScope::Local, result)?;
        }
        Ok(())
    }

    fn purge_ledger(&self, repo: &Repo, scope: LedgerScope, result: &mut Purged) -> Result<()> {
        let mut purged = Vec::new();
        Log::advance(repo, scope.log_ref(), |log| {
            let ledger = Ledger::around(repo, scope, *log)?;
            let mut tombstone = self.tombstone_for_events(&ledger, result)?;
            if scope == LedgerScope::Shared {
                self.add_derived_evidence(&ledger, &mut tombstone, result)?;
            }
            purged = self.add_quoting_events(&ledger, &mut tombstone)?;
            if tombstone.paths.is_empty() || self.dry_run {
                return Ok(log.tip);
            }
            let mut edits: Vec<TreeEdit> = Vec::new();
            for entry in &purged {
                if log.has(&entry.path)? {
                    edits.push((entry.path.clone(), None));
                }
            }
            // The history is replaced only if it holds something that was purged.
            let parents = if edits.is_empty() { log.tip.as_slice() } else { &[] };
            for record in decisions_without_notes(&ledger, &purged)? {
                if !tombstone.forbids(&record) {
                    edits.push(record.write(log.store)?);
                }
            }
            edits.push(Record::new(&tombstone)?.write(log.store)?);
            log.commit(edits, parents, "Purge").map(Some)
        })?;
        result.purged.extend(purged.into_iter().map(|entry| entry.path));
        Ok(())
    }

    fn tombstone_for_events(&self, ledger: &Ledger<'_>, result: &mut Purged) -> Result<Tombstone> {
        let has_text = self.targets.iter().any(|target| matches!(target, Target::Text(_)));
        let mut tombstone = Tombstone::default();
        for entry in ledger.everything()? {
            if entry.kind() == Tombstone::TYPE {
                continue;
            }
            // An event that cannot be read can still be purged by its id.
            let json = if has_text { entry.bytes(ledger.repo).unwrap_or_default() } else { Vec::new() };
            let json = String::from_utf8_lossy(&json).to_lowercase();
            if !self.note_matches(result, |target| target.matches(&entry, &json)) {
                continue;
            }
            // Evidence is purged by its key, since history would give it again with other bytes.
            let is_evidence =
                [Correction::TYPE, Comment::TYPE, Note::TYPE, Incident::TYPE, Prompt::TYPE].contains(&entry.kind());
            match entry.key() {
                Some(key) if is_evidence || [Episode::TYPE, PullRequest::TYPE].contains(&entry.kind()) => {
                    tombstone.paths.push(record::path_prefix(entry.kind(), key));
                    if is_evidence {
                        tombstone.evidence.push(key);
                    }
                }
                _ => tombstone.paths.push(entry.path),
            }
        }
        Ok(tombstone)
    }

    fn add_derived_evidence(&self, ledger: &Ledger<'_>, tombstone: &mut Tombstone, result: &mut Purged) -> Result<()> {
        let already_purged = ledger.purged_evidence()?;
        for correction in self.derived {
            let key = EventKey::from(correction.id);
            if !already_purged.contains(&key)
                && self.note_matches(result, |target| target.matches_correction(correction))
            {
                result.evidence.insert(key);
                if !tombstone.evidence.contains(&key) {
                    tombstone.paths.push(record::path_prefix(Correction::TYPE, key));
                    tombstone.evidence.push(key);
                }
            }
        }
        Ok(())
    }

    /// Notes every target that passes the test, and returns whether any did.
    fn note_matches(&self, result: &mut Purged, test: impl Fn(&Target) -> bool) -> bool {
        let mut has_match = false;
        for (position, target) in self.targets.iter().enumerate() {
            if test(target) {
                result.matched.insert(position);
                has_match = true;
            }
        }
        has_match
    }

    /// Extends the tombstone to the events that quote its evidence, and returns every event that it then covers.
    fn add_quoting_events(&self, ledger: &Ledger<'_>, tombstone: &mut Tombstone) -> Result<Vec<EventFile>> {
        let mut comments = ledger.entries::<Comment>()?;
        comments.retain(|entry| tombstone.covers(ledger.repo, entry));
        // A corrupt comment gave no points, so no finding cites it.
        for comment in ledger.read::<Comment>(&comments, &mut Damage::new()) {
            tombstone.evidence.extend((self.point_ids)(comment).into_iter().map(EventKey::from));
        }
        let mut covered = ledger.everything()?;
        covered.retain(|entry| tombstone.covers(ledger.repo, entry));
        for entry in &covered {
            if !tombstone.paths.iter().any(|prefix| entry.path.starts_with(prefix)) {
                tombstone.paths.push(entry.path.clone());
            }
        }
        Ok(covered)
    }
}

/// A decision outlives the purge of its note.
fn decisions_without_notes(ledger: &Ledger<'_>, purged: &[EventFile]) -> Result<Vec<Record>> {
    let triages: Vec<EventFile> = purged.iter().filter(|entry| entry.kind() == Triage::TYPE).cloned().collect();
    let mut records = Vec::new();
    for triage in ledger.read::<Triage>(&triages, &mut Damage::new()) {
        if triage.status.is_some() {
            records.push(Record::new(&Triage { note: Some(redact::MARK.into()), helpers: Vec::new(), ..triage })?);
        }
    }
    Ok(records)
}
