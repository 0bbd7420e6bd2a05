//! Running rules on new code.

mod kinds;
mod unread;

use serde_json::Value;

use crate::harness::*;

fn places(repo: &Repo, arguments: &str) -> Vec<String> {
    repo.list(&format!("check {arguments}"), "violations")
        .iter()
        .map(|one| format!("{}:{}", text(&one["path"]), one["line"]))
        .collect()
}

#[test]
fn only_added_lines_count_on_the_branch_in_the_index_or_in_a_range() {
    let repo = Repo::new();
    let sleepy = |number| test_file(number, true);
    repo.commit(PERSON, "Rule", &[NO_SLEEP, ("e2e/old.ts", &sleepy(1)), ("e2e/moved.ts", &sleepy(2))]);
    repo.git("checkout -b topic");
    repo.git("mv e2e/moved.ts e2e/renamed.ts");
    repo.commit(AGENT, "Work", &[("e2e/committed.ts", "waitForTimeout(3)\n"), ("src/out-of-scope.ts", &sleepy(4))]);
    repo.write("e2e/staged.ts", "waitForTimeout(5)\n");
    repo.git("add e2e/staged.ts");
    repo.write("e2e/untracked 文.ts", "waitForTimeout(6)\n");
    repo.write("e2e/old.ts", sleepy(1).replace("  ", "\t"));
    let before = repo.users_state();
    assert_eq!(places(&repo.inside("src"), ""), ["e2e/committed.ts:1", "e2e/staged.ts:1", "e2e/untracked 文.ts:1"]);
    assert_eq!(places(&repo, "--staged"), ["e2e/staged.ts:1"]);
    assert_eq!(places(&repo, "main..topic"), ["e2e/committed.ts:1"]);
    assert_eq!(places(&repo.cloned("bare", "--bare"), ""), ["e2e/committed.ts:1"]);
    assert_eq!(repo.users_state(), before);
    repo.improve("check nowhere..HEAD").refusal("not a commit");
}

#[test]
fn a_moved_file_keeps_its_old_lines_before_git_is_told() {
    let repo = Repo::new();
    let (old, twin) = (test_file(1, true), test_file(2, true));
    repo.commit(PERSON, "Rule", &[NO_SLEEP, ("e2e/old.ts", &old), ("e2e/twin.ts", &twin)]);
    std::fs::rename(repo.root.join("e2e/twin.ts"), repo.root.join("e2e/same.ts")).unwrap();
    std::fs::remove_file(repo.root.join("e2e/old.ts")).unwrap();
    repo.write("e2e/edited.ts", format!("waitForTimeout(1)\n{old}"));
    repo.write("e2e/other.ts", "  await page.waitForTimeout(100);\n");
    assert_eq!(places(&repo, ""), ["e2e/edited.ts:1", "e2e/other.ts:1"]);
    assert_eq!(repo.json("check")["files"], 2);
}

#[test]
fn code_that_moves_between_files_is_not_new_and_a_copy_is() {
    let repo = Repo::new();
    let (stays, moves) = (test_file(1, false) + &test_file(2, false), test_file(3, true));
    repo.commit(PERSON, "Add", &[("e2e/big.ts", &format!("{stays}{moves}"))]);
    repo.commit(PERSON, "Rule", &[NO_SLEEP]);
    repo.commit(AGENT, "Split", &[("e2e/big.ts", &stays), ("e2e/part.ts", &moves)]);
    assert_eq!((places(&repo, "HEAD~1"), repo.items()), (vec![], vec![]));
    repo.commit(AGENT, "Copy", &[("e2e/twin.ts", &moves)]);
    assert_eq!(places(&repo, "HEAD~2"), ["e2e/twin.ts:7"]);
    assert_eq!(only(repo.items())["path"], "e2e/twin.ts");
}

