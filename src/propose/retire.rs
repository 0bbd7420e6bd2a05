//! Taking a rule out: its file, its cases, and its line in every block.

use std::collections::BTreeMap;

use anyhow::Result;

use super::ProposalStep;
use super::files::damaged_block;
use super::proposals::{ProposalItem, ProposalKind, Risk};
use crate::domain::{Class, Oid, Unreadable};
use crate::eval::{Cases, case_path};
use crate::git::{FileEntry, Repo};
use crate::instructions::files::Instructions;
use crate::instructions::placement::is_only_preamble;
use crate::rules::file::block;
use crate::rules::{Rule, RuleId, RuleSet};

/// The commit that removes the rule whose file is at `path`.
pub fn retire(repo: &Repo, tree: Oid, path: &str, rule: &Rule, reason: Option<&str>) -> Result<ProposalStep> {
    let mut files = BTreeMap::from([(path.to_owned(), None)]);
    for case in Cases::load(repo, tree)?.all.values() {
        let case_file = case_path(case.id);
        if case.rule.as_ref() == Some(&rule.id) && repo.file(tree, &case_file)?.is_some() {
            files.insert(case_file, None);
        }
    }

    let instructions = Instructions::read(repo, tree)?;
    let rules = RuleSet::committed(repo, tree)?;
    let has_check = |id: &RuleId| rules.checkers().any(|other| other.rule.id == *id && other.rule.check.is_some());
    let generated = |path: &str| instructions.generated.iter().find(|generated| generated.path == path);
    for file in &instructions.files {
        if generated(&file.path).is_some() || !may_have_block(repo, file) {
            continue;
        }
        let old = repo.bytes_to_edit(&file.path, file.blob)?;
        let new = block::remove(&file.path, &old, &rule.id).map_err(damaged_block)?;
        if new != old {
            let new = block::update_reminder(&file.path, &old, &new, has_check).map_err(damaged_block)?;
            // A file that was there only for the block goes with it.
            files.insert(file.path.to_string(), Some(new).filter(|new| !is_only_preamble(&file.path, new)));
        }
    }

    let mut notes = Vec::new();
    for file in rule.stated_in.0.iter().filter(|file| !files.contains_key(*file)) {
        notes.push(match generated(file) {
            Some(output) => format!("{output}, and is not edited: after merging, {}.", output.generator.rerun()),
            None => format!("What people wrote in {file} stays."),
        });
    }
    let mut body = vec![format!("It said: {}", rule.text.trim())];
    body.extend(reason.map(|reason| format!("Why: {reason}")));
    body.extend(notes.clone());
    let title = format!("Retire rule {}", rule.id);
    let entry = ProposalItem::new(ProposalKind::Retirement, title, Class::RuleHealth, Risk::Medium, path.into());
    Ok(ProposalStep { entry: ProposalItem { rule: Some(rule.id.clone()), notes, ..entry }, body, files })
}

/// A file that is too large or missing may have one, so the attempt to edit it reports that.
fn may_have_block(repo: &Repo, file: &FileEntry) -> bool {
    match repo.text(file.blob) {
        Ok(text) => text.as_str().contains("git-improve:"),
        Err(why) => why != Unreadable::Binary,
    }
}
