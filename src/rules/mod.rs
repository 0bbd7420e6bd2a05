//! Rules: their files, their checks, and how they fare against history.

pub mod check;
pub mod export;
pub mod file;
pub mod gate;
pub mod outcome;
mod set;

pub use self::check::checker::{ALL_LINES, Checker, File};
pub use self::file::problem::RuleProblem;
pub use self::file::rule::{Check, Level, List, Rule, RuleId, Words};
pub use self::outcome::timeline::{Arrival, Timeline};
pub use self::set::{RULES_FOLDER, RuleSet};
