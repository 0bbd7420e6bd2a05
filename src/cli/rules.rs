use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::check_args::CheckArgs;
use super::{Context, Output, Ui, propose};
use crate::domain::Source;
use crate::domain::words::count;
use crate::domain::{Correction, Refusal};
use crate::history::History;
use crate::report::rules::{Row, audit, render};
use crate::rules::Problem;
use crate::rules::effect::Effect;
use crate::rules::{Arrival, Checker, List, Rule, RuleId, RuleSet, Timeline, export};

/// List, test, retire or export the rules in .improve/rules
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git improve rules list --audit
  git improve rules show no-sleep
  git improve rules test --regex 'waitForTimeout\\('
  git improve rules retire no-sleep --reason \"The linter checks this now\"
  git improve rules export --output ast-grep/rules")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Each rule, and how often the agent broke it before and after it arrived
    List {
        /// Ask which rules today's models no longer need
        #[arg(long)]
        audit: bool,

        #[command(flatten)]
        view: View,
    },
    /// One rule in full
    Show {
        /// The rule
        id: String,

        #[command(flatten)]
        view: View,
    },
    /// Backtest rules, or a check given here, against history
    Test {
        /// The rules to test [default: all]
        #[arg(value_name = "ID", conflicts_with_all = ["regex", "pattern", "construct"])]
        ids: Vec<String>,

        #[command(flatten)]
        check: CheckArgs,

        #[command(flatten)]
        view: View,
    },
    /// Stage the removal of a rule, its cases and its sentence
    Retire {
        /// The rule
        id: String,

        /// Why, for the commit message
        #[arg(long)]
        reason: Option<String>,

        /// The branch to stage [default: improve/retire- and the id]
        #[arg(long, value_name = "NAME")]
        branch: Option<String>,

        #[command(flatten)]
        output: Output,
    },
    /// Print the checks as ast-grep rules
    Export {
        /// Write one file for each rule in this folder instead
        #[arg(long = "output", value_name = "FOLDER")]
        folder: Option<PathBuf>,

        #[command(flatten)]
        output: Output,
    },
}

#[derive(clap::Args)]
struct View {
    /// Compare before and after this commit, for a rule that is older than its file
    #[arg(long, value_name = "COMMIT")]
    since: Option<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    rules: Vec<Row<'a>>,
    problems: &'a [Problem],
    sources: &'a [Source],
}

#[derive(Serialize, JsonSchema)]
pub struct Exported<'a> {
    /// In ast-grep's format.
    rules: Vec<Value>,
    /// The rules that ast-grep cannot express.
    skipped: Vec<&'a RuleId>,
}

pub fn run(context: &Context, ui: &Ui, args: &Args) -> Result<()> {
    let (repo, tree) = (&context.repo, context.head.tree);
    let set = if matches!(args.action, Action::Test { .. }) {
        RuleSet::current(repo, tree)?
    } else {
        RuleSet::committed(repo, tree)?
    };
    set.problems.iter().for_each(|problem| ui.warn(problem.to_string()));
    let all: Vec<_> = set.rules.iter().collect();
    match &args.action {
        Action::List { audit, view } => report(context, ui, &set, &all, view, false, *audit),
        Action::Show { id, view } => report(context, ui, &set, &[set.find(id)?], view, true, false),
        Action::Test { ids, check, view } => match check.check(None) {
            Some(given) => {
                let id: RuleId = "given".parse().map_err(anyhow::Error::msg)?;
                let rule = Rule {
                    check: Some(given),
                    paths: List(check.paths.clone()),
                    ..Rule::new(id, "The check on the command line".into())
                };
                let checker = Checker::new(rule)
                    .map_err(|flaw| Refusal::new(flaw.cause, "see docs/rules.md for the forms of a check"))?;
                report(context, ui, &set, &[&(String::new(), checker)], view, true, false)
            }
            None if ids.is_empty() => report(context, ui, &set, &all, view, true, false),
            None => report(
                context,
                ui,
                &set,
                &ids.iter().map(|id| set.find(id)).collect::<Result<Vec<_>>>()?,
                view,
                true,
                false,
            ),
        },
        Action::Retire { id, reason, branch, output } => {
            let (path, checker) = set.find(id)?;
            let step = crate::propose::retire(repo, tree, path, &checker.rule, reason.as_deref())?;
            propose::stage_and_report(context, ui, vec![step], Vec::new(), branch.as_deref(), *output)
        }
        Action::Export { folder, output } => export_rules(context, ui, &set, folder.as_ref(), *output),
    }
}

