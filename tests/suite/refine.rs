//! `refine`, with scripted critics, revisers and judges.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::*;

const PAGE: &str = "# Guide\r\n\r\n## Style\r\n\r\n- Store money in cents.\r\n- Amounts of money are whole cents, never floats.\r\n\
    - Log in JSON, and keep dates in UTC.\r\n\r\nBe excellent.\r\n\r\n## Other\r\n\r\nUntouched.\r\n";

/// Sorts the sets of a judge's request by their size, with a flag for `sort`.
const BY_SIZE: &str = r#"by_size() {
    awk '/^## /{set=""} /^## Set /{set=$3} set{size[set]+=length} END{for (s in size) print size[s], s}' $request |
        sort -n $1 | awk '{list = list (NR>1 ? "," : "") "\"" $2 "\""} END{print "{\"ranking\":[" list "]}"}'
}
as_shown() { awk '/^## Set /{list = list (list ? "," : "") "\"" $3 "\""} END{print "{\"ranking\":[" list "]}"}' $request; }"#;

fn item(from: &[&str], text: &str, quote: &str) -> Value {
    json!({ "from": from, "text": text, "name": text, "cites": [{ "id": from[0], "quote": quote }], "why": "It is clearer." })
}

fn kept(draft: &str) -> Value {
    json!({ "from": [draft] })
}

fn set(items: &[Value], killed: &[&str]) -> Value {
    json!({ "items": items, "killed": killed.iter().map(|draft| json!({ "draft": draft, "why": "It changes nothing." })).collect::<Vec<_>>() })
}

/// Merges the first two blocks, splits the third and kills the fourth.
fn better() -> Value {
    let items = [
        item(&["d1", "d2"], "Store money in whole cents.", "money in cents"),
        item(&["d3"], "- Log in JSON.", "Log in JSON"),
        item(&["d3"], "- Keep dates in UTC.", "dates in UTC"),
    ];
    set(&items, &["d4"])
}

impl Repo {
    fn with_page() -> Self {
        let repo = Self::new();
        repo.commit(PERSON, "Instruct", &[("AGENTS.md", PAGE)]);
        repo
    }

    /// `judge` is a shell command; it can tell the judges apart by `$seat`.
    fn panel(&self, revision: &Value, synthesis: &Value, judge: &str) {
        self.write("../revision", revision.to_string());
        self.write("../synthesis", synthesis.to_string());
        self.script_model(&format!(
            "{BY_SIZE}\nseat=$(sed -n 's/.*one thing alone, \\([a-z-]*\\).*/\\1/p' $request)\ncase $(head -1 $request) in\n\
             *criticise*) echo '{{\"problems\":[\"It repeats itself.\"]}}';;\n*revise*) cat revision;;\n*combine*) cat synthesis;;\n*) {judge};;\nesac"
        ));
    }

    fn winners(run: &Value) -> Vec<String> {
        strings(run["rounds"].as_array().unwrap(), "winner")
    }
}

#[test]
fn a_section_is_merged_split_and_pruned_in_commits_that_say_why() {
    let repo = Repo::with_page();
    repo.panel(&better(), &better(), "by_size");
    let before = repo.users_state();
    let output = repo.improve("refine AGENTS.md#style --json");
    assert_contains(&output.stderr, "at most 45 model calls");
    let run: Value = serde_json::from_str(&output.success()).unwrap();
    assert_eq!(Repo::winners(&run), ["revision", "incumbent", "incumbent"], "{run:#}");
    assert_eq!(strings(run["items"].as_array().unwrap(), "kind"), ["merged", "split", "killed"]);
    assert_eq!((repo.users_state(), repo.workshops(), &run["stopped"]), (before, String::new(), &json!("converged")));
    let branch = text(&run["branch"]);
    assert_contains(&repo.git(&format!("log -1 --format=%B {branch}")), "Why: It changes nothing.");
    let expected =
        "## Style\r\n\r\n- Store money in whole cents.\r\n- Log in JSON.\r\n- Keep dates in UTC.\r\n\r\n## Other";
    assert_contains(&repo.git(&format!("show {branch}:AGENTS.md")), expected);
    repo.git(&format!("cherry-pick {branch}~2"));
    let by_kind = &repo.json("proposals list")["acceptance_by_kind"];
    assert_eq!((&by_kind["merged"]["accepted"], &by_kind["killed"]["accepted"]), (&json!(1), &json!(0)));
    let judges: Vec<String> = repo.model_calls().into_iter().filter(|call| call.starts_with("# Task: rank")).collect();
    assert!(
        judges.len() == 3 && judges.iter().all(|call| !call.contains("incumbent") && !call.contains("It is clearer"))
    );
}

