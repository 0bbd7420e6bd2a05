//! Staging rules as a branch.

mod generated;
mod linters;
mod remedies;
mod safety;

use crate::harness::*;

fn with_habit(files: &[(&str, &str)]) -> Repo {
    let repo = Repo::new();
    repo.commit(PERSON, "Instructions", files);
    repo.sleepy_pulls(1..=3);
    repo
}

#[track_caller]
fn reason_skipped(repo: &Repo, arguments: &str) -> String {
    let result = repo.json(&format!("propose {arguments}"));
    assert!(result["branch"].is_null(), "{result:#}");
    text(&result["skipped"][0]["reason"]).to_owned()
}

#[test]
fn from_agenda_to_a_merged_rule_that_stops_the_mistake() {
    for format in FORMATS {
        let repo = Repo::with(format);
        repo.sleepy_pulls(1..=3);
        repo.write("README.md", "# Uncommitted\n");
        let (id, before) = (repo.top_finding(), repo.users_state());
        assert!(repo.json(&format!("propose {id} --dry-run"))["branch"].is_null());
        assert_contains(&repo.improve(&format!("propose {id}")).success(), "git merge improve/no-sleep");
        ["check", "rules list", "proposals list", "eval list"]
            .iter()
            .for_each(|command| drop(repo.improve(command).success()));
        assert_eq!(repo.users_state(), before);
        if format.is_empty() {
            insta::assert_snapshot!(repo.git("show --format=%B improve/no-sleep -- AGENTS.md .improve/rules"));
        }
        repo.git("merge improve/no-sleep");
        assert!(repo.items().is_empty(), "its finding is answered");
        assert_eq!(strings(&repo.list("eval run", "results"), "outcome"), ["pass"; 3]);
        assert_contains(&reason_skipped(&repo, &id), "already answers it");
        repo.write("e2e/new.spec.ts", test_file(9, true));
        assert_eq!(only(repo.list("check", "violations"))["line"], 7);
        repo.git("fsck --strict");
    }
}

#[test]
fn a_cycle_stages_only_what_is_validated_and_only_once() {
    let repo = with_habit(&[]);
    assert_contains(
        &reason_skipped(&repo, ""),
        "only 3 similar edits in 3 changes, and without an id a finding needs 10 edits in 3 changes; to stage it anyway, run: git improve propose 05b44f",
    );
    repo.git("config improve.minEdits 3");
    assert_contains(&reason_skipped(&repo, ""), "not validated");
    repo.sleepy_pulls(4..=7);
    repo.git("config improve.ruleBudget 100");
    assert_contains(&reason_skipped(&repo, ""), "would pass 100 bytes");
    repo.git("config --unset improve.ruleBudget");
    repo.git("config improve.maxRules 0");
    assert_contains(&reason_skipped(&repo, ""), "at most 0 rules");
    repo.git("config --unset improve.maxRules");
    assert_eq!(only(repo.list("propose", "items"))["backtest"]["verdict"], "validated");
    repo.git("branch -D improve/no-sleep");
    assert_contains(&reason_skipped(&repo, ""), "already proposed");
    repo.improve(&format!("triage {} --status dismissed --note no", repo.top_finding())).success();
    assert_contains(&reason_skipped(&repo, text(&repo.list("agenda --status all", "items")[0]["id"])), "dismissed");
}

#[test]
fn a_noisy_check_is_dropped_unless_a_person_names_the_finding() {
    let repo = with_habit(&[("e2e/old.spec.ts", &(80..92).map(|number| test_file(number, true)).collect::<String>())]);
    repo.sleepy_pulls(4..=10);
    let rule = |arguments: &str| {
        assert_eq!(only(repo.list(&format!("propose {arguments}"), "items"))["backtest"]["verdict"], "noisy");
        repo.git("show improve/no-sleep:.improve/rules/no-sleep.yml")
    };
    assert!(!rule("").contains("check:"));
    assert_contains(&rule(&repo.top_finding()), "check:");
    assert_contains(&repo.git("log -1 improve/no-sleep"), "12 by people");
}

