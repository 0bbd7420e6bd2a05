//! Where repairs are tried: commits that no ref points to, every detector, and the gate.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::Result;

use crate::agenda::objective::instructions::{Instructions, Reader, Reading};
use crate::agenda::objective::{in_checkout, lint};
use crate::detect;
use crate::domain::words::{list_some, shorten};
use crate::domain::{Finding, FindingId, Oid, SourceState};
use crate::exec::{Failure, Job};
use crate::git::checkout::Checkout;
use crate::git::{Commit, Repo, Side, Signature};
use crate::ledger::revision::{Outcome, Ran};
use crate::rules::run::{self, Violation};
use crate::rules::{Checker, File, RuleSet};
use crate::settings::revise::Revise;

const MAX_GATE_OUTPUT: usize = 256 << 20;

/// How an attempt ends other than in a repair.
pub struct Setback(pub Outcome, pub String);

impl From<anyhow::Error> for Setback {
    fn from(error: anyhow::Error) -> Self {
        Self(Outcome::Unverified, format!("{error:#}"))
    }
}

/// What the objective detectors find at one commit, before any findings are merged.
pub struct Survey {
    pub commit: Commit,
    reading: Reading,
    /// Old ones too, in each file that may be repaired.
    violations: BTreeMap<String, Vec<Finding>>,
    by_paths: Vec<Finding>,
    lints: Vec<Finding>,
    /// The detectors that could not say.
    pub failures: Vec<String>,
}

impl Survey {
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let violations = self.violations.values().flatten().chain(&self.by_paths);
        self.reading.found.findings.iter().chain(violations).chain(&self.lints)
    }

    pub fn find(&self, id: FindingId) -> Option<&Finding> {
        self.findings().find(|finding| finding.id == id)
    }

    /// The findings that an earlier survey lacks, or has fewer matches of.
    pub fn new_since<'a>(&'a self, earlier: &Self) -> impl Iterator<Item = &'a Finding> + use<'a> {
        let known: BTreeMap<FindingId, usize> = earlier.findings().map(|one| (one.id, one.occasions)).collect();
        self.findings().filter(move |one| known.get(&one.id).is_none_or(|&before| before < one.occasions))
    }
}

pub struct Bench<'a> {
    pub repo: &'a Repo,
    pub rules: &'a RuleSet,
    pub settings: &'a Revise,
    reader: Reader<'a>,
    tree: Oid,
    fork_point: Oid,
    checkout: OnceCell<Checkout>,
}

