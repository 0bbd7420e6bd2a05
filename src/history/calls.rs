//! The names that small corrections start calling. Any of them may be a helper that the agent missed.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::excerpts::Described;
use super::owners::Step;
use super::parsed::Parsed;
use super::replay::Replay;
use super::verdict::Action;
use crate::domain::words::{mentions, shorten};
use crate::domain::{Change, EvidenceId, Oid};
use crate::git::Repo;
use crate::syntax;

/// Larger hunks are rewrites, which start using many things.
const MAX_HUNK_LINES: usize = 10;
const MAX_LINE_CHARS: usize = 200;

#[derive(Clone, Serialize, Deserialize)]
pub struct Called {
    pub name: String,
    /// The line that calls it.
    pub line: String,
}

/// A new call, with the correction that made it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    pub called: Called,
    /// Its place in the order of replay.
    pub order: (Step, usize, Option<usize>),
    /// The tree that the agent's change started from.
    pub base: Option<Oid>,
    pub path: String,
    pub change: Change,
    pub commit: Oid,
    pub evidence: EvidenceId,
    /// The first line that it replaced.
    pub before: String,
}

impl Call {
    pub fn each(replay: &Replay<'_>, one: &Described<'_>, called: Vec<Called>) -> Vec<Self> {
        let Described { edit, correction } = one;
        let call = |called| Self {
            called,
            order: (edit.step, edit.file, edit.hunk),
            base: replay.plan.origin(edit.agent).base,
            path: correction.path.clone(),
            change: correction.change,
            commit: replay.plan.graph[replay.commit(edit)].id,
            evidence: correction.id,
            before: shorten(correction.before.trim_start().lines().next().unwrap_or_default(), MAX_LINE_CHARS),
        };
        called.into_iter().map(call).collect()
    }
}

/// For each edit, the names that it calls and that the agent's version never mentioned.
pub fn started<'a>(
    repo: &Repo,
    replay: &Replay<'_>,
    edits: impl Iterator<Item = &'a Described<'a>>,
    parsed: &Parsed<'_>,
) -> Vec<Vec<Called>> {
    let of_edit = |Described { edit, correction }: &Described<'_>| {
        let (file, hunk) = (replay.file(edit), replay.hunk(edit)?);
        let (before, after) = (file.before.as_ref()?, file.after.as_ref()?);
        if edit.restores || edit.action != Action::Rewrite || hunk.before.len().max(hunk.after.len()) > MAX_HUNK_LINES {
            return None;
        }
        let old = std::cell::LazyCell::new(|| repo.text(before.blob).unwrap_or_default());
        let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
        for (line, _) in hunk.written() {
            let names = parsed.on_line(after, line).iter().filter_map(|found| syntax::callee_name(&found.construct));
            for name in names.filter(|&name| is_distinctive(name) && seen.insert(name) && !mentions(old.as_str(), name))
            {
                let line = correction.after.lines().nth((line - hunk.after.start) as usize).unwrap_or_default();
                found.push(Called { name: name.to_owned(), line: shorten(line.trim(), MAX_LINE_CHARS) });
            }
        }
        Some(found)
    };
    edits.map(|one| of_edit(one).unwrap_or_default()).collect()
}

/// A single plain word, such as `get` or `filter`, is some library's method as often as the repository's.
fn is_distinctive(name: &str) -> bool {
    name.len() >= 4 && (name.contains(char::is_uppercase) || name.trim_matches('_').contains('_'))
}
