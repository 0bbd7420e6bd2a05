//! How much a finding matters.

use super::spelled_enum;

/// A mistake that recurred in this many independent changes is of high severity.
const MANY_OCCASIONS: usize = 6;

spelled_enum! {
    pub enum Severity {
        High = "high",
        Medium = "medium",
        Low = "low",
    }
}

impl Severity {
    /// How much it matters that a mistake recurred in this many independent changes.
    pub fn of_occasions(occasions: usize) -> Self {
        if occasions >= MANY_OCCASIONS { Self::High } else { Self::Medium }
    }
}
