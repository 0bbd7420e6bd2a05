//! Taking one rule past the other rules, the instructions and the backtest, to a commit or a reason.

use std::collections::BTreeMap;

use anyhow::Result;

use super::files::{block_bytes, damaged_block, rule_path};
use super::proposals::{Entry, Kind, Risk};
use super::select::similar_edits;
use super::{Proposer, Step, draft, suggested};
use crate::agenda::Item;
use crate::domain::words::{count, shorten};
use crate::domain::{Class, Correction, Refusal, Subject, Text};
use crate::eval::{Case, case_path, run::flags};
use crate::ledger::Book;
use crate::rules::backtest::{Backtest, Outcome};
use crate::rules::block::{self, MAX_SENTENCE_CHARS};
use crate::rules::instructions::{self, Audience};
use crate::rules::stance::{self, Stance};
use crate::rules::{Checker, List, RULES_FOLDER, Rule};
use crate::settings::Guardrails;

const CASES_PER_RULE: usize = 3;

/// Who stands behind a rule, which decides the bars that it must clear.
#[derive(Clone, Copy)]
pub(super) enum Backing<'a> {
    /// Nobody asked for it, so history must validate it.
    Cycle,
    Named,
    /// A model worded it from these paragraphs' evidence. Its check is kept only if history or a reviewer's example bears it out.
    Model {
        why: &'a [String],
        has_example: bool,
        skill: Option<&'a str>,
    },
}

/// A step, or the reason that there is none.
pub(super) type Decision = Result<Step, String>;