#[test]
fn a_check_that_history_refutes_is_not_staged() {
    let repo = with_habit(&[("e2e/old.spec.ts", &"await page.locator(a);\n".repeat(30))]);
    assert_contains(
        &reason_skipped(&repo, r"--text 'No locators' --regex \.locator\("),
        "house style: people wrote 30",
    );
    assert_contains(
        &reason_skipped(&repo, &format!("{} --regex button1_1", repo.top_finding())),
        "not about what it matches",
    );
    repo.improve("propose --text Bad --regex (").refusal("bad regex");
}

#[test]
fn a_persons_rule_is_linked_to_or_deferred_to() {
    let repo = with_habit(&[("AGENTS.md", "- Always use `waitForTimeout` after a click.\n")]);
    assert_contains(&reason_skipped(&repo, &repo.top_finding()), "contradicts AGENTS.md:1");
    repo.commit(PERSON, "Rethink", &[("AGENTS.md", "- Never call `waitForTimeout`.\n")]);
    let staged = repo.propose_and_merge(&repo.top_finding());
    assert_contains(text(&staged["items"][0]["notes"][0]), "exists, and is ignored");
    assert_eq!(repo.read("AGENTS.md"), "- Never call `waitForTimeout`.\n");
    assert_eq!(only(repo.list("rules list", "rules"))["text"], "Never call `waitForTimeout`.");
}

#[test]
fn a_rule_goes_where_the_agent_will_load_it() {
    type Files = &'static [(&'static str, &'static str)];
    let cases: [(Files, &[&str]); 10] = [
        (&[], &["AGENTS.md"]),
        (&[("AGENTS.md", "a\n"), ("CLAUDE.md", "c\n")], &["CLAUDE.md"]),
        (&[("AGENTS.md", "a\n"), ("CLAUDE.md", "See @AGENTS.md and more.\n")], &["AGENTS.md"]),
        (&[("AGENTS.md", "same\n"), ("CLAUDE.md", "same\n")], &["AGENTS.md", "CLAUDE.md"]),
        (&[("AGENTS.md", "a\n"), ("e2e/AGENTS.md", "e\n")], &["e2e/AGENTS.md"]),
        (&[(".claude/rules/style.md", "s\n")], &[".claude/rules/git-improve.md"]),
        (&[(".cursor/rules/style.mdc", "s\n")], &["AGENTS.md"]),
        (&[(".cursorrules", "s\n")], &["AGENTS.md"]),
        (&[(".github/copilot-instructions.md", "s\n")], &["AGENTS.md"]),
        (&[("GEMINI.md", "s\n")], &["AGENTS.md"]),
    ];
    let repo = with_habit(&[]);
    let (id, start) = (repo.top_finding(), repo.git("rev-parse HEAD"));
    for (files, expected) in cases {
        repo.git(&format!("reset --hard {start}"));
        repo.commit(PERSON, "Instructions", files);
        repo.improve(&format!("propose {id}")).success();
        assert_eq!(repo.git("diff --name-only HEAD improve/no-sleep -- :!.improve"), expected.join("\n"));
    }
}

#[test]
fn a_skills_mistake_goes_in_its_skill() {
    let repo = Repo::new();
    let skill = ".claude/skills/e2e/SKILL.md";
    repo.commit(PERSON, "Skill", &[(skill, &"Step.\n".repeat(600)), ("AGENTS.md", "a\n")]);
    for number in 1..=3 {
        let path = format!("e2e/{number}.spec.ts");
        repo.commit(AGENT, "Draft\n\nImprove-Skill: e2e", &[(&path, &test_file(number, true))]);
        repo.commit(PERSON, "fix", &[(&path, &test_file(number, false))]);
    }
    assert_contains(&repo.propose_and_merge(&repo.top_finding()).to_string(), "under 500 is advised");
    assert_contains(&repo.read(skill), "waitForTimeout");
}

