//! Whatever a person and an agent do, the remote holds only marks that a pushed commit holds, and a teammate gets
//! every correction between pushed commits.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{file_with, remote_and_clone};
use crate::harness::*;

#[derive(Clone, Copy, Debug)]
enum Step {
    AgentTurn,
    AgentCommit,
    /// A person replaces the mark in the newest file with another.
    Edit,
    Commit,
    Amend,
    /// A person commits a fix to a new commit by the agent.
    Correct,
    UntrackedEdit,
    Branch,
    /// The current branch is deleted, with whatever was not pushed.
    Abandon,
    Push,
    Capture,
    Sync,
}

const STEPS: [Step; 12] = [
    Step::AgentTurn,
    Step::AgentCommit,
    Step::Edit,
    Step::Commit,
    Step::Amend,
    Step::Correct,
    Step::UntrackedEdit,
    Step::Branch,
    Step::Abandon,
    Step::Push,
    Step::Capture,
    Step::Sync,
];

struct World {
    remote: Repo,
    clone: Repo,
    marks: Vec<String>,
    newest_file: String,
    /// Each fix that was committed on top of the agent's commit, with the mark that it removed.
    fixes: Vec<(String, String)>,
    /// The content of every commit that was ever pushed.
    pushed: String,
}

impl World {
    fn new_mark(&mut self) -> String {
        // Letters alone, since an episode keeps the words of prose without their digits.
        let suffix: String =
            self.marks.len().to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect();
        self.marks.push(format!("Zebra{suffix}x"));
        self.marks[self.marks.len() - 1].clone()
    }

    fn new_file(&mut self) -> (String, String) {
        let mark = self.new_mark();
        self.newest_file = format!("{mark}.{}", if self.marks.len().is_multiple_of(2) { "py" } else { "md" });
        (self.newest_file.clone(), mark)
    }

    fn edit(&mut self) {
        let mark = self.new_mark();
        self.clone.write(&self.newest_file, file_with(&mark));
    }

    fn commit(&self, who: &str, options: &[&str]) {
        self.clone.git("add --all -- . :!untracked.md");
        Output::of(self.clone.git_command(who).args(["commit", "--allow-empty"]).args(options)).success();
    }

    fn agent_commit(&mut self) -> String {
        let (path, mark) = self.new_file();
        self.clone.write(&path, file_with(&mark));
        let subject = self.new_mark();
        self.commit(AGENT, &["-m", &subject]);
        mark
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::AgentTurn => {
                let (path, mark) = self.new_file();
                let untracked = self.new_mark();
                self.clone.agent_writes(&[(&path, &file_with(&mark)), ("untracked.md", &file_with(&untracked))]);
            }
            Step::AgentCommit => drop(self.agent_commit()),
            Step::Edit => self.edit(),
            Step::Commit => self.commit(PERSON, &["-m", "fix"]),
            Step::Amend => {
                self.edit();
                self.commit(PERSON, &["--amend", "--no-edit"]);
            }
            Step::Correct => {
                self.commit(PERSON, &["-m", "Tidy"]);
                let mark = self.agent_commit();
                self.edit();
                self.commit(PERSON, &["-m", "fix"]);
                self.fixes.push((self.clone.git("rev-parse HEAD"), mark));
            }
            Step::UntrackedEdit => {
                let mark = self.new_mark();
                self.clone.write("untracked.md", file_with(&mark));
            }
            Step::Branch => {
                self.new_mark();
                self.clone.git(&format!("checkout -b topic{}", self.marks.len()));
            }
            Step::Abandon => {
                let branch = self.clone.git("branch --show-current");
                if branch != "main" {
                    self.clone.git("checkout --force main");
                    self.clone.git(&format!("branch -D {branch}"));
                }
            }
            Step::Push => {
                self.clone.git("push --force origin HEAD");
                self.pushed += &self.remote.git("log --branches --patch");
            }
            Step::Capture => drop(self.clone.improve("capture").success()),
            Step::Sync => {
                self.clone.improve("sync").success();
                self.assert_nothing_leaked();
            }
        }
    }

    fn assert_nothing_leaked(&self) {
        let objects = self.remote.git("cat-file --batch-all-objects --batch").to_lowercase();
        for mark in &self.marks {
            assert!(self.pushed.contains(mark) || !objects.contains(&mark.to_lowercase()), "{mark} leaked");
        }
    }

    fn assert_a_teammate_gets_the_pushed_corrections(&self) {
        let teammate = self.remote.cloned("teammate", "");
        teammate.improve("sync").success();
        let received = strings(&teammate.events("correction"), "before").concat();
        let pushed_commits = self.remote.git("rev-list --branches");
        for (commit, mark) in &self.fixes {
            assert!(!pushed_commits.contains(commit) || received.contains(mark), "{mark} was not shared");
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(17), max_shrink_iters: 20, failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_remote_holds_only_what_was_pushed(steps in prop::collection::vec(prop::sample::select(&STEPS[..]), 12..24)) {
        let (remote, clone) = remote_and_clone();
        let mut world =
            World { remote, clone, marks: Vec::new(), newest_file: "a.py".into(), fixes: Vec::new(), pushed: String::new() };
        for step in steps.into_iter().chain([Step::Sync, Step::Push, Step::Sync]) {
            world.take(step);
        }
        world.assert_a_teammate_gets_the_pushed_corrections();
        // A mirror push also sends the unpushed branches, and must send nothing else.
        world.clone.git("push --mirror");
        world.pushed += &world.remote.git("log --branches --remotes --patch");
        world.assert_nothing_leaked();
    }
}
