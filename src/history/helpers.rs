//! Finding which of the names that corrections start calling are helpers that the repository already had.
//!
//! A helper must still exist to be of use to an agent, so this follows the files at HEAD as they change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::calls::Call;
use super::generated::Generated;
use crate::cache::{Key, Memo};
use crate::domain::paths::{self, Area};
use crate::domain::words::{FEW_WORDS, is_word_char, mentions};
use crate::domain::{Change, EvidenceId, Language, Oid};
use crate::git::{FileChange, FileEntry, Repo};
use crate::syntax;

/// A name that more files define is a convention or an interface, not one helper.
const MAX_DEFINITIONS: usize = 2;
/// How many likely files to look in for a definition.
const MAX_FILES_TRIED: usize = 12;

/// A person replaced agent code with a call to an existing helper.
#[derive(Clone, Debug)]
pub struct HelperUse {
    pub name: String,
    /// Where the helper is defined today, with the line counted from 1.
    pub path: String,
    pub line: u32,
    pub change: Change,
    pub commit: Oid,
    pub evidence: EvidenceId,
    pub before: String,
    pub after: String,
    /// How many other files use it today.
    pub users: usize,
}

/// By each name's place in [`Helpers::names`].
type Roles = Vec<(usize, Role)>;

#[derive(Default, Serialize, Deserialize)]
pub struct Helpers {
    names: Vec<Name>,
    /// The files that mention any name.
    files: BTreeMap<Arc<str>, (Oid, Roles)>,
}

#[derive(Serialize, Deserialize)]
struct Name {
    language: Language,
    name: String,
    calls: Vec<(Call, Past)>,
    known: Option<Known>,
}

/// What a file does with a name. Parsing settles whether it defines it, and is put off until that matters.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Role {
    Uses,
    MayDefine,
    Parsed { definition: Option<u32> },
}

/// A helper as it stands at HEAD.
#[derive(Serialize, Deserialize)]
struct Known {
    path: Arc<str>,
    line: u32,
    users: usize,
    user_names: Key,
}

/// What the agent could have found of a helper, in the tree that it started from.
#[derive(Serialize, Deserialize)]
enum Past {
    /// The call is new.
    Unsought,
    Undefined,
    Unused {
        home: Arc<str>,
    },
    Used {
        home: Arc<str>,
        user_name: String,
    },
}

struct Mention<'a> {
    path: &'a Arc<str>,
    blob: Oid,
    role: &'a mut Role,
}

impl Helpers {
    pub fn find(memo: &Memo<'_>, calls: Vec<Call>, tree: Oid, generated: &Generated) -> Self {
        let mut by_name: BTreeMap<(Language, String), Vec<(Call, Past)>> = BTreeMap::new();
        for call in calls {
            by_name
                .entry((Language::of(&call.path), call.called.name.clone()))
                .or_default()
                .push((call, Past::Unsought));
        }
        let names = by_name.into_iter().map(|((language, name), calls)| Name { language, name, calls, known: None });
        let mut helpers = Self { names: names.collect(), files: BTreeMap::new() };
        if !helpers.names.is_empty() {
            helpers.follow(memo, &memo.repo.changes(tree, &[None]).unwrap_or_default(), generated);
        }
        helpers
    }

    /// Takes in the calls of later corrections. Only those of a new name need `find` to search the files for it.
    pub fn absorb(&mut self, calls: Vec<Call>, find: impl FnOnce(Vec<Call>) -> Self) {
        let earlier = self.names.iter().flat_map(|one| &one.calls);
        let (steps, mut strangers) = (earlier.map(|(call, _)| call.order.0 + 1).max().unwrap_or(0), Vec::new());
        for mut call in calls {
            call.order.0 += steps;
            let spelling = (Language::of(&call.path), &call.called.name);
            match self.names.iter_mut().find(|one| (one.language, &one.name) == spelling) {
                Some(name) => name.calls.push((call, Past::Unsought)),
                None => strangers.push(call),
            }
        }
        let Self { names, files } = if strangers.is_empty() { Self::default() } else { find(strangers) };
        for (path, (blob, roles)) in files {
            let roles = roles.into_iter().map(|(name, role)| (self.names.len() + name, role));
            self.files.entry(path).or_insert((blob, Roles::new())).1.extend(roles);
        }
        self.names.extend(names);
    }

