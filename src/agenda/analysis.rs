//! Reading history and running the detectors over it, unless the cache has the result.
//!
//! The result is cached whole. After any change to its inputs, such as a new commit, history is replayed from the
//! start, and memos stand in for the diffs and the parsing that were done before.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::inputs::episodes::RecordedEpisodes;
use super::recency;
use super::triaged::Answer;
use crate::cache::{Cache, Computed, Key, Memos};
use crate::detect::{DETECTORS, DetectorInput, Habits, rule_findings};
use crate::domain::{
    Correction, Episode, EventKey, EvidenceId, Finding, FindingId, NearMiss, Oid, PrNumber, Source, Timestamp, Verdict,
};
use crate::git::Repo;
use crate::history::{self, AgentChange, Episodes, HistoryFeatures, Inputs, Progress, Summary, Tally};
use crate::instructions::commands::ProjectCommands;
use crate::ledger::{Damage, Event, Ledger};
use crate::rules::outcome::state::RuleStanding;
use crate::rules::outcome::status::watch;

#[derive(Serialize, Deserialize)]
pub struct Analysis {
    pub head: Oid,
    pub summary: Summary,
    pub sources: Vec<Source>,
    /// Every correction, and the edits of other verdicts that a finding or an episode cites.
    pub corrections: Vec<Correction>,
    /// The ids of all rework. Only what a finding or a near miss cites is among the corrections.
    pub rework_ids: Vec<EvidenceId>,
    /// What happened before this time is no longer current.
    pub current_since: Timestamp,
    /// The findings whose mistake the agent has made since then, although nobody has fixed it.
    pub still_made: BTreeSet<FindingId>,
    /// In agenda order.
    pub findings: Vec<Finding>,
    pub near_misses: Vec<NearMiss>,
    /// The findings that a merged rule answers.
    pub answered: BTreeMap<FindingId, Answer>,
    /// The state of each rule at HEAD.
    pub rule_standings: Vec<RuleStanding>,
    pub pulls_read: Vec<PrNumber>,
    pub agent_changes: Vec<AgentChange>,
    pub damage: Damage,
    /// The episodes that can be recorded. They are large, so the cache leaves them out: use [`Self::fresh`] to get them.
    #[serde(skip)]
    pub episodes: Vec<Episode>,
    /// The keys of those episodes, which the cache does keep.
    pub episode_keys: Vec<EventKey>,
}

/// An analysis, with the inputs that are known only once it is done, and so cannot be part of its fingerprint.
#[derive(Serialize, Deserialize)]
struct CachedAnalysis {
    analysis: Analysis,
    /// The tags and branches that rules start from, with the commit that each named.
    rule_starts: Vec<(String, Option<Oid>)>,
    /// The length of the prefix of `analysis.corrections` that was passed to [`RecordedEpisodes::beyond`].
    deciding_corrections: usize,
    /// The key of the recorded episodes that were used.
    recorded_episodes: Key,
}

impl Analysis {
    /// The cached analysis if it is current, and otherwise a fresh one.
    pub fn of(repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>, progress: &dyn Progress) -> Result<Self> {
        if let Some(computed) = cache(repo, inputs)?.read::<Computed<CachedAnalysis>>()
            && let Some(cached) = computed.if_current(repo)
            && cached.is_current(repo, inputs, ledger)?
        {
            return Ok(cached.analysis);
        }
        Self::fresh(repo, inputs, ledger, progress)
    }

    /// Reads history, whatever the cache holds.
    pub fn fresh(repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>, progress: &dyn Progress) -> Result<Self> {
        let computed = Computed::by(repo, || analyse(repo, inputs, ledger, progress))?;
        cache(repo, inputs)?.write(&computed);
        progress.finish();
        Ok(computed.value.analysis)
    }
}

impl CachedAnalysis {
    fn is_current(&self, repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>) -> Result<bool> {
        for (name, commit) in &self.rule_starts {
            // A name that resolves to nothing is stored as `None`, and is reported among the sources.
            if repo.resolve(name).ok() != *commit {
                log::debug!("cache: the analysis is out of date, because a rule starts from {name}, which has moved");
                return Ok(false);
            }
        }
        let corrections = &self.analysis.corrections[..self.deciding_corrections];
        if RecordedEpisodes::beyond(corrections, inputs, ledger)?.key() != self.recorded_episodes {
            log::debug!("cache: the analysis is out of date, because the ledger's episodes have changed");
            return Ok(false);
        }
        Ok(true)
    }
}