impl Proposer<'_> {
    pub(super) fn rule_step(
        &self,
        rule: Rule,
        item: Option<&Item>,
        evidence: &[&Correction],
        backing: Backing<'_>,
    ) -> Result<Decision> {
        let refusal =
            |cause: String| Refusal::new(cause, "nothing was staged; see docs/rules.md for the forms of a check");
        let mut checker = Checker::new(rule).map_err(|flaw| refusal(flaw.cause))?;
        let path = rule_path(&checker.rule.id);
        if self.content(&path)?.is_some() || self.rules.checkers().any(|other| other.rule.id == checker.rule.id) {
            return Ok(Err(format!("a rule named {} exists; choose another --name", checker.rule.id)));
        }
        if checker.rule.text.chars().count() > MAX_SENTENCE_CHARS {
            return Ok(Err(format!("a rule has at most {MAX_SENTENCE_CHARS} characters; word it with --text")));
        }
        if let Some(twin) =
            self.rules.checkers().find(|other| checker.is_checked() && other.rule.check == checker.rule.check)
        {
            return Ok(Err(format!("the rule {} has the same check", twin.rule.id)));
        }
        let statements = stance::statements(&self.instructions, &self.rules);
        let existing = match stance::find(&checker, &statements) {
            Some((Stance::Contradicts, other)) => {
                let way_out = "reword one of them, narrow the rule with --paths, or write its file by hand";
                return Ok(Err(format!(
                    "it contradicts {}:{}: \"{}\" ({way_out})",
                    other.path, other.line, other.text
                )));
            }
            found => found.map(|(_, statement)| statement),
        };
        let backtest = self.trial.run(&checker, Some(evidence).filter(|evidence| !evidence.is_empty()));
        let cleared = match backing {
            Backing::Model { has_example, .. } => Ok(suggested::settle_check(&mut checker, &backtest, has_example)),
            _ => self.clear_bars(&mut checker, &backtest, evidence, matches!(backing, Backing::Named)),
        };
        let mut notes = match cleared {
            Ok(notes) => notes,
            Err(reason) => return Ok(Err(reason)),
        };
        let (mut files, mut audience) = (BTreeMap::new(), draft::audience(evidence));
        if let Backing::Model { skill: Some(skill), .. } = backing {
            audience.skill = Some(skill.into());
        }
        if let Some(other) = existing {
            let exists = format!("exists, and is ignored: {}:{} says \"{}\"", other.path, other.line, other.text);
            if checker.rule.check.is_none() || other.path.starts_with(RULES_FOLDER) {
                return Ok(Err(format!("the rule {exists}")));
            }
            notes.insert(0, format!("The rule {exists} This adds only a check for it."));
            (checker.rule.text, checker.rule.stated_in) = (other.text.clone(), List::of([&other.path]));
        } else if let Err(reason) = self.state_rule(&mut checker.rule, &audience, &mut files, &mut notes)? {
            return Ok(Err(reason));
        }
        files.insert(path.clone(), Some(serde_saphyr::to_string(&checker.rule)?.into_bytes()));
        let cases = evidence
            .iter()
            .filter(|edit| self.board.book_for(&[edit.id]) == Book::Shared)
            .take(40)
            .map(|edit| Case::from_correction(self.trial.repo, edit, item.map(|item| &item.finding)));
        for case in cases
            .filter(|case| checker.rule.check.is_some() && flags(&checker, case) == (true, false))
            .take(CASES_PER_RULE)
        {
            let case = Case { rule: Some(checker.rule.id.clone()), ..case };
            files.insert(case_path(case.id), Some(case.to_file()?));
        }
        let kind = if existing.is_some() { Kind::Check } else { Kind::Rule };
        let body = [
            vec![checker.rule.text.clone()],
            match (backing, item) {
                (Backing::Model { why, .. }, _) => why.to_vec(),
                (_, Some(item)) => self.why(item, evidence, backtest.verdict == Outcome::Unchecked),
                _ => Vec::new(),
            },
            vec![backtest.lines().join("\n")],
            notes.clone(),
        ];
        let risk = match backtest.verdict {
            Outcome::Validated => Risk::Low,
            Outcome::Noisy if checker.rule.check.is_some() => Risk::High,
            _ => Risk::Medium,
        };
        let title = format!("Add {kind} {}", checker.rule.id);
        let class = item.map_or(Class::Convention, |item| item.finding.class);
        let entry = Entry {
            finding: item.map(|item| item.finding.id),
            rule: Some(checker.rule.id),
            backtest: Some(backtest),
            notes,
            ..Entry::new(kind, title, class, risk, path)
        };
        Ok(Ok(Step { entry, body: body.concat(), files }))
    }

    /// Applies the backtest's verdict, and says which bars were lifted.
    fn clear_bars(
        &self,
        checker: &mut Checker,
        backtest: &Backtest,
        evidence: &[&Correction],
        is_named: bool,
    ) -> Result<Vec<String>, String> {
        let Guardrails { min_edits, min_catch_percent, .. } = self.guardrails;
        let catches = backtest.catches_enough(min_catch_percent);
        match backtest.verdict {
            Outcome::Refuted => Err(format!(
                "the backtest refutes its check: {}; --no-check stages the sentence alone",
                backtest.reason
            )),
            Outcome::Unchecked if !is_named => {
                Err("it has no check for history to validate; name its id to stage it".into())
            }
            Outcome::Noisy if !is_named && catches => {
                checker.rule.check = None;
                Ok(vec!["The check is too noisy, so only the sentence is staged.".into()])
            }
            _ if !is_named && !catches => Err(format!(
                "not validated: it catches {} of {}; name its id to stage it anyway",
                backtest.later_caught,
                count(backtest.later, "later correction")
            )),
            verdict => {
                let is_lifted = !evidence.is_empty() && (similar_edits(evidence).0 < min_edits || !catches);
                let lifted = is_lifted.then(|| format!("A person named this finding, which lifts the bars of {min_edits} similar edits and {min_catch_percent}% caught."));
                Ok(lifted
                    .into_iter()
                    .chain((verdict == Outcome::Noisy).then(|| "The check is noisy; it is kept at level warn.".into()))
                    .collect())
            }
        }
    }

    /// Writes the sentence into the files that its audience loads, within the budget.
    fn state_rule(
        &self,
        rule: &mut Rule,
        audience: &Audience,
        files: &mut BTreeMap<String, Option<Vec<u8>>>,
        notes: &mut Vec<String>,
    ) -> Result<Result<(), String>> {
        rule.stated_in = List(self.instructions.targets(audience)?);
        for path in &rule.stated_in.0 {
            let old = self.content(path)?.unwrap_or_else(|| instructions::preamble(path).into());
            let new = block::insert(path, &old, &rule.id, &rule.text).map_err(damaged_block)?;
            if block_bytes(&Text::decode(new.clone()).unwrap_or_default()) > self.guardrails.budget_bytes {
                return Ok(Err(format!(
                    "the block in {path} would pass {} bytes (improve.ruleBudget); retire a rule first",
                    self.guardrails.budget_bytes
                )));
            }
            notes.extend(instructions::overflow(path, &new).map(|warning| warning + "."));
            files.insert(path.clone(), Some(new));
        }
        Ok(Ok(()))
    }

    /// The paragraphs that give the reason, the evidence and, where no backtest will, the counter-evidence.
    fn why(&self, item: &Item, evidence: &[&Correction], with_against: bool) -> Vec<String> {
        let finding = &item.finding;
        let quote = |one: &&Correction| {
            let commit = one.human.commit.map(|commit| format!(" ({})", commit.short())).unwrap_or_default();
            format!("  {} {}:{}{commit}", one.place(), shorten(&one.path, 100), one.line)
        };
        let cited: Vec<String> = evidence.iter().take(5).map(quote).collect();
        let cited = match &finding.subject {
            Subject::Candidate(candidate) => {
                candidate.source_ref.iter().take(5).map(|url| format!("  {url}")).collect()
            }
            _ => cited,
        };
        let reason = if self.board.is_local_item(item) { "Transcripts show the need" } else { &finding.title };
        vec![
            format!("Why: {}; {} (finding {}).", reason.trim_end_matches('.'), finding.support, finding.id),
            if cited.is_empty() { String::new() } else { format!("Evidence:\n{}", cited.join("\n")) },
            finding
                .against
                .as_ref()
                .filter(|_| with_against)
                .map(|against| format!("Against: {}.", against.summary))
                .unwrap_or_default(),
        ]
    }
}
