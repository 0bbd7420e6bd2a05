//! When a proposal's branch may be created, replaced or deleted.

use anyhow::{Result, bail, ensure};

use super::ProposalStep;
use super::proposals::{self, DropEvent, Proposal, ProposalItem, ProposalKind};
use crate::domain::{FindingId, Oid, Refusal};
use crate::git::{Commit, Repo};
use crate::history::TOOL_TRAILER;
use crate::ledger::{Damage, Ledger, LedgerScope, Record};
use crate::rules::{Rule, RuleId};

/// The same steps always give the same name, so that staging them again replaces their branch.
pub fn default_branch(steps: &[ProposalStep]) -> String {
    if let [only] = steps
        && let Some(rule) = &only.entry.rule
    {
        let prefix = match only.entry.kind {
            ProposalKind::Retirement => "retire-",
            // Git would take `improve/log` for the ledger's ref, and merge that.
            _ if rule.as_str() == "log" => "rule-",
            _ => "",
        };
        return format!("improve/{prefix}{rule}");
    }
    // Several findings may have their setting in the same file.
    if let [only] = steps
        && let (ProposalKind::Setting, Some(finding)) = (only.entry.kind, only.entry.finding)
    {
        return format!("improve/setting-{finding:.6}");
    }
    let markers: Vec<&str> = steps.iter().map(|step| step.entry.marker.as_str()).collect();
    format!("improve/proposal-{:.6}", FindingId::of(&markers))
}

/// Whether git would take a branch's name to mean the ledger, once that exists.
fn is_name_of_ledger(branch: &str) -> bool {
    LedgerScope::Shared.reference() == format!("refs/{branch}")
}

/// Checks that a branch could be staged, and returns the proposal that is on it now.
pub(super) fn ensure_free(repo: &Repo, branch: &str) -> Result<Option<Proposal>> {
    let hint = "choose another with --branch";
    ensure!(repo.is_branch_name(branch), Refusal::new(format!("{branch:?} is not a valid branch name"), hint));
    let is_unambiguous = !is_name_of_ledger(branch) && repo.reference(&format!("refs/{branch}"))?.is_none();
    ensure!(is_unambiguous, Refusal::new(format!("git would take {branch} to mean refs/{branch}"), hint));
    let reference = format!("refs/heads/{branch}");
    for (other, _) in repo.references(&["refs/heads/"])? {
        if other.starts_with(&format!("{reference}/")) || reference.starts_with(&format!("{other}/")) {
            bail!(Refusal::new(format!("git cannot have a branch {branch} beside {other}"), hint));
        }
    }
    let tip = repo.reference(&reference)?;
    // A corrupt record is safe to pass over here: without its record, a branch is left alone.
    let recorded: Vec<Proposal> = Ledger::open(repo, LedgerScope::Shared)?.all(&mut Damage::new())?;
    let current = recorded.into_iter().find(|proposal| proposal.branch == branch && Some(proposal.tip) == tip);
    ensure_untouched(repo, branch, tip, current.as_ref())?;
    Ok(current)
}

/// A branch may be replaced or deleted only while it is exactly as it was staged, and no work tree is using it.
fn ensure_untouched(repo: &Repo, branch: &str, tip: Option<Oid>, staged: Option<&Proposal>) -> Result<()> {
    if let Some(usage) = repo.branch_use(branch)? {
        let hint = "it was left alone; finish with it first, or use another --branch";
        bail!(Refusal::new(format!("{branch} is {usage}"), hint));
    }
    let Some(tip) = tip else { return Ok(()) };
    // A record can come from anyone's ledger, so the commit itself must also show that this tool made it.
    let is_as_staged =
        staged.is_some_and(|proposal| proposal.tip == tip) && repo.commit(tip)?.message.contains(TOOL_TRAILER);
    let hint = "it was left alone; use another --branch, or delete it yourself";
    ensure!(is_as_staged, Refusal::new(format!("{branch} has commits that git-improve did not make"), hint));
    Ok(())
}

/// New steps may replace a proposal only if each of its commits has landed or is being staged again.
pub(super) fn ensure_superseded(repo: &Repo, head: &Commit, earlier: &Proposal, steps: &[ProposalStep]) -> Result<()> {
    let accepted = proposals::accepted_items(repo, head, earlier)?;
    let staged_tree = repo.commit(earlier.tip)?.tree;
    for (item, is_accepted) in earlier.items.iter().zip(accepted) {
        let mut is_superseded = is_accepted;
        for step in steps {
            is_superseded = is_superseded || restages(repo, staged_tree, item, step)?;
        }
        let branch = &earlier.branch;
        ensure!(
            is_superseded,
            Refusal::new(
                format!("{branch} holds another proposal, which would be lost: {}", item.title),
                format!("use another --branch or --name, merge it, or run: git improve proposals drop {branch}")
            )
        );
    }
    Ok(())
}

/// Whether a step is a new version of an item whose files are in `tree`.
fn restages(repo: &Repo, tree: Oid, item: &ProposalItem, step: &ProposalStep) -> Result<bool> {
    let new = &step.entry;
    if item.finding.is_some() && new.finding.is_some() {
        return Ok(item.finding == new.finding);
    }
    if item.marker != new.marker {
        return Ok(false);
    }
    let adds_rule = |kind| matches!(kind, ProposalKind::Rule | ProposalKind::Check);
    if !(adds_rule(item.kind) && adds_rule(new.kind)) {
        return Ok(item.kind == new.kind || (item.kind.is_refinement() && new.kind.is_refinement()));
    }
    // An id that nobody chose is only the first words of a sentence, and two different rules can share those.
    let (Some(old_file), Some(new_rule)) = (repo.file_text(tree, &item.marker)?, step.added_rule()) else {
        return Ok(false);
    };
    let old_rule: Rule = serde_saphyr::from_str(old_file.as_str())?;
    let is_id_chosen = RuleId::from_words(&new_rule.text).as_ref() != Some(&new_rule.id);
    Ok(is_id_chosen || old_rule.text == new_rule.text)
}

pub(super) fn move_branch(repo: &Repo, branch: &str, old: Option<Oid>, new: Option<Oid>) -> Result<()> {
    let is_swapped = repo.swap_ref(&format!("refs/heads/{branch}"), old, new)?;
    ensure!(is_swapped, Refusal::new(format!("{branch} moved meanwhile"), "try again"));
    Ok(())
}

/// Deletes a proposal's branch, and records that the proposal was not wanted.
pub fn drop_proposal(repo: &Repo, proposal: &Proposal, dry_run: bool) -> Result<()> {
    let branch = &proposal.branch;
    let tip = repo.reference(&format!("refs/heads/{branch}"))?;
    ensure_untouched(repo, branch, tip, Some(proposal))?;
    if dry_run {
        return Ok(());
    }
    // The branch goes first: a drop that was not recorded can be repeated, but a record cannot be taken back.
    if tip.is_some() {
        move_branch(repo, branch, tip, None)?;
    }
    Ledger::append(repo, LedgerScope::Shared, &format!("Drop {branch}"), |_| {
        Ok(vec![Record::new(&DropEvent { proposal: proposal.id })?])
    })?;
    Ok(())
}
