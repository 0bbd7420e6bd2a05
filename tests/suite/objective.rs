//! Repeated instructions, linters' reports, merged items and baselines.

mod placement;

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::harness::*;

pub const SENTENCE: &str = "Run the whole test suite before you open a pull request.";
const APP: &str = "def main():\n    print(1)\n    run()\n    print(1)\n\n\ndef other():\n    print(1)\n";

fn result(rule: &str, message: &str, uri: &str, line: u32) -> Value {
    let place = json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": line } });
    json!({ "ruleId": rule, "message": { "text": message }, "locations": [{ "physicalLocation": place }] })
}

/// Writes a report beside the repository.
fn report(repo: &Repo, tool: &str, results: &[Value]) {
    let run = json!({
        "tool": { "driver": { "name": tool } },
        "invocations": [{ "commandLine": format!("{tool} --sarif ."), "executionSuccessful": true }],
        "results": results,
    });
    repo.write(&format!("../{tool}.sarif"), json!({ "version": "2.1.0", "runs": [run] }).to_string());
}

fn summary(items: &[Value], fields: &[&str]) -> Vec<String> {
    let line =
        |item: &Value| Vec::from_iter(fields.iter().map(|field| item[field].to_string().replace('"', ""))).join(" ");
    items.iter().map(line).collect()
}

#[test]
fn only_instructions_that_load_together_are_compared() {
    let repo = Repo::new();
    let says = format!("# Rules\n\n{SENTENCE}\n");
    let skills =
        [(".claude/skills/a/SKILL.md", "Ask before you delete anything that you did not create yourself.\n"); 2];
    let apart = [
        ("AGENTS.md", &*says),
        ("CLAUDE.md", &says),
        (".cursorrules", &says),
        (".claude/skills/b/SKILL.md", skills[1].1),
    ];
    repo.commit(PERSON, "Mirror", &[&apart[..], &skills].concat());
    assert_eq!(repo.items(), [Value::Null; 0]);

    let reflowed = "## Rules\n\n- **Run the whole test suite**\n  before you open a pull request\n";
    repo.commit(
        PERSON,
        "Import",
        &[("CLAUDE.md", &format!("@AGENTS.md\n\n{SENTENCE}\n")), ("web/AGENTS.md", reflowed)],
    );
    assert_eq!(
        summary(&repo.items(), &["path", "section", "title", "unattended"]),
        [
            "CLAUDE.md null Repeats 11 words of AGENTS.md:3 true",
            "web/AGENTS.md rules Repeats 11 words of AGENTS.md:3 true"
        ]
    );
    repo.git("config improve.allowDuplicate web/**");
    assert_eq!(strings(&repo.items(), "path"), ["CLAUDE.md"]);
    repo.commit(PERSON, "Allow", &[(".improve/config", "[improve]\nallowDuplicate = whole test suite\n")]);
    assert_eq!(repo.items(), [Value::Null; 0]);
}

fn long_passage() -> String {
    format!("{}.", Vec::from_iter((0..40).map(|number| format!("Word{number}"))).join(" "))
}

#[test]
fn long_and_quoted_runs_are_for_a_person() {
    let long = long_passage();
    for (copy, expected) in [(long.clone(), "b high false"), (format!("> {long}"), "b low false")] {
        let repo = Repo::new();
        repo.commit(PERSON, "Add", &[("AGENTS.md", &format!("# A\n\n{long}\n\n# B\n\n{copy}\n"))]);
        assert_eq!(summary(&repo.items(), &["section", "severity", "unattended"]), [expected]);
        assert_eq!(only(repo.list("revise", "items"))["outcome"], "escalated");
    }
}

#[test]
fn a_repeat_that_is_needed_or_is_not_the_teams_to_edit_is_no_finding() {
    let long = long_passage();
    let twice = format!("{long}\n\n{long}\n");
    for (path, content) in [
        ("AGENTS.md", format!("# Tests\n\n{SENTENCE}\n\n# Releases\n\n{SENTENCE}\n")),
        ("AGENTS.md", format!("**Tests**\n- {SENTENCE}\n\n**Releases** (rare)\n- {SENTENCE}\n")),
        ("AGENTS.md", format!("{SENTENCE}\n\n> {SENTENCE}\n")),
        ("AGENTS.md", format!("```rust\n/// {long}\n```\n\n{long}\n")),
        ("AGENTS.md", format!("<!-- This file is generated. -->\n\n{twice}")),
        ("cli/templates/AGENTS.md", twice.clone()),
        ("docs/reference/api.md", twice.clone()),
        ("docs/copied.md", format!("---\nsource: https://example.com/api\n---\n{twice}")),
    ] {
        let repo = Repo::new();
        repo.commit(PERSON, "Add", &[("CLAUDE.md", &format!("@{path}\n")), (path, &content)]);
        assert_eq!(repo.items(), [Value::Null; 0], "{content}");
    }
}

