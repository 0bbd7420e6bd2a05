//! Which comments, prompts and notes make a convention, and how it keeps its id.

use serde_json::{Value, json};

use super::{comment, with};
use crate::harness::*;

const STAR_IMPORTS: [&str; 3] =
    ["nit: please remove the star imports.", "No star imports", "Could you expand this star import?"];

/// A comment on a line of code, made on the day of the month that has the pull request's number.
fn inline(pr: u32, body: &str) -> Value {
    let at = format!("2025-06-{pr:02}T09:00:00Z");
    with(comment(pr, pr, body), json!({ "path": "a.py", "line": 1, "created_at": at }))
}

fn review(repo: &Repo, first_pr: u32, bodies: &[&str]) {
    let comments: Vec<Value> = (first_pr..).zip(bodies).map(|(pr, body)| inline(pr, body)).collect();
    repo.capture_comments(json!(comments).to_string());
}

/// Records a session for each prompt, in which the agent changes nothing in answer.
fn type_in_sessions(repo: &Repo, prompts: &[&str]) {
    for (number, prompt) in prompts.iter().enumerate() {
        repo.session(&format!("session{number}")).says("Add a cart").says(prompt).save(repo);
    }
    repo.improve("scan --write --since all").success();
}

fn near_misses(repo: &Repo) -> Vec<Value> {
    repo.list("agenda --rejected", "rejected")
}

#[test]
fn one_request_in_other_words_is_one_convention_and_the_most_repeated_is_first() {
    let repo = Repo::new();
    review(&repo, 1, &["Never log request bodies.", "The retry count is too low.", "Why is the cache cleared?"]);
    review(&repo, 4, &STAR_IMPORTS);
    assert_eq!(strings(&repo.conventions(), "title"), ["No star imports", "Never log request bodies."]);
    assert_eq!(repo.conventions()[0]["occasions"], 3);
}

#[test]
fn many_comments_in_two_pull_requests_are_too_few() {
    let repo = Repo::new();
    let comments: Vec<Value> =
        (1..=6).map(|id| with(inline(1 + id % 2, "Remove the star import."), json!({ "id": id }))).collect();
    assert_eq!(repo.capture_comments(json!(comments).to_string())["new"], 6);
    assert_eq!(repo.conventions(), Vec::<Value>::new());
}

#[test]
fn comments_that_share_only_a_subject_are_a_near_miss() {
    let repo = Repo::new();
    review(&repo, 1, &["The port binding has a socket handle", "Is this a port binding?", "Which socket handle?"]);
    assert_eq!(repo.conventions(), Vec::<Value>::new());
    assert_contains(text(&only(near_misses(&repo))["reason"]), "share some words");
}

#[test]
fn different_rules_on_one_subject_do_not_hide_each_other() {
    let repo = Repo::new();
    review(&repo, 1, &["Always use tabs in build scripts.", "Never use tabs in build scripts."]);
    let notes = [repo.note("Keep fixtures in the tests folder"), repo.note("Keep fixtures out of the tests folder")];
    let ids = strings(&repo.conventions(), "id");
    assert_eq!(ids.len(), 4);
    assert!(notes.iter().all(|note| ids.contains(note)));
}

#[test]
fn what_a_program_signs_under_a_persons_login_is_no_convention() {
    let repo = Repo::new();
    let signed = STAR_IMPORTS.map(|body| format!("{body} Always sort imports.\n\n_— posted by Lintwise 3_"));
    review(&repo, 1, &signed.each_ref().map(String::as_str));
    assert_eq!(repo.conventions(), Vec::<Value>::new());
}

#[test]
fn a_decision_survives_newer_and_older_members() {
    let repo = Repo::new();
    review(&repo, 11, &STAR_IMPORTS);
    let id = repo.top_finding();
    review(&repo, 21, &["Star imports again."]);
    assert_eq!(repo.top_finding(), id);
    repo.improve(&format!("triage {id} --status dismissed --note 'The linter has it'")).success();
    review(&repo, 1, &["Avoid star imports.", "Star imports hide names"]);
    let item = only(repo.list("agenda --status all", "items"));
    assert_eq!((text(&item["id"]), text(&item["status"]), &item["occasions"]), (&*id, "dismissed", &json!(6)));
}

