//! Corrections and revision logs as git notes, for `git log --notes=improve`.
//!
//! The notes are a view, and the ledger is the truth. A person may add notes under the same ref, so only the
//! paragraphs that this module wrote are ever replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::log::{Log, LogRef};
use super::revision::{Attempt, Staged};
use super::view::{Damage, Ledger, LedgerScope};
use crate::domain::words::{is_deceptive, shorten};
use crate::domain::{Correction, Oid, Verdict, redact};
use crate::git::{Repo, Signature, TreeEdit};

const REFERENCE: &str = "refs/notes/improve";
const LINES_PER_SIDE: usize = 4;

/// The paragraphs of each commit's note.
type Paragraphs = BTreeMap<Oid, BTreeSet<String>>;

/// What becomes of the paragraphs that this module wrote earlier.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Earlier {
    Keep,
    Replace,
}

/// Adds corrections to the notes of the commits that hold them. Notes leave with `git push --mirror`, so those that
/// are withheld or purged are left out.
pub fn mirror<'a>(repo: &Repo, corrections: impl IntoIterator<Item = &'a Correction>) -> Result<()> {
    let shared = shared_events(repo)?;
    let mut recorded = Vec::new();
    for correction in corrections {
        // `doctor` names a corrupt correction, and it gets no note.
        recorded.extend(shared.about::<Correction>(correction.id.into(), &mut Damage::new())?);
    }
    write(repo, &correction_paragraphs(repo, &recorded), Earlier::Keep)
}

/// Adds each finding's attempts to the note of the commit that repaired it.
pub fn mirror_revision(repo: &Repo, staged: &Staged, attempts: &[Attempt]) -> Result<()> {
    let mut paragraphs = Paragraphs::new();
    add_revision(&mut paragraphs, repo, staged, attempts);
    write(repo, &paragraphs, Earlier::Keep)
}

/// Replaces this module's paragraphs with what the ledger holds now.
pub fn rebuild(repo: &Repo) -> Result<()> {
    let corrections: Vec<Correction> = shared_events(repo)?.all(&mut Damage::new())?;
    let mut paragraphs = correction_paragraphs(repo, &corrections);
    for (staged, attempts) in Ledger::open(repo, LedgerScope::Shared)?.revisions(&mut Damage::new())? {
        add_revision(&mut paragraphs, repo, &staged, &attempts);
    }
    write(repo, &paragraphs, Earlier::Replace)
}

fn shared_events(repo: &Repo) -> Result<Ledger<'_>> {
    Ok(Ledger::of_one_log(repo, Log::open(repo, LogRef::Shared)?))
}

fn correction_paragraphs(repo: &Repo, corrections: &[Correction]) -> Paragraphs {
    let mut paragraphs = Paragraphs::new();
    for correction in corrections.iter().filter(|correction| correction.verdict == Verdict::Correction) {
        let Correction { path, line, human, agent, edit_type, id, .. } = correction;
        let heading = format!("{path}:{line}: {} corrected {} ({edit_type}, {id})", human.name, agent.name);
        let mut paragraph = heading.replace('\n', " ");
        for (sign, text) in [('-', &correction.before), ('+', &correction.after)] {
            for line in text.lines().map(str::trim).filter(|line| !line.is_empty()).take(LINES_PER_SIDE) {
                paragraph.push_str(&format!("\n{sign} {}", shorten(line, 120)));
            }
        }
        for commit in human.commit.into_iter().chain(correction.landed_in) {
            if repo.has_object(commit) {
                paragraphs.entry(commit).or_default().insert(printable(&paragraph));
            }
        }
    }
    paragraphs
}

fn add_revision(paragraphs: &mut Paragraphs, repo: &Repo, staged: &Staged, attempts: &[Attempt]) {
    for (&finding, &commit) in &staged.commits {
        if !repo.has_object(commit) {
            continue;
        }
        let mut paragraph = format!("Revision {} of finding {finding}:", staged.revision);
        for line in attempts.iter().filter(|attempt| attempt.finding == finding).flat_map(Attempt::lines) {
            paragraph.push_str(&format!("\n{}", line.replace('\n', " ")));
        }
        paragraphs.entry(commit).or_default().insert(printable(&paragraph));
    }
}

