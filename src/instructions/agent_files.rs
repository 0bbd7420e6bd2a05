//! Which instruction files each agent loads when it works on a path. docs/instructions.md has the same as a table.
//!
//! Skills, commands and rules that the agent has to ask for are not counted.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::domain::{Oid, Text, paths};
use crate::git::Repo;
use crate::instructions::agent::{
    AGENTS, AGENTS_OVERRIDE, Agent, CLAUDE, CLAUDE_IN_FOLDER, COPILOT, CURSOR_LEGACY, GEMINI,
};
use crate::instructions::agent_settings::AgentSettings;
use crate::instructions::generated::GeneratedFile;
use crate::instructions::markdown::Markdown;
use crate::instructions::names::{NameKind, Tree, mentions};
use crate::instructions::scope::{self, Scope};
use crate::instructions::sections::is_markdown;

/// How many imports deep Claude Code goes.
pub(super) const MAX_IMPORT_HOPS: usize = 4;

/// One file, as one agent comes to load it.
#[derive(Clone, Debug)]
pub struct AgentFile {
    pub agent: Agent,
    /// The real file, behind any symbolic links.
    pub path: String,
    /// The file applies to work in this folder, which is empty or ends in a slash.
    pub folder: String,
    pub route: Route,
    /// The files in `folder` for which it is loaded, if that is not all of them.
    pub scope: Option<Scope>,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The agent looks for a file of that name, such as AGENTS.md.
    Name,
    RulesFolder,
    Import,
}

impl AgentFile {
    pub fn applies_to(&self, path: &str) -> bool {
        path.strip_prefix(&self.folder).is_some_and(|rest| self.scope.as_ref().is_none_or(|scope| scope.covers(rest)))
    }
}

pub struct AgentFiles {
    /// A folder's files come before those of the folders in it, and an agent's preferred file first.
    pub all: Vec<AgentFile>,
    pub settings: AgentSettings,
}

impl AgentFiles {
    pub fn read(repo: &Repo, tree: &Tree) -> Result<Self> {
        let settings = AgentSettings::read(repo, tree.id)?;
        let reader = FileReader { repo, tree, settings: &settings };
        let mut all = Vec::new();
        for folder in reader.folders() {
            for agent in Agent::ALL {
                let mut files = reader.named_files(agent, folder)?;
                files.extend(reader.rule_files(agent, folder));
                if agent.follows_imports() {
                    reader.add_imports(&mut files);
                }
                all.extend(files);
            }
        }
        Ok(Self { all, settings })
    }

    /// The files that an agent loads, at least in part, when it works on `path`. A folder's path ends in a slash.
    pub fn loaded_by(&self, agent: Agent, path: &str) -> Vec<&AgentFile> {
        let mut files = self.applying(agent, path);
        files.retain(|file| self.room_for(file).is_none_or(|room| room > 0));
        files
    }

    /// The same, with the files that come after Codex's limit.
    pub(super) fn applying(&self, agent: Agent, path: &str) -> Vec<&AgentFile> {
        self.all.iter().filter(|file| file.agent == agent && file.applies_to(path)).collect()
    }

    /// How many bytes of a file its agent would load, after the files above it. `None` if there is no limit.
    pub fn room_for(&self, file: &AgentFile) -> Option<usize> {
        if file.agent != Agent::Codex {
            return None;
        }
        let above = self.applying(Agent::Codex, &file.folder).into_iter().filter(|other| other.folder != file.folder);
        Some(self.settings.codex_limit.saturating_sub(above.map(|other| other.bytes).sum()))
    }
}

struct FileReader<'a> {
    repo: &'a Repo,
    tree: &'a Tree,
    settings: &'a AgentSettings,
}

