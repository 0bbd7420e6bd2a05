//! Everything that is known: what history and the other sources show, with the team's triage applied.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;

use anyhow::Result;

use super::analysis::Analysis;
use super::handoffs::{self, Handoff};
use super::inputs::feedback::Feedback;
use super::inputs::follow_ups::FollowUps;
use super::inputs::objective::{self, Objective};
use super::inputs::prompts::RecordedPrompts;
use super::inputs::recorded_fixes::RecordedFixes;
use super::inputs::transcripts::RecordedScans;
use super::inputs::{Absorbed, Collected, EvidenceSource};
use super::priority::{self, Background};
use super::triaged::{FindingRecord, TriagedFinding};
use crate::detect;
use crate::detect::broken_reference::{OtherPlaces, fold_places};
use crate::domain::incident::{Failure, ScannedFinding};
use crate::domain::words::{count, list_some};
use crate::domain::{
    Change, Correction, EventKey, Evidence, EvidenceId, Finding, FindingId, NearMiss, Oid, Refusal, Remedy, Source,
    SourceName, SourceState, Status, Subject, Timestamp, by_prefix,
};
use crate::git::Repo;
use crate::history::{AgentChange, History, Summary};
use crate::ledger::{self, Damage, Ledger, LedgerScope, Triage};
use crate::rules::outcome::state::RuleStanding;
use crate::rules::outcome::trial::Trial;
use crate::rules::{Rule, RuleId};

const RECENT_REWORKED_CHANGES: usize = 300;

pub struct FindingStore {
    pub head: Oid,
    pub summary: Summary,
    pub sources: Vec<Source>,
    pub evidence: BTreeMap<EvidenceId, Evidence>,
    /// The findings in agenda order, whatever their status.
    pub items: Vec<TriagedFinding>,
    pub near_misses: Vec<NearMiss>,
    /// Every agent change, oldest first.
    pub agent_changes: Vec<AgentChange>,
    pub handoffs: Vec<Handoff>,
    rule_standings: Vec<RuleStanding>,
    trials: Vec<Trial>,
    /// What happened before this time is no longer current.
    current_since: Timestamp,
    /// The linters' results that were folded into other findings.
    pub absorbed: Absorbed,
    pub other_places: OtherPlaces,
    /// What scans of transcripts have recorded.
    pub scanned_findings: BTreeMap<FindingId, ScannedFinding>,
    /// The evidence that only this clone's transcripts show.
    from_private_transcripts: BTreeSet<EvidenceId>,
    /// The corrections whose text was never committed, or was amended away.
    uncommitted: BTreeSet<EventKey>,
    /// How many such corrections the ledger's view left out.
    pub uncommitted_left_out: usize,
    /// The ids of all rework. Only what a finding cites is among the evidence, until more is added.
    rework_ids: Vec<EvidenceId>,
}

