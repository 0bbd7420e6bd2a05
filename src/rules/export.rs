//! Rules in ast-grep's format, for teams that already run it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::domain::{Language, Oid};
use crate::git::{FileEntry, Repo};
use crate::rules::check::checker::Checker;
use crate::rules::check::compile::CompiledCheck;
use crate::rules::check::globs::from_root;
use crate::rules::check::rust_tests;
use crate::rules::file::rule::{Level, Rule, RuleId};
use crate::rules::set::RuleSet;
use crate::syntax::export::{construct_rules, regex_rules};

#[derive(Default)]
pub struct Export<'a> {
    /// Every ast-grep rule. One rule of ours becomes one for each dialect.
    pub rules: Vec<Value>,
    /// The same rules as YAML, with one text for each rule of ours.
    pub files: Vec<(&'a RuleId, String)>,
    /// The rules that ast-grep cannot express, each with the reason.
    pub skipped: Vec<(&'a RuleId, &'static str)>,
}

impl<'a> Export<'a> {
    /// Exports each rule for the languages that it covers in `tree`.
    pub fn of(repo: &Repo, tree: Oid, set: &'a RuleSet) -> Result<Self> {
        let files = repo.files(tree)?;
        let mut export = Self::default();
        for checker in set.checkers() {
            if let Some(reason) = obstacle(checker) {
                export.skipped.push((&checker.rule.id, reason));
                continue;
            }
            let rules = to_ast_grep(checker, &files);
            if rules.is_empty() {
                export.skipped.push((&checker.rule.id, "ast-grep cannot express it for any file that it covers"));
                continue;
            }
            let documents = rules.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?;
            export.files.push((&checker.rule.id, documents.join("---\n")));
            export.rules.extend(rules);
        }
        Ok(export)
    }

    /// All the rules as one stream of YAML documents.
    pub fn to_yaml(&self) -> String {
        let texts: Vec<&str> = self.files.iter().map(|(_, yaml)| yaml.as_str()).collect();
        texts.join("---\n")
    }

    /// Writes one file for each rule.
    pub fn write_to(&self, repo: &Repo, folder: &Path) -> Result<()> {
        for (id, yaml) in &self.files {
            let path = folder.join(format!("{id}.yml"));
            repo.ensure_no_way_out(&path)?;
            std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::write(&path, yaml))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

/// Why no ast-grep rule could do what a check does.
fn obstacle(checker: &Checker) -> Option<&'static str> {
    if !checker.is_checked() {
        Some("it has no check")
    } else if checker.is_about_messages() {
        Some("ast-grep cannot express a check of commit messages")
    } else if checker.is_about_paths() || checker.is_about_new_files() {
        Some("ast-grep cannot express a check of whole files")
    } else if checker.unless.is_some() {
        Some("ast-grep cannot express `unless`, since it sees nodes and not lines; a `rule` with `not` can be exported")
    } else {
        None
    }
}

/// One ast-grep rule for each dialect that the check applies to, and none if ast-grep cannot express the check.
fn to_ast_grep(checker: &Checker, files: &[FileEntry]) -> Vec<Value> {
    let rule = &checker.rule;
    let matchers = matchers_by_dialect(checker, files);
    let mut documents = Vec::new();
    for same_dialect in matchers.chunk_by(|a, b| a.0 == b.0) {
        let dialect = &same_dialect[0].0;
        let is_only_dialect = same_dialect.len() == matchers.len();
        let id = if is_only_dialect { rule.id.to_string() } else { format!("{}-{}", rule.id, dialect.to_lowercase()) };
        let mut matcher = match same_dialect {
            [(_, only)] => only.clone(),
            several => json!({ "any": several.iter().map(|(_, matcher)| matcher).collect::<Vec<_>>() }),
        };
        let mut ignores = globs(rule, false);
        if checker.skips_rust_tests && dialect == "Rust" {
            let mut in_tests = rust_tests::as_ast_grep();
            in_tests["stopBy"] = json!("end");
            matcher =
                json!({ "all": [matcher], "not": { "any": [rust_tests::as_ast_grep(), { "inside": in_tests }] } });
            ignores.push("**/tests.rs".into());
        }
        let mut document = json!({
            "id": id,
            "language": dialect,
            "severity": if rule.level == Level::Error { "error" } else { "warning" },
            "message": rule.text,
            "rule": matcher,
        });
        for (key, globs) in [("files", globs(rule, true)), ("ignores", ignores)] {
            if !globs.is_empty() {
                document[key] = json!(globs);
            }
        }
        if let (CompiledCheck::Pattern(_) | CompiledCheck::Object(_), Some(fix)) = (&checker.compiled, &rule.fix) {
            document["fix"] = json!(fix);
        }
        documents.push(document);
    }
    documents
}

/// The check as ast-grep rule objects, each with its dialect, sorted by dialect.
fn matchers_by_dialect(checker: &Checker, files: &[FileEntry]) -> Vec<(String, Value)> {
    let in_use: BTreeSet<Language> =
        files.iter().filter(|file| checker.covers(&file.path)).map(|file| Language::of(&file.path)).collect();
    let mut matchers: Vec<(String, Value)> = match &checker.compiled {
        CompiledCheck::Pattern(pattern) => pattern.exported(),
        CompiledCheck::Object(object) => object.exported(),
        CompiledCheck::Regex(regex) | CompiledCheck::Words(regex, _) => {
            in_use.iter().flat_map(|&language| regex_rules(language, regex.as_str())).collect()
        }
        CompiledCheck::Constructs(constructs, _) => constructs
            .iter()
            .filter(|construct| in_use.contains(&construct.language))
            .flat_map(construct_rules)
            .collect(),
        CompiledCheck::Unchecked
        | CompiledCheck::Existing(_)
        | CompiledCheck::Companion(..)
        | CompiledCheck::NewFile(_)
        | CompiledCheck::Message { .. } => Vec::new(),
    };
    matchers.sort_by(|a, b| a.0.cmp(&b.0));
    matchers
}

/// The rule's globs that include files, or else those that exclude them.
fn globs(rule: &Rule, including: bool) -> Vec<String> {
    let mut globs = Vec::new();
    for written in &rule.paths.0 {
        let (glob, includes) = from_root(written);
        if includes != including {
            continue;
        }
        // In ast-grep, the name of a folder does not stand for the files under it.
        if !glob.ends_with('*') {
            globs.push(format!("{glob}/**"));
        }
        globs.push(glob);
    }
    globs
}
