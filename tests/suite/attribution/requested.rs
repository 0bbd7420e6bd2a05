//! Fixes that the user asked for by typing, as transcripts and hooks show them.

use serde_json::{Value, json};

use crate::harness::*;
use crate::scan::Session;

const REQUEST: &str = "no, use httpGet instead of fetch";
const NAMES: [&str; 9] = ["orders", "carts", "users", "prices", "stock", "taxes", "refunds", "coupons", "parcels"];

fn loader(name: &str, call: &str) -> String {
    let mut lines = vec![format!("export async function load_{name}(id: string) {{")];
    lines.extend((0..8).map(|field| format!("  const {name}{field} = lookUp(id, {field});")));
    lines.push(format!("  const response = await {call}(`/api/{name}/${{id}}`);"));
    lines.push(format!("  return parse_{name}(response);\n}}\n"));
    lines.join("\n")
}

fn path(name: &str) -> String {
    format!("src/{name}.ts")
}

/// A session in which the agent writes a loader that calls `fetch`.
fn drafting(repo: &Repo, name: &str) -> Session {
    repo.wait_days(2);
    let mut run = repo.session(name);
    run.says(&format!("Add a loader for {name}")).writes(&path(name), &loader(name, "fetch"));
    run
}

fn corrected_by_typing(repo: &Repo, name: &str, author: &str) {
    drafting(repo, name).says(REQUEST).edits(&path(name), "await fetch(", "await httpGet(").save(repo);
    repo.commit(author, &format!("Load {name}"), &[(&path(name), &loader(name, "httpGet"))]);
}

fn with_five_sessions(author: &str) -> Repo {
    let repo = Repo::new();
    for name in &NAMES[..5] {
        corrected_by_typing(&repo, name, author);
    }
    repo
}

fn turn(repo: &Repo, name: &str, call: &str) {
    repo.improve("capture --snapshot --begin --agent claude").success();
    repo.write(&path(name), loader(name, call));
    repo.improve("capture --snapshot --agent claude").success();
}

#[track_caller]
fn assert_one_finding_from_five_requests(repo: &Repo) -> Value {
    let item = only(repo.items());
    assert_eq!(item["fixes"], json!({ "by_hand": 0, "requested": 5, "rework": 0 }), "{item:#}");
    assert_eq!(item["asked"], json!({ "sessions": 5, "reviews": 0 }));
    assert_contains(text(&item["title"]), "fetch");
    item
}

#[test]
fn five_sessions_of_one_request_end_in_one_finding_with_a_check() {
    for author in [PERSON, AGENT] {
        let repo = with_five_sessions(author);
        assert_eq!(repo.json("scan --write --since all")["stored"]["requests"], 5);
        assert_eq!(repo.json("scan --write --since all")["stored"]["new_events"], 0);
        let id = text(&assert_one_finding_from_five_requests(&repo)["id"]).to_owned();
        let rate = &repo.json("agenda")["summary"]["direct_commits"];
        assert_eq!([&rate["total"], &rate["corrected"], &rate["fixed_by_hand"]], [5, 5, 0]);

        let shown = repo.improve(&format!("show {id}")).success();
        assert_contains(&shown, "Asked for in 5 sessions.");
        assert_contains(&shown, &format!("The user asked: {REQUEST}\n  - "));

        repo.propose_and_merge(&id);
        repo.write(&path("taxes"), loader("taxes", "fetch"));
        repo.write(&path("refunds"), loader("refunds", "httpGet"));
        repo.git("add -A");
        assert_eq!(strings(&repo.list("check", "violations"), "path"), [path("taxes")]);
    }
}

