//! What every detector that reads transcripts implements.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tally::DetectedFailure;
use crate::intake::transcripts::{AgentContext, TranscriptStep};

pub trait StepDetector: Send {
    /// Takes the next step. The steps of one context come in order, but those of several may be interleaved.
    fn see(&mut self, step: &TranscriptStep);

    /// Concludes whatever was waiting for a later step, since every context so far has ended.
    fn settle(&mut self) {}

    fn found(self: Box<Self>) -> Vec<DetectedFailure>;
}

/// State that is kept apart for each agent and subagent.
pub type ByContext<T> = FxHashMap<Arc<AgentContext>, T>;
