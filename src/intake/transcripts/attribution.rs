//! Matching what agents wrote to the commits that have no mark, and finding what people changed in between.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::drafts::{AgentEdit, AgentEdits};
use super::rewrites::is_distinctive;
use super::step::{FileEdit, hash};
use crate::domain::incident::Written;
use crate::domain::{Correction, DAY, MAX_FILE_BYTES, Oid, Text, Timestamp, paths, redact};
use crate::git::{Commit, FileChange, Repo, TreeEdit, diff_keys};
use crate::history::recent::{self, Captured, Stage};
use crate::history::{Authorship, Identities, Writer};
use crate::ledger::{LedgerScope, all_cached};

/// An agent's edit may wait this many seconds for its commit.
const MAX_WAIT_SECONDS: i64 = 7 * DAY;
/// Times may be this far out, since they come from two clocks and a transcript is written a little late.
const CLOCK_SLACK_SECONDS: i64 = 5;
/// The agent must have written this share of the lines that a commit adds.
const MIN_SHARE_PERCENT: usize = 10;
/// The agent must have written one in this many of a hunk's distinctive lines.
const MAX_LINES_PER_MATCH: usize = 3;

#[derive(Default)]
pub struct TranscriptMatches {
    /// The commits that have lines which a transcript shows an agent writing.
    pub commits: Vec<Written>,
    /// What people changed between an agent's write and the commit.
    pub captured: Vec<Captured>,
}

/// Adds what earlier scans matched, as far as it may go into the `reader` ledger. It reads no transcript.
pub fn recall(repo: &Repo, identities: Identities, reader: LedgerScope) -> Result<Identities> {
    let local = if reader == LedgerScope::Local { all_cached(repo, LedgerScope::Local)? } else { Vec::new() };
    Ok(identities.with_transcripts(all_cached(repo, LedgerScope::Shared)?, local))
}

/// Matches the edits in transcripts to the commits that pass for a person's.
pub fn attribute(repo: &Repo, identities: &Identities, drafts: &AgentEdits) -> Result<TranscriptMatches> {
    let Some(first_edit) = drafts.earliest() else { return Ok(TranscriptMatches::default()) };
    let read = |id: Oid| match CommitWithChanges::read(repo, id) {
        Ok(commit) => Some(commit),
        // Such a commit stays unattributed, which can lose a finding but cannot make a false one.
        Err(error) => {
            log::debug!("skipped {id} in matching transcripts to commits: {error:#}");
            None
        }
    };
    let commits: Vec<CommitWithChanges> = repo.commits_since(first_edit)?.into_par_iter().filter_map(read).collect();
    let matcher = CommitMatcher { repo, identities, drafts, first_committed: first_commit_times(&commits) };
    let results: Vec<_> = commits
        .par_iter()
        .filter(|candidate| identities.classify(&candidate.commit).writer == Writer::Human)
        .map(|candidate| matcher.match_commit(candidate))
        .collect::<Result<_>>()?;
    let mut matched = TranscriptMatches::default();
    for (written, captured) in results {
        matched.commits.extend(written);
        matched.captured.extend(captured);
    }
    Ok(matched)
}

struct CommitWithChanges {
    commit: Commit,
    /// The tree of the first parent.
    base: Option<Oid>,
    changes: Vec<FileChange>,
}

impl CommitWithChanges {
    fn read(repo: &Repo, id: Oid) -> Result<Self> {
        let commit = repo.commit(id)?;
        let base = match commit.parents.first() {
            Some(&parent) => Some(repo.commit(parent)?.tree),
            None => None,
        };
        let changes = repo.changes(commit.tree, &[base])?;
        Ok(Self { commit, base, changes })
    }
}

/// Returns the time at which each blob was first committed.
fn first_commit_times(commits: &[CommitWithChanges]) -> FxHashMap<Oid, Timestamp> {
    let mut times: FxHashMap<Oid, Timestamp> = FxHashMap::default();
    for CommitWithChanges { commit, changes, .. } in commits {
        for blob in changes.iter().filter_map(|change| change.after) {
            let time = times.entry(blob).or_insert(commit.author.time);
            *time = commit.author.time.min(*time);
        }
    }
    times
}

struct CommitMatcher<'a> {
    repo: &'a Repo,
    identities: &'a Identities,
    drafts: &'a AgentEdits,
    /// When each version of a file was first committed. The edits made before that time are already in it.
    first_committed: FxHashMap<Oid, Timestamp>,
}

