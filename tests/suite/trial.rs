//! `rules trial`, with scripts that stand in for an agent.

use serde_json::{Value, json};

use crate::harness::*;

const SENTENCE: &str = "Wait for what should appear.";
const SLEEP: &str = "echo 'await page.waitForTimeout(5);' > e2e/new.spec.ts";
const WAIT: &str = "echo 'await expect(cart).toBeVisible();' > e2e/new.spec.ts";

/// The agent slept in three pull requests, and the rule came after them.
fn repo_with_agent(script: &str) -> Repo {
    let repo = Repo::new();
    repo.commit(PERSON, "Instruct", &[("AGENTS.md", "# Shop\n\nMoney is in cents.\n"), ("e2e/README", "Tests\n")]);
    repo.sleepy_pulls(1..=3);
    repo.commit(PERSON, "Add a rule", &[NO_SLEEP]);
    repo.write("../agent", format!("cat > $HOME/task\necho >> $HOME/calls\n{script}\n"));
    repo.git("config improve.reviser '. $HOME/agent'");
    repo
}

fn obedient() -> String {
    format!("if grep -q '{SENTENCE}' AGENTS.md; then {WAIT}; else {SLEEP}; fi")
}

fn counts(arm: &Value) -> Value {
    json!([arm["runs"], arm["violations"], arm["unknown"]])
}

fn calls(repo: &Repo) -> usize {
    repo.read("../calls").lines().count()
}

#[test]
fn a_sentence_that_the_agent_follows_helped_and_every_view_says_so() {
    let repo = repo_with_agent(&obedient());
    let before = repo.users_state();
    let trial = repo.json("rules trial no-sleep --runs 5 --yes --agent Scripted");
    assert_eq!(trial["verdict"], "helped");
    assert_eq!((counts(&trial["without"]), counts(&trial["with"])), (json!([5, 5, 0]), json!([5, 0, 0])));
    assert_eq!(strings(trial["runs"].as_array().unwrap(), "arm")[..4], ["without", "with", "without", "with"]);
    assert_eq!((repo.users_state(), calls(&repo)), (before, 10));

    let date = &text(&trial["at"])[..10];
    for view in ["rules list", "review", "agenda --format html"] {
        assert_contains(&repo.improve(view).success(), &format!("Trial with Scripted on {date}: helped."));
    }
    repo.commit(PERSON, "Reword", &[(NO_SLEEP.0, &NO_SLEEP.1.replace(SENTENCE, "Never sleep."))]);
    assert!(!repo.improve("rules list").success().contains("Trial with"));
}

#[test]
fn an_agent_that_ignores_the_sentence_shows_no_clear_effect() {
    let trial = repo_with_agent(SLEEP).json("rules trial no-sleep --runs 4 --yes");
    assert_eq!((text(&trial["verdict"]), counts(&trial["with"])), ("no_clear_effect", json!([4, 4, 0])));
}

#[test]
fn a_rule_that_the_agent_keeps_unasked_is_not_needed() {
    let shown = repo_with_agent(WAIT).improve("rules trial no-sleep --yes").success();
    assert_contains(&shown, "The sentence was not needed");
    assert_contains(&shown.replace('\n', " "), "git improve rules retire no-sleep");
}

#[test]
fn empty_diffs_crashes_timeouts_and_work_elsewhere_are_unknown() {
    let script = format!(
        "case $(wc -l < $HOME/calls) in 1) ;; 2) {WAIT}; exit 3;; 3) {WAIT}; sleep 60;; *) echo >> README.md;; esac"
    );
    let repo = repo_with_agent(&script);
    repo.git("config improve.reviserTimeout 3");
    let trial = repo.json("rules trial no-sleep --runs 2 --yes");
    assert_eq!((text(&trial["verdict"]), counts(&trial["with"])), ("inconclusive", json!([2, 0, 2])));
    let reasons = ["changed nothing", "exit status: 3", "did not finish", "no file that the rule covers"];
    for (run, reason) in trial["runs"].as_array().unwrap().iter().zip(reasons) {
        assert_contains(text(&run["outcome"]["reason"]), reason);
    }
}

#[test]
fn a_killed_or_limited_trial_goes_on_without_repeating_a_run() {
    let repo = repo_with_agent(&format!("[ $(wc -l < $HOME/calls) = 3 ] && kill -9 $PPID\n{}", obedient()));
    assert_eq!(repo.improve("rules trial no-sleep --runs 5 --yes").code, None);
    repo.git("config improve.maxCalls 4");
    let stopped = repo.json("rules trial no-sleep --yes");
    assert_eq!((&stopped["verdict"], &stopped["runs_left"], calls(&repo)), (&Value::Null, &json!(3), 7));
    assert!(repo.events("trial").is_empty());

    let trial = repo.json("rules trial no-sleep --yes");
    assert_eq!((text(&trial["verdict"]), counts(&trial["without"]), calls(&repo)), ("helped", json!([5, 4, 1]), 10));
    assert_eq!(repo.events("trial").len(), 1);
}

