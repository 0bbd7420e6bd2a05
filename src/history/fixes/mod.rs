//! Giving the edits that a replay found their text, their type and their ids.

pub mod answers;
pub mod describe;
mod edit_type;
pub mod prompted;
pub mod whole_commit;
