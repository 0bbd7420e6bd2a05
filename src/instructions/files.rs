//! Which instruction files a repository has, and which of them an agent really loads.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::domain::{Oid, Refusal, Text, paths};
use crate::git::{FileEntry, Repo};
use crate::instructions::block_markers;
use crate::instructions::generated::{GeneratedFile, Generator};
use crate::instructions::loading::MAX_IMPORT_HOPS;
use crate::instructions::markdown::Markdown;
use crate::instructions::names::{NameKind, mentions};

const AGENTS: &str = "AGENTS.md";
const AGENTS_OVERRIDE: &str = "AGENTS.override.md";
const CLAUDE: &str = "CLAUDE.md";
const CLAUDE_IN_FOLDER: &str = ".claude/CLAUDE.md";
const CLAUDE_RULE: &str = ".claude/rules/git-improve.md";
const CURSOR_RULE: &str = ".cursor/rules/git-improve.mdc";
const CURSOR_LEGACY: &str = ".cursorrules";
const COPILOT: &str = ".github/copilot-instructions.md";
const GEMINI: &str = "GEMINI.md";

/// Where a rule goes if its agent has no file of its own, in order of preference.
const FALLBACKS: [&str; 8] =
    [AGENTS, CLAUDE, CLAUDE_IN_FOLDER, CLAUDE_RULE, CURSOR_RULE, CURSOR_LEGACY, COPILOT, GEMINI];

pub struct Instructions<'r> {
    repo: &'r Repo,
    tree: Oid,
    /// Every regular file that is an instruction file, or that one imports or links to. A generated file's sources
    /// are here in its place, if they are known.
    pub files: Vec<FileEntry>,
    /// The committed instruction files that a tool writes.
    pub generated: Vec<GeneratedFile>,
}

/// Whose mistake a rule answers, and where it was made.
#[derive(Default)]
pub struct Audience {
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
        let mut found = Self { repo, tree, files, generated: Vec::new() };
        let linked: Vec<String> = Self::AT_ROOT.iter().filter_map(|path| repo.follow_links(tree, path)).collect();
        let imported: Vec<String> = linked.iter().flat_map(|path| found.imports(path)).collect();
        found.include(&all, &[linked, imported].concat());

