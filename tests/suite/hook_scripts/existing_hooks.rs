//! A hook that is set aside runs as it did before.

use std::os::unix::fs::symlink;

use crate::harness::*;

/// Writes its name, its first argument and a sibling's text to `../ran`, and fails.
const DISPATCHER: &str =
    "#!/bin/sh\necho \"$(basename \"$0\") $1 $(cat \"$(dirname \"$0\")/sibling\")\" >> ../ran\nexit 3\n";

fn listing(repo: &Repo) -> String {
    let script = "find .git -path '.git/hooks*' -printf '%p %y %m %l\\n' -type f -exec cksum {} \\; | sort";
    Output::of(repo.command("sh").args(["-c", script])).success()
}

fn run_hook(repo: &Repo, hook: &str) -> Option<i32> {
    Output::of(repo.command("git").args(["hook", "run", hook, "--", "argument"])).code
}

#[test]
fn a_relative_link_keeps_its_name_its_siblings_and_its_exit_status() {
    let repo = Repo::new();
    repo.write_script("tools/dispatch", DISPATCHER);
    repo.write_script(".git/hooks/dispatch", DISPATCHER);
    symlink("../../tools/dispatch", repo.root.join(".git/hooks/post-commit")).unwrap();
    symlink("dispatch", repo.root.join(".git/hooks/post-merge")).unwrap();
    repo.write(".git/hooks/sibling", "");
    let before = listing(&repo);
    std::fs::remove_file(repo.root.join(".git/hooks/sibling")).unwrap();

    repo.improve("hooks install").success();
    repo.write(".git/hooks/sibling", "added later");
    assert_eq!(run_hook(&repo, "post-commit"), Some(3));
    repo.improve("hooks install").success();
    assert_eq!(run_hook(&repo, "post-merge"), Some(3));
    assert_eq!(repo.read("../ran"), "post-commit argument added later\npost-merge argument added later\n");

    repo.improve("hooks uninstall").success();
    repo.write(".git/hooks/sibling", "");
    assert_eq!(listing(&repo), before);
}

#[test]
fn hooks_that_are_links_to_each_other_each_run_once_under_their_own_name() {
    let perl = "#!/usr/bin/env perl\nopen(F, '>>../ran'); print F $0 =~ s{.*/}{}r, \"\\n\";\n";
    for script in ["#!/bin/sh\nbasename \"$0\" >> ../ran\n", perl] {
        let repo = Repo::new();
        repo.write_script(".git/hooks/post-commit", script);
        for alias in ["post-merge", "post-checkout"] {
            symlink("post-commit", repo.root.join(".git/hooks").join(alias)).unwrap();
        }
        let before = listing(&repo);
        repo.improve("hooks install").success();
        assert_eq!(strings(&repo.list("hooks status", "hooks"), "state"), ["installed"; 3]);
        for hook in ["post-commit", "post-merge", "post-checkout"] {
            assert_eq!(run_hook(&repo, hook), Some(0));
        }
        assert_eq!(repo.read("../ran"), "post-commit\npost-merge\npost-checkout\n");
        repo.improve("hooks uninstall").success();
        assert_eq!(listing(&repo), before);
    }
}

#[test]
fn installing_again_gives_its_name_back_to_a_hook_that_the_first_release_renamed() {
    let repo = Repo::new();
    let wrapper = "#!/bin/sh\n# >>> git-improve >>>\ngit-improve capture --hook post-commit\n# <<< git-improve <<<\n\
                   [ ! -x \"$0.before-improve\" ] || exec \"$0.before-improve\" \"$@\"\n";
    repo.write_script(".git/hooks/post-commit", wrapper);
    repo.write_script(".git/hooks/dispatch", DISPATCHER);
    repo.write(".git/hooks/sibling", "found");
    symlink("dispatch", repo.root.join(".git/hooks/post-commit.before-improve")).unwrap();
    assert_contains(&repo.improve("hooks status").success(), "runs under another name");
    repo.improve("hooks install").success();
    assert_eq!(run_hook(&repo, "post-commit"), Some(3));
    assert_eq!(repo.read("../ran"), "post-commit argument found\n");
    repo.improve("hooks uninstall").success();
    assert_eq!(repo.root.join(".git/hooks/post-commit").read_link().unwrap().to_str(), Some("dispatch"));
}
