//! Finding the prompts that an agent answered by rewriting lines of its own. This needs no commit and no file.

use rustc_hash::{FxHashMap, FxHashSet};

use super::drafts::{AgentEdit, AgentEdits, EditId};
use super::step::{FileEdit, StepOrder};
use crate::domain::EvidenceId;
use crate::domain::prompt::Prompt;
use crate::domain::request::{Request, is_new_work};

/// A line with fewer letters and digits, such as `end`, matches by chance.
const MIN_DISTINCTIVE_LETTERS: usize = 10;

pub fn is_distinctive(line: &str) -> bool {
    line.chars().filter(|c| c.is_alphanumeric()).count() >= MIN_DISTINCTIVE_LETTERS
}

/// The edits in which an agent, after a prompt, took out lines that it had written earlier in the session.
pub struct Rewrites {
    edits: FxHashMap<EditId, Request>,
    /// What the agent did in answer to each prompt.
    answers: FxHashMap<EvidenceId, Answer>,
}

#[derive(Default)]
struct Answer {
    written_lines: usize,
    deleted_lines: usize,
    has_rewrite: bool,
}

/// What one edit did to the lines that its run had written.
struct EditEffect {
    written_lines: usize,
    deleted_lines: usize,
    /// When the run wrote the oldest of its own lines that the edit removes.
    oldest_removed: Option<StepOrder>,
}

impl Rewrites {
    pub fn among(drafts: &AgentEdits) -> Self {
        let mut rewrites = Self { edits: FxHashMap::default(), answers: FxHashMap::default() };
        for edits in drafts.by_run_and_file() {
            let mut written = WrittenLines::default();
            for draft in edits {
                let effect = written.apply(draft);
                let Some(turn) = drafts.turns.of(&draft.step) else { continue };
                let Some(prompt) = turn.request() else { continue };
                let answer = rewrites.answers.entry(prompt.id).or_default();
                answer.written_lines += effect.written_lines;
                answer.deleted_lines += effect.deleted_lines;
                if effect.oldest_removed.is_some_and(|order| order < turn.start) {
                    answer.has_rewrite = true;
                    rewrites.edits.insert(draft.id(), Request::in_prompt(prompt));
                }
            }
        }
        rewrites
    }

    /// Returns the prompts that are worth keeping, each saying whether it led to a rewrite.
    pub fn prompts(&self, drafts: &AgentEdits) -> Vec<Prompt> {
        drafts.turns.prompts(|id| self.answers.get(&id).is_some_and(|answer| answer.has_rewrite))
    }

    fn asks_for_fix(&self, request: &Request) -> bool {
        let answer = request.id.and_then(|id| self.answers.get(&id));
        answer.is_some_and(|answer| answer.has_rewrite && !is_new_work(answer.written_lines, answer.deleted_lines))
    }

    /// Returns the request behind an edit, if the edit rewrites the agent's own lines and the request was for a fix.
    pub(super) fn request_for(&self, draft: &AgentEdit) -> Option<Request> {
        self.edits.get(&draft.id()).copied().filter(|request| self.asks_for_fix(request))
    }

    /// Returns the request that began an edit's turn, if that was for a fix.
    pub(super) fn request_of_turn(&self, drafts: &AgentEdits, draft: &AgentEdit) -> Option<Request> {
        let prompt = drafts.turns.of(&draft.step)?.request()?;
        Some(Request::in_prompt(prompt)).filter(|request| self.asks_for_fix(request))
    }
}

/// The lines that one run has written to one file and not removed since, with the time at which it wrote each.
#[derive(Default)]
struct WrittenLines<'a>(FxHashMap<&'a str, StepOrder>);

impl<'a> WrittenLines<'a> {
    fn apply(&mut self, draft: &'a AgentEdit) -> EditEffect {
        let FileEdit { old, new, .. } = draft.edit();
        let new_lines = trimmed_lines(new);
        let old_lines = match old {
            Some(old) => trimmed_lines(old),
            None => self.0.keys().copied().collect(),
        };
        let mut oldest = None;
        for &line in old_lines.difference(&new_lines) {
            let written_at = match self.0.remove(line) {
                Some(order) => Some(order).filter(|_| is_distinctive(line)),
                // An edit may quote only a part of a line. That part is unique in the file, or the edit would have failed.
                None if old_lines.len() == 1 => self.written_around(line),
                None => None,
            };
            oldest = oldest.into_iter().chain(written_at).min();
        }
        for &line in new_lines.difference(&old_lines) {
            self.0.entry(line).or_insert(draft.step.order());
        }
        EditEffect {
            written_lines: new_lines.difference(&old_lines).count(),
            deleted_lines: old_lines.difference(&new_lines).count(),
            oldest_removed: oldest,
        }
    }

    fn written_around(&self, part: &str) -> Option<StepOrder> {
        self.0.iter().filter(|(line, _)| line.contains(part)).map(|(_, &order)| order).min()
    }
}

fn trimmed_lines(text: &str) -> FxHashSet<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}
