//! What a commit changed, as hunks of line hashes, with edits told apart from reformatting, renames and moves.

pub mod commit_diff;
pub mod differ;
pub mod generated;
pub mod hunks;
pub mod moves;
mod notebook;
pub mod rename_similarity;