/// A gate that could not run every rule must not pass.
pub fn refuse_problems(set: &RuleSet) -> Result<()> {
    let problems: Vec<String> = set.problems.iter().map(ToString::to_string).collect();
    ensure!(
        problems.is_empty(),
        Refusal::new(problems.join("\n"), "the other rules were run; fix this to run them all")
    );
    Ok(())
}

fn report(
    context: &Context,
    ui: &Ui,
    set: &RuleSet,
    rules: &[&(String, Checker)],
    view: &View,
    with_backtest: bool,
    with_audit: bool,
) -> Result<()> {
    let (repo, head, board) = (&context.repo, &context.head, context.board(ui)?);
    let since = view.since.as_deref().map(|since| Arrival::of(repo, since)).transpose()?;
    let history =
        if rules.iter().any(|(_, checker)| checker.is_checked()) { context.lines(ui)? } else { History::default() };
    let (timeline, corrections): (_, Vec<&Correction>) =
        (Timeline::read(repo, head, head.committer.time)?, board.corrections().collect());
    let trial = context.trial(&history, &corrections);
    let mut rows = Vec::new();
    for (file, checker) in rules {
        let rule = &checker.rule;
        let start = since.or_else(|| timeline.start(repo, file, rule)).filter(|_| checker.is_checked());
        let effect = start.map(|start| Effect::measure(repo, &history, checker, start.at));
        let finding = board.items.iter().find(|item| Some(item.finding.id) == rule.finding);
        let evidence: Option<Vec<&Correction>> = finding.map(|item| board.corrections_of(&item.finding));
        let about_it = board.items.iter().filter(|item| {
            item.finding.class == crate::domain::Class::RuleHealth && item.finding.path.as_ref() == Some(file)
        });
        rows.push(Row {
            rule,
            file,
            checked: checker.is_checked(),
            backtest: with_backtest
                .then(|| trial.run(checker, evidence.as_deref().filter(|evidence| !evidence.is_empty()))),
            health: about_it.map(|item| format!("{}: {}", item.finding.title, item.finding.support)).collect(),
            audit: with_audit.then(|| audit(rule, effect.as_ref())),
            effect,
        });
    }
    if view.json {
        return ui.json(&Report { rules: rows, problems: &set.problems, sources: &board.sources });
    }
    let mut page = ui.page();
    render(&mut page, &rows);
    page.gap();
    crate::report::agenda::render_sources(&mut page, &board.sources, false);
    ui.show(&page)
}

fn export_rules(context: &Context, ui: &Ui, set: &RuleSet, folder: Option<&PathBuf>, output: Output) -> Result<()> {
    let files = context.repo.files(context.head.tree)?;
    let (mut exported, mut skipped, mut documents) = (Vec::new(), Vec::new(), Vec::new());
    for checker in set.checkers() {
        let rules = export::to_ast_grep(checker, &files);
        let yaml = rules.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?.join("---\n");
        if rules.is_empty() {
            ui.warn(format!("{} is left out: ast-grep cannot express it", checker.rule.id));
            skipped.push(&checker.rule.id);
            continue;
        }
        if let Some(folder) = folder.filter(|_| !output.dry_run) {
            let path = folder.join(format!("{}.yml", checker.rule.id));
            context.repo.ensure_no_way_out(&path)?;
            std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::write(&path, &yaml))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        exported.extend(rules);
        documents.push(yaml);
    }
    match folder {
        None if !output.json => ui.print(&documents.join("---\n")),
        _ => output.report(
            ui,
            &Exported { rules: exported, skipped },
            [format!("{} {}.", output.verb("Wrote", "Would write"), count(documents.len(), "file"))],
        ),
    }
}
