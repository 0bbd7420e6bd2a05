//! `rules audit`, with scripted models.

use std::ops::Range;

use serde_json::{Value, json};

use super::health;
use crate::harness::*;
use crate::models::entry_with;

const NO_PAUSES: &str = "Never call `pause()`.";

/// Commits one Python file for each number, in which `N` stands for that number.
fn write_code(repo: &Repo, who: &str, numbers: Range<u32>, code: &str) {
    for number in numbers {
        repo.commit(who, "Work", &[(&format!("app/m{number}.py"), &code.replace('N', &number.to_string()))]);
    }
}

/// A repository with one statement, which the agent then breaks in some changes.
fn with_pauses(changes: u32) -> Repo {
    let repo = Repo::new();
    repo.commit(PERSON, "Tell", &[("AGENTS.md", &format!("{NO_PAUSES}\n"))]);
    write_code(&repo, AGENT, 0..changes, "pause(N)\n");
    repo
}

fn check(regex: &str, example: &str) -> Value {
    json!({ "paths": ["*.py"], "regex": regex, "example_path": "a.py", "example": example })
}

fn pause_check() -> Value {
    check(r"^pause\(", "pause(1)")
}

/// The reply that drafts one check, for the first statement.
fn draft(check: Value) -> Value {
    json!({ "checks": [{ "statement": "s1", "name": "no-pauses", "check": check }] })
}

fn judgement(statement: &str, breaks: [bool; 5]) -> Value {
    let hits: Vec<Value> =
        breaks.iter().zip(1..).map(|(breaks, hit)| json!({ "hit": hit, "breaks": breaks })).collect();
    json!({ "statement": statement, "hits": hits })
}

fn all_true(statements: &[&str]) -> Value {
    json!({ "statements": Vec::from_iter(statements.iter().map(|id| judgement(id, [true; 5]))) })
}

fn statements(audit: &Value) -> &[Value] {
    audit["statements"].as_array().unwrap()
}

fn verdicts(audit: &Value) -> Vec<String> {
    strings(statements(audit), "verdict")
}

#[test]
fn every_verdict_comes_of_three_calls_and_the_staged_rules_go_on_without_a_model() {
    let repo = Repo::new();
    write_code(&repo, AGENT, 100..102, "pause(N)\n");
    let instructions = "- Never call `pause()`.\n- Never call `shout()`.\n- Never call `guess()`.\n- Never call `eval()`.\n\
        - Name no test `old`.\n- Do not print.\n- Keep lines short.\n- Write clear code.\n";
    let linter = "line-length = 88\n[lint]\nselect = [\"T201\"]\n";
    let written = repo.commit(PERSON, "Tell", &[("AGENTS.md", instructions), ("ruff.toml", linter)]);
    write_code(&repo, AGENT, 0..12, "pause(N)\nshout(N)\n");
    write_code(&repo, PERSON, 12..15, "shout(N)\n");
    write_code(&repo, AGENT, 15..16, "guess(N)\n");
    write_code(&repo, AGENT, 16..33, "work(N)\n");
    let mut checks = Vec::new();
    for (name, number) in ["pause", "shout", "guess", "eval"].into_iter().zip(1..) {
        let check = check(&format!(r"{name}\("), &format!("{name}(1)"));
        checks.push(json!({ "statement": format!("s{number}"), "name": format!("no-{name}"), "check": check }));
    }
    let of_tests =
        json!({ "regex": "def test_old", "when": "def test_", "example_path": "a.py", "example": "def test_old():" });
    checks.push(json!({ "statement": "s5", "check": of_tests }));
    let of_prints = json!({ "construct": ["debug-print"], "example_path": "a.py", "example": "print(1)" });
    checks.push(json!({ "statement": "s6", "check": of_prints }));
    let enforced = json!([{ "statement": "s7", "by": { "id": "lint1", "quote": "line-length = 88" } }]);
    repo.model_replies(&[&json!({ "checks": checks, "enforced": enforced }), &all_true(&["s1", "s2", "s3"])]);

    let before = repo.users_state();
    let audit = repo.json("rules audit");
    let expected = ["ignored", "contradicted", "slips", "followed", "too_early", "enforced", "enforced", "unchecked"];
    assert_eq!(verdicts(&audit), expected, "{audit:#}");
    assert_eq!((&audit["judged"], repo.model_calls().len()), (&6.into(), 3));
    let ignored = &statements(&audit)[0];
    assert_eq!((text(&ignored["since"]), &ignored["history"]["agents"]["hits"]), (&*written, &12.into()));
    assert_eq!(ignored["confirmation"], json!({ "shown": 5, "confirmed": 5 }));
    assert_contains(text(&statements(&audit)[5]["next"]), "Ruff's `T201` in ruff.toml");
    assert_eq!((repo.users_state(), repo.workshops()), (before, String::new()));

    let branch = text(&audit["branch"]);
    let staged = repo.git(&format!("diff --name-only main {branch}"));
    assert_eq!(staged, ".improve/rules/no-guess.yml\n.improve/rules/no-pause.yml\n.improve/rules/no-shout.yml");
    repo.git(&format!("merge {branch}"));
    repo.git("config --unset improve.model");
    assert_eq!(strings(&repo.list("rules list", "rules"), "state"), ["slips", "ignored", "contradicted"]);
    assert_eq!(health(&repo).len(), 2);
    let again = repo.json("rules audit --no-model");
    assert_eq!(verdicts(&again)[..4], ["ignored", "contradicted", "slips", "unchecked"]);
    assert_eq!(statements(&again)[0]["history"], ignored["history"]);
    repo.write("app/new.py", "pause(1)\n");
    assert_eq!(only(repo.list("check", "violations"))["message"], NO_PAUSES);
}

