//! A repository that release 0.1.0 wrote opens whole, and what it kept under refs becomes private.

use crate::harness::*;

const PRIVATE_MARKS: [&str; 4] = ["amended-mark", "drafted-mark", "untracked-mark", "snapshot-mark"];

/// The release's hooks recorded four corrections here: one between two commits, one by an amend, one before a commit
/// and one in an untracked file. There are also a note, a triage, a case, a merged rule, a person's git note, a commit
/// from an agent's shell, an unfinished `distill`, and a snapshot that awaits its commit.
fn written_by_the_release() -> (Repo, Repo) {
    let repo = Repo::nowhere();
    repo.git("init --initial-branch=main --template=");
    let stream = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/repository-0.1.0.fast-export");
    Output::of(repo.git_command(PERSON).arg("fast-import").stdin(std::fs::File::open(stream).unwrap())).success();
    repo.git("update-ref -d refs/amended-away");
    repo.git("reset --hard");
    repo.git("init --bare --initial-branch=main --template= ../remote");
    repo.git("remote add origin ../remote");
    repo.git("push origin main");
    (repo.beside("remote"), repo)
}

#[test]
fn everything_is_still_there_and_nothing_private_is_under_a_ref() {
    let (remote, repo) = written_by_the_release();
    assert_eq!(repo.corrections().len(), 4);
    let log = repo.git("log --all --patch");
    repo.git("push --mirror origin");
    for mark in PRIVATE_MARKS {
        assert!(!log.contains(mark) && !remote.holds(mark), "{mark}");
    }
    assert!(!repo.documents_made_to_be_sent().contains("untracked-mark"));

    repo.git("reflog expire --expire=now --all");
    repo.git("gc --prune=now");
    assert_eq!(repo.corrections().len(), 4);
    assert_eq!(repo.source("ledger").0, "read");
    assert_eq!(only(repo.list("agenda --status deferred", "items"))["title"], "Money is in cents.");
    assert_eq!(only(repo.events("case"))["path"], "pushed.py");
    assert_eq!(only(repo.list("rules list", "rules"))["id"], "no-print");
    assert_eq!(only(repo.list("proposals list", "proposals"))["state"], "merged");
    assert_eq!(repo.git("notes --ref=improve show HEAD~1"), "Checked on staging.");
    assert_contains(&repo.git("log --notes=improve"), "pushed-mark");
    assert_eq!(repo.workshops(), "refs/improve/local/workshop/distill");

    // The waiting snapshot is compared with the next commit, and the local ledger still knows who wrote `shell.py`.
    repo.commit(PERSON, "fix", &[("waiting.py", "a = 1\nwait = \"plain\"\nb = 2\n"), ("shell.py", "x = 1\ny = 3\n")]);
    repo.improve("capture").success();
    let paths = strings(&repo.corrections(), "path");
    assert!(paths.contains(&"waiting.py".into()) && paths.contains(&"shell.py".into()), "{paths:?}");
}

#[test]
fn sync_holds_back_what_the_release_recorded_and_never_sent() {
    let (remote, repo) = written_by_the_release();
    repo.improve("sync").success();
    for mark in PRIVATE_MARKS {
        assert!(!remote.holds(mark), "{mark}");
    }
    for kind in ["correction", "note", "triage", "case", "proposal"] {
        assert_eq!(remote.events(kind).len(), 1, "{kind}");
    }
}

#[test]
fn doctor_names_what_the_release_published_and_its_command_takes_that_out() {
    let (remote, repo) = written_by_the_release();
    repo.git("push origin refs/improve/log");
    let report = repo.json("doctor");
    assert_eq!(report["healthy"], false);
    let notes = strings(report["checks"].as_array().unwrap(), "note").join("\n");
    for path in ["amended.py", "drafted.py", ".env.local"] {
        assert_contains(&notes, &format!("({path}) is published on origin"));
    }
    assert!(!notes.contains("pushed.py"), "{notes}");
    let command = notes.lines().find_map(|note| note.split_once("take it out with: git improve ")).unwrap().1;
    repo.improve(command).success();
    remote.git("gc --prune=now");
    for mark in PRIVATE_MARKS {
        assert!(!remote.holds(mark), "{mark}");
    }
    assert_eq!(only(remote.events("correction"))["path"], "pushed.py");
    assert_eq!(repo.json("doctor")["healthy"], true);
}
