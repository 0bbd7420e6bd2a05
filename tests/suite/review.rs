//! `review`: the figures, the judgement, and a scheduled job that never repeats itself.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::*;
use crate::models::entry_with;

fn action(kind: &str, topic: &str, cited: &str) -> Value {
    json!({ "kind": kind, "topic": topic, "title": format!("A {kind} on {topic}"), "detail": "Because.", "citations": [{ "id": cited }] })
}

fn verdict(actions: &[Value]) -> Value {
    json!({ "verdict": "needs-steering", "summary": "Hm.", "citations": [{ "id": "overall", "quote": "baseline" }], "actions": actions })
}

impl Repo {
    fn judged(&self, actions: &[Value]) -> Value {
        self.model_replies(&[&verdict(actions)]);
        self.json("review --judge")
    }

    fn follow_ups(&self) -> Vec<Value> {
        self.list("agenda --class follow-up --status all", "items")
    }

    fn newest_correction(&self) -> String {
        text(&self.corrections()[0]["id"]).into()
    }

    fn clean_pulls(&self, numbers: std::ops::Range<u32>) {
        for number in numbers {
            self.open_pull(number, || {
                drop(self.commit(AGENT, "Draft", &[(&format!("e2e/flow{number}.spec.ts"), &test_file(number, false))]))
            });
            self.squash(number);
        }
    }
}

#[test]
fn the_figures_need_no_model_and_call_none() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=3);
    repo.wait_days(31);
    repo.corrected_pull(4, &[("app/cart.py", DRAFT)], &[("app/cart.py", FIXED)]);
    repo.clean_pulls(5..8);
    repo.model_replies(&[&verdict(&[])]);
    let review = repo.json("review --since 35d");
    let figures = |period: &Value| {
        ["agent_changes", "corrected_changes", "agent_lines", "corrected_lines"]
            .map(|field| period[field].as_u64().unwrap())
    };
    assert_eq!((figures(&review["baseline"]), figures(&review["window"])), ([3, 3, 39, 3], [4, 1, 41, 1]));
    assert_eq!(review["window"]["by_area"]["app/"]["corrected_per_thousand"], 200.0);
    assert_eq!(figures(&review["window"]["by_agent"]["Claude Code"]), [4, 1, 41, 1]);
    assert_eq!(figures(&repo.json("review --since 35d app")["window"]), [1, 1, 5, 1]);
    assert_eq!((&review["verdict"], repo.model_calls().len()), (&Value::Null, 0));
    assert_eq!((&review["published"], repo.git("for-each-ref refs/improve")), (&json!(false), String::new()));
    let review = repo.json("review --since 35d --judge");
    let stored = only(repo.events("review"));
    for field in ["scope", "trigger", "window", "baseline", "included", "excluded", "verdict", "actions"] {
        assert_eq!(stored.get(field), Some(&review[field]), "{field}");
    }
    assert_contains(&repo.improve("review --since 35d").success(), "3 of 3 (100%)");
}

#[test]
fn what_was_tried_is_followed_to_its_outcome() {
    let outcomes = |repo: &Repo| strings(&repo.list("review", "interventions"), "outcome");
    let repo = Repo::new();
    repo.sleepy_pulls(1..=5);
    let branch = repo.json(&format!("propose {}", repo.top_finding()))["branch"].clone();
    assert_eq!(outcomes(&repo), ["open"]);
    repo.git(&format!("merge {}", text(&branch)));
    assert_eq!(outcomes(&repo), ["too_early"]);
    repo.clean_pulls(6..16);
    assert_eq!(outcomes(&repo), ["helped"]);

    let repo = Repo::new();
    repo.sleepy_pulls(1..=4);
    let written = repo.commit(PERSON, "Instruct", &[("CLAUDE.md", "- Never sleep in a test.\n")]);
    repo.git("mv CLAUDE.md AGENTS.md");
    repo.sleepy_pulls(5..=6);
    let tried = only(repo.list("review", "interventions"));
    assert_eq!(
        (text(&tried["outcome"]), text(&tried["commit"]), text(&tried["place"])),
        ("recurred", &*written, "AGENTS.md:1")
    );
}

