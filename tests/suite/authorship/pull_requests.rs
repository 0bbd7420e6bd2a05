//! Pull requests that are marked as a whole: by their description, account, label or branch.

use serde_json::{Value, json};

use crate::comments::with;
use crate::harness::*;

const COLLEAGUE: &str = "Colleague <colleague@example.com>";

/// Opens pull request 7 with no mark on any commit. Its author edits the draft, and then a colleague does.
fn open_unmarked_pull(repo: &Repo, author: &str) {
    repo.open_pull(7, || {
        repo.commit(author, "Draft", &[("a.py", DRAFT)]);
        repo.commit(author, "Use the price", &[("a.py", FIXED)]);
        repo.commit(COLLEAGUE, "Start from one", &[("a.py", &FIXED.replace("= 0", "= 1"))]);
    });
}

fn squashed_with(message: &str) -> Repo {
    let repo = Repo::new();
    open_unmarked_pull(&repo, PERSON);
    repo.git("merge --squash refs/pull/7/head");
    repo.commit(PERSON, message, &[]);
    repo
}

/// A clone that has fetched pull request 7, with these fields, from a stand-in for `gh`.
fn fetched(forge: &Repo, fields: Value) -> Repo {
    let clone = forge.cloned("clone", "");
    let url = "https://github.localhost/example/app.git";
    clone.git(&format!("remote set-url origin {url}"));
    clone.git(&format!("config url.{}.insteadOf {url}", forge.root.display()));
    let pull = json!({
        "number": 7,
        "state": "closed",
        "title": "Add the total",
        "user": { "login": "maintainer", "id": 1, "type": "User" },
        "head": { "ref": "total", "sha": forge.git("rev-parse refs/pull/7/head") },
        "merge_commit_sha": forge.git("rev-parse main"),
        "merged_at": "2025-06-16T00:00:00Z",
        "updated_at": "2025-06-16T00:00:00Z",
    });
    let tools = clone.beside("tools");
    tools.write("pulls.json", json!([with(pull, fields)]).to_string());
    let script = "#!/bin/sh\nprintf 'HTTP/2.0 200 OK\\r\\n\\r\\n'\n\
        case \"$*\" in *'/pulls?'*) cat \"$(dirname \"$0\")/pulls.json\" ;; *) echo '[]' ;; esac\n";
    tools.write_script("gh", script);
    let path = format!("{}:{}", tools.root.display(), std::env::var("PATH").unwrap());
    // The agenda is cached before the fetch, which must then change it.
    clone.git("fetch origin refs/pull/7/head:refs/pull/7/head");
    clone.json("agenda");
    Output::of(clone.command(BINARY).env("PATH", path).arg("fetch")).success();
    clone
}

/// The draft is the agent's, the author's own edit is nobody's correction, and the colleague's is one.
#[track_caller]
fn assert_drafted_by(repo: &Repo, agent: &str) {
    let mut verdicts = repo.verdicts();
    verdicts.sort();
    assert_eq!(verdicts, ["correction", "unknown"]);
    let found = repo.correction();
    assert_eq!((text(&found["agent"]["name"]), text(&found["human"]["name"])), (agent, "Colleague"));
    assert_eq!(found["pr"], 7);
    assert_eq!(repo.json("agenda")["summary"]["pull_requests"]["total"], 1);
}

#[test]
fn what_the_forge_says_of_a_pull_request_marks_its_first_commit() {
    for (fields, agent) in [
        (json!({ "body": "Adds it.\n\n------\nhttps://chatgpt.com/codex/tasks/task_e_1" }), "Codex"),
        (json!({ "body": "<a href=\"https://cursor.com/agents/bc-1\">Open</a>" }), "Cursor"),
        (json!({ "body": "🤖 Generated with [Claude Code](https://claude.com/claude-code)" }), "Claude Code"),
        (json!({ "user": { "login": "devin-ai-integration[bot]", "id": 2, "type": "Bot" } }), "Devin"),
        (json!({ "labels": [{ "name": "codex" }] }), "Codex"),
        (json!({ "head": { "ref": "codex/total" } }), "Codex"),
    ] {
        assert_drafted_by(&fetched(&squashed_with("Add the total (#7)"), fields), agent);
    }
}

