//! Which cases a command is about, and making them from the evidence that it names.

use anyhow::{Result, ensure};

use super::case::{Case, CaseStatus};
use super::store::Cases;
use crate::agenda::{FindingStore, Named};
use crate::domain::incident::Incident;
use crate::domain::{EditType, EvidenceId, FindingId, Refusal, by_prefix};
use crate::git::Repo;

impl Cases {
    /// Whether a prefix is that of a case, or of a finding that has one. An ambiguous prefix of a finding counts too,
    /// and is reported when it is used.
    pub fn knows(&self, prefix: &str) -> bool {
        self.find(prefix).is_ok() || !matches!(self.finding_named(prefix), Ok(None))
    }

    /// Returns the finding that a prefix names, among those that have a case.
    fn finding_named(&self, prefix: &str) -> Result<Option<FindingId>, Refusal> {
        let findings = self.all.values().flat_map(|case| &case.finding);
        Ok(by_prefix(prefix, findings, FindingId::to_string)?.copied())
    }

    pub fn matching(
        &self,
        finding: Option<&str>,
        detector: Option<&str>,
        status: Option<CaseStatus>,
    ) -> Result<Vec<&Case>> {
        let finding = finding.map(|id| self.finding_named(id)).transpose()?;
        let matches = |case: &&Case| {
            finding.is_none_or(|named| named.is_some() && case.finding == named)
                && detector.is_none_or(|detector| case.detector == detector)
                && status.is_none_or(|status| case.status == status)
        };
        Ok(self.all.values().filter(matches).collect())
    }

    pub fn slop_candidates(&self) -> Result<Vec<&Case>> {
        self.matching(None, Some(EditType::SlopRemoval.as_str()), Some(CaseStatus::Candidate))
    }

    /// Returns the case that an id names, or the cases of the finding that it names. With no id, it returns every case
    /// that is neither rejected nor superseded.
    pub fn to_run(&self, id: Option<&str>) -> Result<Vec<&Case>> {
        let runnable =
            self.all.values().filter(|case| matches!(case.status, CaseStatus::Candidate | CaseStatus::Accepted));
        let Some(id) = id else { return Ok(runnable.collect()) };
        let finding = self.finding_named(id)?;
        let mut chosen: Vec<&Case> = runnable.filter(|case| finding.is_some() && case.finding == finding).collect();
        // Of the cases made from transcripts, only the newest is run, since it holds all that the older ones do.
        let age = |case: &Case| case.trace.as_ref().map(|trace| (trace.until, case.id));
        let newest = chosen.iter().filter_map(|case| age(case)).max();
        chosen.retain(|case| case.trace.is_none() || age(case) == newest);
        if chosen.is_empty() {
            chosen.push(self.find(id)?);
        }
        Ok(chosen)
    }

    /// Makes the cases of a finding, a near miss or a piece of evidence, and adds them.
    pub fn make(&mut self, repo: &Repo, store: &FindingStore, id: &str) -> Result<Vec<Case>> {
        let (finding, evidence) = match store.resolve(id)? {
            Named::Finding(triaged) => (Some(&triaged.finding), store.evidence(&triaged.finding.evidence)),
            Named::NearMiss(miss) => (None, store.evidence(&miss.evidence)),
            Named::Evidence(piece) => (None, vec![piece]),
        };
        let mut made = Vec::new();
        for edit in evidence.iter().filter_map(|piece| piece.correction()).filter(|edit| edit.quotes_code()) {
            made.push((Case::from_correction(repo, edit, finding), store.scope_for(&[edit.id])));
        }
        let incidents: Vec<&Incident> = evidence.iter().filter_map(|piece| piece.incident()).collect();
        let ids: Vec<EvidenceId> = incidents.iter().map(|piece| piece.id).collect();
        let scanned = store
            .scanned_findings
            .values()
            .find(|scanned| scanned.evidence.iter().any(|piece| ids.contains(&piece.id)));
        if let Some(scanned) = scanned {
            made.push((Case::from_scanned(scanned, &incidents, &repo.user_name()), store.scope_for(&ids)));
        }
        let hint = "write one, and import it with --from";
        ensure!(!made.is_empty(), Refusal::new(format!("{id} has no before and after to make a case of"), hint));
        for (case, scope) in &made {
            self.add(case.clone(), *scope);
        }
        Ok(made.into_iter().map(|(case, _)| case).collect())
    }
}
