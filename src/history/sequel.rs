//! Reading the few commits that came after a bookmark, in time that does not depend on the history before it.
//!
//! This works for commits that only add to what is known. For any that could change how an earlier commit is read,
//! such as a correction, a merge or the squash of a known head, it gives up and all of history is read again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::bookmark::{Claim, Earlier, FileState, Outline, Stored};
use super::delta::{Delta, Differ, Version};
use super::generated::Generated;
use super::graph::{Graph, Node, NodeId};
use super::owners::Owned;
use super::plan::{Plan, Pull};
use super::replay::Replay;
use super::{Helpers, History, Inputs, compare, coverage, doubt, footprints, landed, squash, work};
use crate::cache::{Memo, Memos, Shelf};
use crate::domain::{Oid, Timestamp, Unreadable, paths};
use crate::git::{Commit, Repo, Signature};

/// Commits in a line, oldest first, and the bookmark of the commit before them.
pub struct Sequel<'a> {
    pub repo: &'a Repo,
    pub inputs: &'a Inputs,
    pub commits: &'a [Commit],
    pub bookmark: &'a Shelf,
}

/// The files that the commits touch, as they were at the bookmark.
type Files = BTreeMap<Arc<str>, FileState>;

impl Sequel<'_> {
    /// What the commits add to a history. `helpers` are that history's, and are brought up to date.
    pub fn read(&self, mut helpers: Helpers) -> Option<History> {
        let Self { repo, inputs, commits, .. } = *self;
        let outline = self.stored().outline()?;
        let is_landed = |tip: Oid| outline.landed_tips.contains(&tip) || commits.iter().any(|commit| commit.id == tip);
        require(inputs.open_branches(is_landed) == outline.open_branches)?;
        let files = self.files(outline.tree)?;
        let (plan, stand_ins, new) = self.plan(&outline, &files)?;
        // Before the first agent, no commit is compared.
        require(outline.has_agent_work || !plan.graph.any_agent_work(&new))?;
        let steps = if outline.has_agent_work { &new[..] } else { &[] };
        let generated = Generated::load(repo, inputs.tree);
        let (steps, broken) = compare(&Differ { repo, generated: &generated }, &plan, steps, Memos::Unused, &());
        let hides_nothing = |(id, delta): &(NodeId, Delta)| {
            delta.unread.iter().all(|(_, why)| *why != Unreadable::Missing && !plan.graph[*id].has_agent_work())
        };
        require(broken.is_empty() && steps.iter().all(hides_nothing) && !has_twins(&steps))?;
        let mut replay = Replay::new(&plan, &steps, false);
        inherit(&mut replay, &files, &stand_ins);
        let replay = replay.finish();
        require(replay.edits.is_empty())?;
        helpers.follow(&Memo::unused(repo), &repo.changes(inputs.tree, &[Some(outline.tree)]).ok()?, &generated);
        let mut summary = coverage::summary(&plan, &[], &inputs.identities.marks);
        summary.commits = commits.len();
        Some(History {
            summary,
            helpers,
            footprints: footprints::collect(&replay, std::iter::empty()),
            additions: landed::additions(repo, &replay, &generated),
            drafts: landed::drafts(&replay),
            work: work::collect(&replay, &[]),
            ..History::default()
        })
    }

    fn stored(&self) -> Stored<'_> {
        Stored(self.bookmark)
    }

    fn files(&self, mut tree: Oid) -> Option<Files> {
        let mut touched = BTreeSet::new();
        for commit in self.commits {
            let changes = self.repo.changes(commit.tree, &[Some(tree)]).ok()?;
            require(self.stored().is_free(&Claim::Paths(squash::paths_key(&changes))))?;
            touched.extend(changes.into_iter().map(|change| change.path));
            tree = commit.tree;
        }
        // It says which files are generated, in every commit.
        require(!touched.contains(".gitattributes"))?;
        touched.into_iter().map(|path| self.stored().file(&path).map(|state| (path, state))).collect()
    }

    /// A plan of the new commits, after a stand-in for each earlier one whose lines they could touch.
    fn plan(&self, outline: &Outline, files: &Files) -> Option<(Plan, BTreeMap<Earlier, NodeId>, Vec<NodeId>)> {
        let (identities, stored, mut graph) = (&self.inputs.identities, self.stored(), Graph::default());
        let mut stand_in = |time: Timestamp| {
            let (tree, author) = (outline.tree, Signature { time, ..Signature::default() });
            let commit = Commit {
                id: tree,
                tree,
                parents: vec![tree],
                committer: author.clone(),
                author,
                message: String::new(),
            };
            graph.push(Node::new(&commit, Vec::new(), identities))
        };
        let writers = files.values().flat_map(|file| {
            file.lines.iter().map(|run| run.1).chain(file.creator).chain(file.deleted.keys().copied())
        });
        let stand_ins = BTreeSet::from_iter(writers).into_iter().map(|writer| (writer, stand_in(writer.1))).collect();
        let (mut head, mut new) = (stand_in(Timestamp::default()), Vec::new());
        for commit in self.commits {
            head = graph.push(Node::new(commit, vec![head], identities));
            new.push(head);
        }
        let mut plan = Plan::of_graph(graph, head);
        plan.has_heads = outline.has_heads;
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
        Some((plan, stand_ins, new))
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

fn inherit(replay: &mut Replay<'_>, files: &Files, stand_ins: &BTreeMap<Earlier, NodeId>) {
    for (path, file) in files {
        let mut owned = Vec::new();
        for (lines, writer, is_rejected) in &file.lines {
            for line in lines.clone() {
                let id = replay.owners.new_line(stand_ins[writer]);
                replay.rejected.extend(is_rejected.then_some(id));
                owned.push((line, id));
            }
        }
        if let Some(blob) = file.blob {
            let owned = Owned::new(owned, file.creator.map(|creator| stand_ins[&creator]));
            replay.owners.inherit(&Version { path: path.clone(), blob }, owned);
        }
        let deleted =
            file.deleted.iter().flat_map(|(by, lines)| lines.iter().map(|&line| (line, (stand_ins[by], None))));
        replay.deleted.insert(path.clone(), deleted.collect());
    }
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
