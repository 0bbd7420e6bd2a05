//! Reading history and running the detectors over it, or as little of that as the cache allows.
//!
//! A reading of all history leaves a [`Checkpoint`]. A few commits on top of it are added to its counts, and now and
//! then make a checkpoint of their own. Anything else takes another reading, in which memos stand in for the work that
//! was done before.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkpoint::{self, Checkpoint, Counts, Settled};
use super::lessons::{self, Episodes, Recorded};
use crate::cache::{Cache, Key, LayerWriter, Memo, Memos};
use crate::detect::{DETECTORS, Evidence, rule_findings};
use crate::domain::{
    Correction, Episode, EventKey, EvidenceId, Finding, FindingId, NearMiss, Oid, PrNumber, Source, Timestamp,
};
use crate::git::{Commit, Repo};
use crate::history::{self, Depth, History, Inputs, Later, Place, Progress, Sequel, Summary, Tally, Work};
use crate::ledger::{Damage, Ledger};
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
    /// The checkpoint that has the other part, and which reading of it that is.
    checkpoint: (Place, Key),
    summary: Summary,
    sources: Vec<Source>,
    findings: Vec<Finding>,
    near_misses: Vec<NearMiss>,
    answered: BTreeMap<FindingId, Answer>,
    cited: Vec<Correction>,
    episodes: Episodes,
    /// What the commits since the checkpoint add to its settled part.
    appended: Settled,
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
            let (place, reading) = outcome.checkpoint;
            let checkpoint = Checkpoint::open(repo, inputs, place).filter(|it| it.reading == reading)?;
            let recorded = Recorded::beyond(|| checkpoint.keys_with(&outcome.appended.corrections), inputs, ledger);
            recorded.ok().filter(|recorded| recorded.are_among(&outcome.episodes))?;
            Some((checkpoint.settled(repo)?, outcome))
        };
        let continued = || continued(repo, inputs, ledger).inspect(|(_, outcome)| cache.write(outcome));
        match recalled().or_else(continued) {
            Some((settled, outcome)) => Ok(Self::new(inputs, settled, outcome)),
            None => Self::fresh(repo, inputs, ledger, progress),
        }
    }

    pub fn fresh(repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>, progress: &dyn Progress) -> Result<Self> {
        let (failed_reads, base) = (repo.failed_reads(), Checkpoint::begin(repo, inputs));
        let mut history = history::read(repo, inputs, Depth::Findings(&base), progress)?;
        progress.stage("Weighing the evidence", 0);
        let head = repo.commit(inputs.head)?;
        let (watched, rules_source) = watch(&Memos::Kept.open(repo, "opportunities"), &head, &history)?;
        let (corrections, mut other_edits) = lessons::split(take(&mut history.corrections), &history.episodes);
        let recorded = Recorded::beyond(|| Some(lessons::keys(&corrections).collect()), inputs, ledger)?;
        let (habits, episodes) = recorded.learn(&mut history.episodes, ledger);
        let mut evidence = Evidence::of(habits, &history.footprints);
        weigh(&mut evidence, &mut history, &Memos::Kept.open(repo, "usage"));
        let citable: BTreeSet<EvidenceId> = evidence.other_edits().collect();
        other_edits.retain(|one| citable.contains(&one.id));
        let History { summary, sources, pulls_read, work, episodes: derived, .. } = history;
        let missing = repo.unread_since(failed_reads);
        let settled = Settled { corrections, pulls_read, work, corrected_lines: Vec::new(), missing };
        let counts = Counts { summary, sources, evidence, episodes, other_edits, rules: Followed::of(&watched) };
        checkpoint::store(&base, &settled, &counts);
        let reading = Checkpoint::finish(repo, inputs, base, &settled.missing);
        let outcome = Outcome::of((inputs.place(), reading), counts, &head, &watched, rules_source);
        cache(repo, inputs)?.write(&outcome);
        progress.finish();
        Ok(Self { episodes: derived, ..Self::new(inputs, settled, outcome) })
    }

    fn new(inputs: &Inputs, settled: Settled, outcome: Outcome) -> Self {
        let Outcome { summary, sources, findings, near_misses, answered, cited, episodes, appended, .. } = outcome;
        let Settled { mut corrections, pulls_read, work, corrected_lines, .. } = settled.followed_by(appended);
        corrections.extend(cited);
        Self {
            head: inputs.head,
            summary,
            sources,
            corrections,
            findings,
            near_misses,
            answered,
            pulls_read,
            work: Work::complete(work, corrected_lines),
            damage: episodes.damage,
            episodes: Vec::new(),
            episode_keys: episodes.keys,
        }
    }
}

