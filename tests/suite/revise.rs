//! `revise` with no model: mechanical repairs, what is handed back, and who may start it.

mod meaning;

use serde_json::{Value, json};

use crate::harness::*;
use crate::objective::SENTENCE;

const BRIEF: &str = "Keep every commit message to one short line.";

fn outcomes(repo: &Repo, arguments: &str) -> Vec<String> {
    strings(&repo.list(&format!("revise {arguments}"), "items"), "outcome")
}

fn sleepy(sleeps: &[u32]) -> String {
    let test =
        |(number, time)| format!("test('t{number}', async () => {{\n  await page.waitForTimeout({time});\n}});\n");
    sleeps.iter().enumerate().map(test).collect()
}

#[test]
fn mechanical_repairs_are_staged_and_once_merged_not_proposed_again() {
    for (format, merge, state) in [(FORMATS[0], "merge", "merged"), (FORMATS[1], "merge --squash", "squashed")] {
        let repo = Repo::with(format);
        let guide = format!(
            "# Guide\n\n{SENTENCE}\n\n{SENTENCE}\n\n## Tools\n\n- Build with `bin/build.sh`.\n- `bin/lint.sh`: the linter\n\
             - `bin/doc.sh`\n- {BRIEF}\n- Be kind.\n- {BRIEF}\n\nPipe `bin/sort.sh` into `less`.\n"
        );
        for name in ["build", "lint", "doc", "sort"] {
            repo.write(&format!("bin/{name}.sh"), name);
        }
        repo.commit(PERSON, "Add", &[("AGENTS.md", &guide), NO_SLEEP]);
        repo.git("mv bin/build.sh make.sh");
        repo.git("rm -r bin");
        repo.write_script("e2e/a.ts", &sleepy(&[100]));
        repo.commit(AGENT, "Change", &[]);

        let (before, refs) = (repo.users_state(), repo.git("for-each-ref"));
        assert_contains(&repo.improve("revise --dry-run").success(), "+ - Build with `make.sh`.");
        assert_eq!((&repo.json("revise --dry-run")["branch"], repo.git("for-each-ref")), (&Value::Null, refs));
        let shown = repo.improve("revise --branch fixes").success();
        assert_contains(&shown, "it has no mechanical fix; set improve.model or improve.reviser");
        assert_contains(&shown, "6 resolved, 1 persisting, 0 new.\nStaged 6 commits on fixes");
        assert_eq!(repo.users_state(), before);
        assert_eq!(
            repo.git("show fixes:AGENTS.md"),
            format!(
                "# Guide\n\n{SENTENCE}\n\n## Tools\n\n- Build with `make.sh`.\n- {BRIEF}\n- Be kind.\n\n\
                 Pipe `bin/sort.sh` into `less`."
            )
        );
        assert_contains(&repo.git("ls-tree fixes e2e/a.ts"), "100755");
        assert_eq!(only(repo.events("revision"))["agenda"]["items"].as_array().unwrap().len(), 7);
        assert_eq!(repo.json("proposals show fixes")["state"], "open");

        repo.git(&format!("{merge} fixes"));
        repo.commit(PERSON, "Take the repairs", &[]);
        assert_eq!((outcomes(&repo, ""), &repo.json("revise")["branch"]), (vec!["escalated".into()], &Value::Null));
        let proposal = repo.json("proposals show fixes");
        assert_eq!((text(&proposal["state"]), &proposal["accepted"]), (state, &json!(vec![true; 6])));
    }
}

#[test]
fn a_later_repair_is_judged_with_the_files_that_load_beside_it() {
    let repo = Repo::new();
    let advice =
        |script: &str| format!("# Shop\n\nRun `{script}` before you push any change, and read what it prints.\n");
    let files = [
        ("scripts/first.sh", "echo first\n"),
        ("scripts/second.sh", "echo second\n"),
        (".cursorrules", "Start with `scripts/first.sh`.\n"),
        ("AGENTS.md", &advice("scripts/second.sh")),
    ];
    repo.commit(PERSON, "Instruct", &files);
    repo.git("mv scripts tools");
    repo.commit(PERSON, "Rename", &[("web/AGENTS.md", &advice("tools/second.sh"))]);
    let items = repo.list("revise", "items");
    assert_eq!(strings(&items, "outcome"), ["repaired", "escalated"]);
    assert_contains(text(&items[1]["reason"]), "it brings a new finding: Repeats");
}

#[test]
fn a_sentence_about_a_dead_path_is_not_deleted() {
    for sentence in
        ["Be brief. Run `t/a.py`.", "- Be brief.\n- `t/a.py` darf nie angelegt werden.", "```sh\nls\nt/a.py\n```"]
    {
        let repo = Repo::new();
        repo.commit(PERSON, "Add", &[("AGENTS.md", sentence), ("t/a.py", "a\n")]);
        repo.git("rm t/a.py");
        repo.commit(PERSON, "Remove", &[]);
        assert_eq!(outcomes(&repo, ""), ["escalated"], "{sentence}");
    }
}

#[test]
fn a_file_is_saved_as_it_was() {
    let utf16: fn(&str) -> Vec<u8> =
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: fn(&str) -> Vec<u8> = |text| text.chars().map(|c| c as u8).collect();
    for save in [utf16, latin1, |text: &str| format!("\u{feff}{text}").into()] {
        let repo = Repo::new();
        repo.write("AGENTS.md", save("Café\r\n\r\n- `a/gone.sh`: the set-up\r\n- Run `a/b.sh`"));
        repo.commit(PERSON, "Add", &[("a/b.sh", "b\n"), ("a/gone.sh", "gone\n")]);
        repo.git("rm a/gone.sh");
        repo.git("mv a c");
        repo.commit(PERSON, "Move", &[]);
        repo.git(&format!("merge {}", text(&repo.json("revise")["branch"])));
        assert_eq!(std::fs::read(repo.root.join("AGENTS.md")).unwrap(), save("Café\r\n\r\n- Run `c/b.sh`"));
    }
}

