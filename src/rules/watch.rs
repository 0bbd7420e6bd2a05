//! What has become of each rule since it arrived: the facts behind `rule-violation` and `rule-health`.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::effect::{Opportunity, Whose, opportunities};
use super::instructions::Instructions;
use super::run::Violation;
use super::stance::{self, Stance, Statement};
use super::standing::{Found, Standing};
use super::{Arrival, Checker, Rule, RuleSet, block};
use crate::cache::{Key, Memo, Memos};
use crate::domain::words::{count, list_some};
use crate::domain::{Count, DAY, Oid, Source, SourceState, Timestamp};
use crate::git::{Commit, Repo};
use crate::history::{History, Probe};

pub struct Watched {
    pub path: String,
    pub rule: Rule,
    pub arrived: Timestamp,
    /// What its `since` names today.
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

pub fn watch(memo: &Memo<'_>, head: &Commit, history: &History) -> Result<(Vec<Watched>, Option<Source>)> {
    let repo = memo.repo;
    let set = RuleSet::committed(repo, head.tree)?;
    if set.rules.is_empty() && set.problems.is_empty() {
        return Ok(Default::default());
    }
    let (standing, fork_point) = (Standing::recall(repo, head)?, repo.commit(repo.fork_point(head.id)?)?);
    let mut gaps: Vec<String> = set.problems.iter().map(ToString::to_string).collect();
    let mut started = Vec::new();
    for (index, (path, checker)) in set.rules.iter().enumerate() {
        let named = Arrival::named_by(repo, &checker.rule).map_err(|gap| gaps.push(gap)).ok().flatten();
        started.extend(named.or_else(|| standing.timeline.arrival(path)).map(|start| (index, start, named)));
    }
    let based = |&(index, start, _): &(usize, Arrival, _)| {
        let checker = &set.rules[index].1;
        (checker, base(repo, checker, start, &fork_point))
    };
    let (found, wordings) =
        rayon::join(|| standing.check(&Vec::from_iter(started.iter().map(based))), || wordings(repo, head, &set));
    let (wordings, mut watched) = (wordings?, Vec::new());
    for ((index, start, named), Found { hits, violations }) in started.into_iter().zip(found) {
        let ((path, checker), Wording { contradicted_by, lost_from, unread }) =
            (&set.rules[index], wordings[index].clone());
        let rule = &checker.rule;
        let violations =
            violations.map_err(|error| gaps.push(format!("cannot check {}: {error:#}", rule.id))).unwrap_or_default();
        gaps.extend(unread);
        let since = |whose| {
            if checker.is_checked() {
                opportunities(memo, history, checker, whose, Timestamp::from_seconds(start.at.seconds() + 1))
            } else {
                Vec::new()
            }
        };
        watched.push(Watched {
            path: path.clone(),
            rule: rule.clone(),
            arrived: start.at,
            named_start: rule.since.clone().map(|since| (since, named.map(|named| named.commit))),
            older_violations: Count { count: hits.count.saturating_sub(violations.len()), ..hits },
            violations,
            by_agents: since(Whose::Agents),
            by_people: since(Whose::People),
            contradicted_by,
            lost_from,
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

/// The commit after which a rule's hits are violations.
fn base(repo: &Repo, checker: &Checker, start: Arrival, fork_point: &Commit) -> Oid {
    // The dates spare a walk through all that came after an old rule.
    let is_on_branch =
        || fork_point.committer.time.seconds_after(start.at) <= DAY && repo.is_ancestor(fork_point.id, start.commit);
    // A path check is about one change, and means nothing over months of them.
    if checker.is_about_paths() || is_on_branch() { fork_point.id } else { start.commit }
}

/// What the instruction files say of a rule.
#[derive(Clone, Serialize, Deserialize)]
struct Wording {
    contradicted_by: Option<Statement>,
    lost_from: Vec<String>,
    unread: Vec<String>,
}

/// One for each rule.
fn wordings(repo: &Repo, head: &Commit, set: &RuleSet) -> Result<Vec<Wording>> {
    let instructions = Instructions::read(repo, head.tree)?;
    let files: Vec<_> = instructions.files.iter().map(|file| (&file.path, file.blob)).collect();
    let rules = set.rules.iter().map(|(path, checker)| {
        let stated_in = checker.rule.stated_in.0.iter().map(|file| repo.file(head.tree, file).ok());
        (path, checker.key(), Vec::from_iter(stated_in))
    });
    Ok(Memos::Kept.open(repo, "wordings").get(&(files, Vec::from_iter(rules)), || {
        let statements = stance::statements(&instructions, set);
        set.rules.iter().map(|(path, checker)| wording(repo, head, path, checker, &statements)).collect()
    }))
}

fn wording(repo: &Repo, head: &Commit, path: &str, checker: &Checker, statements: &[Statement]) -> Wording {
    let others: Vec<Statement> = statements.iter().filter(|statement| statement.path != path).cloned().collect();
    let (mut lost_from, mut unread) = (Vec::new(), Vec::new());
    for file in &checker.rule.stated_in.0 {
        let is_stated = |text| {
            block::sentences(file, &text).map_or(true, |sentences| sentences.contains_key(&checker.rule.id))
                || others.iter().any(|other| other.path == *file && stance::agrees(checker, &other.text))
        };
        match repo.file_text(head.tree, file) {
            Ok(text) => lost_from.extend((!is_stated(text.unwrap_or_default())).then(|| file.clone())),
            Err(error) => unread.push(format!("{error:#}")),
        }
    }
    let contradiction = stance::find(checker, &others).filter(|found| found.0 == Stance::Contradicts);
    Wording { contradicted_by: contradiction.map(|found| found.1.clone()), lost_from, unread }
}
