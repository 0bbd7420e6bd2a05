//! Running the stages over all of history. There is one function for each thing that a caller may want.
//!
//! A stage that reads many objects gets its own handle on the repository, from [`Repo::reopen`]. The packs that it
//! mapped are then released when the stage ends, which keeps the peak of memory down.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::diff::differ::Differ;
use super::diff::generated::Generated;
use super::features::accepted_lines::{self, Addition};
use super::features::agent_changes::{self, AgentChange};
use super::features::check_repairs::{self, CheckRepair};
use super::features::coverage::{self, Summary, Unread};
use super::features::episodes::{self, Episodes};
use super::features::helpers::{self, HelperUse};
use super::features::path_fixes::{CompanionEdits, PathFixes};
use super::features::renames::CurrentPaths;
use super::features::touched_files::{self, TouchedFiles};
use super::fixes::answers;
use super::fixes::describe::{DescribedEdit, describe};
use super::fixes::prompted::mark_prompted;
use super::graph::plan::Plan;
use super::inputs::Inputs;
use super::ownership::replay::{JudgedEdit, Keep, Replay};
use super::ownership::steps::{ReplayStep, compare_steps};
use super::progress::Progress;
use crate::cache::Memos;
use crate::domain::{Change, Correction, EvidenceId, PrNumber, Source};
use crate::git::Repo;

/// Who wrote which lines and touched which files, and what agents redid. A backtest needs this and the corrections.
#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub touched_files: BTreeMap<Change, TouchedFiles>,
    /// The lines that landed and were never fixed.
    pub additions: Vec<Addition>,
    /// The lines that agents wrote, whether or not they were corrected later.
    pub drafts: Vec<Addition>,
    /// All rework, oldest first. There is too much of it to record. It is cached apart, since some commands want nothing else.
    #[serde(skip)]
    pub rework: Vec<Correction>,
}

/// The corrections, and all that the detectors need.
pub struct HistoryFeatures {
    pub summary: Summary,
    pub sources: Vec<Source>,
    /// The corrections, oldest first, along with the edits of other verdicts that a finding could cite.
    /// Rework is not among them, but in `history`.
    pub edits: Vec<Correction>,
    /// The squashed agent pull requests whose own commits were read.
    pub pulls_read: Vec<PrNumber>,
    pub agent_changes: Vec<AgentChange>,
    pub episodes: Episodes,
    pub helper_uses: Vec<HelperUse>,
    pub path_fixes: PathFixes,
    pub check_repairs: Vec<CheckRepair>,
    pub current_paths: CurrentPaths,
    pub history: History,
}

/// Returns every edit to an agent's work, whatever its verdict.
pub(super) fn every_edit(repo: &Repo, inputs: &Inputs, progress: &dyn Progress) -> Result<Vec<Correction>> {
    read_edits_if(repo, inputs, progress, |_| true)
}

/// Returns the edits that a review comment on an agent's lines could have asked for.
pub fn read_possible_answers(repo: &Repo, inputs: &Inputs, progress: &dyn Progress) -> Result<Vec<Correction>> {
    read_edits_if(repo, inputs, progress, |edit| edit.touches_agents_work())
}

