//! The remedy for each finding on the agenda. It is the plan that `propose` or `revise` would follow for that finding.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::overwrite::ensure_safe_to_change;
use super::proposals::{self, DropEvent, Proposal};
use super::revise::Repairer;
use super::{Proposer, RuleWording, written};
use crate::agenda::{FindingStore, TriagedFinding};
use crate::cache::{Cache, Key};
use crate::domain::defect::Cause;
use crate::domain::{Finding, FindingId, Remedy, RemedyKind, Status, Subject};
use crate::git::{Commit, Repo};
use crate::history::History;
use crate::ledger::revision::RepairStrategy;
use crate::ledger::{Damage, Ledger, LedgerScope};
use crate::rules::outcome::backtest::Backtester;
use crate::rules::outcome::state::RuleState;
use crate::settings::Settings;

#[derive(Serialize, Deserialize)]
struct PlannedRemedy {
    finding: FindingId,
    remedy: Remedy,
    /// The files that it would add. What stands in their way in a work tree cannot be cached.
    new_files: Vec<String>,
}

/// Returns a remedy for every finding in the store. Where none can be worked out, its summary says why.
pub fn remedies(repo: &Repo, head: &Commit, settings: &Settings, store: &FindingStore) -> BTreeMap<FindingId, Remedy> {
    let planned = match cached_plans(repo, head, settings, store) {
        Ok(planned) => planned,
        Err(error) => return store.items.iter().map(|item| (item.finding.id, failed(&error))).collect(),
    };
    let mut obstacles: BTreeMap<String, Option<Remedy>> = BTreeMap::new();
    let mut remedies = BTreeMap::new();
    for PlannedRemedy { finding, mut remedy, new_files } in planned {
        for path in new_files {
            let obstacle = obstacles.entry(path).or_insert_with_key(|path| {
                ensure_safe_to_change(repo, head.tree, path).err().map(|error| failed(&error))
            });
            if let Some(obstacle) = obstacle {
                remedy = obstacle.clone();
            }
        }
        remedies.insert(finding, remedy);
    }
    remedies
}

fn failed(error: &anyhow::Error) -> Remedy {
    Remedy::none(&format!("{error:#}"))
}

fn cached_plans(repo: &Repo, head: &Commit, settings: &Settings, store: &FindingStore) -> Result<Vec<PlannedRemedy>> {
    if store.items.is_empty() {
        return Ok(Vec::new());
    }
    let ledger = Ledger::open(repo, LedgerScope::Shared)?;
    let findings: Vec<(&Finding, Status)> = store.items.iter().map(|item| (&item.finding, item.status)).collect();
    let can_repair = settings.model.command.is_some() || settings.revise.model.is_some();
    let inputs = Key::of(&(
        head.id,
        serde_json::to_string(&findings)?,
        (ledger.keys::<Proposal>()?, ledger.keys::<DropEvent>()?),
        (format!("{:?}", settings.guardrails), can_repair, settings.revise.reviser.is_some()),
    ));
    let cache = Cache::new(repo, "remedies", &inputs.to_string());
    cache.get_or_compute(repo, || {
        let started = std::time::Instant::now();
        let planned = plan_all(repo, head, settings, store)?;
        log::debug!("chose {} remedies in {:.1?}", planned.len(), started.elapsed());
        Ok(planned)
    })
}

fn plan_all(repo: &Repo, head: &Commit, settings: &Settings, store: &FindingStore) -> Result<Vec<PlannedRemedy>> {
    // A check that is derived from a finding is judged on that finding's own counts, so no history is read.
    let history = History::default();
    let min_catch_percent = settings.guardrails.min_catch_percent;
    let backtester = Backtester { repo, history: &history, head_tree: head.tree, corrections: &[], min_catch_percent };
    // The commands that list proposals name their corrupt records, and `propose` passes over them as this does.
    let earlier = proposals::track(repo, head, &mut Damage::new())?;
    let proposer = Proposer::new(store, backtester, earlier, settings.guardrails)?;
    let repairer = Repairer { repo, head, settings, rules: &proposer.rules, store, jobs: &[] };

    let mut repairs_by_file = BTreeMap::new();
    let mut planned = Vec::new();
    for item in &store.items {
        let finding = &item.finding;
        let mut new_files = Vec::new();
        let remedy = match finding.defect() {
            Some(_) if item.status == Status::Dismissed => Remedy::none("a person dismissed it"),
            Some(defect) if defect.stale => Remedy::new(RemedyKind::Manual, "run the linter again: its report is old"),
            // A linter may report thousands of lines, and those of one file are all planned alike.
            Some(defect) if matches!(defect.cause, Cause::Lint { .. } | Cause::Rule) => {
                let alike = (&finding.path, defect.cause == Cause::Rule, defect.fix.is_empty(), &defect.manual);
                repairs_by_file.entry(alike).or_insert_with(|| repair(&repairer, finding)).clone()
            }
            Some(_) => repair(&repairer, finding),
            None if let Some(remedy) = for_doubtful_rule(store, finding) => remedy,
            None => {
                let (remedy, paths) = proposer.remedy_and_paths(item);
                new_files = paths.into_iter().filter(|path| !proposer.head_files.has(path)).collect();
                remedy
            }
        };
        planned.push(PlannedRemedy { finding: finding.id, remedy, new_files });
    }
    Ok(planned)
}

/// What to do about a rule, for the finding that its state has raised.
fn for_doubtful_rule(store: &FindingStore, finding: &Finding) -> Option<Remedy> {
    let Subject::Rule { rule, .. } = &finding.subject else { return None };
    let standing = store.standing(&rule.parse().ok()?)?;
    let enforce = "run `git improve check --strict` in CI";
    let retire = format!("`git improve rules retire {rule}`");
    let step = match standing.state {
        RuleState::Lost => format!("put its sentence back, or run {retire}"),
        RuleState::Contradicted if standing.is_opposed => "keep one of the two sentences".into(),
        RuleState::Contradicted | RuleState::Unsupported => format!("{enforce}, or else {retire}"),
        RuleState::Ignored => format!("reword the rule, or {enforce}"),
        RuleState::Stale => format!("see whether it is still needed, with `git improve rules trial {rule}`"),
        RuleState::Slips | RuleState::Followed | RuleState::TooEarly | RuleState::Unchecked => return None,
    };
    Some(Remedy::new(RemedyKind::Manual, &step))
}

fn repair(repairer: &Repairer<'_>, finding: &Finding) -> Remedy {
    match repairer.plan_alone(finding).map(|plan| plan.rung) {
        Ok(Some(RepairStrategy::Mechanical)) => {
            Remedy::new(RemedyKind::Repair, "repair it with `git improve revise`, which needs no model for this")
        }
        Ok(_) => Remedy::new(RemedyKind::Repair, "have your model or agent repair it, with `git improve revise`"),
        Err(reason) => {
            log::debug!("revise would hand {} back: {reason}", finding.id);
            Remedy::new(RemedyKind::Manual, &written::summary(finding))
        }
    }
}

impl Proposer<'_> {
    /// What `propose` would do if a person named the finding, and gave no wording.
    pub(super) fn remedy(&self, item: &TriagedFinding) -> Remedy {
        self.remedy_and_paths(item).0
    }

    fn remedy_and_paths(&self, item: &TriagedFinding) -> (Remedy, Vec<String>) {
        match self.plan(item, &RuleWording::default(), true) {
            Ok(plan) => (plan.remedy(item), plan.paths()),
            Err(error) => (failed(&error), Vec::new()),
        }
    }
}
