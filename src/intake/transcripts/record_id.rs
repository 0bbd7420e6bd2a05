//! Telling a record from its copies, and from other records.

use super::step::hash;

/// An id of this length is taken to be random.
const MIN_RANDOM_ID_BYTES: usize = 20;

/// A record's own id, and how far it can be trusted to be unique.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RecordId {
    /// The id is random, so another record that has it is a copy.
    Global(u64),
    /// The id is a counter or a text, which tells records apart only at one moment.
    Momentary(u64),
    /// The id is unique in its session, and the format never copies history into another session.
    InSession(u64),
    /// The format has neither ids nor times to rely on, so the event is known by its line and its position there.
    OnLine(usize),
    /// Nothing but its place tells the record from the next.
    None,
}

impl RecordId {
    pub fn of(id: &str) -> Self {
        match id {
            "" => Self::None,
            _ if id.len() >= MIN_RANDOM_ID_BYTES || id.starts_with("toolu_") => Self::Global(hash(id, 0)),
            _ => Self::Momentary(hash(id, 0)),
        }
    }

    pub fn in_session(id: &str) -> Self {
        if id.is_empty() { Self::None } else { Self::InSession(hash(id, 0)) }
    }

    /// Returns an id for one of the calls that this record holds.
    pub fn part(self, position: usize) -> Self {
        let mixed = |id: u64| hash(&position.to_string(), id);
        match self {
            Self::Global(id) => Self::Global(mixed(id)),
            Self::Momentary(id) => Self::Momentary(mixed(id)),
            Self::InSession(id) => Self::InSession(mixed(id)),
            Self::OnLine(_) | Self::None => Self::OnLine(position),
        }
    }
}