#[test]
fn a_rule_brings_its_older_violations_up_to_the_cap() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("e2e/old.ts", &sleepy(&[1, 2, 3]))]);
    repo.commit(PERSON, "Add a rule", &[NO_SLEEP]);
    repo.commit(AGENT, "Add more", &[("e2e/new.ts", &sleepy(&[4]))]);
    repo.git("config improve.maxOlder 2");
    assert_eq!(outcomes(&repo, ""), ["repaired"]);
    let result = repo.json("revise --rule no-sleep --branch all");
    assert_eq!(result["older"], json!({ "taken": 2, "left": 1, "cap": 2 }));
    assert_eq!(repo.git("grep -h waitForTimeout all -- e2e"), "await page.waitForTimeout(3);");
    assert_eq!(outcomes(&repo, "--class external"), [""; 0]);
    repo.improve("revise --rule nonesuch").refusal("no rule has the id");
}

#[test]
fn an_item_whose_text_has_changed_is_stale() {
    let repo = Repo::new();
    let words = (".improve/rules/w.yml", "id: words\ntext: Say tab.\npaths: [e2e]\ncheck:\n  words: {page: tab}\n");
    repo.commit(PERSON, "Add rules", &[NO_SLEEP, words]);
    repo.commit(AGENT, "Add", &[("e2e/a.ts", &sleepy(&[100]))]);
    let id = repo.top_finding();
    assert_eq!(outcomes(&repo, "--branch both"), ["repaired", "stale"]);
    assert_contains(&repo.git("show both:e2e/a.ts"), "await tab.waitForLoadState();");
    repo.commit(PERSON, "Wait longer", &[("e2e/a.ts", &sleepy(&[200]))]);
    assert_eq!(outcomes(&repo, &id), ["stale"]);
}

#[test]
fn a_linters_fix_is_applied_and_its_item_is_repaired_only_at_zero() {
    let linter = r#"
        open my $file, "<", "doc.md"; my @results;
        while (<$file>) {
            next unless /utilize/;
            my $region = qq({"startLine": $., "startColumn": @{[$-[0] + 1]}, "endColumn": @{[$+[0] + 1]}});
            my $file = '"artifactLocation": {"uri": "doc.md"}';
            my $new = /stubborn/ ? "utilize" : "use";
            push @results, qq({"ruleId": "Plain", "message": {"text": "Say use."},
                "locations": [{"physicalLocation": {$file, "region": $region}}], "fixes": [{"artifactChanges":
                [{$file, "replacements": [{"deletedRegion": $region, "insertedContent": {"text": "$new"}}]}]}]});
        }
        print '{"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "prose"}}, "results": [', join(",", @results), "]}]}";
        exit(@results > 0);"#;
    let repo = Repo::new();
    repo.write("../lint.pl", linter);
    repo.git("config improve.linter 'perl $HOME/lint.pl'");
    let page = |first| {
        format!("# A\n\nWe {first} it.\n\nYou {first} it.\n\n# B\n\nWe utilize it.\n\nThe stubborn utilize it.\n")
    };
    repo.commit(PERSON, "Add", &[("doc.md", &page("utilize"))]);
    let items = repo.list("revise --rule Plain --branch fixes", "items");
    assert_eq!(strings(&items, "outcome"), ["repaired", "escalated"]);
    assert_contains(text(&items[1]["reason"]), "still there");
    assert_eq!(repo.git("show fixes:doc.md"), page("use").trim());
}

#[test]
fn only_a_person_starts_it_and_only_on_what_has_a_check() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add a rule", &[NO_SLEEP]);
    repo.improve("hooks install").success();
    for hook in ["post-commit", "post-rewrite"] {
        let path = format!(".git/hooks/{hook}");
        repo.write(&path, repo.read(&path) + &format!("git improve revise 2> $HOME/{hook}\n"));
    }
    repo.commit(AGENT, "Add", &[("e2e/a.ts", &sleepy(&[100]))]);
    repo.git("commit --amend -m Amended");
    for hook in ["post-commit", "post-rewrite"] {
        assert_contains(&repo.read(&format!("../{hook}")), "revise does not run under a hook");
    }
    assert_eq!(repo.git("branch"), "* main");

    repo.improve("revise --branch main").refusal("main is checked out");
    assert_eq!(repo.events("attempt").len(), 0);
    repo.improve("revise --class habit").refusal("judgement");
    repo.improve(&format!("revise {}", repo.note("Be brief"))).refusal("judgement");
    let id = repo.top_finding();
    repo.improve(&format!("triage {id} --status dismissed --note needed")).success();
    repo.improve(&format!("revise {id}")).refusal("a person dismissed");
    assert_eq!(outcomes(&repo, ""), [""; 0]);
}

#[test]
fn it_works_in_a_bare_and_in_a_shallow_clone() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add a rule", &[NO_SLEEP]);
    repo.commit(AGENT, "Add", &[("e2e/a.ts", &sleepy(&[100]))]);
    for (name, options) in [("bare", "--bare"), ("shallow", "--depth 2")] {
        let clone = repo.cloned(name, options);
        clone.git("config improve.gate 'git log && git diff --exit-code HEAD && grep -q LoadState e2e/a.ts'");
        assert_eq!(outcomes(&clone, ""), ["repaired"]);
    }
}
