//! Deciding whether a rule is staged, and in what form: against the existing instructions, and against history.

use anyhow::Result;

use super::files::rule_path;
use super::step::FileEdits;
use super::{Proposer, draft};
use crate::agenda::TriagedFinding;
use crate::domain::words::grouped;
use crate::domain::{Correction, Refusal, Remedy, RemedyKind, Subject};
use crate::rules::file::block::MAX_SENTENCE_CHARS;
use crate::rules::outcome::backtest::{Backtest, BacktestVerdict, FindingCounts};
use crate::rules::outcome::conflicts::{self, Stance, Statement};
use crate::rules::{Checker, List, RULES_FOLDER, Rule};
use crate::syntax;

/// A derived check is left out if it flags more than this many accepted lines for each line that was fixed.
const MAX_ACCEPTED_PER_FIXED: usize = 5;

/// Who asks for a rule, which decides the guardrails that apply to it.
#[derive(Clone, Copy)]
pub(super) enum Backing<'a> {
    /// Nobody asked for it, so history must validate it.
    Cycle,
    /// A person named its finding, or wrote it.
    Named,
    /// A model worded it. Its check is kept only if history or a reviewer's example bears it out.
    Model { has_example: bool, skill: Option<&'a str> },
}

/// Why a rule is wanted.
pub(super) struct RuleRequest<'a> {
    pub item: Option<&'a TriagedFinding>,
    pub evidence: &'a [&'a Correction],
    /// The finding's own counts, if the check was derived from it and so looks for what they count.
    pub counts: Option<FindingCounts>,
    pub backing: Backing<'a>,
}

/// A rule that has passed.
pub(super) struct RulePlan {
    /// The rule as it will be staged.
    pub checker: Checker,
    /// The sentence in which a person already said it.
    pub already_stated: Option<Statement>,
    /// `None` if the decision did not need the whole backtest, which can then wait until the rule is staged.
    pub backtest: Option<Backtest>,
    pub counts: Option<FindingCounts>,
    /// The edits to files outside `.improve/`.
    pub files: FileEdits,
    /// What those edits turn on in the repository's linter, worded as a remedy.
    pub linter_summary: Option<String>,
    pub notes: Vec<String>,
}

impl RulePlan {
    pub fn remedy(&self) -> Remedy {
        if let Some(summary) = &self.linter_summary {
            return Remedy::new(RemedyKind::LinterRule, summary);
        }
        if let Some(Statement { path, line, .. }) = &self.already_stated {
            return Remedy::new(RemedyKind::Check, &format!("add a check for what {path}:{line} already says"));
        }
        let files = self.checker.rule.stated_in.0.join(" and ");
        if self.checker.is_checked() {
            Remedy::new(RemedyKind::RuleWithCheck, &format!("add a rule to {files}, with a check"))
        } else {
            Remedy::new(RemedyKind::Rule, &format!("add a rule to {files}"))
        }
    }

    fn drop_check(&mut self, note: String) -> Result<()> {
        let mut rule = Rule { check: None, fix: None, ..self.checker.rule.clone() };
        // Globs that only leave files out were there for the check.
        if rule.paths.0.iter().all(|glob| glob.starts_with('!')) {
            rule.paths.0.clear();
        }
        self.checker = compile(rule)?;
        self.notes.push(note);
        Ok(())
    }
}

