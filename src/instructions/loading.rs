//! Every file that agents are given as instructions, and which of them load together.

use std::collections::BTreeMap;
use std::ops::BitOr;

use rayon::prelude::*;

use crate::domain::{Text, paths};
use crate::instructions::agent_files::MAX_IMPORT_HOPS;
use crate::instructions::generated::GeneratedFile;
use crate::instructions::markdown::{Markdown, front_matter};
use crate::instructions::names::{Blobs, Mention, NameKind, Tree, mentions};
use crate::instructions::sections::{Sections, is_markdown};

/// Whether an instruction file is someone else's, or test data.
pub fn is_foreign(path: &str) -> bool {
    let foreign = ["node_modules", "vendor", "third_party", "fixtures", "__fixtures__", "testdata", "test-data"];
    path.split('/').any(|folder| foreign.contains(&folder))
}

/// A set of agents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Readers(u8);

impl Readers {
    /// Codex, and every other agent that goes by AGENTS.md.
    const STANDARD: Self = Self(1);
    const CLAUDE: Self = Self(2);
    const CURSOR: Self = Self(4);
    const COPILOT: Self = Self(8);
    const GEMINI: Self = Self(16);
    const WINDSURF: Self = Self(32);
    const CLINE: Self = Self(64);

    pub fn include(self, others: Self) -> bool {
        self.0 & others.0 == others.0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }
}

impl BitOr for Readers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Who is given a file, and when.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loading {
    pub readers: Readers,
    /// The file applies to work in this folder, which is empty or ends in a slash.
    pub folder: String,
    /// Whether the file is loaded only when needed, like a skill, a command, or a rule for some files.
    pub on_demand: bool,
}

impl Loading {
    /// How a file is loaded, judging by its path. `None` if it is no instruction file.
    pub fn of(path: &str) -> Option<Self> {
        let name = paths::file_name(path);
        if !is_markdown(name) || is_foreign(path) {
            return None;
        }
        let places = [
            (".claude/CLAUDE.md", Readers::CLAUDE, false),
            (".claude/rules/", Readers::CLAUDE, false),
            (".claude/commands/", Readers::CLAUDE, true),
            (".claude/agents/", Readers::CLAUDE, true),
            (".claude/skills/", Readers::CLAUDE, true),
            (".cursor/rules/", Readers::CURSOR, false),
            (".cursor/commands/", Readers::CURSOR, true),
            (".github/copilot-instructions.md", Readers::COPILOT, false),
            (".github/instructions/", Readers::COPILOT, true),
            (".github/agents/", Readers::COPILOT, true),
            (".github/skills/", Readers::COPILOT, true),
            (".agents/skills/", Readers::STANDARD, true),
            (".openhands/microagents/", Readers::STANDARD, true),
            (".openhands/skills/", Readers::STANDARD, true),
            (".windsurf/rules/", Readers::WINDSURF, false),
            (".clinerules/", Readers::CLINE, false),
            (".ruler/skills/", Readers::STANDARD, true),
            (".ruler/agents/", Readers::STANDARD, true),
            (".ruler/", Readers::STANDARD, false),
            (".rulesync/rules/", Readers::STANDARD, false),
            (".rulesync/commands/", Readers::STANDARD, true),
            (".rulesync/subagents/", Readers::STANDARD, true),
            (".rulesync/skills/", Readers::STANDARD, true),
        ];
        for (place, readers, on_demand) in places {
            let Some((folder, rest)) = path.split_once(place) else { continue };
            let is_whole_name = folder.is_empty() || folder.ends_with('/');
            // A skill's other files are read only if the agent chooses to.
            let is_loaded = !place.ends_with("skills/") || name == "SKILL.md" || !rest.contains('/');
            if is_whole_name && is_loaded {
                return Some(Self { readers, folder: folder.into(), on_demand });
            }
        }
        let readers = match name {
            "AGENTS.md" | "AGENTS.override.md" | "SKILL.md" => Readers::STANDARD,
            "CLAUDE.md" | "CLAUDE.local.md" => Readers::CLAUDE,
            "GEMINI.md" => Readers::GEMINI,
            ".cursorrules" => Readers::CURSOR,
            ".windsurfrules" => Readers::WINDSURF,
            ".clinerules" => Readers::CLINE,
            _ => return None,
        };
        Some(Self { readers, folder: path[..path.len() - name.len()].into(), on_demand: name == "SKILL.md" })
    }

    /// Takes in another way that the same file is loaded. Agents that load it only on demand do not join those that
    /// always do.
    fn merge(&mut self, other: &Self) {
        if self.on_demand || !other.on_demand {
            self.readers = self.readers | other.readers;
        }
        self.on_demand &= other.on_demand;
    }

    /// Whether some agent is sure to have this file loaded whenever it has the other.
    pub fn accompanies(&self, other: &Self) -> bool {
        self.readers.0 & other.readers.0 != 0 && !self.on_demand && other.folder.starts_with(&self.folder)
    }
}

/// An instruction file, read and parsed.
#[derive(Clone)]
pub struct Loaded {
    pub path: String,
    pub text: Text,
    pub loading: Loading,
    pub sections: Sections,
    pub mentions: Vec<Mention>,
}

