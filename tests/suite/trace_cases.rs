//! Proposals and cases for cards from transcripts.

use crate::harness::*;
use crate::transcripts::witness;

fn run(repo: &Repo, arguments: &str) -> (Option<i32>, String) {
    let output = repo.improve(&format!("eval run {arguments} --json"));
    let result =
        only(serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap()["results"].as_array().unwrap().clone());
    (output.code, format!("{}: {}", text(&result["outcome"]), text(&result["reason"])))
}

/// A repository with one card and its case.
fn with_a_case() -> (Repo, String, String) {
    let repo = Repo::new();
    ["a", "b", "c"].into_iter().for_each(|name| repo.wrong_runner(name));
    let card = text(&only(repo.cards("--write --only failed-then-fixed"))["id"]).to_owned();
    let case = text(&only(repo.list(&format!("eval gen {card}"), "cases"))["id"]).to_owned();
    (repo, card, case)
}

#[test]
fn a_case_passes_while_its_rule_is_stated_and_obeyed() {
    let (repo, card, case) = with_a_case();
    repo.improve(&format!("eval approve {case}")).success();
    assert_eq!(
        run(&repo, &case),
        (Some(1), "fail: no rule tells the agent of it, and 0 later runs went without it; 3 are needed".into())
    );
    repo.wrong_runner("before-the-rule");
    repo.propose_and_merge(&card);
    let instructions = repo.read("AGENTS.md");
    assert_contains(&instructions, "Run `pnpm test`, not `npm test`, which fails here.");
    assert!(!repo.git("log -p").contains("command not found"));
    assert_eq!(run(&repo, &card).0, Some(0));
    repo.commit(PERSON, "Drop", &[("AGENTS.md", "")]);
    assert_contains(&run(&repo, &card).1, "fail: no rule");
    repo.commit(PERSON, "Restore", &[("AGENTS.md", &instructions)]);
    repo.wrong_runner("after-the-rule");
    assert_contains(&run(&repo, &card).1, "fail: it happened again, 1 time");
}

#[test]
fn without_a_rule_only_later_runs_that_had_the_chance_count() {
    let (repo, card, case) = with_a_case();
    ["d", "e", "f"].into_iter().for_each(|name| repo.session(name).reads("a").save(&repo));
    assert_contains(&run(&repo, &card).1, "fail");
    ["g", "h", "i"].into_iter().for_each(|name| repo.session(name).works("pnpm test").save(&repo));
    assert_eq!(run(&repo, &card).1, "pass: 3 later runs went without it");
    assert_contains(&run(&repo, &format!("{card} --traces README.md")).1, "error: ");

    repo.wrong_runner("j");
    repo.improve("scan --write").success();
    let newest = only(repo.list(&format!("eval gen {card}"), "cases"));
    assert_eq!(only(repo.list(&format!("eval run {card}"), "results"))["case"], newest["id"]);
    assert_contains(&run(&repo, &case).1, "happened again");
}

#[test]
fn a_fixture_must_be_intact_and_still_show_the_failure() {
    let (repo, _, case) = with_a_case();
    let mut shown = repo.json(&format!("eval show {case}"));
    shown["bad_output"] = text(&shown["bad_output"]).replace("pnpm", "yarn").into();
    let commit =
        |case: &serde_json::Value| repo.commit(PERSON, "Case", &[(".improve/cases/a.json", &case.to_string())]);
    commit(&shown);
    assert_eq!(run(&repo, &case), (Some(1), "error: the fixture does not match its checksum".into()));
    shown["checksum"] =
        hex::encode(<sha2::Sha256 as sha2::Digest>::digest(format!("{}\0", text(&shown["bad_output"])))).into();
    commit(&shown);
    assert_contains(&run(&repo, &case).1, "fail: failed-then-fixed no longer finds");
}

#[test]
fn every_detector_has_a_proposal_and_a_case_that_replays() {
    let repo = Repo::new();
    for name in ["a", "b", "c"] {
        repo.session(name).fails("make test", "error").works("make test -j1").denies("Never use sudo").save(&repo);
    }
    witness(&repo, "one");
    let scan = repo.json("scan --write --include-disabled");
    for detector in scan["detectors"].as_array().unwrap() {
        let id = text(
            &scan["findings"].as_array().unwrap().iter().find(|card| card["detector"] == *detector).unwrap()["id"],
        );
        let staged = repo.git(&format!("log -p main..{}", text(&repo.json(&format!("propose {id}"))["branch"])));
        assert!(staged.contains(id) && !staged.contains("too deep") && !staged.contains("/etc/"), "{staged}");
        repo.improve(&format!("eval gen {id}")).success();
        assert_contains(&run(&repo, id).1, "fail: no rule tells");
    }
}

#[test]
fn a_rule_is_stated_however_it_is_wrapped() {
    let (repo, card, _) = with_a_case();
    let rule = format!("id: pnpm\ntext: Run the tests with pnpm.\nfinding: '{card}'\n");
    repo.commit(
        PERSON,
        "Rule",
        &[(".improve/rules/a.yml", &rule), ("AGENTS.md", "- Run the tests\r\n  with pnpm.\r\n")],
    );
    assert_contains(&run(&repo, &card).1, "pass: the rule pnpm guards");
}
