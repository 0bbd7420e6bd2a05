//! Files as people type them and as Windows saves them: the same result, or a message that names the cause.

use crate::harness::*;

fn saved(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |order: fn(u16) -> [u8; 2]| format!("\u{feff}{crlf}").encode_utf16().flat_map(order).collect();
    vec![
        ("plain", text.into()),
        ("CRLF and a byte order mark", format!("\u{feff}{crlf}").into()),
        ("UTF-16 LE", utf16(u16::to_le_bytes)),
        ("UTF-16 BE", utf16(u16::to_be_bytes)),
        ("Latin-1", crlf.chars().map(|c| c as u8).collect()),
        ("no final newline", text.trim_end().into()),
        ("stray blanks", format!("\n{}\n\n", text.replace('\n', " \t\n")).into()),
    ]
}

/// Commits each form of a file in turn.
fn for_each_form(repo: &Repo, path: &str, forms: Vec<(&str, Vec<u8>)>, check: impl Fn(&str)) {
    for (form, bytes) in forms {
        repo.write(path, bytes);
        repo.commit(PERSON, form, &[]);
        check(form);
    }
}

const RULE: &str =
    "id: no-sleep\ntext: No café breaks.\nlevel: error\npaths: ['e2e/**']\ncheck:\n  regex: 'sleep\\('\n";

fn with_a_sleep() -> Repo {
    let repo = Repo::new();
    repo.git("switch -c work");
    repo.commit(AGENT, "Draft", &[("e2e/a.ts", "sleep(1);\r\n")]);
    repo
}

#[test]
fn rules() {
    let (repo, mut forms) = (with_a_sleep(), saved(RULE));
    for (written, typed) in
        [("error", "Error"), ("['e2e/**']", "./e2e/"), ("['e2e/**']", "\n- e2e"), ("id:", "---\n# Why\nid:")]
    {
        forms.push((typed, RULE.replace(written, typed).into()));
    }
    let fails = |form: &str| {
        let output = repo.improve("check");
        assert!(
            output.code == Some(1) && output.stdout.contains("e2e/a.ts:1: error: No café breaks."),
            "{form}: {output:?}"
        );
    };
    for_each_form(&repo, NO_SLEEP.0, forms, fails);
    for name in ["No sleep.YML", "no-sleep.yml.txt"] {
        repo.git("rm -r .improve");
        repo.commit(PERSON, name, &[(&format!(".improve/rules/{name}"), RULE)]);
        fails(name);
    }
}

#[test]
fn a_slip_in_a_rule_is_named_with_its_line() {
    let repo = with_a_sleep();
    for (written, typed, message) in [
        ("'e2e/**'", "“e2e/**”", ":4: “e2e/**” is in curly quotes"),
        ("'sleep\\('", "‘sleep’", ":6: ‘sleep’ is in curly quotes"),
        ("e2e/**", "e2e\\**", ":4: e2e\\** has a backslash"),
        ("['e2e/**']", "src/**, e2e/**", ":4: src/**, e2e/** is one glob"),
        ("error", "fatal", "the level is warn or error"),
        ("paths", "path", ":4: unknown field `path`"),
        ("  regex", "\tregex", ":6: tabs"),
        ("'sleep\\('", "\"sleep\\(\"", ":6: "),
    ] {
        repo.write(NO_SLEEP.0, RULE.replace(written, typed));
        repo.improve("check").refusal(message);
    }
    repo.write(NO_SLEEP.0, RULE.replace("error", "warning").replace("'e2e/**'", r"'app/\[id\]/**', '{e2e,test}/**'"));
    assert_contains(&repo.improve("check").success(), "e2e/a.ts:1: warning");
}

fn with_an_unmarked_agent() -> Repo {
    let repo = Repo::new();
    repo.commit("Café <bot@example.com>", "Draft", &[("a.py", DRAFT)]);
    repo.commit(PERSON, "fix", &[("a.py", FIXED)]);
    assert!(repo.corrections().is_empty());
    repo
}

#[test]
fn settings() {
    let (repo, mut forms) = (with_an_unmarked_agent(), saved("# Café\n[improve]\nagent = bot@example.com\n"));
    for typed in ["[Improve]\n\tAgent=\"BOT@example.com\" ; ours", "[improve]\nagent\u{a0}=\u{a0}bot@example.com\n"] {
        forms.push((typed, typed.into()));
    }
    for_each_form(&repo, ".improve/config", forms, |form| assert_eq!(repo.corrections().len(), 1, "{form}"));
}

#[test]
fn the_table_of_agents() {
    let (repo, forms) = (with_an_unmarked_agent(), saved("[[agent]]\nname = 'Olé'\nemails = ['bot@example.com']\n"));
    for_each_form(&repo, ".improve/agents.toml", forms, |form| {
        assert_eq!(repo.correction()["agent"]["name"], "Olé", "{form}")
    });
}

