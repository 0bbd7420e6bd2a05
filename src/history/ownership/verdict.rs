//! Deciding whether an edit to an agent's work is a fix. `docs/corrections.md` has the same rules for users.

use serde::Serialize;

use crate::domain::{DAY, Verdict};
use crate::history::authorship::identities::Writer;
use crate::history::ownership::intent::Intent;

/// An edit within this time of the agent's work is about that work.
pub const SOON: i64 = 7 * DAY;
/// One author's direct commits are one run of work while they are at most this far apart.
pub const SAME_RUN: i64 = DAY / 12;
/// A person who edits the agent's work within this time is still going over it.
const SAME_SITTING: i64 = DAY / 6;
/// A commit with more lines or files than these is a bulk change, such as a migration.
const BULK_LINES: usize = 1_000;
const BULK_FILES: usize = 20;
/// A commit with more lines than this is no small edit.
const SMALL_LINES: usize = 100;
/// Only a commit within these limits can be a fix months later.
const TINY_LINES: usize = 20;
const TINY_FILES: usize = 3;
/// After the sitting, a commit that does not say that it repairs something is a correction only up to this many lines.
const TOUCH_UP_LINES: usize = 10;

/// What an edit did to the agent's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum EditAction {
    Rewrite,
    /// It added to the lines, and removed nothing from them.
    Extend,
    Reformat,
    Move,
    Rename,
    DeleteFile,
    /// It changed a trait of a file that the agent created, such as its line endings.
    Resave,
    /// It deleted a summary or a scratch file that the agent had added in the same pull request.
    Discard,
    /// It stands for a follow-up commit that mends the pull request without rewriting any of the agent's lines.
    Supplement,
    /// It changed a file that the agent's pull request had left alone.
    Accompany,
}

/// Routine work, which changes lines without finding fault with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upkeep {
    Conflicts,
    Regeneration,
    /// The subject announces a release or an upgrade.
    Release,
    /// A version number changes, and the subject does not say why.
    NewVersion,
}

/// How many lines a whole commit wrote and deleted, and in how many files, leaving out moves and formatting.
#[derive(Clone, Copy, Debug, Default)]
pub struct CommitSize {
    pub written: usize,
    pub deleted: usize,
    /// How many of the deleted lines were an agent's.
    pub deleted_from_agent: usize,
    /// How many of those were written in the commit's own pull request.
    pub deleted_from_same_pull: usize,
    pub files: usize,
}

impl CommitSize {
    fn lines(self) -> usize {
        self.written + self.deleted
    }

    fn is_bulk(self) -> bool {
        self.lines() > BULK_LINES || self.files > BULK_FILES
    }

    fn is_tiny(self) -> bool {
        self.lines() <= TINY_LINES && self.files <= TINY_FILES
    }

    fn mostly_adds(self) -> bool {
        self.written > 4 * self.deleted
    }

    /// Whether less than one in `parts` of the deleted lines was an agent's.
    fn agents_share_is_below_one_in(self, parts: usize) -> bool {
        self.deleted_from_agent * parts < self.deleted
    }
}

/// All that a verdict depends on.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances {
    pub action: EditAction,
    pub editor: Writer,
    pub intent: Intent,
    pub size: CommitSize,
    /// Whether the edit is in the same pull request as the agent's work.
    pub in_same_pull: bool,
    /// Whether both are direct commits by one author, within [`SAME_RUN`] of each other.
    pub in_same_run: bool,
    /// Whether the edit's commit comes after the first of its pull request.
    pub is_follow_up: bool,
    /// Whether the edit is to a test or a document, in a commit that changes the program and none of the agents' lines in it.
    pub follows_other_code: bool,
    pub upkeep: Option<Upkeep>,
    /// The number of seconds since the agent's work landed. `None` if the edit is dated before that work was written, as
    /// after a rebase: such a date does not show that the two were close.
    pub delay: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
