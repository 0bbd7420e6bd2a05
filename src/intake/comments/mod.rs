//! Pull requests and their review comments. Comments are read from a forge or a file, kept if a maintainer or a review
//! bot wrote them, and tied to the edits they caused.

mod api;
mod cursor;
mod feeds;
mod locate;
mod pulls;
mod store;
mod wire;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use self::api::Api;
use self::cursor::Cursor;
use self::feeds::Feeds;
pub use self::locate::forge_of;
pub use self::pulls::pull_requests;
pub use self::store::StoredComments;
use self::wire::{Standing, Wire};
use crate::domain::comment::Comment;
use crate::domain::pull_request::PullRequest;
use crate::domain::{Correction, EventKey, Forge, PrNumber, Refusal, Source, SourceName, SourceState};
use crate::git::Repo;
use crate::history::{self, EditsInPulls, Identities, Inputs, Progress, ReviewRequests};
use crate::ledger::{Damage, Event, Ledger, LedgerScope, Record};

pub const MAX_FILE_BYTES: usize = 64 << 20;

/// The recorded comments that may have asked for an edit.
pub fn review_requests(ledger: &Ledger<'_>) -> Result<ReviewRequests> {
    // The agenda reads the same comments, and names those that are corrupt.
    let stored = StoredComments::read(ledger, &mut Damage::new())?;
    Ok(ReviewRequests::among(stored.comments.into_values()))
}

fn awaits_answer(comment: &Comment) -> bool {
    comment.pr.is_some() && comment.answered_by.is_none() && !comment.is_reply
}

/// Identifies the account and the settings that decide who is taken for a maintainer.
fn reader(api: &Api<'_>, identities: &Identities) -> Option<EventKey> {
    // A CI job's token has no account, but every job of a repository sees the same.
    let viewer = api.viewer().or_else(|| std::env::var_os("CI").map(|_| "CI".into()))?;
    Some(EventKey::of(&["reader", &viewer, &format!("{:?}", identities.settings.reviewers)]))
}

/// What one reading brought, before anything is recorded.
#[derive(Default)]
pub struct Batch {
    pull_requests: Vec<PullRequest>,
    comments: Vec<Comment>,
    skipped: Skipped,
    cursor: Option<Cursor>,
    /// Why the reading ended early.
    pub failure: Option<String>,
}

/// Comments that are counted and not kept.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Skipped {
    pub bots: usize,
    pub outsiders: usize,
    /// Objects that are not comments at all.
    pub unreadable: usize,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Recorded {
    pub new: usize,
    pub edited: usize,
    pub unchanged: usize,
    /// Edits by the agent that a comment asked for.
    pub corrections: usize,
    pub skipped: Skipped,
    #[serde(skip)]
    pub records: Vec<Record>,
}

impl Batch {
    /// Comments as the forge's API gives them: in an array, one to a line, or in pages back to back.
    pub fn of_text(text: &str, pr: Option<PrNumber>, command: &str, identities: &Identities) -> Result<Self> {
        let hint = "give a JSON array or JSON Lines, as from: gh api --paginate repos/OWNER/NAME/issues/7/comments";
        let mut batch = Self::default();
        for value in serde_json::Deserializer::from_str(text).into_iter::<Value>() {
            let value =
                value.map_err(|error| Refusal::new(format!("the comments are not valid JSON: {error}"), hint))?;
            batch.add(&value, &Wire { pr, command, identities, page: None, members: None });
        }
        let Skipped { bots, outsiders, unreadable } = batch.skipped;
        if unreadable > 0 && batch.comments.len() + bots + outsiders == 0 {
            bail!(Refusal::new("nothing in the file is a comment: none has a `body`", hint));
        }
        Ok(batch)
    }

    /// What is new since the last reading.
    pub fn of_forge(repo: &Repo, forge: &Forge, identities: &Identities, progress: &dyn Progress) -> Result<Self> {
        progress.stage("Reading review comments", 0);
        // A corrupt cursor only makes the reading start earlier.
        let mut recorded: Vec<Cursor> = Ledger::open(repo, LedgerScope::Shared)?.all(&mut Damage::new())?;
        recorded.sort_by_key(|cursor| cursor.sequence);
        let api = Api::new(forge);
        let mut cursor = Cursor::start(&recorded, &forge.name(), reader(&api, identities));
        let mut feeds = Feeds::new(api, identities);
        let outcome = feeds.since(&mut cursor, progress);
        let has_begun = feeds.has_begun();
        let mut batch = Self { failure: outcome.err().map(|unread| unread.reason), ..feeds.batch };
        cursor.is_complete = batch.failure.is_none();
        cursor.sequence = recorded.last().map_or(0, |latest| latest.sequence);
        if has_begun && recorded.last() != Some(&cursor) {
            batch.cursor = Some(Cursor { sequence: cursor.sequence.saturating_add(1), ..cursor });
        }
        progress.finish();
        Ok(batch)
    }

