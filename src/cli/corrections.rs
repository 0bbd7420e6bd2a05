use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::Ui;
use super::flags::FilterFlags;
use crate::domain::words::count;
use crate::domain::{Correction, EditType, EvidenceId, Source, Verdict};
use crate::history;
use crate::report;
use crate::workspace::Workspace;

/// List the places where a person corrected an agent, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve corrections --since 30d --type slop_removal src/")]
pub struct Args {
    #[command(flatten)]
    scope: FilterFlags,

    /// Only the work of agents whose name contains this
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// Only this type of edit (repeatable)
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<EditType>,

    /// Also list the edits that are not corrections, each with its reason
    #[arg(long)]
    all: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    sources: Vec<Source>,
    corrections: Vec<Correction>,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let filter = args.scope.filter(workspace)?;
    let store = workspace.findings(ui)?;
    let mut corrections: Vec<Correction> =
        store.corrections().filter(|one| one.verdict == Verdict::Correction).cloned().collect();
    if args.all {
        let every_edit = history::read_edits(&workspace.repo, &workspace.inputs()?, ui)?;
        // A review comment can show an edit to be a correction where history alone does not.
        let listed: BTreeSet<EvidenceId> = corrections.iter().map(|one| one.id).collect();
        corrections.extend(
            every_edit.into_iter().filter(|one| one.verdict != Verdict::Correction && !listed.contains(&one.id)),
        );
    }
    let sources = store.sources;
    let agent = args.agent.as_deref().unwrap_or_default().to_lowercase();
    corrections.retain(|one| {
        filter.admits_correction(one)
            && one.agent.name.to_lowercase().contains(&agent)
            && (args.types.is_empty() || args.types.contains(&one.edit_type))
    });
    corrections.sort_by(Correction::newest_first);
    if args.json {
        return ui.json(&Listing { sources, corrections });
    }
    let mut page = ui.page();
    page.line(format!("{} in what was read.", count(corrections.len(), if args.all { "edit" } else { "correction" })));
    report::agenda::render_sources(&mut page, &sources, corrections.is_empty());
    corrections.iter().for_each(|correction| report::evidence::render_patch(&mut page, correction));
    ui.show(&page)
}