#[test]
fn a_wrong_first_check_is_mended_and_judged_on_hits_that_the_model_has_not_seen() {
    let repo = with_pauses(12);
    write_code(&repo, AGENT, 12..18, "# There is no pause in step N.\n");
    let mut mending = judgement("s1", [false, true, true, true, true]);
    mending["mended"] = pause_check();
    repo.model_replies(&[&draft(check("pause", "pause(1)")), &json!({ "statements": [mending] }), &all_true(&["s1"])]);
    let shown = repo.improve("rules audit --branch checks").success();
    for part in
        ["1 of the 1 statement in AGENTS.md", "broke it in 12 of the 18 changes", "pause(11)", "git merge checks"]
    {
        assert_contains(&shown, part);
    }
    assert_contains(&repo.git("show checks:.improve/rules/no-pauses.yml"), "^pause");
    let calls = repo.model_calls();
    assert_contains(&calls[1], "> # There is no pause");
    let fresh: Vec<&str> = calls[2].lines().filter(|line| line.starts_with("    > ")).collect();
    assert_eq!(fresh.len(), 5);
    assert!(fresh.iter().all(|hit| hit.contains("> pause(") && !calls[1].contains(hit)), "{fresh:?}");
}

#[test]
fn a_check_is_withheld_below_four_in_five() {
    let repo = with_pauses(10);
    let judged = |breaks| json!({ "statements": [judgement("s1", breaks)] });
    let (three, four) = (judged([true, false, true, false, true]), judged([true, false, true, true, true]));
    let mut blind = judgement("s1", [true; 5]);
    blind["mended"] = check("never", "never");
    for (first, second, reason) in [
        (&three, &four, "only 3 of 5"),
        (&four, &three, "only 3 of 5"),
        (&json!({ "statements": [blind] }), &four, "misses the hits"),
        (&json!({ "statements": [] }), &json!({ "statements": [] }), "did not judge"),
    ] {
        repo.model_replies(&[&draft(pause_check()), first, second]);
        let audit = repo.json("rules audit");
        let statement = &statements(&audit)[0];
        assert_contains(text(&statement["reason"]), reason);
        assert!(statement["verdict"] == "unchecked" && statement["history"].is_null() && audit["branch"].is_null());
    }
    repo.model_replies(&[&draft(pause_check()), &four]);
    let statement = only(repo.list("rules audit", "statements"));
    assert_eq!(statement["verdict"], "ignored");
    assert!(!statement["hits"].to_string().contains("pause(3)"), "a hit that the model denied is no evidence");
}

