//! Up to each limit in docs/limits.md there is a result, and past it a refusal or a named skip, under a memory cap.

use serde_json::Value;

use crate::harness::*;

const MIB: usize = 1 << 20;

impl Repo {
    #[track_caller]
    fn capped(&self, line: &str) -> Output {
        self.capped_at(256, line)
    }

    /// The cap on processor time only turns a hang into a failure.
    #[track_caller]
    fn capped_at(&self, mebibytes: usize, line: &str) -> Output {
        let script = format!("ulimit -d {}; ulimit -t 120; exec git-improve {line}", mebibytes << 10);
        let output = Output::of(self.command("sh").args(["-c", &script]).env("RAYON_NUM_THREADS", "2"));
        assert!(matches!(output.code, Some(0..=2)), "{line}: {:?} {:.500}", output.code, output.stderr);
        output
    }

    fn with_a_habit() -> Self {
        let repo = Self::new();
        repo.sleepy_pulls(1..=3);
        repo
    }

    /// The agenda as text, which must still have the habit.
    #[track_caller]
    fn capped_agenda(&self) -> String {
        let agenda = self.capped("agenda --all --status all").success();
        assert_contains(&agenda, "Sleeps for a fixed time");
        agenda
    }

    fn sh(&self, script: &str) -> String {
        let mut command = self.git_command(AGENT);
        Output::of(command.args(["-c", &format!("alias.run=!{script}"), "run"])).success().trim().into()
    }

    /// A tree that names each of its folders ten times over: a few objects, and a billion files.
    fn tree_bomb(&self) -> String {
        self.sh("entry=\"100644 blob $(echo x | git hash-object -w --stdin)\"; for level in $(seq 9); do \
                 tree=$(for name in $(seq 10); do printf '%s\\t%s.py\\n' \"$entry\" $name; done | git mktree); \
                 entry=\"040000 tree $tree\"; done; echo $tree")
    }

    /// Commits a tree as a folder at the top of a ref's tree, without checking it out.
    fn graft(&self, reference: &str, name: &str, tree: &str) {
        self.sh(&format!(
            "tree=$( (git ls-tree {reference} | grep -v '\t{name}$'; printf '040000 tree {tree}\\t{name}\\n') | git mktree); \
             git update-ref {reference} $(git commit-tree -p {reference} -m Graft $tree)"
        ));
    }
}

#[test]
fn a_file_is_read_up_to_one_mebibyte_even_on_one_line() {
    let repo = Repo::with_a_habit();
    let padded = |text: &str, size: usize| format!("{text}# {}\n", "x".repeat(size - text.len() - 3));
    repo.commit(AGENT, "Draft", &[("at.py", &padded(DRAFT, MIB - 1)), ("over.py", &padded(DRAFT, MIB + 1))]);
    repo.commit(PERSON, "fix", &[("at.py", &padded(FIXED, MIB)), ("over.py", &padded(FIXED, MIB + 2))]);
    assert_contains(&repo.capped_agenda(), "over 1 MiB: 1 file (over.py)");
    assert_contains(&repo.capped("corrections at.py").success(), "item.price");
}

#[test]
fn a_file_larger_than_memory_is_never_loaded() {
    let repo = Repo::with_a_habit();
    let blob = repo.sh("head -c 300M /dev/zero | git -c core.compression=1 hash-object -w --stdin");
    repo.improve("note Cents").success();
    for path in
        ["huge.py", "AGENTS.md", ".improve/rules/huge.yml", ".improve/cases/huge.json", ".mailmap", ".gitattributes"]
    {
        repo.git(&format!("update-index --add --cacheinfo 100644,{blob},{path}"));
    }
    repo.write(NO_SLEEP.0, NO_SLEEP.1);
    repo.git(&format!("add {}", NO_SLEEP.0));
    repo.sh("git update-ref HEAD $(git commit-tree -p HEAD -m Huge $(git write-tree))");
    let notes = repo.sh(&format!("printf '100644 blob {blob}\\t%s\\n' $(git rev-parse HEAD) | git mktree"));
    repo.sh(&format!("git update-ref refs/notes/ai $(git commit-tree -m Notes {notes})"));
    let agenda = repo.capped_agenda();
    for gap in ["over 1 MiB", "huge.yml:1: cannot be read: larger than 1 MiB", "cannot read 1 note"] {
        assert_contains(&agenda, gap);
    }
    assert_contains(&format!("{:?}", repo.capped("eval list")), "huge.json: larger than 1 MiB");
    repo.capped("propose --text Cents").refusal("AGENTS.md is larger than 1 MiB");
    repo.capped("rules retire no-sleep").refusal("AGENTS.md is larger than 1 MiB");
}

