//! The model runner: scripted models for other tests, and the presets.

use serde_json::{Value, json};

use crate::harness::*;

impl Repo {
    /// Sets a model that runs `script` outside the repository, with the request in `$request` and its number in `$n`.
    pub fn script_model(&self, script: &str) {
        let home = self.root.parent().unwrap().display();
        let start = format!(
            "#!/bin/sh\ncd {home}\nmkdir -p calls\nn=1\nuntil mkdir calls/$n 2>/dev/null; do n=$((n + 1)); done\n"
        );
        self.write_script("../model", &format!("{start}request=calls/$n/request\ncat > $request\n{script}\n"));
        self.git(&format!("config improve.model {home}/model"));
    }

    /// Sets a model that gives these replies in turn, and the last one from then on.
    pub fn model_replies(&self, replies: &[&dyn ToString]) {
        let _ = std::fs::remove_dir_all(self.root.join("../calls"));
        replies.iter().zip(1..).for_each(|(reply, n)| self.write(&format!("../reply{n}"), reply.to_string()));
        self.script_model(&format!("cat reply$((n < {0} ? n : {0}))", replies.len()));
    }

    /// The requests that the model got, in order.
    pub fn model_calls(&self) -> Vec<String> {
        (1..).map_while(|n| std::fs::read_to_string(self.root.join(format!("../calls/{n}/request"))).ok()).collect()
    }

    pub fn workshops(&self) -> String {
        let private = self.private();
        if !private.root.exists() {
            return String::new();
        }
        private.git("for-each-ref --format=%(refname) refs/improve/local/workshop")
    }
}

/// The id of the packet's entry that holds a text.
pub fn entry_with(request: &str, needle: &str) -> String {
    let before = &request[..request.find(needle).unwrap_or_else(|| panic!("no {needle:?} in:\n{request}"))];
    before.rsplit_once("\n[").unwrap().1.split_once(']').unwrap().0.into()
}

pub fn cite(request: &str, quote: &str) -> Value {
    json!({ "id": entry_with(request, quote), "quote": quote })
}

const REPLY: &str = r#"{"outcome":"insufficient_evidence","root_cause":"From the reply."}"#;

/// Runs `distill` with a stand-in for an agent's CLI, and returns the result and the arguments that it got.
fn with_preset(setting: &str, printed: &str) -> (Value, Vec<String>) {
    let (repo, name) = (Repo::new(), setting.split(':').next().unwrap());
    let home = repo.root.parent().unwrap().display().to_string();
    repo.note("Money is in cents");
    repo.write("../printed", printed);
    let script = format!(
        "#!/bin/sh\ngit rev-parse 2>/dev/null && exit 9\nprintf '%s\\n' \"$@\" > {home}/args\ncat {home}/printed\n"
    );
    repo.write_script(&format!("../bin/{name}"), &script);
    repo.git(&format!("config improve.model {setting}"));
    let mut command = repo.command("sh");
    let output =
        Output::of(command.args(["-c", &format!("PATH={home}/bin:$PATH git improve distill --json")])).success();
    (serde_json::from_str(&output).unwrap(), repo.read("../args").lines().map(str::to_owned).collect())
}

#[test]
fn each_presets_envelope_gives_the_reply_and_the_tokens() {
    let tokens = json!({ "input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 7 });
    let claude = json!({ "type": "result", "result": "", "structured_output": serde_json::from_str::<Value>(REPLY).unwrap(), "usage": tokens });
    let message = json!({ "type": "item.completed", "item": { "type": "agent_message", "text": REPLY } });
    let codex = format!(
        "{message}\n{}\n",
        json!({ "type": "turn.completed", "usage": { "input_tokens": 100, "output_tokens": 7 } })
    );
    let gemini = json!({ "response": format!("```json\n{REPLY}\n```"), "stats": { "models": { "m": { "tokens": { "prompt": 100, "candidates": 7 } } } } });
    for (setting, printed) in
        [("claude:small", claude.to_string()), ("codex:small", codex), ("gemini:small", format!("{gemini:#}"))]
    {
        let (run, args) = with_preset(setting, &printed);
        assert_eq!(run["root_cause"], "From the reply.", "{run:#}");
        assert_eq!(
            run["usage"],
            json!({ "calls": 1, "input_tokens": 100, "output_tokens": 7, "estimated": false, "dollars": 0.0 })
        );
        assert_eq!(args[args.len() - 2..], ["--model", "small"]);
    }
    let (run, _) = with_preset("claude", r#"{"type":"result","is_error":true,"result":"Not logged in"}"#);
    assert_eq!(run["rejected"][0]["reason"], "claude failed: Not logged in");
}

#[test]
fn a_command_in_the_tracked_config_is_no_model() {
    let repo = Repo::new();
    repo.commit(PERSON, "Configure", &[(".improve/config", "[improve]\nmodel = touch ran\n")]);
    repo.note("Money is in cents");
    repo.improve("distill").refusal("no model is configured");
    assert!(!repo.root.join("ran").exists());
}

#[test]
fn a_models_command_runs_away_from_the_repository() {
    let repo = Repo::new();
    repo.note("Money is in cents");
    repo.git("config improve.model 'touch written; git rev-parse --git-dir'");
    assert_contains(text(&repo.json("distill")["rejected"][0]["reason"]), "not a git repository");
    assert!(!repo.root.join("written").exists());
}

#[test]
fn skills_are_valid_and_never_overwrite_or_escape() {
    let repo = Repo::new();
    assert!(
        repo.improve("skill install --dry-run").success().contains("Would write")
            && !repo.root.join(".claude").exists()
    );
    for skill in repo.list("skill install", "skills") {
        let (name, page) = (text(&skill["name"]), repo.read(text(&skill["path"])));
        let front: Value =
            serde_saphyr::from_str(page.strip_prefix("---\n").unwrap().split_once("\n---\n").unwrap().0).unwrap();
        assert!(text(&skill["path"]).ends_with(&format!(".claude/skills/{name}/SKILL.md")) && front["name"] == name);
        assert!((1..=1024).contains(&text(&front["description"]).len()) && page.lines().count() < 500);
    }
    repo.write(".claude/skills/git-improve/SKILL.md", "mine");
    repo.improve("skill install").refusal("differs");
    assert_eq!(repo.read(".claude/skills/git-improve/SKILL.md"), "mine");
    std::os::unix::fs::symlink("..", repo.root.join(".agents")).unwrap();
    repo.improve("skill install --agent codex").refusal("leaves the repository");
}

#[test]
fn no_preset_reviser_is_let_at_the_settings_in_the_checkout() {
    for (preset, flags, starts_in_checkout) in [
        ("claude", "--setting-sources user", true),
        ("codex", "/tree\"={trust_level=\"untrusted\"}}", true),
        ("gemini", "--include-directories /", false),
    ] {
        let repo = Repo::new();
        let rule = "id: no-eval\ntext: No eval.\ncheck: {regex: 'eval\\('}\n";
        repo.commit(PERSON, "Add a rule", &[(".improve/rules/no-eval.yml", rule), (".env", "A=1\n")]);
        repo.commit(AGENT, "Add", &[("a.py", "total = eval(text)\n")]);
        repo.write_script(&format!("../bin/{preset}"), "#!/bin/sh\necho \"$@\" > ~/args\nls -A > ~/files\n");
        repo.git(&format!("config improve.reviser {preset}"));
        Output::of(repo.command("sh").args(["-c", "PATH=$HOME/bin:$PATH git improve revise"]));
        assert_contains(&repo.read("../args"), flags);
        assert_eq!(repo.read("../files").contains(".env"), starts_in_checkout, "{preset}");
    }
}
