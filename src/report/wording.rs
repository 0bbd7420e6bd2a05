//! Sentences that every view of the agenda shares.

use crate::agenda::{Agenda, FixCounts, TriagedFinding};
use crate::domain::words::{count, grouped};
use crate::domain::{Class, Remedy, Source, SourceName, SourceState};
use crate::history::{Corrected, Summary};
use crate::rules::outcome::effect::Rate;

pub const NOTHING_TO_DO: &str = "Nothing is recent and certain enough to act on.";

pub fn heading(class: Class) -> &'static str {
    match class {
        Class::BrokenReference => "Broken references",
        Class::DuplicateText => "Repeated passages",
        Class::RuleViolation => "Rule violations",
        Class::External => "From linters",
        Class::Habit => "Habits",
        Class::FailingCheck => "Failing checks",
        Class::MissedHelper => "Missed helpers",
        Class::Process => "Process",
        Class::Convention => "Conventions",
        Class::AgentFailure => "Agent failures",
        Class::RuleHealth => "Rule health",
        Class::FollowUp => "Follow-ups",
    }
}

/// What one finding of a class is called in a count.
pub fn noun(class: Class) -> &'static str {
    match class {
        Class::BrokenReference => "broken reference",
        Class::DuplicateText => "repeated passage",
        Class::RuleViolation => "rule violation",
        Class::External => "linter result",
        Class::Habit => "habit",
        Class::FailingCheck => "failing check",
        Class::MissedHelper => "missed helper",
        Class::Process => "process mistake",
        Class::Convention => "convention",
        Class::AgentFailure => "agent failure",
        Class::RuleHealth => "doubtful rule",
        Class::FollowUp => "follow-up",
    }
}

pub fn remedy(remedy: &Remedy) -> String {
    format!("Remedy: {}", remedy.summary)
}

/// Gives a phrase a full stop, and a capital letter unless it starts with a path or a name from code.
pub fn as_sentence(phrase: &str) -> String {
    let phrase = phrase.trim_end_matches('.');
    let first_word = phrase.split([' ', ',', ';']).next().unwrap_or_default();
    if first_word.is_empty() || !first_word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return format!("{phrase}.");
    }
    format!("{}{}.", phrase[..1].to_uppercase(), &phrase[1..])
}

pub fn headline(summary: &Summary) -> String {
    let mut sentences = Vec::new();
    if summary.pull_requests.total > 0 {
        sentences.push(fixed_share(&summary.pull_requests, "pull request", summary.may_miss_fixes_in_pulls));
    }
    if summary.direct_commits.total > 0 {
        sentences.push(fixed_share(&summary.direct_commits, "direct commit", summary.lacks_content));
    }
    if sentences.is_empty() {
        sentences.push(format!("Of {} read, none is marked as an agent's.", count(summary.commits, "commit")));
    }
    if summary.recorded_only > 0 {
        sentences.push(format!("The ledger adds {}.", count(summary.recorded_only, "correction")));
    }
    sentences.join(" ")
}

/// Gives both rates, so that a team that stops editing by hand does not seem to improve.
fn fixed_share(work: &Corrected, noun: &str, is_partly_read: bool) -> String {
    if is_partly_read && work.needed_fixing == 0 {
        return format!("Of {} marked as an agent's, it is not known how many needed fixing.", count(work.total, noun));
    }
    format!(
        "Of {} marked as an agent's, {}{} needed fixing; people fixed {} by hand.",
        count(work.total, noun),
        if is_partly_read { "at least " } else { "" },
        grouped(work.needed_fixing),
        grouped(work.fixed_by_hand),
    )
}

