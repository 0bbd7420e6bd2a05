//! Reading the few commits that came after a bookmark, in time that does not depend on the history before it.
//!
//! They add to what is known, and their corrections revise the changes that they correct. For any commit that could
//! change how other earlier ones are read, such as the squash of a known head, this gives up and all of history is read
//! again.

mod inherit;
mod plan;
mod revise;

use std::collections::BTreeMap;

use self::inherit::Inheritance;
use super::bookmark::Bookmark;
use super::calls::Call;
use super::delta::{Delta, Differ};
use super::generated::Generated;
use super::graph::NodeId;
use super::{Addition, HelperUse, Helpers, History, Inputs, compare, coverage, excerpts, footprints, landed, work};
use crate::cache::Memo;
use crate::domain::{Change, Oid, Unreadable};

/// The commits since a bookmark are read again for each new one. Past this many, a new bookmark is cheaper.
pub const MAX_LATER_COMMITS: usize = 32;

/// The bookmark of a commit that HEAD reaches by first parents.
#[derive(Clone, Copy)]
pub struct Sequel<'a> {
    /// Spares the work on each of the commits when they are read again for the next one.
    pub memo: &'a Memo<'a>,
    pub inputs: &'a Inputs,
    pub bookmark: Bookmark<'a>,
}

/// What the commits add to the history before them, and what they take back.
pub struct Later {
    /// Its episodes are whole, earlier edits included, and so are its uses of helpers.
    pub history: History,
    /// Earlier additions of which lines were corrected since. What is left of each is among the history's.
    pub retracted: Vec<Addition>,
    /// What the corrections add to the work of each change, earlier or not.
    pub corrected_lines: BTreeMap<Change, usize>,
}

impl Sequel<'_> {
    pub fn read(&self) -> Option<Later> {
        let (Self { memo, inputs, bookmark }, repo) = (*self, self.memo.repo);
        let (outline, generated) = (bookmark.outline()?, Generated::load(repo, inputs.tree));
        require(generated.key == outline.generated)?;
        let (mut plan, new) = self.plan(&outline)?;
        // Before the first agent, no commit is compared.
        require(outline.has_agent_work || !plan.graph.any_agent_work(&new))?;
        let steps = if outline.has_agent_work { &new[..] } else { &[] };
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
        let (episodes, calls) = self.episodes(&mut replay, &described, &generated)?;
        let mut summary = coverage::summary(&plan, &described, &inputs.identities.marks);
        summary.commits = new.len();
        let history = History {
            summary,
            episodes,
            helper_uses: self.helper_uses(calls, outline.tree, &generated)?,
            footprints: footprints::collect(&replay, std::iter::empty()),
            additions: landed::additions(repo, &replay, &generated),
            drafts: landed::drafts(&replay),
            work: work::collect(&replay),
            ..History::default()
        };
        let mut later =
            Later { history, retracted: Vec::new(), corrected_lines: work::corrected_lines(&plan, &described) };
        self.count_corrected(&replay, &described, &mut later)?;
        self.retract(&replay, &replay.rejected.without(&rejected_before), &mut later)?;
        later.history.corrections = described.into_iter().map(|one| one.correction).collect();
        Some(later)
    }

    /// `tree` is the bookmark's.
    fn helper_uses(&self, calls: Vec<Call>, tree: Oid, generated: &Generated) -> Option<Vec<HelperUse>> {
        let (memo, mut all) = (self.memo, vec![self.bookmark.helpers()?]);
        if !calls.is_empty() {
            all.push(
                memo.get(&(tree, &calls), || Helpers::find(&Memo::unused(memo.repo), calls.clone(), tree, generated)),
            );
        }
        let changes = memo.repo.changes(self.inputs.tree, &[Some(tree)]).ok()?;
        all.iter_mut().for_each(|helpers| helpers.follow(memo, &changes, generated));
        Some(all.iter().flat_map(Helpers::uses).collect())
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}
