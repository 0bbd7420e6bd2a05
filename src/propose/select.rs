//! Going through the findings, and adding a step for each one or the reason that it gets none.

use anyhow::Result;

use super::plan::Plan;
use super::rule_plan::{Backing, RuleRequest};
use super::rule_step::StepOrReason;
use super::{Proposer, RuleWording, SkippedFinding, draft, written};
use crate::agenda::TriagedFinding;
use crate::domain::{Class, FindingId, Refusal};

impl Proposer<'_> {
    /// Proposes with no ids, as a nightly job does: only what is current, what history validates, and what was never
    /// proposed before.
    pub fn cycle(&mut self) -> Result<()> {
        for item in &self.store.items {
            let class = item.finding.class;
            if item.needs_attention() && item.current && !class.is_objective() && class != Class::RuleHealth {
                self.consider(item, &RuleWording::default(), false)?;
            }
        }
        Ok(())
    }

    /// Adds a step for a finding, or the reason that it gets none. `is_named` says that a person gave its id.
    pub fn consider(&mut self, item: &TriagedFinding, wording: &RuleWording, is_named: bool) -> Result<()> {
        let finding = &item.finding;
        let evidence = self.store.corrections_of(finding);
        let is_private = self.store.rests_on_private_evidence(item);
        let mut wording = wording.clone();
        // A person who rewords what a private transcript says may not want its words in the rule's id either.
        if wording.name.is_none() && is_private {
            wording.name = draft::by_hand(&wording).map(|rule| rule.id);
        }
        let mut decision = match self.plan(item, &wording, is_named)? {
            Plan::Manual(advice) => Err(format!("a person has to do this: {advice}")),
            Plan::Refused(reason) => Err(reason),
            Plan::Rule(plan) => Ok(self.commit_rule(*plan, Some(item), &evidence, None)?),
            _ if !is_named => Err("it needs something other than a rule".into()),
            Plan::Setting(plan) => Ok(self.commit_setting(plan, item, &evidence)),
            Plan::Written => {
                // The detail may quote evidence that must stay in this clone.
                let mut quotable = finding.clone();
                if is_private {
                    quotable.detail.clear();
                }
                Ok(written::proposal(&quotable, &evidence))
            }
        };
        if !is_named
            && let Err(reason) = &mut decision
            && self.remedy(item).kind.command().is_some()
        {
            *reason += &format!("; to stage it anyway, run: git improve propose {:.6}", finding.id);
        }
        self.record(decision, Some(finding.id), &finding.title);
        Ok(())
    }

    /// Adds a step for a rule that a person wrote on the command line, or the reason that it gets none.
    pub fn by_hand(&mut self, wording: &RuleWording) -> Result<()> {
        let rule = draft::by_hand(wording)
            .ok_or_else(|| Refusal::new("a rule needs a sentence", "add --text, or name a finding"))?;
        let title = rule.text.clone();
        let request = RuleRequest { item: None, evidence: &[], counts: None, backing: Backing::Named };
        let decision = self.rule_step(rule, &request, None)?;
        self.record(decision, None, &title);
        Ok(())
    }

    fn record(&mut self, decision: StepOrReason, finding: Option<FindingId>, title: &str) {
        match decision {
            Ok(step) => self.steps.push(step),
            Err(reason) => {
                log::debug!("not staging {finding:?}: {reason}");
                self.skipped.push(SkippedFinding { finding, title: title.into(), reason });
            }
        }
    }
}
