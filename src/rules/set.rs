//! All of a repository's rules. A broken one is named, and the others still work.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::generated::Generator;
use super::instructions::Instructions;
use super::{Checker, Rule, block};
use crate::domain::words::{count, shorten};
use crate::domain::{Oid, Refusal, Text, Unreadable, paths};
use crate::git::{Content, Repo};

pub const RULES_FOLDER: &str = ".improve/rules";
const MAX_RULES: usize = 1_000;
/// A message may quote the rule.
const MAX_MESSAGE_CHARS: usize = 400;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Problem {
    pub path: String,
    pub line: u32,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.path, self.line, self.message)
    }
}

#[derive(Default)]
pub struct RuleSet {
    /// Each rule with the path of its file.
    pub rules: Vec<(String, Checker)>,
    pub problems: Vec<Problem>,
}

impl RuleSet {
    /// The rules as committed in a tree.
    pub fn committed(repo: &Repo, tree: Oid) -> Result<Self> {
        let files = repo.folder(tree, RULES_FOLDER)?.map(|folder| repo.files(folder)).transpose()?.unwrap_or_default();
        Self::load(
            repo,
            files.into_iter().map(|file| (file.path.to_string(), Content::Blob(file.blob))).collect(),
            &|path| repo.file_text(tree, path).ok().flatten(),
        )
    }

    /// The rules as they are in the work tree, or in a bare repository as committed.
    pub fn current(repo: &Repo, tree: Oid) -> Result<Self> {
        let is_inside = |path: &Path| repo.ensure_no_way_out(path).is_ok();
        let has_rules = |root: &PathBuf| root.join(RULES_FOLDER).is_dir() && is_inside(&root.join(RULES_FOLDER));
        let Some(root) = repo.work_tree().filter(has_rules) else {
            return Self::committed(repo, tree);
        };
        let (mut names, mut folders) = (Vec::new(), vec![String::new()]);
        while let Some(folder) = folders.pop() {
            for entry in root.join(RULES_FOLDER).join(&folder).read_dir()? {
                let entry = entry?;
                let name = format!("{folder}{}", entry.file_name().to_string_lossy());
                if entry.file_type()?.is_dir() { folders.push(name + "/") } else { names.push((name, Content::OnDisk)) }
            }
        }
        Self::load(repo, names, &|path| {
            is_inside(&root.join(path)).then(|| repo.content(path, Content::OnDisk).ok())?
        })
    }

    fn load(repo: &Repo, mut files: Vec<(String, Content)>, read: &dyn Fn(&str) -> Option<Text>) -> Result<Self> {
        // Notepad adds `.txt` to a name, and Explorer hides it.
        let is_yaml =
            |name: &str| matches!(paths::extension(name.to_lowercase().trim_end_matches(".txt")), "yml" | "yaml");
        files.retain(|(name, _)| is_yaml(name));
        files.sort_by(|a, b| a.0.cmp(&b.0));
        let mut set = Self::default();
        if let Some((name, _)) = files.split_off(files.len().min(MAX_RULES)).first() {
            let message = format!("only the first {} are read", count(MAX_RULES, "rule file"));
            set.problems.push(Problem { path: format!("{RULES_FOLDER}/{name}"), line: 1, message });
        }
        let parse = |(name, content): &(String, Content)| {
            let path = format!("{RULES_FOLDER}/{name}");
            parse(&path, repo.content(&path, *content)).map(|checker| (path, checker))
        };
        for parsed in files.par_iter().map(parse).collect::<Vec<_>>() {
            match parsed {
                Ok((path, checker)) => match set.rules.iter().find(|(_, other)| other.rule.id == checker.rule.id) {
                    Some((first, _)) => {
                        set.problems.push(Problem { path, line: 1, message: format!("{first} has the same id") })
                    }
                    None => set.rules.push((path, checker)),
                },
                Err(problem) => set.problems.push(problem),
            }
        }
        set.adopt_wording(read);
        Ok(set)
    }

