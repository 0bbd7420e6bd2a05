//! Evidence that takes several packets, and what goes into a packet.

use serde_json::{Value, json};

use super::{reply, rule};
use crate::comments::{comment, with};
use crate::harness::*;
use crate::models::cite;

const NO_PAUSES: &str = "Wait for a condition, never for a fixed time.";
const NOTHING: &str = r#"{"outcome": "insufficient_evidence"}"#;
const NEXT: &str = "distill --response ../reply.json --request ../request.md";

/// Six pull requests, with a fix each that no detector takes for a habit. A packet has room for two.
fn three_packets() -> Repo {
    let repo = Repo::new();
    for (number, name) in (1..).zip(["alpha", "bravo", "delta", "gamma", "kappa", "omega"]) {
        let file = |delay: &str| format!("{DRAFT}{name}_{} = {delay}\n", "x".repeat(100));
        let path = format!("{name}.py");
        repo.corrected_pull(number, &[(&path, &file(&format!("pause{number}")))], &[(&path, &file("ready"))]);
    }
    repo.git("config improve.packetBytes 1000");
    repo
}

fn lesson(request: &str, quote: &str) -> Value {
    reply(json!([rule("no-pauses", NO_PAUSES, json!([cite(request, quote)]))]))
}

fn merged(lessons: &[&str]) -> Value {
    let evidence: Vec<Value> = lessons.iter().map(|id| json!({ "id": id, "quote": "Wait for a condition" })).collect();
    reply(json!([rule("no-pauses", NO_PAUSES, json!(evidence))]))
}

fn pauses_in(request: &str) -> Vec<u32> {
    (1..=6).filter(|number| request.contains(&format!("pause{number}"))).collect()
}

impl Repo {
    /// Hands in a reply, and returns the next request.
    fn answer(&self, reply: impl ToString) -> String {
        self.write("../reply.json", reply.to_string());
        assert_eq!(self.json(NEXT)["waiting"], true);
        self.read("../request.md")
    }
}

#[test]
fn packets_go_newest_first_and_code_counts_what_the_merged_lessons_cite() {
    let repo = three_packets();
    let shown = repo.improve("distill --dry-run").success();
    let first = repo.request();
    let second = repo.answer(lesson(&first, "pause6"));
    let third = repo.answer(NOTHING);
    assert_eq!([&first, &second, &third].map(|request| pauses_in(request)), [[5, 6], [3, 4], [1, 2]]);
    assert_eq!(shown, format!("{first}\n{second}\n{third}"));
    assert_contains(&third, "This is packet 3 of 3");

    let merge = repo.answer(lesson(&third, "pause1"));
    assert_contains(&merge, "[L2] target_repo_convention; fixed in 1 change; last seen on");
    assert_contains(&repo.answer(merged(&["L1", "L1"])), "it cites 1 independent change");
    let run = repo.respond(merged(&["L1", "L2"]));
    assert_eq!(run["rules"][0]["source_ref"], json!(["#6", "#1"]), "{run:#}");
    assert_eq!(run["lessons"][0]["support"]["changes"], 2);
    assert_eq!((&run["packets"], &run["usage"]["calls"]), (&json!(3), &json!(5)));
    assert_eq!(run["included"], json!([{ "what": "corrections", "count": 6 }]));
    assert_contains(&repo.git(&format!("log -1 {}", text(&run["branch"]))), "fixed in 2 changes");
    assert_eq!(repo.workshops(), "");
}

#[test]
fn a_reply_may_cite_only_its_own_packet_and_is_not_taken_twice() {
    let repo = three_packets();
    let first = repo.request();
    let digest = &first.split_once("## Evidence (packet ").unwrap().1[..16];
    let second = repo.answer(with(lesson(&first, "pause6"), json!({ "packet": digest })));
    repo.improve(NEXT).refusal("digest mismatch");
    assert_eq!(repo.request(), second);
    assert_contains(&repo.answer(lesson(&first, "pause6")), "which is not in the packet");
}

#[test]
fn a_reply_is_kept_when_no_file_was_named_for_the_next_request() {
    let repo = three_packets();
    repo.write("../reply.json", lesson(&repo.request(), "pause6").to_string());
    repo.improve("distill --response ../reply.json").refusal("the reply is kept");
    assert_eq!(pauses_in(&repo.request()), [3, 4]);
}

#[test]
fn the_budget_leaves_out_the_oldest_and_says_so() {
    let repo = three_packets();
    repo.git("config improve.maxCalls 6");
    repo.model_replies(&[&NOTHING]);
    let run = repo.json("distill");
    assert_eq!(pauses_in(&repo.model_calls().concat()), [3, 4, 5, 6]);
    assert_eq!(run["excluded"], json!([{ "what": "corrections, past the limit of improve.maxCalls", "count": 2 }]));
    assert_eq!((&run["outcome"], repo.model_calls().len()), (&json!("insufficient_evidence"), 2));
}

