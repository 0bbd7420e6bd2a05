//! Finding which of the names that fixes start to call are helpers that the repository already had.
//!
//! A name is such a helper if it is defined at HEAD, so that an agent could use it today, and if it was both defined
//! and used in the tree that the agent started from, so that the agent could have found it then.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::coverage::Unread;
use super::new_calls::{MIN_NAME_BYTES, NewCall};
use super::renames::CurrentPaths;
use crate::cache::{Key, Memo};
use crate::domain::paths::{self, Area};
use crate::domain::words::{FEW_WORDS, is_word_char, mentions};
use crate::domain::{Change, EvidenceId, Language, Oid, Text, Unreadable};
use crate::git::FileEntry;
use crate::history::diff::generated::Generated;
use crate::syntax;

/// A name that more files define is a convention or an interface, and not one helper.
const MAX_DEFINITIONS: usize = 2;
/// How many likely files are parsed in search of a definition.
const MAX_FILES_TRIED: usize = 12;

/// A fix replaced an agent's code with a call to an existing helper.
#[derive(Clone, Debug)]
pub struct HelperUse {
    pub name: String,
    /// Where the helper is defined today, with the line counted from 1.
    pub path: String,
    pub line: u32,
    pub change: Change,
    pub commit: Oid,
    pub evidence: EvidenceId,
    pub is_rework: bool,
    pub before: String,
    pub after: String,
    /// How many other files use the helper today.
    pub users: usize,
}

/// What a file seems to do with a name, judged without parsing.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum NameUse {
    Uses,
    MayDefine,
}

/// A helper as it stands at HEAD.
struct CurrentHelper<'a> {
    name: &'a str,
    path: &'a str,
    /// What that file was called before.
    former_paths: Vec<&'a str>,
    /// Counted from 0.
    line: u32,
    /// The other files that mention it.
    user_paths: Vec<&'a str>,
    /// The names of those files, without their folders.
    user_names: BTreeSet<&'a str>,
    user_names_key: Key,
}

