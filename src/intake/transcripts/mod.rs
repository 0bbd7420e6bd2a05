//! Agents' transcripts, read into one stream of steps. `docs/transcripts.md` describes the formats.
//!
//! [`locate`] lists the transcripts, [`blocks`] cuts each into whole lines, [`formats`] decodes blocks in parallel,
//! and [`assemble`] joins calls to their results, in order. Nothing holds a whole transcript.

mod assemble;
pub mod attribution;
mod blocks;
mod candidates;
mod codex_calls;
mod codex_event;
mod coverage;
mod drafts;
mod entire;
mod event;
mod file_replay;
mod formats;
mod json;
mod locate;
mod read;
mod record_id;
mod requested;
mod rewrites;
pub mod shell;
mod step;
mod tools;
mod transcript;
mod turns;
pub mod unread;
pub mod visits;
mod work_trees;

pub use self::coverage::Coverage;
pub use self::drafts::AgentEdits;
pub use self::locate::locate;
pub use self::read::{ReadOptions, read, replay};
pub use self::rewrites::Rewrites;
pub use self::step::{AgentContext, CallOutcome, Role, StepAction, ToolCall, TranscriptStep, excerpt, without_secrets};
