//! `failed-then-fixed`: a command that fails, and the variant of it that then works, in several runs.
//!
//! No file may change in between, or the edit would be the fix. The finding is about what differs between the two, so
//! runs agree whatever files they name. A form that usually works as it is, or a fix that only gets round a safeguard,
//! is objected to.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::detector::{ByContext, StepDetector};
use super::errors::is_misuse;
use super::options::{self, OptionEffect};
use super::tally::{DetectedFailure, FailureTally};
use crate::domain::incident::{Detector, Failure};
use crate::domain::words::count;
use crate::domain::{Severity, paths, redact};
use crate::intake::transcripts::shell::{ShellCommand, ShellStatement, is_assignment, is_name};
use crate::intake::transcripts::{CallOutcome, TranscriptStep, excerpt, without_secrets};
use crate::settings::scan::Thresholds;

/// This many other commands may come between a failure and its fix, not counting those that only read.
const MAX_COMMANDS_BETWEEN: usize = 3;
/// These two limits keep memory bounded.
const MAX_OPEN_FAILURES: usize = 8;
const MAX_FORMS: usize = 200_000;
/// A longer word is data, and is left out of a command's description.
const MAX_WORD_BYTES: usize = 60;

pub fn detector(thresholds: Thresholds) -> Box<dyn StepDetector> {
    Box::new(FailedThenFixed {
        needed_runs: thresholds.fixed_runs,
        open_failures: ByContext::default(),
        successes: FxHashMap::default(),
        fixes: BTreeMap::new(),
    })
}

struct FailedThenFixed {
    needed_runs: usize,
    open_failures: ByContext<Vec<OpenFailure>>,
    /// How often each form of a command worked.
    successes: FxHashMap<u64, usize>,
    fixes: CommandFixes,
}

/// The key describes the command that failed and the one that then worked.
type CommandFixes = BTreeMap<(String, String), CommandFix>;

/// A failure that may yet be fixed.
struct OpenFailure {
    step: TranscriptStep,
    /// How many commands have been tried since.
    commands_since: usize,
    /// Whether one of them may have been the real cure, such as by installing what was missing.
    may_be_cured: bool,
}

#[derive(Default)]
struct CommandFix {
    tool: String,
    /// The word by which the fix gets round a safeguard, if it does.
    overriding: Option<String>,
    tally: FailureTally,
    failing_forms: FxHashSet<u64>,
}

/// A shell call, reduced to the statement that it is about.
#[derive(Clone, Copy)]
struct ShellAttempt<'a> {
    command: &'a ShellCommand,
    main: &'a ShellStatement,
    error: &'a str,
}

impl<'a> ShellAttempt<'a> {
    fn of(step: &'a TranscriptStep) -> Option<Self> {
        let call = step.call()?;
        let command = call.command.as_ref()?;
        Some(Self { command, main: command.main(&call.message)?, error: &call.message })
    }

    /// Returns the statement's words, without those that only change how its output looks.
    fn words(self) -> impl Iterator<Item = &'a str> + Clone {
        let words = self.main.words.iter().map(String::as_str);
        words.filter(move |word| !options::is_cosmetic(word, self.main))
    }

    /// Returns a word that has this effect and that the other attempt lacks.
    fn added_word(self, effect: OptionEffect, other: Self) -> Option<&'a str> {
        self.words().find(|word| !other.has(word) && options::effect(word, self.main) == Some(effect))
    }

    fn has(self, word: &str) -> bool {
        self.main.words.iter().any(|own| own == word) && !options::is_cosmetic(word, self.main)
    }

    fn operand_count(self) -> usize {
        self.words().filter(|word| is_name(word) || word.contains(['/', '.'])).count()
    }

    /// Whether a word is the program or a subcommand of this attempt.
    fn is_called(self, word: &str) -> bool {
        self.main.label.split(' ').any(|name| name == paths::file_name(word))
    }

    /// Returns a hash that is the same for commands that differ only in their operands.
    fn form(self) -> u64 {
        let options: Vec<&str> = self.words().filter(|word| word.starts_with('-') || is_assignment(word)).collect();
        FxBuildHasher.hash_one((&self.main.label, self.command.subfolder(), self.words().next(), options))
    }

    /// Whether `next`, which worked, is another way to do what this one failed at.
    fn is_fixed_by(self, next: Self, follows_directly: bool) -> bool {
        self.has_the_aim_of(next, follows_directly) && next.added_word(OptionEffect::Evasion, self).is_none()
    }

    fn has_the_aim_of(self, next: Self, follows_directly: bool) -> bool {
        let is_misused = is_misuse(self.error);
        // A fallback or a pipe can hide a failure.
        if next.command.has_fallback || (next.main.is_piped && !is_misused) {
            return false;
        }
        let program = self.main.program();
        if self.main.label == next.main.label {
            if is_misused {
                return true;
            }
            let only_adds =
                self.words().skip_while(|word| paths::file_name(word) == program).all(|word| next.has(word));
            return only_adds && (self.operand_count() == next.operand_count() || self.form() != next.form());
        }
        let task = self.main.task();
        // `npm test` and `pytest` both name the task that `make test` does.
        let names_task = |word: &str| task == Some(word) || (word.len() > 3 && program.ends_with(word));
        let has_same_task = next.main.task().is_some_and(|task| task.split(':').any(names_task));
        let wraps_program = next.main.program() != program && next.has(program);
        !next.main.is_read_only()
            && (wraps_program || has_same_task || (is_misused && follows_directly && self.resembles(next)))
    }

    /// Whether two commands have a word or most of a name in common. After a command that is missing or was misused,
    /// an agent often just goes on to its next step.
    fn resembles(self, other: Self) -> bool {
        let (program, other_program) = (self.main.program(), other.main.program());
        program.contains(other_program) || other_program.contains(program) || self.words().any(|word| other.has(word))
    }

    /// Returns the command's name, and the words that set it apart from the other. Operands are left out.
    fn describe_against(self, other: Self) -> String {
        let mut kept: Vec<&str> = Vec::new();
        let mut follows_option = false;
        // It takes the whole line to tell that a word is a password.
        let redacted = without_secrets(&self.main.words.join(" "));
        for word in self.words() {
            let is_plain = word.len() <= MAX_WORD_BYTES
                && !word.starts_with(['/', '~'])
                && !word.contains(|c: char| c.is_whitespace() || c == '`');
            let is_script = matches!(paths::extension(word), "sh" | "bash");
            let is_significant =
                word.starts_with('-') || is_assignment(word) || is_name(word) || is_script || follows_option;
            let differs = is_plain && is_significant && !other.has(word);
            if self.is_called(word) || other.is_called(word) {
                kept.push(if is_plain || word.starts_with("/usr/") { word } else { paths::file_name(word) });
            } else if differs {
                kept.push(if redacted.contains(word) { word } else { redact::MARK });
            }
            follows_option = differs && word.starts_with('-') && !word.contains('=');
        }
        let words = kept.join(" ");
        match self.command.subfolder() {
            Some(folder) if Some(folder) != other.command.subfolder() => excerpt(&format!("cd {folder} && {words}")),
            _ => excerpt(&words),
        }
    }
}

