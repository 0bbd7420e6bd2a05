//! The ledger as text.

use serde::Deserialize;
use serde_json::Value;

use super::{Page, Tone};
use crate::domain::words::shorten;
use crate::git::Commit;
use crate::ledger::Event;
use crate::ledger::revision::Attempt;

/// One commit of the ledger, and the events it added, each with its id.
pub struct Run {
    pub commit: Commit,
    pub events: Vec<(String, Value)>,
}

pub fn render(page: &mut Page, runs: &[Run], has_ledger: bool) {
    if runs.is_empty() {
        page.line(if has_ledger { "No event matches." } else { "Nothing is recorded. To start: git improve capture" });
    }
    for run in runs {
        page.heading(format!("{}  {}", run.commit.committer.time, run.commit.subject()));
        let mut events: Vec<_> = run.events.iter().collect();
        events.sort_by_key(|(_, event)| event["revision"].is_string().then(|| event["sequence"].as_u64()));
        for (id, event) in events {
            page.text("  ").put(Tone::Id, format!("{id:.12}")).line(format!(
                "  {:<10}  {}",
                text(&event["type"]),
                gist(event)
            ));
            let attempt = Attempt::deserialize(event).ok().filter(|_| event["type"] == Attempt::TYPE);
            attempt.iter().flat_map(Attempt::lines).for_each(|line| page.line(format!("{:16}{line}", "")));
        }
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The fields that say most, from an event of any type, known or not.
pub fn gist(event: &Value) -> String {
    let pr = event["pr"].as_u64().map(|number| format!("#{number}"));
    let fields =
        ["id", "finding", "status", "title", "path", "branch", "note", "text"].iter().map(|field| text(&event[field]));
    let parts: Vec<String> = fields.chain(pr).filter(|part| !part.is_empty()).collect();
    shorten(&parts.join("  "), 160)
}
