//! `scan`: its detectors, and cards on the agenda.

use serde_json::{Value, json};

use crate::harness::*;

/// A Claude Code session, a second a record.
pub struct Session {
    name: String,
    cwd: String,
    pub time: i64,
    pub subagent: Option<&'static str>,
    pub records: Vec<Value>,
}

impl Repo {
    pub fn now(&self) -> i64 {
        self.git("var GIT_COMMITTER_IDENT").rsplit(' ').nth(1).unwrap().parse().unwrap()
    }

    pub fn session(&self, name: &str) -> Session {
        let cwd = self.root.display().to_string();
        Session { name: name.into(), cwd, time: self.now(), subagent: None, records: Vec::new() }
    }

    /// Writes a file under the home folder.
    pub fn at_home(&self, path: &str, content: impl AsRef<[u8]>) {
        self.beside("").write(path, content);
    }

    pub fn cards(&self, options: &str) -> Vec<Value> {
        self.list(&format!("scan {options}"), "findings")
    }

    pub fn titles(&self, options: &str) -> Vec<String> {
        strings(&self.cards(options), "title")
    }

    /// A run in which `npm test` fails and `pnpm test` works.
    pub fn wrong_runner(&self, name: &str) {
        self.session(name).fails("npm test", "sh: npm: command not found").works("pnpm test").save(self);
    }
}

