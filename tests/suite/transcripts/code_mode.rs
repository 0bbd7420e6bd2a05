//! Codex's code mode, in which the model calls its tools from scripts.

use serde_json::{Value, json};

use super::ERROR;
use crate::harness::*;
use crate::scan::{lines, stamp};

pub struct Rollout {
    time: i64,
    pub records: Vec<Value>,
}

impl Rollout {
    pub fn new(repo: &Repo, history_mode: &str) -> Self {
        let mut rollout = Self { time: repo.now(), records: Vec::new() };
        rollout.record("session_meta", json!({ "id": "s", "cwd": repo.root, "history_mode": history_mode }));
        rollout.says("Build it");
        rollout
    }

    fn record(&mut self, kind: &str, payload: Value) -> &mut Self {
        self.time += 1;
        self.records.push(json!({ "timestamp": stamp(self.time), "type": kind, "payload": payload }));
        self
    }

    fn says(&mut self, text: &str) -> &mut Self {
        self.record("event_msg", json!({ "type": "user_message", "message": text }))
    }

    fn calls(&mut self, tool: &str, arguments: Value, output: &str) -> &mut Self {
        let id = format!("call_{}", self.records.len());
        let call = json!({ "type": "function_call", "call_id": id, "name": tool, "arguments": arguments.to_string() });
        self.record("response_item", call);
        self.record("response_item", json!({ "type": "function_call_output", "call_id": id, "output": output }))
    }

    /// Runs a script, during which Codex writes `report`, if there is one.
    pub fn runs(&mut self, script: &str, report: Option<Value>, state: &str, printed: &str) -> &mut Self {
        let id = format!("call_{}", self.records.len());
        self.record(
            "response_item",
            json!({ "type": "custom_tool_call", "call_id": id, "name": "exec", "input": script }),
        );
        if let Some(report) = report {
            self.record("event_msg", report);
        }
        let output =
            json!([{ "text": format!("Script {state}\nWall time 1 seconds\nOutput:\n") }, { "text": printed }]);
        self.record("token_usage_record", json!({ "usage": {} }));
        self.record("response_item", json!({ "type": "custom_tool_call_output", "call_id": id, "output": output }))
    }

    pub fn save(&self, repo: &Repo) {
        let day = stamp(self.time)[..10].replace('-', "/");
        repo.at_home(&format!(".codex/sessions/{day}/rollout-s.jsonl"), lines(&self.records));
    }
}

pub fn command(line: &str) -> String {
    format!("const r = await tools.exec_command({{cmd: {}, yield_time_ms: 1000}}); text(r)", json!(line))
}

pub fn exited(status: i64) -> String {
    json!({ "exit_code": status, "output": ERROR }).to_string()
}

const POLL: &str = r#"text(await tools.write_stdin({session_id: 7, chars: ""}))"#;
const RUNNING: &str = r#"{"session_id":7,"output":""}"#;

#[track_caller]
fn assert_three_of_three_builds_failed(repo: &Repo) {
    let scan = repo.json("scan");
    let findings = scan["findings"].as_array().unwrap();
    assert_eq!(strings(findings, "title"), ["`docker build` often fails"], "{scan:#}");
    assert_eq!(findings[0]["detail"], format!("3 of 3 calls failed (100%).\n3× {ERROR}"));
    assert_eq!(scan["sources"][0]["state"], "read");
}

#[test]
fn a_failure_belongs_to_its_command_however_it_was_waited_for() {
    let repo = Repo::new();
    let mut run = Rollout::new(&repo, "legacy");
    run.runs(&command("docker build 1"), None, "completed", &exited(1));
    run.runs(&command("docker build 2"), None, "completed", RUNNING);
    for _ in 0..5 {
        run.runs(POLL, None, "completed", RUNNING);
    }
    run.runs(POLL, None, "running with cell ID 4", "");
    run.calls("wait", json!({ "cell_id": "4" }), "Script running with cell ID 4\nOutput:\n");
    run.calls("wait", json!({ "cell_id": "4" }), &format!("Script completed\nOutput:\n{}", exited(1)));
    run.calls("exec_command", json!({ "cmd": "docker build 3" }), "Process running with session ID 9\nOutput:\n");
    run.calls("write_stdin", json!({ "session_id": 9 }), &format!("Process exited with code 1\nOutput:\n{ERROR}"));
    // Nothing says how these ended: one script prints only the output, and the other has a mistake of its own.
    run.runs(&command("docker build 4"), None, "completed", ERROR);
    run.runs(&command("docker build 5"), None, "failed", "Script error:\nSyntaxError: Unexpected identifier");
    run.save(&repo);
    assert_three_of_three_builds_failed(&repo);
}

