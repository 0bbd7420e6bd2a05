//! What hooks capture.

use std::collections::BTreeSet;

use crate::harness::*;

pub fn hooked(format: &str) -> Repo {
    let repo = Repo::with(format);
    repo.improve("hooks install").success();
    repo
}

pub fn amend(repo: &Repo, who: &str, environment: &[(&str, &str)]) {
    repo.write("a.py", FIXED);
    let output = Output::of(
        repo.git_command(who).args(["commit", "-qa", "--amend", "--no-edit"]).envs(environment.iter().copied()),
    );
    assert_eq!((output.code, &*output.stdout, &*output.stderr), (Some(0), "", ""));
}

#[test]
fn a_commit_is_captured_as_it_is_made_in_any_work_tree() {
    for format in FORMATS {
        let repo = hooked(format);
        repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        repo.git("worktree add ../linked");
        repo.beside("linked").commit(PERSON, "fix", &[("a.py", FIXED)]);
        assert_eq!(only(repo.events("correction"))["path"], "a.py");
        repo.git("merge linked");
        assert_eq!((repo.events("correction").len(), repo.corrections().len()), (1, 1));
    }
}

/// What a hook records of one more commit by a person, which must be what a reading of all history records of it.
fn captured_by_a_hook(repo: &Repo, files: &[(&str, &str)]) -> Vec<String> {
    repo.improve("hooks install").success();
    let commit = repo.commit(PERSON, "Mend", files);
    let whole = repo.cloned("whole", "");
    whole.improve("capture").success();
    let of_commit = |repo: &Repo, kind| {
        let events = repo.events(kind).into_iter().filter(|event| event.to_string().contains(&commit));
        strings(&Vec::from_iter(events), "event")
    };
    for kind in ["correction", "episode"] {
        assert_eq!(of_commit(repo, kind), of_commit(&whole, kind));
    }
    strings(&repo.events("correction"), "path")
}

#[test]
fn a_hook_follows_lines_through_files_that_the_commit_does_not_touch() {
    let (repo, mine) = (Repo::new(), "import os\nimport re\nimport sys\n");
    repo.commit(PERSON, "Start", &[("a.py", "LIMIT = 1\n"), ("b.py", mine)]);
    repo.commit(AGENT, "Draft", &[("a.py", &format!("LIMIT = 1\n{DRAFT}")), ("d.py", "SIZE = 2\n")]);
    repo.commit(PERSON, "Tidy", &[("a.py", "LIMIT = 1\n"), ("b.py", &format!("{mine}{DRAFT}"))]);
    repo.git("mv b.py c.py");
    repo.commit(PERSON, "Tidy again", &[]);
    repo.commit(PERSON, "And again", &[("c.py", mine), ("d.py", &format!("SIZE = 2\n{DRAFT}"))]);
    assert_eq!(captured_by_a_hook(&repo, &[("d.py", &format!("SIZE = 2\n{FIXED}"))]), ["d.py"]);
}

#[test]
fn a_hook_knows_a_persons_rewording_from_a_sweep() {
    let call = |name: &str, argument: &str| format!("def run():\n    return {name}({argument})\n");
    for (other_writer, corrected) in [(AGENT, &[][..]), (PERSON, &["a.py"])] {
        let repo = Repo::new();
        repo.commit(AGENT, "Draft", &[("a.py", &call("fetch", "url"))]);
        repo.commit(other_writer, "More", &[("b.py", &call("fetch", "page"))]);
        repo.commit(PERSON, "Tidy", &[("a.py", &call("load", "url")), ("b.py", &call("load", "page"))]);
        assert_eq!(captured_by_a_hook(&repo, &[("a.py", &call("cached", "1 + 2"))]), corrected);
    }
}

