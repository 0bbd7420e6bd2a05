//! Staging changes to tracked files as a branch. The user's work tree, index and HEAD are never touched.

mod branch;
pub mod candidate;
mod draft;
pub mod files;
mod gone;
mod hook;
pub mod linters;
mod overwrite;
mod placement;
mod plan;
pub mod proposals;
mod proposer;
mod remedies;
mod retest;
mod retire;
pub mod revise;
mod rule_plan;
mod rule_step;
mod scope;
mod select;
mod setting;
mod stage;
mod step;
mod suggested;
pub mod summary;
mod written;

pub use self::branch::{default_branch, drop_proposal};
pub use self::draft::RuleWording;
pub use self::proposer::{Proposer, SkippedFinding};
pub use self::remedies::remedies;
pub use self::retire::retire;
pub use self::stage::stage;
pub use self::step::ProposalStep;
pub use self::suggested::Suggestion;
