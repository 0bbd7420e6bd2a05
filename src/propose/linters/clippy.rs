//! Clippy's settings: the table `lints.clippy` of a package's manifest or of its workspace's, and a crate's attributes.

use super::linter_rule::{LinterRule, Setting};
use super::settings_files::SettingsFiles;
use super::toml_text;
use crate::domain::words::mentions;

pub fn setting(files: &SettingsFiles<'_>, rule: &LinterRule, path: &str) -> Option<Setting> {
    let manifests = files.above(path, &["Cargo.toml"]);
    let mut file = manifests.first()?;
    for root in ["src/lib.rs", "src/main.rs"].iter().filter_map(|name| files.beside(file, name)) {
        if let Some(is_on) = level_in_attributes(&files.text(&root).unwrap_or_default(), rule) {
            // An attribute wins over the manifest, so a setting there would change nothing.
            return is_on.then_some(Setting::On(root));
        }
    }
    let package = files.value(file)?;
    package.get("package")?;
    let mut lints = package["lints"]["clippy"].clone();
    if package["lints"]["workspace"] == true {
        file = manifests.iter().find(|file| files.value(file).is_some_and(|whole| whole["workspace"].is_object()))?;
        lints = files.value(file)?["workspace"]["lints"]["clippy"].clone();
    }
    let entry = lints.get(&rule.name).or(lints.get(rule.name.replace('_', "-"))).or(lints.get("restriction"));
    let level = entry.and_then(|entry| entry.as_str().or(entry["level"].as_str()));
    Some(Setting::new(level.is_some_and(|level| level != "allow"), file))
}

/// Whether an attribute such as `#![deny(clippy::panic)]` turns the rule on or off for a whole crate.
fn level_in_attributes(source: &str, rule: &LinterRule) -> Option<bool> {
    let attributes = source.split("#![").skip(1).filter_map(|rest| rest.split(']').next());
    let mut naming = attributes.filter(|text| !text.starts_with("cfg_attr(test") && text.contains("clippy::"));
    naming.find(|text| mentions(text, &rule.name)).map(|text| !text.contains("allow("))
}

pub fn turn_on(files: &SettingsFiles<'_>, rule: &LinterRule, file: &str) -> Option<String> {
    let whole = files.value(file)?;
    let is_for_workspace = whole["lints"]["workspace"] == true
        || whole.get("package").is_none()
        || (whole["workspace"]["lints"].is_object() && whole.get("lints").is_none());
    let table: &[&str] = if is_for_workspace { &["workspace", "lints", "clippy"] } else { &["lints", "clippy"] };
    toml_text::set(&files.text(file)?, table, &rule.name, "\"warn\"")
}