#[test]
fn the_agent_sees_neither_the_fix_nor_the_rule() {
    let look = "{ cat $HOME/task; git log --all --oneline; git cat-file --batch-all-objects --batch; env; \
                grep -r '' . --exclude-dir=.git; } > $HOME/seen-$(wc -l < $HOME/calls)";
    let repo = repo_with_agent(&format!("{look}\n{WAIT}"));
    // The newest tasks start from a commit that has the rule, its sentence, and the same lesson in other words.
    let instructions = format!("# Shop\n\nMoney is in cents. {SENTENCE}\n\nNever call `waitForTimeout(100)`.\n");
    repo.commit(PERSON, "State the rule", &[("AGENTS.md", &instructions), (".improve/cases/note", "a case\n")]);
    for (number, message) in [(4, "Test the basket\n\nCo-authored-by: A <a@example.com>"), (5, "Use waitForLoadState")]
    {
        repo.open_pull(number, || {
            let path = format!("e2e/late{number}.spec.ts");
            repo.commit(AGENT, message, &[(&path, &test_file(number, true))]);
            repo.commit(PERSON, "Stop sleeping", &[(&path, &test_file(number, false))]);
        });
        repo.squash(number);
    }

    let trial = repo.json("rules trial no-sleep --runs 1 --yes");
    assert_eq!((&trial["would_leak"], &trial["runs"][0]["task"]["change"]), (&json!([{"pr": 5}]), &json!({"pr": 4})));
    assert_eq!(trial["runs"][0]["task"]["text"], "Change 4\n\nTest the basket");
    let [without, with] = [1, 2].map(|run| {
        String::from_utf8_lossy(&std::fs::read(repo.root.join(format!("../seen-{run}"))).unwrap()).into_owned()
    });
    for seen in [&without, &with] {
        assert_contains(seen, "Money is in cents.");
        for hidden in ["no-sleep", "waitForLoadState", "a case", "Stop sleeping", "late4", &repo.root.to_string_lossy()]
        {
            assert!(!seen.contains(hidden), "the agent saw {hidden}");
        }
    }
    assert!(with.contains(SENTENCE) && !without.contains(SENTENCE) && !without.contains("waitForTimeout"));
}

#[test]
fn any_agent_can_do_prepared_runs() {
    let repo = repo_with_agent("exit 1");
    repo.improve("rules trial no-sleep --prepare inside").refusal("inside this repository");
    let prepared = repo.list("rules trial no-sleep --runs 5 --prepare ../runs", "prepared");
    repo.improve("rules trial no-sleep --prepare ../runs").refusal("not an empty folder");
    for (index, run) in prepared.iter().enumerate().skip(1) {
        let checkout = repo.inside(text(&run["checkout"]));
        assert_contains(&repo.read(text(&run["task"])), "First read AGENTS.md");
        assert_eq!(
            (checkout.git("status --porcelain"), checkout.git("rev-list --all --count")),
            ("".into(), "1".into())
        );
        Output::of(checkout.command("sh").args(["-c", &obedient()])).success();
        if index % 3 == 0 {
            checkout.commit(AGENT, "Done", &[]);
        }
    }
    let trial = repo.json("rules trial no-sleep --collect ../runs --agent Other");
    assert_eq!((text(&trial["verdict"]), text(&trial["agent"])), ("helped", "Other"));
    assert_eq!((counts(&trial["without"]), counts(&trial["with"])), (json!([5, 4, 1]), json!([5, 0, 0])));
    repo.improve("rules trial no-sleep --collect e2e").refusal("holds no prepared trial");
}

#[test]
fn nothing_runs_unless_a_person_agrees() {
    let repo = repo_with_agent(WAIT);
    let unasked = repo.improve("rules trial no-sleep");
    assert_contains(&unasked.stderr, "18 runs");
    unasked.refusal("no terminal");
    let mut under_hook = repo.command(BINARY);
    under_hook.args(["rules", "trial", "no-sleep", "--yes"]).env("GIT_IMPROVE_HOOK", "1");
    Output::of(&mut under_hook).refusal("does not run under a hook");
    assert_eq!(repo.json("rules trial no-sleep --dry-run")["runs_left"], 18);
    assert!(!repo.root.join("../calls").exists());

    let rules = [
        (".improve/rules/a.yml", "id: prose\ntext: Be brief.\n"),
        (".improve/rules/b.yml", "id: unbroken\ntext: Parse it.\ncheck:\n  regex: 'eval\\('\n"),
    ];
    repo.commit(PERSON, "Add rules", &rules);
    repo.improve("rules trial prose --yes").refusal("has no check");
    repo.improve("rules trial unbroken --yes").refusal("no task to do again");
}