#[test]
fn a_merged_rule_still_answers_a_group_that_gains_an_older_member() {
    let repo = Repo::new();
    review(&repo, 11, &STAR_IMPORTS);
    repo.commit(PERSON, "Add a module", &[("a.py", "import os\n")]);
    let id = repo.top_finding();
    repo.propose_and_merge(&id);
    review(&repo, 1, &["Star imports hide names"]);
    let item = only(repo.list("agenda --class convention --status all", "items"));
    assert_eq!((text(&item["id"]), item["answered_by"].is_object()), (&*id, true));
}

#[test]
fn a_stated_rule_keeps_the_id_that_the_first_release_gave_its_comment() {
    let repo = Repo::new();
    review(&repo, 1, &["This logs a card number. We never log request bodies."]);
    assert_eq!(repo.top_finding(), "649a816a0256");
}

#[test]
fn a_note_gathers_the_comments_that_ask_for_it() {
    let repo = Repo::new();
    let id = repo.note("Do not use star imports");
    review(&repo, 1, &STAR_IMPORTS[..2]);
    let item = only(repo.conventions());
    assert_eq!((text(&item["id"]), text(&item["title"])), (&*id, "Do not use star imports"));
    assert_eq!(item["support"], "noted by someone; asked by maintainer in #1, #2");
}

#[test]
fn repeated_prompts_are_a_near_miss_until_a_review_asks_for_the_same() {
    let repo = Repo::new();
    type_in_sessions(&repo, &["drop the star imports, sesame"; 3]);
    assert_eq!(repo.conventions(), Vec::<Value>::new());
    assert_contains(text(&only(near_misses(&repo))["reason"]), "typed in 3 sessions");

    review(&repo, 1, &["Drop the star imports."]);
    let item = only(repo.conventions());
    assert_eq!(item["title"], "Drop the star imports.");
    assert_eq!(item["asked"], json!({ "sessions": 3, "reviews": 1 }));
    repo.improve("capture").success();
    assert_eq!(repo.events("finding"), Vec::<Value>::new());
}

#[test]
fn repeated_prompts_are_a_convention_once_three_led_to_a_rewrite() {
    let repo = Repo::new();
    for (name, is_rewritten, conventions) in [("a", false, 0), ("b", true, 0), ("c", true, 0), ("d", true, 1)] {
        let (mut run, path) = (repo.session(name), format!("{name}.py"));
        run.says("Add a cart").writes(&path, DRAFT).says("use the price, and not the cost");
        if is_rewritten {
            run.edits(&path, "result += item.cost", "result += item.price");
        }
        run.save(&repo);
        repo.improve("scan --write --since all").success();
        assert_eq!(repo.conventions().len(), conventions, "after session {name}");
    }
}

#[test]
fn prompts_do_not_take_a_convention_out_of_the_teams_report() {
    let repo = Repo::new();
    review(&repo, 1, &STAR_IMPORTS);
    let id = repo.top_finding();
    type_in_sessions(&repo, &["no star imports, sesame"]);
    let item = only(repo.conventions());
    assert_eq!((text(&item["id"]), &item["occasions"]), (&*id, &json!(4)));
    let report = repo.improve("agenda --format md --all").success();
    assert_contains(&report, "No star imports");
    assert!(!report.contains("sesame"));
}

#[test]
fn a_prompt_that_states_a_rule_is_one_private_convention() {
    let repo = Repo::new();
    type_in_sessions(&repo, &["Looks good. From now on open pull requests as drafts."]);
    assert_eq!(only(repo.conventions())["title"], "From now on open pull requests as drafts.");
    assert!(!repo.improve("agenda --format md --all").success().contains("drafts"));

    let mut stopped = repo.session("stopped");
    stopped.says("Add a cart").says("[Request interrupted by user]").says("No, never edit the lock file").save(&repo);
    repo.improve("scan --write --since all").success();
    assert_eq!(repo.conventions().len(), 2, "what a scan found is listed twice");
}
