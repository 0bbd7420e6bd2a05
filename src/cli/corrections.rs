//! `git improve corrections`.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::flags::FilterFlags;
use super::ui::Ui;
use crate::domain::words::count;
use crate::domain::{Correction, EditType, EvidenceId, PrNumber, Source, Verdict};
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

    /// List rework instead: what an agent redid before its change landed
    #[arg(long, conflicts_with = "all")]
    rework: bool,

    /// Only the edits that were made in this pull request, or to its work
    #[arg(long, value_name = "N")]
    pr: Option<u32>,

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
        store.corrections().filter(|edit| edit.verdict == Verdict::Correction).cloned().collect();
    // The ledger can show an edit to be a correction where history alone does not.
    let correction_ids: BTreeSet<EvidenceId> = corrections.iter().map(|edit| edit.id).collect();
    let is_no_correction =
        |edit: &Correction| edit.verdict != Verdict::Correction && !correction_ids.contains(&edit.id);
    if args.rework {
        corrections = history::read_rework(&workspace.repo, &workspace.inputs()?, ui)?;
        corrections.retain(is_no_correction);
    } else if args.all {
        corrections.extend(workspace.every_edit(ui)?.into_iter().filter(is_no_correction));
    }
    let sources = store.sources;
    let agent = args.agent.as_deref().unwrap_or_default().to_lowercase();
    corrections.retain(|edit| {
        filter.admits_correction(edit)
            && edit.agent.name.to_lowercase().contains(&agent)
            && (args.types.is_empty() || args.types.contains(&edit.edit_type))
            && args.pr.map(PrNumber).is_none_or(|pr| edit.concerns(pr))
    });
    corrections.sort_by(Correction::newest_first);
    if args.json {
        return ui.json(&Listing { sources, corrections });
    }
    let mut page = ui.page();
    let noun = if args.rework {
        "reworked hunk"
    } else if args.all {
        "edit"
    } else {
        "correction"
    };
    page.line(format!("{} in what was read.", count(corrections.len(), noun)));
    report::sources::render(&mut page, &sources, corrections.is_empty());
    for correction in &corrections {
        report::evidence::render_patch(&mut page, correction);
    }
    ui.show(&page)
}
