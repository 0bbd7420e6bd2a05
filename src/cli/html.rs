//! Gathers what the web page shows beyond the agenda.

use anyhow::Result;

use super::{Context, Ui};
use crate::agenda::{Agenda, Board, Filter};
use crate::git::Repo;
use crate::history::History;
use crate::report::html::{Report, RuleRecord, render};
use crate::rules::effect::Effect;
use crate::rules::{Checker, RuleSet, Timeline};

pub fn page(
    context: &Context,
    ui: &Ui,
    board: &Board,
    agenda: &Agenda<'_>,
    filter: &Filter,
    show_all: bool,
) -> Result<String> {
    let (repo, head, forge) = (&context.repo, &context.head, context.forge());
    let set = RuleSet::committed(repo, head.tree)?;
    let history = if set.checkers().any(Checker::is_checked) { context.lines(ui)? } else { History::default() };
    let timeline = Timeline::read(repo, head, head.committer.time)?;
    let rules = set.rules.iter().map(|(file, checker)| {
        let arrived = timeline.start(repo, file, &checker.rule).map(|start| start.at);
        let effect = arrived.filter(|_| checker.is_checked()).map(|at| Effect::measure(repo, &history, checker, at));
        RuleRecord { rule: &checker.rule, file, arrived, effect }
    });
    let mut rules: Vec<RuleRecord<'_>> = rules.collect();
    rules.sort_by_key(|one| (one.effect.is_none(), one.arrived));
    let name = forge.as_ref().map_or_else(|| folder_name(repo), |forge| forge.project.clone());
    let at = head.committer.time;
    Ok(render(&Report { name: &name, forge: forge.as_ref(), at, board, agenda, filter, rules: &rules, show_all }))
}

/// The same in every work tree of a clone, and without the rest of its owner's path.
fn folder_name(repo: &Repo) -> String {
    let folder = repo.common_dir().canonicalize().unwrap_or_default();
    let names = folder.iter().rev().map(|name| name.to_string_lossy().trim_end_matches(".git").to_owned());
    names.take(2).find(|name| !name.is_empty()).unwrap_or_else(|| "This repository".into())
}