fn cache(repo: &Repo, inputs: &Inputs) -> Result<Cache> {
    // Some rules are checked from the point where this branch left the main line.
    let fingerprint = format!("{} {}", inputs.fingerprint(), repo.fork_point(inputs.head)?);
    Ok(Cache::new(repo, "analysis", &fingerprint))
}

fn analyse(repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>, progress: &dyn Progress) -> Result<CachedAnalysis> {
    let features = history::read_features(repo, inputs, progress)?;
    let HistoryFeatures { summary, mut sources, edits, pulls_read, agent_changes, episodes, history, .. } = features;
    let Episodes { corrected: mut episodes, with_rework } = episodes;
    progress.stage("Weighing the evidence", 0);
    let (mut corrections, other_edits) = split_off_other_edits(edits, &episodes);
    let deciding_corrections = corrections.len();

    let head = repo.commit(inputs.head)?;
    let (rules, rules_source) = watch(repo, &head, &history)?;
    sources.extend(rules_source);

    let recorded = RecordedEpisodes::beyond(&corrections, inputs, ledger)?;
    let (without_rework, damage) = recorded.added_to(&episodes, &agent_changes, ledger);
    let (with_rework, _) = recorded.added_to(&with_rework, &agent_changes, ledger);
    let habits = Habits::of(&without_rework, &with_rework);
    let tallies = Tally::of(&Memos::Kept.open(repo, "usage"), &history.additions, &habits.probes());
    let current_since = recency::current_since(&agent_changes, head.committer.time);
    // Only a failing check or a companion file needs to know the repository's commands.
    let project_commands = if features.check_repairs.is_empty() && features.path_fixes.companions.is_empty() {
        ProjectCommands::default()
    } else {
        ProjectCommands::read(repo, head.tree)?
    };
    let input = DetectorInput {
        current_paths: &features.current_paths,
        check_repairs: &features.check_repairs,
        agent_changes: &agent_changes,
        project_commands: &project_commands,
        current_since,
        habits: &habits,
        habit_usage: &tallies.iter().map(Tally::usage).collect::<Vec<_>>(),
        helper_uses: &features.helper_uses,
        path_fixes: &features.path_fixes,
        touched_files: &history.touched_files,
    };
    let mut findings = rule_findings(&rules);
    let mut near_misses = Vec::new();
    for detect in DETECTORS {
        let detected = detect(&input);
        findings.extend(detected.findings);
        near_misses.extend(detected.near_misses);
    }
    log::debug!("the detectors made {} findings and {} near misses", findings.len(), near_misses.len());

    let mut cited: BTreeSet<&EvidenceId> = findings.iter().flat_map(|finding| &finding.evidence).collect();
    cited.extend(near_misses.iter().flat_map(|miss| &miss.evidence));
    let rework_ids = history.rework.iter().chain(&other_edits).filter(|edit| edit.rework).map(|edit| edit.id).collect();
    corrections.extend(other_edits.iter().chain(&history.rework).filter(|edit| cited.contains(&edit.id)).cloned());
    let unfixed = recency::without_recent_fixes(&findings, &corrections, current_since);
    let memo = Memos::Kept.open(repo, "recent-usage");
    let still_made = recency::still_made(&memo, &unfixed, &history, &features.current_paths, current_since);

    let mut answered = BTreeMap::new();
    for status in &rules {
        if let Some(finding) = status.rule.finding {
            answered.insert(finding, Answer { rule: status.rule.id.clone(), at: status.answered_at });
        }
    }
    // An episode is recorded under the id of its last removal, so it needs one.
    episodes.retain(|episode| !episode.removals.is_empty());
    Ok(CachedAnalysis {
        analysis: Analysis {
            head: inputs.head,
            summary,
            sources,
            corrections,
            rework_ids,
            current_since,
            still_made,
            findings,
            near_misses,
            answered,
            rule_standings: rules.iter().map(|status| status.standing.clone()).collect(),
            pulls_read,
            agent_changes,
            damage,
            episode_keys: episodes.iter().map(Event::key).collect(),
            episodes,
        },
        rule_starts: rules.into_iter().filter_map(|status| status.named_start).collect(),
        deciding_corrections,
        recorded_episodes: recorded.key(),
    })
}

/// Returns the corrections together with the edits that an episode cites, and then all other edits.
fn split_off_other_edits(edits: Vec<Correction>, episodes: &[Episode]) -> (Vec<Correction>, Vec<Correction>) {
    let removals = episodes.iter().flat_map(|episode| &episode.removals);
    let cited: BTreeSet<EvidenceId> = removals.map(|removal| removal.evidence).collect();
    edits.into_iter().partition(|edit| edit.verdict == Verdict::Correction || cited.contains(&edit.id))
}
