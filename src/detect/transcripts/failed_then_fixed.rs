//! `failed-then-fixed`: a command that fails, and the variant of it that then works, in several runs.
//!
//! No file may change in between, or the edit would be the fix. The card is about what differs between the two, so
//! runs agree whatever files they name. A form that usually works as it is, or a fix that only gets round a safeguard,
//! is objected to.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::errors::is_misuse;
use super::options::{self, Effect};
use super::tally::{Found, Tally};
use super::{ByContext, Watcher};
use crate::domain::incident::{Detector, Failure};
use crate::domain::words::count;
use crate::domain::{Severity, paths, redact};
use crate::intake::transcripts::shell::{Command, Statement, is_assignment, is_name};
use crate::intake::transcripts::{Outcome, Step, excerpt, without_secrets};
use crate::settings::scan::Thresholds;

/// Other commands that may come between a failure and its fix, not counting those that only look.
const PATIENCE: usize = 3;
const MAX_AWAITING: usize = 8;
const MAX_FORMS: usize = 200_000;

pub fn watcher(thresholds: Thresholds) -> Box<dyn Watcher> {
    let (awaiting, successes, fixes) = Default::default();
    Box::new(Fixes { needed: thresholds.fixed_runs, awaiting, successes, fixes })
}

struct Fixes {
    needed: usize,
    awaiting: ByContext<Vec<Awaiting>>,
    /// How often each form of a command worked.
    successes: FxHashMap<u64, usize>,
    fixes: BTreeMap<(String, String), Fix>,
}

/// A failure that may yet be fixed.
struct Awaiting {
    failure: Step,
    /// How many commands were tried since.
    tried: usize,
    /// One of them may have been the cure, such as installing what was missing.
    is_prepared_for: bool,
}

#[derive(Default)]
struct Fix {
    tool: String,
    /// The word by which it gets round a safeguard.
    overriding: Option<String>,
    tally: Tally,
    failing_forms: FxHashSet<u64>,
}

/// A shell call, reduced to the statement that it is about.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    command: &'a Command,
    main: &'a Statement,
    error: &'a str,
}

impl<'a> Attempt<'a> {
    fn of(step: &'a Step) -> Option<Self> {
        let call = step.call()?;
        let command = call.command.as_ref()?;
        Some(Self { command, main: command.main(&call.message)?, error: &call.message })
    }

    fn words(self) -> impl Iterator<Item = &'a str> + Clone {
        let words = self.main.words.iter().map(String::as_str);
        words.filter(move |word| !options::is_cosmetic(word, self.main))
    }

    /// A word with this effect that the other lacks.
    fn adds(self, effect: Effect, other: Self) -> Option<&'a str> {
        self.words().find(|word| !other.has(word) && options::effect(word, self.main) == Some(effect))
    }

    fn has(self, word: &str) -> bool {
        self.main.words.iter().any(|own| own == word) && !options::is_cosmetic(word, self.main)
    }

    /// The same for commands that differ only in their operands.
    fn form(self) -> u64 {
        let options: Vec<&str> = self.words().filter(|word| word.starts_with('-') || is_assignment(word)).collect();
        FxBuildHasher.hash_one((&self.main.label, self.command.subfolder(), self.words().next(), options))
    }

    /// Whether `next`, which worked, is another way to do what this one failed at.
    fn is_fixed_by(self, next: Self, is_next: bool) -> bool {
        self.has_the_aim_of(next, is_next) && next.adds(Effect::Evasion, self).is_none()
    }

    fn has_the_aim_of(self, next: Self, is_next: bool) -> bool {
        let is_misused = is_misuse(self.error);
        if next.command.has_fallback || (next.main.is_piped && !is_misused) {
            return false;
        }
        if self.main.label == next.main.label {
            let operands = |one: Self| one.words().filter(|word| is_name(word) || word.contains(['/', '.'])).count();
            let only_adds = self
                .words()
                .skip_while(|word| paths::file_name(word) == self.main.program())
                .all(|word| next.has(word));
            return is_misused || (only_adds && (operands(self) == operands(next) || self.form() != next.form()));
        }
        let (program, task) = (self.main.program(), self.main.task());
        // `npm test` and `pytest` both name the task that `make test` does.
        let names_it = |word: &str| task == Some(word) || (word.len() > 3 && program.ends_with(word));
        let same_task = next.main.task().is_some_and(|task| task.split(':').any(names_it));
        let wraps_it = next.main.program() != program && next.has(program);
        !next.main.only_looks() && (wraps_it || same_task || (is_misused && is_next))
    }

    /// The command's name, and the words that set it apart from the other. Operands are left out.
    fn beside(self, other: Self) -> String {
        let names = |word: &str| {
            [self, other].iter().any(|one| one.main.label.split(' ').any(|name| name == paths::file_name(word)))
        };
        let mut kept: Vec<&str> = Vec::new();
        let mut follows_option = false;
        // It takes the whole line to tell that a word is a password.
        let redacted = without_secrets(&self.main.words.join(" "));
        for word in self.words() {
            let is_plain = word.len() <= 60
                && !word.starts_with(['/', '~'])
                && !word.contains(|c: char| c.is_whitespace() || c == '`');
            let is_script = matches!(paths::extension(word), "sh" | "bash");
            let tells = word.starts_with('-') || is_assignment(word) || is_name(word) || is_script || follows_option;
            let differs = is_plain && tells && !other.has(word);
            if names(word) {
                kept.push(if is_plain || word.starts_with("/usr/") { word } else { paths::file_name(word) });
            } else if differs {
                kept.push(if redacted.contains(word) { word } else { redact::MARK });
            }
            follows_option = differs && word.starts_with('-') && !word.contains('=');
        }
        let folder = self.command.subfolder().filter(|&folder| Some(folder) != other.command.subfolder());
        excerpt(&format!("{}{}", folder.map(|folder| format!("cd {folder} && ")).unwrap_or_default(), kept.join(" ")))
    }
}