pub struct EditVerdict {
    pub verdict: Verdict,
    pub reason: &'static str,
    /// Whether habits are learned from the edit. A revert is a correction, but says nothing about any one line. A
    /// resaved file is mechanical, but does show a habit.
    pub teaches: bool,
    pub rework: bool,
}

impl EditVerdict {
    /// Whether the edit shows that the agent's work was not right.
    pub fn is_fix(&self) -> bool {
        self.teaches || self.rework || self.verdict == Verdict::Correction
    }
}

pub fn judge(edit: &Circumstances) -> EditVerdict {
    if rearranges_its_own_draft(edit) {
        let reason = "the agent renamed, moved or deleted its own work before it was merged";
        return EditVerdict { verdict: Verdict::SelfFix, reason, teaches: false, rework: true };
    }
    let (verdict, reason) = match edit.action {
        EditAction::Reformat => (Verdict::Mechanical, "only the formatting changed"),
        EditAction::Move => (Verdict::Mechanical, "the lines only moved"),
        EditAction::Rename => (Verdict::Mechanical, "a name changed, here as elsewhere"),
        EditAction::DeleteFile => (Verdict::Mechanical, "the whole file was deleted"),
        EditAction::Supplement => (Verdict::SelfFix, "the agent added to its work in a follow-up commit"),
        EditAction::Rewrite | EditAction::Extend | EditAction::Resave | EditAction::Discard | EditAction::Accompany => {
            match edit.editor {
                Writer::Agent => (Verdict::SelfFix, "an agent made the edit"),
                Writer::Suggestion => (Verdict::Suggestion, "a person accepted a bot's suggestion"),
                Writer::Automation => (Verdict::Mechanical, "automation made the edit"),
                Writer::Unknown => (Verdict::Unknown, "an agent or a person may have made the edit"),
                Writer::Human => judge_edit_by_person(edit),
            }
        }
    };
    let rework = match verdict {
        Verdict::SelfFix | Verdict::Unknown => redoes_the_work(edit),
        Verdict::Suggestion => edit.in_same_pull || edit.in_same_run,
        Verdict::Correction | Verdict::Evolution | Verdict::Mechanical => false,
    };
    let is_about_lines = !edit.intent.reverts && edit.action != EditAction::Supplement;
    let teaches = (verdict == Verdict::Correction || rework) && is_about_lines;
    if edit.action == EditAction::Resave && verdict == Verdict::Correction {
        let reason = "a person saved the agent's new file another way";
        return EditVerdict { verdict: Verdict::Mechanical, reason, teaches, rework };
    }
    if edit.action == EditAction::Discard && verdict == Verdict::Correction {
        let reason = "a person deleted the agent's scratch file";
        return EditVerdict { verdict: Verdict::Mechanical, reason, teaches, rework };
    }
    EditVerdict { verdict, reason, teaches, rework }
}

/// A name or a place that the agent has to change before its pull request merges was not right either. That says nothing
/// about any one line.
fn rearranges_its_own_draft(edit: &Circumstances) -> bool {
    let rearranges = matches!(edit.action, EditAction::Rename | EditAction::Move | EditAction::DeleteFile);
    // A commit that also rewrites code is judged by that, so that one which carries the task on is no rework.
    let does_little_else = edit.size.lines() <= TINY_LINES || redoes_the_work(edit);
    rearranges && does_little_else && edit.editor == Writer::Agent && edit.in_same_pull && !edit.size.is_bulk()
}

/// Whether an agent's later commit to the same change redoes its work, and does not only carry the task on.
fn redoes_the_work(edit: &Circumstances) -> bool {
    let Circumstances { size, intent, .. } = *edit;
    if size.is_bulk() {
        return false;
    }
    let says_so = intent.fixes || intent.answers_feedback || intent.reverts;
    if edit.in_same_pull {
        let is_about_its_own_file = matches!(edit.action, EditAction::Resave | EditAction::Discard);
        let deletes_its_own_lines = size.deleted > 0 && size.deleted_from_same_pull * 2 >= size.deleted;
        says_so || is_about_its_own_file || deletes_its_own_lines
    } else {
        // Direct commits build on each other all the time, and nothing marks where a task ends.
        edit.in_same_run && says_so
    }
}

