//! Bringing pull request heads, notes and the team's ledger into an ordinary clone.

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
    repo.sleepy_pulls([1]);
    repo.git("update-ref -d refs/pull/1/head");
    let agenda = repo.improve("agenda --fetch").success();
    assert_contains(&agenda, "Could not read: new pull requests");
    assert_advises_no_fetch(&agenda);
}

#[track_caller]
fn assert_advises_no_fetch(agenda: &str) {
    let words = agenda.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(!words.contains("--fetch") && !words.contains("improve fetch"), "{agenda}");
}

#[test]
fn on_a_forge_that_keeps_no_heads_another_fetch_is_not_advised() {
    let forge = Repo::new();
    forge.commit(AGENT, "Merged in topic (pull request #7)", &[("a.py", DRAFT)]);
    let clone = forge.cloned("clone", "");
    assert_contains(&clone.improve("agenda").success(), "git improve agenda --fetch");
    assert!(!clone.improve("agenda --fetch").success().contains("--fetch"));
    clone.git("remote set-url origin https://bitbucket.org/example/app.git");
    clone.git(&format!("config url.{}.insteadOf https://bitbucket.org/example/app.git", forge.root.display()));
    assert_advises_no_fetch(&clone.improve("agenda --fetch").success());
}

#[test]
fn the_teams_ledger_comes_and_nothing_is_pushed() {
    let forge = Repo::new();
    forge.sleepy_pulls(1..=3);
    let (teammate, clone) = (forge.cloned("teammate", ""), forge.cloned("clone", ""));
    let theirs = teammate.note("Keep money in cents");
    teammate.improve("sync").success();
    let ours = clone.note("Log in UTC");
    let (their_tip, our_tip) = (forge.ledger_tip(), clone.ledger_tip());
    assert_eq!(clone.json("fetch --dry-run")["ledger_events"], 1);
    assert_eq!(clone.ledger_tip(), our_tip);

    let ids = strings(&clone.list("agenda --fetch", "items"), "id");
    assert!(ids.contains(&theirs) && ids.contains(&ours), "{ids:?}");
    assert_eq!(forge.ledger_tip(), their_tip);
    let merged_tip = clone.ledger_tip();
    assert_eq!((&clone.json("fetch")["ledger_events"], clone.ledger_tip()), (&0.into(), merged_tip));
    assert_eq!(clone.json("sync")["sent"], 1);
}

#[test]
fn a_purge_by_the_team_arrives_with_a_fetch() {
    let forge = Repo::new();
    let (teammate, clone) = (forge.cloned("teammate", ""), forge.cloned("clone", ""));
    teammate.note("Open the door with sesame-4711");
    teammate.improve("sync").success();
    assert_eq!(clone.json("fetch")["ledger_events"], 1);
    teammate.improve("purge --text sesame-4711 --push").success();
    clone.improve("fetch").success();
    assert!(!clone.stored_by_the_tool().contains("sesame-4711"));
}

#[test]
fn a_ledger_that_cannot_be_read_is_named_and_the_heads_still_come() {
    let forge = Repo::new();
    forge.sleepy_pulls([1]);
    forge.git("update-ref refs/improve/log HEAD");
    let clone = forge.cloned("clone", "");
    assert_contains(&clone.improve("agenda --fetch").success(), "Could not read: the team's ledger");
    assert_eq!((clone.corrections().len(), clone.git("for-each-ref refs/improve/log")), (1, String::new()));
}

#[test]
fn line_notes_only_move_forward() {
    let forge = Repo::new();
    let commits = ["a.py", "b.py", "c.py", "d.py"].map(|path| forge.commit(PERSON, "Add", &[(path, DRAFT)]));
    let add_note = |repo: &Repo, index: usize| repo.git(&format!("notes --ref=ai add -m note {}", commits[index]));
    let tip = |repo: &Repo| repo.git("rev-parse refs/notes/ai");
    let clone = forge.cloned("clone", "");
    for index in 0..2 {
        add_note(&forge, index);
        assert_eq!(clone.json("fetch")["line_notes"], true);
        assert_eq!(tip(&clone), tip(&forge));
    }
    add_note(&clone, 2);
    let ours = tip(&clone);
    assert_eq!(clone.json("fetch")["line_notes"], false);
    add_note(&forge, 3);
    let gap = text(&clone.json("fetch")["sources"][1]["note"]).to_owned();
    assert_eq!(tip(&clone), ours);

    let (_, advice) = gap.split_once("(run: git ").unwrap();
    clone.git(advice.trim_end_matches(')'));
    assert_eq!(clone.git("notes --ref=ai list").lines().count(), 4);
    assert_eq!(clone.list("fetch", "sources").len(), 1);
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
