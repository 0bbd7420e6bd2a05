//! What agents wrote to files, and what else they did that could have changed those files.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::shell::Statement;
use super::step::{Call, Edit, Outcome, Step};
use crate::domain::{Timestamp, paths};

/// The most text of edits and commands that one scan holds.
const MAX_BYTES: usize = 64 << 20;
/// A command with one of these words may rewrite files that it does not name.
const REWRITERS: &[&str] = &[
    "fmt",
    "gofmt",
    "rustfmt",
    "goimports",
    "format",
    "fix",
    "write",
    "prettier",
    "black",
    "isort",
    "rubocop",
    "generate",
    "codegen",
    "tidy",
    "sed",
    "perl",
    "patch",
    "apply",
    "checkout",
    "restore",
    "reset",
    "stash",
    "rebase",
    "merge",
    "pull",
    "commit",
    "sh",
    "bash",
    "xargs",
];

/// One edit that succeeded.
pub struct Draft {
    pub step: Step,
    index: usize,
}

#[derive(Default)]
pub struct Drafts {
    by_file_name: FxHashMap<String, Vec<Draft>>,
    /// Shell calls that did more than look.
    commands: Vec<(Timestamp, Arc<Call>)>,
    bytes: usize,
}

impl Draft {
    pub fn edit(&self) -> &Edit {
        self.step.call().map(|call| &call.edits[self.index]).expect("a draft is made from a call")
    }

    /// The transcript may be from another machine, so the root is whichever folder holds the agent's own.
    fn is_of(&self, path: &str) -> bool {
        let [edited, directory] = [&*self.edit().path, self.step.directory.as_deref().unwrap_or_default()]
            .map(|path| path.replace('\\', "/"));
        let is_absolute = edited.starts_with('/') || edited.get(1..2) == Some(":");
        let full = if is_absolute { edited } else { format!("{directory}/{}", edited.trim_start_matches("./")) };
        let root = full.strip_suffix(path).filter(|root| root.ends_with('/'));
        root.is_some_and(|root| directory.is_empty() || format!("{directory}/").starts_with(root))
    }
}

impl Drafts {
    pub fn see(&mut self, step: &Step) {
        let super::Action::Call(call) = &step.action else { return };
        if self.is_full() || matches!(call.outcome, Outcome::Denied | Outcome::Refused) {
            return;
        }
        for (index, edit) in call.edits.iter().enumerate().filter(|_| call.outcome == Outcome::Ok) {
            self.bytes += size_of::<(Draft, Call, Edit)>() + edit.new.len() + edit.old.as_ref().map_or(0, String::len);
            let name = edit.path.rsplit(['/', '\\']).next().unwrap_or_default();
            self.by_file_name.entry(name.into()).or_default().push(Draft { step: step.clone(), index });
        }
        if let Some(command) =
            call.command.as_ref().filter(|command| command.writes || !command.work().all(Statement::only_looks))
        {
            let words = command.statements.iter().flat_map(|one| &one.words);
            self.bytes +=
                size_of::<(Call, Statement)>() + words.map(|word| size_of::<String>() + word.len()).sum::<usize>();
            self.commands.push((step.at, call.clone()));
        }
    }

    /// Some edits were left out.
    pub fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub fn first(&self) -> Option<Timestamp> {
        self.by_file_name.values().flatten().map(|draft| draft.step.at).min()
    }

    /// The edits to a file of the repository within a time, oldest first.
    pub fn of(&self, path: &str, time: &std::ops::RangeInclusive<Timestamp>) -> Vec<&Draft> {
        let named = self.by_file_name.get(paths::file_name(path)).into_iter().flatten();
        let mut drafts: Vec<&Draft> =
            named.filter(|draft| time.contains(&draft.step.at) && draft.is_of(path)).collect();
        drafts.sort_by_key(|draft| draft.step.at);
        drafts
    }

    /// Whether any agent ran a command within a time that may have changed a file, or committed it.
    pub fn may_have_changed(&self, path: &str, time: &std::ops::RangeInclusive<Timestamp>) -> bool {
        let name = paths::file_name(path);
        let rewrites = |word: &String| word.split(|c: char| !c.is_alphanumeric()).any(|part| REWRITERS.contains(&part));
        let commands =
            self.commands.iter().filter(|(at, _)| time.contains(at)).filter_map(|(_, call)| call.command.as_ref());
        commands.into_iter().any(|command| {
            let names_it = |one: &Statement| {
                !one.only_looks() && one.label != "git add" && one.words.iter().any(|word| word.contains(name))
            };
            command.writes
                || command.work().any(|one| names_it(one) || (!one.only_looks() && one.words.iter().any(rewrites)))
        })
    }
}
