//! What becomes a finding, and what must not.

use crate::harness::*;

#[test]
fn a_habit_needs_three_changes_and_shows_what_speaks_against_it() {
    let repo = Repo::new();
    repo.commit(PERSON, "Mine", &[("e2e/old.spec.ts", &(test_file(90, true) + &test_file(91, true)))]);
    repo.sleepy_pulls(1..=2);
    assert!(repo.items().is_empty());
    let miss = only(repo.list("agenda --rejected", "rejected"));
    assert_eq!(miss["reason"], "seen in 2 independent changes; 3 are needed");
    repo.sleepy_pulls([3]);
    repo.commit(AGENT, "Kept (#4)", &[("e2e/kept.spec.ts", &test_file(4, true))]);
    let item = only(repo.items());
    assert_eq!(item["title"], "Sleeps for a fixed time (`waitForTimeout`) in tests");
    assert_eq!((&item["id"], &item["occasions"]), (&miss["id"], &3.into()));
    assert_eq!(item["against"]["summary"], "1 of the agent's uses was merged; people wrote 2");
}

#[test]
fn lines_that_die_in_a_rewrite_are_no_habit() {
    let repo = Repo::new();
    for number in 1..=6 {
        let path = format!("e2e/flow{number}.spec.ts");
        let draft = test_file(number, true).replace("_3);", "_3); // click it");
        repo.corrected_pull(number, &[(&path, &draft)], &[(&path, "run(everything);\n")]);
    }
    assert_eq!(repo.corrections().len(), 6);
    assert!(repo.items().is_empty());
}

#[test]
fn one_clean_up_of_many_changes_is_one_occasion() {
    let repo = Repo::new();
    for sleeps in [true, false] {
        for number in 1..=5 {
            repo.write(&format!("e2e/flow{number}.spec.ts"), test_file(number, sleeps));
            if sleeps {
                repo.commit(AGENT, &format!("Test (#{number})"), &[]);
            }
        }
    }
    repo.commit(PERSON, "Fix flaky tests", &[]);
    assert_eq!(repo.corrections().len(), 5);
    assert!(repo.items().is_empty());
}

#[test]
fn a_burst_is_vetoed_when_people_write_it_too() {
    let repo = Repo::new();
    repo.commit(
        PERSON,
        "Mine",
        &[("e2e/old.spec.ts", &(80..90).map(|number| test_file(number, true)).collect::<String>())],
    );
    for number in 1..=4 {
        repo.wait_days(-7);
        repo.sleepy_pulls([number]);
    }
    assert!(repo.items().is_empty());
    assert_contains(text(&only(repo.list("agenda --rejected", "rejected"))["reason"]), "within 14 days");
}

/// The title of the one finding that four corrections of this kind give.
fn habit(extension: &str, file: impl Fn(&str, bool) -> String) -> String {
    let repo = Repo::new();
    for (number, name) in (1..).zip(["alpha", "bravo", "delta", "gamma"]) {
        let path = format!("src/{name}.{extension}");
        repo.corrected_pull(number, &[(&path, &file(name, true))], &[(&path, &file(name, false))]);
    }
    text(&only(repo.items())["title"]).to_owned()
}

fn filler(name: &str, line: &str) -> String {
    ('a'..='l').map(|letter| line.replace('$', &format!("{name}{letter}")) + "\n").collect()
}

#[test]
fn an_import_moved_out_of_a_function_is_a_removal() {
    let file = |name: &str, draft: bool| {
        let (import, body) = (format!("import {name}_settings_module\n"), filler(name, "    $ = 1"));
        if draft { format!("def f():\n    {import}{body}") } else { format!("{import}def f():\n{body}") }
    };
    assert_eq!(habit("py", file), "Imports inside functions");
}

#[test]
fn constructs_outside_the_catalogue_are_found_too() {
    let file = |name: &str, draft: bool| {
        let call = if draft { "ReadAll" } else { "Stream" };
        format!("package p\nfunc f() {{\n{}\tio.{call}({name})\n}}\n", filler(name, "\t$++"))
    };
    assert_eq!(habit("go", file), "Writes `io.ReadAll` instead of `io.Stream`");
}

const NAMES: [&str; 6] = ["alpha", "bravo", "delta", "gamma", "kappa", "sigma"];

/// A repository in which the agent reworked one line of a file in each pull request. `$` stands for the file's name.
fn reworked(extension: &str, frame: &str, edits: &[(&str, &str)]) -> Repo {
    let repo = Repo::new();
    for ((number, name), (draft, fixed)) in (1..).zip(NAMES).zip(edits) {
        let path = format!("src/{name}.{extension}");
        let file =
            |line: &str| frame.replace("LINE\n", line).replace('$', name).replace("REST\n", &filler(name, "\t$++"));
        repo.reworked_pull(number, &[(&path, &file(draft))], &[(&path, &file(fixed))]);
    }
    repo
}

const GO: &str = "package p\nfunc $() {\nLINE\nREST\n}\n";

