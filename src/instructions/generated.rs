//! Instruction files that a tool generates, and the files that it generates them from.
//!
//! An edit to such a file lasts only until the tool runs again, so it belongs in the source.
//!
//! - ruler joins the Markdown files in `.ruler/`, and writes `<!-- Source: PATH -->` above each.
//! - rulesync leaves no mark. The rule in `.rulesync/rules/` with `root: true` becomes each agent's main file, and any
//!   other rule, command, subagent or skill keeps its name in each agent's folder.
//! - Any other tool is known only by a header that says that the file is generated.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use crate::domain::words::{list_some, one_line, pattern, shorten};
use crate::domain::{Oid, Refusal, Text, paths};
use crate::git::Repo;
use crate::instructions::agent_settings::jsonc;
use crate::instructions::markdown::front_matter;
use crate::instructions::sections::is_markdown;

/// How many lines after the front matter can hold a header.
const HEADER_LINES: usize = 6;

/// The files in which agents find a project's main instructions.
const MAIN_FILES: [&str; 5] =
    ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Generator {
    Ruler,
    Rulesync,
    /// A tool that is known only by this header.
    Other(String),
}

impl Generator {
    /// The tool that reads a file, if the file lies in that tool's folder.
    pub fn reading(path: &str) -> Option<Self> {
        path.split('/').find_map(|folder| match folder {
            ".ruler" => Some(Self::Ruler),
            ".rulesync" => Some(Self::Rulesync),
            _ => None,
        })
    }

    /// What a person has to do after a source has changed.
    pub fn rerun(&self) -> &'static str {
        match self {
            Self::Ruler => "run `ruler apply`",
            Self::Rulesync => "run `rulesync generate`",
            Self::Other(_) => "run its generator",
        }
    }
}

#[derive(Clone, Debug)]
pub struct GeneratedFile {
    pub path: String,
    pub generator: Generator,
    /// The committed files that it is made from, with the best place for a new rule first. Empty if they are unknown.
    pub sources: Vec<String>,
    /// Whether the file is committed and visibly holds the text of one of its sources.
    pub repeats_a_source: bool,
}

impl GeneratedFile {
    /// Finds out whether a tool writes the file at `path`, or would write it if it is not committed.
    pub fn at(repo: &Repo, tree: Oid, path: &str) -> Result<Option<Self>> {
        if !is_markdown(path) || path.starts_with(".improve/") || Generator::reading(path).is_some() {
            return Ok(None);
        }
        let committed = Committed { repo, tree };
        let text = committed.text(path)?;
        let text = text.as_ref().map(Text::as_str);
        let (generator, sources) = if let Some(sources) = committed.ruler_sources(path, text)? {
            (Generator::Ruler, sources)
        } else if let Some(sources) = committed.rulesync_sources(path, text)? {
            (Generator::Rulesync, sources)
        } else if let Some(text) = text
            && let Some(header) = generated_header(text)
        {
            let sources = committed.sources_in_header(path, text, &header)?;
            (Generator::Other(header), sources)
        } else {
            return Ok(None);
        };
        let mut repeats_a_source = false;
        for source in &sources {
            repeats_a_source |= committed.is_repeated_in(source, text.unwrap_or_default())?;
        }
        Ok(Some(Self { path: path.into(), generator, sources, repeats_a_source }))
    }

    /// The error for an attempt to edit the file.
    pub fn refusal(&self) -> Refusal {
        let hint = format!("the next run would undo an edit; change the source, and {}", self.generator.rerun());
        Refusal::new(self.to_string(), hint)
    }
}

impl fmt::Display for GeneratedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is generated", self.path)?;
        if !self.sources.is_empty() {
            return write!(f, " from {}", list_some(&self.sources, 3));
        }
        match &self.generator {
            Generator::Ruler => f.write_str(" from .ruler/"),
            Generator::Rulesync => f.write_str(" from .rulesync/rules/"),
            Generator::Other(header) => write!(f, ": it says \"{}\"", shorten(&one_line(header), 300)),
        }
    }
}

