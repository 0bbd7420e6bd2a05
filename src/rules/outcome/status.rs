//! What has become of each rule since it arrived: the facts behind `rule-violation` and `rule-health`.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::cache::{Memo, Memos};
use crate::domain::words::{count, list_some};
use crate::domain::{Count, DAY, Oid, Source, SourceName, SourceState, Timestamp};
use crate::git::{Commit, Repo};
use crate::history::{Addition, Generated, History, Probe, Tally};
use crate::instructions::files::Instructions;
use crate::rules::check::checker::Checker;
use crate::rules::check::committed_violations;
use crate::rules::check::run::Violation;
use crate::rules::file::block;
use crate::rules::file::rule::Rule;
use crate::rules::outcome::conflicts::{self, Stance, Statement};
use crate::rules::outcome::effect::{Opportunity, Whose, opportunities};
use crate::rules::outcome::timeline::{Arrival, Timeline};
use crate::rules::set::RuleSet;

/// The status of one rule at HEAD.
pub struct RuleStatus {
    pub path: String,
    pub rule: Rule,
    pub arrived: Timestamp,
    /// The rule's `since`, with the commit that it names today.
    pub named_start: Option<(String, Option<Oid>)>,
    /// Hits at HEAD on lines added since the rule arrived, or on this branch.
    pub violations: Vec<Violation>,
    pub older_violations: Count,
    pub by_agents: Vec<Opportunity>,
    pub by_people: Vec<Opportunity>,
    pub contradicted_by: Option<Statement>,
    /// The instruction files that should state the rule, and no longer do.
    pub lost_from: Vec<String>,
}

/// Returns the status of each rule that is committed at `head`, and a source that says what could be read.
pub fn watch(memo: &Memo<'_>, head: &Commit, history: &History) -> Result<(Vec<RuleStatus>, Option<Source>)> {
    let repo = memo.repo;
    let set = RuleSet::committed(repo, head.tree)?;
    if set.rules.is_empty() && set.problems.is_empty() {
        return Ok((Vec::new(), None));
    }
    let mut gaps: Vec<String> = set.problems.iter().map(ToString::to_string).collect();
    let timeline = Timeline::read(repo, head, head.committer.time)?;
    let fork_point = repo.commit(repo.fork_point(head.id)?)?;
    let mut statuses = Vec::new();
    // For each status, the rule's check and the commit that it is checked from.
    let mut checks: Vec<(&Checker, Oid)> = Vec::new();
    for ((path, checker), wording) in set.rules.iter().zip(wordings(repo, head, &set)?) {
        let named = Arrival::named_by(repo, &checker.rule).unwrap_or_else(|gap| {
            gaps.push(gap);
            None
        });
        let Some(start) = named.or_else(|| timeline.arrival(path)) else { continue };
        let opportunities_of = |whose| {
            if !checker.is_checked() {
                return Vec::new();
            }
            opportunities(memo, history, checker, whose, Timestamp::from_seconds(start.at.seconds() + 1))
        };
        gaps.extend(wording.unread);
        checks.push((checker, base(repo, checker, start, &fork_point)));
        statuses.push(RuleStatus {
            path: path.clone(),
            rule: checker.rule.clone(),
            arrived: start.at,
            named_start: checker.rule.since.clone().map(|since| (since, named.map(|named| named.commit))),
            violations: Vec::new(),
            older_violations: Count::default(),
            by_agents: opportunities_of(Whose::Agents),
            by_people: opportunities_of(Whose::People),
            contradicted_by: wording.contradicted_by,
            lost_from: wording.lost_from,
        });
    }
    gaps.extend(find_violations(repo, head, &checks, &mut statuses));
    let source = source(set.rules.len(), &statuses, gaps);
    Ok((statuses, Some(source)))
}

