//! Turning one rule into a commit, if it passes a comparison with the existing instructions and a backtest.

use std::collections::BTreeMap;

use anyhow::Result;

use super::files::{block_bytes, damaged_block, rule_path};
use super::proposals::{ProposalItem, ProposalKind, Risk};
use super::proposer::similar_edits;
use super::{ProposalStep, Proposer, draft};
use crate::agenda::TriagedFinding;
use crate::domain::words::shorten;
use crate::domain::{Class, Correction, Refusal, Subject, Text};
use crate::eval::{Case, case_path, run::flags};
use crate::instructions::files::{self, Audience};
use crate::ledger::LedgerScope;
use crate::rules::file::block::{self, MAX_SENTENCE_CHARS};
use crate::rules::outcome::backtest::{self, Backtest, BacktestVerdict};
use crate::rules::outcome::conflicts::{self, Stance, Statement};
use crate::rules::{Checker, List, RULES_FOLDER, Rule};
use crate::settings::Guardrails;

const CASES_PER_RULE: usize = 3;
/// How many corrections are tried as cases.
const MAX_CASE_CANDIDATES: usize = 40;
/// How many pieces of evidence a commit message cites.
const MAX_CITED: usize = 5;

/// Who asks for a rule, which decides the guardrails that apply to it.
#[derive(Clone, Copy)]
pub(super) enum Backing<'a> {
    /// Nobody asked for it, so history must validate it.
    Cycle,
    /// A person named its finding, or wrote it.
    Named,
    /// A model worded it. Its check is kept only if history or a reviewer's example bears it out.
    Model {
        /// The paragraphs of the commit message that give the reason.
        why: &'a [String],
        has_example: bool,
        skill: Option<&'a str>,
    },
}

/// A step, or the reason that there is none.
pub(super) type StepOrReason = Result<ProposalStep, String>;