impl<'a> Bench<'a> {
    pub fn new(repo: &'a Repo, head: &Commit, rules: &'a RuleSet, settings: &'a Revise) -> Result<Self> {
        let reader = Reader::new(repo, &settings.allowed_duplicates)?;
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

    /// Made when it is first needed: a mechanical fix with no gate needs none.
    pub fn checkout(&self) -> Result<&Checkout> {
        match self.checkout.get() {
            Some(checkout) => Ok(checkout),
            None => Checkout::new(self.repo, self.tree).map(|made| self.checkout.get_or_init(|| made)),
        }
    }

    /// `files` are those that repairs may be made in.
    pub fn survey(&self, head: &Commit, files: &BTreeSet<&str>) -> Result<Survey> {
        let (reading, failures) = match self.reader.at(head).and_then(|reading| self.without_untracked(reading)) {
            Ok(reading) => (reading, Vec::new()),
            Err(error) => (Reading::default(), vec![Instructions::failed(&error).note]),
        };
        let violations = files.iter().map(|&path| (path.into(), self.violations(head.tree, path))).collect();
        let by_paths = self.path_violations(head)?;
        let mut survey = Survey { commit: head.clone(), reading, violations, by_paths, lints: Vec::new(), failures };
        self.lint(&mut survey, &mut Vec::new())?;
        Ok(survey)
    }

    fn without_untracked(&self, mut reading: Reading) -> Result<Reading> {
        reading.found = self.reader.without_untracked(reading.found)?;
        Ok(reading)
    }

    fn violations(&self, tree: Oid, path: &str) -> Vec<Finding> {
        detect::violations(&in_whole_file(self.repo, &Vec::from_iter(self.rules.checkers()), tree, path))
    }

    fn path_violations(&self, commit: &Commit) -> Result<Vec<Finding>> {
        let checkers: Vec<&Checker> = self.rules.checkers().filter(|checker| checker.is_about_paths()).collect();
        if checkers.is_empty() {
            return Ok(Vec::new());
        }
        let outcome = run::check(self.repo, &checkers, commit.tree, self.fork_point, Side::Commit(commit.id))?;
        Ok(detect::violations(&outcome.violations))
    }

    fn lint(&self, survey: &mut Survey, ran: &mut Vec<Ran>) -> Result<()> {
        for command in &self.settings.linters {
            let started = Instant::now();
            let report = lint(self.repo, &survey.commit, command, self.settings, self.checkout()?);
            let failure = (report.source.state == SourceState::Failed).then_some(report.source.note);
            ran.push(record(command, started, failure.as_ref().map(|_| "it gave no report".into())));
            survey.failures.extend(failure);
            survey.lints.extend(report.findings);
        }
        Ok(())
    }

    /// Puts new content in a file on top of `before`, and holds the result to every check. `ids` must be gone.
    pub fn verify(
        &self,
        before: &Survey,
        (path, content): (&str, &[u8]),
        ids: &[FindingId],
        ran: &mut Vec<Ran>,
    ) -> Result<Survey, Setback> {
        let (repo, base) = (self.repo, &before.commit);
        let tree = repo.edit_files(base.tree, &[(path.into(), Some(repo.write_blob(content)?))])?;
        let commit =
            repo.commit(repo.write_commit(tree, &[base.id], &Signature::tool(base.committer.time), "Repair\n")?)?;
        let mut after = Survey {
            reading: self.without_untracked(self.reader.advance(
                before.reading.clone(),
                &[base.tree, tree],
                &commit,
            )?)?,
            violations: before.violations.clone(),
            by_paths: self.path_violations(&commit)?,
            lints: Vec::new(),
            failures: Vec::new(),
            commit,
        };
        after.violations.insert(path.into(), self.violations(tree, path));
        // Linters take longest, so they get only what has passed the rest.
        judge(before, &after, ids)?;
        self.lint(&mut after, ran)?;
        judge(before, &after, ids)?;
        if let Some(gate) = &self.settings.gate {
            let checkout = self.checkout()?;
            checkout.reset(after.commit.id, true)?;
            let job =
                Job::shell(gate, self.settings.gate_timeout).directory(&checkout.root()).max_output(MAX_GATE_OUTPUT);
            self.run(gate, job, ran)
                .map_err(|failure| Setback(Outcome::Rejected, format!("the gate failed: {failure}")))?;
        }
        Ok(after)
    }

    /// What a job in the checkout printed, if it exits with 0.
    pub fn run(&self, command: &str, job: Job, ran: &mut Vec<Ran>) -> Result<String, Failure> {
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

fn judge(before: &Survey, after: &Survey, ids: &[FindingId]) -> Result<(), Setback> {
    if let Some(failure) = after.failures.first() {
        return Err(Setback(Outcome::Unverified, format!("a detector failed: {failure}")));
    }
    if let Some(left) = ids.iter().find_map(|&id| after.find(id)) {
        return Err(Setback(Outcome::Rejected, format!("the finding is still there, at {}", left.support)));
    }
    let new: Vec<String> = after.new_since(before).map(|one| format!("{} ({})", one.title, one.support)).collect();
    if new.is_empty() {
        Ok(())
    } else {
        Err(Setback(Outcome::Rejected, format!("it brings a new finding: {}", list_some(new, 3))))
    }
}

/// The violations in a file that are not waived, however old their lines.
pub fn in_whole_file(repo: &Repo, checkers: &[&Checker], tree: Oid, path: &str) -> Vec<Violation> {
    let Ok(Some(text)) = repo.file_text(tree, path) else { return Vec::new() };
    let mut found =
        run::violations(checkers, &File::new(path, &text, std::slice::from_ref(&(0..text.line_count())), false));
    found.retain(|violation| violation.reason.is_none());
    found
}
