//! Planning the commits after a bookmark, as a plan of all history would have them.

use std::collections::{BTreeMap, BTreeSet};

use super::heads::Named;
use super::{MAX_LATER_COMMITS, Sequel, require};
use crate::domain::{Oid, PrNumber};
use crate::history::bookmark::{Claim, Outline};
use crate::history::commits::Commits;
use crate::history::doubt::Author;
use crate::history::graph::{Graph, Horizon, Node, NodeId};
use crate::history::message;
use crate::history::plan::Plan;
use crate::history::squash::{Matcher, own_diff};

/// The way back from some tips to the bookmark's main line.
#[derive(Default)]
struct Walk {
    new: BTreeSet<Oid>,
    /// Where it met that line, in the line's order.
    forks: BTreeMap<NodeId, Oid>,
}

impl Sequel<'_> {
    /// A plan and its new commits on the main line. `None` if any of them is tied to what the bookmark knows.
    pub(super) fn plan(&self, outline: &Outline) -> Option<(Plan, Vec<NodeId>)> {
        let Self { memo, inputs, bookmark } = *self;
        let mut walk = Walk::default();
        let numbers = self.walk(&mut walk, vec![inputs.head])?.into_iter();
        let named: Named = numbers.filter_map(|number| Some((number, *inputs.heads.numbered.get(&number)?))).collect();
        self.walk(&mut walk, named.values().copied().collect())?;
        let (mut graph, start) = self.settled_commits(outline, walk)?;
        let commits = Commits::new(memo, &inputs.identities);
        let head = graph.add(&commits, inputs.head, &Horizon::default()).ok()?;
        let (mut plan, is_new) = (Plan::of_graph(graph, head), |id: &NodeId| *id > start);
        let open_tips = outline.open_tips();
        let was_landed = |tip: Oid| !open_tips.contains(&tip) && bookmark.landed_as(tip).flatten().is_some();
        let is_landed = |tip| outline.landed_tips.contains(&tip) || plan.graph.find(tip).is_some() || was_landed(tip);
        require(inputs.open_branches(is_landed) == outline.open_branches)?;
        let arrived = self.add_heads(&mut plan, &commits, &named, outline)?;
        require(!plan.attach_line_notes(memo.repo, &inputs.identities).iter().any(is_new))?;
        for node in plan.graph.ids().filter(is_new).map(|id| &plan.graph[id]) {
            plan.authors.insert(node.email.clone(), bookmark.author(&node.email)?);
        }
        self.require_own_commits(&mut plan, &arrived)?;
        let matcher = Matcher::new(memo, &inputs.identities);
        let numbered = inputs.heads.numbered.iter().filter_map(|(&number, &tip)| Some((number, plan.graph.find(tip)?)));
        plan.group(&matcher, &Vec::from_iter(numbered), &[]);
        plan.has_heads = outline.has_heads;
        // A head that its number does not match could be the same as any earlier commit.
        require(plan.sought_by_content.is_empty())?;
        let new = Vec::from_iter(plan.landed().filter(is_new));
        new.iter().try_for_each(|&id| self.require_original(&matcher, &plan, id))?;
        let mut numbers = BTreeSet::new();
        for (_, pull) in plan.pulls() {
            let is_read = |number| named.contains_key(&number) || !inputs.heads.numbered.contains_key(&number);
            let is_free =
                |number| numbers.insert(number) && is_read(number) && bookmark.is_free(&Claim::Number(number));
            require(pull.commits.iter().all(is_new) && pull.number.is_none_or(is_free))?;
        }
        require(!plan.authors.values().any(Author::was_misjudged))?;
        Some((plan, new))
    }

    /// Returns the pull requests that the commits on the way name.
    fn walk(&self, walk: &mut Walk, mut unvisited: Vec<Oid>) -> Option<Vec<PrNumber>> {
        let mut numbers = Vec::new();
        while let Some(id) = unvisited.pop() {
            if let Some(place) = self.bookmark.landed_as(id)? {
                walk.forks.insert(place, id);
            } else if walk.new.insert(id) {
                require(walk.new.len() <= MAX_LATER_COMMITS && !self.inputs.is_cut_at(id))?;
                let commit = self.memo.repo.commit(id).ok()?;
                numbers.extend(message::pr_number(&commit.message));
                unvisited.extend(commit.parents);
            }
        }
        Some(numbers)
    }

    /// A graph of the commits that new ones branched from, and last the bookmark's own, which descends from them.
    fn settled_commits(&self, outline: &Outline, walk: Walk) -> Option<(Graph, NodeId)> {
        let mut graph = Graph::from_id(outline.next_node);
        let mut add = |id: Oid, ancestors| {
            Some(graph.push(Node::of_settled(self.memo.repo.commit(id).ok()?, ancestors, &self.inputs.identities)))
        };
        let forks = walk.forks.into_values().filter(|&id| id != outline.commit);
        let forks = forks.map(|id| add(id, Vec::new())).collect::<Option<_>>()?;
        let start = add(outline.commit, forks)?;
        Some((graph, start))
    }

    /// A commit must be no copy of a known head's commit, and no squash of a known head that it does not name.
    fn require_original(&self, matcher: &Matcher<'_>, plan: &Plan, id: NodeId) -> Option<()> {
        require(self.bookmark.is_free(&Claim::Unlanded(plan.graph[id].fingerprint())))?;
        let diff = own_diff(plan, id).filter(|_| !plan.graph[id].is_merge() && plan.squashed_head(id).is_none());
        let Some((diff, paths)) = diff.and_then(|diff| Some((diff, matcher.paths(diff)?))) else { return Some(()) };
        require(!self.bookmark.sought(paths)?.into_iter().any(|head| matcher.is_same(head, diff)))
    }
}
