//! Choosing the instruction files for a rule's sentence, so that the agents that need it load it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use crate::domain::words::grouped;
use crate::domain::{Oid, Refusal, paths};
use crate::instructions::agent::{AGENTS, Agent, CLAUDE, GEMINI};
use crate::instructions::agent_files::{AgentFile, MAX_IMPORT_HOPS, Route, imports};
use crate::instructions::block_markers;
use crate::instructions::files::{Audience, Instructions};
use crate::instructions::generated::GeneratedFile;
use crate::instructions::markdown::front_matter;
use crate::instructions::scope::{self, Scope};

/// A nested file takes a rule for Codex only if this many more bytes fit within its limit.
const BYTES_FOR_A_RULE: usize = 1_000;
/// The name, without its suffix, of the file for unscoped rules in a folder of rules.
const OWN_RULE_FILE: &str = "git-improve";
const POINTER: &str = "Also read and follow ";

/// The part of a rule that decides where it goes.
#[derive(Clone, Copy, Default)]
pub struct RuleScope<'a> {
    /// The name for a file of its own.
    pub name: &'a str,
    /// The globs of the files that it applies to. With none, it applies to all.
    pub globs: &'a [String],
}

/// The path of each file for a sentence, and what the file starts with if it has to be created.
pub type Placements = BTreeMap<String, String>;

