//! What a repository path says about its file. Paths are relative to the root and use `/`.

use globset::{GlobBuilder, GlobMatcher};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::spelled_enum;

/// Far past these, compiling a glob panics or exhausts the stack.
const MAX_GLOB_BYTES: usize = 4_000;
const MAX_GLOB_BRACES: usize = 32;

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// The last two components, which still name a place after its parent folders move.
pub fn tail(path: &str) -> &str {
    path.rmatch_indices('/').nth(1).map_or(path, |(at, _)| &path[at + 1..])
}

/// The last two components of the folder that holds a file.
pub fn directory_tail(path: &str) -> &str {
    tail(directory(path))
}

/// Takes a folder and a file by the last two components of their paths, and returns the first that none of `paths` has.
pub fn first_missing<'a>(paths: impl Iterator<Item = &'a str>, folder: &str, file: Option<&str>) -> Option<String> {
    let mut has_folder = false;
    let mut has_file = false;
    for path in paths {
        has_folder |= directory_tail(path) == folder;
        has_file |= file == Some(tail(path));
    }
    if has_folder { file.filter(|_| !has_file).map(str::to_owned) } else { Some(format!("{folder}/")) }
}

/// The path as part of a URL, with its slashes kept.
pub fn url_encoded(path: &str) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(path, ENCODED).to_string()
}

/// A glob as `.gitignore` reads it: one without a slash matches at any depth.
pub fn anchored_glob(pattern: &str) -> String {
    if pattern.contains('/') { pattern.trim_start_matches('/').to_owned() } else { format!("**/{pattern}") }
}

/// Compiles a glob from outside, or says what is wrong with it.
pub fn glob(
    pattern: &str,
    options: impl for<'a, 'b> FnOnce(&'b mut GlobBuilder<'a>) -> &'b mut GlobBuilder<'a>,
) -> Result<GlobMatcher, String> {
    if pattern.len() > MAX_GLOB_BYTES || pattern.matches('{').count() > MAX_GLOB_BRACES {
        return Err(format!("it has over {MAX_GLOB_BYTES} bytes or {MAX_GLOB_BRACES} braces"));
    }
    let glob = options(&mut GlobBuilder::new(pattern)).build();
    glob.map(|glob| glob.compile_matcher()).map_err(|error| error.kind().to_string())
}

spelled_enum! {
    pub enum Area {
        Source = "source",
        Tests = "tests",
        Migrations = "migrations",
    }
}

impl Area {
    pub fn of(path: &str) -> Self {
        let directory = directory(path).to_ascii_lowercase();
        let name = file_name(path);
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let test_folder = |folder: &str| {
            matches!(folder, "test" | "tests" | "spec" | "specs" | "e2e" | "__tests__" | "cypress")
                || folder.ends_with(".tests")
                || folder.ends_with("unittests")
        };
        let test_suffixes = ["_test", "_spec", ".test", ".spec", "Test", "Tests"];
        if directory.split('/').any(|folder| matches!(folder, "migrate" | "migrations")) {
            Self::Migrations
        } else if directory.split('/').any(test_folder)
            || stem.starts_with("test_")
            || test_suffixes.iter().any(|suffix| stem.ends_with(suffix))
        {
            Self::Tests
        } else {
            Self::Source
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_and_areas() {
        assert_eq!(tail("apps/rails/db/migrate"), "db/migrate");
        assert_eq!(tail("db"), "db");
        assert_eq!(extension("a.b/Makefile"), "");
        assert_eq!(Area::of("web/login.spec.ts"), Area::Tests);
        assert_eq!(Area::of("src/latest.rs"), Area::Source);
        assert_eq!(Area::of("db/migrate/001_users.rb"), Area::Migrations);
    }
}
