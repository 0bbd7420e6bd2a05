//! Choosing the items of one pass.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::bench::in_whole_file;
use super::{Job, Revision};
use crate::agenda::objective::Absorbed;
use crate::agenda::{Board, Item};
use crate::detect;
use crate::domain::defect::Cause;
use crate::domain::{Class, Finding, Oid, Refusal, Status, Subject, by_prefix};
use crate::git::Repo;
use crate::history::Generated;
use crate::ledger::{Book, Damage, Ledger};
use crate::rules::{Checker, RuleSet};

pub struct Wanted<'a> {
    pub ids: &'a [String],
    /// Empty for all.
    pub classes: &'a [Class],
    /// A rule of the repository's, or of a linter's.
    pub rule: Option<&'a str>,
    pub max_older: usize,
}

#[derive(Default)]
pub struct Selection {
    pub jobs: Vec<Job>,
    /// The violations from before the rule that are taken on, and those that the cap leaves.
    pub older: usize,
    pub older_left: usize,
}

pub fn select(
    repo: &Repo,
    tree: Oid,
    (board, absorbed): (&Board, &Absorbed),
    rules: &RuleSet,
    wanted: &Wanted<'_>,
) -> Result<Selection> {
    if let Some(class) = wanted.classes.iter().find(|class| !class.is_objective()) {
        return Err(needs_judgement(&format!("{class} findings take"), "ID").into());
    }
    let is_a_linters = |name: &&str| {
        board.items.iter().any(|item| item.finding.class == Class::External && rule_of(&item.finding) == Some(name))
    };
    let checker = wanted
        .rule
        .filter(|name| !is_a_linters(name))
        .map(|name| rules.find(name))
        .transpose()?
        .map(|(_, checker)| checker);
    let rule = checker.map(|checker| checker.rule.id.as_str()).or(wanted.rule);
    let is_of_class = |class| wanted.classes.is_empty() || wanted.classes.contains(&class);
    let job = |item: &Item| Job {
        absorbed: absorbed.get(&item.finding.id).cloned().unwrap_or_default(),
        ..Job::new(item.finding.clone())
    };
    let mut selection = Selection::default();
    for id in wanted.ids {
        let job = match board.item(id) {
            Ok(item) => ensure_open(item).map(|()| job(item))?,
            Err(unknown) => formerly_listed(repo, id)?.map(Job::new).ok_or(unknown)?,
        };
        selection.jobs.extend(selection.jobs.iter().all(|other| other.item.id != job.item.id).then_some(job));
    }
    if wanted.ids.is_empty() {
        selection.jobs.extend(board.items.iter().filter(|item| is_pending(item)).map(job));
    }
    selection
        .jobs
        .retain(|job| is_of_class(job.item.class) && rule.is_none_or(|rule| rule_of(&job.item) == Some(rule)));
    if let Some(checker) = checker.filter(|_| wanted.ids.is_empty() && is_of_class(Class::RuleViolation)) {
        let listed: BTreeSet<_> = board.items.iter().map(|item| item.finding.id).collect();
        let mut older = everywhere(repo, tree, checker)?;
        older.retain(|one| !listed.contains(&one.id));
        selection.older = older.len().min(wanted.max_older);
        selection.older_left = older.len() - selection.older;
        selection.jobs.extend(older.into_iter().take(selection.older).map(Job::new));
    }
    Ok(selection)
}

pub fn is_pending(item: &Item) -> bool {
    item.finding.class.is_objective() && item.needs_attention()
}

fn needs_judgement(what: &str, id: &str) -> Refusal {
    Refusal::new(
        format!("{what} judgement, and no check could confirm a repair"),
        format!("try: git improve propose {id}"),
    )
}

fn ensure_open(Item { finding, status, .. }: &Item) -> Result<()> {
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

/// An item that was triaged or saved once, and whose text has changed since.
fn formerly_listed(repo: &Repo, prefix: &str) -> Result<Option<Finding>> {
    let (ledger, mut damage) = (Ledger::open(repo, Book::Shared)?, Damage::new());
    let saved = ledger.all::<Revision>(&mut damage)?.into_iter().flat_map(|revision| revision.agenda.items);
    let triaged = ledger.all::<Finding>(&mut damage)?;
    let listed: Vec<_> = saved.chain(triaged.iter().map(Into::into)).filter(|one| one.class.is_objective()).collect();
    Ok(by_prefix(prefix, &listed, |one| one.id.to_string())?.map(|one| {
        let defect = crate::domain::defect::Defect::new("", Vec::new(), Cause::Rule, "ledger");
        let blank =
            Finding::of_defect(one.class, one.path.as_deref().unwrap_or_default(), one.section.as_deref(), &[], defect);
        Finding { id: one.id, title: one.title.clone(), ..blank }
    }))
}

fn everywhere(repo: &Repo, tree: Oid, checker: &Checker) -> Result<Vec<Finding>> {
    let (files, generated) = (repo.files(tree)?, Generated::load(repo, tree));
    let covered = files.par_iter().filter(|file| checker.covers(&file.path) && !generated.covers(&file.path));
    let found: Vec<_> = covered.flat_map_iter(|file| in_whole_file(repo, &[checker], tree, &file.path)).collect();
    Ok(detect::violations(&found))
}
