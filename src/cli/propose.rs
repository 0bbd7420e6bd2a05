//! `git improve propose`, and the staging and report that other commands share with it.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::check_args::CheckArgs;
use super::output::OutputFlags;
use super::ui::Ui;
use crate::agenda::FindingStore;
use crate::domain::words::count;
use crate::domain::{Correction, ProposalId, Refusal};
use crate::history::History;
use crate::propose::{self, ProposalStep, Proposer, RuleWording, SkippedFinding, proposals};
use crate::report::proposals::staged_lines;
use crate::rules::RuleId;
use crate::rules::outcome::backtest::Backtester;
use crate::workspace::Workspace;

/// Stage remedies as a branch, one commit each, for a person to merge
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
    output: OutputFlags,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let store = workspace.findings(ui)?;
    let findings: Vec<_> = args.ids.iter().map(|id| store.item(id)).collect::<Result<_>>()?;
    let example = findings.first().and_then(|triaged| store.evidence(&triaged.finding.evidence).first()?.correction());
    let check = args.check.check(example.map(|correction| correction.path.as_str()));
    let wording = RuleWording {
        name: args.name.clone(),
        text: args.text.clone(),
        check,
        no_check: args.no_check,
        paths: args.check.paths.clone(),
    };
    ensure!(
        findings.len() <= 1 || !(wording.is_given() || args.name.is_some()),
        Refusal::new("a wording fits one rule", "name one finding at a time")
    );
    // A check that is derived from a finding is judged on that finding's own counts, which spares reading history.
    let history = if wording.changes_the_check() { workspace.history(ui)? } else { History::default() };
    let corrections: Vec<&Correction> = store.corrections().collect();
    ui.warn_of_gaps(&store.sources);
    let mut proposer = proposer(workspace, ui, &store, workspace.backtester(&history, &corrections))?;
    match findings[..] {
        [] if wording.is_given() => proposer.by_hand(&wording)?,
        [] => proposer.cycle()?,
        _ => {
            for triaged in findings {
                proposer.consider(triaged, &wording, true)?;
            }
        }
    }
    if proposer.steps.is_empty() && proposer.skipped.is_empty() {
        ui.status("No open finding calls for a rule. To write your own: git improve propose --text TEXT");
    }
    stage_and_report(workspace, ui, proposer.steps, proposer.skipped, args.branch.as_deref(), args.output)
}

pub fn proposer<'a>(
    workspace: &'a Workspace,
    ui: &Ui,
    store: &'a FindingStore,
    backtester: Backtester<'a>,
) -> Result<Proposer<'a>> {
    Proposer::new(store, backtester, super::proposals::tracked(workspace, ui)?, workspace.settings.guardrails)
}

pub fn stage_and_report(
    workspace: &Workspace,
    ui: &Ui,
    steps: Vec<ProposalStep>,
    skipped: Vec<SkippedFinding>,
    branch: Option<&str>,
    output: OutputFlags,
) -> Result<()> {
    let staged = StagedBranch::new(workspace, steps, skipped, branch, output)?;
    output.report(ui, &staged, staged.lines(output))
}

/// The part of a report that every command that stages a branch has.
#[derive(Serialize, JsonSchema)]
pub struct StagedBranch {
    /// Null if nothing was staged.
    branch: Option<String>,
    id: Option<ProposalId>,
    items: Vec<proposals::ProposalItem>,
    skipped: Vec<SkippedFinding>,
    /// The branch's name, even in a dry run.
    #[serde(skip)]
    name: String,
}

impl StagedBranch {
    pub fn new(
        workspace: &Workspace,
        steps: Vec<ProposalStep>,
        skipped: Vec<SkippedFinding>,
        branch: Option<&str>,
        output: OutputFlags,
    ) -> Result<Self> {
        let name = branch.map_or_else(|| propose::default_branch(&steps), str::to_owned);
        let mut staged = Self { branch: None, id: None, items: Vec::new(), skipped, name };
        if steps.is_empty() {
            return Ok(staged);
        }
        let proposal = propose::stage(&workspace.repo, &workspace.head, &staged.name, steps, output.dry_run)?;
        staged.items = proposal.items;
        if !output.dry_run {
            staged.branch = Some(proposal.branch);
            staged.id = Some(proposal.id);
        }
        Ok(staged)
    }

    pub fn lines(&self, output: OutputFlags) -> Vec<String> {
        let mut lines = staged_lines(&self.items, &self.skipped);
        if !lines.is_empty() {
            lines.push(String::new());
        }
        if self.items.is_empty() {
            lines.push("Nothing was staged.".into());
        } else {
            let commits = count(self.items.len(), "commit");
            lines.push(format!("{} {commits} on {}", output.verb("Staged", "Would stage"), self.name));
        }
        if let Some(branch) = &self.branch {
            lines.push(format!("  git diff HEAD...{branch}"));
            lines.push(format!("  git merge {branch}"));
        }
        lines
    }
}
