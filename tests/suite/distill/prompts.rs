//! `distill --transcripts`: prompts go to the model when the user says so, and nowhere else.

use serde_json::{Value, json};

use super::{reply, rule};
use crate::harness::*;
use crate::models::cite;

const TYPED: [&str; 3] = ["zebulon wants drafts first", "zebulon says open a draft", "a draft please, for zebulon"];

/// Three sessions with the same request. In the first, the agent answers by rewriting lines that are then committed.
fn three_sessions() -> Repo {
    let repo = Repo::new();
    let mut first = repo.session("a");
    first.says("Add totals").writes("total.py", DRAFT).says(TYPED[0]).writes("total.py", FIXED).save(&repo);
    repo.commit(PERSON, "Add totals", &[("total.py", FIXED)]);
    repo.session("b").says("Add tax").works("make").says(TYPED[1]).works("make").save(&repo);
    let mut third = repo.session("c");
    third.says("Add fees").works("make").says(TYPED[2]).works("make").says("deploy with --token hunter2secret");
    third.works("make").save(&repo);
    repo
}

fn drafts(request: &str, quotes: &[&str]) -> Value {
    let evidence: Vec<Value> = quotes.iter().map(|quote| cite(request, quote)).collect();
    let mut reply = reply(json!([rule("drafts", "Open pull requests as drafts.", json!(evidence))]));
    reply["root_cause"] = "It forgets what zebulon wants.".into();
    reply
}

#[test]
fn without_the_flag_no_prompt_is_sent_even_if_transcripts_are_shared() {
    for is_shared in [false, true] {
        let repo = three_sessions();
        repo.git(&format!("config improve.shareTranscripts {is_shared}"));
        repo.session("d").says("Add").denies("no, zebulon never wants mocks in the tests").works("make").save(&repo);
        repo.commit(PERSON, "Instruct", &[("AGENTS.md", "- Keep totals in cents.\n")]);
        repo.note("Money is in cents");
        repo.improve("scan --write --include-disabled").success();
        let packets = ["distill --dry-run", "review --judge --dry-run", "refine AGENTS.md --dry-run"];
        for command in packets {
            let sent = repo.improve(command).success();
            assert!(sent.contains("End of evidence") && !sent.contains("zebulon"), "{command}: {sent}");
        }
        assert_contains(&repo.request(), "your prompts, which only --transcripts sends");
        for finding in strings(&repo.list("agenda --all", "items"), "id") {
            assert!(!repo.improve(&format!("distill {finding} --dry-run")).success().contains("zebulon"));
        }
    }
}

#[test]
fn three_sessions_make_a_rule_and_no_ref_holds_their_words() {
    let repo = three_sessions();
    let shown = repo.improve("distill --transcripts --dry-run").success();
    assert!(shown.contains("--token [redacted]") && !repo.private().root.exists(), "{shown}");
    repo.model_replies(&[&drafts(&shown, &TYPED[..2]), &drafts(&shown, &TYPED)]);
    let run = repo.json("distill --transcripts");
    assert_eq!(repo.model_calls()[0], shown);
    assert_contains(&repo.model_calls()[1], "it cites 0 independent changes and 2 sessions");
    assert_eq!(run["lessons"][0]["support"]["sessions"], 3);
    assert_contains(&repo.git(&format!("log -1 {}", text(&run["branch"]))), "asked for in 3 sessions");
    assert!(!repo.git("cat-file --batch-all-objects --batch").contains("zebulon"));
}

#[test]
fn a_run_that_sends_prompts_is_not_carried_on_without_the_flag() {
    let repo = three_sessions();
    repo.note("Money is in cents");
    repo.improve("distill --transcripts --request ../request.md").success();
    repo.write("../reply.json", "no JSON");
    let next = "distill --response ../reply.json --request ../again.md";
    repo.improve(next).refusal("sends your prompts");
    repo.improve(&format!("{next} --transcripts")).success();
    repo.model_replies(&[&json!({ "outcome": "insufficient_evidence" })]);
    repo.improve("distill").success();
    assert!(!repo.model_calls()[0].contains("zebulon"));
}

#[test]
fn a_purged_prompt_is_not_read_again_from_its_transcript() {
    let repo = three_sessions();
    repo.improve("scan --write").success();
    repo.improve("purge --text zebulon").success();
    let shown = repo.improve("distill --transcripts --dry-run").success();
    assert!(shown.contains("deploy with") && !shown.contains("zebulon"), "{shown}");
}

#[test]
fn the_agenda_counts_prompts_until_a_run_with_the_flag_has_sent_them() {
    let repo = three_sessions();
    repo.note("Money is in cents");
    repo.improve("scan --write").success();
    repo.model_replies(&[&json!({ "outcome": "insufficient_evidence" })]);
    repo.improve("distill").success();
    let line = "Not read by a model: 4 prompts (run: git improve distill --transcripts)\n";
    assert_contains(&repo.improve("agenda").success(), line);
    assert!(!repo.improve("agenda --format md").success().contains("4 prompts"));
    repo.improve("distill --transcripts").success();
    assert_eq!(repo.json("agenda")["unread_by_model"]["prompts"], 0);
}