    pub fn of_pull(forge: &Forge, pr: PrNumber, identities: &Identities) -> Self {
        let mut feeds = Feeds::new(Api::new(forge), identities);
        let outcome = feeds.pull(pr);
        Self { failure: outcome.err().map(|unread| unread.reason), ..feeds.batch }
    }

    fn add(&mut self, value: &Value, wire: &Wire<'_>) {
        for standing in wire.read(value) {
            match standing {
                Standing::Trusted(comment) => self.comments.push(*comment),
                Standing::Bot => self.skipped.bots += 1,
                Standing::Outsider => self.skipped.outsiders += 1,
                Standing::Unreadable => self.skipped.unreadable += 1,
            }
        }
    }

    /// How far the reading got.
    pub fn source(&self) -> Source {
        let pending = self.cursor.as_ref().map_or(0, |cursor| cursor.pending.len());
        match &self.failure {
            Some(failure) if self.cursor.is_none() && self.comments.is_empty() => {
                Source::new(SourceName::Comments, SourceState::Failed, format!("review comments: {failure}"))
            }
            Some(failure) => {
                Source::new(SourceName::Comments, SourceState::Partial, format!("some review comments: {failure}"))
            }
            None if pending > 0 => {
                Source::new(SourceName::Comments, SourceState::Partial, store::pending_note(pending))
            }
            None => Source::new(SourceName::Comments, SourceState::Read, "review comments"),
        }
    }

    /// Records the pull requests, and returns how many were new or had changed. This comes before [`Self::record`],
    /// since they tell whose lines a comment is on.
    pub fn record_pull_requests(&self, repo: &Repo, dry_run: bool) -> Result<usize> {
        let records = pulls::new_records(&Ledger::open(repo, LedgerScope::Shared)?, &self.pull_requests)?;
        let nothing_else = history::recent::Captured::default();
        Ok(super::record(repo, &nothing_else, records, "Read pull requests", dry_run)?.len())
    }

    /// Records the comments, the corrections that they caused and the cursor in one commit, so that the cursor is
    /// never ahead of the comments. With `has_new_commits`, older comments may have found their answer too.
    pub fn record(
        self,
        repo: &Repo,
        inputs: &Inputs,
        has_new_commits: bool,
        dry_run: bool,
        progress: &dyn Progress,
    ) -> Result<Recorded> {
        let ledger = Ledger::open(repo, LedgerScope::Shared)?;
        let mut stored = StoredComments::read(&ledger, &mut Damage::new())?;
        let mut recorded = Recorded { skipped: self.skipped, ..Recorded::default() };
        let mut changed = Vec::new();
        for comment in self.comments {
            let id = comment.id;
            let is_known = stored.comments.contains_key(&id);
            if !stored.update(comment) {
                recorded.unchanged += 1;
                continue;
            }
            changed.push(id);
            if is_known {
                recorded.edited += 1;
            } else {
                recorded.new += 1;
            }
        }
        let mut captured = history::recent::Captured::default();
        let unanswered = stored.comments.values_mut().filter(|comment| awaits_answer(comment));
        let unanswered: Vec<&mut Comment> = unanswered.collect();
        if !unanswered.is_empty() && (has_new_commits || !changed.is_empty()) {
            let edits = history::read_possible_answers(repo, inputs, progress)?;
            let edits = EditsInPulls::new(repo, &edits);
            for comment in unanswered {
                let answer = edits.answer(comment);
                captured.corrections.extend(answer.requested);
                if answer.commit.is_some() {
                    comment.answered_by = answer.commit;
                    changed.push(comment.id);
                }
            }
        }
        let mut more = Record::each(changed.iter().filter_map(|id| stored.comments.get(id)))?;
        more.extend(Record::each(&self.cursor)?);
        recorded.records = super::record(repo, &captured, more, "Read review comments", dry_run)?;
        recorded.corrections = recorded.records.iter().filter(|record| record.kind == Correction::TYPE).count();
        progress.finish();
        Ok(recorded)
    }
}
