//! A commit as evidence where no hunk stands for it, because it only adds lines or changes generated files.

use crate::domain::{Correction, EditType, EvidenceId, Verdict};
use crate::history::authorship::identities::Writer;
use crate::history::graph::node::NodeId;
use crate::history::graph::plan::Plan;

/// Describes a commit that follows up an agent's `draft` in the same pull request. The result quotes no code. `path` is
/// the file that matters, and is empty if the commit as a whole does.
pub fn describe(plan: &Plan, draft: NodeId, follow_up: NodeId, path: &str, reason: &str) -> Correction {
    let agent = &plan.graph[draft];
    let node = &plan.graph[follow_up];
    let editor = if node.has_agent_work() { Writer::Agent } else { node.who.writer };
    let verdict = match editor {
        Writer::Agent => Verdict::SelfFix,
        Writer::Human => Verdict::Evolution,
        Writer::Automation => Verdict::Mechanical,
        Writer::Suggestion => Verdict::Suggestion,
        Writer::Unknown => Verdict::Unknown,
    };
    Correction {
        id: EvidenceId::of(&["follow-up", path, &node.subject, &node.time.to_string()]),
        pr: plan.pull(follow_up).and_then(|pull| pull.number),
        landed_in: (!plan.is_landed(follow_up)).then(|| plan.graph[plan.landing(follow_up)].id),
        change: plan.change(follow_up),
        path: path.into(),
        line: 0,
        old_line: 0,
        old_blob: None,
        new_blob: None,
        agent: agent.as_agent(),
        human: node.as_editor(editor),
        before: String::new(),
        after: String::new(),
        diff: String::new(),
        verdict,
        reason: reason.into(),
        rework: editor != Writer::Human,
        request: None,
        edit_type: EditType::Unclassified,
        skill: agent.skill.clone(),
        phase: agent.phase.clone(),
        written_at: Some(agent.time),
        at: node.time,
    }
}