fn judge_edit_by_person(edit: &Circumstances) -> (Verdict, &'static str) {
    if edit.size.is_bulk() {
        (Verdict::Mechanical, "part of a bulk commit")
    } else if edit.intent.reverts {
        (Verdict::Correction, "a person reverted it")
    } else if let Some(reason) = upkeep_reason(edit) {
        (Verdict::Mechanical, reason)
    } else if carries_work_on(edit) && edit.action != EditAction::Resave {
        (Verdict::Evolution, "part of a commit that carries the work on")
    } else if edit.in_same_pull {
        (Verdict::Correction, "a person edited it before it was merged")
    } else {
        judge_edit_after_merge(edit)
    }
}

fn upkeep_reason(edit: &Circumstances) -> Option<&'static str> {
    match edit.upkeep? {
        Upkeep::Conflicts => Some("part of resolving a merge conflict"),
        Upkeep::Regeneration => Some("the file was generated again"),
        // Before the merge, the agent has only just chosen that version.
        Upkeep::NewVersion if edit.in_same_pull => None,
        Upkeep::Release | Upkeep::NewVersion => Some("part of a release or a version bump"),
    }
}

/// Whether a person's commit is the next piece of work, and changes the agent's lines on the way.
fn carries_work_on(edit: &Circumstances) -> bool {
    let Circumstances { size, intent, .. } = *edit;
    if size.lines() <= SMALL_LINES {
        return intent.adds_feature && !intent.fixes && size.mostly_adds();
    }
    // To repair an agent's pull request, a person may well have to change the code round it.
    let repairs_the_pull = edit.in_same_pull && intent.repairs;
    size.mostly_adds() || (size.agents_share_is_below_one_in(3) && !repairs_the_pull)
}

