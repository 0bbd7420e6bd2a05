//! Matching what agents wrote to commits, and finding what people changed or asked for in between.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::candidates::{CLOCK_SLACK_SECONDS, CandidateCommit, Candidates};
use super::drafts::{AgentEdit, AgentEdits};
use super::file_replay::{DraftFile, line_keys, replay};
use super::requested::RequestedFixes;
use super::rewrites::{Rewrites, is_distinctive};
use super::step::CallOutcome;
use crate::domain::incident::Written;
use crate::domain::request::PromptedCommit;
use crate::domain::{Correction, Text, Timestamp, paths, redact};
use crate::git::{Commit, FileChange, Repo, TreeEdit, diff_keys};
use crate::history::recent::{self, Captured, Stage};
use crate::history::{Authorship, Identities, ReviewRequests, Writer};
use crate::ledger::{Event, LedgerScope, all_cached};

/// The agent must have written this share of the lines that a commit adds.
const MIN_SHARE_PERCENT: usize = 10;
/// The agent must have written one in this many of a hunk's distinctive lines.
const MAX_LINES_PER_MATCH: usize = 3;

#[derive(Default)]
pub struct TranscriptMatches {
    /// The commits that have lines which a transcript shows an agent writing.
    pub commits: Vec<Written>,
    /// The commits that hold fixes which a prompt asked for.
    pub prompted: Vec<PromptedCommit>,
    /// The fixes that were made, by hand or on request, between an agent's write and the commit.
    pub captured: Vec<Captured>,
}

/// Adds what earlier scans matched, as far as it may go into the `reader` ledger. It reads no transcript.
pub fn recall(repo: &Repo, identities: Identities, reader: LedgerScope) -> Result<Identities> {
    Ok(identities.with_transcripts(all_cached(repo, LedgerScope::Shared)?, local_events(repo, reader)?))
}

/// Adds the prompts that earlier scans matched to commits, as far as they may go into the `reader` ledger.
pub fn recall_prompts(repo: &Repo, requests: ReviewRequests, reader: LedgerScope) -> Result<ReviewRequests> {
    Ok(requests.with_prompts(all_cached(repo, LedgerScope::Shared)?, local_events(repo, reader)?))
}

fn local_events<T: Event>(repo: &Repo, reader: LedgerScope) -> Result<Vec<T>> {
    if reader == LedgerScope::Local { all_cached(repo, LedgerScope::Local) } else { Ok(Vec::new()) }
}

/// Matches the edits in transcripts to commits.
pub fn attribute(
    repo: &Repo,
    identities: &Identities,
    drafts: &AgentEdits,
    rewrites: &Rewrites,
) -> Result<TranscriptMatches> {
    let candidates = Candidates::read(repo, drafts)?;
    let matcher = CommitMatcher { repo, identities, candidates: &candidates };
    let match_if_unmarked = |candidate: &CandidateCommit| {
        let writer = identities.classify(&candidate.commit).writer;
        Ok((writer, if writer == Writer::Human { matcher.match_commit(candidate)? } else { (None, None) }))
    };
    let results: Vec<_> = candidates.commits.par_iter().map(match_if_unmarked).collect::<Result<_>>()?;
    let mut matched = TranscriptMatches::default();
    let mut requested = RequestedFixes::new(&candidates, identities, rewrites);
    for (candidate, (writer, (written, by_hand))) in candidates.commits.iter().zip(results) {
        let has_agent_work = writer == Writer::Agent || written.is_some();
        matched.commits.extend(written);
        matched.captured.extend(by_hand);
        if let Some((prompted, captured)) = requested.in_commit(candidate, has_agent_work)? {
            matched.prompted.push(prompted);
            matched.captured.push(captured);
        }
    }
    Ok(matched)
}

struct CommitMatcher<'a> {
    repo: &'a Repo,
    identities: &'a Identities,
    candidates: &'a Candidates<'a>,
}

