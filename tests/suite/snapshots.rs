//! Corrections made before any commit.

use serde_json::{Value, json};

use crate::harness::*;

fn hooked() -> Repo {
    let repo = Repo::new();
    repo.improve("hooks install").success();
    repo
}

fn agent_turn(repo: &Repo, path: &str, content: &str) {
    repo.improve("capture --snapshot --begin --agent claude").success();
    repo.write(path, content);
    repo.improve("capture --snapshot --agent claude --skill coder --phase draft").success();
}

#[test]
fn the_next_commit_is_compared_with_what_the_agent_left() {
    for format in FORMATS {
        let repo = Repo::with(format);
        repo.improve("hooks install").success();
        repo.commit(PERSON, "Ignore", &[(".gitignore", "*.env\n")]);
        repo.write("local.env", "ignored content\n");
        agent_turn(&repo, "a.py", DRAFT);
        assert_eq!(repo.git("status --porcelain"), "?? a.py");
        assert!(!repo.stored_by_the_tool().contains("ignored content"));
        let commit = repo.commit(PERSON, "Add total", &[("a.py", FIXED)]);
        let found = repo.correction();
        assert_eq!((&found["agent"]["commit"], text(&found["human"]["commit"])), (&Value::Null, &*commit));
        assert_eq!((text(&found["agent"]["name"]), text(&found["skill"])), ("Claude Code", "coder"));
        repo.improve("capture").success();
        assert_eq!(repo.root.join(".git/improve/snapshots").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn nobody_is_credited_with_anothers_edit() {
    let repo = hooked();
    repo.write("mine.py", DRAFT);
    agent_turn(&repo, "a.py", &DRAFT.replace("total", "sum_up"));
    agent_turn(&repo, "a.py", &FIXED.replace("total", "sum_up"));
    repo.commit(PERSON, "Both", &[("mine.py", FIXED)]);
    let fix = repo.correction();
    assert_eq!([&fix["path"], &fix["request"]["kind"]], ["a.py", "prompt"]);
}

#[test]
fn an_edit_between_two_turns_counts_and_one_in_an_unfinished_turn_does_not() {
    for (finishes, expected) in [(true, 1), (false, 0)] {
        let repo = hooked();
        agent_turn(&repo, "a.py", DRAFT);
        (!finishes).then(|| repo.improve("capture --snapshot --begin --agent claude").success());
        repo.write("a.py", FIXED);
        agent_turn(&repo, "b.py", "b = 1\n");
        repo.commit(PERSON, "Both", &[]);
        assert_eq!(repo.corrections().len(), expected);
    }
}

#[test]
fn what_is_not_staged_yet_was_not_removed() {
    let repo = hooked();
    repo.write("b.py", "first = 1\nsecond = 2\n");
    repo.write("a.py", DRAFT);
    repo.improve("capture --snapshot --agent claude").success();
    repo.write("b.py", "first = 1\n");
    repo.git("add b.py");
    repo.write("b.py", "first = 1\nsecond = 2\n");
    repo.git("commit -m Part");
    assert!(repo.corrections().is_empty());
    repo.commit(PERSON, "The rest", &[("a.py", FIXED)]);
    assert_eq!(repo.correction()["path"], "a.py");
}

#[test]
fn what_an_agent_did_in_its_turn_stays_its_own_when_a_person_commits_it() {
    let later = FIXED.replace("result = 0", "result = start()");
    for commit in ["commit -am Fix", "commit -a --amend -m Reworded", "commit -a --fixup HEAD"] {
        let repo = hooked();
        repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        repo.commit(PERSON, "Mine", &[("b.py", "b = 1\n")]);
        agent_turn(&repo, "a.py", FIXED);
        repo.git(commit);
        assert_eq!(repo.verdicts(), ["self_fix"], "{commit}");
        for rewrite in ["rebase --autosquash --ignore-date --root", "commit --amend -m Again"] {
            repo.git(rewrite);
            repo.improve("capture").success();
            assert_eq!(repo.verdicts(), ["self_fix"], "{commit}, {rewrite}");
        }
        repo.commit(PERSON, "fix", &[("a.py", &later.replace("price", "total"))]);
        // Both lines are still the agent's. The rebase gave them the real date, so the verdicts on them say nothing.
        assert_eq!(repo.verdicts().len(), 3, "{commit}");
    }
}

#[test]
fn a_persons_own_fix_counts_beside_an_agents_in_one_file() {
    let repo = hooked();
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    agent_turn(&repo, "a.py", &DRAFT.replace("result = 0", "result = start()"));
    repo.commit(PERSON, "Both", &[("a.py", &FIXED.replace("result = 0", "result = start()"))]);
    assert_contains(text(&repo.correction()["after"]), "item.price");
    assert_eq!(repo.events("correction").len(), 1);
}

#[test]
fn what_is_in_the_stash_was_not_removed() {
    for (stash, expected) in [("stash -u", 0), ("checkout .", 1)] {
        let repo = hooked();
        repo.commit(PERSON, "Start", &[("a.py", "import os\n\n")]);
        agent_turn(&repo, "a.py", &format!("import os\n\n{DRAFT}"));
        repo.git(stash);
        repo.commit(PERSON, "Urgent", &[("a.py", "import sys\n\n")]);
        assert_eq!(repo.corrections().len(), expected, "{stash}");
    }
}

#[test]
fn an_agents_fix_stays_its_own_when_head_moves_under_it() {
    let detours: [&dyn Fn(&Repo); 3] = [
        &|repo| drop(repo.git("pull --rebase --autostash")),
        &|repo| {
            repo.git("pull --rebase --autostash");
            agent_turn(repo, "c.py", "c = 1\n");
        },
        &|repo| {
            repo.git("stash");
            repo.commit(PERSON, "Urgent", &[("d.py", "d = 1\n")]);
            repo.git("stash pop");
        },
    ];
    for (index, detour) in detours.into_iter().enumerate() {
        for commit in ["commit -am Fix", "commit -a --amend --no-edit"] {
            let forge = Repo::new();
            forge.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
            let repo = forge.cloned("clone", "");
            repo.improve("hooks install").success();
            forge.commit(PERSON, "Elsewhere", &[("b.py", "b = 1\n")]);
            agent_turn(&repo, "a.py", FIXED);
            detour(&repo);
            repo.git(commit);
            assert_eq!(repo.verdicts(), ["self_fix"], "{index}, {commit}");
        }
    }
}

#[test]
fn a_pulled_commit_is_not_compared_with_the_snapshots() {
    for format in FORMATS {
        let forge = Repo::with(format);
        forge.commit(PERSON, "Start", &[("a.py", "import os\n\n\n\n")]);
        let repo = forge.cloned("clone", format.split(' ').next().unwrap());
        forge.commit(PERSON, "Elsewhere", &[("a.py", "import sys\n\n\n\n")]);
        agent_turn(&repo, "a.py", &format!("import os\n\n\n\n{DRAFT}"));
        repo.git("pull --rebase --autostash");
        repo.commit(PERSON, "Add total", &[]);
        repo.improve("capture").success();
        assert_eq!(repo.verdicts(), [""; 0], "{format}");
        repo.commit(PERSON, "fix", &[("a.py", &repo.read("a.py").replace("cost", "price"))]);
        assert_eq!(repo.verdicts(), ["correction"], "{format}");
    }
}

#[test]
fn what_an_agent_stashes_or_pops_is_not_its_work() {
    for (before, during, after) in [("status", "stash", "stash pop"), ("stash", "stash pop", "status")] {
        let repo = hooked();
        repo.commit(PERSON, "Start", &[("a.py", "")]);
        repo.write("a.py", DRAFT);
        repo.git(before);
        repo.improve("capture --snapshot --begin --agent claude").success();
        repo.git(during);
        repo.improve("capture --snapshot --agent claude").success();
        repo.git(after);
        repo.commit(PERSON, "Add total", &[("a.py", FIXED)]);
        assert_eq!(repo.verdicts(), [""; 0], "{during}");
    }
}

#[test]
fn snapshots_expire() {
    let repo = hooked();
    agent_turn(&repo, "a.py", DRAFT);
    repo.wait_days(8);
    repo.commit(PERSON, "Add total", &[("a.py", FIXED)]);
    assert!(repo.corrections().is_empty());
    repo.improve("capture").success();
    assert!(!repo.stored_by_the_tool().contains("item.cost"));
}

#[test]
fn an_agents_own_hooks_take_the_snapshots_and_its_settings_are_kept() {
    for (agent, path, start, end) in [
        ("claude", ".claude/settings.json", "UserPromptSubmit", "Stop"),
        ("codex", ".codex/hooks.json", "UserPromptSubmit", "Stop"),
        ("cursor", ".cursor/hooks.json", "beforeSubmitPrompt", "stop"),
        ("gemini", ".gemini/settings.json", "BeforeAgent", "AfterAgent"),
    ] {
        let repo = Repo::new();
        let theirs =
            json!({ "version": 1, "theme": "dark", "hooks": { end: [{ "hooks": [{ "command": "notify" }] }] } });
        repo.write(path, format!("\u{feff}{theirs}"));
        (0..2).for_each(|_| drop(repo.improve(&format!("hooks install --agent {agent}")).success()));
        let settings: Value = serde_json::from_str(&repo.read(path)).unwrap();
        assert_eq!(settings["hooks"][end].as_array().unwrap().len(), 2);
        let fire = |entry: &Value| {
            let command = entry["command"].as_str().or(entry["hooks"][0]["command"].as_str()).unwrap();
            Output::of(repo.command("sh").args(["-c", command])).success()
        };
        fire(&settings["hooks"][start][0]);
        repo.write("a.py", DRAFT);
        assert_eq!(fire(&settings["hooks"][end][1]), "");
        repo.commit(PERSON, "Add total", &[("a.py", FIXED)]);
        assert_eq!(repo.corrections().len(), 1, "{agent}");
        repo.improve("hooks uninstall").success();
        assert_eq!(repo.read(path), format!("\u{feff}{theirs}"));
        repo.write(path, "{ \"cut\": ");
        repo.improve(&format!("hooks install --agent {agent}")).refusal("not a plain JSON object");
    }
}

#[test]
fn without_git_hooks_capture_makes_the_comparison() {
    let repo = Repo::new();
    agent_turn(&repo, "a.py", DRAFT);
    let commit = repo.commit(PERSON, "Add total", &[("a.py", FIXED)]);
    repo.commit(PERSON, "Later", &[("b.py", "b = 1\n")]);
    assert_eq!(repo.json("capture")["by_type"]["correction"], 1);
    assert_eq!(repo.correction()["human"]["commit"], *commit);
}

fn linked(repo: &Repo, name: &str) -> Repo {
    repo.git(&format!("worktree add ../{name}"));
    repo.beside(name)
}

/// A turn of an agent whose hooks run in `repo`.
fn turn_from(repo: &Repo, work: impl FnOnce()) {
    repo.improve("capture --snapshot --begin --agent claude").success();
    work();
    repo.improve("capture --snapshot --agent claude").success();
}

#[test]
fn a_turn_is_followed_into_a_linked_work_tree_even_a_new_one() {
    for is_new in [false, true] {
        let repo = hooked();
        let topic = repo.beside("topic");
        if !is_new {
            linked(&repo, "topic").write("mine.py", "tax = rate_for(country)\n");
        }
        turn_from(&repo, || {
            if is_new {
                linked(&repo, "topic");
            }
            topic.write("a.py", DRAFT);
        });
        topic.commit(PERSON, "Add totals", &[("a.py", FIXED), ("mine.py", "tax = rate_for(region)\n")]);
        assert_eq!([&topic.correction()["path"], &topic.correction()["agent"]["name"]], ["a.py", "Claude Code"]);
    }
}

#[test]
fn a_second_turn_in_a_linked_work_tree_is_never_a_fix_by_hand() {
    for is_clear in [true, false] {
        let repo = hooked();
        let topic = linked(&repo, "topic");
        turn_from(&repo, || topic.write("a.py", DRAFT));
        turn_from(&repo, || {
            topic.write("a.py", FIXED);
            if !is_clear {
                repo.write("b.py", "b = 1\n");
            }
        });
        topic.commit(PERSON, "Add totals", &[]);
        let requests: Vec<Value> = topic.corrections().iter().map(|fix| fix["request"]["kind"].clone()).collect();
        assert_eq!(requests, if is_clear { vec![json!("prompt")] } else { Vec::new() });
    }
}

#[test]
fn another_agents_turn_in_a_linked_work_tree_is_left_to_it() {
    let repo = hooked();
    let topic = linked(&repo, "topic");
    turn_from(&repo, || {
        topic.improve("capture --snapshot --begin --agent codex").success();
        topic.write("a.py", DRAFT);
        topic.improve("capture --snapshot --agent codex").success();
        topic.write("a.py", FIXED);
    });
    topic.commit(PERSON, "Add totals", &[]);
    let fix = topic.correction();
    assert_eq!((text(&fix["agent"]["name"]), &fix["request"]), ("Codex", &Value::Null));
}

#[test]
fn the_transcript_says_which_of_the_changed_work_trees_the_agent_was_in() {
    let repo = hooked();
    let (topic, mine) = (linked(&repo, "topic"), linked(&repo, "mine"));
    repo.improve("capture --snapshot --begin --agent claude").success();
    topic.write("a.py", DRAFT);
    mine.write("b.py", DRAFT);
    repo.session("a").works("git worktree list").writes("../topic/a.py", DRAFT).save(&repo);
    let transcript = repo.beside(".claude/projects/-repo/a.jsonl").root;
    repo.write("../payload", json!({ "session_id": "a", "transcript_path": transcript }).to_string());
    let hook = "git improve capture --snapshot --agent claude --silent <../payload";
    Output::of(repo.command("sh").args(["-c", hook])).success();
    topic.commit(PERSON, "Add totals", &[("a.py", FIXED)]);
    mine.commit(PERSON, "Add mine", &[("b.py", FIXED)]);
    assert_eq!(mine.correction()["path"], "a.py");
}