impl Outcome {
    fn of(checkpoint: (Place, Key), counts: Counts, head: &Commit, watched: &[Watched], rules: Option<Source>) -> Self {
        let Counts { summary, mut sources, evidence, episodes, other_edits: mut cited, .. } = counts;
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
        let (answered, appended) = (watched.iter().filter_map(answer).collect(), Settled::default());
        Self { checkpoint, summary, sources, findings, near_misses, answered, cited, episodes, appended, starts }
    }

    /// With the layer that makes a checkpoint of it, if one is due.
    fn after<'a>(
        checkpoint: &'a Checkpoint,
        sequel: &Sequel<'a>,
        ledger: &Ledger<'_>,
    ) -> Option<(Self, Option<LayerWriter<'a>>)> {
        let (Sequel { memo, inputs, bookmark }, repo) = (*sequel, sequel.memo.repo);
        let Later { mut history, retracted, corrected_lines, layer } =
            sequel.read(|| checkpoint.begin_next(repo, inputs))?;
        let (mut counts, head) = (checkpoint.counts()?, repo.commit(inputs.head).ok()?);
        let (mut watched, rules_source) = watch(memo, &head, &history).ok()?;
        counts.rules.add_to(&mut watched)?;
        let (corrections, _) = lessons::split(take(&mut history.corrections), &history.episodes);
        let recorded = Recorded::beyond(|| checkpoint.keys_with(&corrections), inputs, ledger).ok()?;
        if !history.episodes.is_empty() || !recorded.are_among(&counts.episodes) {
            let key = Key::of(&(checkpoint.reading, &history.episodes, &recorded));
            let cache = Cache::new(repo, "habits", &key.to_string());
            let learn = || Some(recorded.learn(&mut bookmark.episodes(&history.episodes)?, ledger));
            let (habits, episodes) = cache.read().or_else(|| learn().inspect(|learned| cache.write(learned)))?;
            (counts.evidence, counts.episodes) = (counts.evidence.with_habits(habits)?, episodes);
        }
        let (tallies, probes) = counts.evidence.tallies();
        Tally::retract(tallies, memo, &retracted, &probes)?;
        weigh(&mut counts.evidence, &mut history, memo);
        counts.summary.add_sequel(history.summary, &mut counts.sources)?;
        let History { pulls_read, work, .. } = history;
        let appended = Settled { corrections, pulls_read, work, corrected_lines, ..Settled::default() };
        if let Some(layer) = &layer {
            counts.rules = Followed::of(&watched);
            checkpoint::store(layer, &appended, &counts);
        }
        let outcome = Self::of((checkpoint.place, checkpoint.reading), counts, &head, &watched, rules_source);
        Some((Self { appended, ..outcome }, layer))
    }
}

/// Adds the commits since the nearest checkpoint to it. `None` if that could differ from a fresh reading.
fn continued(repo: &Repo, inputs: &Inputs, ledger: &Ledger<'_>) -> Option<(Settled, Outcome)> {
    let checkpoint = Checkpoint::nearest(repo, inputs)?;
    let failed_reads = repo.failed_reads();
    let sequel = Sequel { memo: &Memos::Kept.open(repo, "sequel"), inputs, bookmark: checkpoint.bookmark() };
    let (outcome, settled) = rayon::join(|| Outcome::after(&checkpoint, &sequel, ledger), || checkpoint.settled(repo));
    // The checkpoint says when to look again for what is missing, and knows nothing of these.
    let settled = settled.filter(|settled| repo.unread_since(failed_reads).is_subset(&settled.missing))?;
    let (outcome, layer) = outcome?;
    layer.into_iter().for_each(|layer| checkpoint.finish_next(repo, inputs, layer));
    Some((settled, outcome))
}

fn weigh(evidence: &mut Evidence, history: &mut History, memo: &Memo<'_>) {
    let (tallies, probes) = evidence.tallies();
    Tally::add(tallies, memo, &history.additions, &probes);
    evidence.count(&history.footprints);
    evidence.helper_uses = take(&mut history.helper_uses);
}

fn cache(repo: &Repo, inputs: &Inputs) -> Result<Cache> {
    Ok(Cache::new(repo, "analysis", &format!("{} {}", inputs.fingerprint(), repo.fork_point(inputs.head)?)))
}
