//! What agents wrote to files, and what else they did that could have changed those files.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::shell::ShellStatement;
use super::step::{CallOutcome, FileEdit, StepAction, ToolCall, TranscriptStep};
use super::turns::Turns;
use crate::domain::{EventKey, Timestamp, paths};

/// One scan holds at most this much text of edits and commands.
const MAX_BYTES: usize = 64 << 20;
/// A command with one of these words may rewrite files that it does not name.
const REWRITERS: &[&str] = &[
    "fmt",
    "gofmt",
    "rustfmt",
    "goimports",
    "format",
    "fix",
    "write",
    "prettier",
    "black",
    "isort",
    "rubocop",
    "generate",
    "codegen",
    "tidy",
    "sed",
    "perl",
    "patch",
    "apply",
    "checkout",
    "restore",
    "reset",
    "stash",
    "rebase",
    "merge",
    "pull",
    "commit",
    "sh",
    "bash",
    "xargs",
];

/// One edit that succeeded, as far as its transcript shows.
pub struct AgentEdit {
    pub step: TranscriptStep,
    /// The position of the edit among those of the step's call.
    index: usize,
}

/// The edits, the shell commands and the turns that a scan has seen, kept until they are matched to commits.
#[derive(Default)]
pub struct AgentEdits {
    by_file_name: FxHashMap<String, Vec<AgentEdit>>,
    /// The shell calls that were not read-only.
    commands: Vec<(Timestamp, Arc<ToolCall>)>,
    pub(super) turns: Turns,
    bytes: usize,
}

/// Tells one edit from all others: the id of its step, and its position in that step's call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EditId(u64, usize);

impl AgentEdit {
    pub fn id(&self) -> EditId {
        EditId(self.step.id, self.index)
    }

    pub fn edit(&self) -> &FileEdit {
        &self.step.call().expect("an edit is made by a call").edits[self.index]
    }

    /// Whether this is an edit to `path` in the repository. The transcript may be from another machine, so any folder
    /// that holds the agent's working directory is accepted as the repository's root.
    fn is_to(&self, path: &str) -> bool {
        let edited = self.edit().path.replace('\\', "/");
        let directory = self.step.directory.as_deref().unwrap_or_default().replace('\\', "/");
        let is_absolute = edited.starts_with('/') || edited.get(1..2) == Some(":");
        let full = if is_absolute { edited } else { format!("{directory}/{}", edited.trim_start_matches("./")) };
        let Some(root) = full.strip_suffix(path) else { return false };
        root.ends_with('/') && (directory.is_empty() || format!("{directory}/").starts_with(root))
    }
}

impl AgentEdits {
    /// Keeps the edits that a step made, and its command if that could have changed a file.
    pub fn see(&mut self, step: &TranscriptStep) {
        if self.is_full() {
            return;
        }
        self.bytes += self.turns.see(step);
        let StepAction::Call(call) = &step.action else { return };
        if matches!(call.outcome, CallOutcome::Denied | CallOutcome::Refused) {
            return;
        }
        if call.outcome.took_effect() {
            for (index, edit) in call.edits.iter().enumerate() {
                let text_bytes = edit.new.len() + edit.old.as_ref().map_or(0, String::len);
                self.bytes += size_of::<(AgentEdit, ToolCall, FileEdit)>() + text_bytes;
                let name = edit.path.rsplit(['/', '\\']).next().unwrap_or_default();
                self.by_file_name.entry(name.into()).or_default().push(AgentEdit { step: step.clone(), index });
            }
        }
        if let Some(command) = &call.command
            && (command.writes || !command.work().all(ShellStatement::is_read_only))
        {
            self.bytes += size_of::<(ToolCall, ShellStatement)>();
            for word in command.statements.iter().flat_map(|statement| &statement.words) {
                self.bytes += size_of::<String>() + word.len();
            }
            self.commands.push((step.at, call.clone()));
        }
    }

    /// Whether the limit on memory was reached, after which edits are left out.
    pub fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    /// Returns the time of the earliest edit.
    pub fn earliest(&self) -> Option<Timestamp> {
        self.by_file_name.values().flatten().map(|draft| draft.step.at).min()
    }

    /// Returns the edits that were made to a file of the repository within a period, oldest first.
    pub fn edits_to(&self, path: &str, period: &RangeInclusive<Timestamp>) -> Vec<&AgentEdit> {
        let Some(same_name) = self.by_file_name.get(paths::file_name(path)) else { return Vec::new() };
        let mut drafts: Vec<&AgentEdit> =
            same_name.iter().filter(|draft| period.contains(&draft.step.at) && draft.is_to(path)).collect();
        drafts.sort_by_key(|draft| draft.step.order());
        drafts
    }

    /// Returns the edits that each run made to each file, oldest first.
    pub(super) fn by_run_and_file(&self) -> Vec<Vec<&AgentEdit>> {
        let mut groups: FxHashMap<(EventKey, &str), Vec<&AgentEdit>> = FxHashMap::default();
        for draft in self.by_file_name.values().flatten() {
            groups.entry((draft.step.context.run, &draft.edit().path)).or_default().push(draft);
        }
        let mut groups: Vec<Vec<&AgentEdit>> = groups.into_values().collect();
        for group in &mut groups {
            group.sort_by_key(|draft| draft.step.order());
        }
        groups
    }

    /// Whether any agent ran a command within a period that may have changed a file, or committed it.
    pub fn may_have_changed(&self, path: &str, period: &RangeInclusive<Timestamp>) -> bool {
        let name = paths::file_name(path);
        for (at, call) in &self.commands {
            if period.contains(at)
                && let Some(command) = &call.command
                && (command.writes || command.work().any(|statement| may_change(statement, name)))
            {
                return true;
            }
        }
        false
    }
}

fn may_change(statement: &ShellStatement, file_name: &str) -> bool {
    if statement.is_read_only() {
        return false;
    }
    let names_file = statement.label != "git add" && statement.words.iter().any(|word| word.contains(file_name));
    let is_rewriter = |word: &String| word.split(|c: char| !c.is_alphanumeric()).any(|part| REWRITERS.contains(&part));
    names_file || statement.words.iter().any(is_rewriter)
}