        for file in std::mem::take(&mut found.files) {
            let generated = GeneratedFile::at(repo, tree, &file.path)?;
            if generated.as_ref().is_none_or(|generated| generated.sources.is_empty()) {
                found.files.push(file);
            }
            found.generated.extend(generated);
        }
        let sources: Vec<String> = found.generated.iter().flat_map(|generated| generated.sources.clone()).collect();
        found.include(&all, &sources);
        Ok(found)
    }

    /// Adds those of `all` that are at the given paths, unless they are already included.
    fn include(&mut self, all: &[FileEntry], paths: &[String]) {
        for file in all {
            if paths.iter().any(|path| *path == *file.path) && self.files.iter().all(|known| known.path != file.path) {
                self.files.push(file.clone());
            }
        }
    }

    /// What a person must do after a change to `path`, if agents load only what a tool makes of it.
    pub fn regeneration_note(&self, path: &str) -> Option<String> {
        let output = self.generated.iter().find(|generated| generated.sources.iter().any(|source| source == path));
        let generator = Generator::reading(path).or(output.map(|output| output.generator.clone()))?;
        Some(format!("Agents load what is generated from {path}: after merging, {}.", generator.rerun()))
    }

    /// Refuses a file that a tool writes, and names its source.
    pub fn ensure_not_generated(&self, path: &str) -> Result<()> {
        match GeneratedFile::at(self.repo, self.tree, path)? {
            Some(generated) => bail!(generated.refusal()),
            None => Ok(()),
        }
    }

    /// The file to edit in order to change what `path` says: `path` itself, or its source if a tool writes it.
    fn editable(&self, path: String) -> Result<String> {
        let Some(generated) = GeneratedFile::at(self.repo, self.tree, &path)? else { return Ok(path) };
        // Sources are joined into one file, which may hold only one block.
        let has_block =
            |source: &&String| self.text(source).is_some_and(|text| !block_markers::lines_of(&text).is_empty());
        let Some(source) = generated.sources.iter().find(has_block).or(generated.sources.first()) else {
            bail!(generated.refusal());
        };
        Ok(source.clone())
    }

    /// `None` if the file is absent or unreadable. An unreadable file states no rule, and an attempt to edit it fails.
    pub fn text(&self, path: &str) -> Option<Text> {
        self.repo.file_text(self.tree, path).unwrap_or_else(|error| {
            log::debug!("skipped an instruction file: {error:#}");
            None
        })
    }

    /// The real path behind a name, if that file exists or is a new file in a folder of rules that exists.
    fn existing(&self, path: &str) -> Option<String> {
        // `read` has listed the whole tree, so these lookups cannot fail.
        let real = self.repo.follow_links(self.tree, path)?;
        let is_in_rules_folder =
            path.contains("/rules/") && self.repo.folder(self.tree, paths::directory(&real)).ok()?.is_some();
        (is_in_rules_folder || self.repo.file(self.tree, &real).ok()?.is_some()).then_some(real)
    }

    /// The files that `@path` lines bring in.
    fn imports(&self, path: &str) -> Vec<String> {
        let text = self.text(path).unwrap_or_default();
        let mut imports = Vec::new();
        for mention in mentions(&Markdown::parse(text.as_str())) {
            let name = mention.name;
            if name.kind == NameKind::Import && !name.text.starts_with('/') {
                imports.extend(self.existing(&format!("{}/{}", paths::directory(path), name.text)));
            }
        }
        imports
    }

    /// A file that imports AGENTS.md, or that is nothing but one import, stands for what it imports.
    fn behind_imports(&self, mut path: String) -> String {
        for _ in 0..MAX_IMPORT_HOPS {
            let imports = self.imports(&path);
            let has_no_prose =
                |text: Text| text.as_str().lines().all(|line| line.is_empty() || line.starts_with(['@', '#']));
            if let Some(shared) = imports.iter().find(|import| paths::file_name(import) == AGENTS) {
                path = shared.clone();
            } else if let [only] = &imports[..]
                && only.ends_with(".md")
                && self.text(&path).is_some_and(has_no_prose)
            {
                path = only.clone();
            } else {
                break;
            }
        }
        path
    }

    /// The files to write a rule in, sorted.
    pub fn targets(&self, audience: &Audience) -> Result<Vec<String>> {
        let mut targets = BTreeSet::new();
        for path in self.loaded_by_audience(audience)? {
            targets.insert(self.editable(path)?);
        }
        let copies = self.copies_of(&targets);
        targets.extend(copies);
        Ok(targets.into_iter().collect())
    }

    fn loaded_by_audience(&self, audience: &Audience) -> Result<Vec<String>> {
        let mut found = Vec::new();
        if let Some(skill) = &audience.skill {
            let skill_files = self.files.iter().filter(|file| paths::tail(&file.path) == format!("{skill}/SKILL.md"));
            found.extend(skill_files.map(|file| file.path.to_string()));
        }
        if found.is_empty() {
            // The empty name stands for every agent that reads AGENTS.md.
            let everyone = BTreeSet::from([String::new(), "Claude Code".into()]);
            let agents = if audience.agents.is_empty() { &everyone } else { &audience.agents };
            found.extend(agents.iter().filter_map(|agent| self.loaded_by(agent, &audience.folder)));
        }
        if found.is_empty() {
            let Some(new_file) = self.repo.follow_links(self.tree, AGENTS) else {
                let hint = "make it a file, or link it to one inside";
                bail!(Refusal::new("AGENTS.md is a link that leaves the repository", hint));
            };
            found.push(new_file);
        }
        Ok(found)
    }

    /// The files beside the targets that have the same content as one, and so must stay the same.
    fn copies_of(&self, targets: &BTreeSet<String>) -> Vec<String> {
        let blobs: Vec<Oid> =
            self.files.iter().filter(|file| targets.contains(&*file.path)).map(|file| file.blob).collect();
        let are_beside = |a: &str, b: &str| {
            paths::directory(a) == paths::directory(b) || (Self::AT_ROOT.contains(&a) && Self::AT_ROOT.contains(&b))
        };
        let mut copies = Vec::new();
        for file in &self.files {
            if blobs.contains(&file.blob) && targets.iter().any(|target| are_beside(target, &file.path)) {
                copies.push(file.path.to_string());
            }
        }
        copies
    }

    /// The nearest existing file that an agent loads when it works in a folder.
    fn loaded_by(&self, agent: &str, mut folder: &str) -> Option<String> {
        // Claude Code reads AGENTS.md only where there is no CLAUDE.md.
        let has_claude_file = [CLAUDE, CLAUDE_IN_FOLDER].iter().any(|path| self.existing(path).is_some());
        let (in_subfolders, at_root): (&[&str], &[&str]) = match agent {
            "Claude Code" if has_claude_file => (&[CLAUDE], &[CLAUDE, CLAUDE_IN_FOLDER, CLAUDE_RULE]),
            "Claude Code" => (&[CLAUDE, AGENTS], &[AGENTS, CLAUDE_RULE]),
            "Codex" => (&[AGENTS], &[AGENTS_OVERRIDE]),
            "Cursor" => (&[AGENTS], &[CURSOR_RULE, CURSOR_LEGACY]),
            "Copilot" => (&[AGENTS], &[COPILOT]),
            "Gemini CLI" => (&[GEMINI], &[GEMINI]),
            _ => (&[AGENTS], &[]),
        };
        let mut candidates = Vec::new();
        while !folder.is_empty() {
            candidates.extend(in_subfolders.iter().map(|name| format!("{folder}/{name}")));
            folder = paths::directory(folder);
        }
        candidates.extend(at_root.iter().chain(&FALLBACKS).map(|path| path.to_string()));
        let nearest = candidates.iter().find_map(|path| self.existing(path))?;
        Some(self.behind_imports(nearest))
    }
}