#[test]
fn a_branch_is_checked_from_the_nearest_main_line() {
    let repo = Repo::new();
    repo.commit(PERSON, "Rule", &[NO_SLEEP]);
    repo.git("switch -c develop");
    repo.commit(PERSON, "Others", &[("e2e/theirs.ts", "waitForTimeout(1)\n")]);
    repo.git("switch -c topic");
    repo.commit(AGENT, "Work", &[("e2e/ours.ts", "waitForTimeout(2)\n")]);
    assert_eq!((places(&repo, ""), repo.list("check", "skipped")), (vec!["e2e/ours.ts:1".into()], vec![]));
    repo.git("update-ref refs/remotes/upstream/main develop");
    repo.git("branch -D develop");
    assert_eq!(places(&repo, ""), ["e2e/ours.ts:1"]);
    repo.git("update-ref refs/remotes/forge/main upstream/main");
    repo.git("update-ref -d refs/remotes/upstream/main");
    repo.git("branch -D main");
    assert_eq!(places(&repo, ""), ["e2e/ours.ts:1"]);
}

#[test]
fn a_pattern_matches_a_call_in_go_and_c_and_one_that_spans_lines() {
    for (language, pattern, path, old, new, line) in [
        ("go", "fmt.Println($A)", "a.go", "", "package a\nfunc f() {\n\tfmt.Println(1)\n}\n", Some(3)),
        ("c", "strcpy($A)", "a.c", "", "void f() {\n\tint n = strcpy(a);\n}\n", Some(2)),
        ("python", "request($A, tls=False)", "a.py", "request(\n a,\n)\n", "request(\n a,\n tls=False,\n)\n", Some(3)),
        ("python", "request($A)", "a.py", "request(\n a\n)\n", "request(\n request\n)\n", None),
    ] {
        let repo = Repo::new();
        let rule = format!("id: r\ntext: Do not.\ncheck: {{pattern: '{pattern}', language: {language}}}");
        repo.commit(PERSON, "Rule", &[(".improve/rules/r.yml", &rule), (path, old)]);
        repo.write(path, new);
        assert_eq!(places(&repo, ""), Vec::from_iter(line.map(|line| format!("{path}:{line}"))), "{pattern}");
    }
}

#[test]
fn a_message_being_edited_is_read_as_git_will_keep_it() {
    let repo = Repo::new();
    repo.commit(PERSON, "Rule", &[(".improve/rules/r.yml", "id: r\ntext: Say workspace.\ncheck: {words: [tenant]}")]);
    let scissors = "# ------------------------ >8 ------------------------";
    let message = format!("Add\n# On branch tenant\nFor each tenant.\n{scissors}\n-tenant = 1\n");
    repo.write(".git/COMMIT_EDITMSG", &message);
    assert_eq!(places(&repo, "--staged --pr-body-file .git/COMMIT_EDITMSG"), ["commit message:3"]);
    repo.write(".git/body.md", &message);
    assert_eq!(places(&repo, "--staged --pr-body-file .git/body.md").len(), 3);
}

#[test]
fn what_a_merge_in_progress_brings_in_is_not_added() {
    let repo = Repo::new();
    let frozen = (".improve/rules/frozen.yml", "id: frozen\ntext: Add a new one.\ncheck: {existing: db}");
    repo.commit(PERSON, "Rules", &[NO_SLEEP, frozen, ("db/1.sql", "a\n")]);
    repo.git("branch topic");
    repo.commit(PERSON, "Elsewhere", &[("e2e/theirs.ts", "waitForTimeout(1)\n"), ("db/1.sql", "b\n")]);
    repo.git("switch topic");
    repo.commit(AGENT, "Work", &[("e2e/ours.ts", "waitForTimeout(2)\n")]);
    repo.git("merge --no-commit main");
    repo.write("e2e/theirs.ts", "waitForTimeout(1)\nwaitForTimeout(3)\n");
    repo.git("add e2e");
    assert_eq!(places(&repo, "--staged"), ["e2e/theirs.ts:2"]);
    let during = places(&repo, "");
    assert_eq!(during, ["e2e/ours.ts:1", "e2e/theirs.ts:2"]);
    repo.commit(PERSON, "Merge main", &[]);
    assert_eq!(places(&repo, ""), during);
}

