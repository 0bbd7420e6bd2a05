//! What has become of each rule since it arrived: the facts behind `rule-violation` and `rule-health`.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::cache::Memos;
use crate::domain::words::{count, list_some};
use crate::domain::{Count, DAY, Oid, Source, SourceName, SourceState, Timestamp};
use crate::git::{Commit, Repo};
use crate::history::{Addition, Generated, History, Probe, Tally};
use crate::instructions::files::Instructions;
use crate::rules::check::checker::Checker;
use crate::rules::check::committed_violations;
use crate::rules::check::run::Violation;
use crate::rules::file::rule::Rule;
use crate::rules::file::sentence::Words;
use crate::rules::outcome::conflicts::{self, Stance, Statement};
use crate::rules::outcome::state::{RuleFacts, RuleStanding};
use crate::rules::outcome::survey::{DatedCheck, Surveyor};
use crate::rules::outcome::timeline::{Arrival, Timeline};
use crate::rules::outcome::wording;
use crate::rules::set::RuleSet;

/// The status of one rule at HEAD.
pub struct RuleStatus {
    pub path: String,
    pub rule: Rule,
    pub standing: RuleStanding,
    /// When the rule itself arrived. A linked rule's sentence, from which its state is counted, may be far older.
    pub answered_at: Timestamp,
    /// The rule's `since`, with the commit that it names today.
    pub named_start: Option<(String, Option<Oid>)>,
    /// Hits at HEAD on lines added since the rule arrived, or on this branch.
    pub violations: Vec<Violation>,
    pub older_violations: Count,
}

/// Returns the status of each rule that is committed at `head`, and a source that says what could be read.
pub fn watch(repo: &Repo, head: &Commit, history: &History) -> Result<(Vec<RuleStatus>, Option<Source>)> {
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
    let starts = timeline.starts(repo, head, &set.find_all(&[])?, &mut gaps);
    // A memo drops what a run did not use, and this run leaves out the changes from before each rule.
    let surveyor = Surveyor::with_memo(Memos::Kept.open(repo, "opportunities"), history);
    let mut started = Vec::new();
    for ((rule, start), contradicted_by) in set.rules.iter().zip(starts).zip(contradictions(repo, head, &set)?) {
        started.extend(start.map(|start| (rule, start, contradicted_by)));
    }
    let dated: Vec<DatedCheck<'_>> = started.iter().map(|((_, checker), start, _)| (checker, start.at)).collect();
    let surveys = surveyor.run_each(&dated);
    for (((path, checker), start, contradicted_by), survey) in started.into_iter().zip(surveys) {
        let lost_from = wording::lost_from(checker, |path| set.instruction_file(path)).unwrap_or_else(|error| {
            gaps.push(format!("{error:#}"));
            Vec::new()
        });
        let facts = RuleFacts {
            checker,
            start,
            today: head.committer.time,
            survey: &survey,
            contradicted_by: contradicted_by.as_ref(),
            lost_from: &lost_from,
        };
        // A sentence may be years older than its check. Only what is added after the check is a violation to repair.
        let enforced_from = timeline.start(repo, path, &checker.rule).unwrap_or(start);
        checks.push((checker, base(repo, checker, enforced_from, &fork_point)));
        statuses.push(RuleStatus {
            path: path.clone(),
            rule: checker.rule.clone(),
            standing: facts.standing(),
            answered_at: enforced_from.at,
            named_start: checker.rule.since.clone().map(|since| {
                // A name that resolves to nothing is already among the gaps.
                let commit = repo.resolve(&since).ok();
                (since, commit)
            }),
            violations: Vec::new(),
            older_violations: Count::default(),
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
        if checker.is_checked() && !checker.is_about_messages() && base != head.id {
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

/// For each rule in the set, in order, a sentence that says the opposite.
fn contradictions(repo: &Repo, head: &Commit, set: &RuleSet) -> Result<Vec<Option<Statement>>> {
    let instructions = Instructions::read(repo, head.tree)?;
    let files: Vec<_> = instructions.files.iter().map(|file| (&file.path, file.blob)).collect();
    let rules: Vec<_> = set.rules.iter().map(|(path, checker)| (path, checker.key(), checker.link.is_some())).collect();
    Ok(Memos::Kept.open(repo, "wordings").get(&(files, rules), || {
        let statements = conflicts::statements(&instructions, set);
        set.rules.iter().map(|(path, checker)| contradiction(path, checker, &statements)).collect()
    }))
}

fn contradiction(path: &str, checker: &Checker, statements: &[Statement]) -> Option<Statement> {
    // A linked rule's own sentence names what its check matches, and must not be read as asking for that.
    let own_words = Words::of_sentence(&checker.rule.text);
    let is_own =
        |statement: &&Statement| statement.path == path || (checker.link.is_some() && own_words.has(&statement.text));
    let others: Vec<Statement> = statements.iter().filter(|statement| !is_own(statement)).cloned().collect();
    match conflicts::find(checker, &others) {
        Some((Stance::Contradicts, statement)) => Some(statement.clone()),
        _ => None,
    }
}
