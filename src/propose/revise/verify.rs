//! Verifying a draft: it becomes a commit that no ref points to, and every detector and the gate run on that.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::{Result, bail};

use super::failure::AttemptFailure;
use crate::agenda::inputs::objective::instructions::{InstructionFindings, InstructionReader, InstructionReading};
use crate::agenda::inputs::objective::{in_checkout, lint};
use crate::detect;
use crate::domain::words::{list_some, shorten};
use crate::domain::{Finding, FindingId, Oid, Refusal, SourceState, Unreadable};
use crate::exec::{Job, RunFailure};
use crate::git::checkout::Checkout;
use crate::git::{Commit, DiffTarget, Repo, Signature};
use crate::ledger::revision::{AttemptOutcome, Ran};
use crate::rules::check::run::{self, Violation};
use crate::rules::{Checker, File, RuleSet};
use crate::settings::revise::Revise;

const MAX_GATE_OUTPUT: usize = 256 << 20;

/// What the objective detectors find at one commit, before any findings are merged.
pub struct FindingsAt {
    pub commit: Commit,
    reading: InstructionReading,
    /// The violations in each file that may be repaired, including those from before their rule.
    violations: BTreeMap<String, Vec<Finding>>,
    /// The violations of rules about which files change.
    by_paths: Vec<Finding>,
    lints: Vec<Finding>,
    /// A message for each detector that failed.
    pub failures: Vec<String>,
}

impl FindingsAt {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let violations = self.violations.values().flatten().chain(&self.by_paths);
        self.reading.found.findings.iter().chain(violations).chain(&self.lints)
    }

    pub fn find(&self, id: FindingId) -> Option<&Finding> {
        self.findings().find(|finding| finding.id == id)
    }

    /// Returns the findings that an earlier commit lacks, or has fewer matches of.
    pub fn new_since<'a>(&'a self, earlier: &Self) -> impl Iterator<Item = &'a Finding> + use<'a> {
        let known: BTreeMap<FindingId, usize> =
            earlier.findings().map(|finding| (finding.id, finding.occasions)).collect();
        self.findings().filter(move |finding| known.get(&finding.id).is_none_or(|&before| before < finding.occasions))
    }
}

pub struct Verifier<'a> {
    pub repo: &'a Repo,
    pub rules: &'a RuleSet,
    pub settings: &'a Revise,
    reader: InstructionReader<'a>,
    tree: Oid,
    fork_point: Oid,
    checkout: OnceCell<Checkout>,
}

impl<'a> Verifier<'a> {
    pub fn new(repo: &'a Repo, head: &Commit, rules: &'a RuleSet, settings: &'a Revise) -> Result<Self> {
        let reader = InstructionReader::new(repo, &settings.allowed_duplicates)?;
        Ok(Self {
            repo,
            rules,
            settings,
            reader,
            tree: head.tree,
            fork_point: repo.fork_point(head.id)?,
            checkout: OnceCell::new(),
        })
    }

    /// Returns the throwaway checkout. It is made on first use, since a mechanical fix with no gate needs none.
    pub fn checkout(&self) -> Result<&Checkout> {
        if let Some(checkout) = self.checkout.get() {
            return Ok(checkout);
        }
        let checkout = Checkout::new(self.repo, self.tree)?;
        Ok(self.checkout.get_or_init(|| checkout))
    }

    /// Runs every objective detector. `files` are those that repairs may be made in.
    pub fn findings_at(&self, head: &Commit, files: &BTreeSet<&str>) -> Result<FindingsAt> {
        let (reading, failures) = match self.reader.at(head).and_then(|reading| self.without_untracked(reading)) {
            Ok(reading) => (reading, Vec::new()),
            Err(error) => (InstructionReading::default(), vec![InstructionFindings::failed(&error).note]),
        };
        let mut violations = BTreeMap::new();
        for &path in files {
            violations.insert(path.to_owned(), self.violations(head.tree, path)?);
        }
        let by_paths = self.path_violations(head)?;
        let mut found = FindingsAt { commit: head.clone(), reading, violations, by_paths, lints: Vec::new(), failures };
        self.lint(&mut found, &mut Vec::new())?;
        Ok(found)
    }

    fn without_untracked(&self, mut reading: InstructionReading) -> Result<InstructionReading> {
        reading.found = self.reader.without_untracked(reading.found)?;
        Ok(reading)
    }

    fn violations(&self, tree: Oid, path: &str) -> Result<Vec<Finding>> {
        let checkers: Vec<&Checker> = self.rules.checkers().collect();
        Ok(detect::violations(&in_whole_file(self.repo, &checkers, tree, path)?))
    }

    fn path_violations(&self, commit: &Commit) -> Result<Vec<Finding>> {
        let checkers: Vec<&Checker> = self.rules.checkers().filter(|checker| checker.is_about_paths()).collect();
        if checkers.is_empty() {
            return Ok(Vec::new());
        }
        let outcome = run::check(self.repo, &checkers, commit.tree, self.fork_point, DiffTarget::Commit(commit.id))?;
        Ok(detect::violations(&outcome.violations))
    }

