//! Sealed repositories: no inherited environment or config, no identity, and a clock that steps.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use serde_json::Value;
use tempfile::TempDir;

pub const AGENT: &str = "Claude <noreply@anthropic.com>";
pub const PERSON: &str = "Maintainer <maintainer@example.com>";
pub const BOT: &str = "autofix-ci[bot] <1+autofix-ci[bot]@users.noreply.github.com>";
pub const BINARY: &str = env!("CARGO_BIN_EXE_git-improve");

/// A function as an agent drafts it, and as a person leaves it.
pub const DRAFT: &str =
    "def total(items):\n    result = 0\n    for item in items:\n        result += item.cost\n    return result\n";
pub const FIXED: &str =
    "def total(items):\n    result = 0\n    for item in items:\n        result += item.price\n    return result\n";

#[derive(Clone)]
pub struct Repo {
    pub root: PathBuf,
    home: Rc<TempDir>,
    clock: Rc<Cell<i64>>,
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// Expects exit code 2, with the cause and a hint.
    #[track_caller]
    pub fn refusal(self, cause: &str) {
        assert_eq!(self.code, Some(2), "{self:#?}");
        assert!(self.stderr.contains(cause) && self.stderr.contains("hint: "), "{self:#?}");
    }
}

/// Splits a command line at spaces; an argument with spaces goes in single quotes.
pub fn split(line: &str) -> Vec<&str> {
    let parts = line.split('\'').enumerate();
    parts
        .flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
        .collect()
}