fn is_instruction_file(path: &str) -> bool {
    let names = [AGENTS, AGENTS_OVERRIDE, CLAUDE, GEMINI, "SKILL.md", CURSOR_LEGACY, "copilot-instructions.md"];
    let rules_folders = [".claude/rules/", ".cursor/rules/", ".github/instructions/", ".ruler/", ".rulesync/rules/"];
    let is_in_rules_folder = rules_folders.iter().any(|folder| path.contains(folder));
    names.contains(&paths::file_name(path)) || (is_in_rules_folder && matches!(paths::extension(path), "md" | "mdc"))
}

/// What a new instruction file needs in order to be loaded.
pub fn preamble(path: &str) -> &'static str {
    if path.ends_with(".mdc") { "---\ndescription: Lessons from corrections\nalwaysApply: true\n---\n" } else { "" }
}

/// A warning, if a file has grown longer than agents load or follow well.
pub fn overflow(path: &str, content: &[u8]) -> Option<String> {
    let lines = content.iter().filter(|&&byte| byte == b'\n').count();
    match paths::file_name(path) {
        name if name.starts_with("AGENTS") && content.len() > 32 << 10 => {
            Some(format!("{path} is over 32 KiB, and Codex loads no more than that"))
        }
        "CLAUDE.md" if lines > 200 => {
            Some(format!("{path} has {lines} lines; Claude Code follows a file of under 200 best"))
        }
        name if (name == "SKILL.md" || name.ends_with(".mdc")) && lines > 500 => {
            Some(format!("{path} has {lines} lines; under 500 is advised"))
        }
        _ => None,
    }
}
