//! `purge` removes all that it is given, everywhere, and says so when it cannot.

use super::remote_and_clone;
use crate::harness::*;

fn purge_lines(repo: &Repo, lines: &str, options: &str) -> Output {
    repo.write("../texts.txt", lines);
    Output::of(repo.command("sh").args(["-c", &format!("git improve purge --text - {options} < ../texts.txt")]))
}

#[test]
fn each_line_is_a_text_in_any_letter_case() {
    let (remote, clone) = remote_and_clone();
    clone.note("The door opens with Sesame-4711");
    clone.note("The safe opens with ÖFFNE-0815");
    clone.note("Use cents");
    clone.improve("sync").success();
    purge_lines(&clone, "SESAME-4711\n\n  öffne-0815\n", "--push").success();
    assert_eq!(strings(&remote.events("note"), "text"), ["Use cents"]);
}

#[test]
fn a_line_that_matches_nothing_is_an_error_and_the_others_are_still_purged() {
    let (remote, clone) = remote_and_clone();
    clone.note("The door opens with sesame-4711");
    clone.improve("sync").success();
    let output = purge_lines(&clone, "sesame-4711\nmisspelt-4712\n", "--push");
    assert!(!output.stderr.contains("misspelt"));
    output.refusal("no event matches line 2");
    assert!(remote.events("note").is_empty());
    purge_lines(&clone, "\n", "").refusal("the text is empty");
}

#[test]
fn a_purge_reaches_withheld_evidence_and_snapshots() {
    let (_, clone) = remote_and_clone();
    clone.draft_and_fix_before_committing("a.py", "drafted-mark");
    clone.commit_and_amend("b.py", "amended-mark");
    clone.agent_writes(&[("diary.txt", "diary-mark\n")]);
    purge_lines(&clone, "drafted-mark\ndiary-mark\n", "").success();
    let stored = clone.stored_by_the_tool();
    assert!(!stored.contains("drafted-mark") && !stored.contains("diary-mark"));
    assert_eq!(clone.correction()["path"], "b.py");
}

#[test]
fn what_was_purged_is_not_derived_again_and_its_finding_stays() {
    for is_recorded in [true, false] {
        let repo = Repo::new();
        repo.sleepy_pulls(1..=5);
        if is_recorded {
            repo.improve("capture").success();
        }
        let example = text(&only(repo.items())["example"]["before"]).trim().to_owned();
        assert_contains(&repo.documents_made_to_be_sent(), &example);
        purge_lines(&repo, &example, "").success();
        repo.improve("capture").success();
        assert!(!repo.documents_made_to_be_sent().contains(&example));
        assert!(!repo.stored_by_the_tool().contains(&example));
        assert_eq!(only(repo.items())["occasions"], 4);
    }
}
