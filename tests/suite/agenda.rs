//! The agenda, `show` and `corrections` as a user sees them.

use crate::harness::*;

fn demo() -> Repo {
    let repo = Repo::nowhere();
    repo.improve("demo --keep .").success();
    repo
}

#[test]
fn the_demo_runs_anywhere_and_leaves_nothing() {
    let nowhere = Repo::nowhere();
    let output = assert_cmd::Command::from_std(nowhere.command("git")).args(["improve", "demo"]).assert().success();
    insta::assert_snapshot!(String::from_utf8_lossy(&output.get_output().stdout));
    assert_eq!(nowhere.root.parent().unwrap().read_dir().unwrap().count(), 1);
}

#[test]
fn markdown() {
    insta::assert_snapshot!(demo().improve("agenda --format md").success());
}

#[test]
fn show_gives_word_level_diffs_and_commits() {
    let repo = demo();
    let id = text(&only(repo.list("agenda --class missed-helper", "items"))["id"]).to_owned();
    insta::assert_snapshot!(repo.improve(&format!("show {}", &id[..4])).success());
    repo.improve("show ffffffff").refusal("nothing has the id");
}

#[test]
fn with_no_pattern_it_still_says_something_useful() {
    let repo = Repo::new();
    repo.corrected_pull(1, &[("a.py", DRAFT)], &[("a.py", FIXED)]);
    insta::assert_snapshot!(repo.improve("agenda").success());
}

#[test]
fn the_same_inputs_give_the_same_bytes() {
    let repo = demo();
    let cold = repo.improve("agenda --json").success();
    assert_eq!(repo.improve("agenda --json").success(), cold);
    let bare = repo.cloned("bare", "--mirror");
    assert_eq!(
        Output::of(bare.command(BINARY).args(["agenda", "--json"]).env("RAYON_NUM_THREADS", "7")).success(),
        cold
    );
    assert_eq!(repo.inside("src").improve("agenda --json").success(), cold);
}

#[test]
fn a_linked_work_tree_shares_the_cache_and_nothing_else_is_written() {
    let repo = demo();
    repo.git("worktree add ../linked");
    let state = || (repo.git("for-each-ref"), repo.git("count-objects -v"), repo.git("status --porcelain"));
    let before = state();
    std::fs::remove_dir_all(repo.root.join(".git/improve")).unwrap();
    assert_eq!(repo.beside("linked").items().len(), 5);
    assert!(repo.root.join(".git/improve/cache").is_dir());
    assert_eq!(state(), before);
}

#[test]
fn filters() {
    let repo = demo();
    let count = |line: &str, field: &str| repo.list(line, field).len();
    assert_eq!(count("agenda --class habit", "items"), 3);
    assert_eq!(count("agenda e2e", "items"), 1);
    assert_eq!(count("agenda --since 2d", "items"), 0);
    assert_contains(&repo.improve("agenda --since 2d").success(), "hide 5 findings");
    assert_eq!(count("corrections e2e/", "corrections"), 4);
    assert_eq!(count("corrections *.spec.ts --since 10d", "corrections"), 1);
    assert_eq!(count("corrections --type slop_removal", "corrections"), 5);
    assert_eq!(count("corrections --agent devin", "corrections"), 0);
    assert_eq!(count("corrections --agent claude", "corrections"), repo.corrections().len());
    assert_eq!(repo.inside("src").list("corrections discount.ts", "corrections").len(), 1);
    repo.improve("corrections ../elsewhere").refusal("outside the repository");
}

#[test]
fn colour_follows_git_and_history_cannot_drive_the_terminal() {
    let repo = Repo::new();
    repo.commit(AGENT, "Draft \x1b[2J", &[("a.py", DRAFT)]);
    repo.commit(PERSON, "fix", &[("a.py", &FIXED.replace("price", "price # \x1b]0;x\x07"))]);
    assert!(!repo.improve("corrections").success().contains('\x1b'));
    repo.git("config color.ui always");
    let coloured = repo.improve("corrections").success();
    assert!(coloured.contains("\x1b[31m") && !coloured.contains("\x1b]") && !coloured.contains("\x1b[2J"));
    assert!(!repo.improve("corrections --color=never").success().contains('\x1b'));
}

#[test]
fn debug_says_what_was_read_and_cached_and_changes_no_output() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=3);
    let cold = repo.improve("agenda --debug");
    let warm = repo.improve("agenda --debug");
    let plain = repo.improve("agenda");
    assert_contains(&cold.stderr, "found 3 pull requests in ");
    assert!(warm.stderr.contains("cache") && !warm.stderr.contains("found 3 pull requests"), "{}", warm.stderr);
    assert_eq!((&cold.stdout, &warm.stdout, plain.stderr.as_str()), (&plain.stdout, &plain.stdout, ""));
}