impl Instructions<'_> {
    pub fn place(&self, audience: &Audience, rule: RuleScope<'_>) -> Result<Placements> {
        let mut chosen = Placements::new();
        if let Some(skill) = &audience.skill {
            let skill_files = self.files.iter().filter(|file| paths::tail(&file.path) == format!("{skill}/SKILL.md"));
            chosen.extend(skill_files.map(|file| (file.path.to_string(), String::new())));
        }
        if chosen.is_empty() {
            chosen = self.place_for_agents(audience, rule)?;
        }
        let mut editable = Placements::new();
        for (path, preamble) in chosen {
            editable.insert(self.editable(path)?, preamble);
        }
        for copy in self.copies_of(&editable) {
            editable.entry(copy).or_default();
        }
        Ok(editable)
    }

    fn place_for_agents(&self, audience: &Audience, rule: RuleScope<'_>) -> Result<Placements> {
        let named = Agent::all_named(&audience.agents);
        let agents = if named.is_empty() { BTreeSet::from(Agent::ALL) } else { named.clone() };
        let folder = self.folder_of(audience, rule);
        let mut chosen = Placements::new();
        for agent in agents {
            let loaded = self.by_agent.loaded_by(agent, &folder);
            if loaded.iter().any(|file| chosen.contains_key(&file.path) && self.has_room(file)) {
                continue;
            }
            let existing = self.scoped_file(agent, rule).or_else(|| self.nearest_file(agent, &loaded));
            // A rule for everyone gives no agent its first file, since the repository may not use that agent.
            if existing.is_some() || named.is_empty() {
                chosen.extend(existing);
            } else {
                chosen.extend([self.first_file(agent)?]);
            }
        }
        if chosen.is_empty() {
            chosen.extend([self.first_file(Agent::Other)?]);
        }
        Ok(chosen)
    }

    /// The folder that a rule is about, which is empty or ends in a slash.
    fn folder_of(&self, audience: &Audience, rule: RuleScope<'_>) -> String {
        let globs = self.whole_path_globs(rule);
        let mut folder = globs.first().map_or("", |glob| paths::directory(scope::fixed_start(glob)));
        while !folder.is_empty() && !globs.iter().all(|glob| glob.starts_with(&format!("{folder}/"))) {
            folder = paths::directory(folder);
        }
        if folder.is_empty() {
            folder = &audience.folder;
        }
        if folder.is_empty() { String::new() } else { format!("{folder}/") }
    }

    /// A rule's including globs, spelled as every agent reads them: from the root, and down to the files.
    fn whole_path_globs(&self, rule: RuleScope<'_>) -> Vec<String> {
        let mut globs = Vec::new();
        for written in rule.globs.iter().filter(|glob| !glob.starts_with('!')) {
            let glob = scope::from_root(written);
            let inside = format!("{glob}/**");
            let files_inside = Scope::new([inside.as_str()]);
            let is_folder = written.ends_with('/')
                || (!glob.ends_with("**") && self.tree.files().any(|(path, _)| files_inside.covers(path)));
            globs.push(if is_folder && !glob.contains("*.") { inside } else { glob });
        }
        globs
    }

    /// Whether a sentence at the end of a file would be loaded. The file at the root takes it at its start instead.
    fn has_room(&self, file: &AgentFile) -> bool {
        file.folder.is_empty() || self.by_agent.room_for(file).is_none_or(|room| file.bytes + BYTES_FOR_A_RULE <= room)
    }

    /// The file for a scoped rule, if the repository already gives the agent scoped rules.
    fn scoped_file(&self, agent: Agent, rule: RuleScope<'_>) -> Option<(String, String)> {
        let scoped: Vec<&AgentFile> = (self.by_agent.all.iter())
            .filter(|file| file.agent == agent && file.route == Route::RulesFolder && file.scope.is_some())
            .collect();
        if scoped.is_empty() {
            return None;
        }
        let globs = self.whole_path_globs(rule);
        if globs.is_empty() || globs.iter().any(|glob| matches!(glob.as_str(), "**/*" | "**/**" | "**/*/**")) {
            return None;
        }
        // An existing file is used if it is loaded for all the rule's files, and for at most as many others.
        let own_scope = Scope::new(globs.iter().map(String::as_str));
        let own_files: Vec<&str> =
            self.tree.files().map(|(path, _)| path).filter(|path| own_scope.covers(path)).collect();
        let mut fitting = Vec::new();
        for file in scoped {
            if !own_files.is_empty() && own_files.iter().all(|path| file.applies_to(path)) {
                fitting.push((self.tree.files().filter(|(path, _)| file.applies_to(path)).count(), &file.path));
            }
        }
        if let Some((_, path)) = fitting.into_iter().min().filter(|(files, _)| *files <= 2 * own_files.len()) {
            return Some((path.clone(), String::new()));
        }
        let preamble = scoped_front_matter(agent, &globs)?;
        let names = [rule.name.to_owned(), format!("{OWN_RULE_FILE}-{}", rule.name)];
        let path =
            names.iter().filter_map(|name| self.in_rules_folder(agent, name)).find(|path| !self.tree.has(path))?;
        Some((path, preamble))
    }

    /// The real path for a file in an agent's folder of rules, if the repository has that folder.
    fn in_rules_folder(&self, agent: Agent, name: &str) -> Option<String> {
        let rules = agent.rules_folder()?;
        let folder = self.repo.follow_links(self.tree.id, rules.path).filter(|folder| self.tree.has(folder))?;
        Some(format!("{folder}/{name}{}", rules.suffix))
    }

    /// The deepest of the files that an agent loads by name, or else this tool's file in the agent's folder of rules.
    fn nearest_file(&self, agent: Agent, loaded: &[&AgentFile]) -> Option<(String, String)> {
        let named = loaded.iter().filter(|file| file.route == Route::Name && self.has_room(file));
        let nearest = named.min_by_key(|file| std::cmp::Reverse(file.folder.len()));
        let prefers_rules_folder = nearest.is_none_or(|file| agent == Agent::Cursor && file.folder.is_empty());
        if prefers_rules_folder && let Some(path) = self.in_rules_folder(agent, OWN_RULE_FILE) {
            // A person may have given that file a scope.
            if !self.tree.has(&path) || loaded.iter().any(|file| file.path == path) {
                let preamble = preamble(&path).to_owned();
                return Some((path, preamble));
            }
        }
        let path = nearest?.path.clone();
        Some((if agent.follows_imports() { self.behind_imports(path) } else { path }, String::new()))
    }

    /// The file to create for an agent that loads none.
    fn first_file(&self, agent: Agent) -> Result<(String, String)> {
        // Claude Code gets AGENTS.md too. A new CLAUDE.md would turn off every AGENTS.md in the folders below.
        let settings = &self.by_agent.settings;
        let name = settings.gemini_names.first().filter(|_| agent == Agent::Gemini).map_or(AGENTS, String::as_str);
        let Some(path) = self.repo.follow_links(self.tree.id, name) else {
            let hint = "make it a file, or link it to one inside";
            bail!(Refusal::new(format!("{name} is a link that leaves the repository"), hint));
        };
        // Some agents load these only while there is no AGENTS.md, so a new one has to send them there.
        let fallbacks = [CLAUDE, GEMINI].into_iter().chain(settings.codex_fallbacks.iter().map(String::as_str));
        let mut preamble = String::new();
        for hidden in fallbacks.filter(|fallback| name == AGENTS && self.tree.has(fallback)) {
            preamble += &format!("{POINTER}[{hidden}]({}).\n", paths::url_encoded(hidden));
        }
        Ok((path, preamble))
    }

    /// A file that imports AGENTS.md, or that is nothing but one import, stands for what it imports.
    fn behind_imports(&self, mut path: String) -> String {
        for _ in 0..MAX_IMPORT_HOPS {
            let text = self.text(&path).unwrap_or_default();
            let imports = imports(self.repo, self.tree.id, &path, &text);
            let has_no_prose = text.as_str().lines().all(|line| line.is_empty() || line.starts_with(['@', '#']));
            // An AGENTS.md in some other folder is about that folder.
            let is_shared = |import: &&String| {
                import.strip_suffix(AGENTS).is_some_and(|folder| path.starts_with(folder) || folder.starts_with('.'))
            };
            if let Some(shared) = imports.iter().find(is_shared) {
                path = shared.clone();
            } else if let [only] = &imports[..]
                && has_no_prose
            {
                path = only.clone();
            } else {
                break;
            }
        }
        path
    }

    /// The file to edit in order to change what `path` says: `path` itself, or its source if a tool writes it.
    fn editable(&self, path: String) -> Result<String> {
        let Some(generated) = GeneratedFile::at(self.repo, self.tree.id, &path)? else { return Ok(path) };
        // Sources are joined into one file, which may hold only one block.
        let has_block =
            |source: &&String| self.text(source).is_some_and(|text| !block_markers::lines_of(&text).is_empty());
        let Some(source) = generated.sources.iter().find(has_block).or(generated.sources.first()) else {
            bail!(generated.refusal());
        };
        Ok(source.clone())
    }

    /// The files beside the chosen ones that have the same content as one, and so must stay the same.
    fn copies_of(&self, chosen: &Placements) -> Vec<String> {
        let blobs: Vec<Oid> = chosen.keys().filter_map(|path| self.tree.file(path)).collect();
        let are_beside = |a: &str, b: &str| {
            paths::directory(a) == paths::directory(b) || (Self::AT_ROOT.contains(&a) && Self::AT_ROOT.contains(&b))
        };
        let mut copies = Vec::new();
        for file in &self.files {
            let is_empty = self.repo.blob_size(file.blob) == Some(0);
            if blobs.contains(&file.blob) && !is_empty && chosen.keys().any(|path| are_beside(path, &file.path)) {
                copies.push(file.path.to_string());
            }
        }
        copies
    }

    /// How many bytes of a file Codex loads, if a rule's audience includes Codex and Codex loads the file.
    pub fn room_in(&self, path: &str, audience: &Audience) -> Option<usize> {
        let named = Agent::all_named(&audience.agents);
        let is_for_codex = named.is_empty() || named.contains(&Agent::Codex);
        let mut loaded_as = self.by_agent.all.iter().filter(|file| is_for_codex && file.path == path);
        loaded_as.find_map(|file| self.by_agent.room_for(file))
    }

    /// A warning, if a file with this content would be longer than agents load or follow well.
    pub fn overflow(&self, path: &str, content: &[u8]) -> Option<String> {
        let limit = self.by_agent.settings.codex_limit;
        for deepest in self.by_agent.all.iter().filter(|file| file.agent == Agent::Codex) {
            let chain = self.by_agent.applying(Agent::Codex, &deepest.folder);
            let bytes: usize =
                chain.iter().map(|file| if file.path == path { content.len() } else { file.bytes }).sum();
            // A deeper file that was too long already is not this edit's doing.
            let is_news = deepest.path == path || chain.iter().map(|file| file.bytes).sum::<usize>() <= limit;
            if bytes > limit && is_news && chain.iter().any(|file| file.path == path) {
                let files = chain.iter().map(|file| file.path.as_str()).collect::<Vec<_>>().join(" and ");
                let lost = grouped(bytes - limit);
                return Some(format!(
                    "Codex loads only {} KiB of {files}, so it misses the last {lost} bytes.",
                    limit >> 10
                ));
            }
        }
        let lines = content.iter().filter(|&&byte| byte == b'\n').count();
        match paths::file_name(path) {
            CLAUDE if lines > 200 => Some(format!("{path} has {lines} lines; under 200 is advised.")),
            name if (name == "SKILL.md" || name.ends_with(".mdc")) && lines > 500 => {
                Some(format!("{path} has {lines} lines; under 500 is advised."))
            }
            _ => None,
        }
    }
}