#[test]
fn no_bias_of_the_judges_decides() {
    let wordy = set(
        &[kept("d1"), kept("d2"), kept("d3"), item(&["d4"], "Be excellent, and be excellent always.", "Be excellent")],
        &[],
    );
    let one_likes_length = "if [ $seat = coverage ]; then by_size -r; else by_size; fi";
    for (revision, synthesis, judge, first_winner) in [
        (&wordy, &wordy, "by_size", "incumbent"),
        (&wordy, &wordy, one_likes_length, "incumbent"),
        (&wordy, &better(), one_likes_length, "synthesis"),
        (&better(), &better(), "as_shown", "incumbent"),
        (&better(), &wordy, "as_shown", "incumbent"),
        (&better(), &wordy, "[ $seat = usefulness ] || as_shown", "incumbent"),
        (
            &better(),
            &better(),
            "if [ $seat = coverage ]; then by_size; else echo '{\"ranking\":[\"B\",\"B\"]}'; fi",
            "incumbent",
        ),
        (&better(), &better(), "grep -q 'turned down' $request && by_size; true", "revision"),
    ] {
        let repo = Repo::with_page();
        repo.panel(revision, synthesis, judge);
        let run = repo.json("refine AGENTS.md#style");
        assert_eq!(Repo::winners(&run)[0], first_winner, "{judge}: {run:#}");
        assert_eq!(run["branch"].is_null(), first_winner == "incumbent");
    }
}

#[test]
fn a_challenger_that_fails_a_check_never_reaches_the_judges() {
    let rest = |first: Value| set(&[first, kept("d2"), kept("d3"), kept("d4")], &[]);
    for (challenger, why) in [
        (rest(item(&["d1"], "Store money in cents.!", "in euros")), "does not say"),
        (rest(item(&["d1"], "Deploy often to staging clusters.", "Store money")), "no source that supports it"),
        (rest(item(&["d1"], "Never store money in cents.", "Store money")), "the opposite"),
        (rest(item(&["d1"], "Store [money](docs/money.md) in cents.", "Store money")), "which does not exist"),
        (rest(item(&["d1"], "Store money in cents. <!-- git-improve:end -->", "Store money")), "hide text"),
        (rest(item(&["d1"], &"Store money in cents. ".repeat(300), "Store money")), "the most is 4000"),
        (set(&[kept("d1")], &[]), "no reason why d2 is killed"),
    ] {
        let repo = Repo::with_page();
        repo.panel(&challenger, &challenger, "exit 1");
        let run = repo.json("refine AGENTS.md#style --rounds 1");
        assert_contains(text(&run["rounds"][0]["notes"][0]), why);
        assert_eq!((&run["branch"], repo.model_calls().len()), (&Value::Null, 3));
    }
}

/// A rule with a check, cases and evidence, which is `d2`, and a hand-written one.
fn with_rules() -> Repo {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=4);
    repo.propose_and_merge(&format!(
        "{} --name no-sleep --text 'Never sleep in a test.' --regex waitForTimeout",
        repo.top_finding()
    ));
    repo.commit(
        PERSON,
        "Rule",
        &[(
            ".improve/rules/a.yml",
            "id: no-pause\ntext: Never pause a test.\npaths: '**/e2e/**'\ncheck:\n  regex: 'page\\.pause'\n",
        )],
    );
    repo
}

#[test]
fn a_fluent_challenger_cannot_drop_a_supported_rule() {
    let repo = with_rules();
    let fluent = set(&[item(&["d1", "d2"], "Never pause: trust the framework.", "Never pause")], &[]);
    for challenger in [set(&[kept("d1")], &["d2"]), fluent] {
        repo.panel(&challenger, &challenger, "by_size");
        let run = repo.json("refine --rounds 1");
        assert_contains(text(&run["rounds"][0]["notes"][0]), "it loses d2, which has 4 pieces of evidence");
        assert_eq!(run["branch"], Value::Null);
    }
}

