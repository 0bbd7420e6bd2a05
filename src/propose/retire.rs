//! Taking a rule out: its file, its cases, and its line in every block.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Step;
use super::files::damaged_block;
use super::proposals::{Entry, Kind, Risk};
use crate::domain::{Class, Oid, Unreadable};
use crate::eval::{Cases, case_path};
use crate::git::{FileEntry, Repo};
use crate::rules::instructions::Instructions;
use crate::rules::{Rule, block};

pub fn retire(repo: &Repo, tree: Oid, path: &str, rule: &Rule, reason: Option<&str>) -> Result<Step> {
    let mut files = BTreeMap::from([(path.to_owned(), None)]);
    for case in Cases::load(repo, tree)?.all.values().filter(|case| case.rule.as_ref() == Some(&rule.id)) {
        files.extend(repo.file(tree, &case_path(case.id))?.map(|_| (case_path(case.id), None)));
    }
    let may_state_it = |file: &FileEntry| match repo.text(file.blob) {
        Ok(text) => text.as_str().contains("git-improve:"),
        Err(why) => why != Unreadable::Binary,
    };
    for file in Instructions::read(repo, tree)?.files.into_iter().filter(may_state_it) {
        let old = repo.bytes_to_edit(&file.path, file.blob)?;
        let new = block::remove(&file.path, &old, &rule.id).map_err(damaged_block)?;
        files.extend((new != old).then(|| (file.path.to_string(), Some(new).filter(|new| !new.is_empty()))));
    }
    let by_hand = rule.stated_in.0.iter().filter(|file| !files.contains_key(*file));
    let notes: Vec<String> = by_hand.map(|file| format!("What people wrote in {file} stays.")).collect();
    let title = format!("Retire rule {}", rule.id);
    Ok(Step {
        body: [
            vec![
                format!("It said: {}", rule.text.trim()),
                reason.map(|reason| format!("Why: {reason}")).unwrap_or_default(),
            ],
            notes.clone(),
        ]
        .concat(),
        files,
        entry: Entry {
            rule: Some(rule.id.clone()),
            notes,
            ..Entry::new(Kind::Retirement, title, Class::RuleHealth, Risk::Medium, path.into())
        },
    })
}
