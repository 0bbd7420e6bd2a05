//! What a rule is: its file, and its sentence in an instruction file.

pub mod block;
pub(super) mod problem;
pub(super) mod rule;
pub mod sentence;
