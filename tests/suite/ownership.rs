//! An agent's line stays the agent's, whatever happens to the file around it.

use crate::harness::*;

type Rewrite<T> = fn(&str) -> T;

fn drafted() -> (Repo, String) {
    let repo = Repo::new();
    let draft = repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    (repo, draft)
}

#[test]
fn the_lines_of_a_bulk_copy_are_not_the_agents() {
    let repo = Repo::new();
    let source = |number: u32| DRAFT.replace("total", &format!("total{number}"));
    for number in 0..60 {
        repo.write(&format!("v1/page{number}.py"), source(number));
    }
    repo.commit(PERSON, "Write", &[]);
    for number in 0..60 {
        repo.write(&format!("v2/page{number}.py"), source(number));
    }
    repo.commit(AGENT, "Copy the pages, and add one", &[("v2/new.py", DRAFT)]);
    repo.commit(PERSON, "fix", &[("v2/page1.py", &source(1).replace("cost", "price")), ("v2/new.py", FIXED)]);
    assert_eq!(only(repo.list("corrections --all", "corrections"))["path"], "v2/new.py");
}

#[test]
fn formatting_keeps_the_owner_and_is_no_correction() {
    let respellings: [(&str, Rewrite<String>); 4] = [
        (PERSON, |source| source.replace('\n', "\r\n")),
        (PERSON, |source| source.replace("    ", "\t").replace(" += ", "+=")),
        (PERSON, |source| {
            source.replace("+= item", "+= (\n            item").replace("\n    return", "\n        )\n    return")
        }),
        (BOT, |source| source.replace("result += ", "result = result + ")),
    ];
    for (who, respell) in respellings {
        let (repo, draft) = drafted();
        repo.commit(who, "Tidy", &[("a.py", &respell(DRAFT))]);
        assert!(repo.corrections().is_empty(), "{}", respell(DRAFT));
        assert!(repo.verdicts().contains(&"mechanical".into()));
        repo.commit(PERSON, "fix", &[("a.py", &respell(FIXED))]);
        assert_eq!(repo.correction()["agent"]["commit"], *draft);
    }
}

#[test]
fn a_renamed_file_keeps_its_owners() {
    for fix_with_the_rename in [false, true] {
        let (repo, draft) = drafted();
        repo.git("mv a.py b.py");
        if !fix_with_the_rename {
            repo.commit(PERSON, "Move it", &[]);
        }
        repo.commit(PERSON, "fix", &[("b.py", FIXED)]);
        let found = repo.correction();
        assert_eq!((text(&found["path"]), text(&found["agent"]["commit"])), ("b.py", &*draft));
    }
}

const OTHER: &str = "import sys\nprint(sys.argv)\nprint(sys.path)\nprint(sys.flags)\nprint(sys.stdin)\nsys.exit(0)\n";

#[test]
fn a_moved_function_keeps_its_owner() {
    let repo = Repo::new();
    repo.commit(PERSON, "Mine", &[("a.py", "a = 1\n"), ("b.py", OTHER)]);
    let draft = repo.commit(AGENT, "Draft", &[("a.py", &format!("a = 1\n{DRAFT}"))]);
    repo.commit(PERSON, "Regroup", &[("a.py", "a = 1\n"), ("b.py", &format!("{OTHER}{DRAFT}"))]);
    assert_eq!(repo.verdicts(), ["mechanical"]);
    repo.commit(PERSON, "fix", &[("b.py", &format!("{OTHER}{FIXED}"))]);
    assert_eq!(repo.correction()["agent"]["commit"], *draft);
}

#[test]
fn an_agent_does_not_own_what_it_only_moved() {
    let repo = Repo::new();
    repo.commit(PERSON, "Mine", &[("a.py", &format!("{DRAFT}{OTHER}"))]);
    repo.commit(AGENT, "Regroup", &[("a.py", OTHER), ("b.py", DRAFT)]);
    repo.commit(PERSON, "fix", &[("b.py", FIXED)]);
    assert!(repo.verdicts().is_empty());
}

#[test]
fn a_name_changed_everywhere_is_mechanical() {
    let repo = Repo::new();
    repo.commit(PERSON, "Mine", &[("b.py", "show(item.cost)\n")]);
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    repo.commit(PERSON, "Prices", &[("a.py", FIXED), ("b.py", "show(item.price)\n")]);
    assert_eq!(repo.verdicts(), ["mechanical"]);
}

#[test]
fn deleted_and_generated_files_hold_no_corrections() {
    let repo = Repo::new();
    let with = |content: &str| {
        for path in ["vendor/lib.py", "built/out.py", "web/schema.py"] {
            repo.write(path, content);
        }
        repo.write("api.py", format!("# @generated\n{content}"));
    };
    with(DRAFT);
    repo.write("web/.gitattributes", "schema.py linguist-generated\n");
    repo.commit(AGENT, "Draft", &[("gone.py", OTHER), (".gitattributes", "built/** linguist-generated\n")]);
    with(FIXED);
    repo.git("rm gone.py");
    repo.commit(PERSON, "fix", &[]);
    assert_eq!(repo.verdicts(), ["mechanical"]);
}

