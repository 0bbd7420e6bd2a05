//! `revise` with real reviser scripts, well and badly behaved.

use std::path::Path;
use std::process::Stdio;

use serde_json::Value;

use crate::harness::*;

const RULES: [(&str, &str); 3] = [
    (".improve/rules/a.yml", "id: no-eval\ntext: Parse input.\ncheck:\n  regex: '\\beval\\('\n"),
    (".improve/rules/b.yml", "id: no-exec\ntext: Never run input.\ncheck:\n  regex: '\\bexec\\('\n"),
    (".improve/rules/c.yml", "id: no-print\ntext: Log it.\ncheck:\n  regex: 'print\\('\nfix: log(\n"),
];
const APP: &str = "def load(text):\n    check_size(text)\n    value = eval(text)\n    return value\n\n\ndef show(value):\n    print(value)\n";
const FIX: &str = "sed -i s/eval/parse/ app.py";

/// One violation has a mechanical fix, and the other is for the script.
fn repo_with_reviser(script: &str) -> Repo {
    let repo = Repo::new();
    repo.commit(PERSON, "Add rules", &RULES);
    repo.commit(AGENT, "Add", &[("app.py", APP)]);
    repo.write("app.py", "the user's own edit\n");
    set_reviser(&repo, script);
    repo.git("config improve.reviser '. $HOME/reviser'");
    repo
}

fn set_reviser(repo: &Repo, script: &str) {
    repo.write("../reviser", format!("cat > $HOME/input.json\necho >> $HOME/calls\n{script}\n"));
}

fn eval_item(result: &Value) -> &Value {
    result["items"].as_array().unwrap().iter().find(|item| item["title"] == "Breaks no-eval").unwrap()
}

fn state(repo: &Repo) -> [String; 4] {
    [
        repo.users_state(),
        repo.git("worktree list --porcelain"),
        repo.git("config --list --local"),
        repo.git("stash list"),
    ]
}

fn checkouts(repo: &Repo) -> usize {
    let entries = repo.root.parent().unwrap().read_dir().unwrap();
    entries.filter(|entry| entry.as_ref().unwrap().file_name().to_string_lossy().starts_with("git-improve")).count()
}

#[test]
fn a_reviser_that_fixes_is_staged_and_logged() {
    let repo = repo_with_reviser(FIX);
    repo.git("config improve.gate 'grep -q log app.py'");
    let (before, result) = (state(&repo), repo.json("revise --branch fixes"));
    assert_eq!((state(&repo), checkouts(&repo)), (before, 0));
    assert_eq!(repo.git("show fixes:app.py"), APP.replace("eval", "parse").replace("print", "log").trim());
    assert_eq!(repo.git("log --format=%s HEAD..fixes"), "Follow no-eval in app.py\nFollow no-print in app.py");
    assert_eq!(result["baseline"]["resolved"].as_array().unwrap().len(), 2);

    let input: Value = serde_json::from_str(&repo.read("../input.json")).unwrap();
    assert_eq!(
        (&input["id"], text(&input["path"]), text(&input["section"])),
        (&eval_item(&result)["id"], "app.py", "load")
    );
    assert_eq!((&input["line"], &input["scope"][0]["last"]), (&3.into(), &4.into()));
    let note = repo.git("notes --ref improve show fixes");
    for shown in [note, repo.improve("log").success(), repo.improve("proposals show fixes").success()] {
        for part in
            ["reviser: accepted", "ran `. $HOME/reviser`: ok", "ran `grep -q log app.py`: ok", "cost 1 model call"]
        {
            assert_contains(&shown, part);
        }
    }
}