impl CommitMatcher<'_> {
    /// Returns the lines of a commit that an agent wrote, and what a person changed in them before committing.
    fn match_commit(&self, candidate: &CommitWithChanges) -> Result<(Option<Written>, Option<Captured>)> {
        let CommitWithChanges { commit, base, changes } = candidate;
        let mut files: BTreeMap<String, Vec<Range<u32>>> = BTreeMap::new();
        let mut agent_versions: Vec<TreeEdit> = Vec::new();
        let mut newest: Option<&AgentEdit> = None;
        for change in changes {
            let period = self.period_of_edits(commit, change);
            let drafts = self.drafts.edits_to(&change.path, &period);
            if drafts.is_empty() {
                continue;
            }
            let (Some(before), Some(after)) = (self.text(change.before[0]), self.text(change.after)) else { continue };
            let (lines, last_edit) = agent_lines(&drafts, &before, &after);
            let Some(last_edit) = last_edit else { continue };
            files.insert(change.path.to_string(), lines);
            if newest.is_none_or(|newest| newest.step.at <= last_edit.step.at) {
                newest = Some(last_edit);
            }

            // A rebase or an amend may have changed the file since, and so may a command of the agent's.
            if !was_rewritten(commit)
                && let Some(agent_version) = text_after_edits(&before, &drafts)
                && keys(agent_version.lines()) != keys(after.as_str().lines())
                && !self.drafts.may_have_changed(&change.path, &(drafts[0].step.at..=*period.end()))
                && !redact::has_secret(&agent_version)
            {
                agent_versions.push((change.path.to_string(), Some(self.repo.write_blob(agent_version)?)));
            }
        }
        let Some(AgentEdit { step, .. }) = newest else { return Ok((None, None)) };
        if !self.is_large_enough_share(&files, changes) {
            return Ok((None, None));
        }
        let agent = self.identities.marks.agent_name(&step.context.agent);
        let skill = step.skill.as_deref().map(str::to_owned);
        let written = Written { commit: commit.id, agent, skill, files };
        if agent_versions.is_empty() {
            return Ok((Some(written), None));
        }
        let captured = self.corrections(commit, *base, &written, &agent_versions, step.at)?;
        Ok((Some(written), Some(captured)))
    }

    /// Returns the period in which an edit must have been made to be part of this change to a file.
    fn period_of_edits(&self, commit: &Commit, change: &FileChange) -> RangeInclusive<Timestamp> {
        let shifted = |time: Timestamp, seconds: i64| Timestamp::from_seconds(time.seconds() + seconds);
        let mut earliest = shifted(commit.author.time, -MAX_WAIT_SECONDS);
        if let Some(&committed) = change.before[0].and_then(|blob| self.first_committed.get(&blob)) {
            earliest = earliest.max(shifted(committed, 1));
        }
        earliest..=shifted(commit.committer.time, CLOCK_SLACK_SECONDS)
    }

    /// An absent file is empty. A binary, large or missing one gives `None`: it has no lines that could be matched.
    fn text(&self, blob: Option<Oid>) -> Option<Text> {
        let Some(blob) = blob else { return Some(Text::default()) };
        self.repo.text(blob).inspect_err(|why| log::debug!("matched no edits to the blob {blob}: it is {why}")).ok()
    }

    /// A few lines of a large commit match by chance, when someone else's agent wrote the same boilerplate. Files of
    /// other kinds than the matched ones, such as lock files, say nothing either way.
    fn is_large_enough_share(&self, files: &BTreeMap<String, Vec<Range<u32>>>, changes: &[FileChange]) -> bool {
        let mut added_lines = 0;
        for change in changes {
            let extension = paths::extension(&change.path);
            if !files.keys().any(|path| paths::extension(path) == extension) {
                continue;
            }
            let old = keys(self.text(change.before[0]).unwrap_or_default().as_str().lines());
            let new = keys(self.text(change.after).unwrap_or_default().as_str().lines());
            for (_, added) in diff_keys(&old, &new) {
                added_lines += added.len();
            }
        }
        let matched_lines: usize = files.values().flatten().map(ExactSizeIterator::len).sum();
        matched_lines * 100 >= added_lines * MIN_SHARE_PERCENT
    }

    /// Judges the step from the agent's files to the commit as any other edit is judged.
    fn corrections(
        &self,
        commit: &Commit,
        base: Option<Oid>,
        written: &Written,
        agent_versions: &[TreeEdit],
        time: Timestamp,
    ) -> Result<Captured> {
        let base = match base {
            Some(base) => base,
            None => self.repo.write_tree(None, &[])?,
        };
        let mut committed: Vec<TreeEdit> = Vec::new();
        for (path, _) in agent_versions {
            committed.push((path.clone(), self.repo.file(commit.tree, path)?));
        }
        let skill = written.skill.as_ref().map(|skill| format!("\nImprove-Skill: {skill}")).unwrap_or_default();
        let person = self.identities.canonical(&commit.author).name;
        let stages = [
            Stage {
                tree: self.repo.write_tree(Some(base), agent_versions)?,
                commit: None,
                who: Authorship::new(Writer::Agent, &written.agent, Correction::SEEN_IN_TRANSCRIPT),
                hands: None,
                time,
                message: format!("Work in progress\n{skill}"),
            },
            Stage {
                tree: self.repo.write_tree(Some(base), &committed)?,
                commit: Some(commit.id),
                who: Authorship::new(Writer::Human, &person, "no edit or command in a transcript explains it"),
                hands: None,
                time: commit.author.time,
                message: commit.subject().into(),
            },
        ];
        Ok(recent::in_stages(self.repo, self.identities, base, &stages, &[]))
    }
}

