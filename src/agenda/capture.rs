//! Recording what history shows, so that it outlives the commits and reaches other clones.

use std::collections::BTreeSet;

use anyhow::Result;

use super::analysis::Analysis;
use super::inputs::feedback::Feedback;
use super::triaged::is_recorded;
use crate::domain::{Correction, Episode, EventKey, EvidenceId, Oid, PrNumber};
use crate::git::Repo;
use crate::history::recent::Captured;
use crate::history::{self, Inputs, Progress};
use crate::intake;
use crate::ledger::{self, Damage, Event, Ledger, LedgerScope, PullRead, Record, notes};

/// Records the evidence in `range`, or in all of history, and the findings that it supports.
pub fn capture(
    repo: &Repo,
    inputs: &Inputs,
    range: Option<&str>,
    dry_run: bool,
    progress: &dyn Progress,
) -> Result<Vec<Record>> {
    let mut commits: Option<BTreeSet<Oid>> = None;
    if let Some(range) = range {
        commits = Some(repo.revisions(range, None)?.into_iter().collect());
    }
    // A finding that rested on uncommitted work could never be shared, however much else supported it.
    let ledger = Ledger::open(repo, LedgerScope::Shared)?.committed_only()?;
    let mut analysis = Analysis::of(repo, inputs, &ledger, progress)?;
    let selection = CaptureSelection::of(commits.as_ref(), &analysis.corrections);

    // A cached analysis has only the keys of its episodes.
    let recorded_episodes = ledger.keys::<Episode>()?;
    let lacks_episodes =
        analysis.episode_keys.iter().any(|&key| selection.has(key) && !recorded_episodes.contains(&key));
    if lacks_episodes && analysis.episodes.is_empty() {
        analysis = Analysis::fresh(repo, inputs, &ledger, progress)?;
    }

    let mut findings = analysis.findings;
    if commits.is_some() {
        findings.retain(|finding| finding.evidence.iter().any(|&id| selection.has(id.into())));
    }
    findings.extend(Feedback::read(&ledger, None, analysis.answered.keys().copied())?.team_findings());
    let mut new_findings = Vec::new();
    for finding in &findings {
        // A corrupt version is named on the agenda. Here it only means that the finding is recorded again.
        if !is_recorded(finding, &ledger.about(finding.id.into(), &mut Damage::new())?) {
            new_findings.push(Record::new(finding)?);
        }
    }

    let mut captured = Captured {
        corrections: analysis.corrections,
        episodes: analysis.episodes,
        pulls_read: analysis.pulls_read,
        pending: analysis.summary.pending,
    };
    let cited: BTreeSet<EvidenceId> = findings.iter().flat_map(|finding| finding.evidence.iter().copied()).collect();
    // Rework can be derived again, so only what a finding cites is recorded.
    captured.corrections.retain(|edit| (selection.has(edit.id.into()) && !edit.rework) || cited.contains(&edit.id));
    captured.episodes.retain(|episode| selection.has(episode.key()));
    let read_by_others = ledger.keys::<PullRead>()?;
    captured.pending.retain(|&pr| !read_by_others.contains(&pr.into()));
    if let Some(commits) = &commits {
        let landed: BTreeSet<PrNumber> = history::pull_numbers(repo, commits)?;
        captured.pulls_read.retain(|pr| landed.contains(pr));
        captured.pending.retain(|pr| landed.contains(pr));
    }
    let added = intake::record(repo, &captured, new_findings, "Capture", dry_run)?;
    if !dry_run {
        tidy_up(repo)?;
    }
    Ok(added)
}

/// The corrections that a capture is asked to record.
enum CaptureSelection {
    All,
    Only(BTreeSet<EventKey>),
}

impl CaptureSelection {
    fn of(commits: Option<&BTreeSet<Oid>>, corrections: &[Correction]) -> Self {
        let Some(commits) = commits else { return Self::All };
        let mut keys = BTreeSet::new();
        for correction in corrections {
            if correction.human.commit.iter().chain(&correction.landed_in).any(|commit| commits.contains(commit)) {
                keys.insert(correction.id.into());
            }
        }
        Self::Only(keys)
    }

    fn has(&self, key: EventKey) -> bool {
        match self {
            Self::All => true,
            Self::Only(keys) => keys.contains(&key),
        }
    }
}

/// Does the upkeep that would make a hook too slow.
fn tidy_up(repo: &Repo) -> Result<()> {
    if !repo.has_any_remote() {
        ledger::withhold_what_no_commit_holds(repo)?;
    }
    ledger::share_what_was_pushed(repo)?;
    notes::rebuild(repo)?;
    repo.pack_private_if_needed()?;
    intake::snapshots::delete_expired(repo)?;
    intake::hooks::failures::clear(repo);
    Ok(())
}
