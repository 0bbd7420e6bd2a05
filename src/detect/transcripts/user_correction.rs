//! `user-correction`: the user denied a call with a reason, or interrupted and then gave an instruction.
//!
//! Most of what people say at such a moment is a question, or about that moment alone. Only an instruction that could
//! stand as a rule makes a finding; the rest is objected to. The wording is matched in English.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::detector::{ByContext, StepDetector};
use super::tally::{DetectedFailure, FailureTally};
use crate::detect::convention_id;
use crate::domain::incident::{Detector, Failure};
use crate::domain::words::shorten;
use crate::domain::{FindingId, Severity};
use crate::intake::transcripts::{CallOutcome, StepAction, TranscriptStep, excerpt};

/// Past this many, remarks that are no rule are not even kept to be objected to.
const MAX_REMARKS: usize = 2_000;
/// A longer sentence is an explanation, or pasted output.
const MAX_WORDS: usize = 25;
/// An instruction is looked for only at the start of a message, and at the start of a sentence.
const SENTENCES_READ: usize = 3;
const CLAUSES_READ: usize = 2;
const TITLE_CHARS: usize = 90;

pub fn detector() -> Box<dyn StepDetector> {
    Box::<UserCorrections>::default()
}

#[derive(Default)]
struct UserCorrections {
    /// The step at which the user stopped the agent, until either of them goes on.
    stopped: ByContext<TranscriptStep>,
    remarks: BTreeMap<FindingId, UserRemark>,
}

/// Something that the user said on stopping the agent, with every time that they said it.
#[derive(Default)]
struct UserRemark {
    text: String,
    is_a_rule: bool,
    tally: FailureTally,
}

struct InstructionPatterns {
    /// Matches the words that open a sentence and add nothing to it.
    filler: Regex,
    /// Matches a sentence which says that it holds from now on.
    lasting: Regex,
    /// Matches a sentence that starts as an order does, but tells of the past or makes a guess.
    reporting: Regex,
    /// Matches a clause that gives an order.
    directive: Regex,
    /// Matches a clause that points at something in the conversation, or only describes.
    passing: Regex,
    /// Matches a sentence that is about this moment, or about one line, commit or page.
    momentary: Regex,
}

static WORDING: LazyLock<InstructionPatterns> = LazyLock::new(|| {
    let pattern = |parts: &[&str]| Regex::new(&format!("(?i-u){}", parts.join("|"))).expect("the pattern is valid");
    InstructionPatterns {
        filler: pattern(&[concat!(
            r"^((no|nope|stop|wait|hold on|actually|ok|okay|hey|again|remember)( ?[,:;!.-]+ *)",
            r"|(no|please|just|but|and|also|i (want|need|told|asked) you to|remember to|make sure (to|you)) +)+",
        )]),
        lasting: pattern(&[
            r"(^|[,;:-] |\b(we|you|should|must|and|please) )(always|never) \w",
            r"\b(from now on|going forward)\b",
            r"^(in (the )?future|(in|for) this (repo|repository|project|codebase))\b",
            r"\b(in (the )?future|(in|for) this (repo|repository|project|codebase))([,;.!]|$)",
            r"^this (repo|repository|project|codebase) (uses|has|needs)\b",
        ]),
        reporting: pattern(&[
            r"\bnever (mind|seen|saw|heard|had|been|was|knew|said|asked|told|meant|wanted|thought|happened|worked)\b",
            r"\b(must|should) be (broken|down|flaky|wrong|stale|missing|failing|fine|ok(ay)?|enough|because|something)\b",
        ]),
        directive: pattern(&[
            r"^(we |you |i )?(should |must |need to )?(don'?t|do not|avoid|prefer|use|only use|stop \w+ing)\b",
            r"^((we|you) (should|must) not|let'?s avoid|run|put|keep|write|name|call|import|wrap|follow|edit)\b",
            r"^([!-~]+ ){1,4}((must|should) (be|go|live|use|not)|(belongs?|lives?|go|goes) (in|under))\b",
        ]),
        passing: pattern(&[
            r"\b(this|these|that|those|it|them|things?|anything|going|maybe|if|the (other|previous|last|same) \w+$)\b",
            r"\b(don'?t|do not) (worry|mind|stop|wait|bother|need|have|know|think|see|understand|care|like)\b",
        ]),
        momentary: pattern(&[
            r"\b(now|yet|first|today|later|this time|at the moment|(is|are|'s) (taken|busy|down|in use))\b",
            r"https?://|#\d|\bline \d|[0-9a-f]{7}\d",
        ]),
    }
});

/// Returns the sentences of a message that could stand as a rule, starting with a capital letter.
fn rule(message: &str) -> Option<String> {
    let message = message.replace('’', "'").replace(" — ", " - ").replace('—', " - ");
    let mut rules = Vec::new();
    let mut rest = message.as_str();
    for _ in 0..SENTENCES_READ {
        let (sentence, after) = split_first_sentence(rest);
        rest = after;
        let filler_length = WORDING.filler.find(sentence).map_or(0, |filler| filler.end());
        let sentence = &sentence[filler_length..];
        if is_rule(sentence) {
            rules.push(sentence);
        }
    }
    let text = rules.join(" ");
    let mut letters = text.chars();
    Some(letters.next()?.to_uppercase().chain(letters).collect())
}

