//! What the detectors read: features of the fixes, and of the accepted work that they are weighed against.

pub mod accepted_lines;
pub mod agent_changes;
pub mod check_repairs;
pub mod checks;
pub mod construct_probe;
pub mod coverage;
pub mod episodes;
mod exposed_lines;
pub mod helpers;
pub mod marked_share;
mod new_calls;
mod parsed_lines;
pub mod path_fixes;
pub mod pull_commits;
mod removal_weight;
pub mod renames;
pub mod tally;
pub mod touched_files;
pub mod unlisted_marks;
