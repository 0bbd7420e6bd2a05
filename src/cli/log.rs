use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Ui;
use crate::domain::{Episode, Oid};
use crate::ledger::{Damage, Event, EventFile, Ledger, LedgerScope};
use crate::report::log::{self, Run};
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
pub struct Report {
    tip: Option<Oid>,
    /// Each as it is stored, with `event`, `run` and `recorded_at`.
    events: Vec<Map<String, Value>>,
    corrupt: Damage,
}

impl Args {
    fn selects(&self, entry: &EventFile) -> bool {
        let is_of_type = match self.types.is_empty() {
            // Episodes are most of a ledger's bytes, and say nothing in a line of text.
            true => self.json || entry.kind() != Episode::TYPE,
            false => self.types.iter().any(|kind| kind == entry.kind()),
        };
        is_of_type && self.id.as_ref().is_none_or(|id| entry.is_named_by(id))
    }
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let ledger = Ledger::open(&workspace.repo, LedgerScope::Shared)?;
    let (mut runs, mut damage) = (Vec::new(), Damage::new());
    for run in ledger.runs() {
        let (commit, mut entries) = run?;
        entries.retain(|entry| args.selects(entry));
        if args.max_count.is_some_and(|most| runs.len() >= most) {
            break;
        }
        let read = |entry| Some((entry, ledger.read::<Value>(std::slice::from_ref(entry), &mut damage).pop()?));
        let events: Vec<_> =
            entries.iter().filter_map(read).map(|(entry, event)| (entry.digest().to_owned(), event)).collect();
        runs.extend((!events.is_empty()).then_some(Run { commit, events }));
    }
    damage.iter().for_each(|record| ui.warn(format!("corrupt record {record}")));
    if args.json {
        let with_origin = |run: &Run, (id, event): &(String, Value)| {
            let mut event = event.as_object().cloned().unwrap_or_default();
            event.extend([
                ("event".into(), json!(id)),
                ("run".into(), json!(run.commit.id)),
                ("recorded_at".into(), json!(run.commit.committer.time)),
            ]);
            event
        };
        let events: Vec<_> =
            runs.iter().flat_map(|run| run.events.iter().map(|event| with_origin(run, event))).collect();
        return ui.json(&Report { tip: ledger.tip, events, corrupt: damage });
    }
    let mut page = ui.page();
    log::render(&mut page, &runs, ledger.exists());
    ui.show(&page)
}
