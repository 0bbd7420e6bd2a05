//! Which remedy a finding gets, and the figures that come with it.

use serde_json::Value;

use crate::harness::*;

/// A Python module of a dozen lines whose function has, or lacks, a line.
fn module(number: u32, line: &str) -> String {
    let steps =
        |range: std::ops::Range<u32>| range.map(|step| format!("    step{number}_{step}()\n")).collect::<String>();
    format!("def work{number}():\n{}{line}{}", steps(0..5), steps(5..10))
}

impl Repo {
    /// Four pull requests in each of which a person removed a line from the agent's Python.
    pub fn python_habit(&self, line: &str) {
        for number in 1..=4 {
            let path = format!("app/work{number}.py");
            self.corrected_pull(number, &[(&path, &module(number, line))], &[(&path, &module(number, ""))]);
        }
    }
}

fn counts(value: &Value) -> [&Value; 2] {
    [&value["merged"], &value["people"]]
}

#[test]
fn the_agenda_propose_and_rules_test_give_the_same_figures() {
    let repo = Repo::new();
    let usual = module(0, "    import json\n");
    repo.commit(PERSON, "Set up", &[("app/old.py", &usual), ("tests/test_old.py", &usual.repeat(7))]);
    repo.python_habit("    import json\n");
    let finding = only(repo.items());
    assert_eq!(finding["against"]["people"]["count"], 1, "the habit is counted outside the tests");
    let staged = repo.propose_and_merge(text(&finding["id"]));
    let backtest = &staged["items"][0]["backtest"];
    assert_eq!(counts(backtest), counts(&finding["against"]));
    assert_eq!(backtest["at_head"]["count"], 1, "the check leaves the tests out too");
    assert_eq!(only(repo.list("rules test", "rules"))["backtest"], *backtest);
}

#[test]
fn people_who_break_a_written_rule_do_not_refute_its_check() {
    let repo = Repo::new();
    repo.commit(PERSON, "Set up", &[("e2e/old.spec.ts", &"await page.waitForTimeout(1);\n".repeat(30))]);
    repo.commit(AGENT, "Add a total", &[("cart.py", DRAFT)]);
    let propose = "propose --text 'Never call `waitForTimeout`.' --regex waitForTimeout";
    assert_contains(text(&only(repo.list(propose, "skipped"))["reason"]), "house style");
    repo.commit(PERSON, "Instructions", &[("AGENTS.md", "Never call `waitForTimeout`.\n")]);
    assert_eq!(only(repo.list(propose, "items"))["kind"], "check");
}

#[test]
fn a_check_that_would_mostly_flag_accepted_code_is_left_out() {
    let repo = Repo::new();
    repo.commit(PERSON, "Set up", &[("e2e/old.spec.ts", &"await page.waitForTimeout(1);\n".repeat(50))]);
    repo.sleepy_pulls(1..=4);
    let staged = repo.propose_and_merge(&repo.top_finding());
    assert_contains(text(&staged["items"][0]["notes"][0]), "people wrote 50, against 4 that were fixed");
    assert!(!repo.read(".improve/rules/no-sleep.yml").contains("check:"));
}
