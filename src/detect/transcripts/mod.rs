//! Detectors that read transcripts: steps in, one at a time, and cards out. `docs/transcripts.md` describes each.

mod closure_anomaly;
mod errors;
mod failed_then_fixed;
mod options;
mod refusals;
mod repeated_tool_use;
mod subagent_block;
mod subagent_read_denial;
mod tally;
mod tool_failure_density;
mod user_correction;

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::tally::{Found, finding};
use crate::domain::incident::Detector;
use crate::intake::transcripts::{Context, Step};
use crate::settings::scan::Thresholds;

/// Past this many, the contexts seen so far are taken to be over, so that memory stays bounded.
const MAX_OPEN_CONTEXTS: usize = 4_096;

trait Watcher: Send {
    fn see(&mut self, step: &Step);

    /// Every context so far has ended.
    fn settle(&mut self) {}

    fn found(self: Box<Self>) -> Vec<Found>;
}

type ByContext<T> = FxHashMap<Arc<Context>, T>;

impl Detector {
    /// Subagents are often fenced in on purpose.
    pub fn is_on_by_default(self) -> bool {
        !matches!(self, Self::SubagentBlock | Self::SubagentReadDenial)
    }

    /// The registry.
    fn watcher(self, thresholds: Thresholds) -> Box<dyn Watcher> {
        match self {
            Self::RepeatedToolUse => repeated_tool_use::watcher(thresholds),
            Self::ClosureAnomaly => closure_anomaly::watcher(thresholds),
            Self::ToolFailureDensity => tool_failure_density::watcher(thresholds),
            Self::SubagentBlock => subagent_block::watcher(thresholds),
            Self::SubagentReadDenial => subagent_read_denial::watcher(thresholds),
            Self::FailedThenFixed => failed_then_fixed::watcher(thresholds),
            Self::UserCorrection => user_correction::watcher(),
        }
    }
}

/// Several detectors on one stream of steps.
pub struct Watch {
    watchers: Vec<Box<dyn Watcher>>,
    contexts: FxHashSet<Arc<Context>>,
}

impl Watch {
    pub fn new(detectors: &[Detector], thresholds: Thresholds) -> Self {
        Self { watchers: detectors.iter().map(|one| one.watcher(thresholds)).collect(), contexts: FxHashSet::default() }
    }

    pub fn see(&mut self, step: &Step) {
        if self.contexts.insert(step.context.clone()) && self.contexts.len() > MAX_OPEN_CONTEXTS {
            self.contexts.clear();
            self.watchers.iter_mut().for_each(|watcher| watcher.settle());
        }
        self.watchers.iter_mut().for_each(|watcher| watcher.see(step));
    }

    /// The gravest first, those that were objected to included.
    pub fn found(mut self) -> Vec<Found> {
        self.watchers.iter_mut().for_each(|watcher| watcher.settle());
        let mut found: Vec<Found> = self.watchers.into_iter().flat_map(Watcher::found).collect();
        found.sort_by_key(|Found { card, .. }| {
            (card.severity, Reverse(card.occurrences), Reverse(card.last_seen()), card.id)
        });
        found
    }
}
