//! Instruction files, such as AGENTS.md: which of them agents load, what they say, and what they refer to.

pub mod agent;
pub mod agent_files;
pub mod agent_settings;
pub mod block_markers;
pub mod commands;
pub mod duplicates;
pub mod files;
pub mod generated;
pub mod loading;
pub mod markdown;
pub mod names;
pub mod placement;
pub mod references;
pub mod scope;
pub mod sections;
