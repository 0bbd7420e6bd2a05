//! `subagent-block`: a hook or a policy kept subagents from starting, more than once for the same reason.

use super::Watcher;
use super::refusals::Kind;
use crate::domain::incident::Failure;
use crate::intake::transcripts::Role;
use crate::settings::scan::Thresholds;

pub fn watcher(thresholds: Thresholds) -> Box<dyn Watcher> {
    let kind = Kind {
        title: "Subagents are blocked from starting",
        failure: |reason| Failure::SubagentBlock { reason },
        covers: |_, role, _| role == Role::Spawn,
    };
    kind.watcher(thresholds)
}
