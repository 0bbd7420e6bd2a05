//! Whether the two ways to parse less, hints and focus, lose anything in the files of real clones.
//!
//! It needs the parser, so it is compiled into the library's tests. `docs/measurements.md` has the command.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use super::tests::names_at;
use crate::domain::{Construct, Language, Text};
use crate::git::{FileEntry, Repo};
use crate::syntax::outline::{Outline, definitions_around};
use crate::syntax::{Document, hint};

const WINDOW: u32 = 5;
const WINDOWS_PER_FILE: u32 = 4;

/// Each clone, with its files at HEAD.
fn clones() -> Vec<(PathBuf, Repo, Vec<FileEntry>)> {
    let open = |path: PathBuf| {
        let repo = Repo::open(&path).unwrap();
        let files = repo.files(repo.commit(repo.head().unwrap()).unwrap().tree).unwrap();
        (path, repo, files)
    };
    std::env::split_paths(&std::env::var_os("REPOSITORIES").unwrap()).map(open).collect()
}

#[test]
#[ignore = "a benchmark: set REPOSITORIES to a list of clones"]
#[expect(clippy::print_stdout)]
fn hints_match_the_lines_of_their_constructs() {
    for (path, repo, files) in clones() {
        let read = |file: &FileEntry| {
            let (text, path) = (repo.text(file.blob).unwrap_or_default(), file.path.clone());
            let found = Document::parse(&path, text.clone()).constructs(std::slice::from_ref(&(0..text.line_count())));
            found.into_iter().map(move |one| (one.construct, (path.clone(), text.clone(), one.line)))
        };
        let sources = files.par_iter().filter(|file| Language::of(&file.path).is_code());
        let mut places: BTreeMap<Construct, Vec<(Arc<str>, Text, u32)>> = BTreeMap::new();
        for (construct, place) in sources.flat_map_iter(read).collect::<Vec<_>>() {
            places.entry(construct).or_default().push(place);
        }
        let missed = places.par_iter().flat_map_iter(|(construct, places)| {
            let hint = hint(std::slice::from_ref(construct));
            let missed = places.iter().filter(move |(_, text, line)| !hint.is_match(text.line(*line)));
            missed.map(|(path, _, line)| println!("  {path}:{}: {}", line + 1, construct.name))
        });
        let (missed, all) = (missed.count(), places.values().map(Vec::len).sum::<usize>());
        println!("{}: hints miss {missed} of {all} constructs", path.display());
        assert!(missed * 10_000 <= all);
    }
}

#[test]
#[ignore = "a benchmark: set REPOSITORIES to a list of clones"]
#[expect(clippy::print_stdout)]
fn focused_parsing_agrees_with_whole_files() {
    for (path, repo, files) in clones() {
        let try_windows = |file: &FileEntry| {
            let text = repo.text(file.blob).unwrap_or_default();
            let whole = Document::parse(&file.path, text.clone());
            let try_window = |index: u32| {
                let first = text.line_count() * (2 * index + 1) / (2 * WINDOWS_PER_FILE);
                let wanted = Vec::from_iter(Some(first..(first + WINDOW).min(text.line_count())));
                let focused = Document::around(&file.path, &text, &wanted);
                let all = Outline::parse(&file.path, &text).map(|outline| outline.definitions()).unwrap_or_default();
                let differs = focused.constructs(&wanted) != whole.constructs(&wanted)
                    || names_at(first, definitions_around(&file.path, &text, &wanted)) != names_at(first, all);
                if differs {
                    println!(
                        "  {}:{}{}",
                        file.path,
                        first + 1,
                        if whole.is_sound() { "" } else { " (a syntax error)" }
                    );
                }
                [1, usize::from(differs && whole.is_sound()), focused.text.as_str().len(), text.as_str().len()]
            };
            (0..WINDOWS_PER_FILE).map(try_window).collect::<Vec<_>>()
        };
        let sources = files.par_iter().filter(|file| Language::of(&file.path).is_code());
        let add = |a: [usize; 4], b: [usize; 4]| std::array::from_fn(|index| a[index] + b[index]);
        let [windows, differing, parsed, bytes] = sources.flat_map_iter(try_windows).reduce(|| [0; 4], add);
        println!("{}: {differing} of {windows} windows differ; {}% parsed", path.display(), 100 * parsed / bytes);
        assert!(differing * 1000 <= windows);
    }
}
