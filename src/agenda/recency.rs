//! Telling the findings that are current from those whose mistake has stopped.

use std::collections::BTreeSet;

use crate::cache::Memo;
use crate::detect;
use crate::domain::{Correction, DAY, EvidenceId, Finding, FindingId, Subject, Timestamp};
use crate::history::{Addition, AgentChange, ConstructProbe, CurrentPaths, History, Probe, Tally};

/// Whatever happened within this time before HEAD is current, however much the agent has done since.
const ALWAYS_CURRENT: i64 = 90 * DAY;

/// The earlier of two times: 90 days before HEAD, and the start of the newest 25% of the agent's changes.
pub fn current_since(agent_changes: &[AgentChange], head_time: Timestamp) -> Timestamp {
    let by_days = Timestamp::from_seconds(head_time.seconds().saturating_sub(ALWAYS_CURRENT));
    let latest_quarter = &agent_changes[agent_changes.len() * 3 / 4..];
    latest_quarter.first().map_or(by_days, |oldest| oldest.at.min(by_days))
}

/// The findings that have no evidence from `since` on.
pub fn without_recent_fixes<'a>(findings: &'a [Finding], fixes: &[Correction], since: Timestamp) -> Vec<&'a Finding> {
    let recent: BTreeSet<EvidenceId> = fixes.iter().filter(|fix| fix.at >= since).map(|fix| fix.id).collect();
    findings.iter().filter(|finding| !finding.evidence.iter().any(|id| recent.contains(id))).collect()
}

/// Returns the findings whose mistake the agent has made from `since` on, whether or not anyone minded.
pub fn still_made(
    memo: &Memo<'_>,
    findings: &[&Finding],
    history: &History,
    paths: &CurrentPaths,
    since: Timestamp,
) -> BTreeSet<FindingId> {
    let mut made = BTreeSet::new();
    let mut habits = Vec::new();
    for finding in findings {
        if let Subject::Habit { constructs, area, .. } = &finding.subject {
            habits.push((finding.id, ConstructProbe::new(constructs.iter().cloned().collect(), *area)));
            continue;
        }
        let mut recent = history.touched_files.values().filter(|change| change.at >= since);
        if recent.any(|change| detect::makes_process_mistake(&finding.subject, change, paths)) {
            made.insert(finding.id);
        }
    }
    if !habits.is_empty() {
        let recent: Vec<Addition> = history.drafts.iter().filter(|draft| draft.at >= since).cloned().collect();
        let probes: Vec<&dyn Probe> = habits.iter().map(|(_, probe)| probe as &dyn Probe).collect();
        for ((id, _), tally) in habits.iter().zip(Tally::of(memo, &recent, &probes)) {
            // The tally is of drafts, so this counts what the agent wrote whether or not it was merged.
            if tally.usage().merged.count > 0 {
                made.insert(*id);
            }
        }
    }
    made
}