fn read_edits_if(
    repo: &Repo,
    inputs: &Inputs,
    progress: &dyn Progress,
    is_wanted: fn(&DescribedEdit<'_>) -> bool,
) -> Result<Vec<Correction>> {
    let (compared, _) = ComparedHistory::read(repo, inputs, progress)?;
    let replay = compared.replay(Keep::EveryEdit, progress);
    let mut described = describe_unpurged(repo, inputs, "edits", &replay, &replay.edits)?;
    answers::mark_requested(&Memos::Kept.open(repo, "answers"), &inputs.requests, &mut described);
    mark_prompted(&replay, &mut described, |fix| inputs.requests.prompt_behind(&fix.correction));
    Ok(described.into_iter().filter(is_wanted).map(|edit| edit.correction).collect())
}

/// Returns who wrote which lines, without the rework.
pub(super) fn lines(repo: &Repo, inputs: &Inputs, progress: &dyn Progress) -> Result<History> {
    // What cannot be read is logged here, and is named by the agenda, which reads the same commits.
    let (compared, mut unread) = ComparedHistory::read(repo, inputs, progress)?;
    let replay = compared.replay(Keep::Fixes(&inputs.requests), progress);
    Ok(written_lines(repo, &replay, &compared.generated, &mut unread))
}

/// Returns all rework, oldest first.
pub(super) fn rework(repo: &Repo, inputs: &Inputs, progress: &dyn Progress) -> Result<Vec<Correction>> {
    let (compared, _) = ComparedHistory::read(repo, inputs, progress)?;
    let replay = compared.replay(Keep::Fixes(&inputs.requests), progress);
    let (rework, _) = split_off_rework(describe_fixes(repo, inputs, &replay)?);
    Ok(rework)
}

pub fn read_features(repo: &Repo, inputs: &Inputs, progress: &dyn Progress) -> Result<HistoryFeatures> {
    let (compared, mut unread) = ComparedHistory::read(repo, inputs, progress)?;
    let ComparedHistory { plan, generated, steps } = &compared;
    let replay = compared.replay(Keep::Fixes(&inputs.requests), progress);

    let started = Instant::now();
    let described = describe_fixes(repo, inputs, &replay)?;
    let mut companion_edits = CompanionEdits::find(&replay);
    companion_edits.regenerated.retain(|(_, evidence)| !inputs.purged.contains(&evidence.id.into()));
    let companions = describe_unpurged(repo, inputs, "companions", &replay, &companion_edits.edits)?;
    log::debug!("described {} edits in {:.1?}", described.len() + companions.len(), started.elapsed());

    progress.stage("Parsing corrected files", 0);
    let started = Instant::now();
    let (episodes, new_calls) =
        episodes::build(&Memos::Kept.open(&repo.reopen()?, "episodes"), &replay, &described, generated);
    log::debug!("built {} episodes in {:.1?}", episodes.with_rework.len(), started.elapsed());

    let started = Instant::now();
    let mut check_repairs = check_repairs::collect(&Memos::Kept.open(repo, "checks"), plan, &mut unread);
    check_repairs.retain(|repair| !inputs.purged.contains(&repair.evidence.id.into()));
    log::debug!("found {} repairs of failing checks in {:.1?}", check_repairs.len(), started.elapsed());

    let files_at_head = repo.files(inputs.head_tree).unwrap_or_else(|error| {
        unread.add_error(format!("cannot list the files at HEAD: {error:#}"));
        Vec::new()
    });
    let current_paths = CurrentPaths::collect(&replay, &files_at_head);
    let started = Instant::now();
    let helper_uses = {
        let repo = repo.reopen()?;
        helpers::find_uses(
            &Memos::Kept.open(&repo, "helpers"),
            new_calls,
            files_at_head,
            &current_paths,
            generated,
            &mut unread,
        )
    };
    log::debug!("found {} calls to existing helpers in {:.1?}", helper_uses.len(), started.elapsed());

    let lines = written_lines(repo, &replay, generated, &mut unread);
    let mut sources = vec![coverage::history_source(plan, steps, &unread, !inputs.shallow.is_empty())];
    sources.extend(plan.notes_source.clone());
    let agent_changes = agent_changes::collect(&replay, &described);
    let summary = coverage::summary(repo, plan, steps, &unread, &agent_changes, &inputs.identities.marks);
    let path_fixes = PathFixes::collect(&replay, &described, &companion_edits, &companions, &lines.touched_files);
    let (rework, mut edits) = split_off_rework(described);
    edits.extend(companions.into_iter().map(|edit| edit.correction));
    edits.extend(companion_edits.regenerated.iter().map(|(_, evidence)| evidence.clone()));
    edits.extend(check_repairs.iter().map(|repair| repair.evidence.clone()));
    Ok(HistoryFeatures {
        summary,
        sources,
        edits,
        pulls_read: plan.agent_squashes(|_| true).read,
        agent_changes,
        episodes,
        helper_uses,
        path_fixes,
        check_repairs,
        current_paths,
        history: History { rework, ..lines },
    })
}

/// Returns the rework, and then the other edits. A copy of a correction, as in a stacked pull request, is no rework.
fn split_off_rework(described: Vec<DescribedEdit<'_>>) -> (Vec<Correction>, Vec<Correction>) {
    let (mut rework, others): (Vec<_>, Vec<_>) =
        described.into_iter().map(|edit| edit.correction).partition(|edit| edit.rework);
    let other_ids: FxHashSet<EvidenceId> = others.iter().map(|edit| edit.id).collect();
    rework.retain(|edit| !other_ids.contains(&edit.id));
    rework.sort_by_key(|edit| edit.at);
    (rework, others)
}

/// Gives the fixes their text. Of the edits that were kept for a request's sake, only those that answer it stay.
fn describe_fixes<'a>(repo: &Repo, inputs: &Inputs, replay: &'a Replay<'_>) -> Result<Vec<DescribedEdit<'a>>> {
    let mut described = describe_unpurged(repo, inputs, "corrections", replay, &replay.edits)?;
    answers::mark_requested(&Memos::Kept.open(repo, "answers"), &inputs.requests, &mut described);
    mark_prompted(replay, &mut described, |fix| inputs.requests.prompt_behind(&fix.correction));
    described.retain(|fix| fix.edit.judgement.is_fix() || fix.is_requested());
    Ok(described)
}

/// Gives edits their text, and leaves out those that were purged. `memo_name` names the memo that keeps the text.
fn describe_unpurged<'a>(
    repo: &Repo,
    inputs: &Inputs,
    memo_name: &'static str,
    replay: &Replay<'_>,
    edits: &'a [JudgedEdit],
) -> Result<Vec<DescribedEdit<'a>>> {
    let mut described = describe(&Memos::Kept.open(&repo.reopen()?, memo_name), replay, edits);
    described.retain(|edit| !inputs.purged.contains(&edit.correction.id.into()));
    Ok(described)
}

