//! How a rule fares: against earlier history, since it arrived, and beside the instructions that people wrote.

pub mod backtest;
pub mod conflicts;
pub mod effect;
pub mod past_hit;
pub mod rate;
pub mod state;
pub mod status;
pub mod survey;
pub(super) mod timeline;
pub mod trial;
pub(super) mod wording;
