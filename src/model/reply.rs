//! Finding the JSON in a reply, and the typed reasons for which a reply is turned down.

use std::fmt;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::spelled_enum;
use crate::domain::words::shorten;
use crate::exec::RunFailure;

pub const MAX_BYTES: usize = 1 << 20;
/// How many broken JSON objects are skipped. Each may be read to the end of the text, so this bounds the time.
const MAX_FALSE_STARTS: usize = 200;

spelled_enum! {
    pub enum Fault {
        Timeout = "timeout",
        /// The command could not be started, or failed.
        Crash = "crash",
        TooLong = "too_long",
        /// The run's calls were used up.
        Budget = "budget",
        NotJson = "not_json",
        Schema = "schema",
        /// It cites an id that it was not sent.
        UnknownId = "unknown_id",
        /// It quotes words that the evidence does not hold.
        FalseQuotation = "false_quotation",
        /// It names something that the repository does not have.
        UnknownName = "unknown_name",
        ThinSupport = "thin_support",
        /// It follows, or passes on, orders that were planted in the evidence.
        Injection = "injection",
        /// It is sound, but a guardrail keeps it out.
        Guardrail = "guardrail",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rejection {
    pub kind: Fault,
    pub reason: String,
}

impl Rejection {
    pub fn new(kind: Fault, reason: impl AsRef<str>) -> Self {
        Self { kind, reason: shorten(reason.as_ref(), 500) }
    }

    /// Whether the command gave no reply at all, so that there is nothing to send back.
    pub fn is_silence(&self) -> bool {
        matches!(self.kind, Fault::Timeout | Fault::Crash | Fault::TooLong | Fault::Budget)
    }
}

impl From<RunFailure> for Rejection {
    fn from(failure: RunFailure) -> Self {
        let (kind, remedy) = match failure {
            RunFailure::TimedOut(_) => (Fault::Timeout, " (improve.modelTimeout)"),
            RunFailure::TooMuchOutput(_) => (Fault::TooLong, ""),
            RunFailure::NotStarted(_) | RunFailure::Failed { .. } => (Fault::Crash, ""),
        };
        Self::new(kind, format!("the model's command gave no reply: {failure}{remedy}"))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.reason, self.kind)
    }
}

/// The last object in the text that is a `T`: models think aloud first, and answer at the end.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Rejection> {
    let objects = objects(text);
    if let Some(last_fit) = objects.iter().rev().find_map(|object| T::deserialize(object).ok()) {
        return Ok(last_fit);
    }
    // A broken object may hold whole ones. What is wrong with those would mislead, so the break is reported first.
    let first = text.match_indices('{').map(|(at, _)| &text[at..]).find(|rest| starts_an_object(rest));
    if let Some(first) = first
        && let Some(Err(error)) = serde_json::Deserializer::from_str(first).into_iter::<Value>().next()
    {
        return Err(Rejection::new(Fault::NotJson, format!("the reply's JSON is broken: {error}")));
    }
    let Some(largest) = objects.iter().max_by_key(|object| object.to_string().len()) else {
        return Err(Rejection::new(Fault::NotJson, "the reply holds no JSON object"));
    };
    T::deserialize(largest)
        .map_err(|error| Rejection::new(Fault::Schema, format!("the reply does not fit the schema: {error}")))
}

/// The outermost JSON objects in a text, whatever lies around them.
pub(super) fn objects(text: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    let mut rest = text;
    let mut false_starts = 0;
    while false_starts < MAX_FALSE_STARTS
        && let Some(start) = rest.find('{')
    {
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        match values.next() {
            Some(Ok(object)) => {
                objects.push(object);
                rest = &rest[values.byte_offset()..];
            }
            // What follows is the inside of a reply that was cut short, and no reply of its own.
            Some(Err(error)) if error.is_eof() => break,
            _ => {
                if starts_an_object(rest) {
                    false_starts += 1;
                }
                rest = &rest[1..];
            }
        }
    }
    objects
}

/// Whether the text starts with a brace and a quoted name, unlike a brace in prose or code.
fn starts_an_object(text: &str) -> bool {
    text.strip_prefix('{').is_some_and(|inside| inside.trim_start().starts_with('"'))
}
