//! Rust keeps tests beside the code, so a rule whose `paths` leave out tests must leave out parts of files too.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::domain::{Language, Text, paths};
use crate::rules::file::rule::List;
use crate::syntax::pattern::Searchable;
use crate::syntax::pattern::object::RuleObject;

/// Whether any of the globs excludes tests as such, as `!tests`, `!**/tests/**` and `!*_test.rs` do.
/// One that excludes only some of them, such as `!tests/fixtures`, does not.
pub(in crate::rules) fn are_excluded_by(globs: &List) -> bool {
    for glob in &globs.0 {
        let Some(excluded) = glob.strip_prefix('!') else { continue };
        let mut names = excluded.split('/').map(|name| name.trim_end_matches(".rs").trim_matches(['*', '_']));
        if matches!(names.rfind(|name| !name.is_empty()), Some("test" | "tests")) {
            return true;
        }
    }
    false
}

/// Whether a file is a module of tests that was moved out of its parent.
pub(in crate::rules) fn is_test_module(path: &str) -> bool {
    paths::file_name(path) == "tests.rs"
}

/// Whether a line of a file may be in a test, judged without parsing: an attribute for tests stands on it or above it.
pub(in crate::rules) fn may_hold(path: &str, text: &Text, line: u32) -> bool {
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"#!?\[[^\]]*test").expect("the pattern is valid"));
    // An inner attribute applies to the lines above it too.
    Language::of(path) == Language::Rust
        && (ATTRIBUTE.is_match(text.span(0..line + 1)) || text.as_str().contains("#![cfg("))
}

/// An ast-grep rule for a module under `#[cfg(test)]`, and for a function under `#[test]` or `#[tokio::test]`.
pub(in crate::rules) fn as_ast_grep() -> Value {
    let only_for_tests = r"^#!?\[cfg\((test\)|all\(([^()]*,\s*)?test\s*[,)])";
    let under = |attribute: &str| {
        let between = ["attribute_item", "line_comment", "block_comment"].map(|kind| json!({ "kind": kind }));
        json!({ "kind": "attribute_item", "regex": attribute, "stopBy": { "not": { "any": between } } })
    };
    let marked_inside = json!({ "kind": "inner_attribute_item", "regex": only_for_tests });
    json!({ "any": [
        { "kind": "mod_item", "follows": under(only_for_tests) },
        { "kind": "function_item", "follows": under(r"^#\[(\w+::)*test\s*[\](]") },
        { "kind": "declaration_list", "has": marked_inside },
        { "kind": "source_file", "has": marked_inside },
    ] })
}

/// Those of a Rust file's lines, which must be sorted, that are in tests.
pub(in crate::rules) fn among(file: &Searchable, lines: &[u32]) -> Vec<u32> {
    static TESTS: LazyLock<RuleObject> =
        LazyLock::new(|| RuleObject::new(&as_ast_grep(), "rust").ok().expect("a test compiles this rule"));
    TESTS.enclosed(file, lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_glob_for_all_tests_excludes_the_inline_ones() {
        for glob in ["!tests", "!tests/", "!**/tests/**", "!*_test.rs", "!**/tests.rs", "!tests/**/*.rs"] {
            assert!(are_excluded_by(&List::of([glob])), "{glob}");
        }
        for glob in ["tests", "!tests/fixtures", "!*.test.ts", "!src/latest.rs", "!**"] {
            assert!(!are_excluded_by(&List::of([glob])), "{glob}");
        }
    }
}
