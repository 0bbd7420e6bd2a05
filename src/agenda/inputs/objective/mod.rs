//! The objective findings: those with a yes-or-no check. They come from the files of one commit, not from past fixes.

pub mod instructions;
mod linters;
mod merge;

use std::path::{Path, PathBuf};

use anyhow::Result;

use self::instructions::{InstructionFindings, InstructionReader};
pub use self::linters::LinterReport;
pub use self::merge::merge;
use super::source::{Collected, EvidenceSource};
use crate::cache::Cache;
use crate::domain::defect::Cause;
use crate::domain::{Finding, NearMiss, Oid, Source, SourceName, SourceState, Timestamp};
use crate::exec::Job;
use crate::git::checkout::Checkout;
use crate::git::{Commit, Repo};
use crate::ledger::{Ledger, LedgerScope, Record};
use crate::settings::revise::Revise;

/// Every command that runs in a throwaway checkout gets the user's own work tree or git directory in this variable.
pub const CHECKOUT_VARIABLE: &str = "GIT_IMPROVE_ROOT";

/// What the command line adds to the settings for linters.
#[derive(Clone, Copy, Default)]
pub struct Linting<'a> {
    pub reports: &'a [PathBuf],
    /// Runs the configured commands even if their last results are for this very tree.
    pub afresh: bool,
}

#[derive(Default)]
pub struct Objective {
    pub findings: Vec<Finding>,
    near_misses: Vec<NearMiss>,
    sources: Vec<Source>,
}

impl Objective {
    /// A source that fails is named, and the others are still read.
    pub fn read(repo: &Repo, head: &Commit, settings: &Revise, linting: Linting<'_>) -> Self {
        let mut all = Self::default();
        match InstructionReader::new(repo, &settings.allowed_duplicates).and_then(|reader| reader.found_at(head)) {
            Ok(found) => {
                all.sources.extend(found.source());
                all.findings = found.findings;
                all.near_misses = found.near_misses;
            }
            Err(error) => all.sources.push(InstructionFindings::failed(&error)),
        }
        let root = repo.work_tree().unwrap_or_else(|| repo.common_dir());
        let configured = settings.reports.iter().map(|name| match repo.follow_links(head.tree, name) {
            Some(path) if !Path::new(name).is_absolute() => LinterReport::of_file(repo, head, &root.join(path), name),
            _ => {
                let note = format!("the report {name}: improve.sarif names files inside the repository (use --sarif)");
                LinterReport { findings: Vec::new(), source: Source::new(SourceName::Sarif, SourceState::Failed, note) }
            }
        });
        let named = linting.reports.iter().map(|file| LinterReport::of_file(repo, head, file, &file.to_string_lossy()));
        for report in run_linters(repo, head, settings, linting.afresh).into_iter().chain(configured).chain(named) {
            all.findings.extend(report.findings);
            all.sources.push(report.source);
        }
        all
    }
}

impl EvidenceSource for Objective {
    fn add_to(&self, collected: &mut Collected) -> Result<()> {
        collected.findings.extend(self.findings.iter().cloned());
        collected.near_misses.extend(self.near_misses.iter().cloned());
        collected.sources.extend(self.sources.iter().cloned());
        collected.absorbed = merge(&mut collected.findings);
        Ok(())
    }
}

/// Returns when a finding's text was last added to its file or taken out, or when what it names went away.
pub fn last_arose(repo: &Repo, head: Oid, finding: &Finding) -> Result<Option<Timestamp>> {
    let Some(defect) = finding.defect() else { return Ok(None) };
    let mut commits = Vec::new();
    if let Cause::Gone { commit, .. } = defect.cause {
        commits.push(commit);
    }
    if let Some(path) = &finding.path {
        commits.extend(repo.last_with(head, path, &defect.text)?);
    }
    let mut latest = None;
    for commit in commits {
        latest = latest.max(Some(repo.commit(commit)?.author.time));
    }
    Ok(latest)
}

/// The gap to report when [`last_arose`] fails. The rest of the agenda is still right.
pub fn undated(error: &anyhow::Error) -> Source {
    Source::new(SourceName::Triage, SourceState::Failed, format!("whether resolved findings came back: {error:#}"))
}

/// Records the findings in the instruction files, so that they no longer count as new.
pub fn capture(repo: &Repo, head: &Commit, settings: &Revise, dry_run: bool) -> Result<Vec<Record>> {
    let found = InstructionReader::new(repo, &settings.allowed_duplicates)?.found_at(head)?;
    let unrecorded = |ledger: &Ledger<'_>| {
        let recorded = ledger.keys::<Finding>()?;
        Record::each(found.findings.iter().filter(|finding| !recorded.contains(&finding.id.into())))
    };
    if dry_run {
        unrecorded(&Ledger::open(repo, LedgerScope::Shared)?)
    } else {
        Ledger::append(repo, LedgerScope::Shared, "Capture (instructions)", unrecorded)
    }
}

/// Runs the configured linters. Their reports are cached by tree, so that `show` and `triage` see what `agenda` just
/// listed without waiting for them again.
fn run_linters(repo: &Repo, head: &Commit, settings: &Revise, afresh: bool) -> Vec<LinterReport> {
    if settings.linters.is_empty() {
        return Vec::new();
    }
    // A linter that calls git-improve must not start itself again.
    if std::env::var_os(CHECKOUT_VARIABLE).is_some() {
        log::debug!("the linters are not run, since {CHECKOUT_VARIABLE} is set");
        return Vec::new();
    }
    let cache = Cache::new(repo, "linter", &format!("{} {:?}", head.tree, settings.linters));
    if !afresh && let Some(reports) = cache.read() {
        log::debug!("the reports of the linters come from the cache");
        return reports;
    }
    let checkout = Checkout::new(repo, head.tree);
    let run = |command: &String| match &checkout {
        Ok(checkout) => lint(repo, head, command, settings, checkout),
        Err(error) => LinterReport::of_failure(command, error),
    };
    let reports: Vec<LinterReport> = settings.linters.iter().map(run).collect();
    if reports.iter().all(|report| report.source.state != SourceState::Failed) {
        cache.write(&reports);
    }
    reports
}

/// Runs a linter on the files of a commit.
pub fn lint(repo: &Repo, commit: &Commit, command: &str, settings: &Revise, checkout: &Checkout) -> LinterReport {
    let job = in_checkout(Job::shell(command, settings.linter_timeout), repo);
    match checkout.reset(commit.id, true) {
        Ok(()) => LinterReport::of_command(repo, commit, &checkout.root(), command, job),
        Err(error) => LinterReport::of_failure(command, &error),
    }
}

/// Marks a job as one that runs in a throwaway checkout.
pub fn in_checkout(job: Job, repo: &Repo) -> Job {
    let root = repo.work_tree().unwrap_or_else(|| repo.common_dir());
    job.env(CHECKOUT_VARIABLE, root.canonicalize().unwrap_or(root))
}