#[test]
fn a_command_that_the_agent_stopped_has_not_failed() {
    let repo = Repo::new();
    let mut run = Rollout::new(&repo, "legacy");
    for port in 1..=3 {
        run.runs(&command(&format!("serve --port {port}")), None, "completed", RUNNING);
        run.runs(&POLL.replace("\"\"", r#""\u0003""#), None, "completed", &exited(1));
    }
    run.save(&repo);
    assert_eq!(repo.titles(""), [""; 0]);
}

#[test]
fn a_reported_command_counts_once() {
    for history_mode in ["paginated", ""] {
        let repo = Repo::new();
        let mut run = Rollout::new(&repo, history_mode);
        for number in 1..=3 {
            let line = format!("docker build {number}");
            let item = json!({ "type": "CommandExecution", "id": format!("exec-{number}"), "status": "failed",
                "command": ["zsh", "-lc", line], "exit_code": 1, "aggregated_output": ERROR });
            run.runs(&command(&line), Some(json!({ "type": "item_completed", "item": item })), "completed", &exited(1));
        }
        run.save(&repo);
        assert_three_of_three_builds_failed(&repo);
    }
}

#[test]
fn a_real_loop_and_patches_that_do_not_fit_are_found() {
    let repo = Repo::new();
    let mut run = Rollout::new(&repo, "legacy");
    for number in 0..4 {
        let error = "Script error:\napply_patch verification failed: no such lines";
        run.runs(&format!("await tools.apply_patch('{number}')"), None, "failed", error);
    }
    for _ in 0..4 {
        run.runs(&command("git status"), None, "completed", "clean");
    }
    run.save(&repo);
    assert_eq!(repo.titles(""), ["`apply_patch` often fails", "Repeats the same `git status` call"]);
}

#[test]
fn a_scripts_patches_are_the_agents_edits_in_either_history_mode() {
    // The text of the second patch is in the file twice, so only its line number places it.
    let half = "def total(items):\n    result = sum(item.cost for item in items)\n    return result\n";
    let fixed = format!("{half}{}", half.replace("cost", "price"));
    let diff = "@@ -5 +5 @@\n-    result = sum(item.cost for item in items)\n+    result = sum(item.price for item in items)\n";
    for history_mode in ["legacy", "paginated"] {
        let repo = Repo::new();
        let report = |id: &str, change: Value| {
            let changes = json!({ repo.root.join("total.py").to_str().unwrap(): change });
            let item = json!({ "type": "FileChange", "id": id, "status": "completed", "changes": changes });
            Some(match history_mode {
                "legacy" => json!({ "type": "patch_apply_end", "call_id": id, "success": true, "changes": changes }),
                _ => json!({ "type": "item_completed", "item": item }),
            })
        };
        let script = "await tools.apply_patch(patch)";
        let mut run = Rollout::new(&repo, history_mode);
        run.runs(script, report("exec-1", json!({ "type": "add", "content": half.repeat(2) })), "completed", "{}");
        run.says("# Files mentioned by the user:\n\n## a.txt\n\n## My request for Codex:\nuse prices, not costs");
        run.runs(script, report("exec-2", json!({ "type": "update", "unified_diff": diff })), "completed", "{}");
        run.save(&repo);
        repo.commit(PERSON, "Add totals", &[("total.py", &fixed)]);
        let stored = &repo.json("scan --write")["stored"];
        assert_eq!([&stored["attributed_commits"], &stored["requests"], &stored["corrections"]], [1, 1, 0]);
        let shown = repo.improve(&format!("show {}", text(&repo.correction()["id"]))).success();
        assert_contains(&shown, "The user asked: use prices, not costs\n");
    }
}

#[test]
fn a_session_outlives_its_work_tree_if_it_names_this_repository() {
    let repo = Repo::new();
    repo.git("remote add origin git@git.example.com:team/shop.git");
    let clone = repo.cloned("clone", "").root;
    let gone = repo.beside("gone").root;
    let head = repo.git("rev-parse HEAD");
    let url = "https://git.example.com/team/shop";
    for (directory, url, commit, is_read) in [
        (&gone, Some(url), "", true),
        (&gone, None, &*head, true),
        (&gone, Some("https://git.example.com/fork/shop"), &*head, false),
        (&gone, None, &*"1".repeat(40), false),
        (&clone, Some(url), &*head, false),
    ] {
        let mut run = Rollout::new(&repo, "legacy");
        run.records[0]["payload"]["cwd"] = json!(directory);
        run.records[0]["payload"]["git"] = json!({ "repository_url": url, "commit_hash": commit });
        run.save(&repo);
        assert_eq!(repo.json("scan")["coverage"]["runs"], usize::from(is_read), "{directory:?} {url:?} {commit}");
    }
}
