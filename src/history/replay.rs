//! Replaying commits in order: carrying ownership forward, and noting each edit to an agent's work.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::authorship::Writer;
use super::delta::{Delta, FileDelta};
use super::graph::NodeId;
use super::hunks::{Hunk, Shape};
use super::layout::Scope;
use super::message::Intent;
use super::owners::{LineId, LineSet, Owned, Owners, Run, Step, Writers};
use super::plan::Plan;
use super::verdict::{self, Action, Circumstances, Judgement, Size};
use crate::domain::Verdict;

/// A shorter line, such as `end`, comes back by chance.
const MIN_RESTORED_LETTERS: u8 = 10;

/// One hunk, or one file, in which a commit touched an agent's work.
pub struct Edit {
    pub step: Step,
    pub file: usize,
    pub hunk: Option<usize>,
    pub action: Action,
    /// The hunk puts back lines that an agent had deleted.
    pub restores: bool,
    pub agent: NodeId,
    pub editor: Writer,
    pub judgement: Judgement,
}

/// By each line's key.
type Deletions = FxHashMap<u64, (NodeId, Option<LineId>)>;

pub struct Replay<'a> {
    pub plan: &'a Plan,
    pub steps: &'a [(NodeId, Delta)],
    pub owners: Owners,
    pub writers: Writers,
    pub edits: Vec<Edit>,
    /// Agent lines that a correction removed, or that never reached the main line.
    pub rejected: LineSet,
    /// The agent commit that last deleted a line from a file, and whose line that was.
    pub deleted: FxHashMap<Arc<str>, Deletions>,
    /// For the corrected commits that are before a bookmark.
    pub earlier_scopes: FxHashMap<NodeId, Scope>,
    step_of: FxHashMap<NodeId, Step>,
    keep_every_verdict: bool,
}

/// What all the hunks of one commit share.
struct Pass<'a> {
    step: Step,
    id: NodeId,
    delta: &'a Delta,
    before: Vec<Arc<Owned>>,
    intent: Intent,
    size: Size,
    /// Replacements of one name by another that the commit makes in people's lines too.
    sweeps: FxHashSet<u64>,
}

impl<'a> Replay<'a> {
    pub fn run(plan: &'a Plan, steps: &'a [(NodeId, Delta)], keep_every_verdict: bool) -> Self {
        Self::new(plan, steps, keep_every_verdict).finish()
    }

    /// A replay that has taken no step, and knows of no line.
    pub fn new(plan: &'a Plan, steps: &'a [(NodeId, Delta)], keep_every_verdict: bool) -> Self {
        let (owners, writers, edits, rejected, deleted, earlier_scopes) = Default::default();
        let step_of = steps.iter().enumerate().map(|(step, (id, _))| (*id, step)).collect();
        Self { plan, steps, owners, writers, edits, rejected, deleted, earlier_scopes, step_of, keep_every_verdict }
    }

    pub fn finish(mut self) -> Self {
        let (plan, steps) = (self.plan, self.steps);
        for (step, (id, delta)) in steps.iter().enumerate() {
            if plan.graph[*id].is_merge() || plan.squashed_head(*id).is_some() {
                self.combine(step, delta);
            } else {
                self.apply(step, *id, delta);
            }
        }
        self
    }

    /// The steps in which an agent wrote lines, which a squash of known commits only repeats.
    pub fn agent_steps(&self) -> impl Iterator<Item = (Step, &'a (NodeId, Delta))> {
        let is_agents = |id: NodeId| self.plan.graph[id].has_agent_work() && self.plan.squashed_head(id).is_none();
        self.steps.iter().enumerate().filter(move |(_, (id, _))| is_agents(*id))
    }

