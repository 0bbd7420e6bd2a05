//! Nothing reaches a remote, or a report, unless the commits that it comes from are there.

mod purging;
mod random_sequences;
mod upgrade;

use crate::harness::*;

/// A remote, and a clone of it that has the hooks.
fn remote_and_clone() -> (Repo, Repo) {
    let remote = Repo::new().cloned("remote", "--bare");
    let clone = remote.cloned("clone", "");
    clone.improve("hooks install").success();
    (remote, clone)
}

/// A file whose middle line holds `mark`.
fn file_with(mark: &str) -> String {
    format!("first = 1\nvalue = \"{mark}\"\nlast = 2\n")
}

impl Repo {
    /// Whether any object in this repository holds a text, in any letter case.
    fn holds(&self, text: &str) -> bool {
        self.git("cat-file --batch-all-objects --batch").to_lowercase().contains(&text.to_lowercase())
    }

    fn agent_writes(&self, files: &[(&str, &str)]) {
        self.improve("capture --snapshot --begin --agent claude").success();
        for (path, content) in files {
            self.write(path, content);
        }
        self.improve("capture --snapshot --agent claude").success();
    }

    /// An agent commits a file with `mark`, and a person takes the mark out in the next commit.
    fn commit_and_fix(&self, path: &str, mark: &str) {
        self.commit(AGENT, "Draft", &[(path, &file_with(mark))]);
        self.commit(PERSON, "fix", &[(path, &file_with("plain"))]);
    }

    fn commit_and_amend(&self, path: &str, mark: &str) {
        self.commit(AGENT, "Draft", &[(path, &file_with(mark))]);
        self.write(path, file_with("plain"));
        self.git("commit --all --amend --no-edit");
    }

    fn draft_and_fix_before_committing(&self, path: &str, mark: &str) {
        self.agent_writes(&[(path, &file_with(mark))]);
        self.commit(PERSON, "Add", &[(path, &file_with("plain"))]);
    }

    /// Both reports, and the packet that `distill` would send.
    fn documents_made_to_be_sent(&self) -> String {
        let commands = ["agenda --all --format html", "agenda --all --format md", "distill --dry-run"];
        commands.map(|command| self.improve(command).stdout).concat()
    }
}

#[test]
fn what_was_fixed_before_a_commit_or_by_amending_teaches_only_this_clone() {
    let (remote, clone) = remote_and_clone();
    clone.draft_and_fix_before_committing("a.py", "drafted-mark");
    clone.commit_and_amend("b.py", "amended-mark");
    clone.commit_and_fix("c.py", "pushed-mark");
    for correction in clone.corrections() {
        clone.improve(&format!("eval gen {}", text(&correction["id"]))).success();
    }
    clone.git("push");
    clone.improve("capture").success();
    assert_contains(&clone.improve("sync").success(), "Kept back ");
    assert_eq!(clone.corrections().len(), 3);
    assert_eq!(remote.events("correction").len(), 1);
    assert_eq!(remote.events("case").len(), 1);

    let documents = clone.documents_made_to_be_sent();
    assert_contains(&documents, "pushed-mark");
    assert_contains(&documents, "Left out as private: 2 corrections of text that was never committed");
    let log = clone.git("log --all --patch --notes=improve");
    clone.git("push --mirror");
    for mark in ["drafted-mark", "amended-mark"] {
        assert!(!remote.holds(mark) && !documents.contains(mark) && !log.contains(mark), "{mark}");
    }
    clone.git("reflog expire --expire=now --all");
    clone.git("gc --prune=now");
    assert_eq!(clone.corrections().len(), 3);
}

