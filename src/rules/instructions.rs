//! Which instruction files a repository has, and which of them an agent really loads.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::block;
use super::generated::{GeneratedFile, Generator};
use super::loading::MAX_IMPORT_HOPS;
use super::markdown::Markdown;
use super::references::{Kind, mentions};
use crate::domain::{Oid, Refusal, Text, paths};
use crate::git::{FileEntry, Repo};

const AGENTS: &str = "AGENTS.md";
const CLAUDE: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/git-improve.md"];
const CURSOR: [&str; 2] = [".cursor/rules/git-improve.mdc", ".cursorrules"];
const COPILOT: &str = ".github/copilot-instructions.md";
const GEMINI: &str = "GEMINI.md";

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
    pub const AT_ROOT: [&'static str; 6] = [AGENTS, CLAUDE[0], CLAUDE[1], CURSOR[1], COPILOT, GEMINI];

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
        let has_block = |source: &&String| self.text(source).is_some_and(|text| !block::lines_of(&text).is_empty());
        let Some(source) = generated.sources.iter().find(has_block).or(generated.sources.first()) else {
            bail!(generated.refusal());
        };
        Ok(source.clone())
    }

    pub fn text(&self, path: &str) -> Option<Text> {
        self.repo.file_text(self.tree, path).ok().flatten()
    }

    /// The real path behind a name that exists, or of a new file in a folder of rules that exists.
    fn existing(&self, path: &str) -> Option<String> {
        let real = self.repo.follow_links(self.tree, path)?;
        let in_rules_folder =
            path.contains("/rules/") && self.repo.folder(self.tree, paths::directory(&real)).ok()?.is_some();
        (in_rules_folder || self.repo.file(self.tree, &real).ok()?.is_some()).then_some(real)
    }

    /// The files that `@path` lines bring in.
    fn imports(&self, path: &str) -> Vec<String> {
        let text = self.text(path).unwrap_or_default();
        let names = mentions(&Markdown::parse(text.as_str())).into_iter().map(|mention| mention.name);
        let imports = names.filter(|name| name.kind == Kind::Import && !name.text.starts_with('/'));
        imports.filter_map(|name| self.existing(&format!("{}/{}", paths::directory(path), name.text))).collect()
    }

    /// A file that defers to AGENTS.md, or that is nothing but an import, stands for what it imports.
    fn behind_imports(&self, mut path: String) -> String {
        for _ in 0..MAX_IMPORT_HOPS {
            let imports = self.imports(&path);
            let is_pointer = self
                .text(&path)
                .is_some_and(|text| text.as_str().lines().all(|line| line.is_empty() || line.starts_with(['@', '#'])));
            let shared = imports.iter().find(|import| paths::file_name(import) == AGENTS);
            match shared
                .or(imports.first().filter(|import| is_pointer && imports.len() == 1 && import.ends_with(".md")))
            {
                Some(import) => path = import.clone(),
                None => break,
            }
        }
        path
    }

    /// The files to write a rule in.
    pub fn targets(&self, audience: &Audience) -> Result<Vec<String>> {
        let is_the_skill = |file: &&FileEntry| {
            audience.skill.as_ref().is_some_and(|skill| paths::tail(&file.path) == format!("{skill}/SKILL.md"))
        };
        let mut targets: BTreeSet<String> =
            self.files.iter().filter(is_the_skill).map(|file| file.path.to_string()).collect();
        if targets.is_empty() {
            let everyone = BTreeSet::from([String::new(), "Claude Code".into()]);
            let agents = if audience.agents.is_empty() { &everyone } else { &audience.agents };
            targets.extend(agents.iter().filter_map(|agent| self.loaded_by(agent, &audience.folder)));
        }
        if targets.is_empty() {
            let leaves = || {
                Refusal::new(
                    "AGENTS.md is a link that leaves the repository",
                    "make it a file, or link it to one inside",
                )
            };
            targets.insert(self.repo.follow_links(self.tree, AGENTS).ok_or_else(leaves)?);
        }
        let targets = targets.into_iter().map(|path| self.editable(path)).collect::<Result<BTreeSet<_>>>()?;
        let blobs: Vec<Oid> =
            self.files.iter().filter(|file| targets.contains(&*file.path)).map(|file| file.blob).collect();
        let is_at_root = |path: &str| Self::AT_ROOT.contains(&path);
        let beside = |path: &str| {
            targets.iter().any(|target| {
                paths::directory(target) == paths::directory(path) || (is_at_root(target) && is_at_root(path))
            })
        };
        let copies: Vec<String> = self
            .files
            .iter()
            .filter(|file| blobs.contains(&file.blob) && beside(&file.path))
            .map(|file| file.path.to_string())
            .collect();
        Ok(targets.into_iter().chain(copies).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn loaded_by(&self, agent: &str, folder: &str) -> Option<String> {
        // Claude Code reads AGENTS.md only where there is no CLAUDE.md, and Codex reads only the root's on its way in.
        let has_claude_file = CLAUDE[..2].iter().any(|path| self.existing(path).is_some());
        let (nested, own): (&[&str], &[&str]) = match agent {
            "Claude Code" if has_claude_file => (&[CLAUDE[0]], &CLAUDE),
            "Claude Code" => (&[CLAUDE[0], AGENTS], &[AGENTS, CLAUDE[2]]),
            "Codex" => (&[AGENTS], &["AGENTS.override.md"]),
            "Cursor" => (&[AGENTS], &CURSOR),
            "Copilot" => (&[AGENTS], &[COPILOT]),
            "Gemini CLI" => (&[GEMINI], &[GEMINI]),
            _ => (&[AGENTS], &[]),
        };
        let folders = std::iter::successors(Some(folder), |folder| Some(paths::directory(folder)))
            .take_while(|folder| !folder.is_empty());
        let nearest = folders.flat_map(|folder| nested.iter().map(move |name| format!("{folder}/{name}")));
        let any = own
            .iter()
            .chain(&[AGENTS])
            .chain(&CLAUDE)
            .chain(&CURSOR)
            .chain(&[COPILOT, GEMINI])
            .map(|path| path.to_string());
        nearest.chain(any).find_map(|path| self.existing(&path)).map(|path| self.behind_imports(path))
    }
}

fn is_instruction_file(path: &str) -> bool {
    let in_rules_folder = [".claude/rules/", ".cursor/rules/", ".github/instructions/", ".ruler/", ".rulesync/rules/"]
        .iter()
        .any(|folder| path.contains(folder));
    let names = [AGENTS, "AGENTS.override.md", CLAUDE[0], GEMINI, "SKILL.md", CURSOR[1], "copilot-instructions.md"];
    names.contains(&paths::file_name(path)) || (in_rules_folder && matches!(paths::extension(path), "md" | "mdc"))
}

/// What a new instruction file needs in order to be loaded.
pub fn preamble(path: &str) -> &'static str {
    if path.ends_with(".mdc") { "---\ndescription: Lessons from corrections\nalwaysApply: true\n---\n" } else { "" }
}

/// Says so if a file has grown past what agents load, or follow well.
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
