//! Odd and damaged repositories give a right result, or a cause and a remedy.

use serde_json::json;

use crate::comments::{comment, with};
use crate::harness::*;
use crate::trust::{borrowed, forged};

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

#[test]
fn a_prefix_of_several_findings_is_refused_and_a_branch_name_comes_first() {
    let repo = corrected("");
    let case = only(repo.list(&format!("eval gen {}", text(&repo.correction()["id"])), "cases"));
    repo.improve("propose --text 'Use cents.' --branch improve/a").success();
    let proposal = only(repo.events("proposal"));
    let copies = ["a00000000000", "a11111111111"].map(|id| {
        let case = with(case.clone(), json!({ "id": id.replace('a', "b"), "finding": id }));
        let proposal = with(proposal.clone(), json!({ "id": id, "branch": format!("improve/{id}") }));
        [forged("case", id, &case), forged("proposal", id, &proposal)]
    });
    repo.tamper(&borrowed(&copies.concat()));
    repo.improve("eval run a").refusal("more than one id");
    assert_eq!(repo.list("eval list --finding A1", "cases").len(), 1);
    assert_eq!(repo.json("proposals show a")["branch"], "improve/a");
}

#[test]
fn a_remark_becomes_a_rule_whichever_wording_came_first() {
    for said in [["Use pnpm?", "Use pnpm"], ["Use pnpm", "Use pnpm?"]] {
        let repo = Repo::new();
        let mut run = repo.session("a");
        said.iter().for_each(|text| _ = run.says("[Request interrupted by user]").says(text));
        run.save(&repo);
        assert_eq!(repo.titles("--only user-correction"), ["Use pnpm"]);
    }
}

#[test]
fn a_framework_named_in_a_comment_is_no_file() {
    let repo = Repo::new();
    let body = "We always use the Next.js router, as in src/App.tsx.";
    repo.capture_comments(json!([comment(1, 1, body)]).to_string());
    let subject = &only(repo.conventions())["subject"];
    assert_eq!((&subject["sample_files"], &subject["applies_to"]), (&json!(["src/App.tsx"]), &json!(["*.tsx"])));
}
