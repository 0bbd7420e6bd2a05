//! Gathering what the HTML report shows beyond the agenda.

use anyhow::Result;

use super::Workspace;
use crate::agenda::{Agenda, Filter, FindingStore};
use crate::git::Repo;
use crate::history::{History, Progress};
use crate::report::html::{HtmlReport, RuleRecord, render};
use crate::rules::outcome::effect::Effect;
use crate::rules::outcome::survey::Surveyor;
use crate::rules::{Checker, RuleSet};

impl Workspace {
    pub fn html_report(
        &self,
        progress: &dyn Progress,
        store: &FindingStore,
        agenda: &Agenda<'_>,
        filter: &Filter,
        show_all: bool,
    ) -> Result<String> {
        let repo = &self.repo;
        let at = self.head.committer.time;
        let set = RuleSet::committed(repo, self.head.tree)?;
        // Only the effect of a check needs history.
        let history =
            if set.checkers().any(Checker::is_checked) { self.history(progress)? } else { History::default() };
        let surveyor = Surveyor::new(repo, &history);
        let mut rules = Vec::new();
        for (file, checker) in &set.rules {
            let arrived = store.standing(&checker.rule.id).map(|standing| standing.start.at);
            let effect = arrived.filter(|_| checker.is_checked()).map(|at| Effect::of(&surveyor, checker, at));
            rules.push(RuleRecord { rule: &checker.rule, file, arrived, effect });
        }
        rules.sort_by_key(|record| (record.effect.is_none(), record.arrived));
        let forge = self.forge();
        let name = forge.as_ref().map_or_else(|| folder_name(repo), |forge| forge.project.clone());
        Ok(render(&HtmlReport {
            name: &name,
            forge: forge.as_ref(),
            at,
            store,
            agenda,
            filter,
            rules: &rules,
            show_all,
        }))
    }
}

/// Names a clone by its folder. The name is the same in every work tree, and leaves out the rest of the owner's path.
fn folder_name(repo: &Repo) -> String {
    let git_directory = repo.common_dir().canonicalize().unwrap_or_default();
    for name in git_directory.iter().rev().take(2) {
        let name = name.to_string_lossy();
        let name = name.trim_end_matches(".git");
        if !name.is_empty() {
            return name.to_owned();
        }
    }
    "This repository".into()
}
