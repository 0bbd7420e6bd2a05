//! The ledger's record of the start of a pass.

use serde::{Deserialize, Serialize};

use crate::agenda::baseline::SavedAgenda;
use crate::domain::{EventKey, RevisionId, Timestamp};
use crate::ledger::Event;

/// The start of a pass, with the objective findings as they stood.
#[derive(Serialize, Deserialize)]
pub struct Revision {
    pub id: RevisionId,
    pub at: Timestamp,
    pub author: String,
    pub agenda: SavedAgenda,
}

impl Event for Revision {
    const TYPE: &'static str = "revision";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.id.into()
    }
}