#[test]
fn merged_rules_keep_their_checks_cases_and_sources() {
    let repo = with_rules();
    let merged = set(&[item(&["d1", "d2"], "Never sleep or pause a test.", "Never pause")], &[]);
    repo.panel(&merged, &merged, "by_size");
    let run = repo.json("refine");
    repo.git(&format!("merge {}", run["branch"].as_str().unwrap_or_else(|| panic!("{run:#}"))));
    let rule = &only(repo.list("rules list", "rules"));
    assert_contains(&rule.to_string(), "(?:page\\\\.pause)|(?:waitForTimeout)");
    assert_contains(&rule.to_string(), "#4");
    assert!(
        repo.read("AGENTS.md").contains("rule: never-sleep-or-pause-a-test")
            && !repo.read("AGENTS.md").contains("no-sleep")
    );
    assert_eq!(strings(&repo.list("eval run", "results"), "outcome"), ["pass"; 3]);
}

#[test]
fn notes_rest_on_fixed_sources_and_may_all_go() {
    let repo = Repo::new();
    let files = [
        ("talk.md", "Caches go stale.\n\nQueues hide overload.\n"),
        ("notes/a.md", "Caches go stale. Queues hide overload.\n"),
        ("notes/b.md", "Misc.\n"),
    ];
    repo.commit(PERSON, "Notes", &files);
    let cited = |text: &str, source: &str| json!({ "from": ["d1"], "text": text, "name": text, "cites": [{ "id": source, "quote": text }], "why": "Two points." });
    let split = set(&[cited("Caches go stale.", "s1"), cited("Queues hide overload.", "s2")], &["d2"]);
    repo.panel(&split, &split, "by_size");
    let branch = repo.json("refine notes --source talk.md")["branch"].clone();
    assert_eq!(repo.git(&format!("ls-tree --name-only {}:notes", text(&branch))), "a.md\nqueues-hide-overload.md");
    assert_contains(&repo.git(&format!("show {}:notes/a.md", text(&branch))), "Sources: [talk.md](../talk.md)");
    repo.panel(&set(&[], &["d1", "d2"]), &set(&[], &["d1", "d2"]), "by_size");
    assert_eq!(repo.json("refine notes --source talk.md")["items_after"], 0);
    repo.commit(PERSON, "Link", &[("README.md", "See [b](notes/b.md).\n")]);
    assert_contains(&repo.improve("refine notes --source talk.md").success(), "README.md would link to notes/b.md");
}

