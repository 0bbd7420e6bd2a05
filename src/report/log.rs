//! The ledger as text.

use serde::Deserialize;
use serde_json::Value;

use super::page::{Page, Tone};
use crate::domain::words::shorten;
use crate::git::Commit;
use crate::ledger::Event;
use crate::ledger::revision::Attempt;

const GIST_WIDTH: usize = 160;

/// One commit of the ledger, and the events it added, each with its id.
pub struct LedgerCommit {
    pub commit: Commit,
    pub events: Vec<(String, Value)>,
}

pub fn render(page: &mut Page, runs: &[LedgerCommit], has_ledger: bool) {
    if runs.is_empty() {
        page.line(if has_ledger { "No event matches." } else { "Nothing is recorded. To start: git improve capture" });
    }
    for run in runs {
        page.heading(format!("{}  {}", run.commit.committer.time, run.commit.subject()));
        let mut events: Vec<_> = run.events.iter().collect();
        // The attempts of a revision come last, in the order in which they were made.
        events.sort_by_key(|(_, event)| event["revision"].is_string().then(|| event["sequence"].as_u64()));
        for (id, event) in events {
            page.text("  ").put(Tone::Id, format!("{id:.12}")).line(format!(
                "  {:<10}  {}",
                text(&event["type"]),
                gist(event)
            ));
            if event["type"] == Attempt::TYPE {
                render_attempt(page, id, event);
            }
        }
    }
}

fn render_attempt(page: &mut Page, id: &str, event: &Value) {
    match Attempt::deserialize(event) {
        Ok(attempt) => {
            for line in attempt.lines() {
                page.line(format!("{:16}{line}", ""));
            }
        }
        // The event's gist is listed already, so only its details are missing.
        Err(error) => log::debug!("skipped the details of the attempt {id}: {error}"),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Sums up an event of any type, known or not, by the fields that say most.
pub fn gist(event: &Value) -> String {
    let pr = event["pr"].as_u64().map(|number| format!("#{number}"));
    let fields =
        ["id", "finding", "status", "title", "path", "branch", "note", "text"].iter().map(|field| text(&event[field]));
    let parts: Vec<String> = fields.chain(pr).filter(|part| !part.is_empty()).collect();
    shorten(&parts.join("  "), GIST_WIDTH)
}
