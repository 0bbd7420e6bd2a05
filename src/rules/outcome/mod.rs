//! How a rule fares: against earlier history, since it arrived, and beside the instructions that people wrote.

pub mod backtest;
pub mod conflicts;
pub mod effect;
pub mod status;
pub(super) mod timeline;
