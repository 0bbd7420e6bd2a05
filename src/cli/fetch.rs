use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Context, Output, Ui};
use crate::domain::words::{count, grouped, list_some};
use crate::domain::{Source, SourceState};
use crate::history::{self, Fetched};
use crate::intake::comments::{self, Batch, Recorded};

/// Bring the heads of merged pull requests, where most corrections are, and their review comments
///
/// Uses your own git and its credentials, and `gh` or `glab` for the comments. Brings only what is new. In a partial
/// clone it also brings the file contents that the agenda needs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve fetch upstream")]
pub struct Args {
    /// A remote or a URL [default: the remote that last brought heads, or origin]
    remote: Option<String>,

    /// Bring only the heads
    #[arg(long)]
    no_comments: bool,

    #[command(flatten)]
    output: Output,
}

const IN_A_FORK: &str = "in a fork, name the original's remote: git improve fetch upstream";

#[derive(Serialize, JsonSchema)]
pub struct Report {
    #[serde(flatten)]
    heads: Fetched,
    comments: Recorded,
    sources: [Source; 1],
}

pub fn run(context: &Context, ui: &Ui, args: &Args) -> Result<()> {
    let report = fetch(context, ui, args)?;
    let gaps = report.gap().map(|source| format!("Not read: {}", source.note));
    args.output.report(
        ui,
        &report,
        describe(&report, args.output.verb("Fetched", "Would fetch")).into_iter().chain(gaps),
    )
}

/// Fetches on behalf of another command, whose own result has stdout.
pub fn before_reading(context: &Context, ui: &Ui) -> Result<Report> {
    let args = Args { remote: None, no_comments: false, output: Output { dry_run: false, json: false } };
    let report = fetch(context, ui, &args)?;
    describe(&report, "Fetched").iter().for_each(|line| ui.status(line));
    Ok(report)
}

impl Report {
    /// What the comments lack, if anything.
    pub fn gap(&self) -> Option<&Source> {
        self.sources.iter().find(|source| source.state != SourceState::Read)
    }

    /// Straight after a fetch, the same one is no remedy for what is still missing.
    pub fn reword_gaps(&self, sources: &mut [Source]) {
        let remedy =
            if self.heads.offered == 0 { format!("({IN_A_FORK})") } else { "(the remote no longer has them)".into() };
        for source in sources.iter_mut().filter(|source| source.state != SourceState::Read) {
            source.note = match self.gap().filter(|gap| gap.name == source.name) {
                Some(gap) => gap.note.clone(),
                None => source.note.replace("(run: git improve fetch)", &remedy),
            };
        }
    }
}

fn fetch(context: &Context, ui: &Ui, args: &Args) -> Result<Report> {
    let (repo, dry_run) = (&context.repo, args.output.dry_run);
    let remote = context.forge_remote(args.remote.as_deref(), ui.shows_progress())?;
    let heads = history::fetch(repo, &context.inputs()?, &remote, dry_run, ui)?;
    let skipped = |why: &str| {
        (Batch::default(), Source::new(comments::SOURCE, SourceState::Absent, format!("review comments: {why}")))
    };
    let (batch, source) = match remote.forge(context.settings.forge) {
        _ if args.no_comments => skipped("skipped as asked"),
        None => skipped("skipped, since the remote is not on GitHub or GitLab (if it is, set improve.forge)"),
        Some(forge) => {
            let batch = Batch::of_forge(repo, &forge, &context.identities()?, ui)?;
            let source = batch.source();
            (batch, source)
        }
    };
    let comments = batch.record(repo, &context.shared_inputs()?, !heads.fetched.is_empty(), dry_run, ui)?;
    Ok(Report { heads, comments, sources: [source] })
}

fn describe(report: &Report, verb: &str) -> Vec<String> {
    let Report { heads: fetched, comments, sources: [source] } = report;
    let mut lines = vec![match fetched.offered {
        0 => format!("The remote offers no pull request heads ({IN_A_FORK})."),
        _ => format!(
            "{verb} {}; {} already here.",
            count(fetched.fetched.len(), "pull request head"),
            grouped(fetched.already_present)
        ),
    }];
    if fetched.blobs > 0 {
        lines.push(format!("{verb} {} that this partial clone lacked.", count(fetched.blobs, "file version")));
    }
    if !fetched.unavailable.is_empty() && fetched.offered > 0 {
        lines.push(format!("The remote has no head for {}.", list_some(&fetched.unavailable, 5)));
    }
    if matches!(source.state, SourceState::Read | SourceState::Partial) {
        lines.extend(describe_comments(comments, verb));
    }
    lines
}

pub fn describe_comments(recorded: &Recorded, verb: &str) -> Vec<String> {
    let Recorded { new, edited, unchanged, corrections, skipped, .. } = *recorded;
    let mut lines = vec![format!(
        "{verb} {}; {} edited, {} already here.",
        count(new, "new comment"),
        grouped(edited),
        grouped(unchanged)
    )];
    if corrections > 0 {
        lines.push(format!("{} answered a comment.", count(corrections, "correction")));
    }
    let left_out = [
        (skipped.bots, "by bots"),
        (skipped.outsiders, "by people not known as maintainers (see improve.reviewer)"),
        (skipped.unreadable, "unreadable"),
    ];
    let left_out =
        left_out.iter().filter(|(number, _)| *number > 0).map(|(number, why)| format!("{} {why}", grouped(*number)));
    lines.extend(Some(list_some(left_out, 3)).filter(|list| !list.is_empty()).map(|list| format!("Left out: {list}.")));
    lines
}