#[test]
fn a_user_may_choose_to_share_what_they_fix_before_a_commit() {
    let (remote, clone) = remote_and_clone();
    clone.draft_and_fix_before_committing("a.py", "drafted-mark");
    clone.commit_and_amend("b.py", "amended-mark");
    clone.commit(PERSON, "Settings", &[(".improve/config", "[improve]\nshareUncommitted = true\n")]);
    clone.git("push");
    assert_eq!(clone.json("sync")["sent"], 0);
    clone.git("config improve.shareUncommitted true");
    clone.draft_and_fix_before_committing("c.py", "unpushed-mark");
    clone.improve("sync").success();
    assert!(remote.holds("drafted-mark") && remote.holds("amended-mark") && !remote.holds("unpushed-mark"));
    let documents = clone.documents_made_to_be_sent();
    assert!(!documents.contains("drafted-mark") && !documents.contains("amended-mark"));
}

#[test]
fn a_file_that_was_never_committed_is_no_evidence() {
    let (_, clone) = remote_and_clone();
    clone.agent_writes(&[(".env.local", &file_with("unset")), ("notes.md", "Call Marmalade.\n"), ("a.py", DRAFT)]);
    clone.write(".env.local", file_with("untracked-mark"));
    clone.write("a.py", FIXED);
    clone.agent_writes(&[]);
    clone.git("add a.py");
    clone.git("commit -m Add");
    assert_eq!(clone.correction()["path"], "a.py");
    let recorded = clone.improve("log --json").success().to_lowercase();
    assert!(!recorded.contains("untracked-mark") && !recorded.contains("marmalade"));
}

#[test]
fn evidence_follows_its_commits_even_after_a_rebase() {
    let (remote, clone) = remote_and_clone();
    let teammate = remote.cloned("teammate", "");
    clone.git("checkout -b topic");
    clone.commit_and_fix("a.py", "topic-mark");
    let lesson = clone.note("Use cents");
    clone.improve(&format!("triage {lesson} --status deferred --note Later")).success();
    let dry_run = clone.improve("sync --dry-run").success();
    assert!(dry_run.contains("Use cents") && !dry_run.contains("a.py"), "{dry_run}");
    assert_ne!(clone.json("sync")["withheld"], 0);
    assert!(remote.holds("Later") && !remote.holds("topic-mark"));

    teammate.commit(PERSON, "Elsewhere", &[("b.py", "b = 1\n")]);
    teammate.git("push");
    clone.git("pull --rebase origin main");
    clone.git("push origin topic");
    // The remote's branch moves on to a commit that this clone has not seen.
    teammate.git("pull origin topic");
    teammate.commit(PERSON, "More", &[("b.py", "b = 2\n")]);
    teammate.git("push origin HEAD:topic");
    assert_contains(&clone.improve("sync --dry-run").success(), "a.py");
    assert_eq!(clone.json("sync")["withheld"], 0);
    assert_eq!(only(remote.events("correction"))["human"]["commit"], *clone.git("rev-parse HEAD"));
}

#[test]
fn each_remote_gets_only_what_it_has_the_commits_for() {
    let (remote, clone) = remote_and_clone();
    let public = remote.cloned("public", "--bare");
    clone.commit_and_fix("a.py", "internal-mark");
    clone.git("push");
    clone.note("Use cents");
    clone.improve("sync").success();
    clone.improve("sync ../public").success();
    assert!(public.holds("Use cents") && !public.holds("internal-mark"));
    clone.improve("sync").success();
    assert_eq!((clone.events("correction").len(), remote.events("correction").len()), (1, 1));
}

