//! How far a forge has been read, and by whom.
//!
//! Who counts as a maintainer depends on the reader: a CI token cannot see the private members of an organisation, and
//! each person has their own `improve.reviewer`. So a reader continues only from a cursor of their own. A new reader
//! starts from the team's latest, moved back to the first comment that was left out.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::domain::{EventKey, PrNumber, Timestamp};
use crate::ledger::Event;

/// Everything that changed before these times is in the ledger, apart from the reviews of `pending`, and `left_out`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub project: String,
    pub sequence: u64,
    pub conversation: Option<Timestamp>,
    pub inline: Option<Timestamp>,
    pub pulls: Option<Timestamp>,
    pub pending: BTreeSet<PrNumber>,
    /// The reading that wrote this reached the end of every list.
    pub is_complete: bool,
    /// An id of the account and the settings that did the reading, if the account is known.
    pub reader: Option<EventKey>,
    /// A cursor without this is from a reading that kept no pull requests, so it cannot be continued.
    pub left_out: Option<LeftOut>,
}

/// Where there are comments by people whom the reader did not know as maintainers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    /// The time of the first in each list.
    pub conversation: Option<Timestamp>,
    pub inline: Option<Timestamp>,
    pub reviews: BTreeSet<PrNumber>,
}

impl Event for Cursor {
    const TYPE: &'static str = "cursor";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&["cursor", &self.project])
    }
}

impl Cursor {
    /// Where a reader starts. `recorded` is in the order of the cursors' sequence numbers.
    pub(super) fn start(recorded: &[Self], project: &str, reader: Option<EventKey>) -> Self {
        let usable = || recorded.iter().rev().filter(|cursor| cursor.project == project && cursor.left_out.is_some());
        if reader.is_some()
            && let Some(own) = usable().find(|cursor| cursor.reader == reader)
        {
            return own.clone();
        }
        let mut start = usable().next().cloned().unwrap_or_default();
        let left_out = start.left_out.replace(LeftOut::default()).unwrap_or_default();
        // A list that was cut short has comments that were left out beyond its cursor.
        if left_out.conversation.is_some() {
            start.conversation = start.conversation.min(left_out.conversation);
        }
        if left_out.inline.is_some() {
            start.inline = start.inline.min(left_out.inline);
        }
        start.pending.extend(left_out.reviews);
        Self { project: project.into(), reader, ..start }
    }
}
