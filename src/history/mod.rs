//! Evidence from commits: who wrote which lines, and where an agent's work had to be fixed.
//!
//! Each folder is one stage. They are in the order of imports, which is also the order in which they run, except that
//! the graph is read before any commit is compared:
//!
//! 1. [`authorship`] says whether an agent, a person or a bot made a commit.
//! 2. [`diff`] compares a commit with its parents, and tells edits from reformatting, renames and moves.
//! 3. [`graph`] reads the commits, groups them into pull requests, and plans the order of replay.
//! 4. [`ownership`] replays the diffs in that order, follows the agent's lines, and judges each edit to them.
//! 5. [`fixes`] gives those edits their text and their ids.
//! 6. [`features`] derives what the detectors read.
//!
//! [`pipeline`] runs the stages over all of history, and [`recent`] runs them over a few commits for the hooks.

mod authorship;
mod cached;
pub mod demo;
mod diff;
mod features;
mod fetch;
mod fixes;
mod graph;
mod inputs;
mod ownership;
mod pipeline;
mod progress;
pub mod recent;
mod staged;
#[cfg(test)]
mod testing;

pub use self::authorship::hook_records::HookRecords;
pub use self::authorship::identities::{Authorship, Identities, TOOL_TRAILER, Writer};
pub use self::authorship::review_requests::ReviewRequests;
pub use self::cached::{read_edits, read_lines, read_pull, read_rework};
pub use self::diff::differ::edited_lines;
pub use self::diff::generated::Generated;
pub use self::diff::rename_similarity::{FileLines, RenameIndex};
pub use self::features::accepted_lines::{AddedLines, Addition, LazyAddition, Whose};
pub use self::features::agent_changes::{AgentChange, FixKinds};
pub use self::features::check_repairs::CheckRepair;
pub use self::features::checks::KnownCheck;
pub use self::features::construct_probe::ConstructProbe;
pub use self::features::coverage::{Corrected, Summary};
pub use self::features::episodes::Episodes;
pub use self::features::helpers::HelperUse;
pub use self::features::path_fixes::{PathFix, PathFixes};
pub use self::features::pull_commits::{PullCommit, PullCommits};
pub use self::features::renames::CurrentPaths;
pub use self::features::tally::{AcceptedUse, Probe, Tally};
pub use self::features::touched_files::TouchedFiles;
pub use self::fetch::{Fetched, NotesFetched, fetch, fetch_line_notes};
pub use self::fixes::answers::EditsInPulls;
pub use self::graph::NOTES_REF;
pub use self::graph::pull_heads::{pull_numbers, remote_of_heads};
pub use self::inputs::Inputs;
pub use self::pipeline::{History, HistoryFeatures, read_features, read_possible_answers};
pub use self::progress::Progress;
