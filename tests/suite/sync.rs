//! Sharing a ledger through a remote, and purging from it.

use serde_json::json;

use crate::harness::*;

fn team<const N: usize>(format: &str) -> (Repo, [Repo; N]) {
    let remote = Repo::with(format).cloned("remote", "--bare");
    let storage = format.split(' ').next().unwrap();
    let clones = std::array::from_fn(|index| remote.cloned(&format!("clone{index}"), storage));
    (remote, clones)
}

#[test]
fn three_clones_syncing_at_once_converge_without_force() {
    for format in FORMATS {
        let (remote, clones) = team::<3>(format);
        remote.write_script(
            "hooks/update",
            "#!/bin/sh\ncase $2 in *[!0]*) git merge-base --is-ancestor $2 $3 || { touch forced; exit 1; };; esac\n",
        );
        for round in 0..3 {
            clones
                .iter()
                .enumerate()
                .for_each(|(index, clone)| drop(clone.note(&format!("Lesson {round} of {index}"))));
            let running: Vec<_> = clones
                .iter()
                .map(|clone| clone.command(BINARY).arg("sync").stdout(std::process::Stdio::null()).spawn().unwrap())
                .collect();
            running.into_iter().for_each(|mut sync| assert!(sync.wait().unwrap().success()));
        }
        for clone in &clones {
            clone.improve("sync").success();
            assert_eq!((clone.items().len(), clone.ledger_tip()), (9, remote.ledger_tip()));
            clone.git("fsck --strict");
        }
        assert!(!remote.root.join("forced").exists());
    }
}

#[test]
fn a_later_decision_wins_however_wrong_the_clock() {
    let (_, [first, second]) = team("");
    let id = first.note("Use cents");
    first.improve(&format!("triage {id} --status deferred")).success();
    [&first, &second].iter().for_each(|clone| drop(clone.improve("sync").success()));
    second.wait_days(-3_000);
    second.improve(&format!("triage {id} --status open")).success();
    [&second, &first].iter().for_each(|clone| drop(clone.improve("sync").success()));
    assert_eq!(first.improve("agenda --json").success(), second.improve("agenda --json").success());
    assert_eq!(only(first.items())["status"], "open");
}

#[test]
fn only_sync_pushes_only_the_ledger_and_a_plain_fetch_reads_it() {
    let (remote, [first, second]) = team("");
    first.note("Use cents");
    first.tamper(&[("events/future/ab/abcdefabcdef-0000000000000000.json", "{\"type\":\"future\"}")]);
    first.write("a.py", DRAFT);
    for command in ["capture --snapshot --agent claude", "capture", "fetch", "sync --dry-run"] {
        first.improve(command).success();
    }
    let refs = || remote.git("for-each-ref --format=%(refname)");
    assert_eq!(refs(), "refs/heads/main");
    first.improve("sync").success();
    assert_eq!(refs(), "refs/heads/main\nrefs/improve/log");
    second.git("fetch origin refs/improve/log:refs/improve/log");
    assert_eq!(second.items().len(), 1);
    for (clone, lesson) in [(&first, "One"), (&second, "Two")] {
        clone.note(lesson);
        clone.improve("sync").success();
    }
    assert_contains(&remote.git("ls-tree -r refs/improve/log"), "events/future/");
}

#[test]
fn a_remote_that_refuses_or_is_newer_loses_nothing() {
    let (remote, [first, second]) = team("");
    first.note("Use cents");
    remote.write_script("hooks/update", "#!/bin/sh\nexit 1\n");
    first.improve("sync").refusal("cannot push");
    remote.write_script("hooks/update", "#!/bin/sh\n");
    first.tamper(&[("version", "2\n")]);
    first.git("push origin refs/improve/log");
    second.note("Mine");
    let tips = (second.ledger_tip(), remote.ledger_tip());
    second.improve("sync").refusal("format version 2");
    assert_eq!((second.ledger_tip(), remote.ledger_tip()), tips);
}