    /// Takes in changes to the files at HEAD.
    pub fn follow(&mut self, memo: &Memo<'_>, changes: &[FileChange], generated: &Generated) {
        let spellings: Vec<(Language, &str)> = self.names.iter().map(|one| (one.language, &*one.name)).collect();
        let languages: BTreeSet<Language> = spellings.iter().map(|name| name.0).collect();
        let (key, lookup) = (Key::of(&spellings), spellings.iter().copied().zip(0..).collect());
        let is_source = |path: &str| languages.contains(&Language::of(path)) && !generated.covers(path);
        let scan = |FileChange { path, after, .. }: &FileChange| {
            let found =
                after.map(|blob| (blob, memo.get(&(key, path, blob), || roles(memo.repo, path, blob, &lookup))));
            (path.clone(), found.filter(|(_, roles)| !roles.is_empty()))
        };
        let scanned: Vec<_> = changes.par_iter().filter(|change| is_source(&change.path)).map(scan).collect();
        let is_new = |name: &Name| name.calls.iter().any(|(_, past)| matches!(past, Past::Unsought));
        let mut mentioned = Vec::from_iter(self.names.iter().map(|name| is_new(name).then(Vec::new)));
        for (path, new) in scanned {
            let old = self.files.remove(&path).map(|(_, roles)| roles).unwrap_or_default();
            let now = new.as_ref().map_or(&[][..], |(_, roles)| roles);
            let is_as_before = |one: &&(usize, Role)| one.1 == Role::Uses && old.contains(one) && now.contains(one);
            old.iter().chain(now).filter(|one| !is_as_before(one)).for_each(|one| mentioned[one.0] = Some(Vec::new()));
            self.files.extend(new.map(|new| (path, new)));
        }
        for (path, (blob, roles)) in &mut self.files {
            for (name, role) in roles {
                if let Some(mentions) = &mut mentioned[*name] {
                    mentions.push(Mention { path, blob: *blob, role });
                }
            }
        }
        let changed: Vec<_> = self.names.iter_mut().zip(mentioned).filter_map(|(name, by)| Some((name, by?))).collect();
        changed.into_par_iter().for_each(|(name, mut mentions)| name.settle(memo, &mut mentions, generated));
    }

    /// In the order of history.
    pub fn uses(&self) -> Vec<HelperUse> {
        let known = self.names.iter().filter_map(|one| Some((one, one.known.as_ref()?)));
        let calls = known.flat_map(|(one, known)| one.calls.iter().map(move |(call, past)| (call, past, known)));
        let mut used: Vec<_> = calls.filter(|(_, past, _)| matches!(past, Past::Used { .. })).collect();
        used.sort_by_key(|(call, ..)| (call.order, &call.called.name));
        let describe = |(call, _, known): (&Call, _, &Known)| HelperUse {
            name: call.called.name.clone(),
            path: known.path.to_string(),
            line: known.line + 1,
            change: call.change,
            commit: call.commit,
            evidence: call.evidence,
            before: call.before.clone(),
            after: call.called.line.clone(),
            users: known.users,
        };
        used.into_iter().map(describe).collect()
    }
}

fn roles(repo: &Repo, path: &str, blob: Oid, names: &FxHashMap<(Language, &str), usize>) -> Roles {
    let (text, language) = (repo.text(blob).unwrap_or_default(), Language::of(path));
    let mut found = BTreeMap::new();
    if names.len() <= FEW_WORDS && !names.keys().any(|(_, name)| mentions(text.as_str(), name)) {
        return Vec::new();
    }
    for line in text.as_str().lines() {
        for word in line.split(|c| !is_word_char(c)).filter(|word| word.len() >= 4) {
            let Some(&name) = names.get(&(language, word)) else { continue };
            let at = word.as_ptr() as usize - line.as_ptr() as usize;
            let role = found.entry(name).or_insert(Role::Uses);
            if syntax::may_define(&line[..at], &line[at + word.len()..]) && !syntax::is_comment_line(path, line) {
                *role = Role::MayDefine;
            }
        }
    }
    found.into_iter().collect()
}

fn definition_line(memo: &Memo<'_>, path: &str, blob: Oid, name: &str) -> Option<u32> {
    memo.get(&("definition", path, blob, name), || {
        let text = memo.repo.text(blob).ok().filter(|text| mentions(text.as_str(), name))?;
        syntax::definition_line(path, &text, name)
    })
}

