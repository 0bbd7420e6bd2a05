//! One observed fact, of whatever kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::comment::Point;
use super::incident::Incident;
use super::prompt::Prompt;
use super::{Correction, EvidenceId, Timestamp};

/// A lesson that someone wrote down in their own words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    pub id: EvidenceId,
    pub text: String,
    pub author: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Evidence {
    Correction(Box<Correction>),
    Comment(Box<Point>),
    Incident(Box<Incident>),
    Note(Note),
    Prompt(Box<Prompt>),
}

impl Evidence {
    pub fn id(&self) -> EvidenceId {
        match self {
            Self::Correction(correction) => correction.id,
            Self::Comment(point) => point.id,
            Self::Incident(incident) => incident.id,
            Self::Note(note) => note.id,
            Self::Prompt(prompt) => prompt.id,
        }
    }

    pub fn at(&self) -> Timestamp {
        match self {
            Self::Correction(correction) => correction.at,
            Self::Comment(point) => point.comment.at,
            Self::Incident(incident) => incident.at,
            Self::Note(note) => note.at,
            Self::Prompt(prompt) => prompt.at,
        }
    }

    pub fn incident(&self) -> Option<&Incident> {
        match self {
            Self::Incident(incident) => Some(incident),
            _ => None,
        }
    }

    pub fn correction(&self) -> Option<&Correction> {
        match self {
            Self::Correction(correction) => Some(correction),
            _ => None,
        }
    }
}
