//! Recording a person's decision on a finding.

use anyhow::{Result, bail, ensure};

use super::store::FindingStore;
use super::triaged::{TriagedFinding, is_recorded};
use crate::domain::{Refusal, Status, Subject};
use crate::git::Repo;
use crate::ledger::{Damage, Ledger, LedgerScope, Record, Triage};

pub struct Decision {
    pub status: Option<Status>,
    pub note: Option<String>,
    /// The agent whose shell the command was run from.
    pub agent: Option<String>,
}

impl Decision {
    fn validate(&self) -> Result<()> {
        let has_content = self.status.is_some() || self.note.is_some();
        ensure!(has_content, Refusal::new("there is nothing to record", "give --status, --note or both"));
        if self.status == Some(Status::Dismissed) {
            let hint = "add --note \"why this is no mistake\"";
            ensure!(self.note.is_some(), Refusal::new("a dismissal needs a reason", hint));
            if let Some(agent) = &self.agent {
                let hint = "run this in your own terminal; an agent may defer a finding, or add a note";
                bail!(Refusal::new(format!("only a person may dismiss a finding, and this shell is {agent}'s"), hint));
            }
        }
        Ok(())
    }
}

impl FindingStore {
    /// Records a decision, with the finding and its evidence so that neither can vanish from under it.
    pub fn triage(
        &self,
        repo: &Repo,
        triaged: &TriagedFinding,
        mut decision: Decision,
        dry_run: bool,
    ) -> Result<Triage> {
        decision.note = decision.note.filter(|note| !note.trim().is_empty());
        decision.validate()?;
        let finding = &triaged.finding;
        let mut triage = Triage {
            finding: finding.id,
            sequence: 0,
            status: decision.status,
            note: decision.note,
            helpers: Vec::new(),
            evidence_until: triaged.last_seen.unwrap_or_default(),
            author: decision.agent.unwrap_or_else(|| repo.user_name()),
            at: repo.now(),
        };
        if let (Subject::Helpers { helpers }, Some(Status::Dismissed)) = (&finding.subject, decision.status) {
            triage.helpers = helpers.iter().map(|helper| helper.name.clone()).collect();
        }

        // The team hears of a decision if it can see any of the evidence, and of the finding only if it can see all.
        let finding_scope = self.scope_for(&finding.evidence);
        let team_sees_some = finding.evidence.iter().any(|&id| self.scope_for(&[id]) == LedgerScope::Shared);
        let decision_scope = if team_sees_some { LedgerScope::Shared } else { finding_scope };
        // A scan has already recorded a finding from transcripts.
        let is_from_scan = matches!(finding.subject, Subject::Failure(_));

        for scope in [LedgerScope::Local, LedgerScope::Shared] {
            let mut corrections = self.corrections_of(finding);
            corrections.retain(|correction| self.scope_for(&[correction.id]) == scope);
            Ledger::append(repo, scope, &format!("Triage {}", finding.id), |ledger| {
                // The agenda names corrupt events, so they need no mention here.
                let damage = &mut Damage::new();
                let mut records = Record::each(corrections.iter().copied())?;
                if scope == decision_scope {
                    let newest: Vec<Triage> = ledger.about(finding.id.into(), damage)?;
                    let sequences = newest.iter().chain(&triaged.notes).map(|earlier| earlier.sequence);
                    triage.sequence = sequences.max().unwrap_or(0).saturating_add(1);
                    records.push(Record::new(&triage)?);
                }
                if scope == finding_scope
                    && !is_from_scan
                    && !is_recorded(finding, &ledger.about(finding.id.into(), damage)?)
                {
                    records.push(Record::new(finding)?);
                }
                Ok(if dry_run { Vec::new() } else { records })
            })?;
        }
        Ok(triage)
    }
}
