//! `show '#N'`: what happened in one pull request.

use crate::harness::*;

fn assert_in_order(page: &str, pieces: &[&str]) {
    let mut rest = page;
    for piece in pieces {
        rest = rest.split_once(piece).unwrap_or_else(|| panic!("no {piece:?} in its place in:\n{page}")).1;
    }
}

#[test]
fn it_tells_the_draft_each_fix_and_the_findings() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=3);
    repo.wait_days(8);
    repo.open_pull(4, || {
        repo.commit(AGENT, "Add totals", &[("cart.py", DRAFT), ("e2e/flow4.spec.ts", &test_file(4, true))]);
        repo.commit(AGENT, "Fix the total", &[("cart.py", FIXED)]);
        repo.commit(PERSON, "Do not sleep", &[("e2e/flow4.spec.ts", &test_file(4, false))]);
    });
    repo.squash(4);
    let page = repo.improve("show #4").success();
    let pieces = [
        "It was drafted by Claude Code",
        "Draft in ",
        "Add totals",
        "Rework in ",
        "{+price+}",
        "Fix by hand in ",
        "waitForTimeout",
        "Merged in ",
        &repo.top_finding()[..6],
    ];
    assert_in_order(&page, &pieces);
    assert!(!page.contains("flow3"), "{page}");

    let story = repo.json("show #4");
    let commits = story["pull_request"]["commits"].as_array().unwrap();
    assert_eq!(strings(commits, "subject"), ["Add totals", "Fix the total", "Do not sleep"]);
    assert_eq!(strings(story["evidence"].as_array().unwrap(), "path"), ["cart.py", "e2e/flow4.spec.ts"]);
}

#[test]
fn it_says_what_it_cannot_tell() {
    let repo = Repo::new();
    repo.sleepy_pulls([1]);
    repo.improve("show #2").refusal("no pull request #2");
    repo.improve("show #two").refusal("no pull request's number");
    let page = repo.cloned("clone", "").improve("show #1").success();
    assert!(page.contains("lacks its commits") && !page.contains("had to be fixed"), "{page}");
}
