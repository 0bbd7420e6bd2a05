//! Sharing out a commit's lines among those who made the steps that led to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::authorship::Writer;
use super::delta::{Delta, FileDelta};
use super::graph::Node;
use super::hunks::{Hunk, Line};
use crate::domain::handiwork::{Hand, Hands, Shares};

/// Who wrote and deleted each line of one file, by its key.
#[derive(Default)]
struct Touches {
    written: FxHashMap<u64, Hand>,
    deleted: FxHashMap<u64, Hand>,
    strongest: Hand,
}

/// `whole` is what the commit changes, and `writer` is whom it names.
pub fn share_out(steps: &[(Node, Delta)], whole: &Delta, writer: Writer) -> Hands {
    let mut touches: FxHashMap<Arc<str>, Touches> = FxHashMap::default();
    for (node, file) in steps.iter().flat_map(|(node, delta)| delta.files.iter().map(move |file| (node, file))) {
        let earlier = touches.remove(file.before.as_ref().map_or(file.path(), |version| &version.path));
        touches.entry(file.path().clone()).or_insert(earlier.unwrap_or_default()).add(node, file);
    }
    let shares = |file: &FileDelta| Some((file.path().to_string(), touches.get(file.path())?.shares(file)));
    let as_named = Shares { rest: writer.into(), ..Shares::default() };
    let files = whole.files.iter().filter_map(shares).filter(|(_, shares)| *shares != as_named).collect();
    let mut hands = Hands { agent: None, files };
    if writer != Writer::Agent && hands.files.values().any(|shares| shares.rest == Hand::Agent) {
        hands.agent = steps.iter().rfind(|(node, _)| node.has_agent_work()).map(|(node, _)| node.as_agent().name);
    }
    hands
}

impl Touches {
    fn add(&mut self, node: &Node, file: &FileDelta) {
        let note = |hands: &mut FxHashMap<u64, Hand>, line: &Line, hand: Hand| {
            hands.entry(line.key).and_modify(|earlier| *earlier = hand.max(*earlier)).or_insert(hand);
        };
        for hunk in &file.hunks {
            let editor = Hand::from(node.editor_of(file.path(), hunk));
            self.strongest = self.strongest.max(editor);
            for (number, line) in hunk.after.clone().zip(&hunk.added) {
                note(&mut self.written, line, node.writer_of(file.path(), number, line).into());
            }
            for line in &hunk.removed {
                let deleter = node.shares(file.path()).map_or(editor, |shares| shares.deleter_of(line));
                note(&mut self.deleted, line, deleter);
            }
        }
    }

    fn shares(&self, file: &FileDelta) -> Shares {
        let by_people = |hands: &FxHashMap<u64, Hand>, side: fn(&Hunk) -> &[Line]| -> BTreeSet<u64> {
            let keys = file.hunks.iter().flat_map(side).filter(|line| line.letters > 0).map(|line| line.key);
            keys.filter(|key| hands.get(key) == Some(&Hand::Person)).collect()
        };
        let shares = Shares {
            written_by_people: by_people(&self.written, |hunk| &hunk.added),
            deleted_by_people: by_people(&self.deleted, |hunk| &hunk.removed),
            rest: self.strongest,
        };
        let mut edits = file.hunks.iter().filter(|hunk| telling(hunk).next().is_some()).peekable();
        let is_all_theirs = edits.peek().is_some() && edits.all(|hunk| shares.editor_of(hunk) == Hand::Person);
        if is_all_theirs || self.strongest == Hand::Person { Shares::default() } else { shares }
    }
}

/// The lines of a hunk that are more than brackets, each with whether it was written.
fn telling(hunk: &Hunk) -> impl Iterator<Item = (&Line, bool)> {
    let (written, deleted) = (hunk.written().map(|one| (one.1, true)), hunk.deleted().map(|one| (one.1, false)));
    written.chain(deleted).filter(|(line, _)| line.letters > 0)
}

impl Shares {
    pub(super) fn writer_of(&self, line: &Line) -> Hand {
        if self.written_by_people.contains(&{ line.key }) { Hand::Person } else { self.rest }
    }

    fn deleter_of(&self, line: &Line) -> Hand {
        if self.deleted_by_people.contains(&{ line.key }) { Hand::Person } else { self.rest }
    }

    /// A hunk is a person's only if all of it is.
    pub(super) fn editor_of(&self, hunk: &Hunk) -> Hand {
        let hand = |(line, is_written)| if is_written { self.writer_of(line) } else { self.deleter_of(line) };
        telling(hunk).map(hand).max().unwrap_or(self.rest)
    }
}

impl From<Writer> for Hand {
    fn from(writer: Writer) -> Self {
        match writer {
            Writer::Human => Self::Person,
            Writer::Agent => Self::Agent,
            Writer::Suggestion | Writer::Automation | Writer::Unknown => Self::Unknown,
        }
    }
}

impl From<Hand> for Writer {
    fn from(hand: Hand) -> Self {
        match hand {
            Hand::Person => Self::Human,
            Hand::Agent => Self::Agent,
            Hand::Unknown => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::domain::Text;
    use crate::history::hunks::compare;

    #[test]
    fn the_key_that_is_stored_for_a_line_is_pinned() {
        let text = |text: &str| Text::decode(text.into()).unwrap();
        assert_eq!({ compare(&text(""), &text("  total = 'a' + b;\n"))[0].added[0].key }, 12_324_948_949_541_831_629);
    }
}
