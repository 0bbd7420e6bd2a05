//! Running a check over history: where it would have hit, out of how many opportunities, and whose work that was.
//!
//! An agent's work counts whether or not it was then fixed. People's counts as it landed.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cache::{Key, Memo, Memos};
use crate::domain::{Change, Oid, Timestamp};
use crate::git::Repo;
use crate::history::{Addition, History, LazyAddition, Probe, TouchedFiles, Whose};
use crate::rules::check::checker::{Checker, File};
use crate::rules::check::messages::{self, ChangeMessage};
use crate::rules::outcome::past_hit::{HitPlace, PastHit};
use crate::rules::outcome::rate::{Opportunity, Rate};

/// How many of the agents' latest changes count as recent, whether or not each was an opportunity.
pub const RECENT_CHANGES: usize = 100;

/// What a check finds in the changes that were begun after a date. Each rate counts changes.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Survey {
    pub since: Timestamp,
    pub agents: Rate,
    pub people: Rate,
    /// The agents' rate in those of their last 100 changes that were opportunities.
    pub recent: Rate,
    /// The agent with the most opportunities comes first.
    pub by_agent: Vec<AgentRate>,
    /// The agents' opportunities, oldest first.
    #[serde(skip)]
    pub by_agents: Vec<Opportunity>,
    /// People's opportunities, oldest first.
    #[serde(skip)]
    pub by_people: Vec<Opportunity>,
    /// The agents' hits and then people's, each from the newest change to the oldest.
    #[serde(skip)]
    pub hits: Vec<PastHit>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AgentRate {
    pub agent: String,
    #[serde(flatten)]
    pub rate: Rate,
}

impl Survey {
    /// Every hit, in the order in which a sample should take them. The agents' come before people's, and one from each
    /// change comes before a second from any.
    pub fn sample(&self) -> Vec<&PastHit> {
        let mut taken: BTreeMap<(bool, Change), usize> = BTreeMap::new();
        let mut ranked = Vec::new();
        for hit in &self.hits {
            let is_by_people = hit.agent.is_none();
            let round = taken.entry((is_by_people, hit.change)).or_default();
            ranked.push(((is_by_people, *round), hit));
            *round += 1;
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, hit)| hit).collect()
    }
}

/// Runs checks over one history. It holds a memo, so one should serve all the checks of a command.
pub struct Surveyor<'a> {
    memo: Memo<'a>,
    history: &'a History,
}

/// A check, and the time after which changes count for it.
pub type DatedCheck<'c> = (&'c Checker, Timestamp);

/// What one commit added to one file, with the checks for which that may have been an opportunity.
struct CoveredAddition<'h> {
    addition: &'h Addition,
    change: Change,
    commit: Oid,
    at: Timestamp,
    /// Indices into the list of checks.
    checks: Vec<usize>,
}

/// One change that was an opportunity, with the commit and the place of each of its hits.
struct SurveyedChange {
    change: Change,
    at: Timestamp,
    hits: Vec<(Oid, HitPlace)>,
}

impl SurveyedChange {
    fn opportunity(&self) -> Opportunity {
        Opportunity { change: self.change, at: self.at, is_hit: !self.hits.is_empty() }
    }
}

impl<'a> Surveyor<'a> {
    pub fn new(repo: &'a Repo, history: &'a History) -> Self {
        Self::with_memo(Memos::Kept.open(repo, "survey"), history)
    }

    pub(super) fn with_memo(memo: Memo<'a>, history: &'a History) -> Self {
        Self { memo, history }
    }

    /// Surveys the changes that were begun after `since`. With `Timestamp::default()`, that is all of them.
    pub fn run(&self, checker: &Checker, since: Timestamp) -> Survey {
        self.run_each(&[(checker, since)]).remove(0)
    }

