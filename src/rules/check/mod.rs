//! Compiling a rule's check, and running it on new lines and on commit messages.

pub(super) mod checker;
pub(super) mod committed_violations;
pub mod compile;
pub(super) mod globs;
pub mod messages;
mod moved_code;
mod renames;
pub mod run;
pub(super) mod rust_tests;
pub mod unread;
pub(super) mod violation;
