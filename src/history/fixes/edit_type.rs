//! Deciding what type of edit a correction is. Where the signals are weak, it is `unclassified`, and not a guess.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::domain::paths::Area;
use crate::domain::words::{is_word, tokens};
use crate::domain::{EditType, Language};
use crate::history::diff::commit_diff::CommitDiff;
use crate::history::diff::hunks::is_import;
use crate::history::ownership::intent::Intent;
use crate::syntax::{is_comment_line, type_of_removal, without_trailing_comment};

const MAX_SMALL_EDIT_TOKENS: usize = 6;
/// An edit that changes more tokens than this is about more than one construct.
const MAX_FOCUSED_EDIT_TOKENS: usize = 24;
/// In a commit with more lines than this, the subject does not speak for every hunk.
const MAX_SMALL_COMMIT_LINES: usize = 40;
/// An edit that brings in more words than this does more than write the same thing another way.
const MAX_NEW_WORDS_IN_RESTYLING: usize = 2;
/// Fewer lines than this, deleted or put back, are a detail and no piece of work.
const MIN_BLOCK_LINES: usize = 3;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static DEBUG_OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(p?print|console\.(log|debug)|dbg!|e?println!?|puts|var_dump|fmt\.Print\w*|Console\.WriteLine|System\.out\.print\w*|debugger)[ (;]",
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

/// What the commit as a whole says about each of its hunks.
#[derive(Clone, Copy)]
pub struct CommitKind {
    pub intent: Intent,
    pub extent: Extent,
}

/// How much a commit changes.
#[derive(Clone, Copy, Serialize)]
pub struct Extent {
    is_small: bool,
    /// Whether it writes next to nothing, so that what it deletes is gone and not written again elsewhere.
    mostly_deletes: bool,
}

impl Extent {
    pub fn of(diff: &CommitDiff) -> Self {
        let mut written = 0;
        let mut deleted = 0;
        for hunk in diff.files.iter().flat_map(|file| &file.hunks) {
            written += hunk.written().count();
            deleted += hunk.deleted().count();
        }
        Self::of_lines(written, deleted)
    }

    fn of_lines(written: usize, deleted: usize) -> Self {
        Self { is_small: written + deleted <= MAX_SMALL_COMMIT_LINES, mostly_deletes: written * 5 <= deleted }
    }
}

/// `restores` says whether the hunk puts back lines that the agent had deleted.
pub fn classify(path: &str, before: &str, after: &str, commit: CommitKind, restores: bool) -> EditType {
    let restores_a_block = restores && before.trim().is_empty() && after.lines().count() >= MIN_BLOCK_LINES;
    if commit.intent.reverts || restores_a_block {
        return EditType::ScopeChange;
    }
    if tokens(before).eq(tokens(after)) {
        return EditType::StyleAdjustment;
    }
    let old_code = substance(path, before);
    let new_code = substance(path, after);
    let old: Vec<&str> = tokens(&old_code).collect();
    let new: Vec<&str> = tokens(&new_code).collect();
    if old == new {
        return classify_remarks(before, after, &new_code, commit);
    }
    let (removed, added) = difference(&old, &new);
    let is_only_imports = |code: &str| code.lines().all(|line| is_import(line.as_bytes()));
    if Language::of(path) == Language::Prose {
        classify_prose(removed, added, new.is_empty(), commit)
    } else if is_only_imports(&old_code) {
        // An indented import was inside a function, and has most likely gone to the top of the file. Any other import
        // changes for the sake of an edit elsewhere.
        let is_hoisted = old_code.starts_with([' ', '\t']) && new.is_empty();
        if is_hoisted { EditType::StructuralChange } else { EditType::Unclassified }
    } else if new.is_empty() {
        classify_deletion(&old_code, commit)
    } else if is_security_fix(path, &old_code, &new_code, commit) {
        EditType::SecurityFix
    } else if removed.len().max(added.len()) <= MAX_FOCUSED_EDIT_TOKENS
        && let Some(edit_type) = type_of_removal(path, before, after)
        && (edit_type != EditType::StyleAdjustment || keeps_its_outline(&old_code, &new_code))
    {
        edit_type
    } else {
        classify_replacement(removed, added, commit)
    }
}

/// Whether the new code has as many lines as the old, and nearly the same words. If it does not, a cast or the like has
/// only gone with the code that held it.
fn keeps_its_outline(old_code: &str, new_code: &str) -> bool {
    let old_tokens: FxHashSet<&str> = tokens(old_code).collect();
    let new_words: FxHashSet<&str> =
        tokens(new_code).filter(|token| is_word(token) && !old_tokens.contains(token)).collect();
    old_code.lines().count() == new_code.lines().count() && new_words.len() <= MAX_NEW_WORDS_IN_RESTYLING
}

/// For an edit that changed only comments, debug output or decoration.
fn classify_remarks(before: &str, after: &str, new_code: &str, commit: CommitKind) -> EditType {
    let none_is_left = tokens(new_code).eq(tokens(after));
    let is_much_shorter = after.len() * 2 < before.len();
    let drops_decoration = DECORATION.is_match(before) && !DECORATION.is_match(after);
    let old: Vec<&str> = tokens(before).collect();
    let new: Vec<&str> = tokens(after).collect();
    let (removed, added) = difference(&old, &new);
    if !commit.extent.is_small && !commit.extent.mostly_deletes && !none_is_left {
        // A comment is most often reworded because the code under it changed.
        EditType::Unclassified
    } else if none_is_left || is_much_shorter || drops_decoration {
        EditType::SlopRemoval
    } else if replaces_a_value(removed, added) {
        EditType::FactualCorrection
    } else if only_drops_tokens(removed, added) && !commit.intent.repairs {
        EditType::StyleAdjustment
    } else {
        EditType::Unclassified
    }
}

fn classify_deletion(old_code: &str, commit: CommitKind) -> EditType {
    let is_block = old_code.lines().count() >= MIN_BLOCK_LINES;
    if is_block && commit.extent.mostly_deletes {
        EditType::ScopeChange
    } else if is_block && commit.intent.restructures {
        EditType::StructuralChange
    } else {
        EditType::Unclassified
    }
}

/// A subject that speaks of security may only name the feature that is being reworked, so it must also repair.
fn is_security_fix(path: &str, old_code: &str, new_code: &str, commit: CommitKind) -> bool {
    let CommitKind { intent, extent } = commit;
    let replaces_unsafe_code = UNSAFE.is_match(old_code) && !UNSAFE.is_match(new_code);
    let says_so = intent.secures && intent.repairs && !intent.restructures && !intent.restyles && extent.is_small;
    Area::of(path) != Area::Tests && (replaces_unsafe_code || says_so)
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

/// Whether a small edit puts one value in the place of another.
fn replaces_a_value(removed: &[&str], added: &[&str]) -> bool {
    removed.len().max(added.len()) <= MAX_SMALL_EDIT_TOKENS && has_a_value(removed) && has_a_value(added)
}

fn has_a_value(tokens: &[&str]) -> bool {
    tokens.iter().any(|token| is_value(token))
}

fn only_drops_tokens(removed: &[&str], added: &[&str]) -> bool {
    let mut remaining = removed.iter();
    added.iter().all(|token| remaining.any(|other| other.eq_ignore_ascii_case(token)))
}

/// Whether the subject names a fault, in a commit that does little else than mend it.
fn mends_one_fault(commit: CommitKind) -> bool {
    let CommitKind { intent, extent } = commit;
    intent.repairs && extent.is_small && !intent.is_terse && !intent.restyles && !intent.restructures
}

fn classify_prose(removed: &[&str], added: &[&str], is_deletion: bool, commit: CommitKind) -> EditType {
    if is_deletion {
        if commit.extent.mostly_deletes { EditType::ScopeChange } else { EditType::Unclassified }
    } else if replaces_a_value(removed, added) || mends_one_fault(commit) {
        EditType::FactualCorrection
    } else if !removed.iter().chain(added).any(|token| is_word(token)) {
        EditType::StyleAdjustment
    } else if only_drops_tokens(removed, added) {
        EditType::SlopRemoval
    } else {
        EditType::Unclassified
    }
}

fn classify_replacement(removed: &[&str], added: &[&str], commit: CommitKind) -> EditType {
    let CommitKind { intent, extent } = commit;
    let spelling = |tokens: &[&str]| tokens.concat().to_lowercase().replace('_', "");
    let is_logic =
        |token: &&str| is_value(token) || matches!(*token, "not" | "and" | "or") || "<>=!+-&|".contains(token);
    let is_declaration = |token: &&str| matches!(*token, "var" | "let" | "const");
    let is_small = removed.len().max(added.len()) <= MAX_SMALL_EDIT_TOKENS;
    // A value that is only added or taken away, such as a default, was not put right.
    let changes_only_logic =
        is_small && removed.iter().chain(added).all(is_logic) && has_a_value(removed) == has_a_value(added);
    let swaps_one_word = matches!((removed, added), ([old], [new]) if is_word(old) && is_word(new));
    let only_respells = spelling(removed) == spelling(added) || (swaps_one_word && removed.iter().all(is_declaration));
    if only_respells && mends_one_fault(commit) {
        // The old spelling may have been the fault, as in the name of a column.
        EditType::Unclassified
    } else if only_respells || (intent.restyles && extent.is_small) {
        EditType::StyleAdjustment
    } else if changes_only_logic || mends_one_fault(commit) || (swaps_one_word && intent.repairs && extent.is_small) {
        EditType::FactualCorrection
    } else if !is_small && intent.restructures && !intent.repairs {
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
            ("a.py", "x", "# Skip over the header", "# Skip the header", EditType::StyleAdjustment),
            ("a.py", "x", "# Skip the header", "# Skip the footer", EditType::Unclassified),
            ("a.py", "x", "# As in RFC 822", "# As in RFC 733", EditType::FactualCorrection),
            ("a.py", "x", "def f(n: int = 300):", "def f(n: int):", EditType::Unclassified),
            ("A.cs", "x", "var n = Count();", "int n = Count();", EditType::StyleAdjustment),
            ("a.py", "x", "userName = 1", "user_name = 1", EditType::StyleAdjustment),
            ("a.py", "Fix the query for users", "by('userId')", "by('user_id')", EditType::Unclassified),
            ("a.py", "x", "if n > 10:", "if n >= 12:", EditType::FactualCorrection),
            ("a.md", "x", "Needs Node 16.", "Needs Node 20.", EditType::FactualCorrection),
            ("a.py", "x", "run(cmd, shell=True)", "run(args)", EditType::SecurityFix),
            ("a.py", "x", "def extra():\n    a()\n    b()", "", EditType::ScopeChange),
            ("a.py", "Revert it", "a()", "b()", EditType::ScopeChange),
            ("a.py", "x", "    import os", "", EditType::StructuralChange),
            ("a.py", "Extract a helper", "s = f'{a:.2f} {b}'", "s = money(a, b)", EditType::StructuralChange),
            ("a.py", "x", "s = f'{a:.2f} {b}'", "s = money(a, b)", EditType::Unclassified),
        ] {
            assert_eq!(type_of(path, subject, before, after, 0), expected, "{before}");
        }
    }

    /// The type of a hunk in a commit that also writes and deletes that many other lines.
    fn type_of(path: &str, subject: &str, before: &str, after: &str, other_lines: usize) -> EditType {
        let extent = Extent::of_lines(after.lines().count() + other_lines, before.lines().count() + other_lines);
        classify(path, before, after, CommitKind { intent: Intent::of(subject), extent }, false)
    }

    #[test]
    fn a_construct_that_is_taken_out_gives_the_type() {
        for (path, before, after, expected) in [
            ("a.ts", "const a = rows[0] as Row;", "const a: Row = rows[0];", EditType::StyleAdjustment),
            ("a.py", "def f(a: Optional[str]):", "def f(a: str | None):", EditType::StyleAdjustment),
            ("a.py", "n = getattr(a, 'name')", "n = a.name", EditType::StyleAdjustment),
            ("a.rs", "let a = read(p).unwrap_or_default();", "let a = read(p)?;", EditType::FactualCorrection),
            ("a.ts", "save(row.id as string);", "router.push(urlOf(row.id));", EditType::Unclassified),
            ("a.ts", "show('save as draft');", "show('keep for later');", EditType::Unclassified),
        ] {
            assert_eq!(type_of(path, "x", before, after, 100), expected, "{before}");
        }
    }

    #[test]
    fn a_subject_speaks_only_for_a_small_commit() {
        for (path, subject, other_lines, expected) in [
            ("a.py", "Fix a path traversal", 0, EditType::SecurityFix),
            ("a.py", "Fix a path traversal", 100, EditType::Unclassified),
            ("a.py", "refactor: share the SSRF checks", 0, EditType::Unclassified),
            ("a.py", "Fix the place of uploads", 0, EditType::FactualCorrection),
            ("a.py", "Fix what the linter reports", 0, EditType::StyleAdjustment),
            ("a.py", "Fix", 0, EditType::Unclassified),
        ] {
            assert_eq!(type_of(path, subject, "open(name)", "open(safe(name))", other_lines), expected, "{subject}");
        }
        assert_eq!(type_of("a.py", "x", "a()\nb()\nc()", "", 10), EditType::Unclassified);
    }
}
