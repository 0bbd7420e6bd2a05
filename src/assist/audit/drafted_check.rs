//! Turning a check that a model drafted into a rule that runs, or into the reason that it is turned down.

use serde_json::Value;

use super::reply::DraftedCheck;
use super::statements::DatedStatement;
use crate::domain::Text;
use crate::git::FileEntry;
use crate::rules::check::messages;
use crate::rules::{ALL_LINES, Check, Checker, File, Rule, RuleId};

impl DraftedCheck {
    /// The error is worded for the model that wrote the check.
    pub fn compile(&self, id: RuleId, statement: &DatedStatement, at_head: &[FileEntry]) -> Result<Checker, String> {
        let check = Check {
            regex: given(self.regex.as_ref()),
            pattern: given(self.pattern.as_ref()),
            rule: self.rule_object()?,
            language: None,
            construct: self.construct.clone(),
            words: None,
            existing: self.existing.clone(),
            changed: self.changed.clone(),
            without: self.without.clone(),
            new_file: self.new_file.clone(),
            message: given(self.message.as_ref()),
            not_message: given(self.not_message.as_ref()),
            unless: given(self.unless.as_ref()),
        };
        let has_language = check.pattern.is_some() || check.rule.is_some();
        let rule = Rule {
            paths: statement.scoped(&self.paths),
            check: Some(Check { language: given(self.language.as_ref()).filter(|_| has_language), ..check }),
            when: given(self.when.as_ref()),
            ..statement.as_rule(id)
        };
        let checker = Checker::new(rule).map_err(|flaw| format!("`{}` is wrong: {}", flaw.key, flaw.cause))?;
        ensure_scope_fits(&checker, statement, at_head)?;
        // A check that can never match would make any statement look followed.
        if !self.is_example_hit_by(&checker) {
            return Err("it does not hit its own example at its `example_path`".into());
        }
        Ok(checker)
    }

    /// The schema asks for a string, and an object is taken too.
    fn rule_object(&self) -> Result<Option<Value>, String> {
        match &self.rule {
            Some(Value::String(source)) if source.trim().is_empty() => Ok(None),
            Some(Value::String(source)) => serde_saphyr::from_str(source)
                .map(Some)
                .map_err(|error| format!("`rule` is neither YAML nor JSON: {}", error.without_snippet())),
            other => Ok(other.clone()),
        }
    }

    fn is_example_hit_by(&self, checker: &Checker) -> bool {
        let path = self.example_path.as_deref().unwrap_or_default();
        let example = self.example.as_deref().unwrap_or_default();
        if checker.is_about_messages() {
            return !example.trim().is_empty() && messages::is_broken_by(checker, example);
        }
        if checker.is_about_paths() {
            return !checker.path_hits(&[path], &[path]).is_empty();
        }
        let text = Text::decode(format!("{example}\n").into()).unwrap_or_default();
        !checker.hits(&File::new(path, &text, &[ALL_LINES], true)).is_empty()
    }
}

/// Models write an empty string for a field that they do not use.
fn given(field: Option<&String>) -> Option<String> {
    field.filter(|text| !text.is_empty()).cloned()
}

fn ensure_scope_fits(checker: &Checker, statement: &DatedStatement, at_head: &[FileEntry]) -> Result<(), String> {
    let covered: Vec<&str> = at_head.iter().map(|file| &*file.path).filter(|path| checker.covers(path)).collect();
    if covered.is_empty() && checker.is_about_lines() {
        return Err("its `paths` and language cover no file in the repository".into());
    }
    match covered.iter().find(|path| !path.starts_with(&statement.folder)) {
        Some(outside) => Err(format!("it covers {outside}, and its statement applies only in {}", statement.folder)),
        None => Ok(()),
    }
}