#[test]
fn a_false_citation_goes_back_once_and_then_voids_the_reply() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=2);
    repo.model_replies(&[&verdict(&[action("task", "real", "overall"), action("task", "made-up", "0123456789ab")])]);
    let output = repo.improve("review --auto");
    assert_contains(&output.stderr, "warning: the model's reply was rejected");
    output.success();
    assert_eq!((&only(repo.events("review"))["rejection"]["kind"], repo.follow_ups().len()), (&json!("unknown_id"), 0));
    assert_eq!((&repo.json("review --auto")["published"], repo.model_calls().len()), (&json!(false), 2));
}

#[test]
fn a_reply_to_another_packet_or_a_changed_packet_is_an_error() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=2);
    repo.improve("review --request ../request.md").success();
    repo.write(
        "../reply.json",
        json!({ "packet": "0123456789abcdef", "verdict": "insufficient-evidence" }).to_string(),
    );
    repo.improve("review --response ../reply.json").refusal("digest mismatch");
    repo.improve("review --request ../request.md").success();
    repo.private().git("worktree add --detach ../../../../inside refs/improve/local/workshop/review");
    let inside = repo.beside("inside");
    let commit =
        inside.commit(PERSON, "Tamper", &[("pinned.json", &inside.read("pinned.json").replace("waitForTimeout", "x"))]);
    repo.private().git(&format!("update-ref refs/improve/local/workshop/review {commit}"));
    repo.write("../reply.json", verdict(&[]).to_string());
    repo.improve("review --response ../reply.json").refusal("does not match the digest");
    assert_eq!(repo.events("review"), Vec::<Value>::new());
}

#[test]
fn a_topic_is_one_item_and_stays_as_a_person_left_it() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=2);
    let first = repo.newest_correction();
    repo.judged(&[action("task", "Flaky Waits", &first), action("question", "flaky-waits", "overall")]);
    assert_eq!(repo.judged(&[action("task", "flaky_waits", &first)])["actions"], json!([]));
    let id = text(&only(repo.follow_ups())["id"]).to_owned();
    assert_contains(&repo.model_calls()[0], "topic flaky-waits, open");

    // This review's evidence is older than the decision, though it arrives later.
    repo.sleepy_pulls([3]);
    repo.improve("review --request ../request.md").success();
    repo.improve(&format!("triage {id} --status resolved --note 'we fixed the fixture'")).success();
    repo.write("../reply.json", verdict(&[action("task", "flaky-waits", &repo.newest_correction())]).to_string());
    repo.improve("review --response ../reply.json").success();
    assert_eq!(only(repo.follow_ups())["status"], "resolved");

    repo.sleepy_pulls([4]);
    repo.judged(&[action("task", "flaky-waits", &repo.newest_correction())]);
    assert_contains(&repo.model_calls()[0], "we fixed the fixture");
    assert_eq!(only(repo.follow_ups())["status"], "regressed");
    repo.judged(&[action("withdrawal", "flaky-waits", "overall")]);
    let item = only(repo.follow_ups());
    assert!(item["status"] == "resolved" && text(&item["detail"]).starts_with("Withdrawn"), "{item:#}");
}

#[test]
fn guidance_waits_for_its_task_and_reaches_distill_once() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=2);
    let cited = repo.newest_correction();
    let states = || {
        let mut handoffs = repo.list("review", "handoffs");
        handoffs.sort_by_key(|handoff| handoff["topic"].to_string());
        strings(&handoffs, "state")
    };
    repo.judged(&[action("task", "a", &cited), action("guidance", "a", &cited), action("guidance", "b", &cited)]);
    assert_eq!(states(), ["pending", "ready"]);
    repo.model_replies(&[&json!({ "outcome": "insufficient_evidence" })]);
    repo.improve("distill").success();
    let request = repo.model_calls().remove(0);
    assert!(request.contains("A guidance on b") && !request.contains("A guidance on a"));
    assert_eq!(entry_with(&request, "waitForTimeout(200)"), cited);
    repo.improve(&format!("triage {} --status resolved", text(&only(repo.follow_ups())["id"]))).success();
    repo.judged(&[action("guidance", "a", &cited), action("guidance", "b", &cited)]);
    assert_eq!(states(), ["cancelled", "delivered"]);
}