impl CommitMatcher<'_> {
    /// Returns the lines of a commit that an agent wrote, and what a person changed in them before committing.
    fn match_commit(&self, candidate: &CandidateCommit) -> Result<(Option<Written>, Option<Captured>)> {
        let CandidateCommit { commit, changes, .. } = candidate;
        let mut files: BTreeMap<String, Vec<Range<u32>>> = BTreeMap::new();
        let mut agent_versions: Vec<TreeEdit> = Vec::new();
        let mut newest: Option<&AgentEdit> = None;
        for change in changes {
            let drafts = self.candidates.edits_in(commit, change);
            if drafts.is_empty() {
                continue;
            }
            let Some((before, after)) = self.candidates.versions(change) else { continue };
            let (lines, last_edit) = agent_lines(&drafts, &before, &after);
            let Some(last_edit) = last_edit else { continue };
            files.insert(change.path.to_string(), lines);
            if newest.is_none_or(|newest| newest.step.at <= last_edit.step.at) {
                newest = Some(last_edit);
            }

            // A rebase or an amend may have changed the file since, and so may a command of the agent's.
            let since_first_edit = drafts[0].step.at..=*self.candidates.period_of_edits(commit, change).end();
            if !was_rewritten(commit)
                && let Some(agent_version) = text_after_edits(&before, &drafts)
                && line_keys(&agent_version) != line_keys(after.as_str())
                && !self.candidates.drafts.may_have_changed(&change.path, &since_first_edit)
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
        let captured = self.corrections(candidate, &written, &agent_versions, step.at)?;
        Ok((Some(written), Some(captured)))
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
            let old = line_keys(self.candidates.text(change.before[0]).unwrap_or_default().as_str());
            let new = line_keys(self.candidates.text(change.after).unwrap_or_default().as_str());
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
        candidate: &CandidateCommit,
        written: &Written,
        agent_versions: &[TreeEdit],
        time: Timestamp,
    ) -> Result<Captured> {
        let commit = &candidate.commit;
        let base = candidate.base(self.repo)?;
        let mut committed: Vec<TreeEdit> = Vec::new();
        for (path, _) in agent_versions {
            committed.push((path.clone(), self.repo.file(commit.tree, path)?));
        }
        let agent = Authorship::new(Writer::Agent, &written.agent, Correction::SEEN_IN_TRANSCRIPT);
        let draft = self.repo.write_tree(Some(base), agent_versions)?;
        let person = self.identities.canonical(&commit.author).name;
        let stages = [
            Stage::of_turn(draft, agent, time, written.skill.as_deref(), None),
            Stage {
                tree: self.repo.write_tree(Some(base), &committed)?,
                commit: Some(commit.id),
                who: Authorship::new(Writer::Human, &person, "no edit or command in a transcript explains it"),
                hands: None,
                request: None,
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

/// Returns the lines, counted from 1, that a commit adds and an agent wrote. Also returns the last edit that wrote a
/// distinctive one.
fn agent_lines<'a>(drafts: &[&'a AgentEdit], before: &Text, after: &Text) -> (Vec<Range<u32>>, Option<&'a AgentEdit>) {
    let old = line_keys(before.as_str());
    let new = line_keys(after.as_str());
    // This has the index of the last edit that wrote each line.
    let mut edit_by_key: FxHashMap<u64, usize> = FxHashMap::default();
    for (index, edit) in replay(before, drafts).into_iter().enumerate() {
        edit_by_key.extend(edit.added.into_iter().map(|key| (key, index)));
    }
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

/// Returns the file as the agent left it, if every edit worked and fits, and all are from one run. Two runs may have
/// worked in two work trees.
fn text_after_edits(before: &Text, drafts: &[&AgentEdit]) -> Option<String> {
    let run = drafts.first()?.step.context.run;
    let mut file = DraftFile::new(before);
    for draft in drafts {
        let is_known_to_have_worked = draft.step.call().is_some_and(|call| call.outcome == CallOutcome::Ok);
        if draft.step.context.run != run || !is_known_to_have_worked {
            return None;
        }
        file.apply(draft.edit())?;
    }
    Some(file.contents())
}
