//! Running a check over history: where it would have hit, out of how many opportunities, and whose work that was.
//!
//! An agent's work counts whether or not it was then fixed. People's counts as it landed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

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
#[derive(Serialize, JsonSchema)]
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

#[derive(Serialize, JsonSchema)]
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
        let of_agents = self.changes(checker, Whose::Agents, since);
        let of_people = self.changes(checker, Whose::People, since);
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

    /// The agents' opportunities in all of history, oldest first.
    pub(super) fn agent_opportunities(&self, checker: &Checker) -> Vec<Opportunity> {
        self.changes(checker, Whose::Agents, Timestamp::default()).iter().map(SurveyedChange::opportunity).collect()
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

    /// The changes that were opportunities, oldest first.
    fn changes(&self, checker: &Checker, whose: Whose, since: Timestamp) -> Vec<SurveyedChange> {
        let key = checker.key();
        let later = self.history.touched_files.par_iter().filter(|(_, files)| files.at > since);
        let mut changes: Vec<SurveyedChange> = if !checker.is_checked() {
            Vec::new()
        } else if checker.is_about_paths() {
            later.filter_map(|(&change, files)| in_paths(checker, whose, change, files)).collect()
        } else if checker.is_about_messages() {
            later.filter_map(|(&change, files)| self.in_messages(checker, key, whose, change, files)).collect()
        } else {
            self.in_lines(checker, key, whose, since)
        };
        changes.sort_by_key(|change| (change.at, change.change));
        changes
    }

    fn in_lines(&self, checker: &Checker, key: Key, whose: Whose, since: Timestamp) -> Vec<SurveyedChange> {
        let additions = if whose == Whose::Agents { &self.history.drafts } else { &self.history.additions };
        let mut covered = Vec::new();
        for (index, addition) in additions.iter().enumerate() {
            let (Some(change), Some(commit)) = (addition.change, addition.commit) else { continue };
            // A change counts from its first commit, since work that was begun before a rule did not know of it.
            let at = self.history.touched_files.get(&change).map_or(addition.at, |files| files.at);
            if at > since && may_be_opportunity(checker, addition, whose) {
                covered.push((index, change, commit, at));
            }
        }
        // Packs store a file's old versions as deltas from its new ones, so this is the fastest order to read them in.
        covered.sort_unstable_by_key(|&(index, ..)| (&additions[index].version.path, Reverse(index)));
        let results: Vec<Option<Vec<u32>>> =
            covered.par_iter().map(|&(index, ..)| self.hit_lines(checker, key, whose, &additions[index])).collect();

        let mut by_change: BTreeMap<Change, SurveyedChange> = BTreeMap::new();
        for ((index, change, commit, at), lines) in covered.into_iter().zip(results) {
            let Some(lines) = lines else { continue };
            let surveyed = by_change.entry(change).or_insert(SurveyedChange { change, at, hits: Vec::new() });
            let version = &additions[index].version;
            for line in lines {
                let path = version.path.clone();
                let place = if checker.is_about_new_files() {
                    HitPlace::File { path }
                } else {
                    HitPlace::Line { path, blob: version.blob, line }
                };
                surveyed.hits.push((commit, place));
            }
        }
        by_change.into_values().collect()
    }

    /// The lines of an addition that are hits. `None` if it was no opportunity.
    fn hit_lines(&self, checker: &Checker, key: Key, whose: Whose, addition: &Addition) -> Option<Vec<u32>> {
        let file = LazyAddition::new(self.memo.repo, addition);
        self.memo.get(&(key, whose, file.inputs()), || {
            let added = file.added_lines(whose)?;
            let file = File::new(added.path, added.text, added.lines, added.is_new);
            let hits = checker.hits(&file);
            if hits.is_empty() && !checker.has_opportunity(&file) {
                return None;
            }
            Some(hits.iter().filter(|hit| hit.waived.is_none()).map(|hit| hit.line).collect())
        })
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