#[test]
fn proposals_repairs_and_findings_wait_for_the_commits_they_quote() {
    let (remote, clone) = remote_and_clone();
    let instructions = "# Rules\n\nRun `scripts/unpushed-mark.sh` before a release.\n";
    clone.commit(PERSON, "Docs", &[("AGENTS.md", instructions), ("scripts/unpushed-mark.sh", "echo release it all\n")]);
    clone.git("mv scripts/unpushed-mark.sh scripts/release.sh");
    clone.commit(PERSON, "Rename", &[]);
    clone.improve("propose --text 'Keep money in cents.' --name branch-mark").success();
    for command in ["capture", "revise --branch repairs", "proposals drop improve/branch-mark", "review --auto", "sync"]
    {
        clone.improve(command).success();
    }
    assert!(!remote.holds("unpushed-mark") && !remote.holds("branch-mark"));
    clone.git("push origin main repairs");
    clone.improve("sync").success();
    for kind in ["finding", "revision", "attempt", "staged", "proposal", "review"] {
        assert_eq!(remote.events(kind).len(), 1, "{kind}");
    }
    assert!(!remote.holds("branch-mark"));
}

#[test]
fn without_a_remote_a_rewrite_takes_its_evidence_out_of_the_refs() {
    let repo = Repo::new();
    repo.improve("hooks install").success();
    repo.commit(AGENT, "Draft", &[("a.py", &file_with("squashed-mark"))]);
    repo.write("a.py", file_with("plain"));
    repo.git("commit --all --fixup HEAD");
    assert_contains(&repo.git("log -1 --notes=improve"), "squashed-mark");
    repo.git("rebase --autosquash HEAD~2");
    assert!(!repo.git("log --all --patch").contains("squashed-mark"));
    assert_contains(text(&repo.correction()["before"]), "squashed-mark");
}

#[test]
fn snapshots_are_under_no_ref_and_go_with_the_hooks() {
    let (remote, clone) = remote_and_clone();
    clone.write("diary.txt", "diary-mark\n");
    clone.agent_writes(&[("a.py", DRAFT)]);
    assert_contains(&clone.stored_by_the_tool(), "diary-mark");
    clone.git("push --mirror");
    assert!(!remote.holds("diary-mark") && !clone.holds("diary-mark"));
    clone.improve("hooks uninstall").success();
    assert!(!clone.stored_by_the_tool().contains("diary-mark"));
}

#[test]
fn gits_conversion_of_line_endings_is_nobodys_edit() {
    for (setting, attributes) in [("true", ""), ("input", ""), ("false", "*.py text eol=crlf\n")] {
        let (_, clone) = remote_and_clone();
        clone.git(&format!("config core.autocrlf {setting}"));
        clone.commit(PERSON, "Attributes", &[(".gitattributes", attributes)]);
        let (draft, fixed) = (DRAFT.replace('\n', "\r\n"), FIXED.replace('\n', "\r\n"));
        clone.agent_writes(&[("kept.py", &draft.replace("total", "other")), ("fixed.py", &draft)]);
        clone.commit(PERSON, "Add", &[("fixed.py", &fixed)]);
        assert_eq!(only(clone.events("correction"))["path"], "fixed.py", "{setting}");
    }
}

#[test]
fn a_person_in_an_editors_terminal_is_not_the_agent() {
    let (_, clone) = remote_and_clone();
    clone.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    clone.write("a.py", FIXED);
    Output::of(clone.git_command(PERSON).args(["commit", "-am", "fix"]).env("CLAUDECODE", "1")).success();
    assert_eq!(clone.verdicts(), ["correction"]);
}

#[test]
fn notes_that_a_person_wrote_are_kept() {
    let (_, clone) = remote_and_clone();
    clone.commit_and_fix("a.py", "noted-mark");
    clone.git("push");
    clone.improve("capture").success();
    clone.git("notes --ref=improve append -m 'Checked on staging.' HEAD");
    clone.git("notes --ref=improve add -m First. -m Second. HEAD~2");
    clone.improve("sync").success();
    assert_contains(&clone.git("notes --ref=improve show HEAD"), "noted-mark");
    clone.improve("purge --text noted-mark").success();
    assert_eq!(clone.git("notes --ref=improve show HEAD"), "Checked on staging.");
    assert_eq!(clone.git("notes --ref=improve show HEAD~2"), "First.\n\nSecond.");
    assert!(!clone.stored_by_the_tool().contains("noted-mark"));
}
