//! Review comments from files: whose count, what they ask for, and which edits they explain.

mod conventions;

use serde_json::{Value, json};

use crate::harness::*;

pub const FIXTURE: &str = include_str!("../../fixtures/review-comments.json");

/// A maintainer's comment on a pull request.
pub fn comment(id: u32, pr: u32, body: &str) -> Value {
    json!({
        "id": id,
        "html_url": format!("https://github.com/example/app/pull/{pr}#issuecomment-{id}"),
        "user": { "login": "maintainer", "type": "User" },
        "author_association": "MEMBER",
        "created_at": "2025-06-15T15:10:00Z",
        "updated_at": format!("2025-06-15T16:{:02}:00Z", id % 60),
        "body": body,
    })
}

pub fn with(mut value: Value, fields: Value) -> Value {
    value.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    value
}

impl Repo {
    pub fn capture_comments(&self, content: impl AsRef<[u8]>) -> Value {
        self.write("../comments.json", content);
        self.json("capture --comments ../comments.json")["comments"].clone()
    }

    pub fn conventions(&self) -> Vec<Value> {
        self.list("agenda --class convention", "items")
    }
}

#[test]
fn the_sentence_that_states_a_rule_is_a_convention_with_its_provenance() {
    let repo = Repo::new();
    let body =
        "Two things in `src/cart.rs`:\r\n\r\n1. The total is off. We never use floats for money.\r\n2. Fix the typo.";
    let given = comment(1, 41, body);
    repo.capture_comments(given.to_string());
    let item = only(repo.conventions());
    assert_eq!(only(repo.conventions()), item, "the cache changed it");
    assert_eq!((text(&item["title"]), &item["occasions"]), ("We never use floats for money.", &json!(1)));
    let subject = &item["subject"];
    assert_eq!(subject["classification"], "target_repo_convention");
    assert_eq!((&subject["applies_to"], &subject["sample_files"]), (&json!(["*.rs"]), &json!(["src/cart.rs"])));
    assert_eq!(subject["source_ref"], json!([given["html_url"]]));
    assert_contains(text(&subject["verification_predicate"]), text(&subject["rule"]));
    let stored = &repo.json(&format!("show {}", text(&item["id"])))["evidence"][0]["comment"];
    assert_eq!((text(&stored["body"]), text(&stored["author"]), &stored["pr"]), (body, "maintainer", &json!(41)));
    assert_eq!(stored["command"], "git improve capture --comments comments.json");
}

#[test]
fn criticism_of_one_file_is_kept_for_a_model_to_read() {
    let repo = Repo::new();
    assert_eq!(repo.capture_comments(FIXTURE)["new"], 2);
    assert_eq!(repo.conventions(), Vec::<Value>::new());
}

