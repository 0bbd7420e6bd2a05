//! Reading the few commits that came after a bookmark, in time that does not depend on the history before it.
//!
//! They add to what is known, and their corrections revise the changes that they correct. For any commit that could
//! change how other earlier ones are read, such as a copy of a known head, this gives up and all of history is read
//! again.

mod heads;
mod inherit;
mod plan;
mod revise;

use self::inherit::Inheritance;
use super::bookmark::{Bookmark, write};
use super::calls::Call;
use super::delta::{Delta, Differ};
use super::generated::Generated;
use super::graph::NodeId;
use super::{Addition, Helpers, History, Inputs, Summary, compare, coverage, excerpts, footprints, landed, work};
use crate::cache::{LayerWriter, Memo};
use crate::domain::{Change, Oid, Unreadable};

/// Among more commits, one is likely to make the sequel give up, and the attempt would be wasted.
pub const MAX_LATER_COMMITS: usize = 64;
/// The commits since a bookmark are read again for each new one. With this many, it moves past them.
const COMMITS_PER_LAYER: usize = 8;

/// The bookmark of a commit that HEAD reaches by first parents.
#[derive(Clone, Copy)]
pub struct Sequel<'a> {
    /// Spares the work on each of the commits when they are read again for the next one.
    pub memo: &'a Memo<'a>,
    pub inputs: &'a Inputs,
    pub bookmark: Bookmark<'a>,
}

/// What the commits add to the history before them, and what they take back.
pub struct Later<'a> {
    /// Its episodes are whole, earlier edits included, and so are its uses of helpers.
    pub history: History,
    /// Earlier additions of which lines were corrected since. What is left of each is among the history's.
    pub retracted: Vec<Addition>,
    /// What the corrections add to the work of each change, earlier or not.
    pub corrected_lines: Vec<(Change, usize)>,
    /// Moves the bookmark to HEAD, if the commits are enough for that to pay.
    pub layer: Option<LayerWriter<'a>>,
}

impl<'a> Sequel<'a> {
    pub fn read(&self, begin_layer: impl FnOnce() -> LayerWriter<'a>) -> Option<Later<'a>> {
        let (Self { memo, inputs, bookmark }, repo) = (*self, self.memo.repo);
        let (outline, generated) = (bookmark.outline()?, Generated::load(repo, inputs.tree));
        require(generated.key == outline.generated)?;
        let (mut plan, new) = self.plan(&outline)?;
        let commits = Vec::from_iter(new.iter().flat_map(|&id| plan.steps_of(id)));
        // Before the first agent, no commit is compared.
        require(outline.has_agent_work || !plan.graph.any_agent_work(&commits))?;
        let steps = if outline.has_agent_work { &commits[..] } else { &[] };
        let (steps, broken) = compare(&Differ::new(repo, &generated), &plan, steps, memo, &());
        let hides_nothing = |(id, delta): &(NodeId, Delta)| {
            delta.unread.iter().all(|(_, why)| *why != Unreadable::Missing && !plan.graph[*id].has_agent_work())
        };
        require(broken.is_empty() && steps.iter().all(hides_nothing))?;
        let inheritance = Inheritance::for_steps(bookmark, &steps)?;
        plan.earlier = inheritance.origins(bookmark)?;
        let rejected_before = inheritance.rejected.clone();
        let mut replay = inheritance.into_replay(&plan, &steps).finish();
        // A file that people had to add is weighed against every change.
        require(footprints::companion_edits(&replay).is_empty())?;
        let edits = std::mem::take(&mut replay.edits);
        let described = excerpts::describe(memo, &replay, &edits);
        let (episodes, layouts, calls) = self.episodes(&mut replay, &described, &generated)?;
        let helpers = self.helpers(calls, outline.tree, &generated)?;
        let history = History {
            summary: Summary { commits: new.len(), ..coverage::summary(&plan, &described, &inputs.identities.marks) },
            pulls_read: plan.agent_squashes(|_| true).0,
            episodes,
            helper_uses: helpers.uses(),
            footprints: footprints::collect(&replay, std::iter::empty()),
            additions: landed::additions(repo, &replay, &generated),
            drafts: landed::drafts(&replay),
            work: work::collect(&replay),
            ..History::default()
        };
        let layer = (plan.graph.ids().count() > COMMITS_PER_LAYER).then(begin_layer).inspect(|layer| {
            write::outline(layer, &outline.moved(inputs, &plan), &plan);
            write::claims(layer, inputs, &plan, &described);
            write::owners(layer, &replay);
            write::origins(layer, &replay, &edits);
            write::pasts(layer, &replay, &described, &history.additions);
            write::episodes(layer, &history.episodes, layouts);
            write::helpers(layer, &helpers);
        });
        let corrected_lines = work::corrected_lines(&plan, &described);
        let mut later = Later { history, retracted: Vec::new(), corrected_lines, layer };
        self.count_corrected(&replay, &described, &mut later)?;
        self.retract(&replay, &rejected_before, &mut later)?;
        later.history.corrections = described.into_iter().map(|one| one.correction).collect();
        Some(later)
    }

    /// As they stand at HEAD. `tree` is the bookmark's.
    fn helpers(&self, calls: Vec<Call>, tree: Oid, generated: &Generated) -> Option<Helpers> {
        let (memo, mut helpers) = (self.memo, self.bookmark.helpers()?);
        let find = |calls: &[Call]| Helpers::find(&Memo::unused(memo.repo), calls.to_vec(), tree, generated);
        helpers.absorb(calls, |calls| memo.get(&(tree, &calls), || find(&calls)));
        helpers.follow(memo, &memo.repo.changes(self.inputs.tree, &[Some(tree)]).ok()?, generated);
        Some(helpers)
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
