//! Getting SARIF from files and from commands, and tying its results to the repository's files.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::detect::external::{self, Linted};
use crate::domain::words::{count, list_some, shorten};
use crate::domain::{Finding, Oid, Source, SourceName, SourceState, Text};
use crate::exec::Job;
use crate::git::{Commit, NewContent, Repo};
use crate::instructions::sections::Sections;
use crate::intake::sarif::{self, Lint, LinterRun};

/// How far back to look for a change to a file that came after its report, where there is no work tree to ask.
const MAX_COMMITS_SINCE: usize = 1000;

/// What one report, or one command, gave.
#[derive(Clone, Serialize, Deserialize)]
pub struct LinterReport {
    pub findings: Vec<Finding>,
    pub source: Source,
}

impl LinterReport {
    fn gap(state: SourceState, note: String) -> Self {
        Self { findings: Vec::new(), source: Source::new(SourceName::Sarif, state, note) }
    }

    /// Reads a saved report. `name` is what messages call the file.
    pub fn of_file(repo: &Repo, head: &Commit, file: &Path, name: &str) -> Self {
        let read = || -> Result<(Vec<LinterRun>, SystemTime)> {
            let file = std::fs::File::open(file)?;
            let mut bytes = Vec::new();
            let modified = file.metadata()?.modified()?;
            file.take(sarif::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Ok((sarif::parse(&bytes)?, modified))
        };
        match read() {
            Ok((runs, modified)) => {
                ReportedFiles { repo, head, root: repo.work_tree().as_deref(), saved: Some(modified) }
                    .report(&runs, &format!("the report {name}"))
            }
            Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::NotFound) => {
                Self::gap(SourceState::Absent, format!("the report {name}, which is not there (run its linter)"))
            }
            Err(error) => Self::gap(SourceState::Failed, format!("the report {name}: {error:#}")),
        }
    }

    /// Runs a command in a checkout of `head`. Linters exit with 1 when they find something, so the report decides.
    pub fn of_command(repo: &Repo, head: &Commit, root: &Path, command: &str, job: Job) -> Self {
        let run = || -> Result<Vec<LinterRun>> {
            let finished = job.directory(root).max_output(sarif::MAX_BYTES).run()?;
            let parsed = sarif::parse(&finished.stdout);
            let has_results = parsed.iter().flatten().any(|run| !run.lints.is_empty());
            if !has_results || finished.status.code().is_none() {
                finished.success()?;
            }
            let runs = parsed.map_err(|error| error.context("what it printed"))?;
            ensure!(!runs.iter().any(|run| run.is_incomplete), "it says that it did not finish");
            Ok(runs)
        };
        match run() {
            Ok(runs) => ReportedFiles { repo, head, root: Some(root), saved: None }.report(&runs, &linter(command)),
            Err(error) => Self::of_failure(command, &error),
        }
    }

    pub fn of_failure(command: &str, error: &anyhow::Error) -> Self {
        Self::gap(SourceState::Failed, format!("{}: {error:#} (see improve.linter)", linter(command)))
    }
}

fn linter(command: &str) -> String {
    format!("the linter `{}`", shorten(&crate::domain::redact::redact(command), 80))
}

/// The files that a report is about.
struct ReportedFiles<'a> {
    repo: &'a Repo,
    head: &'a Commit,
    /// The folder in which the files are on disk.
    root: Option<&'a Path>,
    /// When a saved report was written. This is `None` for the output of a command that has just run.
    saved: Option<SystemTime>,
}

