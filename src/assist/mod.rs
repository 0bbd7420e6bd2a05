//! Work that uses a model. The model suggests; code here checks every claim, and a person merges.

pub mod audit;
pub mod distill;
mod entries;
mod excerpt;
mod grounding;
mod lint_files;
pub mod refine;
pub mod review;
mod session;
pub mod trial;
mod unfinished_run;

pub use self::session::{Interruption, ModelSession, ReplySource};
pub use self::unfinished_run::UnfinishedRun;
