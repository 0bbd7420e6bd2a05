//! Bringing what a clone lacks from its remote: the team's ledger, notes, pull requests and review comments.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::Workspace;
use crate::agenda::FindingStore;
use crate::domain::{HeadsRemedy, Oid, RemoteUrl, Source, SourceName, SourceState};
use crate::git::Remote;
use crate::history::{self, Fetched, NOTES_REF, NotesFetched, Progress};
use crate::intake::comments::{self, Batch, Recorded};
use crate::ledger::{self, LedgerScope};

#[derive(Serialize, JsonSchema)]
pub struct FetchReport {
    #[serde(flatten)]
    pub heads: Fetched,
    /// The pull requests whose author, branch and labels were new, or had changed.
    pub pull_requests: usize,
    pub comments: Recorded,
    /// The events that only the remote's ledger had.
    pub ledger_events: usize,
    /// Whether the remote had newer notes in `refs/notes/ai`.
    pub line_notes: bool,
    /// The first says how much of the comments was read. Any others name what else could not be brought.
    pub sources: Vec<Source>,
    /// What would bring the heads that are still missing.
    #[serde(skip)]
    pub heads_remedy: HeadsRemedy,
}

/// What the refs that the team shares brought. The pull requests are still fetched if one of these fails.
#[derive(Default)]
struct SharedRefs {
    ledger_events: usize,
    has_new_notes: bool,
    gaps: Vec<Source>,
}

impl Workspace {
    pub fn fetch(
        &self,
        remote: &Remote<'_>,
        with_comments: bool,
        dry_run: bool,
        progress: &dyn Progress,
    ) -> Result<FetchReport> {
        // These come first, since they show more of the agent's work, and say how far the team has read the comments.
        let shared = self.fetch_shared_refs(remote, dry_run)?;
        let mut heads = history::fetch(&self.repo, &self.inputs()?, remote, dry_run, progress)?;
        let (batch, source) = self.read_forge(remote, with_comments, progress)?;
        let pull_requests = batch.record_pull_requests(&self.repo, dry_run)?;
        let mut sources = vec![source];
        sources.extend(shared.gaps);
        // What the forge says of a pull request can show that it was merged, or that it is an agent's.
        if pull_requests > 0 && !dry_run {
            match history::fetch(&self.repo, &self.inputs()?, remote, dry_run, progress) {
                Ok(more) => heads.add(more),
                Err(error) => sources.push(fetch_gap(format!("some pull request heads: {error:#}"))),
            }
        }
        let has_new_work = !heads.fetched.is_empty() || pull_requests > 0 || shared.has_new_notes;
        Ok(FetchReport {
            comments: batch.record(&self.repo, &self.shared_inputs()?, has_new_work, dry_run, progress)?,
            heads_remedy: heads_remedy(&heads, remote),
            heads,
            pull_requests,
            ledger_events: shared.ledger_events,
            line_notes: shared.has_new_notes,
            sources,
        })
    }

    fn fetch_shared_refs(&self, remote: &Remote<'_>, dry_run: bool) -> Result<SharedRefs> {
        let ledger_ref = LedgerScope::Shared.reference();
        let listed = remote.list(&[ledger_ref, NOTES_REF])?;
        let tip_of =
            |wanted: &str| -> Option<Oid> { listed.iter().find(|(name, _)| name == wanted).map(|&(_, tip)| tip) };
        let mut shared = SharedRefs::default();
        if let Some(tip) = tip_of(ledger_ref) {
            match ledger::receive(&self.repo, remote, tip, dry_run) {
                Ok(events) => shared.ledger_events = events,
                Err(error) => shared.gaps.push(fetch_gap(format!("the team's ledger: {error:#}"))),
            }
        }
        if let Some(tip) = tip_of(NOTES_REF) {
            match history::fetch_line_notes(&self.repo, remote, tip, dry_run) {
                Ok(NotesFetched::NothingNew) => {}
                Ok(NotesFetched::Updated) => shared.has_new_notes = true,
                Ok(NotesFetched::Diverged(theirs)) => shared.gaps.push(fetch_gap(format!(
                    "the remote's {NOTES_REF}, which has diverged from yours (run: git notes --ref=ai merge {})",
                    theirs.short()
                ))),
                Err(error) => shared.gaps.push(fetch_gap(format!("the remote's {NOTES_REF}: {error:#}"))),
            }
        }
        Ok(shared)
    }

    fn read_forge(&self, remote: &Remote<'_>, is_wanted: bool, progress: &dyn Progress) -> Result<(Batch, Source)> {
        let why_skipped = if !is_wanted {
            "skipped as asked"
        } else if let Some(forge) = comments::forge_of(remote, self.settings.forge) {
            let batch = Batch::of_forge(&self.repo, &forge, &self.identities()?, progress)?;
            let source = batch.source();
            return Ok((batch, source));
        } else {
            "skipped, since the remote is not on GitHub or GitLab (if it is, set improve.forge)"
        };
        let source = Source::new(SourceName::Comments, SourceState::Absent, format!("review comments: {why_skipped}"));
        Ok((Batch::default(), source))
    }
}

fn fetch_gap(note: String) -> Source {
    Source::new(SourceName::Fetch, SourceState::Failed, note)
}

fn heads_remedy(heads: &Fetched, remote: &Remote<'_>) -> HeadsRemedy {
    let keeps_none = RemoteUrl::parse(&remote.configured_url()).is_some_and(|url| url.keeps_no_heads());
    if heads.offered > 0 {
        HeadsRemedy::Nothing
    } else if keeps_none || remote.name == "upstream" {
        HeadsRemedy::NoneKept
    } else {
        HeadsRemedy::FetchFromUpstream
    }
}

impl FetchReport {
    pub fn comments_source(&self) -> &Source {
        &self.sources[0]
    }

    /// What could not be brought.
    pub fn gaps(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().filter(|source| source.state != SourceState::Read)
    }

    /// Straight after a fetch, another fetch is no remedy for what is still missing, so this names the real causes.
    pub fn explain_gaps(&self, store: &mut FindingStore) {
        explain_missing_heads(store, self.heads_remedy);
        for gap in self.gaps() {
            let about_comments = store.sources.iter_mut().find(|source| source.name == SourceName::Comments);
            match about_comments.filter(|_| gap.name == SourceName::Comments) {
                // Where there is no forge to ask, comments that came from a file are all that there is.
                Some(source) if gap.state == SourceState::Absent && source.state == SourceState::Read => {}
                Some(source) => *source = gap.clone(),
                None if gap.state == SourceState::Absent => {}
                None => store.sources.push(gap.clone()),
            }
        }
    }
}

/// Names a fetch that failed as a gap, and takes back the advice to fetch.
pub fn explain_failure(store: &mut FindingStore) {
    explain_missing_heads(store, HeadsRemedy::FetchFailed);
    for source in &mut store.sources {
        if source.name == SourceName::Comments && source.state != SourceState::Read {
            source.note = "review comments, since the fetch failed".into();
        }
    }
    store.sources.push(fetch_gap("new pull requests, since the fetch failed".into()));
}

fn explain_missing_heads(store: &mut FindingStore, remedy: HeadsRemedy) {
    for source in &mut store.sources {
        if source.name == SourceName::PullRequests && source.state != SourceState::Read {
            *source = store.summary.pulls_source(remedy);
        }
    }
}
