//! Which typed prompts a scan keeps, and where they may go.

use serde_json::Value;

use crate::harness::*;

/// The prompts in the local ledger, oldest first.
fn stored_prompts(repo: &Repo) -> Vec<Value> {
    let private = repo.private();
    let files = private.git("ls-tree -r --object-only refs/improve/local/log events/prompt");
    let read = |blob: &str| serde_json::from_str(&private.git(&format!("cat-file blob {blob}"))).unwrap();
    let mut prompts: Vec<Value> = files.lines().map(read).collect();
    prompts.sort_by_key(|prompt| prompt["at"].to_string());
    prompts
}

#[test]
fn short_prompts_are_kept_and_long_ones_only_if_they_led_to_a_rewrite() {
    let repo = Repo::new();
    let long = |start: &str| format!("{start} {}", "because the reasons are many. ".repeat(12));
    let mut run = repo.session("a");
    run.says("Add totals to invoices").writes("total.py", DRAFT);
    run.says("yes, looks good, go ahead")
        .says("<command-message>review</command-message><command-name>/review</command-name>");
    run.says(&long("Explain the design")).says("run the linter with --token hunter2secret").works("make lint");
    run.says("add a footer as well").edits("total.py", "return result", "return result\n# the footer of totals");
    run.says(&long("Prices, not costs,")).says("yes").edits("total.py", "cost", "price").save(&repo);
    assert_eq!(repo.json("scan --write")["stored"]["new_prompts"], 3);
    assert_eq!(repo.json("scan --write")["stored"]["new_prompts"], 0);

    let prompts = stored_prompts(&repo);
    let rewrite = long("Prices, not costs,");
    let expected = ["run the linter with --token [redacted]", "add a footer as well", rewrite.trim()];
    assert_eq!(strings(&prompts, "text"), expected);
    assert_eq!(prompts.iter().map(|prompt| &prompt["led_to_rewrite"]).collect::<Vec<_>>(), [false, false, true]);
}

#[test]
fn a_prompt_stays_in_the_clone_even_when_transcripts_are_shared_and_a_purge_reaches_it() {
    let repo = Repo::new();
    repo.git("config improve.shareTranscripts true");
    repo.session("a").says("Add totals").works("make").says("ask zebulon about rounding").save(&repo);
    repo.improve("scan --write").success();
    let id = text(&stored_prompts(&repo)[0]["id"]).to_owned();
    assert_eq!(repo.json(&format!("show {id}"))["evidence"][0]["text"], "ask zebulon about rounding");
    repo.improve("capture").success();
    assert!(!repo.git("log -p --all").contains("zebulon"));

    repo.improve("purge --text zebulon").success();
    repo.improve("scan --write").success();
    assert_eq!(stored_prompts(&repo).len(), 0);
}