#[test]
fn instruction_files() {
    let (repo, block) =
        (Repo::new(), "<!-- git-improve:begin -->\n- Olé. <!-- rule: no-sleep -->\n<!-- git-improve:end -->\n");
    repo.write(NO_SLEEP.0, NO_SLEEP.1);
    for_each_form(&repo, "AGENTS.md", saved(block), |form| {
        assert_eq!(only(repo.list("rules list", "rules"))["text"], "Olé.", "{form}");
        let proposal = repo.improve("propose --text Cents. --branch improve/cents");
        if form.starts_with("UTF-16") {
            proposal.refusal("not UTF-8");
            return repo.improve("rules retire no-sleep").refusal("not UTF-8");
        }
        proposal.success();
        assert_eq!(repo.git("diff --numstat main improve/cents -- AGENTS.md"), "1\t0\tAGENTS.md", "{form}");
    });
}

#[test]
fn cases() {
    let repo = Repo::new();
    repo.write(NO_SLEEP.0, RULE);
    let failure = "{\n\"path\": \"e2e/a.ts\",\n\"bad_output\": \"sleep(é)\\r\\n\",\n\"corrected_output\": \"\"\n}\n";
    for_each_form(&repo, "failure.json", saved(failure), |form| {
        assert_eq!(
            only(repo.list("eval gen --from failure.json --dry-run", "cases"))["bad_output"],
            "sleep(é)\r\n",
            "{form}"
        );
    });
    let case = format!("{:#}\n", only(repo.list("eval gen --from failure.json --dry-run", "cases")));
    for_each_form(&repo, ".improve/cases/case.json", saved(&case), |form| {
        assert!(repo.improve("eval run --dry-run").success().contains("1 pass, 0 fail, 0 error"), "{form}");
    });
}

#[test]
fn commit_messages_and_line_notes() {
    let message = format!("Café\n\nCo-Authored-By: {AGENT}\n");
    let note = "a.py\n  s_1::t_1 3-4\n---\n{\"sessions\": {\"s_1\": {\"agent_id\": {\"tool\": \"cursor\"}}}}\n";
    let marked = "git commit --quiet --amend --cleanup=verbatim --file ../mark";
    let noted = "git notes --ref=ai add -C $(git hash-object -w ../mark)";
    for (mark, script) in [(&*message, marked), (note, noted)] {
        // Git refuses a message with zero bytes, and git-ai writes UTF-8.
        for (form, bytes) in saved(mark).into_iter().filter(|(_, bytes)| !bytes.contains(&0)) {
            let repo = Repo::new();
            repo.commit(PERSON, "Draft", &[("a.py", DRAFT)]);
            repo.write("../mark", bytes);
            repo.git(&format!("-c 'alias.mark=!{script}' mark"));
            repo.commit(PERSON, "fix", &[("a.py", FIXED)]);
            assert_eq!(repo.corrections().len(), 1, "{form}: {script}");
        }
    }
}

#[test]
fn an_agents_settings() {
    let repo = Repo::new();
    for (form, bytes) in saved("{\n\"model\": \"Olé\"\n}\n") {
        repo.write(".claude/settings.json", &bytes);
        let output = repo.improve("hooks install --agent claude");
        if str::from_utf8(&bytes).is_ok() {
            output.success();
            let settings = repo.read(".claude/settings.json");
            assert!(settings.contains("Olé") && settings.contains("--snapshot"), "{form}");
        } else {
            output.refusal("UTF-8");
            assert_eq!(std::fs::read(repo.root.join(".claude/settings.json")).unwrap(), bytes, "{form}");
        }
    }
}

#[test]
fn comments_replies_and_linters_reports() {
    let sarif = serde_json::json!({ "version": "2.1.0", "runs": [{ "tool": { "driver": { "name": "lint" } }, "results": [
        { "ruleId": "R", "message": { "text": "café" }, "locations": [{ "physicalLocation": { "artifactLocation": { "uri": "README.md" } } }] },
    ] }] });
    for (content, command, expected) in [
        (
            format!("{:#}\n", crate::comments::comment(1, 7, "Never say café.")),
            "capture --dry-run --comments",
            "1 new comment",
        ),
        (
            "{\n\"outcome\": \"insufficient_evidence\",\n\"root_cause\": \"café\"\n}\n".into(),
            "distill --dry-run --response",
            "café",
        ),
        (format!("{sarif:#}\n"), "agenda --sarif", "café"),
    ] {
        let repo = Repo::new();
        repo.note("Use cents");
        for (form, bytes) in saved(&content) {
            repo.write("../given", bytes);
            assert!(repo.improve(&format!("{command} ../given")).success().contains(expected), "{command}, {form}");
        }
    }
}
