//! Rules: their files, their checks, the instruction files that carry them, and how they fare against history.

pub mod backtest;
pub mod block;
mod checker;
mod committed_violations;
mod compile;
mod departures;
pub mod effect;
pub mod export;
pub mod gate;
pub mod generated;
mod globs;
pub mod instructions;
pub mod loading;
pub mod markdown;
pub mod messages;
mod problem;
pub mod references;
mod renames;
pub mod repeats;
mod rule;
pub mod run;
pub mod sections;
mod set;
pub mod stance;
mod timeline;
pub mod unread;
mod violation;
pub mod watch;

pub use self::checker::{ALL_LINES, Checker, File};
pub use self::problem::RuleProblem;
pub use self::rule::{Check, Level, List, Rule, RuleId, Words};
pub use self::set::{RULES_FOLDER, RuleSet};
pub use self::timeline::{Arrival, Timeline};