#[test]
fn two_turns_snapshots_show_the_same_without_a_transcript() {
    let repo = Repo::new();
    repo.improve("hooks install").success();
    for name in &NAMES[..5] {
        repo.wait_days(2);
        turn(&repo, name, "fetch");
        turn(&repo, name, "httpGet");
        repo.commit(PERSON, &format!("Load {name}"), &[]);
    }
    assert_one_finding_from_five_requests(&repo);
    let rate = &repo.json("agenda")["summary"]["direct_commits"];
    assert_eq!([&rate["total"], &rate["corrected"], &rate["fixed_by_hand"]], [5, 5, 0]);
    assert_stays_in_the_clone(&repo);
}

#[test]
fn hooks_and_a_transcript_of_one_fix_count_once() {
    let repo = Repo::new();
    repo.improve("hooks install").success();
    drafting(&repo, "orders").says(REQUEST).edits(&path("orders"), "fetch(", "httpGet(").save(&repo);
    turn(&repo, "orders", "fetch");
    turn(&repo, "orders", "httpGet");
    repo.commit(PERSON, "Load orders", &[]);
    repo.improve("scan --write").success();
    assert_contains(&repo.improve(&format!("show {}", text(&repo.correction()["id"]))).success(), REQUEST);
}

#[test]
fn a_rewrite_of_a_committed_draft_is_requested_and_counts_once_after_a_squash() {
    for author in [PERSON, AGENT] {
        let repo = Repo::new();
        repo.git("switch -c topic");
        let mut run = drafting(&repo, "orders");
        let draft = repo.commit(author, "Load orders", &[(&path("orders"), &loader("orders", "fetch"))]);
        run.time = repo.now();
        run.says(REQUEST).edits(&path("orders"), "await fetch(", "await httpGet(").save(&repo);
        repo.commit(author, "Go on", &[(&path("orders"), &loader("orders", "httpGet"))]);
        repo.git("update-ref refs/pull/7/head topic");
        repo.git("switch main");
        repo.commit(author, "Load orders (#7)", &[(&path("orders"), &loader("orders", "httpGet"))]);
        repo.improve("scan --write").success();

        let fix = repo.correction();
        assert_eq!([&fix["agent"]["commit"], &fix["request"]["kind"]], [&*draft, "prompt"]);
        assert_eq!(repo.json("agenda")["summary"]["pull_requests"]["corrected"], 1);
        repo.improve("capture").success();
        assert!(!repo.git("log -p --all").contains("prompt"));
    }
}

#[test]
fn a_rewrite_is_no_requested_fix_unless_a_prompt_led_to_it_and_it_was_committed() {
    let file = &path("orders");
    let feature: String = (0..120).map(|number| format!("export const feature{number} = {number};\n")).collect();
    let fixed = loader("orders", "httpGet");
    type Story<'a> = (&'a str, &'a dyn Fn(&mut Session) -> &mut Session, String);
    let stories: [Story<'_>; 6] = [
        ("in the same turn", &|run| run.edits(file, "fetch(", "httpGet("), fixed.clone()),
        ("after a mere yes", &|run| run.says("ok, continue").edits(file, "fetch(", "httpGet("), fixed.clone()),
        (
            "after a slash command",
            &|run| {
                run.says(REQUEST).says("<command-message>tidy</command-message><command-name>/tidy</command-name>");
                run.edits(file, "fetch(", "httpGet(")
            },
            fixed.clone(),
        ),
        ("never committed", &|run| run.says(REQUEST).edits(file, "fetch(", "httpGet("), loader("orders", "fetch")),
        (
            "for new work",
            &|run| run.says("add the feature flags").edits(file, "fetch(", "httpGet(").writes("flags.ts", &feature),
            fixed.clone(),
        ),
        (
            "taken back",
            &|run| run.says(REQUEST).edits(file, "fetch(", "httpGet(").edits(file, "httpGet(", "fetch("),
            loader("orders", "fetch"),
        ),
    ];
    for (story, go_on, committed) in stories {
        let repo = Repo::new();
        go_on(&mut drafting(&repo, "orders")).save(&repo);
        repo.commit(AGENT, "Load orders", &[(file, &committed)]);
        assert_eq!(repo.json("scan --write")["stored"]["requests"], 0, "{story}");
    }

    let repo = Repo::new();
    drafting(&repo, "orders").save(&repo);
    let mut later = repo.session("later");
    later.time += 5;
    later.says("Hello").says(REQUEST).edits(file, "fetch(", "httpGet(").save(&repo);
    repo.commit(AGENT, "Load orders", &[(file, &fixed)]);
    assert_eq!(repo.json("scan --write")["stored"]["requests"], 0, "lines of another session");
}

