//! The commits of an audit: one rule file for each confirmed check, and no change to any instruction file.

use anyhow::Result;

use super::result::AuditedStatement;
use crate::domain::Class;
use crate::domain::words::shorten;
use crate::propose::ProposalStep;
use crate::propose::files::rule_path;
use crate::propose::proposals::{ProposalItem, ProposalKind, Risk};
use crate::rules::{Rule, RuleId, RuleSet};

pub struct RulesToStage<'a> {
    existing: &'a RuleSet,
    added: Vec<Rule>,
    pub steps: Vec<ProposalStep>,
}

impl<'a> RulesToStage<'a> {
    pub fn new(existing: &'a RuleSet) -> Self {
        Self { existing, added: Vec::new(), steps: Vec::new() }
    }

    /// Adds a commit for the rule, unless another rule has the same check. Returns the id of whichever has it.
    pub fn add(&mut self, rule: &Rule, statement: &AuditedStatement) -> Result<RuleId> {
        let mut known = self.existing.checkers().map(|checker| &checker.rule).chain(&self.added);
        if let Some(twin) = known.find(|other| other.check == rule.check && other.paths == rule.paths) {
            return Ok(twin.id.clone());
        }
        let rule = Rule { id: self.free_id(&rule.id)?, ..rule.clone() };
        let path = rule_path(&rule.id);
        let title = format!("Add check {}", rule.id);
        self.steps.push(ProposalStep {
            entry: ProposalItem {
                rule: Some(rule.id.clone()),
                ..ProposalItem::new(ProposalKind::Check, title, Class::Convention, Risk::Low, path.clone())
            },
            body: message(statement),
            files: [(path, Some(serde_saphyr::to_string(&rule)?.into_bytes()))].into(),
        });
        let id = rule.id.clone();
        self.added.push(rule);
        Ok(id)
    }

    /// The wanted id, with a number after it if a rule has that id or a file has its path, even a broken one.
    fn free_id(&self, wanted: &RuleId) -> Result<RuleId> {
        let is_taken = |id: &RuleId| {
            let path = rule_path(id);
            self.added.iter().any(|rule| rule.id == *id)
                || self.existing.rules.iter().any(|(file, checker)| *file == path || checker.rule.id == *id)
                || self.existing.problems.iter().any(|problem| problem.path == path)
        };
        let mut id = wanted.clone();
        let mut number = 1;
        while is_taken(&id) {
            number += 1;
            id = format!("{wanted}-{number}").parse().map_err(anyhow::Error::msg)?;
        }
        Ok(id)
    }
}

fn message(statement: &AuditedStatement) -> Vec<String> {
    let AuditedStatement { path, line, text, verdict, .. } = statement;
    let mut paragraphs = vec![format!("{path}:{line} says: {text}")];
    paragraphs.push(format!("Verdict: {verdict}. {}", statement.figures().unwrap_or_default()));
    if let Some(counts) = statement.confirmation {
        paragraphs.push(format!(
            "A model drafted the check, and confirmed {} of {} of its hits. This adds no sentence, only the check.",
            counts.confirmed, counts.shown
        ));
    }
    let cited: Vec<String> =
        statement.hits.iter().map(|hit| format!("  {} {}", hit.commit.short(), shorten(&hit.place(), 100))).collect();
    paragraphs.push(format!("Evidence:\n{}", cited.join("\n")));
    paragraphs
}
