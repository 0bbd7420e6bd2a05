//! Biome's settings. The nearest file above a source file applies to it, after the files that it extends.

use std::rc::Rc;

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use super::linter_rule::{LinterRule, Setting};
use super::settings_files::{MAX_EXTENDS, SettingsFiles, relative_to, strings};
use crate::instructions::scope::Scope;

const NAMES: [&str; 2] = ["biome.json", "biome.jsonc"];
/// Stands for a value while the rest of an edit is made, so that the value can be written on one line.
const PLACEHOLDER: &str = "git-improve:value";

/// A file and all that it extends, in the order in which they apply. `None` if one is in a package, or does not parse.
fn layers(files: &SettingsFiles<'_>, file: &str, depth: usize) -> Option<Vec<Rc<Value>>> {
    let own = files.value(file).filter(|own| own.is_object() && depth <= MAX_EXTENDS)?;
    let mut found = Vec::new();
    for name in strings(&own["extends"]).into_iter().take(MAX_EXTENDS) {
        let extended = if name == "//" { files.above(file, &NAMES).pop()? } else { files.beside(file, name)? };
        found.extend(layers(files, &extended, depth + 1)?);
    }
    found.push(own);
    Some(found)
}

pub fn setting(files: &SettingsFiles<'_>, rule: &LinterRule, path: &str) -> Option<Setting> {
    let file = files.above(path, &NAMES).into_iter().next()?;
    let layers = layers(files, &file, 0)?;
    if rule.since.is_some() && is_first_version(files, &file, &layers) {
        return None;
    }
    let (group, name) = rule.name.split_once('/')?;
    let path = relative_to(&file, path);
    let mut is_recommended = true;
    let mut level = None;
    for layer in &layers {
        let linter = &layer["linter"];
        if linter["enabled"] == false || !includes(&layer["files"], path) || !includes(linter, path) {
            return None;
        }
        let rules = &linter["rules"];
        let recommended = rules[group]["recommended"].as_bool().or(rules["recommended"].as_bool());
        is_recommended = recommended.unwrap_or(is_recommended);
        level = level_in(rules, group, name).or(level);
    }
    for overriding in layers.iter().filter_map(|layer| layer["overrides"].as_array()).flatten() {
        let linter = &overriding["linter"];
        let overridden = level_in(&linter["rules"], group, name);
        if (overridden.is_some() || linter["enabled"] == false) && includes(overriding, path) {
            // What an override turns off, no setting outside it can turn on.
            level = Some(overridden.filter(|level| *level != "off")?);
        }
    }
    Some(Setting::new(level.map_or(rule.default && is_recommended, |level| level != "off"), &file))
}

fn level_in<'v>(rules: &'v Value, group: &str, name: &str) -> Option<&'v str> {
    let entry = &rules[group][name];
    entry.as_str().or(entry["level"].as_str()).or(rules[group].as_str())
}

/// Whether a section's globs let a file in. Version 2 has `includes`, and version 1 `include` and `ignore`.
fn includes(section: &Value, path: &str) -> bool {
    let globs = [strings(&section["includes"]), strings(&section["include"])].concat();
    let (negated, wanted): (Vec<&str>, Vec<&str>) = globs.into_iter().partition(|glob| glob.starts_with('!'));
    let unwanted = negated.into_iter().map(|glob| glob.trim_start_matches('!')).chain(strings(&section["ignore"]));
    (wanted.is_empty() || Scope::new(wanted).covers(path)) && !Scope::new(unwanted).covers(path)
}

/// Version 1 refuses to run if its settings name a rule that it does not have.
fn is_first_version(files: &SettingsFiles<'_>, file: &str, layers: &[Rc<Value>]) -> bool {
    for manifest in files.above(file, &["package.json"]).iter().filter_map(|manifest| files.value(manifest)) {
        let version = manifest["devDependencies"]["@biomejs/biome"].as_str().unwrap_or_default();
        if version.trim_start_matches(['^', '~']).starts_with("1.") {
            return true;
        }
    }
    layers.iter().any(|layer| layer["$schema"].as_str().is_some_and(|url| url.contains("/schemas/1.")))
}

pub fn turn_on(files: &SettingsFiles<'_>, rule: &LinterRule, file: &str) -> Option<String> {
    let (group, name) = rule.name.split_once('/')?;
    let root = CstRootNode::parse(&files.text(file)?, &Default::default()).ok()?;
    let mut table = root.object_value()?;
    for key in ["linter", "rules", group] {
        table = table.object_value_or_create(key)?;
    }
    let placeholder = CstInputValue::String(PLACEHOLDER.into());
    match table.get(name) {
        Some(property) => property.set_value(placeholder),
        None => drop(table.append(name, placeholder)),
    }
    Some(root.to_string().replace(&format!("\"{PLACEHOLDER}\""), rule.value.as_deref().unwrap_or("\"error\"")))
}
