//! Transcripts tell whose lines an unmarked commit holds.

mod prompts;
mod requested;

use serde_json::json;

use crate::harness::*;
use crate::scan::Session;

/// The agent drafts `total.py`, and a person commits `committed` with no mark.
fn drafted(committed: &str, then: impl FnOnce(&mut Session)) -> Repo {
    let repo = Repo::new();
    let mut run = repo.session("a");
    run.says("Add totals").call("Skill", json!({ "skill": "billing" }), false, "loaded");
    then(run.writes("total.py", &DRAFT.replace("cost", "size")).edits("total.py", "size", "cost"));
    run.save(&repo);
    repo.commit(PERSON, "Add totals", &[("total.py", committed), ("mine.py", "tax = rate_for(country)\n")]);
    repo
}

#[test]
fn a_later_fix_to_the_agents_lines_is_a_correction_and_stays_private() {
    let repo = drafted(DRAFT, |_| {});
    repo.commit(PERSON, "Fix", &[("total.py", FIXED), ("mine.py", "tax = rate_for(region)\n")]);
    assert_eq!(repo.corrections().len(), 0);
    assert_eq!(repo.json("scan --write")["stored"]["attributed_commits"], 1);
    std::fs::remove_dir_all(repo.beside(".claude").root).unwrap();
    let correction = repo.correction();
    assert_eq!(
        [&correction["path"], &correction["agent"]["name"], &correction["skill"]],
        ["total.py", "Claude Code", "billing"]
    );
    repo.improve("capture").success();
    repo.improve(&format!("eval gen {}", text(&correction["id"]))).success();
    assert_eq!(repo.git("for-each-ref --format=%(refname) refs/improve refs/notes"), "");
}

#[test]
fn an_edit_before_the_commit_is_a_correction() {
    let repo = drafted(FIXED, |run| _ = run.works("python3 -m pytest"));
    let before = repo.users_state();
    assert_eq!(repo.json("scan --write")["stored"]["corrections"], 1);
    assert_eq!(repo.json("scan --write")["stored"]["new_events"], 0);
    let correction = repo.correction();
    assert_eq!(
        [text(&correction["before"]).trim(), text(&correction["after"]).trim()],
        ["result += item.cost", "result += item.price"]
    );
    assert_eq!([&correction["human"]["name"], &correction["skill"]], ["Maintainer", "billing"]);
    assert_eq!(repo.git("for-each-ref --format=%(refname) refs/improve refs/notes"), "");
    assert_eq!(before, repo.users_state());
}

#[test]
fn what_the_agent_may_have_done_itself_is_no_correction() {
    for command in
        ["sed -i s/cost/price/ *.py", "make fmt", "./tool total.py", "python3 - <<E\nedit()\nE", "git commit -a"]
    {
        let repo = drafted(FIXED, |run| _ = run.works(command));
        let stored = &repo.json("scan --write")["stored"];
        assert_eq!([&stored["attributed_commits"], &stored["corrections"]], [1, 0], "{command}");
    }
}

#[test]
fn edits_that_failed_came_later_or_were_elsewhere_attribute_nothing() {
    let repo = Repo::new();
    let input = json!({ "file_path": repo.root.join("total.py"), "content": DRAFT });
    repo.session("a").call("Write", input, true, "Error: no room").writes("docs/total.py", DRAFT).save(&repo);
    repo.commit(PERSON, "Add totals", &[("total.py", DRAFT)]);
    repo.session("b").writes("total.py", DRAFT).save(&repo);
    assert_eq!(repo.json("scan --write")["stored"]["attributed_commits"], 0);
}

#[test]
fn a_stray_match_in_a_large_commit_attributes_nothing() {
    let repo = Repo::new();
    repo.session("a").writes("total.py", DRAFT).save(&repo);
    repo.commit(PERSON, "Add much", &[("total.py", DRAFT), ("mine.py", &"print(something)\n".repeat(60))]);
    assert_eq!(repo.json("scan --write")["stored"]["attributed_commits"], 0);
}

/// Four sleeps that a person took out before committing, which only this clone's transcripts show.
pub fn with_a_private_habit() -> Repo {
    let repo = Repo::new();
    for number in 1..=4 {
        repo.wait_days(8);
        let path = format!("e2e/flow{number}.spec.ts");
        repo.session(&path[4..9]).writes(&path, &test_file(number, true)).save(&repo);
        repo.commit(PERSON, "Add a test", &[(&path, &test_file(number, false))]);
    }
    repo.improve("scan --write --since all").success();
    repo
}

#[test]
fn edits_before_commits_add_up_to_a_habit() {
    let repo = with_a_private_habit();
    let item = only(repo.items());
    assert_eq!((text(&item["class"]), &item["occasions"]), ("habit", &json!(4)));
    repo.improve(&format!("triage {} --status deferred", text(&item["id"]))).success();
    repo.improve("capture").success();
    assert!(!repo.git("log -p --all").contains("waitForTimeout"));
    let branch = text(&repo.json(&format!("propose {}", text(&item["id"])))["branch"]).to_owned();
    assert!(!repo.git(&format!("log -p {branch}")).contains("waitForTimeout(100)"));
}
