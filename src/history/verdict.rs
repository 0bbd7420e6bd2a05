//! Whether an edit to an agent's work is a correction.

use super::authorship::Writer;
use super::graph::NodeId;
use super::message::Intent;
use super::plan::Plan;
use crate::domain::{DAY, Verdict};

/// An edit within this time of the agent's work is about that work.
pub const SOON: i64 = 7 * DAY;
const BULK_LINES: usize = 1_000;
const BULK_FILES: usize = 20;
const SMALL_LINES: usize = 100;
const TINY_LINES: usize = 20;
const TINY_FILES: usize = 3;

/// What a hunk did to the agent's lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Action {
    Rewrite,
    /// Added to the lines, and removed nothing.
    Extend,
    Reformat,
    Move,
    Rename,
    DeleteFile,
    /// Changed a trait of a file that the agent created.
    Resave,
    /// Edited a file that the agent's pull request left alone.
    Accompany,
}

/// What a whole commit wrote and deleted, leaving out moves and formatting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub written: usize,
    pub deleted: usize,
    /// The deleted lines that were an agent's.
    pub deleted_from_agent: usize,
    pub files: usize,
}

impl Size {
    fn lines(self) -> usize {
        self.written + self.deleted
    }

    /// A large commit that mostly adds, or mostly reworks people's lines, carries the work on.
    fn carries_work_on(self) -> bool {
        self.lines() > SMALL_LINES && (self.written > 4 * self.deleted || self.deleted_from_agent * 3 < self.deleted)
    }
}

pub struct Circumstances {
    pub action: Action,
    pub editor: Writer,
    pub intent: Intent,
    pub size: Size,
    pub in_same_pull: bool,
    /// Seconds since the agent's work landed.
    pub delay: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: &'static str,
    /// Habits are learned from this edit. A revert says nothing about any one line; a resaved file does.
    pub teaches: bool,
}

/// How long the agent's work had been on the main line when it was edited, by author dates.
pub fn delay(plan: &Plan, agent: NodeId, editor: NodeId) -> i64 {
    plan.graph[editor].time.seconds_after(plan.landed_at(agent)).max(0)
}

pub fn judge(edit: &Circumstances) -> Judgement {
    let (verdict, reason) = match edit.action {
        Action::Reformat => (Verdict::Mechanical, "only the formatting changed"),
        Action::Move => (Verdict::Mechanical, "the lines only moved"),
        Action::Rename => (Verdict::Mechanical, "a name changed, here as elsewhere"),
        Action::DeleteFile => (Verdict::Mechanical, "the whole file was deleted"),
        _ => judge_real_edit(edit),
    };
    let teaches = verdict == Verdict::Correction && !edit.intent.reverts;
    match edit.action {
        Action::Resave if verdict == Verdict::Correction => Judgement {
            verdict: Verdict::Mechanical,
            reason: "a person saved the agent's new file another way",
            teaches,
        },
        _ => Judgement { verdict, reason, teaches },
    }
}

fn judge_real_edit(edit: &Circumstances) -> (Verdict, &'static str) {
    match edit.editor {
        Writer::Agent => return (Verdict::SelfFix, "an agent made the edit"),
        Writer::Suggestion => return (Verdict::Suggestion, "a person accepted a bot's suggestion"),
        Writer::Automation => return (Verdict::Mechanical, "automation made the edit"),
        Writer::Unknown => return (Verdict::Unknown, "an agent or a person may have made the edit"),
        Writer::Human => {}
    }
    let Circumstances { size, delay, intent, .. } = *edit;
    let lines = size.lines();
    match () {
        () if lines > BULK_LINES || size.files > BULK_FILES => (Verdict::Mechanical, "part of a bulk commit"),
        () if intent.reverts => (Verdict::Correction, "a person reverted it"),
        () if size.carries_work_on() && edit.action != Action::Resave => {
            (Verdict::Evolution, "part of a commit that carries the work on")
        }
        () if edit.in_same_pull => (Verdict::Correction, "a person edited it before it was merged"),
        () if lines > SMALL_LINES => (Verdict::Evolution, "part of a large commit"),
        () if delay <= DAY => (Verdict::Correction, "a small edit within a day"),
        () if intent.adds_feature && !intent.fixes => (Verdict::Evolution, "part of a new feature"),
        () if delay <= SOON => (Verdict::Correction, "a small edit within a week"),
        () if intent.fixes
            && (delay <= 30 * DAY || (delay <= 180 * DAY && lines <= TINY_LINES && size.files <= TINY_FILES)) =>
        {
            (Verdict::Correction, "a small later fix")
        }
        () => (Verdict::Evolution, "a later edit that is no small fix"),
    }
}
