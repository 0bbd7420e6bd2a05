//! Whether rules earn their place.

mod audit;
mod history;

use crate::harness::*;

fn write_tests(repo: &Repo, who: &str, numbers: std::ops::Range<u32>, sleeps: bool) {
    for number in numbers {
        repo.commit(who, "Test", &[(&format!("e2e/{number}.ts"), &test_file(number, sleeps))]);
    }
}

fn health(repo: &Repo) -> Vec<String> {
    strings(&repo.list("agenda --class rule-health", "items"), "title")
}

#[test]
fn new_violations_are_items_and_old_ones_are_a_count() {
    let repo = Repo::new();
    write_tests(&repo, AGENT, 1..5, true);
    repo.commit(PERSON, "Rule", &[NO_SLEEP]);
    repo.commit(AGENT, "Again", &[("e2e/new.ts", "waitForTimeout(1)\nrun()\nwaitForTimeout(1)\n")]);
    let item = only(repo.items());
    assert_eq!((text(&item["class"]), &item["line"], &item["occasions"]), ("rule-violation", &1.into(), &2.into()));
    assert_eq!((&item["unattended"], &repo.json("agenda")["objective_count"]), (&true.into(), &1.into()));
    assert_contains(&repo.source("rules").1, "older than their rule: no-sleep (4)");
    repo.improve("capture").success();
    repo.commit(PERSON, "Shift", &[("e2e/new.ts", "start()\nwaitForTimeout(1)\nrun()\nwaitForTimeout(1)\n")]);
    assert_eq!(only(repo.items())["id"], item["id"]);
    repo.commit(AGENT, "Repair", &[("e2e/new.ts", "run()\n")]);
    assert!(repo.items().is_empty());
}

#[test]
fn the_effect_has_raw_counts_and_waits_for_enough_of_them() {
    let repo = Repo::new();
    write_tests(&repo, AGENT, 0..8, true);
    write_tests(&repo, AGENT, 8..10, false);
    let stated = repo.commit(PERSON, "Tell the agent", &[("AGENTS.md", "Do not sleep.\n")]);
    write_tests(&repo, AGENT, 10..22, false);
    repo.commit(PERSON, "Rule", &[NO_SLEEP]);
    assert_eq!(only(repo.list("rules list", "rules"))["effect"]["verdict"], "too_early");
    let listing = repo.improve(&format!("rules list --audit --since {stated}")).success();
    ["8 of 10 (49–94%) before", "0 of 12 (0–24%) after: it helped", "too early to ask"]
        .iter()
        .for_each(|part| assert_contains(&listing, part));
}

#[test]
fn health_is_flagged_and_nothing_is_removed() {
    let repo = Repo::new();
    repo.propose_and_merge("--text 'Do not sleep.' --name no-sleep --regex waitForTimeout");
    assert!(health(&repo).is_empty());
    write_tests(&repo, AGENT, 0..3, true);
    assert_eq!(health(&repo), ["no-sleep is ignored"]);
    repo.wait_days(40);
    write_tests(&repo, AGENT, 6..8, false);
    assert_eq!(health(&repo), ["no-sleep is stale"]);
    assert_contains(&repo.improve("rules list").success(), "not broken in 30 days, although 2 agent changes");
    repo.commit(PERSON, "Rewrite", &[("AGENTS.md", "Always call waitForTimeout first.\n")]);
    assert_eq!(health(&repo), ["no-sleep is contradicted"]);
}

#[test]
fn retiring_a_rule_undoes_its_proposal() {
    let repo = Repo::new();
    repo.commit(PERSON, "Instructions", &[("AGENTS.md", "# Notes\n")]);
    repo.sleepy_pulls(1..=3);
    let (id, tree) = (repo.top_finding(), repo.git("rev-parse HEAD^{tree}"));
    repo.propose_and_merge(&id);
    assert_eq!(only(repo.list("rules test no-sl", "rules"))["backtest"]["caught"], 3);
    assert_eq!(repo.json("rules retire no-sleep")["branch"], "improve/retire-no-sleep");
    repo.git("merge improve/retire-no-sleep");
    assert_eq!(repo.git("rev-parse HEAD^{tree}"), tree);
    repo.improve("rules retire no-sleep").refusal("no rule has the id");
}

