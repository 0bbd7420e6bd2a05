//! A finding is current while its mistake is still made or fixed, and has lapsed once that stopped.

use crate::harness::*;

/// Three sleeps that people removed, and then `later` pull requests, a month apart, which nobody fixed.
fn after_a_habit(later: u32, last_one_sleeps: bool) -> Repo {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=3);
    for number in 4..4 + later {
        repo.wait_days(30);
        let file = test_file(number, last_one_sleeps && number == 3 + later);
        repo.open_pull(number, || drop(repo.commit(AGENT, "Test", &[(&format!("e2e/flow{number}.spec.ts"), &file)])));
        repo.squash(number);
    }
    repo
}

#[test]
fn a_mistake_that_stopped_has_lapsed_and_is_proposed_only_by_name() {
    let repo = after_a_habit(5, false);
    let finding = only(repo.items());
    assert_eq!(finding["current"], false);
    assert_contains(&repo.improve("agenda").success(), "Also: 1 lapsed finding");
    let agenda = repo.improve("agenda --all").success();
    assert_contains(&agenda, &format!("It has lapsed, and was last seen {}.", &text(&finding["last_seen"])[..10]));
    assert!(!agenda.contains("git improve propose"), "{agenda}");

    let unasked = repo.json("propose");
    assert!(unasked["branch"].is_null() && unasked["skipped"].as_array().unwrap().is_empty(), "{unasked:#}");
    assert!(repo.json(&format!("propose {}", text(&finding["id"])))["branch"].is_string());
}

#[test]
fn a_mistake_is_current_if_it_was_fixed_lately_or_is_still_made() {
    assert_eq!(only(after_a_habit(2, false).items())["current"], true);
    assert_eq!(only(after_a_habit(5, true).items())["current"], true);
}

#[test]
fn the_latest_quarter_of_the_agents_changes_is_current_however_old() {
    let repo = after_a_habit(0, false);
    repo.wait_days(400);
    repo.commit(PERSON, "Much later", &[("notes.txt", "x\n")]);
    assert_eq!(only(repo.items())["current"], true);
}

#[test]
fn a_note_never_lapses() {
    let repo = Repo::new();
    repo.note("Use cents");
    repo.wait_days(10_000);
    repo.commit(AGENT, "Much later", &[("cart.py", DRAFT)]);
    assert_eq!(only(repo.items())["current"], true);
}
