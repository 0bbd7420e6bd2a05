//! Turning events into steps, in order. Each call is joined to its result, and a step that was seen before is dropped.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::codex_calls::CodexCalls;
use super::coverage::{Coverage, SkippedRecords};
use super::event::{EventBatch, Speaker, TimedEvent, TranscriptEvent};
use super::formats::TranscriptFormat;
use super::record_id::RecordId;
use super::step::{AgentContext, StepAction, ToolCall, TranscriptStep, hash};
use super::transcript::Transcript;
use crate::domain::{EventKey, Timestamp};

/// No agent has more than this many calls under way at once.
const MAX_PENDING: usize = 256;
/// Past this many unanswered calls, they are emitted without their results, so that memory stays bounded.
const MAX_UNANSWERED: usize = 20_000;

/// The state that is kept from one transcript to the next.
pub struct Assembler<'a> {
    sink: &'a mut (dyn FnMut(TranscriptStep) + Send),
    since: Timestamp,
    /// The ids of the steps that were emitted.
    seen: FxHashSet<u64>,
    runs: FxHashSet<EventKey>,
    /// The calls that had no result when their transcript ended. A later copy of it may have their results.
    unanswered: Vec<TranscriptStep>,
    pub coverage: Coverage,
}

/// What is known at one point of one transcript.
pub struct TranscriptCursor {
    format: TranscriptFormat,
    file: Arc<str>,
    /// The session of any record that names none.
    session: String,
    /// The subagent that the whole transcript is of, where only its path says so.
    subagent: Option<String>,
    context: Arc<AgentContext>,
    directory: Option<Arc<str>>,
    skill: Option<Arc<str>>,
    line: u64,
    at: Timestamp,
    newest: Option<Timestamp>,
    /// The calls that have started and have no result yet, oldest first.
    pending: VecDeque<(RecordId, TranscriptStep)>,
    codex_calls: CodexCalls,
    skipped: SkippedRecords,
    /// For each run that has begun, a hash of its first message. That is forgotten once anything else has happened.
    first_messages: FxHashMap<EventKey, Option<u64>>,
}

impl TranscriptCursor {
    pub fn new(transcript: &Transcript, format: TranscriptFormat) -> Self {
        let session = default_session(&transcript.name);
        let subagent = if format == TranscriptFormat::Cursor { subagent_in_path(&transcript.name) } else { None };
        Self {
            format,
            file: transcript.name.clone(),
            context: context(Speaker { subagent: subagent.clone(), ..Speaker::default() }, format, &session),
            session,
            subagent,
            directory: transcript.directory.clone(),
            skill: None,
            line: 1,
            at: transcript.modified,
            newest: None,
            pending: VecDeque::new(),
            codex_calls: CodexCalls::default(),
            skipped: SkippedRecords::default(),
            first_messages: FxHashMap::default(),
        }
    }

    /// Whether an action is its session's first message, or a second record of that message.
    fn opens_session(&mut self, action: &StepAction) -> bool {
        let StepAction::Prompt(text) = action else {
            self.first_messages.insert(self.context.run, None);
            return false;
        };
        let message = Some(hash(text, 0));
        *self.first_messages.entry(self.context.run).or_insert(message) == message
    }

    fn step(&mut self, id: RecordId, line: u64, action: StepAction) -> TranscriptStep {
        let opens_session = self.opens_session(&action);
        let content = match &action {
            StepAction::Call(call) => hash(&call.tool, call.input.unwrap_or_default()),
            StepAction::Prompt(text) => hash(text, 1),
            // These numbers only tell the kinds apart. Stored evidence ids depend on them, so they must not change.
            StepAction::Interrupt { .. } => 2,
            StepAction::Block { .. } => 3,
            StepAction::End(_) => 4,
            StepAction::Command => 5,
        };
        let at = self.at.seconds().cast_unsigned();
        let session = || hash(&self.context.session, 0);
        // The less unique the record's own id is, the more goes into the step's id.
        let parts = match id {
            RecordId::Global(id) => [content, id, 0, 0],
            RecordId::Momentary(id) => [content, id, at, 0],
            RecordId::InSession(id) => [content, id, at, session()],
            RecordId::OnLine(position) => [content, line, position as u64, session()],
            RecordId::None => [content, line, at, session()],
        };
        TranscriptStep {
            id: xxh3_64(parts.map(u64::to_le_bytes).as_flattened()),
            at: self.at,
            context: self.context.clone(),
            file: self.file.clone(),
            line,
            directory: self.directory.clone(),
            skill: self.skill.clone(),
            action,
            sequence: 0,
            opens_session,
        }
    }

    /// Gives a result to the call that waits for it.
    fn answer(&mut self, id: RecordId, finish: impl FnOnce(ToolCall) -> ToolCall) -> Option<TranscriptStep> {
        let position = self.pending.iter().rposition(|(waiting, _)| *waiting == id)?;
        let (_, mut step) = self.pending.remove(position)?;
        if let StepAction::Call(call) = &mut step.action {
            let call = Arc::make_mut(call);
            *call = finish(std::mem::take(call));
        }
        Some(step)
    }

    fn change_speaker(&mut self, speaker: Speaker) {
        let is_named = self.context.session != self.session;
        match (self.format, &speaker.session) {
            // A Codex fork repeats its parent's header after its own, and Cursor's first message names its session.
            (TranscriptFormat::Codex | TranscriptFormat::Cursor, _) if is_named => return,
            // Copilot names the session only in its first record.
            (TranscriptFormat::Copilot, Some(session)) => self.session.clone_from(session),
            _ => {}
        }
        let subagent = speaker.subagent.or_else(|| self.subagent.clone());
        self.context = context(Speaker { subagent, ..speaker }, self.format, &self.session);
    }

