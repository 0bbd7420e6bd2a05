//! `git improve check` as a whole: which rules run on which change, and whether the change passes.

use anyhow::{Result, ensure};

use crate::domain::{Oid, Refusal};
use crate::git::{Commit, DiffTarget, Repo};
use crate::rules::check::checker::Checker;
use crate::rules::check::messages::{self, ChangeMessage};
use crate::rules::check::run::{self, CheckResult, LostRule};
use crate::rules::check::unread::UnreadInput;
use crate::rules::file::rule::Level;
use crate::rules::outcome::wording;
use crate::rules::set::RuleSet;

/// The change to check.
#[derive(Clone, Copy)]
pub enum ChangeToCheck<'a> {
    /// This branch since it left the main line, with uncommitted work.
    Branch,
    Staged,
    /// `A..B`, or `A` for `A..HEAD`.
    Range(&'a str),
}

pub struct Gate<'a> {
    repo: &'a Repo,
    head: &'a Commit,
    change: ChangeToCheck<'a>,
    /// `None` if the branch shares no history with a main line.
    known_base: Option<Oid>,
    side: DiffTarget,
    pub rules: RuleSet,
}

impl<'a> Gate<'a> {
    pub fn new(repo: &'a Repo, head: &'a Commit, change: ChangeToCheck<'a>) -> Result<Self> {
        let has_work_tree = repo.work_tree().is_some();
        let (known_base, side) = match change {
            ChangeToCheck::Branch if has_work_tree => (repo.known_fork_point(head.id)?, DiffTarget::WorkTree),
            ChangeToCheck::Branch => (repo.known_fork_point(head.id)?, DiffTarget::Commit(head.id)),
            ChangeToCheck::Staged => {
                ensure!(has_work_tree, Refusal::new("a bare repository has nothing staged", "give a range of commits"));
                (Some(head.id), DiffTarget::Index)
            }
            ChangeToCheck::Range(range) => {
                let (base, tip) = resolve_range(repo, head.id, range)?;
                (Some(base), DiffTarget::Commit(tip))
            }
        };
        let rules = match change {
            ChangeToCheck::Range(_) => RuleSet::committed(repo, head.tree)?,
            ChangeToCheck::Branch | ChangeToCheck::Staged => RuleSet::current(repo, head.tree)?,
        };
        log::debug!("checking {} rules from the base {known_base:?}", rules.rules.len());
        Ok(Self { repo, head, change, known_base, side, rules })
    }

    /// The commit after which lines count as added. With no known base, only uncommitted work can be checked.
    pub fn base(&self) -> Oid {
        self.known_base.unwrap_or(self.head.id)
    }

    /// Whether any rule applies to commit messages and to a pull request's text.
    pub fn reads_messages(&self) -> bool {
        self.rules.checkers().any(|checker| messages::is_vocabulary(checker) || checker.is_about_messages())
    }

    /// Checks the change's files, its commits' messages, and the messages that are given with it.
    pub fn run(&self, given_messages: Vec<ChangeMessage>) -> Result<CheckResult> {
        let Self { repo, head, side, .. } = *self;
        let checkers: Vec<&Checker> = self.rules.checkers().collect();
        let mut result = run::check(repo, &checkers, head.tree, self.base(), side)?;
        // What a merge in progress brings in was written elsewhere, so a hit must be new to both sides.
        for incoming in repo.merging() {
            let other_base = match self.change {
                ChangeToCheck::Branch => repo.fork_point(incoming)?,
                ChangeToCheck::Staged => incoming,
                ChangeToCheck::Range(_) => break,
            };
            result.narrow_to(&run::check(repo, &checkers, head.tree, other_base, side)?);
        }
        if self.known_base.is_none() {
            result.skipped.push(UnreadInput::Commits);
        }
        if self.reads_messages() {
            let tip = if let DiffTarget::Commit(tip) = side { tip } else { head.id };
            let mut all = messages::of_commits(repo, self.base(), tip)?;
            all.extend(given_messages);
            messages::check_words(&checkers, &all, &mut result);
            messages::check_messages(repo, &checkers, &all, (self.base(), side), &mut result)?;
        }
        result.lost = self.lost_rules();
        Ok(result)
    }

    fn lost_rules(&self) -> Vec<LostRule> {
        let mut lost = Vec::new();
        for checker in self.rules.checkers() {
            match wording::lost_from(checker, |path| self.rules.instruction_file(path)) {
                Ok(files) if files.is_empty() => {}
                Ok(files) => lost.push(LostRule { rule: checker.rule.id.clone(), files }),
                // The check has run all the same, and the agenda names the file that cannot be read.
                Err(error) => log::debug!("cannot tell whether {} is still stated: {error:#}", checker.rule.id),
            }
        }
        lost
    }

    /// Whether the change passes. It is an error if a rule could not run, or the branch's commits could not be found.
    pub fn passes(&self, result: &CheckResult, strict: bool) -> Result<bool> {
        self.rules.ensure_no_problems()?;
        ensure!(
            self.known_base.is_some(),
            Refusal::new(
                "cannot find the base of this branch, so its commits were not checked",
                "fetch the main branch and the history since it (in CI, fetch-depth: 0), \
                 or give a range such as BASE..HEAD"
            )
        );
        Ok(!result.violations.iter().any(|violation| strict || violation.level == Level::Error))
    }
}

/// The commit at which the two ends of a range parted, and its second end.
fn resolve_range(repo: &Repo, head: Oid, range: &str) -> Result<(Oid, Oid)> {
    let (from, to) = range.split_once("...").or_else(|| range.split_once("..")).unwrap_or((range, ""));
    let resolve = |name: &str| if name.is_empty() { Ok(head) } else { repo.resolve(name) };
    let from = resolve(from)?;
    let to = resolve(to)?;
    let base = repo.merge_base(from, to).ok_or_else(|| {
        let hint = "in a shallow clone, run: git fetch --unshallow";
        Refusal::new(format!("the two ends of {range} share no history"), hint)
    })?;
    Ok((base, to))
}
