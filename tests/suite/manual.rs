//! The manual says what the program does.
//!
//! A page's `console` blocks are run in order, in a new copy of the demo repository. After each `$ command` comes its
//! output, errors included, where `…` stands for any text, or on a line of its own for any lines. A last line
//! `(exit code 1)` expects that code. Anywhere else, a `git improve` command must name real commands and flags.

use std::collections::BTreeMap;
use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;

use crate::harness::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each page's path from the root, and its text.
fn pages() -> BTreeMap<String, String> {
    let docs =
        root().join("docs").read_dir().unwrap().map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let paths = docs.filter(|path| path.ends_with(".md")).chain(["README.md".into()]);
    paths.map(|path| (path.clone(), std::fs::read_to_string(root().join(path)).unwrap())).collect()
}

/// Code blocks with their language, and code spans with none.
fn code(page: &str) -> Vec<(String, String)> {
    let (mut found, mut is_in_block) = (Vec::new(), false);
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let language = if let CodeBlockKind::Fenced(name) = kind { name.to_string() } else { String::new() };
                found.push((language, String::new()));
                is_in_block = true;
            }
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Text(text) if is_in_block => found.last_mut().unwrap().1 += &text,
            Event::Code(text) => found.push((String::new(), text.to_string())),
            _ => {}
        }
    }
    found
}

fn is_as_shown(shown: &str, actual: &str) -> bool {
    let line = |line: &str| match line.trim() {
        "…" => "(.*\n)*".into(),
        _ => regex::escape(line).replace('…', ".*") + "\n",
    };
    Regex::new(&format!("^{}$", shown.lines().map(line).collect::<String>())).unwrap().is_match(actual)
}

#[test]
fn an_ellipsis_hides_only_what_it_stands_for() {
    assert!(is_as_shown("a …\n  …\nd\n", "a b\nc\nc\nd\n"));
    assert!(!is_as_shown("a …\n", "a b\nc\n"));
    assert!(!is_as_shown("", "a\n"));
}

#[test]
fn the_examples_do_what_they_show() {
    let mut commands = 0;
    for (path, page) in pages() {
        let blocks = code(&page).into_iter().filter(|(language, _)| language == "console");
        let transcript: String = blocks.map(|(_, text)| text).collect();
        if transcript.is_empty() {
            continue;
        }
        let repo = Repo::nowhere();
        repo.improve("demo --keep .").success();
        repo.write("../.gitconfig", "[user]\nname = Maintainer\nemail = maintainer@example.com\n");
        // Until after the demo's last commit.
        repo.wait_days(260);
        for step in format!("\n{}", transcript.trim_end()).split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let output = Output::of(repo.command("sh").args(["-c", &format!("exec 2>&1; {command}")]));
            let code = output.code.unwrap();
            let actual = output.stdout + &if code == 0 { String::new() } else { format!("(exit code {code})\n") };
            let ends_as_shown = code == 0 || shown.contains("(exit code");
            assert!(
                ends_as_shown && is_as_shown(shown, &actual),
                "{path}:\n$ {command}\n{shown}\n\nbut it printed:\n{actual}"
            );
            commands += 1;
        }
    }
    assert!(commands > 10, "only {commands} examples were found");
}

#[test]
fn commands_and_flags_that_are_named_exist() {
    let mention = Regex::new(r"git improve( [a-z]+)( [a-z]+\b)?([^|;&·#()`\n]*)").unwrap();
    let (flag, nowhere) = (Regex::new(r" (--[a-z-]+)").unwrap(), Repo::nowhere());
    let mut helps = BTreeMap::new();
    let mut help = |command: &str| -> String {
        helps.entry(command.to_owned()).or_insert_with(|| nowhere.improve(&format!("help {command}")).stdout).clone()
    };
    let mut wrong = Vec::new();
    for (path, page) in pages() {
        for (_, text) in code(&page) {
            for found in mention.captures_iter(&text).filter(|found| &found[1] != " help") {
                let mut described = help(&found[1]);
                if let Some(action) = found.get(2).filter(|_| described.contains("\nCommands:")) {
                    described = help(&format!("{}{}", &found[1], action.as_str()));
                }
                let known: Vec<String> = flag.captures_iter(&described).map(|flag| flag[1].into()).collect();
                if known.is_empty() || flag.captures_iter(&found[3]).any(|flag| !known.contains(&flag[1].into())) {
                    wrong.push(format!("{path}: {}", &found[0]));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn links_lead_to_pages_and_headings() {
    let pages = pages();
    let slug = |heading: &str| {
        heading
            .trim()
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
            .replace(' ', "-")
    };
    for (path, page) in &pages {
        for event in Parser::new(page) {
            let Event::Start(Tag::Link { dest_url: link, .. }) = event else { continue };
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { root().join(path) } else { root().join(path).with_file_name(file) };
            let has_heading = |text: String| {
                text.lines().any(|line| line.starts_with('#') && slug(line.trim_start_matches('#')) == anchor)
            };
            let is_there =
                target.exists() && (anchor.is_empty() || std::fs::read_to_string(target).is_ok_and(has_heading));
            assert!(is_there || link.contains("://"), "{path} links to {link}");
        }
    }
}

#[test]
fn the_reference_and_the_schemas_are_current() {
    for (command, file) in [("man --markdown", "docs/cli.md"), ("man --schemas", "docs/schemas.json")] {
        let generated = Repo::nowhere().improve(command).success();
        if std::env::var("INSTA_UPDATE").as_deref() == Ok("always") {
            std::fs::write(root().join(file), &generated).unwrap();
        }
        assert!(
            std::fs::read_to_string(root().join(file)).unwrap() == generated,
            "run: cargo run -- {command} > {file}"
        );
    }
}
