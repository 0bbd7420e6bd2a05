//! What the decoders of all formats share.

use crate::intake::transcripts::event::EventBatch;

/// Why a record gave no events.
pub enum DecodeError {
    /// The record is cut short, or is not JSON of the expected shape.
    Broken,
    /// The record is of a type that this version does not know.
    Unknown,
}

pub type Decoded = Result<(), DecodeError>;

/// Follows the line that each part of a document starts on. The parts must be visited in order.
pub struct LineTracker<'a> {
    rest: &'a str,
}

impl<'a> LineTracker<'a> {
    pub fn new(document: &'a str) -> Self {
        Self { rest: document }
    }

    /// Adds to `events.line` the lines that come before `part`, which is a slice of the document.
    pub fn advance_to(&mut self, part: &'a str, events: &mut EventBatch) {
        let Some(offset) = part.as_ptr().addr().checked_sub(self.rest.as_ptr().addr()) else { return };
        if let Some((passed, rest)) = self.rest.split_at_checked(offset) {
            events.line += memchr::memchr_iter(b'\n', passed.as_bytes()).count() as u64;
            self.rest = rest;
        }
    }
}
