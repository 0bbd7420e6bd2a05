//! Globs in settings, which match names, addresses and branches.

use anyhow::Result;
use globset::GlobMatcher;

use crate::domain::{Refusal, paths};

/// A repeatable key, with the user's own values apart from the team's.
#[derive(Clone, Debug, Default)]
pub struct Layered {
    pub user: Patterns,
    pub shared: Patterns,
}

impl Layered {
    pub fn is_empty(&self) -> bool {
        self.user.0.is_empty() && self.shared.0.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.user.matches(text) || self.shared.matches(text)
    }
}

/// Globs that ignore case. Brackets are literal, since bots' addresses hold them.
#[derive(Clone, Default)]
pub struct Patterns(Vec<GlobMatcher>);

impl Patterns {
    pub fn new<'a>(key: &str, patterns: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let compile = |pattern: &str| {
            let literal_brackets = pattern.replace('[', r"\[").replace(']', r"\]");
            paths::glob(&literal_brackets, |glob| glob.case_insensitive(true).backslash_escape(true)).map_err(|why| {
                Refusal::new(format!("{key} has a bad pattern {pattern:?}: {why}"), "use * for any text")
            })
        };
        Ok(Self(patterns.into_iter().map(compile).collect::<Result<_, _>>()?))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|glob| glob.is_match(text))
    }
}

impl std::fmt::Debug for Patterns {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|glob| glob.glob().glob())).finish()
    }
}
