//! Deciding what type of edit a correction is. Where the signals are weak, it is `unclassified`, and not a guess.

use std::sync::LazyLock;

use regex::Regex;

use crate::domain::words::{is_word, tokens};
use crate::domain::{EditType, Language};
use crate::history::authorship::message::Intent;
use crate::history::diff::hunks::is_import;
use crate::syntax::{is_comment_line, without_trailing_comment};

const MAX_SMALL_EDIT_TOKENS: usize = 6;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static DEBUG_OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(p?print|console\.(log|debug)|dbg!|e?println!|puts|fmt\.Print\w*|Console\.WriteLine|System\.out\.print\w*|debugger)[ (;]",
    )
});
static UNSAFE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"shell\s*=\s*True|verify\s*=\s*False|InsecureSkipVerify:\s*true|rejectUnauthorized:\s*false|\beval\(|"#,
        r#"dangerouslySetInnerHTML|\.innerHTML\s*=|html_safe|pickle\.loads?\(|yaml\.load\(|os\.system\(|"#,
        r#"(?i:f["'](select|insert|update|delete) .*\{|(password|secret|api_?key|token)\w*\s*[:=]\s*["'][^"'\s]{12,}["'])"#,
    ))
});
static DECORATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Emoji_Presentation}|\x{FE0F}|[✓✔✗✘]"));

/// `restores` says whether the hunk puts back lines that the agent had deleted.
pub fn classify(path: &str, before: &str, after: &str, intent: Intent, restores: bool) -> EditType {
    let replaces_unsafe_code = UNSAFE.is_match(before) && !UNSAFE.is_match(after) && !after.trim().is_empty();
    if intent.secures || replaces_unsafe_code {
        return EditType::SecurityFix;
    }
    if intent.reverts || (restores && before.trim().is_empty()) {
        return EditType::ScopeChange;
    }
    let old_code = substance(path, before);
    let new_code = substance(path, after);
    let old: Vec<&str> = tokens(&old_code).collect();
    let new: Vec<&str> = tokens(&new_code).collect();
    if old == new {
        // Only comments, debug output or decoration changed. Taking them out is one type, and rewording them another.
        let none_is_left = new_code.trim() == after.trim();
        let most_is_gone =
            after.len() + old_code.len() < before.len() || (DECORATION.is_match(before) && !DECORATION.is_match(after));
        let is_removal = none_is_left || (most_is_gone && after.lines().count() < before.lines().count());
        return if is_removal { EditType::SlopRemoval } else { EditType::StyleAdjustment };
    }
    if Language::of(path) == Language::Prose {
        classify_prose(&old, &new)
    } else if old_code.lines().all(|line| is_import(line.as_bytes())) {
        // An indented import was inside a function, and has most likely gone to the top of the file.
        if old_code.starts_with([' ', '\t']) { EditType::StructuralChange } else { EditType::Unclassified }
    } else if new.is_empty() {
        if old_code.lines().count() >= 3 { EditType::ScopeChange } else { EditType::Unclassified }
    } else {
        classify_replacement(&old, &new, intent)
    }
}

/// The lines without comments, debug output and decoration.
fn substance(path: &str, text: &str) -> String {
    let kept = text
        .lines()
        .filter(|line| !line.trim().is_empty() && !is_comment_line(path, line) && !DEBUG_OUTPUT.is_match(line));
    kept.map(|line| DECORATION.replace_all(without_trailing_comment(path, line), "")).collect::<Vec<_>>().join("\n")
}

/// What is left of each side once their common start and end are taken off.
fn difference<'a, 't>(old: &'a [&'t str], new: &'a [&'t str]) -> (&'a [&'t str], &'a [&'t str]) {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let old = &old[start..];
    let new = &new[start..];
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    (&old[..old.len() - end], &new[..new.len() - end])
}

fn is_value(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_digit()) || ["true", "false"].contains(&&*token.to_lowercase())
}

fn classify_prose(old: &[&str], new: &[&str]) -> EditType {
    let (removed, added) = difference(old, new);
    let mut remaining = removed.iter();
    let only_drops_words = added.iter().all(|token| remaining.any(|other| other.eq_ignore_ascii_case(token)));
    if removed.iter().any(|token| is_value(token)) && added.iter().any(|token| is_value(token)) {
        EditType::FactualCorrection
    } else if new.is_empty() {
        EditType::ScopeChange
    } else if only_drops_words {
        EditType::SlopRemoval
    } else {
        EditType::Unclassified
    }
}

fn classify_replacement(old: &[&str], new: &[&str], intent: Intent) -> EditType {
    let (removed, added) = difference(old, new);
    let spelling = |tokens: &[&str]| tokens.concat().to_lowercase().replace('_', "");
    let is_logic =
        |token: &&str| is_value(token) || matches!(*token, "not" | "and" | "or") || "<>=!+-&|".contains(token);
    let is_declaration =
        |token: &&str| matches!(*token, "var" | "let" | "const" | "Optional" | "List" | "Dict" | "Union");
    let is_small = removed.len().max(added.len()) <= MAX_SMALL_EDIT_TOKENS;
    let changes_only_logic = removed.iter().chain(added).all(is_logic);
    let changes_only_words = removed.iter().chain(added).all(|token| is_word(token));
    if spelling(removed) == spelling(added) || (is_small && removed.first().is_some_and(is_declaration)) {
        EditType::StyleAdjustment
    } else if is_small && (changes_only_logic || (intent.fixes && changes_only_words)) {
        EditType::FactualCorrection
    } else if !is_small && intent.restructures {
        EditType::StructuralChange
    } else {
        EditType::Unclassified
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_has_its_signals() {
        for (path, subject, before, after, expected) in [
            ("a.py", "x", "    # Add one\n    print(n)", "", EditType::SlopRemoval),
            ("a.py", "x", "n += 1  # add one", "n += 1", EditType::SlopRemoval),
            ("a.md", "x", "It is truly very fast.", "It is fast.", EditType::SlopRemoval),
            ("a.py", "x", "# Add one", "# Skips the header", EditType::StyleAdjustment),
            ("A.cs", "x", "var n = Count();", "int n = Count();", EditType::StyleAdjustment),
            ("a.py", "x", "userName = 1", "user_name = 1", EditType::StyleAdjustment),
            ("a.py", "x", "if n > 10:", "if n >= 12:", EditType::FactualCorrection),
            ("a.md", "x", "Needs Node 16.", "Needs Node 20.", EditType::FactualCorrection),
            ("a.py", "x", "run(cmd, shell=True)", "run(args)", EditType::SecurityFix),
            ("a.py", "x", "def extra():\n    a()\n    b()", "", EditType::ScopeChange),
            ("a.py", "Revert it", "a()", "b()", EditType::ScopeChange),
            ("a.py", "x", "    import os", "", EditType::StructuralChange),
            ("a.py", "Extract a helper", "s = f'{a:.2f} {b}'", "s = money(a, b)", EditType::StructuralChange),
            ("a.py", "x", "s = f'{a:.2f} {b}'", "s = money(a, b)", EditType::Unclassified),
        ] {
            assert_eq!(classify(path, before, after, Intent::of(subject), false), expected, "{before}");
        }
    }
}