/// Says in how many changes a finding was fixed in each way, and when it was last seen. `None` for a finding that has
/// no evidence.
pub fn fixes_and_age(triaged: &TriagedFinding) -> Option<String> {
    let FixCounts { by_hand, requested, rework } = triaged.fixes;
    let ways = ways_of_fixing(triaged);
    // A failing check's own count of follow-up commits already says that they were rework.
    let is_said_by_support = triaged.finding.class == Class::FailingCheck && by_hand + requested == 0;
    let mut sentences = Vec::new();
    if let Some(places) = super::request::places(triaged.asked).filter(|_| requested > 0) {
        let mut others = Vec::new();
        for (changes, way) in [(by_hand, "by hand"), (rework, "as rework")] {
            if changes > 0 {
                others.push(format!("{way} {}", count(changes, "time")));
            }
        }
        let fixed = if others.is_empty() { String::new() } else { format!(", and fixed {}", others.join(" and ")) };
        sentences.push(format!("Asked for in {places}{fixed}."));
    } else if !ways.is_empty() && !is_said_by_support {
        sentences.push(format!("Fixed: {}.", ways.join(", ")));
    }
    if let Some(last_seen) = triaged.last_seen {
        if !triaged.current {
            sentences.push(format!("It has lapsed, and was last seen {}.", last_seen.date()));
        } else {
            sentences.push(format!("Last seen {}.", last_seen.date()));
        }
    }
    if sentences.is_empty() { None } else { Some(sentences.join(" ")) }
}

/// Says in how many changes a finding was fixed in each way, such as "4 by hand".
fn ways_of_fixing(triaged: &TriagedFinding) -> Vec<String> {
    let FixCounts { by_hand, requested, rework } = triaged.fixes;
    let mut counts = vec![(by_hand, "by hand"), (requested, "on request"), (rework, "as rework")];
    counts.retain(|&(changes, _)| changes > 0);
    // Changes that one commit fixed are one occasion, so the counts may add up to more than the support beside them.
    let exceeds_support = by_hand + requested + rework > triaged.finding.occasions;
    let mut ways = Vec::new();
    for (index, (changes, way)) in counts.iter().enumerate() {
        let is_last = index + 1 == counts.len();
        ways.push(match index {
            0 if is_last && exceeds_support => format!("all {way}"),
            _ if is_last && exceeds_support => format!("the rest {way}"),
            _ => format!("{} {way}", grouped(*changes)),
        });
    }
    ways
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
        0 => "No pattern yet. A finding needs the same fix in several independent changes.".into(),
        hidden => format!("Nothing to show; filters and triage hide {} (see --status).", count(hidden, "finding")),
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

pub fn ways_to_more_evidence(summary: &Summary, is_just_fetched: bool) -> Vec<String> {
    let mut ways = Vec::new();
    if !is_just_fetched && summary.pending.len() * 2 >= summary.pull_requests.total {
        ways.push("Most fixes are made inside pull requests: git improve agenda --fetch".into());
    }
    ways.push("If an agent commits under its own address: git config --add improve.agent ADDRESS".into());
    ways.push("To catch amends and uncommitted fixes: git improve hooks install --agent claude".into());
    ways.push("Let the agent mark its commits, and commit your fixes apart from its work.".into());
    ways
}

pub fn share(rate: &Rate) -> f64 {
    rate.hits as f64 / rate.opportunities.max(1) as f64
}

/// Formats a rate as a rounded percentage, which is 0% or 100% only if the rate is exactly that.
pub fn percent(rate: &Rate) -> String {
    match (share(rate) * 100.0).round() {
        _ if rate.opportunities == 0 => "–".into(),
        0.0 if rate.hits > 0 => "<1%".into(),
        100.0 if rate.hits < rate.opportunities => ">99%".into(),
        rounded => format!("{rounded}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_letters_at_the_start_of_a_sentence() {
        assert_eq!(as_sentence("removed in 3"), "Removed in 3.");
        assert_eq!(as_sentence("db/schema.rb was added."), "db/schema.rb was added.");
    }

    #[test]
    fn rounding_never_hides_an_exception() {
        let shown = [(0, 0), (0, 9), (1, 300), (299, 300), (1, 3)]
            .map(|(hits, opportunities)| percent(&Rate { hits, opportunities, interval: [0.0, 1.0] }));
        assert_eq!(shown, ["–", "0%", "<1%", ">99%", "33%"]);
    }
}
