//! Finding the requested fixes in a commit: the lines of its own that an agent rewrote after a prompt.
//!
//! If the first version was committed, history has the edit, and only needs to be told who asked. If it was not, the
//! agent's turns are rebuilt from its edits, and compared as if each had been a commit.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::candidates::{CLOCK_SLACK_SECONDS, CandidateCommit, Candidates};
use super::drafts::{AgentEdit, EditId};
use super::file_replay::{DraftFile, ReplayedEdit, line_keys, replay};
use super::rewrites::Rewrites;
use crate::domain::request::{PromptedCommit, PromptedRewrite, Request};
use crate::domain::{Change, Correction, EventKey, Oid, Text, redact};
use crate::git::{Commit, FileChange, TreeEdit, diff_keys};
use crate::history::recent::{self, Captured, Stage};
use crate::history::{Authorship, Identities, Writer};

/// A commit whose edits fall into more turns than this is not rebuilt.
const MAX_STAGES: usize = 200;

/// Looks at commits, oldest first, and remembers what the earlier ones accounted for.
pub struct RequestedFixes<'a> {
    candidates: &'a Candidates<'a>,
    identities: &'a Identities,
    rewrites: &'a Rewrites,
    /// The edits that an earlier commit holds. A squash or a rebase holds them again, and they must count once.
    counted: FxHashSet<EditId>,
    /// The change that stands for each run, so that all the fixes of one session are one occasion.
    change_of_run: FxHashMap<EventKey, Change>,
}

/// A file of the commit that an agent rewrote on request.
struct RewrittenFile<'a> {
    change: &'a FileChange,
    before: Text,
    /// The edits that led to the committed version, oldest first.
    edits: Vec<ReplayedEdit<'a>>,
    /// The keys of the lines that the commit removes.
    removed: FxHashSet<u64>,
}

/// What an edit is to the run whose turns are being rebuilt.
#[derive(Clone, Copy, PartialEq)]
enum EditOrigin {
    OtherRun,
    Unprompted,
    Prompted(Request),
}

impl<'a> RequestedFixes<'a> {
    pub fn new(candidates: &'a Candidates<'a>, identities: &'a Identities, rewrites: &'a Rewrites) -> Self {
        Self { candidates, identities, rewrites, counted: FxHashSet::default(), change_of_run: FxHashMap::default() }
    }

    /// Returns the commit's record if it holds a requested fix, and the fixes to lines that were never committed.
    /// Those are looked for only if the commit `has_agent_work`, since they are counted against it.
    pub fn in_commit(
        &mut self,
        candidate: &'a CandidateCommit,
        has_agent_work: bool,
    ) -> Result<Option<(PromptedCommit, Captured)>> {
        let commit = &candidate.commit;
        let files: Vec<RewrittenFile<'_>> =
            candidate.changes.iter().filter_map(|change| self.rewritten_file(commit, change)).collect();
        let mut runs = BTreeSet::new();
        for edit in files.iter().flat_map(|file| &file.edits) {
            if has_agent_work && self.rewrites.request_for(edit.draft).is_some() && !self.is_counted(edit.draft) {
                runs.insert(edit.draft.step.context.run);
            }
        }
        let mut captured = Captured::default();
        for run in runs {
            captured.extend(self.uncommitted_fixes(candidate, &files, run)?);
        }
        self.counted.extend(files.iter().flat_map(|file| &file.edits).map(|edit| edit.draft.id()));

        let rewrites: Vec<PromptedRewrite> = files.iter().flat_map(|file| self.committed_rewrites(file)).collect();
        if rewrites.is_empty() && captured.corrections.is_empty() {
            return Ok(None);
        }
        Ok(Some((PromptedCommit { commit: commit.id, rewrites }, captured)))
    }

    fn is_counted(&self, draft: &AgentEdit) -> bool {
        self.counted.contains(&draft.id())
    }

