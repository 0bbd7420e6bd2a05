//! Running cases against the rules at HEAD, and deciding on them.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Workspace;
use crate::domain::Refusal;
use crate::eval::run::evaluate;
use crate::eval::trace::TraceJudge;
use crate::eval::{Case, EvalRun};
use crate::history::Progress;
use crate::rules::RuleSet;

impl Workspace {
    /// Runs cases. Those from transcripts are judged by the later runs in `traces`, or else by this repository's.
    pub fn run_cases(
        &self,
        cases: &[&Case],
        rules: &RuleSet,
        traces: &[PathBuf],
        progress: &dyn Progress,
    ) -> Result<EvalRun> {
        let repo = &self.repo;
        // Findings take time to gather, and only a case from a transcript needs them.
        let needs_findings = cases.iter().any(|case| case.trace.is_some());
        let store = if needs_findings { Some(self.findings(progress)?) } else { None };
        let trace_judge =
            store.as_ref().map(|store| TraceJudge { repo, store, rules, settings: &self.settings.scan, traces });
        let mut results = Vec::new();
        for case in cases {
            results.push(evaluate(case, rules, self.settings.judge.as_deref(), trace_judge.as_ref()));
        }
        Ok(EvalRun { head: self.head.id, at: repo.now(), results })
    }

    /// Refuses in an agent's shell, since only a person may accept or reject a case.
    pub fn ensure_may_rule_on_cases(&self) -> Result<()> {
        if let Some(agent) = self.identities()?.marks.agent_in_environment() {
            let cause = format!("only a person may accept or reject a case, and this shell is {agent}'s");
            bail!(Refusal::new(cause, "run this in your own terminal"));
        }
        Ok(())
    }
}
