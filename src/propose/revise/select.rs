//! Choosing the findings of one pass.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::event::Revision;
use super::job::RepairJob;
use super::verify::in_whole_file;
use crate::agenda::{FindingStore, TriagedFinding};
use crate::detect;
use crate::domain::defect::{Cause, Defect};
use crate::domain::{Class, Finding, Oid, Refusal, Status, Subject, by_prefix};
use crate::git::Repo;
use crate::history::Generated;
use crate::ledger::{Damage, Ledger, LedgerScope};
use crate::rules::{Checker, RuleSet};

pub struct SelectionFilter<'a> {
    pub ids: &'a [String],
    /// An empty list allows every class.
    pub classes: &'a [Class],
    /// The id of one of the repository's rules, or of a linter's rule.
    pub rule: Option<&'a str>,
    pub max_older: usize,
}

#[derive(Default)]
pub struct Selection {
    pub jobs: Vec<RepairJob>,
    /// How many violations from before the rule are taken on.
    pub older: usize,
    /// How many more the cap leaves out.
    pub older_left: usize,
}

pub fn select(
    repo: &Repo,
    tree: Oid,
    store: &FindingStore,
    rules: &RuleSet,
    filter: &SelectionFilter<'_>,
) -> Result<Selection> {
    if let Some(class) = filter.classes.iter().find(|class| !class.is_objective()) {
        return Err(needs_judgement(&format!("{class} findings take"), "ID").into());
    }
    let is_linter_rule = |name: &str| {
        store.items.iter().any(|item| item.finding.class == Class::External && rule_of(&item.finding) == Some(name))
    };
    let checker = match filter.rule {
        Some(name) if !is_linter_rule(name) => Some(&rules.find(name)?.1),
        _ => None,
    };
    let rule = checker.map(|checker| checker.rule.id.as_str()).or(filter.rule);
    let allows_class = |class| filter.classes.is_empty() || filter.classes.contains(&class);
    let job_for = |finding: &Finding| RepairJob {
        finding: finding.clone(),
        absorbed: store.absorbed.get(&finding.id).cloned().unwrap_or_default(),
    };
    let mut jobs: Vec<RepairJob> = Vec::new();
    for id in filter.ids {
        let job = match store.item(id) {
            Ok(item) => {
                ensure_open(item)?;
                job_for(&item.finding)
            }
            Err(unknown) => RepairJob::new(formerly_listed(repo, id)?.ok_or(unknown)?),
        };
        if jobs.iter().all(|other| other.finding.id != job.finding.id) {
            jobs.push(job);
        }
    }
    if filter.ids.is_empty() {
        jobs.extend(store.items.iter().filter(|item| is_pending(item)).map(|item| job_for(&item.finding)));
    }
    // A dead name is one finding, and is repaired section by section.
    let other_places = jobs.iter().filter_map(|job| store.other_places.get(&job.finding.id)).flatten();
    let other_jobs: Vec<RepairJob> = other_places.map(job_for).collect();
    jobs.extend(other_jobs);
    jobs.retain(|job| allows_class(job.finding.class) && rule.is_none_or(|rule| rule_of(&job.finding) == Some(rule)));

    let mut selection = Selection { jobs, ..Selection::default() };
    if let Some(checker) = checker
        && filter.ids.is_empty()
        && allows_class(Class::RuleViolation)
    {
        let listed: BTreeSet<_> = store.items.iter().map(|item| item.finding.id).collect();
        let mut older = all_violations(repo, tree, checker)?;
        older.retain(|finding| !listed.contains(&finding.id));
        selection.older = older.len().min(filter.max_older);
        selection.older_left = older.len() - selection.older;
        selection.jobs.extend(older.into_iter().take(selection.older).map(RepairJob::new));
    }
    Ok(selection)
}

pub fn is_pending(item: &TriagedFinding) -> bool {
    item.finding.class.is_objective() && item.needs_attention()
}

fn needs_judgement(what: &str, id: &str) -> Refusal {
    Refusal::new(
        format!("{what} judgement, and no check could confirm a repair"),
        format!("try: git improve propose {id}"),
    )
}

fn ensure_open(TriagedFinding { finding, status, .. }: &TriagedFinding) -> Result<()> {
    let id = format!("{:.6}", finding.id);
    ensure!(
        finding.class.is_objective(),
        needs_judgement(&format!("{id} is a {} finding, which takes", finding.class), &id)
    );
    let hint = format!("reopen it first: git improve triage {id} --status open");
    ensure!(*status != Status::Dismissed, Refusal::new(format!("a person dismissed {id}"), hint));
    Ok(())
}

fn rule_of(finding: &Finding) -> Option<&str> {
    match (&finding.subject, finding.defect().map(|defect| &defect.cause)) {
        (Subject::Rule { rule, .. }, _) | (_, Some(Cause::Lint { rule, .. })) => Some(rule),
        _ => None,
    }
}

/// Looks up a finding that was once triaged or saved, but is no longer on the agenda because its text has changed.
fn formerly_listed(repo: &Repo, prefix: &str) -> Result<Option<Finding>> {
    let ledger = Ledger::open(repo, LedgerScope::Shared)?;
    // A damaged event can only make the id unknown, which the caller reports.
    let mut damage = Damage::new();
    let saved = ledger.all::<Revision>(&mut damage)?.into_iter().flat_map(|revision| revision.agenda.items);
    let triaged = ledger.all::<Finding>(&mut damage)?;
    let known: Vec<_> =
        saved.chain(triaged.iter().map(Into::into)).filter(|listed| listed.class.is_objective()).collect();
    let Some(listed) = by_prefix(prefix, &known, |listed| listed.id.to_string())? else { return Ok(None) };
    let defect = Defect::new("", Vec::new(), Cause::Rule, "ledger");
    let path = listed.path.as_deref().unwrap_or_default();
    let blank = Finding::of_defect(listed.class, path, listed.section.as_deref(), &[], defect);
    Ok(Some(Finding { id: listed.id, title: listed.title.clone(), ..blank }))
}

/// Returns every violation of a rule in a tree, however old.
fn all_violations(repo: &Repo, tree: Oid, checker: &Checker) -> Result<Vec<Finding>> {
    let files = repo.files(tree)?;
    let generated = Generated::load(repo, tree);
    let covered = files.par_iter().filter(|file| checker.covers(&file.path) && !generated.covers(&file.path));
    let by_file: Vec<_> =
        covered.map(|file| in_whole_file(repo, &[checker], tree, &file.path)).collect::<Result<_>>()?;
    let violations: Vec<_> = by_file.into_iter().flatten().collect();
    Ok(detect::violations(&violations))
}
