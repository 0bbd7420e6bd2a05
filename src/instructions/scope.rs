//! The globs in a rule file's front matter, which say for which files an agent loads it.
//!
//! Lists such as `globs: *.ts,*.tsx` are common and are not valid YAML, so the front matter is read leniently.

use globset::GlobMatcher;

use crate::domain::paths;
use crate::instructions::markdown::{front_matter, offset_in};

/// The keys of Claude Code, Cursor and Copilot.
const KEYS: [&str; 3] = ["paths", "globs", "applyTo"];

/// The text after a key at the top level of the front matter, up to the next such key.
fn value_of<'a>(source: &'a str, key: &str) -> Option<&'a str> {
    let header = &source[..front_matter(source)];
    let mut lines = header.lines();
    let first = lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix(':'))?;
    let continues = |line: &&str| line.is_empty() || line.starts_with([' ', '\t', '#', ']']) || line.starts_with("- ");
    let last = lines.take_while(continues).last().unwrap_or(first);
    Some(&header[offset_in(header, first)..offset_in(header, last) + last.len()])
}

fn without_comment(line: &str) -> &str {
    let line = line.trim();
    if line.starts_with('#') { "" } else { line.split(" #").next().unwrap_or_default().trim_end() }
}

/// Whether the front matter has `key: true`.
pub fn is_set(source: &str, key: &str) -> bool {
    value_of(source, key).and_then(|value| value.lines().next()).is_some_and(|line| without_comment(line) == "true")
}

/// The globs in a file's front matter, each as a slice of `source`.
pub fn globs(source: &str) -> Vec<&str> {
    let mut globs = Vec::new();
    for value in KEYS.iter().filter_map(|key| value_of(source, key)) {
        let mut lines: Vec<&str> = value.lines().map(without_comment).filter(|line| !line.is_empty()).collect();
        if lines.first().is_some_and(|line| line.starts_with('['))
            && let Some(last) = lines.pop_if(|line| line.ends_with(']'))
        {
            lines.push(&last[..last.len() - 1]);
            lines[0] = &lines[0][1..];
        }
        for line in lines {
            let mut depth = 0;
            let separates = |c: char| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                c == ',' && depth == 0
            };
            for item in line.strip_prefix("- ").unwrap_or(line).split(separates) {
                let glob = item.trim_matches([' ', '\t', '"', '\'']);
                if !matches!(glob, "" | "null" | "~" | "|" | "|-" | ">" | ">-") {
                    globs.push(glob);
                }
            }
        }
    }
    globs
}

/// Globs, compiled. As in `.gitignore`, one without a slash matches at any depth, and a folder stands for its files.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    including: Vec<GlobMatcher>,
    excluding: Vec<GlobMatcher>,
}

impl Scope {
    pub fn new<'a>(globs: impl IntoIterator<Item = &'a str>) -> Self {
        let mut scope = Self::default();
        for written in globs {
            let list = if written.starts_with('!') { &mut scope.excluding } else { &mut scope.including };
            match paths::glob(&from_root(written.trim_start_matches('!')), |glob| glob.literal_separator(true)) {
                Ok(glob) => list.push(glob),
                // An agent matches no file with such a glob either.
                Err(why) => log::debug!("the glob {written} matches nothing: {why}"),
            }
        }
        scope
    }

    pub fn covers(&self, path: &str) -> bool {
        let matches = |glob: &GlobMatcher| {
            glob.is_match(path) || path.match_indices('/').any(|(slash, _)| glob.is_match(&path[..slash]))
        };
        self.including.iter().any(matches) && !self.excluding.iter().any(matches)
    }
}

/// A glob, spelled so that it is matched against a whole path.
pub fn from_root(glob: &str) -> String {
    let glob = glob.trim_end_matches('/');
    paths::anchored_glob(if glob.starts_with("./") { &glob[1..] } else { glob })
}

/// The folders that a glob starts with, with the slash after them. A glob without wildcards is returned whole.
pub fn fixed_start(glob: &str) -> &str {
    match glob.find(['*', '?', '{', '[']) {
        Some(wildcard) => &glob[..glob[..wildcard].rfind('/').map_or(0, |slash| slash + 1)],
        None => glob,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_a_list_is_read() {
        for header in [
            "paths:\n  - \"a/**\"\n  # The rest.\n  - '*.{ts,tsx}' # Views.\ndescription: x, y\n",
            "paths:\r\n- a/**\r\n- \"*.{ts,tsx}\"\r\n",
            "globs: a/**,*.{ts,tsx}\nalwaysApply: false\n",
            "globs: [\"a/**\", \"*.{ts,tsx}\"]\n",
            "globs: [\n  \"a/**\",\n  \"*.{ts,tsx}\",\n]\n",
            "applyTo: \"a/**, *.{ts,tsx}\"\n",
            "applyTo: >-\n  a/**,\n  *.{ts,tsx}\n",
        ] {
            assert_eq!(globs(&format!("---\n{header}---\npaths: b/**\n")), ["a/**", "*.{ts,tsx}"], "{header}");
        }
        for header in ["globs:\nalwaysApply: true\n", "globs: []\n", "globs: null\n", "pathsep: x\n"] {
            assert_eq!(globs(&format!("---\n{header}---\n")), [""; 0], "{header}");
        }
    }

    #[test]
    fn a_scope_reads_like_an_ignore_file() {
        let scope = Scope::new(["*.ts", "./docs/", "!gen/**", "{"]);
        for (path, expected) in [("a/b.ts", true), ("docs/a/b.md", true), ("a/docs/b.md", false), ("gen/a.ts", false)] {
            assert_eq!(scope.covers(path), expected, "{path}");
        }
    }
}
