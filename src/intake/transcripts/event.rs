//! What one record says, before it is joined with the records around it.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::coverage::Skipped;
use super::step::{Action, Call};
use super::tools::Reply;
use crate::domain::Timestamp;

/// Enough of a prompt to find an instruction at its start.
const PROMPT_BYTES: usize = 1_000;

pub enum Event {
    /// Whose records follow.
    Speaker(Box<Speaker>),
    Directory(String),
    Skill(String),
    Started(Id, Box<Call>),
    Finished(Id, Reply),
    /// A result that names its tool, and so counts even if its start was lost.
    Completed(Id, Box<Call>),
    Did(Id, Action),
}

#[derive(Clone, Default, PartialEq)]
pub struct Speaker {
    /// Where the format does not imply it.
    pub agent: Option<String>,
    pub session: Option<String>,
    pub subagent: Option<String>,
}

/// A record's own id, and how far it can be trusted to be unique.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Id {
    /// Random, so another record with it is a copy.
    Global(u64),
    /// A counter or a text, which tells records apart only at one moment.
    Momentary(u64),
    /// Of a format that never copies history into another session.
    InSession(u64),
    /// Nothing but its place tells the record from the next.
    None,
}

impl Id {
    pub fn of(id: &str) -> Self {
        match id {
            "" => Self::None,
            _ if id.len() >= 20 || id.starts_with("toolu_") => Self::Global(hash(id, 0)),
            _ => Self::Momentary(hash(id, 0)),
        }
    }

    pub fn in_session(id: &str) -> Self {
        if id.is_empty() { Self::None } else { Self::InSession(hash(id, 0)) }
    }
}

pub fn hash(text: &str, seed: u64) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), seed)
}

pub struct Entry {
    /// Counted from the start of the block, from 0.
    pub line: u64,
    pub at: Option<Timestamp>,
    pub event: Event,
}

/// The events of one block, and the position of the record being decoded.
#[derive(Default)]
pub struct Events {
    pub entries: Vec<Entry>,
    pub skipped: Skipped,
    pub line: u64,
    pub at: Option<Timestamp>,
    pub wants_edits: bool,
    speaker: Option<Speaker>,
    directory: String,
}

impl Events {
    pub fn new(wants_edits: bool) -> Self {
        Self { wants_edits, ..Self::default() }
    }

    pub fn push(&mut self, event: Event) {
        self.entries.push(Entry { line: self.line, at: self.at, event });
    }

    /// An empty name is one that the record does not give.
    pub fn speaker(&mut self, agent: &str, session: &str, subagent: &str) {
        let names = [agent, session, subagent]
            .map(|name| Some(&name[..name.floor_char_boundary(100)]).filter(|name| !name.is_empty()));
        let is_same = |old: &Speaker| [&old.agent, &old.session, &old.subagent].map(Option::as_deref) == names;
        if !self.speaker.as_ref().is_some_and(is_same) {
            let [agent, session, subagent] = names.map(|name| name.map(str::to_owned));
            let speaker = self.speaker.insert(Speaker { agent, session, subagent }).clone();
            self.push(Event::Speaker(Box::new(speaker)));
        }
    }

    pub fn directory(&mut self, directory: &str) {
        if !directory.is_empty() && directory != self.directory {
            self.directory = directory.into();
            self.push(Event::Directory(directory.into()));
        }
    }

    pub fn skill(&mut self, name: &str) {
        if !name.is_empty() && name.len() <= 100 && !name.contains(char::is_whitespace) {
            self.push(Event::Skill(name.into()));
        }
    }

    /// Text in the user's turn. Harnesses wrap what they inject in tags, and put it before or after what was typed.
    pub fn prompt(&mut self, id: Id, text: &str) {
        let mut text = text.trim();
        while let Some((tag, _)) = text.strip_prefix('<').and_then(|rest| rest.split_once(['>', ' '])) {
            text = text.split_once(&format!("</{tag}>")).map_or("", |(_, rest)| rest.trim_start());
        }
        let text = &text[..text.floor_char_boundary(PROMPT_BYTES)];
        let text = text.split("<system-reminder>").next().unwrap_or_default().trim_end();
        let id = if id == Id::None { Id::Momentary(hash(text, 0)) } else { id };
        if !text.is_empty() {
            self.push(Event::Did(id, Action::Prompt(text.into())));
        }
    }
}
