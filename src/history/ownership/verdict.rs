//! Deciding whether an edit to an agent's work is a fix. `docs/corrections.md` has the same rules for users.

use serde::Serialize;

use crate::domain::{DAY, Verdict};
use crate::history::authorship::identities::Writer;
use crate::history::authorship::message::Intent;

/// An edit within this time of the agent's work is about that work.
pub const SOON: i64 = 7 * DAY;
/// One author's direct commits are one run of work while they are at most this far apart.
pub const SAME_RUN: i64 = DAY / 12;
/// A commit with more lines or files than these is a bulk change, such as a migration.
const BULK_LINES: usize = 1_000;
const BULK_FILES: usize = 20;
/// A commit with more lines than this is no small edit.
const SMALL_LINES: usize = 100;
/// Only a commit within these limits can be a fix months later.
const TINY_LINES: usize = 20;
const TINY_FILES: usize = 3;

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

    /// A large commit that mostly adds lines, or mostly reworks people's lines, carries the work on.
    fn carries_work_on(self) -> bool {
        self.lines() > SMALL_LINES && (self.written > 4 * self.deleted || self.deleted_from_agent * 3 < self.deleted)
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
    /// The number of seconds since the agent's work landed.
    pub delay: i64,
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
    let Circumstances { size, delay, intent, .. } = *edit;
    if size.is_bulk() {
        (Verdict::Mechanical, "part of a bulk commit")
    } else if intent.reverts {
        (Verdict::Correction, "a person reverted it")
    } else if size.carries_work_on() && edit.action != EditAction::Resave {
        (Verdict::Evolution, "part of a commit that carries the work on")
    } else if edit.in_same_pull {
        (Verdict::Correction, "a person edited it before it was merged")
    } else if size.lines() > SMALL_LINES {
        (Verdict::Evolution, "part of a large commit")
    } else if delay <= DAY {
        (Verdict::Correction, "a small edit within a day")
    } else if intent.adds_feature && !intent.fixes {
        (Verdict::Evolution, "part of a new feature")
    } else if delay <= SOON {
        (Verdict::Correction, "a small edit within a week")
    } else if intent.fixes && (delay <= 30 * DAY || (delay <= 180 * DAY && size.is_tiny())) {
        (Verdict::Correction, "a small later fix")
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
            delay: days_later * DAY,
        }
    }

    #[test]
    fn a_later_edit_is_judged_by_its_size_its_delay_and_its_subject() {
        for (subject, replaced_lines, days_later, expected) in [
            ("Tidy", 50, 1, Verdict::Correction),
            ("Tidy", 51, 1, Verdict::Evolution),
            ("Tidy", 501, 1, Verdict::Mechanical),
            ("Tidy", 5, 7, Verdict::Correction),
            ("Tidy", 5, 8, Verdict::Evolution),
            ("Add a cart", 5, 1, Verdict::Correction),
            ("Add a cart", 5, 2, Verdict::Evolution),
            ("Add a fix for the cart", 5, 2, Verdict::Correction),
            ("Fix the cart", 50, 30, Verdict::Correction),
            ("Fix the cart", 11, 31, Verdict::Evolution),
            ("Fix the cart", 10, 180, Verdict::Correction),
            ("Fix the cart", 10, 181, Verdict::Evolution),
            ("Revert the cart", 500, 400, Verdict::Correction),
        ] {
            let verdict = judge(&rewrite(subject, replaced_lines, days_later)).verdict;
            assert_eq!(verdict, expected, "{subject}: {replaced_lines} lines after {days_later} days");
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
