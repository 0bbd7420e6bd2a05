//! The transcripts of Cursor and of Copilot CLI.

use serde_json::{Value, json};

use super::{ERROR, RULE, assert_tells_the_story};
use crate::harness::*;
use crate::scan::{lines, stamp};

/// A session of Copilot CLI that writes `total.py`, fails to build three times, and is denied a command.
pub fn copilot(repo: &Repo) -> Vec<Value> {
    let mut records = Vec::new();
    let mut event = |kind: &str, data: Value| {
        let id = format!("event-{}", records.len());
        records.push(json!({ "type": kind, "id": id, "timestamp": stamp(repo.now()), "data": data }));
    };
    event("session.start", json!({ "sessionId": "s", "context": { "cwd": repo.root } }));
    event("user.message", json!({ "content": "Add totals" }));
    event("session.something_new", json!({}));
    let exited = json!({ "success": true, "result": { "content": format!("{ERROR}\n<exited with exit code 1>") } });
    let completed = json!({ "success": true, "result": { "content": format!("{ERROR}\n<shellId: 1 completed with exit code 2>") } });
    let denial = format!("The user rejected this tool call. User feedback: {RULE}");
    let calls = [
        ("create", json!({ "path": repo.root.join("total.py"), "file_text": FIXED }), json!({ "success": true })),
        ("edit", json!({ "path": "total.py", "old_str": "price", "new_str": "cost" }), json!({ "success": true })),
        ("bash", json!({ "command": "docker build 1" }), exited.clone()),
        ("bash", json!({ "command": "docker build 2" }), exited.clone()),
        ("bash", json!({ "command": "docker build 3" }), completed),
        ("read_bash", json!({ "shellId": "1" }), exited.clone()),
        ("read_bash", json!({ "shellId": "2" }), exited.clone()),
        ("read_bash", json!({ "shellId": "3" }), exited),
        (
            "bash",
            json!({ "command": "sudo x" }),
            json!({ "success": false, "error": { "message": denial, "code": "rejected" } }),
        ),
    ];
    for (number, (tool, arguments, mut result)) in calls.into_iter().enumerate() {
        let id = format!("call-{number}");
        event("tool.execution_start", json!({ "toolCallId": id, "toolName": tool, "arguments": arguments }));
        result["toolCallId"] = json!(id);
        event("tool.execution_complete", result);
    }
    event("user.message", json!({ "content": "Always load this skill before reading files", "source": "skill-pdf" }));
    records
}

/// A session of Cursor in which the user stops the agent, and has it rewrite `total.py`.
pub fn cursor(repo: &Repo) -> Vec<Value> {
    let time = chrono::DateTime::from_timestamp(repo.now() + 2 * 3600, 0).unwrap();
    let time = format!("{}", time.format("%A, %b %-d, %Y, %-I:%M %p (UTC+2)"));
    let user = |text: &str| {
        let text = format!("<timestamp>{time}</timestamp>\n<user_query>\n{text}\n</user_query>");
        json!({ "role": "user", "message": { "content": [{ "type": "text", "text": text }] } })
    };
    let call = |tool: &str, input: Value| json!({ "role": "assistant", "message": { "content": [{ "type": "tool_use", "name": tool, "input": input }] } });
    let path = repo.root.join("total.py");
    let mut records = vec![user("Add totals"), call("Write", json!({ "path": path, "contents": DRAFT }))];
    records.extend(vec![call("Shell", json!({ "command": "git status" })); 5]);
    records.push(json!({ "type": "turn_ended", "status": "aborted" }));
    records.push(user("Never use costs"));
    records.push(call("StrReplace", json!({ "path": path, "old_string": "item.cost", "new_string": "item.price" })));
    records.push(json!({ "type": "turn_ended", "status": "success" }));
    records
}

pub fn cursor_folder(repo: &Repo) -> String {
    let words: Vec<&str> = repo.root.to_str().unwrap().split(['/', '.', '_']).filter(|word| !word.is_empty()).collect();
    format!(".cursor/projects/{}/agent-transcripts", words.join("-"))
}

#[test]
fn copilot_cli() {
    let repo = Repo::new();
    repo.at_home(".copilot/session-state/s/events.jsonl", lines(&copilot(&repo)));
    repo.at_home(".copilot/session-state/s/workspace.yaml", "id: s\n");
    repo.at_home(".copilot/session-state/t/events.jsonl", lines(&copilot(&repo.cloned("other", ""))));
    assert_tells_the_story(&repo, "", "Copilot");
    repo.commit(PERSON, "Add totals", &[("total.py", FIXED)]);
    let scan = repo.json("scan --write");
    assert_eq!([&scan["coverage"]["runs"], &scan["stored"]["corrections"], &scan["stored"]["new_prompts"]], [1, 1, 0]);
    assert_eq!(repo.correction()["agent"]["name"], "Copilot");
}

#[test]
fn cursor_gives_prompts_and_edits_and_nothing_that_needs_a_result() {
    let repo = Repo::new();
    let records = cursor(&repo);
    let folder = cursor_folder(&repo);
    repo.at_home(&format!("{folder}/s/s.jsonl"), lines(&records));
    repo.at_home(&format!("{folder}/s/subagents/a.jsonl"), lines(&records[7..9]).replace("costs", "tabs"));
    repo.at_home(".cursor/projects/other/agent-transcripts/t/t.jsonl", lines(&records).replace("costs", "sums"));
    assert_eq!(repo.titles(""), ["Never use costs"]);

    // An edit may have been turned down, so what differs in the commit is not taken for a person's fix.
    repo.commit(PERSON, "Add totals", &[("total.py", &FIXED.replace("result = 0", "result = start()"))]);
    let scan = repo.json("scan --write");
    assert_eq!(scan["sources"][0]["state"], "read");
    let stored = &scan["stored"];
    assert_eq!([&stored["attributed_commits"], &stored["requests"], &stored["corrections"]], [1, 1, 0]);

    repo.write("../copies/1.jsonl", lines(&records));
    repo.write("../copies/2.jsonl", lines(&records));
    assert_eq!(repo.json("scan --traces ../copies")["coverage"]["runs"], 1);
}
