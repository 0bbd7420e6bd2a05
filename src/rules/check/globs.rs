//! The globs in a rule, which work as in `.gitignore`.

use globset::GlobMatcher;

use crate::domain::paths;
use crate::rules::file::problem::RuleFlaw;
use crate::rules::file::rule::List;

/// A glob as it reads from the root, and whether it includes what it matches.
pub(in crate::rules) fn from_root(written: &str) -> (String, bool) {
    let includes = !written.starts_with('!');
    let pattern = written.strip_prefix('!').unwrap_or(written).trim_end_matches('/');
    let pattern = if pattern.starts_with("./") { &pattern[1..] } else { pattern };
    (paths::anchored_glob(pattern), includes)
}

/// A glob without a slash matches at any depth, a folder stands for everything under it, and `!` excludes.
#[derive(Default)]
pub(in crate::rules) struct Globs {
    including: Vec<GlobMatcher>,
    excluding: Vec<GlobMatcher>,
}

impl Globs {
    /// `key` is the key in the rule's file that holds the patterns.
    pub(in crate::rules) fn new(key: &'static str, patterns: &List) -> Result<Self, RuleFlaw> {
        let mut globs = Self::default();
        for written in &patterns.0 {
            let (anchored, includes) = from_root(written);
            let glob = paths::glob(&anchored, |glob| glob.literal_separator(true))
                .map_err(|why| RuleFlaw::new(key, format!("bad glob {written:?}: {why}")))?;
            if includes {
                globs.including.push(glob);
            } else {
                globs.excluding.push(glob);
            }
        }
        Ok(globs)
    }

    /// Whether a glob picks a file by its name or extension, and not only as one of everything in a folder.
    pub(in crate::rules) fn names(&self, path: &str) -> bool {
        self.including.iter().any(|glob| glob.is_match(path) && !glob.glob().glob().ends_with('*'))
    }

    /// With no including glob, every path that is not excluded is allowed.
    pub(in crate::rules) fn allows(&self, path: &str) -> bool {
        let matches_path_or_folder = |glob: &GlobMatcher| {
            glob.is_match(path) || path.match_indices('/').any(|(slash, _)| glob.is_match(&path[..slash]))
        };
        let is_included = self.including.is_empty() || self.including.iter().any(matches_path_or_folder);
        is_included && !self.excluding.iter().any(matches_path_or_folder)
    }
}
