//! Mutated samples of everything that is read from outside. Each is used or named, and none does harm.
//!
//! `FUZZ_SEED=N` tries other mutations.

use std::fmt::Write;
use std::path::Path;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::comments::{FIXTURE, with};
use crate::harness::*;
use crate::transcripts::code_mode::{Rollout, command, exited};
use crate::transcripts::cursor_and_copilot::{copilot, cursor};
use crate::trust::{VIEWS, borrowed, forged};

/// What parsers look for, and what breaks their slicing and their sums.
const PIECES: [&str; 36] = [
    "\n",
    "\r",
    "\r\n",
    "\t",
    " ",
    "\0",
    "\u{feff}",
    "é",
    "İ",
    "日",
    "😀",
    "\u{85}",
    "\x1b[2J",
    "\"",
    "'",
    "`",
    "```",
    "\\",
    ":",
    "-",
    "---",
    "#",
    "(",
    ")",
    "[",
    "{",
    "<!--",
    "-->",
    "@",
    "/",
    "../",
    "$A",
    "*",
    "0",
    "4294967295",
    "99999999999999999999",
];

struct Mutator(TestRng);

impl Mutator {
    fn new() -> Self {
        let seed: u64 = std::env::var("FUZZ_SEED").map_or(7, |seed| seed.parse().unwrap());
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    fn below(&mut self, end: usize) -> usize {
        self.0.next_u32() as usize % end.max(1)
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }

    /// One of the samples after a few edits, or now and then noise.
    fn bytes(&mut self, samples: &[&str]) -> Vec<u8> {
        let mut bytes = self.pick(samples).as_bytes().to_vec();
        for _ in 0..=self.below(3) {
            let start = self.below(bytes.len() + 1);
            let end = bytes.len().min(start + self.below(12));
            let (range, new) = match self.below(20) {
                0 => (0..bytes.len(), (0..end).map(|_| self.below(256) as u8).collect()),
                1 => (start..bytes.len(), Vec::new()),
                2..5 => (start..end, Vec::new()),
                5..8 => (end..end, bytes[start..end].to_vec()),
                8..12 => (start..end, self.pick(&PIECES).as_bytes().to_vec()),
                _ => (start..start, self.pick(&PIECES).as_bytes().to_vec()),
            };
            bytes.splice(range, new);
        }
        bytes
    }

    /// Changes one value somewhere inside, mostly to another of its type, so that it gets past decoding.
    fn value(&mut self, value: &mut Value) {
        let at = self.below(usize::MAX);
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                let at = at % fields.len();
                self.value(fields.values_mut().nth(at).unwrap());
            }
            Value::Array(values) if !values.is_empty() && self.below(3) > 0 => {
                let at = at % values.len();
                self.value(&mut values[at]);
            }
            Value::Array(values) => values.clear(),
            Value::String(text) if self.below(5) == 0 => text.clear(),
            Value::String(text) => *text = String::from_utf8_lossy(&self.bytes(&[text])).into(),
            Value::Number(_) => {
                *value = self.pick(&[json!(0), json!(u32::MAX), json!(u64::MAX), json!(-1e30), json!(1e300)]).clone()
            }
            _ => *value = self.pick(&[json!(null), json!(true), json!(""), json!({})]).clone(),
        }
    }
}

const RULES: [&str; 6] = [
    "text: Wait.\npaths: ['e2e/**', '!{a,b}/']\ncheck:\n  regex: 'waitForTimeout\\((\\d+)\\)'\nfix: wait($1)\n",
    "text: Log.\nlevel: error\ncheck:\n  pattern: page.$A($$$B)\n  language: typescript\nfix: $A($$$B)\n",
    "text: Say so.\ncheck:\n  words: {click: press, page: ''}\nstated_in: [AGENTS.md]\nsince: HEAD~1\n",
    "text: Do not.\ncheck:\n  construct: [sleep, comment]\nsource: ['#1', 2]\nfinding: 05b44ff559ad\n",
    "text: Do not.\ncheck:\n  construct: 'typescript:call:waitForTimeout'\n",
    "text: Both.\ncheck:\n  changed: e2e/*.ts\n  without: docs/\n",
];