/// The files of one tree.
struct Committed<'r> {
    repo: &'r Repo,
    tree: Oid,
}

impl Committed<'_> {
    /// A file that is not readable text counts as empty: it shows no marker, and no command can edit it either.
    fn text(&self, path: &str) -> Result<Option<Text>> {
        Ok(self.repo.file(self.tree, path)?.map(|blob| self.repo.text(blob).unwrap_or_default()))
    }

    /// The Markdown files at any depth under a folder, sorted by path.
    fn markdown_under(&self, folder: &str) -> Result<Vec<String>> {
        let Some(subtree) = self.repo.folder(self.tree, folder)? else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        for file in self.repo.files(subtree)? {
            if paths::extension(&file.path) == "md" {
                found.push(format!("{folder}/{}", file.path));
            }
        }
        found.sort();
        Ok(found)
    }

    /// Whether at least half the lines of a source are in `output`. An output may be a few edits behind its source.
    fn is_repeated_in(&self, source: &str, output: &str) -> Result<bool> {
        let source = self.text(source)?.unwrap_or_default();
        let body = &source.as_str()[front_matter(source.as_str())..];
        let output_lines: BTreeSet<&str> = output.lines().map(str::trim).collect();
        let lines: Vec<&str> = body.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let repeated = lines.iter().filter(|line| output_lines.contains(*line)).count();
        Ok(repeated > 0 && repeated * 2 >= lines.len())
    }

    /// Both tools copy `skills/NAME/SKILL.md` from their own folder into each agent's.
    fn skill_source(&self, folder: &str, path: &str) -> Result<Option<Vec<String>>> {
        let source = format!("{folder}/skills/{}", paths::tail(path));
        let is_copy = path.starts_with('.') && self.repo.file(self.tree, &source)?.is_some();
        Ok(is_copy.then(|| vec![source]))
    }

    /// `None` if ruler does not write the file.
    fn ruler_sources(&self, path: &str, text: Option<&str>) -> Result<Option<Vec<String>>> {
        // Early versions wrote the name of each source without the comment around it.
        static SOURCE_MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:<!-- )?Source: (\S+\.md)(?: -->)?\r?$"));
        if paths::file_name(path) == "SKILL.md" {
            return self.skill_source(".ruler", path);
        }
        let Some(text) = text else {
            // ruler adds its outputs to `.gitignore`, so they are usually not committed.
            let sources = self.ruler_instructions("")?;
            let would_be_written = MAIN_FILES.contains(&path) && !sources.is_empty();
            return Ok(would_be_written.then_some(sources));
        };
        let named: Vec<String> = SOURCE_MARKER.captures_iter(text).map(|found| found[1].to_owned()).collect();
        let first_line = text[front_matter(text)..].trim_start().lines().next().unwrap_or_default();
        // A page that merely shows a marker, as an example, does not start with one.
        let starts_with_marker = first_line.trim() == "---" || SOURCE_MARKER.is_match(first_line);
        let names_ruler = named.iter().any(|source| Generator::reading(source) == Some(Generator::Ruler));
        if first_line.trim() != "<!-- Generated by Ruler -->" && !(starts_with_marker && names_ruler) {
            return Ok(None);
        }
        // The nearest `.ruler` folder above a file is the one that it comes from.
        let mut sources = Vec::new();
        let ends = path.rmatch_indices('/').map(|(slash, _)| slash + 1).chain([0]);
        for end in ends {
            sources = self.ruler_instructions(&path[..end])?;
            if !sources.is_empty() {
                break;
            }
        }
        Ok(Some(sources))
    }

    /// The files that ruler joins for a folder, in its order. `folder` is empty, or ends in a slash.
    fn ruler_instructions(&self, folder: &str) -> Result<Vec<String>> {
        let root = format!("{folder}.ruler");
        let mut sources = self.markdown_under(&root)?;
        sources.retain(|source| !["/skills/", "/agents/"].iter().any(|own| source[root.len()..].starts_with(own)));
        sources.sort_by_key(|source| match &source[root.len()..] {
            "/AGENTS.md" => 0,
            "/instructions.md" => 1,
            _ => 2,
        });
        Ok(sources)
    }

    /// `None` if rulesync does not write the file.
    fn rulesync_sources(&self, path: &str, text: Option<&str>) -> Result<Option<Vec<String>>> {
        let mut all = self.markdown_under(".rulesync")?;
        if all.is_empty() {
            return Ok(None);
        }
        if paths::file_name(path) == "SKILL.md" {
            return self.skill_source(".rulesync", path);
        }
        all.retain(|source| !source.starts_with(".rulesync/skills/"));
        let agent_folders = [".agents/", ".claude/", ".clinerules/", ".cursor/", ".gemini/", ".github/", ".windsurf/"];
        let is_in_agent_folder = agent_folders.iter().any(|folder| path.starts_with(folder));
        // rulesync may delete a file that it did not write from a folder of rules, so a new one is not safe there.
        let takes_root_rule = MAIN_FILES.contains(&path) || (is_in_agent_folder && text.is_none());
        let is_nested_agents_file = !takes_root_rule && paths::file_name(path) == "AGENTS.md";
        let stem = |path: &str| paths::file_name(path).split('.').next().unwrap_or_default().to_owned();
        let mut sources = Vec::new();
        for source in all {
            let content = self.text(&source)?.unwrap_or_default();
            let header = &content.as_str()[..front_matter(content.as_str())];
            let has_setting = |setting: &str| {
                header.lines().any(|line| {
                    let line = line.split('#').next().unwrap_or_default();
                    line.replace([' ', '"', '\''], "").trim_end_matches('/') == setting
                })
            };
            let is_source = if takes_root_rule {
                has_setting("root:true")
            } else if is_nested_agents_file {
                has_setting(&format!("subprojectPath:{}", paths::directory(path)))
            } else {
                is_in_agent_folder && stem(&source) == stem(path)
            };
            if is_source
                && (self.is_repeated_in(&source, text.unwrap_or_default())? || self.is_rulesync_target(path)?)
            {
                sources.push(source);
            }
        }
        Ok((!sources.is_empty()).then_some(sources))
    }

    /// Whether `rulesync.jsonc` has rulesync write for the agent that reads `path`. Where that file names no targets,
    /// or cannot be parsed, they may be given on the command line, so every agent counts.
    fn is_rulesync_target(&self, path: &str) -> Result<bool> {
        const OWN_FILES: [(&str, &[&str]); 4] = [
            ("claudecode", &["CLAUDE.md", ".claude/"]),
            ("cursor", &[".cursor/"]),
            ("copilot", &[".github/"]),
            ("geminicli", &["GEMINI.md", ".gemini/"]),
        ];
        let config = jsonc(self.text("rulesync.jsonc")?.unwrap_or_default().as_str());
        let targets: Vec<&str> = match &config["targets"] {
            Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
            Value::Object(by_name) => by_name.keys().map(String::as_str).collect(),
            _ => return Ok(true),
        };
        // The agents that are not listed above share AGENTS.md, for which both sides are `None`.
        let reader = OWN_FILES.iter().position(|(_, starts)| starts.iter().any(|start| path.starts_with(start)));
        let agent_of = |target: &str| OWN_FILES.iter().position(|(name, _)| target.starts_with(name));
        Ok(targets.iter().any(|target| *target == "*" || agent_of(target) == reader))
    }

    /// The Markdown files that a header names and whose text is in the file. It may also name a script or a guide.
    fn sources_in_header(&self, path: &str, text: &str, header: &str) -> Result<Vec<String>> {
        let mut sources = Vec::new();
        for word in header.split(|c: char| c.is_whitespace() || "`'\"()[]<>,;:*".contains(c)) {
            let name = word.trim_end_matches('.');
            for candidate in [format!("{}/{name}", paths::directory(path)), name.to_owned()] {
                if is_markdown(name)
                    && let Some(source) = self.repo.follow_links(self.tree, &candidate)
                    && source != path
                    && !sources.contains(&source)
                    && self.is_repeated_in(&source, text)?
                {
                    sources.push(source);
                }
            }
        }
        Ok(sources)
    }
}

