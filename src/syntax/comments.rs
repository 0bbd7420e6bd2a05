//! Telling kinds of comment apart, and finding comments where there is no grammar.

use super::Collector;
use super::catalogue::{self, MatchTarget};
use crate::domain::{Construct, ConstructKind, Language, Text, paths};

/// What starts a comment that is not for people to read.
const FOR_TOOLS: &[&str] =
    &["#!", "//go:", "# frozen_string_literal", "# -*-", "/// <reference", "// MARK:", "// swift-tools-version"];

impl Collector<'_> {
    /// Takes a comment that starts on a line. A marker such as `TODO` is on whichever of its lines has it.
    pub(super) fn comment(&mut self, line: u32, comment: &str, trailing: bool, in_function: bool) {
        let mut entries = catalogue::entries().iter();
        let marked =
            entries.find_map(|entry| Some((entry, entry.offset_in(self.language, MatchTarget::Comment, comment)?)));
        if let Some((entry, at)) = marked {
            self.catalogued(line + comment[..at].matches('\n').count() as u32, &entry.id, None);
            return;
        }
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| comment.starts_with(prefix));
        if starts(FOR_TOOLS) {
            return;
        }
        let id = if starts(&["///", "//!", "/**"]) {
            "doc-comment"
        } else if trailing {
            "comment-trailing"
        } else if in_function {
            "comment-in-function"
        } else {
            "comment-outside"
        };
        self.catalogued(line, id, None);
    }
}

/// Whether this is an ordinary comment, wherever it stands.
pub fn is_plain_comment(construct: &Construct) -> bool {
    construct.kind == ConstructKind::Catalogue && construct.name.starts_with("comment-")
}

/// Whether this is a comment that people read, as opposed to a directive.
pub fn is_comment(construct: &Construct) -> bool {
    is_plain_comment(construct) || (construct.kind == ConstructKind::Catalogue && &*construct.name == "doc-comment")
}

/// What starts a comment in this file.
pub fn comment_markers(path: &str) -> &'static [&'static str] {
    match (Language::of(path), paths::extension(path)) {
        (Language::Python | Language::Ruby, _) => &["#"],
        // `#[` starts an attribute.
        (Language::Php, _) => &["//", "/*", "# "],
        (Language::TypeScript, "vue" | "svelte" | "astro") => &["//", "/*", "{/*", "<!--"],
        (Language::Prose, _) => &["<!--"],
        (Language::Other, "sql" | "lua" | "hs" | "elm") => &["--"],
        (Language::Other, "html" | "xml" | "csproj" | "props" | "targets" | "svg") => &["<!--"],
        (Language::Other, "" | "sh" | "bash" | "zsh" | "fish" | "bats" | "ps1" | "yml" | "yaml" | "toml") => &["#"],
        (Language::Other, "ini" | "cfg" | "conf" | "env" | "txt" | "mk" | "cmake" | "tf" | "nix" | "ex" | "exs") => {
            &["#"]
        }
        (Language::Other, "pl" | "r" | "jl" | "gitignore" | "dockerfile" | "properties") => &["#"],
        _ => &["//", "/*", "{/*"],
    }
}

/// Whether a line holds nothing but a comment, judged without parsing.
pub fn is_comment_line(path: &str, line: &str) -> bool {
    let line = line.trim_start();
    let markers = comment_markers(path);
    markers.iter().any(|marker| line.starts_with(marker))
        || (markers.contains(&"/*") && (line == "*" || line.starts_with("* ") || line.starts_with("*/")))
}

/// The line up to a comment that follows white space outside any quotes, judged without parsing.
pub fn without_trailing_comment<'a>(path: &str, line: &'a str) -> &'a str {
    let markers = comment_markers(path);
    let mut quote = None;
    for (at, c) in line.char_indices() {
        match quote {
            Some(open) if c == open => quote = None,
            None if matches!(c, '"' | '\'' | '`') => quote = Some(c),
            None if c.is_whitespace() && markers.iter().any(|marker| line[at + c.len_utf8()..].starts_with(marker)) => {
                return line[..at].trim_end();
            }
            _ => {}
        }
    }
    line
}

pub(super) fn collect_without_grammar(path: &str, text: &Text, found: &mut Collector<'_>) {
    for number in found.wanted.iter().cloned().flatten() {
        let line = text.line(number).trim();
        let whole_line = is_comment_line(path, line);
        let comment = if whole_line { line } else { line[without_trailing_comment(path, line).len()..].trim() };
        if !comment.is_empty() {
            found.comment(number, comment, !whole_line, false);
        }
    }
}
