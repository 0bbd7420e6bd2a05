//! Leaving out a convention whose remarks another finding already accounts for.
//!
//! When people ask for an edit five times and the agent makes it five times, the edits are a habit with a check. The
//! words of the request are then the same finding again, in a weaker form.

use std::collections::{BTreeMap, BTreeSet};

use crate::detect::{Detected, commonest};
use crate::domain::incident::Detector;
use crate::domain::{Class, Evidence, EvidenceId, Finding, FindingId, Subject};

/// Makes a near miss of each convention that is mostly the requests behind one other finding. A convention that was
/// `decided` on stays a finding.
pub fn take_restated(
    findings: Vec<Finding>,
    evidence: &BTreeMap<EvidenceId, Evidence>,
    decided: &BTreeSet<FindingId>,
) -> Detected {
    let others = OtherFindings::of(&findings, evidence);
    let mut detected = Detected::default();
    for mut finding in findings {
        count_sessions_once(&mut finding, evidence);
        let may_be_restated = finding.class == Class::Convention && !decided.contains(&finding.id);
        let other = if may_be_restated { others.that_restates(&finding, evidence) } else { None };
        detected.push(finding, other.map(|other| format!("the same requests are behind the finding {other}")));
    }
    detected
}

/// What a user said on stopping the agent is both a prompt and an incident. A note with the same words gathers both, so
/// this takes the prompt out again.
fn count_sessions_once(finding: &mut Finding, evidence: &BTreeMap<EvidenceId, Evidence>) {
    let incidents = finding.evidence.iter().filter_map(|id| evidence.get(id)?.incident());
    let stopped: BTreeSet<&String> = incidents.map(|incident| &incident.session).collect();
    let mut counted_twice = BTreeSet::new();
    finding.evidence.retain(|id| match evidence.get(id) {
        Some(Evidence::Prompt(prompt)) if stopped.contains(&prompt.session) => {
            counted_twice.insert(&prompt.session);
            false
        }
        _ => true,
    });
    finding.occasions = finding.occasions.saturating_sub(counted_twice.len());
}

#[derive(Default)]
struct OtherFindings {
    /// For each prompt or comment, the findings that cite a fix which it asked for.
    by_request: BTreeMap<EvidenceId, BTreeSet<FindingId>>,
    /// The rules that users gave on stopping the agent, in lower case.
    told: Vec<(FindingId, String)>,
}

impl OtherFindings {
    fn of(findings: &[Finding], evidence: &BTreeMap<EvidenceId, Evidence>) -> Self {
        let mut others = Self::default();
        for finding in findings {
            let cited = || finding.evidence.iter().filter_map(|id| evidence.get(id));
            for request in cited().filter_map(|piece| piece.correction()?.request?.id) {
                others.by_request.entry(request).or_default().insert(finding.id);
            }
            if let Subject::Convention { text } = &finding.subject
                && cited().filter_map(Evidence::incident).any(|incident| incident.detector == Detector::UserCorrection)
            {
                others.told.push((finding.id, text.to_lowercase()));
            }
        }
        others
    }

    /// Returns the finding that accounts for more than half of a convention's remarks.
    fn that_restates(&self, convention: &Finding, evidence: &BTreeMap<EvidenceId, Evidence>) -> Option<FindingId> {
        let mut accounted_by = Vec::new();
        for id in &convention.evidence {
            let mut others = BTreeSet::new();
            let request = match evidence.get(id)? {
                Evidence::Comment(point) => point.comment.id,
                Evidence::Prompt(prompt) => {
                    let typed = prompt.text.to_lowercase().replace('’', "'");
                    others.extend(self.told.iter().filter(|(_, rule)| typed.contains(rule)).map(|&(other, _)| other));
                    prompt.id
                }
                // A note stands by itself, and so does what a scan found.
                _ => return None,
            };
            others.extend(self.by_request.get(&request).into_iter().flatten());
            accounted_by.extend(others);
        }
        let (other, remarks) = commonest(accounted_by)?;
        (remarks * 2 > convention.evidence.len()).then_some(other)
    }
}