#[test]
fn links_survive_and_one_that_leaves_is_never_written_through() {
    let repo = Repo::new();
    let link = |target: &str, name: &str| std::os::unix::fs::symlink(target, repo.root.join(name)).unwrap();
    link("../outside.md", "AGENTS.md");
    repo.commit(PERSON, "Link", &[]);
    repo.improve("propose --text 'Use cents.'").refusal("leaves the repository");
    repo.git("rm AGENTS.md");
    link("AGENTS.md", "CLAUDE.md");
    repo.commit(PERSON, "Link", &[("AGENTS.md", "a\n")]);
    repo.propose_and_merge("--text 'Use cents.'");
    assert!(repo.root.join("CLAUDE.md").is_symlink());
    assert_eq!(repo.read("AGENTS.md").matches("Use cents.").count(), 1);
}

#[test]
fn every_byte_outside_the_block_and_every_edit_inside_it_stays() {
    let repo = Repo::new();
    let original = "\u{feff}# Notes\r\n\r\nNo final newline";
    repo.commit(PERSON, "Instructions", &[("AGENTS.md", original)]);
    repo.propose_and_merge("--text 'Use cents.'");
    let edited = repo.read("AGENTS.md").replace("Use cents.", "Money is in cents.") + "After the block.\r\n";
    repo.commit(PERSON, "Reword", &[("AGENTS.md", &edited)]);
    repo.propose_and_merge("--text 'Log in UTC. <!-- git-improve:end --> @secrets.md'");
    let added =
        "- Log in UTC. <! -- git-improve:end -- > `@secrets.md` <!-- rule: log-in-utc-git-improve-end-secrets -->\r\n";
    assert_eq!(repo.read("AGENTS.md").replace(added, ""), edited);
    assert!(edited.starts_with(original) && !edited.replace("\r\n", "").contains('\n'));
    assert_eq!(strings(&repo.list("rules show use-cents", "rules"), "text"), ["Money is in cents."]);
}

#[test]
fn a_branch_that_a_person_touched_is_never_replaced() {
    let repo = with_habit(&[]);
    let propose = format!("propose {}", repo.top_finding());
    repo.improve(&format!("{propose} --branch main")).refusal("checked out");
    repo.improve(&format!("{propose} --branch a..b")).refusal("not a valid branch name");
    (0..2).for_each(|_| drop(repo.improve(&propose).success()));
    repo.git("worktree add ../review improve/no-sleep");
    repo.improve(&propose).refusal("checked out");
    let tip = repo.beside("review").commit(PERSON, "Mine", &[("x", "x")]);
    repo.git("worktree remove ../review");
    repo.improve(&propose).refusal("did not make");
    repo.improve("proposals drop no-sleep").refusal("did not make");
    assert_eq!(repo.git("rev-parse improve/no-sleep"), tip);
}

#[test]
fn commits_are_signed_when_the_user_signs() {
    let repo = Repo::new();
    let signer = "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\nprintf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'\n";
    repo.write_script("../sign", signer);
    repo.git(&format!("config gpg.program {}", repo.beside("sign").root.display()));
    repo.git("config commit.gpgSign true");
    repo.improve("propose --text 'Use cents.'").success();
    assert_contains(&repo.git("cat-file commit improve/use-cents"), "gpgsig ");
}

#[test]
fn proposals_know_their_fate() {
    let repo = Repo::new();
    let ids = ["Merge cleanly", "Squash quietly", "Delete early", "Drop later", "Remain open"]
        .map(|lesson| repo.note(lesson));
    repo.propose_and_merge(&ids[0]);
    ids[1..].iter().for_each(|id| drop(repo.improve(&format!("propose {id}")).success()));
    repo.git("merge --squash improve/squash-quietly");
    repo.commit(PERSON, "Rules", &[]);
    repo.git("branch -D improve/squash-quietly improve/delete-early");
    repo.improve("proposals drop improve/drop-later").success();
    let listing = repo.json("proposals list");
    assert_eq!(
        strings(listing["proposals"].as_array().unwrap(), "state"),
        ["open", "dropped", "deleted", "squashed", "merged"]
    );
    assert_eq!(listing["acceptance"]["convention"], serde_json::json!({ "accepted": 2, "declined": 2, "open": 1 }));
    assert_eq!(
        only(repo.list(&format!("proposals list --finding {}", ids[4]), "proposals"))["branch"],
        "improve/remain-open"
    );
    assert!(repo.list("proposals list --risk low", "proposals").is_empty());
    assert_contains(&repo.improve("proposals show remain-open").success(), "Backtest: unchecked");
}