fn split_first_sentence(text: &str) -> (&str, &str) {
    let stop = [". ", "! ", "? "].iter().filter_map(|stop| text.find(stop)).min();
    let (sentence, rest) = text.split_at(stop.map_or(text.len(), |at| at + 1));
    (sentence.trim(), rest)
}

fn is_rule(sentence: &str) -> bool {
    let InstructionPatterns { lasting, reporting, directive, passing, momentary, .. } = &*WORDING;
    // The other clauses may explain the instruction in any words.
    let clauses = sentence.split([';', ',']).flat_map(|clause| clause.split(" - ")).map(str::trim);
    let instructs = clauses.take(CLAUSES_READ).any(|clause| directive.is_match(clause) && !passing.is_match(clause));
    (2..=MAX_WORDS).contains(&sentence.split(' ').count())
        && sentence.starts_with(|c: char| c.is_alphabetic() || c == '`')
        && !sentence.ends_with(['?', '…'])
        && !reporting.is_match(sentence)
        && (lasting.is_match(sentence) || (instructs && !momentary.is_match(sentence)))
}

impl UserCorrections {
    fn record(&mut self, message: &str, steps: Vec<TranscriptStep>) {
        let message = excerpt(message);
        let rule = rule(&message);
        let is_a_rule = rule.is_some();
        if !is_a_rule && self.remarks.len() >= MAX_REMARKS {
            return;
        }
        let text = rule.unwrap_or(message);
        let remark = self.remarks.entry(convention_id(&text)).or_default();
        // An id ignores punctuation, so the same words may have been a question the first time.
        if remark.tally.count == 0 || (is_a_rule && !remark.is_a_rule) {
            remark.text = text;
            remark.is_a_rule = is_a_rule;
        }
        remark.tally.add(Detector::UserCorrection, steps);
    }
}

impl StepDetector for UserCorrections {
    fn see(&mut self, step: &TranscriptStep) {
        match &step.action {
            StepAction::Call(call) if call.outcome == CallOutcome::Denied && !call.message.is_empty() => {
                self.record(&call.message, vec![step.clone()]);
            }
            // Calls that were under way are cancelled after the user has spoken.
            StepAction::Call(call) if matches!(call.outcome, CallOutcome::Cancelled | CallOutcome::Unknown) => {}
            // The agent has gone on with its work.
            StepAction::Call(call) if call.outcome != CallOutcome::Denied => {
                self.stopped.remove(&step.context);
            }
            StepAction::Call(_) | StepAction::Interrupt { .. } => {
                self.stopped.entry(step.context.clone()).or_insert_with(|| step.clone());
            }
            StepAction::Prompt(text) => {
                if let Some(stop) = self.stopped.remove(&step.context) {
                    self.record(text, vec![stop, step.clone()]);
                }
            }
            StepAction::Command => {
                self.stopped.remove(&step.context);
            }
            StepAction::Block { .. } | StepAction::End(_) => {}
        }
    }

    fn settle(&mut self) {
        self.stopped.clear();
    }

    fn found(self: Box<Self>) -> Vec<DetectedFailure> {
        let mut found = Vec::new();
        for UserRemark { text, is_a_rule, tally } in self.remarks.into_values() {
            let severity = if tally.runs.len() > 1 { Severity::of_occasions(tally.runs.len()) } else { Severity::Low };
            let title = shorten(&text, TITLE_CHARS);
            let detail = format!("The user stopped the agent to say: {text}");
            let objection = if is_a_rule {
                None
            } else {
                Some("it reads as a question, or as being about that moment alone".into())
            };
            found.push(DetectedFailure {
                objection,
                ..tally.into_failure(Failure::UserCorrection { text }, severity, title, detail)
            });
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_stand_as_a_rule_is_one() {
        for (message, expected) in [
            ("No, use pnpm, not npm", Some("Use pnpm, not npm")),
            ("Stop. Never touch that folder! Why did you?", Some("Never touch that folder!")),
            ("don’t mock the database, it hides bugs", Some("Don't mock the database, it hides bugs")),
            ("Migrations belong in db/migrate. Carry on.", Some("Migrations belong in db/migrate.")),
            ("in this repo tests sit beside the code", Some("In this repo tests sit beside the code")),
            ("No — I want you to use tabs", Some("Use tabs")),
            ("we don't need a second one", None),
            ("error: size should be 3, at line 7", None),
            ("should we use a map?", None),
            ("don't push that yet", None),
            ("never mind, go on", None),
            ("the cache is never filled", None),
            ("never seen that error before", None),
            ("The build must be broken upstream", None),
            ("Use the other branch", None),
            ("Don't stop, keep going", None),
            ("Use port 3001, 3000 is taken", None),
            ("keep going", None),
            ("continue", None),
        ] {
            assert_eq!(rule(message).as_deref(), expected, "{message}");
        }
    }
}
