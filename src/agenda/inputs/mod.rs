//! The sources of evidence other than history, and the one interface through which each adds to the agenda.
//!
//! [`episodes`] is apart: it feeds the habit detector, so it is read before the detectors run.

pub mod episodes;
pub mod feedback;
pub mod follow_ups;
pub mod objective;
pub mod prompts;
pub mod recorded_fixes;
mod source;
pub mod transcripts;

pub use self::source::{Absorbed, Collected, EvidenceSource};
