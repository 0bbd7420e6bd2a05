//! ESLint's settings. They are a program, so they are only searched for a rule's name, and are never edited.

use std::sync::LazyLock;

use regex::Regex;

use super::linter_rule::{LinterRule, Setting};
use super::settings_files::SettingsFiles;
use crate::domain::words::{mentions, pattern};

const NAMES: [&str; 11] = [
    "eslint.config.js",
    "eslint.config.mjs",
    "eslint.config.cjs",
    "eslint.config.ts",
    "eslint.config.mts",
    ".eslintrc.js",
    ".eslintrc.cjs",
    ".eslintrc.json",
    ".eslintrc.yml",
    ".eslintrc.yaml",
    ".eslintrc",
];
/// How many of the files that the settings import are searched too.
const MAX_IMPORTED: usize = 12;

pub fn setting(files: &SettingsFiles<'_>, rule: &LinterRule, path: &str) -> Option<Setting> {
    let file = files.above(path, &NAMES).into_iter().next()?;
    let mut has_preset = false;
    for (source_file, source) in with_imports(files, &file) {
        let mut is_named = false;
        for value in values_of(&source, &rule.name) {
            is_named = true;
            let level = value.trim_start_matches(|c: char| !c.is_alphanumeric());
            let options = value.split(']').next().unwrap_or_default();
            let has_options = !rule.name.ends_with("consistent-type-assertions") || mentions(options, "never");
            // A rule that is on in one place and off in another is usually off only for the tests.
            if !level.starts_with("off") && !level.starts_with('0') && has_options {
                return Some(Setting::On(source_file));
            }
        }
        if is_named {
            return Some(Setting::Off(source_file));
        }
        let presets = ["tseslint.configs.", "@typescript-eslint/"];
        has_preset |= presets
            .iter()
            .any(|start| source.contains(&format!("{start}recommended")) || source.contains(&format!("{start}strict")));
    }
    Some(Setting::new(rule.default && has_preset, &file))
}

/// The text after each place at which a name is a key, outside comments.
fn values_of<'s>(source: &'s str, name: &str) -> Vec<&'s str> {
    let mut values = Vec::new();
    for (start, _) in source.match_indices(name) {
        let before = source[..start].rsplit('\n').next().unwrap_or_default();
        let is_comment = before.trim_start().starts_with(['/', '#', '*']);
        if !is_comment && before.ends_with(['"', '\'', ' ']) {
            values.extend(source[start + name.len()..].trim_start_matches(['"', '\'']).strip_prefix(':'));
        }
    }
    values
}

/// The path and text of a file, and then of the files that it names by a relative path.
fn with_imports(files: &SettingsFiles<'_>, file: &str) -> Vec<(String, String)> {
    static RELATIVE_PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"["'](\.\.?/[^"'*\s]+\.(?:[cm]?[jt]s|json))["']"#));
    let mut sources = vec![(file.to_owned(), files.text(file).unwrap_or_default())];
    let mut next = 0;
    while let Some((importer, source)) = sources.get(next).cloned() {
        for path in RELATIVE_PATH.captures_iter(&source).filter_map(|found| files.beside(&importer, &found[1])) {
            if sources.len() <= MAX_IMPORTED && sources.iter().all(|(known, _)| *known != path) {
                sources.extend(files.text(&path).map(|text| (path, text)));
            }
        }
        next += 1;
    }
    sources
}

/// The line that a person would add.
pub fn line(rule: &LinterRule) -> String {
    format!("`\"{}\": {}` under `rules`", rule.name, rule.value.as_deref().unwrap_or("\"error\""))
}
