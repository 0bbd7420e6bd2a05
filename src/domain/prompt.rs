//! What a person typed to an agent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EventKey, EvidenceId, Timestamp};

/// One message that a person typed in a session, after its first. It is stored only in the local ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Prompt {
    pub id: EvidenceId,
    pub agent: String,
    pub session: String,
    pub at: Timestamp,
    /// The words, on one line and without secrets. The end of a long message is cut off.
    pub text: String,
    /// Whether the agent answered by rewriting lines that it had written earlier in the session.
    pub led_to_rewrite: bool,
}

impl Prompt {
    /// Names the session. Prompts that have the same key are one occasion.
    pub fn session_key(&self) -> EventKey {
        EventKey::of(&[&self.agent, &self.session])
    }
}
