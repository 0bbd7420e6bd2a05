//! The only code that names gix or starts git: gix for objects, git for the network and ref updates.

mod ancestry;
mod attributes;
pub mod checkout;
mod command;
mod config;
mod diffs;
pub mod entries;
mod lines;
mod listings;
mod objects;
mod packs;
mod reflog;
mod refs;
mod remote;
mod repo;
mod search;
mod sized_cache;
mod tree_diff;
mod trees;
mod trust;
mod work_tree;
mod write;

pub use attributes::Attributes;
pub use command::{Git, REPOSITORY_VARIABLES};
pub use config::Config;
pub use diffs::{ChangedFile, Content, Side};
pub use lines::diff_keys;
pub use objects::{Commit, Mailmap, Signature};
pub use reflog::Cause;
pub use refs::branch_of;
pub use remote::Remote;
pub use repo::Repo;
pub use sized_cache::SizedCache;
pub use tree_diff::FileChange;
pub use trees::FileEntry;
pub use write::{TOOL_EMAIL, TreeEdit};
