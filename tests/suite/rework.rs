//! Rework: what an agent redoes before its change lands is evidence, and is never a person's correction.

use serde_json::{Value, json};

use crate::harness::*;

impl Repo {
    /// A squashed pull request in which the agent turned its own `draft` into `fixed`, a week after the last.
    pub fn reworked_pull(&self, number: u32, draft: &[(&str, &str)], fixed: &[(&str, &str)]) {
        self.wait_days(8);
        self.open_pull(number, || {
            self.commit(AGENT, "Draft", draft);
            self.commit(AGENT, "Second try", fixed);
        });
        self.squash(number);
    }

    fn rework_sleeps(&self, numbers: impl IntoIterator<Item = u32>) {
        for number in numbers {
            let path = format!("e2e/flow{number}.spec.ts");
            self.reworked_pull(number, &[(&path, &test_file(number, true))], &[(&path, &test_file(number, false))]);
        }
    }

    fn rework(&self) -> Vec<Value> {
        self.list("corrections --rework", "corrections")
    }
}

#[test]
fn rework_teaches_a_habit_and_is_counted_apart_from_corrections() {
    let repo = Repo::new();
    repo.rework_sleeps(1..=3);
    repo.corrected_pull(4, &[("cart.py", DRAFT)], &[("cart.py", FIXED)]);
    let habit = only(repo.items());
    assert_eq!(habit["title"], "Sleeps for a fixed time (`waitForTimeout`) in tests");
    assert_eq!(habit["against"]["merged"]["count"], 0);
    assert_eq!(repo.correction()["rework"], false);
    assert_eq!(strings(&repo.rework(), "verdict"), ["self_fix"; 3]);
    assert_eq!(only(repo.list("corrections --rework --pr 2", "corrections"))["path"], "e2e/flow2.spec.ts");
    assert_eq!(
        repo.json("agenda")["summary"]["pull_requests"],
        json!({
            "total": 4, "needed_fixing": 4, "corrected": 1, "fixed_by_hand": 1, "reworked": 3,
            "by_agent": { "Claude Code": 1 },
        })
    );
}

#[test]
fn carrying_the_task_on_and_editing_after_the_merge_are_no_rework() {
    let repo = Repo::new();
    repo.commit(PERSON, "Mine", &[("old.py", "first = 1\nsecond = 2\nthird = 3\n")]);
    repo.reworked_pull(1, &[("cart.py", DRAFT)], &[("cart.py", FIXED), ("old.py", "first = 1\n")]);
    repo.commit(AGENT, "Fix the total", &[("cart.py", &FIXED.replace("= 0", "= base()"))]);
    assert_eq!(repo.verdicts(), ["self_fix"; 2]);
    assert_eq!(repo.rework(), Vec::<Value>::new());
}

#[test]
fn a_follow_up_that_only_adds_lines_is_rework_if_it_says_that_it_mends() {
    for (subject, expected) in [("Fix the build", 1), ("Add the tax", 0)] {
        let repo = Repo::new();
        repo.open_pull(1, || {
            repo.commit(AGENT, "Fix the cart", &[("cart.py", DRAFT)]);
            repo.commit(AGENT, subject, &[("tax.py", "RATE = 2\n"), ("fee.py", "FEE = 3\n")]);
        });
        repo.squash(1);
        assert_eq!(repo.rework().len(), expected, "{subject}");
        assert_eq!(repo.json("agenda")["summary"]["pull_requests"]["reworked"], expected);
    }
}

#[test]
fn a_direct_commit_is_reworked_only_by_a_prompt_fix() {
    for (subject, days_later, expected) in [("Fix the total", 0, 1), ("Fix the total", 1, 0), ("Use prices", 0, 0)] {
        let repo = Repo::new();
        repo.commit(AGENT, "Draft", &[("cart.py", DRAFT)]);
        repo.wait_days(days_later);
        repo.commit(AGENT, subject, &[("cart.py", FIXED)]);
        assert_eq!(repo.rework().len(), expected, "{subject} after {days_later} days");
        assert_eq!(repo.json("agenda")["summary"]["direct_commits"]["reworked"], expected);
    }
}

#[test]
fn only_the_rework_that_a_finding_cites_is_recorded() {
    let repo = Repo::new();
    repo.reworked_pull(9, &[("cart.py", DRAFT)], &[("cart.py", FIXED)]);
    repo.rework_sleeps(1..=2);
    repo.improve("capture").success();
    assert_eq!(repo.events("correction"), Vec::<Value>::new());

    // One change with many instances adds only two of them.
    let files = |sleeps| Vec::from_iter((30..35).map(|n| (format!("e2e/flow{n}.spec.ts"), test_file(n, sleeps))));
    fn borrowed(files: &[(String, String)]) -> Vec<(&str, &str)> {
        files.iter().map(|(path, content)| (path.as_str(), content.as_str())).collect()
    }
    repo.reworked_pull(3, &borrowed(&files(true)), &borrowed(&files(false)));
    let summary = repo.json("agenda")["summary"].clone();
    repo.improve("capture").success();
    assert_eq!((repo.rework().len(), repo.events("correction").len()), (8, 4));
    assert_eq!(repo.events("episode"), Vec::<Value>::new());
    assert_eq!(repo.corrections(), Vec::<Value>::new());
    assert_eq!(repo.json("agenda")["summary"], summary);

    // A backtest counts all of it, cited or not.
    let proposal = repo.json(&format!("propose {} --construct sleep", repo.top_finding()));
    assert_eq!(proposal["items"][0]["backtest"]["caught"], 7, "{proposal:#}");
    let derived = repo.json(&format!("propose {}", repo.top_finding()));
    assert_eq!(derived["items"][0]["backtest"]["caught_lines"], 7, "{derived:#}");
}

#[test]
fn rework_to_other_lines_says_nothing_against_a_check_on_new_files() {
    let repo = Repo::new();
    for number in 1..=5 {
        let path = format!("cart{number}.py");
        let fixed = if number == 1 { format!("\u{feff}{FIXED}") } else { FIXED.to_owned() };
        repo.reworked_pull(number, &[(&path, DRAFT)], &[(&path, &fixed)]);
    }
    let output = repo.improve("rules test --construct new-file-without-bom").stdout;
    assert_contains(&output, "would have caught 1 fix.");
    assert!(!output.contains("refuted"), "{output}");
}

#[test]
fn much_rework_does_not_drown_what_people_keep_fixing() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=3);
    for number in 4..=24 {
        let path = format!("e2e/flow{number}.spec.ts");
        let draft = test_file(number, true);
        let fixed = draft.replace(&format!("  await page.click(button{number}_1);\n"), "  stop;\n");
        repo.reworked_pull(number, &[(&path, &draft)], &[(&path, &fixed)]);
    }
    let titles = strings(&repo.items(), "title");
    assert!(titles.iter().any(|title| title.starts_with("Sleeps for a fixed time")), "{titles:?}");
}