/// Fills in each rule's violations, both new and older. Returns what could not be checked.
fn find_violations(repo: &Repo, head: &Commit, checks: &[(&Checker, Oid)], statuses: &mut [RuleStatus]) -> Vec<String> {
    let generated = Generated::load(repo, head.tree);
    let mut gaps = Vec::new();
    // Rules with the same base share one list of changed files.
    let mut by_base: BTreeMap<Oid, Vec<usize>> = BTreeMap::new();
    for (index, &(checker, base)) in checks.iter().enumerate() {
        if checker.is_checked() && base != head.id {
            by_base.entry(base).or_default().push(index);
        }
    }
    let memo = Memos::Kept.open(repo, "violations");
    for (base, indices) in by_base {
        let checkers: Vec<&Checker> = indices.iter().map(|&index| checks[index].0).collect();
        match committed_violations::since(&memo, &checkers, base, head, &generated) {
            Ok(by_rule) => {
                for (index, violations) in indices.into_iter().zip(by_rule) {
                    statuses[index].violations = violations;
                }
            }
            Err(error) => {
                gaps.extend(checkers.iter().map(|checker| format!("cannot check {}: {error:#}", checker.rule.id)));
            }
        }
    }

    let all_files = Addition::of_tree(repo, head.tree, &generated).unwrap_or_else(|error| {
        gaps.push(format!("cannot count older violations: {error:#}"));
        Vec::new()
    });
    let probes: Vec<&dyn Probe> = checks.iter().map(|&(checker, _)| checker as &dyn Probe).collect();
    let tallies = Tally::of(&Memos::Kept.open(repo, "hits"), &all_files, &probes);
    for (status, tally) in statuses.iter_mut().zip(tallies) {
        let all_hits = tally.usage().people;
        status.older_violations = Count { count: all_hits.count.saturating_sub(status.violations.len()), ..all_hits };
    }
    gaps
}

fn source(rule_count: usize, statuses: &[RuleStatus], gaps: Vec<String>) -> Source {
    let state = if gaps.is_empty() { SourceState::Read } else { SourceState::Partial };
    let mut older = Vec::new();
    for status in statuses.iter().filter(|status| status.older_violations.count > 0) {
        older.push(format!("{} ({})", status.rule.id, status.older_violations));
    }
    let mut notes = vec![count(rule_count, "rule")];
    if !older.is_empty() {
        notes.push(format!("violations older than their rule: {}", list_some(older, 5)));
    }
    notes.extend(gaps);
    Source::new(SourceName::Rules, state, notes.join("; "))
}

/// The commit after which a rule's hits are violations.
fn base(repo: &Repo, checker: &Checker, start: Arrival, fork_point: &Commit) -> Oid {
    // A check of paths is about one change, and means nothing over months of them.
    if checker.is_about_paths() {
        return fork_point.id;
    }
    // Comparing dates first saves a walk through all the commits that came after an old rule.
    let may_be_on_this_branch = fork_point.committer.time.seconds_after(start.at) <= DAY;
    if may_be_on_this_branch && repo.is_ancestor(fork_point.id, start.commit) { fork_point.id } else { start.commit }
}

/// What the instruction files say about a rule.
#[derive(Serialize, Deserialize)]
struct RuleInInstructions {
    contradicted_by: Option<Statement>,
    lost_from: Vec<String>,
    /// The errors from files that should state the rule and could not be read.
    unread: Vec<String>,
}

/// Returns the wording of each rule in the set, in order.
fn wordings(repo: &Repo, head: &Commit, set: &RuleSet) -> Result<Vec<RuleInInstructions>> {
    let instructions = Instructions::read(repo, head.tree)?;
    let files: Vec<_> = instructions.files.iter().map(|file| (&file.path, file.blob)).collect();
    let mut rules = Vec::new();
    for (path, checker) in &set.rules {
        // These blobs are only the memo's key. An error is reported by `wording`, which reads them again.
        let stated_in: Vec<_> = checker.rule.stated_in.0.iter().map(|file| repo.file(head.tree, file).ok()).collect();
        rules.push((path, checker.key(), stated_in));
    }
    Ok(Memos::Kept.open(repo, "wordings").get(&(files, rules), || {
        let statements = conflicts::statements(&instructions, set);
        set.rules.iter().map(|(path, checker)| wording(repo, head, path, checker, &statements)).collect()
    }))
}

fn wording(repo: &Repo, head: &Commit, path: &str, checker: &Checker, statements: &[Statement]) -> RuleInInstructions {
    let others: Vec<Statement> = statements.iter().filter(|statement| statement.path != path).cloned().collect();
    let mut lost_from = Vec::new();
    let mut unread = Vec::new();
    for file in &checker.rule.stated_in.0 {
        let text = match repo.file_text(head.tree, file) {
            Ok(text) => text.unwrap_or_default(),
            Err(error) => {
                unread.push(format!("{error:#}"));
                continue;
            }
        };
        // A block that cannot be parsed may still hold the rule, so it is not said to have lost it.
        let is_in_block =
            block::sentences(file, &text).map_or(true, |sentences| sentences.contains_key(&checker.rule.id));
        if !is_in_block && !others.iter().any(|other| other.path == *file && conflicts::agrees(checker, &other.text)) {
            lost_from.push(file.clone());
        }
    }
    let contradicted_by = match conflicts::find(checker, &others) {
        Some((Stance::Contradicts, statement)) => Some(statement.clone()),
        _ => None,
    };
    RuleInInstructions { contradicted_by, lost_from, unread }
}