#[test]
fn rule_files() {
    let (repo, mut mutator) = (Repo::new(), Mutator::new());
    repo.sleepy_pulls(1..=1);
    for number in 0..400 {
        let rule = [format!("id: r{number}\n").into(), mutator.bytes(&RULES)].concat();
        repo.write(&format!(".improve/rules/{number}.yml"), rule);
    }
    repo.commit(PERSON, "Rules", &[]);
    let waivers =
        (0..100).flat_map(|_| [mutator.bytes(&["page.waitForTimeout(1); // improve-allow: r1 why"]), b"\n".into()]);
    repo.write("e2e/new.spec.ts", waivers.flatten().filter(|&byte| byte != 0).collect::<Vec<u8>>());
    let listed = repo.json("rules list");
    let [rules, problems] = ["rules", "problems"].map(|field| listed[field].as_array().unwrap().len());
    assert!(rules + problems == 400 && rules > 40 && problems > 40, "{rules} rules, {problems} problems");
    for line in ["check --format sarif", "check", "rules export"] {
        repo.harmlessly(line);
    }
}

#[test]
fn transcripts() {
    let (repo, mut mutator) = (Repo::new(), Mutator::new());
    let mut claude = repo.session("a");
    claude.says("Add totals").writes("total.py", DRAFT).fails("make", "error").denies("Never use costs");
    claude.edits("total.py", "cost", "price");
    let diff = "@@ -1,2 +1,2 @@\n def total(items):\n-    result = 1\n+    result = 0\n\\ No newline at end of file\n";
    let changes = json!({ "total.py": { "type": "update", "unified_diff": diff } });
    let patch = json!({ "type": "patch_apply_end", "call_id": "exec-1", "success": true, "changes": changes });
    let mut codex = Rollout::new(&repo, "legacy");
    codex.runs(&command("make 'a b'"), Some(patch), "completed", &exited(1));
    let samples = [claude.records, codex.records, copilot(&repo), cursor(&repo)];
    for number in 0..400 {
        let mut records = mutator.pick(&samples).clone();
        let mut content = Vec::new();
        for record in &mut records[1..] {
            match mutator.below(4) {
                0 => content.extend(mutator.bytes(&[&record.to_string()])),
                1 => content.extend(record.to_string().bytes()),
                _ => {
                    mutator.value(record);
                    content.extend(record.to_string().bytes());
                }
            }
            content.push(b'\n');
        }
        repo.write(&format!("../traces/{number}.jsonl"), [format!("{}\n", records[0]).into(), content].concat());
    }
    repo.commit(PERSON, "Add totals", &[("total.py", FIXED)]);
    let scan = repo.json("scan --traces ../traces --since all --write");
    let read = scan["coverage"]["transcripts"].as_object().unwrap();
    assert_eq!((read.len(), read.values().filter_map(Value::as_u64).sum::<u64>()), (4, 400), "{read:?}");
    assert_eq!(scan["sources"][0]["state"], "partial");
    for line in ["scan --traces ../traces --since all --all --rejected", "agenda --all --rejected"] {
        repo.harmlessly(line).success();
    }
}

#[test]
fn commit_messages_names_code_and_line_notes() {
    let messages = [
        "Fix it (#12)\n\nCo-authored-by: Claude Opus 4.5 <noreply@anthropic.com>\nSkill: x\nPhase: y",
        "Merge pull request #7 from team/codex/login\n\nAssisted-by: tool:model",
        "Merge branch 'a' into 'main'\n\nSee merge request group/app!42",
        "aider: fix\n\n🤖 Generated with [Claude Code](https://claude.com/claude-code)",
        "Revert \"Fix\"\n\nThis reverts commit 0123456789abcdef0123456789abcdef01234567.",
    ];
    let note =
        "\"a.py\"\n  s_1::t_2 1,3-4\n  h_5 2\n---\n{\"sessions\":{\"s_1\":{\"agent_id\":{\"tool\":\"cursor\"}}}}";
    let (repo, mut mutator, mut stream) = (Repo::nowhere(), Mutator::new(), Vec::new());
    let data = |bytes: Vec<u8>| [format!("data {}\n", bytes.len()).into(), bytes, b"\n".into()].concat();
    let (code, mut notes) =
        (test_file(1, true), format!("commit refs/notes/ai\ncommitter {PERSON} 1 +0000\ndata 0\n").into_bytes());
    for number in 1..=400 {
        let mut name = mutator.bytes(&["Ann (aider)", "Copilot", "x[bot]"]);
        name.retain(|byte| !b"<>\n\0".contains(byte));
        let (email, time) =
            (mutator.pick(&["noreply@anthropic.com", "a@example.com", ""]), 1_750_000_000 + number * 600);
        let time = if number % 50 == 0 { *mutator.pick(&[0, u32::MAX as u64, 1 << 50]) } else { time };
        stream.extend([format!("commit refs/heads/main\nmark :{number}\ncommitter ").into(), name].concat());
        stream.extend([format!(" <{email}> {time} +0000\n").into(), data(mutator.bytes(&messages))].concat());
        let (path, sample) =
            *mutator.pick(&[("a.py", DRAFT), ("b.spec.ts", &*code), ("c.md", "# A\n\nSome — text.\n")]);
        stream.extend([format!("M 100644 inline {path}\n").into(), data(mutator.bytes(&[sample]))].concat());
        if number % 3 == 0 {
            notes.extend([format!("N inline :{number}\n").into(), data(mutator.bytes(&[note]))].concat());
        }
    }
    repo.git("init --initial-branch=main");
    repo.write("../stream", [stream, notes].concat());
    Output::of(repo.command("sh").args(["-c", "git fast-import --quiet <../stream && git reset -q --hard"])).success();
    assert!(repo.corrections().len() > 10);
    assert_eq!(repo.source("ai-notes").0, "partial");
    for line in ["capture", "corrections --all", "agenda --rejected", "agenda --format html", "eval gen"] {
        repo.harmlessly(line).success();
    }
}