#[test]
fn long_lines_and_deep_code_are_compared_and_checked() {
    let repo = Repo::with_a_habit();
    let rules = [
        (".improve/rules/pattern.yml", "id: pattern\ntext: No g.\ncheck: {pattern: g($A), language: python}\n"),
        (".improve/rules/construct.yml", "id: construct\ntext: No sleep.\ncheck: {construct: sleep}\n"),
    ];
    repo.commit(PERSON, "Rules", &rules);
    let deep = |middle: &str| format!("{DRAFT}x = {}{middle}{}\n", "f(".repeat(20_000), ")".repeat(20_000));
    let long = |last: &str| format!("{DRAFT}x = [{}{last}]\n", "a, ".repeat(60_000));
    repo.commit(AGENT, "Draft", &[("deep.py", &deep("g(sleep(1))")), ("long.py", &long("g(1)"))]);
    assert_contains(&repo.capped("check HEAD~1").success(), "long.py:6");
    repo.commit(PERSON, "fix", &[("deep.py", &deep("2")), ("long.py", &long("2"))]);
    repo.capped_agenda();
    for view in ["corrections --all", "agenda --format html"] {
        assert!(repo.capped(view).success().len() < 100_000, "{view} shows whole lines");
    }
}

#[test]
fn a_rule_that_is_too_deep_or_too_large_is_named_and_the_others_run() {
    let repo = Repo::new();
    let laughs: String = (1..12).map(|n| format!("  - &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    let nested = |open: &str, close: &str| format!("{}a{}", open.repeat(20_000), close.repeat(20_000));
    let rules = [
        ("yaml", format!("paths: {}", nested("[", "]"))),
        ("aliases", format!("source:\n  - &a0 [x]\n{laughs}")),
        ("groups", format!("check: {{regex: '{}'}}", nested("(", ")"))),
        ("repeats", r"check: {regex: '((\w{100}){100}){100}'}".into()),
        ("pattern", format!("check: {{language: python, pattern: '{}'}}", nested("f(", ")"))),
        ("glob", format!("paths: '{}'", nested("{", "}"))),
        ("short-glob", format!("paths: '{}'", "{a,".repeat(150) + &"}".repeat(150))),
        ("stars", format!("paths: '{}'", "*a".repeat(200_000))),
    ];
    for (id, rest) in &rules {
        repo.write(&format!(".improve/rules/{id}.yml"), format!("id: {id}\ntext: Text.\n{rest}\n"));
    }
    repo.commit(PERSON, "Rules", &[NO_SLEEP]);
    repo.write("e2e/a.ts", "waitForTimeout(1)\n");
    let output = repo.capped("check");
    assert_contains(&output.stdout, "[no-sleep]");
    assert!(output.stderr.len() < 5_000, "the refusal quotes whole rules");
    rules.iter().for_each(|(id, _)| assert_contains(&output.stderr, &format!("/{id}.yml:")));
}

#[test]
fn a_thousand_rules_are_run_and_more_are_named() {
    let repo = Repo::new();
    let write = |number: u32| {
        let rule = format!("id: r{number}\ntext: Do not.\ncheck:\n  regex: '\\bcall{number}\\(\\w+'\n");
        repo.write(&format!(".improve/rules/{number:04}.yml"), rule);
    };
    (1..=1000).for_each(write);
    repo.commit(PERSON, "Rules", &[]);
    repo.write("a.py", "call1000(x)\n");
    assert_contains(&repo.capped_at(1024, "check").success(), "[r1000]");
    write(1001);
    repo.capped_at(1024, "check").refusal("1001.yml:1: only the first 1,000 rule files are read");
}

#[test]
fn deep_settings_and_cases_are_refused() {
    let (open, close) = ("[".repeat(50_000), "]".repeat(50_000));
    let pattern = "{a,".repeat(150) + &"}".repeat(150);
    for (path, content, command, cause) in [
        (".improve/agents.toml", format!("agent = {open}{close}"), "agenda", "agents.toml"),
        (".improve/config", format!("[improve]\nagent = {pattern}\n"), "agenda", "improve.agent"),
        (".improve/config", "#".repeat(MIB + 1), "agenda", "larger than 1 MiB"),
        ("cases.json", format!("{open}{close}"), "eval gen --from cases.json", "recursion limit"),
        (".claude/settings.json", format!("{{\"a\": {open}{close}}}"), "hooks install --agent claude", "nesting depth"),
    ] {
        let repo = Repo::new();
        repo.commit(PERSON, "Settings", &[(path, &content)]);
        let output = repo.capped(command);
        assert!(output.stderr.len() < 2_000, "the refusal quotes all of {path}");
        output.refusal(cause);
    }
}

#[test]
fn an_attribute_with_too_deep_a_pattern_covers_nothing() {
    let repo = Repo::with_a_habit();
    repo.commit(
        PERSON,
        "Attributes",
        &[(".gitattributes", &format!("{}{} linguist-generated\n", "{a,".repeat(150), "}".repeat(150)))],
    );
    repo.capped_agenda();
}

#[test]
fn a_long_commit_message_keeps_its_mark() {
    let repo = Repo::new();
    repo.write("a.py", DRAFT);
    repo.write("../message", format!("{}\n\nCo-authored-by: {AGENT}\n", "word ".repeat(MIB)));
    repo.git("add a.py");
    repo.git("commit --quiet --file ../message");
    repo.commit(PERSON, "fix", &[("a.py", FIXED)]);
    let found: Value = serde_json::from_str(&repo.capped("corrections --json").success()).unwrap();
    assert_eq!(found["corrections"][0]["agent"]["name"], "Claude Code");
}

#[test]
fn trees_too_deep_or_too_wide_are_named() {
    let repo = Repo::with_a_habit();
    let deep = repo.sh("export GIT_INDEX_FILE=../index; git update-index --add --cacheinfo \
                        100644,$(git rev-parse HEAD:README.md),$(printf 'a/%.0s' $(seq 600))x; git write-tree");
    for (tree, cause) in [(deep, "nest more than 512 deep"), (repo.tree_bomb(), "more than 1,000,000 files")] {
        repo.graft("HEAD", "folder", &tree);
        assert_contains(&format!("{:?}", repo.capped_at(1024, "agenda --all")), cause);
        repo.git("update-ref HEAD HEAD~1");
    }
}

#[test]
fn a_remote_ledger_that_is_too_wide_is_not_merged() {
    let theirs = Repo::new();
    theirs.note("Use cents");
    let ours = theirs.cloned("ours", "");
    theirs.graft("refs/improve/log", "events", &theirs.tree_bomb());
    ours.note("Log in UTC");
    let tip = ours.ledger_tip();
    let output = ours.capped_at(1024, "sync");
    assert_eq!((output.code, ours.ledger_tip()), (Some(2), tip));
    assert_contains(&output.stderr, "more than 1,000,000 files");
}

#[test]
fn comments_and_replies_past_their_size_are_refused_unread() {
    let repo = Repo::with_a_habit();
    repo.sh("truncate -s 2G ../huge");
    repo.capped("capture --comments ../huge").refusal("larger than 64 MiB");
    repo.capped("distill --response ../huge").refusal("larger than 1 MiB");
    repo.write(
        "../long",
        crate::comments::comment(1, 7, &"1. We never say \"a b\", or `c`.\n".repeat(30_000)).to_string(),
    );
    repo.capped("capture --comments ../long").success();
    repo.capped_agenda();
    repo.write("../braces", "{\"".repeat(MIB / 2));
    assert_contains(&repo.capped("distill --response ../braces").success(), "not_json");
}