    fn rewritten_file(&self, commit: &Commit, change: &'a FileChange) -> Option<RewrittenFile<'a>> {
        let drafts = self.candidates.edits_in(commit, change);
        if change.after.is_none() || !drafts.iter().any(|draft| self.rewrites.request_for(draft).is_some()) {
            return None;
        }
        let (before, after) = self.candidates.versions(change)?;
        let old = line_keys(before.as_str());
        let new = line_keys(after.as_str());
        let mut removed = FxHashSet::default();
        let mut added = FxHashSet::default();
        for (old_lines, new_lines) in diff_keys(&old, &new) {
            removed.extend(old_lines.map(|line| old[line as usize]));
            added.extend(new_lines.map(|line| new[line as usize]));
        }
        let edits = edits_that_landed(replay(&before, &drafts), commit, &removed, &added);
        Some(RewrittenFile { change, before, edits, removed })
    }

    /// Returns the lines of earlier commits that each prompt had taken out of a file.
    fn committed_rewrites(&self, file: &RewrittenFile<'_>) -> Vec<PromptedRewrite> {
        let mut by_request: BTreeMap<Request, BTreeSet<u64>> = BTreeMap::new();
        for edit in &file.edits {
            let Some(request) = self.rewrites.request_for(edit.draft) else { continue };
            for &line in edit.removed.iter().filter(|line| file.removed.contains(line)) {
                by_request.entry(request).or_default().insert(line);
            }
        }
        let path = file.change.path.to_string();
        by_request
            .into_iter()
            .map(|(request, removed)| PromptedRewrite { path: path.clone(), request, removed })
            .collect()
    }

    /// Returns the fixes that one run made on request to lines that it had written for the same commit.
    fn uncommitted_fixes(
        &mut self,
        candidate: &CandidateCommit,
        files: &[RewrittenFile<'_>],
        run: EventKey,
    ) -> Result<Captured> {
        let repo = self.candidates.repo;
        let commit = &candidate.commit;
        let base = candidate.base(repo)?;
        let mut edits: Vec<(usize, &AgentEdit)> = Vec::new();
        for (index, file) in files.iter().enumerate() {
            edits.extend(file.edits.iter().map(|edit| (index, edit.draft)));
        }
        edits.sort_by_key(|(_, draft)| draft.step.order());
        let turns: Vec<_> = edits.chunk_by(|(_, a), (_, b)| self.origin(a, run) == self.origin(b, run)).collect();
        if turns.len() > MAX_STAGES {
            log::debug!("looked for no requested fixes in {}: its edits are from {} turns", commit.id, turns.len());
            return Ok(Captured::default());
        }

        let mut drafts: Vec<DraftFile> = files.iter().map(|file| DraftFile::new(&file.before)).collect();
        let mut with_secrets = Vec::new();
        let mut stages: Vec<Stage> = Vec::new();
        for turn in turns {
            let mut edited_files = BTreeSet::new();
            for &(index, draft) in turn {
                if drafts[index].apply(draft.edit()).is_some() {
                    edited_files.insert(index);
                }
            }
            let mut versions: Vec<TreeEdit> = Vec::new();
            for index in edited_files {
                let path = files[index].change.path.to_string();
                let contents = drafts[index].contents();
                if redact::has_secret(&contents) {
                    with_secrets.push(path);
                } else {
                    versions.push((path, Some(repo.write_blob(contents)?)));
                }
            }
            let tree = repo.write_tree(Some(stages.last().map_or(base, |stage| stage.tree)), &versions)?;
            let (_, last_edit) = turn[turn.len() - 1];
            stages.push(self.stage(tree, last_edit, self.origin(last_edit, run)));
        }
        let committed: Vec<TreeEdit> =
            files.iter().map(|file| (file.change.path.to_string(), file.change.after)).collect();
        stages.push(Stage {
            tree: repo.write_tree(Some(base), &committed)?,
            who: Authorship::new(Writer::Unknown, "", "no edit in a transcript explains it"),
            hands: None,
            ..Stage::of(commit, self.identities)
        });

        let mut captured = recent::in_stages(repo, self.identities, base, &stages, &with_secrets);
        if !captured.corrections.is_empty() {
            let change = *self.change_of_run.entry(run).or_insert(Change::Commit(commit.id));
            for episode in &mut captured.episodes {
                episode.change = change;
            }
        }
        Ok(captured)
    }

    fn origin(&self, draft: &AgentEdit, run: EventKey) -> EditOrigin {
        if draft.step.context.run != run {
            return EditOrigin::OtherRun;
        }
        match self.rewrites.request_of_turn(self.candidates.drafts, draft) {
            Some(request) if !self.is_counted(draft) => EditOrigin::Prompted(request),
            _ => EditOrigin::Unprompted,
        }
    }

    fn stage(&self, tree: Oid, last_edit: &AgentEdit, origin: EditOrigin) -> Stage {
        let step = &last_edit.step;
        let agent = self.identities.marks.agent_name(&step.context.agent);
        let writer = if origin == EditOrigin::OtherRun { Writer::Unknown } else { Writer::Agent };
        let who = Authorship::new(writer, &agent, Correction::SEEN_IN_TRANSCRIPT);
        let request = if let EditOrigin::Prompted(request) = origin { Some(request) } else { None };
        Stage { request, ..Stage::of_turn(tree, who, step.at, step.skill.as_deref(), None) }
    }
}

/// Keeps each run's edits up to its last one that the commit shows. A later edit belongs to a later commit, and a run
/// that the commit does not show at all was abandoned, or worked on another branch.
fn edits_that_landed<'a>(
    mut edits: Vec<ReplayedEdit<'a>>,
    commit: &Commit,
    removed: &FxHashSet<u64>,
    added: &FxHashSet<u64>,
) -> Vec<ReplayedEdit<'a>> {
    let mut last_shown = FxHashMap::default();
    for edit in &edits {
        let step = &edit.draft.step;
        let is_shown = if edit.distinctive.is_empty() {
            // A deletion of uncommitted lines leaves no trace, so it is taken to have landed with what came before it.
            let is_in_time = step.at.seconds_after(commit.author.time) <= CLOCK_SLACK_SECONDS;
            let removes_committed_lines =
                !edit.removed.is_empty() && edit.removed.iter().all(|key| removed.contains(key));
            removes_committed_lines || (is_in_time && last_shown.contains_key(&step.context.run))
        } else {
            edit.distinctive.iter().filter(|key| added.contains(key)).count() * 2 >= edit.distinctive.len()
        };
        if is_shown {
            last_shown.insert(step.context.run, step.order());
        }
    }
    edits.retain(|edit| {
        let step = &edit.draft.step;
        last_shown.get(&step.context.run).is_some_and(|&last| step.order() <= last)
    });
    edits
}
