//! Finding and reading each agent's transcripts, whatever state they are in.

pub mod code_mode;
pub mod cursor_and_copilot;
mod unread;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::*;
use crate::scan::{lines, stamp};

const ERROR: &str = "error: the daemon is down";
const RULE: &str = "Never use sudo";

/// Each format's story is the same: `docker build` fails three times, and then the user gives a rule.
#[track_caller]
fn assert_tells_the_story(repo: &Repo, options: &str, agent: &str) -> Vec<Value> {
    let scan = repo.json(&format!("scan {options}"));
    let cards = scan["findings"].as_array().unwrap();
    assert_eq!(strings(cards, "title"), ["`docker build` often fails", RULE], "{scan:#}");
    assert_eq!(cards[0]["detail"], format!("3 of 3 calls failed (100%).\n3× {ERROR}"));
    assert_eq!((&cards[1]["occurrences"], &cards[0]["evidence"][0]["agent"]), (&json!(1), &json!(agent)));
    assert_eq!(scan["sources"][0]["state"], "read", "{scan:#}");
    cards[0]["evidence"].as_array().unwrap().clone()
}

fn claude(repo: &Repo, name: &str) -> crate::scan::Session {
    let mut run = repo.session(name);
    run.times(3, |run, n| run.fails(&format!("docker build {n}"), ERROR)).denies(RULE);
    run
}

#[test]
fn claude_code_in_any_work_tree_with_forks_and_relayed_subagents() {
    let repo = Repo::new();
    repo.git("worktree add ../linked");
    let run = claude(&repo.beside("linked").inside("."), "a");
    run.save(&repo);
    repo.at_home(".claude/projects/-repo/fork.jsonl", lines(&run.records).replace("\"a\"", "\"fork\""));
    let stranger = repo.cloned("repo-two", "");
    claude(&stranger, "b").save(&stranger);
    assert_eq!(assert_tells_the_story(&repo, "", "Claude Code")[0]["line"], 5);
    assert_eq!(repo.json("scan")["coverage"]["duplicates"], 4);

    let relay =
        |record| json!({ "type": "progress", "sessionId": "c", "data": { "agentId": "x1", "message": record } });
    repo.write(
        "relayed.jsonl",
        lines(&[&run.records[..1], &run.records.iter().map(relay).collect::<Vec<_>>()].concat()),
    );
    assert_eq!(assert_tells_the_story(&repo, "--traces relayed.jsonl", "Claude Code")[0]["subagent"], "x1");
}

#[test]
fn claude_codes_unknown_bookkeeping_leaves_nothing_unread() {
    let repo = Repo::new();
    let mut run = claude(&repo, "a");
    let bookkeeping = json!({ "type": "yet-to-be-invented", "sessionId": "a", "data": [1] });
    run.records.insert(1, bookkeeping.clone());
    run.save(&repo);
    repo.at_home(".claude/projects/-repo/empty.jsonl", lines(&[bookkeeping]));
    assert_tells_the_story(&repo, "", "Claude Code");
}

#[test]
fn what_the_user_types_during_a_turn_is_a_prompt_once() {
    let typed = "round the totals to whole cents";
    let attachment = |mode: &str, origin: &str| {
        let queued =
            json!({ "type": "queued_command", "commandMode": mode, "origin": { "kind": origin }, "prompt": typed });
        json!({ "type": "attachment", "sessionId": "a", "attachment": queued })
    };
    let removal = |reason: &str| json!({ "type": "queue-operation", "sessionId": "a", "operation": "remove", "reason": reason, "content": typed });
    for (between, prompts) in [
        (vec![attachment("prompt", "human")], 1),
        (vec![removal("absorbed_mid_turn")], 1),
        (vec![removal("absorbed_mid_turn"), attachment("prompt", "human")], 1),
        (vec![removal("withdrawn"), attachment("task-notification", "human"), attachment("prompt", "peer")], 0),
    ] {
        let repo = Repo::new();
        let mut run = repo.session("a");
        run.says("Go").reads("a").reads("a").records.extend(between);
        run.reads("a").reads("a").save(&repo);
        let scan = repo.json("scan --write");
        assert_eq!(scan["stored"]["new_prompts"], prompts);
        assert_eq!(scan["findings"].as_array().unwrap().len(), 1 - prompts, "only an unbroken loop is a finding");
    }
}