    /// A sentence that a person reworded in the instruction file is the rule from then on.
    fn adopt_wording(&mut self, read: &dyn Fn(&str) -> Option<Text>) {
        let named = self.rules.iter().flat_map(|(_, checker)| checker.rule.stated_in.0.iter().map(String::as_str));
        let safe = named.chain(Instructions::AT_ROOT).filter(|path| !path.starts_with('/') && !path.contains(".."));
        let written: Vec<String> = self.checkers().map(|checker| checker.rule.text.trim().to_owned()).collect();
        for path in safe.map(str::to_owned).collect::<std::collections::BTreeSet<_>>() {
            match read(&path).map(|text| block::sentences(&path, &text)) {
                Some(Err(problem)) => self.problems.push(problem),
                Some(Ok(sentences)) => {
                    for ((_, checker), written) in self.rules.iter_mut().zip(&written) {
                        // A generated file lags behind its source until the generator runs again.
                        let stated_in = &checker.rule.stated_in.0;
                        let is_stated_in_a_source = stated_in.iter().any(|file| Generator::reading(file).is_some());
                        if is_stated_in_a_source && !stated_in.contains(&path) {
                            continue;
                        }
                        // A file that still has the first wording must not undo another's.
                        if let Some(reworded) = sentences.get(&checker.rule.id).filter(|&one| one != written) {
                            checker.rule.text.clone_from(reworded);
                        }
                    }
                }
                None => {}
            }
        }
    }

    /// A gate that could not run every rule must not pass.
    pub fn ensure_no_problems(&self) -> Result<()> {
        let problems: Vec<String> = self.problems.iter().map(ToString::to_string).collect();
        let hint = "the other rules were run; fix this to run them all";
        ensure!(problems.is_empty(), Refusal::new(problems.join("\n"), hint));
        Ok(())
    }

    pub fn checkers(&self) -> impl Iterator<Item = &Checker> {
        self.rules.iter().map(|(_, checker)| checker)
    }

    /// The rules that [`Self::find`] gives for each prefix. With no prefix, that is every rule.
    pub fn find_all(&self, prefixes: &[String]) -> Result<Vec<&(String, Checker)>> {
        if prefixes.is_empty() {
            return Ok(self.rules.iter().collect());
        }
        prefixes.iter().map(|prefix| self.find(prefix)).collect()
    }

    /// The rule with an id, or with a unique prefix of one.
    pub fn find(&self, prefix: &str) -> Result<&(String, Checker)> {
        let exact = self.rules.iter().find(|(_, checker)| checker.rule.id.as_str() == prefix);
        let found = exact.map_or_else(
            || crate::domain::by_prefix(prefix, &self.rules, |(_, checker)| checker.rule.id.to_string()),
            |rule| Ok(Some(rule)),
        )?;
        Ok(found.ok_or_else(|| {
            Refusal::new(format!("no rule has the id {prefix:?}"), "list them with: git improve rules list")
        })?)
    }
}

fn parse(path: &str, text: Result<Text, Unreadable>) -> Result<Checker, Problem> {
    let problem = |line: u32, message: String| Problem {
        path: path.into(),
        line: line.max(1),
        message: shorten(&message, MAX_MESSAGE_CHARS),
    };
    let text = text.map_err(|why| problem(1, format!("cannot be read: {why}")))?;
    let rule: Rule = serde_saphyr::from_str(&text.as_str().replace("\r\n", "\n")).map_err(|error| {
        problem(error.location().map_or(1, |at| at.line() as u32), error.without_snippet().to_string())
    })?;
    Checker::new(rule).map_err(|flaw| {
        let line = (0..text.line_count()).find(|&line| {
            !text.line(line).trim_start().starts_with('#') && text.line(line).contains(&format!("{}:", flaw.key))
        });
        problem(line.unwrap_or(0) + 1, flaw.cause)
    })
}