#[test]
fn an_exact_swap_becomes_a_rule_with_a_fix() {
    let repo = reworked("go", GO, &[("\t$ := context.Background()\n", "\t$ := t.Context()\n"); 4]);
    assert_eq!(only(repo.items())["title"], "Writes `context.Background()` instead of `t.Context()`");
    repo.propose_and_merge(&repo.top_finding());
    let rule = repo.read(".improve/rules/no-background.yml");
    assert_contains(&rule, "Write `t.Context()`, not `context.Background()`.");
    repo.git("checkout -b topic");
    repo.commit(AGENT, "More", &[("more.go", "x := context.Background()\n"), ("a.md", "context.Background()\n")]);
    assert_eq!(only(repo.list("check", "violations"))["replacement"], "x := t.Context()");
}

#[test]
fn only_an_instruction_that_asks_for_the_old_way_contradicts_a_swap() {
    for (sentence, is_staged) in [
        ("`t.Context()` replaces `context.Background()`.", true),
        ("Never write `t.Context()`; use `context.Background()`.", false),
    ] {
        let repo = reworked("go", GO, &[("\t$ := context.Background()\n", "\t$ := t.Context()\n"); 4]);
        repo.commit(PERSON, "Instructions", &[("AGENTS.md", &format!("# Go\n\n{sentence}\n"))]);
        let proposal = repo.json(&format!("propose {}", repo.top_finding()));
        assert_eq!(proposal["branch"].is_string(), is_staged, "{proposal:#}");
    }
}

#[test]
fn a_call_whose_fixes_do_not_agree_is_a_near_miss() {
    let fixes = ["\t$ := first($)\n", "\t$ := second($)\n", "\t$ := third($)\n", "\t$ := fourth($)\n"];
    let repo = reworked("go", GO, &fixes.map(|fixed| ("\t$ := load($)\n", fixed)));
    assert!(repo.items().is_empty());
    let miss = only(repo.list("agenda --rejected", "rejected"));
    assert_eq!(miss["title"], "Writes `load`");
    assert_eq!(miss["reason"], "the fixes do not agree on what to write instead");
}

#[test]
fn a_swap_that_goes_both_ways_teaches_nothing() {
    let there = [("\t$ := load($)\n", "\t$ := fetch($)\n"); 3];
    let back = there.map(|(draft, fixed)| (fixed, draft));
    assert_eq!(reworked("go", GO, &there).items().len(), 1);
    assert!(reworked("go", GO, &[there, back].concat()).items().is_empty());
}

#[test]
fn lessons_that_say_the_same_are_one_finding_with_the_first_ones_id() {
    let strings = [("\t$ := strPtr($)\n", "\t$ := new($)\n"); 3];
    let numbers = [("\t$ := intPtr($)\n", "\t$ := new($)\n"); 3];
    let both = only(reworked("go", GO, &[strings, numbers].concat()).items());
    assert_eq!(both["title"], "Writes `strPtr`, `intPtr` instead of `new`");
    assert_eq!(both["occasions"], 6);
    assert_eq!(both["id"], only(reworked("go", GO, &strings).items())["id"]);
}

#[test]
fn what_is_simply_deleted_is_to_be_left_out_unless_merged_code_is_full_of_it() {
    let repo = reworked("go", GO, &[("\tt.Parallel()\n", ""); 4]);
    assert_eq!(only(repo.items())["title"], "Writes `t.Parallel()` needlessly");
    let many = format!("package p\nfunc f() {{\n{}}}\n", "\tt.Parallel()\n".repeat(50));
    repo.commit(AGENT, "Many (#9)", &[("many.go", &many)]);
    assert!(repo.items().is_empty());
    assert_contains(text(&only(repo.list("agenda --rejected", "rejected"))["reason"]), "it is usual here");
}

#[test]
fn an_import_that_left_with_its_code_is_nothing() {
    let repo = Repo::new();
    for (number, name) in (1..).zip(&NAMES[..4]) {
        let path = format!("{name}.py");
        let rest = filler(name, "$ = 1");
        let draft = format!("import shutil\n{rest}{name} = shutil.{name}\n");
        repo.corrected_pull(number, &[(&path, &draft)], &[(&path, &rest)]);
    }
    assert!(repo.items().is_empty());
    assert!(repo.list("agenda --rejected", "rejected").is_empty());
}

#[test]
fn the_example_of_narration_is_no_comment_that_says_why() {
    let why = ("\t// Twice, because $ is flaky\n", "");
    let repo = reworked("go", GO, &[why, ("\t// Count the rows\n", ""), why, why]);
    assert_eq!(only(repo.items())["example"]["before"], "// Count the rows");
}

#[test]
fn summaries_that_are_deleted_before_the_merge_are_a_habit() {
    let repo = Repo::new();
    for (number, name) in (1..).zip(&NAMES[..4]) {
        repo.wait_days(8);
        repo.open_pull(number, || {
            let summary = format!("{name}_SUMMARY.md");
            repo.commit(AGENT, "Draft", &[(&format!("{name}.py"), &filler(name, "$ = 1")), (&summary, "Done.\n")]);
            repo.git(&format!("rm {summary}"));
            repo.commit(if number == 1 { PERSON } else { AGENT }, "Tidy", &[]);
        });
        repo.squash(number);
    }
    let habit = only(repo.items());
    assert_eq!((text(&habit["title"]), &habit["occasions"]), ("Commits summaries and scratch files", &4.into()));
    assert!(repo.corrections().is_empty());
}

