//! Remedies in the settings of the repository's own linter and formatter.

use serde_json::Value;

use crate::harness::*;

const PRINT: &str = "    print(state)\n";
const RUFF_LAYOUTS: [(&str, &str, &str); 5] = [
    (
        "pyproject.toml",
        "[tool.ruff.lint]\nselect = [\n  \"E\", # Style.\n]\n\n[tool.other]\n",
        "[tool.ruff.lint]\nselect = [\n  \"E\", # Style.\n  \"T201\",\n]\n\n[tool.other]\n",
    ),
    (
        "pyproject.toml",
        "[tool.ruff] # Ours.\nline-length = 100\n\n[tool.other]\n",
        "[tool.ruff] # Ours.\nline-length = 100\n\n[tool.ruff.lint]\nextend-select = [\"T201\"]\n\n[tool.other]\n",
    ),
    ("ruff.toml", "select = [\"T\"]\nignore = [\"E1\", \"T201\"]\n", "select = [\"T\"]\nignore = [\"E1\"]\n"),
    (
        ".ruff.toml",
        "lint.select = [\"ALL\"]\r\nlint.ignore = [\"T20\"]\r\n",
        "lint.select = [\"ALL\", \"T201\"]\r\nlint.ignore = [\"T20\"]\r\n",
    ),
    ("app/ruff.toml", "[lint]\nselect = [\"TID\"]\n", "[lint]\nselect = [\"TID\", \"T201\"]\n"),
];
const BIOME: &str = "{\n  // Ours.\n  \"linter\": {\n    \"rules\": {\n      \"suspicious\": {\n        \
                     \"noExplicitAny\": \"off\" // For now.\n      }\n    }\n  }\n}\n";
const ANY: &str = "  const state: any = load();\n";
const CONSOLE: &str = "  console.log(state);\n";
const MANIFEST: &str = "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";

fn function(extension: &str, number: u32, line: &str) -> String {
    let (start, step_end, end) = match extension {
        "py" => (format!("def work{number}():\n"), "", ""),
        "rs" => (format!("pub fn work{number}() {{\n"), ";", "}\n"),
        "go" => (format!("package app\n\nfunc work{number}() {{\n"), "", "}\n"),
        _ => (format!("export function work{number}() {{\n"), ";", "}\n"),
    };
    let steps: Vec<String> = (0..10).map(|step| format!("    step{number}_{step}(){step_end}\n")).collect();
    format!("{start}{}{line}{}{end}", steps[..5].concat(), steps[5..].concat())
}

/// A repository with some files, in which a person then removed a line from the agent's work four times.
fn with_habit(files: &[(&str, &str)], extension: &str, line: &str) -> Repo {
    let repo = Repo::new();
    repo.commit(PERSON, "Set up", files);
    for number in 1..=4 {
        let path = format!("app/work{number}.{extension}");
        let (draft, fixed) = (function(extension, number, line), function(extension, number, ""));
        repo.corrected_pull(number, &[(&path, &draft)], &[(&path, &fixed)]);
    }
    repo
}

fn remedy(repo: &Repo) -> (String, String) {
    let remedy = only(repo.items())["remedy"].clone();
    (text(&remedy["kind"]).to_owned(), text(&remedy["summary"]).to_owned())
}

/// Merges the remedy for the one finding, and returns the notes of its commit.
fn merge(repo: &Repo) -> String {
    repo.propose_and_merge(&repo.top_finding())["items"][0]["notes"].to_string()
}