/// The commits in the order of replay, each with its diff.
struct ComparedHistory {
    plan: Plan,
    generated: Generated,
    steps: Vec<ReplayStep>,
}

impl ComparedHistory {
    fn read(repo: &Repo, inputs: &Inputs, progress: &dyn Progress) -> Result<(Self, Unread)> {
        progress.stage("Reading commits", 0);
        let started = Instant::now();
        let plan = inputs.plan(&repo.reopen()?, &inputs.heads)?;
        log::debug!(
            "read {} commits, {} of them on the main line, and found {} pull requests in {:.1?}",
            plan.graph.ids().count(),
            plan.landed().count(),
            plan.pulls().count(),
            started.elapsed()
        );

        let started = Instant::now();
        let generated = Generated::load(repo, inputs.head_tree);
        let (steps, failed_diffs) = {
            let repo = repo.reopen()?;
            let memo = Memos::Kept.open(&repo, "diffs");
            compare_steps(&Differ::new(&repo, &generated), &plan, &plan.replay_order(), &memo, progress)
        };
        log::debug!("compared {} commits, from the first agent work on, in {:.1?}", steps.len(), started.elapsed());
        Ok((Self { plan, generated, steps }, Unread { failed_diffs, ..Unread::default() }))
    }

    fn replay<'a>(&'a self, keep: Keep<'a>, progress: &dyn Progress) -> Replay<'a> {
        progress.stage("Following lines", 0);
        let started = Instant::now();
        let replay = Replay::run(&self.plan, &self.steps, keep);
        log::debug!("followed the agents' lines and kept {} edits in {:.1?}", replay.edits.len(), started.elapsed());
        replay
    }
}

fn written_lines(repo: &Repo, replay: &Replay<'_>, generated: &Generated, unread: &mut Unread) -> History {
    let mut additions = accepted_lines::before_first_agent(repo, replay, generated).unwrap_or_else(|error| {
        unread.add_error(format!("cannot list the files from before the first agent commit: {error:#}"));
        Vec::new()
    });
    let ((), (touched_files, drafts)) = rayon::join(
        || accepted_lines::add_accepted(replay, &mut additions),
        || (touched_files::collect(replay), accepted_lines::drafts(replay)),
    );
    History { touched_files, additions, drafts, rework: Vec::new() }
}