impl OpenFailure {
    /// Takes a later command into account, and records it if it is the fix. Returns whether the failure is still open.
    fn update(
        &mut self,
        step: &TranscriptStep,
        attempt: ShellAttempt<'_>,
        worked: bool,
        fixes: &mut CommandFixes,
    ) -> bool {
        let Some(failed) = ShellAttempt::of(&self.step) else { return false };
        if !worked || !failed.is_fixed_by(attempt, self.commands_since == 0) {
            if !attempt.main.is_read_only() {
                self.commands_since += 1;
            }
            if worked && attempt.command.work().any(ShellStatement::prepares) {
                self.may_be_cured = true;
            }
            let is_retry = || failed.words().eq(attempt.words());
            return self.commands_since < MAX_COMMANDS_BETWEEN && !is_retry();
        }
        let failed_text = failed.describe_against(attempt);
        let fixed_text = attempt.describe_against(failed);
        let was_cured_otherwise = self.may_be_cured && failed.main.label == attempt.main.label;
        if failed_text != fixed_text && !was_cured_otherwise {
            let fix = fixes.entry((failed_text, fixed_text)).or_default();
            fix.tool.clone_from(&failed.main.label);
            if fix.overriding.is_none() {
                fix.overriding = attempt.added_word(OptionEffect::Override, failed).map(excerpt);
            }
            fix.failing_forms.insert(failed.form());
            fix.tally.add(Detector::FailedThenFixed, vec![self.step.clone(), step.clone()]);
        }
        false
    }
}

impl FailedThenFixed {
    fn try_as_fix(&mut self, step: &TranscriptStep, attempt: ShellAttempt<'_>, worked: bool) {
        if worked && !attempt.main.is_piped && !attempt.command.has_fallback && self.successes.len() < MAX_FORMS {
            *self.successes.entry(attempt.form()).or_default() += 1;
        }
        if let Some(failures) = self.open_failures.get_mut(&step.context) {
            failures.retain_mut(|failure| failure.update(step, attempt, worked, &mut self.fixes));
        }
    }
}

impl StepDetector for FailedThenFixed {
    fn see(&mut self, step: &TranscriptStep) {
        let Some(call) = step.call() else { return };
        if let Some(attempt) = ShellAttempt::of(step) {
            self.try_as_fix(step, attempt, call.outcome == CallOutcome::Ok);
        }
        if call.has_edited() {
            self.open_failures.remove(&step.context);
        }
        if call.outcome == CallOutcome::Failed && call.command.is_some() {
            let failures = self.open_failures.entry(step.context.clone()).or_default();
            failures.drain(..failures.len().saturating_sub(MAX_OPEN_FAILURES));
            failures.push(OpenFailure { step: step.clone(), commands_since: 0, may_be_cured: false });
        }
    }

    fn settle(&mut self) {
        self.open_failures.clear();
    }

    fn found(self: Box<Self>) -> Vec<DetectedFailure> {
        let mut found = Vec::new();
        for ((failed, fixed), CommandFix { tool, overriding, tally, failing_forms }) in self.fixes {
            if tally.runs.len() < self.needed_runs {
                continue;
            }
            let worked: usize = failing_forms.iter().filter_map(|form| self.successes.get(form)).sum();
            let times = count(worked, "time");
            let objection = match overriding {
                Some(word) => Some(format!("`{word}` only gets round a safeguard")),
                None if worked > tally.count => Some(format!("`{failed}` also worked as it is, {times}")),
                None => None,
            };
            let title = format!("`{failed}` fails, and `{fixed}` works");
            let severity = Severity::of_occasions(tally.runs.len());
            let detail = format!("Each run found this out again. Against: the failing form worked {times}.");
            let failure = Failure::FailedThenFixed { tool, failed, fixed };
            found.push(DetectedFailure { objection, ..tally.into_failure(failure, severity, title, detail) });
        }
        found
    }
}
