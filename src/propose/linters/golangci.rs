//! The settings of golangci-lint, in which each of our rules is a whole linter. They are never edited.

use super::linter_rule::{LinterRule, Setting};
use super::settings_files::{SettingsFiles, strings};

const NAMES: [&str; 4] = [".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json"];

pub fn setting(files: &SettingsFiles<'_>, rule: &LinterRule, path: &str) -> Option<Setting> {
    let file = files.above(path, &NAMES).into_iter().next()?;
    let whole = files.value(&file).filter(|whole| whole.is_object())?;
    let linters = &whole["linters"];
    let is_in = |list: &str| strings(&linters[list]).contains(&rule.name.as_str());
    let has_all = linters["default"] == "all" || linters["enable-all"] == true;
    Some(Setting::new((has_all || is_in("enable")) && !is_in("disable"), &file))
}
