//! Constructs and regexes as ast-grep rule objects, one for each dialect.

use std::collections::BTreeSet;

use ast_grep_language::LanguageExt;
use serde_json::{Value, json};

use super::catalogue::{self, CatalogueMatcher, MatchTarget};
use super::grammar::{ENABLED, Grammar, NodeKind, NodeRole};
use crate::domain::{Construct, ConstructKind, Language};

/// One of the grammars of a language, by its index in [`ENABLED`].
struct Dialect(usize);

impl Dialect {
    /// The list for a rule's `any` that matches the wanted kinds of node.
    fn kinds(&self, is_wanted: impl Fn(&str, &NodeKind) -> bool) -> Value {
        let parser = ENABLED[self.0].0.get_ts_language();
        let mut names = BTreeSet::new();
        for (id, kind) in (0..).zip(&Grammar::at(self.0).kinds) {
            if parser.node_kind_is_named(id)
                && parser.node_kind_is_visible(id)
                && let Some(name) = parser.node_kind_for_id(id)
                && is_wanted(name, kind)
            {
                names.insert(name);
            }
        }
        names.into_iter().map(|name| json!({ "kind": name })).collect()
    }

    fn kinds_with_role(&self, role: NodeRole) -> Value {
        self.kinds(|_, kind| kind.role == role)
    }

    /// A rule for a call whose callee matches a regex.
    fn call_rule(&self, callee: &str) -> Value {
        let before_arguments = json!({ "regex": r"^[(\[{]", "stopBy": "end" });
        json!({ "any": self.kinds_with_role(NodeRole::Call), "has": { "regex": callee, "precedes": before_arguments } })
    }

    fn matcher_rule(&self, matcher: &CatalogueMatcher) -> Option<Value> {
        let kinds = match matcher.on {
            MatchTarget::Line | MatchTarget::Path => return None,
            // The `!` of a macro is not part of its name's node.
            MatchTarget::Call => return Some(self.call_rule(&matcher.regex.replace("!$", "$"))),
            MatchTarget::Comment => self.kinds_with_role(NodeRole::Comment),
            MatchTarget::Type => self.kinds(|_, kind| matches!(kind.role, NodeRole::Type | NodeRole::Identifier)),
            MatchTarget::Node | MatchTarget::Block => {
                self.kinds(|name, _| matcher.kinds.iter().any(|kind| kind == name))
            }
        };
        Some(json!({ "any": kinds, "regex": matcher.regex }))
    }

    fn construct_rule(&self, construct: &Construct) -> Option<Value> {
        if construct.kind == ConstructKind::Call && !construct.name.starts_with('<') {
            return Some(self.call_rule(&format!(r"\b{}$", regex::escape(construct.name.trim_end_matches('!')))));
        }
        if &*construct.name == "import-in-function" && construct.language != Language::Ruby {
            let in_function = json!({ "stopBy": "end", "any": self.kinds(|_, kind| kind.is_function) });
            return Some(json!({ "any": self.kinds_with_role(NodeRole::Import), "inside": in_function }));
        }
        let mut rules = Vec::new();
        for matcher in &catalogue::entry(construct)?.matchers {
            if matcher.applies_to(construct.language) {
                rules.extend(self.matcher_rule(matcher).filter(|rule| rule["any"] != json!([])));
            }
        }
        (!rules.is_empty()).then(|| json!({ "any": rules }))
    }
}

/// The name of each of a language's dialects for which there is a rule, with that rule.
fn per_dialect(language: Language, rule_for: impl Fn(&Dialect) -> Option<Value>) -> Vec<(String, Value)> {
    let mut rules = Vec::new();
    for (index, (dialect, dialect_language)) in ENABLED.iter().enumerate() {
        if *dialect_language == language
            && let Some(rule) = rule_for(&Dialect(index))
        {
            rules.push((dialect.to_string(), rule));
        }
    }
    rules
}

/// ast-grep matches nodes, not lines, so this finds the innermost expression or statement that holds a match.
pub fn regex_rules(language: Language, regex: &str) -> Vec<(String, Value)> {
    per_dialect(language, |dialect| {
        let any = dialect.kinds(|name, kind| {
            kind.role != NodeRole::Other || name.ends_with("_statement") || name.ends_with("_declaration")
        });
        Some(json!({ "any": any, "regex": regex, "not": { "has": { "stopBy": "end", "any": any, "regex": regex } } }))
    })
}

/// There are none for a construct that has no counterpart, such as a trait of a file.
pub fn construct_rules(construct: &Construct) -> Vec<(String, Value)> {
    per_dialect(construct.language, |dialect| dialect.construct_rule(construct))
}
