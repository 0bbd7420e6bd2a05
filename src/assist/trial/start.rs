//! The files with which a run begins: the task's base commit, with or without the sentence, and without the rule.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};

use super::run::{Arm, Run};
use crate::domain::{Oid, Text, paths};
use crate::git::checkout::Checkout;
use crate::git::{Commit, Repo, Signature, TreeEdit};
use crate::instructions::files::Instructions;
use crate::rules::file::block;
use crate::rules::outcome::conflicts;
use crate::rules::{Checker, RuleProblem};

/// This file is created in both arms if the base commit has no instructions at its root.
const NEW_FILE: (&str, &str) = ("AGENTS.md", "# Instructions for agents\n");

pub struct Start {
    pub checkout: Checkout,
    /// The checkout's own objects, along with those that it borrows.
    pub objects: Repo,
    /// It has no parent, so it leads to no other commit.
    pub commit: Commit,
    /// What the agent is told. It is the same in both arms.
    pub prompt: String,
}

impl Start {
    /// The same run always gives the same commit, so a diff can be scored long after its checkout was written.
    pub fn of(repo: &Repo, checker: &Checker, run: &Run) -> Result<Self> {
        let base = repo.commit(run.task.base)?;
        let checkout = Checkout::new(repo, base.tree)?;
        let objects = checkout.objects()?;
        let texts = InstructionTexts::read(repo, base.tree, checker)?;
        let prompt = prompt(&texts.to_read, &run.task.text);

        let mut edits: Vec<TreeEdit> = Vec::new();
        for (path, content) in texts.for_arm(checker, run.arm)? {
            edits.push((path, Some(objects.write_blob(content)?)));
        }
        // `rules export` names a check's file after its rule.
        let exported = format!("{}.yml", checker.rule.id);
        for file in repo.files(base.tree)? {
            let is_of_rules = file.path.starts_with(".improve/") || paths::file_name(&file.path) == exported;
            if is_of_rules || !repo.has_object(file.blob) {
                edits.push((file.path.to_string(), None));
            }
        }
        let tree = objects.edit_files(base.tree, &edits)?;
        let id = objects.write_commit(tree, &[], &Signature::tool(base.author.time), "Start\n")?;
        Ok(Self { commit: objects.commit(id)?, checkout, objects, prompt })
    }
}

/// The agents' CLIs are started so that they load nothing from a checkout, so the prompt names the instructions.
fn prompt(instruction_files: &[String], task: &str) -> String {
    format!(
        "Make the change below in this repository, by editing its files. First read {}, where the repository keeps its \
         instructions for agents. Use nothing from outside the repository.\n\n{task}\n",
        instruction_files.join(" and ")
    )
}

/// The instruction files of a base commit.
struct InstructionTexts {
    by_path: BTreeMap<String, Vec<u8>>,
    /// The files that the agent is told to read. The first takes the sentence, if no file has it yet.
    to_read: Vec<String>,
}

impl InstructionTexts {
    fn read(repo: &Repo, tree: Oid, checker: &Checker) -> Result<Self> {
        let mut to_read = Vec::new();
        for path in checker.rule.instruction_files().chain(Instructions::AT_ROOT) {
            let Some(path) = repo.follow_links(tree, path) else { continue };
            if repo.file(tree, &path)?.is_some() && !to_read.contains(&path) {
                to_read.push(path);
            }
        }
        let instructions = Instructions::read(repo, tree)?;
        let mut all = to_read.clone();
        all.extend(instructions.files.iter().map(|file| file.path.to_string()));
        all.extend(instructions.generated.iter().map(|generated| generated.path.clone()));
        let mut by_path = BTreeMap::new();
        for path in all {
            if let Some(text) = instructions.text(&path) {
                by_path.insert(path, text.as_str().as_bytes().to_vec());
            }
        }
        to_read.retain(|path| by_path.contains_key(path));
        if to_read.is_empty() {
            to_read.push(NEW_FILE.0.into());
            by_path.insert(NEW_FILE.0.into(), NEW_FILE.1.into());
        }
        Ok(Self { by_path, to_read })
    }

    fn for_arm(self, checker: &Checker, arm: Arm) -> Result<BTreeMap<String, Vec<u8>>> {
        let rule = &checker.rule;
        let mut as_written = BTreeMap::new();
        let mut without = BTreeMap::new();
        let mut is_stated = false;
        for (path, old) in self.by_path {
            // The checkout has no rule files, so the reminder to run their checks goes in both arms.
            let content = block::update_reminder(&path, &old, &old, |_| false).map_err(damaged)?;
            let text = Text::decode(content.clone()).unwrap_or_default();
            is_stated |= self.to_read.contains(&path) && conflicts::as_written(&text, &rule.text).is_some();
            without.insert(path.clone(), without_rule(&path, &content, checker)?);
            as_written.insert(path, content);
        }
        if arm == Arm::Without {
            return Ok(without);
        }
        if is_stated {
            return Ok(as_written);
        }
        let path = &self.to_read[0];
        let with_sentence = block::insert(path, &without[path], &rule.id, &block::safe_sentence(&rule.text));
        without.insert(path.clone(), with_sentence.map_err(damaged)?);
        Ok(without)
    }
}

/// Takes out the rule's line, its sentence wherever else it stands, and any sentence that says the same in other words.
fn without_rule(path: &str, content: &[u8], checker: &Checker) -> Result<Vec<u8>> {
    let text = Text::decode(block::remove(path, content, &checker.rule.id).map_err(damaged)?).unwrap_or_default();
    let mut sentences = vec![checker.rule.text.clone()];
    for statement in conflicts::in_file(path, &text) {
        if conflicts::agrees(checker, &statement.text) {
            sentences.push(statement.text);
        }
    }
    let mut rest = text.as_str().to_owned();
    for sentence in sentences {
        if let Some(written) = conflicts::as_written(&text, &sentence) {
            rest = rest.replace(written, "");
        }
    }
    Ok(rest.into_bytes())
}

fn damaged(problem: RuleProblem) -> anyhow::Error {
    anyhow!("in the commit that a task starts from, {problem}")
}
