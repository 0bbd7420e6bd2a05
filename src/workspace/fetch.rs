//! Bringing pull request heads and review comments from the forge.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::Workspace;
use crate::agenda::FindingStore;
use crate::domain::{HeadsRemedy, Source, SourceName, SourceState};
use crate::git::Remote;
use crate::history::{self, Fetched, Progress};
use crate::intake::comments::{Batch, Recorded};

#[derive(Serialize, JsonSchema)]
pub struct FetchReport {
    #[serde(flatten)]
    pub heads: Fetched,
    /// The pull requests whose author, branch and labels were new, or had changed.
    pub pull_requests: usize,
    pub comments: Recorded,
    /// How much of the comments was read.
    pub sources: [Source; 1],
}

impl Workspace {
    pub fn fetch(
        &self,
        remote: &Remote<'_>,
        with_comments: bool,
        dry_run: bool,
        progress: &dyn Progress,
    ) -> Result<FetchReport> {
        let heads = history::fetch(&self.repo, &self.inputs()?, remote, dry_run, progress)?;
        let skipped = |why: &str| {
            let source = Source::new(SourceName::Comments, SourceState::Absent, format!("review comments: {why}"));
            (Batch::default(), source)
        };
        let (batch, source) = if !with_comments {
            skipped("skipped as asked")
        } else if let Some(forge) = remote.forge(self.settings.forge) {
            let batch = Batch::of_forge(&self.repo, &forge, &self.identities()?, progress)?;
            let source = batch.source();
            (batch, source)
        } else {
            skipped("skipped, since the remote is not on GitHub or GitLab (if it is, set improve.forge)")
        };
        let pull_requests = batch.record_pull_requests(&self.repo, dry_run)?;
        let has_new_work = !heads.fetched.is_empty() || pull_requests > 0;
        let comments = batch.record(&self.repo, &self.shared_inputs()?, has_new_work, dry_run, progress)?;
        Ok(FetchReport { heads, pull_requests, comments, sources: [source] })
    }
}

impl FetchReport {
    /// What the comments lack, if anything.
    pub fn gap(&self) -> Option<&Source> {
        self.sources.iter().find(|source| source.state != SourceState::Read)
    }

    /// Straight after a fetch, another fetch is no remedy for what is still missing, so this names the real cause.
    pub fn explain_gaps(&self, store: &mut FindingStore) {
        let remedy = if self.heads.offered == 0 { HeadsRemedy::FetchFromUpstream } else { HeadsRemedy::Nothing };
        for source in store.sources.iter_mut().filter(|source| source.state != SourceState::Read) {
            match (source.name, self.gap()) {
                (SourceName::PullRequests, _) => *source = store.summary.pulls_source(remedy),
                (SourceName::Comments, Some(gap)) => source.note.clone_from(&gap.note),
                _ => {}
            }
        }
    }
}
