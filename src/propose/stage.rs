//! The one way that a proposal's branch is made: from git objects alone, with a record in the ledger.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::ProposalStep;
pub(super) use super::branch::ensure_free;
use super::branch::{ensure_superseded, move_branch};
use super::overwrite::ensure_safe_to_change;
use super::proposals::Proposal;
use crate::domain::words::is_deceptive;
use crate::domain::{Oid, ProposalId, redact};
use crate::git::{Commit, Repo, TreeEdit};
use crate::history::TOOL_TRAILER;
use crate::instructions::files::Instructions;
use crate::ledger::{Ledger, LedgerScope, Record};

const MESSAGE_COLUMNS: usize = 72;

/// Stages the steps on top of HEAD, one commit each. With `dry_run`, only checks that the branch could be written.
pub fn stage(repo: &Repo, head: &Commit, branch: &str, steps: Vec<ProposalStep>, dry_run: bool) -> Result<Proposal> {
    let earlier = ensure_free(repo, branch)?;
    if let Some(earlier) = &earlier {
        ensure_superseded(repo, head, earlier, &steps)?;
    }
    let changed_paths: BTreeSet<&String> = steps.iter().flat_map(|step| step.files.keys()).collect();
    for path in changed_paths {
        ensure_safe_to_change(repo, head.tree, path)?;
    }

    let instructions = Instructions::read(repo, head.tree)?;
    let mut tree = head.tree;
    let mut tip = head.id;
    let mut items = Vec::new();
    for ProposalStep { mut entry, mut body, files } in steps {
        entry.files = files.keys().cloned().collect();
        for note in files.keys().filter_map(|path| instructions.regeneration_note(path)) {
            body.push(note.clone());
            entry.notes.push(note);
        }
        if !dry_run {
            tree = write_files(repo, tree, files)?;
            let message = format!("{}\n\n{}\n\n{TOOL_TRAILER} {}\n", entry.title, paragraphs(&body), entry.kind);
            tip = repo.commit_as_user(tree, tip, &redact::redact(&message).replace(is_deceptive, " "))?;
            entry.commit = Some(tip);
        }
        items.push(entry);
    }
    let id = ProposalId::of(&[branch, &tip.to_string()]);
    let proposal = Proposal { id, branch: branch.into(), base: head.id, tip, at: repo.now(), items };
    if !dry_run {
        // The record comes first, because a branch without one could never be replaced.
        Ledger::append(repo, LedgerScope::Shared, &format!("Propose {branch}"), |_| Ok(vec![Record::new(&proposal)?]))?;
        move_branch(repo, branch, earlier.map(|earlier| earlier.tip), Some(tip))?;
    }
    Ok(proposal)
}

/// Returns `tree` with the files written or deleted.
fn write_files(repo: &Repo, tree: Oid, files: BTreeMap<String, Option<Vec<u8>>>) -> Result<Oid> {
    let mut edits: Vec<TreeEdit> = Vec::new();
    for (path, content) in files {
        let blob = content.map(|content| repo.write_blob(content)).transpose()?;
        edits.push((path, blob));
    }
    repo.edit_files(tree, &edits)
}

fn paragraphs(body: &[String]) -> String {
    let mut wrapped = Vec::new();
    for paragraph in body.iter().filter(|paragraph| !paragraph.is_empty()) {
        let lines: Vec<String> = paragraph.lines().map(wrap).collect();
        wrapped.push(lines.join("\n"));
    }
    wrapped.join("\n\n")
}

/// Wraps running text. An indented line is a quotation, and stays as it is.
fn wrap(line: &str) -> String {
    if line.starts_with(' ') {
        return line.into();
    }
    let mut lines: Vec<String> = Vec::new();
    for word in line.split(' ') {
        match lines.last_mut() {
            Some(last) if last.chars().count() + word.chars().count() < MESSAGE_COLUMNS => last.extend([" ", word]),
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n")
}