impl Proposer<'_> {
    /// Returns the plan, or the reason against the rule.
    pub(super) fn plan_rule(&self, rule: Rule, request: &RuleRequest<'_>) -> Result<Result<RulePlan, String>> {
        let mut checker = compile(rule)?;
        if let Some(reason) = self.objection_to_rule(&checker)? {
            return Ok(Err(reason));
        }
        let already_stated = match conflicts::find(&checker, self.statements()) {
            Some((Stance::Contradicts, Statement { path, line, text })) => {
                let way_out = "reword one of them, narrow the rule with --paths, or write its file by hand";
                return Ok(Err(format!("it contradicts {path}:{line}: \"{text}\" ({way_out})")));
            }
            Some((Stance::Agrees, statement)) => Some(statement.clone()),
            None => None,
        };
        if let Some(statement) = &already_stated {
            checker.rule.text.clone_from(&statement.text);
            checker.rule.stated_in = List::of([&statement.path]);
        }
        let mut plan = RulePlan {
            checker,
            already_stated,
            backtest: None,
            counts: request.counts,
            files: FileEdits::new(),
            linter_summary: None,
            notes: Vec::new(),
        };
        if let Some(reason) = self.judge_check(&mut plan, request)? {
            return Ok(Err(reason));
        }

        if let Some(Statement { path, line, text }) = &plan.already_stated {
            let exists = format!("exists, and is ignored: {path}:{line} says \"{text}\"");
            if !plan.checker.is_checked() || path.starts_with(RULES_FOLDER) {
                return Ok(Err(format!("the rule {exists}")));
            }
            plan.notes.insert(0, format!("The rule {exists} This adds no sentence, only a check."));
        } else {
            let mut audience = draft::audience(request.evidence);
            if let Backing::Model { skill: Some(skill), .. } = request.backing {
                audience.skill = Some(skill.into());
            }
            if let Err(reason) = self.state_rule(&mut plan.checker.rule, &audience, &mut plan.files, &mut plan.notes)? {
                return Ok(Err(reason));
            }
        }
        Ok(Ok(plan))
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

    /// Drops a check that history does not bear out. Returns the reason if the whole rule must go.
    fn judge_check(&self, plan: &mut RulePlan, request: &RuleRequest<'_>) -> Result<Option<String>> {
        // The agenda asks this of every finding, so it takes only as much of the backtest as the decision needs.
        if let (Backing::Named, Some(counts)) = (request.backing, request.counts) {
            if let Some(reason) = self.backtester.refutation(&plan.checker, request.evidence, counts) {
                return Ok(Some(refuted(&reason)));
            }
            if plan.checker.is_checked() && is_too_noisy(plan, request, counts) {
                plan.drop_check(format!(
                    "The rule has no check, because one would also flag accepted code: {} of the agent's uses were \
                     merged and people wrote {}, against {} that were fixed.",
                    counts.merged,
                    counts.people,
                    grouped(counts.fixed)
                ))?;
            }
            return Ok(None);
        }

        let backtest = self.backtester.run_for(&plan.checker, request.evidence, request.counts);
        let mut objection = None;
        match (request.backing, backtest.verdict) {
            (Backing::Model { has_example, .. }, _) => {
                if let Some(why) = why_unproven(&backtest, has_example) {
                    plan.drop_check(format!("The suggested check is dropped, and the sentence kept: {why}."))?;
                }
            }
            (_, BacktestVerdict::Refuted) => objection = Some(refuted(&backtest.reason)),
            (Backing::Named, _) => {}
            (Backing::Cycle, BacktestVerdict::Unchecked) => {
                objection = Some("it has no check that history could validate".into());
            }
            (Backing::Cycle, _) if !backtest.catches_enough(self.guardrails.min_catch_percent) => {
                objection = Some(format!("its check is not validated: {}", backtest.reason));
            }
            (Backing::Cycle, BacktestVerdict::Noisy) => {
                plan.drop_check("The check is too noisy, so only the sentence is staged.".into())?;
            }
            (Backing::Cycle, _) => {}
        }
        plan.backtest = Some(backtest);
        Ok(objection)
    }
}

fn compile(rule: Rule) -> Result<Checker> {
    let hint = "nothing was staged; see docs/rules.md for the forms of a check";
    Ok(Checker::new(rule).map_err(|flaw| Refusal::new(flaw.cause, hint))?)
}

fn refuted(reason: &str) -> String {
    format!("history speaks against a check for it ({reason}); --no-check stages the sentence alone")
}

/// Whether a derived check would cry wolf. What breaks a rule that the team wrote down is no false alarm, however much
/// of it was merged. But no check can tell a comment that narrates from one that explains.
fn is_too_noisy(plan: &RulePlan, request: &RuleRequest<'_>, counts: FindingCounts) -> bool {
    let accepted = counts.merged.count + counts.people.count;
    if let Some(Subject::Habit { constructs, .. }) = request.item.map(|item| &item.finding.subject)
        && constructs.iter().any(syntax::is_plain_comment)
    {
        return accepted > counts.fixed;
    }
    plan.already_stated.is_none() && accepted > counts.fixed * MAX_ACCEPTED_PER_FIXED
}

/// Most checks that models write are wrong, so one stays only if something shows it to be right.
fn why_unproven(backtest: &Backtest, has_example: bool) -> Option<String> {
    match backtest.verdict {
        BacktestVerdict::Unchecked => None,
        BacktestVerdict::Refuted | BacktestVerdict::Noisy => Some(backtest.reason.clone()),
        _ if backtest.caught == 0 && !has_example => Some("nothing in history bears it out".into()),
        _ => None,
    }
}
