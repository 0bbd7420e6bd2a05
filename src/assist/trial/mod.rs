//! `rules trial`: having an agent redo past tasks with and without a rule's sentence, and scoring its diffs.
//!
//! [`tasks`] finds the past changes, and [`plan`] orders the runs. For each run, [`start`] makes the files that the
//! agent begins with, and [`score`] judges what it leaves. The agent is `improve.reviser` ([`reviser`]), or any agent
//! that works in a folder of prepared checkouts ([`folder`]).

pub mod folder;
pub mod plan;
pub mod reviser;
pub mod run;
mod score;
mod start;
pub mod tasks;
