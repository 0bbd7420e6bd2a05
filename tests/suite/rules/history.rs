//! What `rules test` finds in history, linked rules, and the one state that every view shows.

use serde_json::Value;

use super::{health, write_tests};
use crate::harness::*;

fn history(repo: &Repo, arguments: &str) -> Value {
    only(repo.list(&format!("rules test {arguments}"), "rules"))["history"].clone()
}

fn counts(rate: &Value) -> (u64, u64) {
    (rate["hits"].as_u64().unwrap(), rate["opportunities"].as_u64().unwrap())
}

#[test]
fn a_test_shows_hits_in_context_and_who_made_them() {
    let repo = Repo::new();
    write_tests(&repo, AGENT, 0..2, true);
    write_tests(&repo, AGENT, 2..3, false);
    write_tests(&repo, PERSON, 3..4, true);
    repo.commit(AGENT, "Notes", &[("notes.md", "Nothing to wait for.\n")]);
    let by_codex = "Add\n\nCo-authored-by: Codex <noreply@openai.com>";
    let last = repo.commit(PERSON, by_codex, &[("e2e/x.ts", "start()\nawait waitForTimeout(1)\nend()\n")]);

    let found = history(&repo, "--regex waitForTimeout");
    assert_eq!([&found["agents"], &found["recent"], &found["people"]].map(counts), [(3, 5), (3, 5), (1, 1)]);
    assert_eq!(found["by_agent"].as_array().unwrap().iter().map(counts).collect::<Vec<_>>(), [(2, 4), (1, 1)]);
    let newest = &found["sample"][0];
    assert_eq!((text(&newest["commit"]), text(&newest["path"]), &newest["line"]), (&*last, "e2e/x.ts", &2.into()));
    assert_eq!(strings(newest["context"].as_array().unwrap(), "text"), ["start()", "await waitForTimeout(1)", "end()"]);
    assert_eq!((&found["hits"], &found["sample"][3]["agent"]), (&4.into(), &Value::Null));

    assert_eq!(counts(&history(&repo, "--regex waitForTimeout --when await")["agents"]), (3, 4));
    let shown = repo.improve("rules test --regex waitForTimeout --hits 1").success();
    for part in ["3 of 5 (60%)", "1 of its 4 hits", ">    2  await waitForTimeout(1)"] {
        assert_contains(&shown, part);
    }
}

#[test]
fn messages_and_new_files_have_a_history_too() {
    let repo = Repo::new();
    repo.commit(AGENT, "feat: a", &[("a", "one\n")]);
    repo.commit(AGENT, "Add b", &[(".pr/plan.md", "two\n")]);
    repo.commit(AGENT, "Edit a", &[("a", "three\n")]);
    repo.commit(PERSON, "fix: c", &[("c", "four\n")]);
    repo.write(".improve/rules/m.yml", "id: m\ntext: Use types.\ncheck: {not_message: '^(feat|fix): '}\n");
    repo.write(".improve/rules/n.yml", "id: n\ntext: No plans.\ncheck: {new_file: .pr}\n");
    let messages = history(&repo, "m");
    assert_eq!([&messages["agents"], &messages["people"]].map(counts), [(2, 3), (0, 1)]);
    assert_eq!(messages["sample"][0]["context"][0]["text"], "Edit a");
    let files = history(&repo, "n");
    assert_eq!((counts(&files["agents"]), text(&files["sample"][0]["path"])), ((1, 2), ".pr/plan.md"));
}

const LINKED: (&str, &str) = (
    ".improve/rules/no-sleep.yml",
    "id: no-sleep\ntext: Use locators in place of `waitForTimeout`.\nstated_in: AGENTS.md\ncheck: {regex: waitForTimeout}\n",
);

