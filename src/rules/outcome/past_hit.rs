//! A place in history at which a check hits, and the text around it.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::redact::redact;
use crate::domain::words::shorten;
use crate::domain::{Change, Oid, Timestamp};
use crate::git::Repo;
use crate::rules::check::run::MAX_QUOTED_CHARS;

/// How many lines are shown on each side of a hit.
const CONTEXT_LINES: u32 = 3;

#[derive(Clone, PartialEq)]
pub struct PastHit {
    pub change: Change,
    /// The commit that wrote it. For a check of which files changed, this is the first commit of the change.
    pub commit: Oid,
    /// When the change was begun.
    pub at: Timestamp,
    /// `None` if a person wrote it.
    pub agent: Option<String>,
    pub place: HitPlace,
}

/// Lines are counted from 0.
#[derive(Clone, PartialEq)]
pub enum HitPlace {
    Line { path: Arc<str>, blob: Oid, line: u32 },
    File { path: Arc<str> },
    Message { line: u32 },
}

/// A hit as it is shown, with its secrets removed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HitInContext {
    pub change: Change,
    pub commit: Oid,
    pub subject: String,
    pub at: Timestamp,
    /// `None` if a person wrote it.
    pub agent: Option<String>,
    /// `None` for a hit in the commit's message.
    pub path: Option<String>,
    /// Counted from 1. `None` if a file as a whole is the hit.
    pub line: Option<u32>,
    /// The hit's line, among those around it.
    pub context: Vec<NumberedLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NumberedLine {
    /// Counted from 1.
    pub line: u32,
    pub text: String,
}

impl HitInContext {
    /// Names the file and line, or the commit message.
    pub fn place(&self) -> String {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => format!("{path}:{line}"),
            (Some(path), None) => path.clone(),
            (None, _) => "the commit message".into(),
        }
    }

    /// The text of the hit's own line. It is empty if a file as a whole is the hit.
    pub fn text(&self) -> &str {
        self.context.iter().find(|line| Some(line.line) == self.line).map_or("", |line| line.text.trim())
    }
}

impl PastHit {
    pub fn in_context(&self, repo: &Repo) -> Result<HitInContext> {
        self.with_lines_around(repo, CONTEXT_LINES)
    }

    /// Returns the hit with `distance` lines on each side of it.
    pub fn with_lines_around(&self, repo: &Repo, distance: u32) -> Result<HitInContext> {
        let commit = repo.commit(self.commit)?;
        let (path, line, context) = match &self.place {
            HitPlace::Line { path, blob, line } => {
                let text = repo.text(*blob).map_err(|why| anyhow!("{path} at {} is {why}", self.commit.short()))?;
                (Some(path), Some(line), lines_around(text.as_str(), *line, distance))
            }
            HitPlace::File { path } => (Some(path), None, Vec::new()),
            HitPlace::Message { line } => (None, Some(line), lines_around(commit.message.trim_end(), *line, distance)),
        };
        Ok(HitInContext {
            change: self.change,
            commit: self.commit,
            subject: shorten(&redact(commit.subject()), MAX_QUOTED_CHARS),
            at: self.at,
            agent: self.agent.clone(),
            path: path.map(ToString::to_string),
            line: line.map(|line| line + 1),
            context,
        })
    }
}

fn lines_around(text: &str, line: u32, distance: u32) -> Vec<NumberedLine> {
    // The whole text is redacted, since a private key is known only by lines that may be far from the hit.
    let redacted = redact(text);
    let wanted = line.saturating_sub(distance)..=line + distance;
    let mut lines = Vec::new();
    for (number, text) in (0..).zip(redacted.lines()) {
        if wanted.contains(&number) {
            lines.push(NumberedLine { line: number + 1, text: shorten(text, MAX_QUOTED_CHARS) });
        }
    }
    lines
}
