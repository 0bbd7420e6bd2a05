//! Who made a commit: an agent, a person or a bot.

pub mod hook_records;
pub mod identities;
pub mod marks;
pub mod message;
pub mod review_requests;