#[test]
fn a_hooks_episode_has_the_other_files_of_the_corrected_change() {
    let (repo, other) = (Repo::new(), DRAFT.replace("total", "other"));
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT), ("b.py", &other)]);
    repo.commit(PERSON, "Tidy", &[("b.py", &format!("import os\n{other}"))]);
    assert_eq!(captured_by_a_hook(&repo, &[("a.py", FIXED)]), ["a.py"]);
}

#[test]
fn a_persons_amend_is_a_correction() {
    for format in FORMATS {
        let repo = hooked(format);
        let draft = repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        amend(&repo, PERSON, &[]);
        let found = repo.correction();
        assert_eq!((text(&found["agent"]["commit"]), text(&found["human"]["name"])), (&*draft, "Maintainer"));
    }
}

#[test]
fn a_fix_that_went_into_the_agents_commit_counts_in_the_rate() {
    let repo = hooked("");
    repo.commit(AGENT, "Fine", &[("b.py", "b = 1\n")]);
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    amend(&repo, PERSON, &[]);
    repo.write("c.py", DRAFT.replace("total", "other"));
    repo.improve("capture --snapshot --agent claude").success();
    repo.commit(PERSON, "Another", &[("c.py", &FIXED.replace("total", "other"))]);
    repo.git("rebase --force-rebase HEAD~3");
    assert_contains(
        &repo.improve("agenda").success(),
        "Of 3 direct commits marked as an agent's, 2 needed fixing; people fixed 2 by hand.",
    );
}

#[test]
fn an_agents_amend_is_not() {
    for (who, environment, snapshot) in
        [(AGENT, &[][..], false), (PERSON, &[("CLAUDE_CODE_CHILD_SESSION", "1")], false), (PERSON, &[], true)]
    {
        let repo = hooked("");
        repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        if snapshot {
            repo.write("a.py", FIXED);
            repo.improve("capture --snapshot --agent claude").success();
        }
        amend(&repo, who, environment);
        assert!(repo.corrections().is_empty(), "{who} {environment:?} {snapshot}");
    }
}

#[test]
fn an_unmarked_commit_from_an_agents_shell_is_the_agents() {
    let repo = hooked("");
    repo.write("a.py", DRAFT);
    repo.git("add a.py");
    Output::of(repo.git_command(PERSON).args(["commit", "-m", "Draft"]).env("GEMINI_CLI", "1")).success();
    amend(&repo, PERSON, &[]);
    assert_eq!(repo.correction()["agent"]["name"], "Gemini CLI");
}

#[test]
fn a_commit_from_an_agents_shell_stays_the_agents_when_it_is_reworded() {
    for reword in ["commit --amend -m Better", "commit --amend --reset-author --no-edit", "rebase --ignore-date HEAD~1"]
    {
        let repo = hooked("");
        repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        repo.write("a.py", FIXED);
        Output::of(repo.git_command(PERSON).args(["commit", "-am", "Fix"]).env("GEMINI_CLI", "1")).success();
        repo.git(reword);
        assert_eq!(repo.verdicts(), ["self_fix"], "{reword}");
    }
}

#[test]
fn what_an_agent_amends_into_a_persons_commit_is_no_correction() {
    let repo = hooked("");
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    repo.commit(PERSON, "Mine", &[("b.py", "b = 1\n")]);
    amend(&repo, PERSON, &[("CLAUDE_CODE_CHILD_SESSION", "1")]);
    assert_eq!(repo.verdicts(), ["self_fix"]);
}

#[test]
fn the_lines_that_a_person_amends_in_stay_theirs() {
    let repo = hooked("");
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    for (mine, command) in
        [("first", "commit --amend -am Draft"), ("second", "commit --amend -am Draft"), ("third", "commit -am fix")]
    {
        repo.write("a.py", format!("{FIXED}\nprint(total({mine}))\n"));
        repo.git(command);
        assert_contains(text(&repo.correction()["before"]), "item.cost");
    }
}