#[test]
fn a_run_that_fails_part_way_goes_on_with_no_call_repeated() {
    let repo = three_packets();
    let shown = repo.improve("distill --dry-run").success();
    let replies = [lesson(&shown, "pause6"), lesson(&shown, "pause3"), merged(&["L1", "L2"])];
    for (name, reply) in ["first", "second", "merged"].into_iter().zip(replies) {
        repo.write(&format!("../{name}"), reply.to_string());
    }
    repo.script_model(&format!(
        "case $n in 1) cat first;; 2) exit 1;; 3) cat second;; 4) echo '{NOTHING}';; 5|6) echo no;; *) cat merged;; esac"
    ));
    repo.improve("distill").refusal("did not answer packet 2 of 3");
    repo.improve("distill").refusal("did not answer the request to merge");
    assert_eq!(repo.json("distill")["rules"][0]["source_ref"], json!(["#6", "#3"]));
    assert_eq!(repo.model_calls().len(), 7);
}

#[test]
fn a_model_that_cannot_answer_the_first_packet_gets_no_other() {
    let repo = three_packets();
    repo.model_replies(&[&"I cannot help with that."]);
    let run = repo.json("distill");
    assert_eq!((&run["outcome"], &run["packets"], repo.model_calls().len()), (&json!("rejected"), &json!(1), 2));
}

#[test]
fn what_no_model_has_read_goes_first_the_next_time() {
    let repo = Repo::new();
    for name in ["oldest", "middle", "newest"] {
        repo.wait_days(1);
        repo.note(&format!("The {name} lesson {}", "is long ".repeat(52)));
    }
    repo.git("config improve.packetBytes 1000");
    repo.git("config improve.maxCalls 1");
    repo.model_replies(&[&"no", &NOTHING]);
    for _ in 0..4 {
        repo.improve("distill").success();
    }
    for (request, name) in repo.model_calls().iter().zip(["newest", "newest", "middle", "oldest"]) {
        assert_contains(request, &format!("The {name} lesson"));
    }
    assert_eq!(repo.events("read").len(), 3);
}

#[test]
fn a_packet_shows_where_a_long_line_changed_and_only_the_instructions_that_bear_on_it() {
    let repo = Repo::new();
    let instructions = "- Keep every invoice total in cents.\n- Releases are tagged on Fridays by the captain.\n\n\
        ## Before a commit\n\n```sh\nmake invoice\nmake cents\n```\n";
    repo.commit(PERSON, "Instruct", &[("AGENTS.md", instructions)]);
    let file = |end: &str| format!("{DRAFT}x = f({}invoice, {end})\n", "argument, ".repeat(40));
    repo.corrected_pull(1, &[("a.py", &file("dollars"))], &[("a.py", &file("cents"))]);
    let request = repo.request();
    for part in ["invoice, dollars)", "invoice, cents)", "Keep every invoice total", "about something else: 1"] {
        assert_contains(&request, part);
    }
    assert_contains(&request, "* Before a commit: make invoice; make cents\n");
    assert!(!request.contains("Fridays"));
}

#[test]
fn a_sentence_with_no_check_says_how_common_its_ban_is_at_head() {
    let repo = Repo::new();
    let code = "print(a)\nprint(b)\nsprint(c)\nlog(d)\n";
    repo.commit(PERSON, "Add", &[("a.py", code), ("b.js", code)]);
    repo.note("Use log, and not print");
    let sentence = rule("no-print", "Call `log()`, never `print()`.", json!([cite(&repo.request(), "Use log")]));
    for said in [json!({ "bans": ["print()", "unnamed"] }), json!({ "helpers": ["log"] })] {
        let run = repo.respond(reply(json!([with(with(sentence.clone(), json!({ "applies_to": ["*.py"] })), said)])));
        let note = "In the files that it covers at HEAD, `print()` is on 2 lines.";
        assert_contains(&run["items"][0]["notes"].to_string(), note);
        assert_contains(&repo.git(&format!("log -1 {}", text(&run["branch"]))), note);
    }
}

#[test]
fn the_agenda_counts_the_requests_that_no_model_has_answered() {
    let repo = Repo::new();
    assert!(!repo.improve("agenda").success().contains("by a model"));
    let bodies = ["The retry count here is too low", "This helper belongs beside its caller", "LGTM"];
    let comments: Vec<Value> = (1..).zip(bodies).map(|(id, body)| comment(id, 7, body)).collect();
    repo.capture_comments(json!(comments).to_string());
    repo.note("Money is in cents");
    let line = "Not read by a model: 2 comments, 1 note (run: git improve distill)\n";
    assert_contains(&repo.improve("agenda").success(), line);

    repo.request();
    repo.respond("I cannot help with that.");
    assert_contains(&repo.improve("agenda").success(), line);
    repo.request();
    repo.respond(NOTHING);
    assert!(!repo.improve("agenda").success().contains("by a model"));

    repo.note("Dates are in UTC");
    assert_eq!(repo.json("agenda")["unread_by_model"], json!({ "comments": 0, "notes": 1, "prompts": 0 }));
}