#[test]
fn each_kind_of_check_finds_its_hit_and_gives_the_replacement() {
    let source = "def f(a):\n    import os\n    # print(a) is for the tenant\n    print(a)\n";
    for (check, line, replacement) in [
        ("check: {regex: 'import (\\w+)'}\nfix: 'load($1)'", 2, Some("load(os)")),
        ("check: {pattern: 'print($A)', language: python}\nfix: 'log($A)'", 4, Some("log(a)")),
        ("check: {construct: import-in-function}", 2, None),
        ("check: {construct: ['python:call:print']}", 4, None),
        ("check: {construct: new-file-without-bom}\npaths: '*.py'", 1, None),
        ("check: {words: [TENANT, ten]}", 3, None),
        ("check: {words: {tenant: workspace}}", 3, Some("workspace")),
        ("check: {changed: 'app/*', without: schema.sql}", 1, None),
    ] {
        let repo = Repo::new();
        repo.write(".improve/rules/r.yml", format!("id: r\ntext: Do not.\n{check}\n"));
        repo.write("app/a.py", source);
        let found = only(repo.list("check", "violations"));
        assert_eq!((&found["line"], found["replacement"].as_str()), (&line.into(), replacement), "{check}");
    }
}

#[test]
fn a_marker_that_is_added_to_an_old_comment_is_found_on_its_own_line() {
    let repo = Repo::new();
    let source = |note: &str| format!("one();\n/*\n * Adds up.\n{note} */\ntwo();\n");
    repo.commit(PERSON, "Add up", &[("a.ts", &source(""))]);
    repo.write(".improve/rules/r.yml", "id: r\ntext: Finish it.\ncheck: {construct: todo}");
    repo.write("a.ts", source(" * TODO: round\n"));
    assert_eq!(places(&repo, ""), ["a.ts:4"]);
}

#[test]
fn a_phrase_wins_over_the_word_that_it_starts_with() {
    let repo = Repo::new();
    repo.write(".improve/rules/r.yml", "id: r\ntext: Say it our way.\ncheck: {words: {log: journal, log in: sign in}}");
    repo.write("a.md", "Please log in.\n");
    assert_eq!(only(repo.list("check", "violations"))["replacement"], "sign in");
}

#[test]
fn a_glob_from_the_root_means_the_same_to_check_and_to_export() {
    for glob in ["/src", "./src", "./src/"] {
        let repo = Repo::new();
        let rule = format!("id: r\ntext: Do not.\npaths: {glob}\ncheck: {{pattern: print($A), language: python}}");
        let code = "print(1)\n";
        repo.commit(PERSON, "Code", &[(".improve/rules/r.yml", &rule), ("src/a.py", code), ("lib/src/a.py", code)]);
        assert_eq!(places(&repo, "HEAD~1"), ["src/a.py:1"], "{glob}");
        let exported = repo.improve("rules export").success();
        assert!(exported.contains("src/**") && !exported.contains("/src"), "{glob}: {exported}");
    }
}

#[test]
fn path_checks() {
    let repo = Repo::new();
    let rules = [
        (".improve/rules/a.yml", "id: shipped\ntext: Add a new one.\ncheck: {existing: db/migrate}"),
        (".improve/rules/b.yml", "id: schema\ntext: Update it.\ncheck: {changed: db/migrate, without: db/schema.ts}"),
    ];
    repo.commit(PERSON, "Rules", &[rules[0], rules[1], ("db/migrate/1.sql", "a\n"), ("db/migrate/a.bin", "\0")]);
    let broken = || strings(&repo.list("check", "violations"), "rule");
    repo.git("mv db/migrate/a.bin db/migrate/b.bin");
    assert!(broken().is_empty());
    repo.write("db/migrate/2.sql", "b\n");
    assert_eq!(broken(), ["schema"]);
    repo.write("db/schema.ts", "b\n");
    repo.write("db/migrate/1.sql", "a\n");
    assert!(broken().is_empty());
    repo.write("db/migrate/1.sql", "changed\n");
    assert_eq!(broken(), ["shipped"]);
}

#[test]
fn exit_codes_waivers_and_formats() {
    let repo = Repo::new();
    repo.commit(PERSON, "Rules", &[NO_SLEEP, (".improve/rules/cents.yml", "id: cents\ntext: Use cents.")]);
    let waivers = "// improve-allow: no-sleep it animates\nwaitForTimeout(1)\nwaitForTimeout(2) // improve-allow: no-sleep so does this\n";
    repo.write("e2e/a,b.ts", format!("{waivers}waitForTimeout(3)\nwaitForTimeout(4) // improve-allow: no-sleep\n"));
    insta::assert_snapshot!(repo.improve("check").success() + &repo.improve("check --format github").success());
    assert_eq!(repo.improve("check --strict").code, Some(1));
    let sarif: Value = serde_json::from_str(&repo.improve("check --format sarif").success()).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        (text(&result["ruleId"]), text(&result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])),
        ("no-sleep", "e2e/a%2Cb.ts")
    );
    repo.write(NO_SLEEP.0, format!("{}level: error\n", NO_SLEEP.1));
    assert_eq!(repo.improve("check").code, Some(1));
}