    /// Applies one event, and returns the step that it completes, if any.
    fn apply(&mut self, event: TranscriptEvent, line: u64) -> Option<TranscriptStep> {
        match event {
            TranscriptEvent::Speaker(speaker) => {
                self.change_speaker(*speaker);
                None
            }
            // The first was used in choosing the transcript, and the second has been replaced by other events.
            TranscriptEvent::Origin(_) | TranscriptEvent::Codex(_) => None,
            TranscriptEvent::Directory(directory) => {
                self.directory = Some(directory.into());
                None
            }
            TranscriptEvent::Skill(skill) => {
                self.skill = Some(skill.into());
                None
            }
            TranscriptEvent::Started(id, call) => {
                let step = self.step(id, line, StepAction::Call(call.into()));
                self.pending.push_back((id, step));
                if self.pending.len() > MAX_PENDING { self.pending.pop_front().map(|(_, oldest)| oldest) } else { None }
            }
            TranscriptEvent::Finished(id, result) => self.answer(id, |call| result.apply_to(call)),
            TranscriptEvent::Completed(id, call) => {
                let answered = self.answer(id, |started| ToolCall { input: started.input, ..(*call).clone() });
                Some(answered.unwrap_or_else(|| self.step(id, line, StepAction::Call(call.into()))))
            }
            // A subagent's prompts are its parent's words.
            TranscriptEvent::Acted(_, StepAction::Prompt(_) | StepAction::Command | StepAction::Interrupt { .. })
                if self.context.subagent.is_some() =>
            {
                None
            }
            TranscriptEvent::Acted(id, action) => {
                // A skill is in use until the user's next prompt.
                if matches!(action, StepAction::Prompt(_)) {
                    self.skill = None;
                }
                Some(self.step(id, line, action))
            }
        }
    }
}

/// Names a session after its file, or after its folder if the file is an agent-afk trace, since those share one name.
fn default_session(file: &str) -> String {
    let path = Path::new(file);
    if path.ends_with("trace.jsonl")
        && let Some(folder) = path.parent().and_then(Path::file_name)
    {
        return folder.to_string_lossy().into_owned();
    }
    file.trim_end_matches(".zst").into()
}

fn subagent_in_path(file: &str) -> Option<String> {
    let path = Path::new(file);
    if !path.parent()?.ends_with("subagents") {
        return None;
    }
    Some(path.file_stem()?.to_string_lossy().into_owned())
}

fn context(speaker: Speaker, format: TranscriptFormat, session: &str) -> Arc<AgentContext> {
    let session = speaker.session.unwrap_or_else(|| session.into());
    let agent = speaker.agent.unwrap_or_else(|| format.agent().into());
    Arc::new(AgentContext { run: EventKey::of(&[&agent, &session]), agent, session, subagent: speaker.subagent })
}

impl<'a> Assembler<'a> {
    pub fn new(since: Timestamp, coverage: Coverage, sink: &'a mut (dyn FnMut(TranscriptStep) + Send)) -> Self {
        Self { sink, since, seen: FxHashSet::default(), runs: FxHashSet::default(), unanswered: Vec::new(), coverage }
    }

    /// Takes the events of a transcript's next block, and emits the steps that they complete.
    pub fn take(&mut self, cursor: &mut TranscriptCursor, events: EventBatch) {
        for TimedEvent { line, at, event } in events.entries {
            let line = cursor.line + line;
            cursor.at = at.unwrap_or(cursor.at);
            cursor.newest = cursor.newest.max(at);
            if let TranscriptEvent::Codex(event) = event {
                for joined in cursor.codex_calls.apply(*event) {
                    self.take_event(cursor, joined, line);
                }
            } else {
                self.take_event(cursor, event, line);
            }
        }
        cursor.line += events.line;
        cursor.skipped += events.skipped;
    }

    fn take_event(&mut self, cursor: &mut TranscriptCursor, event: TranscriptEvent, line: u64) {
        if let Some(step) = cursor.apply(event, line) {
            self.emit(step);
        }
    }

    fn emit(&mut self, mut step: TranscriptStep) {
        if step.at < self.since {
            return;
        }
        if !self.seen.insert(step.id) {
            self.coverage.duplicates += 1;
            return;
        }
        step.sequence = self.seen.len() as u64;
        self.runs.insert(step.context.run);
        if step.call().is_some() {
            self.coverage.calls += 1;
        }
        (self.sink)(step);
    }

    /// Ends one transcript, and counts it in the coverage.
    pub fn close(&mut self, cursor: TranscriptCursor) {
        self.unanswered.extend(cursor.pending.into_iter().map(|(_, step)| step));
        if self.unanswered.len() > MAX_UNANSWERED {
            self.give_up_waiting();
        }
        if cursor.newest.is_some_and(|newest| newest < self.since) {
            log::debug!("skipped the transcript {}: its records are all older than {}", cursor.file, self.since);
            self.coverage.older += 1;
            return;
        }
        log::debug!("read the transcript {}, which is from {}", cursor.file, cursor.format.agent());
        *self.coverage.transcripts.entry(cursor.format.agent()).or_default() += 1;
        self.coverage.skipped += cursor.skipped;
        if cursor.skipped != SkippedRecords::default() {
            log::debug!("skipped records of {}: {:?}", cursor.file, cursor.skipped);
            self.coverage.damaged.push(cursor.file.to_string());
        }
    }

    /// Emits the unanswered calls without their results.
    fn give_up_waiting(&mut self) {
        for step in std::mem::take(&mut self.unanswered) {
            self.emit(step);
        }
    }

    pub fn finish(mut self) -> Coverage {
        self.give_up_waiting();
        Coverage { runs: self.runs.len(), ..self.coverage }
    }
}
