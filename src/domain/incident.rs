//! What transcripts show.

use serde::{Deserialize, Serialize};

/// What a failure card is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {}
