//! Decisions stick.

use crate::harness::*;

fn with_habit() -> (Repo, String) {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=3);
    let id = text(&only(repo.items())["id"]).to_owned();
    (repo, id)
}

#[test]
fn notes_add_up_and_the_latest_status_wins() {
    let (repo, id) = with_habit();
    repo.improve(&format!("triage {} --note first", &id[..5])).success();
    repo.improve(&format!("triage {id} --status deferred")).success();
    repo.improve(&format!("triage {id} --note second")).success();
    repo.improve(&format!("triage {id} --status open --dry-run")).success();
    assert!(repo.items().is_empty());
    let item = only(repo.list("agenda --status deferred", "items"));
    assert_eq!((&item["notes"][0]["note"], &item["notes"][2]["note"]), (&"first".into(), &"second".into()));
    assert_eq!(item["evidence"].as_array().unwrap().len(), 3);
    assert_contains(&repo.improve("log").success(), "second");
    repo.improve(&format!("triage {id}")).refusal("nothing to record");
}

#[test]
fn a_dismissal_needs_a_reason_and_a_person_and_then_holds() {
    let (repo, id) = with_habit();
    repo.improve(&format!("triage {id} --status dismissed --note ' '")).refusal("needs a reason");
    let dismiss = ["triage", &id, "--status", "dismissed", "--note", "We allow it"];
    Output::of(repo.command(BINARY).args(dismiss).env("CLAUDE_CODE_CHILD_SESSION", "1")).refusal("only a person");
    Output::of(repo.command(BINARY).args(dismiss)).success();
    repo.sleepy_pulls([4]);
    assert!(repo.items().is_empty());
}

#[test]
fn only_later_evidence_makes_a_resolved_finding_regress() {
    let (repo, id) = with_habit();
    repo.improve(&format!("triage {id} --status resolved")).success();
    repo.wait_days(-100);
    repo.sleepy_pulls([4]);
    repo.improve("capture").success();
    assert!(repo.items().is_empty());
    repo.wait_days(100);
    repo.sleepy_pulls([5]);
    assert_eq!(only(repo.list("agenda --new", "items"))["status"], "regressed");
}

#[test]
fn a_note_is_a_convention_and_is_new_until_the_next_capture() {
    let repo = Repo::new();
    let id = repo.note("Money is in cents.");
    assert_eq!(repo.note("money is in cents"), id);
    let item = only(repo.list("agenda --new", "items"));
    assert_eq!((text(&item["class"]), &item["occasions"]), ("convention", &2.into()));
    repo.improve("capture").success();
    assert!(repo.list("agenda --new", "items").is_empty());
    repo.improve("note ' '").refusal("empty");
}

#[test]
fn notes_and_comments_of_one_lesson_add_up() {
    let (repo, lesson) = (Repo::new(), "We never log request bodies.");
    (0..5).for_each(|_| drop(repo.note(lesson)));
    repo.capture_comments(serde_json::json!([crate::comments::comment(1, 1, lesson)]).to_string());
    let item = only(repo.items());
    assert_eq!((&item["occasions"], text(&item["severity"])), (&6.into(), "high"));
    assert_eq!(item["support"], "noted by someone; asked by maintainer in #1");
}

#[test]
fn the_agenda_suggests_proposing_only_what_is_open() {
    let (repo, id) = with_habit();
    assert_contains(&repo.improve("agenda").success(), "git improve propose");
    repo.improve(&format!("triage {id} --status dismissed --note fine")).success();
    assert!(!repo.improve("agenda --status all").success().contains("git improve propose"));
}

#[test]
fn a_resolved_defect_regresses_when_it_comes_back_and_not_while_its_repair_is_on_the_way() {
    let script = ("a/build.sh", "make all\n");
    for (fault, repair) in [("rm a/build.sh", script), ("add e2e", ("e2e/a.ts", "run()\n"))] {
        let repo = Repo::new();
        repo.commit(PERSON, "Add", &[script, NO_SLEEP, ("AGENTS.md", "Run `a/build.sh`.\n")]);
        repo.write("e2e/a.ts", "waitForTimeout(1)\n");
        repo.git(fault);
        repo.git("commit -m Break");
        repo.git("clean -fd");
        repo.improve(&format!("triage {} --status resolved", repo.top_finding())).success();
        repo.commit(PERSON, "Other", &[("AGENTS.md", "Run `a/build.sh`.\nBe brief.\n")]);
        assert!(repo.items().is_empty());
        repo.commit(PERSON, "Repair", &[repair]);
        repo.git("revert --no-edit HEAD");
        assert_eq!(only(repo.items())["status"], "regressed", "{fault}");
    }
}

#[test]
fn several_findings_are_decided_at_once_or_not_at_all() {
    let repo = Repo::new();
    let [money, dates] = ["Money is in cents", "Dates are in UTC"].map(|lesson| repo.note(lesson));
    repo.improve(&format!("triage {money} ffffffff --status deferred")).refusal("nothing has the id");
    assert_eq!(repo.items().len(), 2);
    let decided = repo.json(&format!("triage {money} {dates} {money} --status deferred"));
    assert_eq!(strings(decided["decisions"].as_array().unwrap(), "id"), [money.as_str(), dates.as_str()]);
    assert_eq!(decided["id"], money);
    assert_eq!(repo.list("agenda --status deferred", "items").len(), 2);
}