impl ReportedFiles<'_> {
    fn report(&self, runs: &[LinterRun], name: &str) -> LinterReport {
        let mut findings = Vec::new();
        let mut stale = Vec::new();
        let mut foreign = Vec::new();
        let mut remedies = Vec::new();
        for run in runs {
            let mut by_path: BTreeMap<Option<&str>, Vec<&Lint>> = BTreeMap::new();
            for lint in &run.lints {
                by_path.entry(lint.path.as_deref()).or_default().push(lint);
            }
            let files: Vec<_> = by_path.into_par_iter().map(|(given, lints)| self.linted(run, given, lints)).collect();
            for file in files {
                match file {
                    Ok(file) => {
                        findings.extend(external::detect(&file));
                        if file.is_stale {
                            remedies.push(run.command.clone().unwrap_or_else(|| run.tool.clone()));
                            stale.push(file.path);
                        }
                    }
                    Err(outside) => foreign.push(outside),
                }
            }
        }
        remedies.dedup();
        let results: usize = runs.iter().map(|run| run.lints.len()).sum();
        let mut notes = Vec::new();
        if stale.is_empty() {
            notes.push(format!("{name}, with {}", count(results, "result")));
        } else {
            notes.push(format!("{name} is older than {} (run again: {})", list_some(&stale, 3), remedies.join("; ")));
        }
        if !foreign.is_empty() {
            notes.push(format!("not in this repository: {}", list_some(&foreign, 3)));
        }
        notes.extend(runs.iter().filter(|run| run.is_incomplete).map(|run| format!("{} did not finish", run.tool)));
        let state = if !stale.is_empty() {
            SourceState::Stale
        } else if notes.len() > 1 {
            SourceState::Partial
        } else {
            SourceState::Read
        };
        LinterReport { findings, source: Source::new(SourceName::Sarif, state, notes.join("; ")) }
    }

    /// Reads the file that some results are about. The error is the path as given, if it leads to no file here.
    fn linted<'r>(
        &self,
        run: &'r LinterRun,
        given: Option<&'r str>,
        lints: Vec<&'r Lint>,
    ) -> Result<Linted<'r>, &'r str> {
        let path = given.map(|given| self.locate(given).ok_or(given)).transpose()?.unwrap_or_default();
        // If the file cannot be read, its results are still listed, but with no place in it and so with no repair.
        let committed = self.repo.file(self.head.tree, &path).ok().flatten();
        // A saved report is about the files as they were on disk, committed or not.
        let on_disk = self.saved.and_then(|_| self.repo.content(&path, NewContent::OnDisk).ok());
        let text = on_disk.or_else(|| self.repo.text(committed?).ok());
        let is_stale = given.is_some_and(|given| self.is_stale(run, given, &path, text.as_ref(), &lints));
        let text = text.unwrap_or_default();
        let sections = Sections::of(&path, &text);
        Ok(Linted { tool: &run.tool, path, text, sections, lints, is_stale, can_be_rerun: self.saved.is_none() })
    }

    /// Turns a path in a report into one from the root. A report from another machine has other folders in front, so
    /// the longest ending that exists is taken.
    fn locate(&self, given: &str) -> Option<String> {
        let roots = self.root.into_iter().flat_map(|root| [Some(root.to_owned()), root.canonicalize().ok()]).flatten();
        let inside = roots.filter_map(|root| Path::new(given).strip_prefix(root).ok()?.to_str()).next();
        let is_absolute = given.starts_with('/') || given.contains(":/");
        if let Some(path) = inside.or((!is_absolute).then_some(given)) {
            return self.repo.follow_links(self.head.tree, path).filter(|path| !path.is_empty());
        }
        let mut endings = given.match_indices('/').map(|(at, _)| &given[at + 1..]).filter(|_| self.saved.is_some());
        endings
            .find(|ending| self.repo.file(self.head.tree, ending).is_ok_and(|file| file.is_some()))
            .map(str::to_owned)
    }

    /// Whether a file changed after its report was made. The content decides where the report has a quotation, a hash
    /// or a commit to compare it with. Otherwise the time does.
    fn is_stale(&self, run: &LinterRun, given: &str, path: &str, text: Option<&Text>, lints: &[&Lint]) -> bool {
        let Some(saved) = self.saved else { return false };
        let blob = |tree: Oid| self.repo.file(tree, path).ok().flatten();
        let on_disk = self.root.and_then(|root| root.join(path).symlink_metadata().ok());
        let Some(text) = text else { return on_disk.is_none() && blob(self.head.tree).is_none() };
        let is_misplaced = |lint: &&Lint| match lint.region.bytes(text) {
            None => lint.region.is_given(),
            Some(bytes) => {
                let quoted = lint.region.snippet().and_then(|snippet| snippet.lines().next()).unwrap_or_default();
                !text.line(text.line_at(bytes.start)).contains(quoted.trim())
            }
        };
        if lints.iter().any(is_misplaced) {
            return true;
        }
        if let Some(hash) = run.hashes.get(given) {
            let bom = if text.form.bom { "\u{feff}" } else { "" };
            return *hash != hex::encode(Sha256::digest([bom, text.as_str()].concat()));
        }
        if let Some(then) = run.revision.and_then(|revision| self.repo.commit(revision).ok()) {
            return blob(then.tree) != blob(self.head.tree);
        }
        // A time in the report has no fraction of a second.
        let stated =
            run.ended.and_then(|time| UNIX_EPOCH.checked_add(Duration::from_secs(time.seconds().max(0) as u64 + 1)));
        let made = stated.map_or(saved, |stated| stated.min(saved));
        if let Some(modified) = on_disk.and_then(|file| file.modified().ok()) {
            return modified > made;
        }
        let made = made.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64);
        let ancestors = self.repo.first_parents(self.head);
        let then = ancestors.take(MAX_COMMITS_SINCE).find(|commit| commit.committer.time.seconds() <= made);
        then.is_none_or(|then| blob(then.tree) != blob(self.head.tree))
    }
}
