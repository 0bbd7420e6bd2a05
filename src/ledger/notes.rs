//! Corrections and revision logs as git notes, for `git log --notes=improve`. The notes are a view: the ledger is the truth.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::revision::{Attempt, Staged};
use super::{Damage, Ledger};
use crate::domain::words::{is_deceptive, shorten};
use crate::domain::{Correction, Oid, Verdict, redact};
use crate::git::{Repo, Signature, TreeEdit};

pub const REFERENCE: &str = "refs/notes/improve";
const LINES_PER_SIDE: usize = 4;

/// Adds corrections to the notes of the commits that hold them.
pub fn mirror<'a>(repo: &Repo, corrections: impl IntoIterator<Item = &'a Correction>) -> Result<()> {
    write(repo, sections(repo, corrections), true)
}

/// Adds each item's attempts to the note of the commit that repaired it.
pub fn mirror_revision(repo: &Repo, staged: &Staged, attempts: &[Attempt]) -> Result<()> {
    write(repo, revision_sections(repo, staged, attempts), true)
}

/// Replaces the notes with what the ledger holds, and nothing else.
pub fn rebuild(repo: &Repo, ledger: &Ledger<'_>) -> Result<()> {
    let mut all = sections(repo, &ledger.all::<Correction>(&mut Damage::new())?);
    for (staged, attempts) in ledger.revisions(&mut Damage::new())? {
        for (commit, log) in revision_sections(repo, &staged, &attempts) {
            all.entry(commit).or_default().extend(log);
        }
    }
    write(repo, all, false)?;
    repo.forget_old_values(&[REFERENCE]);
    Ok(())
}

fn sections<'a>(repo: &Repo, corrections: impl IntoIterator<Item = &'a Correction>) -> BTreeMap<Oid, BTreeSet<String>> {
    let mut sections: BTreeMap<Oid, BTreeSet<String>> = BTreeMap::new();
    for one in corrections.into_iter().filter(|one| one.verdict == Verdict::Correction) {
        let mut section = format!(
            "{}:{}: {} corrected {} ({}, {})",
            one.path, one.line, one.human.name, one.agent.name, one.edit_type, one.id
        );
        for (sign, text) in [('-', &one.before), ('+', &one.after)] {
            let text = redact::redact(text);
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).take(LINES_PER_SIDE);
            section.extend(lines.map(|line| format!("\n{sign} {}", shorten(line, 120))));
        }
        let section = printable(&section);
        for commit in one.human.commit.into_iter().chain(one.landed_in).filter(|&commit| repo.has_object(commit)) {
            sections.entry(commit).or_default().insert(section.clone());
        }
    }
    sections
}

fn revision_sections(repo: &Repo, staged: &Staged, attempts: &[Attempt]) -> BTreeMap<Oid, BTreeSet<String>> {
    let section = |(&finding, &commit)| {
        let lines = attempts.iter().filter(|attempt| attempt.finding == finding).flat_map(Attempt::lines);
        let log: String = lines.map(|line| format!("\n{}", line.replace('\n', " "))).collect();
        (commit, BTreeSet::from([printable(&format!("Revision {} of finding {finding}:{log}", staged.revision))]))
    };
    staged.commits.iter().filter(|(_, commit)| repo.has_object(**commit)).map(section).collect()
}

/// `git log` shows a note as it is.
fn printable(section: &str) -> String {
    redact::redact(section).replace(is_deceptive, " ")
}

/// The notes have no history of their own, so a purged excerpt is gone once it leaves the tip.
fn write(repo: &Repo, sections: BTreeMap<Oid, BTreeSet<String>>, keep_existing: bool) -> Result<()> {
    loop {
        let tip = repo.reference(REFERENCE)?;
        let old_tree = tip.and_then(|tip| repo.commit(tip).ok()).map(|commit| commit.tree);
        let base = old_tree.filter(|_| keep_existing);
        let mut edits: Vec<TreeEdit> = Vec::new();
        for (commit, new) in &sections {
            let id = commit.to_string();
            let path = format!("{}/{}", &id[..2], &id[2..]);
            let existing = base.and_then(|tree| repo.file_text(tree, &path).ok().flatten()).unwrap_or_default();
            let existing = existing.as_str().trim_end().split("\n\n").filter(|section| !section.is_empty());
            let all: BTreeSet<&str> = existing.clone().chain(new.iter().map(String::as_str)).collect();
            if all.len() > existing.count() {
                edits.push((path, Some(repo.write_blob(Vec::from_iter(all).join("\n\n") + "\n")?)));
            }
        }
        if edits.is_empty() && (keep_existing || tip.is_none()) {
            return Ok(());
        }
        let tree = repo.write_tree(base, &edits)?;
        if Some(tree) == old_tree {
            return Ok(());
        }
        let commit = repo.write_commit(tree, &[], &Signature::tool(repo.now()), "Notes made from the ledger\n")?;
        if repo.swap_ref(REFERENCE, tip, Some(commit))? {
            return Ok(());
        }
    }
}