#[test]
fn what_is_taken_out_of_a_commit_and_kept_was_not_removed() {
    let repo = hooked("");
    repo.commit(AGENT, "Draft", &[("a.py", &format!("{DRAFT}print(total(basket))\n"))]);
    let whole = repo.read("a.py");
    repo.write("a.py", DRAFT);
    repo.git("add a.py");
    repo.write("a.py", whole);
    repo.git("commit --amend --no-edit");
    assert!(repo.corrections().is_empty());
}

#[test]
fn a_fix_that_is_rewritten_counts_once() {
    let repo = hooked("");
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    repo.commit(PERSON, "fix", &[("a.py", &DRAFT.replace("cost", "prize"))]);
    amend(&repo, PERSON, &[]);
    assert_contains(text(&repo.correction()["after"]), "item.price");
    repo.git("rebase --ignore-date HEAD~2");
    assert_eq!(repo.correction()["human"]["commit"], repo.git("rev-parse HEAD"));
}

#[test]
fn all_the_fixes_of_one_commit_or_one_branch_are_one_change() {
    for (start, commit, changes) in [
        ("status", "commit -a --amend --no-edit", 1),
        ("switch -c topic", "commit -am fix", 1),
        ("status", "commit -am fix", 3),
    ] {
        let (repo, is_amended) = (hooked(""), commit.contains("amend"));
        let write = |number, sleeps| repo.write(&format!("e2e/{number}.spec.ts"), test_file(number, sleeps));
        let base = repo.git("rev-parse HEAD");
        repo.git(start);
        (1..=3).filter(|_| is_amended).for_each(|number| write(number, true));
        for number in 1..=3 {
            write(number, true);
            (number == 1 || !is_amended).then(|| repo.commit(AGENT, "Draft", &[]));
            write(number, false);
            repo.git(commit);
        }
        // Only the ledger is left to tell.
        repo.git(&format!("switch -C main {base}"));
        repo.git("update-ref -d refs/heads/topic");
        let filed = BTreeSet::from_iter(repo.corrections().iter().map(|one| one["change"].to_string()));
        assert_eq!((repo.corrections().len(), filed.len()), (3, changes), "{start}: {commit}");
        assert_eq!(repo.items().len(), changes / 3, "{start}: {commit}");
    }
}

#[test]
fn commits_that_a_reset_joins_keep_their_writers() {
    for format in FORMATS {
        let repo = hooked(format);
        repo.commit(PERSON, "Mine", &[("mine.py", DRAFT)]);
        repo.git("reset --soft HEAD^");
        Output::of(repo.git_command(PERSON).args(["commit", "-m", "Joined"]).env("GEMINI_CLI", "1")).success();
        repo.commit(PERSON, "fix", &[("mine.py", FIXED)]);
        assert_eq!(repo.verdicts(), [""; 0], "{format}");

        repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        repo.commit(AGENT, "Fix", &[("a.py", FIXED)]);
        repo.git("reset --soft HEAD^");
        repo.git("commit --amend --no-edit");
        assert_eq!(repo.verdicts(), [""; 0], "{format}");

        repo.git("reset HEAD^");
        repo.commit(PERSON, "Under my name", &[]);
        repo.commit(PERSON, "fix", &[("a.py", DRAFT)]);
        assert_eq!(repo.verdicts(), ["correction"], "{format}");
    }
}

#[test]
fn commits_that_a_reset_moves_to_another_branch_were_not_corrected() {
    let repo = hooked("");
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    repo.git("branch topic");
    repo.git("reset --hard HEAD^");
    repo.commit(PERSON, "Mine", &[("a.py", "rate = lookup(country)\n")]);
    repo.commit(PERSON, "fix", &[("a.py", "rate = lookup(region)\n")]);
    assert_eq!(repo.verdicts(), [""; 0]);
}