    fn lint(&self, found: &mut FindingsAt, ran: &mut Vec<Ran>) -> Result<()> {
        for command in &self.settings.linters {
            let started = Instant::now();
            let report = lint(self.repo, &found.commit, command, self.settings, self.checkout()?);
            let failure = (report.source.state == SourceState::Failed).then_some(report.source.note);
            ran.push(record(command, started, failure.as_ref().map(|_| "it gave no report".into())));
            found.failures.extend(failure);
            found.lints.extend(report.findings);
        }
        Ok(())
    }

    /// Commits new content for a file on top of `before`, and runs every check on it. The findings `ids` must be gone.
    pub fn verify(
        &self,
        before: &FindingsAt,
        (path, content): (&str, &[u8]),
        ids: &[FindingId],
        ran: &mut Vec<Ran>,
    ) -> Result<FindingsAt, AttemptFailure> {
        let repo = self.repo;
        let base = &before.commit;
        let tree = repo.edit_files(base.tree, &[(path.into(), Some(repo.write_blob(content)?))])?;
        let commit =
            repo.commit(repo.write_commit(tree, &[base.id], &Signature::tool(base.committer.time), "Repair\n")?)?;
        let mut after = FindingsAt {
            reading: self.without_untracked(self.reader.after_edit(before.reading.clone(), path, &commit)?)?,
            violations: before.violations.clone(),
            by_paths: self.path_violations(&commit)?,
            lints: Vec::new(),
            failures: Vec::new(),
            commit,
        };
        after.violations.insert(path.into(), self.violations(tree, path)?);
        // Linters take longest, so they get only what has passed the rest.
        judge(before, &after, ids)?;
        self.lint(&mut after, ran)?;
        judge(before, &after, ids)?;
        if let Some(gate) = &self.settings.gate {
            let checkout = self.checkout()?;
            checkout.reset(after.commit.id, true)?;
            let job =
                Job::shell(gate, self.settings.gate_timeout).directory(&checkout.root()).max_output(MAX_GATE_OUTPUT);
            self.run(gate, job, ran).map_err(|failure| {
                AttemptFailure::new(AttemptOutcome::Rejected, format!("the gate failed: {failure}"))
            })?;
        }
        Ok(after)
    }

    /// Runs a job in the checkout, logs it in `ran`, and returns what it printed if it exits with 0.
    pub fn run(&self, command: &str, job: Job, ran: &mut Vec<Ran>) -> Result<String, RunFailure> {
        let started = Instant::now();
        let result = in_checkout(job, self.repo).run().and_then(|mut finished| {
            // Test runners say what failed on stdout.
            if finished.stderr.trim().is_empty() {
                finished.stderr = String::from_utf8_lossy(&finished.stdout).into_owned();
            }
            finished.success()
        });
        ran.push(record(command, started, result.as_ref().err().map(ToString::to_string)));
        result
    }
}

pub fn record(command: &str, started: Instant, failure: Option<String>) -> Ran {
    let milliseconds = started.elapsed().as_millis() as u64;
    Ran { command: shorten(command, 1000), result: failure.unwrap_or_else(|| "ok".into()), milliseconds }
}

fn judge(before: &FindingsAt, after: &FindingsAt, ids: &[FindingId]) -> Result<(), AttemptFailure> {
    if let Some(failure) = after.failures.first() {
        return Err(AttemptFailure::new(AttemptOutcome::Unverified, format!("a detector failed: {failure}")));
    }
    if let Some(left) = ids.iter().find_map(|&id| after.find(id)) {
        return Err(AttemptFailure::new(
            AttemptOutcome::Rejected,
            format!("the finding is still there, at {}", left.support),
        ));
    }
    let new: Vec<String> = after.new_since(before).map(|new| format!("{} ({})", new.title, new.support)).collect();
    if new.is_empty() {
        Ok(())
    } else {
        Err(AttemptFailure::new(AttemptOutcome::Rejected, format!("it brings a new finding: {}", list_some(new, 3))))
    }
}

/// The violations in a file that are not waived, however old their lines.
pub fn in_whole_file(repo: &Repo, checkers: &[&Checker], tree: Oid, path: &str) -> Result<Vec<Violation>> {
    let Some(blob) = repo.file(tree, path)? else { return Ok(Vec::new()) };
    let text = match repo.text(blob) {
        Ok(text) => text,
        Err(why @ Unreadable::Missing) => bail!(Refusal::new(
            format!("cannot look for violations, since {path} is {why}"),
            "run: git fetch --refetch --no-filter"
        )),
        Err(why) => {
            log::debug!("no violations are looked for in {path}, which is {why}");
            return Ok(Vec::new());
        }
    };
    let mut found =
        run::violations(checkers, &File::new(path, &text, std::slice::from_ref(&(0..text.line_count())), false));
    found.retain(|violation| violation.reason.is_none());
    Ok(found)
}
