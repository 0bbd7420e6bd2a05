//! The follow-up commits that repair a check which the agent's earlier push failed.
//!
//! Whole commits are read here, and not hunks, since many of these commits only add lines or change generated files.

use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::checks::{self, KnownCheck, NamedCheck};
use super::coverage::Unread;
use crate::cache::Memo;
use crate::domain::Correction;
use crate::history::authorship::identities::Writer;
use crate::history::diff::generated::Generated;
use crate::history::fixes::whole_commit;
use crate::history::graph::node::{Node, NodeId};
use crate::history::graph::plan::{Plan, Pull};

/// A bot that says any of these in its name or its subject has applied a linter's or a formatter's own fixes.
const AUTOFIX_WORDS: [&str; 4] = ["autofix", "auto-fix", "auto fix", "automated fix"];
/// The check that such a bot repairs.
const AUTOFIXED_CHECK: &str = "lint";
const REASON: &str = "it repairs a check that an earlier push failed";

/// The first commit of a pull request that repairs one check.
pub struct CheckRepair {
    pub check: &'static KnownCheck,
    /// The tool that the commit names, in lower case.
    pub tool: Option<String>,
    /// The commit as evidence. It quotes no code.
    pub evidence: Correction,
}

pub fn collect(memo: &Memo<'_>, plan: &Plan, unread: &mut Unread) -> Vec<CheckRepair> {
    let pulls: Vec<&Pull> = plan.pulls().filter(|pull| pull.commits.len() > 1).collect();
    let results: Vec<_> = pulls.par_iter().map(|pull| in_pull(memo, plan, pull)).collect();
    let mut repairs = Vec::new();
    let mut first_error = None;
    for result in results {
        match result {
            Ok(found) => repairs.extend(found),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    if let Some(error) = first_error {
        unread.add_error(format!("cannot read a follow-up commit: {error:#}"));
    }
    repairs
}

fn in_pull(memo: &Memo<'_>, plan: &Plan, pull: &Pull) -> Result<Vec<CheckRepair>> {
    let graph = &plan.graph;
    let mut repairs: Vec<CheckRepair> = Vec::new();
    let mut first_draft: Option<NodeId> = None;
    // Once a person has pushed, the failure that a commit repairs may be theirs.
    let mut last_writer = None;
    for (index, &id) in pull.commits.iter().enumerate() {
        let node = &graph[id];
        // A commit that changes nothing, such as a plan, cannot fail a check.
        if node.is_merge() || plan.lands_another_pull(id) || graph.parent_tree(id) == Some(node.tree) {
            continue;
        }
        if let Some(draft) = first_draft.filter(|_| last_writer != Some(Writer::Human)) {
            for NamedCheck { check, tool } in checks_repaired_by(memo, node)? {
                let Some(check) = KnownCheck::with_id(&check) else { continue };
                // A pull request that is about a check repairs it as its task.
                // After a rebase merge there is no title, and the commit that landed last may be this repair.
                let is_the_task = check.is_named_in(&graph[draft].subject)
                    || (!pull.commits.contains(&pull.landing) && check.is_named_in(&graph[pull.landing].subject));
                let is_known = repairs.iter().any(|repair| repair.check.id == check.id);
                if !is_the_task && !is_known && files_bear_it_out(memo, plan, &pull.commits[..index], id, check)? {
                    let evidence = whole_commit::describe(plan, draft, id, "", REASON);
                    repairs.push(CheckRepair { check, tool, evidence });
                }
            }
        }
        if node.has_agent_work() {
            first_draft = first_draft.or(Some(id));
            last_writer = Some(Writer::Agent);
        } else if node.who.writer == Writer::Human {
            last_writer = Some(Writer::Human);
        }
    }
    Ok(repairs)
}

fn checks_repaired_by(memo: &Memo<'_>, node: &Node) -> Result<Vec<NamedCheck>> {
    if node.has_agent_work() {
        return memo.try_get(&node.id, || Ok(checks::repaired_by(&memo.repo.commit(node.id)?.message)));
    }
    let said = format!("{} {}", node.author, node.subject).to_lowercase();
    if node.who.writer == Writer::Automation && AUTOFIX_WORDS.iter().any(|word| said.contains(word)) {
        return Ok(vec![NamedCheck { check: AUTOFIXED_CHECK.into(), tool: None }]);
    }
    Ok(Vec::new())
}

/// Whether the files that a commit changes, and those that the `earlier` commits of its pull request changed, fit a
/// repair of the check.
fn files_bear_it_out(
    memo: &Memo<'_>,
    plan: &Plan,
    earlier: &[NodeId],
    commit: NodeId,
    check: &KnownCheck,
) -> Result<bool> {
    let is_by_bot = !plan.graph[commit].has_agent_work();
    if !is_by_bot && check.files.is_none() {
        return Ok(true);
    }
    let repaired = changed_paths(memo, plan, commit)?;
    let mut pushed = Vec::new();
    for &id in earlier.iter().filter(|&&id| !plan.graph[id].is_merge()) {
        pushed.extend(changed_paths(memo, plan, id)?);
    }
    Ok(match &check.files {
        Some(files) => files.are_among(&pushed, &repaired),
        // Such a bot also refreshes lock files and generated ones. A linter's fix is to a file that was pushed.
        None => repaired.iter().any(|path| pushed.contains(path) && !Generated::default().covers(path)),
    })
}

fn changed_paths(memo: &Memo<'_>, plan: &Plan, commit: NodeId) -> Result<Vec<Arc<str>>> {
    let trees = (plan.graph[commit].tree, plan.graph.parent_tree(commit));
    memo.try_get(&("paths", trees), || {
        Ok(memo.repo.changes(trees.0, &[trees.1])?.into_iter().map(|change| change.path).collect())
    })
}