#[test]
fn the_forge_gives_a_squash_with_only_a_title_its_number() {
    let forge = squashed_with("Sum things");
    forge.write("more.txt", "Added while merging.\n");
    forge.git("add --all");
    forge.git("commit --amend --no-edit");
    assert_drafted_by(&fetched(&forge, json!({ "labels": [{ "name": "codex" }] })), "Codex");
}

#[test]
fn a_pull_request_that_only_speaks_of_an_agent_is_a_persons() {
    let elsewhere = "1".repeat(40);
    for fields in [
        json!({}),
        json!({ "body": "- [ ] Generated with Claude Code\n\nSupport files written by Codex" }),
        json!({ "head": { "ref": "codex-support" }, "labels": [{ "name": "claude" }] }),
        json!({ "head": { "ref": "devin/total" }, "user": { "login": "devin", "id": 3 } }),
        // A fork has another pull request with this number.
        json!({ "title": "Other", "head": { "ref": "codex/other", "sha": elsewhere }, "merge_commit_sha": elsewhere }),
    ] {
        assert!(fetched(&squashed_with("Add the total (#7)"), fields.clone()).verdicts().is_empty(), "{fields}");
    }
}

#[test]
fn a_description_that_was_copied_into_the_squash_needs_no_forge() {
    assert_drafted_by(&squashed_with("Add the total (#7)\n\n*AI-assisted — Tool: Codex; model: gpt-5*"), "Codex");
}

#[test]
fn a_vendors_prefix_in_a_merge_subject_is_a_mark_unless_it_is_the_authors_name() {
    let merged = |author: &str, branch: &str| {
        let repo = Repo::new();
        open_unmarked_pull(&repo, author);
        repo.git(&format!("merge --no-ff -m 'Merge pull request #7 from team/{branch}' refs/pull/7/head"));
        repo
    };
    let repo = merged(PERSON, "codex/total");
    assert_drafted_by(&repo, "Codex");
    repo.git("config improve.human maintainer@example.com");
    assert!(repo.verdicts().is_empty(), "improve.human wins");
    assert!(merged("Jules Example <j@example.com>", "jules/total").verdicts().is_empty());
}

#[test]
fn where_the_agent_signs_its_commits_an_unsigned_one_is_still_a_persons() {
    let footer = "Generated with Claude Code";
    let forge = Repo::new();
    forge.open_pull(7, || {
        forge.commit(PERSON, &format!("Draft\n\nCo-authored-by: {AGENT}"), &[("a.py", DRAFT)]);
        forge.commit(PERSON, "Use the price", &[("a.py", FIXED)]);
    });
    forge.squash(7);
    assert_eq!(fetched(&forge, json!({ "body": footer })).verdicts(), ["correction"]);

    let repo = Repo::new();
    repo.open_pull(7, || {
        repo.commit(PERSON, &format!("Draft\n\n{footer}"), &[("a.py", DRAFT)]);
        repo.commit(PERSON, "Use the price", &[("a.py", FIXED)]);
    });
    repo.git("merge --squash refs/pull/7/head");
    repo.commit(PERSON, &format!("Add the total (#7)\n\n* Draft\n\n{footer}\n\n* Use the price"), &[]);
    assert_eq!(repo.verdicts(), ["correction"], "the squash only repeats the draft's footer");
}

#[test]
fn the_setting_for_branches_works_when_they_are_squashed_and_deleted() {
    let clone = fetched(&squashed_with("Add the total (#7)"), json!({ "head": { "ref": "house/total" } }));
    assert!(clone.verdicts().is_empty());
    clone.git("config improve.agentBranch house/*");
    assert_eq!(clone.verdicts(), ["correction", "correction"]);
    clone.git("config improve.human maintainer@example.com");
    assert!(clone.verdicts().is_empty());
}

#[test]
fn the_forges_title_serves_where_the_squash_has_none() {
    let forge = Repo::new();
    forge.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    forge.wait_days(60);
    forge.open_pull(7, || drop(forge.commit(PERSON, "Tidy", &[("a.py", FIXED)])));
    forge.git("merge --squash refs/pull/7/head");
    forge.commit(PERSON, "Merge pull request 7 from total into main", &[]);
    assert_eq!(forge.verdicts(), ["evolution"]);
    let clone = fetched(&forge, json!({ "title": "Revert the total" }));
    assert_eq!(clone.correction()["human"]["subject"], "Revert the total");
}
