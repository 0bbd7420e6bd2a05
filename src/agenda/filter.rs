//! Narrowing what is shown. Detectors always read all of history, so a filter never changes an id or a count.

use anyhow::Result;
use globset::GlobMatcher;

use super::Item;
use crate::domain::{Class, Correction, Evidence, Refusal, Status, Timestamp, paths};

#[derive(Default)]
pub struct Filter {
    /// Empty for all.
    pub classes: Vec<Class>,
    /// Empty for those that need attention.
    pub statuses: Vec<Status>,
    pub only_new: bool,
    pub since: Timestamp,
    pub paths: PathFilter,
}

impl Filter {
    pub fn admits_item(&self, item: &Item, evidence: &[&Evidence]) -> bool {
        let has_status =
            if self.statuses.is_empty() { item.needs_attention() } else { self.statuses.contains(&item.status) };
        has_status
            && (item.new || !self.only_new)
            && self.admits(item.finding.class, item.finding.path.as_deref(), evidence)
    }

    /// A finding passes if any of its evidence does. One with none is about today, and its own path.
    pub fn admits(&self, class: Class, path: Option<&str>, evidence: &[&Evidence]) -> bool {
        let here = self.paths.admits(path.unwrap_or_default());
        let admits = |one: &&Evidence| {
            one.correction().map_or(here && one.at() >= self.since, |one| self.admits_correction(one))
        };
        (self.classes.is_empty() || self.classes.contains(&class))
            && (evidence.iter().any(admits) || (evidence.is_empty() && here))
    }

    pub fn admits_correction(&self, correction: &Correction) -> bool {
        correction.at >= self.since && self.paths.admits(&correction.path)
    }
}

/// Files, folders or globs from the root of the repository. Empty for all.
#[derive(Default)]
pub struct PathFilter(Vec<(String, Option<GlobMatcher>)>);

impl PathFilter {
    pub fn new(paths: Vec<String>) -> Result<Self> {
        let compile = |path: String| {
            let glob = path.contains(['*', '?']).then(|| paths::glob(&path, |glob| glob)).transpose();
            let glob =
                glob.map_err(|why| Refusal::new(format!("bad path pattern {path:?}: {why}"), "use * for any text"))?;
            Ok((path, glob))
        };
        paths.into_iter().map(compile).collect::<Result<_>>().map(Self)
    }

    pub fn admits(&self, path: &str) -> bool {
        let under = |prefix: &str| {
            prefix.is_empty() || path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.0.is_empty()
            || self
                .0
                .iter()
                .any(|(prefix, glob)| under(prefix) || glob.as_ref().is_some_and(|glob| glob.is_match(path)))
    }
}