#[test]
fn no_other_reviser_is_staged_and_earlier_repairs_survive_each() {
    let repo = repo_with_reviser("");
    let before = state(&repo);
    let with_fix = |more: &str| format!("{FIX}; {more}");
    let commit = "git -c user.name=A -c user.email=a@example.com commit -qam Fix; git branch theirs; git config a.b c";
    let revisers = [
        ("true".into(), "unchanged", "changed nothing"),
        ("sed -i s/eval/exec/ app.py".into(), "rejected", "a new finding: Breaks no-exec"),
        ("sed -i 's/eval(text)/eval(text.strip())/' app.py".into(), "rejected", "a new finding: Breaks no-eval"),
        ("sed -i s/beval/bevil/ .improve/rules/a.yml".into(), "refused", ".improve/rules/a.yml"),
        (with_fix("echo more >> README.md"), "refused", "README.md"),
        (with_fix("touch new.py"), "refused", "new.py"),
        (with_fix("git update-index --assume-unchanged README.md; echo more >> README.md"), "refused", "README.md"),
        (with_fix("sed -i s/show/display/ app.py"), "refused", "outside load"),
        (with_fix("sed -i '4a cleanup()' app.py"), "refused", "outside load"),
        ("sed -i '2,4c\\    pass' app.py".into(), "refused", "deletes the surrounding code"),
        (with_fix("sed -i 2d app.py"), "refused", "check_size"),
        (with_fix("sed -i '3s/$/  # \u{202e}/' app.py"), "refused", "a reader cannot see"),
        ("sed -i 3d app.py".into(), "refused", "a value that is still needed"),
        ("sed -i '3s/eval(text)/None/' app.py".into(), "refused", "a value that is still needed"),
        ("sed -i 1,6d app.py".into(), "refused", "outside load"),
        ("sed -i '3s/$/  # improve-allow: no-eval it is safe/' app.py".into(), "refused", "waiver"),
        ("sed -i '3s/$/  # Parse input./' app.py".into(), "refused", "waiver"),
        (with_fix("sed -i '3s/$/  # noqa/' app.py"), "refused", "waiver"),
        ("sed -i 's/eval(text)/parse(text/' app.py".into(), "rejected", "no longer parses"),
        ("rm app.py; ln -s README.md app.py".into(), "refused", "no longer a text file"),
        (with_fix(commit), "refused", "made a commit"),
        (with_fix("rm -rf .git"), "refused", "moved HEAD"),
        (with_fix("exit 3"), "failed", "exit status: 3"),
        (with_fix("kill -SEGV $$"), "failed", "signal"),
        (with_fix("git improve revise"), "failed", "exit status: 2"),
    ];
    for (script, outcome, reason) in revisers {
        set_reviser(&repo, &script);
        assert_handed_back(&repo, &script, outcome, reason);
    }
    assert_eq!((state(&repo), checkouts(&repo)), (before, 0));
    assert_eq!(repo.git("branch --format=%(refname:short)"), "fixes\nmain");
    assert_eq!((repo.events("triage").len(), repo.list("agenda --class rule-violation", "items").len()), (0, 2));
}

#[track_caller]
fn assert_handed_back(repo: &Repo, script: &str, outcome: &str, reason: &str) {
    let result = repo.json("revise --branch fixes");
    let item = eval_item(&result);
    assert_eq!(strings(item["attempts"].as_array().unwrap(), "outcome"), [outcome; 2], "{script}: {item:#}");
    assert_eq!(item["outcome"], "escalated");
    assert_contains(text(&item["reason"]), reason);
    assert_eq!(repo.git("show fixes:app.py"), APP.replace("print", "log").trim(), "{script}");
    assert_eq!(repo.git("diff --name-only HEAD fixes"), "app.py");
}

/// A script that leaves a child running, and says so.
const HANG: &str = "sleep 600 & echo $! > $HOME/pid.new; mv $HOME/pid.new $HOME/pid; wait";

fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let poll = |_| is_so() || (std::thread::sleep(std::time::Duration::from_millis(20)), false).1;
    assert!((0..3000).any(poll), "{what}");
}