fn was_rewritten(commit: &Commit) -> bool {
    commit.committer.time.seconds_after(commit.author.time) > CLOCK_SLACK_SECONDS
        || commit.committer.email != commit.author.email
}

/// Hashes each line without its white space, so that a line stays the agent's after a formatter has run.
fn keys<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<u64> {
    lines.map(|line| line.split_whitespace().fold(0, |seed, word| hash(word, seed))).collect()
}

/// Returns the lines, counted from 1, that a commit adds and an agent wrote. Also returns the last edit that wrote a
/// distinctive one.
fn agent_lines<'a>(drafts: &[&'a AgentEdit], before: &Text, after: &Text) -> (Vec<Range<u32>>, Option<&'a AgentEdit>) {
    let old = keys(before.as_str().lines());
    let new = keys(after.as_str().lines());
    let edit_by_key = last_edit_of_each_line(drafts, before);
    let edit_of = |line: u32| edit_by_key.get(&new[line as usize]).copied();
    let mut ranges: Vec<Range<u32>> = Vec::new();
    let mut last_edit: Option<usize> = None;
    for (_, added) in diff_keys(&old, &new) {
        let distinctive: Vec<u32> = added.clone().filter(|&line| is_distinctive(after.line(line))).collect();
        let edits: Vec<usize> = distinctive.iter().filter_map(|&line| edit_of(line)).collect();
        // A stray match among a person's lines is a common idiom.
        if edits.is_empty() || edits.len() * MAX_LINES_PER_MATCH < distinctive.len() {
            continue;
        }
        last_edit = last_edit.max(edits.into_iter().max());
        for line in added.filter(|&line| edit_of(line).is_some()) {
            let number = line + 1;
            match ranges.last_mut() {
                Some(range) if range.end == number => range.end += 1,
                _ => ranges.push(number..number + 1),
            }
        }
    }
    (ranges, last_edit.map(|index| drafts[index]))
}

/// Maps the key of each line that the edits wrote to the index of the last edit that wrote it.
fn last_edit_of_each_line(drafts: &[&AgentEdit], before: &Text) -> FxHashMap<u64, usize> {
    let mut edit_by_key = FxHashMap::default();
    let mut file = unix_text(before);
    for (index, draft) in drafts.iter().enumerate() {
        let edit = draft.edit();
        // An edit may replace part of a line, so the whole file is compared wherever the edit fits.
        let edited = apply_edit(&file, edit);
        let (from, to) = match &edited {
            Some(edited) => (file.as_str(), edited.as_str()),
            None => (edit.old.as_deref().unwrap_or_default(), edit.new.as_str()),
        };
        let new_keys = keys(to.lines());
        for (_, added) in diff_keys(&keys(from.lines()), &new_keys) {
            for line in added {
                edit_by_key.insert(new_keys[line as usize], index);
            }
        }
        if let Some(edited) = edited {
            file = edited;
        }
    }
    edit_by_key
}

fn unix_text(text: &Text) -> String {
    text.as_str().replace("\r\n", "\n")
}

/// Returns `None` if the edit does not fit in exactly one way, or if it could make the file too large.
fn apply_edit(text: &str, edit: &FileEdit) -> Option<String> {
    let Some(old) = &edit.old else { return Some(edit.new.replace("\r\n", "\n")) };
    let matches = text.matches(old).count();
    let fits = !old.is_empty() && (matches == 1 || (matches > 1 && edit.all));
    if !fits || text.len() + matches.saturating_mul(edit.new.len()) > MAX_FILE_BYTES {
        return None;
    }
    Some(text.replace(old, &edit.new))
}

/// Returns the file as the agent left it, if every edit fits and all are from one run. Two runs may have worked in two
/// work trees.
fn text_after_edits(before: &Text, drafts: &[&AgentEdit]) -> Option<String> {
    let run = drafts.first()?.step.context.run;
    let mut text = unix_text(before);
    for draft in drafts {
        if draft.step.context.run != run {
            return None;
        }
        text = apply_edit(&text, draft.edit())?;
    }
    Some(if before.form.crlf { text.replace('\n', "\r\n") } else { text })
}