#[test]
fn codex_plain_and_compressed() {
    let repo = Repo::new();
    let at = stamp(repo.now());
    let record = |kind: &str, payload: Value| json!({ "timestamp": at, "type": kind, "payload": payload });
    let user = |text: &str| {
        record("response_item", json!({ "type": "message", "role": "user", "content": [{ "text": text }] }))
    };
    let mut records = vec![record("session_meta", json!({ "id": "s", "cwd": repo.root }))];
    let calls = [
        (
            "shell",
            json!({ "command": ["bash", "-lc", "docker build 1"] }),
            json!(json!({ "output": ERROR, "metadata": { "exit_code": 1 } }).to_string()),
        ),
        (
            "shell_command",
            json!({ "command": "docker build 2" }),
            json!(format!("Exit code: 1\nWall time: 1 seconds\nOutput:\n{ERROR}")),
        ),
        (
            "exec_command",
            json!({ "cmd": "docker build 3" }),
            json!([{ "text": format!("Chunk ID: a\nProcess exited with code 2\nOutput:\n{ERROR}") }]),
        ),
        ("exec_command", json!({ "cmd": "cat log" }), json!("Process exited with code 0\nOutput:\nExit code: 1")),
    ];
    for (id, (name, arguments, output)) in calls.into_iter().enumerate() {
        let id = format!("call_{id}");
        records.push(record(
            "response_item",
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() }),
        ));
        records
            .push(record("response_item", json!({ "type": "function_call_output", "call_id": id, "output": output })));
    }
    records.push(record("event_msg", json!({ "type": "turn_aborted", "reason": "interrupted" })));
    records.extend([user("<turn_aborted>Never mind the rest</turn_aborted>"), user(RULE)]);
    records.push(record("event_msg", json!({ "type": "user_message", "message": RULE })));
    repo.at_home(
        ".codex/archived_sessions/rollout-s.jsonl.zst",
        zstd::encode_all(lines(&records).as_bytes(), 1).unwrap(),
    );
    assert_tells_the_story(&repo, "", "Codex");
    repo.at_home(".codex/sessions/2025/06/15/rollout-s.jsonl", lines(&records));
    assert_tells_the_story(&repo, "", "Codex");
}

#[test]
fn gemini_as_a_log_and_as_a_document() {
    let repo = Repo::new();
    let at = stamp(repo.now());
    let message = |n: usize, status: &str| {
        let response = json!({ "output": format!("Output: {ERROR}\nExit Code: 1\nProcess Group PGID: {n}") });
        let call = json!({ "id": format!("c{n}"), "name": "run_shell_command", "args": { "command": format!("docker build {n}") },
            "status": status, "result": [{ "functionResponse": { "response": response } }] });
        json!({ "id": format!("m{n}"), "timestamp": at, "type": "gemini", "toolCalls": [call] })
    };
    let mut messages: Vec<Value> = (0..3).map(|n| message(n, "success")).collect();
    messages.push(json!({ "id": "i", "timestamp": at, "type": "info", "content": "Request cancelled." }));
    messages.push(json!({ "id": "u", "timestamp": at, "type": "user", "content": [{ "text": RULE }] }));
    let header = json!({ "sessionId": "s", "projectHash": "h", "startTime": at });
    let log = [
        vec![header.clone(), message(0, "executing")],
        messages.clone(),
        vec![json!({ "$set": { "messages": messages } })],
    ];
    repo.at_home(".gemini/tmp/app/chats/session-1.jsonl", lines(&log.concat()));
    assert_eq!(repo.titles(""), [""; 0]);
    repo.at_home(".gemini/projects.json", json!({ "projects": { repo.root.to_str().unwrap(): "app" } }).to_string());
    assert_tells_the_story(&repo, "", "Gemini CLI");

    repo.at_home(".gemini/projects.json", "{}");
    let document = format!("{:#}", json!({ "sessionId": "s", "projectHash": "h", "messages": messages }));
    repo.at_home(
        &format!(".gemini/tmp/{}/chats/session-1.json", hex::encode(Sha256::digest(repo.root.to_str().unwrap()))),
        &document,
    );
    let evidence = assert_tells_the_story(&repo, "", "Gemini CLI");
    assert!(
        evidence.iter().all(|one| document
            .lines()
            .nth(one["line"].as_u64().unwrap() as usize)
            .unwrap()
            .contains("\"id\": \"m"))
    );
}

