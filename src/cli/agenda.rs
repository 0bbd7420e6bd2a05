//! `git improve agenda`.

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::fetch;
use super::flags::{FilterFlags, SarifFlags};
use super::ui::Ui;
use crate::agenda::baseline::{Comparison, SavedAgenda};
use crate::agenda::inputs::objective::Linting;
use crate::agenda::{Agenda, Filter, FindingStore, Order, Recipient};
use crate::assist::distill;
use crate::domain::{Class, Source, Status};
use crate::report::agenda::Extent;
use crate::report::{self, Page};
use crate::workspace::Workspace;
use crate::workspace::fetch::{FetchReport, explain_failure};

/// See what your agent keeps getting wrong, and what to do about it next
///
/// It shows at most five findings to act on, and counts the rest. It changes no file, and exits 0 whatever it finds.
/// Plain `git improve` does the same.
#[derive(clap::Args, Default)]
#[command(after_help = "Example:\n  git improve agenda --fetch")]
pub struct Args {
    /// First bring pull requests, their comments and the team's ledger, as `git improve fetch` does
    #[arg(long)]
    fetch: bool,

    /// First record what your agents' recent transcripts show, as `git improve scan --write` does
    #[arg(long)]
    scan: bool,

    /// List the findings of this class (repeatable)
    #[arg(long, value_delimiter = ',')]
    class: Vec<Class>,

    /// List the findings with this status, or `all` (repeatable) [default: open and regressed]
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

    /// List every finding, and say in full what could not be read
    #[arg(long)]
    all: bool,

    /// Also show near misses, and why each was rejected
    #[arg(long)]
    rejected: bool,

    #[arg(long, value_enum, default_value_t, help = "The form of the output")]
    format: AgendaFormat,

    #[arg(long, value_enum, default_value_t, help = "The order of the findings")]
    sort: Order,

    /// Write to this file instead of printing
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum AgendaFormat {
    #[default]
    Text,
    #[value(alias = "markdown")]
    Md,
    Json,
    Html,
}

#[derive(Serialize, JsonSchema)]
pub struct AgendaReport<'a> {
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
    let scanned = if args.scan { workspace.scan_for_agenda(ui)? } else { Vec::new() };
    let recipient =
        if matches!(args.format, AgendaFormat::Md | AgendaFormat::Html) { Recipient::Team } else { Recipient::Owner };
    let mut store = workspace.findings_for(recipient, ui, Linting { afresh: true, ..args.reports.linting() })?;
    if let Some(fetched) = fetched {
        report_fetch(ui, args, fetched, &mut store);
    }
    report_transcripts(workspace, ui, args, scanned, &mut store);
    workspace.rank(&mut store);
    let mut agenda = store.agenda(&filter, args.rejected, recipient);
    agenda.sort(args.sort);
    agenda.is_just_fetched = args.fetch;
    if recipient == Recipient::Owner {
        agenda.unread_by_model = Some(distill::count_unread(&workspace.repo, &store)?);
    }
    let baseline = baseline.map(|before| compare(&before, &store, &agenda, recipient));
    let mut page = if args.output.is_some() { Page::new(false) } else { ui.page() };
    let text = match if args.json { AgendaFormat::Json } else { args.format } {
        AgendaFormat::Json => Ui::to_json(&AgendaReport { agenda: &agenda, baseline })?,
        AgendaFormat::Html => workspace.html_report(ui, &store, &agenda, &filter, args.all)?,
        AgendaFormat::Text => {
            let extent = if args.all {
                Extent::Everything
            } else if agenda.is_a_selection {
                Extent::EachClass
            } else {
                Extent::FirstScreen
            };
            report::agenda::render(&mut page, &agenda, extent);
            if let Some(comparison) = &baseline {
                report::baseline::render(&mut page, comparison, args.all);
            }
            page.as_str().into()
        }
        AgendaFormat::Md => {
            page = Page::new(false);
            report::markdown::render(&mut page, &agenda, args.all);
            if let Some(comparison) = &baseline {
                report::baseline::render_markdown(&mut page, comparison);
            }
            page.as_str().into()
        }
    };
    match &args.output {
        Some(file) => ui.write_file(file, &text),
        None if page.as_str().is_empty() => ui.print(&text),
        None => ui.show(&page),
    }
}

/// Says what `--fetch` could not bring.
fn report_fetch(ui: &Ui, args: &Args, fetched: Result<FetchReport>, store: &mut FindingStore) {
    let is_text = !args.json && matches!(args.format, AgendaFormat::Text);
    match fetched {
        Ok(fetched) if is_text => fetched.explain_gaps(store),
        // The other formats are the same for the same repository, fetched just now or not. So the gap goes to stderr.
        Ok(fetched) => {
            for gap in fetched.gaps() {
                ui.status(format!("Not read: {}", gap.note));
            }
        }
        Err(error) => {
            ui.warn(format!("{error:#}"));
            explain_failure(store);
        }
    }
}

/// Says what `--scan` could not read or, without that flag, that there are transcripts to read.
fn report_transcripts(workspace: &Workspace, ui: &Ui, args: &Args, scanned: Vec<Source>, store: &mut FindingStore) {
    // Transcripts are private to this machine, so only the text is about them. A baseline is compared by its sources.
    if args.json || !matches!(args.format, AgendaFormat::Text) || args.baseline.is_some() {
        ui.warn_of_gaps(&scanned);
    } else if args.scan {
        store.sources.extend(scanned);
    } else {
        store.sources.extend(workspace.unread_transcripts());
    }
}

/// Compares the agenda with a saved one. A finding that is only hidden, or is part of another, is not resolved.
fn compare(before: &SavedAgenda, store: &FindingStore, agenda: &Agenda<'_>, recipient: Recipient) -> Comparison {
    let now = SavedAgenda::of(store.head, &store.sources, agenda.items.iter().map(|triaged| &triaged.finding));
    let unresolved = store.items.iter().filter(|triaged| {
        triaged.status != Status::Resolved || store.is_kept_from(recipient, &triaged.finding.evidence)
    });
    let other_places = store.other_places.values().flatten().map(|place| place.id);
    let absorbed = store.absorbed.values().flatten().copied().chain(other_places);
    before.compare(&now, &unresolved.map(|triaged| triaged.finding.id).chain(absorbed).collect())
}