/// Returns the calls that are to existing helpers, in the order of history. `files` are those at HEAD. What cannot
/// be read is added to `unread`.
pub fn find_uses(
    memo: &Memo<'_>,
    calls: Vec<NewCall>,
    mut files: Vec<FileEntry>,
    current_paths: &CurrentPaths,
    generated: &Generated,
    unread: &mut Unread,
) -> Vec<HelperUse> {
    let mut calls_by_name: BTreeMap<(Language, &str), Vec<&NewCall>> = BTreeMap::new();
    for call in &calls {
        calls_by_name.entry((Language::of(&call.path), &call.called.name)).or_default().push(call);
    }
    // An agent starts to call many things as it reworks its code. Only a name that keeps coming back shows a miss.
    calls_by_name.retain(|_, calls| {
        let changes: BTreeSet<Change> = calls.iter().map(|call| call.change).collect();
        changes.len() > 1 || calls.iter().any(|call| !call.is_rework)
    });
    if calls_by_name.is_empty() {
        return Vec::new();
    }
    let names: Vec<(Language, &str)> = calls_by_name.keys().copied().collect();
    let languages: BTreeSet<Language> = names.iter().map(|&(language, _)| language).collect();
    files.retain(|file| languages.contains(&Language::of(&file.path)) && !generated.covers(&file.path));
    let mentions_by_name = find_mentions(memo, &files, &names, unread);

    let search_one = |(&(language, name), mentions): (&(Language, &str), &Vec<(&FileEntry, NameUse)>)| {
        let Some(helper) = CurrentHelper::find(memo, name, mentions, current_paths) else { return Vec::new() };
        let check = |&call| (call, was_available(memo, generated, call, &helper), helper.used_by(call));
        calls_by_name[&(language, name)].iter().map(check).collect()
    };
    let mut checked: Vec<_> = names.par_iter().zip(&mentions_by_name).flat_map_iter(search_one).collect();
    checked.sort_by_key(|&(call, ..): &(&NewCall, _, _)| (call.order, &call.called.name));

    let mut uses = Vec::new();
    let mut first_error = None;
    for (_, was_available, helper_use) in checked {
        match was_available {
            Ok(true) => uses.push(helper_use),
            Ok(false) => {}
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    if let Some(error) = first_error {
        unread.add_error(format!("cannot look for helpers in earlier commits: {error:#}"));
    }
    uses
}

/// For each name, the files that mention it.
fn find_mentions<'f>(
    memo: &Memo<'_>,
    files: &'f [FileEntry],
    names: &[(Language, &str)],
    unread: &mut Unread,
) -> Vec<Vec<(&'f FileEntry, NameUse)>> {
    let names_key = Key::of(&names);
    let index_of_name: FxHashMap<(Language, &str), usize> = names.iter().copied().zip(0..).collect();
    let scan = |file: &FileEntry| -> Result<Vec<(usize, NameUse)>, Unreadable> {
        memo.get(&(names_key, &file.path, file.blob), || {
            Ok(names_in(&file.path, &memo.repo.text(file.blob)?, &index_of_name))
        })
    };
    let scanned: Vec<_> = files.par_iter().map(scan).collect();
    let mut mentions_by_name = vec![Vec::new(); names.len()];
    for (file, result) in files.iter().zip(scanned) {
        match result {
            Ok(found) => {
                for (name, name_use) in found {
                    mentions_by_name[name].push((file, name_use));
                }
            }
            Err(Unreadable::Missing) => unread.missing_files.push(file.path.clone()),
            // Nobody keeps a helper in such a file.
            Err(why) => log::debug!("did not look for helpers in {}, which is {why}", file.path),
        }
    }
    mentions_by_name
}

/// The indices of the names that a file mentions, each with what the file seems to do with it.
fn names_in(path: &str, text: &Text, index_of_name: &FxHashMap<(Language, &str), usize>) -> Vec<(usize, NameUse)> {
    // Searching for a few names is faster than splitting the file into words.
    if index_of_name.len() <= FEW_WORDS && !index_of_name.keys().any(|(_, name)| mentions(text.as_str(), name)) {
        return Vec::new();
    }
    let language = Language::of(path);
    let mut found = BTreeMap::new();
    for line in text.as_str().lines() {
        for word in line.split(|c| !is_word_char(c)).filter(|word| word.len() >= MIN_NAME_BYTES) {
            let Some(&name) = index_of_name.get(&(language, word)) else { continue };
            let name_use = found.entry(name).or_insert(NameUse::Uses);
            // The word is a slice of the line, so their addresses give its offset.
            let start = word.as_ptr().addr() - line.as_ptr().addr();
            if syntax::may_define(&line[..start], &line[start + word.len()..]) && !syntax::is_comment_line(path, line) {
                *name_use = NameUse::MayDefine;
            }
        }
    }
    found.into_iter().collect()
}

/// The line on which a file defines a name. A file that cannot be read defines nothing: at HEAD it has been reported,
/// and in an earlier tree it can only hide a use, and never invent one.
fn definition_line(memo: &Memo<'_>, file: &FileEntry, name: &str) -> Option<u32> {
    memo.get(&("definition", &file.path, file.blob, name), || {
        let text = memo.repo.text(file.blob).ok().filter(|text| mentions(text.as_str(), name))?;
        syntax::definition_line(&file.path, &text, name)
    })
}

impl<'a> CurrentHelper<'a> {
    /// `None` if none of the files that mention the name defines it, or too many do.
    fn find(
        memo: &Memo<'_>,
        name: &'a str,
        mentions: &[(&'a FileEntry, NameUse)],
        current_paths: &'a CurrentPaths,
    ) -> Option<Self> {
        let mut likely: Vec<&FileEntry> =
            mentions.iter().filter(|(_, name_use)| *name_use == NameUse::MayDefine).map(|&(file, _)| file).collect();
        likely.sort_by_cached_key(|file| (!file.path.contains(name), Area::of(&file.path)));
        let mut definitions = Vec::new();
        for file in likely.into_iter().take(MAX_FILES_TRIED) {
            if let Some(line) = definition_line(memo, file, name) {
                definitions.push((&*file.path, line));
            }
            if definitions.len() > MAX_DEFINITIONS {
                return None;
            }
        }
        let &(path, line) = definitions.first()?;
        let user_paths: Vec<&str> = mentions.iter().map(|(file, _)| &*file.path).filter(|&user| user != path).collect();
        let user_names: BTreeSet<&str> = user_paths.iter().map(|user| paths::file_name(user)).collect();
        let former_paths = current_paths.former_names(path);
        Some(Self { name, path, former_paths, line, user_paths, user_names_key: Key::of(&user_names), user_names })
    }

    fn used_by(&self, call: &NewCall) -> HelperUse {
        HelperUse {
            name: self.name.to_owned(),
            path: self.path.to_owned(),
            line: self.line + 1,
            change: call.change,
            commit: call.commit,
            evidence: call.evidence,
            is_rework: call.is_rework,
            before: call.before.clone(),
            after: call.called.line.clone(),
            users: self.user_paths.len(),
        }
    }
}

/// Whether a line's call to `name` may be to the definition in the file at `path`.
///
/// Nothing here knows types, so `Path.GetFullPath` or `items.Find` could be a library's as well as the repository's. A
/// call through a module, a class or a value counts only if the file or its folder is named after that.
fn may_be_defined_in(line: &str, name: &str, path: &str) -> bool {
    let simplified = |word: &str| word.replace(['_', '-'], "").to_lowercase();
    let file = simplified(paths::file_name(path).split('.').next().unwrap_or_default());
    let folder = simplified(paths::file_name(paths::directory(path)));
    for (start, _) in line.match_indices(name) {
        let before = &line[..start];
        let Some(before) = [".", "::", "->"].iter().find_map(|separator| before.strip_suffix(separator)) else {
            return true;
        };
        // A spread, as in `...defaults()`, is no qualifier.
        if before.ends_with("..") {
            return true;
        }
        let qualifier = simplified(before.rsplit(|c| !is_word_char(c)).next().unwrap_or_default());
        let is_own = ["self", "this", "cls", "super", "crate"].contains(&qualifier.as_str());
        if is_own || (!qualifier.is_empty() && (qualifier == file || qualifier == folder)) {
            return true;
        }
    }
    false
}

/// Whether the helper was defined, and used by one of today's users, in the tree that the agent started from.
fn was_available(memo: &Memo<'_>, generated: &Generated, call: &NewCall, helper: &CurrentHelper<'_>) -> Result<bool> {
    let Some(tree) = call.base_tree else { return Ok(false) };
    if !may_be_defined_in(&call.called.line, helper.name, helper.path) {
        return Ok(false);
    }
    // Code under test cannot call a test's helper.
    if Area::of(helper.path) == Area::Tests && Area::of(&call.path) != Area::Tests {
        return Ok(false);
    }
    let base = BaseTree { memo, generated, tree, corrected_path: &call.path };
    let inputs = (tree, &call.path, helper.name, generated.key);
    let defined_in =
        memo.try_get(&("defined in", inputs, helper.path, &helper.former_paths), || base.defining_file(helper))?;
    let Some(defined_in) = defined_in else { return Ok(false) };
    memo.try_get(&("was used", inputs, &defined_in, helper.user_names_key), || base.has_user(helper, &defined_in))
}

/// The tree that the agent started from, without the corrected file. Folders move, so a file that is not at today's
/// path is looked for by its name.
struct BaseTree<'a> {
    memo: &'a Memo<'a>,
    generated: &'a Generated,
    tree: Oid,
    corrected_path: &'a str,
}

impl BaseTree<'_> {
    fn defining_file(&self, helper: &CurrentHelper<'_>) -> Result<Option<Arc<str>>> {
        let defines = |file: &FileEntry| definition_line(self.memo, file, helper.name).is_some();
        for path in [helper.path].iter().chain(&helper.former_paths) {
            if let Some(file) = self.file_at(path)?.filter(defines) {
                return Ok(Some(file.path));
            }
        }
        let same_name = self.files_named(|name| name == paths::file_name(helper.path))?;
        Ok(same_name.into_iter().take(MAX_FILES_TRIED).find(defines).map(|file| file.path))
    }

    fn has_user(&self, helper: &CurrentHelper<'_>, defined_in: &str) -> Result<bool> {
        // A file that cannot be read can only hide a use, and never invent one.
        let uses_helper = |file: &FileEntry| {
            *file.path != *defined_in
                && self.memo.repo.text(file.blob).is_ok_and(|text| mentions(text.as_str(), helper.name))
        };
        for path in &helper.user_paths {
            if self.file_at(path)?.as_ref().is_some_and(uses_helper) {
                return Ok(true);
            }
        }
        Ok(self.files_named(|name| helper.user_names.contains(name))?.iter().any(uses_helper))
    }

    fn file_at(&self, path: &str) -> Result<Option<FileEntry>> {
        if path == self.corrected_path {
            return Ok(None);
        }
        Ok(self.memo.repo.file(self.tree, path)?.map(|blob| FileEntry { path: path.into(), blob }))
    }

    fn files_named(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<FileEntry>> {
        let mut files = self.memo.repo.files(self.tree)?;
        files.retain(|file| {
            is_wanted(paths::file_name(&file.path))
                && *file.path != *self.corrected_path
                && !self.generated.covers(&file.path)
        });
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_qualified_call_must_lead_to_the_definition() {
        for (line, name, path, expected) in [
            ("total = format_price(c)", "format_price", "lib/money.py", true),
            ("{ ...aColumn() }", "aColumn", "src/factories.ts", true),
            ("self.load_user(id)", "load_user", "app/base.py", true),
            ("output.WithGray(text)", "WithGray", "pkg/output/colors.go", true),
            ("Assert.AreEqual(a, b);", "AreEqual", "src/Assert.AreEqual.cs", true),
            ("TaskList::from_file(path)", "from_file", "src/task_list.rs", true),
            ("Path.GetFullPath(name)", "GetFullPath", "src/PathUtilities.cs", false),
            ("maps.Keys(settings)", "Keys", "pkg/config/config.go", false),
            (".OfType<Node>()", "OfType", "src/Properties.cs", false),
        ] {
            assert_eq!(super::may_be_defined_in(line, name, path), expected, "{line}");
        }
    }
}
