//! Ruff's settings. The nearest file above a source file applies to it, after the files that it extends.

use serde_json::Value;

use super::linter_rule::{LinterRule, Setting};
use super::settings_files::{MAX_EXTENDS, SettingsFiles, relative_to, strings};
use super::toml_text;
use crate::domain::paths;
use crate::instructions::scope::Scope;

const NAMES: [&str; 3] = [".ruff.toml", "ruff.toml", "pyproject.toml"];
const SELECTING: [&str; 2] = ["extend-select", "select"];
const IGNORING: [&str; 2] = ["ignore", "extend-ignore"];

/// The keys that lead to Ruff's part of a file.
fn own_table(file: &str) -> &'static [&'static str] {
    if paths::file_name(file) == "pyproject.toml" { &["tool", "ruff"] } else { &[] }
}

fn options(files: &SettingsFiles<'_>, file: &str) -> Option<Value> {
    let whole = files.value(file)?;
    own_table(file).iter().try_fold(&*whole, |table, key| table.get(key)).cloned()
}

/// An option of the linter. Older files have it outside the table `lint`.
fn lint_option<'v>(options: &'v Value, key: &str) -> &'v Value {
    options["lint"].get(key).unwrap_or(&options[key])
}

/// How closely a selector names a rule, if it names it at all: `T201` more closely than `T2`, and that than `ALL`.
fn closeness(selector: &str, code: &str) -> Option<usize> {
    if selector == "ALL" {
        return Some(0);
    }
    // `F` names F401 and not FIX002, but `PL` does name PLC0415.
    let rest = code.strip_prefix(selector)?;
    (selector == "PL" || !rest.starts_with(char::is_alphabetic)).then_some(selector.len())
}

pub fn setting(files: &SettingsFiles<'_>, rule: &LinterRule, path: &str) -> Option<Setting> {
    let file = files.above(path, &NAMES).into_iter().find(|file| options(files, file).is_some())?;
    let mut layers = vec![options(files, &file).filter(Value::is_object)?];
    let mut extending = file.clone();
    while let Some(name) = layers[0]["extend"].as_str().filter(|_| layers.len() <= MAX_EXTENDS) {
        extending = files.beside(&extending, name)?;
        layers.insert(0, options(files, &extending)?);
    }
    let mut is_on = rule.default;
    for options in &layers {
        if is_left_out(options, rule, relative_to(&file, path)) {
            return None;
        }
        if lint_option(options, "select").is_array() {
            is_on = false;
        }
        let closest = |keys: [&str; 2]| {
            let selectors = keys.into_iter().flat_map(|key| strings(lint_option(options, key)));
            selectors.filter_map(|selector| closeness(selector, &rule.name)).max()
        };
        let (selected, ignored) = (closest(SELECTING), closest(IGNORING));
        if selected.is_some() || ignored.is_some() {
            is_on = selected > ignored;
        }
    }
    Some(Setting::new(is_on, &file))
}

fn is_left_out(options: &Value, rule: &LinterRule, path: &str) -> bool {
    let mut globs = Vec::new();
    for excluded in [&options["exclude"], &options["extend-exclude"], &options["lint"]["exclude"]] {
        globs.extend(strings(excluded));
    }
    for key in ["per-file-ignores", "extend-per-file-ignores"] {
        for (glob, selectors) in lint_option(options, key).as_object().into_iter().flatten() {
            if strings(selectors).iter().any(|selector| closeness(selector, &rule.name).is_some()) {
                globs.push(glob);
            }
        }
    }
    Scope::new(globs).covers(path)
}

/// Returns the file's text with the rule taken off its lists of ignored rules, or else added to the selected ones.
pub fn turn_on(files: &SettingsFiles<'_>, rule: &LinterRule, file: &str) -> Option<String> {
    let text = files.text(file)?;
    let options = options(files, file)?;
    let own = own_table(file);
    let lint = [own, &["lint"]].concat();
    let keys_of = |key: &'static str| {
        let table = if options["lint"].get(key).is_some() { &lint[..] } else { own };
        [table, &[key]].concat()
    };
    if let Some(key) = IGNORING.into_iter().find(|key| strings(lint_option(&options, key)).contains(&&*rule.name)) {
        return toml_text::remove(&text, &keys_of(key), &rule.name);
    }
    match SELECTING.into_iter().find(|key| lint_option(&options, key).is_array()) {
        Some(key) => toml_text::push(&text, &keys_of(key), &rule.name),
        None => toml_text::set(&text, &lint, "extend-select", &format!("[\"{}\"]", rule.name)),
    }
}