/// `git log` shows a note as it is, so a note must hold no secret and no control character.
fn printable(paragraph: &str) -> String {
    redact::redact(paragraph).replace(is_deceptive, " ")
}

/// One commit's note, divided by who wrote it.
#[derive(Default, PartialEq)]
struct GitNote {
    by_people: Vec<String>,
    by_tool: BTreeSet<String>,
}

impl GitNote {
    fn parse(text: &str) -> Self {
        static OURS: LazyLock<Regex> = LazyLock::new(|| {
            let correction = r".*:[0-9]+: .* corrected .* \([a-z_]+, [0-9a-f]{12}\)(\n[-+] .*)*";
            let attempt =
                r"(mechanical: |model: |reviser: |stale: |escalated: |unverified: |failed: |  ran |  cost ).*";
            let revision = format!(r"Revision [0-9a-f]{{12}} of finding [0-9a-f]{{12}}:(\n{attempt})*");
            Regex::new(&format!(r"\A({correction}|{revision})(\n|\z)")).expect("the pattern is valid")
        });
        let mut note = Self::default();
        for paragraph in text.trim_end().split("\n\n") {
            let our_end = OURS.find(paragraph).map_or(0, |found| found.end());
            let (ours, theirs) = paragraph.split_at(our_end);
            if !ours.is_empty() {
                note.by_tool.insert(ours.trim_end_matches('\n').to_owned());
            }
            if !theirs.is_empty() {
                note.by_people.push(theirs.to_owned());
            }
        }
        note
    }

    /// The text of the note, or `None` if nothing is left of it.
    fn text(&self) -> Option<String> {
        let paragraphs: Vec<&str> = self.by_people.iter().chain(&self.by_tool).map(String::as_str).collect();
        (!paragraphs.is_empty()).then(|| paragraphs.join("\n\n") + "\n")
    }
}

/// The notes get no history of their own, so a purged excerpt is gone once it leaves the tip.
fn write(repo: &Repo, paragraphs: &Paragraphs, earlier: Earlier) -> Result<()> {
    if paragraphs.is_empty() && earlier == Earlier::Keep {
        return Ok(());
    }
    loop {
        let tip = repo.reference(REFERENCE)?;
        let tree = tip.map(|tip| repo.commit(tip)).transpose()?.map(|commit| commit.tree);
        let edits = edits(repo, tree, paragraphs, earlier)?;
        if edits.is_empty() {
            return Ok(());
        }
        let tree = repo.write_tree(tree, &edits)?;
        let commit = repo.write_commit(tree, &[], &Signature::tool(repo.now()), "Notes made from the ledger\n")?;
        if repo.swap_ref(REFERENCE, tip, Some(commit))? {
            if earlier == Earlier::Replace {
                repo.forget_old_values(&[REFERENCE]);
            }
            return Ok(());
        }
    }
}

fn edits(repo: &Repo, tree: Option<Oid>, paragraphs: &Paragraphs, earlier: Earlier) -> Result<Vec<TreeEdit>> {
    // Git spreads notes over folders as it sees fit, so a note's path is its commit's id with slashes anywhere.
    let mut existing: BTreeMap<Oid, (String, Oid)> = BTreeMap::new();
    for file in tree.map(|tree| repo.files(tree)).transpose()?.unwrap_or_default() {
        if let Ok(commit) = file.path.replace('/', "").parse() {
            existing.insert(commit, (file.path.to_string(), file.blob));
        }
    }
    let mut commits: BTreeSet<Oid> = paragraphs.keys().copied().collect();
    if earlier == Earlier::Replace {
        commits.extend(existing.keys());
    }
    let mut edits = Vec::new();
    for commit in commits {
        let (path, mut note) = match existing.get(&commit) {
            Some((path, blob)) => (path.clone(), GitNote::parse(&String::from_utf8_lossy(&repo.blob(*blob)?))),
            None => {
                let id = commit.to_string();
                (format!("{}/{}", &id[..2], &id[2..]), GitNote::default())
            }
        };
        let mut by_tool = paragraphs.get(&commit).cloned().unwrap_or_default();
        if earlier == Earlier::Keep {
            by_tool.extend(note.by_tool.iter().cloned());
        }
        if by_tool != note.by_tool {
            note.by_tool = by_tool;
            edits.push((path, note.text().map(|text| repo.write_blob(text)).transpose()?));
        }
    }
    Ok(edits)
}
