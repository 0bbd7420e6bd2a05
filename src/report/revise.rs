//! What a pass of `revise` did, or would do.

use schemars::JsonSchema;
use serde::Serialize;

use super::finding::{short, whereabouts};
use super::{Page, Tone, baseline};
use crate::agenda::baseline::{Comparison, Listed};
use crate::domain::words::count;
use crate::domain::{Finding, Oid, ProposalId, RevisionId, spelled_enum};
use crate::ledger::revision::{Attempt, AttemptOutcome};
use crate::model::Usage;
use crate::propose::revise::diff::around_changes;
use crate::propose::revise::{RepairPlan, Revised, Selection};

const INDENT: &str = "          ";
/// How many removed lines of a diff are shown, and how many added ones.
const DIFF_LINES: usize = 3;
const DIFF_WIDTH: usize = 100;

spelled_enum! {
    pub enum RepairOutcome {
        Repaired = "repaired",
        Escalated = "escalated",
        Stale = "stale",
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ReviseResults<'a> {
    branch: Option<&'a str>,
    /// The id of the proposal.
    id: Option<ProposalId>,
    revision: Option<RevisionId>,
    items: Vec<ItemResult<'a>>,
    cost: Usage,
    baseline: &'a Comparison,
}

#[derive(Serialize, JsonSchema)]
struct ItemResult<'a> {
    #[serde(skip)]
    finding: &'a Finding,
    #[serde(flatten)]
    listed: Listed,
    outcome: RepairOutcome,
    reason: &'a str,
    commit: Option<Oid>,
    attempts: Vec<&'a Attempt>,
}

impl<'a> ItemResult<'a> {
    fn new(finding: &'a Finding, revised: &'a Revised) -> Option<Self> {
        let log: Vec<&Attempt> = revised.attempts.iter().filter(|attempt| attempt.finding == finding.id).collect();
        let last = *log.iter().rfind(|attempt| attempt.outcome != AttemptOutcome::Superseded)?;
        let mut entries = revised.proposal.iter().flat_map(|proposal| &proposal.items);
        Some(Self {
            finding,
            listed: finding.into(),
            outcome: match last.outcome {
                AttemptOutcome::Accepted => RepairOutcome::Repaired,
                AttemptOutcome::Stale => RepairOutcome::Stale,
                _ => RepairOutcome::Escalated,
            },
            reason: &last.reason,
            commit: entries.find(|entry| entry.finding == Some(finding.id)).and_then(|entry| entry.commit),
            // An entry without a rung only says why the finding was handed back.
            attempts: log.into_iter().filter(|attempt| attempt.rung.is_some()).collect(),
        })
    }
}

impl<'a> ReviseResults<'a> {
    pub fn new(selection: &'a Selection, revised: &'a Revised) -> Self {
        let proposal = revised.proposal.as_ref();
        let mut cost = Usage::default();
        for attempt in &revised.attempts {
            cost += attempt.cost;
        }
        Self {
            branch: proposal.map(|proposal| proposal.branch.as_str()),
            id: proposal.map(|proposal| proposal.id),
            revision: revised.id,
            items: selection.jobs.iter().filter_map(|job| ItemResult::new(&job.finding, revised)).collect(),
            cost,
            baseline: &revised.comparison,
        }
    }
}

pub fn render(page: &mut Page, results: &ReviseResults<'_>, selection: &Selection, cap: usize) {
    for (outcome, heading) in [
        (RepairOutcome::Repaired, "Repaired"),
        (RepairOutcome::Escalated, "Handed back"),
        (RepairOutcome::Stale, "Stale"),
    ] {
        for (index, item) in results.items.iter().filter(|item| item.outcome == outcome).enumerate() {
            if index == 0 {
                page.heading(heading);
            }
            render_item(page, item.finding);
            for Attempt { rung, outcome, reason, diff, .. } in &item.attempts {
                if let Some(rung) = rung {
                    page.text(INDENT).line(format!("{rung}: {outcome}: {reason}"));
                }
                if *outcome == AttemptOutcome::Accepted {
                    render_diff(page, diff);
                }
            }
            if item.attempts.is_empty() || outcome == RepairOutcome::Stale {
                page.text(INDENT).line(item.reason);
            }
        }
    }
    render_footer(page, selection, cap);
    if results.cost.calls > 0 {
        page.line(format!("Cost: {}.", results.cost));
    }
    if !selection.jobs.is_empty() {
        page.line(format!("Against the agenda at the start: {}.", baseline::summary(results.baseline)));
    }
    let Some(branch) = results.branch else { return page.line("Nothing was staged.") };
    let commits = results.items.iter().filter(|item| item.commit.is_some()).count();
    page.line(format!("Staged {} on {branch}", count(commits, "commit")));
    page.line(format!("  git log --patch --notes=improve HEAD..{branch}"));
    page.line(format!("  git merge {branch}"));
}

pub fn render_plans(page: &mut Page, selection: &Selection, plans: &[RepairPlan], cap: usize) {
    for (job, RepairPlan { rung, reason, diff }) in selection.jobs.iter().zip(plans) {
        render_item(page, &job.finding);
        page.text(INDENT)
            .line(rung.map_or(format!("would hand back: {reason}"), |rung| format!("would try {rung}: {reason}")));
        render_diff(page, diff);
    }
    render_footer(page, selection, cap);
    page.line("Nothing was tried or staged.");
}

fn render_item(page: &mut Page, finding: &Finding) {
    page.text("  ").put(Tone::Id, short(finding.id)).text("  ").put(Tone::Heading, &finding.title);
    page.line(format!("  {}", whereabouts(finding)));
}

fn render_diff(page: &mut Page, diff: &str) {
    let mut removed = 0;
    let mut added = 0;
    let mut left_out = 0;
    for line in around_changes(diff, DIFF_WIDTH).lines() {
        let (tone, shown) = match line.chars().next() {
            Some('-') => (Tone::Removed, &mut removed),
            Some('+') => (Tone::Added, &mut added),
            _ => continue,
        };
        if *shown == DIFF_LINES {
            left_out += 1;
            continue;
        }
        *shown += 1;
        let (sign, text) = line.split_at(1);
        page.text(INDENT).put(tone, format!("{sign} {}", text.trim())).end();
    }
    if left_out > 0 {
        page.text(INDENT).line(format!("and {}", count(left_out, "more changed line")));
    }
}

fn render_footer(page: &mut Page, selection: &Selection, cap: usize) {
    page.gap();
    if selection.jobs.is_empty() {
        page.line("There is nothing to repair: no open finding about the files at HEAD is selected.");
    }
    if selection.older + selection.older_left > 0 {
        let all = count(selection.older + selection.older_left, "older violation");
        page.line(format!("Took on {} of {all}; the cap is {cap} (improve.maxOlder).", selection.older));
    }
}
