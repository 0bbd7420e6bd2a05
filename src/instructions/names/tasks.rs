//! Package scripts, make targets and just recipes: how they are called, and where they are defined.

use std::collections::BTreeMap;

use super::name::NameKind;
use crate::domain::paths;
use crate::domain::words::is_word_char;

/// Flags that take the next word as their value.
const WITH_VALUE: [&str; 10] =
    ["-C", "-f", "-F", "--filter", "--prefix", "--cwd", "--dir", "--workspace", "--justfile", "workspace"];

/// Returns the kind of task that a command runs, the index of the program among its words, and the index of the task.
pub fn invoked(words: &[&str]) -> Option<(NameKind, usize, usize)> {
    let program = words.iter().position(|word| !word.contains('='))?;
    let kind = match words[program] {
        "npm" | "pnpm" | "yarn" | "bun" => NameKind::Script,
        "make" | "gmake" => NameKind::Make,
        "just" => NameKind::Just,
        _ => return None,
    };
    let is_argument = |&at: &usize| {
        let word = words[at];
        !word.starts_with('-') && !word.contains('=') && word != "workspace" && !WITH_VALUE.contains(&words[at - 1])
    };
    let mut arguments = (program + 1..words.len()).filter(is_argument);
    let first = arguments.next()?;
    let task = match (words[program], words[first]) {
        (_, "run" | "run-script") if kind == NameKind::Script => arguments.next()?,
        ("bun", _) | ("pnpm" | "yarn", "install" | "add" | "publish" | "pack" | "version" | "audit") => return None,
        ("npm", name) if !["test", "start"].contains(&name) => return None,
        _ => first,
    };
    words[task].chars().all(is_name_char).then_some((kind, program, task))
}

fn is_name_char(c: char) -> bool {
    is_word_char(c) || matches!(c, '-' | ':' | '.' | '/')
}

/// Returns the kind of task that a file defines.
pub fn defined_by(path: &str) -> Option<NameKind> {
    match (paths::file_name(path), paths::extension(path)) {
        ("package.json", _) => Some(NameKind::Script),
        ("Makefile" | "makefile" | "GNUmakefile", _) | (_, "mk" | "make") => Some(NameKind::Make),
        ("justfile" | "Justfile" | ".justfile", _) | (_, "just") => Some(NameKind::Just),
        _ => None,
    }
}

/// Returns each task with its body, or `None` if the file is malformed or has a target that takes any name.
pub fn parse(kind: NameKind, text: &str) -> Option<BTreeMap<String, String>> {
    listed(kind, text).filter(|tasks| !tasks.contains_key("%"))
}

/// Returns each task that the file lists, with its body, or `None` if the file is malformed.
pub fn listed(kind: NameKind, text: &str) -> Option<BTreeMap<String, String>> {
    if kind == NameKind::Script {
        let package: serde_json::Value = serde_json::from_str(text).ok()?;
        let scripts = package["scripts"].as_object().into_iter().flatten();
        return Some(scripts.map(|(name, body)| (name.clone(), body.to_string())).collect());
    }
    let text = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let mut tasks = BTreeMap::new();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let Some((names, rest)) = line.split_once(':').filter(|_| !line.starts_with([' ', '\t', '#'])) else {
            continue;
        };
        let mut body = rest.split('#').next().unwrap_or_default().trim().to_owned();
        while let Some(line) = lines.next_if(|line| line.starts_with([' ', '\t'])) {
            body.extend(["\n", line.trim()]);
        }
        let words = names.trim_start_matches('@').split_whitespace();
        // The colon may be part of `:=` or `::=`.
        let is_assignment = rest.trim_start_matches(':').starts_with('=');
        let names: Vec<&str> = match kind {
            NameKind::Just if is_assignment && names.starts_with("alias ") => words.skip(1).collect(),
            _ if is_assignment => continue,
            // The words after the name of a recipe are its parameters.
            NameKind::Just => words.take(1).collect(),
            _ if names.contains('=') => continue,
            _ => words.flat_map(|word| spelled_out(word, &text)).collect(),
        };
        tasks.extend(names.into_iter().map(|name| (name.to_owned(), body.clone())));
    }
    Some(tasks)
}

/// Returns the targets that a word may stand for. A variable stands for every word that the file assigns to it.
fn spelled_out<'t>(word: &'t str, makefile: &'t str) -> Vec<&'t str> {
    let Some(variable) = word.strip_prefix('$').map(|name| name.trim_matches(['(', ')', '{', '}'])) else {
        return vec![word];
    };
    let assignments = makefile.lines().filter_map(|line| line.split_once('='));
    let own = assignments
        .filter(|(name, _)| name.trim_end_matches([':', '?', '+']).trim_end().rsplit(' ').next() == Some(variable));
    own.flat_map(|(_, value)| value.split([' ', '\t', ',', ')']))
        .filter(|word| !word.is_empty() && *word != "%")
        .collect()
}

/// Whether a task, which may be a pattern, matches a name: `test-%` matches `test-unit`.
pub fn takes(task: &str, name: &str) -> bool {
    match task.split_once('%') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => task == name,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn tasks_are_told_from_variables() {
        let names = |kind, text| parse(kind, text).unwrap().into_keys().collect::<Vec<_>>();
        assert_eq!(names(NameKind::Make, "A := b\nB = c:d\nlint fmt: x ## doc\n\tgo: x\n"), ["fmt", "lint"]);
        assert_eq!(names(NameKind::Just, "v := '1'\nalias t := test\n@test a='b':\n  run\n"), ["t", "test"]);
        assert_eq!(
            names(NameKind::Make, "T = build \\\n  lint\nT += fmt\nU = no\n$(T):\n\t./x $@\n"),
            ["build", "fmt", "lint"]
        );
        assert_eq!(["test-unit", "lint-unit", "test"].map(|name| takes("test-%", name)), [true, false, false]);
        assert_eq!(parse(NameKind::Make, "%:\n\t$(MAKE) -C sub $@\n"), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn any_text_gives_only_names_that_are_in_it(text in r"(\n|\t|:|=|#|@| |alias |é|x|\PC){0,30}") {
            for kind in [NameKind::Make, NameKind::Just, NameKind::Script] {
                prop_assert!(parse(kind, &text).unwrap_or_default().keys().all(|name| text.contains(name)));
            }
        }
    }
}