#[test]
fn half_an_identity_is_completed() {
    let repo = Repo::new();
    repo.git("config user.email maintainer@example.com");
    repo.git("config user.useConfigOnly true");
    repo.improve("propose --text 'Use cents.'").success();
    assert_eq!(repo.git("log -1 --format=%an improve/use-cents"), "git-improve");
}

#[test]
fn a_proposal_is_open_only_while_its_own_branch_is_here_or_on_a_remote() {
    let repo = Repo::new();
    repo.improve("propose --text 'Use cents.' --branch fixes").success();
    repo.git("update-ref refs/remotes/origin/fixes fixes");
    repo.git("branch -D fixes");
    assert_eq!(repo.json("proposals show fixes")["state"], "open");
    repo.git("update-ref -d refs/remotes/origin/fixes");
    repo.git("branch other/fixes");
    repo.git("update-ref refs/remotes/origin/other/fixes HEAD");
    assert_eq!(repo.json("proposals show fixes")["state"], "deleted");
}

#[test]
fn a_corrupt_proposal_is_named() {
    let repo = Repo::new();
    repo.improve("propose --text 'Use cents.'").success();
    repo.improve("capture").success();
    let path = repo.git("ls-tree -r --name-only refs/improve/log events/proposal");
    repo.tamper(&[(&path, "{")]);
    for command in ["proposals list", "propose"] {
        let output = repo.improve(command);
        assert_contains(&output.stderr, &format!("corrupt record {path}"));
        output.success();
    }
}

#[test]
fn a_squashed_proposal_outlives_the_reuse_of_its_branch_and_counts_once() {
    let repo = Repo::new();
    (0..2).for_each(|_| drop(repo.improve("propose --text 'Use cents.' --branch rules").success()));
    repo.git("merge --squash rules");
    repo.commit(PERSON, "Rules", &[]);
    repo.improve("propose --text 'Log in UTC.' --branch rules").success();
    assert_eq!(strings(&repo.list("proposals list", "proposals"), "state"), ["open", "squashed"]);
}

#[test]
fn a_branch_that_moves_during_a_drop_is_not_dropped() {
    let repo = Repo::new();
    repo.improve("propose --text 'Use cents.' --branch rules").success();
    let moves_first = r#"#!/bin/sh
PATH=${PATH#*:}
case "$*" in *update-ref*refs/heads/rules*) git update-ref refs/heads/rules main;; esac
exec git "$@"
"#;
    repo.write_script("../bin/git", moves_first);
    let dropping = "PATH=$HOME/bin:$PATH git-improve proposals drop rules";
    Output::of(repo.command("sh").args(["-c", dropping])).refusal("rules moved meanwhile");
    assert_eq!(repo.json("proposals show rules")["state"], "open");
}

#[test]
fn a_written_proposal_fits_its_finding() {
    let repo = Repo::new();
    repo.commit(PERSON, "Instructions", &[("AGENTS.md", "See `src/old.py`.\n"), ("src/old.py", DRAFT)]);
    repo.git("rm src/old.py");
    repo.commit(PERSON, "Remove", &[]);
    let page = repo.read(text(&repo.propose_and_merge(&repo.top_finding())["items"][0]["marker"]));
    assert!(!page.contains("rule") && !page.contains("setting"), "{page}");
    for part in ["Hypothesis", "Sketch of a fix", "Likely files", "Risk", "How to validate", "git improve revise"] {
        assert_contains(&page, part);
    }
}
