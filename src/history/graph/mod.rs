//! The commits, grouped into pull requests and put in the order of replay.

mod agent_pulls;
mod attested_lines;
pub mod commit_graph;
pub mod commits;
pub mod horizon;
mod line_notes;
mod merges;
pub mod node;
mod numbers;
pub mod plan;
pub mod pull_heads;
pub mod pulls;
mod releases;
mod squash;
mod unmarked_agents;

pub use self::line_notes::NOTES_REF;
