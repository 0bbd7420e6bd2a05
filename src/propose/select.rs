//! Deciding what to stage: each rule goes through the guardrails and the backtest, and becomes a commit or a reason.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::proposals::{Entry, Kind, Risk, State, Tracked};
use super::{Step, Wording, draft, suggested, written};
use crate::agenda::{Board, Item};
use crate::domain::words::{count, shorten};
use crate::domain::{Class, Correction, EditType, FindingId, Refusal, Status, Subject};
use crate::eval::{Case, case_path, run::flags};
use crate::ledger::Book;
use crate::rules::backtest::{Backtest, Outcome, Trial};
use crate::rules::block::{self, MAX_SENTENCE_CHARS};
use crate::rules::instructions::{self, Audience, Instructions};
use crate::rules::stance::{self, Stance};
use crate::rules::{Checker, List, RULES_FOLDER, Rule, RuleSet};
use crate::settings::Guardrails;

const CASES_PER_RULE: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct Skipped {
    pub finding: Option<FindingId>,
    pub title: String,
    pub reason: String,
}

pub struct Proposer<'a> {
    pub board: &'a Board,
    pub trial: Trial<'a>,
    pub instructions: Instructions<'a>,
    pub rules: RuleSet,
    pub earlier: Vec<Tracked>,
    pub guardrails: Guardrails,
    pub steps: Vec<Step>,
    pub skipped: Vec<Skipped>,
}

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
    /// The nightly cycle: only what history validates, and only what nobody has seen proposed.
    pub fn cycle(&mut self) -> Result<()> {
        let is_candidate = |item: &&Item| {
            item.needs_attention() && !(item.finding.class.is_objective() || item.finding.class == Class::RuleHealth)
        };
        self.board
            .items
            .iter()
            .filter(is_candidate)
            .try_for_each(|item| self.consider(item, &Wording::default(), false))
    }

    pub fn consider(&mut self, item: &Item, wording: &Wording, is_named: bool) -> Result<()> {
        let finding = &item.finding;
        let evidence: Vec<&Correction> = self.board.corrections_of(finding);
        let decision =
            match (self.objection(item, &evidence, is_named), draft::for_finding(finding, &evidence, wording)) {
                (Some(reason), _) => Err(reason),
                (None, Some(rule)) => {
                    self.rule_step(rule, Some(item), &evidence, if is_named { Backing::Named } else { Backing::Cycle })?
                }
                (None, None) if is_named => Ok(written::proposal(finding, &evidence)),
                (None, None) => Err("it needs a setting, not a rule; name its id for a written proposal".into()),
            };
        self.settle(decision, Some(finding.id), &finding.title);
        Ok(())
    }

    pub fn by_hand(&mut self, wording: &Wording) -> Result<()> {
        let rule = draft::by_hand(wording)
            .ok_or_else(|| Refusal::new("a rule needs a sentence", "add --text, or name a finding"))?;
        let (title, decision) = (rule.text.clone(), self.rule_step(rule, None, &[], Backing::Named)?);
        self.settle(decision, None, &title);
        Ok(())
    }

    fn settle(&mut self, decision: Decision, finding: Option<FindingId>, title: &str) {
        match decision {
            Ok(step) => self.steps.push(step),
            Err(reason) => self.skipped.push(Skipped { finding, title: title.into(), reason }),
        }
    }

    /// The guardrails that need no backtest.
    fn objection(&self, item: &Item, evidence: &[&Correction], is_named: bool) -> Option<String> {
        let (id, Guardrails { min_edits, min_changes, max_rules, .. }) = (Some(item.finding.id), self.guardrails);
        let proposed = self.earlier.iter().flat_map(|one| {
            one.proposal.items.iter().zip(&one.accepted).map(move |(entry, accepted)| (one, entry, *accepted))
        });
        let proposed = proposed.filter(|(_, entry, _)| entry.finding == id).max_by_key(|(.., accepted)| *accepted);
        let (edits, changes) = similar_edits(evidence);
        Some(match (self.rules.checkers().find(|checker| checker.rule.finding == id), proposed) {
            _ if item.status == Status::Dismissed => "a person dismissed it".into(),
            (Some(checker), _) => format!("the rule {} already answers it", checker.rule.id),
            (_, Some((one, _, accepted))) if !is_named || (accepted && one.state != State::Open) => {
                format!("it was already proposed ({}, {})", one.proposal.branch, one.state)
            }
            _ if self.steps.iter().any(|step| step.entry.finding == id) => "it is named twice".into(),
            _ if self.steps.len() >= max_rules => {
                format!("one run stages at most {} (improve.maxRules)", count(max_rules, "rule"))
            }
            _ if !is_named && (edits < min_edits || changes < min_changes) => {
                format!(
                    "{} in {}; a cycle needs {min_edits} in {min_changes}, or name its id",
                    count(edits, "similar edit"),
                    count(changes, "change")
                )
            }
            _ => return None,
        })
    }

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
        let path = format!("{RULES_FOLDER}/{}.yml", checker.rule.id);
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
                return Ok(Err(format!("it contradicts {}:{}: \"{}\"", other.path, other.line, other.text)));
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
            files.insert(case_path(case.id), Some((serde_json::to_string_pretty(&case)? + "\n").into_bytes()));
        }
        let kind = if existing.is_some() { Kind::Check } else { Kind::Rule };
        let body = [
            vec![checker.rule.text.clone()],
            match (backing, item) {
                (Backing::Model { why, .. }, _) => why.to_vec(),
                (_, Some(item)) => why(item, evidence, backtest.verdict == Outcome::Unchecked),
                _ => Vec::new(),
            },
            vec![backtest.lines().join("\n")],
            notes.clone(),
        ];
        let entry = Entry {
            kind,
            title: format!("Add {kind} {}", checker.rule.id),
            finding: item.map(|item| item.finding.id),
            class: item.map_or(Class::Convention, |item| item.finding.class),
            risk: match backtest.verdict {
                Outcome::Validated => Risk::Low,
                Outcome::Noisy if checker.rule.check.is_some() => Risk::High,
                _ => Risk::Medium,
            },
            rule: Some(checker.rule.id),
            marker: path,
            files: Vec::new(),
            commit: None,
            backtest: Some(backtest),
            notes,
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
            let new = block::insert(path, &old, &rule.id, &rule.text)
                .map_err(|problem| Refusal::new(problem.to_string(), "mend the markers, and commit"))?;
            let text = crate::domain::Text::decode(new.clone()).unwrap_or_default();
            if text.span(block::lines_of(&text)).len() > self.guardrails.budget_bytes {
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

    /// A file as the steps so far leave it.
    pub(super) fn content(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Trial { repo, head_tree, .. } = self.trial;
        match self.steps.iter().rev().find_map(|step| step.files.get(path)) {
            Some(content) => Ok(content.clone()),
            None => repo.file(head_tree, path)?.map(|blob| repo.bytes_to_edit(path, blob)).transpose(),
        }
    }
}

/// The largest group of edits with one skill and one type, and its changes. An unclassified edit fits any type.
fn similar_edits(evidence: &[&Correction]) -> (usize, usize) {
    let groups: BTreeSet<(&Option<String>, EditType)> =
        evidence.iter().map(|one| (&one.skill, one.edit_type)).collect();
    let size = |(skill, edit_type): (&Option<String>, EditType)| {
        let members = || {
            evidence
                .iter()
                .filter(|one| one.skill == *skill && [edit_type, EditType::Unclassified].contains(&one.edit_type))
        };
        (members().count(), members().map(|one| one.change).collect::<BTreeSet<_>>().len())
    };
    groups.into_iter().map(size).max().unwrap_or_default()
}

/// The paragraphs that give the reason, the evidence and, where no backtest will, the counter-evidence.
fn why(item: &Item, evidence: &[&Correction], with_against: bool) -> Vec<String> {
    let finding = &item.finding;
    let quote = |one: &&Correction| {
        let commit = one.human.commit.map(|commit| format!(" ({})", commit.short())).unwrap_or_default();
        format!("  {} {}:{}{commit}", one.place(), shorten(&one.path, 100), one.line)
    };
    let cited: Vec<String> = evidence.iter().take(5).map(quote).collect();
    let cited = match &finding.subject {
        Subject::Candidate(candidate) => candidate.source_ref.iter().take(5).map(|url| format!("  {url}")).collect(),
        _ => cited,
    };
    vec![
        format!("Why: {}; {} (finding {}).", finding.title.trim_end_matches('.'), finding.support, finding.id),
        if cited.is_empty() { String::new() } else { format!("Evidence:\n{}", cited.join("\n")) },
        finding
            .against
            .as_ref()
            .filter(|_| with_against)
            .map(|against| format!("Against: {}.", against.summary))
            .unwrap_or_default(),
    ]
}
