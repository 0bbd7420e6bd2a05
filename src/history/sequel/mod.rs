//! Reading the few commits that came after a bookmark, in time that does not depend on the history before it.
//!
//! They add to what is known, and their corrections revise the changes that they correct. For any commit that could
//! change how other earlier ones are read, such as the squash of a known head, this gives up and all of history is read
//! again.

mod revise;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::bookmark::{Bookmark, Claim, FileState, Outline};
use super::calls::Call;
use super::delta::{Delta, Differ, Version};
use super::generated::Generated;
use super::graph::{Graph, Node, NodeId};
use super::plan::{Plan, Pull};
use super::replay::Replay;
use super::squash::{Matcher, paths_key};
use super::{
    Addition, HelperUse, Helpers, History, Inputs, compare, coverage, doubt, excerpts, footprints, landed, work,
};
use crate::cache::{Memo, Memos};
use crate::domain::{Change, Oid, Unreadable, paths};
use crate::git::{Commit, Repo, Signature};

/// Commits in a line, oldest first, and the bookmark of the commit before them.
#[derive(Clone, Copy)]
pub struct Sequel<'a> {
    pub repo: &'a Repo,
    pub inputs: &'a Inputs,
    pub commits: &'a [Commit],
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

/// The files that the commits touch, as they were at the bookmark.
type Files = BTreeMap<Arc<str>, FileState>;

