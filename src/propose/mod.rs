//! Staging changes to tracked files as a branch. The user's work tree, index and HEAD are never touched.

pub mod candidate;
mod draft;
pub mod files;
pub mod proposals;
mod retire;
pub mod revise;
mod rule_step;
mod select;
mod stage;
mod suggested;
mod written;

pub use self::draft::Wording;
pub use self::retire::retire;
pub use self::select::{Proposer, Skipped};
pub use self::stage::{Step, stage};
pub use self::suggested::Suggestion;
