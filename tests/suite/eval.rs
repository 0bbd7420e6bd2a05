//! Cases, and running rules against them.

use crate::harness::*;

fn outcomes(repo: &Repo) -> (Option<i32>, Vec<String>) {
    let output = repo.improve("eval run --json");
    let run: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    (output.code, strings(run["results"].as_array().unwrap(), "outcome"))
}

#[test]
fn a_case_is_byte_identical_and_blocks_only_once_accepted() {
    let repo = Repo::new();
    let file = |sleeps| test_file(1, sleeps).replace('\n', "\r\n");
    repo.corrected_pull(1, &[("e2e/a.ts", &file(true))], &[("e2e/a.ts", &file(false))]);
    let case = only(repo.list(&format!("eval gen {}", text(&repo.correction()["id"])), "cases"));
    assert_eq!((text(&case["bad_output"]), text(&case["corrected_output"])), (&*file(true), &*file(false)));
    assert_eq!(outcomes(&repo), (Some(0), vec!["unsupported".into()]));
    repo.commit(PERSON, "Rule", &[(NO_SLEEP.0, &NO_SLEEP.1.replace("waitForTimeout", "misspelt"))]);
    assert_eq!(outcomes(&repo), (Some(0), vec!["fail".into()]));
    let approve = ["eval", "approve", text(&case["id"])];
    Output::of(repo.command(BINARY).args(approve).env("CURSOR_AGENT", "1")).refusal("only a person");
    Output::of(repo.command(BINARY).args(approve)).success();
    assert_eq!(outcomes(&repo), (Some(1), vec!["fail".into()]));
    repo.commit(PERSON, "Mend", &[NO_SLEEP]);
    assert_eq!(outcomes(&repo), (Some(0), vec!["pass".into()]));
    assert_eq!(repo.events("eval").len(), 4);
    repo.improve(&format!("eval reject {}", text(&case["id"]))).success();
    assert_eq!(outcomes(&repo), (Some(0), vec![]));
}

#[test]
fn a_merged_case_that_was_altered_is_an_error() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=3);
    let id = repo.top_finding();
    repo.improve(&format!("eval gen {id}")).success();
    repo.propose_and_merge(&id);
    let cases = repo.list(&format!("eval list --finding {id} --status accepted"), "cases");
    let path = format!(".improve/cases/{}.json", text(&cases[0]["id"]));
    repo.commit(PERSON, "Alter", &[(&path, &repo.read(&path).replace("click", "tap"))]);
    assert_eq!(outcomes(&repo), (Some(1), ["error", "pass", "pass"].map(String::from).into()));
}

#[test]
fn every_removal_of_slop_is_a_candidate() {
    let repo = Repo::new();
    repo.corrected_pull(1, &[("a.py", &format!("# Add it up\n{DRAFT}"))], &[("a.py", DRAFT)]);
    let case = only(repo.list("eval list --detector slop_removal --status candidate", "cases"));
    assert_contains(&repo.improve(&format!("eval show {}", text(&case["id"]))).success(), "> # Add it up");
}

#[test]
fn an_imported_failure_needs_the_users_own_judge() {
    let repo = Repo::new();
    let failure =
        r#"{"kind": "incident", "bad_output": "rude", "corrected_output": "kind", "metric": "tone", "threshold": 0.5}"#;
    repo.write("../failures.jsonl", format!("\u{feff}{failure}\r\n"));
    let id = text(&only(repo.list("eval gen --from ../failures.jsonl", "cases"))["id"]).to_owned();
    repo.improve(&format!("eval approve {id}")).success();
    repo.commit(PERSON, "Settings", &[(".improve/config", "[improve]\njudge = touch ran\n")]);
    assert_eq!(outcomes(&repo), (Some(0), vec!["unsupported".into()]));
    assert!(!repo.root.join("ran").exists());
    for (judge, code, outcome) in
        [("grep -q rude && echo 0 || echo 0.9", 0, "pass"), ("echo 1", 1, "fail"), ("echo hello", 1, "error")]
    {
        repo.git(&format!("config improve.judge '{judge}'"));
        assert_eq!(outcomes(&repo), (Some(code), vec![outcome.into()]));
    }
    repo.write("../failures.jsonl", format!("{failure}\n{{}}"));
    repo.improve("eval gen --from ../failures.jsonl").refusal("failure 2: missing field `bad_output`");
}

#[test]
fn an_accepted_case_supersedes_only_candidates_for_the_same_failure() {
    let repo = Repo::new();
    let import = |bad: &str, corrected: &str| {
        repo.write("../failures.json", serde_json::json!({ "bad": bad, "corrected": corrected }).to_string());
        text(&only(repo.list("eval gen --from ../failures.json", "cases"))["id"]).to_owned()
    };
    let ids = [import("rude", "kind"), import("rude", "polite"), import("slow", "quick")];
    repo.improve(&format!("eval approve {}", ids[0])).success();
    let statuses = ids.map(|id| repo.json(&format!("eval show {id}"))["status"].take());
    assert_eq!(statuses, ["accepted", "superseded", "candidate"]);
}