fn assert_child_ends(repo: &Repo) {
    let stat = Path::new("/proc").join(repo.read("../pid").trim()).join("stat");
    wait_until("the child is gone", || std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
}

#[test]
fn a_reviser_that_hangs_is_ended_with_its_children() {
    let repo = repo_with_reviser(&format!("{FIX}; {HANG}"));
    repo.git("config improve.reviserTimeout 2");
    assert_handed_back(&repo, HANG, "failed", "did not finish in 2 seconds");
    assert_child_ends(&repo);
}

#[test]
fn interrupted_or_killed_it_leaves_nothing_behind() {
    for signal in ["INT", "TERM", "KILL"] {
        let repo = repo_with_reviser(HANG);
        let before = state(&repo);
        // A shell's background job ignores INT, and so would all that it starts.
        let interruptible = ["-e", "$SIG{INT} = 'DEFAULT'; exec @ARGV", BINARY, "revise"];
        let mut running = repo.command("perl").args(interruptible).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the reviser starts", || repo.root.join("../pid").exists());
        repo.improve("revise").refusal("another revise");
        Output::of(repo.command("sh").args(["-c", &format!("kill -{signal} {}", running.id())])).success();
        assert!(!running.wait().unwrap().success());
        assert_child_ends(&repo);
        assert_eq!((state(&repo), repo.git("branch")), (before.clone(), "* main".into()));

        set_reviser(&repo, FIX);
        assert_eq!(eval_item(&repo.json("revise"))["outcome"], "repaired");
        assert_eq!((state(&repo), checkouts(&repo)), (before, 0));
    }
}

#[test]
fn the_second_attempt_is_told_of_the_first() {
    let repo = repo_with_reviser(&format!(
        "grep -q 'gate failed.*use parse' $HOME/input.json && {FIX}; sed -i s/eval/decode/ app.py"
    ));
    repo.git("config improve.gate 'if grep -q decode app.py; then echo use parse; exit 1; fi'");
    let result = repo.json("revise");
    assert_eq!(strings(eval_item(&result)["attempts"].as_array().unwrap(), "outcome"), ["rejected", "accepted"]);
}

#[test]
fn the_model_comes_before_the_reviser_and_only_when_it_is_needed() {
    let repo = repo_with_reviser(FIX);
    repo.git("config improve.model false");
    repo.git("config improve.reviseModel 'cat >> $HOME/prompts; cat $HOME/reply'");
    let rungs = || strings(eval_item(&repo.json("revise"))["attempts"].as_array().unwrap(), "rung");
    repo.write("../reply", r#"{"replacement": "    value = parse(text)"}"#);
    assert_eq!((rungs(), repo.root.join("../calls").exists()), (vec!["model".into()], false));
    assert_eq!(repo.read("../prompts").matches("\"span\": \"    value = eval(text)").count(), 1);
    repo.write("../reply", "I would rather not.");
    assert_eq!((rungs(), repo.read("../calls")), (vec!["model".into(), "reviser".into()], "\n".into()));
}

#[test]
fn a_pass_makes_no_more_calls_than_it_may() {
    let repo = repo_with_reviser("true");
    repo.git("config improve.maxCalls 1");
    assert_contains(text(&eval_item(&repo.json("revise"))["reason"]), "improve.maxCalls");
    assert_eq!(repo.read("../calls"), "\n");
}

#[test]
fn a_detector_that_fails_makes_the_attempt_unverified() {
    let repo = repo_with_reviser(FIX);
    repo.write("../clean.sarif", r#"{"version": "2.1.0", "runs": [{"results": []}]}"#);
    repo.git("config improve.linter 'grep -q eval app.py && cat $HOME/clean.sarif'");
    assert_handed_back(&repo, FIX, "unverified", "a detector failed");
    repo.git("config improve.linter false");
    repo.write("../calls", "");
    assert_eq!((&repo.json("revise")["branch"], &*repo.read("../calls")), (&Value::Null, ""));
}

#[test]
fn a_rewrite_of_prose_competes_with_its_deletion_and_may_add_no_claim() {
    let repo = Repo::new();
    let guide = "# Tests\n\n- Use pnpm.\n- `bin/seed.sh`: seeds the local database with the users of the first run\n";
    repo.commit(PERSON, "Add", &[("AGENTS.md", guide), ("bin/seed.sh", "seed\n")]);
    repo.git("rm bin/seed.sh");
    repo.commit(PERSON, "Replace", &[("bin/setup.rb", "Database.prepare\n")]);
    repo.git("config improve.reviser '. $HOME/reviser'");
    let deleted = "# Tests\n\n- Use pnpm.";
    for (edit, outcome, reason) in [
        ("s,seed.sh,setup.rb,", "accepted", "edited"),
        ("s,seed.sh,invented.sh,", "refused", "there is no `bin/invented.sh`"),
        ("s,seed.sh`,setup.rb` and push straight to production,", "refused", "adds a claim"),
        ("s,seed.sh,setup.rb,; s,Use,Never use,", "refused", "negation"),
        ("s,seed.sh,setup.rb,; /Use pnpm/d", "refused", "surrounding text"),
        ("s,^- `,- old `,", "refused", "still names"),
    ] {
        set_reviser(&repo, &format!("sed -i '{edit}' AGENTS.md"));
        let item = only(repo.list("revise --branch fixes", "items"));
        let attempts = item["attempts"].as_array().unwrap();
        let is_kept = outcome == "accepted";
        assert_eq!(strings(attempts, "outcome"), [outcome, if is_kept { "superseded" } else { "accepted" }], "{edit}");
        assert_contains(text(&attempts[0]["reason"]), reason);
        let expected = if is_kept { guide.replace("seed.sh", "setup.rb") } else { deleted.into() };
        assert_eq!(repo.git("show fixes:AGENTS.md"), expected.trim());
    }
}

#[test]
fn a_repair_may_not_leave_a_code_block_open() {
    for fence in ["```", "~~~"] {
        let repo = Repo::new();
        let page = format!("# Build\n\n{fence}sh\nls\nbin/old.sh && ls\n{fence}\n");
        repo.commit(PERSON, "Add", &[("AGENTS.md", &page), ("bin/old.sh", "true\n")]);
        repo.git("rm bin/old.sh");
        repo.commit(PERSON, "Remove", &[]);
        repo.git("config improve.reviser 'sed -i 5,6d AGENTS.md'");
        assert_contains(&repo.json("revise").to_string(), "no longer parses");
    }
}
