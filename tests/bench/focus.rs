//! Whether lines read the same when only the statements around them are parsed, in every source file of real clones.
//!
//! It needs the parser, so it is compiled into the library's tests. `docs/measurements.md` has the command.

use rayon::prelude::*;

use crate::domain::Language;
use crate::git::{FileEntry, Repo};
use crate::syntax::Document;

const WINDOW: u32 = 5;
const WINDOWS_PER_FILE: u32 = 4;

#[test]
#[ignore = "a benchmark: set REPOSITORIES to a list of clones"]
#[expect(clippy::print_stdout)]
fn focused_parsing_agrees_with_whole_files() {
    for path in std::env::split_paths(&std::env::var_os("REPOSITORIES").unwrap()) {
        let repo = Repo::open(&path).unwrap();
        let files = repo.files(repo.commit(repo.head().unwrap()).unwrap().tree).unwrap();
        let try_windows = |file: &FileEntry| {
            let text = repo.text(file.blob).unwrap_or_default();
            let whole = Document::parse(&file.path, text.clone());
            let try_window = |index: u32| {
                let first = text.line_count() * (2 * index + 1) / (2 * WINDOWS_PER_FILE);
                let wanted = Vec::from_iter(Some(first..(first + WINDOW).min(text.line_count())));
                let focused = Document::around(&file.path, &text, &wanted);
                let differs = focused.constructs(&wanted) != whole.constructs(&wanted);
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
