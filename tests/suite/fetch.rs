//! Bringing pull request heads into an ordinary clone.

use crate::harness::*;

#[test]
fn a_clone_says_what_it_cannot_see_and_fetch_brings_it() {
    for options in ["", "--object-format=sha256"] {
        let forge = Repo::with(options);
        forge.sleepy_pulls(1..=3);
        forge.open_pull(4, || drop(forge.commit(AGENT, "Never merged", &[("a.py", DRAFT)])));
        let clone = forge.cloned("clone", "");
        let (state, note) = clone.source("pull-requests");
        assert_eq!(state, "absent");
        assert_contains(&note, "git improve fetch");
        assert_eq!(clone.list("fetch --dry-run", "fetched"), [1, 2, 3]);
        let refs = clone.git("for-each-ref").lines().count();
        assert_eq!(clone.list("agenda --fetch", "items"), forge.items());
        assert_eq!(clone.git("for-each-ref").lines().count(), refs + 1);
        assert_eq!(clone.git("rev-parse --is-shallow-repository"), "false");
        assert!(!clone.git("config --list").contains("promisor"));

        forge.sleepy_pulls([5]);
        clone.git("pull");
        assert_eq!(clone.source("pull-requests").0, "partial");
        assert_eq!(clone.list("fetch", "fetched"), [5]);
        assert!(clone.list("fetch", "fetched").is_empty());
        clone.git("gc --prune=now");
        clone.git("fsck --strict");
        assert_eq!(clone.corrections().len(), 4);
    }
}

#[test]
fn in_a_fork_the_pull_requests_keep_coming_from_the_original() {
    let forge = Repo::new();
    forge.sleepy_pulls(1..=3);
    let fork = forge.cloned("fork", "");
    let clone = fork.cloned("clone", "");
    assert_contains(&clone.improve("agenda --fetch").success(), "git improve fetch upstream");
    clone.git(&format!("remote add upstream '{}'", forge.root.display()));
    clone.improve("fetch upstream").success();
    fork.open_pull(1, || drop(fork.commit(PERSON, "The fork's own", &[("a.py", DRAFT)])));
    assert_eq!(clone.list("agenda --fetch", "items"), forge.items());
    clone.git("remote remove upstream");
    assert_eq!(clone.list("fetch --dry-run", "fetched"), [1]);
}

#[test]
fn a_rebased_pull_request_names_no_number_and_is_fetched_too() {
    let forge = Repo::new();
    forge.open_pull(7, || {
        forge.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        forge.commit(PERSON, "fix", &[("a.py", FIXED)]);
    });
    forge.git("cherry-pick main..refs/pull/7/head");
    let clone = forge.cloned("clone", "--ref-format=reftable");
    assert!(clone.correction()["pr"].is_null());
    clone.improve("fetch").success();
    assert_eq!(clone.correction()["pr"], 7);
}

#[test]
fn a_partial_clone_is_named_and_filled() {
    let forge = Repo::new();
    forge.git("config uploadpack.allowFilter true");
    forge.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    forge.commit(PERSON, "fix", &[("a.py", FIXED)]);
    forge.sleepy_pulls([1]);
    let clone = forge.cloned("clone", "--filter=blob:none");
    let (state, note) = clone.source("history");
    assert_eq!(state, "partial");
    assert_contains(&note, "a.py");
    clone.improve("fetch").success();
    assert_eq!(clone.source("history").0, "read");
    assert_eq!(clone.corrections().len(), 2);
}

#[test]
fn without_a_remote_fetch_refuses_and_the_agenda_carries_on() {
    let repo = Repo::new();
    repo.improve("fetch").refusal("no remote");
    repo.improve("fetch -- --upload-pack=false").refusal("cannot reach");
    repo.git("remote add origin ../gone");
    repo.improve("fetch").refusal("cannot reach origin");
    assert_contains(&repo.improve("agenda --fetch").success(), "Could not read: new pull requests");
}

#[test]
fn a_squash_that_lost_its_mark_still_points_to_fetch() {
    let forge = Repo::new();
    forge.corrected_pull(1, &[("a.py", DRAFT)], &[("a.py", FIXED)]);
    forge.git("commit --amend --reset-author --no-edit");
    let clone = forge.cloned("clone", "");
    assert_eq!(clone.source("pull-requests").0, "absent");
    clone.improve("fetch").success();
    assert_eq!(clone.correction()["pr"], 1);
}
