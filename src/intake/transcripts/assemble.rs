//! Turning events into steps, in order: a call meets its result, and what was seen before is dropped.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::coverage::{Coverage, Skipped};
use super::event::{Entry, Event, Events, Id, Speaker, hash};
use super::formats::Format;
use super::locate::Transcript;
use super::step::{Action, Call, Context, Step};
use crate::domain::{EventKey, Timestamp};

/// No agent has more calls under way at once.
const MAX_PENDING: usize = 256;
const MAX_UNANSWERED: usize = 20_000;

/// What outlasts one transcript.
pub struct Assembler<'a> {
    sink: &'a mut (dyn FnMut(Step) + Send),
    since: Timestamp,
    seen: FxHashSet<u64>,
    runs: FxHashSet<EventKey>,
    /// Calls that a transcript ended on. A later copy of it may have their results.
    unanswered: Vec<Step>,
    pub coverage: Coverage,
}

/// What is known at one point of one transcript.
pub struct Cursor {
    format: Format,
    file: Arc<str>,
    /// For records that name no session.
    session: String,
    context: Arc<Context>,
    directory: Option<Arc<str>>,
    skill: Option<Arc<str>>,
    line: u64,
    at: Timestamp,
    newest: Option<Timestamp>,
    pending: VecDeque<(Id, Step)>,
    skipped: Skipped,
}

impl Cursor {
    pub fn new(transcript: &Transcript, format: Format) -> Self {
        let (path, name) = (Path::new(&*transcript.name), &transcript.name);
        let folder = path.parent().and_then(Path::file_name).filter(|_| path.ends_with("trace.jsonl"));
        let session =
            folder.map_or_else(|| name.trim_end_matches(".zst").into(), |name| name.to_string_lossy().into_owned());
        Self {
            format,
            file: name.clone(),
            context: context(Speaker::default(), format, &session),
            session,
            directory: None,
            skill: None,
            line: 1,
            at: transcript.modified,
            newest: None,
            pending: VecDeque::new(),
            skipped: Skipped::default(),
        }
    }

    fn step(&self, id: Id, line: u64, action: Action) -> Step {
        let content = match &action {
            Action::Call(call) => hash(&call.tool, call.input.unwrap_or_default()),
            Action::Prompt(text) => hash(text, 1),
            Action::Interrupt { .. } => 2,
            Action::Block { .. } => 3,
            Action::End(_) => 4,
        };
        let (at, session) = (self.at.seconds().cast_unsigned(), || hash(&self.context.session, 0));
        let parts = match id {
            Id::Global(id) => [content, id, 0, 0],
            Id::Momentary(id) => [content, id, at, 0],
            Id::InSession(id) => [content, id, at, session()],
            Id::None => [content, line, at, session()],
        };
        Step {
            id: xxh3_64(parts.map(u64::to_le_bytes).as_flattened()),
            at: self.at,
            context: self.context.clone(),
            file: self.file.clone(),
            line,
            directory: self.directory.clone(),
            skill: self.skill.clone(),
            action,
        }
    }

    /// Gives a result to the call that waits for it.
    fn answer(&mut self, id: Id, finish: impl FnOnce(Call) -> Call) -> Option<Step> {
        let (_, mut step) = self.pending.remove(self.pending.iter().rposition(|(waiting, _)| *waiting == id)?)?;
        if let Action::Call(call) = &mut step.action {
            let call = Arc::make_mut(call);
            *call = finish(std::mem::take(call));
        }
        Some(step)
    }
}

fn context(speaker: Speaker, format: Format, session: &str) -> Arc<Context> {
    let session = speaker.session.unwrap_or_else(|| session.into());
    let agent = speaker.agent.unwrap_or_else(|| format.agent().into());
    Arc::new(Context { run: EventKey::of(&[&agent, &session]), agent, session, subagent: speaker.subagent })
}

impl<'a> Assembler<'a> {
    pub fn new(since: Timestamp, coverage: Coverage, sink: &'a mut (dyn FnMut(Step) + Send)) -> Self {
        let (seen, runs, unanswered) = Default::default();
        Self { sink, since, seen, runs, unanswered, coverage }
    }

    pub fn take(&mut self, cursor: &mut Cursor, events: Events) {
        for Entry { line, at, event } in events.entries {
            let line = cursor.line + line;
            cursor.at = at.unwrap_or(cursor.at);
            cursor.newest = cursor.newest.max(at);
            let step = match event {
                // A Codex fork repeats its parent's header after its own.
                Event::Speaker(_) if cursor.format == Format::Codex && cursor.context.session != cursor.session => None,
                Event::Speaker(speaker) => {
                    cursor.context = context(*speaker, cursor.format, &cursor.session);
                    None
                }
                Event::Directory(directory) => {
                    cursor.directory = Some(directory.into());
                    None
                }
                Event::Skill(skill) => {
                    cursor.skill = Some(skill.into());
                    None
                }
                Event::Started(id, call) => {
                    let step = cursor.step(id, line, Action::Call(call.into()));
                    cursor.pending.push_back((id, step));
                    let is_full = cursor.pending.len() > MAX_PENDING;
                    cursor.pending.pop_front_if(|_| is_full).map(|(_, step)| step)
                }
                Event::Finished(id, reply) => cursor.answer(id, |call| reply.of(call)),
                Event::Completed(id, call) => cursor
                    .answer(id, |started| Call { input: started.input, ..(*call).clone() })
                    .or_else(|| Some(cursor.step(id, line, Action::Call(call.into())))),
                // A subagent's prompts are its parent's words.
                Event::Did(_, Action::Prompt(_) | Action::Interrupt { .. }) if cursor.context.subagent.is_some() => {
                    None
                }
                Event::Did(id, action) => {
                    cursor.skill.take_if(|_| matches!(action, Action::Prompt(_)));
                    Some(cursor.step(id, line, action))
                }
            };
            step.into_iter().for_each(|step| self.emit(step));
        }
        cursor.line += events.line;
        cursor.skipped += events.skipped;
    }

    fn emit(&mut self, step: Step) {
        if step.at < self.since {
            return;
        }
        if !self.seen.insert(step.id) {
            self.coverage.duplicates += 1;
            return;
        }
        self.runs.insert(step.context.run);
        self.coverage.calls += usize::from(step.call().is_some());
        (self.sink)(step);
    }

    pub fn close(&mut self, cursor: Cursor) {
        self.unanswered.extend(cursor.pending.into_iter().map(|(_, step)| step));
        if self.unanswered.len() > MAX_UNANSWERED {
            self.give_up_waiting();
        }
        if cursor.newest.is_some_and(|newest| newest < self.since) {
            self.coverage.older += 1;
            return;
        }
        *self.coverage.transcripts.entry(cursor.format.agent()).or_default() += 1;
        self.coverage.skipped += cursor.skipped;
        self.coverage.damaged.extend((cursor.skipped != Skipped::default()).then(|| cursor.file.to_string()));
    }

    fn give_up_waiting(&mut self) {
        std::mem::take(&mut self.unanswered).into_iter().for_each(|step| self.emit(step));
    }

    pub fn finish(mut self) -> Coverage {
        self.give_up_waiting();
        Coverage { runs: self.runs.len(), ..self.coverage }
    }
}
