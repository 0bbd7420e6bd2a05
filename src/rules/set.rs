//! All of a repository's rules. A broken one is named, and the others still work.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::domain::words::{count, is_word_char, shorten};
use crate::domain::{Oid, Refusal, Text, Unreadable, by_prefix, paths};
use crate::git::{NewContent, Repo};
use crate::instructions::files::Instructions;
use crate::instructions::generated::Generator;
use crate::rules::check::checker::Checker;
use crate::rules::file::block;
use crate::rules::file::problem::RuleProblem;
use crate::rules::file::rule::{Rule, RuleId};
use crate::rules::file::sentence::Link;

pub const RULES_FOLDER: &str = ".improve/rules";
const MAX_RULES: usize = 1_000;
/// A parser's message may quote the whole rule, so it is cut at this length.
const MAX_MESSAGE_CHARS: usize = 400;

#[derive(Default)]
pub struct RuleSet {
    /// Each rule with the path of its file.
    pub rules: Vec<(String, Checker)>,
    pub problems: Vec<RuleProblem>,
    /// The text of each file that may state a rule, or why it cannot be read. One that does not exist is left out.
    instruction_files: BTreeMap<String, Result<Text, String>>,
}

impl RuleSet {
    /// The rules as committed in a tree.
    pub fn committed(repo: &Repo, tree: Oid) -> Result<Self> {
        let mut files = Vec::new();
        if let Some(folder) = repo.folder(tree, RULES_FOLDER)? {
            for file in repo.files(folder)? {
                files.push((file.path.to_string(), NewContent::Blob(file.blob)));
            }
        }
        let mut set = Self::load(repo, files);
        set.read_instructions(|path| repo.file_text(tree, path));
        Ok(set)
    }

