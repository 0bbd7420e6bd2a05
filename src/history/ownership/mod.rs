//! Following the agent's lines through history, and judging each edit to them.

mod commit_context;
pub mod intent;
pub mod mixed_commit;
pub mod owners;
pub mod partial_replay;
pub mod replay;
pub mod steps;
pub mod verdict;