const BEGIN: &str = "<!-- git-improve:begin -->\n";
const END: &str = "<!-- git-improve:end -->\n";

fn message(repo: &Repo) -> String {
    repo.write("e2e/a.ts", "waitForTimeout(1)\n");
    text(&only(repo.list("check", "violations"))["message"]).into()
}

#[test]
fn a_reworded_sentence_is_taken_whole_and_an_empty_one_is_not_taken() {
    let original = "Wait for what should appear.";
    let block = |entry: &str| format!("{BEGIN}{entry} <!-- rule: no-sleep -->\n{END}");
    for (entry, expected) in [
        ("- **Never** sleep.", "**Never** sleep."),
        ("- Never sleep\n  in tests.", "Never sleep in tests."),
        ("-", original),
    ] {
        let repo = Repo::new();
        repo.commit(PERSON, "Rule", &[NO_SLEEP, ("AGENTS.md", &block(entry))]);
        assert_eq!(message(&repo), expected);
    }
}

#[test]
fn a_rewording_in_one_file_is_not_undone_by_another() {
    let block = |sentence: &str| format!("{BEGIN}- {sentence} <!-- rule: no-sleep -->\n{END}");
    let repo = Repo::new();
    let (reworded, original) = (block("Never sleep."), block("Wait for what should appear."));
    repo.commit(PERSON, "Rule", &[NO_SLEEP, ("AGENTS.md", &reworded), ("CLAUDE.md", &original)]);
    assert_eq!(message(&repo), "Never sleep.");
}

#[test]
fn only_what_a_person_tells_this_repositorys_agents_contradicts_a_rule() {
    let demand = "Always call waitForTimeout first.\n";
    let harmless = [
        ("AGENTS.md", format!("~~~\n{demand}~~~\n")),
        ("AGENTS.md", format!("<!--\n{demand}-->\n")),
        ("AGENTS.md", "Tests must never\ncall waitForTimeout(1) at all.\n".into()),
        ("vendor/lib/AGENTS.md", demand.into()),
    ];
    let contradicts = |path: &str, content: &str| {
        let repo = Repo::new();
        let rule = "id: no-sleep\ntext: Wait for what should appear.\ncheck: {regex: waitForTimeout}\n";
        repo.commit(PERSON, "Rule", &[(NO_SLEEP.0, rule), (path, content)]);
        health(&repo) == ["no-sleep is contradicted"]
    };
    assert!(contradicts("AGENTS.md", demand));
    let misread: Vec<_> = harmless.iter().filter(|(path, content)| contradicts(path, content)).collect();
    assert!(misread.is_empty(), "{misread:?}");
}

#[test]
fn an_import_that_no_agent_follows_does_not_decide_where_a_rule_goes() {
    for hidden in ["<!-- @AGENTS.md -->", "~~~\n@AGENTS.md\n~~~", "    @AGENTS.md"] {
        let repo = Repo::new();
        repo.commit(PERSON, "Tell", &[("AGENTS.md", "Hello.\n"), ("CLAUDE.md", &format!("Be brief.\n\n{hidden}\n"))]);
        repo.propose_and_merge("--text 'Store money in cents.'");
        assert_contains(&repo.read("CLAUDE.md"), "Store money in cents.");
    }
}

#[test]
fn no_bar_is_too_high_to_fall_short_of() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=7);
    repo.commit(PERSON, "Rule", &[NO_SLEEP]);
    repo.git(&format!("config improve.minCatch {}", usize::MAX));
    assert_eq!(only(repo.list("rules test no-sleep", "rules"))["backtest"]["verdict"], "weak");
}
