//! Imports point one way: down the table in `docs/architecture.md`, and in no circle among files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

use super::{read, root, rust_files};

/// A module's path below the crate root, such as `["history", "graph", "plan"]`.
type Module = Vec<String>;

fn module_of(file: &Path) -> Module {
    let relative = file.strip_prefix(root().join("src")).unwrap().with_extension("");
    let names = relative.iter().map(|name| name.to_str().unwrap().to_owned());
    names.filter(|name| name != "mod" && name != "lib").collect()
}

/// Expands a path with groups, such as `a::{b, c::{d, e}}`, into one path for each leaf.
fn expand(tree: &str) -> Vec<String> {
    let Some((prefix, group)) = tree.trim().split_once('{') else { return vec![tree.trim().to_owned()] };
    let mut paths = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (index, character) in group.char_indices() {
        match character {
            '{' => depth += 1,
            '}' if depth > 0 => depth -= 1,
            ',' | '}' if depth == 0 => {
                let leaves = expand(&group[start..index]).into_iter().filter(|leaf| !leaf.is_empty());
                paths.extend(leaves.map(|leaf| format!("{prefix}{leaf}")));
                start = index + 1;
            }
            _ => {}
        }
    }
    paths
}

/// Every path into this crate that a file names, in a `use` or in place, made absolute. Unit tests are left out.
fn paths_named_in(source: &str, module: &Module) -> Vec<Module> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = Regex::new(r"(?m)^\s*//.*$|pub\(in [a-z_:]+\)").unwrap().replace_all(code, "");
    let pattern = Regex::new(r"\buse ((?:crate|super|self)::[^;]*);|\b((?:crate|super|self)(?:::\w+)+)").unwrap();
    let mut paths = Vec::new();
    for found in pattern.captures_iter(&code) {
        for path in expand(found.get(1).or(found.get(2)).unwrap().as_str()) {
            let mut absolute = module.clone();
            for name in path.split(" as ").next().unwrap().split("::") {
                match name {
                    "crate" => absolute.clear(),
                    "super" => drop(absolute.pop()),
                    "self" => {}
                    name => absolute.push(name.to_owned()),
                }
            }
            paths.push(absolute);
        }
    }
    paths
}

/// The paths that each module names.
fn named_paths() -> BTreeMap<Module, Vec<Module>> {
    let mut named = BTreeMap::new();
    for file in rust_files(&root().join("src")) {
        let module = module_of(&file);
        if !module.last().is_some_and(|name| ["main", "tests", "testing"].contains(&name.as_str())) {
            named.insert(module.clone(), paths_named_in(&read(&file), &module));
        }
    }
    named
}

/// The module that defines what a path names. A name that a module only passes on is followed to its source.
fn definer(named: &BTreeMap<Module, Vec<Module>>, path: &Module) -> Module {
    let length = (0..=path.len()).rev().find(|&length| named.contains_key(&path[..length])).unwrap();
    let (module, rest) = path.split_at(length);
    let is_passed_on = |source: &&Module| source.last() == rest.first() && source.len() > module.len() + 1;
    match named[module].iter().filter(|source| source.starts_with(module)).find(is_passed_on) {
        Some(source) => definer(named, source),
        None => module.to_vec(),
    }
}

#[test]
fn every_form_of_import_is_seen() {
    let source = "use crate::{a::{B, c}, d as e};\nuse super::super::f::G;\nfn h() { crate::i::j(); }\n// crate::k\n";
    let paths = paths_named_in(source, &vec!["x".into(), "y".into()]);
    assert_eq!(Vec::from_iter(paths.iter().map(|path| path.join("::"))), ["a::B", "a::c", "d", "f::G", "i::j"]);
}

#[test]
fn imports_point_down_the_table_in_the_architecture_page() {
    let page = read("docs/architecture.md");
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("/` |"));
    let layers: Vec<&str> = rows.map(|(name, _)| name).skip(1).collect();
    let folders = root().join("src").read_dir().unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(layers.len(), folders.count());
    let depth = |module: &Module| layers.iter().position(|layer| Some(*layer) == module.first().map(String::as_str));
    for (module, paths) in named_paths().iter().filter(|(module, _)| !module.is_empty()) {
        for path in paths {
            assert!(depth(path).is_none() || depth(path) >= depth(module), "{module:?} imports {path:?}");
        }
    }
    for file in rust_files(&root().join("src")) {
        assert!(file.starts_with(root().join("src/git")) || !read(&file).contains("gix::"), "{file:?} names gix");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let named = named_paths();
    let mut imports: BTreeMap<&Module, BTreeSet<Module>> = BTreeMap::new();
    for (module, paths) in &named {
        // A folder's `mod.rs` both declares its files and defines what they share, so it is in no order with them.
        let is_unrelated = |other: &Module| !other.starts_with(module) && !module.starts_with(other);
        imports.insert(module, paths.iter().map(|path| definer(&named, path)).filter(is_unrelated).collect());
    }
    // Whatever remains after removing the modules that import nothing, or that nothing imports, is in a circle.
    loop {
        let remaining = imports.clone();
        imports.retain(|module, imported| {
            imported.retain(|other| remaining.contains_key(other));
            !imported.is_empty() && remaining.values().any(|others| others.contains(*module))
        });
        if imports.len() == remaining.len() {
            break;
        }
    }
    let describe = |(module, imported): (&&Module, &BTreeSet<Module>)| {
        format!("{} imports {:?}", module.join("::"), Vec::from_iter(imported.iter().map(|other| other.join("::"))))
    };
    assert!(imports.is_empty(), "{:#?}", Vec::from_iter(imports.iter().map(describe)));
}