impl Proposer<'_> {
    pub(super) fn rule_step(
        &self,
        rule: Rule,
        item: Option<&TriagedFinding>,
        evidence: &[&Correction],
        backing: Backing<'_>,
    ) -> Result<StepOrReason> {
        let hint = "nothing was staged; see docs/rules.md for the forms of a check";
        let mut checker = Checker::new(rule).map_err(|flaw| Refusal::new(flaw.cause, hint))?;
        if let Some(reason) = self.objection_to_rule(&checker)? {
            return Ok(Err(reason));
        }
        let statements = conflicts::statements(&self.instructions, &self.rules);
        let already_stated = match conflicts::find(&checker, &statements) {
            Some((Stance::Contradicts, Statement { path, line, text })) => {
                let way_out = "reword one of them, narrow the rule with --paths, or write its file by hand";
                return Ok(Err(format!("it contradicts {path}:{line}: \"{text}\" ({way_out})")));
            }
            Some((Stance::Agrees, statement)) => Some(statement),
            None => None,
        };

        let backtest = self.backtester.run(&checker, if evidence.is_empty() { None } else { Some(evidence) });
        let judged = match backing {
            Backing::Model { has_example, .. } => Ok(drop_unproven_check(&mut checker, &backtest, has_example)),
            Backing::Named => self.judge_named(&backtest, evidence),
            Backing::Cycle => self.judge_in_cycle(&mut checker, &backtest),
        };
        let mut notes = match judged {
            Ok(notes) => notes,
            Err(reason) => return Ok(Err(reason)),
        };

        let mut files = BTreeMap::new();
        if let Some(Statement { path, line, text }) = already_stated {
            let exists = format!("exists, and is ignored: {path}:{line} says \"{text}\"");
            if checker.rule.check.is_none() || path.starts_with(RULES_FOLDER) {
                return Ok(Err(format!("the rule {exists}")));
            }
            notes.insert(0, format!("The rule {exists} This adds only a check for it."));
            checker.rule.text.clone_from(text);
            checker.rule.stated_in = List::of([path]);
        } else {
            let mut audience = draft::audience(evidence);
            if let Backing::Model { skill: Some(skill), .. } = backing {
                audience.skill = Some(skill.into());
            }
            if let Err(reason) = self.state_rule(&mut checker.rule, &audience, &mut files, &mut notes)? {
                return Ok(Err(reason));
            }
        }
        let path = rule_path(&checker.rule.id);
        files.insert(path.clone(), Some(serde_saphyr::to_string(&checker.rule)?.into_bytes()));
        for case in self.cases(&checker, item, evidence) {
            files.insert(case_path(case.id), Some(case.to_file()?));
        }

        let mut body = vec![checker.rule.text.clone()];
        if let Backing::Model { why, .. } = backing {
            body.extend_from_slice(why);
        } else if let Some(item) = item {
            body.extend(self.why(item, evidence, backtest.verdict == BacktestVerdict::Unchecked));
        }
        body.push(backtest.lines().join("\n"));
        body.extend(notes.clone());
        let risk = match backtest.verdict {
            BacktestVerdict::Validated => Risk::Low,
            BacktestVerdict::Noisy if checker.rule.check.is_some() => Risk::High,
            _ => Risk::Medium,
        };
        let kind = if already_stated.is_some() { ProposalKind::Check } else { ProposalKind::Rule };
        let title = format!("Add {kind} {}", checker.rule.id);
        let class = item.map_or(Class::Convention, |item| item.finding.class);
        let entry = ProposalItem {
            finding: item.map(|item| item.finding.id),
            rule: Some(checker.rule.id),
            backtest: Some(backtest),
            notes,
            ..ProposalItem::new(kind, title, class, risk, path)
        };
        Ok(Ok(ProposalStep { entry, body, files }))
    }

    /// Why a rule cannot stand beside the existing ones, whatever history says of it.
    fn objection_to_rule(&self, checker: &Checker) -> Result<Option<String>> {
        let rule = &checker.rule;
        if self.content(&rule_path(&rule.id))?.is_some() || self.rules.checkers().any(|other| other.rule.id == rule.id)
        {
            return Ok(Some(format!("a rule named {} exists; choose another --name", rule.id)));
        }
        if rule.text.chars().count() > MAX_SENTENCE_CHARS {
            return Ok(Some(format!("a rule has at most {MAX_SENTENCE_CHARS} characters; word it with --text")));
        }
        let twin = self.rules.checkers().find(|other| checker.is_checked() && other.rule.check == rule.check);
        Ok(twin.map(|twin| format!("the rule {} has the same check", twin.rule.id)))
    }

    /// A rule that a person asked for is staged unless history refutes it. Returns the notes for its commit.
    fn judge_named(&self, backtest: &Backtest, evidence: &[&Correction]) -> Result<Vec<String>, String> {
        ensure_not_refuted(backtest)?;
        let Guardrails { min_edits, min_catch_percent, .. } = self.guardrails;
        let mut notes = Vec::new();
        let would_pass_a_cycle =
            similar_edits(evidence).edits >= min_edits && backtest.catches_enough(min_catch_percent);
        if !evidence.is_empty() && !would_pass_a_cycle {
            let bars = format!("{min_edits} similar edits and {min_catch_percent}% caught");
            notes.push(format!("A person named this finding, which lifts the bars of {bars}."));
        }
        if backtest.verdict == BacktestVerdict::Noisy {
            notes.push("The check is noisy; it is kept at level warn.".into());
        }
        Ok(notes)
    }

    /// A rule that nobody asked for is staged only if its check catches enough. Returns the notes for its commit.
    fn judge_in_cycle(&self, checker: &mut Checker, backtest: &Backtest) -> Result<Vec<String>, String> {
        ensure_not_refuted(backtest)?;
        if backtest.verdict == BacktestVerdict::Unchecked {
            return Err("it has no check for history to validate; name its id to stage it".into());
        }
        if !backtest.catches_enough(self.guardrails.min_catch_percent) {
            let later = backtest::fixes(backtest.later, "later ");
            let caught = backtest.later_caught;
            return Err(format!("not validated: it catches {caught} of {later}; name its id to stage it anyway"));
        }
        if backtest.verdict == BacktestVerdict::Noisy {
            checker.rule.check = None;
            return Ok(vec!["The check is too noisy, so only the sentence is staged.".into()]);
        }
        Ok(Vec::new())
    }

    /// The first corrections that may be shared and that the check tells apart: it flags the draft, and not the fix.
    fn cases(&self, checker: &Checker, item: Option<&TriagedFinding>, evidence: &[&Correction]) -> Vec<Case> {
        let mut cases = Vec::new();
        if checker.rule.check.is_none() {
            return cases;
        }
        let shared = evidence.iter().filter(|edit| self.store.may_quote(edit.id));
        for edit in shared.take(MAX_CASE_CANDIDATES) {
            let case = Case::from_correction(self.backtester.repo, edit, item.map(|item| &item.finding));
            if flags(checker, &case) == (true, false) {
                cases.push(Case { rule: Some(checker.rule.id.clone()), ..case });
            }
            if cases.len() == CASES_PER_RULE {
                break;
            }
        }
        cases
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
            let old = self.content(path)?.unwrap_or_else(|| files::preamble(path).into());
            let new = block::insert(path, &old, &rule.id, &rule.text).map_err(damaged_block)?;
            let Ok(text) = Text::decode(new.clone()) else {
                return Ok(Err(format!("{path} would become too large to read; shorten it first")));
            };
            if block_bytes(&text) > self.guardrails.budget_bytes {
                return Ok(Err(format!(
                    "the block in {path} would pass {} bytes (improve.ruleBudget); retire a rule first",
                    self.guardrails.budget_bytes
                )));
            }
            notes.extend(files::overflow(path, &new).map(|warning| warning + "."));
            files.insert(path.clone(), Some(new));
        }
        Ok(Ok(()))
    }

    /// The paragraphs of a commit message that give the reason, the evidence and, if asked, the counter-evidence.
    fn why(&self, item: &TriagedFinding, evidence: &[&Correction], with_against: bool) -> Vec<String> {
        let finding = &item.finding;
        let reason = if self.store.scope_for(&finding.evidence) == LedgerScope::Local {
            "Transcripts show the need"
        } else if self.store.rests_on_private_evidence(item) {
            "Fixes made before a commit show the need"
        } else {
            &finding.title
        };
        let mut paragraphs =
            vec![format!("Why: {}; {} (finding {}).", reason.trim_end_matches('.'), finding.support, finding.id)];
        let citations: Vec<String> = match &finding.subject {
            Subject::Candidate(candidate) => {
                candidate.source_ref.iter().take(MAX_CITED).map(|url| format!("  {url}")).collect()
            }
            _ => evidence.iter().take(MAX_CITED).map(|edit| citation(edit)).collect(),
        };
        if !citations.is_empty() {
            paragraphs.push(format!("Evidence:\n{}", citations.join("\n")));
        }
        if with_against && let Some(against) = &finding.against {
            paragraphs.push(format!("Against: {}.", against.summary));
        }
        paragraphs
    }
}

fn citation(edit: &Correction) -> String {
    let commit = edit.human.commit.map(|commit| format!(" ({})", commit.short())).unwrap_or_default();
    format!("  {} {}{commit}", edit.place(), shorten(&edit.location(), 100))
}

fn ensure_not_refuted(backtest: &Backtest) -> Result<(), String> {
    if backtest.verdict == BacktestVerdict::Refuted {
        return Err(format!(
            "the backtest refutes its check: {}; --no-check stages the sentence alone",
            backtest.reason
        ));
    }
    Ok(())
}

/// Most checks that models write are wrong, so one stays only if something shows it to be right. Returns the notes.
fn drop_unproven_check(checker: &mut Checker, backtest: &Backtest, has_example: bool) -> Vec<String> {
    let why = match backtest.verdict {
        BacktestVerdict::Unchecked => return Vec::new(),
        BacktestVerdict::Refuted | BacktestVerdict::Noisy => backtest.reason.clone(),
        _ if backtest.caught == 0 && !has_example => "nothing in history bears it out".into(),
        _ => return Vec::new(),
    };
    checker.rule.check = None;
    vec![format!("The suggested check is dropped, and the sentence kept: {why}.")]
}
