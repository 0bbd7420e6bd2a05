//! `git improve log`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::ui::Ui;
use crate::domain::{Episode, Oid};
use crate::ledger::{Damage, Event, EventFile, Ledger, LedgerScope};
use crate::report::log::{self, LedgerCommit};
use crate::workspace::Workspace;

/// Show what was recorded in the ledger, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve log --type triage")]
pub struct Args {
    /// Only this event, or those about this finding or piece of evidence
    id: Option<String>,

    /// Only events of this type, such as correction, finding, triage or note (repeatable)
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,

    /// Only the latest runs
    #[arg(short = 'n', long, value_name = "N")]
    max_count: Option<usize>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct LogReport {
    tip: Option<Oid>,
    /// Each as it is stored, with `event`, `run` and `recorded_at`.
    events: Vec<Map<String, Value>>,
    corrupt: Damage,
}

impl Args {
    fn selects(&self, entry: &EventFile) -> bool {
        let is_of_type = if self.types.is_empty() {
            // Episodes are most of a ledger's bytes, and say nothing in a line of text.
            self.json || entry.kind() != Episode::TYPE
        } else {
            self.types.iter().any(|kind| kind == entry.kind())
        };
        is_of_type && self.id.as_ref().is_none_or(|id| entry.is_named_by(id))
    }
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let ledger = Ledger::open(&workspace.repo, LedgerScope::Shared)?;
    let mut damage = Damage::new();
    let commits = selected_commits(&ledger, args, &mut damage)?;
    for record in &damage {
        ui.warn(format!("corrupt record {record}"));
    }
    if args.json {
        return ui.json(&LogReport { tip: ledger.tip, events: events_with_origin(&commits), corrupt: damage });
    }
    let mut page = ui.page();
    log::render(&mut page, &commits, ledger.exists());
    ui.show(&page)
}

/// Reads the events that the arguments select, by the commit that added them, the newest first.
fn selected_commits(ledger: &Ledger<'_>, args: &Args, damage: &mut Damage) -> Result<Vec<LedgerCommit>> {
    let mut commits = Vec::new();
    for run in ledger.runs() {
        let (commit, entries) = run?;
        if args.max_count.is_some_and(|most| commits.len() >= most) {
            break;
        }
        let mut events = Vec::new();
        for entry in entries.iter().filter(|entry| args.selects(entry)) {
            if let Some(event) = ledger.read::<Value>(std::slice::from_ref(entry), damage).pop() {
                events.push((entry.digest().to_owned(), event));
            }
        }
        if !events.is_empty() {
            commits.push(LedgerCommit { commit, events });
        }
    }
    Ok(commits)
}

fn events_with_origin(commits: &[LedgerCommit]) -> Vec<Map<String, Value>> {
    let mut all = Vec::new();
    for LedgerCommit { commit, events } in commits {
        for (id, event) in events {
            // An event that is no JSON object is listed by its origin alone.
            let mut fields = event.as_object().cloned().unwrap_or_default();
            fields.insert("event".into(), json!(id));
            fields.insert("run".into(), json!(commit.id));
            fields.insert("recorded_at".into(), json!(commit.committer.time));
            all.push(fields);
        }
    }
    all
}