#[test]
fn a_claim_that_code_can_disprove_is_sent_back_once_and_gives_no_verdict() {
    let repo = with_pauses(1);
    repo.commit(PERSON, "Lint", &[("ruff.toml", "line-length = 88\n")]);
    let enforced = |id: &str, quote: &str| json!({ "checks": [], "enforced": [{ "statement": "s1", "by": { "id": id, "quote": quote } }] });
    for (reply, problem) in [
        (draft(check("pause(", "pause(1)")), "bad regex"),
        (draft(check("sleep", "pause(1)")), "does not hit its own example"),
        (draft(json!({ "regex": "pause", "paths": ["*.go"] })), "cover no file"),
        (draft(json!({ "rule": "{kind: nothing}", "language": "python" })), "bad rule"),
        (json!({ "checks": [{ "statement": "s9", "check": pause_check() }] }), "not in the packet"),
        (enforced("lint1", "ban-pauses = true"), "does not say"),
        (enforced("s1", "Never call"), "not a setting"),
    ] {
        repo.model_replies(&[&reply]);
        assert_eq!(verdicts(&repo.json("rules audit")), ["unchecked"], "{problem}");
        let calls = repo.model_calls();
        assert_eq!(calls.len(), 2, "{problem}");
        assert_contains(&calls[1], problem);
    }
}

#[test]
fn a_killed_or_failed_run_goes_on_with_no_call_repeated() {
    let repo = with_pauses(10);
    repo.model_replies(&[&draft(pause_check()), &all_true(&["s1"])]);
    let wait_for_the_pid = "until [ -s pid ]; do sleep 0.05; done";
    repo.script_model(&format!(
        "case $n in 1) cat reply1;; 2) {wait_for_the_pid}; kill -9 $(cat pid);; 4) exit 1;; *) cat reply2;; esac"
    ));
    let killed = Output::of(repo.command("sh").args(["-c", "echo $$ > ../pid; exec git-improve rules audit"]));
    assert_eq!(killed.code, None, "{killed:?}");

    let failed = repo.json("rules audit");
    assert_eq!((verdicts(&failed), text(&failed["rejected"][0]["kind"])), (vec!["unchecked".into()], "crash"));
    assert_eq!(verdicts(&repo.json("rules audit")), ["ignored"]);
    let calls = repo.model_calls();
    assert_eq!(calls.len(), 5);
    assert!(calls[1] == calls[2] && calls[3] == calls[4] && calls[0] != calls[1] && calls[2] != calls[3]);
    assert_eq!(repo.workshops(), "");
}

#[test]
fn requests_and_replies_can_be_carried_as_files() {
    let repo = with_pauses(10);
    repo.improve("rules audit").refusal("--no-model");
    let dry_run = repo.improve("rules audit --dry-run").success();
    assert_eq!(repo.json("rules audit --request ../request")["waiting"], true);
    assert_eq!(repo.read("../request"), dry_run);
    let respond = |reply: Value| {
        repo.write("../reply", reply.to_string());
        repo.json("rules audit --response ../reply --request ../request")
    };
    respond(draft(pause_check()));
    repo.improve("rules audit README.md --response ../reply").refusal("other files");
    respond(all_true(&["s1"]));
    assert_eq!(verdicts(&respond(all_true(&["s1"]))), ["ignored"]);
}