#[test]
fn a_sentence_under_two_conditions_is_for_a_person() {
    for (first, second, expected) in
        [("When you release:\n\n- ", "If it is a hotfix, do not:\n\n- ", "low false"), ("", "", "medium true")]
    {
        let repo = Repo::new();
        repo.commit(PERSON, "Add", &[("AGENTS.md", &format!("{first}{SENTENCE}\n\n{second}{SENTENCE}\n"))]);
        assert_eq!(summary(&repo.items(), &["severity", "unattended"]), [expected], "{first}");
    }
}

#[test]
fn a_report_joins_the_agenda_by_section_and_goes_stale() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("src/app.py", APP)]);
    let at = |line| result("T201", "`print` found", "file:///home/ci/work/src/app.py", line);
    report(&repo, "ruff", &[at(2), at(4), at(8)]);
    let fields = ["class", "title", "path", "section", "line", "occasions", "unattended"];
    let agenda = repo.json("agenda --sarif ../ruff.sarif --sarif ../absent.sarif");
    assert_eq!(
        summary(agenda["items"].as_array().unwrap(), &fields),
        ["external ruff T201 src/app.py main 2 2 false", "external ruff T201 src/app.py other 8 1 false"]
    );
    let sources = agenda["sources"].as_array().unwrap();
    assert_eq!(summary(&sources[sources.len() - 2..], &["name", "state"]), ["sarif read", "sarif absent"]);

    let file = std::fs::File::options().append(true).open(repo.root.join("../ruff.sarif")).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    let shown = repo.improve("agenda --sarif ../ruff.sarif").success();
    let header = "Stale: the report ../ruff.sarif is older than src/app.py (run again: ruff --sarif .)";
    assert_eq!(shown.lines().nth(1), Some(header));
    assert_contains(&shown, "[stale]");
    assert_eq!(repo.list("agenda --sarif ../ruff.sarif", "items")[0]["id"], agenda["items"][0]["id"]);
    assert_eq!(repo.list("revise --sarif ../ruff.sarif", "items")[0]["outcome"], "stale");
}

#[test]
fn a_result_at_the_very_end_of_a_file_is_on_its_last_line() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("app.py", "a = 1\nb = 2")]);
    let mut at_end = result("W292", "No newline at end of file", "app.py", 2);
    at_end["locations"][0]["physicalLocation"]["region"]["startColumn"] = 6.into();
    report(&repo, "ruff", &[at_end]);
    assert_eq!(only(repo.list("agenda --sarif ../ruff.sarif", "items"))["line"], 2);
}

