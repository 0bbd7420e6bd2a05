//! Sentences that every view of the agenda shares.

use crate::agenda::Agenda;
use crate::domain::words::{count, grouped, list_some};
use crate::domain::{Class, Source, SourceName, SourceState};
use crate::history::{Corrected, Summary};

const AGENTS_NAMED: usize = 3;

pub fn heading(class: Class) -> &'static str {
    match class {
        Class::BrokenReference => "Broken references",
        Class::DuplicateText => "Duplicated instructions",
        Class::RuleViolation => "Rule violations",
        Class::External => "From linters",
        Class::Habit => "Habits",
        Class::MissedHelper => "Missed helpers",
        Class::Process => "Process",
        Class::Convention => "Conventions",
        Class::AgentFailure => "Agent failures",
        Class::RuleHealth => "Rule health",
        Class::FollowUp => "Follow-ups",
    }
}

pub fn headline(summary: &Summary) -> String {
    let mut clauses = Vec::new();
    for (work, noun) in
        [(&summary.pull_requests, "agent pull request"), (&summary.direct_commits, "direct agent commit")]
    {
        if work.total > 0 {
            clauses.push(corrected_share(work, noun));
        }
    }
    let mut headline = if clauses.is_empty() {
        format!("No agent marked any of the {} read.", count(summary.commits, "commit"))
    } else if summary.pending.is_empty() {
        format!("People corrected {}.", clauses.join(" and "))
    } else {
        format!("People corrected at least {}.", clauses.join(" and "))
    };
    if summary.recorded_only > 0 {
        headline += &format!(" The ledger adds {}.", count(summary.recorded_only, "correction"));
    }
    headline
}

/// Words a share such as "3 of 10 agent pull requests (claude 2, codex 1)".
fn corrected_share(work: &Corrected, noun: &str) -> String {
    let mut agents: Vec<_> = work.by_agent.iter().collect();
    agents.sort_by_key(|&(_, corrected)| std::cmp::Reverse(corrected));
    let agents =
        list_some(agents.iter().map(|(name, corrected)| format!("{name} {}", grouped(**corrected))), AGENTS_NAMED);
    let share = format!("{} of {}", grouped(work.corrected), count(work.total, noun));
    if agents.is_empty() { share } else { format!("{share} ({agents})") }
}

pub fn source_label(source: &Source) -> &'static str {
    match source.state {
        SourceState::Read => "Read",
        SourceState::Absent => "Not read",
        SourceState::Stale => "Stale",
        SourceState::Partial => "Partly read",
        SourceState::Failed => "Could not read",
    }
}

/// Says why the agenda is empty.
pub fn no_findings(agenda: &Agenda<'_>) -> String {
    let has_gaps =
        agenda.sources.iter().any(|source| source.state != SourceState::Read && source.name != SourceName::Comments);
    match agenda.filtered_out {
        0 if has_gaps => "No pattern in what could be read.".into(),
        0 => "No pattern yet. A finding needs the same correction in several independent changes.".into(),
        hidden => format!("Nothing to show; filters and triage hide {} (see --status).", count(hidden, "item")),
    }
}

pub fn left_out_as_uncommitted(number: usize) -> Option<String> {
    let corrections = count(number, "correction");
    (number > 0)
        .then(|| format!("Left out as private: {corrections} of text that was never committed, or was amended away."))
}

pub fn left_out_as_private(number: usize, noun: &str) -> Option<String> {
    (number > 0).then(|| format!("Left out as private: {} from transcripts.", count(number, noun)))
}

pub fn ways_to_more_evidence(summary: &Summary) -> Vec<String> {
    let mut ways = Vec::new();
    if summary.pending.len() * 2 >= summary.pull_requests.total {
        ways.push("Most corrections are made inside pull requests: git improve agenda --fetch".into());
    }
    if let Some(prefix) = &summary.unmarked_branch_prefix {
        ways.push(format!(
            "If an agent drafts the {prefix} branches: git config --add improve.agentBranch '{prefix}*'"
        ));
    }
    ways.push("If an agent commits under its own address: git config --add improve.agent ADDRESS".into());
    ways.push("To catch amends and uncommitted fixes: git improve hooks install --agent claude".into());
    ways.push("Let the agent mark its commits, and commit your fixes apart from its work.".into());
    ways
}
