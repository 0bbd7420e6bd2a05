//! Planning the commits after a bookmark, as a plan of all history would have them.

use std::collections::BTreeSet;

use super::{MAX_LATER_COMMITS, Sequel, require};
use crate::domain::Oid;
use crate::history::bookmark::{Claim, Outline};
use crate::history::commits::Commits;
use crate::history::doubt::Author;
use crate::history::graph::{Graph, Horizon, Node, NodeId};
use crate::history::plan::Plan;
use crate::history::squash::{Matcher, own_diff};

impl Sequel<'_> {
    /// A plan and its new commits. `None` if any of them is tied to what the bookmark knows.
    pub(super) fn plan(&self, outline: &Outline) -> Option<(Plan, Vec<NodeId>)> {
        let Self { memo, inputs, bookmark } = *self;
        let (mut graph, start) = self.settled_commits(outline)?;
        let commits = Commits::new(memo, &inputs.identities);
        let head = graph.add(&commits, inputs.head, &Horizon::default()).ok()?;
        let (mut plan, is_new) = (Plan::of_graph(graph, head), |id: &NodeId| *id > start);
        let open_tips = outline.open_tips();
        let was_landed = |tip: Oid| !open_tips.contains(&tip) && bookmark.has_landed(tip) == Some(true);
        let is_landed = |tip| outline.landed_tips.contains(&tip) || plan.graph.find(tip).is_some() || was_landed(tip);
        require(inputs.open_branches(is_landed) == outline.open_branches)?;
        require(!plan.attach_line_notes(memo.repo, &inputs.identities).iter().any(is_new))?;
        let new = Vec::from_iter(plan.landed().filter(is_new));
        let matcher = Matcher::new(memo, &inputs.identities);
        for &id in &new {
            self.require_original(&matcher, &plan, id)?;
            plan.authors.insert(plan.graph[id].email.clone(), bookmark.author(&plan.graph[id].email)?);
        }
        let numbered = inputs.heads.numbered.iter().filter_map(|(&number, &tip)| Some((number, plan.graph.find(tip)?)));
        plan.group(&matcher, &Vec::from_iter(numbered), &[]);
        plan.has_heads = outline.has_heads;
        let mut numbers = BTreeSet::new();
        for (_, pull) in plan.pulls() {
            let is_free = |number| numbers.insert(number) && bookmark.is_free(&Claim::Number(number));
            require(pull.commits.iter().all(is_new) && pull.number.is_none_or(is_free))?;
        }
        require(!plan.authors.values().any(Author::was_misjudged))?;
        Some((plan, new))
    }

    /// A graph of the commits that new ones branched from, and last the bookmark's own, which descends from them.
    fn settled_commits(&self, outline: &Outline) -> Option<(Graph, NodeId)> {
        let (mut new, mut forks, mut unvisited) = (BTreeSet::new(), BTreeSet::new(), vec![self.inputs.head]);
        while let Some(id) = unvisited.pop() {
            if self.bookmark.has_landed(id)? {
                forks.extend((id != outline.commit).then_some(id));
            } else if new.insert(id) {
                require(new.len() <= MAX_LATER_COMMITS && !self.inputs.is_cut_at(id))?;
                unvisited.extend(self.memo.repo.commit(id).ok()?.parents);
            }
        }
        let mut graph = Graph::from_id(outline.next_node);
        let mut add = |id: Oid, ancestors| {
            Some(graph.push(Node::of_settled(self.memo.repo.commit(id).ok()?, ancestors, &self.inputs.identities)))
        };
        let forks = forks.into_iter().map(|id| add(id, Vec::new())).collect::<Option<_>>()?;
        let start = add(outline.commit, forks)?;
        Some((graph, start))
    }

    /// A commit must be no copy of a known head's commit, and no squash of a known head.
    fn require_original(&self, matcher: &Matcher<'_>, plan: &Plan, id: NodeId) -> Option<()> {
        require(self.bookmark.is_free(&Claim::copy_of(&plan.graph[id])))?;
        let diff = own_diff(plan, id).filter(|_| !plan.graph[id].is_merge());
        let Some((diff, paths)) = diff.and_then(|diff| Some((diff, matcher.paths(diff)?))) else { return Some(()) };
        require(!self.bookmark.sought(paths)?.into_iter().any(|head| matcher.is_same(head, diff)))
    }
}