#[test]
fn a_report_that_cannot_be_read_is_named() {
    let repo = Repo::new();
    repo.git("config improve.sarif lint.sarif");
    for (content, cause) in
        [("", "it is empty"), ("<xml>", "not SARIF"), ("{}", "no runs"), (r#"{"version":"1.0.0"}"#, "SARIF 1")]
    {
        repo.write("lint.sarif", content);
        let (state, note) = repo.source("sarif");
        assert_eq!(state, "failed");
        assert_contains(&note, cause);
    }
    report(&repo, "a", &[result("R", "Outside", "../a.sarif", 1), result("R", "Elsewhere", "/no/such/file", 1)]);
    repo.write("lint.sarif", repo.read("../a.sarif"));
    assert_eq!((repo.items().len(), &*repo.source("sarif").0), (0, "partial"));
}

#[test]
fn a_linter_runs_on_head_and_only_if_the_user_names_it() {
    let repo = Repo::new();
    let config = "[improve]\nlinter = touch $HOME/ran\nsarif = ../a.sarif\n";
    report(&repo, "a", &[result("R", "Bad", "src/app.py", 3)]);
    repo.commit(PERSON, "Add", &[("src/app.py", APP), (".improve/config", config)]);
    assert_eq!((repo.items().len(), repo.root.join("../ran").exists()), (0, false));

    repo.write("src/app.py", "uncommitted\n");
    repo.git("config improve.linter 'grep -q run src/app.py && cat $HOME/a.sarif; exit 1'");
    let item = only(repo.items());
    assert_eq!((text(&item["subject"]["text"]), &item["unattended"]), ("run()", &true.into()));
    assert_contains(&repo.improve(&format!("show {}", text(&item["id"]))).success(), "Bad");
}

#[test]
fn one_problem_seen_by_two_sources_is_one_item() {
    let repo = Repo::new();
    let rule = (".improve/rules/r.yml", "id: no-print\ntext: Log it.\ncheck:\n  regex: 'print\\('\n");
    repo.commit(PERSON, "Add", &[rule, ("AGENTS.md", "Run `a/b.sh`.\n"), ("a/b.sh", "b\n")]);
    repo.git("rm a/b.sh");
    repo.commit(PERSON, "Change", &[("app.py", "def main():\n    print(1)\n")]);
    let ids = strings(&repo.items(), "id");
    let results = [
        result("paths", "a/b.sh does not exist", "AGENTS.md", 1),
        result("T201", "`print` found", "app.py", 2),
        result("E501", "Line too long", "app.py", 2),
    ];
    report(&repo, "lint", &results);
    let items = repo.list("agenda --sarif ../lint.sarif", "items");
    let seen_by: Vec<&Value> = items.iter().map(|item| &item["subject"]["seen_by"]).collect();
    assert_eq!(json!(seen_by), json!([["broken-reference", "lint"], ["rule-violation", "lint"], ["lint"]]));
    assert_eq!(strings(&items[..2], "id"), ids);
}

#[test]
fn a_search_of_history_that_fails_is_named() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("AGENTS.md", &format!("{SENTENCE}\n\n{SENTENCE}\n"))]);
    repo.improve(&format!("triage {} --status resolved --note done", repo.top_finding())).success();
    repo.git("config diff.orderFile nonesuch");
    let (state, note) = repo.source("triage");
    assert_eq!(state, "failed");
    assert_contains(&note, "nonesuch");
}

#[test]
fn a_baseline_tells_resolved_from_unseen() {
    let repo = Repo::new();
    let files =
        [("AGENTS.md", "Run `s/a.sh`, `s/b.sh` and `s/c.sh`.\n"), ("s/a.sh", "a"), ("s/b.sh", "b"), ("s/c.sh", "c")];
    repo.commit(PERSON, "Add", &files);
    repo.git("rm s/a.sh s/b.sh");
    repo.commit(PERSON, "Remove", &[]);
    report(&repo, "lint", &[result("R", "Bad", "README.md", 1)]);
    repo.git("config improve.linter 'cat $HOME/lint.sarif'");
    repo.improve("agenda --json --output ../before.json").success();

    repo.git("rm s/c.sh");
    repo.commit(PERSON, "Change", &[("AGENTS.md", "First\n\nRun `s/b.sh` and `s/c.sh`.\n")]);
    repo.git("config improve.linter 'exit 3'");
    let baseline = &repo.json("agenda --baseline ../before.json")["baseline"];
    let titles =
        ["resolved", "persisting", "new", "unknown"].map(|list| strings(baseline[list].as_array().unwrap(), "title"));
    assert_eq!(titles, [["`s/a.sh` is gone"], ["`s/b.sh` is gone"], ["`s/c.sh` is gone"], ["lint R"]]);
    for format in ["text", "md"] {
        let shown =
            repo.improve(&format!("agenda --baseline ../before.json --class habit --format {format}")).success();
        assert_contains(&shown, "1 resolved, 0 persisting, 0 new, 1 not compared");
    }
    repo.improve("agenda --baseline README.md").refusal("cannot use README.md as a baseline");
}

#[test]
fn other_commands_know_objective_items() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("AGENTS.md", &format!("{SENTENCE}\n\n{SENTENCE}\n"))]);
    assert_eq!(repo.list("agenda --new", "items").len(), 1);
    repo.improve("capture").success();
    assert_eq!(repo.list("agenda --new", "items").len(), 0);
    assert_eq!(repo.list("propose", "skipped").len(), 0);

    report(&repo, "lint", &[result("R", "Bad", "README.md", 1)]);
    let linted = || strings(&repo.list("agenda --class external --sarif ../lint.sarif", "items"), "id");
    let id = linted().remove(0);
    assert_contains(&repo.improve(&format!("show {id} --sarif ../lint.sarif")).success(), "README.md:1 § app");
    repo.improve(&format!("triage {id} --status dismissed --note fine --sarif ../lint.sarif")).success();
    assert_eq!(linted().len(), 0);
}