impl<'a> FileReader<'a> {
    /// The root, and every folder that has something that an agent looks for.
    fn folders(&self) -> BTreeSet<&'a str> {
        let AgentSettings { codex_fallbacks, gemini_names, .. } = self.settings;
        let mut folders = BTreeSet::from([""]);
        for path in self.tree.paths() {
            let name = paths::file_name(path);
            let is_wanted = [AGENTS, AGENTS_OVERRIDE, CLAUDE, ".claude", ".cursor"].contains(&name)
                || codex_fallbacks.iter().chain(gemini_names).any(|wanted| wanted == name);
            let folder = &path[..path.len() - name.len()];
            if is_wanted && !folder.ends_with(".claude/") {
                folders.insert(folder);
            }
        }
        folders
    }

    /// A file that is not readable text counts as empty here. The agenda names it.
    fn text(&self, path: &str) -> Text {
        self.tree.file(path).and_then(|blob| self.repo.text(blob).ok()).unwrap_or_default()
    }

    /// The real path of the committed file at `path`, if there is one.
    fn committed(&self, path: &str) -> Option<String> {
        if self.tree.file(path).is_some() {
            return Some(path.to_owned());
        }
        let real = self.tree.has(path).then(|| self.repo.follow_links(self.tree.id, path))??;
        self.tree.file(&real).map(|_| real)
    }

    /// The same, or a file at the root that a tool generates and that is not committed.
    fn existing(&self, folder: &str, name: &str) -> Result<Option<String>> {
        let path = format!("{folder}{name}");
        if let Some(real) = self.committed(&path) {
            return Ok(Some(real));
        }
        let may_be_generated = folder.is_empty() && [AGENTS, CLAUDE, GEMINI, COPILOT].contains(&name);
        Ok((may_be_generated && GeneratedFile::at(self.repo, self.tree.id, &path)?.is_some()).then_some(path))
    }

    fn each_of(&self, folder: &str, names: &[&str]) -> Result<Vec<String>> {
        names.iter().filter_map(|name| self.existing(folder, name).transpose()).collect()
    }

    fn first_of(&self, folder: &str, names: &[&str]) -> Result<Vec<String>> {
        Ok(self.each_of(folder, names)?.into_iter().take(1).collect())
    }

    /// The files that an agent finds by their names in one folder.
    fn named_files(&self, agent: Agent, folder: &str) -> Result<Vec<AgentFile>> {
        let mut found = match agent {
            Agent::Copilot if folder.is_empty() => {
                [self.each_of(folder, &[COPILOT])?, self.first_of(folder, &[AGENTS, CLAUDE, GEMINI])?].concat()
            }
            Agent::Cursor if folder.is_empty() => self.each_of(folder, &[CURSOR_LEGACY, AGENTS, CLAUDE])?,
            Agent::OtherWithFallback if folder.is_empty() => self.first_of(folder, &[AGENTS, CLAUDE])?,
            Agent::Other | Agent::OtherWithFallback | Agent::Copilot | Agent::Cursor => {
                self.each_of(folder, &[AGENTS])?
            }
            Agent::Codex => {
                let mut names = vec![AGENTS];
                names.extend(self.settings.codex_fallbacks.iter().map(String::as_str));
                // Codex skips an empty file.
                let mut overriding = self.each_of(folder, &[AGENTS_OVERRIDE])?;
                overriding.retain(|path| !self.text(path).as_str().trim().is_empty());
                if overriding.is_empty() { self.first_of(folder, &names)? } else { overriding }
            }
            Agent::ClaudeCode => {
                let own = self.each_of(folder, &[CLAUDE, CLAUDE_IN_FOLDER])?;
                // A CLAUDE.md at the root turns every AGENTS.md off, and any other only the one beside it.
                let falls_back = own.is_empty() && self.each_of("", &[CLAUDE, CLAUDE_IN_FOLDER])?.is_empty();
                if falls_back { self.each_of(folder, &[AGENTS])? } else { own }
            }
            Agent::Gemini => {
                self.each_of(folder, &Vec::from_iter(self.settings.gemini_names.iter().map(String::as_str)))?
            }
        };
        found.dedup();
        Ok(found.into_iter().map(|path| self.file(agent, path, folder, Route::Name)).collect())
    }

    fn file(&self, agent: Agent, path: String, folder: &str, route: Route) -> AgentFile {
        let size = self.tree.file(&path).and_then(|blob| self.repo.blob_size(blob));
        AgentFile { agent, path, folder: folder.into(), route, scope: None, bytes: size.unwrap_or_default() as usize }
    }

    /// The files in an agent's folder of rules that load without being asked for.
    fn rule_files(&self, agent: Agent, folder: &str) -> Vec<AgentFile> {
        let mut files = Vec::new();
        let Some(rules) = agent.rules_folder().filter(|_| agent != Agent::Copilot || folder.is_empty()) else {
            return files;
        };
        let Some(real_folder) = self.repo.follow_links(self.tree.id, &format!("{folder}{}", rules.path)) else {
            return files;
        };
        let prefix = real_folder + "/";
        for listed in self.tree.paths().filter(|path| path.starts_with(&prefix) && path.ends_with(rules.suffix)) {
            let Some(path) = self.committed(listed) else { continue };
            let text = self.text(&path);
            let globs = scope::globs(text.as_str());
            let is_always_loaded = match agent {
                Agent::Cursor => scope::is_set(text.as_str(), "alwaysApply"),
                Agent::ClaudeCode => globs.is_empty(),
                _ => false,
            };
            let file = self.file(agent, path, folder, Route::RulesFolder);
            if is_always_loaded || globs.iter().any(|glob| matches!(*glob, "**" | "**/*" | "*")) {
                files.push(file);
            } else if !globs.is_empty() {
                files.push(AgentFile { scope: Some(Scope::new(globs)), ..file });
            }
        }
        files
    }

    /// Adds the files that `files` import, each loaded whenever its importer is.
    fn add_imports(&self, files: &mut Vec<AgentFile>) {
        let mut newest = 0..files.len();
        for _ in 0..MAX_IMPORT_HOPS {
            for index in newest.clone() {
                let importer = files[index].clone();
                for path in imports(self.repo, self.tree.id, &importer.path, &self.text(&importer.path)) {
                    if files.iter().all(|known| known.path != path) {
                        let file = self.file(importer.agent, path, &importer.folder, Route::Import);
                        files.push(AgentFile { scope: importer.scope.clone(), ..file });
                    }
                }
            }
            newest = newest.end..files.len();
        }
    }
}

/// The committed Markdown files that `@path` brings into a file, by their real paths.
pub(super) fn imports(repo: &Repo, tree: Oid, path: &str, text: &Text) -> Vec<String> {
    let mut imports = Vec::new();
    // Most files import nothing, and need not be parsed.
    if !text.as_str().contains('@') {
        return imports;
    }
    for mention in mentions(&Markdown::parse(text.as_str())) {
        let name = mention.name;
        // The caller has listed the whole tree, so the lookup cannot fail.
        if name.kind == NameKind::Import
            && !name.text.starts_with('/')
            && let Some(real) = repo.follow_links(tree, &format!("{}/{}", paths::directory(path), name.text))
            && is_markdown(&real)
            && repo.file(tree, &real).is_ok_and(|blob| blob.is_some())
        {
            imports.push(real);
        }
    }
    imports
}
