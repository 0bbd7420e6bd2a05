//! Reading history and running the detectors over it, or recalling the result.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use crate::detect::{DETECTORS, Detected, Evidence, rule_findings};
use crate::domain::{
    Correction, Episode, EventKey, EvidenceId, Finding, FindingId, NearMiss, Oid, PrNumber, Source, Timestamp, Verdict,
};
use crate::git::Repo;
use crate::history::{self, Depth, Inputs, Progress, Summary, Work};
use crate::ledger::{Damage, Entry, Event, Ledger};
use crate::rules::{self, RuleId};

#[derive(Serialize, Deserialize)]
pub struct Analysis {
    pub head: Oid,
    pub summary: Summary,
    pub sources: Vec<Source>,
    /// Every correction, and the edits of other verdicts that a finding or an episode cites.
    pub corrections: Vec<Correction>,
    /// In agenda order.
    pub findings: Vec<Finding>,
    pub near_misses: Vec<NearMiss>,
    /// The findings that a merged rule answers.
    pub answered: BTreeMap<FindingId, Answer>,
    pub pulls_read: Vec<PrNumber>,
    pub work: Vec<Work>,
    pub damage: Damage,
    /// Too large to cache, and so only here after a fresh reading.
    #[serde(skip)]
    pub episodes: Vec<Episode>,
    pub episode_keys: Vec<EventKey>,
    /// The result holds while these objects are still missing, and these are the recorded episodes that history lacks.
    missing: Vec<Oid>,
    recorded_episodes: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    pub rule: RuleId,
    pub at: Timestamp,
}

impl Analysis {
    pub fn of(repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>, progress: &dyn Progress) -> Result<Self> {
        if let Some(known) = cache(repo, inputs)?.read::<Self>() {
            let recorded = beyond_history(ledger, &known.corrections)?;
            let same_episodes = recorded.iter().map(|entry| &entry.path).eq(&known.recorded_episodes);
            if same_episodes && !known.missing.iter().any(|&id| repo.has_object(id)) {
                return Ok(known);
            }
        }
        Self::fresh(repo, inputs, ledger, progress)
    }

    pub fn fresh(repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>, progress: &dyn Progress) -> Result<Self> {
        let history = history::read(repo, inputs, Depth::Findings, progress)?;
        progress.stage("Weighing the evidence", 0);
        let head = repo.commit(inputs.head)?;
        let (watched, rules_source) = rules::watch::watch(repo, &head, &history)?;
        let (mut episodes, mut corrections, mut damage) = (history.episodes, history.corrections, Damage::new());
        let derived = episodes.len();
        let in_episodes: BTreeSet<EvidenceId> = episodes.iter().flat_map(evidence_of).collect();
        let (always, only_if_cited) =
            corrections.drain(..).partition(|one| one.verdict == Verdict::Correction || in_episodes.contains(&one.id));
        corrections = always;
        let recorded = beyond_history(ledger, &corrections)?;
        add_distinct(&mut episodes, ledger.read(&recorded, &mut damage), in_episodes);
        let evidence = Evidence {
            episodes: &episodes,
            helper_uses: &history.helper_uses,
            footprints: &history.footprints,
            usage: &|queries| history::usage(repo, &history.additions, queries),
        };
        let detected: Vec<Detected> = DETECTORS.par_iter().map(|detect| detect(&evidence)).collect();
        let (mut findings, mut near_misses) = (rule_findings(&watched, head.committer.time), Vec::new());
        for one in detected {
            findings.extend(one.findings);
            near_misses.extend(one.near_misses);
        }
        let cited = findings
            .iter()
            .flat_map(|finding| &finding.evidence)
            .chain(near_misses.iter().flat_map(|miss| &miss.evidence));
        let cited: BTreeSet<&EvidenceId> = cited.collect();
        corrections.extend(Vec::into_iter(only_if_cited).filter(|one: &Correction| cited.contains(&one.id)));
        episodes.truncate(derived);
        episodes.retain(|episode| !episode.removals.is_empty());
        let analysis = Self {
            head: inputs.head,
            summary: history.summary,
            sources: history.sources.into_iter().chain(rules_source).collect(),
            answered: watched
                .iter()
                .filter_map(|one| Some((one.rule.finding?, Answer { rule: one.rule.id.clone(), at: one.arrived })))
                .collect(),
            corrections,
            findings,
            near_misses,
            pulls_read: history.pulls_read,
            work: history.work,
            damage,
            episode_keys: episodes.iter().map(Event::key).collect(),
            episodes,
            missing: history.missing.clone().unwrap_or_default(),
            recorded_episodes: recorded.into_iter().map(|entry| entry.path).collect(),
        };
        if history.missing.is_some() {
            cache(repo, inputs)?.write(&analysis);
        }
        progress.finish();
        Ok(analysis)
    }
}

fn cache(repo: &Repo, inputs: &Inputs) -> Result<Cache> {
    Ok(Cache::new(repo, "analysis", &format!("{} {}", inputs.fingerprint(repo)?, repo.fork_point(inputs.head)?)))
}

/// The recorded episodes that this clone's history does not show.
fn beyond_history(ledger: &Ledger<'_>, derived: &[Correction]) -> Result<Vec<Entry>> {
    let derived: BTreeSet<EventKey> = derived.iter().map(|one| one.id.into()).collect();
    let mut entries = ledger.entries::<Episode>()?;
    entries.retain(|entry| entry.key().is_none_or(|key| !derived.contains(&key)));
    Ok(entries)
}

fn evidence_of(episode: &Episode) -> impl Iterator<Item = EvidenceId> {
    episode.removals.iter().map(|removal| removal.evidence)
}

/// The same work can be recorded at several stages. Only the fullest record of it counts.
fn add_distinct(episodes: &mut Vec<Episode>, mut recorded: Vec<Episode>, mut counted: BTreeSet<EvidenceId>) {
    recorded.sort_by_key(|episode| std::cmp::Reverse(episode.removals.len()));
    for episode in recorded.into_iter().filter(Episode::is_plausible) {
        if !evidence_of(&episode).any(|id| counted.contains(&id)) {
            counted.extend(evidence_of(&episode));
            episodes.push(episode);
        }
    }
}