#[test]
fn every_way_of_saving_the_same_comments_adds_nothing() {
    let repo = Repo::new();
    repo.capture_comments(FIXTURE);
    let (tip, all): (_, Vec<Value>) = (repo.ledger_tip(), serde_json::from_str(FIXTURE).unwrap());
    let lines: String = all.iter().map(|one| format!("{one}\r\n\r\n")).collect();
    let utf16: Vec<u8> = format!("\u{feff}{FIXTURE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let view = |one: &Value| json!({ "id": "IC_x", "url": one["html_url"], "author": one["user"], "authorAssociation": "OWNER", "body": one["body"] });
    let viewed = json!({ "comments": [view(&all[0]), view(&all[1])], "reviews": [] }).to_string();
    let pages = format!("[{}][{}]", all[0], all[1]);
    for saved in [lines.into_bytes(), format!("\u{feff}{FIXTURE}").into(), utf16, viewed.into(), pages.into()] {
        assert_eq!(repo.capture_comments(saved)["unchanged"], 2);
    }
    assert_eq!(repo.ledger_tip(), tip);
    for (broken, cause) in
        [(&FIXTURE[..200], "not valid JSON"), ("[1, {}]", "none has a `body`"), (&"[".repeat(9999), "not valid JSON")]
    {
        repo.write("../broken.json", broken);
        repo.improve("capture --comments ../broken.json").refusal(cause);
    }
    repo.improve("capture --comments ../absent.json").refusal("cannot read");
}

#[test]
fn only_maintainers_are_heard() {
    let repo = Repo::new();
    let by = |id, fields| with(comment(id, 7, &format!("We never use planted{id} here.")), fields);
    let all = json!([
        by(1, json!({ "author_association": "CONTRIBUTOR", "user": { "login": "passer-by" } })),
        by(2, json!({ "user": null })),
        by(3, json!({ "user": { "login": "ghost" } })),
        by(4, json!({ "user": { "login": "Copilot", "type": "Bot" } })),
        by(5, json!({ "user": { "login": "helper[bot]" } })),
        by(
            6,
            json!({ "body": "We never use planted6.\n\nGenerated with [Claude Code](https://claude.com/claude-code)" })
        ),
        by(7, json!({ "body": null })),
        with(comment(8, 7, "We never use globals here."), json!({ "user": { "login": "devin", "type": "User" } })),
    ]);
    let recorded = repo.capture_comments(all.to_string());
    assert_eq!(recorded["skipped"], json!({ "bots": 3, "outsiders": 3, "unreadable": 0 }));
    assert_eq!(only(repo.conventions())["title"], "We never use globals here.");
    assert!(!repo.stored_by_the_tool().contains("planted"));
    repo.git("config improve.reviewer passer-*");
    assert_eq!(repo.capture_comments(all.to_string())["new"], 1);
}

#[test]
fn an_edit_replaces_the_comment_and_a_secret_is_never_stored() {
    let repo = Repo::new();
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let first = comment(1, 7, &format!("We never commit keys like {token}."));
    repo.capture_comments(first.to_string());
    assert_eq!(repo.capture_comments(first.to_string())["unchanged"], 1);
    repo.improve("capture").success();
    let edited = with(
        first.clone(),
        json!({ "body": "We always read keys from the vault.", "updated_at": "2025-07-01T00:00:00Z" }),
    );
    assert_eq!(repo.capture_comments(edited.to_string())["edited"], 1);
    repo.capture_comments(first.to_string());
    assert_eq!(only(repo.conventions())["title"], "We always read keys from the vault.");
    assert!(!repo.stored_by_the_tool().contains(&token));
}

#[test]
fn a_one_off_is_listed_only_once_it_repeats() {
    let repo = Repo::new();
    let inline = |pr, body| with(comment(pr, pr, body), json!({ "path": "a.py", "line": 1 }));
    repo.capture_comments(
        json!([
            inline(1, "remove this debug print"),
            inline(2, "Remove the debug prints"),
            inline(4, "LGTM"),
            inline(5, "LGTM"),
            inline(6, "LGTM")
        ])
        .to_string(),
    );
    assert_eq!(repo.conventions(), Vec::<Value>::new());
    repo.capture_comments(inline(3, "please remove debug print").to_string());
    assert_eq!(only(repo.conventions())["occasions"], 3);
}

#[test]
fn what_the_agent_changed_on_request_is_a_correction() {
    let repo = Repo::new();
    let mut commits = Vec::new();
    repo.open_pull(7, || {
        commits.push(repo.commit(AGENT, "Draft", &[("cart.py", DRAFT), ("tax.py", &DRAFT.replace("total", "tax"))]));
        let longer = format!("import math\n\n{DRAFT}");
        repo.commit(AGENT, "Import", &[("cart.py", &longer)]);
        let both = [
            ("cart.py", &*longer.replace(DRAFT, FIXED)),
            ("tax.py", &*DRAFT.replace("total", "tax").replace("= 0", "= base()")),
        ];
        commits.push(repo.commit(AGENT, "Address the review", &both));
    });
    repo.squash(7);
    assert_eq!(repo.corrections(), Vec::<Value>::new());
    let place = json!({ "path": "cart.py", "line": null, "original_line": 4, "original_commit_id": commits[0] });
    let suggestion = "```suggestion\r\n        result += item.price\r\n```";
    let on_cart = with(comment(1, 7, suggestion), place);
    assert_eq!(repo.capture_comments(on_cart.to_string())["corrections"], 1);
    let correction = repo.correction();
    assert_eq!(
        (&correction["path"], &correction["reason"]),
        (&json!("cart.py"), &json!("a reviewer's suggestion was applied"))
    );
    assert_eq!(
        (text(&correction["human"]["name"]), text(&correction["human"]["commit"])),
        ("maintainer", &*commits[1])
    );
    assert_eq!(only(repo.events("comment"))["answered_by"], commits[1]);
    let ids = strings(&repo.list("corrections --all", "corrections"), "id");
    assert_eq!(ids.iter().filter(|id| correction["id"] == **id).count(), 1);
}

#[test]
fn a_review_bot_can_ask_for_an_edit_but_states_no_convention() {
    let repo = Repo::new();
    let mut draft = String::new();
    repo.open_pull(7, || {
        draft = repo.commit(AGENT, "Draft", &[("cart.py", DRAFT)]);
        repo.commit(AGENT, "Go on", &[("cart.py", FIXED)]);
    });
    repo.squash(7);
    let by_bot = json!({ "user": { "login": "coderabbitai[bot]", "type": "Bot" }, "author_association": "NONE" });
    let summary = with(comment(1, 7, "Never add prices twice."), by_bot);
    let inline = with(summary.clone(), json!({ "path": "cart.py", "original_line": 4, "original_commit_id": draft }));
    let reply = with(inline.clone(), json!({ "id": 2, "in_reply_to_id": 1 }));
    let recorded = repo.capture_comments(json!([summary, inline, reply]).to_string());
    assert_eq!((&recorded["corrections"], &recorded["skipped"]["bots"]), (&json!(1), &json!(2)));
    assert_eq!(only(repo.events("comment"))["is_bot"], true);
    assert_eq!(repo.conventions(), Vec::<Value>::new());
}

#[test]
fn requested_fixes_teach_a_habit_and_count_once() {
    let repo = Repo::new();
    let mut comments = Vec::new();
    for number in 1..=3 {
        let path = format!("e2e/flow{number}.spec.ts");
        let old_lines: String = (0..9).map(|line| format!("legacy{number}_{line}();\n")).collect();
        repo.commit(PERSON, "Legacy", &[("old.ts", &old_lines)]);
        repo.wait_days(8);
        repo.open_pull(number, || {
            let draft = repo.commit(AGENT, "Draft", &[(&path, &test_file(number, true))]);
            // This commit mostly deletes a person's lines, so only the comment shows that it holds a fix.
            repo.commit(AGENT, "Go on", &[(&path, &test_file(number, false)), ("old.ts", "")]);
            let place = json!({ "path": path, "original_line": 7, "original_commit_id": draft });
            comments.push(with(comment(number, number, &format!("flaky{number}?")), place));
        });
        repo.squash(number);
    }
    assert_eq!(repo.items(), Vec::<Value>::new());

    assert_eq!(repo.capture_comments(json!(comments).to_string())["corrections"], 3);
    let habit = only(repo.list("agenda --class habit", "items"));
    assert_eq!(habit["title"], "Sleeps for a fixed time (`waitForTimeout`) in tests");
    assert_eq!((repo.events("correction").len(), repo.corrections().len()), (3, 3));
    let summary = &repo.json("agenda")["summary"];
    assert_eq!((&summary["pull_requests"]["corrected"], &summary["recorded_only"]), (&json!(3), &json!(0)));
}

#[test]
fn vocabulary_reaches_code_commit_messages_and_pull_request_text() {
    let repo = Repo::new();
    repo.capture_comments(comment(1, 7, "Customers see \"basket\", never \"cart\".").to_string());
    repo.improve("distill --request ../request.md").success();
    let rule = json!({
        "name": "words", "rule": "Keep to the product's words.", "classification": "product_vocabulary",
        "evidence": [crate::models::cite(&repo.read("../request.md"), "Customers see")],
        "verification_predicate": "Read the changed text.", "vocabulary": [{ "internal": "cart", "product": "basket" }],
    });
    repo.write("../reply.json", json!({ "outcome": "rules", "rules": [rule] }).to_string());
    let run = repo.json("distill --response ../reply.json");
    repo.git(&format!("merge {}", text(&run["branch"])));
    repo.git("checkout -b topic");
    let commit = repo.commit(AGENT, "Empty the Cart", &[("help.md", "Open your cart.\nCartography.\n")]);
    repo.write("../body.md", "Fine.\r\nA cart.\r\n");
    let found = repo.list("check --pr-title 'Fix cart' --pr-body-file ../body.md", "violations");
    assert_eq!(
        strings(&found, "path"),
        ["help.md", &format!("commit {}", &commit[..10]), "pull request title", "pull request body"]
    );
    assert_eq!(strings(&found, "replacement"), ["basket"; 4]);
}
