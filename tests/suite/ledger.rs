//! Recording evidence, and reading it back.

use std::path::Path;

use serde_json::Value;

use crate::harness::*;

#[test]
fn capture_is_incremental_and_changes_nothing_that_is_shown() {
    for format in FORMATS {
        let repo = Repo::with(format);
        repo.sleepy_pulls(1..=3);
        let derived = repo.corrections();
        assert_eq!(repo.json("capture --dry-run")["by_type"]["correction"], 3);
        assert_eq!(repo.git("for-each-ref refs/improve refs/notes"), "");
        assert_eq!(repo.json("capture HEAD~1..HEAD")["by_type"]["finding"], 1);
        repo.improve("capture").success();
        let refs = repo.git("for-each-ref");
        assert_eq!(repo.json("capture")["added"], 0);
        assert_eq!(repo.git("for-each-ref"), refs);
        assert_eq!(repo.corrections(), derived);
        assert_eq!(only(repo.items())["occasions"], 3);
        assert_contains(&repo.git("log -1 --notes=improve"), "- await page.waitForTimeout(300);");
        repo.sleepy_pulls([4]);
        assert_eq!(repo.json("capture")["by_type"]["correction"], 1);
        repo.improve("capture no-such..HEAD").refusal("no-such");
        repo.git("fsck --strict");
    }
}

#[test]
fn evidence_outlives_its_commits_and_still_counts_towards_a_habit() {
    for format in FORMATS {
        let repo = Repo::with(format);
        repo.sleepy_pulls(1..=2);
        repo.improve("capture").success();
        let before = repo.corrections();
        (1..=2).for_each(|number| drop(repo.git(&format!("update-ref -d refs/pull/{number}/head"))));
        repo.git("reflog expire --expire=now --all");
        repo.git("gc --prune=now");
        assert!(
            Output::of(repo.command("git").args(["cat-file", "-e", text(&before[0]["human"]["commit"])])).code
                != Some(0)
        );
        assert_eq!(repo.corrections(), before);
        assert_eq!(repo.source("pull-requests").0, "read");
        repo.sleepy_pulls([3]);
        let item = only(repo.items());
        assert_eq!(item["occasions"], 3);
        assert_contains(&repo.improve(&format!("show {}", text(&item["id"]))).success(), "waitForTimeout(100)");
    }
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let repo = Repo::new();
    repo.note("Use cents");
    repo.tamper(&[("version", "2\n")]);
    let tip = repo.ledger_tip();
    for command in ["agenda", "capture", "log", "note more", "sync", "purge abcdef"] {
        repo.improve(command).refusal("format version 2");
    }
    assert_eq!(repo.ledger_tip(), tip);
}

#[test]
fn a_corrupt_record_is_named_and_kept() {
    let repo = Repo::new();
    repo.note("Use cents");
    let path = repo.git("ls-tree -r --name-only refs/improve/log events");
    repo.tamper(&[(&path, "{\"type\":\"note\"")]);
    let (state, note) = repo.source("ledger");
    assert_eq!(state, "partial");
    assert_contains(&note, &path);
    assert_contains(&repo.improve("doctor").success(), &path);
    repo.note("Another");
    assert_eq!(repo.git(&format!("show refs/improve/log:{path}")), "{\"type\":\"note\"");
}

#[test]
fn the_log_finds_the_ids_it_shows_and_says_when_nothing_matches() {
    let repo = Repo::new();
    assert_contains(&repo.improve("log").success(), "Nothing is recorded");
    repo.note("Use cents");
    let id = text(&only(repo.events("note"))["event"]).to_owned();
    assert_contains(&repo.improve(&format!("log {id:.12}")).success(), "Use cents");
    assert_eq!(repo.improve("log --type triage").success(), "No event matches.\n");
}

/// Makes a ledger of these files, as a release that wrote them would have.
fn install_ledger(repo: &Repo, fill: impl FnOnce(&Repo)) {
    repo.git("worktree add --orphan -b ledger ../ledger");
    fill(&repo.beside("ledger"));
    let commit = repo.beside("ledger").commit(PERSON, "Ledger", &[]);
    repo.git(&format!("update-ref refs/improve/log {commit}"));
}

