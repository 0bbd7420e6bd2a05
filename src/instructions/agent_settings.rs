//! The committed settings with which a repository changes what Codex and Gemini CLI load.

use anyhow::Result;
use serde_json::Value;

use crate::domain::Oid;
use crate::git::Repo;
use crate::instructions::agent::GEMINI;

const CODEX_DEFAULT_LIMIT: usize = 32 << 10;

pub struct AgentSettings {
    /// How many bytes Codex loads, over all the files from the root down to a folder.
    pub codex_limit: usize,
    /// The names that Codex tries in a folder that has no AGENTS.md.
    pub codex_fallbacks: Vec<String>,
    /// The names that Gemini CLI loads. There is at least one.
    pub gemini_names: Vec<String>,
}

impl AgentSettings {
    /// A file that is not valid sets nothing, for the agent as here.
    pub fn read(repo: &Repo, tree: Oid) -> Result<Self> {
        let text = |path| -> Result<_> {
            Ok(repo.file(tree, path)?.and_then(|blob| repo.text(blob).ok()).unwrap_or_default())
        };
        let codex: Value = toml::from_str(text(".codex/config.toml")?.as_str()).unwrap_or_default();
        let gemini = jsonc(text(".gemini/settings.json")?.as_str());
        let gemini_names = [&gemini["context"]["fileName"], &gemini["contextFileName"]].map(file_names);
        let limit = codex["project_doc_max_bytes"].as_u64().and_then(|limit| limit.try_into().ok());
        Ok(Self {
            codex_limit: limit.unwrap_or(CODEX_DEFAULT_LIMIT),
            codex_fallbacks: file_names(&codex["project_doc_fallback_filenames"]),
            gemini_names: gemini_names.into_iter().find(|names| !names.is_empty()).unwrap_or(vec![GEMINI.into()]),
        })
    }
}

/// Parses JSON that may have comments. The result is null if the text is not valid.
pub fn jsonc(text: &str) -> Value {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
    parsed.ok().and_then(|parsed| parsed.value).map_or(Value::Null, Value::from)
}

/// Reads one name or a list. A rule may be written to such a file, so only plain names of Markdown files count.
fn file_names(setting: &Value) -> Vec<String> {
    let values = setting.as_array().map_or(std::slice::from_ref(setting), Vec::as_slice);
    let is_plain = |name: &&str| name.ends_with(".md") && !name.contains(['/', '\\']);
    values.iter().filter_map(Value::as_str).filter(is_plain).map(str::to_owned).collect()
}
