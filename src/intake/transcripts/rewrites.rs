//! Finding the prompts that an agent answered by rewriting lines of its own. This needs no commit and no file.

use rustc_hash::{FxHashMap, FxHashSet};

use super::drafts::{AgentEdit, AgentEdits};
use super::step::{FileEdit, StepOrder};
use crate::domain::EvidenceId;
use crate::domain::prompt::Prompt;

/// A line with fewer letters and digits, such as `end`, matches by chance.
const MIN_DISTINCTIVE_LETTERS: usize = 10;

pub fn is_distinctive(line: &str) -> bool {
    line.chars().filter(|c| c.is_alphanumeric()).count() >= MIN_DISTINCTIVE_LETTERS
}

/// Returns the prompts that are worth keeping, each saying whether it led to a rewrite.
pub fn typed_prompts(drafts: &AgentEdits) -> Vec<Prompt> {
    let mut answered: FxHashSet<EvidenceId> = FxHashSet::default();
    for edits in drafts.by_run_and_file() {
        let mut written = WrittenLines::default();
        for draft in edits {
            let first_written = written.apply(draft);
            if let Some(turn) = drafts.turns.of(&draft.step)
                && let Some(prompt) = turn.request()
                && first_written.is_some_and(|order| order < turn.start)
            {
                answered.insert(prompt.id);
            }
        }
    }
    drafts.turns.prompts(|id| answered.contains(&id))
}

/// The lines that one run has written to one file and not removed since, with the time at which it wrote each.
#[derive(Default)]
struct WrittenLines<'a>(FxHashMap<&'a str, StepOrder>);

impl<'a> WrittenLines<'a> {
    /// Applies an edit. If it removes any of these lines, this returns when the oldest of them was written.
    fn apply(&mut self, draft: &'a AgentEdit) -> Option<StepOrder> {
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
        oldest
    }

    fn written_around(&self, part: &str) -> Option<StepOrder> {
        self.0.iter().filter(|(line, _)| line.contains(part)).map(|(_, &order)| order).min()
    }
}

fn trimmed_lines(text: &str) -> FxHashSet<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}