#[test]
fn the_version_1_fixture_opens_whole() {
    let repo = Repo::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/ledger-v1/.");
    install_ledger(&repo, |ledger| drop(Output::of(ledger.command("cp").arg("-R").arg(fixture).arg(".")).success()));
    assert_eq!(repo.source("ledger").0, "read");
    let items = repo.list("agenda --status all", "items");
    let summary: Vec<String> =
        items.iter().map(|item| format!("{} {} {}", item["id"], item["status"], item["occasions"])).collect();
    insta::assert_snapshot!(format!("{}\n{} corrections", summary.join("\n"), repo.corrections().len()));
    assert!(repo.list("log", "corrupt").is_empty());
    assert_eq!(strings(&repo.list("proposals list", "proposals"), "state"), ["dropped"]);
    assert_eq!(only(repo.list("eval list --status accepted", "cases"))["detector"], "habit");
}

#[test]
fn the_version_1_fixture_of_comments_cards_and_runs_opens_whole() {
    let repo = Repo::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/ledger-v1-runs/.");
    install_ledger(&repo, |ledger| drop(Output::of(ledger.command("cp").arg("-R").arg(fixture).arg(".")).success()));
    assert_eq!(repo.source("ledger").0, "read");
    // The findings are what a user told an agent, and a question. The comments neither state a rule nor repeat.
    assert_eq!(strings(&repo.items(), "class"), ["convention", "follow-up"]);
    assert_contains(&repo.source("comments").1, "2 maintainers' comments");
    assert_eq!(only(repo.list("proposals show improve/repairs", "attempts"))["outcome"], "accepted");
    let review = repo.json("review --dry-run");
    assert_eq!(review["handoffs"][0]["state"], "delivered");
    assert_eq!(review["window"]["cost"]["calls"], 3);
    // The transcript's incident came after the automatic review, and the proposal has no branch here.
    assert_eq!(review["trigger"]["new_outcomes"], 2);
}

#[test]
fn the_examples_in_the_format_page_are_read() {
    use sha2::Digest;
    let page = include_str!("../../docs/format.md");
    let repo = Repo::new();
    install_ledger(&repo, |ledger| {
        ledger.write("version", "1\n");
        for example in page.split("```json\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            let event: Value = serde_json::from_str(example).unwrap();
            let key = [&event["id"], &event["finding"]].into_iter().find_map(Value::as_str).unwrap_or("000000000000");
            let digest = hex::encode(&sha2::Sha256::digest(example)[..8]);
            ledger.write(&format!("events/{}/{}/{key}-{digest}.json", text(&event["type"]), &key[..2]), example);
        }
    });
    assert_eq!(repo.source("ledger").0, "read");
    assert_eq!(repo.correction()["pr"], 208);
    assert_eq!(strings(&repo.list("agenda --status all", "items"), "status"), ["deferred", "open"]);
}

#[test]
fn a_secret_is_in_no_object_that_the_tool_writes() {
    let repo = Repo::new();
    repo.improve("hooks install").success();
    let secret = "Qz7Kp2Lm9".repeat(4);
    let leaky = format!("{DRAFT}client = connect(token=\"ghp_{secret}\")\nurl = \"https://ci:{secret}@example.com\"\n");
    repo.write("a.py", &leaky);
    repo.write("notes.md", format!("Log in at https://ci:{secret}@example.com first.\n"));
    repo.improve("capture --snapshot --agent claude").success();
    repo.commit(PERSON, "Add", &[("a.py", &format!("{DRAFT}client = connect()\n")), ("notes.md", "Log in first.\n")]);
    repo.commit(AGENT, &format!("Use ghp_{secret}"), &[("b.py", &leaky)]);
    repo.commit(PERSON, "fix", &[("b.py", DRAFT)]);
    repo.note(&format!("Never commit ghp_{secret}"));
    repo.improve("capture").success();
    repo.write("c.py", &leaky);
    repo.improve("capture --snapshot --agent claude").success();
    assert_eq!(repo.events("correction").len(), 3);
    let stored = repo.stored_by_the_tool();
    assert!(stored.contains("[redacted]") && !stored.to_lowercase().contains("qz7kp2"));
}