#[test]
fn a_broken_rule_is_named_with_its_line_and_the_others_still_run() {
    for (path, content, named) in [
        (".improve/rules/z.yml", "id: z\ntext: a\ncheck:\n  regex: '('\n", "z.yml:4: bad regex"),
        (
            ".improve/rules/z.yml",
            "id: z\ntext: a\ncheck:\n  pattern: f()\n  language: scala\n",
            "z.yml:5: unknown language",
        ),
        (".improve/rules/z.yml", "id: z\ntext: a\ncheck: {regex: (a)}\nfix: $1_b\n", "z.yml:4: the regex has no group"),
        (
            ".improve/rules/z.yml",
            "id: z\ntext: a\ncheck: {pattern: f($A), language: python}\nfix: g($B)\n",
            "z.yml:4: the pattern has no variable $B",
        ),
        (".improve/rules/z.yml", "id: z\ntext: a\nlevle: warn\n", "z.yml:3: "),
        (".improve/rules/z.yml", "id: z\ntext: [a\n", "z.yml:2: "),
        (".improve/rules/z.yml", "id: ../z\ntext: a\n", "z.yml:1: "),
        (".improve/rules/z.yml", "id: no-sleep\ntext: a\n", "has the same id"),
        ("AGENTS.md", "a\n<!-- git-improve:begin -->\n", "AGENTS.md:2: damaged block"),
    ] {
        let repo = Repo::new();
        let windows = format!("\u{feff}{}", NO_SLEEP.1.replace('\n', "\r\n"));
        repo.commit(PERSON, "Rules", &[(NO_SLEEP.0, &windows), (path, content)]);
        repo.write("e2e/a.ts", "waitForTimeout(1)\n");
        let output = repo.improve("check");
        assert_contains(&output.stdout, "e2e/a.ts:1: warning: Wait for what should appear. [no-sleep]");
        output.refusal(named);
        assert_eq!(repo.source("rules").0, "partial");
    }
}

#[test]
#[ignore = "needs ast-grep; .ci/run installs it and runs this"]
fn exported_rules_find_the_same_lines_in_ast_grep() {
    let repo = Repo::new();
    let checks = [
        "{pattern: 'print($A)', language: python}",
        "{pattern: 'fmt.Println($A)', language: go}",
        "{regex: 'waitForTimeout\\('}",
        "{construct: [sleep, import-in-function, suppress-types]}",
    ];
    for (number, check) in checks.iter().enumerate() {
        repo.write(
            &format!(".improve/rules/r{number}.yml"),
            format!("id: r{number}\ntext: 'No: never.'\npaths: [src]\ncheck: {check}\n"),
        );
    }
    let python =
        "import time\ndef f(a):\n    import os\n    print(a)  # type: ignore\n    time.sleep(1)\n    g(sleep)\n";
    repo.commit(
        PERSON,
        "Code",
        &[
            ("src/a.py", python),
            ("src/a.ts", &test_file(1, true)),
            ("src/a.go", "package a\nfunc f() {\n\tfmt.Println(1)\n}\n"),
            ("other/a.py", python),
            ("sgconfig.yml", "ruleDirs: [exported]\n"),
        ],
    );
    repo.improve("rules export --output exported").success();
    let scan: Vec<Value> =
        serde_json::from_str(&Output::of(repo.command("ast-grep").args(["scan", "--json"])).success()).unwrap();
    let mut theirs: Vec<String> = scan
        .iter()
        .map(|one| format!("{}:{}", text(&one["file"]), one["range"]["start"]["line"].as_u64().unwrap() + 1))
        .collect();
    theirs.sort();
    assert_eq!(theirs.len(), 7);
    assert_eq!(theirs, places(&repo, "HEAD~1"));
}