#[test]
fn a_linked_rule_counts_from_its_sentence_and_notices_when_that_goes() {
    let repo = Repo::new();
    write_tests(&repo, AGENT, 0..2, true);
    repo.commit(PERSON, "Tell", &[("CLAUDE.md", "Use locators in place of waitForTimeout\n")]);
    write_tests(&repo, AGENT, 2..7, true);
    repo.git("rm CLAUDE.md");
    repo.commit(PERSON, "Move", &[("AGENTS.md", "# Tests\n\n- Use **locators** in place\n  of `waitForTimeout`.\n")]);
    repo.commit(PERSON, "Check it", &[LINKED]);

    let rule = only(repo.list("rules list", "rules"));
    assert_eq!([&rule["effect"]["before"], &rule["effect"]["after"]].map(counts), [(2, 2), (5, 5)]);
    assert_eq!((text(&rule["state"]), &rule["link"]["line"]), ("ignored", &3.into()));
    assert_eq!(counts(&history(&repo, "no-sleep")["people"]).0, 0, "its own sentence is no hit");
    assert_eq!(health(&repo), ["no-sleep is ignored"]);
    assert!(repo.list("agenda --class rule-violation", "items").is_empty());
    assert!(repo.list("check", "lost").is_empty());

    repo.write("AGENTS.md", "# Tests\n");
    assert_contains(&repo.improve("check").success(), "AGENTS.md no longer states no-sleep");
    repo.git("commit -am Trim");
    assert_eq!(health(&repo), ["no-sleep is lost"]);
}

#[test]
fn a_quiet_sentence_of_peoples_is_never_called_stale() {
    let repo = Repo::new();
    repo.commit(PERSON, "Tell", &[("AGENTS.md", "Use locators in place of `waitForTimeout`.\n"), LINKED]);
    repo.wait_days(40);
    write_tests(&repo, AGENT, 0..30, false);
    let rule = only(repo.list("rules list --audit", "rules"));
    assert_eq!(rule["state"], "followed");
    assert!(!text(&rule["audit"]).contains("retire") && health(&repo).is_empty());
}

#[test]
fn every_view_shows_the_same_state() {
    let repo = Repo::new();
    repo.propose_and_merge("--text 'Do not sleep.' --name no-sleep --regex waitForTimeout");
    let assert_state = |state: &str, is_finding: bool, is_still_needed: bool| {
        let listed = only(repo.list("rules list --audit", "rules"));
        assert_eq!(listed["state"], state);
        assert_eq!(text(&listed["audit"]).starts_with("Still needed"), is_still_needed, "{state}");
        let detail = text(&listed["state_detail"]);
        assert_contains(&repo.improve("rules show no-sleep").success(), detail);
        let findings = repo.list("agenda --class rule-health", "items");
        assert_eq!(findings.len(), usize::from(is_finding), "{state}");
        for finding in findings {
            assert_eq!(text(&finding["title"]), format!("no-sleep is {state}"));
            assert_contains(detail, text(&finding["support"]));
        }
        let reviewed = only(repo.list("review", "interventions"));
        assert_eq!((&reviewed["state"], &reviewed["effect"]), (&listed["state"], &listed["effect"]));
    };
    assert_state("too_early", false, false);
    write_tests(&repo, AGENT, 0..1, true);
    assert_state("slips", false, true);
    write_tests(&repo, AGENT, 1..3, true);
    assert_state("ignored", true, true);
    repo.wait_days(40);
    write_tests(&repo, AGENT, 3..5, false);
    assert_state("stale", true, false);
    write_tests(&repo, PERSON, 5..8, true);
    assert_state("unsupported", true, false);
    write_tests(&repo, AGENT, 8..9, true);
    assert_state("contradicted", true, false);
    repo.commit(PERSON, "Trim", &[("AGENTS.md", "# Notes\n")]);
    assert_state("lost", true, false);
}

#[test]
fn a_second_run_runs_no_check_and_an_edit_or_a_commit_is_seen() {
    let repo = Repo::new();
    repo.commit(PERSON, "Rule", &[NO_SLEEP]);
    write_tests(&repo, AGENT, 0..2, true);
    for command in ["rules list", "rules show no-sleep", "rules test"] {
        let _ = std::fs::remove_dir_all(repo.root.join(".git/improve/cache"));
        let cold = repo.improve(&format!("{command} --debug --json"));
        let warm = repo.improve(&format!("{command} --debug --json"));
        assert_contains(&cold.stderr, "the survey memo");
        assert!(!warm.stderr.contains("the survey memo"), "{command}: {}", warm.stderr);
        assert_eq!(cold.success(), warm.success());
    }
    write_tests(&repo, AGENT, 2..3, true);
    assert_eq!(counts(&history(&repo, "no-sleep")["agents"]), (3, 3));
    repo.write(NO_SLEEP.0, NO_SLEEP.1.replace("waitForTimeout", "pause"));
    assert_eq!(counts(&history(&repo, "no-sleep")["agents"]), (0, 3));
}
