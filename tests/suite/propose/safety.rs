//! Staging, merging or dropping a proposal destroys nothing.

use std::os::unix::fs::symlink;

use crate::harness::*;

const PROPOSE: &str = "propose --text 'Use cents.' --branch rules";

#[test]
fn nothing_untracked_or_ignored_is_in_the_way_of_the_merge() {
    for (on_disk, named) in [
        ("AGENTS.md", "AGENTS.md"),
        ("AGENTS.md/notes.txt", "AGENTS.md"),
        (".improve", ".improve"),
        (".improve/rules/use-cents.yml", "use-cents.yml"),
    ] {
        for ignored in ["", "*"] {
            let repo = Repo::new();
            repo.write(".git/info/exclude", ignored);
            repo.write(on_disk, "Mine.\n");
            repo.improve(&format!("{PROPOSE} --dry-run")).refusal("would overwrite");
            repo.improve(PROPOSE).refusal(&format!("{named}, which git does not track"));
            assert_eq!(repo.git("branch --list rules"), "");
            assert!(repo.list("proposals list", "proposals").is_empty());
        }
    }
}

#[test]
fn an_untracked_link_is_in_the_way_in_any_work_tree_and_other_files_are_not() {
    let repo = Repo::new();
    repo.git("worktree add ../other");
    for name in ["AGENTS.md", ".improve"] {
        let link = repo.beside("other").root.join(name);
        symlink("nowhere", &link).unwrap();
        repo.improve(PROPOSE).refusal(&format!("other/{name}, which"));
        std::fs::remove_file(link).unwrap();
    }
    repo.write(".improve/rules/draft.txt", "Mine.\n");
    std::fs::create_dir(repo.root.join("AGENTS.md")).unwrap();
    repo.improve(PROPOSE).success();
}

#[test]
fn an_instruction_file_that_the_project_ignores_is_not_added() {
    let repo = Repo::new();
    repo.commit(PERSON, "Ignore", &[(".gitignore", "AGENTS.md\n")]);
    repo.cloned("bare", "--bare").improve(PROPOSE).refusal("AGENTS.md is in .gitignore");
}

#[test]
fn a_new_file_replaces_nothing_that_is_tracked() {
    for (tracked, named) in [("AGENTS.md/a.md", "AGENTS.md"), (".improve/rules", ".improve/rules")] {
        let repo = Repo::new();
        repo.commit(PERSON, "Add", &[(tracked, "Ours.\n")]);
        repo.improve(PROPOSE).refusal(&format!("would replace the tracked {named}"));
    }
}

#[test]
fn a_branch_that_is_being_rebased_or_bisected_is_neither_replaced_nor_dropped() {
    for (start, cause, end) in [
        ("rebase --exec false HEAD~1", "being rebased", "rebase --abort"),
        ("rebase --apply rival", "being rebased", "rebase --abort"),
        ("bisect start HEAD HEAD~2", "being bisected", "bisect reset"),
    ] {
        let repo = Repo::new();
        repo.commit(PERSON, "More", &[]);
        repo.improve(PROPOSE).success();
        repo.git("worktree add -b rival ../other");
        let other = repo.beside("other");
        other.commit(PERSON, "Rival", &[("AGENTS.md", "Other.\n")]);
        other.git("switch rules");
        Output::of(other.git_command(PERSON).args(split(start)));
        repo.improve(PROPOSE).refusal(cause);
        repo.improve("proposals drop rules").refusal(cause);
        other.git(end);
        other.git("switch --detach");
        repo.improve("proposals drop rules").success();
    }
}

#[test]
fn a_branch_that_a_rebase_will_update_is_not_dropped() {
    let repo = Repo::new();
    repo.improve(PROPOSE).success();
    repo.git("switch -c stacked rules");
    repo.commit(PERSON, "On top", &[("a", "a\n")]);
    Output::of(repo.git_command(PERSON).args(split("rebase --update-refs --exec false main")));
    repo.improve("proposals drop rules").refusal("being rebased");
}

#[test]
fn an_unrelated_proposal_is_not_replaced() {
    let repo = Repo::new();
    repo.improve(PROPOSE).success();
    let tip = repo.git("rev-parse rules");
    repo.improve("propose --text 'Log in UTC.' --branch rules").refusal("holds another proposal");
    repo.improve("propose --text 'Log in UTC.' --branch rules/utc").refusal("beside refs/heads/rules");
    assert_eq!(repo.git("rev-parse rules"), tip);

    // These two sentences give the same id.
    repo.improve("propose --text 'Never call the payment service directly from handlers.'").success();
    repo.improve("propose --text 'Never call the payment service directly from tests.'").refusal("another proposal");

    repo.improve("propose --text 'Use UTC.' --name utc").success();
    repo.improve("propose --text 'Log in UTC.' --name utc").success();
}

#[test]
fn a_proposal_is_replaced_only_if_all_of_it_is_staged_again() {
    let repo = Repo::new();
    let first = repo.note("Merge cleanly");
    let second = repo.note("Squash quietly");
    repo.improve(&format!("propose {first} --branch rules")).success();
    repo.improve(&format!("propose {first} {second} --branch rules")).success();
    repo.improve(&format!("propose {first} --branch rules")).refusal("Add rule squash-quietly");
}

#[test]
fn a_branch_is_never_named_like_the_ledger() {
    let repo = Repo::new();
    assert_eq!(repo.json("propose --text 'Log it.' --name log")["branch"], "improve/rule-log");
    repo.improve("propose --text 'Be brief.' --branch improve/log").refusal("to mean refs/improve/log");
}
