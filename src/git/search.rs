//! Searching the content of trees and of history.

use super::Repo;
use crate::domain::{Oid, Timestamp};

impl Repo {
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
