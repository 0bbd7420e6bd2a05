use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::check_args::CheckArgs;
use super::{Context, Output, Ui};
use crate::agenda::Board;
use crate::domain::words::count;
use crate::domain::{Correction, FindingId, ProposalId, Refusal};
use crate::propose::{self, Proposer, Skipped, Step, Wording, proposals};
use crate::rules::backtest::Trial;
use crate::rules::instructions::Instructions;
use crate::rules::{RuleId, RuleSet};

/// Stage rules as a branch, one commit each, for a person to merge
///
/// Every check is backtested first. With no ids it stages only what history validates, which suits a nightly job.
/// Your work tree, index and HEAD are not touched.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve propose 3f9a1c b71e02")]
pub struct Args {
    /// Findings to answer, even if their evidence is thin
    #[arg(value_name = "ID")]
    ids: Vec<String>,

    /// Word the rule yourself; with no id, write a new one
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,

    #[command(flatten)]
    check: CheckArgs,

    /// Stage the sentence alone
    #[arg(long, conflicts_with_all = ["regex", "pattern", "construct"])]
    no_check: bool,

    /// The rule's id
    #[arg(long)]
    name: Option<RuleId>,

    /// The branch to stage [default: improve/ and the rule's id]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,

    #[command(flatten)]
    output: Output,
}

pub fn run(context: &Context, ui: &Ui, args: &Args) -> Result<()> {
    let board = context.board(ui)?;
    let items: Vec<_> = args.ids.iter().map(|id| board.item(id)).collect::<Result<_>>()?;
    let example = items.first().and_then(|item| board.evidence(&item.finding.evidence).first()?.correction());
    let check = args.check.check(example.map(|one| one.path.as_str()));
    let wording = Wording {
        name: args.name.clone(),
        text: args.text.clone(),
        check,
        no_check: args.no_check,
        paths: args.check.paths.clone(),
    };
    ensure!(
        items.len() <= 1 || !(wording.is_given() || args.name.is_some()),
        Refusal::new("a wording fits one rule", "name one finding at a time")
    );
    let (history, corrections): (_, Vec<&Correction>) = (context.lines(ui)?, board.corrections().collect());
    ui.warn_of_gaps(&board.sources);
    let mut proposer = proposer(context, ui, &board, context.trial(&history, &corrections))?;
    match items[..] {
        [] if wording.is_given() => proposer.by_hand(&wording)?,
        [] => proposer.cycle()?,
        _ => items.iter().try_for_each(|item| proposer.consider(item, &wording, true))?,
    }
    if proposer.steps.is_empty() && proposer.skipped.is_empty() {
        ui.status("No open finding calls for a rule. To write your own: git improve propose --text TEXT");
    }
    stage_and_report(context, ui, proposer.steps, proposer.skipped, args.branch.as_deref(), args.output)
}

pub fn proposer<'a>(context: &'a Context, ui: &Ui, board: &'a Board, trial: Trial<'a>) -> Result<Proposer<'a>> {
    let (repo, head) = (&context.repo, &context.head);
    Ok(Proposer {
        board,
        trial,
        instructions: Instructions::read(repo, head.tree)?,
        rules: RuleSet::committed(repo, head.tree)?,
        earlier: super::proposals::tracked(context, ui)?,
        guardrails: context.settings.guardrails,
        steps: Vec::new(),
        skipped: Vec::new(),
    })
}

pub fn stage_and_report(
    context: &Context,
    ui: &Ui,
    steps: Vec<Step>,
    skipped: Vec<Skipped>,
    branch: Option<&str>,
    output: Output,
) -> Result<()> {
    let staged = Staged::new(context, steps, skipped, branch, output)?;
    output.report(ui, &staged, staged.lines(output))
}

/// The part of a report that every command that stages a branch has.
#[derive(Serialize, JsonSchema)]
pub struct Staged {
    /// Null if nothing was staged.
    branch: Option<String>,
    id: Option<ProposalId>,
    items: Vec<proposals::Entry>,
    skipped: Vec<Skipped>,
    #[serde(skip)]
    name: String,
}

impl Staged {
    pub fn new(
        context: &Context,
        steps: Vec<Step>,
        skipped: Vec<Skipped>,
        branch: Option<&str>,
        output: Output,
    ) -> Result<Self> {
        let name = branch.map_or_else(|| branch_name(&steps), str::to_owned);
        let proposal = (!steps.is_empty())
            .then(|| propose::stage(&context.repo, &context.head, &name, steps, output.dry_run))
            .transpose()?;
        let id = proposal.as_ref().filter(|_| !output.dry_run).map(|proposal| proposal.id);
        let items = proposal.map(|proposal| proposal.items).unwrap_or_default();
        Ok(Self { branch: id.map(|_| name.clone()), id, items, skipped, name })
    }

    pub fn lines(&self, output: Output) -> Vec<String> {
        let mut lines = Vec::new();
        for entry in &self.items {
            lines.push(entry.title.clone());
            let details = entry.backtest.iter().flat_map(|backtest| backtest.lines()).chain(entry.notes.clone());
            let files = entry.files.iter().filter(|file| !file.contains("/cases/")).cloned();
            lines.extend(details.chain(files).map(|line| format!("  {line}")));
        }
        for one in &self.skipped {
            let id = one.finding.map(|id| format!("{id:.6}  ")).unwrap_or_default();
            lines.extend([format!("Not staged: {id}{}", one.title), format!("  {}", one.reason)]);
        }
        lines.extend((!lines.is_empty()).then(String::new));
        lines.push(match self.items.len() {
            0 => "Nothing was staged.".into(),
            commits => {
                format!("{} {} on {}", output.verb("Staged", "Would stage"), count(commits, "commit"), self.name)
            }
        });
        lines.extend(
            self.branch.iter().flat_map(|name| [format!("  git diff HEAD...{name}"), format!("  git merge {name}")]),
        );
        lines
    }
}

/// The same rules always give the same name, so that staging them again replaces their branch.
fn branch_name(steps: &[Step]) -> String {
    let markers: Vec<&str> = steps.iter().map(|step| step.entry.marker.as_str()).collect();
    match steps {
        [Step { entry: proposals::Entry { rule: Some(rule), kind: proposals::Kind::Retirement, .. }, .. }] => {
            format!("improve/retire-{rule}")
        }
        [Step { entry: proposals::Entry { rule: Some(rule), .. }, .. }] => format!("improve/{rule}"),
        _ => format!("improve/proposal-{:.6}", FindingId::of(&markers)),
    }
}
