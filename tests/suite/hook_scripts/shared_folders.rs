//! Hooks that every repository runs record only where they were installed.

use crate::harness::*;
use crate::hooks::amend;

/// Whether a person's amend of an agent's commit adds to what the tool stores.
fn records(repo: &Repo, path: &str) -> bool {
    let before = repo.stored_by_the_tool();
    repo.commit(AGENT, "Draft", &[(path, DRAFT)]);
    repo.write(path, FIXED);
    repo.git("commit --all --amend --no-edit");
    repo.stored_by_the_tool() != before
}

#[test]
fn a_global_folder_serves_each_repository_from_its_install_to_its_uninstall() {
    let first = Repo::new();
    let second = first.cloned("second", "");
    first.git("config --global core.hooksPath ~/hooks");
    first.improve("hooks install").success();
    assert!(records(&first, "a.py"));
    assert!(!records(&second, "a.py"));
    assert_eq!(strings(&second.list("hooks status", "hooks"), "state"), ["missing"; 3]);
    second.improve("hooks uninstall").success();
    assert!(records(&first, "b.py"));

    assert_eq!(strings(&second.list("hooks install", "hooks"), "state"), ["installed"; 3]);
    assert_eq!(second.json("doctor")["healthy"], true);
    first.improve("hooks uninstall").success();
    assert!(!records(&first, "c.py"));
    assert!(records(&second, "c.py"));
    second.improve("hooks uninstall").success();
    assert_eq!(first.beside("hooks").root.read_dir().unwrap().count(), 0);
}

#[test]
fn a_hooks_folder_that_is_a_link_is_shared_too() {
    let first = Repo::new();
    let second = first.cloned("second", "");
    first.write("../hooks/README", "");
    for repo in [&first, &second] {
        std::os::unix::fs::symlink("../../hooks", repo.root.join(".git/hooks")).unwrap();
    }
    first.improve("hooks install").success();
    assert!(records(&first, "a.py"));
    assert!(!records(&second, "a.py"));
}

#[test]
fn a_repositorys_own_hook_needs_no_setting_even_behind_a_global_one() {
    let repo = Repo::new();
    repo.improve("hooks install").success();
    assert!(!repo.read(".git/config").contains("improve"));
    repo.write_script("../hooks/post-rewrite", "#!/bin/sh\nexec .git/hooks/post-rewrite \"$@\"\n");
    repo.git("config --global core.hooksPath ~/hooks");
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    amend(&repo, PERSON, &[]);
    assert_eq!(repo.corrections().len(), 1);
}

#[test]
fn an_agents_user_level_hooks_take_snapshots_only_where_hooks_are_installed() {
    let repo = Repo::new();
    repo.improve("hooks install --agent claude").success();
    repo.write("../.claude/settings.json", repo.read(".claude/settings.json"));
    repo.improve("hooks uninstall").success();
    repo.write("a.py", DRAFT);
    let end_of_turn = "capture --snapshot --agent claude --silent";
    let objects = repo.git("count-objects");
    repo.improve(end_of_turn).success();
    assert_eq!(repo.git("count-objects"), objects);

    repo.improve("hooks install").success();
    repo.improve(end_of_turn).success();
    repo.commit(PERSON, "Add total", &[("a.py", FIXED)]);
    assert_eq!(repo.corrections().len(), 1);
}
