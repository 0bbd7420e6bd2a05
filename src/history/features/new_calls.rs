//! The names that small corrections start to call. Any of them may be a helper that the agent missed.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::parsed_lines::ParsedLines;
use crate::domain::words::{mentions, shorten};
use crate::domain::{Change, EvidenceId, Language, Oid};
use crate::git::Repo;
use crate::history::fixes::describe::DescribedEdit;
use crate::history::ownership::replay::Replay;
use crate::history::ownership::steps::StepIndex;
use crate::history::ownership::verdict::EditAction;
use crate::syntax;

/// A larger hunk is a rewrite, which starts to use many things.
const MAX_HUNK_LINES: usize = 10;
const MAX_LINE_CHARS: usize = 200;
/// A shorter name is too common to be one repository's helper.
pub const MIN_NAME_BYTES: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct CalledName {
    pub name: String,
    /// The text of the line that calls it.
    pub line: String,
}

/// A new call, with the correction that made it.
pub struct NewCall {
    pub called: CalledName,
    /// The correction's step, file and hunk, which put calls in the order of replay.
    pub order: (StepIndex, usize, Option<usize>),
    /// The tree that the agent's change started from.
    pub base_tree: Option<Oid>,
    pub path: String,
    pub change: Change,
    pub commit: Oid,
    pub evidence: EvidenceId,
    pub is_rework: bool,
    /// The first line that the correction replaced.
    pub before: String,
}

impl NewCall {
    pub fn new(replay: &Replay<'_>, described: &DescribedEdit<'_>, called: CalledName) -> Self {
        let DescribedEdit { edit, correction } = described;
        Self {
            called,
            order: (edit.step, edit.file, edit.hunk),
            base_tree: replay.plan.base_tree(edit.agent),
            path: correction.path.clone(),
            change: correction.change,
            commit: replay.plan.graph[replay.commit(edit)].id,
            evidence: correction.id,
            is_rework: correction.rework,
            before: shorten(correction.before.trim_start().lines().next().unwrap_or_default(), MAX_LINE_CHARS),
        }
    }
}

/// The names that a correction calls, and that the agent's version of the file never mentioned.
pub fn names_introduced(
    repo: &Repo,
    replay: &Replay<'_>,
    described: &DescribedEdit<'_>,
    parsed: &ParsedLines,
) -> Vec<CalledName> {
    let DescribedEdit { edit, correction } = described;
    let file = replay.file(edit);
    let (Some(hunk), Some(before), Some(after)) = (replay.hunk(edit), &file.before, &file.after) else {
        return Vec::new();
    };
    if edit.restores || edit.action != EditAction::Rewrite || hunk.before.len().max(hunk.after.len()) > MAX_HUNK_LINES {
        return Vec::new();
    }
    // Without the old version, nothing shows that a name is new.
    let Ok(old_text) = repo.text(before.blob) else { return Vec::new() };
    let mut introduced: Vec<CalledName> = Vec::new();
    for (number, _) in hunk.written() {
        for occurrence in parsed.on_line(after, number) {
            if let Some(name) = syntax::callee_name(&occurrence.construct)
                && is_distinctive(name)
                && !is_standard(occurrence.construct.language, name)
                && introduced.iter().all(|known| known.name != name)
                && !mentions(old_text.as_str(), name)
            {
                let line = correction.after.lines().nth((number - hunk.after.start) as usize).unwrap_or_default();
                introduced.push(CalledName { name: name.to_owned(), line: shorten(line.trim(), MAX_LINE_CHARS) });
            }
        }
    }
    introduced
}

/// A single plain word, such as `get` or `filter`, is some library's method as often as it is the repository's.
fn is_distinctive(name: &str) -> bool {
    name.len() >= MIN_NAME_BYTES && (name.contains(char::is_uppercase) || name.trim_matches('_').contains('_'))
}

/// Whether the language itself has a function or method of this name.
fn is_standard(language: Language, name: &str) -> bool {
    static NAMES: LazyLock<FxHashSet<(&str, &str)>> = LazyLock::new(|| {
        let mut names = FxHashSet::default();
        let mut language = "";
        for line in include_str!("standard_names.txt").lines().filter(|line| !line.starts_with('#')) {
            match line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                Some(heading) => language = heading,
                None => names.extend(line.split_whitespace().map(|name| (language, name))),
            }
        }
        names
    });
    NAMES.contains(&(language.as_str(), name))
}
