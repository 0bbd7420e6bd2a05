//! Installed hooks get in nobody's way.

mod agent_settings;
mod existing_hooks;
mod shared_folders;

use crate::harness::*;
use crate::hooks::{amend, hooked};

#[test]
fn existing_hooks_in_any_language_keep_running_and_come_back_whole() {
    let scripts = [
        "#!/bin/sh\nset -e\n{ echo \"$1\"; cat; } > ran\nexit 0\n",
        "#!/usr/bin/env perl\nopen(F, '>ran'); print F \"$ARGV[0]\\n\", <STDIN>;\n",
    ];
    for script in scripts {
        let repo = Repo::new();
        repo.git("config core.hooksPath ../shared-hooks");
        repo.write_script("../shared-hooks/post-rewrite", script);
        repo.improve("hooks install").success();
        repo.improve("hooks install").success();
        let draft = repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        amend(&repo, PERSON, &[]);
        assert_eq!(repo.read("ran"), format!("amend\n{draft} {}\n", repo.git("rev-parse HEAD")));
        assert_eq!(repo.corrections().len(), 1);
        repo.improve("hooks uninstall").success();
        assert_eq!(repo.read("../shared-hooks/post-rewrite"), script);
        assert_eq!(repo.root.join("../shared-hooks").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn uninstalling_does_not_switch_on_a_hook_that_was_switched_off() {
    let repo = Repo::new();
    repo.write_script(".git/hooks/post-commit", "#!/bin/sh\ntouch ran\n");
    repo.improve("hooks install").success();
    Output::of(repo.command("chmod").args(["-x", ".git/hooks/post-commit"])).success();
    repo.improve("hooks uninstall").success();
    repo.commit(PERSON, "Empty", &[]);
    assert!(!repo.root.join("ran").exists());
}

#[test]
fn a_hook_is_not_rewritten_through_a_cloned_link() {
    let repo = Repo::new();
    let theirs = "#!/bin/sh\n# >>> git-improve >>>\n# <<< git-improve <<<\necho theirs\n";
    repo.write_script("../outside", theirs);
    repo.write(".githooks/README", "");
    std::os::unix::fs::symlink("../../outside", repo.root.join(".githooks/post-commit")).unwrap();
    repo.git("config core.hooksPath .githooks");
    for line in ["hooks install", "hooks uninstall"] {
        repo.improve(line).refusal("leaves the repository");
        assert_eq!(repo.read("../outside"), theirs);
    }
}

#[test]
fn when_a_manager_regenerates_its_hooks_status_gives_lines_that_work() {
    let repo = Repo::new();
    repo.git("config core.hooksPath .husky/_");
    repo.improve("hooks install").success();
    for hook in ["post-commit", "post-merge", "post-rewrite"] {
        repo.write_script(&format!(".husky/_/{hook}"), "#!/bin/sh\nsh -e \".husky/${0##*/}\" \"$@\"\n");
    }
    let status = repo.json("hooks status");
    assert_eq!((text(&status["hooks"][0]["state"]), text(&status["manager"])), ("missing", "husky"));
    for entry in text(&status["lines"]["husky"]).split("# ").skip(1) {
        let (path, line) = entry.split_once('\n').unwrap();
        repo.write(path, line);
    }
    assert_eq!(strings(&repo.list("hooks status", "hooks"), "state"), ["managed"; 3]);
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    amend(&repo, PERSON, &[]);
    assert_eq!(repo.corrections().len(), 1);
}

#[test]
fn a_hook_is_harmless_without_the_binary_and_its_failure_shows_in_doctor() {
    let repo = hooked("");
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    repo.git("config improve.agent {broken");
    amend(&repo, PERSON, &[]);
    repo.git("config --unset improve.agent");
    assert_contains(&repo.improve("doctor").success(), "post-rewrite: improve.agent has a bad pattern");
    repo.improve("capture").success();
    assert_eq!(repo.json("doctor")["healthy"], true);

    for hook in [".git/hooks/post-commit", ".git/hooks/post-rewrite"] {
        repo.write_script(hook, &repo.read(hook).replace("git-improve;", "gone;").replace(BINARY, "/gone"));
    }
    amend(&repo, PERSON, &[]);
}
