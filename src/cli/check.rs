use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Context, Ui, input};
use crate::domain::{MAX_FILE_BYTES, Oid, Refusal};
use crate::git::Side;
use crate::report::{self, Page};
use crate::rules::messages::{self, Message};
use crate::rules::unread::Unread;
use crate::rules::{Checker, Level, Problem, RuleSet, run};

/// Run the rules on added lines: by default, those of this branch and of uncommitted work
///
/// Rules about words also apply to the commit messages. Exits 1 if a rule with `level: error` is broken, and 2 if a rule cannot be read or the branch's base cannot be found.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve check origin/main..HEAD --format github")]
pub struct Args {
    /// What these commits add: A..B, or A for A..HEAD
    range: Option<String>,

    /// What is staged
    #[arg(long, conflicts_with = "range")]
    staged: bool,

    /// Also hold this pull request title to the rules about words
    #[arg(long, visible_alias = "title", value_name = "TEXT", allow_hyphen_values = true)]
    pr_title: Option<String>,

    /// And this pull request body
    #[arg(long, visible_alias = "body", value_name = "TEXT", allow_hyphen_values = true)]
    pr_body: Option<String>,

    /// Read the body, or a commit message, from a file, or - for stdin
    #[arg(long, visible_alias = "body-file", value_name = "FILE", conflicts_with = "pr_body")]
    pr_body_file: Option<PathBuf>,

    /// Exit 1 for any violation
    #[arg(long)]
    strict: bool,

    #[arg(long, value_enum, default_value_t, help = "The form of the output")]
    format: Format,

    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Github,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    #[serde(flatten)]
    outcome: &'a run::Outcome,
    base: Oid,
    problems: &'a [Problem],
}

pub fn run(context: &Context, ui: &Ui, args: &Args) -> Result<ExitCode> {
    let (repo, head) = (&context.repo, &context.head);
    let has_work_tree = repo.work_tree().is_some();
    ensure!(
        has_work_tree || !args.staged,
        Refusal::new("a bare repository has nothing staged", "give a range of commits")
    );
    let (known_base, side) = match &args.range {
        Some(range) => commits(context, range).map(|(base, side)| (Some(base), side))?,
        None if args.staged => (Some(head.id), Side::Index),
        None => (repo.known_fork_point(head.id)?, if has_work_tree { Side::WorkTree } else { Side::Commit(head.id) }),
    };
    let base = known_base.unwrap_or(head.id);
    let rules =
        if args.range.is_some() { RuleSet::committed(repo, head.tree)? } else { RuleSet::current(repo, head.tree)? };
    let checkers: Vec<&Checker> = rules.checkers().collect();
    let mut outcome = run::check(repo, &checkers, head.tree, base, side)?;
    outcome.skipped.extend(known_base.is_none().then_some(Unread::Commits));
    // What a merge in progress brings in was written elsewhere.
    for incoming in if args.range.is_none() { repo.merging() } else { Vec::new() } {
        let base = if args.staged { incoming } else { repo.fork_point(incoming)? };
        outcome.narrow_to(&run::check(repo, &checkers, head.tree, base, side)?);
    }
    if checkers.iter().any(|checker| messages::is_vocabulary(checker)) {
        let tip = if let Side::Commit(tip) = side { tip } else { head.id };
        let mut all = messages::of_commits(repo, base, tip)?;
        all.extend(given_messages(context, args)?);
        messages::check(&checkers, &all, &mut outcome);
    }
    let mut page = ui.page();
    match if args.json { Format::Json } else { args.format } {
        Format::Text => report::check::text(&mut page, &outcome, &rules),
        Format::Github => {
            page = Page::new(false);
            report::check::github(&mut page, &outcome);
        }
        Format::Sarif => ui.print(&format!("{:#}\n", report::check::sarif(&outcome, &rules)))?,
        Format::Json => ui.json(&Report { outcome: &outcome, base, problems: &rules.problems })?,
    }
    ui.print(page.as_str())?;
    super::rules::refuse_problems(&rules)?;
    ensure!(
        known_base.is_some(),
        Refusal::new(
            "cannot find the base of this branch, so its commits were not checked",
            "fetch the main branch and the history since it (in CI, fetch-depth: 0), or give a range such as BASE..HEAD"
        )
    );
    let says_no = outcome.violations.iter().any(|violation| args.strict || violation.level == Level::Error);
    Ok(ExitCode::from(u8::from(says_no)))
}

fn given_messages(context: &Context, args: &Args) -> Result<Vec<Message>> {
    let named = |name: &str, text: String| Message { name: name.into(), text };
    let mut given = Vec::from_iter(args.pr_title.clone().map(|title| named("pull request title", title)));
    given.extend(args.pr_body.clone().map(|body| named("pull request body", body)));
    if let Some(file) = &args.pr_body_file {
        let (text, name) = (input::read(file, MAX_FILE_BYTES)?, file.file_name().unwrap_or_default());
        given.push(match name == "COMMIT_EDITMSG" || name == "MERGE_MSG" {
            true => Message::being_edited(&context.repo, &text),
            false => named("pull request body", text),
        });
    }
    Ok(given)
}

/// The commit that a range starts from, and its end. What happened on the first side since they parted is left out.
fn commits(context: &Context, range: &str) -> Result<(Oid, Side)> {
    let (from, to) = range.split_once("...").or_else(|| range.split_once("..")).unwrap_or((range, ""));
    let resolve = |name: &str| if name.is_empty() { Ok(context.head.id) } else { context.repo.resolve(name) };
    let (from, to) = (resolve(from)?, resolve(to)?);
    let unrelated = || {
        Refusal::new(
            format!("the two ends of {range} share no history"),
            "in a shallow clone, run: git fetch --unshallow",
        )
    };
    Ok((context.repo.merge_base(from, to).ok_or_else(unrelated)?, Side::Commit(to)))
}