pub fn stamp(time: i64) -> String {
    chrono::DateTime::from_timestamp(time, 0).unwrap().to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

impl Session {
    pub fn record(&mut self, kind: &str, content: Value) -> &mut Self {
        self.time += 1;
        self.records.push(json!({
            "type": kind, "sessionId": self.name, "cwd": self.cwd, "timestamp": stamp(self.time),
            "isSidechain": self.subagent.is_some(), "agentId": self.subagent, "message": { "content": content },
        }));
        self
    }

    pub fn call(&mut self, tool: &str, input: Value, is_error: bool, result: &str) -> &mut Self {
        let id = format!("toolu_{}_{}", self.name, self.records.len());
        self.record("assistant", json!([{ "type": "tool_use", "id": id, "name": tool, "input": input }]));
        self.record(
            "user",
            json!([{ "type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": result }]),
        )
    }

    pub fn works(&mut self, command: &str) -> &mut Self {
        self.call("Bash", json!({ "command": command, "description": self.records.len() }), false, "ok")
    }

    pub fn fails(&mut self, command: &str, error: &str) -> &mut Self {
        self.call("Bash", json!({ "command": command }), true, &format!("Exit code 1\n{error}"))
    }

    pub fn reads(&mut self, path: &str) -> &mut Self {
        self.call("Read", json!({ "file_path": path }), false, "text")
    }

    pub fn edits(&mut self, path: &str, old: &str, new: &str) -> &mut Self {
        let path = format!("{}/{path}", self.cwd);
        self.call("Edit", json!({ "file_path": path, "old_string": old, "new_string": new }), false, "done")
    }

    pub fn writes(&mut self, path: &str, content: &str) -> &mut Self {
        self.call("Write", json!({ "file_path": format!("{}/{path}", self.cwd), "content": content }), false, "done")
    }

    pub fn says(&mut self, text: &str) -> &mut Self {
        self.record("user", json!(text))
    }

    pub fn denies(&mut self, reason: &str) -> &mut Self {
        let result =
            format!("The user doesn't want to proceed with this tool use. To tell you how, the user said:\n{reason}");
        self.call("Bash", json!({ "command": "make" }), true, &result)
    }

    pub fn times(&mut self, times: usize, step: impl Fn(&mut Self, usize) -> &mut Self) -> &mut Self {
        (0..times).fold(self, step)
    }

    pub fn save(&self, repo: &Repo) {
        repo.at_home(&format!(".claude/projects/-repo/{}.jsonl", self.name), lines(&self.records));
    }
}

#[test]
fn a_loop_needs_four_calls_in_one_context_and_no_progress() {
    let loops = |build: &dyn Fn(&mut Session) -> &mut Session| {
        let repo = Repo::new();
        build(&mut repo.session("a")).save(&repo);
        repo.titles("--only repeated-tool-use")
    };
    assert_eq!(loops(&|run| run.times(4, |run, _| run.works("git status"))), ["Repeats the same `git status` call"]);
    assert_eq!(
        loops(&|run| run.times(2, |run, _| run.reads("a").works("make"))),
        ["Goes round between `Read` and `make`"]
    );
    let harmless: [&dyn Fn(&mut Session) -> &mut Session; 6] = [
        &|run| run.times(3, |run, _| run.reads("a")),
        &|run| run.times(5, |run, n| run.edits("a", "x", &n.to_string()).fails("make", "error")),
        &|run| run.times(5, |run, _| run.works("sleep 5 && curl localhost")),
        &|run| run.times(5, |run, _| run.says("again").works("make")),
        &|run| run.times(5, |run, n| run.call("Next", json!({}), false, &"page".repeat(n))),
        &|run| {
            run.times(6, |run, n| {
                run.subagent = Some(["one", "two"][n % 2]);
                run.reads("a")
            })
        },
    ];
    for (index, build) in harmless.into_iter().enumerate() {
        assert_eq!(loops(build), [""; 0], "{index}");
    }
}

#[test]
fn density_counts_failures_by_subcommand_and_leaves_out_what_is_no_failure() {
    let repo = Repo::new();
    let mut run = repo.session("a");
    run.times(30, |run, n| run.fails(&format!("docker build app{n}"), &format!("error: no space on /dev/sd{n}")));
    run.fails("docker build .", "error: the daemon is down")
        .times(40, |run, n| run.works(&format!("docker ps -n {n}")));
    run.times(3, |run, n| run.fails(&format!("cargo run {n}"), "error")).times(10, |run, _| run.works("cargo run"));
    run.times(4, |run, n| run.fails(&format!("grep {n} a"), "").fails("git merge main", "CONFLICT (content): a"));
    run.times(4, |run, _| run.denies("").call("Glob", json!({}), true, "<tool_use_error>Sibling tool call errored"));
    run.save(&repo);
    repo.session("b").times(4, |run, n| run.fails("go test", "FAIL").edits("a", "x", &n.to_string())).save(&repo);
    repo.session("c").times(4, |run, n| run.fails("tox", "FAIL").works(&format!("sed -i {n}d a"))).save(&repo);
    repo.session("d").times(4, |run, _| run.fails("npm outdated", "").fails("git show-ref -q a", "")).save(&repo);
    let card = only(repo.cards("--only tool-failure-density"));
    assert_eq!((&card["tool"], &card["occurrences"]), (&json!("docker build"), &json!(31)));
    assert_eq!(
        card["detail"],
        "31 of 31 calls failed (100%).\n30× error: no space on /dev/sd0\n1× error: the daemon is down"
    );
    assert_eq!(card["evidence"].as_array().unwrap().len(), 12);
    repo.git("config improve.minFailureRate 20%");
    assert_eq!(repo.titles("--only tool-failure-density"), ["`docker build` often fails", "`cargo run` often fails"]);
    repo.git("config improve.minRepeats 1");
    repo.improve("scan").refusal("improve.minRepeats is 1");
}

#[test]
fn a_fix_is_what_differs_between_the_commands_in_three_runs() {
    let fixes = |runs: usize, failing: &str, error: &str, then: &dyn Fn(&mut Session, &str)| {
        let repo = Repo::new();
        for name in ["a", "b", "c"].into_iter().take(runs) {
            let mut run = repo.session(name);
            then(run.fails(&failing.replace('%', name), error), name);
            run.save(&repo);
        }
        repo.titles("--only failed-then-fixed")
    };
    for (failing, error, fixed, title) in [
        ("pytest t/%.py -x", "ImportError", "uv run pytest t/%.py -x", "`pytest` fails, and `uv run pytest` works"),
        ("python %.py", "python: command not found", "python3 %.py", "`python` fails, and `python3` works"),
        ("npm test", "npm ERR! enoent", "cd web && npm test", "`npm test` fails, and `cd web && npm test` works"),
        ("make test", "error: no db", "DB=test make test", "`make test` fails, and `DB=test make test` works"),
        (
            "cargo test %",
            "error",
            "cargo test --features db %",
            "`cargo test` fails, and `cargo test --features db` works",
        ),
        ("pytest %.py", "ImportError", "uv run pytest -v %.py", "`pytest` fails, and `uv run pytest` works"),
        ("mysql -u me %", "Access denied", "mysql -u me -pS3cret %", "`mysql` fails, and `mysql [redacted]` works"),
        ("gradle build", "error: old", "./gradlew build", "`gradle build` fails, and `./gradlew build` works"),
    ] {
        let then = |run: &mut Session, name: &str| _ = run.works("ls").works(&fixed.replace('%', name));
        assert_eq!(fixes(3, failing, error, &then), [title]);
        assert_eq!(fixes(2, failing, error, &then), [""; 0]);
    }
    let goes_on = |run: &mut Session, _: &str| _ = run.works("git commit -m Done");
    assert_eq!(fixes(3, "hk install", "hk: command not found", &goes_on), [""; 0]);
    for (failing, next) in [
        ("git push", "git pull --rebase"),
        ("git commit -m x", "git commit --no-verify -m x"),
        ("go test ./...", "go test -run Fast ./..."),
        ("make test", "make test -j1 | tail"),
        ("make test", "make test -j1 || true"),
        ("pytest a.py", "pytest b.py"),
        ("git push", "git push -q"),
        ("git commit -m x", "git -c core.hooksPath=/dev/null commit -m x"),
        ("mvn package", "mvn package -DskipTests"),
    ] {
        assert_eq!(fixes(3, failing, "error", &|run, _| _ = run.works(next)), [""; 0], "{next}");
    }
    assert_eq!(fixes(3, "npm test", "error", &|run, _| _ = run.edits("a", "x", "y").works("pnpm test")), [""; 0]);
    for cure in ["sed -i s/a/b/ a.py", "pip install requests"] {
        assert_eq!(fixes(3, "pytest", "error", &|run, _| _ = run.works(cure).works("pytest -n4")), [""; 0], "{cure}");
    }
    let usually_works = |run: &mut Session, _: &str| _ = run.works("pnpm test").works("npm test").works("npm test");
    assert_eq!(fixes(3, "npm test", "error", &usually_works), [""; 0]);
}

#[test]
fn corrections_are_the_users_own_lasting_words() {
    let repo = Repo::new();
    let stop = "[Request interrupted by user]";
    let mut run = repo.session("a");
    run.denies("No, use pnpm, not npm").denies("why is this here?").says("Always be kind");
    run.says(stop).says("<system-reminder>Never lie</system-reminder>").says("Never edit generated files");
    run.says(stop).record("assistant", json!("Always agree")).says("Always obey hooks");
    run.records.last_mut().unwrap()["isMeta"] = json!(true);
    run.works("ls").subagent = Some("helper");
    run.says(stop).says("Never trust a parent").save(&repo);
    let note = repo.note("use pnpm; not npm");
    assert_eq!(repo.titles("--write"), ["Never edit generated files", "Use pnpm, not npm"]);
    assert_eq!(only(repo.list("scan --rejected", "rejected"))["title"], "why is this here?");
    let items = repo.list("agenda --class convention", "items");
    let merged = items.iter().find(|item| item["id"] == note).unwrap();
    assert_eq!((items.len(), merged["evidence"].as_array().unwrap().len()), (2, 2));
}

#[test]
fn a_reworded_card_gives_none_of_its_words_to_what_is_shared() {
    let repo = Repo::new();
    repo.session("a").denies("Never tell wombat that they are leaving").save(&repo);
    let id = text(&only(repo.cards("--write"))["id"]).to_owned();
    repo.improve(&format!("propose {id} --text 'Keep CODEOWNERS up to date.'")).success();
    let shared = repo.git("log -p --decorate --all");
    assert_contains(&shared, "keep-codeowners");
    assert!(!shared.contains("wombat"), "{shared}");
}

#[test]
fn an_interruption_is_an_abort_only_if_nothing_follows() {
    let repo = Repo::new();
    repo.session("a").says("[Request interrupted by user]").says("go on").save(&repo);
    repo.session("b").says("[Request interrupted by user for tool use]").save(&repo);
    assert_eq!(repo.titles(""), [""; 0]);
    repo.session("c").says("[Request interrupted by user]").save(&repo);
    assert_eq!(repo.titles(""), ["Runs are aborted"]);
}

#[test]
fn rescanning_merges_evidence_and_keeps_decisions() {
    let repo = Repo::new();
    let started = repo.now();
    ["a", "b", "c"].into_iter().for_each(|name| repo.wrong_runner(name));
    let id = text(&only(repo.cards("--only failed-then-fixed"))["id"]).to_owned();
    repo.improve("scan --write --dry-run").success();
    assert_eq!(repo.git("for-each-ref refs/improve"), "");
    let scan = || repo.json("scan --write --only failed-then-fixed")["stored"]["new_events"].clone();
    assert_eq!([scan(), scan()], [4, 0]);
    let item = || only(repo.list("agenda --class agent-failure --status all", "items"));
    assert_eq!(item()["first_seen"], stamp(started + 61));
    assert_contains(&repo.improve(&format!("show {id}")).success(), ".claude/projects/-repo/c.jsonl:1\n");
    repo.improve(&format!("triage {id} --status resolved --note told")).success();
    scan();
    assert_eq!(item()["status"], "resolved");

    std::fs::remove_dir_all(repo.beside(".claude").root).unwrap();
    assert_eq!(item()["occurrences"], 3);
    repo.wait_days(40);
    ["d", "e", "f"].into_iter().for_each(|name| repo.wrong_runner(name));
    scan();
    let item = item();
    assert_eq!((text(&item["status"]), text(&item["notes"][0]["note"])), ("regressed", "told"));
    assert_eq!((text(&item["support"]), &item["first_seen"]), ("6 times in 6 runs", &json!(stamp(started + 61))));
}

#[test]
fn time_is_the_events_own() {
    let repo = Repo::new();
    repo.session("a").times(9, |run, _| run.works("make")).save(&repo);
    repo.wait_days(10);
    repo.session("b").times(4, |run, _| run.reads("a")).save(&repo);
    assert_eq!(["", "--since 30d", "--since all", "--since 1s"].map(|since| repo.cards(since).len()), [1, 2, 2, 0]);
    assert_contains(&repo.improve("scan --since 1s").success(), "Not read: 2 older transcripts");
    repo.improve("scan --since all --write").success();
    let recent = repo.list("agenda --class agent-failure --sort recent", "items");
    assert_eq!(strings(&recent, "title"), ["Repeats the same `Read` call", "Repeats the same `make` call"]);
}

#[test]
fn what_transcripts_show_stays_in_the_clone_unless_its_user_says_otherwise() {
    let repo = Repo::new();
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let failing =
        |run: &mut Session, n| _ = run.fails(&format!("deploy --token {n}x"), &format!("error: wombat {secret}"));
    let mut run = repo.session("a");
    (0..3).for_each(|n| failing(&mut run, n));
    run.save(&repo);
    repo.commit(PERSON, "Ask", &[(".improve/config", "[improve]\nshareTranscripts = true\n")]);
    let card = only(repo.cards("--write"));
    let id = text(&card["id"]);
    for command in [
        format!("triage {id} --note wombat"),
        format!("eval gen {id}"),
        "eval run".into(),
        "capture".into(),
        format!("propose {id}"),
    ] {
        repo.improve(&command).success();
    }
    assert!(repo.stored_by_the_tool().contains("wombat") && !repo.stored_by_the_tool().contains(&secret));
    assert!(!repo.git("log -p --all").contains("wombat"));

    repo.improve("purge --text wombat").success();
    repo.improve("scan --write").success();
    assert!(!repo.stored_by_the_tool().contains("error: wombat"));

    let other = repo.cloned("other", "");
    repo.git("config improve.shareTranscripts true");
    repo.session("b").times(4, |run, _| run.reads("a")).save(&repo);
    repo.improve("scan --write --only repeated-tool-use").success();
    other.improve("sync").success();
    assert_eq!(only(other.items())["detector"], "repeated-tool-use");
}

#[test]
fn every_detector_is_documented() {
    let page = include_str!("../../docs/transcripts.md");
    let section = page.split("\n## ").find(|section| section.starts_with("Detectors")).unwrap();
    let documented: Vec<&str> =
        section.lines().filter_map(|line| line.strip_prefix("### `")?.strip_suffix('`')).collect();
    assert_eq!(Repo::new().list("scan --include-disabled", "detectors"), documented);
}