/// What a new instruction file needs in order to be loaded whatever the agent works on.
pub fn preamble(path: &str) -> &'static str {
    if path.ends_with(".mdc") {
        "---\ndescription: Lessons from corrections\nalwaysApply: true\n---\n"
    } else if path.ends_with(".instructions.md") {
        "---\napplyTo: \"**\"\n---\n"
    } else {
        ""
    }
}

/// Whether a file has nothing but what it was created with for a rule's sake, so that it can go with the last rule.
pub fn is_only_preamble(path: &str, content: &[u8]) -> bool {
    let Ok(text) = std::str::from_utf8(content) else { return false };
    // The front matter of a skill is its description, which agents load.
    let body = if paths::file_name(path) == "SKILL.md" { text } else { &text[front_matter(text)..] };
    let is_pointer = |line: &str| paths::file_name(path) == AGENTS && line.starts_with(POINTER) && line.ends_with(").");
    body.lines().all(is_pointer) && !path.contains(".rulesync/")
}

/// `None` if the agent has no scoped rules, or its front matter cannot hold these globs.
fn scoped_front_matter(agent: Agent, globs: &[String]) -> Option<String> {
    // Cursor and Copilot split their list at commas.
    let punctuation = if agent == Agent::ClaudeCode { "*?/._-@+{,}" } else { "*?/._-@+" };
    if !globs.iter().all(|glob| glob.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c))) {
        return None;
    }
    let settings = match agent {
        Agent::ClaudeCode => format!("paths:\n  - \"{}\"", globs.join("\"\n  - \"")),
        Agent::Cursor => format!("globs: {}\nalwaysApply: false", globs.join(",")),
        Agent::Copilot => format!("applyTo: \"{}\"", globs.join(",")),
        _ => return None,
    };
    Some(format!("---\n{settings}\n---\n"))
}