#[test]
fn what_is_purged_leaves_all_history_and_does_not_come_back() {
    for format in FORMATS {
        let (remote, [first, second]) = team(format);
        first.commit(AGENT, "Draft", &[("a.py", &format!("{DRAFT}door = open('sesame-4711')\n"))]);
        first.commit(PERSON, "fix", &[("a.py", DRAFT)]);
        first.git("push");
        second.git("pull");
        let id = first.note("Keep this");
        first.improve(&format!("triage {id} --status deferred --note 'like sesame-4711'")).success();
        for (clone, command) in [(&first, "capture"), (&first, "sync"), (&second, "sync")] {
            clone.improve(command).success();
        }
        second.note("Written meanwhile");
        assert_contains(&second.stored_by_the_tool(), "sesame-4711");

        first.improve("purge --text sesame-4711").success();
        first.improve("sync").refusal("never forces");
        first.improve("purge --push").success();
        for (clone, command) in
            [(&second, "sync"), (&second, "capture"), (&second, "sync"), (&first, "sync"), (&first, "capture")]
        {
            clone.improve(command).success();
        }
        for repo in [&remote, &first, &second] {
            assert!(!repo.stored_by_the_tool().contains("sesame-4711"));
            assert_eq!(strings(&repo.list("agenda --status all", "items"), "status"), ["open", "deferred"]);
        }
        first.improve("purge 0123456789ab").refusal("no event matches");
    }
}

/// Clones that have all seen a person take a secret out of an agent's commit.
fn team_with_a_leak() -> (Repo, [Repo; 2]) {
    let (remote, [first, second]) = team("");
    first.commit(AGENT, "Draft", &[("a.py", &format!("{DRAFT}door = open('sesame-4711')\n"))]);
    first.commit(PERSON, "fix", &[("a.py", DRAFT)]);
    first.git("push");
    second.git("pull");
    first.improve("capture").success();
    [&first, &second].iter().for_each(|clone| drop(clone.improve("sync").success()));
    (remote, [first, second])
}

#[test]
fn a_purge_takes_what_quotes_its_evidence_here_and_from_other_clones() {
    let (remote, [first, second]) = team_with_a_leak();
    let id = text(&first.correction()["id"]).to_owned();
    let generate = format!("eval gen {id}");
    [&first, &second].iter().for_each(|clone| drop(clone.improve(&generate).success()));
    let (path, finding) = crate::trust::forged("finding", &id, &json!({ "evidence": [id], "title": "sesame-4711" }));
    second.tamper(&[(&path, &finding)]);
    first.improve(&format!("purge {id} --push")).success();
    first.improve(&generate).refusal("nothing has the id");
    [&second, &first].iter().for_each(|clone| drop(clone.improve("sync").success()));
    [&first, &second, &remote].iter().for_each(|repo| assert!(!repo.stored_by_the_tool().contains("sesame-4711")));
}

#[test]
fn a_purge_takes_the_findings_that_quote_its_comment() {
    let repo = Repo::new();
    let bodies = [(1, "Always open the door with sesame-4711."), (12, "We never log request bodies.")];
    repo.capture_comments(json!(bodies.map(|(id, body)| crate::comments::comment(id, 1, body))).to_string());
    repo.improve("capture").success();
    let leak = repo.events("comment").into_iter().find(|event| event["body"] == bodies[0].1).unwrap();
    repo.improve(&format!("purge {}", text(&leak["id"]))).success();
    assert!(!repo.stored_by_the_tool().contains("sesame-4711"));
    assert_eq!(only(repo.events("finding"))["title"], bodies[1].1);
}

#[test]
fn a_purge_clears_this_clone_though_the_remote_refuses() {
    let (remote, [first, second]) = team_with_a_leak();
    let refuse = |code: u8| remote.write_script("hooks/update", &format!("#!/bin/sh\nexit {code}\n"));
    refuse(1);
    first.improve("purge --text sesame-4711 --push").refusal("cannot push");
    assert!(!first.stored_by_the_tool().contains("sesame-4711"));
    assert!(!first.root.join(".git/improve/cache").exists());
    refuse(0);
    first.improve("purge --push").success();
    refuse(1);
    second.note("Written meanwhile");
    second.improve("sync").refusal("cannot push");
    assert!(!second.stored_by_the_tool().contains("sesame-4711"));
}

#[test]
fn a_purge_reads_its_text_however_the_file_was_saved() {
    let repo = Repo::new();
    let saved = "\u{feff}sesame-4711\r\n";
    for bytes in [saved.into(), Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes))] {
        repo.note("The door opens with sesame-4711");
        repo.write("../secret.txt", bytes);
        Output::of(repo.command("sh").args(["-c", "git improve purge --text - < ../secret.txt"])).success();
        assert!(!repo.stored_by_the_tool().contains("sesame-4711"));
    }
}
