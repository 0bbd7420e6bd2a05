//! Rule objects, `unless`, `new_file`, checks of messages, and tests that stand beside Rust code.

use super::places;
use crate::harness::*;

/// A repository on a topic branch, with one rule whose id is `r`.
fn with_rule(rest: &str) -> Repo {
    let repo = Repo::new();
    repo.commit(PERSON, "Rule", &[(".improve/rules/r.yml", &format!("id: r\ntext: Keep to the rule.\n{rest}\n"))]);
    repo.git("checkout -b topic");
    repo
}

const UNWRAP_IN_RESULT: &str = "check:
  language: rust
  rule:
    pattern: $A.unwrap()
    inside: {kind: function_item, stopBy: end, has: {field: return_type, regex: ^Result}}
fix: $A?";

#[test]
fn a_rule_object_sees_what_encloses_a_line() {
    let repo = with_rule(UNWRAP_IN_RESULT);
    repo.write(
        "a.rs",
        "fn a() -> u8 {\n    b().unwrap()\n}\nfn c() -> Result<u8> {\n    Ok(d()\n        .unwrap())\n}\n",
    );
    let hit = only(repo.list("check", "violations"));
    assert_eq!((&hit["line"], text(&hit["replacement"])), (&6.into(), "d()?"));
    let exported = only(repo.list("rules export", "rules"));
    assert_eq!((text(&exported["rule"]["inside"]["kind"]), text(&exported["fix"])), ("function_item", "$A?"));
}

#[test]
fn an_object_without_a_pattern_hits_where_a_new_node_starts() {
    let repo = with_rule("check: {language: python, rule: {kind: function_definition, not: {has: {kind: type}}}}");
    repo.commit(PERSON, "Old", &[("a.py", "def old():\n    pass\n")]);
    repo.write("a.py", "def old():\n    run()\n\ndef typed() -> int:\n    return 1\n\ndef new():\n    return 2\n");
    assert_eq!(places(&repo, "HEAD"), [""; 0]);
    repo.git("add a.py");
    assert_eq!(places(&repo, "--staged"), ["a.py:7"]);
}

#[test]
fn a_call_in_an_object_matches_in_go() {
    let repo =
        with_rule("check: {language: go, rule: {pattern: time.Sleep($A), inside: {kind: for_statement, stopBy: end}}}");
    repo.write("a.go", "package a\nfunc f() {\n\ttime.Sleep(1)\n\tfor {\n\t\ttime.Sleep(2)\n\t}\n}\n");
    assert_eq!(places(&repo, ""), ["a.go:5"]);
}

#[test]
fn a_dialect_that_lacks_a_condition_is_named() {
    let repo = with_rule("check: {language: typescript, rule: {pattern: f(), not: {inside: {kind: as_expression}}}}");
    repo.write("a.js", "f()\n");
    assert_contains(text(&only(repo.list("check", "skipped"))), "a.js (r cannot parse");
}

#[test]
fn a_check_that_cannot_work_is_refused_with_the_cause() {
    let object = |rule: &str| format!("check: {{language: rust, rule: {rule}}}");
    let nested = |open: &str, depth| format!("{}{{kind: block}}{}", open.repeat(depth), "}".repeat(depth));
    for (rest, cause) in [
        (object("{kind: no_such_kind}"), "no_such_kind"),
        (object("{kind: block, inside: {kind: block, stopby: end}}"), "no key `stopby`"),
        (object("{regex: unwrap}"), "`pattern` or `kind`"),
        (object("{kind: block, regex: '('}"), "regex"),
        (object("{kind: block, has: {pattern: 'fn ('}}"), "bad pattern"),
        (object("{kind: block, matches: other}"), "utility rules"),
        (object("{kind: block, nthChild: 99999999999n}"), "too large"),
        (object("{kind: block, has: null}"), "has no value"),
        (object("unwrap"), "must be an object"),
        (object(&nested("{kind: block, not: ", 30)), "levels deep"),
        (object(&nested("{kind: block, not: ", 5_000)), "r.yml:"),
        (object(&nested("{kind: block, stopBy: end, has: ", 5)), "relations with `stopBy`"),
        ("check: {rule: {kind: block}}".into(), "needs a language"),
        ("check: {language: cobol, rule: {kind: block}}".into(), "unknown language"),
        (object("{kind: block}") + "\nfix: $A", "no variable $A"),
        ("check: {regex: a, unless: '.*'}".into(), "matches every line"),
        ("check: {not_message: ''}".into(), "matches every line"),
        ("check: {unless: a}".into(), "exactly one of"),
        ("check: {regex: a, message: b}".into(), "exactly one of"),
        ("check: {new_file: a, unless: b}".into(), "narrow it with `paths`"),
        ("check: {regex: a}\nwhen: '('".into(), "r.yml:4: bad regex"),
    ] {
        let output = with_rule(&rest).improve("check");
        assert_eq!(output.code, Some(2), "{cause}: {}", output.stderr);
        assert_contains(&output.stderr, cause);
    }
}