#[test]
fn opencode_in_each_of_its_layouts() {
    let repo = Repo::new();
    let (info, root) =
        (json!({ "role": "assistant", "time": { "created": repo.now() * 1000 } }), repo.root.to_str().unwrap());
    let tool =
        |n: usize, state: Value| json!({ "type": "tool", "tool": "bash", "callID": format!("c{n}"), "state": state });
    let failed = |n| json!({ "status": "completed", "input": { "command": format!("docker build {n}") }, "output": ERROR, "metadata": { "exit": 1 } });
    let denial =
        format!("The user rejected permission to use this specific tool call with the following feedback: {RULE}");
    let mut parts: Vec<Value> = (0..3).map(|n| tool(n, failed(n))).collect();
    parts.push(tool(3, json!({ "status": "error", "input": { "command": "sudo x" }, "error": denial })));
    let session = json!({ "id": "s", "directory": root });

    repo.write(
        "export.json",
        format!("{:#}", json!({ "info": session, "messages": [{ "info": info, "parts": parts }] })),
    );
    assert_tells_the_story(&repo, "--traces export.json", "opencode");

    let store = repo.beside(".local/share/opencode");
    store.write("storage/session/p/s.json", session.to_string());
    store.write("storage/message/s/m.json", info.to_string().replacen('{', "{\"id\":\"m\",", 1));
    parts.iter().enumerate().for_each(|(n, part)| store.write(&format!("storage/part/m/{n}.json"), part.to_string()));
    assert_tells_the_story(&repo, "", "opencode");

    std::fs::remove_dir_all(store.root.join("storage")).unwrap();
    let database = rusqlite::Connection::open(store.root.join("opencode.db")).unwrap();
    let tables = "CREATE TABLE session (id, parent_id, directory); CREATE TABLE message (id, session_id, time_created, data);
        CREATE TABLE part (id, message_id, data); CREATE TABLE session_message (id, session_id, type, time_created, data);";
    database.execute_batch(tables).unwrap();
    database.execute("INSERT INTO session VALUES ('s', NULL, ?), ('t', NULL, '/elsewhere')", [root]).unwrap();
    database.execute("INSERT INTO message VALUES ('m', 's', 1, ?)", [info.to_string()]).unwrap();
    for (n, part) in parts.iter().enumerate() {
        database.execute("INSERT INTO part VALUES (?, 'm', ?)", [n.to_string(), part.to_string()]).unwrap();
    }
    assert_tells_the_story(&repo, "", "opencode");

    parts[3]["state"]["error"] = json!({ "type": "permission.rejected", "message": denial });
    let inline = json!({ "time": info["time"], "content": parts })
        .to_string()
        .replace("\"tool\":", "\"name\":")
        .replace("callID", "id");
    database.execute("DELETE FROM part", []).unwrap();
    database.execute("INSERT INTO session_message VALUES ('m', 's', 'assistant', 1, ?)", [inline]).unwrap();
    assert_tells_the_story(&repo, "", "opencode");
}

#[test]
fn the_documented_form_is_read_as_documented() {
    let repo = Repo::new();
    let page = include_str!("../../docs/transcripts.md");
    repo.write("mine.jsonl", page.split("```jsonl\n").nth(1).unwrap().split("```").next().unwrap());
    let scan = repo.json("scan --traces mine.jsonl --since all");
    assert_eq!(scan["sources"][0]["note"], "1 transcript (another agent 1): 1 run, 3 calls");
    assert_eq!(scan["sources"][0]["state"], "read");
    assert_eq!(strings(scan["findings"].as_array().unwrap(), "detector"), ["closure-anomaly", "user-correction"]);
}

/// A witness trace with one of everything.
pub fn witness(repo: &Repo, session: &str) {
    let mut events: Vec<(&str, Value)> = Vec::new();
    let mut call = |name: &str, print: usize, subagent: Option<&str>, class: Option<&str>| {
        let id = events.len().to_string();
        events.push(("tool_call", json!({ "phase": "started", "toolUseId": id, "name": name, "argsFingerprint": format!("{print:064}"), "subagentId": subagent })));
        events.push(("tool_call", json!({ "phase": "completed", "toolUseId": id, "name": name, "isError": class.is_some(), "failureClass": class, "subagentId": subagent })));
    };
    for n in 0..4 {
        call("grep", 0, None, None);
        call("web_fetch", n, Some("one"), Some("timeout"));
        call("bash", n, Some("two"), Some("policy-refusal"));
    }
    for n in 0..2 {
        events.push((
            "hook_decision",
            json!({ "hookEvent": "SubagentStart", "decision": "block", "reason": "too deep" }),
        ));
        let reason = format!("/etc/{n} is outside the roots");
        events.push(("hook_decision", json!({ "hookEvent": "PreToolUse", "decision": "block", "blockedTool": "read_file", "subagentId": "one", "reason": reason })));
    }
    events.push(("closure", json!({ "reason": "budget_exceeded" })));
    let at = stamp(repo.now());
    let records: Vec<Value> = (0..)
        .zip(events)
        .map(|(seq, (kind, payload))| json!({ "ts": at, "seq": seq, "kind": kind, "payload": payload }))
        .collect();
    repo.at_home(&format!(".afk/state/witness/{session}/trace.jsonl"), lines(&records));
}

