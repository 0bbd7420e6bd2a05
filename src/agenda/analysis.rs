//! Reading history and running the detectors over it, or as little of that as the cache allows.
//!
//! A reading of all history leaves a [`Checkpoint`]. Commits on top of it that correct nothing are added to its counts.
//! Anything else takes another reading, in which memos stand in for the work that was done before.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkpoint::{Checkpoint, Counts, Settled};
use crate::cache::{Cache, Key, Memo, Memos};
use crate::detect::{DETECTORS, Evidence, rule_findings};
use crate::domain::{
    Correction, Episode, EventKey, EvidenceId, Finding, FindingId, NearMiss, Oid, PrNumber, Source, Timestamp, Verdict,
};
use crate::git::{Commit, Repo};
use crate::history::{self, Depth, History, Inputs, Progress, Sequel, Summary, Tally, Work};
use crate::ledger::{Damage, Entry, Event, Ledger};
use crate::rules::RuleId;
use crate::rules::watch::{Followed, Watched, watch};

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
    /// Only here after a fresh reading.
    pub episodes: Vec<Episode>,
    pub episode_keys: Vec<EventKey>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub rule: RuleId,
    pub at: Timestamp,
}

/// The part of an analysis that each new commit changes.
#[derive(Serialize, Deserialize)]
struct Outcome {
    /// The commit of the checkpoint that has the other part, and which reading of it that is.
    checkpoint: (Oid, Key),
    summary: Summary,
    sources: Vec<Source>,
    findings: Vec<Finding>,
    near_misses: Vec<NearMiss>,
    answered: BTreeMap<FindingId, Answer>,
    cited: Vec<Correction>,
    later_work: Vec<Work>,
    /// The tags and branches that rules start from, which can move.
    starts: Vec<(String, Option<Oid>)>,
}

impl Analysis {
    pub fn of(repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>, progress: &dyn Progress) -> Result<Self> {
        let cache = cache(repo, inputs)?;
        let recalled = || {
            let outcome = cache
                .read::<Outcome>()
                .filter(|it| it.starts.iter().all(|(name, id)| repo.resolve(name).ok() == *id))?;
            let settled = Checkpoint::open(repo, inputs, outcome.checkpoint.0)?.settled()?;
            (settled.reading == outcome.checkpoint.1 && holds(repo, inputs, &settled, ledger))
                .then_some((settled, outcome))
        };
        let continued = || continued(repo, inputs, ledger).inspect(|(_, outcome)| cache.write(outcome));
        match recalled().or_else(continued) {
            Some((settled, outcome)) => Ok(Self::new(inputs, settled, outcome)),
            None => Self::fresh(repo, inputs, ledger, progress),
        }
    }

    pub fn fresh(repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>, progress: &dyn Progress) -> Result<Self> {
        let failed_reads = repo.failed_reads();
        let mut history = history::read(repo, inputs, Depth::Findings, progress)?;
        progress.stage("Weighing the evidence", 0);
        let head = repo.commit(inputs.head)?;
        let (watched, rules_source) = watch(repo, &head, &history)?;
        let (mut episodes, mut damage) = (std::mem::take(&mut history.episodes), Damage::new());
        let derived = episodes.len();
        let in_episodes: BTreeSet<EvidenceId> = episodes.iter().flat_map(evidence_of).collect();
        let (corrections, mut other_edits): (Vec<Correction>, Vec<Correction>) = (history.corrections.drain(..))
            .partition(|one| one.verdict == Verdict::Correction || in_episodes.contains(&one.id));
        let recorded = beyond_history(inputs, ledger, &corrections)?;
        add_distinct(&mut episodes, ledger.read(&recorded, &mut damage), in_episodes);
        let mut evidence = Evidence::of(&episodes, &history.footprints);
        weigh(&mut evidence, &history, &Memos::Kept.open(repo, "usage"));
        let citable: BTreeSet<EvidenceId> = evidence.other_edits().collect();
        other_edits.retain(|one| citable.contains(&one.id));
        episodes.truncate(derived);
        episodes.retain(|episode| !episode.removals.is_empty());
        let History { summary, sources, pulls_read, work, helpers, bookmark, .. } = history;
        let (missing, recorded_episodes) = (repo.unread_since(failed_reads), Key::of(&recorded));
        let settled = Settled {
            reading: Key::of(&(inputs.fingerprint(), &missing, recorded_episodes)),
            corrections,
            pulls_read,
            work,
            damage,
            episode_keys: episodes.iter().map(Event::key).collect(),
            missing,
            recorded_episodes,
        };
        let counts = Counts { summary, sources, evidence, other_edits, rules: Followed::of(&watched) };
        Checkpoint::write(repo, inputs, &settled, &counts, &helpers, &bookmark);
        let outcome = Outcome::of((head.id, settled.reading), counts, &head, &watched, rules_source);
        cache(repo, inputs)?.write(&outcome);
        progress.finish();
        Ok(Self { episodes, ..Self::new(inputs, settled, outcome) })
    }

