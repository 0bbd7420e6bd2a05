//! One finding that a pass is to repair.

use super::failure::AttemptFailure;
use super::site::RepairSite;
use super::verify::FindingsAt;
use crate::domain::{Finding, FindingId};
use crate::git::Repo;
use crate::ledger::revision::AttemptOutcome;

pub struct RepairJob {
    /// The finding as it was listed at the start of the pass.
    pub finding: Finding,
    /// The ids that other sources give the same problem. A repair must remove these findings too.
    pub(super) absorbed: Vec<FindingId>,
}

impl RepairJob {
    pub(super) fn new(finding: Finding) -> Self {
        Self { finding, absorbed: Vec::new() }
    }

    /// Returns where the finding is after the repairs so far. It is looked up by its id alone, which hashes its text,
    /// so text that has changed is never repaired by mistake.
    pub(super) fn locate<'a>(&self, repo: &Repo, current: &'a FindingsAt) -> Result<RepairSite<'a>, AttemptFailure> {
        if let Some(defect) = self.finding.defect() {
            if defect.stale {
                return Err(AttemptFailure::new(AttemptOutcome::Stale, "its report is older than the file".into()));
            }
            if let Some(reason) = &defect.manual {
                return Err(AttemptFailure::new(AttemptOutcome::Escalated, reason.clone()));
            }
        }
        if let Some(failure) = current.failures.first() {
            let reason = format!("no repair could be checked, since a detector failed: {failure}");
            return Err(AttemptFailure::new(AttemptOutcome::Unverified, reason));
        }
        let Some(finding) = current.find(self.finding.id) else {
            return Err(AttemptFailure::new(AttemptOutcome::Stale, "its text has changed since it was listed".into()));
        };
        RepairSite::of(repo, current.commit.tree, finding)
            .map_err(|reason| AttemptFailure::new(AttemptOutcome::Escalated, reason))
    }
}