fn output_of(repo: &Repo, line: &str) -> String {
    let words = split(line);
    let output = repo.command(words[0]).args(&words[1..]).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_rule_of_ruff_is_turned_on_and_the_layout_kept() {
    for (path, old, new) in RUFF_LAYOUTS {
        let repo = with_habit(&[(path, old)], "py", PRINT);
        assert_eq!(remedy(&repo), ("linter_rule".into(), format!("turn on Ruff's `T201` in {path}.")));
        merge(&repo);
        assert_eq!(repo.read(path), new);
        assert!(repo.items().is_empty(), "its finding is answered");
    }
}

#[test]
fn existing_code_keeps_the_rule_off_unless_the_linter_skips_it() {
    let script = ("scripts/run.py", "print(1)\nprint(2)\nprint(3)  # noqa: T201\n# print(4)\n");
    let repo = with_habit(&[("ruff.toml", "line-length = 100\n"), script], "py", PRINT);
    assert_eq!(remedy(&repo).0, "rule_with_check");
    assert_contains(&merge(&repo), "Ruff's `T201` in ruff.toml, which would report about 2 existing lines");
    assert_eq!(repo.read("ruff.toml"), "line-length = 100\n");

    for settings in ["exclude = [\"scripts\"]\n", "[lint.per-file-ignores]\n\"scripts/*\" = [\"T20\"]\n"] {
        assert_eq!(remedy(&with_habit(&[("ruff.toml", settings), script], "py", PRINT)).0, "linter_rule");
    }
}

#[test]
fn a_rule_that_is_on_already_gets_no_sentence() {
    let on = ("base.toml", "lint.select = [\"T20\"]\n");
    let repo = with_habit(&[("ruff.toml", "extend = \"base.toml\"\n"), on], "py", PRINT);
    let (kind, summary) = remedy(&repo);
    assert_eq!(kind, "manual");
    assert_contains(&summary, "Ruff's `T201` in ruff.toml is on already");
    assert!(repo.json(&format!("propose {}", repo.top_finding()))["branch"].is_null());
    assert!(repo.json(&format!("propose {} --text 'Log it.'", repo.top_finding()))["branch"].is_string());

    let repo = with_habit(&[], "py", PRINT);
    repo.commit(PERSON, "Lint", &[("ruff.toml", on.1)]);
    assert_contains(
        &remedy(&repo).1,
        "none, because Ruff's `T201` in ruff.toml reports it, and no person has had to fix it",
    );
}

#[test]
fn settings_that_cannot_be_followed_are_left_alone() {
    for settings in ["select = [", "extend = \"ruff.toml\"\nlint = 3\n", "extend = \"../outside.toml\"\n"] {
        let repo = with_habit(&[("ruff.toml", settings)], "py", PRINT);
        merge(&repo);
        assert_eq!(repo.read("ruff.toml"), settings);
    }
    let first_version = r#"{ "$schema": "https://biomejs.dev/schemas/1.9.4/schema.json" }"#;
    for settings in [first_version, r#"{ "extends": ["@acme/biome"] }"#, "[]"] {
        assert_eq!(remedy(&with_habit(&[("biome.json", settings)], "ts", CONSOLE)).0, "rule_with_check");
    }
}

#[test]
fn rules_of_biome_and_clippy_are_turned_on() {
    let repo = with_habit(&[("biome.jsonc", BIOME)], "ts", ANY);
    merge(&repo);
    assert_eq!(repo.read("biome.jsonc"), BIOME.replace("off", "error"));

    let member = format!("{MANIFEST}\n[lints]\nworkspace = true\n");
    let workspace = "[workspace]\nmembers = [\"app\"]\n\n[workspace.lints.rust]\nunused = \"deny\"\n";
    let repo = with_habit(&[("Cargo.toml", workspace), ("app/Cargo.toml", &member)], "rs", "    dbg!(state);\n");
    merge(&repo);
    assert_eq!(repo.read("Cargo.toml"), format!("{workspace}\n[workspace.lints.clippy]\ndbg_macro = \"warn\"\n"));
}

#[test]
fn the_line_is_printed_for_eslint_and_golangci_lint() {
    let repo = with_habit(&[("eslint.config.js", "// \"no-console\": \"error\"\nexport default [];\n")], "ts", CONSOLE);
    assert_contains(&merge(&repo), "To have ESLint enforce this, add `\\\"no-console\\\": [");
    let shared = ("lint/base.js", "export default [{ rules: {\n  'no-console': ['warn'],\n} }];\n");
    let repo =
        with_habit(&[("eslint.config.js", "export { default } from './lint/base.js';\n"), shared], "ts", CONSOLE);
    assert_contains(&remedy(&repo).1, "ESLint's `no-console` in lint/base.js is on already");

    let repo = with_habit(&[(".golangci.yml", "linters:\n  enable: [govet]\n")], "go", "    fmt.Println(state)\n");
    assert_contains(&merge(&repo), "add `- forbidigo` under `linters.enable` in .golangci.yml");
}

#[test]
fn a_formatters_finding_stages_its_setting() {
    let with_settings = |files: &[(&str, &str)]| {
        let repo = Repo::new();
        repo.commit(PERSON, "Set up", files);
        for number in 1..=3 {
            let (path, source) = (format!("web/{number}.ts"), test_file(number, false));
            repo.corrected_pull(number, &[(&path, &source)], &[(&path, &format!("\u{feff}{source}"))]);
        }
        repo
    };
    for (files, expected) in [
        (&[][..], "root = true\n\n[*.ts]\ncharset = utf-8-bom\n"),
        (
            &[(".editorconfig", "# Ours.\n[*.ts]\ntab_width = 2\n")],
            "# Ours.\n[*.ts]\ncharset = utf-8-bom\ntab_width = 2\n",
        ),
    ] {
        let repo = with_settings(files);
        assert_eq!(remedy(&repo).0, "formatter_setting");
        assert_eq!(repo.propose_and_merge(&repo.top_finding())["items"][0]["files"], Value::from([".editorconfig"]));
        assert_eq!(repo.read(".editorconfig"), expected);
        assert_eq!(remedy(&repo).0, "none");
    }
    let repo = with_settings(&[(".editorconfig", "[web/*.{js,ts}]\ncharset = UTF-8-BOM\n")]);
    assert_contains(&remedy(&repo).1, "run a formatter that applies .editorconfig");
    let repo = with_settings(&[(".editorconfig", "[*]\ncharset = utf-8\n")]);
    assert_contains(&remedy(&repo).1, "decide whether .editorconfig should have");
}

#[test]
#[ignore = "needs ruff and biome"]
fn the_real_linters_pass_head_and_stop_the_mistake() {
    for (path, settings, _) in RUFF_LAYOUTS {
        let repo = with_habit(&[(path, settings)], "py", PRINT);
        let lint = || output_of(&repo, "ruff check --no-cache --output-format json app");
        repo.write("app/new.py", function("py", 9, PRINT));
        assert!(!lint().contains("T201"), "{settings}");
        merge(&repo);
        assert_eq!(lint().matches("\"code\": \"T201\"").count(), 1, "{settings}");
    }
    for (settings, line, rule) in
        [(BIOME, ANY, "noExplicitAny"), (BIOME, CONSOLE, "noConsole"), ("{}\n", CONSOLE, "noConsole")]
    {
        let repo = with_habit(&[("biome.jsonc", settings)], "ts", line);
        let lint = || output_of(&repo, "biome lint --reporter github app");
        repo.write("app/new.ts", function("ts", 9, line));
        assert!(!lint().contains(rule), "{rule}");
        merge(&repo);
        assert_eq!(lint().matches(&format!("::error title=lint/suspicious/{rule}")).count(), 1, "{}", lint());
    }
}

#[test]
#[ignore = "needs ruff, biome and clippy"]
fn the_real_linters_report_each_rules_example() {
    let rules: Value = toml::from_str(include_str!("../../../src/propose/linters/rules.toml")).unwrap();
    let repo = Repo::new();
    for rule in rules["rule"].as_array().unwrap() {
        let (name, example) = (text(&rule["name"]), text(&rule["example"]));
        let (report, expected) = match text(&rule["linter"]) {
            "ruff" => {
                repo.write("a.py", example);
                let line =
                    format!("ruff check --no-cache --output-format json --target-version py312 --select {name} a.py");
                (output_of(&repo, &line), format!("\"code\": \"{name}\""))
            }
            "biome" => {
                repo.write("a.ts", example);
                let only = if rule["default"] == true { String::new() } else { format!("--only {name}") };
                (
                    output_of(&repo, format!("biome lint --reporter github a.ts {only}").trim()),
                    format!("title=lint/{name}"),
                )
            }
            "clippy" => {
                repo.write("a.rs", example);
                // The sealed environment would hide the toolchain from rustup.
                let mut clippy = std::process::Command::new("clippy-driver");
                clippy
                    .args(["--crate-type=lib", "--emit=metadata", "--error-format=json", "--out-dir"])
                    .arg(&repo.root);
                let output = clippy.arg(format!("-Wclippy::{name}")).arg(repo.root.join("a.rs")).output().unwrap();
                (String::from_utf8(output.stderr).unwrap(), format!("\"code\":\"clippy::{name}\""))
            }
            _ => continue,
        };
        assert_contains(&report, &expected);
    }
}