#[test]
fn the_lines_that_settle_a_conflict_are_the_persons() {
    let repo = hooked("");
    repo.commit(PERSON, "Start", &[("a.py", "limit = 1\n")]);
    repo.git("branch topic");
    repo.commit(PERSON, "Raise", &[("a.py", "limit = 2\n")]);
    repo.git("switch topic");
    repo.commit(AGENT, "Draft", &[("a.py", "limit = 3\n"), ("b.py", DRAFT)]);
    repo.git_command(PERSON).args(["rebase", "main"]).output().unwrap();
    repo.write("a.py", "limit = configured()\n");
    repo.git("add a.py");
    Output::of(repo.git_command(PERSON).args(["rebase", "--continue"]).env("GIT_EDITOR", "true")).success();
    repo.commit(PERSON, "fix", &[("a.py", "limit = configured(9)\n"), ("b.py", FIXED)]);
    assert_eq!(repo.correction()["path"], "b.py");
}

#[test]
fn a_persons_lines_in_a_marked_squash_stay_theirs_while_its_branch_is_here() {
    let repo = hooked("");
    repo.git("switch -c topic");
    repo.commit(PERSON, "Mine", &[("mine.py", "rate = lookup(country)\n")]);
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    repo.git("switch main");
    repo.git("merge --squash topic");
    repo.commit(AGENT, "Add totals", &[]);
    repo.commit(PERSON, "fix", &[("mine.py", "rate = lookup(region)\n"), ("a.py", FIXED)]);
    assert_eq!(only(repo.events("correction"))["path"], "a.py");
    assert_eq!(repo.correction()["path"], "a.py");
}

#[test]
fn a_fixup_is_its_authors() {
    for (who, expected) in [(PERSON, 1), (AGENT, 0)] {
        let repo = Repo::new();
        repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        repo.commit(PERSON, "Other", &[("b.py", "b = 1\n")]);
        repo.commit(who, "fixup! Draft", &[("a.py", FIXED)]);
        repo.improve("hooks install").success();
        repo.git("rebase -i --autosquash HEAD~3");
        assert_eq!(repo.git("rev-list --count HEAD"), "3");
        assert_eq!(repo.corrections().len(), expected, "{who}");
    }
}

#[test]
fn a_pulled_squash_is_read_from_a_copy_of_its_branch_or_left_pending() {
    for (pull, has_local_work) in
        [("pull --no-rebase", false), ("pull --no-rebase", true), ("pull --rebase", false), ("pull --rebase", true)]
    {
        let forge = Repo::new();
        let clone = forge.cloned("clone", "");
        clone.improve("hooks install").success();
        forge.sleepy_pulls(1..=2);
        forge.git("branch topic refs/pull/1/head");
        has_local_work.then(|| clone.commit(PERSON, "Mine", &[("b.py", "b = 1\n")]));
        clone.git(pull);
        assert_eq!(only(clone.events("correction"))["pr"], 1, "{pull}");
        assert_eq!(only(clone.events("pending"))["pr"], 2, "{pull}");
        clone.git("branch -dr origin/topic");
        assert_contains(
            &clone.source("pull-requests").1,
            "1 squashed agent pull request (#2) cannot be seen (run: git improve fetch)",
        );
    }
}

#[test]
fn a_rebase_after_a_capture_duplicates_nothing_and_loses_no_triage() {
    let forge = Repo::new();
    let clone = forge.cloned("clone", "");
    clone.improve("hooks install").success();
    for number in 1..=3 {
        let path = format!("e2e/{number}.spec.ts");
        clone.commit(AGENT, "Draft", &[(&path, &test_file(number, true))]);
        clone.commit(PERSON, "fix", &[(&path, &test_file(number, false))]);
    }
    let id = text(&only(clone.items())["id"]).to_owned();
    clone.improve(&format!("triage {id} --status deferred")).success();
    forge.commit(PERSON, "Upstream", &[("b.py", "b = 1\n")]);
    clone.git("pull --rebase");
    clone.improve("capture").success();
    assert_eq!((clone.corrections().len(), clone.events("correction").len()), (3, 3));
    assert_eq!(only(clone.list("agenda --status deferred", "items"))["occasions"], 3);
}