#[test]
fn unless_excuses_a_line_and_keeps_a_rule_from_being_exported() {
    let repo = with_rule("check: {regex: 'sleep\\(', unless: 'sleep\\(0\\)'}");
    repo.write("a.py", "sleep(0)\nsleep(5)\n");
    assert_eq!(places(&repo, ""), ["a.py:2"]);
    assert_contains(&repo.improve("rules export").stderr, "r is left out: ast-grep cannot express `unless`");
}

#[test]
fn leaving_out_tests_leaves_out_rusts_inline_ones() {
    let source = "fn a() { b().unwrap(); }\n#[cfg(test)]\n// Tests.\n#[allow(unused)]\nmod tests {\n    fn c() { d().unwrap(); }\n}\n\
        mod more {\n    fn e() { f().unwrap(); }\n}\n#[tokio::test]\nasync fn g() { h().unwrap(); }\n\
        #[cfg(not(test))]\nmod real {\n    fn i() { j().unwrap(); }\n}\n";
    let repo = with_rule("paths: ['*.rs', '!tests']\ncheck: {regex: unwrap}");
    repo.commit(AGENT, "Work", &[("src/a.rs", source), ("src/a/tests.rs", "fn k() { l().unwrap(); }\n")]);
    assert_eq!(places(&repo, ""), ["src/a.rs:1", "src/a.rs:9", "src/a.rs:15"]);
    assert_contains(&repo.improve("rules export").success(), "mod_item");
    repo.write(".improve/rules/r.yml", "id: r\ntext: No.\npaths: ['!tests/data']\ncheck: {regex: unwrap}\n");
    assert_eq!(places(&repo, "").len(), 6);
}

#[test]
fn a_forbidden_new_file_need_not_be_text() {
    let repo = with_rule("check: {new_file: ['.pr/**']}");
    repo.git("checkout main");
    repo.commit(PERSON, "Old", &[(".pr/old.md", "old\n")]);
    repo.git("checkout -B topic");
    for (path, content) in
        [(".pr/old.md", "edited\n"), (".pr/plan.md", "plan\n"), (".pr/shot.png", "\0\0"), ("a.md", "a\n")]
    {
        repo.write(path, content);
    }
    assert_eq!(places(&repo, ""), [".pr/plan.md:1", ".pr/shot.png:1"]);
    assert!(repo.list("check", "skipped").is_empty());
}

#[test]
fn messages_are_checked_by_their_subject_or_as_a_whole() {
    let repo = with_rule("check: {not_message: '^(feat|fix): .+$', unless: '^Release '}");
    let bad = repo.commit(AGENT, "Add a", &[("a", "1\n")]);
    for message in ["feat: add b\n\nWith a body.", "fixup! Add a", "Release 2", "Odd\n\nimprove-allow: r an import"] {
        repo.commit(AGENT, message, &[("a", message)]);
    }
    let hit = only(repo.list("check", "violations"));
    assert!(bad.starts_with(&text(&hit["path"])["commit ".len()..]));
    assert_eq!(places(&repo, "--staged --pr-title 'Add a' --pr-body Anything"), ["pull request title:1"]);

    let repo = with_rule("paths: [registry]\ncheck: {message: '(?m)^WIP', not_message: 'Ticket: '}");
    repo.commit(AGENT, "WIP", &[("elsewhere", "1\n")]);
    repo.commit(AGENT, "WIP\n\nTicket: 7", &[("registry/a", "1\n")]);
    repo.commit(AGENT, "Add b\n\nWIP", &[("registry/b", "1\n")]);
    assert_eq!(only(repo.list("check", "violations"))["line"], 3);
}

#[test]
fn a_hit_shows_how_the_team_fixed_it_before() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=3);
    repo.propose_and_merge(&repo.top_finding());
    repo.write("e2e/new.ts", test_file(9, true));
    let fix = only(repo.list("check", "violations"))["fixed_before"].clone();
    assert_contains(text(&fix["before"]), "waitForTimeout");
    assert!(!text(&fix["after"]).contains("waitForTimeout"));
    assert_contains(&repo.improve("check").success(), &format!("Fixed before ({}", text(&fix["source"])));

    let repo = Repo::new();
    repo.sleepy_pulls(1..=1);
    repo.commit(PERSON, "Rule", &[NO_SLEEP]);
    repo.improve("capture").success();
    repo.write("e2e/new.ts", test_file(9, true));
    assert_contains(text(&only(repo.list("check", "violations"))["fixed_before"]["source"]), "in #1");
}