/// The paragraph at the top of a file which says that the file itself is generated.
///
/// Instructions often speak of other generated files, so the statement must say "this file" or have no other subject.
pub(super) fn generated_header(text: &str) -> Option<String> {
    let body = front_matter(text);
    let mut top: Vec<&str> = text[..body].lines().filter(|line| line.starts_with('#')).collect();
    top.push("");
    top.extend(text[body..].trim_start().lines().take(HEADER_LINES));
    let mut paragraphs = top.split(|line| line.trim().is_empty());
    paragraphs.find(|paragraph| declares_generated(paragraph)).map(|paragraph| paragraph.join("\n"))
}

fn declares_generated(paragraph: &[&str]) -> bool {
    const GENERATED: &str = r"(?:auto[- ]?|automatically |machine[- ])?generated";
    static ABOUT_THIS_FILE: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"\bthis (?:file|document) (?:is|was|has been|gets) {GENERATED}\b")));
    static WITHOUT_SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
        let lead_in = r"^\W*(?:(?:note|warning|important|do not edit|don't edit)\W+)*(?:code |file )?";
        let forms = [
            r"^\W*@generated\b".to_owned(),
            format!(r"{lead_in}{GENERATED}(?: file)?(?: (?:by|from|with|via)\b|\W+do not (?:edit|modify)\b)"),
            format!(r"^\W*(?:do not edit|don't edit)\W+{GENERATED}(?: file)?\W*$"),
            format!(r"^\s*<!--\W*{GENERATED}(?: file)?\W*-->"),
        ];
        pattern(&forms.join("|"))
    });
    let mut is_mid_sentence = false;
    for line in paragraph {
        let is_list_item = line.starts_with("- ") || line.starts_with("* ");
        // Most files never say the word, and compiling the patterns costs more than reading one.
        if !is_list_item
            && line.to_ascii_lowercase().contains("generated")
            && (ABOUT_THIS_FILE.is_match(line) || (!is_mid_sentence && WITHOUT_SUBJECT.is_match(line)))
        {
            return true;
        }
        is_mid_sentence = !line.starts_with('#') && line.ends_with(|c: char| c.is_lowercase() || c == '`' || c == ',');
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_must_be_about_the_file_itself() {
        for (text, is_generated) in [
            ("<!-- AUTO-GENERATED FILE. DO NOT EDIT. -->\n# Rules\n", true),
            ("<!--\n  Generated from docs/agents.md\n-->\n", true),
            ("# Rules\n\n> **Note:** this file is generated by `make agents`.\n", true),
            ("---\n# @generated\nalwaysApply: true\n---\nBe brief.\n", true),
            ("<!-- DO NOT EDIT: generated by scripts/sync.sh -->\n", true),
            ("# Rules\n\n- Auto-generated code lives in `gen/`; do not edit it.\n", false),
            ("# Rules\n\nDo not edit generated files.\n", false),
            ("# Rules\n\nThe client is generated from `api.yml`.\n", false),
            ("# Rules\n\nThe files in `gen/` are\ngenerated by protoc.\n", false),
            ("# Rules\n\n**Generated:** 2026-01-05\n", false),
            ("<!-- BEGIN: generated by a plugin -->\nIts part.\n<!-- END -->\nOurs.\n", false),
        ] {
            assert_eq!(generated_header(text).is_some(), is_generated, "{text}");
        }
    }
}