/// Work that has been merged was accepted once, so most later edits to it are no corrections.
fn judge_edit_after_merge(edit: &Circumstances) -> (Verdict, &'static str) {
    let Circumstances { size, intent, .. } = *edit;
    let is_within = |limit: i64| edit.delay.is_some_and(|delay| delay <= limit);
    // A new file's encoding is put right in passing, by a commit that is about something else.
    let is_resave = edit.action == EditAction::Resave;
    if size.lines() > SMALL_LINES {
        (Verdict::Evolution, "part of a large commit")
    } else if is_within(SAME_SITTING) {
        (Verdict::Correction, "a small edit within hours")
    } else if intent.adds_feature && !intent.fixes {
        (Verdict::Evolution, "part of a new feature")
    } else if is_resave && (is_within(SOON) || (intent.fixes && is_within(30 * DAY))) {
        (Verdict::Correction, "a small later fix")
    } else if edit.follows_other_code {
        (Verdict::Evolution, "a test or a document follows a change to other code")
    } else if edit.is_follow_up && intent.is_terse {
        (Verdict::Evolution, "part of finishing a later pull request")
    } else if size.deleted >= TINY_LINES && size.agents_share_is_below_one_in(5) {
        (Verdict::Evolution, "part of a commit that is mostly about other lines")
    } else if intent.repairs && (is_within(30 * DAY) || (is_within(180 * DAY) && size.is_tiny())) {
        (Verdict::Correction, "a small later fix")
    } else if is_within(SOON) && size.lines() <= TOUCH_UP_LINES {
        (Verdict::Correction, "an edit of a few lines within a week")
    } else {
        (Verdict::Evolution, "a later edit that is no small fix")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A person's rewrite of the agent's lines, in a commit that replaces that many of them in one file.
    fn rewrite(subject: &str, replaced_lines: usize, days_later: i64) -> Circumstances {
        let size = CommitSize {
            written: replaced_lines,
            deleted: replaced_lines,
            deleted_from_agent: replaced_lines,
            deleted_from_same_pull: 0,
            files: 1,
        };
        Circumstances {
            action: EditAction::Rewrite,
            editor: Writer::Human,
            intent: Intent::of(subject),
            size,
            in_same_pull: false,
            in_same_run: false,
            is_follow_up: false,
            follows_other_code: false,
            upkeep: None,
            delay: Some(days_later * DAY),
        }
    }

    #[test]
    fn a_later_edit_is_judged_by_its_size_its_delay_and_its_subject() {
        for (subject, replaced_lines, days_later, expected) in [
            ("Tidy", 50, 0, Verdict::Correction),
            ("Tidy", 51, 0, Verdict::Evolution),
            ("Tidy", 501, 1, Verdict::Mechanical),
            ("Tidy", 6, 1, Verdict::Evolution),
            ("Remove unused code", 5, 8, Verdict::Evolution),
            ("Tidy", 5, 7, Verdict::Correction),
            ("Tidy", 5, 8, Verdict::Evolution),
            ("Add a cart", 5, 0, Verdict::Correction),
            ("Add a cart", 5, 1, Verdict::Evolution),
            ("✨ Add a cart", 5, 1, Verdict::Evolution),
            ("Add a fix for the cart", 5, 2, Verdict::Correction),
            ("Fix the cart", 50, 30, Verdict::Correction),
            ("Fix the cart", 11, 31, Verdict::Evolution),
            ("Fix the cart", 10, 180, Verdict::Correction),
            ("Fix the cart", 10, 181, Verdict::Evolution),
            ("Revert the cart", 500, 400, Verdict::Correction),
            ("Revert \"Revert \"Add a cart\"\"", 50, 2, Verdict::Evolution),
        ] {
            let verdict = judge(&rewrite(subject, replaced_lines, days_later)).verdict;
            assert_eq!(verdict, expected, "{subject}: {replaced_lines} lines after {days_later} days");
        }
    }

    #[test]
    fn a_later_repair_of_something_else_is_no_correction() {
        let verdict = |edit: Circumstances| judge(&edit).verdict;
        let follow_up = |subject| Circumstances { is_follow_up: true, ..rewrite(subject, 2, 3) };
        assert_eq!(verdict(follow_up("Fix the tests")), Verdict::Evolution);
        assert_eq!(verdict(follow_up("Fix the rounding of totals")), Verdict::Correction);
        for (deleted_from_agent, expected) in [(3, Verdict::Evolution), (4, Verdict::Correction)] {
            let mut edit = rewrite("Fix the rounding of totals", 20, 3);
            edit.size.deleted_from_agent = deleted_from_agent;
            assert_eq!(verdict(edit), expected);
        }
    }

    #[test]
    fn an_edit_before_the_merge_is_a_correction_unless_it_carries_the_work_on() {
        for (written, deleted, deleted_from_agent, files, expected) in [
            (200, 200, 200, 20, Verdict::Correction),
            (200, 200, 200, 21, Verdict::Mechanical),
            (99, 1, 1, 1, Verdict::Correction),
            (100, 1, 1, 1, Verdict::Evolution),
            (90, 90, 30, 1, Verdict::Correction),
            (90, 90, 29, 1, Verdict::Evolution),
        ] {
            let size = CommitSize { written, deleted, deleted_from_agent, deleted_from_same_pull: 0, files };
            let edit = Circumstances { size, in_same_pull: true, ..rewrite("Tidy", 0, 0) };
            assert_eq!(judge(&edit).verdict, expected, "{size:?}");
        }
    }

    #[test]
    fn before_the_merge_the_subject_tells_a_repair_from_the_next_piece_of_work() {
        for (subject, written, deleted, expected) in [
            ("docs: add an example", 9, 2, Verdict::Evolution),
            ("docs: add an example", 8, 2, Verdict::Correction),
            ("Check for an empty cart", 9, 2, Verdict::Correction),
            ("Fix the cart", 20, 100, Verdict::Correction),
            ("Tidy", 20, 100, Verdict::Evolution),
        ] {
            let size = CommitSize { written, deleted, deleted_from_agent: 2, deleted_from_same_pull: 2, files: 1 };
            let edit = Circumstances { size, in_same_pull: true, ..rewrite(subject, 0, 0) };
            assert_eq!(judge(&edit).verdict, expected, "{subject}: {size:?}");
        }
    }

    #[test]
    fn an_agents_edit_in_the_same_change_is_rework_unless_it_carries_the_task_on() {
        for (editor, subject, own_lines_of_ten, in_same_pull, in_same_run, expected) in [
            (Writer::Agent, "Go on", 5, true, false, true),
            (Writer::Agent, "Go on", 4, true, false, false),
            (Writer::Agent, "Address the review", 1, true, false, true),
            (Writer::Agent, "Make CI pass", 1, true, false, true),
            (Writer::Agent, "Fix the cart", 0, false, false, false),
            (Writer::Agent, "Fix the cart", 0, false, true, true),
            (Writer::Agent, "Go on", 0, false, true, false),
            (Writer::Unknown, "Go on", 5, true, false, true),
            (Writer::Suggestion, "Update cart.py", 1, true, false, true),
            (Writer::Automation, "Fix the lint", 10, true, false, false),
            (Writer::Human, "Fix the cart", 10, true, false, false),
        ] {
            let mut edit = Circumstances { editor, in_same_pull, in_same_run, ..rewrite(subject, 10, 0) };
            edit.size.deleted_from_same_pull = own_lines_of_ten;
            assert_eq!(judge(&edit).rework, expected, "{edit:?}");
        }
    }

    #[test]
    fn renaming_or_moving_its_own_draft_is_rework_that_teaches_no_habit() {
        for (action, in_same_pull, expected) in [
            (EditAction::Rename, true, true),
            (EditAction::Move, true, true),
            (EditAction::Reformat, true, false),
            (EditAction::Rename, false, false),
        ] {
            let edit = Circumstances { action, editor: Writer::Agent, in_same_pull, ..rewrite("Go on", 0, 0) };
            assert_eq!((judge(&edit).rework, judge(&edit).teaches), (expected, false), "{edit:?}");
        }
    }

    #[test]
    fn after_the_change_only_a_persons_own_edit_teaches() {
        for (action, editor, subject, expected, teaches) in [
            (EditAction::Rewrite, Writer::Human, "Tidy", Verdict::Correction, true),
            (EditAction::Extend, Writer::Human, "Tidy", Verdict::Correction, true),
            (EditAction::Resave, Writer::Human, "Tidy", Verdict::Mechanical, true),
            (EditAction::Rewrite, Writer::Human, "Revert it", Verdict::Correction, false),
            (EditAction::Reformat, Writer::Human, "Tidy", Verdict::Mechanical, false),
            (EditAction::Move, Writer::Human, "Tidy", Verdict::Mechanical, false),
            (EditAction::Rename, Writer::Human, "Tidy", Verdict::Mechanical, false),
            (EditAction::DeleteFile, Writer::Human, "Tidy", Verdict::Mechanical, false),
            (EditAction::Rewrite, Writer::Agent, "Tidy", Verdict::SelfFix, false),
            (EditAction::Rewrite, Writer::Suggestion, "Tidy", Verdict::Suggestion, false),
            (EditAction::Rewrite, Writer::Automation, "Tidy", Verdict::Mechanical, false),
            (EditAction::Rewrite, Writer::Unknown, "Tidy", Verdict::Unknown, false),
        ] {
            let judged = judge(&Circumstances { action, editor, ..rewrite(subject, 1, 0) });
            assert_eq!((judged.verdict, judged.teaches), (expected, teaches), "{action:?} by {editor:?}: {subject}");
        }
    }
}
