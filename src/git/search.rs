//! Searching the content of trees and of history.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Repo;
use crate::domain::{Oid, Timestamp};

impl Repo {
    /// Returns those of the paths that are in the work tree, or that any of the user's ignore rules covers.
    pub fn on_disk_or_ignored(&self, paths: &BTreeSet<&str>) -> Result<BTreeSet<String>> {
        let mut found = BTreeSet::new();
        let Some(root) = self.work_tree() else { return Ok(found) };
        let mut absent = String::new();
        for &path in paths {
            // What cannot be looked at may be there, and git refuses to look beyond a symbolic link.
            let is_absent = root.join(path).symlink_metadata().is_err_and(|error| {
                matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory)
            });
            let is_beyond_link = path.match_indices('/').any(|(end, _)| root.join(&path[..end]).is_symlink());
            if is_absent && !is_beyond_link {
                // The path may have been a file or a folder. The dot keeps git from reading a colon as pathspec magic.
                absent += &format!("./{path}\0./{path}/\0");
            } else {
                found.insert(path.to_owned());
            }
        }
        if absent.is_empty() {
            return Ok(found);
        }
        let options = ["check-ignore", "--no-index", "--stdin", "-z", "--verbose"];
        let ignored = self.git().args(["-C".as_ref(), root.as_os_str()]).args(options).input(absent).search()?;
        let fields: Vec<&str> = ignored.as_deref().unwrap_or_default().split_terminator('\0').collect();
        for [_source, _line, pattern, path] in fields.as_chunks().0 {
            // A final slash also matches patterns that say nothing of the folder, such as a blank line that ends in CRLF.
            if !pattern.starts_with('!') && (pattern.ends_with('/') || !path.ends_with('/')) {
                found.insert(path.strip_prefix("./").unwrap_or(path).trim_end_matches('/').to_owned());
            }
        }
        Ok(found)
    }

    pub fn has_word(&self, tree: Oid, word: &str) -> bool {
        let options = ["grep", "--quiet", "-I", "--fixed-strings", "--word-regexp", "-e", word];
        self.git().args(options).args([&tree.to_string(), "--", ":/"]).run().is_ok()
    }

    /// The Markdown files that hold a text.
    pub fn pages_with(&self, tree: Oid, text: &str) -> Vec<String> {
        let (tree, options) =
            (tree.to_string(), ["grep", "-z", "-l", "-I", "--full-name", "--fixed-strings", "-e", text]);
        let listing = self.git().args(options).args([&tree, "--", ":/*.md"]).run().unwrap_or_default();
        listing.split('\0').filter_map(|found| Some(found.split_once(':')?.1.to_owned())).collect()
    }

    /// The last commit of the main line that was made by a time.
    pub fn commit_at(&self, head: Oid, time: Timestamp) -> Option<Oid> {
        let options = ["rev-list", "-1", "--first-parent", &format!("--min-age={}", time.seconds()), &head.to_string()];
        self.git().args(options).run().ok()?.trim().parse().ok()
    }

    /// The commit of the main line that first brought a text into a Markdown or rules file, whichever has it now.
    pub fn first_with(&self, head: Oid, text: &str) -> Option<Oid> {
        self.pickaxe(head, text, &["--first-parent"], &[":/*.md", ":/*.mdc", ":/*rules"]).pop()
    }

    /// The last commit that changed how often a file holds a text.
    pub fn last_with(&self, head: Oid, path: &str, text: &str) -> Option<Oid> {
        self.pickaxe(head, text, &["--max-count=1"], &[&format!(":(top,literal){path}")]).pop()
    }

    /// Newest first.
    fn pickaxe(&self, head: Oid, text: &str, options: &[&str], places: &[&str]) -> Vec<Oid> {
        let plain =
            ["log", "--no-renames", "--no-follow", "--no-patch", "--no-show-signature", "--no-textconv", "--format=%H"];
        let git = self.git().args(plain).args(options).args([format!("-S{text}"), head.to_string(), "--".into()]);
        let listing = (!text.is_empty()).then(|| git.args(places).run().ok()).flatten().unwrap_or_default();
        listing.lines().filter_map(|id| id.parse().ok()).collect()
    }
}
