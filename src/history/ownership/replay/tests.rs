use super::*;
use crate::domain::Text;
use crate::history::diff::commit_diff::FileVersion;
use crate::history::diff::{hunks, moves};
use crate::history::testing::{AGENT, BOT, PERSON, graph_of, id_of};

/// An author's address, a subject, and the whole of the one file after the commit.
type TestCommit<'a> = (&'a str, &'a str, &'a str);

fn version(content: &str) -> FileVersion {
    FileVersion { path: "cart.py".into(), blob: id_of(content) }
}

fn file_diff(before: Option<&str>, after: &str) -> FileDiff {
    let text = |content: &str| Text::decode(content.into()).unwrap();
    let hunks = hunks::compare(&text(before.unwrap_or_default()), &text(after));
    FileDiff { before: before.map(version), after: Some(version(after)), hunks, resaved: false }
}

/// For each line of a version after the last step, the index of the agent commit that wrote it, or `-`.
fn owners_of(replay: &Replay<'_>, ids: &[NodeId], content: &str) -> String {
    let owned = replay.owners.before(replay.steps.len(), &version(content));
    let owner = |line| match owned.at(line) {
        Some(id) => ids.iter().position(|&commit| commit == replay.writers.writer_of(id)).unwrap().to_string(),
        None => "-".to_owned(),
    };
    (0..content.lines().count() as u32).map(owner).collect()
}

/// Replays a line of commits, and returns the owners at the end and every edit on the way.
fn replay(commits: &[TestCommit<'_>]) -> (String, Vec<(EditAction, Verdict)>) {
    let parents: Vec<Vec<usize>> = (0..commits.len()).map(|row| row.checked_sub(1).into_iter().collect()).collect();
    let rows: Vec<_> =
        commits.iter().zip(&parents).map(|(&(who, subject, _), parents)| (who, subject, &parents[..])).collect();
    let (graph, ids) = graph_of(&rows);
    let plan = Plan::of_graph(graph, ids[ids.len() - 1]);
    let mut steps = Vec::new();
    let mut previous = None;
    for (&commit, &(_, _, content)) in ids.iter().zip(commits) {
        let mut diff = CommitDiff { files: vec![file_diff(previous, content)], ..CommitDiff::default() };
        diff.moves = moves::mark(&mut diff.files);
        steps.push(ReplayStep { commit, diff });
        previous = Some(content);
    }
    let replay = Replay::run(&plan, &steps, Keep::EveryEdit);
    let edits = replay.edits.iter().map(|edit| (edit.action, edit.judgement.verdict)).collect();
    (owners_of(&replay, &ids, previous.unwrap()), edits)
}

#[test]
fn each_kind_of_edit_leaves_its_owners_and_its_verdict() {
    use EditAction::{Extend, Move, Reformat, Rename, Rewrite};
    use Verdict::{Correction, Mechanical, SelfFix};
    let start = (PERSON, "Start", "old(1)\nkeep()\n");
    let draft = (AGENT, "Draft", "old(1)\nkeep()\nold(2, 'a')\n");
    for (commit, owners, edit) in [
        ((PERSON, "Add a line", "first()\nold(1)\nkeep()\nold(2, 'a')\n"), "---1", None),
        ((PERSON, "Edit my own line", "other(9)\nkeep()\nold(2, 'a')\n"), "--1", None),
        ((PERSON, "Tidy", "old(1)\nkeep()\nbetter(3)\n"), "---", Some((Rewrite, Correction))),
        ((PERSON, "Tidy", "old(1)\nkeep()\n"), "--", Some((Rewrite, Correction))),
        ((PERSON, "Tidy", "old(1)\nkeep()\nold(2, 'a', 3)\n"), "---", Some((Extend, Correction))),
        ((PERSON, "Tidy", "old(1)\nkeep()\nold(\n  2,\n  \"a\",\n)\n"), "--1111", Some((Reformat, Mechanical))),
        // A name is a correction where only the agent's lines change, and a rename where people's do too.
        ((PERSON, "Tidy", "old(1)\nkeep()\nnew(2, 'a')\n"), "---", Some((Rewrite, Correction))),
        ((PERSON, "Tidy", "new(1)\nkeep()\nnew(2, 'a')\n"), "--1", Some((Rename, Mechanical))),
        ((AGENT, "Again", "old(1)\nkeep()\nbetter(3)\n"), "--2", Some((Rewrite, SelfFix))),
        ((BOT, "Lint", "old(1)\nkeep()\nbetter(3)\n"), "--1", Some((Rewrite, Mechanical))),
    ] {
        assert_eq!(replay(&[start, draft, commit]), (owners.to_owned(), Vec::from_iter(edit)), "{commit:?}");
    }

    let moved = replay(&[
        (PERSON, "Start", "a()\nb()\nc()\n"),
        (AGENT, "Draft", "a()\nb()\nc()\ncompute_the_total(of_the_cart)\n"),
        (PERSON, "Tidy", "compute_the_total(of_the_cart)\na()\nb()\nc()\n"),
    ]);
    assert_eq!(moved, ("1---".to_owned(), vec![(Move, Mechanical)]));
}

#[test]
fn putting_back_what_an_agent_deleted_is_a_correction_unless_the_line_is_short() {
    for (line, edits) in [("check_the_stock()\n", vec![(EditAction::Rewrite, Verdict::Correction)]), ("end\n", vec![])]
    {
        let whole = format!("keep()\n{line}");
        let replayed = replay(&[(PERSON, "Start", &whole), (AGENT, "Cut", "keep()\n"), (PERSON, "Tidy", &whole)]);
        assert_eq!(replayed, ("--".to_owned(), edits), "{line}");
    }
}

#[test]
fn a_merge_takes_each_lines_owner_from_its_side() {
    let [base, left, right, merged] = ["a()\n", "left()\na()\n", "a()\nright()\n", "left()\na()\nright()\nnew()\n"];
    let (graph, ids) =
        graph_of(&[(PERSON, "Start", &[]), (AGENT, "Left", &[0]), (AGENT, "Right", &[0]), (PERSON, "Join", &[1, 2])]);
    let of_commit = |before, after| CommitDiff { files: vec![file_diff(before, after)], ..CommitDiff::default() };
    let sides = vec![file_diff(Some(left), merged), file_diff(Some(right), merged)];
    let diffs = [
        of_commit(None, base),
        of_commit(Some(base), left),
        of_commit(Some(base), right),
        CommitDiff { merged: sides, ..CommitDiff::default() },
    ];
    let steps: Vec<ReplayStep> = ids.iter().zip(diffs).map(|(&commit, diff)| ReplayStep { commit, diff }).collect();
    let plan = Plan::of_graph(graph, ids[3]);
    let replay = Replay::run(&plan, &steps, Keep::EveryEdit);
    assert_eq!(owners_of(&replay, &ids, merged), "1-2-");
    assert!(replay.edits.is_empty());
}
