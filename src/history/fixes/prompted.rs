//! Turning the edits that answered a prompt into requested fixes.

use super::describe::DescribedEdit;
use crate::domain::request::{Request, is_new_work};
use crate::domain::{Correction, Party, Verdict};
use crate::history::diff::commit_diff::CommitDiff;
use crate::history::ownership::replay::Replay;
use crate::history::ownership::verdict::EditAction;

/// Marks each rewrite for which `request_behind` gives a request. One that a review comment asked for stays as it is.
pub fn mark_prompted(
    replay: &Replay<'_>,
    described: &mut [DescribedEdit<'_>],
    request_behind: impl Fn(&DescribedEdit<'_>) -> Option<Request>,
) {
    for fix in described {
        let is_rewrite = matches!(fix.edit.action, EditAction::Rewrite | EditAction::Extend | EditAction::Rename);
        if is_rewrite
            && fix.correction.verdict != Verdict::Mechanical
            && !fix.is_requested()
            && let Some(request) = request_behind(fix)
            && !carries_work_on(&replay.steps[fix.edit.step].diff)
        {
            let correction = &mut fix.correction;
            correction.verdict = Verdict::Correction;
            correction.reason = Correction::ASKED_IN_PROMPT.into();
            correction.rework = false;
            correction.request = Some(request);
            correction.human =
                Party { name: "the user".into(), reason: "asked in a prompt".into(), ..correction.human.clone() };
        }
    }
}

fn carries_work_on(diff: &CommitDiff) -> bool {
    let hunks = || diff.files.iter().flat_map(|file| &file.hunks);
    is_new_work(hunks().map(|hunk| hunk.written().count()).sum(), hunks().map(|hunk| hunk.deleted().count()).sum())
}