/// The instruction files of a tree, with the files that they import or link to, sorted by path.
pub fn load(blobs: &Blobs<'_>, tree: &Tree) -> Vec<Loaded> {
    let mut loaded: BTreeMap<String, Loaded> = BTreeMap::new();
    let mut to_read = loaded_directly(tree);
    for _ in 0..=MAX_IMPORT_HOPS {
        // `blobs` keeps a list of what it could not read, which the agenda reports.
        let read = |(path, loading): (String, Loading)| {
            let path = if tree.file(&path).is_some() { path } else { blobs.repo.follow_links(tree.id, &path)? };
            let text = blobs.instructions(&path, tree.file(&path)?)?;
            Some(Loaded::new(path, text, loading))
        };
        let files: Vec<Loaded> = std::mem::take(&mut to_read).into_par_iter().filter_map(read).collect();
        for file in files {
            to_read.extend(file.imports().map(|path| (path, file.loading.clone())));
            match loaded.get_mut(&file.path) {
                Some(known) => known.loading.merge(&file.loading),
                None => {
                    loaded.insert(file.path.clone(), file);
                }
            }
        }
        to_read.sort_by_key(|(path, loading)| (path.clone(), loading.on_demand, loading.readers.0));
        to_read.dedup_by(|a, b| a.0 == b.0 && a.1.readers == b.1.readers);
    }
    replace_generated_files(blobs, tree, &mut loaded);
    loaded.into_values().collect()
}

/// The files that agents load because of their paths.
fn loaded_directly(tree: &Tree) -> Vec<(String, Loading)> {
    let mut files: Vec<(String, Loading)> =
        tree.paths().filter_map(|path| Some((path.to_owned(), Loading::of(path)?))).collect();
    // Claude Code reads AGENTS.md only where there is no CLAUDE.md, and Codex only where there is no override.
    let has_claude_file = files.iter().any(|(path, loading)| loading.folder.is_empty() && path.ends_with("CLAUDE.md"));
    for (path, loading) in files.iter_mut().filter(|(path, _)| paths::file_name(path) == "AGENTS.md") {
        if tree.file(&path.replace("AGENTS.md", "AGENTS.override.md")).is_some() {
            loading.readers = Readers::default();
        }
        if !has_claude_file {
            loading.readers = loading.readers | Readers::CLAUDE;
        }
    }
    files
}

/// Puts each generated file's sources in its place. A fault is then found once, and where it can be repaired.
fn replace_generated_files(blobs: &Blobs<'_>, tree: &Tree, loaded: &mut BTreeMap<String, Loaded>) {
    let paths: Vec<String> = loaded.keys().cloned().collect();
    for path in paths {
        let sources = match GeneratedFile::at(blobs.repo, tree.id, &path) {
            Ok(Some(generated)) if generated.repeats_a_source => generated.sources,
            Ok(_) => continue,
            Err(error) => {
                // The file is then read like any other, so nothing goes unread.
                log::debug!("cannot tell whether {path} is generated: {error:#}");
                continue;
            }
        };
        let Some(output) = loaded.remove(&path) else { continue };
        log::debug!("{path} is generated, so {} is read in its place", sources.join(", "));
        for source in sources {
            if let Some(known) = loaded.get_mut(&source) {
                known.loading.readers = known.loading.readers | output.loading.readers;
            } else if let Some(text) = tree.file(&source).and_then(|blob| blobs.instructions(&source, blob)) {
                loaded.insert(source.clone(), Loaded::new(source, text, output.loading.clone()));
            }
        }
    }
}

impl Loaded {
    fn new(path: String, text: Text, mut loading: Loading) -> Self {
        let header = &text.as_str()[..front_matter(text.as_str())];
        let has = |start: &str| header.lines().any(|line| line.replace(' ', "").starts_with(start));
        loading.on_demand |= has("paths:") || (path.ends_with(".mdc") && !has("alwaysApply:true"));
        loading.on_demand |= path.contains(".rulesync/rules/") && !has("root:true");
        let document = Markdown::parse(text.as_str());
        let sections = Sections::of_markdown(&document, &text);
        let mentions = mentions(&document);
        Self { path, text, loading, sections, mentions }
    }

    /// The same file with another text. `None` if the edit may change which files are loaded, or when.
    pub fn edited(&self, text: Text) -> Option<Self> {
        let header = |text: &Text| text.as_str()[..front_matter(text.as_str())].to_owned();
        let edited = Self::new(self.path.clone(), text, self.loading.clone());
        (header(&edited.text) == header(&self.text) && edited.imports().eq(self.imports())).then_some(edited)
    }

    /// Whether an edit to `other` could change the findings in this file: it may repeat `other`, or link into it.
    pub fn depends_on(&self, other: &Self) -> bool {
        let links_into_it = |mention: &Mention| {
            mention.name.kind == NameKind::Anchor && mention.name.candidates(&self.path).contains(&other.path)
        };
        self.path == other.path || other.loading.accompanies(&self.loading) || self.mentions.iter().any(links_into_it)
    }

    /// The paths of the Markdown files that this one imports.
    fn imports(&self) -> impl Iterator<Item = String> {
        let imports = self.mentions.iter().filter(|mention| mention.name.kind == NameKind::Import);
        imports
            .filter_map(|import| import.name.candidates(&self.path).into_iter().next())
            .filter(|path| is_markdown(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_folder_is_known_by_its_whole_name() {
        assert_eq!(Loading::of("web/.claude/rules/a.md").map(|loading| loading.folder).as_deref(), Some("web/"));
        assert_eq!(Loading::of("example.claude/rules/a.md"), None);
    }
}