    fn new(inputs: &Inputs, settled: Settled, outcome: Outcome) -> Self {
        let Settled { mut corrections, pulls_read, mut work, damage, episode_keys, .. } = settled;
        let Outcome { summary, sources, findings, near_misses, answered, cited, later_work, .. } = outcome;
        corrections.extend(cited);
        work.extend(later_work);
        work.sort_by_key(|one| (one.at, one.change));
        let (head, episodes) = (inputs.head, Vec::new());
        Self {
            head,
            summary,
            sources,
            corrections,
            findings,
            near_misses,
            answered,
            pulls_read,
            work,
            damage,
            episodes,
            episode_keys,
        }
    }
}

impl Outcome {
    fn of(checkpoint: (Oid, Key), counts: Counts, head: &Commit, watched: &[Watched], rules: Option<Source>) -> Self {
        let Counts { summary, mut sources, evidence, other_edits: mut cited, .. } = counts;
        sources.extend(rules);
        let (mut findings, mut near_misses) = (rule_findings(watched, head.committer.time), Vec::new());
        for detected in DETECTORS.iter().map(|detect| detect(&evidence)) {
            findings.extend(detected.findings);
            near_misses.extend(detected.near_misses);
        }
        let lists = findings.iter().map(|one| &one.evidence).chain(near_misses.iter().map(|one| &one.evidence));
        let ids: BTreeSet<&EvidenceId> = lists.flatten().collect();
        cited.retain(|one| ids.contains(&one.id));
        let answer = |one: &Watched| Some((one.rule.finding?, Answer { rule: one.rule.id.clone(), at: one.arrived }));
        let starts = watched.iter().filter_map(|one| one.named_start.clone()).collect();
        let answered = watched.iter().filter_map(answer).collect();
        Self { checkpoint, summary, sources, findings, near_misses, answered, cited, later_work: Vec::new(), starts }
    }
}

/// Adds the commits since the nearest checkpoint to it. `None` if that could differ from a fresh reading.
fn continued(repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>) -> Option<(Settled, Outcome)> {
    let (checkpoint, commits) = Checkpoint::nearest(repo, inputs)?;
    let head = repo.commit(inputs.head).ok()?;
    let failed_reads = repo.failed_reads();
    let add_commits = || {
        let read =
            || Sequel { repo, inputs, commits: &commits, bookmark: &checkpoint.shelf }.read(checkpoint.helpers()?);
        let (later, mut counts) = (read()?, checkpoint.counts()?);
        let (mut watched, rules_source) = watch(repo, &head, &later).ok()?;
        counts.rules.add_to(&mut watched)?;
        weigh(&mut counts.evidence, &later, &Memo::unused(repo));
        counts.summary.add_sequel(later.summary, &mut counts.sources);
        Some((counts, watched, rules_source, later.work))
    };
    let (settled, added) =
        rayon::join(|| checkpoint.settled().filter(|it| holds(repo, inputs, it, ledger)), add_commits);
    let (settled, (counts, watched, rules_source, later_work)) = settled.zip(added)?;
    // The checkpoint says when to look again for what is missing, and knows nothing of these.
    repo.unread_since(failed_reads).is_subset(&settled.missing).then_some(())?;
    let outcome = Outcome::of((checkpoint.commit, settled.reading), counts, &head, &watched, rules_source);
    Some((settled, Outcome { later_work, ..outcome }))
}

fn weigh(evidence: &mut Evidence, history: &History, memo: &Memo<'_>) {
    evidence.add(&history.footprints, |tallies, probes| Tally::add(tallies, memo, &history.additions, probes));
    evidence.helper_uses = history.helpers.uses();
}

fn cache(repo: &Repo, inputs: &Inputs) -> Result<Cache> {
    Ok(Cache::new(repo, "analysis", &format!("{} {}", inputs.fingerprint(), repo.fork_point(inputs.head)?)))
}

/// Whether a reading still lacks what it lacked, and the ledger adds the same episodes to it.
fn holds(repo: &Repo, inputs: &Inputs, settled: &Settled, ledger: &Ledger<'_>) -> bool {
    beyond_history(inputs, ledger, &settled.corrections)
        .is_ok_and(|recorded| Key::of(&recorded) == settled.recorded_episodes)
        && !settled.missing.iter().any(|&id| repo.has_object(id))
}

/// The recorded episodes that this clone's history does not show.
fn beyond_history(inputs: &Inputs, ledger: &Ledger<'_>, derived: &[Correction]) -> Result<Vec<Entry>> {
    let derived: BTreeSet<EventKey> = derived.iter().map(|one| one.id.into()).collect();
    let mut entries = ledger.entries::<Episode>()?;
    if inputs.are_local() {
        entries.extend(ledger.local()?.entries::<Episode>()?);
    }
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
