//! An agent's settings file keeps all that is not this tool's.

use serde_json::Value;

use crate::harness::*;

const FILES: [(&str, &str); 2] = [("claude", ".claude/settings.json"), ("cursor", ".cursor/hooks.json")];

const LAYOUTS: [&str; 11] = [
    "",
    "{}",
    "{\n}\n",
    "{ // nothing yet\n}",
    "\u{feff}{\"a\":1.50,\"b\":\"\\u00e9\"}",
    "{\r\n\t\"permissions\": {\"allow\": [\"Read\"]} // why, not\r\n}\r\n",
    "// Ours\n{\n    \"a\": [1,2,],\n    /* last */\n}\n",
    "{\"hooks\": {}}",
    "{\"hooks\": {\"Stop\": [ ], \"stop\": [/* none */]}, \"version\": 1}",
    "{\n  \"hooks\": {\n    \"Stop\": [\n      {\"hooks\": [{\"command\": \"notify\"}]} // mine\n    ]\n  }\n}\n",
    r#"{"hooks":{"Stop":[{"hooks":[{"command":"git improve capture --snapshot --agent claude; ./notify"}]}]}}"#,
];

fn is_subsequence(part: &str, whole: &str) -> bool {
    let mut whole = whole.chars();
    part.chars().all(|wanted| whole.any(|c| c == wanted))
}

#[test]
fn install_only_inserts_and_uninstall_gives_back_the_same_bytes() {
    let repo = Repo::new();
    for (agent, path) in FILES {
        for layout in LAYOUTS {
            repo.write(path, layout);
            repo.improve(&format!("hooks install --agent {agent},{agent}")).success();
            let installed = repo.read(path);
            assert!(is_subsequence(layout.trim_start_matches('\u{feff}'), &installed), "{installed}");
            let options = jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
            let parsed = jsonc_parser::parse_to_ast(&installed, &Default::default(), &options).unwrap();
            let parsed = Value::from(parsed.value.unwrap());
            assert_eq!(parsed["hooks"].to_string().matches("--silent").count(), 2, "{installed}");
            repo.improve(&format!("hooks uninstall --agent {agent}")).success();
            assert_eq!(repo.read(path), layout);
        }
    }
}

#[test]
fn edits_made_while_the_hooks_were_installed_stay() {
    let repo = Repo::new();
    let path = ".claude/settings.json";
    repo.write(path, "{\n    \"model\": \"small\" // cheap\n}\n");
    repo.improve("hooks install --agent claude").success();
    let edited = repo.read(path).replace("small", "large").replace("\"Stop\": [", "\"Stop\": [ // mine");
    repo.write(path, edited);
    repo.improve("hooks uninstall").success();
    let hooks = "\"hooks\": {\n        \"Stop\": [ // mine\n        ]\n    }";
    assert_eq!(repo.read(path), format!("{{\n    \"model\": \"large\", // cheap\n    {hooks}\n}}\n"));
}

#[test]
fn a_file_that_install_created_is_removed() {
    let repo = Repo::new();
    repo.improve("hooks install --agent claude,cursor,codex,gemini").success();
    repo.improve("hooks uninstall").success();
    assert_eq!(repo.root.read_dir().unwrap().count(), 2, "only .git and the README were there");
}