#[test]
fn a_killed_run_resumes_with_no_call_repeated() {
    let whole = Repo::with_page();
    whole.panel(&better(), &better(), "by_size");
    whole.json("refine AGENTS.md#style");

    let repo = Repo::with_page();
    repo.panel(&better(), &better(), "[ $n = 5 ] && { touch hanging; sleep 600; }; by_size");
    let mut running = repo.command(BINARY).args(["refine", "AGENTS.md#style"]).stderr(Stdio::null()).spawn().unwrap();
    while !repo.root.join("../hanging").exists() {
        assert_eq!(running.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    running.kill().unwrap();
    running.wait().unwrap();
    let stored = repo.private().git(&format!("ls-tree -r --name-only {}", repo.workshops()));
    assert_contains(&stored, "calls/1-coverage.json");
    let run = repo.json("refine AGENTS.md#style");
    let mut answered = repo.model_calls();
    answered.remove(4);
    assert_eq!(answered, whole.model_calls());
    assert_eq!((run["usage"]["calls"].as_u64(), repo.workshops()), (Some(answered.len() as u64), String::new()));
}

#[test]
fn files_carry_a_run_until_its_sources_change() {
    let repo = Repo::with_page();
    let step = |reply: Value| {
        repo.write("../reply.json", reply.to_string());
        repo.improve("refine AGENTS.md#L5-L7 --response ../reply.json --request ../request.md --json")
    };
    repo.improve("refine AGENTS.md#L5-L7 --request ../request.md").success();
    step(json!({ "problems": ["Twice."] })).success();
    assert_contains(&repo.read("../request.md"), "# Task: revise a set");
    repo.commit(PERSON, "Edit", &[("AGENTS.md", &PAGE.replace("JSON", "text"))]);
    step(better()).refusal("have changed");
    repo.improve("refine AGENTS.md#L5-L7 --request ../request.md").success();
    step(json!({ "problems": [] })).success();
    assert_contains(&step(json!({ "problems": [] })).success(), "converged");
    repo.improve("refine AGENTS.md#nothing --dry-run").refusal("has no section");
    repo.improve("refine AGENTS.md --request ../request.md").success();
    repo.improve("refine AGENTS.md --abandon").success();
    assert_eq!(repo.workshops(), "");
}

#[test]
fn a_merged_rule_covers_what_its_parents_did_and_keeps_what_to_verify() {
    let repo = Repo::new();
    let rules = [
        (".improve/rules/a.yml", "id: a\ntext: Never pause a test.\npaths: ['!docs']\nverify: Look for pauses.\n"),
        (
            ".improve/rules/b.yml",
            "id: b\ntext: Never skip a test.\npaths: [e2e, '!e2e/old', '!docs']\nverify: Look for skips.\n",
        ),
    ];
    repo.commit(PERSON, "Rules", &rules);
    let merged = set(&[item(&["d1", "d2"], "Never skip or pause a test.", "Never pause")], &[]);
    repo.panel(&merged, &merged, "by_size");
    repo.git(&format!("merge {}", text(&repo.json("refine")["branch"])));
    let rule: Value = serde_saphyr::from_str(&repo.read(".improve/rules/never-skip-or-pause-a-test.yml")).unwrap();
    assert_eq!((&rule["paths"], &rule["verify"]), (&json!(["!docs"]), &json!("Look for pauses. Look for skips.")));
}

#[test]
fn markup_does_not_hide_an_import() {
    let repo = Repo::with_page();
    for import in ["*@secrets.md*", "&#64;secrets.md"] {
        let first = item(&["d1"], &format!("Store money in cents. {import}"), "Store money");
        let challenger = set(&[first, kept("d2"), kept("d3"), kept("d4")], &[]);
        repo.panel(&challenger, &challenger, "by_size");
        let run = repo.json("refine AGENTS.md#style --rounds 1");
        assert_contains(&run["rounds"][0]["notes"].to_string(), "could import a file");
    }
}

#[test]
fn front_matter_is_no_draft() {
    let repo = Repo::new();
    repo.commit(PERSON, "Instruct", &[("AGENTS.md", "--- \nalwaysApply: true\n--- \n\nBe brief.\n")]);
    let request = repo.improve("refine AGENTS.md --dry-run").success();
    assert!(request.contains("Be brief.") && !request.contains("alwaysApply"), "{request}");
}

#[test]
fn the_file_with_the_marked_block_is_no_note() {
    let repo = Repo::new();
    repo.commit(PERSON, "Instruct", &[(".claude/rules/style.md", "Be brief.\n")]);
    repo.propose_and_merge("--text 'Use cents.'");
    assert_contains(&repo.read(".claude/rules/git-improve.md"), "Use cents.");
    let request = repo.improve("refine .claude/rules --dry-run").success();
    assert!(request.contains("Be brief.") && !request.contains("Use cents."), "{request}");
}

#[test]
fn a_rule_is_reworded_in_a_block_that_its_file_does_not_name() {
    let repo = Repo::new();
    repo.propose_and_merge("--text 'Never pause a test.' --name a");
    repo.commit(PERSON, "Trim", &[(".improve/rules/a.yml", "id: a\ntext: Never pause a test.\n")]);
    let reworded = set(&[item(&["d1"], "Never pause tests.", "Never pause")], &[]);
    repo.panel(&reworded, &reworded, "by_size");
    repo.git(&format!("merge {}", text(&repo.json("refine")["branch"])));
    assert_eq!(only(repo.list("rules list", "rules"))["text"], "Never pause tests.");
    assert_contains(&repo.read("AGENTS.md"), "- Never pause tests. <!-- rule: a -->");
}
