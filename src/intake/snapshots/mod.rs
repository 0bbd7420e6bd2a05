//! Private records of the work tree around an agent's turns, so that the next commit can be compared with them.
//!
//! Each work tree has one chain of snapshots. A snapshot holds the files that differ from HEAD, with secrets removed,
//! and says who changed them since the one before.

mod chain;
mod files;
mod label;
mod linked;
mod store;
mod take;

pub use self::chain::Chain;
pub use self::label::Turn;
pub use self::store::{delete_all, delete_expired, for_each_file, migrate, open as open_store};
pub use self::take::take;
