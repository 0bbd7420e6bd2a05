//! Finding the fixes among the stages of one commit, such as an agent's turns. Only the last stage need be committed.

use rustc_hash::FxHashMap;

use super::diff::commit_diff::FileDiff;
use super::diff::differ::Differ;
use super::features::episodes;
use super::fixes::describe::describe;
use super::fixes::prompted::mark_prompted;
use super::graph::node::NodeId;
use super::graph::plan::Plan;
use super::ownership::replay::{JudgedEdit, Keep, Replay};
use super::ownership::steps::compare_steps;
use crate::cache::Memo;
use crate::domain::request::{Request, line_key};
use crate::domain::{Correction, Episode, Oid, Verdict};
use crate::git::Repo;

/// Returns the fixes that people made or asked for in the files that count, with their episodes. `requests` has the
/// stages that answer a prompt.
pub fn fixes(
    differ: &Differ<'_>,
    plan: &Plan,
    requests: &FxHashMap<NodeId, Request>,
    counts: impl Fn(&FileDiff) -> bool,
) -> (Vec<Correction>, Vec<Episode>) {
    let memo = Memo::unused(differ.repo);
    let last = &plan.graph[plan.head];
    // A stage that cannot be compared is logged, and shows no fix. A hook must not fail.
    let (steps, _failures) = compare_steps(differ, plan, &plan.replay_order(), &memo, &());
    let mut replay = Replay::run(plan, &steps, Keep::EveryEdit);
    let is_by_hand = |edit: &JudgedEdit| edit.judgement.is_fix() && !edit.judgement.rework;
    let mut edits = std::mem::take(&mut replay.edits);
    edits.retain(|edit| (is_by_hand(edit) || requests.contains_key(&replay.commit(edit))) && counts(replay.file(edit)));

    let mut described = describe(&memo, &replay, &edits);
    mark_prompted(&replay, &mut described, |fix| {
        let request = requests.get(&replay.commit(fix.edit))?;
        has_lasted(differ.repo, &fix.correction, last.tree).then_some(*request)
    });
    described.retain(|fix| is_by_hand(fix.edit) || fix.is_requested());
    // A requested fix is dated and found by the commit that holds its result.
    for fix in described.iter_mut().filter(|fix| fix.is_requested()) {
        fix.correction.human.commit = Some(last.id);
        fix.correction.human.subject = last.subject.clone();
        fix.correction.at = last.time;
    }
    let (episodes, _) = episodes::build(&memo, &replay, &described, differ.generated);
    let mut episodes = episodes.corrected;
    for removal in episodes.iter_mut().flat_map(|episode| &mut episode.removals) {
        if described.iter().any(|fix| fix.correction.id == removal.evidence && fix.is_requested()) {
            removal.commit = last.id;
        }
    }
    let mut corrections: Vec<Correction> = described.into_iter().map(|fix| fix.correction).collect();
    corrections.retain(|edit| matches!(edit.verdict, Verdict::Correction | Verdict::Mechanical));
    (corrections, episodes)
}

/// Whether a tree has the edited file, and still lacks any of the lines that the edit took out.
fn has_lasted(repo: &Repo, edit: &Correction, tree: Oid) -> bool {
    // An edit whose file cannot be read is not known to have lasted, which can lose a fix but cannot make a false one.
    let (Some(Ok(old)), Ok(Some(committed))) =
        (edit.old_blob.map(|blob| repo.text(blob)), repo.file_text(tree, &edit.path))
    else {
        return false;
    };
    let copies = |text: &str, key: u64| text.lines().filter(|line| line_key(line) == key).count();
    let mut removed = edit.before.lines().filter(|line| line.contains(char::is_alphanumeric)).map(line_key);
    removed.any(|key| copies(committed.as_str(), key) < copies(old.as_str(), key))
}
