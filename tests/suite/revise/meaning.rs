//! Mechanical repairs keep the meaning of instructions. The shapes that may be deleted are tested beside their code.

use serde_json::json;

use super::outcomes;
use crate::harness::*;
use crate::objective::SENTENCE;

/// Commits the instructions, then moves `hooks/old.json` in a commit that leaves them as `after`.
fn renamed(before: &str, after: &str) -> Repo {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("AGENTS.md", before), ("hooks/old.json", "{\"hooks\": []}\n")]);
    repo.git("mv hooks/old.json hooks/new.json");
    repo.commit(PERSON, "Rename", &[("AGENTS.md", after)]);
    repo
}

/// Returns the instructions as `revise` leaves them.
fn revised(repo: &Repo) -> String {
    let result = repo.json("revise");
    repo.git(&format!("show {}:AGENTS.md", result["branch"].as_str().unwrap_or("HEAD")))
}

#[test]
fn a_path_is_rewritten_where_its_sentence_is_older_than_the_move() {
    for (before, after) in [
        ("Edit `hooks/old.json` by hand. Be brief.", "Edit `hooks/old.json`\nby hand. Be kind."),
        ("設定は `hooks/old.json` です。短く。", "設定は `hooks/old.json` です。丁寧に。"),
        ("```sh\ncat hooks/old.json\n```", "```sh\nls\ncat hooks/old.json\n```"),
        ("See [`hooks/old.json`](./hooks/old.json).", "See [`hooks/old.json`](./hooks/old.json)."),
    ] {
        let repo = renamed(before, after);
        assert_eq!(revised(&repo), after.replace("old.json", "new.json"));
    }
}

#[test]
fn an_old_path_that_may_be_named_on_purpose_is_left() {
    let plain = "Edit `hooks/old.json`.";
    let table = |cell| format!("| Datei | Zweck |\n| - | - |\n| `hooks/old.json` | {cell} |");
    let contrast = "Hooks live in `hooks/new.json`. Naming the file `hooks/old.json` breaks discovery.";
    let in_a_list = "- Richtig: `new.json`\n- Falsch: `hooks/old.json`";
    for (before, after) in [
        (plain, "`hooks/old.json` wird nicht geladen."),
        (plain, &format!("{plain}\n\n`hooks/old.json` wird nicht geladen.")),
        (&format!("# Heute\n\n{plain}"), &format!("# Früher\n\n{plain}")),
        ("Erlaubt:\n\n- `hooks/old.json`", "Verboten:\n\n- `hooks/old.json`"),
        (&table("Hooks"), &table("verboten")),
        (contrast, contrast),
        (in_a_list, in_a_list),
    ] {
        let repo = renamed(before, after);
        assert_eq!(only(repo.items())["subject"]["fix"], json!([]), "{after}");
        assert_eq!(outcomes(&repo, ""), ["escalated"], "{after}");
    }
}

#[test]
fn two_renamed_paths_in_one_sentence_are_both_rewritten() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("AGENTS.md", "Run `a/x.sh`, then `a/y.sh`."), ("a/x.sh", "x\n"), ("a/y.sh", "y\n")]);
    repo.git("mv a b");
    repo.commit(PERSON, "Move", &[]);
    assert_eq!(revised(&repo), "Run `b/x.sh`, then `b/y.sh`.");
}

#[test]
fn an_entry_is_deleted_only_if_it_is_older_than_the_removal() {
    let index = |gloss| format!("- `README.md`: Überblick\n- `lib/a.py`: {gloss}");
    for (gloss, expected) in [("Datum", "- `README.md`: Überblick".into()), ("nie anlegen", index("nie anlegen"))] {
        let repo = Repo::new();
        repo.commit(PERSON, "Add", &[("AGENTS.md", &index("Datum")), ("lib/a.py", "a\n")]);
        repo.git("rm lib/a.py");
        repo.commit(PERSON, "Remove", &[("AGENTS.md", &index(gloss))]);
        assert_eq!(revised(&repo), expected);
    }
}

#[test]
fn a_rule_that_two_sections_or_two_files_have_is_left() {
    let repo = Repo::new();
    let rules = format!("# Production\n\n- Be brief.\n- {SENTENCE}\n\n# Billing\n\n- Be kind.\n- {SENTENCE}\n");
    repo.commit(PERSON, "Add", &[("AGENTS.md", &rules), ("web/AGENTS.md", &format!("- Use pnpm.\n- {SENTENCE}\n"))]);
    // Under two headings it is no finding at all.
    assert_eq!(outcomes(&repo, ""), ["escalated"]);
}

#[test]
fn a_model_may_not_delete_the_sentences_around_a_dead_path() {
    for (paragraph, reply) in [
        ("日付は `lib/a.py` にあります。本番には接続しないでください。", ""),
        ("Be brief. Dates are in `lib/a.py`. This app must stay offline.", "Be brief."),
    ] {
        let repo = Repo::new();
        repo.commit(PERSON, "Add", &[("AGENTS.md", paragraph), ("lib/a.py", "a\n")]);
        repo.git("rm lib/a.py");
        repo.commit(PERSON, "Remove", &[]);
        repo.write("../reply", json!({ "replacement": reply }).to_string());
        repo.git("config improve.model 'cat >/dev/null; cat $HOME/reply'");
        assert_contains(text(&only(repo.list("revise", "items"))["reason"]), "surrounding text");
    }
}

#[test]
fn the_diff_of_a_long_line_is_shown_around_the_change() {
    for length in [200, 5000] {
        let line = format!("{} `hooks/old.json` {}", "a".repeat(length), "z".repeat(length));
        let repo = renamed(&line, &line);
        for command in ["revise --dry-run", "revise"] {
            let shown = repo.improve(command).success();
            for (sign, name) in [("- …", "old.json"), ("+ …", "new.json")] {
                assert!(shown.lines().any(|line| line.trim().starts_with(sign) && line.contains(name)), "{shown}");
            }
        }
    }
}