#[test]
fn prose_and_files_without_a_grammar_teach_too() {
    let prose = |name: &str, draft: bool| {
        format!("{}The {name} {}syncs.\n", filler(name, "About $."), if draft { "seamlessly " } else { "" })
    };
    assert_eq!(habit("md", prose), "Writes \"seamlessly\" needlessly");
    let yaml =
        |name: &str, draft: bool| format!("{}{}", if draft { "# The settings\n" } else { "" }, filler(name, "$: 1"));
    assert_eq!(habit("yml", yaml), "Writes comments that narrate the code");
}

#[test]
fn a_trait_of_new_files_is_a_habit_for_a_formatter() {
    let file =
        |name: &str, draft: bool| format!("{}{}", if draft { "" } else { "\u{feff}" }, filler(name, "class $ {}"));
    assert_eq!(habit("cs", file), "Creates files without a byte order mark");
}

#[test]
fn a_helper_is_missed_only_if_it_was_there_and_in_use() {
    let helpers = |exists_first: bool| {
        let repo = Repo::new();
        let add_helper = || {
            let files =
                [("lib/money.py", "\ndef format_price(cents):\n    pass\n"), ("lib/cart.py", "format_price(1)\n")];
            repo.commit(PERSON, "Money", &files)
        };
        exists_first.then(add_helper);
        for (number, by_hand) in (1..).zip(["f'{c / 100}'", "'%.2f' % c", "c // 100"]) {
            let path = format!("app/page{number}.py");
            let file = |price: &str| format!("def page{number}(c):\n    return {price}\n");
            repo.corrected_pull(number, &[(&path, &file(by_hand))], &[(&path, &file("format_price(c)"))]);
        }
        (!exists_first).then(add_helper);
        repo.list("agenda --class missed-helper", "items")
    };
    let helper = &only(helpers(true))["subject"]["helpers"][0];
    assert_eq!((text(&helper["name"]), text(&helper["path"])), ("format_price", "lib/money.py"));
    assert_eq!((&helper["line"], &helper["occasions"]), (&2.into(), &3.into()));
    assert!(helpers(false).is_empty());
}

#[test]
fn people_keep_restoring_a_shipped_migration() {
    let repo = Repo::new();
    let lines: Vec<String> = (0..4).map(|column| format!("add_column :users, :column_{column}\n")).collect();
    let path = "db/migrate/001_users.rb";
    repo.commit(PERSON, "Migrate", &[(path, &lines.concat())]);
    for number in 1..=2 {
        let draft = lines.concat().replace(&lines[number as usize], "");
        repo.corrected_pull(
            number,
            &[(path, &draft), ("app.rb", &format!("v = {number}\n"))],
            &[(path, &lines.concat())],
        );
    }
    let item = only(repo.items());
    assert_eq!(
        (text(&item["class"]), text(&item["title"])),
        ("process", "Deletes lines from existing files in db/migrate/")
    );
}

#[test]
fn people_keep_adding_a_companion_file() {
    let repo = Repo::new();
    repo.commit(PERSON, "Schema", &[("db/schema.ts", "v0\n")]);
    for number in 1..=3 {
        let migration = format!("db/migrate/{number}.sql");
        repo.corrected_pull(
            number,
            &[(&migration, &format!("create table t{number};\n"))],
            &[("db/schema.ts", &format!("v{number}\n"))],
        );
    }
    let item = only(repo.items());
    assert_eq!(item["title"], "Changes db/migrate/ and forgets db/schema.ts");
    assert_eq!(repo.list(&format!("show {}", text(&item["id"])), "evidence").len(), 3);
    assert!(repo.corrections().is_empty());
}

#[test]
fn in_go_a_discarded_value_is_an_error_only_if_the_fix_handles_one() {
    for (fixed, expected) in [
        ("if err := save(N); err != nil { return }", true),
        ("check(save(N))", false),
        ("save(N) //nolint:errcheck", false),
    ] {
        let repo = Repo::new();
        for number in 1..=5 {
            let path = format!("store/file{number}.go");
            let steps: String = (0..12).map(|step| format!("\tstep{number}_{step}()\n")).collect();
            let source = |line: &str| {
                format!("package store\n\nfunc run() {{\n{steps}\t{}\n}}\n", line.replace('N', &number.to_string()))
            };
            repo.wait_days(8);
            repo.corrected_pull(number, &[(&path, &source("_ = save(N)"))], &[(&path, &source(fixed))]);
        }
        let titles = strings(&repo.items(), "title").join("\n");
        assert_eq!(titles.contains("Swallows errors"), expected, "{fixed}: {titles}");
    }
}