/// What an id on the command line names.
pub enum Named<'a> {
    Finding(&'a TriagedFinding),
    NearMiss(&'a NearMiss),
    Evidence(&'a Evidence),
}

impl FindingStore {
    /// Adds every other source to the analysis of history, and applies the triage in the ledgers. A convention that a
    /// prompt has joined is private, so findings for the team are made without `with_prompts`.
    pub fn assemble(
        analysis: Analysis,
        objective: &Objective,
        shared: &Ledger<'_>,
        with_prompts: bool,
    ) -> Result<Self> {
        let local = &shared.local()?;
        let head = analysis.head;
        let mut answers = analysis.answered;
        let mut in_history: BTreeSet<EvidenceId> =
            analysis.corrections.iter().map(|correction| correction.id).collect();
        in_history.extend(&analysis.rework_ids);
        let mut collected = Collected {
            summary: analysis.summary,
            agent_changes: analysis.agent_changes,
            evidence: BTreeMap::new(),
            findings: analysis.findings,
            near_misses: analysis.near_misses,
            sources: analysis.sources,
            absorbed: Absorbed::new(),
            scanned_findings: BTreeMap::new(),
            from_private_transcripts: BTreeSet::new(),
            uncommitted: BTreeSet::new(),
            damage: analysis.damage,
        };
        collected.add_evidence(analysis.corrections.into_iter().map(|edit| Evidence::Correction(Box::new(edit))));

        let follow_ups = FollowUps::read(shared, &mut collected.damage)?;
        let feedback = Feedback::read(shared, with_prompts.then_some(local), answers.keys().copied())?;
        // The order matters, since a source may add to the evidence or the findings of an earlier one.
        let evidence_sources: &[&dyn EvidenceSource] = &[
            objective,
            &RecordedFixes { shared, local },
            &RecordedPrompts(shared.repo()),
            &feedback,
            &follow_ups,
            &RecordedScans { shared, local },
        ];
        for source in evidence_sources {
            source.add_to(&mut collected)?;
        }
        feedback.set_aside_restated(&mut collected);
        count_fixes_in_squashes(&mut collected);
        collected.summary.count_changes(&collected.agent_changes);
        let Collected { evidence, mut findings, mut near_misses, mut sources, scanned_findings, mut damage, .. } =
            collected;

        let mut recorded = RecordedFindings::read(&[shared, local], &mut damage)?;
        findings.extend(recorded.still_standing(&findings, &in_history));
        let other_places = fold_places(&mut findings, |id| recorded.triages.contains_key(&id));
        findings.sort_by_key(|finding| (finding.class, finding.severity));
        let helper_list_triages = recorded.triages.get(&detect::helper_list_id()).cloned().unwrap_or_default();
        let mut items = Vec::new();
        let mut failure_to_date = None;
        for finding in findings {
            let mut record = FindingRecord {
                triages: recorded.triages.remove(&finding.id).unwrap_or_default(),
                versions: recorded.versions.remove(&finding.id).unwrap_or_default(),
                answer: answers.remove(&finding.id),
                scanned: scanned_findings.get(&finding.id),
                arose_at: None,
                lapses_before: (!analysis.still_made.contains(&finding.id)).then_some(analysis.current_since),
            };
            if record.triages.is_empty() {
                record.triages = dismissals_in_list(&finding, &helper_list_triages);
            }
            // The date takes a search of history, and matters only once someone has decided on the finding.
            if !record.triages.is_empty() {
                match objective::last_arose(shared.repo(), head, &finding) {
                    Ok(at) => record.arose_at = at,
                    Err(error) => failure_to_date = Some(objective::undated(&error)),
                }
            }
            items.push(TriagedFinding::new(finding, record, &evidence));
        }
        let handoffs = handoffs::settle(&follow_ups, &mut items);
        near_misses.retain(|miss| items.iter().all(|item| item.finding.id != miss.id));
        let trials = shared.all(&mut damage)?;
        sources.extend(failure_to_date);
        sources.extend(ledger_source(shared, damage));
        log::debug!("the agenda has {} findings, from {} pieces of evidence", items.len(), evidence.len());

        let mut left_out = shared.hidden_keys::<Correction>()?;
        for &id in evidence.keys() {
            left_out.remove(&id.into());
        }
        Ok(Self {
            head,
            summary: collected.summary,
            sources,
            evidence,
            items,
            near_misses,
            agent_changes: collected.agent_changes,
            handoffs,
            rule_standings: analysis.rule_standings,
            trials,
            current_since: analysis.current_since,
            absorbed: collected.absorbed,
            other_places,
            scanned_findings,
            from_private_transcripts: collected.from_private_transcripts,
            uncommitted: collected.uncommitted,
            uncommitted_left_out: left_out.len(),
            rework_ids: analysis.rework_ids,
        })
    }

    /// The state of a rule that is committed at HEAD.
    pub fn standing(&self, rule: &RuleId) -> Option<&RuleStanding> {
        self.rule_standings.iter().find(|standing| standing.rule == *rule)
    }

    /// The latest trial of a rule as it is now worded.
    pub fn trial(&self, rule: &Rule) -> Option<&Trial> {
        let trials = self.trials.iter().filter(|trial| trial.is_of(rule));
        trials.max_by_key(|trial| (trial.at, trial.with.scored() + trial.without.scored()))
    }

    /// Gives each finding its remedy, and then its priority, which depends on it.
    pub fn rank(&mut self, mut remedies: BTreeMap<FindingId, Remedy>) {
        for triaged in &mut self.items {
            triaged.remedy = remedies.remove(&triaged.finding.id);
        }
        let background = Background {
            evidence: &self.evidence,
            current_since: self.current_since,
            agent_changes: self.agent_changes.len(),
        };
        priority::assign(&mut self.items, &background);
    }

    /// Whether an id names nothing here, but does name rework that no finding cites.
    pub fn names_other_rework(&self, prefix: &str) -> bool {
        self.resolve(prefix).is_err() && !matches!(by_prefix(prefix, &self.rework_ids, EvidenceId::to_string), Ok(None))
    }

    /// Adds rework to the evidence.
    pub fn add_rework(&mut self, rework: impl IntoIterator<Item = Correction>) {
        for edit in rework {
            self.evidence.entry(edit.id).or_insert_with(|| Evidence::Correction(Box::new(edit)));
        }
    }

    /// Adds the rework of the latest changes that have any, which is as much as a packet could hold.
    pub fn add_recent_rework(&mut self, history: &History) {
        let mut changes = BTreeSet::new();
        let is_recent = |edit: &&Correction| {
            changes.insert(edit.change);
            changes.len() <= RECENT_REWORKED_CHANGES
        };
        self.add_rework(history.rework.iter().rev().take_while(is_recent).cloned());
    }

    /// Whether a piece of evidence must stay out of branches, and out of packets unless the user asks to send it.
    pub fn is_private(&self, evidence: &Evidence) -> bool {
        !self.may_quote(evidence.id())
    }

    /// Whether the text of a piece of evidence may be put in a branch or a packet. It may not if only this clone's
    /// transcripts show it, or if no commit holds it.
    pub fn may_quote(&self, id: EvidenceId) -> bool {
        !self.from_private_transcripts.contains(&id) && !self.uncommitted.contains(&id.into())
    }

    /// The commits that a model may quote once it has seen this store's evidence.
    pub fn commits_shown_to_models(&self, repo: &Repo) -> Result<Vec<Oid>> {
        ledger::commits_behind(repo, self.head, self.corrections().filter(|shown| self.may_quote(shown.id)))
    }

    /// Whether a finding rests on such evidence, which its title, detail and example may quote.
    pub fn rests_on_private_evidence(&self, item: &TriagedFinding) -> bool {
        !item.finding.evidence.iter().all(|&id| self.may_quote(id))
    }

    /// The ledger that takes anything made from this evidence. Uncommitted evidence needs no ledger of its own, since
    /// the shared one withholds it.
    pub fn scope_for(&self, evidence: &[EvidenceId]) -> LedgerScope {
        if evidence.iter().any(|id| self.from_private_transcripts.contains(id)) {
            LedgerScope::Local
        } else {
            LedgerScope::Shared
        }
    }

    /// The evidence behind ids, in the order given.
    pub fn evidence(&self, ids: &[EvidenceId]) -> Vec<&Evidence> {
        ids.iter().filter_map(|id| self.evidence.get(id)).collect()
    }

    /// The corrections among a finding's evidence, in its order.
    pub fn corrections_of(&self, finding: &Finding) -> Vec<&Correction> {
        self.evidence(&finding.evidence).into_iter().filter_map(Evidence::correction).collect()
    }

    pub fn corrections(&self) -> impl Iterator<Item = &Correction> {
        self.evidence.values().filter_map(Evidence::correction)
    }

    /// Counts the failures that transcripts show within a time: of one finding, or of all. What users corrected is no
    /// failure, so it counts only if its finding is the one asked for.
    pub fn failures_between(&self, finding: Option<FindingId>, time: impl RangeBounds<Timestamp>) -> usize {
        let mut failures = 0;
        for scanned in self.scanned_findings.values() {
            let is_wanted = match finding {
                Some(id) => id == scanned.id,
                None => !matches!(scanned.failure, Failure::UserCorrection { .. }),
            };
            if is_wanted {
                failures += scanned.seen.iter().filter(|occurrence| time.contains(&occurrence.at)).count();
            }
        }
        failures
    }

    /// The finding with an id, or with a unique prefix of one.
    pub fn item(&self, prefix: &str) -> Result<&TriagedFinding> {
        if let Named::Finding(item) = self.resolve(prefix)? {
            return Ok(item);
        }
        let hint = "list the findings with: git improve agenda --all";
        Err(Refusal::new(format!("{prefix} is not a finding on the agenda"), hint).into())
    }

    /// Looks an id up among the findings, then the near misses, and then the evidence.
    pub fn resolve(&self, prefix: &str) -> Result<Named<'_>> {
        if let Some(item) = by_prefix(prefix, &self.items, |item| item.finding.id.to_string())? {
            return Ok(Named::Finding(item));
        }
        if let Some(miss) = by_prefix(prefix, &self.near_misses, |miss| miss.id.to_string())? {
            return Ok(Named::NearMiss(miss));
        }
        if let Some(evidence) = by_prefix(prefix, self.evidence.values(), |evidence| evidence.id().to_string())? {
            return Ok(Named::Evidence(evidence));
        }
        let hint = "list the ids with: git improve agenda --all";
        Err(Refusal::new(format!("nothing has the id {prefix:?}"), hint).into())
    }
}

/// What the ledgers say about findings.
#[derive(Default)]
struct RecordedFindings {
    triages: BTreeMap<FindingId, Vec<Triage>>,
    /// Each finding as it stood whenever it was recorded.
    versions: BTreeMap<FindingId, Vec<Finding>>,
}

impl RecordedFindings {
    fn read(ledgers: &[&Ledger<'_>], damage: &mut Damage) -> Result<Self> {
        let mut recorded = Self::default();
        for ledger in ledgers {
            for triage in ledger.all::<Triage>(damage)? {
                recorded.triages.entry(triage.finding).or_default().push(triage);
            }
            for finding in ledger.all::<Finding>(damage)? {
                recorded.versions.entry(finding.id).or_default().push(finding);
            }
        }
        Ok(recorded)
    }

    /// The recorded findings that today's detectors did not make, and that still stand: someone has decided on them, or
    /// this clone's history does not show all of their evidence.
    fn still_standing(&self, detected: &[Finding], in_history: &BTreeSet<EvidenceId>) -> Vec<Finding> {
        let detected: BTreeSet<FindingId> = detected.iter().map(|finding| finding.id).collect();
        let mut standing = Vec::new();
        for (id, versions) in &self.versions {
            let Some(fullest) = versions.iter().max_by_key(|version| (version.occasions, version.evidence.len()))
            else {
                continue;
            };
            // All the evidence for these kinds is in the ledger, so one that was not made from it no longer holds.
            let is_made_from_ledger = matches!(fullest.subject, Subject::Candidate(_) | Subject::FollowUp { .. });
            let is_triaged = self.triages.contains_key(id) && !fullest.evidence.is_empty();
            let has_unseen_evidence = fullest.evidence.iter().any(|id| !in_history.contains(id));
            if !detected.contains(id) && !is_made_from_ledger && (is_triaged || has_unseen_evidence) {
                standing.push(fullest.clone());
            }
        }
        standing
    }
}

/// Where this clone lacks the commits of a squash, the ledger may say what another clone found in them.
fn count_fixes_in_squashes(collected: &mut Collected) {
    let mut unseen: BTreeMap<Change, &mut AgentChange> =
        collected.agent_changes.iter_mut().filter(|work| !work.is_seen).map(|work| (work.change, work)).collect();
    for edit in collected.evidence.values().filter_map(Evidence::correction) {
        if let Some(work) = unseen.get_mut(&edit.change)
            && let Some(kind) = edit.fix_kind()
        {
            work.fixes.add(kind);
        }
    }
    let pending: BTreeSet<Change> = collected.summary.pending.iter().copied().map(Change::Pr).collect();
    for (change, work) in unseen {
        work.is_seen = matches!(change, Change::Pr(_)) && !pending.contains(&change);
    }
}

/// A helper that was dismissed in the list of helpers stays dismissed once it becomes a finding of its own.
fn dismissals_in_list(finding: &Finding, list_triages: &[Triage]) -> Vec<Triage> {
    let Subject::Helpers { helpers } = &finding.subject else { return Vec::new() };
    let reopened = list_triages.iter().filter(|triage| triage.status.is_some_and(|status| status != Status::Dismissed));
    let reopened_at = reopened.map(|triage| triage.sequence).max();
    let covers_it = |triage: &&Triage| {
        Some(triage.sequence) > reopened_at && helpers.iter().all(|helper| triage.helpers.contains(&helper.name))
    };
    list_triages.iter().filter(covers_it).cloned().collect()
}

fn ledger_source(ledger: &Ledger<'_>, damage: Damage) -> Option<Source> {
    if !ledger.exists() && damage.is_empty() {
        return None;
    }
    if damage.is_empty() {
        let note = format!("the ledger at {}", LedgerScope::Shared.reference());
        return Some(Source::new(SourceName::Ledger, SourceState::Read, note));
    }
    let corrupt = count(damage.len(), "corrupt record");
    let note = format!("the ledger has {corrupt} ({}; run: git improve doctor)", list_some(damage, 2));
    Some(Source::new(SourceName::Ledger, SourceState::Partial, note))
}