impl Sequel<'_> {
    pub fn read(&self) -> Option<Later> {
        let Self { repo, inputs, commits, bookmark } = *self;
        let outline = bookmark.outline()?;
        let is_landed = |tip: Oid| outline.landed_tips.contains(&tip) || commits.iter().any(|commit| commit.id == tip);
        require(inputs.open_branches(is_landed) == outline.open_branches)?;
        let files = self.files(outline.tree)?;
        let (plan, new) = self.plan(&outline, &files)?;
        // Before the first agent, no commit is compared.
        require(outline.has_agent_work || !plan.graph.any_agent_work(&new))?;
        let steps = if outline.has_agent_work { &new[..] } else { &[] };
        let generated = Generated::load(repo, inputs.tree);
        let (steps, broken) = compare(&Differ::new(repo, &generated), &plan, steps, Memos::Unused, &());
        let hides_nothing = |(id, delta): &(NodeId, Delta)| {
            delta.unread.iter().all(|(_, why)| *why != Unreadable::Missing && !plan.graph[*id].has_agent_work())
        };
        require(broken.is_empty() && steps.iter().all(hides_nothing) && !has_twins(&steps))?;
        let mut replay = Replay::new(&plan, &steps, false);
        replay.owners.next_line = outline.next_line;
        files.iter().for_each(|(path, file)| inherit(&mut replay, path, file));
        let rejected_before = replay.rejected.clone();
        let mut replay = replay.finish();
        let rejected = Vec::from_iter(replay.rejected.difference(&rejected_before).copied());
        // The commits are read again for each one that follows them.
        let memo = Memos::Kept.open(repo, "sequel");
        let edits = std::mem::take(&mut replay.edits);
        let described = excerpts::describe(&memo, &replay, &edits);
        let (episodes, calls) = self.episodes(&memo, &mut replay, &described, (&outline, &files), &generated)?;
        let mut summary = coverage::summary(&plan, &described, &inputs.identities.marks);
        summary.commits = commits.len();
        let history = History {
            summary,
            episodes,
            helper_uses: self.helper_uses(&memo, calls, outline.tree, &generated)?,
            footprints: footprints::collect(&replay, std::iter::empty()),
            additions: landed::additions(repo, &replay, &generated),
            drafts: landed::drafts(&replay),
            work: work::collect(&replay),
            ..History::default()
        };
        let mut later =
            Later { history, retracted: Vec::new(), corrected_lines: work::corrected_lines(&plan, &described) };
        self.count_corrected(&replay, &described, &mut later)?;
        self.retract(&replay, &rejected, &mut later)?;
        later.history.corrections = described.into_iter().map(|one| one.correction).collect();
        Some(later)
    }

    /// `tree` is the bookmark's.
    fn helper_uses(
        &self,
        memo: &Memo<'_>,
        calls: Vec<Call>,
        tree: Oid,
        generated: &Generated,
    ) -> Option<Vec<HelperUse>> {
        let (unused, mut all) = (Memo::unused(self.repo), vec![self.bookmark.helpers()?]);
        if !calls.is_empty() {
            all.push(memo.get(&(tree, &calls), || Helpers::find(&unused, calls.clone(), tree, generated)));
        }
        let changes = self.repo.changes(self.inputs.tree, &[Some(tree)]).ok()?;
        all.iter_mut().for_each(|helpers| helpers.follow(&unused, &changes, generated));
        Some(all.iter().flat_map(Helpers::uses).collect())
    }

    fn files(&self, mut tree: Oid) -> Option<Files> {
        let (mut touched, matcher) = (BTreeSet::new(), Matcher::new(self.repo, &self.inputs.identities, Memos::Unused));
        for commit in self.commits {
            let changes = self.repo.changes(commit.tree, &[Some(tree)]).ok()?;
            let heads = self.bookmark.sought(paths_key(&changes))?;
            require(!heads.into_iter().any(|head| matcher.is_same(head, (commit.tree, tree))))?;
            touched.extend(changes.into_iter().map(|change| change.path));
            tree = commit.tree;
        }
        // It says which files are generated, in every commit.
        require(!touched.contains(".gitattributes"))?;
        touched.into_iter().map(|path| self.bookmark.file(&path).map(|state| (path, state))).collect()
    }

    /// A plan of the new commits, which knows the origin of each earlier one whose lines they could touch.
    fn plan(&self, outline: &Outline, files: &Files) -> Option<(Plan, Vec<NodeId>)> {
        let (identities, stored, mut graph) =
            (&self.inputs.identities, self.bookmark, Graph::from_id(outline.next_node));
        let (tree, author, committer) = (outline.tree, Signature::default(), Signature::default());
        let start = Commit { id: tree, tree, parents: vec![tree], author, committer, message: String::new() };
        let (mut head, mut new) = (graph.push(Node::new(&start, Vec::new(), identities)), Vec::new());
        for commit in self.commits {
            head = graph.push(Node::new(commit, vec![head], identities));
            new.push(head);
        }
        let mut plan = Plan::of_graph(graph, head);
        plan.has_heads = outline.has_heads;
        let agents = files
            .values()
            .flat_map(|file| file.runs.iter().map(|run| run.1).chain(file.creator).chain(file.deleted.keys().copied()));
        let origins = BTreeSet::from_iter(agents).into_iter().map(|agent| Some((agent, stored.origin(agent)?)));
        plan.earlier = origins.collect::<Option<_>>()?;
        require(plan.attach_line_notes(self.repo, identities) == 0)?;
        let mut numbers = BTreeSet::new();
        for &id in &new {
            let node = &plan.graph[id];
            require(stored.is_free(&Claim::copy_of(node)))?;
            plan.authors.insert(node.email.clone(), stored.author(&node.email)?);
            if let Some(number) = node.pr {
                require(numbers.insert(number) && stored.is_free(&Claim::Number(number)))?;
                plan.add_pull(Pull::of_squash(Some(number), id, true));
            }
        }
        doubt::apply(&mut plan.graph, &mut plan.authors);
        require(!plan.authors.values().any(doubt::Author::was_misjudged))?;
        Some((plan, new))
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

fn inherit(replay: &mut Replay<'_>, path: &Arc<str>, file: &FileState) {
    if let Some(blob) = file.blob {
        replay.owners.inherit(&Version { path: path.clone(), blob }, &file.runs, file.creator);
    }
    replay.rejected.extend(&file.rejected);
    let deleted = file.deleted.iter().flat_map(|(&by, lines)| lines.iter().map(move |&line| (line, (by, None))));
    replay.deleted.insert(path.clone(), deleted.collect());
}

/// Whether one content and file name is at two paths, other than by one move. Whose it is then depends on all that
/// was ever seen of it.
fn has_twins(steps: &[(NodeId, Delta)]) -> bool {
    let mut sightings: FxHashMap<(Oid, &str), Vec<(usize, &str)>> = FxHashMap::default();
    for (index, file) in steps.iter().flat_map(|(_, delta)| &delta.files).enumerate() {
        for Version { path, blob } in file.before.iter().chain(&file.after) {
            sightings.entry((*blob, paths::file_name(path))).or_default().push((index, path));
        }
    }
    sightings
        .values()
        .any(|seen| seen.iter().any(|one| one.0 != seen[0].0) && seen.iter().any(|one| one.1 != seen[0].1))
}
