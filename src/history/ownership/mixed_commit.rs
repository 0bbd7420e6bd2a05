//! Working out who wrote which lines of a commit that both an agent and a person worked on.
//!
//! Hooks see the steps that lead to a commit, such as an agent's turn followed by a person's edit. Each line of the
//! commit is credited to whoever wrote or deleted a line with the same key in one of those steps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::domain::attribution::{FileAuthorship, Hand, LineAuthorship};
use crate::history::authorship::identities::Writer;
use crate::history::diff::commit_diff::{CommitDiff, FileDiff};
use crate::history::diff::hunks::{ChangedLine, Hunk};
use crate::history::graph::node::Node;

/// Who wrote and who deleted each line of one file during the steps, by the line's key.
///
/// Wherever several did, the greatest [`Hand`] counts, so a line is a person's only if nobody else touched it.
#[derive(Default)]
struct FileActivity {
    written: FxHashMap<u64, Hand>,
    deleted: FxHashMap<u64, Hand>,
    /// The greatest of all who edited the file.
    editor: Hand,
}

/// `commit_diff` is what the finished commit changes, and `named_writer` is who its author and message say made it.
/// Only the files that are not all that writer's are listed in the result.
pub fn attribute_lines(steps: &[(Node, CommitDiff)], commit_diff: &CommitDiff, named_writer: Writer) -> LineAuthorship {
    let mut activity_by_path: FxHashMap<Arc<str>, FileActivity> = FxHashMap::default();
    for (node, diff) in steps {
        for file in &diff.files {
            // A renamed file takes its earlier activity along.
            let old_path = file.before.as_ref().map_or(file.path(), |version| &version.path);
            let earlier = activity_by_path.remove(old_path).unwrap_or_default();
            activity_by_path.entry(file.path().clone()).or_insert(earlier).add(node, file);
        }
    }
    let all_by_named_writer = FileAuthorship { rest: named_writer.into(), ..FileAuthorship::default() };
    let mut files = BTreeMap::new();
    for file in &commit_diff.files {
        let Some(activity) = activity_by_path.get(file.path()) else { continue };
        let authorship = activity.authorship_of(file);
        if authorship != all_by_named_writer {
            files.insert(file.path().to_string(), authorship);
        }
    }
    let mut agent = None;
    if named_writer != Writer::Agent && files.values().any(|file| file.rest == Hand::Agent) {
        agent = steps.iter().rfind(|(node, _)| node.has_agent_work()).map(|(node, _)| node.as_agent().name);
    }
    LineAuthorship { agent, files }
}

impl FileActivity {
    fn add(&mut self, node: &Node, file: &FileDiff) {
        let path = file.path();
        for hunk in &file.hunks {
            let editor = Hand::from(node.editor_of(path, hunk));
            self.editor = self.editor.max(editor);
            for (number, line) in hunk.after.clone().zip(&hunk.added) {
                credit(&mut self.written, line, node.writer_of(path, number, line).into());
            }
            for line in &hunk.removed {
                let deleter = node.file_authorship(path).map_or(editor, |recorded| recorded.deleter_of(line));
                credit(&mut self.deleted, line, deleter);
            }
        }
    }

    /// Who did what in the finished commit's diff of the file.
    fn authorship_of(&self, file: &FileDiff) -> FileAuthorship {
        let authorship = FileAuthorship {
            written_by_people: keys_by_people(&self.written, file.hunks.iter().flat_map(|hunk| &hunk.added)),
            deleted_by_people: keys_by_people(&self.deleted, file.hunks.iter().flat_map(|hunk| &hunk.removed)),
            rest: self.editor,
        };
        let edits: Vec<&Hunk> = file.hunks.iter().filter(|hunk| edits_words(hunk)).collect();
        let people_made_every_edit =
            !edits.is_empty() && edits.iter().all(|hunk| authorship.editor_of(hunk) == Hand::Person);
        if people_made_every_edit || self.editor == Hand::Person {
            return FileAuthorship { rest: Hand::Person, ..FileAuthorship::default() };
        }
        authorship
    }
}

fn credit(hands: &mut FxHashMap<u64, Hand>, line: &ChangedLine, hand: Hand) {
    let credited = hands.entry(line.key()).or_insert(hand);
    *credited = hand.max(*credited);
}

/// The keys of those lines that have letters and are credited to people.
fn keys_by_people<'a>(hands: &FxHashMap<u64, Hand>, lines: impl Iterator<Item = &'a ChangedLine>) -> BTreeSet<u64> {
    let keys = lines.filter(|line| line.letters > 0).map(ChangedLine::key);
    keys.filter(|key| hands.get(key) == Some(&Hand::Person)).collect()
}

/// Whether a hunk writes or deletes any line that is more than punctuation.
fn edits_words(hunk: &Hunk) -> bool {
    hunk.written().chain(hunk.deleted()).any(|(_, line)| line.letters > 0)
}

#[cfg(test)]
mod tests {
    use crate::domain::Text;
    use crate::history::diff::hunks::compare;

    #[test]
    fn the_key_that_is_stored_for_a_line_is_pinned() {
        let text = |text: &str| Text::decode(text.into()).unwrap();
        assert_eq!(compare(&text(""), &text("  total = 'a' + b;\n"))[0].added[0].key(), 12_324_948_949_541_831_629);
    }
}
