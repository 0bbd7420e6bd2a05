//! Whether the repository's own linter already reports a construct.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;

use super::editorconfig::Property;
use super::linter_rule::{LinterRule, Setting};
use super::settings_files::SettingsFiles;
use crate::domain::paths::Area;
use crate::domain::{Construct, Language, Oid};
use crate::git::Repo;

/// How many of a language's files are asked about, spread evenly over the tree.
const SAMPLED_FILES: usize = 15;

/// A setting that is on. It is displayed as "Ruff's `T201` in pyproject.toml".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enforcement {
    pub tool: &'static str,
    pub rule: String,
    pub file: String,
}

impl fmt::Display for Enforcement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}'s `{}` in {}", self.tool, self.rule, self.file)
    }
}

/// The rule of a linter, or the property of `.editorconfig`, that covers a construct in most of its language's files.
pub fn enforcement(repo: &Repo, tree: Oid, construct: &Construct) -> Result<Option<Enforcement>> {
    let all = repo.files(tree)?;
    let mut paths: Vec<&str> = all.iter().map(|file| &*file.path).collect();
    paths.retain(|path| Language::of(path) == construct.language);
    if paths.iter().any(|path| Area::of(path) == Area::Source) {
        paths.retain(|path| Area::of(path) == Area::Source);
    }
    let step = paths.len().div_ceil(SAMPLED_FILES).max(1);
    let sample: Vec<&str> = paths.into_iter().step_by(step).collect();
    let files = SettingsFiles::new(repo, tree, BTreeMap::new());
    if let Some(property) = Property::against(construct) {
        return Ok(property.enforcement(&files, &sample));
    }
    let mut rules = LinterRule::all().iter().filter(|rule| rule.is_about(construct) && !rule.partial);
    Ok(rules.find_map(|rule| rule.enforcement(&files, &sample)))
}

/// Asks which file turns a setting on for each path, and returns the first if over half of the paths have one.
fn for_most(paths: &[&str], turned_on_by: impl Fn(&str) -> Option<String>) -> Option<String> {
    let files: Vec<String> = paths.iter().filter_map(|path| turned_on_by(path)).collect();
    if files.len() * 2 > paths.len() { files.into_iter().next() } else { None }
}

impl LinterRule {
    pub(super) fn enforcement(&self, files: &SettingsFiles<'_>, paths: &[&str]) -> Option<Enforcement> {
        let file = for_most(paths, |path| match self.setting_for(files, path) {
            Setting::On(file) => Some(file),
            Setting::Off(_) | Setting::NotLinted => None,
        })?;
        Some(Enforcement { tool: self.linter.title(), rule: self.name.clone(), file })
    }
}

impl Property {
    pub fn enforcement(self, files: &SettingsFiles<'_>, paths: &[&str]) -> Option<Enforcement> {
        let with_our_value = |path: &str| self.set_for(files, path).filter(|(_, value)| value == self.value);
        let file = for_most(paths, |path| with_our_value(path).map(|(file, _)| file))?;
        Some(Enforcement { tool: "EditorConfig", rule: self.line(), file })
    }
}
