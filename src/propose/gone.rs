//! Keeping paths and helpers that no longer exist out of a rule. A finding in the ledger can outlive what it names.

use anyhow::Result;

use crate::domain::{Finding, Helper, Oid, Subject, paths};
use crate::git::Repo;
use crate::rules::{Checker, List, Rule};

/// The files at HEAD, to be asked whether a name still means something.
pub(super) struct HeadFiles<'a> {
    repo: &'a Repo,
    tree: Oid,
    paths: Vec<String>,
}

impl<'a> HeadFiles<'a> {
    pub fn read(repo: &'a Repo, tree: Oid) -> Result<Self> {
        let paths = repo.files(tree)?.into_iter().map(|file| file.path.to_string()).collect();
        Ok(Self { repo, tree, paths })
    }

    pub fn paths(&self) -> &[String] {
        &self.paths
    }

    pub fn has(&self, path: &str) -> bool {
        self.paths.iter().any(|own| own == path)
    }

    /// The finding without the helpers that are no longer where it says, unless that would leave none.
    pub fn without_gone_helpers(&self, finding: &Finding) -> Result<Finding> {
        let mut finding = finding.clone();
        if let Subject::Helpers { helpers } = &mut finding.subject {
            let mut remaining = Vec::new();
            for helper in helpers.iter() {
                if self.has_helper(helper)? {
                    remaining.push(helper.clone());
                }
            }
            if !remaining.is_empty() {
                *helpers = remaining;
            }
        }
        Ok(finding)
    }

    /// The first thing that a finding's sentence would name and that is gone.
    pub fn gone_from_sentence(&self, subject: &Subject) -> Result<Option<String>> {
        match subject {
            Subject::Helpers { helpers } => {
                for helper in helpers {
                    if !self.has_helper(helper)? {
                        return Ok(Some(format!("`{}` in {}", helper.name, helper.path)));
                    }
                }
                Ok(None)
            }
            Subject::Restored { directory } => {
                Ok(paths::first_missing(self.paths.iter().map(String::as_str), directory, None))
            }
            Subject::Companion { trigger, companion, .. } => {
                Ok(paths::first_missing(self.paths.iter().map(String::as_str), trigger, Some(companion)))
            }
            Subject::Habit { replacement: Some(replacement), .. } => {
                for word in replacement.split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
                    if !word.is_empty() && !self.repo.has_word(self.tree, word)? {
                        return Ok(Some(format!("`{replacement}`")));
                    }
                }
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    /// Drops the globs of a rule that cover no file. If none covers any, they stay, and are returned as text.
    pub fn prune_scope(&self, rule: &mut Rule) -> Option<String> {
        let mut alive = Vec::new();
        for glob in &rule.paths.0 {
            let scoped = Rule { paths: List::of([glob]), ..Rule::new(rule.id.clone(), rule.text.clone()) };
            // A glob that does not compile stays, and is reported with the rest of its rule.
            let is_dead = |scope: Checker| !self.paths.iter().any(|path| scope.covers(path));
            if !Checker::new(scoped).is_ok_and(is_dead) {
                alive.push(glob.clone());
            }
        }
        if alive.is_empty() && !rule.paths.is_empty() {
            return Some(rule.paths.0.join(", "));
        }
        rule.paths.0 = alive;
        None
    }

    fn has_helper(&self, helper: &Helper) -> Result<bool> {
        let text = self.repo.file_text(self.tree, &helper.path)?;
        Ok(text.is_some_and(|text| text.as_str().contains(&helper.name)))
    }
}
