//! A gate never passes what it did not read.

use serde_json::Value;

use crate::harness::*;

fn with_rule(rule: &str) -> Repo {
    let repo = Repo::new();
    repo.commit(PERSON, "Rule", &[(".improve/rules/r.yml", &format!("id: r\ntext: Do not.\n{rule}\n"))]);
    repo
}

fn skipped(repo: &Repo) -> Vec<String> {
    repo.list("check", "skipped").iter().map(|unread| text(unread).to_owned()).collect()
}

fn sarif_run(stdout: &str) -> Value {
    serde_json::from_str::<Value>(stdout).unwrap()["runs"][0].clone()
}

#[test]
fn a_branch_without_a_base_exits_2_in_every_format() {
    let repo = with_rule("check: {regex: print}");
    repo.git("switch -c topic");
    repo.commit(AGENT, "Work", &[("a.py", "print(1)\n")]);
    let in_ci = repo.cloned("ci", "--depth 1 --branch topic");
    for position in ["topic", "--detach"] {
        in_ci.git(&format!("checkout {position}"));
        for format in ["text", "json", "sarif", "github"] {
            let output = in_ci.improve(&format!("check --format {format}"));
            assert_contains(&output.stdout, "this branch's commits");
            output.refusal("cannot find the base");
        }
    }
    let run = sarif_run(&in_ci.improve("check --format sarif").stdout);
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
    in_ci.improve("check --staged").success();
    repo.cloned("main", "--depth 1 --branch main").improve("check").success();
}

#[test]
fn a_main_line_that_parted_from_its_remote_below_a_shallow_cut_has_no_base() {
    let repo = with_rule("check: {regex: print}");
    let clone = repo.cloned("clone", "--depth 1");
    clone.commit(AGENT, "Work", &[("a.py", "print(1)\n")]);
    repo.commit(PERSON, "One", &[]);
    repo.commit(PERSON, "Two", &[]);
    clone.git("fetch --depth 1");
    clone.improve("check").refusal("cannot find the base");
}

#[test]
fn a_covered_file_that_is_not_read_is_named_and_not_counted() {
    let repo = with_rule("paths: src\ncheck: {regex: print}");
    repo.commit(PERSON, "Data", &[("src/was.py", "\0"), ("src/gone.py", "\0")]);
    std::fs::remove_file(repo.root.join("src/gone.py")).unwrap();
    repo.write("src/binary.py", "print(1)\0");
    repo.write("src/header.py", "# @generated\nprint(1)\n");
    repo.write("src/large.py", "print(1)\n".repeat(200_000));
    repo.write("src/vendor/a.py", "print(1)\n");
    repo.write("src/was.py", "print(1)\n");
    repo.write("src/read.py", "pass\n");
    repo.write("elsewhere/binary.py", "\0");
    let expected = [
        "src/binary.py (not text)",
        "src/header.py (generated or vendored)",
        "src/large.py (larger than 1 MiB)",
        "src/vendor/a.py (generated or vendored)",
        "src/was.py (its earlier version is not text)",
    ];
    assert_eq!(skipped(&repo), expected);
    assert_eq!(repo.json("check")["files"], 3);
    for format in ["text", "sarif", "github"] {
        let output = repo.improve(&format!("check --format {format}")).success();
        for line in expected {
            assert_contains(&output, line);
        }
    }
}

#[test]
fn a_file_that_a_rule_is_meant_for_and_cannot_parse_is_named() {
    let pattern = "check: {pattern: 'console.log($A)', language: typescript}";
    for (rule, path, is_named) in [
        (pattern.to_owned(), "src/a.marko", true),
        (pattern.to_owned(), "src/a.vue", false),
        (format!("paths: src\n{pattern}"), "src/a.ejs", true),
        (format!("paths: lib\n{pattern}"), "src/a.marko", false),
        (format!("paths: '*.{{ts,html}}'\n{pattern}"), "src/a.html", true),
        (format!("paths: bin/deploy\n{pattern}"), "bin/deploy", true),
        (format!("paths: 'src/**'\n{pattern}"), "src/a.go", false),
        (format!("paths: 'src/**'\n{pattern}"), "src/a.md", false),
        (format!("paths: '*.ts'\n{pattern}"), "src/a.ts", false),
        ("check: {construct: import-in-function}".into(), "a.scala", true),
        ("check: {construct: import-in-function}".into(), "a.json", false),
        ("check: {construct: comment}".into(), "a.scala", false),
        ("check: {regex: nothing}".into(), "a.vue", false),
    ] {
        let repo = with_rule(&rule);
        repo.write(path, "console.log(1);\n");
        let expected = Vec::from_iter(is_named.then(|| format!("{path} (r cannot parse this kind of file)")));
        assert_eq!(skipped(&repo), expected, "{rule}");
        assert_eq!(repo.json("check")["files"], usize::from(!is_named), "{rule}");
    }
}

#[test]
fn a_waived_hit_is_in_the_json_and_not_in_sarif() {
    let repo = with_rule("check: {regex: print}");
    repo.write("a.py", "print(1)  # improve-allow: r it is a script\nprint(2)\n");
    assert_eq!(only(repo.list("check", "waived"))["line"], 1);
    let run = sarif_run(&repo.improve("check --format sarif").success());
    let result = only(run["results"].as_array().unwrap().clone());
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startLine"], 2);
}