/// Nothing that was typed or never committed is in a report, or reaches a remote.
#[track_caller]
fn assert_stays_in_the_clone(repo: &Repo) {
    let id = repo.top_finding();
    repo.git("init --bare ../remote.git");
    repo.git("remote add origin ../remote.git");
    repo.git("push origin main");
    repo.improve(&format!("triage {id} --status deferred")).success();
    repo.improve("capture").success();
    repo.improve("sync").success();
    let outputs = [
        repo.git("--git-dir=../remote.git log -p --glob=refs/improve --glob=refs/notes"),
        repo.improve("agenda --format html --status all --rejected --all").success(),
        repo.improve("agenda --format md --status all --rejected --all").success(),
    ];
    for output in outputs {
        for private in ["instead of fetch", "/api/orders", "orders.ts", "a prompt asked"] {
            assert!(!output.contains(private), "{private} is in {output}");
        }
    }
}

#[test]
fn prompts_and_uncommitted_drafts_stay_out_of_sync_and_reports() {
    let repo = with_five_sessions(AGENT);
    repo.improve("scan --write --since all").success();
    assert_stays_in_the_clone(&repo);
}

#[test]
fn one_finding_counts_sessions_reviews_and_hand_fixes_and_the_team_sees_its_own_part() {
    let repo = Repo::new();
    for name in &NAMES[..4] {
        corrected_by_typing(&repo, name, AGENT);
    }
    let mut comments = Vec::new();
    for (number, name) in (1..).zip(&NAMES[4..]) {
        repo.wait_days(2);
        repo.git(&format!("switch -c {name}"));
        let draft = repo.commit(AGENT, "Draft", &[(&path(name), &loader(name, "fetch"))]);
        let is_reviewed = number <= 2;
        if is_reviewed {
            let reviewer = [("robin", "User"), ("coderabbitai[bot]", "Bot")][number - 1];
            comments.push(json!({
                "id": number, "body": "Go through our client here.", "path": path(name), "original_line": 10,
                "original_commit_id": draft, "diff_hunk": "@@", "created_at": crate::scan::stamp(repo.now()),
                "user": { "login": reviewer.0, "type": reviewer.1 },
                "author_association": if number == 1 { "MEMBER" } else { "NONE" },
                "pull_request_url": format!("https://example.com/repos/shop/shop/pulls/{number}"),
            }));
        }
        repo.commit(if is_reviewed { AGENT } else { PERSON }, "Go on", &[(&path(name), &loader(name, "httpGet"))]);
        repo.git(&format!("update-ref refs/pull/{number}/head HEAD"));
        repo.git("switch main");
        repo.commit(AGENT, &format!("Load {name} (#{number})"), &[(&path(name), &loader(name, "httpGet"))]);
    }
    repo.write("../comments.json", json!(comments).to_string());
    repo.improve("capture --comments ../comments.json").success();
    repo.improve("scan --write --since all").success();

    let shown = repo
        .improve(&format!("show --all {}", text(&only(repo.list("agenda --class habit", "items"))["id"])))
        .success();
    assert_contains(&shown, "Asked for in 4 sessions and 2 reviews, and fixed by hand 3 times.");
    assert_contains(&shown, "robin asked: Go through our client here.\n  - ");
    assert_contains(&shown, "coderabbitai[bot] asked: Go through our client here.\n  - ");
    assert_contains(&repo.improve("agenda --format md").success(), "fetch");
    assert_stays_in_the_clone(&repo);
}
