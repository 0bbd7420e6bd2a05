//! The settings of linters, formatters and hook runners, which tell a model what is enforced already.

use anyhow::Result;

use crate::domain::redact::redact;
use crate::domain::words::shorten;
use crate::domain::{Oid, paths};
use crate::git::Repo;
use crate::model::packet::PacketEntry;

/// The name of such a file starts with one of these.
const NAMES: [&str; 18] = [
    ".editorconfig",
    "eslint.config",
    ".eslintrc",
    "biome.json",
    ".prettierrc",
    "ruff.toml",
    ".ruff.toml",
    ".flake8",
    ".rubocop.yml",
    ".golangci",
    "clippy.toml",
    ".clippy.toml",
    ".pre-commit-config",
    "lefthook.",
    "hk.pkl",
    "commitlint.config",
    ".commitlintrc",
    ".markdownlint",
];
/// These files hold much else, so only the tables whose names start with one of the prefixes are taken from them.
const MANIFESTS: [(&str, &[&str]); 2] = [
    ("pyproject.toml", &["[tool.ruff", "[tool.mypy", "[tool.pyright", "[tool.pylint"]),
    ("Cargo.toml", &["[lints.", "[workspace.lints."]),
];

pub struct LintFile {
    pub path: String,
    /// On one line, without comments.
    settings: String,
}

impl LintFile {
    pub fn entry(&self, most_chars: usize) -> PacketEntry {
        PacketEntry::background(&self.path, &shorten(&self.settings, most_chars))
    }
}

/// Lists the files, those nearest to the root first.
pub fn read(repo: &Repo, tree: Oid) -> Result<Vec<LintFile>> {
    let mut found = Vec::new();
    for file in repo.files(tree)? {
        let name = paths::file_name(&file.path);
        let tables = MANIFESTS.iter().find(|(manifest, _)| *manifest == name).map(|&(_, tables)| tables);
        if tables.is_none() && !NAMES.iter().any(|start| name.starts_with(start)) {
            continue;
        }
        match repo.text(file.blob) {
            Ok(text) => found.push(LintFile { settings: settings(text.as_str(), tables), path: file.path.to_string() }),
            // Without the file a model knows of less that is enforced, and so claims less.
            Err(why) => log::debug!("skipped {}: {why}", file.path),
        }
    }
    found.retain(|file| !file.settings.is_empty());
    found.sort_by_key(|file| file.path.matches('/').count());
    Ok(found)
}

/// Joins the lines that are no comments. If `tables` are given, only the lines of those TOML tables are kept.
fn settings(text: &str, tables: Option<&[&str]>) -> String {
    let text = redact(text);
    let mut kept = Vec::new();
    let mut is_wanted = tables.is_none();
    for line in text.lines().map(str::trim) {
        if let Some(tables) = tables
            && line.starts_with('[')
        {
            is_wanted = tables.iter().any(|table| line.starts_with(table));
        }
        if is_wanted && !line.is_empty() && !line.starts_with(['#', '/']) {
            kept.push(line);
        }
    }
    kept.join(" ")
}