#[test]
fn odd_paths_and_encodings_give_the_same_result() {
    let encodings: [(&str, Rewrite<Vec<u8>>); 6] = [
        ("with space/it's \"quoted\".py", |source| source.into()),
        ("文件/合计.py", |source| source.into()),
        ("latin1.py", |source| [b"# caf\xe9\n", source.as_bytes()].concat()),
        ("utf16.py", |source| format!("\u{feff}{source}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("bom.py", |source| format!("\u{feff}{source}").into()),
        ("-no-final-newline.py", |source| source.trim_end().into()),
    ];
    for (path, encode) in encodings {
        let repo = Repo::new();
        for (who, source) in [(AGENT, DRAFT), (PERSON, FIXED)] {
            repo.write(path, encode(source));
            repo.commit(who, "Work", &[]);
        }
        let found = repo.correction();
        assert_eq!((text(&found["path"]), text(&found["after"])), (path, "        result += item.price"));
    }
}

/// A notebook with one cell, which has that many lines of output.
fn notebook(source: &str, outputs: usize) -> String {
    let cell = serde_json::json!({
        "cell_type": "code",
        "execution_count": outputs,
        "outputs": vec![format!("result {outputs}"); outputs],
        "source": Vec::from_iter(source.trim_end().split_inclusive('\n')),
    });
    serde_json::to_string_pretty(&serde_json::json!({ "cells": [cell], "nbformat": 4 })).unwrap()
}

#[test]
fn in_a_notebook_only_the_source_of_the_cells_counts() {
    let repo = Repo::new();
    let draft = repo.commit(AGENT, "Draft", &[("a.ipynb", &notebook(DRAFT, 1))]);
    repo.commit(PERSON, "Run it", &[("a.ipynb", &notebook(DRAFT, 300))]);
    repo.commit(PERSON, "Go on", &[("a.ipynb", &notebook(&format!("{DRAFT}total([])"), 200))]);
    assert!(repo.verdicts().is_empty());
    let fixed = notebook(&format!("{FIXED}total([])"), 2);
    repo.commit(PERSON, "Use the price", &[("a.ipynb", &fixed)]);
    let found = repo.correction();
    assert_eq!(found["agent"]["commit"], *draft);
    assert_eq!(found["line"], 1 + fixed.lines().position(|line| line.contains("item.price")).unwrap());
}

#[test]
fn routine_work_is_no_correction() {
    for (subject, before, after, expected) in [
        ("Ship it", "version = \"1.2.0\"\n", "version = \"1.3.0\"\n", "mechanical"),
        ("fix: ship it", "version = \"1.2.0\"\n", "version = \"1.3.0\"\n", "mechanical"),
        ("Fix the pin", "version = \"1.2.0\"\n", "version = \"1.1.0\"\n", "correction"),
        ("Release 2.0", "Unreleased\n", "The big one\n", "mechanical"),
        ("Release the lock", "keep(lock, 1)\n", "drop(lock)\n", "correction"),
        ("Regenerate the docs", "Lists all labels\n", "Lists labels\n", "mechanical"),
        ("Fix merge conflicts", "a = 1\n", "a = 2\n", "mechanical"),
        ("Oops", "<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> main\n", "a = 2\n", "mechanical"),
        ("Tidy", "a = (one +\n  two)\n", "a = (one\n  + two)\n", "mechanical"),
    ] {
        let repo = Repo::new();
        repo.commit(AGENT, "Draft", &[("a.cfg", before)]);
        repo.commit(PERSON, subject, &[("a.cfg", after)]);
        let mut verdicts = repo.verdicts();
        verdicts.dedup();
        assert_eq!(verdicts, [expected], "{subject}");
    }
}

#[test]
fn an_edit_that_is_dated_before_the_agents_work_is_not_taken_to_be_near_it() {
    let (repo, _) = drafted();
    repo.wait_days(-30);
    repo.commit(PERSON, "fix", &[("a.py", FIXED)]);
    assert_eq!(repo.verdicts(), ["evolution"]);
}

#[test]
fn after_the_merge_a_test_or_a_document_that_follows_peoples_code_is_no_correction() {
    for path in ["tests/test_a.py", "docs/a.md"] {
        for (writer_of_code, code_after, expected) in
            [(PERSON, FIXED, "evolution"), (PERSON, DRAFT, "correction"), (AGENT, FIXED, "correction")]
        {
            let repo = Repo::new();
            repo.commit(writer_of_code, "Start", &[("a.py", DRAFT)]);
            repo.commit(AGENT, "Describe it", &[(path, "assert total(cart) == 10\n")]);
            repo.wait_days(2);
            let files = [("a.py", code_after), (path, "assert total(cart) == 12\n")];
            repo.commit(PERSON, "Fix the total of a cart", &files);
            let edits = repo.list("corrections --all", "corrections");
            let edit = only(edits.into_iter().filter(|edit| edit["path"] == path).collect());
            assert_eq!(edit["verdict"], expected, "{path}, with code by {writer_of_code}");
        }
    }
}