    /// The rules as they are in the work tree. Where that has no rules folder of its own, the rules as committed.
    pub fn current(repo: &Repo, tree: Oid) -> Result<Self> {
        let Some(root) = repo.work_tree() else { return Self::committed(repo, tree) };
        let folder = root.join(RULES_FOLDER);
        if !folder.is_dir() || repo.ensure_no_way_out(&folder).is_err() {
            log::debug!("the work tree has no {RULES_FOLDER} of its own, so the committed rules are read");
            return Self::committed(repo, tree);
        }
        let names = file_names_under(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
        let mut set = Self::load(repo, names.into_iter().map(|name| (name, NewContent::OnDisk)).collect());
        set.read_instructions(|path| {
            repo.ensure_no_way_out(&root.join(path))?;
            match repo.content(path, NewContent::OnDisk) {
                Ok(text) => Ok(Some(text)),
                Err(Unreadable::Missing) => Ok(None),
                Err(why) => Err(anyhow::anyhow!("{path} is {why}")),
            }
        });
        Ok(set)
    }

    /// Takes each file by its path inside the rules folder.
    fn load(repo: &Repo, mut files: Vec<(String, NewContent)>) -> Self {
        files.retain(|(name, _)| is_yaml(name));
        files.sort_by(|a, b| a.0.cmp(&b.0));
        let mut set = Self::default();
        if let Some((name, _)) = files.get(MAX_RULES) {
            let message = format!("only the first {} are read", count(MAX_RULES, "rule file"));
            set.problems.push(RuleProblem { path: format!("{RULES_FOLDER}/{name}"), line: 1, message });
            files.truncate(MAX_RULES);
        }
        let read = |(name, content): &(String, NewContent)| {
            let path = format!("{RULES_FOLDER}/{name}");
            parse(&path, repo.content(&path, *content)).map(|checker| (path, checker))
        };
        for parsed in files.par_iter().map(read).collect::<Vec<_>>() {
            match parsed {
                Ok((path, checker)) => set.add(path, checker),
                Err(problem) => set.problems.push(problem),
            }
        }
        set
    }

    fn add(&mut self, path: String, checker: Checker) {
        match self.rules.iter().find(|(_, other)| other.rule.id == checker.rule.id) {
            Some((first, _)) => {
                self.problems.push(RuleProblem { path, line: 1, message: format!("{first} has the same id") })
            }
            None => self.rules.push((path, checker)),
        }
    }

    /// Reads the files that may state the rules, and finds each rule's sentence in them.
    fn read_instructions(&mut self, read: impl Fn(&str) -> Result<Option<Text>>) {
        let mut paths: BTreeSet<String> = Instructions::AT_ROOT.map(str::to_owned).into();
        for checker in self.checkers() {
            paths.extend(checker.rule.instruction_files().map(str::to_owned));
        }
        for path in paths {
            if let Some(text) = read(&path).transpose() {
                self.instruction_files.insert(path, text.map_err(|error| format!("{error:#}")));
            }
        }
        let in_a_block = self.adopt_wording();
        for (_, checker) in self.rules.iter_mut().filter(|(_, checker)| !in_a_block.contains(&checker.rule.id)) {
            checker.link = Link::find(&checker.rule, |path| self.instruction_files.get(path)?.clone().ok());
        }
    }

    /// The text of a file that may state a rule, from the same place as the rules. `None` if there is no such file.
    pub(super) fn instruction_file(&self, path: &str) -> Result<Option<Text>> {
        self.instruction_files.get(path).cloned().transpose().map_err(anyhow::Error::msg)
    }

    /// A sentence that a person reworded in a block is the rule's text from then on. Returns the ids that blocks have.
    fn adopt_wording(&mut self) -> BTreeSet<RuleId> {
        let mut in_a_block = BTreeSet::new();
        let originals: Vec<String> = self.checkers().map(|checker| checker.rule.text.trim().to_owned()).collect();
        for (path, text) in &self.instruction_files {
            let sentences = match text {
                Ok(text) => block::sentences(path, text),
                Err(error) => {
                    // Every check still runs. Only its message may be out of date.
                    log::debug!("took no wording from {path}: {error}");
                    continue;
                }
            };
            let sentences = sentences.unwrap_or_else(|problem| {
                self.problems.push(problem);
                Default::default()
            });
            for ((_, checker), original) in self.rules.iter_mut().zip(&originals) {
                // A generated file lags behind its source until the generator runs again.
                let stated_in = &checker.rule.stated_in.0;
                let is_stated_in_a_source = stated_in.iter().any(|file| Generator::reading(file).is_some());
                if is_stated_in_a_source && !stated_in.contains(path) {
                    continue;
                }
                // A file that still has the original wording must not undo a rewording in another.
                if let Some(sentence) = sentences.get(&checker.rule.id)
                    && sentence != original
                {
                    checker.rule.text.clone_from(sentence);
                }
            }
            in_a_block.extend(sentences.into_keys());
        }
        in_a_block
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
        if let Some(exact) = self.rules.iter().find(|(_, checker)| checker.rule.id.as_str() == prefix) {
            return Ok(exact);
        }
        let found = by_prefix(prefix, &self.rules, |(_, checker)| checker.rule.id.to_string())?;
        let unknown =
            || Refusal::new(format!("no rule has the id {prefix:?}"), "list them with: git improve rules list");
        Ok(found.ok_or_else(unknown)?)
    }
}

/// The path from `root` of everything under it that is not a folder. Links are not followed.
fn file_names_under(root: &Path) -> std::io::Result<Vec<String>> {
    let mut names = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for entry in root.join(&folder).read_dir()? {
            let entry = entry?;
            let name = format!("{folder}{}", entry.file_name().to_string_lossy());
            if entry.file_type()?.is_dir() {
                folders.push(name + "/");
            } else {
                names.push(name);
            }
        }
    }
    Ok(names)
}

/// Notepad adds `.txt` to a name and Explorer hides that, so `rule.yml.txt` counts too.
fn is_yaml(name: &str) -> bool {
    matches!(paths::extension(name.to_lowercase().trim_end_matches(".txt")), "yml" | "yaml")
}

fn parse(path: &str, text: Result<Text, Unreadable>) -> Result<Checker, RuleProblem> {
    let problem = |line: u32, message: String| RuleProblem {
        path: path.into(),
        line: line.max(1),
        message: shorten(&message, MAX_MESSAGE_CHARS),
    };
    let text = text.map_err(|why| problem(1, format!("cannot be read: {why}")))?;
    let rule: Rule = serde_saphyr::from_str(&text.as_str().replace("\r\n", "\n")).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line() as u32);
        problem(line, error.without_snippet().to_string())
    })?;
    Checker::new(rule).map_err(|flaw| problem(line_of_key(&text, flaw.key), flaw.cause))
}

/// The first line outside a comment that has a YAML key, counted from 1.
fn line_of_key(text: &Text, key: &str) -> u32 {
    let key = format!("{key}:");
    let has_key = |line: &str| {
        let starts_a_word = |(at, _): (usize, &str)| !line[..at].ends_with(is_word_char);
        !line.trim_start().starts_with('#') && line.match_indices(&key).any(starts_a_word)
    };
    (0..text.line_count()).find(|&line| has_key(text.line(line))).unwrap_or(0) + 1
}
