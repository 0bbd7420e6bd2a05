//! Recording what history shows, so that it outlives the commits and reaches other clones.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Analysis;
use super::said::Said;
use super::triage::is_recorded;
use crate::domain::{Correction, Episode, EventKey, EvidenceId, Oid, PrNumber};
use crate::git::Repo;
use crate::history::recent::Captured;
use crate::history::{self, Inputs, Progress};
use crate::intake;
use crate::ledger::{self, Book, Damage, Ledger, Record, notes};

/// Records the evidence in `range`, or in all of history, and the findings that it supports.
pub fn capture(
    repo: &Repo,
    inputs: &Inputs,
    range: Option<&str>,
    dry_run: bool,
    progress: &dyn Progress,
) -> Result<Vec<Record>> {
    let commits: Option<BTreeSet<Oid>> =
        range.map(|range| repo.revisions(range, None)).transpose()?.map(BTreeSet::from_iter);
    // A finding that rested on uncommitted work could never be shared, however much else supported it.
    let ledger = Ledger::open(repo, Book::Shared)?.committed_only()?;
    let mut damage = Damage::new();
    let mut analysis = Analysis::of(repo, inputs, &ledger, progress)?;
    let in_range = |one: &Correction| {
        commits
            .as_ref()
            .is_none_or(|commits| one.human.commit.iter().chain(&one.landed_in).any(|commit| commits.contains(commit)))
    };
    let selected: BTreeSet<EvidenceId> =
        analysis.corrections.iter().filter(|one| in_range(one)).map(|one| one.id).collect();
    let recorded = ledger.keys::<Episode>()?;
    let selected_keys: BTreeSet<EventKey> = selected.iter().map(|&id| id.into()).collect();
    let is_wanted = |key: &EventKey| commits.is_none() || selected_keys.contains(key);
    let needs_episodes = analysis.episode_keys.iter().any(|key| is_wanted(key) && !recorded.contains(key));
    if needs_episodes && analysis.episodes.is_empty() {
        analysis = Analysis::fresh(repo, inputs, &ledger, progress)?;
    }
    let mut findings = analysis.findings;
    findings.retain(|finding| commits.is_none() || finding.evidence.iter().any(|id| selected.contains(id)));
    findings.extend(Said::read(&ledger, false, &mut damage)?.findings);
    let cited: BTreeSet<EvidenceId> = findings.iter().flat_map(|finding| finding.evidence.iter().copied()).collect();
    let mut more = Vec::new();
    for finding in &findings {
        if !is_recorded(finding, &ledger.about(finding.id.into(), &mut damage)?) {
            more.push(Record::new(finding)?);
        }
    }
    let named: Option<BTreeSet<PrNumber>> =
        commits.as_ref().map(|commits| history::pull_numbers(repo, commits)).transpose()?;
    let landed = |mut numbers: Vec<PrNumber>| {
        numbers.retain(|number| named.as_ref().is_none_or(|named| named.contains(number)));
        numbers
    };
    let read_elsewhere = ledger.keys::<crate::ledger::PullRead>()?;
    let captured = Captured {
        corrections: analysis
            .corrections
            .into_iter()
            .filter(|one| selected.contains(&one.id) || cited.contains(&one.id))
            .collect(),
        episodes: analysis
            .episodes
            .into_iter()
            .filter(|episode| is_wanted(&crate::ledger::Event::key(episode)))
            .collect(),
        pulls_read: landed(analysis.pulls_read),
        pending: landed(analysis.summary.pending)
            .into_iter()
            .filter(|&pr| !read_elsewhere.contains(&pr.into()))
            .collect(),
    };
    let added = intake::record(repo, &captured, more, "Capture", dry_run)?;
    if !dry_run {
        if !repo.has_any_remote() {
            ledger::withhold_what_no_commit_holds(repo)?;
        }
        ledger::share_what_was_pushed(repo)?;
        notes::rebuild(repo)?;
        repo.pack_private_if_needed()?;
        intake::snapshots::delete_expired(repo)?;
        intake::hooks::failures::clear(repo);
    }
    Ok(added)
}
