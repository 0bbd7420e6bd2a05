//! Hooks: installing them, and what each captures. A hook never prints, fails or uses the network.

pub mod agents;
pub mod failures;
pub(super) mod files;
pub mod install;
mod json_edit;
pub mod managers;
mod opt_in;
pub mod payload;
mod recorder;
mod run;
pub mod scope;
mod script;
mod set_aside;
pub mod setup;

pub use self::run::{catch_up, run};
use crate::domain::spelled_enum;

spelled_enum! {
    #[expect(clippy::enum_variant_names, reason = "these are git's names")]
    pub enum Hook {
        PostCommit = "post-commit",
        PostMerge = "post-merge",
        PostRewrite = "post-rewrite",
    }
}

impl Hook {
    pub const ALL: [Self; 3] = [Self::PostCommit, Self::PostMerge, Self::PostRewrite];
}
