//! Flags that several commands have in common.

use std::path::PathBuf;

use anyhow::Result;

use crate::agenda::inputs::objective::Linting;
use crate::agenda::{Filter, PathFilter};
use crate::domain::Since;
use crate::workspace::Workspace;

/// The flags that narrow evidence by time and place.
#[derive(clap::Args, Default)]
pub struct FilterFlags {
    /// Only evidence since a date, or within an age (24h, 30d) counted back from HEAD's commit date
    #[arg(long, value_name = "WHEN")]
    since: Option<Since>,

    /// Only evidence in these files, folders or globs
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
}

impl FilterFlags {
    pub fn filter(&self, workspace: &Workspace) -> Result<Filter> {
        Ok(Filter {
            since: self.since.unwrap_or(Since::All).cutoff(workspace.head.committer.time),
            paths: PathFilter::new(workspace.paths(&self.paths)?)?,
            ..Filter::default()
        })
    }
}

/// The flag that brings in linters' results.
#[derive(clap::Args, Default)]
pub struct SarifFlags {
    /// Also read this linter's SARIF report (repeatable)
    #[arg(long = "sarif", value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl SarifFlags {
    pub fn linting(&self) -> Linting<'_> {
        Linting { reports: &self.files, afresh: false }
    }
}
