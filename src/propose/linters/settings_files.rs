//! Reading the files that hold linters' settings, from a tree with some edits on top.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use crate::domain::{Oid, paths};
use crate::git::Repo;
use crate::instructions::agent_settings::jsonc;

/// How many times one file of settings may extend another. It also ends a circle.
pub const MAX_EXTENDS: usize = 8;

pub struct SettingsFiles<'a> {
    repo: &'a Repo,
    tree: Oid,
    edited: BTreeMap<String, String>,
    parsed: RefCell<BTreeMap<String, Option<Rc<Value>>>>,
}

impl<'a> SettingsFiles<'a> {
    pub fn new(repo: &'a Repo, tree: Oid, edited: BTreeMap<String, String>) -> Self {
        Self { repo, tree, edited, parsed: RefCell::default() }
    }

    /// A file that cannot be read counts as absent. Nothing is then said about its linter, and nothing staged for it.
    pub fn text(&self, path: &str) -> Option<String> {
        if let Some(edited) = self.edited.get(path) {
            return Some(edited.clone());
        }
        let text = self.repo.file_text(self.tree, path).inspect_err(|error| log::debug!("skipped {path}: {error:#}"));
        Some(text.ok()??.as_str().to_owned())
    }

    /// The content of a TOML, YAML or JSON file. It is null if the file does not parse.
    pub fn value(&self, path: &str) -> Option<Rc<Value>> {
        let parse = |text: String| match paths::extension(path) {
            "toml" => toml::from_str(&text).unwrap_or_default(),
            "yml" | "yaml" => serde_saphyr::from_str(&text).unwrap_or_default(),
            _ => jsonc(&text),
        };
        let mut parsed = self.parsed.borrow_mut();
        parsed.entry(path.to_owned()).or_insert_with(|| self.text(path).map(parse).map(Rc::new)).clone()
    }

    /// The files with one of the names in the folders above `path`, the nearest first.
    pub fn above(&self, path: &str, names: &[&str]) -> Vec<String> {
        let mut found = Vec::new();
        for end in path.rmatch_indices('/').map(|(slash, _)| slash + 1).chain([0]) {
            let candidates = names.iter().map(|name| format!("{}{name}", &path[..end]));
            found.extend(candidates.filter(|candidate| self.value(candidate).is_some()));
        }
        found
    }

    /// The path of the file that `file` refers to by a relative name, if that stays inside the repository.
    pub fn beside(&self, file: &str, name: &str) -> Option<String> {
        self.repo.follow_links(self.tree, &format!("{}/{name}", paths::directory(file)))
    }
}

/// A path as it is written from the folder of a file of settings above it.
pub fn relative_to<'p>(settings_file: &str, path: &'p str) -> &'p str {
    let folder = &settings_file[..settings_file.len() - paths::file_name(settings_file).len()];
    path.strip_prefix(folder).unwrap_or(path)
}

/// The strings of a list, or the one string that stands in its place.
pub fn strings(value: &Value) -> Vec<&str> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().filter_map(Value::as_str).collect()
}
