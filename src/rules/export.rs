//! Rules in ast-grep's format, for teams that already run it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::checker::Kind;
use super::compile::from_root;
use super::{Checker, Level};
use crate::domain::Language;
use crate::git::FileEntry;
use crate::syntax::export::{construct_rules, regex_rules};

/// One ast-grep rule for each dialect that the check applies to. None for a check that it cannot express.
pub fn to_ast_grep(checker: &Checker, files: &[FileEntry]) -> Vec<Value> {
    let rule = &checker.rule;
    let in_use: BTreeSet<Language> =
        files.iter().filter(|file| checker.covers(&file.path)).map(|file| Language::of(&file.path)).collect();
    let mut bodies: Vec<(String, Value)> = match &checker.kind {
        Kind::Pattern(pattern) => pattern.exported(),
        Kind::Regex(regex) | Kind::Words(regex, _) => {
            in_use.iter().flat_map(|&language| regex_rules(language, regex.as_str())).collect()
        }
        Kind::Constructs(constructs, _) => {
            constructs.iter().filter(|one| in_use.contains(&one.language)).flat_map(construct_rules).collect()
        }
        Kind::Unchecked | Kind::Existing(_) | Kind::Companion(..) => Vec::new(),
    };
    bodies.sort_by(|a, b| a.0.cmp(&b.0));
    let globs = |excluded: bool| -> Vec<String> {
        let own = rule.paths.0.iter().map(|glob| from_root(glob)).filter(|(_, includes)| *includes != excluded);
        own.flat_map(|(glob, _)| (!glob.ends_with('*')).then(|| format!("{glob}/**")).into_iter().chain([glob]))
            .collect()
    };
    let document = |same: &[(String, Value)]| {
        let mut document = json!({
            "id": if same.len() == bodies.len() { rule.id.to_string() } else { format!("{}-{}", rule.id, same[0].0.to_lowercase()) },
            "language": same[0].0,
            "severity": if rule.level == Level::Error { "error" } else { "warning" },
            "message": rule.text,
            "rule": if let [(_, only)] = same { only.clone() } else { json!({ "any": same.iter().map(|body| &body.1).collect::<Vec<_>>() }) },
        });
        for (key, globs) in
            [("files", globs(false)), ("ignores", globs(true))].into_iter().filter(|(_, globs)| !globs.is_empty())
        {
            document[key] = json!(globs);
        }
        if let (Kind::Pattern(_), Some(fix)) = (&checker.kind, &rule.fix) {
            document["fix"] = json!(fix);
        }
        document
    };
    bodies.chunk_by(|a, b| a.0 == b.0).map(document).collect()
}