impl Name {
    fn settle(&mut self, memo: &Memo<'_>, mentions: &mut [Mention<'_>], generated: &Generated) {
        let earlier = self.known.take();
        let Some((path, line)) = self.definition(memo, mentions) else {
            return self.calls.iter_mut().for_each(|(_, past)| *past = Past::Undefined);
        };
        let users: Vec<&str> = mentions.iter().map(|one| &**one.path).filter(|&user| *user != *path).collect();
        let user_names: FxHashSet<&str> = users.iter().map(|user| paths::file_name(user)).collect();
        let known = Known { line, users: users.len(), user_names: Key::of(&BTreeSet::from_iter(&user_names)), path };
        let earlier = earlier.filter(|earlier| earlier.path == known.path);
        let has_same_users = earlier.as_ref().is_some_and(|earlier| earlier.user_names == known.user_names);
        for (call, past) in &mut self.calls {
            let search = Search { memo, generated, call, known: &known };
            let home = match &*past {
                Past::Unsought => search.home(),
                _ if earlier.is_none() => search.home(),
                Past::Undefined => continue,
                Past::Used { user_name, .. } if user_names.contains(&**user_name) => continue,
                Past::Unused { .. } if has_same_users => continue,
                Past::Unused { home } | Past::Used { home, .. } => Some(home.clone()),
            };
            *past = home.map_or(Past::Undefined, |home| match search.user(&home, &users, &user_names) {
                Some(user_name) => Past::Used { home, user_name },
                None => Past::Unused { home },
            });
        }
        self.known = Some(known);
    }

    fn definition(&self, memo: &Memo<'_>, mentions: &mut [Mention<'_>]) -> Option<(Arc<str>, u32)> {
        let mut likely: Vec<&mut Mention<'_>> = mentions.iter_mut().filter(|one| *one.role != Role::Uses).collect();
        likely.sort_by_cached_key(|one| (!one.path.contains(&self.name), Area::of(one.path)));
        let define = |one: &mut Mention<'_>| {
            let definition = match *one.role {
                Role::Parsed { definition } => definition,
                _ => definition_line(memo, one.path, one.blob, &self.name),
            };
            *one.role = Role::Parsed { definition };
            Some((one.path.clone(), definition?))
        };
        let mut definitions = likely.into_iter().take(MAX_FILES_TRIED).filter_map(define);
        definitions.next().filter(|_| definitions.nth(MAX_DEFINITIONS - 1).is_none())
    }
}

/// Looking for a helper in the tree that the agent started from. Folders move, so a file that is not at today's path
/// is looked for by name.
struct Search<'a> {
    memo: &'a Memo<'a>,
    generated: &'a Generated,
    call: &'a Call,
    known: &'a Known,
}

impl Search<'_> {
    fn home(&self) -> Option<Arc<str>> {
        let Self { memo, call, known, .. } = self;
        // Code under test cannot call a test's helper.
        if Area::of(&known.path) == Area::Tests && Area::of(&call.path) != Area::Tests {
            return None;
        }
        memo.get(&("home", self.inputs(), &known.path), || {
            let defines = |file: &FileEntry| definition_line(memo, &file.path, file.blob, &call.called.name).is_some();
            let by_name =
                || self.named(|name| name == paths::file_name(&known.path)).take(MAX_FILES_TRIED).find(defines);
            self.at(&known.path).filter(defines).or_else(by_name).map(|file| file.path)
        })
    }

    /// The name of one of today's users that used it then too.
    fn user(&self, home: &str, users: &[&str], user_names: &FxHashSet<&str>) -> Option<String> {
        self.memo.get(&("user", self.inputs(), home, self.known.user_names), || {
            let uses = |file: &FileEntry| {
                *file.path != *home
                    && self.memo.repo.text(file.blob).is_ok_and(|text| mentions(text.as_str(), &self.call.called.name))
            };
            let in_place = users.iter().filter_map(|path| self.at(path)).find(uses);
            let user = in_place.or_else(|| self.named(|name| user_names.contains(name)).find(uses))?;
            Some(paths::file_name(&user.path).to_owned())
        })
    }

    fn inputs(&self) -> impl Serialize {
        (self.call.base, &self.call.path, &self.call.called.name, self.generated.key)
    }

    fn at(&self, path: &str) -> Option<FileEntry> {
        let blob = self.memo.repo.file(self.call.base?, path).ok()??;
        (path != self.call.path).then(|| FileEntry { path: path.into(), blob })
    }

    fn named(&self, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = FileEntry> {
        let files = self.call.base.and_then(|base| self.memo.repo.files(base).ok()).into_iter().flatten();
        files.filter(move |file| {
            is_wanted(paths::file_name(&file.path))
                && *file.path != *self.call.path
                && !self.generated.covers(&file.path)
        })
    }
}
