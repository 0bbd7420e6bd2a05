//! The instruction files that a repository has, and which agents load each.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::domain::{Oid, Text, paths};
use crate::git::{FileEntry, Repo};
use crate::instructions::agent::{
    AGENTS, AGENTS_OVERRIDE, Agent, CLAUDE, CLAUDE_IN_FOLDER, COPILOT, CURSOR_LEGACY, GEMINI,
};
use crate::instructions::agent_files::{AgentFile, AgentFiles};
use crate::instructions::generated::{GeneratedFile, Generator};
use crate::instructions::names::Tree;

pub struct Instructions<'r> {
    pub(super) repo: &'r Repo,
    pub(super) tree: Tree,
    /// Every regular file that is an instruction file, or that one imports or links to. A generated file's sources
    /// are here in its place, if they are known.
    pub files: Vec<FileEntry>,
    /// The instruction files that a tool writes.
    pub generated: Vec<GeneratedFile>,
    pub by_agent: AgentFiles,
}

/// Whose mistake a rule answers, and where it was made.
#[derive(Default)]
pub struct Audience {
    /// With no name here, the rule is for every agent.
    pub agents: BTreeSet<String>,
    pub skill: Option<String>,
    /// The deepest folder that holds all the evidence.
    pub folder: String,
}

impl<'r> Instructions<'r> {
    pub const AT_ROOT: [&'static str; 6] = [AGENTS, CLAUDE, CLAUDE_IN_FOLDER, CURSOR_LEGACY, COPILOT, GEMINI];

    pub fn read(repo: &'r Repo, tree: Oid) -> Result<Self> {
        let all = repo.files(tree)?;
        let files = all.iter().filter(|file| is_instruction_file(&file.path)).cloned().collect();
        let listing = Tree::read(repo, tree)?;
        let by_agent = AgentFiles::read(repo, &listing)?;
        let loaded: BTreeSet<String> = by_agent.all.iter().map(|file| file.path.clone()).collect();
        let mut found = Self { repo, tree: listing, files, generated: Vec::new(), by_agent };
        found.include(&all, &loaded);

        for file in std::mem::take(&mut found.files) {
            let generated = GeneratedFile::at(repo, tree, &file.path)?;
            if generated.as_ref().is_none_or(|generated| generated.sources.is_empty()) {
                found.files.push(file);
            }
            found.generated.extend(generated);
        }
        for uncommitted in loaded.iter().filter(|path| found.tree.file(path).is_none()) {
            found.generated.extend(GeneratedFile::at(repo, tree, uncommitted)?);
        }
        let sources = found.generated.iter().flat_map(|generated| generated.sources.clone()).collect();
        found.include(&all, &sources);
        Ok(found)
    }

    /// Adds those of `all` that are at the given paths, unless they are already included.
    fn include(&mut self, all: &[FileEntry], paths: &BTreeSet<String>) {
        for file in all {
            if paths.contains(&*file.path) && self.files.iter().all(|known| known.path != file.path) {
                self.files.push(file.clone());
            }
        }
    }

    /// The agents that are given the text of the instruction file `file` when they work on `path`, without asking
    /// for it. With an empty `path`, they are those that are given it whatever they work on.
    pub fn agents_loading(&self, file: &str, path: &str) -> Vec<Agent> {
        let holds_it = |loaded: &&AgentFile| loaded.path == file || self.is_generated_from(&loaded.path, file);
        Agent::ALL.into_iter().filter(|&agent| self.by_agent.loaded_by(agent, path).iter().any(holds_it)).collect()
    }

    fn is_generated_from(&self, output: &str, source: &str) -> bool {
        self.generated.iter().any(|file| file.path == output && file.sources.iter().any(|known| known == source))
    }

    /// What a person must do after a change to `path`, if agents load only what a tool makes of it.
    pub fn regeneration_note(&self, path: &str) -> Option<String> {
        let output = self.generated.iter().find(|generated| generated.sources.iter().any(|source| source == path));
        let generator = Generator::reading(path).or(output.map(|output| output.generator.clone()))?;
        Some(format!("Agents load what is generated from {path}: after merging, {}.", generator.rerun()))
    }

    /// Refuses a file that a tool writes, and names its source.
    pub fn ensure_not_generated(&self, path: &str) -> Result<()> {
        match GeneratedFile::at(self.repo, self.tree.id, path)? {
            Some(generated) => bail!(generated.refusal()),
            None => Ok(()),
        }
    }

    /// `None` if the file is absent or unreadable. An unreadable file states no rule, and an attempt to edit it fails.
    pub fn text(&self, path: &str) -> Option<Text> {
        self.repo.file_text(self.tree.id, path).unwrap_or_else(|error| {
            log::debug!("skipped an instruction file: {error:#}");
            None
        })
    }
}

fn is_instruction_file(path: &str) -> bool {
    let names = [AGENTS, AGENTS_OVERRIDE, CLAUDE, GEMINI, "SKILL.md", CURSOR_LEGACY, "copilot-instructions.md"];
    let rules_folders = [".claude/rules/", ".cursor/rules/", ".github/instructions/", ".ruler/", ".rulesync/rules/"];
    let is_in_rules_folder = rules_folders.iter().any(|folder| path.contains(folder));
    names.contains(&paths::file_name(path)) || (is_in_rules_folder && matches!(paths::extension(path), "md" | "mdc"))
}
