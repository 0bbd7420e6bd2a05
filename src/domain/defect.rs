//! What an objective finding is about.

use serde::{Deserialize, Serialize};

use super::Finding;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Defect {}

impl Finding {
    /// Whether `revise` may act on it without a person.
    pub fn is_unattended(&self) -> bool {
        self.class.is_objective()
    }
}