#[test]
fn two_automatic_runs_publish_once_and_a_third_calls_nothing() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=2);
    repo.write("../reply", verdict(&[action("task", "waits", "overall")]).to_string());
    // Neither answers until both have pinned their evidence.
    repo.script_model("until [ -d calls/2 ]; do sleep 0.05; done; cat reply");
    let start = || repo.command(BINARY).args(["review", "--auto", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let finish = |run: std::process::Child| {
        serde_json::from_slice::<Value>(&run.wait_with_output().unwrap().stdout).unwrap()["published"] == true
    };
    let [first, second] = [start(), start()].map(finish);
    assert!(first != second);
    assert_eq!((repo.events("review").len(), repo.events("action").len(), repo.workshops()), (1, 1, String::new()));

    repo.wait_days(40);
    repo.commit(PERSON, "Unrelated", &[("notes.txt", "x\n")]);
    repo.clean_pulls(3..4);
    assert_contains(&repo.improve("review --auto").success(), "No new outcomes");
    assert_eq!(repo.model_calls().len(), 2);
    repo.sleepy_pulls([4, 5]);
    assert_eq!(repo.json("review --judge")["published"], true);
    let run = repo.json("review --auto");
    assert_eq!(
        (&run["published"], &run["trigger"]["new_outcomes"], repo.model_calls().len()),
        (&json!(true), &json!(2), 4)
    );
}

#[test]
fn a_failed_publication_is_finished_without_another_call() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=2);
    repo.script_model("exit 1");
    assert_eq!(repo.json("review --auto")["rejection"]["kind"], "crash");
    repo.model_replies(&[&verdict(&[action("task", "waits", "overall")])]);
    // The ledger becomes unwritable while the model thinks.
    let tip = repo.ledger_tip();
    repo.script_model("git -C repo update-ref refs/improve/log HEAD; cat reply1");
    assert_eq!(repo.improve("review --auto").code, Some(2));
    repo.git(&format!("update-ref refs/improve/log {tip}"));
    assert_eq!(repo.json("review --auto")["published"], true);
    assert_eq!((repo.model_calls().len(), repo.follow_ups().len(), repo.workshops()), (1, 1, String::new()));
}

#[test]
fn guidance_that_does_not_fit_waits_for_the_next_distill() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=2);
    let mut actions = ["a", "b"].map(|topic| action("guidance", topic, &repo.newest_correction()));
    actions.iter_mut().for_each(|action| action["detail"] = "Because. ".repeat(100).into());
    repo.judged(&actions);
    repo.git("config improve.packetBytes 12000");
    repo.model_replies(&[&json!({ "outcome": "insufficient_evidence" })]);
    (0..2).for_each(|_| drop(repo.improve("distill").success()));
    let sent = repo.model_calls().concat();
    assert_eq!(["a", "b"].map(|topic| sent.matches(&format!("A guidance on {topic}")).count()), [1, 1]);
}

#[test]
fn a_wrapped_sentence_is_dated_and_shown_on_one_line() {
    for newline in ["\n", "\r\n"] {
        let repo = Repo::new();
        repo.sleepy_pulls(1..=4);
        let page = "- Never sleep\n  in a test.\n".replace('\n', newline);
        let written = repo.commit(PERSON, "Instruct", &[("AGENTS.md", &page)]);
        repo.sleepy_pulls(5..=6);
        let is_followed = || {
            let tried = only(repo.list("review", "interventions"));
            assert_eq!((text(&tried["title"]), text(&tried["commit"])), ("Never sleep in a test.", &*written));
        };
        is_followed();
        let staged = repo.propose_and_merge(&repo.top_finding());
        assert_contains(text(&staged["items"][0]["notes"][0]), "says \"Never sleep in a test.\"");
        is_followed();
    }
}
