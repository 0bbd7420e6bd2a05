//! The user's turns in each session, and which of them an edit answers.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::step::{CallOutcome, StepAction, StepOrder, TranscriptStep, without_secrets};
use crate::domain::prompt::Prompt;
use crate::domain::words::{one_line, shorten, telling_words};
use crate::domain::{EventKey, EvidenceId};

/// A longer message usually sets a new task, or holds pasted output.
const MAX_SHORT_CHARS: usize = 300;
const MAX_SHORT_LINES: usize = 5;
/// A longer message that led to a rewrite is cut to this length.
const MAX_STORED_CHARS: usize = 600;
/// In a script that puts no spaces between words, this many letters are taken for two words.
const MIN_UNSPACED_LETTERS: usize = 6;
/// A message made only of these words lets the agent carry on, and asks for nothing.
const ACKNOWLEDGEMENTS: &str = "yes yeah yep yup okay sure thanks thank great good nice cool perfect fine right correct \
    looks sounds lgtm continue proceed ahead carry going keep done next now try retry resume approved agreed";

/// Everything from one message of the user's to the next.
pub struct Turn {
    pub start: StepOrder,
    /// What the user typed. It is absent if the turn began with a slash command, or with the session's first message.
    request: Option<TypedMessage>,
    /// Whether the agent has edited a file in this turn.
    has_edits: bool,
}

struct TypedMessage {
    prompt: Prompt,
    /// Whether it is worth keeping although it led to no rewrite.
    stands_alone: bool,
}

impl Turn {
    /// The message that began the turn, if it could have asked for a fix.
    pub fn request(&self) -> Option<&Prompt> {
        self.request.as_ref().map(|message| &message.prompt)
    }
}

/// The turns of every session that a scan has seen.
#[derive(Default)]
pub struct Turns {
    /// The turns of each run, oldest first.
    by_run: FxHashMap<EventKey, Vec<Turn>>,
    /// The last message of each run, until the agent acts on it.
    unanswered: FxHashMap<EventKey, Arc<str>>,
}

impl Turns {
    /// Takes in the next step, and returns about how many bytes of it were kept.
    pub fn see(&mut self, step: &TranscriptStep) -> usize {
        let run = step.context.run;
        match &step.action {
            StepAction::Prompt(text) => self.see_message(step, text),
            StepAction::Command => self.begin_turn(step, None),
            // The reason for a denial is typed too.
            StepAction::Call(call) if call.outcome == CallOutcome::Denied && !call.message.is_empty() => {
                self.see_message(step, &call.message)
            }
            StepAction::Call(call) => {
                self.unanswered.remove(&run);
                if call.has_edited()
                    && let Some(turn) = self.by_run.get_mut(&run).and_then(|turns| turns.last_mut())
                {
                    turn.has_edits = true;
                }
                0
            }
            StepAction::Interrupt { .. } | StepAction::Block { .. } | StepAction::End(_) => 0,
        }
    }

    fn see_message(&mut self, step: &TranscriptStep, text: &str) -> usize {
        let run = step.context.run;
        // Some agents record one message twice.
        if self.unanswered.insert(run, text.into()).is_some_and(|last| *last == *text) {
            return 0;
        }
        if step.opens_session {
            return self.begin_turn(step, None);
        }
        let words = meaningful_words(text);
        if words == 0 {
            // If the agent only asked whether to go ahead, then the earlier request is still the one that it answers.
            let last_turn = self.by_run.get(&run).and_then(|turns| turns.last());
            let continues = last_turn.is_some_and(|turn| !turn.has_edits);
            return if continues { 0 } else { self.begin_turn(step, None) };
        }
        let is_short =
            text.chars().count() < MAX_SHORT_CHARS && text.lines().count() < MAX_SHORT_LINES && !text.contains("```");
        let prompt = Prompt {
            id: EvidenceId::of(&["prompt", &step.id.to_string()]),
            agent: step.context.agent.clone(),
            session: step.context.session.clone(),
            at: step.at,
            text: shorten(&one_line(&without_secrets(text)), MAX_STORED_CHARS),
            led_to_rewrite: false,
        };
        self.begin_turn(step, Some(TypedMessage { prompt, stands_alone: is_short && words >= 2 }))
    }

    fn begin_turn(&mut self, step: &TranscriptStep, request: Option<TypedMessage>) -> usize {
        let bytes = size_of::<Turn>() + request.as_ref().map_or(0, |message| message.prompt.text.len());
        let turns = self.by_run.entry(step.context.run).or_default();
        let position = turns.partition_point(|turn| turn.start < step.order());
        turns.insert(position, Turn { start: step.order(), request, has_edits: false });
        bytes
    }

    /// Returns the turn in which a step was taken, unless that turn began before the scanned period.
    pub fn of(&self, step: &TranscriptStep) -> Option<&Turn> {
        let turns = self.by_run.get(&step.context.run)?;
        turns[..turns.partition_point(|turn| turn.start < step.order())].last()
    }

    /// Returns the prompts that are worth keeping, oldest first: the short ones, and any that led to a rewrite.
    pub fn prompts(&self, led_to_rewrite: impl Fn(EvidenceId) -> bool) -> Vec<Prompt> {
        let mut prompts = Vec::new();
        for message in self.by_run.values().flatten().filter_map(|turn| turn.request.as_ref()) {
            let led_to_rewrite = led_to_rewrite(message.prompt.id);
            if message.stands_alone || led_to_rewrite {
                prompts.push(Prompt { led_to_rewrite, ..message.prompt.clone() });
            }
        }
        prompts.sort_by_key(|prompt| (prompt.at, prompt.id));
        prompts
    }
}

/// Counts the words of a message, apart from stop words and acknowledgements.
fn meaningful_words(text: &str) -> usize {
    let words = telling_words(text).difference(&telling_words(ACKNOWLEDGEMENTS)).count();
    let unspaced_letters = text.chars().filter(|c| c.is_alphabetic() && c.len_utf8() > 2).count();
    if unspaced_letters >= MIN_UNSPACED_LETTERS { words.max(2) } else { words }
}
