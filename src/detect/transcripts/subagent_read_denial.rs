//! `subagent-read-denial`: subagents were refused a read or a search, more than once for the same reason.

use super::Watcher;
use super::refusals::Kind;
use crate::domain::incident::Failure;
use crate::intake::transcripts::{Role, Step};
use crate::settings::scan::Thresholds;

pub fn watcher(thresholds: Thresholds) -> Box<dyn Watcher> {
    let failure = |reason| Failure::SubagentReadDenial { reason };
    Kind { title: "Subagents are refused what they need to read", failure, covers }.watcher(thresholds)
}

/// A hook's record may not say whose call it stopped, while its reason does.
fn covers(step: &Step, role: Role, reason: &str) -> bool {
    role == Role::Read
        && (step.context.subagent.is_some() || reason.to_lowercase().replace('-', "").contains("subagent"))
}