#[test]
fn witness_traces_and_the_detectors_that_are_off_by_default() {
    let repo = Repo::new();
    witness(&repo, "one");
    witness(&repo, "two");
    let found = |options| -> Vec<String> {
        repo.cards(options).iter().map(|card| format!("{} {}", text(&card["detector"]), card["occurrences"])).collect()
    };
    assert_eq!(found(""), ["tool-failure-density 8", "closure-anomaly 2", "repeated-tool-use 2"]);
    assert_eq!(found("--only subagent-block"), ["subagent-block 4"]);
    assert!(found("--include-disabled").contains(&"subagent-read-denial 4".into()));
}

#[test]
fn entire_keeps_copies_in_a_branch() {
    let repo = Repo::new();
    let records = claude(&repo, "a").records;
    repo.git("checkout --orphan entire/checkpoints/v1");
    // The first copy ends between a call and its result.
    repo.commit(PERSON, "Checkpoint", &[("aa/1/0/full.jsonl", &lines(&records[..3])), ("aa/1/0/metadata.json", "{}")]);
    repo.commit(PERSON, "Checkpoint", &[("bb/2/0/full.jsonl", &lines(&records))]);
    repo.git("checkout main");
    let evidence = assert_tells_the_story(&repo, "", "Claude Code");
    assert_eq!(evidence[0]["file"], "entire/checkpoints/v1:bb/2/0/full.jsonl");
    assert_tells_the_story(&repo.cloned("clone", ""), "", "Claude Code");
    repo.wait_days(9);
    assert_eq!(repo.json("scan")["coverage"]["older"], 2);
}

#[test]
fn damage_is_counted_and_what_is_around_it_is_read() {
    let repo = Repo::new();
    let records = claude(&repo, "a").records;
    let huge = format!("{{\"type\":\"user\",\"image\":\"{}\"}}\n", "x".repeat(17 << 20));
    let lone = lines(&records[6..]).replace(RULE, "Never use \\ud83d here");
    let parts = [
        "\u{feff}",
        &lines(&records[..3]).replace('\n', "\r\n"),
        "{\"type\":\"us\n[]\n\n",
        &huge,
        "{\"type\":\"new\",\"message\":{}}\n",
        &lines(&records[3..6]),
        &lone,
        "{\"type\":\"assis",
    ];
    repo.write("t/a.jsonl", [parts.concat().as_bytes(), b"\xff"].concat());
    let scan = repo.json("scan --traces t");
    assert_eq!(scan["coverage"]["skipped"], json!({ "broken": 3, "unknown": 1, "oversized": 1 }));
    assert_eq!(
        strings(scan["findings"].as_array().unwrap(), "title"),
        ["`docker build` often fails", "Never use \u{fffd} here"]
    );
    assert_eq!(
        (&scan["sources"][0]["state"], &scan["findings"][0]["evidence"][0]["line"]),
        (&json!("partial"), &json!(10))
    );
}

#[test]
fn what_cannot_be_read_is_never_called_clean() {
    let repo = Repo::new();
    repo.improve("scan --traces nowhere").refusal("cannot read nowhere");
    assert_contains(&repo.improve("scan").success(), "none was found");
    let compressed = zstd::encode_all(lines(&claude(&repo, "a").records).as_bytes(), 1).unwrap();
    for (name, content, complaint) in [
        ("other.jsonl", &b"{\"role\":\"user\",\"text\":\"hi\"}\n"[..], "unrecognised format"),
        ("binary", b"\0\x01\xff", "unrecognised format"),
        ("cut.json", b"{\n \"sessionId\": \"s\", \"messages\": [", "cut or broken"),
        ("cut.jsonl.zst", &compressed[..compressed.len() / 2], "incomplete"),
        ("other.db", b"not a database, and long enough to tell", "not a database"),
    ] {
        repo.write(name, content);
        let said = repo.improve(&format!("scan --traces {name}")).success();
        assert!(said.contains(name) && said.contains(complaint) && !said.contains("No failure"), "{said}");
        assert_eq!(repo.list(&format!("scan --traces {name}"), "sources")[0]["state"], "failed");
    }
}

#[test]
fn a_large_transcript_reads_the_same_on_any_number_of_threads() {
    let repo = Repo::new();
    let padding = "output ".repeat(15_000);
    let mut run = repo.session("a");
    run.times(100, |run, n| run.call("Read", json!({ "n": n }), false, &padding).fails(&format!("deploy {n}"), ERROR))
        .save(&repo);
    let scan = |threads| {
        Output::of(repo.command(BINARY).args(["scan", "--since=all", "--json"]).env("RAYON_NUM_THREADS", threads))
            .success()
    };
    let one = scan("1");
    assert_eq!(one, scan("5"));
    let card = &serde_json::from_str::<Value>(&one).unwrap()["findings"][0];
    assert_eq!((&card["occurrences"], &card["evidence"][0]["line"]), (&json!(100), &json!(399)));
}