    /// Returns a survey for each check. A file is read and parsed once, however many of the checks look at it.
    pub fn run_each(&self, checks: &[DatedCheck<'_>]) -> Vec<Survey> {
        let of_agents = self.changes(checks, Whose::Agents);
        let of_people = self.changes(checks, Whose::People);
        let mut surveys = Vec::new();
        for ((&(_, since), of_agents), of_people) in checks.iter().zip(of_agents).zip(of_people) {
            surveys.push(self.survey(since, of_agents, of_people));
        }
        surveys
    }

    fn survey(&self, since: Timestamp, of_agents: Vec<SurveyedChange>, of_people: Vec<SurveyedChange>) -> Survey {
        let by_agents: Vec<Opportunity> = of_agents.iter().map(SurveyedChange::opportunity).collect();
        let by_people: Vec<Opportunity> = of_people.iter().map(SurveyedChange::opportunity).collect();
        let mut hits = Vec::new();
        for (whose, changes) in [(Whose::Agents, of_agents), (Whose::People, of_people)] {
            for SurveyedChange { change, at, hits: places } in changes.into_iter().rev() {
                let agent = (whose == Whose::Agents).then(|| self.agent_of(change).to_owned());
                for (commit, place) in places {
                    hits.push(PastHit { change, commit, at, agent: agent.clone(), place });
                }
            }
        }
        let recent = self.recent_changes();
        Survey {
            since,
            agents: Rate::of(&by_agents),
            people: Rate::of(&by_people),
            recent: Rate::of(by_agents.iter().filter(|opportunity| recent.contains(&opportunity.change))),
            by_agent: self.split_by_agent(&by_agents),
            by_agents,
            by_people,
            hits,
        }
    }

    /// For each check, the agents' opportunities in all of history, oldest first.
    pub(super) fn agent_opportunities(&self, checkers: &[&Checker]) -> Vec<Vec<Opportunity>> {
        let checks: Vec<DatedCheck<'_>> = checkers.iter().map(|&checker| (checker, Timestamp::default())).collect();
        let mut opportunities = Vec::new();
        for changes in self.changes(&checks, Whose::Agents) {
            opportunities.push(changes.iter().map(SurveyedChange::opportunity).collect());
        }
        opportunities
    }

    /// The names of the agents that made the recent changes.
    pub fn recent_agents(&self) -> BTreeSet<&str> {
        self.recent_changes().into_iter().map(|change| self.agent_of(change)).collect()
    }

    fn agent_of(&self, change: Change) -> &str {
        self.history.touched_files.get(&change).and_then(|files| files.agent.as_deref()).unwrap_or("an agent")
    }

    fn recent_changes(&self) -> BTreeSet<Change> {
        let of_agents = self.history.touched_files.iter().filter(|(_, files)| files.agent.is_some());
        let mut newest_first: Vec<_> = of_agents.map(|(&change, files)| (Reverse(files.at), change)).collect();
        newest_first.sort_unstable();
        newest_first.into_iter().take(RECENT_CHANGES).map(|(_, change)| change).collect()
    }

    fn split_by_agent(&self, opportunities: &[Opportunity]) -> Vec<AgentRate> {
        let mut by_name: BTreeMap<&str, Vec<&Opportunity>> = BTreeMap::new();
        for opportunity in opportunities {
            by_name.entry(self.agent_of(opportunity.change)).or_default().push(opportunity);
        }
        let mut rates: Vec<AgentRate> =
            by_name.into_iter().map(|(agent, own)| AgentRate { agent: agent.into(), rate: Rate::of(own) }).collect();
        rates.sort_by_key(|agent| Reverse(agent.rate.opportunities));
        rates
    }

    /// For each check, the changes that were opportunities, oldest first.
    fn changes(&self, checks: &[DatedCheck<'_>], whose: Whose) -> Vec<Vec<SurveyedChange>> {
        let keys: Vec<Key> = checks.iter().map(|(checker, _)| checker.key()).collect();
        let mut by_check = self.in_lines(checks, &keys, whose);
        for ((&(checker, since), key), changes) in checks.iter().zip(keys).zip(&mut by_check) {
            let later = self.history.touched_files.par_iter().filter(|(_, files)| files.at > since);
            if checker.is_about_paths() {
                *changes = later.filter_map(|(&change, files)| in_paths(checker, whose, change, files)).collect();
            } else if checker.is_about_messages() {
                *changes =
                    later.filter_map(|(&change, files)| self.in_messages(checker, key, whose, change, files)).collect();
            }
            changes.sort_by_key(|change| (change.at, change.change));
        }
        by_check
    }

    /// Runs the checks that are about added lines or new files. Any other check gets an empty list.
    fn in_lines(&self, checks: &[DatedCheck<'_>], keys: &[Key], whose: Whose) -> Vec<Vec<SurveyedChange>> {
        let covered = self.covered_additions(checks, whose);
        let results: Vec<_> = covered.par_iter().map(|covered| self.hit_lines(covered, checks, keys, whose)).collect();

        let mut by_check: Vec<BTreeMap<Change, SurveyedChange>> = checks.iter().map(|_| BTreeMap::new()).collect();
        for (CoveredAddition { addition, change, commit, at, .. }, opportunities) in covered.into_iter().zip(results) {
            for (index, lines) in opportunities {
                let surveyed = by_check[index].entry(change).or_insert(SurveyedChange { change, at, hits: Vec::new() });
                for line in lines {
                    let path = addition.version.path.clone();
                    let place = if checks[index].0.is_about_new_files() {
                        HitPlace::File { path }
                    } else {
                        HitPlace::Line { path, blob: addition.version.blob, line }
                    };
                    surveyed.hits.push((commit, place));
                }
            }
        }
        by_check.into_iter().map(|changes| changes.into_values().collect()).collect()
    }

    fn covered_additions(&self, checks: &[DatedCheck<'_>], whose: Whose) -> Vec<CoveredAddition<'a>> {
        let history = self.history;
        let additions = if whose == Whose::Agents { &history.drafts } else { &history.additions };
        let cover = |addition: &'a Addition| {
            let change = addition.change?;
            // A change counts from its first commit, since work that was begun before a rule did not know of it.
            let at = history.touched_files.get(&change).map_or(addition.at, |files| files.at);
            let mut covering = Vec::new();
            for (index, &(checker, since)) in checks.iter().enumerate() {
                if at > since && may_be_opportunity(checker, addition, whose) {
                    covering.push(index);
                }
            }
            let commit = addition.commit.filter(|_| !covering.is_empty())?;
            Some(CoveredAddition { addition, change, commit, at, checks: covering })
        };
        // Packs store a file's old versions as deltas from its new ones, so this is the fastest order to read them in.
        let mut covered: Vec<CoveredAddition<'a>> = additions.par_iter().rev().filter_map(cover).collect();
        covered.sort_by(|a, b| a.addition.version.path.cmp(&b.addition.version.path));
        covered
    }

    /// The index of each check for which an addition was an opportunity, with the lines that are its hits.
    fn hit_lines(
        &self,
        covered: &CoveredAddition<'_>,
        checks: &[DatedCheck<'_>],
        keys: &[Key],
        whose: Whose,
    ) -> Vec<(usize, Vec<u32>)> {
        let addition = LazyAddition::new(self.memo.repo, covered.addition);
        let file = LazyCell::new(|| {
            let added = addition.added_lines(whose)?;
            Some(File::new(added.path, added.text, added.lines, added.is_new))
        });
        let mut opportunities = Vec::new();
        for &index in &covered.checks {
            let checker = checks[index].0;
            let lines: Option<Vec<u32>> = self.memo.get(&(keys[index], whose, addition.inputs()), || {
                let Some(file) = &*file else {
                    // A result is stored with the objects that it lacked, so each one must try to read the file itself.
                    let _ = self.memo.repo.text(covered.addition.version.blob);
                    return None;
                };
                let hits = checker.hits(file);
                if hits.is_empty() && !checker.has_opportunity(file) {
                    return None;
                }
                Some(hits.iter().filter(|hit| hit.waived.is_none()).map(|hit| hit.line).collect())
            });
            opportunities.extend(lines.map(|lines| (index, lines)));
        }
        opportunities
    }

    fn in_messages(
        &self,
        checker: &Checker,
        key: Key,
        whose: Whose,
        change: Change,
        files: &TouchedFiles,
    ) -> Option<SurveyedChange> {
        let mut surveyed = None;
        for &commit in commits_of(files, whose) {
            let judged = self.memo.try_get(&(key, commit), || judge_message(self.memo.repo, checker, commit));
            // Such a commit could not be compared either, and the source `history` names it.
            let judged = judged.inspect_err(|error| log::debug!("skipped {}: {error:#}", commit.short()));
            let Ok(Some(lines)) = judged else { continue };
            let surveyed = surveyed.get_or_insert(SurveyedChange { change, at: files.at, hits: Vec::new() });
            surveyed.hits.extend(lines.into_iter().map(|line| (commit, HitPlace::Message { line })));
        }
        surveyed
    }
}

/// Whether an addition could be an opportunity, judged without reading it.
fn may_be_opportunity(checker: &Checker, addition: &Addition, whose: Whose) -> bool {
    if addition.lines(whose).is_empty() {
        return false;
    }
    // Any new file could have been given a forbidden name.
    if checker.forbids_new_files() {
        return addition.is_new_file && checker.is_in_scope(&addition.version.path);
    }
    Probe::covers(checker, addition)
}

fn commits_of(files: &TouchedFiles, whose: Whose) -> &[Oid] {
    match whose {
        Whose::Agents => &files.agent_commits,
        Whose::People => &files.people_commits,
    }
}

/// The lines of a commit's message that are hits. `None` if it was no opportunity.
fn judge_message(repo: &Repo, checker: &Checker, commit: Oid) -> anyhow::Result<Option<Vec<u32>>> {
    let commit = repo.commit(commit)?;
    if !messages::applies_to_commit(repo, checker, &commit)? {
        return Ok(None);
    }
    let Some(message) = ChangeMessage::of_commit(commit).filter(ChangeMessage::is_authored) else { return Ok(None) };
    Ok(match message.hit(checker) {
        Some(line) if checker.waiver_anywhere(&message.text).is_none() => Some(vec![line]),
        Some(_) => Some(Vec::new()),
        None => message.is_opportunity(checker).then(Vec::new),
    })
}

/// A check of paths is about a change as a whole, which is the agent's if an agent edited any file in it.
fn in_paths(checker: &Checker, whose: Whose, change: Change, files: &TouchedFiles) -> Option<SurveyedChange> {
    let is_by_agent = !files.by_agent.is_empty();
    if is_by_agent != (whose == Whose::Agents) {
        return None;
    }
    let touched = if is_by_agent { &files.by_agent } else { &files.touched };
    let existing = if is_by_agent { &files.cut_by_agent } else { &files.cut_by_people };
    let touched: Vec<&str> = touched.iter().map(|path| &**path).collect();
    let existing: Vec<&str> = existing.iter().map(|path| &**path).collect();
    if !touched.iter().any(|path| checker.covers(path)) {
        return None;
    }
    let &commit = commits_of(files, whose).first()?;
    let mut hits = Vec::new();
    for path in checker.path_hits(&touched, &existing) {
        hits.push((commit, HitPlace::File { path: path.into() }));
    }
    Some(SurveyedChange { change, at: files.at, hits })
}
