//! Odd and damaged repositories give a right result, or a cause and a remedy.

use crate::harness::*;

fn corrected(options: &str) -> Repo {
    let repo = Repo::with(options);
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    repo.commit(PERSON, "fix", &[("a.py", FIXED)]);
    repo
}

#[test]
fn no_repository_and_no_commits() {
    Repo::nowhere().improve("agenda").refusal("not a git repository");
    for options in ["", "--ref-format=reftable"] {
        let repo = Repo::nowhere();
        repo.git(&format!("init {options}"));
        repo.improve("agenda").refusal("no commits yet");
    }
}

#[test]
fn reftable_and_sha256_repositories_work() {
    for options in ["--ref-format=reftable", "--object-format=sha256", "--ref-format=reftable --object-format=sha256"] {
        let repo = Repo::with(options);
        repo.sleepy_pulls(1..=3);
        assert_eq!(only(repo.items())["occasions"], 3);
    }
}

#[test]
fn a_shallow_boundary_owns_nothing() {
    let repo = corrected("");
    let clone = repo.cloned("clone", "--depth=2");
    let (state, note) = clone.source("history");
    assert_eq!(state, "partial");
    assert_contains(&note, "git fetch --unshallow");
    assert!(clone.verdicts().is_empty());
    for command in ["capture", "propose"] {
        assert_contains(&clone.improve(command).stderr, "git fetch --unshallow");
    }
    clone.git("fetch --unshallow");
    assert_eq!(clone.corrections().len(), 1);
}

#[test]
fn a_missing_object_is_named_and_its_return_is_noticed() {
    for (object, named) in
        [("HEAD~2:a.py", "a.py"), ("HEAD~2^{tree}", "cannot compare"), ("HEAD~2", "commits are missing")]
    {
        let repo = corrected("");
        repo.commit(PERSON, "Later", &[("b.py", "b = 1\n")]);
        let id = repo.git(&format!("rev-parse {object}"));
        let (path, aside) =
            (repo.root.join(format!(".git/objects/{}/{}", &id[..2], &id[2..])), repo.root.join("aside"));
        std::fs::rename(&path, &aside).unwrap();
        let (state, note) = repo.source("history");
        assert_eq!(state, "partial");
        assert_contains(&note, named);
        assert!(!repo.improve("agenda").success().contains("No pattern yet"));
        std::fs::rename(&aside, &path).unwrap();
        assert_eq!(repo.corrections().len(), 1);
    }
}

#[test]
fn binary_and_huge_files_are_named_skips() {
    let repo = corrected("");
    repo.commit(AGENT, "Data", &[("blob.bin", "a\0b"), ("huge.py", &"x = 1\n".repeat(200_000))]);
    let (state, note) = repo.source("history");
    assert_eq!(state, "partial");
    assert_contains(&note, "blob.bin");
    assert_contains(&note, "huge.py");
    assert_eq!(repo.corrections().len(), 1);
}

#[test]
fn a_corrupt_or_unwritable_cache_changes_nothing() {
    let repo = corrected("");
    let expected = repo.improve("corrections --json").success();
    let cache = repo.root.join(".git/improve/cache");
    for length in [40, 0] {
        for entry in cache.read_dir().unwrap() {
            std::fs::File::options().write(true).open(entry.unwrap().path()).unwrap().set_len(length).unwrap();
        }
        assert_eq!(repo.improve("corrections --json").success(), expected);
    }
    std::fs::remove_dir_all(&cache).unwrap();
    std::fs::write(&cache, "a file where the folder should be").unwrap();
    assert_eq!(repo.improve("corrections --json").success(), expected);
}

#[test]
fn broken_settings_are_refused() {
    let repo = corrected("");
    repo.git("config improve.agent {unclosed");
    repo.improve("agenda").refusal("improve.agent has a bad pattern");
    repo.git("config --unset improve.agent");
    repo.commit(PERSON, "Settings", &[(".improve/config", "[improve\n")]);
    repo.improve("agenda").refusal(".improve/config");
}
