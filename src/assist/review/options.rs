//! What the user asked a review to cover.

use super::record::TriggerKind;
use crate::agenda::PathFilter;
use crate::domain::Timestamp;

pub struct ReviewOptions<'a> {
    pub trigger: TriggerKind,
    /// The start of the window. The baseline is the stretch of the same length before it.
    pub since: Timestamp,
    /// The paths that `filter` was made from, which are stored with the review.
    pub paths: Vec<String>,
    pub filter: &'a PathFilter,
    pub packet_bytes: usize,
}