impl Fixes {
    fn try_as_fix(&mut self, step: &Step, attempt: Attempt<'_>, worked: bool) {
        if worked && !attempt.main.is_piped && !attempt.command.has_fallback && self.successes.len() < MAX_FORMS {
            *self.successes.entry(attempt.form()).or_default() += 1;
        }
        let still_waits = |Awaiting { failure, tried, is_prepared_for }: &mut Awaiting| {
            let Some(failed) = Attempt::of(failure) else { return false };
            if worked && failed.is_fixed_by(attempt, *tried == 0) {
                let pair = (failed.beside(attempt), attempt.beside(failed));
                if pair.0 != pair.1 && !(*is_prepared_for && failed.main.label == attempt.main.label) {
                    let fix = self.fixes.entry(pair).or_default();
                    fix.tool.clone_from(&failed.main.label);
                    fix.overriding =
                        fix.overriding.take().or_else(|| attempt.adds(Effect::Override, failed).map(excerpt));
                    fix.failing_forms.insert(failed.form());
                    fix.tally.add(Detector::FailedThenFixed, vec![failure.clone(), step.clone()]);
                }
                return false;
            }
            *tried += usize::from(!attempt.main.only_looks());
            *is_prepared_for |= worked && attempt.command.work().any(Statement::prepares);
            *tried < PATIENCE && !failed.words().eq(attempt.words())
        };
        if let Some(awaiting) = self.awaiting.get_mut(&step.context) {
            awaiting.retain_mut(still_waits);
        }
    }
}

impl Watcher for Fixes {
    fn see(&mut self, step: &Step) {
        let Some(call) = step.call() else { return };
        if let Some(attempt) = Attempt::of(step) {
            self.try_as_fix(step, attempt, call.outcome == Outcome::Ok);
        }
        if call.has_edited() {
            self.awaiting.remove(&step.context);
        }
        if call.outcome == Outcome::Failed && call.command.is_some() {
            let awaiting = self.awaiting.entry(step.context.clone()).or_default();
            awaiting.drain(..awaiting.len().saturating_sub(MAX_AWAITING));
            awaiting.push(Awaiting { failure: step.clone(), tried: 0, is_prepared_for: false });
        }
    }

    fn settle(&mut self) {
        self.awaiting.clear();
    }

    fn found(self: Box<Self>) -> Vec<Found> {
        let Self { needed, successes, fixes, .. } = *self;
        let card = |((failed, fixed), Fix { tool, overriding, tally, failing_forms }): ((String, String), Fix)| {
            let worked: usize = failing_forms.iter().filter_map(|form| successes.get(form)).sum();
            let objection = match overriding {
                Some(word) => Some(format!("`{word}` only gets round a safeguard")),
                None => (worked > tally.count)
                    .then(|| format!("`{failed}` also worked as it is, {}", count(worked, "time"))),
            };
            let (title, severity) =
                (format!("`{failed}` fails, and `{fixed}` works"), Severity::of_occasions(tally.runs.len()));
            let detail =
                format!("Each run found this out again. Against: the failing form worked {}.", count(worked, "time"));
            Found {
                objection,
                ..tally.into_card(Failure::FailedThenFixed { tool, failed, fixed }, severity, title, detail)
            }
        };
        fixes.into_iter().filter(|(_, fix)| fix.tally.runs.len() >= needed).map(card).collect()
    }
}