    pub fn delta_of(&self, commit: NodeId) -> Option<&'a Delta> {
        self.step_of.get(&commit).map(|&step| &self.steps[step].1)
    }

    pub fn file(&self, edit: &Edit) -> &'a FileDelta {
        &self.steps[edit.step].1.files[edit.file]
    }

    pub fn hunk(&self, edit: &Edit) -> Option<&'a Hunk> {
        edit.hunk.map(|hunk| &self.file(edit).hunks[hunk])
    }

    pub fn commit(&self, edit: &Edit) -> NodeId {
        self.steps[edit.step].0
    }

    fn owned_before(&self, step: Step, file: &FileDelta) -> Arc<Owned> {
        file.before.as_ref().map(|version| self.owners.before(step, version).clone()).unwrap_or_default()
    }

    /// A merge or squash writes nothing: each line keeps the owner it had on the side it came from.
    fn combine(&mut self, step: Step, delta: &Delta) {
        for sides in delta.merged.chunk_by(|a, b| a.after == b.after) {
            let Some(after) = &sides[0].after else { continue };
            let main_side = delta.files.iter().find(|file| file.after == sides[0].after);
            let (mut lines, mut creator) = (Vec::new(), None);
            for side in main_side.into_iter().chain(sides) {
                let before = self.owned_before(step, side);
                lines.extend(carried(side, &before, |hunk| hunk.shape == Shape::Reformat));
                creator = creator.or(before.creator);
            }
            self.owners.record(step, after, Arc::new(Owned::new(lines, creator)));
        }
    }

    fn apply(&mut self, step: Step, id: NodeId, delta: &'a Delta) {
        let node = &self.plan.graph[id];
        let before: Vec<Arc<Owned>> = delta.files.iter().map(|file| self.owned_before(step, file)).collect();
        let in_peoples_lines =
            |(file, hunk, _): &(usize, &Hunk, u64)| before[*file].within(hunk.before.clone()).next().is_none();
        let sweeps = delta.swaps().filter(in_peoples_lines).map(|(.., pair)| pair).collect();
        let size = size(delta, &before);
        let pass = Pass { step, id, delta, before, intent: Intent::of(&node.subject), size, sweeps };
        for index in 0..delta.files.len() {
            self.note_edits(&pass, index);
        }
        let mut moved: Vec<Vec<Run>> = vec![Vec::new(); delta.files.len()];
        for block in &delta.moves {
            let runs = pass.before[block.from_file].runs_within(block.from_line..block.from_line + block.length);
            moved[block.to_file].extend(runs.map(|run| run.moved(block.from_line, block.to_line)));
        }
        for (index, moved) in moved.into_iter().enumerate() {
            self.carry_forward(&pass, index, moved);
        }
    }

    /// Whether a hunk only respells its lines, so that they keep their owners.
    fn respells(&self, pass: &Pass<'_>, hunk: &Hunk) -> bool {
        match hunk.shape {
            Shape::Reformat => true,
            Shape::Swap(pair) if pass.intent.renames || pass.sweeps.contains(&pair) => true,
            _ => pass.intent.formats || self.plan.graph[pass.id].who.writer == Writer::Automation,
        }
    }

    fn carry_forward(&mut self, pass: &Pass<'_>, index: usize, mut lines: Vec<Run>) {
        let (file, before, node) = (&pass.delta.files[index], &pass.before[index], &self.plan.graph[pass.id]);
        lines.extend(carried(file, before, |hunk| self.respells(pass, hunk)));
        let deleted = self.deleted.get(file.path());
        for hunk in file.hunks.iter().filter(|_| node.has_agent_work()) {
            if self.respells(pass, hunk) && !hunk.before.is_empty() {
                continue;
            }
            for (number, line) in
                hunk.written().filter(|one| node.writer_of(file.path(), one.0, one.1) == Writer::Agent)
            {
                let undone = deleted
                    .and_then(|deleted| deleted.get(&{ line.key }))
                    .filter(|_| line.letters >= MIN_RESTORED_LETTERS);
                match undone.filter(|(deleter, _)| self.plan.in_same_pull(*deleter, pass.id)) {
                    Some((_, owner)) => lines.extend(owner.map(|owner| Run::of_line(number, owner))),
                    None => Run::of_line(number, self.writers.new_line(pass.id)).append_to(&mut lines),
                }
            }
        }
        for hunk in file.hunks.iter().filter(|hunk| self.editor(pass, file, hunk) == Writer::Agent).collect::<Vec<_>>()
        {
            let telling = hunk.deleted().filter(|(_, line)| line.letters >= MIN_RESTORED_LETTERS);
            let deleted = self.deleted.entry(file.path().clone()).or_default();
            deleted.extend(telling.map(|(number, line)| (line.key, (pass.id, before.at(number)))));
        }
        let created = file.before.is_none() && node.has_agent_work() && !lines.is_empty();
        if let Some(after) = &file.after {
            let owned = Owned::new(lines, if created { Some(pass.id) } else { before.creator });
            self.owners.record(pass.step, after, Arc::new(owned));
        }
    }

    fn editor(&self, pass: &Pass<'_>, file: &FileDelta, hunk: &Hunk) -> Writer {
        self.plan.graph[pass.id].editor_of(file.path(), hunk)
    }

    fn note_edits(&mut self, pass: &Pass<'_>, index: usize) {
        let (file, before) = (&pass.delta.files[index], &pass.before[index]);
        if let Some(creator) = before.creator.filter(|_| file.resaved) {
            self.note(pass, index, None, Action::Resave, creator, false);
        }
        for (h, hunk) in file.hunks.iter().enumerate() {
            let said_something = |(line, _): &(u32, _)| hunk.deleted_at(*line).is_some_and(|line| line.letters > 0);
            let owned = || before.within(hunk.before.clone());
            let deleted: Vec<LineId> = owned().filter(said_something).map(|(_, id)| id).collect();
            let touched: Vec<LineId> = owned().map(|(_, id)| id).collect();
            let deleter = self.restored_from(pass, file, hunk);
            let (action, lines) = match () {
                () if file.after.is_none() => (Action::DeleteFile, &touched),
                () if hunk.shape == Shape::Reformat => (Action::Reformat, &touched),
                () if deleted.is_empty() && deleter.is_none() => (Action::Move, &touched),
                () if matches!(hunk.shape, Shape::Swap(_)) && self.respells(pass, hunk) => (Action::Rename, &touched),
                () if pass.intent.renames && !pass.intent.fixes => (Action::Rename, &touched),
                () if pass.intent.formats => (Action::Reformat, &touched),
                () if hunk.shape == Shape::Extension => (Action::Extend, &deleted),
                () => (Action::Rewrite, &deleted),
            };
            let Some(agent) = self.main_writer(pass.id, lines).or(deleter) else { continue };
            let verdict = self.note(pass, index, Some(h), action, agent, deleter.is_some());
            let never_landed = self.plan.in_same_pull(agent, pass.id) && !self.respells(pass, hunk);
            if verdict == Verdict::Correction || never_landed {
                self.rejected.extend(deleted);
            }
        }
    }

    /// The agent commit whose deletion a hunk mostly undoes.
    fn restored_from(&self, pass: &Pass<'_>, file: &FileDelta, hunk: &Hunk) -> Option<NodeId> {
        if self.editor(pass, file, hunk) != Writer::Human {
            return None;
        }
        let telling = hunk.written().filter(|(_, line)| line.letters >= MIN_RESTORED_LETTERS && !line.is_import);
        let deleted = self.deleted.get(file.path())?;
        let deleters: Vec<Option<NodeId>> =
            telling.map(|(_, line)| deleted.get(&{ line.key }).map(|found| found.0)).collect();
        let deleter = *deleters.iter().flatten().next()?;
        let recent = verdict::delay(self.plan, deleter, pass.id) <= verdict::SOON;
        let mostly = deleters.iter().flatten().count() * 2 > deleters.len();
        (mostly && (recent || self.plan.in_same_pull(deleter, pass.id))).then_some(deleter)
    }

    /// The agent commit with most of these lines, preferring one in the editor's own pull request.
    fn main_writer(&self, editor: NodeId, lines: &[LineId]) -> Option<NodeId> {
        let mut counts: FxHashMap<NodeId, usize> = FxHashMap::default();
        self.writers.tally(lines).for_each(|(writer, count)| *counts.entry(writer).or_default() += count);
        counts
            .into_iter()
            .max_by_key(|&(id, count)| (self.plan.in_same_pull(id, editor), count, self.plan.rank(id)))
            .map(|(id, _)| id)
    }

    fn note(
        &mut self,
        pass: &Pass<'_>,
        file: usize,
        hunk: Option<usize>,
        action: Action,
        agent: NodeId,
        restores: bool,
    ) -> Verdict {
        let (delta, node) = (&pass.delta.files[file], &self.plan.graph[pass.id]);
        let editor = match hunk {
            Some(hunk) => self.editor(pass, delta, &delta.hunks[hunk]),
            None => node.shares(delta.path()).map_or(node.who.writer, |shares| shares.rest.into()),
        };
        // Resaving edits no lines, so it is bulk by the files it touches.
        let files = if action == Action::Resave { pass.delta.files.len() } else { pass.size.files };
        let judgement = verdict::judge(&Circumstances {
            action,
            editor,
            intent: pass.intent,
            size: Size { files, ..pass.size },
            in_same_pull: self.plan.in_same_pull(agent, pass.id) && !self.plan.lands_another_pull(pass.id),
            delay: verdict::delay(self.plan, agent, pass.id),
        });
        if self.keep_every_verdict || judgement.teaches || judgement.verdict == Verdict::Correction {
            self.edits.push(Edit { step: pass.step, file, hunk, action, restores, agent, editor, judgement });
        }
        judgement.verdict
    }
}

