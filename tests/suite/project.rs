//! The project keeps its own promises.

mod imports;

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::Repo;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

#[test]
fn every_test_file_is_compiled() {
    let suite = root().join("tests/suite");
    for file in rust_files(&suite) {
        let (name, folder) = (file.file_stem().unwrap().to_str().unwrap(), file.parent().unwrap());
        let parent = if folder == suite { suite.join("main.rs") } else { folder.with_extension("rs") };
        let parent = std::fs::read_to_string(parent).unwrap();
        assert!(name == "main" || parent.contains(&format!("mod {name};")), "{name} is left out");
    }
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// A detector is a module in `detect/` whose first line starts with its name.
#[test]
fn every_detector_is_registered_and_documented() {
    let join = |files: Vec<PathBuf>| files.iter().map(read).collect::<String>();
    let docs = join(
        root()
            .join("docs")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
            .collect(),
    );
    let (agenda, registry) = (join(rust_files(&root().join("src/agenda"))), read("src/detect/mod.rs"));
    let of_history = captures(r"(?s)const DETECTORS[^=]*=(.*?);", &registry).concat();
    let mut detectors = 0;
    for file in rust_files(&root().join("src/detect")) {
        let source = read(&file);
        let module = if file.ends_with("mod.rs") { file.parent().unwrap().to_owned() } else { file.with_extension("") };
        let path = format!("{}::", module.file_name().unwrap().display());
        let names = captures(r"`([a-z-]+)`:", source.lines().next().unwrap());
        if source.contains("fn detect(input: &DetectorInput") {
            assert!(!names.is_empty() && of_history.contains(&path), "{path} is not named, or not in DETECTORS");
        }
        for name in names {
            let parent = read(module.with_file_name("mod.rs"));
            assert!(parent.contains(&path) || agenda.contains(&path), "nothing runs {name}");
            assert!(
                docs.contains(&format!("# {name}\n")) || docs.contains(&format!("`{name}`")),
                "{name} is not in the docs"
            );
            detectors += 1;
        }
    }
    assert!(detectors >= 9, "only {detectors} detectors were found");

    let classes =
        captures(r"possible values: ([a-z, -]+)", &Repo::nowhere().improve("agenda --class none").stderr).concat();
    let page = read("docs/detectors.md");
    classes.split(", ").for_each(|class| assert!(page.contains(&format!("\n## {class}\n")), "{class} has no section"));
}

#[test]
fn every_command_is_registered_and_documented() {
    let (nowhere, page) = (Repo::nowhere(), read("docs/cli.md"));
    let overview = nowhere.improve("help").success();
    let commands =
        rust_files(&root().join("src/cli")).into_iter().filter(|file| read(file).contains("pub struct Args"));
    let names: Vec<String> = commands.map(|file| file.file_stem().unwrap().display().to_string()).collect();
    assert!(names.len() > 20, "only {names:?} were found");
    for name in names {
        assert_eq!(nowhere.improve(&format!("help {name}")).code, Some(0), "{name} is not a command");
        assert!(overview.contains(&format!("  {name} ")), "{name} is not in the help");
        assert!(!captures(&format!("### `({name})[ `]"), &page).is_empty(), "{name} is not in docs/cli.md");
    }
}

#[test]
fn nothing_that_ships_starts_revise_or_a_trial() {
    for entry in
        root().join("hooks").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
    {
        for command in ["revise", "rules trial"] {
            assert!(!read(&entry).contains(command), "{} names {command}", entry.display());
        }
    }
    let starts = |file: &PathBuf| read(file).contains("Permit::obtain");
    let mut starters = Vec::from_iter(rust_files(&root().join("src")).into_iter().filter(starts));
    starters.sort();
    assert_eq!(starters, ["src/cli/revise.rs", "src/cli/rules/trial.rs"].map(|file| root().join(file)));
}
