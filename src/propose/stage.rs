//! The one way that a branch is made: from git objects alone, and recorded in the ledger.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::proposals::{Entry, Proposal};
use crate::domain::words::is_deceptive;
use crate::domain::{Oid, ProposalId, Refusal, redact};
use crate::git::{Commit, Repo, TreeEdit};
use crate::history::TOOL_TRAILER;
use crate::ledger::{Book, Damage, Ledger, Record};

/// One commit to make.
pub struct Step {
    pub entry: Entry,
    /// The commit message after its subject, which is the entry's title.
    pub body: Vec<String>,
    /// The new content of each file, or `None` to delete it.
    pub files: BTreeMap<String, Option<Vec<u8>>>,
}

/// Stages the steps on top of HEAD. With `dry_run`, only checks that the branch could be written.
pub fn stage(repo: &Repo, head: &Commit, branch: &str, steps: Vec<Step>, dry_run: bool) -> Result<Proposal> {
    let old_tip = ensure_free(repo, branch)?;
    let (mut tree, mut tip, mut entries) = (head.tree, head.id, Vec::new());
    for Step { mut entry, body, files } in steps {
        entry.files = files.keys().cloned().collect();
        if !dry_run {
            let write = |(path, content): (String, Option<Vec<u8>>)| {
                Ok((path, content.map(|content| repo.write_blob(content)).transpose()?))
            };
            tree = repo.edit_files(tree, &files.into_iter().map(write).collect::<Result<Vec<TreeEdit>>>()?)?;
            let paragraphs: Vec<String> =
                body.iter().filter(|paragraph| !paragraph.is_empty()).map(|paragraph| wrap(paragraph)).collect();
            let message = format!("{}\n\n{}\n\n{TOOL_TRAILER} {}\n", entry.title, paragraphs.join("\n\n"), entry.kind);
            tip = repo.commit_as_user(tree, tip, &redact::redact(&message).replace(is_deceptive, " "))?;
            entry.commit = Some(tip);
        }
        entries.push(entry);
    }
    let proposal = Proposal {
        id: ProposalId::of(&[branch, &tip.to_string()]),
        branch: branch.into(),
        base: head.id,
        tip,
        at: repo.now(),
        items: entries,
    };
    if !dry_run {
        // The record comes first: a branch without one could never be replaced.
        Ledger::append(repo, Book::Shared, &format!("Propose {branch}"), |_| Ok(vec![Record::new(&proposal)?]))?;
        move_branch(repo, branch, old_tip, Some(tip))?;
    }
    Ok(proposal)
}

pub(super) fn move_branch(repo: &Repo, branch: &str, old: Option<Oid>, new: Option<Oid>) -> Result<()> {
    let is_swapped = repo.swap_ref(&format!("refs/heads/{branch}"), old, new)?;
    ensure!(is_swapped, Refusal::new(format!("{branch} moved meanwhile"), "try again"));
    Ok(())
}

/// Checks that a branch could be staged, and returns the tip that would be replaced.
pub(super) fn ensure_free(repo: &Repo, branch: &str) -> Result<Option<Oid>> {
    ensure!(
        repo.is_branch_name(branch),
        Refusal::new(format!("{branch:?} is not a valid branch name"), "choose another with --branch")
    );
    let tip = repo.reference(&format!("refs/heads/{branch}"))?;
    let earlier: Vec<Proposal> = Ledger::open(repo, Book::Shared)?.all(&mut Damage::new())?;
    ensure_untouched(repo, branch, tip, earlier.iter().any(|one| one.branch == branch && Some(one.tip) == tip))?;
    Ok(tip)
}

/// A branch may be replaced or deleted only while it is exactly as it was staged, and nobody is on it.
pub(super) fn ensure_untouched(repo: &Repo, branch: &str, tip: Option<Oid>, is_as_staged: bool) -> Result<()> {
    let hint = "it was left alone; use another --branch, or delete it yourself";
    ensure!(!repo.is_checked_out(branch)?, Refusal::new(format!("{branch} is checked out"), hint));
    // A record can come from anyone's ledger, so it alone does not make a branch ours.
    let is_ours = |tip| is_as_staged && repo.commit(tip).is_ok_and(|commit| commit.message.contains(TOOL_TRAILER));
    ensure!(tip.is_none_or(is_ours), Refusal::new(format!("{branch} has commits that git-improve did not make"), hint));
    Ok(())
}

/// Wraps running text at 72 columns. Indented lines are quotations, and stay as they are.
fn wrap(paragraph: &str) -> String {
    let wrap_line = |line: &str| {
        let mut lines: Vec<String> = Vec::new();
        for word in line.split(' ') {
            match lines
                .last_mut()
                .filter(|last| line.starts_with(' ') || last.chars().count() + word.chars().count() < 72)
            {
                Some(last) => last.extend([" ", word]),
                None => lines.push(word.into()),
            }
        }
        lines.join("\n")
    };
    paragraph.lines().map(wrap_line).collect::<Vec<_>>().join("\n")
}