/// The agent lines that outlive a file's hunks, at their new numbers. A respelled hunk's lines keep their owners
/// in proportion, since a formatter splits and joins lines.
fn carried(file: &FileDelta, before: &Owned, respells: impl Fn(&Hunk) -> bool) -> Vec<Run> {
    let mut lines = Vec::new();
    if before.is_empty() {
        return lines;
    }
    let (mut old, mut new) = (0, 0);
    for hunk in &file.hunks {
        lines.extend(before.runs_within(old..hunk.before.start).map(|run| run.moved(old, new)));
        if !hunk.before.is_empty() && respells(hunk) {
            let is_moved = |offset: usize| hunk.added.get(offset).is_some_and(|line| line.moved);
            for (offset, line) in hunk.after.clone().enumerate().filter(|&(offset, _)| !is_moved(offset)) {
                let source = hunk.before.start + (offset * hunk.before.len() / hunk.after.len()) as u32;
                lines.extend(before.at(source).map(|id| Run::of_line(line, id)));
            }
        }
        (old, new) = (hunk.before.end, hunk.after.end);
    }
    lines.extend(before.runs_within(old..u32::MAX).map(|run| run.moved(old, new)));
    lines
}

/// A deleted file is one decision, and counts for nothing.
fn size(delta: &Delta, before: &[Arc<Owned>]) -> Size {
    let mut size = Size::default();
    for (file, owned) in
        delta.files.iter().zip(before).filter(|(file, _)| file.after.is_some() && file.edited_lines() > 0)
    {
        size.files += 1;
        for hunk in &file.hunks {
            size.written += hunk.written().count();
            size.deleted += hunk.deleted().count();
            size.deleted_from_agent +=
                owned.within(hunk.before.clone()).filter_map(|one| hunk.deleted_at(one.0)).count();
        }
    }
    size
}
