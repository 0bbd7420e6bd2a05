//! Finding past changes in which an agent made the mistake, and wording each as a task that gives nothing away.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::redact::redact;
use crate::domain::words::{code_spans, mentions, pattern, shorten};
use crate::domain::{Change, Oid, Timestamp};
use crate::git::{Commit, Repo};
use crate::history::{History, Identities, TouchedFiles};
use crate::rules::Checker;
use crate::rules::outcome::conflicts;
use crate::rules::outcome::survey::Surveyor;

/// A larger change is taken last, since its message seldom says enough for an agent to do it again.
const MAX_FILES_OF_A_SMALL_CHANGE: usize = 15;
const MAX_TASK_CHARS: usize = 4_000;
/// A shorter name in a rule's sentence would be found in a task by chance.
const MIN_NAME_CHARS: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub change: Change,
    /// The commit from which the agent began.
    pub base: Oid,
    /// The pull request's title, and the message of the agent's first commit.
    pub text: String,
}

#[derive(Default)]
pub struct FoundTasks {
    /// The most promising come first.
    pub tasks: Vec<Task>,
    /// The changes that were passed over because their words name the mistake or its fix.
    pub would_leak: Vec<Change>,
}

/// Finds at most `most` tasks.
pub fn find(
    repo: &Repo,
    history: &History,
    identities: &Identities,
    checker: &Checker,
    most: usize,
) -> Result<FoundTasks> {
    let mut commits_with_hits: BTreeMap<Change, Vec<Oid>> = BTreeMap::new();
    for hit in Surveyor::new(repo, history).run(checker, Timestamp::default()).hits {
        if hit.agent.is_some() {
            commits_with_hits.entry(hit.change).or_default().push(hit.commit);
        }
    }
    let mut candidates = Vec::new();
    for (change, commits) in commits_with_hits {
        let Some(files) = history.touched_files.get(&change) else { continue };
        let Some((base, first)) = first_work(repo, files)? else { continue };
        // A mistake in a later commit may belong to work that the first one's message does not ask for.
        let rank =
            (!commits.contains(&first.id), files.by_agent.len() > MAX_FILES_OF_A_SMALL_CHANGE, Reverse(files.at));
        candidates.push((rank, Task { change, base, text: wording(files, &first, identities) }));
    }
    candidates.sort_by_key(|(rank, _)| *rank);

    let mut found = FoundTasks::default();
    for (_, task) in candidates {
        if found.tasks.len() == most {
            break;
        }
        if gives_away(checker, &task.text) {
            log::debug!("skipped {}: its title or message names the mistake or its fix", task.change);
            found.would_leak.push(task.change);
        } else if !task.text.is_empty() {
            found.tasks.push(task);
        }
    }
    Ok(found)
}

/// The agent's first commit that changed anything, after its parent. Some agents begin with an empty commit.
fn first_work(repo: &Repo, files: &TouchedFiles) -> Result<Option<(Oid, Commit)>> {
    for &id in &files.agent_commits {
        let commit = repo.commit(id)?;
        if let [parent] = commit.parents[..]
            && repo.has_object(parent)
            && repo.commit(parent)?.tree != commit.tree
        {
            return Ok(Some((parent, commit)));
        }
    }
    Ok(None)
}

fn wording(files: &TouchedFiles, first: &Commit, identities: &Identities) -> String {
    static TRAILER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*[a-z]+(-[a-z]+)+: "));
    // With its number, an agent could look the pull request up.
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*\([#!]\d+\)\s*$"));
    let title = NUMBER.replace(files.title.as_deref().unwrap_or_default(), "");
    let mut lines = vec![&*title];
    // The message of a squash lists its later commits, and so the fixes.
    if !files.is_only_a_squash {
        lines.push("");
        for line in first.message.lines() {
            if line.trim() != title && !TRAILER.is_match(line) && identities.agent_in_line(line).is_none() {
                lines.push(line);
            }
        }
    }
    shorten(&redact(lines.join("\n").replace("\n\n\n", "\n\n").trim()), MAX_TASK_CHARS)
}

/// Whether a task speaks of what the rule forbids, or of what it asks for instead.
fn gives_away(checker: &Checker, task: &str) -> bool {
    let rule = &checker.rule;
    for code in code_spans(&rule.text).chain(rule.fix.as_deref()).chain([rule.id.as_str()]) {
        let name = code.split('(').next().unwrap_or_default().trim_matches(|c: char| !c.is_alphanumeric());
        if name.chars().count() >= MIN_NAME_CHARS && mentions(task, name) {
            return true;
        }
    }
    conflicts::is_about(checker, task)
}
