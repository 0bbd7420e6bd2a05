//! Squashes that are read together with their heads, and those that cannot be.

use super::{ASSISTED, shop, sleeps};
use crate::harness::*;

#[test]
fn a_squash_is_added_to_the_last_reading_with_its_head() {
    let repo = shop();
    let occasions = || only(repo.list("agenda --class habit", "items"))["occasions"].clone();
    assert!(repo.continues_after(|| repo.sleepy_pulls([40])));
    assert!(repo.continues_in_a_layer_after(|| repo.sleepy_pulls([41])));
    assert_eq!(occasions(), 6);

    let path = "e2e/open.spec.ts";
    assert!(!repo.continues_after(|| repo.open_pull(39, || {
        repo.commit(AGENT, "Draft", &[(path, &sleeps(1..=3))]);
        repo.fix(path, "await page.waitForTimeout(1);\n", "");
    })));
    repo.idle();
    assert!(repo.continues_in_a_layer_after(|| drop(repo.squash(39))));
    assert!(repo.continues_after(|| repo.fix(path, "await page.waitForTimeout(2);\n", "")));
    assert_eq!(occasions(), 7);

    // A head that comes after its squash changes what was read of that.
    repo.open_pull(42, || drop(repo.commit(AGENT, "Draft", &[("src/late.ts", "show(late);\n")])));
    repo.squash(42);
    let head = repo.git("rev-parse refs/pull/42/head");
    repo.git("update-ref -d refs/pull/42/head");
    repo.idle();
    assert!(!repo.continues_after(|| drop(repo.git(&format!("update-ref refs/pull/42/head {head}")))));
}

#[test]
fn a_head_that_was_added_is_recorded_as_read() {
    let repo = shop();
    repo.improve("capture").success();
    // It has no correction, which would make the capture read all of history.
    assert!(repo.continues_in_a_layer_after(|| {
        repo.open_pull(40, || repo.append(AGENT, "Draft", "src/a.ts", "show(first);"));
        repo.squash(40);
    }));
    let is_recorded = || repo.events("pull").iter().any(|event| event["pr"] == 40);
    assert!(!is_recorded());
    repo.improve("capture").success();
    assert!(is_recorded());
}

#[test]
fn a_head_that_shares_its_commits_takes_a_new_reading() {
    let repo = shop();
    let draft =
        |number: u32| repo.open_pull(number, || repo.append(AGENT, "Draft", "src/a.ts", &format!("a({number});")));
    draft(40);
    repo.git("update-ref refs/pull/41/head refs/pull/40/head");
    assert!(!repo.continues_after(|| drop(repo.squash(41))));

    draft(42);
    repo.git("branch codex/topic refs/pull/42/head");
    assert!(!repo.continues_after(|| drop(repo.squash(42))));

    // It was rebased onto the main line, so the commit that names it is not its squash.
    draft(43);
    let head = repo.git("rev-parse refs/pull/43/head");
    repo.git("update-ref -d refs/pull/43/head");
    repo.idle();
    repo.git(&format!("cherry-pick {head}"));
    repo.idle();
    assert!(!repo.continues_after(|| {
        repo.git(&format!("update-ref refs/pull/43/head {head}"));
        repo.append(AGENT, "Finish (#43)", "src/a.ts", "finish();");
    }));
}

#[test]
fn the_marks_in_an_open_head_count_once_when_it_lands() {
    let repo = shop();
    repo.commit(AGENT, "Draft", &[("b.py", DRAFT)]);
    repo.commit(PERSON, &format!("fix\n\n{}", "word ".repeat(40)), &[("b.py", FIXED)]);
    // A third mark would put the fix in doubt.
    repo.open_pull(40, || (0..2).for_each(|_| repo.append(PERSON, ASSISTED, "c.py", "pass")));
    assert!(repo.continues_after(|| drop(repo.squash(40))));
}

#[test]
fn of_two_squashed_writers_the_same_is_corrected_in_whatever_order_they_were_read() {
    let repo = shop();
    let propose = |number: u32| {
        repo.open_pull(number, || repo.append(AGENT, "Draft", "src/both.ts", &format!("show(price{number} / 100);")));
        repo.squash(number);
    };
    propose(41);
    repo.forget_checkpoints();
    assert!(repo.continues_after(|| {
        propose(40);
        repo.commit(PERSON, "fix", &[("src/both.ts", "render(prices);\n")]);
    }));
}
