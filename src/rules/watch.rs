//! What has become of each rule since it arrived: the facts behind `rule-violation` and `rule-health`.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::effect::{Opportunity, Whose, opportunities};
use super::instructions::Instructions;
use super::run::{self, Violation};
use super::stance::{self, Stance, Statement};
use super::{Arrival, Rule, RuleSet, Timeline, backtest, block};
use crate::cache::{Key, Memos};
use crate::domain::words::{count, list_some};
use crate::domain::{Count, Oid, Source, SourceState, Timestamp};
use crate::git::{Commit, Repo, Side};
use crate::history::{History, Probe};

pub struct Watched {
    pub path: String,
    pub rule: Rule,
    pub arrived: Timestamp,
    /// What its `since` names today, unless that is the full id of a commit in this clone.
    pub named_start: Option<(String, Option<Oid>)>,
    /// Hits at HEAD on lines added since the rule arrived, or on this branch.
    pub violations: Vec<Violation>,
    pub older_violations: Count,
    pub by_agents: Vec<Opportunity>,
    pub by_people: Vec<Opportunity>,
    pub contradicted_by: Option<Statement>,
    /// The instruction files that should state it, and no longer do.
    pub lost_from: Vec<String>,
}

/// Each rule's opportunities up to some commit, so that only later commits need be looked at.
#[derive(Serialize, Deserialize)]
pub struct Followed(Vec<(Key, Vec<Opportunity>, Vec<Opportunity>)>);

impl Followed {
    pub fn of(watched: &[Watched]) -> Self {
        Self(watched.iter().map(|one| (one.key(), one.by_agents.clone(), one.by_people.clone())).collect())
    }

    /// Completes rules that were watched over the later commits alone. `None` if one is new or has changed.
    pub fn add_to(&self, watched: &mut [Watched]) -> Option<()> {
        for one in watched {
            let key = one.key();
            let (_, by_agents, by_people) = self.0.iter().find(|followed| followed.0 == key)?;
            for (all, earlier) in [(&mut one.by_agents, by_agents), (&mut one.by_people, by_people)] {
                all.extend(earlier);
                all.sort_by_key(|one| (one.at, one.change));
            }
        }
        Some(())
    }
}

impl Watched {
    fn key(&self) -> Key {
        Key::of(&(format!("{:?}", self.rule), self.arrived))
    }
}

pub fn watch(repo: &Repo, head: &Commit, history: &History) -> Result<(Vec<Watched>, Option<Source>)> {
    let set = RuleSet::committed(repo, head.tree)?;
    if set.rules.is_empty() && set.problems.is_empty() {
        return Ok(Default::default());
    }
    let (timeline, fork_point) = (Timeline::read(repo, head, head.committer.time)?, repo.fork_point(head.id)?);
    let instructions = Instructions::read(repo, head.tree)?;
    let statements = stance::statements(&instructions, &set);
    let (mut watched, mut gaps): (Vec<Watched>, Vec<String>) =
        (Vec::new(), set.problems.iter().map(ToString::to_string).collect());
    let checkers: Vec<&dyn Probe> = set.rules.iter().map(|(_, checker)| checker as _).collect();
    let at_head = backtest::at_head(&Memos::Kept.open(repo, "hits"), &checkers, head.tree);
    let memo = history.memos.open(repo, "opportunities");
    for ((path, checker), at_head) in set.rules.iter().zip(at_head) {
        gaps.extend(Arrival::named_by(repo, &checker.rule).err());
        let (rule, Some(start)) = (&checker.rule, timeline.start(repo, path, &checker.rule)) else { continue };
        // A path check is about one change, and means nothing over months of them.
        let base = if checker.is_about_paths() || repo.is_ancestor(fork_point, start.commit) {
            fork_point
        } else {
            start.commit
        };
        let outcome = run::check(repo, &[checker], head.tree, base, Side::Commit(head.id));
        let outcome =
            outcome.map_err(|error| gaps.push(format!("cannot check {}: {error:#}", rule.id))).unwrap_or_default();
        let since = |whose| {
            if checker.is_checked() {
                opportunities(&memo, history, checker, whose, Timestamp::from_seconds(start.at.seconds() + 1))
            } else {
                Vec::new()
            }
        };
        let others: Vec<Statement> = statements.iter().filter(|statement| statement.path != *path).cloned().collect();
        let mut is_stated = |file: &&String| {
            let text = repo.file_text(head.tree, file).map_err(|error| gaps.push(format!("{error:#}")));
            let Ok(text) = text.map(Option::unwrap_or_default) else { return true };
            block::sentences(file, &text).map_or(true, |sentences| sentences.contains_key(&rule.id))
                || others.iter().any(|other| other.path == **file && stance::agrees(checker, &other.text))
        };
        watched.push(Watched {
            path: path.clone(),
            rule: rule.clone(),
            arrived: start.at,
            named_start: (rule.since.clone().filter(|since| !since.parse().is_ok_and(|id| repo.has_object(id)))).map(
                |since| {
                    let commit = repo.resolve(&since).ok();
                    (since, commit)
                },
            ),
            older_violations: Count { count: at_head.count.saturating_sub(outcome.violations.len()), ..at_head },
            violations: outcome.violations,
            by_agents: since(Whose::Agents),
            by_people: since(Whose::People),
            contradicted_by: stance::find(checker, &others)
                .filter(|found| found.0 == Stance::Contradicts)
                .map(|found| found.1.clone()),
            lost_from: rule.stated_in.0.iter().filter(|file| !is_stated(file)).cloned().collect(),
        });
    }
    let older = watched
        .iter()
        .filter(|one| one.older_violations.count > 0)
        .map(|one| format!("{} ({})", one.rule.id, one.older_violations));
    let older = Some(list_some(older, 5))
        .filter(|older| !older.is_empty())
        .map(|older| format!("violations older than their rule: {older}"));
    let state = if gaps.is_empty() { SourceState::Read } else { SourceState::Partial };
    let note = [count(set.rules.len(), "rule")].into_iter().chain(older).chain(gaps).collect::<Vec<_>>().join("; ");
    Ok((watched, Some(Source::new("rules", state, note))))
}
