//! Narrowing what is shown. Detectors always read all of history, so a filter never changes an id or a count.

use anyhow::Result;
use globset::GlobMatcher;

use super::triaged::TriagedFinding;
use crate::domain::{Class, Correction, Evidence, Refusal, Status, Timestamp, paths};

#[derive(Default)]
pub struct Filter {
    /// If this is empty, every class passes.
    pub classes: Vec<Class>,
    /// If this is empty, the findings that need attention pass.
    pub statuses: Vec<Status>,
    pub only_new: bool,
    pub since: Timestamp,
    pub paths: PathFilter,
}

impl Filter {
    pub fn admits_finding(&self, item: &TriagedFinding, evidence: &[&Evidence]) -> bool {
        let has_status =
            if self.statuses.is_empty() { item.needs_attention() } else { self.statuses.contains(&item.status) };
        has_status
            && (item.new || !self.only_new)
            && self.admits(item.finding.class, item.finding.path.as_deref(), evidence)
    }

    /// A finding passes if any of its evidence does. A finding without evidence is about HEAD, so only its path counts.
    pub fn admits(&self, class: Class, path: Option<&str>, evidence: &[&Evidence]) -> bool {
        if !self.classes.is_empty() && !self.classes.contains(&class) {
            return false;
        }
        let admits_path = self.paths.admits(path.unwrap_or_default());
        if evidence.is_empty() {
            return admits_path;
        }
        evidence.iter().any(|evidence| match evidence.correction() {
            Some(correction) => self.admits_correction(correction),
            None => admits_path && evidence.at() >= self.since,
        })
    }

    pub fn admits_correction(&self, correction: &Correction) -> bool {
        correction.at >= self.since && self.paths.admits(&correction.path)
    }
}

/// Files, folders or globs from the root of the repository. If there are none, every path passes.
#[derive(Default)]
pub struct PathFilter {
    prefixes: Vec<String>,
    globs: Vec<GlobMatcher>,
}

impl PathFilter {
    pub fn new(paths: Vec<String>) -> Result<Self> {
        let mut globs = Vec::new();
        for path in paths.iter().filter(|path| path.contains(['*', '?'])) {
            let refusal = |why| Refusal::new(format!("bad path pattern {path:?}: {why}"), "use * for any text");
            globs.push(paths::glob(path, |glob| glob).map_err(refusal)?);
        }
        Ok(Self { prefixes: paths, globs })
    }

    pub fn admits_everything(&self) -> bool {
        self.admits("") && self.globs.is_empty()
    }

    pub fn admits(&self, path: &str) -> bool {
        let is_under = |prefix: &String| {
            prefix.is_empty() || path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.prefixes.is_empty()
            || self.prefixes.iter().any(is_under)
            || self.globs.iter().any(|glob| glob.is_match(path))
    }
}
