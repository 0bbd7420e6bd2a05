//! The default agenda: what it recommends, in which order, and that it fits.

use serde_json::Value;

use crate::harness::*;

fn demo() -> Repo {
    let repo = Repo::nowhere();
    repo.improve("demo --keep .").success();
    repo
}

/// The ids under "Do next", from the top.
fn do_next(screen: &str) -> Vec<&str> {
    let entries = screen.lines().skip_while(|line| *line != "Do next").skip(1).take_while(|line| !line.is_empty());
    entries.filter(|line| !line.starts_with("   ")).map(|line| &line[2..8]).collect()
}

fn short_id(finding: &Value) -> &str {
    &text(&finding["id"])[..6]
}

/// The demo's five findings, and more than a screenful of others.
fn crowded() -> Repo {
    let repo = demo();
    let names: Vec<String> = (1..=6).map(|number| format!("scripts/step{number}.sh")).collect();
    let mut instructions = repo.read("AGENTS.md");
    for name in &names {
        repo.write(name, format!("echo {name}\n"));
        instructions += &format!("\n## {name}\n\nBefore a release, run `{name}` and read what it prints.\n");
    }
    repo.commit(PERSON, "Describe the release", &[("AGENTS.md", &instructions)]);
    repo.git("rm -r scripts");
    repo.commit(PERSON, "Release another way", &[]);
    for lesson in ["Money is in cents", "Dates are in UTC", "Name every migration after its table"] {
        repo.note(lesson);
    }
    repo
}

#[test]
fn it_shows_five_by_priority_and_counts_the_rest() {
    let repo = crowded();
    let mut findings = repo.items();
    assert!(findings.len() > 10);
    findings.sort_by_key(|finding| finding["priority"].as_u64());
    let priorities: Vec<u64> = findings.iter().map(|finding| finding["priority"].as_u64().unwrap()).collect();
    assert_eq!(priorities, Vec::from_iter(1..=findings.len() as u64));

    let screen = repo.improve("agenda").success();
    assert_eq!(do_next(&screen), findings[..5].iter().map(short_id).collect::<Vec<_>>());
    assert_eq!(screen.matches("Remedy: ").count(), 5, "{screen}");
    let also = &screen[screen.find("Also: ").unwrap()..screen.find("(--all").unwrap()];
    let counted: usize = also.split_whitespace().filter_map(|word| word.parse::<usize>().ok()).sum();
    assert_eq!(counted, findings.len() - 5, "{screen}");

    let everything = repo.improve("agenda --all").success();
    assert!(findings.iter().all(|finding| everything.contains(short_id(finding))), "{everything}");
    let references = repo.improve("agenda --class broken-reference").success();
    assert_eq!(references.matches("At HEAD: AGENTS.md").count(), 6, "{references}");
}

#[test]
fn it_fits_forty_lines_of_any_terminal() {
    let repo = crowded();
    for columns in [50, 80, 120] {
        let screen = Output::of(repo.command(BINARY).env("COLUMNS", columns.to_string())).success();
        assert!(screen.lines().count() <= 40 && !do_next(&screen).is_empty(), "{screen}");
        // A command stays in one piece, so that it can be copied.
        for line in screen.lines().filter(|line| !line.trim_start().starts_with("git improve")) {
            assert!(line.chars().count() <= columns, "{columns} columns:\n{screen}");
        }
    }
}

#[test]
fn every_command_that_it_suggests_works() {
    let repo = crowded();
    let screen = repo.improve("agenda").success();
    let suggested = screen[screen.find("Next: ").unwrap()..].split(['·', '\n']);
    let commands: Vec<&str> = suggested.filter_map(|part| part.split_once("git improve ")).map(|part| part.1).collect();
    assert!(commands.len() >= 2, "{screen}");
    for command in commands {
        repo.improve(command).success();
        if let Some(ids) = command.strip_prefix("propose ") {
            for id in ids.split_whitespace() {
                assert!(repo.json(&format!("propose {id} --branch try-{id}"))["branch"].is_string(), "{id}");
            }
        }
    }
}

#[test]
fn fixes_by_hand_outrank_as_many_that_the_agent_made_alone() {
    let findings = demo().items();
    let priority = |word: &str| {
        findings.iter().find(|finding| text(&finding["title"]).contains(word)).unwrap()["priority"].as_u64()
    };
    assert!(priority("Sleeps") < priority("parseInt"));
}

#[test]
fn a_repeated_passage_is_counted_and_never_recommended() {
    let repo = Repo::new();
    let passage: String =
        (0..8).map(|step| format!("Run step {step} of the release, and then wait for it. ")).collect();
    repo.commit(PERSON, "Instruct", &[("AGENTS.md", &format!("# Release\n\n{passage}\n\n# Hotfix\n\n{passage}\n"))]);
    let screen = repo.improve("agenda").success();
    assert_contains(&screen, "Also: 1 repeated passage");
    assert_eq!(do_next(&screen), Vec::<&str>::new());
}

#[test]
fn one_line_is_recommended_once_and_a_name_that_still_finds_its_file_never() {
    let repo = Repo::new();
    let instructions = "# Layout\n\nThe cart is in `cart.py`.\n\nRun `scripts/a.sh` and then `scripts/b.sh` daily.\n";
    let files =
        [("AGENTS.md", instructions), ("cart.py", DRAFT), ("scripts/a.sh", "echo a\n"), ("scripts/b.sh", "echo b\n")];
    repo.commit(PERSON, "Instruct", &files);
    repo.git("rm -r scripts cart.py");
    repo.commit(PERSON, "Tidy", &[("shop/cart.py", DRAFT)]);
    let screen = repo.improve("agenda").success();
    assert_eq!((repo.items().len(), do_next(&screen).len()), (3, 1), "{screen}");
    assert_contains(&screen, "`scripts/a.sh` is gone");
}

#[test]
fn with_no_command_it_shows_the_agenda_or_else_the_help() {
    let repo = demo();
    assert_eq!(repo.improve("").success(), repo.improve("agenda").success());
    let elsewhere = Repo::nowhere().improve("");
    assert_contains(&elsewhere.stderr, "Every week:");
    assert_eq!(elsewhere.code, Some(2));
}
