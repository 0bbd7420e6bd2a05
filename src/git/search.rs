//! Searching trees, history and the work tree. A git that fails is an error here, and never "no match".

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};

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

    pub fn has_word(&self, tree: Oid, word: &str) -> Result<bool> {
        let options = ["grep", "--quiet", "-I", "--fixed-strings", "--word-regexp", "-e", word];
        Ok(self.git().args(options).args([&tree.to_string(), "--", ":/"]).search()?.is_some())
    }

    /// Returns the Markdown files that hold a text.
    pub fn pages_with(&self, tree: Oid, text: &str) -> Result<Vec<String>> {
        let options = ["grep", "-z", "-l", "-I", "--full-name", "--fixed-strings", "-e", text];
        let listing = self.git().args(options).args([&tree.to_string(), "--", ":/*.md"]).search()?.unwrap_or_default();
        // Each match is printed as `<tree>:<path>`.
        Ok(listing.split('\0').filter_map(|found| found.split_once(':')).map(|(_, path)| path.to_owned()).collect())
    }

    /// Returns the last first-parent commit that was made by a time.
    pub fn commit_at(&self, head: Oid, time: Timestamp) -> Result<Option<Oid>> {
        let options = ["rev-list", "-1", "--first-parent", &format!("--min-age={}", time.seconds()), &head.to_string()];
        last_id(&self.git().args(options).run()?)
    }

    /// Returns the last commit that changed how often a file holds a text.
    pub fn last_with(&self, head: Oid, path: &str, text: &str) -> Result<Option<Oid>> {
        if text.is_empty() {
            return Ok(None);
        }
        let log =
            ["log", "--no-renames", "--no-follow", "--no-patch", "--no-show-signature", "--no-textconv", "--format=%H"];
        let search = ["--max-count=1", &format!("-S{text}"), &head.to_string(), "--", &format!(":(top,literal){path}")];
        last_id(&self.git().args(log).args(search).run()?)
    }
}

fn last_id(listing: &str) -> Result<Option<Oid>> {
    let Some(line) = listing.lines().next_back() else { return Ok(None) };
    line.parse().map(Some).map_err(|_| anyhow!("git printed `{line}` in place of a commit id"))
}