#[test]
fn instruction_files_and_settings() {
    let instructions = "---\nname: a\n---\n# Notes\n\n@docs/more.md See `src/a.py`, [b](./b.md#c) and `npm run test`.\n\n\
                        <!-- git-improve:begin -->\n- Wait. <!-- rule: no-sleep -->\n<!-- git-improve:end -->\n```sh\nmake all\n```\n";
    let files = [
        ("AGENTS.md", instructions),
        ("CLAUDE.md", instructions),
        (".improve/config", "[improve]\n\tagent = *[bot]@{a,b}.com\n\tminCatch = 80%\n\tagentBranch = \"codex/*\"\n"),
        (
            ".improve/agents.toml",
            "[[agent]]\nname = \"H\"\nlines = [\"h:\"]\nbranches = [\"h/\"]\nsubject_prefix = \"h\"\n",
        ),
        (".claude/settings.json", r#"{"hooks": {"Stop": [{"hooks": [{"command": "x"}]}]}}"#),
        (".gitattributes", "*.lock linguist-generated=true\n/vendor/** -linguist-vendored\n"),
    ];
    let (repo, mut mutator) = (Repo::new(), Mutator::new());
    repo.commit(AGENT, "Draft", &[("src/a.py", DRAFT), NO_SLEEP]);
    repo.commit(PERSON, "fix", &[("src/a.py", FIXED)]);
    for (round, (path, sample)) in files.iter().cycle().take(36).enumerate() {
        repo.git("reset --hard main");
        repo.git("checkout --detach");
        repo.write(path, mutator.bytes(&[sample]));
        repo.commit(PERSON, "Edit", &[]);
        let lines = [
            "agenda",
            "propose --dry-run --text Cents",
            "rules retire no-sleep --dry-run",
            "hooks install --agent claude --dry-run",
        ];
        for line in lines {
            let output = repo.harmlessly(line);
            assert!(output.code == Some(0) || output.stderr.contains("hint: "), "round {round}, {line}: {output:?}");
        }
    }
}

#[test]
fn ledger_records_and_case_files() {
    let (repo, mut mutator) = (Repo::new(), Mutator::new());
    repo.sleepy_pulls(1..=3);
    repo.note("Use cents");
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let mut records = Vec::new();
    for file in walkdir::WalkDir::new(fixtures).min_depth(5).sort_by_file_name() {
        let path = file.unwrap().into_path();
        let (sample, key) =
            (std::fs::read_to_string(&path).unwrap(), &path.file_name().unwrap().to_str().unwrap()[..12]);
        for _ in 0..12 {
            // Under a key of its own, or only one version of it would be used.
            let fresh = format!("{:012x}", mutator.0.next_u64() >> 16);
            let mut event: Value = serde_json::from_str(&sample.replace(key, &fresh)).unwrap();
            let kind = text(&event["type"]).to_owned();
            (0..=mutator.below(2)).for_each(|_| mutator.value(&mut event));
            if kind == "case" {
                repo.write(&format!(".improve/cases/{fresh}.json"), event.to_string());
                repo.write(&format!(".improve/cases/{fresh}-bytes.json"), mutator.bytes(&[&sample]));
            }
            records.push(forged(&kind, &fresh, &event));
        }
    }
    repo.commit(PERSON, "Rules and cases", &[NO_SLEEP]);
    repo.tamper(&borrowed(&records));
    let ids = strings(&repo.list("agenda --status all", "items"), "id");
    assert!(ids.len() > 10 && repo.source("ledger").0 == "partial");
    let each = ids.iter().flat_map(|id| ["show", "propose --dry-run"].map(|verb| format!("{verb} {id}")));
    for line in each.chain(VIEWS.map(String::from)) {
        repo.harmlessly(&line);
    }
}

#[test]
fn what_git_tells_a_hook() {
    let (repo, mut mutator) = (Repo::new(), Mutator::new());
    let (old, new) = (repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]), repo.commit(PERSON, "fix", &[("a.py", FIXED)]));
    let mut script = String::new();
    for round in 0..40 {
        repo.write(&format!("../{round}"), mutator.bytes(&[&format!("{old} {new}\n{new} {new} extra\n")]));
        let _ =
            writeln!(script, "git-improve capture --hook post-rewrite {} <../{round}", ["amend", "rebase"][round % 2]);
    }
    let output = Output::of(repo.command("sh").args(["-ec", &script]));
    assert_eq!((output.code, &*output.stdout, &*output.stderr), (Some(0), "", ""));
    assert!(!repo.harmlessly("doctor").success().contains("crashed"));
}