#[test]
fn statements_that_do_not_fit_one_packet_go_in_the_next() {
    let repo = Repo::new();
    let many: String = (0..60).map(|number| format!("- Keep to the convention with the number {number}.\n")).collect();
    repo.commit(PERSON, "Tell", &[("AGENTS.md", &many)]);
    repo.git("config improve.packetBytes 2000");
    repo.git("config improve.maxCalls 1");
    repo.model_replies(&[&json!({ "checks": [] })]);
    assert_contains(&repo.improve("rules audit").success(), "improve.maxCalls");
    assert!(repo.list("rules audit", "rejected").is_empty());
    let sent = repo.model_calls().concat();
    assert!((0..60).all(|number| sent.matches(&format!("the number {number}.")).count() == 1));
}

#[test]
fn a_nested_file_is_judged_in_its_own_folder_and_messages_can_be_checked() {
    let repo = Repo::new();
    repo.commit(PERSON, "Tell", &[("web/AGENTS.md", NO_PAUSES), ("AGENTS.md", "Start subjects with a type.\n")]);
    write_code(&repo, AGENT, 0..5, "pause(N)\n");
    repo.commit(AGENT, "feat: wait", &[("web/a.py", "pause(1)\n")]);
    let request = repo.improve("rules audit --dry-run").success();
    let of_calls = json!({ "rule": "{pattern: pause($A)}", "language": "python", "example_path": "web/b.py", "example": "pause(2)" });
    let checks = json!([
        { "statement": entry_with(&request, "Start subjects"), "check": { "not_message": "^feat: ", "example": "Work" } },
        { "statement": entry_with(&request, NO_PAUSES), "check": of_calls },
    ]);
    repo.model_replies(&[&json!({ "checks": checks }), &all_true(&["s1", "s2"])]);
    let audit = repo.json("rules audit");
    assert_eq!(verdicts(&audit), ["ignored", "slips"], "{audit:#}");
    assert_eq!(statements(&audit)[1]["paths"], json!(["web/**"]));
}

#[test]
fn without_a_model_statements_are_dated_and_only_a_finding_or_a_rule_judges_one() {
    let repo = Repo::new();
    let first = repo.commit(PERSON, "Tell", &[("CLAUDE.md", "Do not use waitForTimeout in tests\n")]);
    let reworded = "- Do not use **`waitForTimeout`**\n  in tests.\n- Never call `page.click`.\n";
    let second = repo.commit(PERSON, "More", &[("CLAUDE.md", reworded), ("GEMINI.md", "Never call `page.click`.\n")]);
    repo.sleepy_pulls(1..=5);
    repo.commit(PERSON, "Add\n\nCo-authored-by: Codex <noreply@openai.com>", &[("a.txt", "Some words\n")]);
    repo.script_model("exit 1");

    let audit = repo.json("rules audit --no-model");
    assert_eq!(verdicts(&audit), ["ignored", "unchecked"], "{audit:#}");
    assert_eq!(strings(statements(&audit), "since"), [first, second]);
    let [sleeps, clicks] = statements(&audit) else { panic!("{audit:#}") };
    assert_eq!((text(&sleeps["finding"]), &sleeps["not_loaded_by"]), (&*repo.top_finding(), &json!(["Codex"])));
    assert_eq!((&clicks["line"], &clicks["also_in"]), (&3.into(), &json!(["GEMINI.md"])));
    assert!(audit["branch"].is_null() && repo.model_calls().is_empty());
    assert_contains(&repo.improve("rules audit --no-model").success(), "Codex is not given 2 statements of CLAUDE.md.");

    assert_eq!(verdicts(&repo.json("rules audit --no-model --since 10d"))[0], "slips");
    assert_eq!(only(repo.list("rules audit GEMINI.md --no-model", "statements"))["path"], "GEMINI.md");
    repo.improve("rules audit NOTES.md --no-model").refusal("not a file at HEAD");
    repo.commit(PERSON, "Break", &[("GEMINI.md", "\0\u{1}\0\0\0")]);
    assert_contains(&repo.improve("rules audit --no-model").success(), "GEMINI.md was not audited");
}