impl Repo {
    /// A folder that is not a repository.
    pub fn nowhere() -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().canonicalize().unwrap().join("repo");
        std::fs::create_dir(&root).unwrap();
        Self { root, home: Rc::new(home), clock: Rc::new(Cell::new(1_750_000_000)) }
    }

    /// A repository with one commit by a person.
    pub fn new() -> Self {
        Self::with("")
    }

    pub fn with(init_options: &str) -> Self {
        let repo = Self::nowhere();
        repo.git(&format!("init --initial-branch=main --template= {init_options}"));
        repo.commit(PERSON, "Start", &[("README.md", "# App\n")]);
        repo
    }

    /// Another folder in the same sealed world.
    pub fn beside(&self, name: &str) -> Self {
        Self { root: self.root.parent().unwrap().join(name), ..self.clone() }
    }

    pub fn inside(&self, folder: &str) -> Self {
        Self { root: self.root.join(folder), ..self.clone() }
    }

    pub fn cloned(&self, name: &str, options: &str) -> Self {
        let clone = self.beside(name);
        self.git(&format!("clone --template= {options} 'file://{}' '{}'", self.root.display(), clone.root.display()));
        clone
    }

    pub fn wait_days(&self, days: i64) {
        self.clock.set(self.clock.get() + days * 86_400);
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        self.clock.set(self.clock.get() + 60);
        let date = format!("{} +0000", self.clock.get());
        let inherited = std::env::var_os("PATH").unwrap();
        let path =
            [Path::new(BINARY).parent().unwrap().to_owned()].into_iter().chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.root).env("PATH", std::env::join_paths(path).unwrap());
        command
            .env("HOME", self.home.path())
            .env("TMPDIR", self.home.path())
            .env("GIT_CEILING_DIRECTORIES", self.home.path());
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_EDITOR", "true");
        command.env("GIT_AUTHOR_DATE", &date).env("GIT_COMMITTER_DATE", &date);
        command
    }

    /// Git, as `who`.
    pub fn git_command(&self, who: &str) -> Command {
        let (name, email) = who.trim_end_matches('>').split_once(" <").unwrap();
        let mut command = self.command("git");
        command.env("GIT_AUTHOR_NAME", name).env("GIT_AUTHOR_EMAIL", email);
        command.env("GIT_COMMITTER_NAME", name).env("GIT_COMMITTER_EMAIL", email);
        command
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        Output::of(self.git_command(PERSON).args(split(line))).success().trim().to_owned()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Writes the files, commits everything, and returns the commit's id.
    #[track_caller]
    pub fn commit(&self, who: &str, message: &str, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.git("add --all");
        Output::of(self.git_command(who).args(["commit", "--allow-empty", "-m", message])).success();
        self.git("rev-parse HEAD")
    }

    /// Does `work` on a branch from main, leaves it at `refs/pull/N/head`, and returns to main.
    pub fn open_pull(&self, number: u32, work: impl FnOnce()) {
        self.git("checkout --detach main");
        work();
        self.git(&format!("update-ref refs/pull/{number}/head HEAD"));
        self.git("checkout main");
    }

    /// Squashes a pull request as a forge does, crediting the agent with all of it.
    pub fn squash(&self, number: u32) -> String {
        self.git(&format!("merge --squash refs/pull/{number}/head"));
        self.commit(AGENT, &format!("Change {number} (#{number})"), &[])
    }

    /// A squashed pull request in which a person turned the agent's `draft` into `fixed`, a week after the last.
    pub fn corrected_pull(&self, number: u32, draft: &[(&str, &str)], fixed: &[(&str, &str)]) {
        self.wait_days(8);
        self.open_pull(number, || {
            self.commit(AGENT, "Draft", draft);
            self.commit(PERSON, "fix", fixed);
        });
        self.squash(number);
    }

    /// Pull requests in each of which a person removed a sleep from the agent's test.
    pub fn sleepy_pulls(&self, numbers: impl IntoIterator<Item = u32>) {
        for number in numbers {
            let path = format!("e2e/flow{number}.spec.ts");
            self.corrected_pull(number, &[(&path, &test_file(number, true))], &[(&path, &test_file(number, false))]);
        }
    }

    pub fn improve(&self, line: &str) -> Output {
        Output::of(self.command(BINARY).args(split(line)))
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        let value: Value = serde_json::from_str(&self.improve(&format!("{line} --json")).success()).unwrap();
        assert_eq!(value["schema"], 1);
        value
    }

    #[track_caller]
    pub fn list(&self, line: &str, field: &str) -> Vec<Value> {
        self.json(line)[field].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn corrections(&self) -> Vec<Value> {
        self.list("corrections", "corrections")
    }

    /// The one correction there is.
    #[track_caller]
    pub fn correction(&self) -> Value {
        only(self.corrections())
    }

    #[track_caller]
    pub fn verdicts(&self) -> Vec<String> {
        strings(&self.list("corrections --all", "corrections"), "verdict")
    }

    #[track_caller]
    pub fn items(&self) -> Vec<Value> {
        self.list("agenda", "items")
    }

    /// A source's state and note.
    #[track_caller]
    pub fn source(&self, name: &str) -> (String, String) {
        let source = only(self.list("agenda", "sources").into_iter().filter(|source| source["name"] == name).collect());
        (text(&source["state"]).into(), text(&source["note"]).into())
    }
}

/// An end-to-end test of a dozen lines, with or without a sleep.
pub fn test_file(number: u32, sleeps: bool) -> String {
    let step = |step: u32| format!("  await page.click(button{number}_{step});\n");
    let sleep = if sleeps { format!("  await page.waitForTimeout({number}00);\n") } else { String::new() };
    let steps = |range: std::ops::Range<u32>| range.map(step).collect::<String>();
    format!("test(name{number}, async () => {{\n{}{sleep}{}}});\n", steps(0..5), steps(5..10))
}

#[track_caller]
pub fn only(mut values: Vec<Value>) -> Value {
    assert_eq!(values.len(), 1, "{values:#?}");
    values.remove(0)
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn strings(values: &[Value], field: &str) -> Vec<String> {
    values.iter().map(|value| text(&value[field]).to_owned()).collect()
}

#[track_caller]
pub fn assert_contains(haystack: &str, needle: &str) {
    assert!(haystack.contains(needle), "no {needle:?} in:\n{haystack}");
}

/// Every way that a repository can store its refs and name its objects, short of all combinations.
pub const FORMATS: [&str; 2] = ["", "--ref-format=reftable --object-format=sha256"];

impl Repo {
    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.list(&format!("log --type {kind}"), "events")
    }

    pub fn ledger_tip(&self) -> String {
        self.git("rev-parse refs/improve/log")
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn write_script(&self, path: &str, content: &str) {
        self.write(path, content);
        std::fs::set_permissions(self.root.join(path), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Records a lesson, and returns its finding's id.
    pub fn note(&self, lesson: &str) -> String {
        text(&self.json(&format!("note '{lesson}'"))["id"]).to_owned()
    }

    /// The content of every object that the tool's refs reach, and of every object in its own repositories.
    pub fn stored_by_the_tool(&self) -> String {
        let script = r#"
            git rev-list --objects --no-object-names --glob=refs/improve --glob=refs/notes | git cat-file --batch
            folder=$(git rev-parse --git-common-dir)/improve
            for store in "$folder/private" "$folder"/snapshots/*; do
                [ -d "$store" ] || continue
                rm -rf "$HOME/store" && cp -R "$store" "$HOME/store" && rm -f "$HOME/store/objects/info/alternates"
                git --git-dir="$HOME/store" cat-file --batch-all-objects --batch
            done"#;
        Output::of(self.command("sh").args(["-c", script])).success()
    }

    /// The repository in which the tool keeps what must not leave this clone.
    pub fn private(&self) -> Self {
        self.inside(".git/improve/private")
    }

    /// Adds a commit to the ledger with files of the test's own making.
    pub fn tamper(&self, files: &[(&str, &str)]) {
        self.git("worktree add --detach ../tampering refs/improve/log");
        let commit = self.beside("tampering").commit(PERSON, "Tamper", files);
        self.git(&format!("update-ref refs/improve/log {commit}"));
        self.git("worktree remove ../tampering");
    }
}

pub const NO_SLEEP: (&str, &str) = (
    ".improve/rules/no-sleep.yml",
    "id: no-sleep\ntext: Wait for what should appear.\npaths: [\"e2e/**\"]\ncheck:\n  regex: 'waitForTimeout\\(\\d+\\)'\nfix: waitForLoadState()\n",
);

impl Repo {
    /// The index, the work tree and HEAD, byte for byte.
    pub fn users_state(&self) -> String {
        Output::of(
            self.command("sh")
                .args(["-c", "find . -path ./.git -prune -o -type f -exec cksum {} +; cksum .git/index .git/HEAD"]),
        )
        .success()
    }

    /// The id of the first finding.
    pub fn top_finding(&self) -> String {
        text(&self.items()[0]["id"]).to_owned()
    }

    /// Runs `propose`, merges its branch, and returns its JSON.
    pub fn propose_and_merge(&self, arguments: &str) -> Value {
        let proposal = self.json(&format!("propose {arguments}"));
        self.git(&format!("merge {}", proposal["branch"].as_str().unwrap_or_else(|| panic!("{proposal:#}"))));
        proposal
    }
}
