//! Which files each change touched, and who touched them: the raw material of process findings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::authorship::Writer;
use super::excerpts::Described;
use super::hunks::Shape;
use super::message::Intent;
use super::replay::{Edit, Replay};
use super::verdict::{Action, Judgement};
use crate::domain::paths::Area;
use crate::domain::{Change, EvidenceId, Oid, Timestamp, Verdict};

/// A commit that touches more files is doing work of its own, not finishing the agent's.
const MAX_FOLLOW_UP_FILES: usize = 20;

/// A sorted set. There are several for each change and most hold one path, so a tree's nodes would be mostly air.
#[derive(Debug, Default)]
pub struct Paths(Vec<Arc<str>>);

impl Paths {
    fn insert(&mut self, path: &Arc<str>) {
        if let Err(at) = self.0.binary_search(path) {
            self.0.reserve_exact(usize::from(self.0.len() < 4));
            self.0.insert(at, path.clone());
        }
    }
}

impl std::ops::Deref for Paths {
    type Target = [Arc<str>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

#[derive(Debug, Default)]
pub struct Footprint {
    /// When its first commit was written.
    pub at: Timestamp,
    /// Every file edited, by anyone.
    pub touched: Paths,
    pub by_agent: Paths,
    /// Files from which the agent deleted lines that it had not written in this change.
    pub cut_by_agent: Paths,
    /// The same, for changes with no agent in them.
    pub cut_by_people: Paths,
    /// Lines that the agent deleted and a person put back.
    pub restored: Vec<Repair>,
    /// Files that the agent left alone and a person then edited in the same pull request.
    pub accompanied: Vec<Repair>,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Repair {
    pub path: Arc<str>,
    pub commit: Oid,
    pub evidence: EvidenceId,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// People's first edit to each existing file that the agent's commits in the same pull request never touched.
pub fn companion_edits(replay: &Replay<'_>) -> Vec<Edit> {
    let plan = replay.plan;
    let mut by_pull = BTreeMap::<_, Vec<_>>::new();
    for (step, (id, delta)) in replay.steps.iter().enumerate().filter(|(_, (id, _))| plan.squashed_head(*id).is_none())
    {
        plan.pull_id(*id).into_iter().for_each(|pull| by_pull.entry(pull).or_default().push((step, *id, delta)));
    }
    let mut edits = Vec::new();
    for steps in by_pull.values() {
        let by_agent = steps.iter().filter(|(_, id, _)| plan.graph[*id].has_agent_work());
        let Some(&(first, agent, _)) = by_agent.clone().next() else { continue };
        let not_after_agent = steps.iter().filter(|(step, id, _)| *step < first || plan.graph[*id].has_agent_work());
        let mut seen: BTreeSet<&Arc<str>> =
            not_after_agent.flat_map(|(.., delta)| &delta.files).map(|file| file.path()).collect();
        for &(step, id, delta) in steps.iter().filter(|(step, ..)| *step > first) {
            let node = &plan.graph[id];
            if node.who.writer != Writer::Human
                || delta.files.len() > MAX_FOLLOW_UP_FILES
                || Intent::of(&node.subject).reverts
            {
                continue;
            }
            for (index, file) in
                delta.files.iter().enumerate().filter(|(_, file)| file.before.is_some() && file.after.is_some())
            {
                let hunk = file.hunks.iter().position(|hunk| hunk.shape != Shape::Reformat);
                if hunk.is_some() && seen.insert(file.path()) {
                    let reason = "a person edited a file that the agent had left out";
                    let judgement = Judgement { verdict: Verdict::Evolution, reason, teaches: false };
                    let (action, editor) = (Action::Accompany, Writer::Human);
                    edits.push(Edit { step, file: index, hunk, action, restores: false, agent, editor, judgement });
                }
            }
        }
    }
    edits
}

pub fn collect<'a>(
    replay: &Replay<'_>,
    described: impl Iterator<Item = &'a Described<'a>>,
) -> BTreeMap<Change, Footprint> {
    let plan = replay.plan;
    let mut footprints: BTreeMap<Change, Footprint> = BTreeMap::new();
    for (step, (id, delta)) in replay.steps.iter().enumerate().filter(|(_, (id, _))| plan.squashed_head(*id).is_none())
    {
        let footprint = footprints
            .entry(plan.change(*id))
            .or_insert_with(|| Footprint { at: plan.graph[*id].time, ..Footprint::default() });
        for file in delta.files.iter().filter(|file| file.edited_lines() > 0) {
            footprint.touched.insert(file.path());
            if !plan.graph[*id].has_agent_work() {
                if footprint.by_agent.is_empty() && file.hunks.iter().any(|hunk| hunk.deleted().next().is_some()) {
                    footprint.cut_by_people.insert(file.path());
                }
                continue;
            }
            footprint.by_agent.insert(file.path());
            let Some(before) = &file.before else { continue };
            let owned = replay.owners.before(step, before);
            let is_own = |line| owned.at(line).is_some_and(|line| plan.in_same_pull(replay.writers.of(line), *id));
            if file
                .hunks
                .iter()
                .flat_map(|hunk| hunk.deleted())
                .any(|(number, line)| line.letters > 0 && !is_own(number))
            {
                footprint.cut_by_agent.insert(file.path());
            }
        }
    }
    for one @ Described { edit, correction } in described {
        let first_line = |text: &str| text.lines().map(str::trim).find(|line| line.len() > 3).map(str::to_owned);
        let repair = Repair {
            path: correction.path.as_str().into(),
            commit: plan.graph[replay.commit(edit)].id,
            evidence: correction.id,
            before: first_line(&correction.before),
            after: first_line(&correction.after),
        };
        let footprint = footprints.entry(plan.change(edit.agent)).or_default();
        if edit.action == Action::Accompany {
            footprint.accompanied.push(repair);
        } else if may_restore(one) && footprint.cut_by_agent.contains(&repair.path) {
            footprint.restored.push(repair);
        }
    }
    footprints
}

/// Undoing a rewrite is about the rewrite, except where files must not change at all.
pub fn may_restore(Described { edit, correction }: &Described<'_>) -> bool {
    edit.restores
        && edit.judgement.teaches
        && (correction.before.trim().is_empty() || Area::of(&correction.path) == Area::Migrations)
}