#[test]
fn review_comments() {
    let (repo, mut mutator) = (Repo::new(), Mutator::new());
    repo.corrected_pull(41, &[("a.py", DRAFT)], &[("a.py", FIXED)]);
    let place = json!({
        "path": "a.py", "original_start_line": 2, "original_line": 4, "diff_hunk": "@@ -0,0 +1 @@\n+x\n-y",
        "original_commit_id": repo.git("rev-parse refs/pull/41/head~"), "body": "Say \"a b\", not “cc”.\n```suggestion\nx\n```",
    });
    let mut samples: Vec<Value> = serde_json::from_str(FIXTURE).unwrap();
    samples.push(with(samples[0].clone(), place));
    let mutated = (0..1500).map(|id| {
        let mut comment = with(mutator.pick(&samples).clone(), json!({ "id": id }));
        comment["body"] = String::from_utf8_lossy(&mutator.bytes(&[text(&comment["body"])])).into();
        mutator.value(&mut comment);
        comment
    });
    assert!(repo.capture_comments(Value::from_iter(mutated).to_string())["new"].as_u64() > Some(500));
    for line in ["agenda --all", "agenda --format html", "distill --dry-run", "review"] {
        repo.harmlessly(line).success();
    }
}

#[test]
fn model_replies() {
    let (repo, mut mutator) = (Repo::new(), Mutator::new());
    repo.commit(PERSON, "Instruct", &[("AGENTS.md", "# A\n- Keep [cents](README.md).\n\n```\nx\n```\n")]);
    let note = repo.json("note 'Keep `money_total` in cents, not euros'")["evidence"]["id"].clone();
    let cited = json!([{ "id": note, "quote": "in cents" }]);
    let rule = json!({
        "name": "a-b", "rule": "Keep `money_total` in cents.", "classification": "product_vocabulary", "evidence": cited,
        "verification_predicate": "Look.", "applies_to": ["*.{a,b}"], "helpers": ["App"], "check": { "regex": "a(b)" },
        "vocabulary": [{ "internal": "euros", "product": "cents" }],
    });
    let action =
        json!({ "kind": "task", "topic": "a b", "title": "Do", "detail": "It", "citations": [{ "id": "overall" }] });
    let item = json!({ "from": ["d1"], "text": "- Keep [cents](README.md) ok", "name": "a", "cites": [{ "id": "d1", "quote": "Keep" }], "why": "So" });
    let set = json!({ "problems": ["x"], "ranking": ["B", "A"], "items": [item], "killed": [{ "draft": "d2", "why": "So" }] });
    let samples = [
        ("distill", json!({ "outcome": "rules", "rules": [rule] })),
        ("review --judge", json!({ "verdict": "insufficient-evidence", "actions": [action] })),
        ("refine AGENTS.md --rounds 1", set),
    ];
    for (round, (command, sample)) in samples.iter().cycle().take(60).enumerate() {
        let mut reply = sample.clone();
        mutator.value(&mut reply);
        let bytes = if round % 4 == 0 { mutator.bytes(&[&sample.to_string()]) } else { reply.to_string().into() };
        repo.model_replies(&[&String::from_utf8_lossy(&bytes)]);
        repo.harmlessly(command).success();
    }
    assert!(!repo.events("proposal").is_empty() && !repo.events("action").is_empty());
}
