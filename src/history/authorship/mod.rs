//! Who made a commit: an agent, a person or a bot.

mod credit;
pub mod hook_records;
pub mod identities;
pub mod marks;
pub mod merge_message;
pub mod message;
pub mod possible_marks;
pub mod review_requests;
