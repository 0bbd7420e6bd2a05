//! However a pull request was merged, its corrections are found once.

mod styles;

use crate::harness::*;

/// Opens pull request 7, and returns the agent's and the person's commits.
fn corrected(repo: &Repo) -> (String, String) {
    let mut commits = Default::default();
    repo.open_pull(7, || {
        let draft = repo.commit(AGENT, "Add total\n\nImprove-Skill: coder\nImprove-Phase: draft", &[("a.py", DRAFT)]);
        commits = (draft, repo.commit(PERSON, "fix", &[("a.py", FIXED)]));
    });
    repo.commit(PERSON, "Meanwhile", &[("other.txt", "other\n")]);
    commits
}

#[test]
fn a_squash_hides_the_fix_and_its_head_shows_it() {
    let repo = Repo::new();
    let (draft, fix) = corrected(&repo);
    repo.squash(7);
    let found = repo.correction();
    assert_eq!((&found["pr"], &found["path"]), (&7.into(), &"a.py".into()));
    assert_eq!((text(&found["agent"]["name"]), text(&found["agent"]["commit"])), ("Claude Code", &*draft));
    assert_eq!((text(&found["human"]["name"]), text(&found["human"]["commit"])), ("Maintainer", &*fix));
    assert_eq!(found["before"], "        result += item.cost");
    assert_eq!(found["after"], "        result += item.price");
    assert_eq!((text(&found["skill"]), text(&found["phase"])), ("coder", "draft"));
    assert_eq!(found["edit_type"], "factual_correction");
    repo.git(&format!("checkout {draft}"));
    repo.write("fix.patch", text(&found["diff"]));
    repo.git("apply fix.patch");
    assert_eq!(std::fs::read_to_string(repo.root.join("a.py")).unwrap(), FIXED);
}

#[test]
fn a_merge_commit_or_a_rebase_gives_the_same_correction_once() {
    let merge = |commands: &[&str]| {
        let repo = Repo::new();
        corrected(&repo);
        commands.iter().for_each(|command| drop(repo.git(command)));
        let found = repo.correction();
        assert_eq!(found["pr"], 7, "{commands:?}");
        found["id"].clone()
    };
    let id = merge(&["merge --no-ff -m 'Merge pull request #7 from team/topic' refs/pull/7/head"]);
    assert_eq!(merge(&["cherry-pick main..refs/pull/7/head"]), id);
    assert_eq!(merge(&["merge --squash refs/pull/7/head", "commit -m 'A title with no number'"]), id);
}

#[test]
fn heads_are_found_wherever_they_are_kept() {
    for name in
        ["refs/merge-requests/7/head", "refs/remotes/origin/pr/7", "refs/remotes/origin/topic", "refs/heads/topic"]
    {
        let repo = Repo::new();
        corrected(&repo);
        repo.squash(7);
        repo.git(&format!("update-ref {name} refs/pull/7/head"));
        repo.git("update-ref -d refs/pull/7/head");
        assert_eq!(repo.correction()["pr"], 7, "{name}");
    }
}

#[test]
fn gitlab_puts_a_squash_under_a_merge_commit() {
    let repo = Repo::new();
    corrected(&repo);
    repo.git("checkout -b squashed");
    repo.git("merge --squash refs/pull/7/head");
    repo.commit(AGENT, "Add total", &[]);
    repo.git("checkout main");
    repo.git("merge --no-ff -m Merge -m 'See merge request team/app!7' squashed");
    assert_eq!(repo.correction()["pr"], 7);
}

#[test]
fn what_came_from_the_base_is_nobodys_correction() {
    let repo = Repo::new();
    let base = "RETRIES = 1\n\n\n\n\n";
    repo.commit(PERSON, "Base", &[("a.py", base)]);
    repo.open_pull(7, || drop(repo.commit(AGENT, "Draft", &[("a.py", &format!("{base}{DRAFT}"))])));
    let base = base.replace('1', "5");
    repo.commit(PERSON, "Retry more", &[("a.py", &base)]);
    repo.git("checkout --detach refs/pull/7/head");
    repo.git("merge main");
    repo.commit(PERSON, "fix", &[("a.py", &format!("{base}{FIXED}"))]);
    repo.git("update-ref refs/pull/7/head HEAD");
    repo.git("checkout main");
    repo.squash(7);
    assert_eq!(repo.verdicts(), ["correction"]);
    assert_contains(text(&repo.correction()["after"]), "price");
}

#[test]
fn a_pull_request_closed_unmerged_counts_for_nothing() {
    let repo = Repo::new();
    corrected(&repo);
    repo.commit(PERSON, "Unrelated work on an issue of the same number (#7)", &[("b.py", "b = 1\n")]);
    assert!(repo.verdicts().is_empty());
}

#[test]
fn stacked_pull_requests_and_a_cherry_pick_are_one_occasion() {
    let repo = Repo::new();
    let (draft, fix) = corrected(&repo);
    repo.open_pull(8, || {
        repo.git("checkout --detach refs/pull/7/head");
        repo.commit(AGENT, "More", &[("b.py", "b = 1\n")]);
    });
    repo.open_pull(9, || {
        repo.git(&format!("cherry-pick {draft} {fix}"));
        repo.commit(AGENT, "Yet more", &[("c.py", "c = 1\n")]);
    });
    [7, 8, 9].into_iter().for_each(|number| drop(repo.squash(number)));
    assert_eq!(repo.correction()["pr"], 7);
}

#[test]
fn a_squash_credits_the_agent_only_with_its_own_lines() {
    let repo = Repo::new();
    repo.open_pull(7, || {
        repo.commit(PERSON, "Mine", &[("mine.py", DRAFT)]);
        repo.commit(AGENT, "Theirs", &[("theirs.py", "limit = compute(10)\n")]);
    });
    repo.squash(7);
    repo.commit(PERSON, "fix", &[("mine.py", FIXED), ("theirs.py", "limit = compute(20)\n")]);
    assert_eq!(repo.correction()["path"], "theirs.py");
}

#[test]
fn on_the_main_line_size_and_delay_separate_correction_from_evolution() {
    let verdict = |days: i64, subject: &str, other_lines: usize| {
        let repo = Repo::new();
        repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        repo.wait_days(days);
        let other: String = (0..other_lines).map(|line| format!("value_{line} = {line}\n")).collect();
        repo.commit(PERSON, subject, &[("a.py", FIXED), ("b.py", &other)]);
        repo.verdicts().concat()
    };
    assert_eq!(verdict(0, "Use the price", 0), "correction");
    assert_eq!(verdict(60, "Fix the total", 0), "correction");
    assert_eq!(verdict(60, "Use the price", 0), "evolution");
    assert_eq!(verdict(0, "Use the price", 300), "evolution");
    assert_eq!(verdict(0, "Use the price", 1_500), "mechanical");
}
