use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::flags::{FilterFlags, SarifFlags};
use super::{Ui, fetch};
use crate::agenda::baseline::{Comparison, SavedAgenda};
use crate::agenda::inputs::objective::Linting;
use crate::agenda::{Agenda, Filter, Recipient, TriagedFinding};
use crate::domain::{Class, Source, SourceName, SourceState, Status};
use crate::report::{self, Page};
use crate::workspace::Workspace;

/// List the mistakes that your agent repeats, the strongest first
///
/// Reads history and changes nothing. Exits 0 whatever it finds.
#[derive(clap::Args, Default)]
#[command(after_help = "Example:\n  git improve agenda --fetch")]
pub struct Args {
    /// First bring the heads of merged pull requests, as `git improve fetch` does
    #[arg(long)]
    fetch: bool,

    /// Only findings of this class (repeatable)
    #[arg(long, value_delimiter = ',')]
    class: Vec<Class>,

    /// Only findings with this status, or `all` (repeatable) [default: open and regressed]
    #[arg(long, value_delimiter = ',', value_parser = statuses)]
    status: Vec<Statuses>,

    /// Only findings that appeared or regressed since the last capture
    #[arg(long)]
    new: bool,

    #[command(flatten)]
    scope: FilterFlags,

    #[command(flatten)]
    reports: SarifFlags,

    /// Say what is resolved, persisting and new since this earlier output of `--json`
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Show every item, not just the first few of each class
    #[arg(long)]
    all: bool,

    /// Also show near misses, and why each was rejected
    #[arg(long)]
    rejected: bool,

    #[arg(long, value_enum, default_value_t, help = "The form of the output")]
    format: Format,

    #[arg(long, value_enum, default_value_t, help = "The order of the items")]
    sort: Sort,

    /// Write to this file instead of printing
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    #[value(alias = "markdown")]
    Md,
    Json,
    Html,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Sort {
    /// By class, then severity, then strength
    #[default]
    Rank,
    /// The most recently seen first
    Recent,
}

#[derive(Serialize, JsonSchema)]
pub struct Compared<'a> {
    #[serde(flatten)]
    agenda: &'a Agenda<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<Comparison>,
}

type Statuses = Vec<Status>;

fn statuses(name: &str) -> Result<Statuses, &'static str> {
    let all = <Status as clap::ValueEnum>::value_variants().iter().copied();
    let named: Statuses = all.filter(|status| name == "all" || name == status.as_str()).collect();
    if named.is_empty() { Err("expected open, regressed, deferred, dismissed, resolved or all") } else { Ok(named) }
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let filter = Filter {
        classes: args.class.clone(),
        statuses: args.status.concat(),
        only_new: args.new,
        ..args.scope.filter(workspace)?
    };
    let baseline = args.baseline.as_deref().map(SavedAgenda::read).transpose()?;
    // Being offline is a gap to report, and no reason to withhold what is already here.
    let fetched = args.fetch.then(|| fetch::before_reading(workspace, ui));
    let recipient = if matches!(args.format, Format::Md | Format::Html) { Recipient::Team } else { Recipient::Owner };
    let mut store = workspace.findings_for(recipient, ui, Linting { afresh: true, ..args.reports.linting() })?;
    match &fetched {
        // JSON is the same for the same repository, however it came to be so.
        Some(Ok(fetched)) if !args.json && matches!(args.format, Format::Text) => fetched.explain_gaps(&mut store),
        Some(Ok(fetched)) => fetched.gap().into_iter().for_each(|gap| ui.status(format!("Not read: {}", gap.note))),
        _ => {}
    }
    if let Some(Err(error)) = fetched {
        ui.warn(format!("{error:#}"));
        store.sources.push(Source::new(
            SourceName::Fetch,
            SourceState::Failed,
            "new pull requests, since the fetch failed (run: git improve fetch)",
        ));
    }
    let mut agenda = store.agenda(&filter, args.rejected, recipient);
    if args.sort == Sort::Recent {
        agenda.items.sort_by_key(|item| std::cmp::Reverse(item.last_seen));
    }
    let baseline = baseline.map(|before| {
        let now = SavedAgenda::of(store.head, &store.sources, agenda.items.iter().map(|item| &item.finding));
        let is_hidden = |item: &&TriagedFinding| {
            item.status != Status::Resolved || store.is_kept_from(recipient, &item.finding.evidence)
        };
        let hidden = store.items.iter().filter(is_hidden).map(|item| item.finding.id);
        before.compare(&now, &hidden.chain(store.absorbed.values().flatten().copied()).collect())
    });
    let mut page = if args.output.is_some() { Page::new(false) } else { ui.page() };
    let text = match if args.json { Format::Json } else { args.format } {
        Format::Json => Ui::to_json(&Compared { agenda: &agenda, baseline })?,
        Format::Html => workspace.html_report(ui, &store, &agenda, &filter, args.all)?,
        Format::Text => {
            report::agenda::render(&mut page, &agenda, args.all);
            baseline.iter().for_each(|comparison| report::baseline::render(&mut page, comparison, args.all));
            page.as_str().into()
        }
        Format::Md => {
            page = Page::new(false);
            report::markdown::render(&mut page, &agenda, args.all);
            baseline.iter().for_each(|comparison| report::baseline::render_markdown(&mut page, comparison));
            page.as_str().into()
        }
    };
    match &args.output {
        Some(file) => ui.write_file(file, &text),
        None if page.as_str().is_empty() => ui.print(&text),
        None => ui.show(&page),
    }
}
